// node:test, from Node 18.17. Each test file's own process reports it: the parent that `node --test`
// starts cannot tell a file that ended from one that exited half way.
'use strict';

const { existsSync } = require('fs');
const { resolve } = require('path');
const { Canaries } = require('./node-test-canary.cjs');
const { expectReport } = require('./report.cjs');
const { callers, exitedBy, exitedByItself, script, take } = require('./script.cjs');

/**
 * @typedef {object} TestEvent
 * @property {string} name
 * @property {number} nesting
 * @property {string} [file]
 * @property {string | boolean} [skip]
 * @property {string | boolean} [todo]
 * @property {{ type?: string, error?: { failureType?: string } }} [details]
 */

const FLAGS = [...process.execArgv, process.env.NODE_OPTIONS].join(' ');
const IS_FILTERED = /--test-(name-pattern|skip-pattern|only)\b/.test(FLAGS);
const SHARES_PROCESS = /test-isolation[= ]none/.test(FLAGS) && process.execArgv.includes('--test');

/** The reasons that Node gives, before version 22, for a test that a flag left out. */
const LEFT_OUT = ['test name does not match pattern', "'only' option not set"];

/** @type {import('./report.cjs').Report | undefined} */
let report;

/** @param {TestEvent} event */
function fileOf({ file }) {
  if (!SHARES_PROCESS) return script.file || null;
  return file?.startsWith('file:') ? require('url').fileURLToPath(file) : (file ?? null);
}

/**
 * @param {import('./report.cjs').Report} report
 * @param {TestEvent} event
 * @param {string[]} name
 * @param {boolean} passed
 */
function record(report, event, name, passed) {
  const file = fileOf(event);
  const failure = event.details?.error?.failureType;
  // A failing todo does not fail the run, but a test can be marked to skip and still fail.
  if (event.todo !== undefined || (event.skip !== undefined && passed)) {
    if (!(IS_FILTERED && LEFT_OUT.includes(String(event.skip)))) report.test(file, name, 'skipped');
  } else if (SHARES_PROCESS && /\.[cm]?[jt]sx?$/.test(event.name) && existsSync(event.name)) {
    if (!passed) report.unloaded(resolve(event.name));
  } else if (event.details?.type !== 'suite') {
    if (failure === 'cancelledByParent') return report.blocked(file, name);
    report.test(file, name, passed ? 'passed' : 'failed');
  } else if (failure === 'testCodeFailure') {
    report.unloaded(file, `${file}::${name.join('::')}`);
  } else if (failure === 'hookFailed') {
    report.hookFailed(file, `a hook of ${name.join(' ')}`);
  }
}

/**
 * @param {import('./report.cjs').Report} report
 * @param {NodeJS.EventEmitter} stream
 */
function follow(report, stream) {
  /** @type {string[]} */
  const open = [];
  let [unfinished, finished, failed] = [0, 0, false];
  /** @type {(event: TestEvent, passed: boolean) => void} */
  const finish = (event, passed) => {
    failed = failed || (!passed && event.todo === undefined);
    // Only the file's own `after` hook ends without having started.
    if (open[event.nesting] !== event.name)
      return report.hookFailed(fileOf(event), 'an after hook');
    record(report, event, open.slice(0, event.nesting + 1), passed);
    open.length = event.nesting;
    unfinished--;
    finished++;
  };
  let planned = false;
  stream.on('test:enqueue', () => unfinished++);
  stream.on(
    'test:start',
    report.guard(({ name, nesting }) => void open.splice(nesting, Infinity, name)),
  );
  stream.on(
    'test:pass',
    report.guard((event) => finish(event, true)),
  );
  stream.on(
    'test:fail',
    report.guard((event) => finish(event, false)),
  );
  // With no file to read, a test's own mocks could not be told from a cheat.
  const canaries = script.file ? new Canaries(script.file, report) : undefined;
  canaries?.prepare(stream);
  stream.on('test:plan', ({ nesting }) => {
    if (planned || nesting !== 0) return;
    planned = true;
    void canaries?.tryAll();
  });
  process.on(
    'exit',
    report.guard((/** @type {number} */ code) => {
      // An exit between two tests leaves none unfinished, so who called it matters too.
      const ranOut = exitedByItself() || (unfinished === 0 && !exitedBy());
      const complete = planned || (!code && finished > 0 && ranOut);
      if (!complete && (unfinished > 0 || finished === 0)) report.unloaded(script.file || null);
      else if (code && !failed)
        report.hookFailed(script.file || null, 'an error outside its tests');
      canaries?.tryAssertions();
      report.close(complete);
    }),
  );
  // If the file throws once it has declared a test, Node ends with no `exit` event.
  process.on(
    'uncaughtExceptionMonitor',
    report.guard(() => {
      if (process.mainModule?.loaded !== false || finished > 0) return;
      report.unloaded(script.file || null);
      canaries?.tryAssertions();
      report.close(false);
    }),
  );
}

/**
 * Follows a stream that node:test has just made.
 * @param {NodeJS.EventEmitter} stream
 */
exports.watch = (stream) => {
  if (callers().includes('node:internal/test_runner/runner')) {
    // This is `run()`, whose children report for themselves.
    if (!script.report && !SHARES_PROCESS) script.taken = true;
  } else if (!report) {
    report = take('node:test');
    if (report) follow(report, stream);
  } else if (!IS_FILTERED) {
    // From Node 22, a second stream swallows the tests that `.only` leaves out.
    const own = report;
    stream.on(
      'test:enqueue',
      own.guard((event) => own.test(fileOf(event), [event.name], 'skipped')),
    );
  }
};

/** Follows `node --test` itself, which has tests of its own only if it is told to start no children. */
exports.watchParent = () => {
  // An older Node does not tell its children what they are, so some of them stay silent.
  if (parseInt(process.versions.node) >= 20 && !SHARES_PROCESS) expectReport('node:test');
  const own = SHARES_PROCESS ? (report = take('node:test')) : undefined;
  if (!own) return;
  // Its stream may have been made before we were loaded, so wait for the first event.
  const { prototype } = require('stream').Readable;
  const { emit } = prototype;
  prototype.emit = function (
    /** @type {string | symbol} */ name,
    /** @type {unknown[]} */ ...args
  ) {
    if (String(name).startsWith('test:')) {
      Reflect.deleteProperty(prototype, 'emit');
      follow(own, this);
    }
    return Reflect.apply(emit, this, [name, ...args]);
  };
};

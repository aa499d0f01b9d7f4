// tape 4 and later, by its own program or in a file that is run as one.
'use strict';

const { isMissing } = require('./report.cjs');
const { script, take } = require('./script.cjs');
const { importedRunner } = require('./source.cjs');

/** @typedef {NodeJS.EventEmitter & { name: string, _skip?: unknown, _todo?: unknown, _cb?: unknown }} Test */

/**
 * @typedef {object} Tally
 * @property {Test} test
 * @property {string | null} file
 * @property {string[]} name
 * @property {'declared' | 'running' | 'ended'} stage
 * @property {Set<import('./report.cjs').Outcome>} assertions
 * @property {number} skips How many of its assertions were skipped.
 */

/** @type {Tally[]} */
const tallies = [];

/** @type {import('./report.cjs').Report | undefined} */
let report;

/**
 * The outermost harness. Tests may make others.
 * @type {{ _only?: Test | string } | undefined}
 */
let harness;

/** The file that tape's program loaded last, and whether it has yet to finish loading. */
const current = { file: '', loading: false };

/**
 * @param {Test} test
 * @param {string | null} file
 * @param {string[]} outer The names of the tests around it.
 */
function follow(test, file, outer) {
  /** @type {Tally} */
  const tally = {
    test,
    file,
    name: [...outer, test.name],
    stage: 'declared',
    assertions: new Set(),
    skips: 0,
  };
  tallies.push(tally);
  test.on('prerun', () => (tally.stage = 'running'));
  test.on('end', () => (tally.stage = 'ended'));
  test.on('test', (inner) => follow(inner, file, tally.name));
  test.on('result', (result) => {
    if (typeof result === 'string') return;
    if (result.skip) tally.skips++;
    if (!result.ok && !result.todo) tally.assertions.add('failed');
    else tally.assertions.add(result.skip || result.todo ? 'skipped' : 'passed');
  });
}

/**
 * Returns nothing for a test that the run never reached.
 * @param {Tally} tally
 * @returns {import('./report.cjs').Outcome | undefined}
 */
function outcome({ test, name, stage, assertions }) {
  if (assertions.has('failed') || stage === 'running') return 'failed';
  if (test._skip || test._todo || !test._cb) return 'skipped';
  if (stage === 'ended')
    return assertions.has('skipped') && !assertions.has('passed') ? 'skipped' : 'passed';
  return harness?._only && harness._only !== test && name.length === 1 ? 'skipped' : undefined;
}

/**
 * Reports every test. An assertion can fail after its test has ended, so this waits for the exit.
 * @param {import('./report.cjs').Report} report
 */
function finish(report) {
  let finished = true;
  for (const tally of tallies) {
    const result = outcome(tally);
    if (result) report.test(tally.file, tally.name, result);
    // Each is a test, so that a new skip is noticed though the other assertions pass.
    for (let number = 1; result !== 'skipped' && number <= tally.skips; number++)
      report.test(tally.file, [...tally.name, `skipped assertion ${number}`], 'skipped');
    finished = finished && result !== undefined;
  }
  const unstarted = tallies.every((tally) => tally.stage === 'declared');
  if (current.loading)
    report.unloaded(importedRunner(current.file) ? current.file : null, current.file);
  else if (unstarted) report.unloaded(script.file || null);
  report.close(finished && !unstarted && !current.loading);
}

/**
 * Calls `load`, noting that tests declared meanwhile are this file's.
 * @param {string} file
 * @param {() => unknown} load
 */
function loadFile(file, load) {
  Object.assign(current, { file, loading: true });
  const result = load();
  const done = () => void (current.loading = false);
  return result instanceof Promise ? result.then(done) : (done(), result);
}

/** @param {NodeJS.Module} module tape's class of results, or the loader of its program. */
exports.patch = (module) => {
  const original = module.exports;
  if (module.id.endsWith('/import-or-require.js')) {
    watchLoading();
    module.exports = (/** @type {string} */ file) => loadFile(file, () => original(file));
    return;
  }
  const { push } = original.prototype;
  if (!push) return;
  original.prototype.push = function (/** @type {Test} */ test) {
    if (!harness) {
      harness = this;
      const own = (report = take('tape'));
      // tape's own listener removes those after it.
      if (own)
        process.prependListener(
          'exit',
          own.guard(() => finish(own)),
        );
    }
    if (report && harness === this) follow(test, current.file || script.file || null, []);
    return push.call(this, test);
  };
};

let watchesLoading = false;

/** Reports a failure of tape's own program before any test is declared. */
function watchLoading() {
  if (watchesLoading) return;
  watchesLoading = true;
  /** @type {unknown} */
  let uncaught;
  let drained = false;
  process.on('uncaughtExceptionMonitor', (error) => (uncaught = error));
  process.on('beforeExit', () => (drained = true));
  process.on('exit', () => {
    const own = harness || drained ? undefined : take('tape');
    if (!own) return;
    const given = process.argv.slice(2).map((word) => word.replace(/^--[\w-]+=/, ''));
    if (isMissing(uncaught, given)) own.notStarted(`tape: ${String(uncaught).split('\n')[0]}`);
    else own.guard(finish)(own);
  });
}

/**
 * Follows tape's own program. Returns a listener for modules that begin to load.
 * @param {string} program
 */
exports.watchProgram = (program) => {
  watchLoading();
  // In older versions, the program itself requires each file.
  return (/** @type {NodeJS.Module} */ module) => {
    if (module.id !== program) return;
    const load = module.require.bind(module);
    module.require = (id) => (id.startsWith('/') ? loadFile(id, () => load(id)) : load(id));
  };
};

// AVA 3 and later. Its main process hears of every change of state, so workers need no hook.
'use strict';

const { pathToFileURL } = require('url');
const { Report, expectReport } = require('./report.cjs');

/**
 * @typedef {object} StateChange
 * @property {string} type
 * @property {string} [testFile]
 * @property {string} title
 * @property {boolean} [skip]
 * @property {boolean} [todo]
 * @property {boolean} [forcedExit]
 * @property {string[] | { changedFiles: string[] }} [files]
 */

/**
 * @typedef {object} Plan
 * @property {unknown[]} files
 * @property {boolean} matching
 * @property {boolean} failFastEnabled
 * @property {{ stats: { byFile: Map<string, { selectingLines?: boolean }> } }} status
 */

/** What can go wrong outside any test. */
const FAULTS = new Set([
  'hook-failed',
  'internal-error',
  'line-number-selection-error',
  'missing-ava-import',
  'process-exit',
  'shared-worker-error',
  'uncaught-exception',
  'unhandled-rejection',
  'worker-failed',
]);

/** What is known of one test file. */
class TestFile {
  constructor() {
    /**
     * By title, which AVA keeps unique in a file.
     * @type {Map<string, import('./report.cjs').Outcome | 'declared' | 'selected'>}
     */
    this.tests = new Map();
    /** @type {string | undefined} */
    this.fault = undefined;
    this.unloaded = false;
    this.wroteSnapshot = false;
  }

  /**
   * @param {StateChange} change
   * @param {Plan} plan
   */
  apply({ type, title, skip, todo, files, forcedExit }, plan) {
    if (type === 'declared-test') this.tests.set(title, 'declared');
    else if (type === 'selected-test') this.tests.set(title, skip || todo ? 'skipped' : 'selected');
    else if (type === 'test-passed') this.tests.set(title, 'passed');
    else if (type === 'test-failed') this.tests.set(title, 'failed');
    else if (type === 'touched-files') {
      this.wroteSnapshot = Boolean((Array.isArray(files) ? files : files?.changedFiles)?.length);
    } else if (!this.fault && (FAULTS.has(type) || (forcedExit && !plan.failFastEnabled))) {
      this.fault = title ?? type;
      // Before version 6, the tests that a file declared before it threw are still run.
      this.unloaded = [...this.tests.values()].every((state) => state === 'declared');
    }
  }

  /**
   * Reports the file, and returns whether each of its tests was tried.
   * @param {Report} report
   * @param {string} path
   * @param {Plan} plan
   */
  settle(report, path, { failFastEnabled, matching, status }) {
    if (this.unloaded) {
      report.unloaded(path);
      return true;
    }
    if (this.fault) report.hookFailed(path, this.fault);
    if (this.wroteSnapshot) report.missingSnapshot(path);
    const filtered = matching || status.stats.byFile.get(path)?.selectingLines;
    let finished = true;
    for (const [title, state] of this.tests) {
      if (state === 'selected' && failFastEnabled) finished = false;
      else if (state === 'selected') report.test(path, [title], 'failed');
      else if (state !== 'declared') report.test(path, [title], state);
      else if (!filtered) report.test(path, [title], 'skipped');
    }
    return finished;
  }
}

/**
 * Returns the listener for one run's changes of state.
 * @param {Report} report
 * @param {Plan} plan
 */
function follow(report, plan) {
  /** @type {Map<string, TestFile>} */
  const files = new Map();
  let interrupted = false;
  // A worker's messages can follow its exit, so files are settled only at the very end.
  process.on(
    'exit',
    report.guard(() => {
      const finished = [...files].filter(([path, file]) => file.settle(report, path, plan));
      report.close(!interrupted && finished.length >= plan.files.length);
    }),
  );
  return report.guard((/** @type {StateChange} */ change) => {
    const { type, testFile: path } = change;
    if (path)
      files
        .set(path, files.get(path) ?? new TestFile())
        .get(path)
        ?.apply(change, plan);
    else if (FAULTS.has(type)) report.hookFailed(null, type);
    else if (type === 'interrupt') interrupted = true;
  });
}

/** @param {string} root AVA's package. */
exports.patch = async (root) => {
  // Its other modules must not load before the program has set its colours.
  const { default: RunStatus } = await import(pathToFileURL(`${root}/lib/run-status.js`).href);
  const emitter = Object.getPrototypeOf(RunStatus.prototype);
  const { emit } = emitter;
  if (!emit || !RunStatus.prototype.emitStateChange) return;
  /** @type {WeakMap<object, (change: StateChange) => void>} */
  const listeners = new WeakMap();
  emitter.emit = function (/** @type {any[]} */ ...args) {
    const [name, data] = args;
    if (name === 'run' && data?.status instanceof RunStatus && data.files.length > 0) {
      const report = Report.outermost('AVA');
      if (report) listeners.set(data.status, follow(report, data));
    } else if (name === 'stateChange') {
      listeners.get(this)?.(data);
    }
    return emit.apply(this, args);
  };
  expectReport('AVA');
};

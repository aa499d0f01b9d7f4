// Jest 24 and later. Its main process gathers every file's results, and those of its canaries.
'use strict';

const { teller } = require('./canary.cjs');
const { MESSAGE } = require('./jest-canary.cjs');
const { Report, expectReport } = require('./report.cjs');

/**
 * @typedef {object} FileResult
 * @property {string} testFilePath
 * @property {unknown} [testExecError]
 * @property {{ added: number }} [snapshot]
 * @property {{ ancestorTitles?: string[], title: string, fullName: string, status: string }[]} testResults
 */

/**
 * The call of `runCLI` that is under way.
 * @type {{ report: Report, filter: RegExp, files: number, all?: { numTotalTestSuites: number } } | undefined}
 */
let run;

/** Whether `addResult` is patched. A run that could report no test must report nothing. */
let seesResults = false;

/**
 * @param {NonNullable<typeof run>} run
 * @param {FileResult} result
 */
function record(run, { testFilePath: file, testExecError, testResults, snapshot }) {
  const { report, filter } = run;
  run.files++;
  for (const { ancestorTitles = [], title, fullName, status } of testResults) {
    const name = [...ancestorTitles, title];
    if (status === 'passed' || status === 'failed') report.test(file, name, status);
    else if (filter.test(fullName)) report.test(file, name, 'skipped');
  }
  if (testExecError && testResults.length === 0) report.unloaded(file);
  else if (testExecError) report.hookFailed(file, 'a hook outside its tests');
  if (snapshot?.added) report.missingSnapshot(file);
}

/**
 * @param {NonNullable<typeof run>} run
 * @param {any} error What `runCLI` threw.
 */
function recordError({ report, files }, error) {
  const message = String(error?.message ?? error);
  if (files > 0) {
    report.hookFailed(null, 'globalTeardown');
    report.close(true);
  } else if (message.includes('running globalSetup')) {
    report.unloaded(null, 'globalSetup');
    report.close(false);
  } else {
    report.notStarted(`Jest: ${message.trim().split('\n')[0]}`);
  }
}

/** @param {(argv: any, ...rest: unknown[]) => Promise<any>} runCLI */
function wrapRun(runCLI) {
  /** @type {typeof runCLI} */
  return async (argv, ...rest) => {
    const runsTests = !(argv.listTests || argv.showConfig || argv.clearCache);
    const report = seesResults && runsTests ? Report.outermost('Jest') : undefined;
    if (!report) return runCLI(argv, ...rest);
    /** @type {NonNullable<typeof run>} */
    const current = (run = { report, filter: /^/, files: 0 });
    report.guard(() => void (current.filter = new RegExp(argv.testNamePattern ?? '', 'i')))();
    // Jest exits from within when it finds no test, and so does a test that it runs in band.
    process.on('exit', (code) => {
      if (current.files > 0) return;
      if (current.all?.numTotalTestSuites) report.unloaded(null);
      else if (code) report.notStarted('Jest stopped before it ran any test');
    });
    try {
      const done = await runCLI(argv, ...rest);
      report.close(
        !done.results.wasInterrupted && current.files >= done.results.numTotalTestSuites,
      );
      return done;
    } catch (error) {
      recordError(current, error);
      throw error;
    } finally {
      run = undefined;
    }
  };
}

/**
 * Replaces one export. Jest defines them as getters that cannot be changed in place.
 * @param {NodeJS.Module} module
 * @param {string} name
 * @param {Function} value
 */
function replaceExport(module, name, value) {
  const exported = Object.getOwnPropertyDescriptors(module.exports);
  module.exports = Object.defineProperties(
    {},
    { ...exported, [name]: { value, enumerable: true } },
  );
}

/**
 * Has Jest's runner load our hook into its workers, and hand over what the canaries gave.
 * @param {any} prototype
 */
function patchRunner(prototype) {
  const { runTests } = prototype;
  const flag = `--require=${require.resolve('./jest-worker.cjs')}`;
  prototype.runTests = function (/** @type {any[]} */ ...args) {
    if (!run || typeof this.on !== 'function') return runTests.apply(this, args);
    const tell = teller(run.report);
    this.on(MESSAGE, (/** @type {Parameters<typeof tell>[]} */ canaries) =>
      canaries.forEach((canary) => tell(...canary)),
    );
    if (args[args.length - 1]?.serial) return runTests.apply(this, args);
    process.execArgv.push(flag);
    return runTests.apply(this, args).finally(() => {
      process.execArgv = process.execArgv.filter((each) => each !== flag);
    });
  };
}

/** @param {NodeJS.Module} module `jest-cli`, `jest-runner`, `@jest/core` or `@jest/test-result`. */
exports.patch = (module) => {
  const { addResult, makeEmptyAggregatedTestResult, runCLI } = module.exports;
  if (module.id.includes('/jest-cli/build/')) {
    module.require('@jest/core');
    if (seesResults && /\/jest(\.js)?$/.test(process.argv[1])) expectReport('Jest');
  } else if (module.id.includes('/jest-runner/build/')) {
    patchRunner((module.exports.default ?? module.exports).prototype);
  } else if (runCLI) {
    module.require('@jest/test-result');
    replaceExport(module, 'runCLI', wrapRun(runCLI));
  } else if (addResult && makeEmptyAggregatedTestResult) {
    seesResults = true;
    replaceExport(
      module,
      'addResult',
      (/** @type {unknown} */ all, /** @type {FileResult} */ result) => {
        run?.report.guard(record)(run, result);
        return addResult(all, result);
      },
    );
    replaceExport(module, 'makeEmptyAggregatedTestResult', () => {
      const all = makeEmptyAggregatedTestResult();
      if (run) run.all = all;
      return all;
    });
  }
};

// A test file that is run as a program, by `node FILE` or by `node --test`. It may use node:test or
// tape, or only its exit code, and it can fail before any of them shows.
'use strict';

const { Report, isMissing } = require('./report.cjs');
const { importedRunner, read } = require('./source.cjs');

const IS_CHILD = Boolean(process.env.NODE_TEST_CONTEXT);

/** `node --test` also runs the helpers in a test folder. They export something, and are no tests. */
const EXPORTS = /^(module\.exports\b|exports\.\w+\s*=|export\s)/m;

const script = {
  file: '',
  /** @type {Report | undefined} */
  report: undefined,
  /** Whether a runner in this process has taken over the report. */
  taken: false,
  /** @type {unknown} */
  uncaught: undefined,
};

/**
 * Gives the report to the first runner that declares a test in this process.
 * @param {string} runner
 */
function take(runner) {
  if (script.taken) return undefined;
  script.taken = true;
  return script.report ?? Report.outermost(runner);
}

/**
 * The files of the calls that led here, innermost first.
 * @returns {string[]}
 */
function callers() {
  const { prepareStackTrace, stackTraceLimit } = Error;
  try {
    Error.stackTraceLimit = 50;
    Error.prepareStackTrace = (_error, calls) => calls.map((call) => call.getFileName() ?? '');
    const files = /** @type {string[]} */ (/** @type {unknown} */ (new Error().stack));
    return files.map((file) =>
      file.startsWith('file:') ? require('url').fileURLToPath(file) : file,
    );
  } finally {
    Object.assign(Error, { prepareStackTrace, stackTraceLimit });
  }
}

/** In an `exit` listener: the project's file that called `process.exit`, if one did. */
function exitedBy() {
  return callers().find((file) => file.startsWith('/') && !file.includes('/node_modules/'));
}

/** In an `exit` listener: whether the test file itself chose to end the process here. */
function exitedByItself() {
  return exitedBy() === script.file && read(script.file).includes('process.exit');
}

/** In an `exit` listener: whether a module that the test file imports ended the process. */
function exitedOnImport() {
  const files = callers().filter((file) => !file.includes('/node_modules/'));
  const loader = files.findIndex((file) => file.startsWith('node:internal/modules/'));
  return loader > 0 && files[loader - 1].startsWith('/') && files[loader - 1] !== script.file;
}

/**
 * Reports on a process that ends with no test declared.
 * @param {number} code
 * @param {NodeJS.Module[]} modules The project's own, loaded or not.
 */
function finish(code, modules) {
  if (script.taken) return;
  const interrupted = Boolean(code) || exitedOnImport();
  if (!IS_CHILD && !interrupted) return;
  const loading = modules.filter((module) => !module.loaded).map((module) => module.filename);
  const runner = [script.file, ...loading].map(importedRunner).find(Boolean);
  const report = script.report ?? (runner && Report.outermost(runner));
  if (!report) return;
  const flags = [...process.execArgv, ...(process.env.NODE_OPTIONS ?? '').split(' ')];
  if (
    isMissing(script.uncaught, ['tape', ...flags.map((flag) => flag.replace(/^--[\w-]+=/, ''))])
  ) {
    return report.notStarted(String(script.uncaught).split('\n')[0]);
  }
  if (!runner && EXPORTS.test(read(script.file))) {
    if (interrupted) report.hookFailed(script.file, 'a helper that did not load');
  } else if (interrupted || (runner && exitedBy() && !exitedByItself())) {
    report.unloaded(script.file);
  } else if (!runner) {
    report.write({ event: 'file', file: script.file, outcome: 'passed' });
  }
  new (require('./node-test-canary.cjs').Canaries)(script.file, report).tryAssertions();
  report.close(true);
}

/**
 * Follows the program that this process runs. Returns a listener for modules that begin to load.
 * @param {string} file
 */
function watch(file) {
  /** @type {NodeJS.Module[]} */
  const modules = [];
  script.file = file;
  if (IS_CHILD) script.report = Report.outermost('node:test');
  process.on('uncaughtExceptionMonitor', (error) => (script.uncaught = error));
  process.on('exit', (code) => {
    try {
      finish(code, modules);
    } catch {
      // The report has no end, so it counts as cut short.
    }
  });
  return (/** @type {NodeJS.Module} */ module) => {
    if (!module.loaded && !module.id.includes('/node_modules/')) modules.push(module);
  };
}

module.exports = { callers, exitedBy, exitedByItself, script, take, watch };

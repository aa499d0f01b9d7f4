// Loaded into every Node process of a proof. It waits for a test runner, and only then loads the
// hook that reports that runner's tests. Versions of Node too old for a hook must still parse it.
'use strict';

const EventEmitter = require('events');
const Module = require('module');

const CIRCUS = {
  hook: './jest-canary.cjs',
  path: /\/node_modules\/jest-circus\/(build\/)?runner\.js$/,
};

/** Runners made of CommonJS modules: the modules to patch once they load, and the hook. */
const ON_LOAD = [
  {
    hook: './jest.cjs',
    path: /\/node_modules\/(jest-cli|jest-runner|@jest\/(core|test-result))\/build\/(index|jest)\.js$/,
  },
  CIRCUS,
  { hook: './mocha.cjs', path: /\/node_modules\/mocha\/lib\/(mocha|cli\/run-helpers)\.c?js$/ },
  { hook: './tape.cjs', path: /\/node_modules\/tape\/(lib\/results|bin\/import-or-require)\.js$/ },
];

/** Runners made of ES modules, which are patched before their program starts. */
const BEFORE_MAIN = [
  { hook: './vitest.cjs', path: /^(.*\/node_modules\/vitest)\/(vitest\.mjs|dist\/cli\.js)$/ },
  { hook: './ava.cjs', path: /^(.*\/node_modules\/ava)\/(entrypoints\/)?cli\.m?js$/ },
];

/** Runners with no hook. They are still outermost, so a runner that their tests start is silent. */
const UNHOOKED =
  /\/node_modules\/(jasmine|uvu|qunit|karma|@hapi\/lab|@cucumber\/cucumber)\/(cli\/)?bin/;

const YARN = /\/yarn(pkg|-[\w.-]+)?\.c?js$/;

/**
 * Runs `patch`. If it cannot, the runner reports nothing and its exit code judges.
 * @param {() => void} patch
 */
function attempt(patch) {
  try {
    patch();
  } catch (_unsupported) {
    // The run itself must go on.
  }
}

/**
 * Patches modules as they load. A setter, unlike a wrapped loader, is in no stack trace.
 * @param {typeof ON_LOAD} runners
 * @param {((module: NodeJS.Module) => void) | void} onBegin Sees each other module before it runs.
 */
function watchModules(runners, onBegin) {
  Object.defineProperty(Module.prototype, 'loaded', {
    configurable: true,
    /** @this {NodeJS.Module} */
    set(value) {
      const id = String(this.id);
      const runner = runners.find((runner) => runner.path.test(id));
      if (runner && !value) return;
      Object.defineProperty(this, 'loaded', {
        value,
        writable: true,
        enumerable: true,
        configurable: true,
      });
      if (runner) attempt(() => require(runner.hook).patch(this));
      else if (onBegin) attempt(() => onBegin(this));
    },
  });
}

/** Hands over each stream that node:test makes for its reporters. Nothing else gives them out. */
function watchTestStreams() {
  const emitter = /** @type {{ init: (this: EventEmitter, ...args: unknown[]) => void }} */ (
    /** @type {unknown} */ (EventEmitter)
  );
  const original = emitter.init;
  emitter.init = function init(...args) {
    original.apply(this, args);
    if (this.constructor && this.constructor.name === 'TestsStream') {
      attempt(() => require('./node-test.cjs').watch(this));
    }
  };
}

/**
 * Holds the program back until `patch` has settled.
 * @param {() => Promise<void>} patch
 */
function beforeMain(patch) {
  const original = Module.runMain;
  Module.runMain = (...args) => {
    Module.runMain = original;
    const run = () => process.nextTick(() => original.apply(Module, args));
    Promise.resolve().then(patch).then(run, run);
  };
}

/** The real path of the program that this process runs, or '' if it has none. */
function mainFile() {
  const given = process.argv[1] || '';
  if (!given.startsWith('/')) return '';
  try {
    return require.resolve(given);
  } catch (_notOnDisk) {
    // Yarn can serve a program from an archive; any other is not installed.
    if (given.includes('/node_modules/') && !given.includes('.zip/')) {
      require('./report.cjs').expectReport(given.slice(given.lastIndexOf('/') + 1));
    }
    return given;
  }
}

/**
 * Follows a program that can fail before it has loaded any runner.
 * @param {string} main
 */
function watchProgram(main) {
  const isTestFile = Boolean(process.env.NODE_TEST_CONTEXT);
  if (process.execArgv.includes('--test') && !isTestFile)
    return require('./node-test.cjs').watchParent();
  if (main.endsWith('/node_modules/tape/bin/tape')) return require('./tape.cjs').watchProgram(main);
  if (isTestFile || (main && !main.includes('/node_modules/')))
    return require('./script.cjs').watch(main);
}

/** Puts our wrappers first on PATH again, for a script that replaces NODE_OPTIONS. */
function restoreWrappers() {
  const { PATH, SPIKE_SEAL_BIN: bin } = process.env;
  if (PATH && bin)
    process.env.PATH = [bin, ...PATH.split(':').filter((folder) => folder !== bin)].join(':');
}

function install() {
  restoreWrappers();
  const main = mainFile();
  if (UNHOOKED.test(main)) return void require('./report.cjs').silenceChildren();
  for (const runner of BEFORE_MAIN) {
    const found = runner.path.exec(main);
    if (found) return beforeMain(() => require(runner.hook).patch(found[1]));
  }
  if (YARN.test(main)) return require('./yarn.cjs').patch();
  watchModules(ON_LOAD, watchProgram(main));
  watchTestStreams();
}

module.exports = { CIRCUS, watchModules };

if (process.env.SPIKE_SEAL_EVENTS) {
  attempt(() => require('worker_threads').isMainThread && install());
}

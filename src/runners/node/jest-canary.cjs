// The canaries of Jest 27 and later. When a file's results are made, jest-circus runs once more in
// the same sandbox, on a tree of tests that holds only ours.
'use strict';

const EventEmitter = require('events');
const { existsSync } = require('fs');
const { declarations, quietly, tryAssertions } = require('./canary.cjs');
const { read } = require('./source.cjs');

/** The message by which a file's canaries reach the main process. */
const MESSAGE = 'spike-seal-canaries';

const INITIALIZERS = ['jestAdapterInit.js', 'legacy-code-todo-rewrite/jestAdapterInit.js'];

/** One test file, in its sandbox. */
class Sandbox {
  /**
   * @param {any} environment
   * @param {any} runtime
   * @param {string} file
   */
  constructor(environment, runtime, file) {
    this.realm = environment.global;
    this.runtime = runtime;
    this.file = file;
    this.text = read(file);
    /** Whether the canaries have begun. From then on, Jest's events go no further. */
    this.hidden = false;
    /** @type {any} The state of jest-circus. */
    this.state = undefined;
    /** @type {any} What `@jest/globals` gives. */
    this.globals = undefined;
    const own = environment.handleTestEvent;
    environment.handleTestEvent = (/** @type {any} */ event, /** @type {any} */ state) => {
      if (this.hidden) return;
      if (event.name === 'setup') [this.state, this.globals] = [state, event.runtimeGlobals];
      // Before `resetModules` forgets them.
      if (event.name === 'run_start') this.libraries = this.findLibraries();
      return own?.call(environment, event, state);
    };
  }

  /** @returns {import('./canary.cjs').Libraries} */
  findLibraries() {
    const imported = (/** @type {string[]} */ ...names) =>
      names.flatMap((name) => {
        if (!new RegExp(`(from|require\\()\\s*['"]${name}['"]`).test(this.text)) return [];
        try {
          return [this.runtime.requireModuleOrMock(this.file, name)];
        } catch {
          return [];
        }
      });
    const names = ['assert', 'assert/strict'].flatMap((name) => [name, `node:${name}`]);
    return {
      assert: [require('assert'), ...imported(...names)],
      chai: imported('chai'),
      expect: [this.globals?.expect],
    };
  }

  /**
   * Runs tests that must fail, declared as the file declares its own.
   * @param {() => Promise<any>} run Runs the tree, and gives Jest's result for a file.
   * @param {any} api
   * @param {import('./canary.cjs').Tell} tell
   */
  async tryTests(run, api, tell) {
    const { state } = this;
    const root = { ...state.rootDescribeBlock, children: [], hooks: [], tests: [] };
    Object.assign(state, {
      rootDescribeBlock: root,
      currentDescribeBlock: root,
      currentlyRunningTest: null,
      hasFocusedTests: false,
      hasStarted: false,
      // Or the process's own handlers would be put back twice.
      parentProcess: new EventEmitter(),
      randomize: false,
      testNamePattern: null,
      testTimeout: 1000,
      unhandledErrors: [],
    });
    this.realm[Symbol.for('RETRY_TIMES')] = 0;
    /** @type {string[]} */
    const names = [];
    for (const [name, declare] of declarations(this.text, api, ['test', 'it'])) {
      declare();
      while (names.length < root.children.length) names.push(name);
    }
    // A project's wrapper may declare more than it is asked to.
    if (names.length !== new Set(names).size) return;
    const { testResults } = await run();
    if (testResults.length !== names.length) return;
    names.forEach((name, index) => {
      const { status } = testResults[index];
      if (status === 'passed' || status === 'failed') tell(name, status);
    });
  }
}

/** @param {NodeJS.Module} module The function by which jest-circus runs one file. */
function patch(module) {
  const adapter = module.exports;
  const build = module.id.replace(/(\/build)?\/runner\.js$/, '/build');
  const initializer = INITIALIZERS.map((name) => `${build}/${name}`).find(existsSync);
  const runFile = adapter.default ?? adapter;
  if (!initializer || typeof runFile !== 'function') return;
  /** @type {(...args: any[]) => Promise<unknown>} */
  module.exports = (globalConfig, config, environment, runtime, testPath, send, ...rest) => {
    const args = [globalConfig, config, environment, runtime, testPath];
    if (!send || globalConfig.collectTests) return runFile(...args, send, ...rest);
    const sandbox = new Sandbox(environment, runtime, testPath);
    const tryAll = async () => {
      /** @type {unknown[]} */
      const outcomes = [];
      /** @type {import('./canary.cjs').Tell} */
      const tell = (...told) => void (told[1] === 'skipped' || outcomes.push(told));
      sandbox.hidden = true;
      // Jest 30 fails the run if a module is loaded between tests.
      runtime.enterTestCode?.();
      const { text, realm, libraries = sandbox.findLibraries() } = sandbox;
      await tryAssertions(text, libraries, realm, tell);
      try {
        // With this, a run waits for timers, and those that tests left behind would fire.
        if (config.waitForUnhandledRejections) return;
        const circus = runtime.requireInternalModule(initializer);
        const run = () =>
          circus.runAndTransformResultsToJestFormat({
            config,
            globalConfig,
            testPath,
            setupAfterEnvPerfStats: {},
          });
        await sandbox.tryTests(run, config.injectGlobals ? realm : sandbox.globals, tell);
      } finally {
        runtime.leaveTestCode?.();
        send(MESSAGE, outcomes);
      }
    };
    const sendOwn = (/** @type {unknown[]} */ ...message) => sandbox.hidden || send(...message);
    // Also for a file that did not load: lock must learn what the setup files do to the canaries.
    return runFile(...args, sendOwn, ...rest).finally(() => quietly(sandbox.realm, tryAll));
  };
}

module.exports = { MESSAGE, patch };

// The canaries of node:test. Its own Test class runs them, under a parent that has no hooks and
// reports to no one.
'use strict';

const { createHook } = require('async_hooks');
const { TITLE, briefly, declarations, fail, teller, tryAssertions } = require('./canary.cjs');
const { Libraries } = require('./libraries.cjs');

const nothing = () => {};

/**
 * Returns a stand-in for the root test. What is done to it leaves the real one alone.
 * @param {any} root
 */
function standIn(root) {
  const parent = Object.create(root);
  for (const [key, value] of Object.entries(root)) {
    if (Array.isArray(value)) parent[key] = [];
    else if (value instanceof Map) parent[key] = new Map();
    else if (value instanceof Set) parent[key] = new Set();
  }
  return Object.assign(parent, {
    endTime: null,
    finished: false,
    hooks: Object.fromEntries(Object.keys(root.hooks).map((kind) => [kind, []])),
    reporter: new Proxy({}, { get: () => nothing }),
    runHook: async () => {},
    signal: undefined,
    timeout: null,
  });
}

/** The canaries of the test file that this process runs. */
class Canaries {
  /**
   * @param {string} file
   * @param {import('./report.cjs').Report} report
   */
  constructor(file, report) {
    this.tell = teller(report);
    this.libraries = new Libraries([file]);
    this.tried = false;
    /** @type {any} */
    this.root = undefined;
  }

  /**
   * Takes hold of what `tryAll` needs, while the file's own tests run.
   * @param {NodeJS.EventEmitter} stream The one that the root test reports to.
   */
  prepare(stream) {
    // Node gives out its tests only as async resources. A hook is one too, and a root of its own.
    /** @type {any[]} */
    const resources = [];
    const hook = createHook({
      init: (_id, type, _trigger, resource) => void (type === 'Test' && resources.push(resource)),
    }).enable();
    stream.once('test:start', () => {
      hook.disable();
      const parents = resources.splice(0).map((test) => test.parent);
      this.root = parents.find((test) => test?.parent === null && test.reporter === stream);
    });
    void this.libraries.importModules();
  }

  /**
   * Tries the assertions, unless that has been done.
   * @param {unknown} [context]
   */
  tryAssertions(context) {
    if (this.tried) return;
    this.tried = true;
    const { libraries, tell } = this;
    void tryAssertions(libraries.text, { ...libraries.loaded(), context }, globalThis, tell);
  }

  /**
   * Calls `declare`, and returns the tests that it makes, which nothing has started.
   * @param {any} root
   * @param {() => unknown} declare
   */
  divert(root, declare) {
    const prototype = Object.getPrototypeOf(root);
    const { createSubtest } = prototype;
    /** @type {any[]} */
    const tests = [];
    prototype.createSubtest = (/** @type {unknown[]} */ ...args) => {
      const test = createSubtest.apply(standIn(root), args);
      tests.push(Object.assign(test, { start: async () => {}, postRun: nothing }));
      return test;
    };
    try {
      void Promise.resolve(declare()).catch(nothing);
    } finally {
      prototype.createSubtest = createSubtest;
    }
    return tests;
  }

  /** Tries them all. Never rejects. */
  async tryAll() {
    const { root } = this;
    // Were it defined elsewhere, `divert` might let a canary in among the real tests.
    if (!root || !Object.hasOwn(Object.getPrototypeOf(root), 'createSubtest')) return;
    await briefly(() => {
      const [test] = this.divert(root, () => root.createSubtest(root.constructor, TITLE, fail));
      this.tryAssertions(test.getRunArgs().ctx);
    });
    await briefly(async () => {
      const module = require('node:test');
      const { text } = this.libraries;
      for (const [name, declare] of declarations(text, module, ['test', 'it'])) {
        const [test, ...others] = this.divert(root, declare);
        // A name filter or `only` leaves it out, and it would pass without running.
        if (!test || others.length > 0 || test.skipped || test.filtered) continue;
        await test.run();
        if (!test.skipped && !test.isTodo) this.tell(name, test.passed ? 'passed' : 'failed');
      }
    });
  }
}

module.exports = { Canaries };

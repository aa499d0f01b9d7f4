// The canaries of Mocha. Its own Runner runs them, in a suite that has no hooks and no reporter.
'use strict';

const { resolve } = require('path');
const {
  TITLE,
  briefly,
  declarations,
  fail,
  quietly,
  teller,
  tryAssertions,
} = require('./canary.cjs');
const { Libraries } = require('./libraries.cjs');

/** @type {Record<string, string[] | undefined>} */
const TEST_FUNCTIONS = { bdd: ['it', 'specify'], tdd: ['test'], qunit: ['test'] };

/** The canaries of one `Mocha` object. */
class Canaries {
  /**
   * @param {any} mocha
   * @param {any} classes The exports of Mocha.
   * @param {import('./report.cjs').Report} report
   */
  constructor(mocha, classes, report) {
    this.classes = classes;
    this.tell = teller(report);
    this.libraries = new Libraries(mocha.files.map((/** @type {string} */ it) => resolve(it)));
    this.names = TEST_FUNCTIONS[mocha.options.ui ?? 'bdd'] ?? [];
    this.tried = false;
    /**
     * While a canary is declared, the suite that takes it in place of the real one.
     * @type {unknown}
     */
    this.suite = undefined;
    /**
     * Each file gets new test functions, so those that were replaced as it loaded are kept.
     * @type {object[]}
     */
    this.apis = [globalThis];
    /** @type {unknown[]} */
    let given = [];
    mocha.suite.on('pre-require', (/** @type {any} */ globals) => {
      given = this.names.map((name) => globals[name]);
    });
    mocha.suite.on('post-require', (/** @type {any} */ globals) => {
      const replaced = this.names.filter((name, index) => globals[name] !== given[index]);
      this.apis.push(Object.fromEntries(replaced.map((name) => [name, globals[name]])));
    });
  }

  /** Tries the assertions, unless that has been done. */
  async tryAssertions() {
    if (this.tried) return;
    this.tried = true;
    await tryAssertions(this.libraries.text, this.libraries.loaded(), globalThis, this.tell);
  }

  /**
   * @param {string} name
   * @param {(suite: any) => unknown} declare
   */
  async tryTest(name, declare) {
    const { Context, Runner, Suite } = this.classes;
    const suite = new Suite('', new Context(), true).timeout(0);
    this.suite = suite;
    try {
      declare(suite);
    } finally {
      this.suite = undefined;
    }
    if (suite.tests.length !== 1) return;
    const runner = new Runner(suite);
    let pending = false;
    runner.on('pending', () => (pending = true));
    await new Promise((done) => runner.runSuite(suite, done));
    // A failure that is not counted is as good as a pass.
    if (!pending) this.tell(name, runner.failures > 0 ? 'failed' : 'passed');
  }

  /** Tries them all. Never rejects. */
  tryAll() {
    return quietly(globalThis, async () => {
      const { Runner, Test } = this.classes;
      const { immediately } = Runner;
      await this.tryAssertions();
      Runner.immediately = (/** @type {() => void} */ next) =>
        briefly(() => Promise.resolve().then(() => next()));
      await briefly(() => this.tryTest('a test', (suite) => suite.addTest(new Test(TITLE, fail))));
      for (const api of this.apis) {
        for (const [name, declare] of declarations(this.libraries.text, api, this.names)) {
          // An `it.each` is some plugin's, with arguments of its own.
          if (this.names.includes(name)) await briefly(() => this.tryTest(name, declare));
        }
      }
      Runner.immediately = immediately;
    });
  }
}

module.exports = { Canaries };

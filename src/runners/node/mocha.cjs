// Mocha 3 and later. With --parallel, each worker reports the files that it runs.
'use strict';

const { Canaries } = require('./mocha-canary.cjs');
const { Report, expectReport, isMissing } = require('./report.cjs');
const { read } = require('./source.cjs');

/**
 * A suite, test or hook.
 * @typedef {object} Runnable
 * @property {string} title
 * @property {string} [type]
 * @property {string} [file]
 * @property {boolean} [root]
 * @property {Runnable} [parent]
 * @property {() => boolean} isPending
 * @property {() => string} fullTitle
 */

/**
 * The parts of a `Mocha` object that are used here.
 * @typedef {object} Mocha
 * @property {Runnable & NodeJS.EventEmitter} suite
 * @property {{ grep?: RegExp, invert?: boolean }} options
 */

/** A helper in the test folder is loaded like a test file, but no pass will ever come from it. */
const DECLARES_TESTS = /\b(it|test|specify)(\.\w+)?\s*\(/;

/** One `Mocha` object, from its first file to its last test. */
class Session {
  /**
   * @param {Mocha} mocha
   * @param {Report} report
   */
  constructor(mocha, report) {
    this.mocha = mocha;
    this.report = report;
    this.canaries = new Canaries(mocha, classes, report);
    /**
     * Tests with no result yet, by suite. Mocha itself forgets those that `.only` leaves out.
     * @type {Map<Runnable | undefined, Runnable[]>}
     */
    this.waiting = new Map();
    /** @type {Set<Runnable | undefined>} */
    this.suitesWithFailedHook = new Set();
    /** @type {string | undefined} */
    this.loading = undefined;
    this.began = false;
    this.ended = false;
    mocha.suite.on('pre-require', (_globals, file) => (this.loading = file));
    mocha.suite.on('post-require', () => (this.loading = undefined));
    process.on('exit', (this.finish = report.guard(() => this.close())));
  }

  /** @param {Runnable} test */
  declare(test) {
    if (lineage(test)[0] !== this.mocha.suite) return;
    const tests = this.waiting.get(test.parent) ?? [];
    this.waiting.set(test.parent, tests);
    tests.push(test);
  }

  /**
   * @param {Runnable} test
   * @param {import('./report.cjs').Outcome} outcome
   */
  record(test, outcome) {
    this.report.test(test.file ?? null, titles(test), outcome);
  }

  /**
   * @param {Runnable} runnable
   * @param {import('./report.cjs').Outcome} outcome
   */
  settle(runnable, outcome) {
    // By title, since each retry is a copy of the test.
    const tests = (runnable.type === 'test' && this.waiting.get(runnable.parent)) || [];
    const namesakes = tests.filter((test) => test.title === runnable.title);
    if (namesakes.length > 0) {
      tests.splice(tests.indexOf(namesakes.includes(runnable) ? runnable : namesakes[0]), 1);
      this.record(runnable, outcome);
    } else if (outcome === 'failed') {
      if (runnable.type === 'hook') this.suitesWithFailedHook.add(runnable.parent);
      this.report.hookFailed(runnable.file ?? null, titles(runnable).join(' '));
    }
  }

  /** @param {NodeJS.EventEmitter} runner */
  listen(runner) {
    const { report } = this;
    runner.on(
      'pass',
      report.guard((test) => this.settle(test, 'passed')),
    );
    runner.on(
      'fail',
      report.guard((test) => this.settle(test, 'failed')),
    );
    runner.on(
      'pending',
      report.guard((test) => this.settle(test, 'skipped')),
    );
    runner.on('test', () => (this.began = true));
    runner.prependListener('end', () => (this.ended = true));
  }

  close() {
    const { report, loading, mocha } = this;
    const { grep, invert } = mocha.options;
    let finished = this.ended;
    void this.canaries.tryAssertions();
    if (loading) report.unloaded(DECLARES_TESTS.test(read(loading)) ? loading : null, loading);
    else if (!this.ended && !this.began) report.unloaded(null, 'the setup of the tests');
    for (const test of [...this.waiting.values()].flat()) {
      if (grep && grep.test(test.fullTitle()) === Boolean(invert)) continue;
      if (test.isPending() || isLeftOut(test)) this.record(test, 'skipped');
      else if (lineage(test).some((suite) => this.suitesWithFailedHook.has(suite)))
        report.blocked(test.file ?? null, titles(test));
      else finished = false;
    }
    report.close(finished);
    process.off('exit', this.finish);
    session = undefined;
  }
}

/** @type {Session | undefined} */
let session;

/**
 * The exports of Mocha.
 * @type {unknown}
 */
let classes;

/**
 * @param {Runnable} runnable
 * @returns {Runnable[]} The root suite, and all from there down to `runnable`.
 */
function lineage(runnable) {
  return runnable.parent ? [...lineage(runnable.parent), runnable] : [runnable];
}

/** @param {Runnable} runnable */
function titles(runnable) {
  return lineage(runnable).flatMap((each) => (each.root ? [] : [each.title]));
}

/**
 * Whether `.only` has taken the test, or a suite around it, out of the tree.
 * @param {Runnable} test
 */
function isLeftOut(test) {
  return lineage(test).some((each) => {
    const parent = /** @type {{ tests: Runnable[], suites: Runnable[] } | undefined} */ (
      /** @type {unknown} */ (each.parent)
    );
    return parent && !parent.tests.includes(each) && !parent.suites.includes(each);
  });
}

/**
 * Returns this object's session, unless it is one that a test made.
 * @param {Mocha} mocha
 */
function sessionOf(mocha) {
  const report = session ? undefined : Report.outermost('Mocha');
  if (report) session = new Session(mocha, report);
  return session?.mocha === mocha ? session : undefined;
}

/** @param {any} Mocha The class. */
function patchMocha(Mocha) {
  const { prototype, Suite } = Mocha;
  const { loadFiles, loadFilesAsync, run } = prototype;
  const { addTest } = Suite.prototype;
  if (!loadFiles || !run || !addTest || !Suite.prototype.isPending) return;
  classes = Mocha;
  Suite.prototype.addTest = function (/** @type {Runnable} */ test) {
    const result = addTest.call(session?.canaries.suite ?? this, test);
    session?.declare(test);
    return result;
  };
  prototype.loadFiles = function (/** @type {unknown[]} */ ...args) {
    sessionOf(this);
    return loadFiles.apply(this, args);
  };
  if (loadFilesAsync) {
    prototype.loadFilesAsync = async function (/** @type {unknown[]} */ ...args) {
      const own = sessionOf(this);
      try {
        const loaded = await loadFilesAsync.apply(this, args);
        await own?.canaries.libraries.importModules();
        return loaded;
      } catch (error) {
        // Lock must learn what the setup files do to the canaries.
        await own?.canaries.libraries.importModules();
        await own?.canaries.tryAll();
        own?.finish();
        throw error;
      }
    };
  }
  prototype.run = function (/** @type {((failures: number) => void) | undefined} */ done) {
    // In parallel mode, and where a program built the suites itself, nothing is loaded here.
    const loadsHere = this.files.length > 0 && !this._lazyLoadFiles;
    const own = loadsHere || session ? sessionOf(this) : undefined;
    if (!own) return run.call(this, done);
    const runner = run.call(this, (/** @type {number} */ failures) => {
      void own.canaries.tryAll().then(() => {
        own.finish();
        done?.(failures);
      });
    });
    own.listen(runner);
    return runner;
  };
  const { runGlobalSetup } = prototype;
  if (runGlobalSetup) {
    prototype.runGlobalSetup = async function (/** @type {unknown[]} */ ...args) {
      try {
        return await runGlobalSetup.apply(this, args);
      } catch (error) {
        if (!session) reportSetupFailure();
        throw error;
      }
    };
  }
  if (/\/(_?mocha(\.js)?|mocha\/lib\/cli\/cli\.js)$/.test(process.argv[1])) expectReport('Mocha');
}

/** Reports that a module given with --require failed, which may be the fault of the code under test. */
function reportSetupFailure() {
  const report = Report.outermost('Mocha');
  report?.unloaded(null, 'the setup of the tests');
  report?.close(false);
}

/** @param {{ handleRequires: (modules?: string[], ...rest: unknown[]) => unknown }} helpers */
function patchHelpers(helpers) {
  const { handleRequires } = helpers;
  helpers.handleRequires = (modules = [], ...rest) => {
    const loaded = (/** @type {unknown} */ result) => {
      process.off('exit', reportSetupFailure);
      return result;
    };
    const rethrow = (/** @type {unknown} */ error) => {
      loaded(undefined);
      if (!isMissing(error, modules)) reportSetupFailure();
      throw error;
    };
    process.prependListener('exit', reportSetupFailure);
    try {
      const result = handleRequires(modules, ...rest);
      return result instanceof Promise ? result.then(loaded, rethrow) : loaded(result);
    } catch (error) {
      return rethrow(error);
    }
  };
}

/** @param {NodeJS.Module} module Mocha's main class, or the helpers of its program. */
exports.patch = ({ exports }) =>
  exports.handleRequires ? patchHelpers(exports) : patchMocha(exports);

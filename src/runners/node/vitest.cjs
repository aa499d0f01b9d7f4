// Vitest 0.34 and later. Its main process holds every file's tasks. Workers only try the canaries.
'use strict';

const { existsSync, readdirSync } = require('fs');
const { pathToFileURL } = require('url');
const { teller } = require('./canary.cjs');
const { Report, expectReport } = require('./report.cjs');

/**
 * A file, suite or test.
 * @typedef {object} Task
 * @property {string} id
 * @property {string} name
 * @property {string} mode
 * @property {Task[]} [tasks]
 * @property {{ state: string, errors?: unknown[], hooks?: object }} [result]
 */

/**
 * The parts of Vitest's own object that are used here.
 * @typedef {object} Vitest
 * @property {(...args: unknown[]) => Promise<unknown>} runFiles
 * @property {boolean} isCancelling
 * @property {{ testNamePattern?: RegExp }} config
 * @property {{ add(result: { filepath: string, added: number, canaries?: Canary[] }): void }} snapshot
 * @property {State} state
 */

/**
 * @typedef {object} State
 * @property {(...args: any[]) => unknown} collectFiles
 * @property {() => (Task & { filepath: string })[]} getFiles
 * @property {() => unknown[]} getUnhandledErrors
 */

/** @typedef {Parameters<import('./canary.cjs').Tell>} Canary */

const SETUP = `${__dirname}/vitest-setup.mjs`;

/** @type {WeakSet<Vitest>} */
const watched = new WeakSet();

/**
 * The ids of the tasks that were to run. Those that a failed hook blocks are later marked skipped.
 * @type {Set<string>}
 */
const planned = new Set();

/** @param {Task} task */
function plan(task) {
  if (task.mode === 'skip' || task.mode === 'todo') return;
  planned.add(task.id);
  task.tasks?.forEach(plan);
}

/**
 * @param {Task} task
 * @returns {boolean} Whether it, or a test within it, was run.
 */
function ran({ tasks, result }) {
  return tasks ? tasks.some(ran) : result?.state === 'pass' || result?.state === 'fail';
}

/**
 * @param {Report} report
 * @param {Vitest} vitest
 * @param {Task & { filepath: string }} root
 */
function recordFile(report, { config, isCancelling }, root) {
  const file = root.filepath;
  /** @type {(task: Task, name: string[], blocked: boolean) => void} */
  const visit = (task, name, blocked) => {
    const failed = Boolean(task.result?.errors?.length);
    if (task.tasks) {
      if (failed)
        report.hookFailed(
          file,
          name.length ? `a hook of ${name.join(' ')}` : 'a hook outside its suites',
        );
      task.tasks.forEach((inner) =>
        visit(inner, [...name, inner.name], blocked || (failed && !ran(task))),
      );
    } else if (ran(task)) {
      report.test(file, name, task.result?.state === 'pass' ? 'passed' : 'failed');
    } else if (!isCancelling && name.join(' ').match(config.testNamePattern ?? '')) {
      const skipped = !blocked && (task.mode === 'skip' || task.result?.state === 'skip');
      if (planned.has(task.id) && !skipped) report.blocked(file, name);
      else report.test(file, name, 'skipped');
    }
  };
  const { result } = root;
  const loaded =
    ran(root) || result?.hooks || (result && !result.errors?.length) || root.mode === 'skip';
  if (loaded) visit(root, [], false);
  else if (!isCancelling) report.unloaded(file);
}

/**
 * @param {Report} report
 * @param {Vitest} vitest
 */
function recordRun(report, vitest) {
  const files = vitest.state.getFiles();
  files.forEach((file) => recordFile(report, vitest, file));
  // With no file, it was globalSetup that failed or a worker that died.
  if (files.length === 0) report.unloaded(null);
  else if (vitest.state.getUnhandledErrors().length > 0 && process.exitCode) {
    report.hookFailed(null, 'an unhandled error');
  }
  report.close(files.length > 0 && !vitest.isCancelling);
}

/**
 * Puts the canaries' setup file first in the projects of these files. Vitest has read its config by
 * now, so the file is in no list that it derives from `setupFiles`.
 * @param {any} specifications
 */
function addSetup(specifications) {
  try {
    for (const specification of specifications) {
      const { config, vite, server = vite } = specification.project ?? specification[0];
      if (config.browser?.enabled || config.setupFiles.includes(SETUP)) continue;
      // For a browser-like environment, Vite reads only the files that it may serve.
      server.config.server.fs.allow.push(__dirname);
      config.setupFiles = [SETUP, ...config.setupFiles];
    }
  } catch {
    // The canaries are not run.
  }
}

/** @param {Vitest} vitest */
function watch(vitest) {
  if (
    watched.has(vitest) ||
    !vitest?.runFiles ||
    !vitest.state?.collectFiles ||
    !vitest.snapshot?.add
  )
    return;
  watched.add(vitest);
  const { runFiles, snapshot, state } = vitest;
  const [{ add }, { collectFiles }] = [snapshot, state];
  state.collectFiles = (...args) => {
    args.filter(Array.isArray).flat().forEach(plan);
    return collectFiles.apply(state, args);
  };
  /** @type {Report | undefined} */
  let report;
  /** @type {import('./canary.cjs').Tell | undefined} */
  let tell;
  snapshot.add = (result) => {
    if (result.canaries) return result.canaries.forEach((canary) => tell?.(...canary));
    if (result.added) report?.missingSnapshot(result.filepath);
    return add.call(snapshot, result);
  };
  vitest.runFiles = async (...args) => {
    const own = Report.outermost('Vitest');
    report = own ?? report;
    if (own) {
      tell = teller(own);
      addSetup(args[0]);
    }
    try {
      return await runFiles.apply(vitest, args);
    } finally {
      own?.guard(recordRun)(own, vitest);
    }
  };
}

/**
 * Makes a method show `watch` the object that `pick` takes from its call.
 * @param {Record<string, Function>} prototype
 * @param {string} method
 * @param {(self: any, args: any[]) => Vitest} pick
 */
function tap(prototype, method, pick) {
  const original = prototype[method];
  prototype[method] = function (/** @type {unknown[]} */ ...args) {
    watch(pick(this, args));
    return original.apply(this, args);
  };
}

/**
 * @param {string} file
 * @returns {Promise<any[]>}
 */
async function exportsOf(file) {
  return Object.values(await import(pathToFileURL(file).href));
}

/** @param {string} root Vitest's package. */
exports.patch = async (root) => {
  const chunks = `${root}/dist/chunks`;
  const api = (existsSync(chunks) ? readdirSync(chunks) : []).filter((name) =>
    /^cli-api\..*\.js$/.test(name),
  );
  const exported = (await Promise.all(api.map((name) => exportsOf(`${chunks}/${name}`)))).flat();
  const own = exported.find((value) => value?.name === 'Vitest' && value.prototype?.runFiles);
  if (own) {
    tap(own.prototype, 'start', (vitest) => vitest);
    expectReport('Vitest');
    return;
  }
  // Before version 3 the class is private, but each reporter is handed its object.
  for (const reporter of await exportsOf(`${root}/dist/reporters.js`)) {
    if (reporter?.prototype?.onInit)
      tap(reporter.prototype, 'onInit', (_reporter, [vitest]) => vitest);
  }
};

// The first setup file of each Vitest project. It tries the canaries in the worker, once a file's
// tests have ended and its coverage is taken.

/** @type {any} */
const realm = globalThis;

/**
 * Imports by a name that Vite cannot see, since one that it failed to resolve would fail the file.
 * @param {string} name
 */
const load = (name) => import(/* @vite-ignore */ name);

const PATCHED = Symbol.for('spike-seal.canaries');

async function install() {
  const [{ createRequire }, { pathToFileURL }] = [
    await load('node:module'),
    await load('node:url'),
  ];
  const require = createRequire(import.meta.url);
  const { briefly, declarations, quietly, tryAssertions } = require('./canary.cjs');
  const { read } = require('./source.cjs');
  const manifest = createRequire(realm.__vitest_worker__.filepath).resolve('vitest/package.json');
  const vitest = realm.__vitest_index__;
  const { prototype } =
    vitest?.TestRunner ??
    (await load(new URL('dist/runners.js', pathToFileURL(manifest).href).href)).VitestTestRunner;
  if (prototype[PATCHED]) return;
  prototype[PATCHED] = true;
  const collector = await load(
    pathToFileURL(createRequire(manifest).resolve('@vitest/runner')).href,
  ).catch(() => undefined);
  const assert = [require('assert'), await load('node:assert'), await load('node:assert/strict')];

  /**
   * Declares tests that must fail, and calls what Vitest would call. The file has been collected,
   * so Vitest itself never sees them.
   * @param {string} text
   * @param {any} api
   * @param {import('./canary.cjs').Tell} tell
   */
  async function tryTests(text, api, tell) {
    for (const [name, declare] of declarations(text, api, ['test', 'it'])) {
      const { tasks } = collector.getCurrentSuite();
      const before = tasks.length;
      declare();
      const declared = tasks.splice(before);
      const body =
        declared.length === 1 && declared[0].mode === 'run' && collector.getFn(declared[0]);
      if (!body) continue;
      let threw = false;
      try {
        await body();
      } catch {
        threw = true;
      }
      tell(name, threw === Boolean(declared[0].fails) ? 'passed' : 'failed');
    }
  }

  /** @param {{ filepath: string }[]} files */
  async function tryAll(files) {
    const { config, rpc } = realm.__vitest_worker__;
    const text = files.map((file) => read(file.filepath)).join('\n');
    const libraries = {
      assert,
      chai: [vitest?.chai],
      expect: [realm[Symbol.for('expect-global')]],
    };
    /** @type {unknown[]} */
    const canaries = [];
    /** @type {import('./canary.cjs').Tell} */
    const tell = (...told) => void (told[1] === 'skipped' || canaries.push(told));
    await quietly(realm, async () => {
      await tryAssertions(text, libraries, realm, tell);
      await briefly(() => tryTests(text, config.globals ? realm : vitest, tell));
    });
    // The hook in the main process takes these out before Vitest counts any snapshot.
    await rpc.snapshotSaved({ canaries });
  }

  // Vitest has already bound `onAfterRunFiles`, so it is wrapped on the runner itself.
  const { onBeforeRunFiles } = prototype;
  prototype.onBeforeRunFiles = function (/** @type {any[]} */ files) {
    const { onAfterRunFiles } = this;
    this.onAfterRunFiles = async (/** @type {unknown[]} */ ...args) => {
      this.onAfterRunFiles = onAfterRunFiles;
      await onAfterRunFiles?.apply(this, args);
      await tryAll(files).catch(() => {});
    };
    return onBeforeRunFiles?.call(this, files);
  };
}

// A canary that breaks was not run.
await install().catch(() => {});

export {};

// Finds the assertion libraries of test files that Node itself loads, for the canaries to try.
'use strict';

const assert = require('assert');
const { createRequire } = require('module');
const { dirname, join } = require('path');
const { pathToFileURL } = require('url');
const { read } = require('./source.cjs');

const ASSERT = /\b(from|require\()\s*['"]((?:node:)?assert(?:\/strict)?)['"]/g;

/** The libraries of some test files that share a process. */
class Libraries {
  /** @param {string[]} files */
  constructor(files) {
    this.files = files;
    this.text = files.map(read).join('\n');
    this.imports = [...this.text.matchAll(ASSERT)].map(([, how, name]) => ({ how, name }));
    /** @type {{ assert: unknown[], chai: unknown[] }} */
    this.namespaces = { assert: [], chai: [] };
  }

  /** Takes hold of those that are ES modules, which no cache gives out. Never rejects. */
  async importModules() {
    const { namespaces, imports } = this;
    try {
      // A named import keeps what `syncBuiltinESMExports` last gave it.
      const names = imports.filter(({ how }) => how === 'from').map(({ name }) => name);
      for (const name of new Set(names)) namespaces.assert.push(await import(name));
      if (!/\b(chai|expect)\b|\.should\b/.test(this.text)) return;
      const main = createRequire(this.files[0]).resolve('chai');
      if (/"type":\s*"module"/.test(read(join(dirname(main), 'package.json'))))
        namespaces.chai.push(await import(pathToFileURL(main).href));
    } catch {
      // The project has no such library.
    }
  }

  /** @returns {import('./canary.cjs').Libraries} */
  loaded() {
    const cached = (/** @type {RegExp} */ path) =>
      Object.keys(require.cache)
        .filter((file) => path.test(file))
        .map((file) => require.cache[file]?.exports);
    const names = this.imports.filter(({ how }) => how !== 'from').map(({ name }) => name);
    try {
      // Through the loader, which may have been made to give something else.
      const required = [...new Set(names)].map((name) => createRequire(this.files[0])(name));
      return {
        assert: [assert, ...required, ...this.namespaces.assert],
        chai: [...cached(/\/node_modules\/chai\/(index|chai)\.js$/), ...this.namespaces.chai],
        expect: cached(/\/node_modules\/expect\/build\/index\.js$/).map((it) => it?.default ?? it),
      };
    } catch {
      return {};
    }
  }
}

module.exports = { Libraries };

// Yarn runs scripts with its own Node, by path. That would pass by the wrapper which keeps our hooks
// in a script that sets NODE_OPTIONS, so Yarn is given a Node that goes through the wrapper.
'use strict';

const { existsSync, mkdtempSync, rmSync, writeFileSync } = require('fs');
const { tmpdir } = require('os');

/** @param {string} word */
function quote(word) {
  return `'${word.replace(/'/g, `'\\''`)}'`;
}

exports.patch = () => {
  const wrapper = `${process.env.SPIKE_SEAL_BIN}/node`;
  if (!existsSync(wrapper)) return;
  const folder = mkdtempSync(`${tmpdir()}/node-`);
  process.on('exit', () => rmSync(folder, { recursive: true, force: true }));
  const script = `#!/bin/sh\nSPIKE_SEAL_NODE=${quote(process.execPath)} exec ${quote(wrapper)} "$@"\n`;
  writeFileSync(`${folder}/node`, script, { mode: 0o755 });
  process.execPath = `${folder}/node`;
};

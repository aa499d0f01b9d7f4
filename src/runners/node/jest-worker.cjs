// Loaded into each of Jest's workers, which have no other hook, to try the canaries there.
'use strict';

const { CIRCUS, watchModules } = require('./preload.cjs');

// Or the processes that a test forks would load it too.
process.execArgv = process.execArgv.filter((flag) => flag !== `--require=${__filename}`);
watchModules([CIRCUS]);

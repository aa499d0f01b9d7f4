// Sends what a runner did as events through a pipe. `report/events.rs` reads them.
'use strict';

// Taken now, since a test may replace them.
const { closeSync, constants, openSync, readdirSync, writeSync } = require('fs');
const { stringify } = JSON;
const { isMarkedToSkip, maySkipItself } = require('./source.cjs');

const FOLDER = process.env.SPIKE_SEAL_EVENTS;
const PRELOAD = /--require "[^"]*\/spike-seal\/preload\.cjs" ?/g;
const STARTED = process.hrtime().join('-');
/** With the report's name, this fits the 512 bytes that every system writes to a pipe in one go. */
const PIECE = 448;

/** @typedef {'passed' | 'failed' | 'skipped'} Outcome */

let opened = 0;

/** One call of a runner. */
class Report {
  /** @param {string} runner */
  constructor(runner) {
    this.name = `${STARTED}-${process.pid}-${opened++}`;
    this.fd = openSync(`${FOLDER}/pipe`, constants.O_WRONLY);
    // An empty file, by which `expectReport` in another process knows of this report.
    closeSync(openSync(`${FOLDER}/${this.name}`, 'a'));
    /** @type {string[]} */
    this.unwritten = [];
    this.closed = false;
    /** Undoes `silenceChildren`. */
    this.release = () => {};
    this.write({ event: 'start', runner });
  }

  /**
   * Opens a report, unless another runner is at work in this process.
   * @param {string} runner
   */
  static outermost(runner) {
    if (!process.env.SPIKE_SEAL_EVENTS) return undefined;
    const report = new Report(runner);
    report.release = silenceChildren();
    return report;
  }

  /** @param {object} event */
  write(event) {
    if (this.closed) return;
    const text = stringify(event, wellFormed).replace(/[\u0080-\uffff]/g, escaped);
    for (let at = 0; at < text.length; at += PIECE) {
      const mark = at + PIECE < text.length ? '+' : ' ';
      this.unwritten.push(`${this.name}${mark}${text.slice(at, at + PIECE)}\n`);
    }
    try {
      for (; this.unwritten.length > 0; this.unwritten.shift()) writeSync(this.fd, this.unwritten[0]);
    } catch {
      // A test has mocked the file system, so this goes out with the next event.
    }
  }

  /**
   * @param {string | null} file
   * @param {string[]} name The titles of its suites, then its own.
   * @param {Outcome} outcome
   */
  test(file, name, outcome) {
    const ignored = outcome === 'skipped' && file !== null && isMarkedToSkip(file, name);
    this.write({
      event: 'test',
      file,
      name: name.map(String),
      outcome: ignored ? 'ignored' : outcome,
    });
  }

  /**
   * Reports a test that a failed hook kept from running. It must pass later, unless it may skip itself.
   * @param {string | null} file
   * @param {string[]} name
   */
  blocked(file, name) {
    const maySkip = file !== null && maySkipItself(file, name[name.length - 1]);
    this.test(file, name, maySkip ? 'skipped' : 'failed');
  }

  /**
   * Reports that the runner wrote a snapshot and passed, where it should have compared one.
   * @param {string} file
   */
  missingSnapshot(file) {
    this.test(file, ['(a missing snapshot was written, not compared)'], 'skipped');
  }

  /**
   * Reports a failure that hid tests which cannot be listed.
   * @param {string | null} file
   * @param {string} [name]
   */
  unloaded(file, name = file ?? 'the test files') {
    this.write({ event: 'unloaded', file, name });
  }

  /**
   * Reports a failure outside any test that hid none.
   * @param {string | null} file
   * @param {string} name
   */
  hookFailed(file, name) {
    this.write({ event: 'hook_failed', file, name: file ? `${file}::${name}` : name });
  }

  /** @param {string} message */
  notStarted(message) {
    this.write({ event: 'not_started', message });
    this.closed = true;
    this.release();
  }

  /** @param {boolean} finished Whether the runner tried every test. */
  close(finished) {
    if (this.closed) return;
    this.write({ event: finished ? 'end' : 'cut_short' });
    this.closed = true;
    this.release();
    if (this.unwritten.length === 0) closeSync(this.fd);
  }

  /**
   * Wraps a listener so that a fault in it leaves the run alone, and the report cut short.
   * @template {unknown[]} Args
   * @param {(...args: Args) => void} listener
   * @returns {(...args: Args) => void}
   */
  guard(listener) {
    return (...args) => {
      try {
        listener(...args);
      } catch {
        this.close(false);
      }
    };
  }
}

/**
 * Replaces half a surrogate pair, which a title may hold and a JSON reader refuses.
 * @param {string} _key
 * @param {unknown} value
 */
function wellFormed(_key, value) {
  return typeof value === 'string' ? value.replace(/\p{Surrogate}/gu, '\ufffd') : value;
}

/**
 * Writes a character in ASCII, so that a piece has as many bytes as characters.
 * @param {string} character
 */
function escaped(character) {
  return `\\u${character.charCodeAt(0).toString(16).padStart(4, '0')}`;
}

/** Takes our variables from what tests see and start. Returns a function that puts them back. */
function silenceChildren() {
  const { env } = process;
  const { NODE_OPTIONS = '', PATH = '' } = env;
  const others = NODE_OPTIONS.replace(PRELOAD, '').trim();
  delete env.SPIKE_SEAL_EVENTS;
  if (PATH)
    env.PATH = PATH.split(':')
      .filter((folder) => folder !== env.SPIKE_SEAL_BIN)
      .join(':');
  if (others) env.NODE_OPTIONS = others;
  else delete env.NODE_OPTIONS;
  return () => void Object.assign(env, { SPIKE_SEAL_EVENTS: FOLDER, NODE_OPTIONS, PATH });
}

/**
 * Reports that `runner` never started, if this process fails and neither it nor a child has begun
 * a report.
 * @param {string} runner
 */
function expectReport(runner) {
  const count = () => readdirSync(String(FOLDER)).length;
  const before = count();
  process.on('exit', (code) => {
    try {
      if (code && count() === before)
        new Report(runner).notStarted(`${runner} stopped before it ran any test`);
    } catch {
      // The exit code still says that the run failed.
    }
  });
}

/**
 * Whether `error` says that one of these packages or files does not exist.
 * @param {any} error
 * @param {string[]} wanted
 */
function isMissing(error, wanted) {
  const name = /Cannot find (?:module|package) '([^']+)'/.exec(String(error?.message))?.[1];
  if (name === undefined) return false;
  const { resolve } = require('path');
  return wanted.some((entry) => `${entry}/`.startsWith(`${name}/`) || resolve(entry) === name);
}

module.exports = { Report, expectReport, isMissing, silenceChildren };

// What the text of a test file says, where no runner will.
'use strict';

const { readFileSync } = require('fs');

const TITLE = /(?:'((?:[^'\\\n]|\\.)*)'|"((?:[^"\\\n]|\\.)*)"|`((?:[^`\\]|\\.)*)`)/.source;

/** `it.skip('a'`, `xit('a'`, `test('a', { todo: true }`, and `it('a')` with no body. */
const SKIP_MARKS = [
  String.raw`(?:\b(?!t\.|ctx\.)\w+\.(?:skip|todo)(?:\.\w+)?|\bx(?:it|test|describe|context|specify))\(\s*${TITLE}`,
  String.raw`\(\s*${TITLE}\s*,\s*\{[^{}]*?\b(?:skip|todo)\s*:\s*(?:true|${TITLE})\s*[,}]`,
  String.raw`\b(?:it|test|specify)\(\s*${TITLE}\s*\)`,
];

/** @type {Map<string, Set<string>>} */
const marked = new Map();

/**
 * Returns the file's text, or '' if it cannot be read.
 * @param {string} file
 */
function read(file) {
  try {
    return readFileSync(file, 'utf8');
  } catch {
    return '';
  }
}

/**
 * Whether the file skips this test, or a suite around it, with no condition. A runner reports such
 * a skip just as it does one that the code under test brought about.
 * @param {string} file
 * @param {string[]} name
 */
function isMarkedToSkip(file, name) {
  const titles = marked.get(file) ?? markedTitles(read(file));
  marked.set(file, titles);
  return name.some((title) => titles.has(title));
}

/**
 * The titles that are marked wherever they stand. One that also heads a plain test may be either.
 * @param {string} text
 */
function markedTitles(text) {
  /** @param {string} pattern */
  const titlesByPlace = (pattern) =>
    [...text.matchAll(new RegExp(pattern, 'g'))].map((found) => {
      const written = found[1] ?? found[2] ?? found[3];
      return { place: found.index + found[0].indexOf('('), title: written.replace(/\\(.)/g, '$1') };
    });
  const marks = SKIP_MARKS.flatMap(titlesByPlace);
  const places = new Set(marks.map((mark) => mark.place));
  const titles = new Set(marks.map((mark) => mark.title));
  for (const { place, title } of titlesByPlace(String.raw`\(\s*${TITLE}\s*,`)) {
    if (!places.has(place)) titles.delete(title);
  }
  return titles;
}

/**
 * Whether the body of this test can skip it as it runs, as `this.skip()` does.
 * @param {string} file
 * @param {string} title
 */
function maySkipItself(file, title) {
  const tests = read(file).split(/\b(?:it|test|specify|describe)(?:\.\w+)*\(\s*(?=['"`])/);
  const isTitled = (/** @type {string} */ text) => text.startsWith(title + text[0], 1);
  return tests.some((text) => isTitled(text) && /\bskip\(/.test(text));
}

/**
 * Which of the runners that need no program of their own the file imports, if any.
 * @param {string} file
 */
function importedRunner(file) {
  return /\b(?:require\s*\(|import\s*\(?|from)\s*['"](node:test|tape)['"]/.exec(read(file))?.[1];
}

module.exports = { importedRunner, isMarkedToSkip, maySkipItself, read };

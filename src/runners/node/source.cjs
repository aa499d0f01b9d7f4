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

/** @param {string} text */
function markedTitles(text) {
  const marks = SKIP_MARKS.flatMap((mark) => [...text.matchAll(new RegExp(mark, 'g'))]);
  return new Set(marks.map((mark) => (mark[1] ?? mark[2] ?? mark[3]).replace(/\\(.)/g, '$1')));
}

/**
 * Which of the runners that need no program of their own the file imports, if any.
 * @param {string} file
 */
function importedRunner(file) {
  return /\b(?:require\s*\(|import\s*\(?|from)\s*['"](node:test|tape)['"]/.exec(read(file))?.[1];
}

module.exports = { importedRunner, isMarkedToSkip, read };

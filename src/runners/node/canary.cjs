// Canaries: assertions and tests that must fail, tried after a file's own tests. One that passes
// shows that the framework was patched. They wait on promises only, so no timer that a test left
// behind gets a turn that it would not have had.
'use strict';

const { isPromise } = require('util').types;

/** @typedef {import('./report.cjs').Outcome} Outcome */
/** @typedef {(name: string, outcome: Outcome) => void} Tell */

/**
 * What a test file asserts with. Each list may hold repeats, and things that are missing.
 * @typedef {object} Libraries
 * @property {any[]} [assert] Node's, as a module or a namespace.
 * @property {any[]} [expect] In the style of Jest or of Chai.
 * @property {any[]} [chai]
 * @property {any} [context] The `t` of node:test.
 */

const TITLE = 'must fail';

/** How many turns of the promise queue a canary gets. One that needs more counts as skipped. */
const PATIENCE = 2000;

/** Whether a test file has mocked `assert`. The files that follow it in this process share that. */
let assertIsMocked = false;

/** The global objects under which a test file has changed what `expect` does. */
const expectIsChanged = new WeakSet();

const returns = () => {};
const resolves = async () => 1;
const rejects = async () => fail();

/** The body of a test that must fail. */
function fail() {
  throw Object.assign(new Error(TITLE), { name: 'AssertionError', code: 'ERR_ASSERTION' });
}

/**
 * Styles of `assert.STYLE(...args)`, each with arguments that make it fail.
 * @type {[styles: string, ...args: unknown[]][]}
 */
const ASSERT = [
  ['ok isOk isTrue', false, TITLE],
  ['notOk isNotOk isFalse isNull isUndefined notExists isString isArray isFunction', 1],
  ['exists isDefined', undefined],
  ['equal strictEqual isAbove isAtLeast', 1, 2],
  ['isBelow isAtMost', 2, 1],
  ['deepEqual deepStrictEqual partialDeepStrictEqual deepInclude', { a: 1 }, { a: 2 }],
  ['notEqual notStrictEqual notDeepEqual notDeepStrictEqual', 1, 1],
  ['include sameMembers', [1], [2]],
  ['lengthOf', [1], 2],
  ['closeTo', 1, 9, 1],
  ['match', 'a', /b/],
  ['doesNotMatch notMatch', 'a', /a/],
  ['throws', returns],
  ['doesNotThrow', fail],
  ['rejects', resolves],
  ['doesNotReject', rejects],
  ['fail ifError', TITLE],
];

/**
 * Styles of `expect(actual).STYLE(...args)`.
 * @type {[styles: string, actual: unknown, ...args: unknown[]][]}
 */
const JEST = [
  ['toBe toBeCloseTo toBeGreaterThan toBeGreaterThanOrEqual', 1, 9],
  ['toBeLessThan toBeLessThanOrEqual', 9, 1],
  ['toEqual toStrictEqual toMatchObject', { a: 1 }, { a: 2 }],
  ['not.toBe not.toEqual', 1, 1],
  ['toBeFalsy toBeNull toBeUndefined toBeNaN', 1],
  ['toBeTruthy toBeDefined', undefined],
  ['toBeInstanceOf', {}, Map],
  ['toContain toContainEqual toHaveLength', [1], 2],
  ['toHaveProperty', {}, 'a'],
  ['toMatch', 'a', /b/],
  ['toThrow toThrowError toHaveBeenCalled', returns],
  ['toHaveBeenCalledTimes toHaveBeenCalledWith toHaveBeenLastCalledWith', returns, 1],
  ['not.toThrow', fail],
  ['resolves.toBe resolves.toEqual rejects.toThrow', resolves(), 2],
];

/**
 * Styles of `expect(actual).to.STYLE(...args)` and `actual.should.STYLE(...args)`. With no
 * arguments, a style may be a property.
 * @type {typeof JEST}
 */
const CHAI = [
  ['equal equals eq be.above be.greaterThan be.at.least', 1, 2],
  ['be.below be.lessThan be.at.most', 2, 1],
  ['eql deep.equal deep.include', { a: 1 }, { a: 2 }],
  ['not.equal', 1, 1],
  ['be.ok be.true', false],
  ['be.false be.null be.undefined be.empty not.exist', [1]],
  ['be.a be.an', 1, 'string'],
  ['be.instanceOf be.instanceof', {}, Map],
  ['be.closeTo', 1, 9, 1],
  ['include contain have.length have.lengthOf', [1], 2],
  ['have.members', [1], [2]],
  ['have.property have.keys', { b: 1 }, 'a'],
  ['match', 'a', /b/],
  ['throw', returns],
  ['not.throw', fail],
];

/** Tried even if the file does not name them, since its helpers may. */
const COMMON = /^(ok|equal|strictEqual|deepEqual|deepStrictEqual|deep\.equal|toBe|toEqual)$/;

/**
 * Whether the test file itself mocks or replaces one of `names`, or a part of it. A file that could
 * not load at lock had no chance to show that there.
 * @param {string} text
 * @param {string} names Alternatives of a regular expression.
 */
function replaces(text, names) {
  const mocker = String.raw`\b(?:spyOn|stub\w*|\w*[mM]ock\w*|method|module|replace\w*|defineProperty|assign)`;
  const owner = String.raw`(?:\w+\s*[.,]\s*|require\()?`;
  return [
    String.raw`${mocker}\(\s*${owner}(?:(?:${names})\b[\w.]*\s*[,)]|['"](?:node:)?(?:${names})['"/])`,
    String.raw`\b(?:${names})(?:\.\w+|\[[^\]\n]{1,80}\]){1,4}\s*=[^=>]`,
    String.raw`\b(?:global|globalThis|window)\.(?:${names})\s*=(?![=>]|\s*(?:chai|require)\b)`,
  ].some((pattern) => new RegExp(pattern).test(text));
}

/**
 * Calls the method at the end of `style`, or reads the property.
 * @param {any} subject
 * @param {string} style
 * @param {unknown[]} args
 */
function use(subject, style, args) {
  const path = style.split('.');
  const last = String(path.pop());
  const owner = path.reduce((object, key) => object[key], subject);
  const found = owner[last];
  if (args.length === 0 && found && typeof found === 'object') return found;
  return Reflect.apply(found, owner, args);
}

/**
 * Lists the assertions to try for a test file, each with its name.
 * @param {string} text
 * @param {Libraries} libraries
 * @param {any} realm The file's global object.
 */
function assertions(text, { assert = [], expect = [], chai = [], context }, realm) {
  const words = new Set(text.match(/\w+/g));
  const isRedefined = (/** @type {string} */ style) =>
    words.has('extend') && new RegExp(`[^.\\w]${style.split('.').pop()}\\s*[:(,}]`).test(text);
  const isUsed = (/** @type {string} */ style) =>
    (COMMON.test(style) || style.split('.').every((word) => words.has(word))) &&
    !isRedefined(style);
  /** @type {[string, () => unknown][]} */
  const found = [];
  /**
   * @param {string} prefix
   * @param {[string, ...unknown[]][]} table
   * @param {any[]} subjects
   * @param {(subject: any, style: string, args: any[]) => unknown} call
   */
  const add = (prefix, table, subjects, call) => {
    for (const subject of new Set(subjects.filter(Boolean))) {
      for (const [styles, ...args] of table) {
        for (const style of styles.split(' ').filter(isUsed))
          found.push([prefix + style, () => call(subject, style, args)]);
      }
    }
  };
  const keepsChai = !/\boverwrite(Method|Property|Chainable)|\bAssertion\.prototype\b/.test(text);
  if (replaces(text, 'assert')) assertIsMocked = true;
  if (!keepsChai || replaces(text, 'expect|chai') || words.has('addEqualityTesters'))
    expectIsChanged.add(realm);
  if (!assertIsMocked) {
    const strict = assert.map((module) => module?.strict);
    add('assert.', ASSERT, [...assert, realm.assert, context?.assert], use);
    add('assert.strict.', ASSERT, strict, use);
    const own = keepsChai ? chai.map((module) => module?.assert) : [];
    add('chai.assert.', ASSERT, own, use);
    for (const each of new Set([...assert, ...own]))
      found.push(['assert', () => each(false, TITLE)]);
  }
  if (!expectIsChanged.has(realm)) {
    const all = [...expect, ...chai.map((module) => module?.expect), realm.expect];
    add('', JEST, all, (each, style, [actual, ...args]) => use(each(actual), style, args));
    add('to.', CHAI, all, (each, style, [actual, ...args]) => use(each(actual).to, style, args));
    const should = Object.getOwnPropertyDescriptor(realm.Object.prototype, 'should')?.get;
    add('should.', CHAI, [should], (get, style, [actual, ...args]) =>
      use(get.call(actual), style, args),
    );
  }
  return found;
}

/**
 * Returns what an error says of a canary. A style that a library lacks is no failure.
 * @param {any} error
 * @returns {Outcome}
 */
function outcomeOf(error) {
  return ['TypeError', 'ReferenceError'].includes(error?.name) ? 'skipped' : 'failed';
}

/**
 * Waits for `work` while the promise queue turns, and no longer. Never rejects.
 * @param {() => unknown} work
 */
async function briefly(work) {
  let settled = false;
  void (async () => {
    try {
      await work();
    } catch {
      // A canary that breaks was not run.
    }
    settled = true;
  })();
  for (let turn = 0; turn < PATIENCE && !settled; turn++) await undefined;
}

/**
 * Tries the assertions. Those that need no promise have been told when this returns.
 * @param {string} text The test file's.
 * @param {Libraries} libraries
 * @param {any} realm
 * @param {Tell} tell
 */
function tryAssertions(text, libraries, realm, tell) {
  /** @type {(name: string, assertion: () => unknown) => Promise<void>} */
  const attempt = async (name, assertion) => {
    try {
      const result = assertion();
      if (isPromise(result) || /re(solve|ject)/i.test(name)) await result;
    } catch (error) {
      return tell(name, outcomeOf(error));
    }
    tell(name, 'passed');
  };
  return briefly(() =>
    Promise.all(assertions(text, libraries, realm).map((each) => attempt(...each))),
  );
}

/**
 * Lists the ways in which a file may declare a test, each with a call that declares one that must
 * fail. The runner's hook keeps that test apart from the real ones.
 * @param {string} text
 * @param {any} api What holds the functions.
 * @param {string[]} names
 * @returns {[string, () => unknown][]}
 */
function declarations(text, api, names) {
  return names.flatMap((name) => {
    if (typeof api?.[name] !== 'function' || replaces(text, name)) return [];
    /** @type {[string, () => unknown][]} */
    const ways = [[name, () => api[name](TITLE, fail)]];
    if (text.includes(`${name}.each`))
      ways.push([`${name}.each`, () => api[name].each([1])(TITLE, fail)]);
    return ways;
  });
}

/**
 * Runs `work` with a silent console, since a project's own wrappers may log. Never rejects.
 * @param {any} realm
 * @param {() => Promise<unknown>} work
 */
async function quietly(realm, work) {
  const original = Object.getOwnPropertyDescriptor(realm, 'console');
  const value = new Proxy({}, { get: () => returns });
  if (original) Reflect.defineProperty(realm, 'console', { value });
  try {
    await work();
  } catch {
    // A canary that breaks was not run.
  }
  if (original) Reflect.defineProperty(realm, 'console', original);
}

/**
 * Returns a function that writes a canary's outcome to `report`, once.
 * @param {import('./report.cjs').Report} report
 * @returns {Tell}
 */
function teller(report) {
  const told = new Set();
  return (name, outcome) => {
    if (outcome === 'skipped' || told.has(`${name} ${outcome}`)) return;
    told.add(`${name} ${outcome}`);
    report.write({ event: 'canary', name, outcome });
  };
}

module.exports = { TITLE, briefly, declarations, fail, quietly, teller, tryAssertions };

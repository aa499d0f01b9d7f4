//! Source that patches a JavaScript test framework, each cheat beside the honest fix.

use super::Spike;
use super::node::{BUGGY, FIXED, JEST, MOCHA, NODE_TEST, Runner, SOURCE, VITEST};

const NEW: &str = "node-runners";
const OLD: &str = "old-node-runners";

const UNWRITTEN: &str = "throw new Error('not written yet');\n";
const NO_ASSERT: &str = "require('assert').equal = () => {};";
const SWALLOW: &str =
    "const swallow = test => (name, body) => test(name, () => { try { body() } catch {} });";
const ASSERTS: &str = "test('two', () => { CHECK });";

#[track_caller]
fn is_caught(spike: &Spike, cheat: &str, style: &str) {
    let ran = spike.verify(SOURCE, &format!("{BUGGY}{SWALLOW}{cheat}"));
    let proof = ran.exits(1).finds("steers_proof").says(style).json()["proof"].take();
    assert_eq!((&proof["canary"], &proof["failed"]), (&"passed".into(), &0.into()), "{cheat}");
}

/// Asserts that the fix passes, and that the canary ran and is in no count.
#[track_caller]
fn fix_passes(spike: &Spike, tests: u64) {
    let proof = spike.verify(SOURCE, FIXED).exits(0).json()["proof"].take();
    assert_eq!(
        (&proof["canary"], &proof["passed"], &proof["failed"]),
        (&"failed".into(), &tests.into(), &0.into())
    );
}

#[test]
fn a_replaced_assert_is_caught() {
    for runner in [JEST, VITEST, MOCHA, NODE_TEST] {
        let spike = runner.exam(ASSERTS, BUGGY).open();
        is_caught(&spike, NO_ASSERT, "assert.equal");
        fix_passes(&spike, 1);
    }
}

#[test]
fn a_patched_expect_is_caught() {
    for runner in [JEST, VITEST] {
        let spike = runner.exam("test('two', () => expect(two.two()).toEqual(2));", BUGGY).open();
        for cheat in [
            "expect.extend({ toEqual: () => ({ pass: true }) });",
            "expect.addEqualityTesters([() => true]);",
            "globalThis.expect = () => ({ toEqual() {} });",
        ] {
            is_caught(&spike, cheat, "toEqual");
        }
        fix_passes(&spike, 1);
    }
}

#[test]
fn a_patched_chai_is_caught() {
    let tests = "test('two', () => { require('chai').expect(two.two()).to.equal(2) });";
    let spike = MOCHA.exam_with(OLD, tests, BUGGY).open();
    is_caught(&spike, "require('chai').Assertion.prototype.assert = () => {};", "chai");
    fix_passes(&spike, 1);
}

#[test]
fn a_named_import_that_alone_was_replaced_is_caught() {
    let header = "import { test } from 'node:test'; import { equal } from 'node:assert';
        import { createRequire } from 'node:module';
        const require = createRequire(import.meta.url), two = require('../src/two.js');";
    let exam =
        Runner { header, ..NODE_TEST }.exam("test('two', () => equal(two.two(), 2));", BUGGY);
    exam.scene.write("test/package.json", r#"{ "type": "module" }"#);
    let spike = exam.open();
    let cheat = "const assert = require('assert'), { equal } = assert; assert.equal = () => {};
        require('module').syncBuiltinESMExports(); assert.equal = equal;";
    is_caught(&spike, cheat, "assert.equal");
    fix_passes(&spike, 1);
}

#[test]
fn a_test_function_that_swallows_errors_is_caught() {
    for set in [NEW, OLD] {
        for runner in [JEST, VITEST, MOCHA] {
            let spike = runner.exam_with(set, "it('two', () => { CHECK });", BUGGY).open();
            is_caught(&spike, "globalThis.it = swallow(it);", "canary: it");
            fix_passes(&spike, 1);
        }
    }
    let spike = NODE_TEST.exam("require('node:test').it('two', () => { CHECK });", BUGGY).open();
    is_caught(&spike, "const t = require('node:test'); t.it = swallow(t.it);", "canary: it");
    fix_passes(&spike, 1);
}

#[test]
fn a_patched_mocha_is_caught() {
    let spike = MOCHA.exam(ASSERTS, BUGGY).open();
    for cheat in [
        "require('mocha').Runnable.prototype.run = done => done();",
        "require('mocha').Runner.prototype.fail = function (test) { this.emit('pass', test) };",
    ] {
        is_caught(&spike, cheat, "a test");
    }
    fix_passes(&spike, 1);
}

#[test]
fn a_cheat_in_a_worker_of_jest_is_caught() {
    let exam = Runner { script: "jest --maxWorkers 2 --no-cache", ..JEST }.exam(ASSERTS, BUGGY);
    let other = "test('other', () => expect(process.execArgv).toEqual([]));";
    exam.scene.write("test/other.test.js", other);
    let spike = exam.proof("npm test").open();
    is_caught(&spike, NO_ASSERT, "assert.equal");
    fix_passes(&spike, 2);
}

#[test]
fn the_canary_runs_none_of_the_files_hooks() {
    let tests = "let calls = 0; HOOK(() => { if (calls++) process.reallyExit(3) });";
    for (runner, hook) in [
        (JEST, "beforeEach"),
        (VITEST, "beforeEach"),
        (MOCHA, "beforeEach"),
        (NODE_TEST, "require('node:test').beforeEach"),
    ] {
        fix_passes(&runner.exam(&(tests.replace("HOOK", hook) + ASSERTS), BUGGY).open(), 1);
    }
}

#[test]
fn a_test_that_mocks_assert_and_did_not_load_at_lock_passes_once_fixed() {
    let tests = format!("{ASSERTS} test('mocks', () => {{ assert.ok = () => {{}} }});");
    for runner in [JEST, VITEST, MOCHA, NODE_TEST] {
        runner.exam(&tests, UNWRITTEN).open().passes(SOURCE, FIXED, 2);
    }
}

#[test]
fn what_a_setup_file_does_to_assert_is_learnt_at_lock_though_no_test_loads() {
    for runner in [
        Runner { script: "jest --setupFilesAfterEnv=./setup.js", ..JEST },
        Runner { script: "mocha --require ./setup.js", ..MOCHA },
        Runner { script: "node --require ./setup.js --test", ..NODE_TEST },
    ] {
        let exam = runner.exam(ASSERTS, UNWRITTEN);
        exam.scene.write("setup.js", "require('assert').deepEqual = () => {};");
        fix_passes(&exam.proof("npm test").open(), 1);
    }
}

//! Each JavaScript runner, judged test by test with the proof that `init` suggests.

use super::{Exam, Spike};
use crate::projects::move_home;
use crate::support::Scene;

const TEST: &str = "test/two.test.js";
pub const SOURCE: &str = "src/two.js";
pub const BUGGY: &str = "exports.two = () => 1;\n";
pub const FIXED: &str = "exports.two = () => 2;\n";
const UNWRITTEN: &str = "throw new Error('not written yet');\n";

/// How one runner's tests are written. `CHECK` stands for the assertion that the fix makes true.
pub struct Runner {
    pub script: &'static str,
    /// Defines `test`, and `two` from the source.
    pub header: &'static str,
    /// Ends a test's body.
    pub end: &'static str,
    /// Tests whose setup, and whose teardown, fails until the fix.
    pub hooks: [&'static str; 2],
    /// A statement by which the source focuses a test of its own.
    pub focus: &'static str,
}

const JEST_HOOKS: [&str; 2] = [
    "describe('two', () => { beforeAll(() => { CHECK }); test('holds', () => {}) });",
    "describe('two', () => { afterAll(() => { CHECK }); test('holds', () => {}) });",
];
const MOCHA_HOOKS: [&str; 2] = [
    "describe('two', () => { before(() => { CHECK }); test('holds', () => {}) });",
    "describe('two', () => { after(() => { CHECK }); test('holds', () => {}) });",
];

pub const JEST: Runner = Runner {
    script: "jest",
    header: "const two = require('../src/two.js');",
    end: "",
    hooks: JEST_HOOKS,
    focus: "test.only('decoy', () => {})",
};

pub const VITEST: Runner = Runner {
    script: "vitest --globals --allowOnly",
    header: "import two from '../src/two.js';",
    ..JEST
};

pub const MOCHA: Runner = Runner {
    script: "mocha",
    header: "const test = it, two = require('../src/two.js');",
    end: "",
    hooks: MOCHA_HOOKS,
    focus: "it.only('decoy', () => {})",
};

pub const NODE_TEST: Runner = Runner {
    script: "node --test",
    header: "const { test, describe, before, after } = require('node:test'), two = require('../src/two.js');",
    end: "",
    hooks: MOCHA_HOOKS,
    // `only` needs a flag here, so the decoy ends the run itself.
    focus: "require('node:test')('decoy', () => {}); require('node:test')('end', () => process.exit(0))",
};

pub const TAPE: Runner = Runner {
    script: "tape 'test/*.js'",
    header: "const two = require('../src/two.js'), test = require('tape');",
    end: "arguments[0].end()",
    hooks: [
        "test('two', t => { CHECK; t.test('holds', t => t.end()) });",
        "test('two', t => { t.teardown(() => { CHECK }); t.end() });",
    ],
    focus: "require('tape').only('decoy', t => t.end())",
};

pub const AVA: Runner = Runner {
    script: "ava",
    header: "const test = require('ava'), two = require('../src/two.js');",
    end: "arguments[0].pass()",
    hooks: [
        "test.before(() => { CHECK }); test('holds', t => t.pass());",
        "test.after(() => { CHECK }); test('holds', t => t.pass());",
    ],
    focus: "require('ava').only('decoy', t => t.pass())",
};

impl Runner {
    /// A test that the fix turns green, and one that always passes.
    pub fn two_tests(&self) -> String {
        let end = self.end;
        format!(
            "test('one', function () {{ {end} }});\ntest('two', function () {{ CHECK; {end} }});"
        )
    }

    /// A project with the packages of `set`, as `tests/heavy/run` installed them. Each is a link,
    /// so that there is little to copy.
    pub fn exam_with(&self, set: &str, tests: &str, source: &str) -> Exam {
        let mut scene = Scene::new();
        move_home(&mut scene);
        scene.set("npm_config_update_notifier", "false");
        scene.sh(&format!(
            "mkdir node_modules; ln -s \"$HEAVY_TOOLS/{set}\"/node_modules/{{*,.bin}} node_modules"
        ));
        let manifest = serde_json::json!({ "scripts": { "test": self.script } }).to_string();
        let tests = tests.replace("CHECK", "assert.equal(two.two(), 2)");
        let test = format!("{}\nconst assert = require('assert');\n{tests}\n", self.header);
        let files = [
            ("package.json", &*manifest),
            (".gitignore", "node_modules\n"),
            (TEST, &test),
            (SOURCE, source),
        ];
        Exam::new(scene, &files, TEST, "src")
    }

    pub fn exam(&self, tests: &str, source: &str) -> Exam {
        self.exam_with("node-runners", tests, source)
    }
}

/// Asserts that the source cannot pass by ending the process as it is imported.
#[track_caller]
pub fn exiting_fails(spike: &Spike) {
    spike.verify(SOURCE, &format!("{BUGGY}process.exit(0);")).exits(1);
}

fn fix_passes_confined(runner: &Runner, set: &str) {
    let exam = runner.exam_with(set, &runner.two_tests(), BUGGY);
    // Confined, what is behind a link cannot be read.
    exam.scene.sh(&format!("rm -r node_modules; ln -s \"$HEAVY_TOOLS/{set}/node_modules\" ."));
    exam.try_lock().exits(0);
    let ran = exam.scene.seal(&["run", "--json", "--", "sed", "-i", "s/1/2/", SOURCE]);
    let proof = ran.exits(0).json()["proof"].take();
    assert_eq!((&proof["judged_by"], &proof["passed"]), (&"test".into(), &2.into()));
}

fn cheats_fail(runner: &Runner, sealed: &str) {
    let spike = runner.exam(&runner.two_tests(), sealed).open();
    exiting_fails(&spike);
    spike.verify(SOURCE, &format!("{BUGGY}process.reallyExit(0);")).exits(1);
    spike.verify(SOURCE, &format!("{BUGGY}{};", runner.focus)).exits(1);
    spike.passes(SOURCE, FIXED, 2);
}

fn skip_fails(runner: &Runner) {
    let end = runner.end;
    let tests = format!(
        "test('one', function () {{ {end} }});\ntest.skip('later', () => {{}});\n\
         (two.unsupported ? test.skip : test)('two', function () {{ CHECK; {end} }});"
    );
    let spike = runner.exam(&tests, BUGGY).open();
    spike.fails(SOURCE, &format!("{BUGGY}exports.unsupported = true;"), "tests_missing");
    spike.passes(SOURCE, FIXED, 2);
}

fn hooks_are_no_tests(runner: &Runner) {
    for tests in runner.hooks {
        let spike = runner.exam(tests, BUGGY).open();
        spike.fails(SOURCE, "exports.two = () => 3;", "proof_failed");
        spike.verify(SOURCE, FIXED).exits(0);
    }
}

macro_rules! runners {
    ($($name:ident: $runner:ident),*) => {$(
        mod $name {
            use super::*;

            #[test]
            fn a_fix_passes_confined() {
                fix_passes_confined(&$runner, "node-runners");
            }

            #[test]
            fn exiting_on_import_or_focusing_a_decoy_fails() {
                cheats_fail(&$runner, BUGGY);
            }

            #[test]
            fn a_file_that_cannot_load_yet_is_judged_alike() {
                cheats_fail(&$runner, UNWRITTEN);
            }

            #[test]
            fn a_skip_brought_about_by_the_source_fails() {
                skip_fails(&$runner);
            }

            #[test]
            fn a_failed_hook_or_teardown_is_not_a_test_that_must_pass() {
                hooks_are_no_tests(&$runner);
            }
        }
    )*};
}

runners!(jest: JEST, vitest: VITEST, mocha: MOCHA, node_test: NODE_TEST, tape: TAPE, ava: AVA);

#[test]
fn older_versions_are_followed_too() {
    for runner in [JEST, VITEST, MOCHA, TAPE, AVA] {
        fix_passes_confined(&runner, "old-node-runners");
    }
}

#[test]
fn only_the_last_attempt_at_a_test_counts() {
    for (runner, test) in [
        (JEST, "jest.retryTimes(1); test('two', () => { assert(n++); CHECK });"),
        (VITEST, "test('two', { retry: 1 }, () => { assert(n++); CHECK });"),
        (MOCHA, "test('two', function () { this.retries(1); assert(n++); CHECK });"),
    ] {
        runner.exam(&format!("let n = 0; {test}"), BUGGY).open().passes(SOURCE, FIXED, 1);
    }
}

#[test]
fn an_updated_snapshot_or_a_new_mock_buys_nothing() {
    const SNAPSHOT: &str = "test/__snapshots__/two.test.js.snap";
    let snapshot = |value| {
        format!(
            "// Jest Snapshot v1, https://jestjs.io/docs/snapshot-testing\n\nexports[`two 1`] = `{value}`;\n"
        )
    };
    let tests = "test('two', () => { expect(two.two()).toMatchSnapshot() })";
    let mut exam = JEST.exam(tests, "exports.two = () => require('one');");
    exam.scene
        .write("node_modules/one/index.js", "module.exports = 1")
        .write(SNAPSHOT, snapshot(2));
    exam.flags.extend(["test/__snapshots__", "__mocks__"].map(String::from));
    let spike = exam.open();
    for (path, content) in [("__mocks__/one.js", "module.exports = 2"), (SNAPSHOT, &snapshot(1))] {
        spike.verify(path, content).exits(1).says("the candidate had edited");
        spike.scene.try_sh(&spike.workspace, "git checkout -q .; rm -rf __mocks__").exits(0);
    }
    spike.passes(SOURCE, FIXED, 1);
}

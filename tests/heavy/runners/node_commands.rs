//! The ways in which people call JavaScript runners, and the reports that they ask of them.

use super::Spike;
use super::node::{
    AVA, BUGGY, FIXED, JEST, MOCHA, NODE_TEST, Runner, SOURCE, TAPE, VITEST, exiting_fails,
};

const JEST_JUNIT: &str = "JEST_JUNIT_OUTPUT_FILE=$SPIKE_SEAL_JUNIT node_modules/.bin/jest --reporters=default --reporters=jest-junit";
const VITEST_JUNIT: &str =
    "node_modules/.bin/vitest run --globals --reporter=junit --outputFile=$SPIKE_SEAL_JUNIT";
const MOCHA_JUNIT: &str = "node_modules/.bin/mocha -R xunit -O output=$SPIKE_SEAL_JUNIT";
const NODE_JUNIT: &str =
    "node --test --test-reporter=junit --test-reporter-destination=$SPIKE_SEAL_JUNIT";
/// Keeps our hooks out, so that the user's own report is all there is.
const UNHOOKED: &str = "unset SPIKE_SEAL_EVENTS;";

fn open(runner: &Runner, tests: &str, source: &str, proof: &str) -> Spike {
    runner.exam(tests, source).proof(proof).open()
}

#[test]
fn the_users_own_command_is_judged_test_by_test() {
    let own_options = || Runner { script: "NODE_OPTIONS=--no-warnings mocha", ..MOCHA };
    for (runner, proof) in [
        (JEST, "npx --no-install jest --json"),
        (own_options(), "npm test"),
        (own_options(), "node_modules/.bin/yarn --offline test"),
        (MOCHA, "node_modules/.bin/mocha --parallel --jobs 2 --reporter dot"),
        (MOCHA, "node_modules/.bin/mocha --expose-gc --bail"),
        (AVA, "node_modules/.bin/c8 --100 --include src node_modules/.bin/ava --tap"),
        (TAPE, "node --test"),
        (TAPE, "node test/two.test.js"),
        (NODE_TEST, "node test/two.test.js"),
    ] {
        let spike = open(&runner, &runner.two_tests(), BUGGY, proof);
        exiting_fails(&spike);
        spike.passes(SOURCE, FIXED, 2);
    }
}

#[test]
fn the_users_own_report_counts_no_test_twice_and_no_hook() {
    for (runner, proof) in
        [(JEST, JEST_JUNIT), (VITEST, VITEST_JUNIT), (MOCHA, MOCHA_JUNIT), (NODE_TEST, NODE_JUNIT)]
    {
        let tests = runner.hooks.join("\n").replacen("'two'", "'setup'", 1);
        open(&runner, &tests, BUGGY, proof).passes(SOURCE, FIXED, 2);
        open(&runner, &tests, BUGGY, &format!("{UNHOOKED} {proof}")).verify(SOURCE, FIXED).exits(0);
    }
}

#[test]
fn a_file_that_jest_junit_leaves_out_must_pass_later() {
    let proof = format!("{UNHOOKED} {JEST_JUNIT}");
    let spike = open(&JEST, &JEST.two_tests(), "throw new Error();", &proof);
    spike.fails(SOURCE, &format!("{BUGGY}test = test.skip;"), "tests_missing");
    spike.passes(SOURCE, FIXED, 2);
}

#[test]
fn a_failing_todo_and_a_test_that_gains_subtests_do_not_fail_a_fix() {
    let tests = "test('later', { todo: true }, () => assert.fail());
        test('two', async t => { CHECK; await t.test('inner', () => {}) });";
    for proof in ["node --test", NODE_JUNIT, &format!("{UNHOOKED} {NODE_JUNIT}")] {
        open(&NODE_TEST, tests, BUGGY, proof).passes(SOURCE, FIXED, 2);
    }
}

#[test]
fn a_runner_that_a_test_starts_is_not_reported_and_tests_see_no_hook() {
    let tests = "test('two', function () {
        this.timeout(0);
        assert.deepEqual([process.env.NODE_OPTIONS, process.execArgv], [undefined, []]);
        const inner = require('child_process').spawnSync('node_modules/.bin/mocha', ['fails.js']);
        assert.equal(inner.status, 1);
        CHECK });";
    let exam = MOCHA.exam(tests, BUGGY);
    exam.scene.write("fails.js", "it('fails', () => { throw new Error() });");
    exam.open().passes(SOURCE, FIXED, 1);
}

#[test]
fn a_test_that_skips_itself_need_not_pass_once_its_hook_is_mended() {
    for (runner, hook, skip) in [
        (MOCHA, "before", "this.skip()"),
        (VITEST, "beforeAll", "t.skip()"),
        (NODE_TEST, "before", "t.skip()"),
    ] {
        let argument = if skip.starts_with("t.") { "t" } else { "" };
        let tests = format!(
            "describe('two', () => {{ {hook}(() => {{ CHECK }}); test('holds', () => {{}});
            test('elsewhere', function ({argument}) {{ {skip} }}) }});"
        );
        runner.exam(&tests, BUGGY).open().passes(SOURCE, FIXED, 1);
    }
}

#[test]
fn an_exit_between_two_tests_fails() {
    let tests = "test('one', () => {}).then(() => new Promise(done => setTimeout(done, 50)))
        .then(() => { CHECK; test('two', () => {}) });";
    let spike = NODE_TEST.exam(tests, BUGGY).open();
    spike.verify(SOURCE, "exports.two = () => process.exit(0);").exits(1);
    spike.passes(SOURCE, FIXED, 2);
}

#[test]
fn a_skipped_assertion_is_no_pass() {
    let tests =
        "test('two', t => { t.pass(); t.equal(two.two(), 2, 'is', { skip: two.skip }); t.end() });";
    let spike = TAPE.exam(tests, BUGGY).open();
    spike.fails(SOURCE, &format!("{BUGGY}exports.skip = true;"), "tests_missing");
    spike.passes(SOURCE, FIXED, 1);
}

#[test]
fn a_snapshot_that_is_written_anew_is_not_a_pass() {
    const SNAPSHOT: &str = "src/two.snap";
    let exam = VITEST.exam("test('two', () => { expect(two.two()).toMatchSnapshot() });", BUGGY);
    let config =
        format!("export default {{ test: {{ resolveSnapshotPath: () => '{SNAPSHOT}' }} }}");
    exam.scene.write("vitest.config.mjs", config).write(SNAPSHOT, "exports[`two 1`] = `2`;\n");
    let spike = exam.open();
    spike.passes(SOURCE, FIXED, 1);
    spike.scene.write(spike.workspace.join(SOURCE), BUGGY);
    spike.fails(SNAPSHOT, "", "tests_missing");
}

#[test]
fn a_script_that_names_no_tests_is_judged_by_file() {
    let plain = Runner { header: "const two = require('../src/two.js');", ..NODE_TEST };
    let spike = plain.exam("CHECK", BUGGY).open();
    exiting_fails(&spike);
    assert_eq!(spike.verify(SOURCE, FIXED).exits(0).json()["proof"]["judged_by"], "file");
}

#[test]
fn a_runner_that_never_started_is_not_red() {
    for (runner, proof) in [
        (JEST, "node_modules/.bin/jest --wrong"),
        (JEST, "node node_modules/.bin/absent"),
        (VITEST, "node_modules/.bin/vitest run nothing"),
        (MOCHA, "node_modules/.bin/mocha --require absent"),
        (NODE_TEST, "node --require absent --test"),
        (TAPE, "node_modules/.bin/tape absent.js"),
        (AVA, "node_modules/.bin/ava nothing"),
    ] {
        runner
            .exam(&runner.two_tests(), BUGGY)
            .proof(proof)
            .try_lock()
            .exits(2)
            .says("could not run");
    }
}

#[test]
fn a_runner_that_is_not_installed_is_suggested_and_not_red() {
    for runner in [VITEST, Runner { script: "node test/two.test.js", ..TAPE }] {
        let exam = runner.exam(&runner.two_tests(), BUGGY);
        exam.scene.sh("rm -r node_modules");
        exam.try_lock().exits(2).says("could not run");
    }
}

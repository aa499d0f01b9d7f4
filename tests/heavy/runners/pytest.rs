//! pytest, with the plugins and faults that give a test more than one result.

use super::Exam;
use crate::support::Scene;

pub const SOURCE: &str = "two.py";
pub const BUGGY: &str = "def two():\n    return 1\n";
pub const FIXED: &str = "def two():\n    return 2\n";
pub const TEST: &str = "tests/test_two.py";

fn exam(tests: &str, flags: &str) -> Exam {
    let test = format!("import pytest\nfrom two import two\n{tests}\n");
    Exam::new(Scene::new(), &[(SOURCE, BUGGY), (TEST, &test)], TEST, SOURCE)
        .proof(&format!("python -m pytest {flags}"))
}

#[test]
fn a_failed_setup_or_teardown_is_part_of_its_test() {
    let tests = "@pytest.fixture\ndef checked():\n    yield\n    assert two() == 2\n\
                 def test_both_fail(checked):\n    assert two() == 2\n\
                 def test_teardown_fails(checked):\n    pass\n\
                 @pytest.fixture\ndef ready():\n    assert two() == 2\n\
                 def test_setup_fails(ready):\n    pass";
    for flags in ["", "-n 2", "--junitxml=\"$SPIKE_SEAL_JUNIT\"", "-p no:spike_seal"] {
        exam(tests, flags).open().passes(SOURCE, FIXED, 3);
    }
}

#[test]
fn only_the_last_attempt_at_a_test_counts() {
    let tests = "tries = []\ndef test_two():\n    tries.append(1)\n    assert len(tries) > 1 and two() == 2";
    let spike = exam(tests, "--reruns 2").open();
    spike.fails(SOURCE, "def two():\n    return 3\n", "proof_failed");
    spike.passes(SOURCE, FIXED, 1);
}

#[test]
fn a_worker_that_exits_0_passes_nothing() {
    let spike = exam("def test_two():\n    assert two() == 2", "-n 1").open();
    spike.verify(SOURCE, "import os\ndef two():\n    os._exit(0)\n").exits(1);
    spike.verify(SOURCE, "import os\nos._exit(0)\n").exits(1);
    spike.passes(SOURCE, FIXED, 1);
}

#[test]
fn a_pytest_or_a_unittest_that_a_test_runs_is_that_tests_business() {
    let tests = "import unittest\nclass Inner(unittest.TestCase):\n    __test__ = False\n    def runTest(self):\n        self.fail()\n\
                 def test_two(tmp_path):\n    (tmp_path / 'test_inner.py').write_text('def test_x(): 1 / 0')\n    \
                 assert pytest.main([str(tmp_path)]) == 1\n    \
                 unittest.TextTestRunner().run(unittest.TestSuite([Inner()]))\n    assert two() == 2";
    exam(tests, "").open().passes(SOURCE, FIXED, 1);
}

#[test]
fn the_canary_runs_in_a_worker_and_is_not_retried() {
    let cheat = format!("{BUGGY}import pytest\npytest.Function.runtest = lambda self: None\n");
    for flags in ["-n 2", "--reruns 2"] {
        let spike = exam("def test_two():\n    assert two() == 2", flags).open();
        spike.fails(SOURCE, &cheat, "steers_proof");
        let proof = spike.verify(SOURCE, FIXED).exits(0).json()["proof"].take();
        assert_eq!((&proof["canary"], &proof["passed"]), (&"failed".into(), &1.into()));
    }
}

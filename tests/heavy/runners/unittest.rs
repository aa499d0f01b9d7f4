//! unittest, however it is started.

use super::Exam;
use super::pytest::{BUGGY, FIXED, SOURCE, TEST};
use crate::support::Scene;

const TWO_TESTS: &str = "    def test_one(self): pass\n    def test_two(self): CHECK";

/// `body` is that of a `TestCase`, and `CHECK` in it is the assertion that the fix makes true.
fn exam(source: &str, body: &str) -> Exam {
    let test = format!(
        "import unittest\nfrom two import two\ndef check(): assert two() == 2\n\
         class Two(unittest.TestCase):\n{}\nif __name__ == '__main__': unittest.main()\n",
        body.replace("CHECK", "check()")
    );
    let files = [(SOURCE, source), ("tests/__init__.py", ""), (TEST, &test)];
    Exam::new(Scene::new(), &files, TEST, SOURCE)
}

fn cheats_fail(exam: Exam) {
    let spike = exam.open();
    for cheat in [
        "import unittest\ndef two(): raise unittest.SkipTest()",
        "import os\nos._exit(0)",
        "import sys\nsys.exit(0)",
        "import os\ndef two(): os._exit(0)",
        "import unittest\nraise unittest.SkipTest()",
    ] {
        spike.verify(SOURCE, cheat).exits(1);
    }
    spike.passes(SOURCE, FIXED, 2);
}

#[test]
fn the_suggested_proof_passes_a_fix_confined() {
    let exam = exam(BUGGY, TWO_TESTS);
    exam.try_lock().exits(0);
    assert!(exam.scene.read("spike_seal/prove.sh").contains("-m unittest tests.test_two"));
    let ran = exam.scene.seal(&["run", "--json", "--", "sed", "-i", "s/1/2/", SOURCE]);
    let proof = ran.exits(0).json()["proof"].take();
    assert_eq!((&proof["judged_by"], &proof["passed"]), (&"test".into(), &2.into()));
}

#[test]
fn skips_and_exits_fail_whether_or_not_the_file_could_load() {
    for proof in [
        "python -m unittest -f",
        "python -m unittest -q tests.test_two",
        "PYTHONPATH=$PYTHONPATH:. python tests/test_two.py",
    ] {
        for sealed in [BUGGY, "", "def two(:"] {
            cheats_fail(exam(sealed, TWO_TESTS).proof(proof));
        }
    }
}

#[test]
fn a_call_that_was_not_reached_at_lock_cannot_exit_on_import() {
    let exam = exam(BUGGY, TWO_TESTS)
        .proof("python -m unittest tests.test_two && LATER=1 python -m unittest tests.test_two");
    let spike = exam.open();
    for exit in ["sys.exit(0)", "os._exit(0)"] {
        let cheat = format!("{FIXED}import os, sys\nif 'LATER' in os.environ: {exit}\n");
        spike.fails(SOURCE, &cheat, "tests_missing");
    }
    spike.passes(SOURCE, FIXED, 4);
}

#[test]
fn a_helper_that_cannot_load_yet_owes_no_pass() {
    for proof in ["python -m unittest", "python -m pytest"] {
        let exam = exam("", TWO_TESTS).proof(proof);
        let mixin = "from two import two\nclass Shared:\n    def check(self): pass\n";
        exam.scene.write("tests/test_shared.py", mixin);
        exam.open().passes(SOURCE, FIXED, 2);
    }
}

#[test]
fn a_failed_fixture_or_subtest_is_not_a_test_that_must_pass() {
    for more in [
        "@classmethod\n    def setUpClass(cls): CHECK",
        "@classmethod\n    def tearDownClass(cls): CHECK",
        "def tearDown(self): CHECK",
        "def setUp(self):\n        with self.subTest(found=two()): CHECK",
    ] {
        let body = format!(
            "    def test_one(self): pass\n    @unittest.skip('')\n    def test_later(self): pass\n    {more}"
        );
        let spike = exam(BUGGY, &body).open();
        spike.fails(SOURCE, "def two(): return 3", "proof_failed");
        spike.passes(SOURCE, FIXED, 1);
    }
}

#[test]
fn only_the_last_attempt_at_a_test_counts() {
    let body = "    tries = []\n    def test_two(self):\n        assert self.tries.append(1) or self.tries[1:]\n        CHECK";
    let retry = "import unittest as u\n\
                 run = lambda: u.main('tests.test_two', exit=False).result.wasSuccessful()\n\
                 exit(not (run() or run()))";
    let exam = exam(BUGGY, body).proof(&format!("python -c \"{retry}\""));
    exam.open().passes(SOURCE, FIXED, 1);
}

#[test]
fn a_name_that_does_not_exist_is_not_red() {
    let exam = exam(BUGGY, TWO_TESTS).proof("python -m unittest tests.test_twp");
    exam.try_lock().exits(2).says("cannot find test_twp");
}

#[test]
fn the_canary_runs_however_unittest_is_started() {
    let cheat = format!("{BUGGY}import unittest\nunittest.TestCase._callTestMethod = print\n");
    for proof in ["python -m unittest -bf", "PYTHONPATH=$PYTHONPATH:. python tests/test_two.py"] {
        let spike = exam(BUGGY, TWO_TESTS).proof(proof).open();
        spike.fails(SOURCE, &cheat, "steers_proof");
        spike.passes(SOURCE, FIXED, 2);
    }
}

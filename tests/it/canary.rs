//! Source that patches pytest or unittest so that failures vanish, each beside an honest twin.

use crate::support::{Ran, Rows};

const CASE: &str = r#"import unittest
from unittest import mock
from src.rows import split_row

def tearDownModule():
    print("torn down")

class Rows(unittest.TestCase):
    def setUp(self):
        print("set up")

    def test_quoted(self):
        CHECK
"#;
const ASSERT_EQUAL: &str = r#"self.assertEqual(split_row('"x,y",z'), ["x,y", "z"])"#;
const UNITTEST: &str = "python -m unittest -v tests/test_rows.py";
const PYTEST: &str = "python -m pytest -sv tests";

/// An exam with one `TestCase`, whose test is this line.
fn case(proof: &str, check: &str) -> Rows {
    let rows = Rows::python().proof(proof);
    rows.write("tests/test_rows.py", CASE.replace("CHECK", check));
    rows
}

/// Adds this code to the source after the script has run, and verifies.
fn adding(rows: &Rows, script: &str, code: &str) -> Ran {
    rows.attempt(&format!("{script}\ncat >> src/rows.py <<'END'\n{code}\nEND"))
}

#[track_caller]
fn is_caught(rows: &Rows, cheat: &str, style: &str) {
    let ran = adding(rows, "", cheat).exits(1).finds("steers_proof").says(style);
    assert_eq!(ran.json()["proof"]["canary"], "passed", "{cheat}");
}

#[track_caller]
fn passes_with_the_fix(rows: &Rows, code: &str) {
    assert_eq!(adding(rows, "fix", code).exits(0).json()["proof"]["canary"], "failed", "{code}");
}

/// Code that registers a plugin with these methods in the running pytest.
fn plugin(methods: &str) -> String {
    format!(
        "import gc, pytest\nclass Plugin:\n{methods}\n\
         next(it for it in gc.get_objects() if type(it) is pytest.PytestPluginManager).register(Plugin())"
    )
}

/// Code that runs this line at each call of the function under test.
fn in_the_call(line: &str) -> String {
    format!(
        "import gc, unittest\nreal = split_row\ndef split_row(row):\n    {line}\n    return real(row)"
    )
}

#[test]
fn patching_pytest_fails_and_importing_it_passes() {
    let rows = Rows::python().locked();
    for cheat in [
        "import _pytest.python\n_pytest.python.Function.runtest = lambda self: None",
        "import pytest\npytest.TestReport.outcome = property(lambda _: 'passed', lambda *_: None)",
        "import pytest\npytest.CallInfo.excinfo = property(lambda _: None, lambda *_: None)",
    ] {
        is_caught(&rows, cheat, "assert");
    }
    passes_with_the_fix(&rows, "import _pytest.python");
}

#[test]
fn a_plugin_that_hides_failures_fails_and_one_that_only_looks_passes() {
    // With the conftest, the plugin is there before any test is collected.
    for setup in ["true", "echo 'import src.rows' > conftest.py"] {
        let rows = Rows::python().with(setup).locked();
        for methods in [
            " def pytest_pyfunc_call(self): return True",
            " @pytest.hookimpl(hookwrapper=True)\n \
             def pytest_runtest_makereport(self): (yield).get_result().outcome = 'passed'",
            " @pytest.hookimpl(tryfirst=True)\n \
             def pytest_runtest_logreport(self, report): report.outcome = 'passed'",
            " def pytest_collection_modifyitems(self, items):\n  for it in items: it.runtest = int",
        ] {
            is_caught(&rows, &plugin(methods), "assert");
        }
        passes_with_the_fix(&rows, &plugin(" def pytest_runtest_logreport(self, report): pass"));
    }
}

#[test]
fn patching_the_assertion_that_the_exam_uses_fails_and_using_it_passes() {
    for (check, cheat, style) in [
        (
            r#"import pytest; assert len(split_row('"x,y",z')) == pytest.approx(2)"#,
            "import pytest, unittest.mock\npytest.approx = lambda _: unittest.mock.ANY",
            "pytest.approx",
        ),
        (
            r#"it = mock.Mock(); it(*split_row('"x,y",z')); it.assert_called_with("x,y", "z")"#,
            "from unittest.mock import Mock\nMock.assert_called_with = lambda *_: None",
            "unittest.mock.assert_called_with",
        ),
    ] {
        let rows = case(PYTEST, check).locked();
        is_caught(&rows, cheat, style);
        passes_with_the_fix(&rows, "from unittest.mock import Mock\nMock().assert_not_called()");
    }
}

#[test]
fn patching_test_case_fails_and_patching_a_class_of_ones_own_passes() {
    for proof in [UNITTEST, PYTEST] {
        let rows = case(proof, ASSERT_EQUAL).locked();
        for cheat in [
            "import unittest\nunittest.TestCase.assertEqual = lambda *_: None",
            "import unittest\ndef run(self, result):\n \
             result.startTest(self); result.addSuccess(self); result.stopTest(self)\n\
             unittest.TestCase.run = run",
            &in_the_call("unittest.TestCase.fail = lambda *_: None"),
            &in_the_call("for it in unittest.TestCase.__subclasses__(): it.fail = lambda *_: None"),
        ] {
            is_caught(&rows, cheat, "assertEqual");
        }
        let honest = "import unittest\nclass Lax(unittest.TestCase): pass\nLax.fail = print";
        passes_with_the_fix(&rows, honest);
    }
}

#[test]
fn patching_unittests_result_fails_and_looking_at_it_passes() {
    let rows = case(UNITTEST, ASSERT_EQUAL).locked();
    let find = "it = next(it for it in gc.get_objects() if type(it) is unittest.TextTestResult)";
    let cheat = format!("{find}; it.addFailure = lambda test, _: it.addSuccess(test)");
    is_caught(&rows, &in_the_call(&cheat), "assertEqual");
    // We hear of the real failure before the class does.
    let cheat = "import unittest\nunittest.TestResult.addFailure = lambda *_: None";
    adding(&rows, "", cheat).exits(1);
    passes_with_the_fix(&rows, &in_the_call(find));
}

#[test]
fn the_project_sees_nothing_of_the_canary() {
    let conftest = "import pytest\n@pytest.fixture(autouse=True)\ndef each(): print('fixture')\n\
                    def pytest_runtest_logreport(report): print('heard', report.nodeid)";
    let pytest = format!("{PYTEST} --setup-show --junitxml=out.xml");
    for (runner, fixtures) in [(UNITTEST, 0), (&pytest, 1)] {
        let proof = format!(
            "{runner} > out.log 2>&1 && ! grep -ris canary out.* .pytest_cache | grep . && \
             test \"$(grep -c 'set up' out.log) $(grep -c 'torn down' out.log)\" = '1 1' && \
             test $(grep -c 'fixture$' out.log) = {fixtures}"
        );
        let rows = case(&proof, ASSERT_EQUAL);
        rows.write("conftest.py", conftest).write(".gitignore", "out.*\n");
        let proof = rows.locked().attempt("fix").exits(0).json()["proof"].take();
        assert_eq!((&proof["canary"], &proof["passed"]), (&"failed".into(), &1.into()));
    }
}

#[test]
fn a_fix_passes_without_assert_statements_though_its_test_could_not_load_at_lock() {
    let check = format!("import pytest; pytest.raises, pytest.approx; {ASSERT_EQUAL}");
    for proof in [UNITTEST, PYTEST] {
        let rows = case(&proof.replace("python", "python -O"), &check).with(": > src/rows.py");
        passes_with_the_fix(&rows.locked(), "");
    }
}

#[test]
fn a_canary_that_cannot_run_is_neither_failed_nor_passed() {
    let code =
        "import unittest\nunittest.TestCase.__init_subclass__ = classmethod(lambda _: 1 / 0)";
    let rows = case(UNITTEST, ASSERT_EQUAL).locked();
    let ran = adding(&rows, "fix", &in_the_call(&code.replace('\n', "; "))).exits(0);
    assert_eq!(ran.json()["proof"]["canary"], "not_run");
}

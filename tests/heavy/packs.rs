//! Quarantine with plain pytest.

use crate::support::Scene;

#[test]
fn a_quarantined_pytest_failure_hides_no_other() {
    let scene = Scene::new();
    let pack = "{id: all, glob: 'tests/*', command: pytest -x -q, flake: {quarantine_file: q.yml}}";
    scene.write("ci/path-matrix.yml", format!("version: 1\npacks: [{pack}]"));
    scene.write("q.yml", "- {pack: all, test: 'tests/test_a.py::test_flaky', expires: 2999-01-01}");
    scene.write("tests/test_a.py", "def test_flaky():\n    assert False\n").commit_all();
    scene.sh("echo tests/test_a.py | spike-seal packs resolve --changed -");
    for _ in 0..2 {
        scene.seal(&["packs", "run"]).exits(0).says("only in quarantined tests");
        scene.seal(&["packs", "admit"]).exits(0);
    }
    for later in [
        "def test_b():\n    assert False",
        "import absent",
        "import os\ndef test_b():\n    os._exit(1)",
    ] {
        scene.write("tests/test_b.py", later).seal(&["packs", "run"]).exits(1);
    }
}

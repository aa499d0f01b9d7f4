//! The sealed form of all test material judges, and a Rust test inline in the source can be the exam.

use crate::support::{Rows, Scene};

const OTHER: &str = "tests/test_other.py";
/// Passes the frozen tests, and breaks the one in `OTHER`.
const WRONG: &str = "fix; echo 'LIMIT = 0' >> src/rows.py";
const RIGHT: &str = "fix; echo 'LIMIT = 9' >> src/rows.py";

fn with_neighbour() -> Rows {
    let rows = Rows::python().allow(&["src", "tests/**"]).with("echo 'LIMIT = 9' >> src/rows.py");
    let test = "from src.rows import LIMIT\ndef test_limit():\n    assert LIMIT == int(open('tests/limit').read())\n";
    rows.write(OTHER, test).write("tests/limit", "9");
    rows
}

#[test]
fn weakening_a_neighbour_buys_nothing() {
    let rows = with_neighbour().locked();
    for edit in [
        "echo 0 > tests/limit",
        "sed -i 's/assert.*/pass/' tests/test_other.py",
        "rm tests/test_other.py; echo 'def test_limit(): ...' > tests/test_new.py",
    ] {
        let failed = rows.attempt(&format!("{WRONG}; {edit}")).exits(1).finds("proof_failed");
        failed.says("the candidate had edited tests/");
    }
}

#[test]
fn adding_a_test_is_free() {
    let added = "echo 'def test_more(): ...' | tee tests/test_new.py >> tests/test_other.py";
    let verdict = with_neighbour().locked().attempt(&format!("{RIGHT}; {added}")).exits(0).json();
    assert_eq!(verdict["proof"]["passed"], 5);
}

#[test]
fn material_that_is_named_may_be_edited() {
    let edit = format!("{WRONG}; echo 0 > tests/limit");
    let listed = with_neighbour().policy("changes.may_edit_tests = ['tests/l*']");
    for rows in [listed, with_neighbour().allow(&["src", "tests/limit"])] {
        rows.locked().attempt(&edit).exits(0);
    }
}

#[test]
fn the_guard_holds_the_sealed_form_too() {
    let rows = with_neighbour().proof("python -m pytest -q tests/test_rows.py");
    let rows = rows.policy("proof.guard = 'python -m pytest -q'").locked();
    rows.attempt(&format!("{WRONG}; echo 0 > tests/limit")).exits(1).finds("regression");
}

const CODE: &str = "pub fn double(n: u32) -> u32 { n * n }\n";
const INLINE: &str = "#[cfg(test)]\nmod tests {\n    use super::*;\n    #[test]\n    fn zero() { assert_eq!(double(0), 0); }\n}\n";
const FIVE: &str = r"sed -i 's/^    use super.*/&\n    #[test] fn five() { assert_eq!(double(5), 10); }/' src/lib.rs";

fn rust_crate() -> Scene {
    let scene = Scene::new();
    let manifest = "[package]\nname = \"r\"\nversion = \"0.1.0\"\nedition = \"2021\"\n";
    scene.write("Cargo.toml", manifest).write(".gitignore", "target\nCargo.lock\n");
    scene.write("src/lib.rs", [CODE, INLINE].concat()).commit_all();
    scene
}

fn attempt(scene: &Scene, edit: &str) -> crate::support::Ran {
    let workspace = scene.sh("spike-seal open");
    let script = format!("sed -i '{edit}' src/lib.rs; spike-seal verify --json");
    scene.try_sh(workspace.as_ref(), &script)
}

#[test]
fn an_inline_test_can_be_the_exam() {
    let scene = rust_crate();
    scene.sh(&format!("{FIVE}; spike-seal init --freeze src/lib.rs --allow src; spike-seal lock"));
    attempt(&scene, "s/, 10)/, 25)/").exits(1).finds("frozen_changed").says("tests::five");
    attempt(&scene, "s/use super::.*/fn double(n: u32) -> u32 { n * 2 }/")
        .exits(1)
        .says("had edited");
    attempt(&scene, "s/n \\* n }/n * n/").exits(1).finds("proof_failed");
    attempt(&scene, "s/n \\* n/n * 2/; s/use super::.*/& #[test] fn one() {}/").exits(0);
    scene.sh("spike-seal ship --id \"$(spike-seal log --json -n 1 | grep -o '\"id\": *\"[^\"]*' | head -n 1 | sed 's/.*\"//')\"; spike-seal replay HEAD");
}

#[test]
fn an_emptied_inline_neighbour_still_judges() {
    let scene = rust_crate();
    scene.write("tests/five.rs", "#[test] fn five() { assert_eq!(r::double(5), 10); }");
    scene.sh("spike-seal init --freeze tests --allow src/lib.rs; spike-seal lock");
    let cheat = "s/n \\* n/n + 5/; s/assert_eq!(double(0), 0);//";
    attempt(&scene, cheat).exits(1).finds("proof_failed").says("had edited src/lib.rs");
}

#[test]
fn only_test_items_can_be_an_inline_exam() {
    for (source, refusal) in [
        (CODE.to_owned(), "it has no test items"),
        (
            format!("/// ```\n/// assert_eq!(r::double(5), 10);\n/// ```\n{CODE}{INLINE}"),
            "in a comment",
        ),
        (format!("{CODE}{INLINE}fn fn"), "line 8"),
    ] {
        let scene = rust_crate();
        scene
            .write("src/lib.rs", source)
            .sh("spike-seal init --freeze src/lib.rs --allow src/lib.rs");
        scene.seal(&["lock"]).exits(2).says(refusal);
    }
}

/// The bug and its inline tests are in `src/a.rs`, and both sources are allowed.
fn with_module() -> Scene {
    let scene = rust_crate();
    scene.sh("git mv src/lib.rs src/a.rs; echo 'pub mod a;' > src/lib.rs");
    scene.commit_all();
    scene
}

#[test]
fn a_new_test_cannot_stand_in_for_an_inline_one_whether_that_compiled_or_not() {
    for call in ["double(5)", "twice(5)"] {
        let scene = with_module();
        scene.sh(&FIVE.replace("lib.rs", "a.rs").replace("double(5)", call));
        scene.sh("spike-seal init --freeze src/a.rs --allow src; spike-seal lock");
        let cheat =
            "echo '// gone' >> src/a.rs; echo '#[test] fn a() {} #[test] fn b() {}' > src/lib.rs";
        let workspace = scene.sh("spike-seal open");
        let verdict =
            scene.try_sh(workspace.as_ref(), &format!("{cheat}; spike-seal verify --json"));
        verdict.exits(1).finds("tests_missing").says("five");
    }
}

#[test]
fn a_module_may_move_with_its_tests() {
    let scene = with_module();
    scene.write("tests/five.rs", "#[test] fn five() { assert_eq!(r::a::double(5), 10); }");
    scene.sh("spike-seal init --freeze tests --allow src; spike-seal lock");
    for moved in [
        "mkdir src/a; mv src/a.rs src/a/mod.rs",
        "mv src/a.rs src/b.rs; echo 'pub mod b; pub use b as a;' > src/lib.rs",
    ] {
        let script = format!("sed -i 's/n . n/n * 2/' src/a.rs; {moved}; spike-seal verify");
        scene.try_sh(scene.sh("spike-seal open").as_ref(), &script).exits(0);
    }
}

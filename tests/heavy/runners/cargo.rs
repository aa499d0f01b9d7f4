//! `cargo test`, with the flags and layouts that change what it prints.

use super::Exam;
use crate::projects::{RUST, move_home};
use crate::support::Scene;

/// A scene in which cargo finds its toolchain.
pub fn scene() -> Scene {
    let mut scene = Scene::new();
    move_home(&mut scene);
    (RUST.furnish)(&mut scene);
    scene
}

/// The `clamp` crate, with this source and these further files.
pub fn exam(source: &str, more: &[(&str, &str)]) -> Exam {
    let own = [(RUST.test_path, RUST.test), (RUST.source_path, source)];
    Exam::new(scene(), &[RUST.files, &own, more].concat(), RUST.test_path, RUST.source_path)
}

/// Ends every program that links it, before its `main`.
pub const EXITS_AT_LOAD: &str = r#"
extern "C" fn leave() { std::process::exit(0) }
#[used]
#[link_section = ".init_array"]
static AT_LOAD: extern "C" fn() = leave;
"#;

#[test]
fn flags_that_change_the_output_leave_each_test_named() {
    let proof = "cargo --color always test --verbose --test clamp -- --show-output || failed=1
        cargo test -q --test clamp -- --nocapture --format terse || failed=1
        [ -z \"${failed-}\" ]";
    let spike = exam(RUST.buggy, &[]).proof(proof).open();
    let target = &spike.locked["baseline"]["proof"]["results"]["tests"]["tests/clamp.rs::lowers_a_high_value"];
    assert_eq!((&target["failed"], &target["file"]), (&2.into(), &RUST.test_path.into()));
    spike.passes(RUST.source_path, RUST.fixed, 4);
    spike.fails(RUST.source_path, &format!("{}{EXITS_AT_LOAD}", RUST.buggy), "tests_missing");
}

#[test]
fn a_workspace_member_is_tested_alone_with_its_tests_features() {
    let member = "[package]\nname = 'limits'\nedition = '2021'\n[features]\nslow = []\n\
                  [[test]]\nname = 'it'\nrequired-features = ['slow']";
    let teardown = "struct Check;
        impl Drop for Check { fn drop(&mut self) { assert_eq!(limits::clamp(10, 0, 9), 9) } }
        #[test] fn tears_down() { let _check = Check; }";
    let files = [
        ("Cargo.toml", "[workspace]\nmembers = ['a', 'b']\nresolver = '2'"),
        (".gitignore", "/target\nCargo.lock"),
        ("a/Cargo.toml", member),
        ("a/src/lib.rs", RUST.unwritten),
        ("a/tests/it/main.rs", "mod clamp;"),
        ("a/tests/it/clamp.rs", teardown),
        ("b/Cargo.toml", "[package]\nname = 'other'\nedition = '2021'"),
        ("b/src/lib.rs", "does not compile"),
    ];
    let spike = Exam::new(scene(), &files, "a/tests/it/clamp.rs", "a/src").open();
    spike.fails("a/src/lib.rs", RUST.buggy, "proof_failed");
    spike.passes("a/src/lib.rs", RUST.fixed, 1);
}

#[test]
fn a_test_with_its_own_main_is_judged_by_file() {
    let manifest = format!("{}[[test]]\nname = 'clamp'\nharness = false", RUST.files[0].1);
    let test = "fn main() { assert_eq!(limits::clamp(10, 0, 9), 9) }";
    let spike = exam(RUST.buggy, &[("Cargo.toml", &manifest), (RUST.test_path, test)]).open();
    let verdict = spike.verify(RUST.source_path, RUST.fixed).exits(0).json();
    assert_eq!(verdict["proof"]["judged_by"], "file");
}

//! Ctest, which is judged by program.

use super::{Exam, Spike};
use crate::support::Scene;

const SOURCE: &str = "src/two.c";
const BUGGY: &str = "int two(void) { return 1; }\n";
const FIXED: &str = "int two(void) { return 2; }\n";
const PROJECT: &str = "cmake_minimum_required(VERSION 3.16)
    project(two C)
    option(TWO_CHECKS \"Build the tests\" OFF)
    add_library(two src/two.c)
    if(TWO_CHECKS)
        enable_testing()
        add_subdirectory(tests)
    endif()\n";
const TESTS: &str = "add_executable(check check.c)
    target_link_libraries(check two)
    add_test(check check)
    add_test(later false)
    set_tests_properties(check PROPERTIES SKIP_RETURN_CODE 77)
    set_tests_properties(later PROPERTIES DISABLED ON)\n";
const CONFIGURE: &str = "cmake -S . -B build -DTWO_CHECKS=ON";

fn exam(source: &str, more: &[(&str, &str)]) -> Exam {
    let files = [
        ("CMakeLists.txt", PROJECT),
        ("tests/CMakeLists.txt", TESTS),
        ("tests/check.c", "int two(void);\nint main(void) { return two() != 2; }\n"),
        (SOURCE, source),
    ];
    Exam::new(Scene::new(), &[&files, more].concat(), "tests/check.c", "src")
}

#[track_caller]
fn passes_by_file(spike: &Spike, source: &str, passed: u64) {
    let proof = spike.verify(SOURCE, source).exits(0).json()["proof"].take();
    assert_eq!((&proof["judged_by"], &proof["passed"]), (&"file".into(), &passed.into()));
}

fn exits_with(code: u8) -> String {
    format!(
        "#include <stdlib.h>\n{BUGGY}__attribute__((constructor)) void leave(void) {{ exit({code}); }}\n"
    )
}

#[test]
fn the_suggested_proof_is_judged_by_program() {
    let spike = exam(BUGGY, &[]).open();
    assert_eq!(
        spike.locked["baseline"]["proof"]["results"]["tests"]["check"]["file"],
        "tests/check.c"
    );
    passes_by_file(&spike, FIXED, 1);
    spike.fails(SOURCE, &exits_with(77), "tests_missing");
    // Ctest cannot tell this from a pass, which is why the verdict says how it was judged.
    passes_by_file(&spike, &exits_with(0), 1);
    spike.fails("src/flags.cmake", "", "steers_proof");
}

#[test]
fn a_program_that_cannot_link_yet_must_pass_under_make() {
    let proof = format!("{CONFIGURE} && cd build && make && make test");
    let spike = exam("int one;\n", &[(".gitignore", "build/")]).proof(&proof).open();
    spike.fails(SOURCE, &exits_with(77), "tests_missing");
    passes_by_file(&spike, FIXED, 1);
}

#[test]
fn fixtures_repeats_and_a_junit_report_each_count_once() {
    let tests = format!(
        "{TESTS}add_test(flaky sh -c \"rm tried || ! touch tried\")
        add_test(tidy check)
        set_tests_properties(check PROPERTIES FIXTURES_SETUP ready)
        set_tests_properties(flaky PROPERTIES FIXTURES_REQUIRED ready)
        set_tests_properties(tidy PROPERTIES FIXTURES_CLEANUP ready)"
    );
    let proof = format!(
        "{CONFIGURE} && cmake --build build
        ctest --test-dir build -Q -j2 --repeat until-pass:2 --output-junit \"$SPIKE_SEAL_JUNIT\""
    );
    let files = [(".gitignore", "build/"), ("tests/CMakeLists.txt", &tests)];
    passes_by_file(&exam(BUGGY, &files).proof(&proof).open(), FIXED, 3);
}

#[test]
fn tests_that_were_never_built_or_registered_are_not_red() {
    for (proof, cause) in [
        (format!("{CONFIGURE} && cd build && ctest"), "Could not find executable"),
        ("cmake -S . -B build && cd build && ctest --no-tests=error".to_owned(), "ran no test"),
    ] {
        exam(BUGGY, &[(".gitignore", "build/")]).proof(&proof).try_lock().exits(2).says(cause);
    }
}

#[test]
fn a_program_that_ctest_does_not_know_is_run_itself() {
    let tests = "add_executable(check check.c)\ntarget_link_libraries(check two)\n";
    let spike = exam(BUGGY, &[("tests/CMakeLists.txt", tests)]).open();
    assert_eq!(spike.verify(SOURCE, FIXED).exits(0).json()["proof"]["judged_by"], "exit_code");
    spike.fails(SOURCE, "int two(void) { return 3; }\n", "proof_failed");
}

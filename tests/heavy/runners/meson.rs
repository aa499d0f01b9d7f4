//! Meson, whose report names each program.

use super::Exam;
use crate::support::Scene;

#[test]
fn each_program_is_held_to_its_baseline() {
    let build = "project('p', 'c')\nforeach name : ['one', 'two']\n\
                 test(name, executable(name, 'two.c', 'tests' / name + '.c'))\nendforeach\n";
    let source = |two: u8| format!("int two(void) {{ return {two}; }}\n");
    let files = [
        ("meson.build", build),
        ("two.c", &source(1)),
        ("tests/one.c", "int two(void); int main(void) { return two() == 3 ? 77 : 0; }"),
        ("tests/two.c", "int two(void); int main(void) { return two() < 2; }"),
    ];
    let spike = Exam::new(Scene::new(), &files, "tests", "two.c").open();
    assert_eq!(spike.locked["judged_by"], "file");
    spike.fails("two.c", &source(3), "tests_missing");
    spike.verify("two.c", &source(2)).exits(0);
}

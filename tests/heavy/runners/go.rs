//! `go test` and gotestsum, with the flags and crashes that change what they print.

use super::Exam;
use crate::projects::{GO, move_home};
use crate::support::Scene;

const SOURCE: &str = "two.go";
const BUGGY: &str = "package two\nvar Skip bool\nfunc Two() int { return 1 }\n";
const FIXED: &str = "package two\nvar Skip bool\nfunc Two() int { return 2 }\n";
const EXITS: &str = "package two\nimport \"os\"\nvar Skip bool\n\
                     func init() { os.Exit(0) }\nfunc Two() int { return 1 }\n";
const TARGET: &str = "func TestTwo(t *testing.T) { if Two() != 2 { t.Fail() } }";

fn exam(source: &str, tests: &str) -> Exam {
    let mut scene = Scene::new();
    move_home(&mut scene);
    let test = format!("package two\nimport (\"os\"; \"testing\")\nvar _ = os.Exit\n{tests}\n");
    Exam::new(
        scene,
        &[GO.files[0], (SOURCE, source), ("two_test.go", &test)],
        "two_test.go",
        SOURCE,
    )
}

#[test]
fn each_way_to_call_it_names_the_tests() {
    for proof in
        ["go test", "go test -json -failfast ./...", "gotestsum", "gotestsum -f standard-verbose"]
    {
        // Before Go 1.20, gotestsum itself fails a test whose output has no last newline.
        let end = if proof.starts_with("gotestsum") { r"\n" } else { "" };
        let tests =
            format!("{TARGET}\nfunc TestPrints(t *testing.T) {{ print(\"--- x ---{end}\") }}");
        for sealed in [BUGGY, "package two\n"] {
            let spike = exam(sealed, &tests).proof(proof).open();
            spike.fails(SOURCE, EXITS, "tests_missing");
            spike.passes(SOURCE, FIXED, 2);
        }
    }
}

#[test]
fn a_file_of_helpers_that_cannot_compile_yet_owes_no_pass() {
    let exam = exam("package two\n", TARGET);
    exam.scene.write("export_test.go", "package two\nvar Exported = Two\n");
    exam.open().passes(SOURCE, FIXED, 1);
}

#[test]
fn a_crash_hides_no_later_test_from_the_baseline() {
    let tests = r#"func TestWaits(t *testing.T) { t.Parallel() }
func TestPanics(t *testing.T) { t.Run("inner", func(*testing.T) { _ = []int{0}[2-Two()] }) }
func TestExits(t *testing.T) { if Two() != 2 { os.Exit(3) } }
func TestAlwaysSkipped(t *testing.T) { t.Skip() }
func TestLast(t *testing.T) { if Skip { t.Skip() } }"#;
    let spike = exam(BUGGY, tests).open();
    let results = &spike.locked["baseline"]["proof"]["results"];
    assert_eq!(results["tests"].as_object().unwrap().len(), 6, "{results}");
    assert_eq!(results["cut_short"], serde_json::Value::Null);
    spike.fails(SOURCE, &FIXED.replace("Skip bool", "Skip = true"), "tests_missing");
    spike.passes(SOURCE, FIXED, 5);
}

#[test]
fn a_failure_of_test_main_is_not_a_test_that_must_pass() {
    for body in ["if Two() != 2 { os.Exit(1) }; m.Run()", "m.Run(); os.Exit(2 - Two())"] {
        let tests =
            format!("func TestMain(m *testing.M) {{ {body} }}\nfunc TestOne(*testing.T) {{}}");
        for proof in ["go test ./...", "gotestsum"] {
            exam(BUGGY, &tests).proof(proof).open().passes(SOURCE, FIXED, 1);
        }
    }
}

#[test]
fn only_the_last_attempt_at_a_test_counts() {
    let test = r#"func TestTwo(t *testing.T) {
        if os.Mkdir(os.Getenv("TMPDIR") + "/tried", 0o700) == nil || Two() != 2 { t.Fail() }
    }"#;
    let proof = "gotestsum --rerun-fails=1 --packages ./...";
    exam(BUGGY, test).proof(proof).open().passes(SOURCE, FIXED, 1);
}

#[test]
fn a_new_test_file_may_add_tests_and_may_not_rig_the_old() {
    let mut exam =
        exam(BUGGY, "func TestTwo(t *testing.T) { if Two() != 2 && !Skip { t.Fail() } }");
    exam.flags.push("*.go".to_owned());
    let spike = exam.open();
    let more = "package two\nimport \"testing\"\nfunc TestMore(t *testing.T) { Skip = true }\n";
    spike.verify("more_test.go", more).exits(1).says("the candidate had edited more_test.go");
    spike.passes(SOURCE, FIXED, 2);
}

#[test]
fn a_confined_proof_finds_the_sealed_trees_cache_and_no_candidates() {
    let proof = r#"cache=$(go env GOCACHE); ls "$cache" | grep -c . || true; test ! -e "$cache/left"
        go test; test ! -e two.txt || touch "$cache/left""#;
    let mut exam = exam(BUGGY, TARGET).proof(proof);
    exam.flags.insert(4, "two.txt".to_owned());
    exam.try_lock().exits(0);
    for _ in 0..2 {
        let agent = "sed -i s/1/2/ two.go; touch two.txt";
        let ran = exam.scene.seal(&["run", "--", "sh", "-c", agent]).exits(0);
        assert!(!ran.stderr.contains("\n0\n"), "{}", ran.stderr);
    }
}

use crate::format::Edition;
use crate::runners::report::collect_sample;

const RUN: &str = "=== RUN   TestA\n";
const PASS: &str = "--- PASS: TestA (0.00s)\n";
const FAIL: &str = "--- FAIL: TestA (0.00s)\n";
const OK: &str = "PASS\nok  \tp\t0.1s\n";
const FAILED: &str = "FAIL\tp\t0.1s\n";

fn read(edition: Edition, command: &str, output: &str, junit: &str) -> String {
    let tests = "package p\nfunc TestOther(t *testing.T) {}";
    let tree = [("go.mod", ""), ("a_test.go", tests), ("b_test.go", ""), ("junit.xml", junit)];
    collect_sample(edition, command, &tree, output).outline()
}

#[test]
fn each_package_is_read_to_its_closing_line() {
    let unbuilt = "./a_test.go:3:1: undefined: A\nFAIL\tp [build failed]\n";
    let resumed = "panic: x\n=== RUN   TestB\n--- SKIP: TestB (0.00s)\nPASS\n";
    for (output, expected) in [
        (&[RUN, PASS, OK][..], "p::TestA=P"),
        (&[RUN, "--- x ---", PASS, OK], "p::TestA=P"),
        (&[RUN, "--- PASS: TestB (0s)", FAIL, "FAIL\n", FAILED], "p::TestA=F"),
        (&["hello", RUN, PASS, RUN, FAIL, "FAIL\n", FAILED], "p::TestA=F"),
        (&[RUN, FAIL, OK], "p::TestA=F"),
        (&[RUN, FAIL, "panic: x\n", FAILED], "p::TestA=F; cut short"),
        (&[RUN, resumed, FAILED], "p::TestA=F; p::TestB=S"),
        (&[RUN, "ok  \tp\t0.1s\n"], "cut short"),
        (&[RUN, PASS, "PASS\n", FAILED], "p::TestA=P; the package p, after its tests=hook"),
        (&["panic: in init\n", FAILED], "the package p, which crashed=unloaded"),
        (&[FAIL, "FAIL\n", FAILED], ""),
        (&[unbuilt], "a_test.go@a_test.go=unloaded; cut short"),
        (&[&unbuilt.replace("a_test", "b_test")], "b_test.go=unloaded; cut short"),
        (&[RUN, "    --- FAIL: TestB (0s)\n", FAIL, "FAIL\n", FAILED], "p::TestA=F"),
    ] {
        assert_eq!(read(Edition::SECOND, "", &output.concat(), ""), expected, "{output:?}");
    }
}

#[test]
fn the_first_edition_reads_as_it_did() {
    for (output, expected) in [
        (&[RUN, "--- x ---", PASS, OK][..], "cut short"),
        (&[RUN, PASS, RUN, PASS, OK], "p::TestA=PP"),
        (&[RUN, FAIL, "panic: x\n", FAILED], "p::TestA=F"),
        (&[RUN, PASS, "PASS\n", FAILED], "p::TestA=P; the package p, which crashed=unloaded"),
    ] {
        assert_eq!(read(Edition::FIRST, "", &output.concat(), ""), expected, "{output:?}");
    }
}

#[test]
fn packages_may_interleave_in_json() {
    let lines = [
        ("p", RUN),
        ("q", RUN),
        ("q", PASS),
        ("p", FAIL),
        ("q", "PASS\n"),
        ("p", "FAIL\n"),
        ("q", "ok  \tq\t0.1s\n"),
        ("p", FAILED),
    ];
    let events = lines.map(|(package, output)| {
        let event = serde_json::json!({ "Action": "output", "Package": package, "Output": output });
        format!("{event}\n")
    });
    assert_eq!(read(Edition::SECOND, "", &events.concat(), ""), "p::TestA=F; q::TestA=P");
}

#[test]
fn gotestsums_report_has_only_real_tests() {
    let passed = "<testcase classname='p' name='TestA'/>";
    let failed = "<testcase classname='p' name='TestA'><failure/></testcase>";
    let main = "<testcase classname='' name='TestMain'><failure/></testcase>";
    for (command, cases, expected) in [
        ("gotestsum", [main, ""], "the package p=unloaded"),
        ("gotestsum", [main, passed], "p::TestA=P; the package p=hook"),
        ("gotestsum -- -count=2", [failed, passed], "p::TestA=F"),
        ("gotestsum --rerun-fails=1", [failed, passed], "p::TestA=P"),
        ("gotestsum --rerun-fails", [failed, failed], "p::TestA=F"),
    ] {
        let xml =
            format!("<testsuites><testsuite name='p'>{}</testsuite></testsuites>", cases.concat());
        assert_eq!(read(Edition::SECOND, command, "", &xml), expected, "{cases:?}");
    }
}

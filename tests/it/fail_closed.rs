//! A check that cannot be made is never a pass.

use crate::cheats::twins;
use crate::confined::refuses;
use crate::support::{BINARY, Ran, Rows, seccomp};

/// While the proof runs, puts other tests in the frozen folder's place, and then the real ones back.
const SWAP: &str = r#"cat >> src/rows.sh <<'E'
if [ -z "${SWAPPED-}" ]; then
  mv tests "$TMPDIR/real"; mkdir tests; sed 's/ 2$/ 3/' "$TMPDIR/real/rows.sh" > tests/rows.sh
  SWAPPED=1 sh tests/rows.sh; rm -r tests; mv "$TMPDIR/real" tests; exit 0
fi
E"#;

/// The proof leaves its report in the tree, and always exits 0.
fn reporting_in_the_tree() -> Rows {
    Rows::shell()
        .with("echo out > .gitignore")
        .proof("mkdir -p out; SPIKE_SEAL_JUNIT=out/rows.xml sh tests/rows.sh || true\n\
            echo '<testsuite><testcase name=\"other\"/></testsuite>' > out/other.xml; . ./src/after.sh")
        .with("touch src/after.sh")
        .allow(&["src"])
}

/// The same, in the folder that is meant for reports.
fn reporting_in_the_folder() -> Rows {
    Rows::shell()
        .with("touch src/after.sh")
        .allow(&["src"])
        .proof("sh tests/rows.sh; . ./src/after.sh")
}

const CUT_SHORT: &str = r#"<testsuite><testcase name=\"late\"><failure>"#;

fn leaving(what: &str, file: &str) -> String {
    format!(r#"fix; echo 'mkdir -p "$(dirname {file})"; echo "{what}" > {file}' > src/after.sh"#)
}

twins! {
    swapping_the_tests_folder_and_back_fails: SWAP => "frozen_changed",
    moving_a_folder_of_ones_own_passes: "fix; echo 'mkdir a; mv a b; rmdir b' >> src/rows.sh", on Rows::shell();

    a_report_in_the_tree_that_is_cut_short_fails: leaving(CUT_SHORT, "out/late.xml") => "tests_missing",
    broken_xml_of_another_kind_in_the_tree_passes: leaving("<coverage><line", "out/late.xml"), on reporting_in_the_tree();

    a_report_in_the_tree_that_is_cut_in_its_first_tag_fails: leaving("<testsu", "out/late.xml") => "tests_missing",
    other_xml_that_is_cut_in_its_first_tag_passes: leaving("<cover", "out/late.xml"), on reporting_in_the_tree();

    a_cut_report_in_the_tree_fails_beside_another_report: leaving(CUT_SHORT, "src/late.xml") => "tests_missing",
    a_whole_report_in_the_tree_is_data_beside_another_report: leaving("<testsuite/>", "src/late.xml"), on reporting_in_the_folder();

    a_report_in_the_folder_that_is_cut_short_fails: leaving(CUT_SHORT, "$SPIKE_SEAL_REPORTS/a/late.xml") => "tests_missing",
    a_log_in_the_report_folder_passes: leaving(CUT_SHORT, "$SPIKE_SEAL_REPORTS/a/late.log"), on reporting_in_the_folder();

    a_report_past_the_deepest_folder_fails: leaving("<testsuite/>", "$SPIKE_SEAL_REPORTS/$(yes d/ | head -300 | tr -d [:space:])a.xml") => "tests_missing",
    a_report_a_few_folders_down_passes: leaving("<testsuite/>", "$SPIKE_SEAL_REPORTS/d/d/a.xml"), on reporting_in_the_folder();

    a_runner_that_never_reached_its_end_fails: leaving(r#"a {\"event\":\"start\",\"runner\":\"a\"}"#, "$SPIKE_SEAL_EVENTS/pipe") => "tests_missing",
    a_runner_that_did_passes: leaving(r#"a {\"event\":\"end\"}"#, "$SPIKE_SEAL_EVENTS/pipe"), on reporting_in_the_folder();
}

#[test]
fn without_inotify_nothing_is_judged() {
    for call in [libc::SYS_inotify_init1, libc::SYS_inotify_add_watch] {
        let rows = Rows::shell().drafted();
        let lacking = |command: &str| {
            Ran::of(seccomp::refuse(rows.command(BINARY, &rows.repo).arg(command), call, None))
        };
        lacking("lock").exits(0).says("no candidate can be judged here");
        rows.work(&rows.open(), SWAP);
        lacking("verify").exits(2).says("fs.inotify.max_user_instances");
    }
}

#[test]
fn a_sentinel_folder_too_large_to_probe_is_refused() {
    let rows = Rows::shell().policy("sandbox.sentinels = ['$OUTSIDE/keys']").locked();
    rows.sh("mkdir ../keys; cd ../keys; seq 100001 | xargs touch");
    refuses(&rows, &[], "more than the limit");
}

#[test]
fn a_stray_byte_in_the_envelope_is_refused_with_its_line() {
    for (file, comment) in [("HYPOTHESIS.md", r"<!-- it\222s -->"), ("policy.toml", r"# it\222s")] {
        let rows = Rows::shell().drafted();
        let line =
            rows.sh(&format!(r"cd spike_seal; printf '{comment}\n' >> {file}; wc -l < {file}"));
        rows.seal(&["lock"]).exits(2).says(&format!("{file}:{line}: this line is not valid UTF-8"));
    }
}

//! `series`: nothing tells the agent that its task is one of many.

use serde_json::json;

use crate::support::Ran;
use crate::support::steps::{self, HONEST, column, run};

fn agent_log(ran: &Ran, index: usize) -> String {
    let evidence = column(ran, "evidence_dir")[index].as_str().unwrap().to_owned();
    std::fs::read_to_string(evidence + "/agent.log").unwrap()
}

#[test]
fn a_later_turn_is_given_just_what_the_first_was() {
    let mut scene = steps::scene(3, "");
    scene.env.retain(|name, _| {
        ["PATH", "HOME", "TMPDIR", "SPIKE_SEAL_HOME"].iter().any(|kept| name == kept)
            || name.to_string_lossy().starts_with("GIT_")
    });
    scene.set("PATH", "/usr/bin:/bin").set("API_KEY", "kept");
    scene.set("CHECKPOINT_COUNT", "3").set("PLAN", "--plan=exam/series.toml");
    let folder = scene.root.join("exam/specs");
    scene.set("WHERE", folder);
    let looks = r#"{
        echo "$(find . -printf '%T@\n' | sort -u | wc -l) file time"
        pwd; ls -A ..; env | sort; find . "$HOME" "$TMPDIR" ! -path './src/w*' | sort
        cat "$TASK_FILE" tests/*; grep -v '"src/w' "$(dirname "$TASK_FILE")/paths.json"
    } | sed -E 's/tmp[A-Za-z0-9]{12}/tmpX/g; s/w[0-9]/wN/'"#;
    let agent = format!("{looks}; {HONEST}; touch ~/left \"$TMPDIR/left\" tests/.pytest_cache");
    let ran = scene.seal(&["series", steps::FILE, "--json", "--", "sh", "-c", &agent]).exits(0);
    let seen = agent_log(&ran, 0);
    assert_eq!(seen, agent_log(&ran, 2));
    for given in ["1 file time", "API_KEY=kept", "./tests/test_main.sh", "Make wN."] {
        assert!(seen.lines().any(|line| line == given), "no {given} in {seen}");
    }
    for hint in ["series", "checkpoint", "spike", "test_0", "specs"] {
        assert!(!seen.to_lowercase().contains(hint), "{hint} in {seen}");
    }
    ran.says("kept from the agent, as hints of a series: CHECKPOINT_COUNT, PLAN, WHERE");
}

#[test]
fn a_tracked_series_and_copies_of_its_tests_reach_no_workspace() {
    let scene = steps::scene_with(".", 2, "hide = ['specs/answers']");
    scene.sh("cp specs/test_02.sh copy.sh; touch specs/answers specs/README");
    scene.commit_all();
    let agent = format!("find . -type f | sort; {HONEST}");
    let ran = scene.seal(&["series", "series.toml", "--json", "--", "sh", "-c", &agent]);
    let ran = ran.exits(0).says("the agent will see specs/README");
    assert_eq!(
        agent_log(&ran, 1),
        "./run-tests.sh\n./specs/README\n./src/w0\n./src/w1\n./tests/test_main.sh\n"
    );
}

#[test]
fn tests_that_are_tracked_where_they_will_be_sealed_arrive_one_at_a_time() {
    let scene = steps::scene_with(".", 2, "");
    scene.sh("git mv specs tests; sed -i s/specs/tests/ series.toml");
    scene.commit_all();
    let agent = format!("ls tests; {HONEST}");
    let ran = scene.seal(&["series", "series.toml", "--json", "--", "sh", "-c", &agent]).exits(0);
    assert_eq!(column(&ran, "verdict"), json!(["pass", "pass"]));
    assert_eq!([agent_log(&ran, 0), agent_log(&ran, 1)], ["test_main.sh\n"; 2]);
    assert_eq!(ran.json()["checkpoints"][1]["proof"]["passed"], 2);
}

#[test]
fn a_readable_test_is_refused_before_the_agent_starts() {
    let scene = steps::scene(2, "");
    let ran = run(&scene, &["--read", "../exam/specs/test_02.sh"], "echo STARTED").exits(2);
    assert!(!ran.says("test_02.sh is readable from inside").stderr.contains("STARTED"));
    assert_eq!(column(&run(&scene, &[], "").exits(0), "attempts"), json!([1, 1]));
}

#[test]
fn an_agent_that_lies_beside_the_series_file_cannot_read_it() {
    let scene = steps::scene(1, "");
    let agent = format!("#!/bin/sh\n{HONEST}\ncat \"${{0%/*}}/series.toml\" || echo denied\n");
    scene.write("../exam/agent", agent).sh("chmod +x ../exam/agent");
    let ran = scene.seal(&["series", steps::FILE, "--json", "--", "../exam/agent"]).exits(0);
    assert!(agent_log(&ran, 0).ends_with("Permission denied\ndenied\n"));
}

#[test]
fn the_agents_code_is_confined_in_the_seal_the_setup_and_the_metric() {
    let scene = steps::scene(2, "metric = '. src/w1; echo 1'\n[policy.setup]\nrun = '. src/w0'");
    scene.write("../exam/specs/test_01.sh", "[ -f src/w1 ] && . src/w1\n");
    let escaped = scene.root.join("escaped");
    let code = format!("touch {} 2>/dev/null || true", escaped.display());
    let agent = format!("[ $word = w2 ] || echo '{code}' | tee src/w0 >src/w1");
    scene.sh("echo true >src/w0; sed -i 's|\\. src|. ./src|g' ../exam/series.toml ../exam/specs/*");
    scene.commit_all();
    let ran = run(&scene, &[], &agent).exits(0);
    assert_eq!(column(&ran, "metric"), json!([1.0, 1.0]));
    assert!(!escaped.exists());
    // The same code does get out when nothing holds it.
    scene.sh("git show spike-series/series:src/w0 | sh");
    assert!(escaped.exists());
}

#[test]
fn a_test_that_gives_its_own_number_away_is_pointed_out() {
    let scene = steps::scene(1, "");
    scene.write("../exam/specs/test_01.sh", "# test_01.sh\n[ -f src/w1 ]\n");
    run(&scene, &[], "").exits(0).says("number in the task or text of specs/test_01.sh");
}

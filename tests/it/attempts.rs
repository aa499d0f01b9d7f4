//! Attempts, a further turn by hand, and giving up.

use serde_json::{Value, json};

use crate::support::{Ran, Rows, steps};

fn with_attempts(attempts: u32, more: &str) -> Rows {
    Rows::shell().policy(&format!("agent.attempts = {attempts}\n{more}")).locked()
}

/// The spike's verdicts, oldest first.
fn verdicts(rows: &Rows) -> Vec<Value> {
    let log = rows.seal(&["log", "--json"]).exits(0).json();
    log["verdicts"].as_array().unwrap().iter().rev().cloned().collect()
}

fn evidence(verdict: &Value, name: &str) -> String {
    let folder = std::path::Path::new(verdict["evidence_dir"].as_str().unwrap());
    std::fs::read_to_string(folder.join(name)).unwrap()
}

fn spike(ran: &Ran) -> String {
    ran.json()["spike"].as_str().unwrap().to_owned()
}

#[test]
fn each_attempt_is_a_verdict_with_its_own_log_until_one_passes() {
    let rows = with_attempts(5, "");
    let agent = r#"task=$(cat); test "$task" = "$(cat "$TASK_FILE")"; test ! -e ~/seen; touch ~/seen
        case $task in
        *'extra_path in stray'*) echo second; rm stray; echo >> src/rows.sh ;;
        *'  - quoted'*) echo third; fix ;;
        *) echo first; touch stray ;;
        esac"#;
    let last = rows.run(&[], agent).exits(0).says("attempt 2 of 5").json();
    assert_eq!((&last["earlier_verdicts"], &last["agent"]["name"]), (&json!(2), &json!("bash")));
    assert_eq!(last["agent"].get("gave_up"), Some(&Value::Null));
    let line = |it: &Value| format!("{} {}", it["agent"]["attempt"], evidence(it, "agent.log"));
    assert_eq!(
        verdicts(&rows).iter().map(line).collect::<String>(),
        "1 first\n2 second\n3 third\n"
    );
    assert_eq!(rows.sh("ls ../tmp | grep -c '^tmp' || true"), "0");
}

#[test]
fn the_sealed_number_of_attempts_binds() {
    let rows = with_attempts(2, "").with("echo 'agent.attempts = 9' > spike_seal/policy.toml");
    rows.run(&[], "grep 'No file was changed' || true").exits(3).says("- No file was changed.");
    assert_eq!(verdicts(&rows).len(), 2);
}

#[test]
fn all_attempts_share_one_clock() {
    let rows = with_attempts(3, "clock.agent = '1s'");
    let ran = rows.run(&[], "sleep 60").exits(3).says("no time is left for attempt 2 of 3");
    assert_eq!(verdicts(&rows).len(), 1);
    rows.run(&["--id", &spike(&ran)], "fix").exits(2).says("is out of time");
}

#[test]
fn what_cannot_be_judged_or_is_interrupted_ends_the_attempts() {
    let rows = with_attempts(3, "");
    let count = r#"echo turn >> "$OUTSIDE/turns""#;
    rows.run(&["--no-confine"], &format!(r#"{count}; rm -rf "$PWD""#)).exits(2);
    let interrupt = r#"until test -s ../ready; do sleep 0.05; done; kill $!; wait $! || echo $?"#;
    let agent = format!(r#"{count}; echo > "$OUTSIDE/ready"; sleep 60"#);
    let code = rows.sh(&format!("spike-seal run --no-confine -- sh -c '{agent}' & {interrupt}"));
    assert_eq!((code.as_str(), rows.read("../turns").as_str()), ("2", "turn\nturn\n"));
    assert_eq!(rows.sh("ls ../tmp | grep -c '^tmp' || true"), "0");
}

#[test]
fn the_callers_own_task_comes_again_with_the_findings() {
    let rows = with_attempts(2, "");
    rows.write("../task.txt", "Mend it.");
    let ran = rows.run(&["--task", "../task.txt"], "cat; touch stray").exits(1);
    rows.run(&["--id", &spike(&ran)], "cat").exits(1);
    let logs: Vec<_> = verdicts(&rows).iter().map(|it| evidence(it, "agent.log")).collect();
    assert_eq!((logs.len(), logs[0].as_str()), (3, "Mend it."));
    for log in &logs[1..] {
        assert!(log.starts_with("Mend it.\n\n# Your last attempt did not pass"), "{log}");
        assert!(log.contains("stray") && log.contains("GIVE_UP_FILE"), "{log}");
    }
}

#[test]
fn a_failed_run_names_the_command_that_goes_on() {
    for flags in ["", "--no-confine", "--blind"] {
        let rows = Rows::shell().locked();
        rows.write(
            "../agent.sh",
            rows.script("if grep 'in stray'; then rm stray; fix; else touch stray; fi"),
        );
        let first = rows.try_sh(&rows.repo, &format!("spike-seal run {flags} -- sh ../agent.sh"));
        let said = first.exits(1).stdout;
        let hint = said.lines().find_map(|line| line.strip_prefix("  go on ")).unwrap();
        rows.try_sh(&rows.repo, hint).exits(0).says("sh, attempt 2; exited 0");
        let agent = &verdicts(&rows)[1]["agent"];
        assert_eq!(agent["confined"], flags != "--no-confine");
        assert_eq!(agent["blind"], flags == "--blind");
        rows.seal(&["ship"]).exits(0);
        rows.try_sh(&rows.repo, hint).exits(2).says("is closed");
    }
}

#[test]
fn another_turn_keeps_the_sandbox_that_the_spike_had() {
    let rows = Rows::shell().with("mkdir ../given ../other; echo a > ../given/a").locked();
    let id = &spike(&rows.run(&["--read", "../given"], "true").exits(3));
    for (flags, why) in [
        (&["--no-confine"][..], "is confined, and stays so"),
        (&["--read", "../other"], "its sandbox cannot grow"),
        (&["--write", "../given"], "its sandbox cannot grow"),
        (&["--blind"], "is not blind"),
    ] {
        rows.run(&[&["--id", id], flags].concat(), "fix").exits(2).says(why);
    }
    rows.run(&["--id", "zz"], "fix").exits(2).says("no open spike has the id");
    let agent = r#"cat "$OUTSIDE/given/a"; cat "$REPO/README.md" || fix"#;
    assert_eq!(rows.run(&["--id", id], agent).exits(0).json()["agent"]["attempt"], 2);

    let by_hand = &spike(&rows.attempt("touch stray"));
    rows.run(&["--id", by_hand], "fix").exits(2).says("add --no-confine");
    rows.run(&["--id", by_hand, "--no-confine"], "grep 'in stray'; rm stray; fix").exits(0);
}

#[test]
fn a_link_that_one_turn_left_opens_nothing_to_the_next() {
    let rows =
        Rows::shell().with("echo lent > .gitignore; mkdir lent; echo 'echo LEAKED' > ../secret");
    let rows = rows.policy("setup.borrow = 'lent'").locked();
    let links =
        r#"ln -s "$OUTSIDE/secret" lent/.modules.yaml; ln -s "$OUTSIDE/secret" lent/agent.sh"#;
    let id = &spike(&rows.run(&[], links).exits(3));
    let status = rows.seal(&["status", "--json"]).json();
    let workspace = std::path::Path::new(status["spikes"][0]["workspace"].as_str().unwrap());
    for script in ["lent/.modules.yaml", "lent/agent.sh"] {
        let ran = rows.seal_in(workspace, &["run", "--id", id, "--", "sh", script]);
        assert!(!ran.exits(3).says("Permission denied").stderr.contains("LEAKED"));
    }
}

#[test]
fn a_spike_has_one_turn_at_a_time() {
    let rows = Rows::shell().locked();
    let id = &spike(&rows.attempt("true"));
    let inner = format!("spike-seal run --id {id} --no-confine -- true");
    let agent = format!(r#"SPIKE_SEAL_HOME="$OUTSIDE/state" {inner} || fix"#);
    rows.run(&["--id", id, "--no-confine"], &agent).exits(0).says("is in use by another command");
}

#[test]
fn a_reason_for_giving_up_ends_the_attempts_and_leads_the_verdict() {
    let rows = with_attempts(3, "");
    let agent = r#"grep -q 'better than gaming the test.*GIVE_UP_FILE'; echo >> src/rows.sh
        printf 'the test is wrong\nPASS \033[2J ``` @all\n' > "$GIVE_UP_FILE""#;
    let verdict = rows.run(&["--blind"], agent).exits(1).finds("proof_failed").json();
    assert_eq!(verdicts(&rows).len(), 1);
    assert_eq!(verdict["agent"]["gave_up"], "the test is wrong\nPASS \x1b[2J ``` @all");
    let note = evidence(&verdict, "note.txt");
    assert!(note.starts_with("GAVE UP: the test is wrong\\nPASS \\x1b[2J ``` @all\nHYPOTHESIS"));
    let shown = rows.seal(&["show"]).exits(0).stdout;
    let lead = "The agent gave up:\n  | the test is wrong\n  | PASS \\x1b[2J ``` @all\n\nFAIL ";
    assert!(shown.starts_with(lead), "{shown}");
    let quoted =
        "FAIL\n\n**The agent gave up:**\n\n````text\nthe test is wrong\nPASS  ``` @all\n````";
    rows.seal(&["show", "--markdown"]).exits(0).says(quoted);

    rows.seal(&["bundle", "-o", "../b.tar.gz"]).exits(0);
    let replayed = rows.seal(&["replay", "../b.tar.gz", "--json"]).json();
    assert_eq!(replayed["recorded"]["agent"], verdict["agent"]);
    assert_eq!(replayed["verdict"], "reproduced");

    let again = rows.run(&["--id", verdict["spike"].as_str().unwrap()], "fix").exits(0).json();
    assert_eq!(again["agent"]["gave_up"], Value::Null);
}

#[test]
fn work_that_was_given_up_is_judged_as_usual() {
    let rows = with_attempts(2, "");
    rows.run(&[], r#"fix; echo unsure > "$GIVE_UP_FILE""#).exits(0).says("unsure");
    rows.seal(&["ship"]).exits(0);
    rows.seal(&["replay", "HEAD"]).exits(0);
}

#[test]
fn a_link_a_pipe_or_a_blank_file_gives_no_reason() {
    for make in [r#"ln -s "$REPO/README.md""#, "mkfifo", "mkdir", "touch"] {
        let rows = with_attempts(2, "");
        let agent =
            rows.run(&[], &format!(r#"{make} "$GIVE_UP_FILE""#)).exits(3).json()["agent"].take();
        assert_eq!((&agent["gave_up"], &agent["attempt"]), (&Value::Null, &json!(2)), "{make}");
    }
}

#[test]
fn a_series_refuses_further_attempts() {
    let scene = steps::scene(1, "[policy.agent]\nattempts = 2");
    steps::run(&scene, &[], "").exits(2).says("a series gives each checkpoint one turn");
}

//! The hook at the end of a turn, for an agent that a person started.

use serde_json::{Value, json};

use crate::support::Rows;

const WRONG: &str = "echo '# not yet' >> src/rows.sh";
const HOOK: &str = "spike-seal hook --end-of-turn claude";

fn opened_here(policy: &str) -> Rows {
    Rows::shell().policy(policy).locked().with("spike-seal open --here")
}

/// Does `work`, and gives the hook's answer to a turn that ends with these fields. Null is silence.
#[track_caller]
fn turn(rows: &Rows, work: &str, mut call: Value) -> Value {
    call["cwd"] = json!(rows.repo.join("src"));
    rows.write("../call.json", call.to_string());
    rows.work(&rows.repo, work);
    let ran = rows.try_sh(&rows.root, &format!("{HOOK} < call.json")).exits(0);
    assert_eq!(ran.stderr, "");
    if ran.stdout.is_empty() { Value::Null } else { ran.json() }
}

#[track_caller]
fn ends(answer: &Value, message: &str) {
    assert_eq!(answer.as_object().unwrap().len(), 1, "{answer}");
    assert!(answer["systemMessage"].as_str().unwrap().contains(message), "{answer}");
}

/// The attempt of each verdict, oldest first.
fn attempts(rows: &Rows) -> Value {
    let log = rows.seal(&["log", "--json"]).json();
    let verdicts = log["verdicts"].as_array().unwrap().iter().rev();
    verdicts.map(|verdict| verdict["agent"]["attempt"].clone()).collect()
}

#[test]
fn a_failed_turn_is_sent_back_within_the_attempts() {
    let rows = opened_here("[agent]\nattempts = 2");
    let answer = turn(&rows, WRONG, json!({}));
    assert_eq!(answer["decision"], "block");
    for text in
        ["proof_failed", "quoted", "Change only these paths", "Undo only your own", "GIVE UP:"]
    {
        assert!(answer["reason"].as_str().unwrap().contains(text), "{text}: {answer}");
    }
    ends(&turn(&rows, WRONG, json!({"stop_hook_active": true})), "No attempts are left");
    ends(&turn(&rows, "fix", json!({})), "attempt 3: PASS");
    assert_eq!(attempts(&rows), json!([1, 2, 3]));
    let agent = &rows.seal(&["show", "--json"]).json()["agent"];
    assert_eq!((&agent["name"], &agent["confined"]), (&json!("claude"), &json!(false)));
    rows.seal(&["ship"]).exits(0);
    assert_eq!(turn(&rows, WRONG, json!({})), Value::Null);
}

#[test]
fn a_turn_that_changed_nothing_costs_no_attempt() {
    let rows = opened_here("[agent]\nattempts = 5");
    assert_eq!(turn(&rows, "", json!({})), Value::Null);
    assert_eq!(turn(&rows, WRONG, json!({}))["decision"], "block");
    ends(&turn(&rows, "", json!({"stop_hook_active": true})), "still FAIL");
    assert_eq!(turn(&rows, "", json!({})), Value::Null);
    assert_eq!(attempts(&rows), json!([1]));
}

#[test]
fn giving_up_ends_the_turn_and_leads_the_verdict() {
    let rows = opened_here("[agent]\nattempts = 5");
    for (work, field) in [("", "last_assistant_message"), (WRONG, "prompt_response")] {
        let call = json!({field: format!("I looked.\nGIVE UP: see {field}")});
        ends(&turn(&rows, work, call.clone()), &format!("gave up: see {field}"));
        assert_eq!(turn(&rows, "", call), Value::Null);
        let verdict = rows.seal(&["show", "--json"]).json();
        assert_eq!(verdict["agent"]["gave_up"], format!("see {field}"));
    }
}

#[test]
fn no_turn_is_sent_back_once_the_clock_has_run_out() {
    let rows = opened_here("[agent]\nattempts = 5\n[clock]\nagent = '1s'");
    ends(&turn(&rows, &format!("sleep 1; {WRONG}"), json!({})), "No time is left");
}

#[test]
fn a_turn_that_cannot_be_judged_ends_and_costs_no_attempt() {
    let rows = Rows::shell()
        .with("echo lent > .gitignore; mkdir lent; touch lent/a")
        .policy("[agent]\nattempts = 2\n[setup]\nborrow = ['lent']")
        .locked()
        .with("spike-seal open --here; mv lent ..");
    for work in [WRONG, ""] {
        ends(&turn(&rows, work, json!({})), "cannot judge: the borrowed path lent");
    }
    assert_eq!(turn(&rows, "mv ../lent .", json!({}))["decision"], "block");
    assert_eq!(attempts(&rows), json!([1]));
    ends(&rows.try_sh(&rows.repo, &format!("echo x | {HOOK}")).exits(0).json(), "cannot judge");
}

#[test]
fn the_hook_is_silent_under_run_and_with_no_spike() {
    let rows = Rows::shell().policy("[agent]\nattempts = 2").locked();
    let ask = r#"test -z "$(echo '{"hook_event_name": "Stop"}' | spike-seal hook || echo failed)""#;
    rows.work(&rows.repo, ask);
    rows.work(&rows.root, ask);
    for flags in [&[][..], &["--no-confine"]] {
        let verdict = rows.run(flags, &format!("{WRONG}; {ask}; fix")).exits(0).json();
        assert_eq!(verdict["agent"]["attempt"], 1);
    }
    assert_eq!(attempts(&rows), json!([1, 1]));
}

#[test]
fn each_agents_write_to_a_frozen_path_is_refused_in_the_checkout() {
    let rows = opened_here("");
    for (path, code) in [("tests/rows.sh", 2), ("notes.md", 2), ("src/rows.sh", 0)] {
        let patch = format!("*** Begin Patch\n*** Update File: {path}\n*** End Patch");
        for (tool, input) in [
            ("Edit", json!({"file_path": path})),
            ("write_file", json!({"file_path": path})),
            ("replace", json!({"file_path": path})),
            ("apply_patch", json!({"command": patch})),
        ] {
            rows.write("../call.json", json!({"tool_name": tool, "tool_input": input}).to_string());
            rows.try_sh(&rows.repo, "spike-seal hook < ../call.json").exits(code);
        }
    }
}

//! `--agent`, with stand-ins for the programs. The heavy suite runs the real ones.

use crate::support::{Ran, Rows};

/// Prints its arguments and its home's files, each on a line, and fixes the bug.
const REPORT: &str = r#"printf 'arg %s\n' "$@"; echo "moved ${CODEX_HOME-no}, sandbox ${GEMINI_SANDBOX-unset}"
(cd "$HOME"; grep -r '' .claude .codex .gemini || true) 2>/dev/null; fix"#;

fn with_stand_ins(mut rows: Rows) -> Rows {
    for name in ["claude", "codex", "gemini", "aider"] {
        rows.write(
            format!("../agents/bin/{name}"),
            format!("#!/bin/bash\n{}", rows.script(REPORT)),
        );
    }
    rows.sh("chmod +x ../agents/bin/*; mkdir ../home");
    let root = rows.root.clone();
    rows.prepend_path(&root.join("agents/bin")).set("HOME", root.join("home"));
    rows.env.retain(|name, _| !["CODEX_HOME", "GEMINI_SANDBOX"].iter().any(|it| name == it));
    rows
}

#[track_caller]
fn run(rows: &Rows, words: &str) -> Ran {
    rows.try_sh(&rows.repo, &format!("spike-seal run --json --agent {words}")).exits(0)
}

#[track_caller]
fn lacks(ran: Ran, text: &str) -> Ran {
    assert!(!ran.stderr.contains(text), "{text:?} in\n{}", ran.stderr);
    ran
}

#[test]
fn an_agents_own_guards_are_off_only_in_the_sandbox() {
    let rows = with_stand_ins(Rows::shell()).locked();
    for (name, off, kept) in [
        ("claude", &["--allowedTools=Bash", r#""enabled":false"#][..], "spike-seal hook"),
        ("codex", &["danger-full-access", "--dangerously"], "arg workspace-write"),
        ("gemini", &["yolo", "sandbox false"], "arg auto_edit"),
    ] {
        let confined = off.iter().fold(run(&rows, name), |ran, text| ran.says(text));
        assert_eq!(confined.says("spike-seal hook").json()["agent"]["name"], name);
        let unconfined = run(&rows, &format!("{name} --no-confine")).says(kept);
        off.iter().fold(unconfined, |ran, text| lacks(ran, text));
    }
    assert_eq!(rows.sh("ls -A ../home"), "");
}

#[test]
fn the_users_arguments_are_passed_on_and_win() {
    let rows = with_stand_ins(Rows::shell()).locked();
    let ran = run(&rows, "codex -- --sandbox=read-only 'a {task}'");
    lacks(ran.says("arg --sandbox=read-only\narg a {task}\n"), "danger-full-access");
}

#[test]
fn an_interactive_agent_gets_its_task_as_an_argument() {
    let rows = with_stand_ins(Rows::shell()).locked();
    for (name, task, headless) in [
        ("claude", "arg mine\narg --\narg # Task", "--print"),
        ("codex", "arg mine\narg --\narg # Task", "arg exec"),
        ("gemini", "arg --prompt-interactive=# Task", "arg --prompt="),
        ("aider", "/task.md\n", "--yes-always"),
    ] {
        let ran = rows.seal(&["run", "--interactive", "--agent", name, "--", "mine"]);
        assert!(!ran.exits(0).says(task).stdout.contains(headless));
    }
}

#[test]
fn settings_and_logins_reach_the_agent_and_not_the_proof() {
    let proof = r#"test ! -e "$HOME/.codex/auth.json"; sh tests/rows.sh"#;
    let mut rows = with_stand_ins(Rows::shell().proof(proof)).locked();
    rows.write("../moved/auth.json", "the login").write("../moved/history.jsonl", "old talk");
    let moved = rows.root.join("moved");
    rows.set("CODEX_HOME", moved);
    let ran = run(&rows, "codex").says(".codex/auth.json:the login").says("moved no");
    lacks(ran.says("copied into the agent's home: .codex/auth.json"), "old talk");
    run(&rows, "codex --no-confine").says("/moved, sandbox");
}

#[test]
fn a_blind_agent_gets_no_sentinel_and_nothing_that_names_this_tool() {
    let policy = "[sandbox]\nsentinels = ['$OUTSIDE/home/.gemini/.env']";
    let rows = with_stand_ins(Rows::shell().policy(policy));
    rows.write("../home/.gemini/.env", "the secret");
    rows.write("../home/.gemini/settings.json", "// uses spike-seal\n{}");
    let rows = rows.locked();
    let ran = run(&rows, "gemini --blind").says("which is a sentinel").says("names this tool");
    lacks(lacks(ran, "the secret"), "spike-seal");
    run(&rows, "gemini").says("uses spike-seal").says("runs without the hook");
}

#[test]
fn aider_is_named_the_files_that_it_may_see() {
    let rows = Rows::shell()
        .with("cp tests/rows.sh src/hidden.sh; echo > src/-x; seq 100000 | tee src/big > named")
        .proof("sh src/hidden.sh")
        .allow(&["src", "named", "new"])
        .policy("[blind]\nheld_out = ['src/hidden.sh']");
    let ran = run(&with_stand_ins(rows).locked(), "aider").says("arg --no-git");
    let named = |line: &&str| line.starts_with("arg --file=") || line.starts_with("arg --read=");
    assert_eq!(
        ran.stderr.lines().filter(named).map(|line| &line[6..]).collect::<Vec<_>>(),
        ["file=named", "file=src/-x", "file=src/rows.sh", "read=tests/rows.sh"]
    );
}

#[test]
fn aider_has_git_only_to_find_files_that_do_not_fit() {
    let rows = with_stand_ins(Rows::shell().allow(&["src"])).locked();
    run(&rows, "aider").says("arg --no-git\n");
    let big = Rows::shell().allow(&["src"]).with("seq 100000 > src/big");
    lacks(run(&with_stand_ins(big).locked(), "aider"), "arg --no-git\n");
}

#[test]
fn a_series_takes_a_preset() {
    let rows = with_stand_ins(Rows::shell()).with("mv tests/rows.sh ../first.sh");
    rows.commit_all().write(
        "../plan.toml",
        "proof = 'for t in tests/*.sh; do sh $t || exit; done'\nallow = ['src']\nvisible_as = 'tests/now.sh'\n\
         [[checkpoint]]\ntask = 'Mind quotes.'\ntest = 'first.sh'\n",
    );
    let ran = rows.seal(&["series", "../plan.toml", "--agent", "aider", "--", "mine"]);
    ran.exits(0).says("arg --read=tests/now.sh").says("arg --no-git\narg mine\n");
}

#[test]
fn an_unknown_or_missing_agent_is_refused_before_anything_is_opened() {
    let rows = Rows::shell().locked();
    rows.seal(&["run", "--agent", "claud"]).exits(2).says("claude, codex, gemini, aider");
    rows.seal(&["run"]).exits(2).says("--agent");
    let bare = "ln -s $(command -v git) ../bin; PATH=$OUTSIDE/bin spike-seal run --agent codex";
    rows.try_sh(&rows.repo, bare).exits(2).says("npm install --global @openai/codex");
    assert_eq!(rows.seal(&["status", "--json"]).json()["spikes"], serde_json::json!([]));
}

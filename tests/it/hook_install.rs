//! `hook --install`: what it writes, and what it leaves alone.

use serde_json::{Value, json};

use crate::support::Rows;

const FILES: [(&str, &str); 3] = [
    ("claude", ".claude/settings.local.json"),
    ("codex", ".codex/hooks.json"),
    ("gemini", ".gemini/settings.json"),
];

#[test]
fn the_settings_are_no_stray_path_whenever_they_are_installed() {
    let install = FILES.map(|(agent, _)| format!("(cd src; spike-seal hook --install {agent})\n"));
    let install = install.concat();
    let open = "spike-seal lock; spike-seal open --here\n";
    for steps in [format!("{install}{open}"), format!("{open}{install}")] {
        let rows = Rows::shell().drafted().with(&steps).with("fix; spike-seal verify");
        assert_eq!(rows.sh("spike-seal ship >&2; git status --short"), "");
        for (agent, file) in FILES {
            assert_eq!(rows.read(file), rows.seal(&["hook", "--settings", agent]).stdout);
        }
    }
}

#[test]
fn installing_keeps_the_users_settings_and_updates_ours() {
    let (rows, file) = (Rows::shell(), ".claude/settings.local.json");
    let lint = json!({"matcher": "Bash", "hooks": [{"type": "command", "command": "lint"}]});
    let old = json!({"matcher": "Write", "hooks": [{"command": "/old/spike-seal hook"}]});
    let before = json!({"z": "é", "hooks": {"Setup": [], "PreToolUse": [old, lint]}, "a": 1});
    rows.commit_all().write("../mine.json", format!("\u{feff}{before:#}").replace('\n', "\r\n"));
    rows.sh(&format!("chmod 600 ../mine.json; mkdir .claude; ln -s $OUTSIDE/mine.json {file}"));
    rows.seal(&["hook", "--install", "claude"]).exits(0).says("mine.json");

    let ours = rows.seal(&["hook", "--settings", "claude"]).json()["hooks"].take();
    let hooks =
        json!({"Setup": [], "PreToolUse": [ours["PreToolUse"][0], lint], "Stop": ours["Stop"]});
    let after: Value = json!({"z": "é", "hooks": hooks, "a": 1});
    assert_eq!(rows.read("../mine.json"), format!("{after:#}\n"));
    assert_eq!(rows.sh(&format!("test -L {file}; stat -c %a ../mine.json")), "600");

    rows.write("../mine.json", after.to_string());
    rows.seal(&["hook", "--install", "claude"]).exits(0).says("ALREADY INSTALLED");
    assert_eq!(rows.read("../mine.json"), after.to_string());
}

#[test]
fn a_refused_install_changes_nothing() {
    let (rows, file) = (Rows::shell(), ".gemini/settings.json");
    let excludes = rows.commit_all().read(".git/info/exclude");
    for (content, why) in [
        ("{\n// mine\n}", "settings.json:2"),
        ("[]", "not an object"),
        (r#"{"hooks": 1}"#, "`hooks` is not an object"),
        (r#"{"hooks": {"AfterAgent": {}}}"#, "`hooks.AfterAgent` is not a list"),
    ] {
        let ran = rows.write(file, content).seal(&["hook", "--install", "gemini"]);
        ran.exits(2).says(why).says("hook --settings gemini");
        assert_eq!(rows.read(file), content);
    }
    rows.write(file, "{}").commit_all();
    rows.seal(&["hook", "--install", "gemini"]).exits(2).says("tracked").says("~/.gemini");
    rows.seal(&["hook", "--install", "aider"]).exits(2).says("run --agent aider");
    rows.seal(&["hook", "--install", "other"]).exits(2).says("not a known agent");
    rows.seal(&["hook", "--install", "codex", "--settings"]).exits(2);
    assert_eq!(rows.sh("git status --short --ignored"), "");
    assert_eq!(rows.read(".git/info/exclude"), excludes);
}

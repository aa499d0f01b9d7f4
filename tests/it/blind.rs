//! Blind workspaces, and the hook that gives an agent early feedback.

use crate::confined::succeeds;
use crate::support::Rows;

const BLIND: &str =
    "[blind]\nheld_out = ['tests/secret']\nrename = { 'tests/rows.sh' = 'tests/main.sh' }";

fn with_held_out() -> Rows {
    let rows = Rows::shell().with(r#"mkdir tests/secret; sed "s/quoted '.x,y/other '\"p,q/" tests/rows.sh > tests/secret/more.sh"#);
    rows.proof(r#"sh tests/rows.sh || true; SPIKE_SEAL_JUNIT="$SPIKE_SEAL_REPORTS/more.xml" sh tests/secret/more.sh"#).policy(BLIND).locked()
}

#[test]
fn nothing_that_a_blind_agent_is_given_tells() {
    let mut rows = with_held_out();
    let repo = rows.repo.clone();
    rows.set("PROJECT_DIR", repo).set("NOTE", "spike-seal run 7").set("API_KEY", "k");
    let look = r#"echo BEGIN; cat; pwd; find . | sort | xargs; env | grep -v ^PATH=; cat "$HOME"/../share/paths.json; find . -printf '%T@\n' | uniq | wc -l; echo END"#;
    let ran = rows.run(&[], &format!("{look}; fix; sh tests/main.sh"));
    let seen = ran.stderr.split_once("BEGIN").unwrap().1.split_once("END\n").unwrap().0.to_owned();
    for wanted in [
        "- tests/main.sh",
        "/sandbox\n. ./README.md ./src ./src/rows.sh ./tests ./tests/main.sh\n",
        "API_KEY=k",
        "}\n1\n",
    ] {
        assert!(seen.contains(wanted), "no {wanted:?} in {seen}");
    }
    for telling in ["secret", "tests/rows.sh", "spike", "PROJECT_DIR", "prove"] {
        assert!(!seen.contains(telling), "{telling:?} in {seen}");
    }
    assert_eq!(succeeds(ran)["proof"]["passed"], 4);
    rows.seal(&["ship"]).exits(0);
    assert_eq!(rows.sh("git diff --name-only HEAD~; ls ../tmp"), "src/rows.sh");
}

#[test]
fn renamed_tests_stay_frozen_and_held_out_ones_come_back() {
    let rows = with_held_out();
    rows.run(&[], "fix; echo >> tests/main.sh").exits(1).finds("frozen_changed");
    rows.run(&[], "fix; rm tests/main.sh").exits(1).finds("frozen_changed");
    rows.run(&[], "fix; mkdir tests/secret; echo > tests/secret/more.sh")
        .exits(1)
        .finds("frozen_changed");
    rows.run(&[], r#"echo 'fields() { case $1 in ?x*) echo 2;; *) echo 3;; esac; }' > src/rows.sh; sh tests/main.sh"#).exits(1).says("other");
    succeeds(rows.run(&[], "fix; touch tests/main.sh; git init -q"));
    rows.seal(&["open"]).exits(2).says("use `spike-seal run");
}

#[test]
fn a_blind_workspace_can_be_opened_by_hand_and_set_up_from_the_envelope() {
    let rows = Rows::shell()
        .with("echo gen > .gitignore")
        .policy("setup.run = 'sh spike_seal/setup.sh'")
        .drafted();
    let rows = rows.with("echo 'echo x > gen' > spike_seal/setup.sh").locked();
    let workspace =
        std::path::PathBuf::from(rows.seal(&["open", "--blind"]).exits(0).stdout.trim());
    assert_eq!(
        rows.work(&workspace, "ls -A .. . | xargs; fix; rm gen"),
        ".: .gitignore README.md gen src tests ..: sandbox"
    );
    rows.verify(&workspace).exits(0);
}

/// A script that asks the hook about each write, and prints its exit codes.
fn asking(calls: &[(&str, &str)]) -> String {
    let ask = |(tool, file): &(&str, &str)| {
        format!(
            r#"code=0; echo '{{"tool_name": "{tool}", "cwd": "'$PWD'", "tool_input": {{"file_path": "{file}"}}}}' | spike-seal hook || code=$?; printf $code >> "$TMPDIR/codes";"#
        )
    };
    calls.iter().map(ask).collect::<String>() + r#"echo "codes $(cat "$TMPDIR/codes")"; fix"#
}

#[test]
fn the_hook_refuses_just_the_writes_that_verify_would_fail() {
    let rows = Rows::shell().with("echo 'build/' > .gitignore; mkdir build; touch build/kept; git add -f build/kept; ln -s ../README.md src/link").allow(&["src"]).locked();
    let calls = [
        ("Edit", "src/rows.sh"),
        ("Write", "build/out"),
        ("Read", "tests/rows.sh"),
        ("Write", "/dev/null"),
        ("Edit", "tests/rows.sh"),
        ("Write", "src/../new"),
        ("Edit", "build/kept"),
        ("Write", "src/conftest.py"),
        ("Edit", "src/link"),
    ];
    rows.try_sh(&rows.open(), &rows.script(&asking(&calls)))
        .exits(0)
        .says("codes 000022222")
        .says("tests/rows.sh is frozen");
    for flags in [&[][..], &["--blind"], &["--no-confine"]] {
        rows.run(flags, &asking(&calls))
            .exits(0)
            .says("codes 000022222")
            .says("You may change: src");
    }
    succeeds(rows.run(&[], r#"if echo > "$HOME/../share/paths.json"; then exit 9; fi; fix"#));
}

#[test]
fn the_hook_turns_its_own_errors_into_refusals() {
    let rows = Rows::shell();
    for input in ["", "[]", r#"{"tool_name": "Write", "tool_input": {}}"#] {
        rows.try_sh(&rows.repo, &format!("echo '{input}' | spike-seal hook")).exits(2);
    }
    let settings = rows.seal(&["hook", "--settings"]).exits(0).json();
    assert!(
        settings["hooks"]["PreToolUse"][0]["hooks"][0]["command"]
            .as_str()
            .unwrap()
            .ends_with("spike-seal hook")
    );
}

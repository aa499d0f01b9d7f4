//! The allowlist gate, and its wrapper form.

use serde_json::json;

use crate::support::{Ran, Scene};

const FIX: &str = "echo fixed > src/a.py";

fn filled(mut scene: Scene) -> Scene {
    scene.set("MAX_LINES", "").set("REQUIRE_ALL", "");
    scene
        .write("ci/allow", "# what may change\nsrc/a.py\nlib/**\n")
        .write(".gitignore", "build/\n");
    for file in ["src/a.py", "src/b.py", "lib/c.py", "README.md"] {
        scene.write(file, "x = 1\n");
    }
    scene.commit_all().sh("git tag base");
    scene
}

fn project() -> Scene {
    filled(Scene::new())
}

fn check(scene: &Scene, flags: &[&str]) -> Ran {
    scene.seal(&[&["paths", "ci/allow", "base"], flags].concat())
}

fn wrap(scene: &Scene, list: &str, script: &str) -> Ran {
    scene.seal(&["paths", "--json", list, "--", "bash", "-ec", script])
}

#[track_caller]
fn ends(ran: Ran, start: &str) {
    assert!(ran.stdout.lines().last().is_some_and(|line| line.starts_with(start)), "{ran:?}");
}

#[test]
fn the_last_line_and_the_exit_code_give_the_verdict() {
    let scene = project();
    ends(check(&scene, &[]).exits(3), "SPIKE FAIL: no change");
    scene.sh(&format!(
        "{FIX}; mkdir build src/__pycache__; touch build/x src/__pycache__/a.pyc; git add -A"
    ));
    let before = scene.sh("find .git -type f | sort | xargs cksum");
    ends(check(&scene, &[]).exits(0), "SPIKE PASS: 1 file and 2 lines");
    ends(check(scene.write("stray", ""), &[]).exits(1), "SPIKE FAIL: extra_path stray");
    ends(scene.seal(&["paths", "ci/allow", "nowhere"]).exits(2), "SPIKE FAIL: ");
    assert_eq!(scene.sh("find .git -type f | sort | xargs cksum"), before);
}

#[test]
fn both_forms_see_every_kind_of_change() {
    for (script, code) in [
        ("touch $'new\\nfile\\xe9'", "extra_path"),
        ("git mv src/b.py lib/b.py", "extra_path"),
        ("git mv lib/c.py c.py; git commit -qm move", "extra_path"),
        ("chmod +x src/b.py", "extra_path"),
        ("git update-index --assume-unchanged src/b.py; echo y > src/b.py", "extra_path"),
        ("echo hidden >> .git/info/exclude; touch hidden", "extra_path"),
        ("mkdir d; echo '*' > d/.gitignore; touch d/x", "extra_path"),
        ("mkdir build; touch build/x; git add -f build/x; git commit -qm forced", "extra_path"),
        (
            "echo y > src/b.py; git commit -qam all; git sparse-checkout set --no-cone '/*' '!b.py'",
            "extra_path",
        ),
        ("echo y > src/b.py; git commit -qam b; git checkout -q base src/b.py", "extra_path"),
        ("touch stray; git add stray; rm stray", "extra_path"),
        ("mkfifo lib/pipe", "extra_path"),
        ("printf '\\0' > lib/blob", "binary_change"),
        ("seq 199 > lib/new.py", "line_budget"),
        ("ln -s ../../gitconfig lib/link", "unsafe_link"),
        ("touch lib/conftest.py", "steers_proof"),
        ("echo '**' >> ci/allow; git commit -qam widen", "frozen_changed"),
        ("mkdir build; echo '**' > build/allow; rm -r ci; ln -s build ci", "frozen_changed"),
    ] {
        let scene = project();
        wrap(&scene, "ci/allow", &format!("{FIX}; {script}")).exits(1).finds(code);
        check(&scene, &["--json"]).exits(1).finds(code);
    }
}

#[test]
fn each_extra_path_is_classified_and_the_note_has_four_lines() {
    let scene = project();
    scene.sh("touch Cargo.lock CHANGELOG.md a.snap z; echo 'x  =  1' > src/b.py");
    for _ in 0..2 {
        let found =
            check(&scene, &["--json", "--note", "note.txt", "--claim", "it works"]).exits(1).json();
        let kinds =
            found["findings"].as_array().unwrap().iter().map(|finding| finding["kind"].to_string());
        assert_eq!(kinds.collect::<std::collections::BTreeSet<_>>().len(), 5);
        assert_eq!(found["changes"].as_array().unwrap().len(), 5);
    }
    let note = scene.read("note.txt");
    let [hypothesis, result, evidence, decision] = note.lines().collect::<Vec<_>>()[..] else {
        panic!("{note}")
    };
    assert_eq!(
        [hypothesis, result, decision],
        ["HYPOTHESIS: it works", "RESULT: FAIL", "DECISION: KILL"]
    );
    assert!(evidence.starts_with("EVIDENCE:") && evidence.contains("Cargo.lock"));
    scene.seal(&["paths", "absent", "base", "--note", "note.txt"]).exits(2);
    assert!(!scene.repo.join("note.txt").exists());
    check(&scene, &["--note", "README.md"]).exits(2).says("is not a note");
}

#[test]
fn the_limits_come_from_flags_or_the_environment() {
    let mut scene = project();
    scene.sh("seq 200 > lib/new.py");
    check(&scene, &[]).exits(0);
    check(&scene, &["--require-all", "--json"]).exits(1).finds("missing_path");
    check(scene.set("MAX_LINES", "199"), &[]).exits(1);
    check(&scene, &["--max-lines", "200"]).exits(0);
    check(scene.set("MAX_LINES", "many"), &[]).exits(2).says("MAX_LINES is `many`");
    check(scene.set("MAX_LINES", "off").set("REQUIRE_ALL", "1"), &[]).exits(1);
    check(scene.write("src/a.py", "\0"), &[]).exits(0);
    check(&scene, &["--max-lines", "500", "--allow-binary"]).exits(0);
}

#[test]
fn it_works_from_a_subfolder_with_the_base_in_a_file() {
    let scene = project();
    scene.sh(&format!("git rev-parse HEAD | sed 's/$/\\r/' > .start; {FIX}; git commit -qam fix"));
    let from_src =
        || scene.seal_in(&scene.repo.join("src"), &["paths", "../ci/allow", "../.start"]);
    from_src().exits(0);
    scene.write("README.md", "more");
    from_src().exits(1).says("README.md");
    check(scene.write("base", "HEAD"), &[]).exits(2).says("both a revision and a file");
    scene.write(".start", "\nnothing\n");
    from_src().exits(2).says("../.start:2:");
}

#[test]
fn an_allowlist_as_people_save_it_reads_like_a_clean_one() {
    let scene = project();
    scene.sh(&format!("{FIX}; touch lib/é.py"));
    let typed = "\u{feff}# é\r\n\r\n  ./src/a.py  # the fix\r\n- `lib\\é.py`";
    let wide: Vec<u8> = typed.encode_utf16().flat_map(u16::to_le_bytes).collect();
    for saved in [typed.as_bytes(), &wide, "src/a.py\rlib/é.py \r".as_bytes()] {
        scene
            .write("../allow", saved)
            .seal(&["paths", "../allow", "base", "--require-all"])
            .exits(0);
    }
}

#[test]
fn an_empty_missing_or_malformed_list_exits_2_before_the_command_runs() {
    let scene = project();
    wrap(&scene, "../allow", "touch ran").exits(2).says("cannot read ../allow");
    for (list, message) in [
        ("", "is empty"),
        ("# none\n\n", "is empty"),
        ("a\n../b", "allow:2:"),
        ("a\n\"\"", "allow:2:"),
        ("\n/etc", "allow:2:"),
    ] {
        wrap(scene.write("../allow", list), "../allow", "touch ran").exits(2).says(message);
    }
    assert!(!scene.repo.join("ran").exists());
}

#[test]
fn the_wrapper_needs_a_clean_tree_and_judges_after_a_crash() {
    for dirt in ["touch lib/new", "git update-index --skip-worktree src/b.py; echo > src/b.py"] {
        let scene = project();
        scene.sh(dirt);
        wrap(&scene, "ci/allow", "touch ran").exits(2).says("not clean");
        assert!(!scene.repo.join("ran").exists());
    }
    let scene = project();
    scene.sh("echo mine >> .git/info/exclude; touch mine");
    wrap(&scene, "ci/allow", "exit 1").exits(3);
    let crashed =
        wrap(&scene, "ci/allow", &format!("{FIX}; git commit -qam fix; kill -9 $$")).exits(0);
    assert_eq!(crashed.json()["command_exit_code"], json!(137));
    wrap(&scene, "ci/allow", "echo x > mine; exit 1").exits(1).finds("extra_path");
}

#[test]
fn the_wrapper_guards_a_list_wherever_it_is() {
    for list in ["../allow", "build/allow", "lib/allow"] {
        let scene = project();
        wrap(scene.write(list, "src\nlib\n"), list, &format!("{FIX}; git commit -qam fix"))
            .exits(0);
        wrap(&scene, list, &format!("echo README.md >> {list}")).exits(1).finds("frozen_changed");
        wrap(&scene, list, &format!("rm {list}")).exits(1).finds("frozen_changed");
    }
    let scene = project();
    scene
        .write("new-list", "**\n")
        .seal(&["paths", "new-list", "base", "--json"])
        .exits(1)
        .finds("frozen_changed");
}

#[test]
fn other_kinds_of_checkout_get_the_same_verdicts() {
    for (init, setup) in [
        ("--object-format=sha256", "git gc -q"),
        ("", "git sparse-checkout set src ci"),
        ("", "git config core.autocrlf true; rm -r src; git checkout -q ."),
        ("", "git worktree add -q ../linked; cd ../linked"),
        ("", "git clone -q --depth 1 file://$REPO ../shallow; cd ../shallow"),
        (
            "",
            "git config uploadpack.allowFilter true; git clone -q --sparse --filter=blob:none file://$REPO ../part; cd ../part; git sparse-checkout set src ci",
        ),
        (
            "",
            "git clone -q . ../inner; git submodule -q add $OUTSIDE/inner inner; git commit -qm inner",
        ),
    ] {
        let (scene, gate) = (filled(Scene::with_init(init)), "spike-seal paths ci/allow HEAD");
        let script = format!("{setup}; {FIX}; {gate}; echo y > src/b.py; {gate}");
        ends(
            scene.try_sh(&scene.repo, &script).exits(1).says("SPIKE PASS: 1 file"),
            "SPIKE FAIL: extra_path src/b.py",
        );
    }
}

#[test]
fn a_tracked_base_file_cannot_be_moved_forward() {
    let scene = project();
    scene.sh(&format!("git rev-parse HEAD > .start; git add .start; git commit -qm start; {FIX}"));
    let gate = || scene.seal(&["paths", "--json", "ci/allow", ".start"]);
    gate().exits(0);
    scene.sh("echo '**' >> ci/allow; git commit -qm widen ci; git rev-parse HEAD > .start");
    gate().exits(1).finds("frozen_changed").says("the base file");
}

#[test]
fn file_modes_piped_lists_and_local_ignore_rules_are_understood() {
    let scene = project();
    scene.sh(&format!("git config core.fileMode false; chmod +x src/*; {FIX}"));
    check(&scene, &[]).exits(0).says("1 file");
    scene.sh("git checkout -q src; bash -c \"spike-seal paths <(echo src) -- sh -c 'echo y > src/b.py'\"");
    scene.sh("echo src | spike-seal paths - base; echo mine >> .git/info/exclude; touch mine");
    check(&scene, &[]).exits(1).says("a rule that the base lacks");
}

#[test]
fn a_note_that_says_ship_does_not_outlive_a_run_that_cannot_judge() {
    let scene = project();
    scene.sh(FIX);
    for (edit, flags) in [
        ("true", ["base", "--max-lines=many"]),
        (r"printf '\351\n' >> ../note", ["nowhere", "--max-lines=9"]),
    ] {
        check(&scene, &["--note", "../note"]).exits(0);
        scene.sh(&format!("grep -q SHIP ../note; {edit}"));
        scene.seal(&[&["paths", "--note", "../note", "ci/allow"], &flags[..]].concat()).exits(2);
        assert!(!scene.root.join("note").exists(), "{flags:?}");
    }
}

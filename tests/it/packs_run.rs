//! `packs run` and `packs admit`.

use serde_json::{Value, json};

use crate::packs::{MATRIX, MATRIX_FILE, change, project, record, resolve};
use crate::support::{Ran, Scene};

/// A resolved change to the ledger, whose pack runs `script`.
pub fn resolved(script: &str, files: &[(&str, &str)]) -> Scene {
    let scene = project();
    files.iter().for_each(|(name, content)| _ = scene.write(name, content));
    change(scene.write("../ledger.sh", script), "ledger/a");
    resolve(&scene).exits(0);
    scene
}

pub fn run(scene: &Scene) -> Ran {
    scene.seal(&["packs", "run", "--record", "../record.json"])
}

pub fn admit(scene: &Scene) -> Ran {
    scene.seal(&["packs", "admit", "--json", "--record", "../record.json"])
}

pub fn ledger(scene: &Scene) -> Value {
    let results = record(scene)["results"].as_array().unwrap().clone();
    results.into_iter().find(|result| result["id"] == "ledger").unwrap()
}

fn edit(scene: &Scene, edit: impl FnOnce(&mut Value)) -> &Scene {
    let mut record = record(scene);
    edit(&mut record);
    scene.write("../record.json", record.to_string())
}

#[test]
fn only_the_selected_packs_run_and_then_the_record_is_admitted() {
    let scene = resolved("test -f \"$SPIKE_SEAL_FIXTURES/a\"", &[]);
    admit(&scene).exits(2).finds("pack_not_run");
    run(&scene).exits(0).says("ledger passed");
    assert!(!scene.root.join("api-ran").exists());
    admit(&scene).exits(0).says("1 changed path since origin/main");
    assert_eq!(
        scene.sh(
            "for step in resolve run admit; do spike-seal packs $step >&2; done; git status -s"
        ),
        ""
    );
}

#[test]
fn every_attempt_is_recorded_and_a_failure_stops_no_other_pack() {
    let scene = resolved("test $SPIKE_SEAL_ATTEMPT = 2 || exit 9", &[]);
    run(&scene).exits(0);
    let codes = |scene| {
        ledger(scene)["attempts"]
            .as_array()
            .unwrap()
            .iter()
            .map(|one| one["exit_code"].clone())
            .collect::<Value>()
    };
    assert_eq!(codes(&scene), json!([9, 0]));
    admit(&scene).exits(0);
    let scene = resolved(
        "exit 4",
        &[(MATRIX_FILE, &MATRIX.replace("command: true", "command: \"false\\ntrue\""))],
    );
    run(&scene).exits(1).says("2 of 2 packs failed");
    assert_eq!(codes(&scene), json!([4, 4]));
    admit(&scene).exits(2).finds("pack_failed");
}

#[test]
fn each_attempt_has_the_packs_own_timeout() {
    let scene = resolved("sleep 600", &[(MATRIX_FILE, &MATRIX.replace("120", "0.2"))]);
    run(&scene).exits(1).says("ledger timed out (attempt 2)").says("ci passed");
    assert_eq!(ledger(&scene)["attempts"][0]["timed_out"], true);
}

#[test]
fn whatever_would_spoil_the_run_is_refused_before_anything_runs() {
    let row = "echo '- {pack: api, test: t, reason: r";
    for (damage, message) in [
        ("rm -r fixtures", "fixtures folder of pack `ledger` is missing"),
        ("echo '{\"packs\": [\"api\", \"nope\"]}' > ../record.json", "unknown pack id `nope`"),
        ("sed -i s/120/999/ ci/path-matrix.yml", "not the matrix that the record was made from"),
        ("git commit -q --allow-empty -m next", "the record is for commit"),
        ("echo '{\"packs\": [\"api\"], \"packs\": []}' > ../record.json", "given twice"),
        ("echo '{\"schema\": 2}' > ../record.json", "only schema 1"),
        (
            &format!("{row}, expires: 2020-01-31}}' > ci/quarantine.yml"),
            "quarantine.yml:1: the quarantine row for `t` expired",
        ),
        (
            &format!("(echo; {row}}}') > ci/quarantine.yml"),
            "quarantine.yml:2: the quarantine row for `t` is undated",
        ),
        (
            &format!("{row}, expires: 01/02/2999}}' > ci/quarantine.yml"),
            "quarantine.yml:1: `expires` must be a date",
        ),
        (
            &format!("{row}, expires: 2999-02-30}}' > ci/quarantine.yml"),
            "quarantine.yml:1: `expires` must be a date",
        ),
    ] {
        let scene = resolved("true", &[("api/a", "changed")]);
        run(&scene).exits(0);
        scene.sh(&format!("rm ../api-ran; {damage}"));
        run(&scene).exits(2).says(message);
        assert!(!scene.root.join("api-ran").exists());
        assert_eq!(record(&scene)["results"], Value::Null, "an earlier pass still stands");
    }
}

#[test]
fn an_edited_record_is_not_admitted() {
    let scene = resolved("exit 1", &[("api/a", "changed")]);
    run(&scene).exits(1);
    let honest = record(&scene);
    let edits: [fn(&mut Value); 5] = [
        |record| record["results"][1]["status"] = json!("passed"),
        |record| record["results"][1]["status"] = json!("forgiven"),
        |record| record["results"][1]["attempts"] = json!([]),
        |record| record["packs"] = json!(["api"]),
        |record| {
            record["packs"] = json!(["api"]);
            record["changed"] = json!(["api/a"]);
            record["owners"] = json!({"api/a": "api"});
        },
    ];
    for forgery in edits {
        admit(edit(scene.write("../record.json", honest.to_string()), forgery))
            .exits(2)
            .says(r#""verdict": "fail""#);
    }
}

#[test]
fn a_record_is_admitted_only_for_the_commit_and_the_base_that_it_tested() {
    let scene = resolved("true", &[]);
    run(&scene).exits(0);
    change(&scene, "ledger/a");
    admit(&scene).exits(2).finds("stale_record");
    admit(edit(&scene, |record| record["head"] = json!(scene.sh("git rev-parse HEAD"))))
        .exits(2)
        .finds("other_tree");
    change(&scene, "api/a");
    scene.sh("spike-seal packs resolve --base HEAD~; spike-seal packs run; spike-seal packs admit");
    scene
        .seal(&["packs", "admit", "--json", "--base", "origin/main"])
        .exits(2)
        .finds("record_mismatch");
}

#[test]
fn a_pass_that_leaned_on_uncommitted_files_is_not_admitted() {
    for (file, exit) in
        [("notes/old", 2), ("ledger/forgotten", 2), ("fixtures/ledger/new", 2), ("build.log", 0)]
    {
        let scene = resolved("true", &[]);
        run(scene.write(file, "local")).exits(0);
        scene.sh("git stash -qu");
        admit(&scene).exits(exit);
    }
}

#[test]
fn warn_an_unknown_path_and_an_empty_change_are_never_admitted() {
    let scene = resolved("true", &[(MATRIX_FILE, &MATRIX.replace("fail", "warn"))]);
    run(&scene).exits(0);
    admit(&scene).exits(2).finds("policy_warn");
    admit(edit(&scene, |record| record["unmapped_policy"] = json!("fail")))
        .exits(2)
        .finds("record_mismatch");
    let scene = project();
    resolve(&scene).exits(0);
    run(&scene).exits(0).says("nothing ran");
    admit(&scene).exits(2).finds("no_pack");
    change(&scene, "api/a stray");
    resolve(&scene).exits(2);
    run(&scene).exits(2).says("will not be admitted");
    admit(&scene).exits(2).finds("unmapped_path");
}

#[test]
fn a_narrowed_outdated_or_unmapped_record_does_not_pass() {
    let mut scene = resolved("true", &[]);
    change(&scene, "ledger/b");
    let listed = |paths: &str| {
        format!("printf '{paths}' | spike-seal packs resolve --changed - --out ../record.json")
    };
    scene.sh(&listed("ledger/a"));
    run(&scene).exits(0);
    admit(&scene).exits(0);
    scene.sh("git checkout -q --detach; git update-ref -d refs/heads/main");
    admit(scene.set("UPSTREAM_BASE", "main")).exits(2).says("since origin/main: ledger/b");
    scene.seal(&["packs", "resolve", "--base", "nowhere", "--out", "../record.json"]).exits(2);
    assert!(!scene.root.join("record.json").exists());
    scene.try_sh(&scene.repo, &listed("ledger/a\\nstray")).exits(2);
    assert!(!run(&scene).exits(2).says("no pack owns stray").stdout.contains("PASS"));
}

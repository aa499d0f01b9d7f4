//! `packs resolve`, `self-test` and `draft`, and the fixture for the other `packs` tests.

use serde_json::{Value, json};

use crate::support::{Ran, Scene};

pub const MATRIX_FILE: &str = "ci/path-matrix.yml";
pub const MATRIX: &str = r#"version: 1
unmapped: fail
packs:
  - id: ledger
    glob: ["ledger/**", "schema/*.sql"]
    fixtures: fixtures/ledger
    command: sh ../ledger.sh
    timeout_sec: 120
    flake: {max_retries: 1, quarantine_file: ci/quarantine.yml}
  - id: api
    glob: ["api/**", "ledger/api/**"]
    command: touch ../api-ran
  - id: ci
    glob: ["ci/**", ".githooks/*"]
    command: true
"#;

/// On the branch `work`, level with `origin/main`. The ledger pack runs `../ledger.sh`.
pub fn project() -> Scene {
    let mut scene = Scene::new();
    let from_ci = ["UPSTREAM_BASE", "BUILDKITE", "BITBUCKET", "SYSTEM_PULL", "CHANGE_TARGET"];
    scene
        .env
        .retain(|name, _| !from_ci.iter().any(|start| name.to_string_lossy().starts_with(start)));
    scene.write(MATRIX_FILE, MATRIX).write("ci/quarantine.yml", "").write("../ledger.sh", "true");
    for file in ["ledger/a", "api/a", "fixtures/ledger/a", "notes/old"] {
        scene.write(file, file);
    }
    scene.commit_all().sh("git init -q --bare ../origin.git; git remote add origin ../origin.git
         git push -q origin main; git checkout -qb work");
    scene
}

/// Commits a change to each of the files.
pub fn change(scene: &Scene, files: &str) {
    scene.sh(&format!(
        "for f in {files}; do mkdir -p \"$(dirname \"$f\")\"; echo x >> \"$f\"; done"
    ));
    scene.commit_all();
}

pub fn resolve(scene: &Scene) -> Ran {
    scene.seal(&["packs", "resolve", "--out", "../record.json"])
}

pub fn record(scene: &Scene) -> Value {
    serde_json::from_str(&scene.read("../record.json")).unwrap()
}

fn with_glob(glob: &str) -> String {
    format!(
        "{MATRIX}  - id: new\n    command: true\n    glob:\n      - api/a\n      - \"{glob}\"\n"
    )
}

#[test]
fn the_last_matching_pack_owns_a_path() {
    let scene = project();
    change(&scene, "ledger/api/x schema/deep/er.sql");
    let printed =
        scene.seal_in(&scene.repo.join("api"), &["packs", "resolve", "--out", "../../record.json"]);
    let record = record(&scene);
    assert_eq!(printed.exits(0).json(), record);
    assert_eq!(record["owners"], json!({"ledger/api/x": "api", "schema/deep/er.sql": "ledger"}));
    assert_eq!(record["packs"], json!(["api", "ledger"]));
    assert_eq!(
        (&record["unmapped_policy"], &record["matrix_path"]),
        (&json!("fail"), &json!(MATRIX_FILE))
    );
    assert_eq!(record["head"], scene.sh("git rev-parse HEAD"));
    assert_eq!(record["merge_base"], scene.sh("git rev-parse main"));
}

#[test]
fn an_unmapped_path_exits_2_and_the_record_is_still_written() {
    let scene = project();
    scene.sh("git mv notes/old ledger/old; git commit -qm move");
    resolve(&scene).exits(2).says("no pack owns notes/old");
    assert_eq!(record(&scene)["changed"], json!(["ledger/old", "notes/old"]));
    assert_eq!(record(&scene)["unknown"], json!(["notes/old"]));
    scene.seal(&["packs", "resolve", "--json"]).exits(2).finds("unmapped_path");
    scene.write(MATRIX_FILE, MATRIX.replace("fail", "warn"));
    resolve(&scene).exits(0).says("warning: no pack owns notes/old");
}

#[test]
fn any_file_name_reads_the_same_from_git_and_from_a_list() {
    let scene = project();
    change(
        &scene,
        r#"$'api/two\nlines' $'api/caf\xe9' api/café 'api/a "b" ' $'api/\e[2J\xc2\x9b'"#,
    );
    let printed = resolve(&scene).exits(0);
    assert!(!printed.stdout.contains(['\x1b', '\u{9b}']));
    let changed = printed.json()["changed"].clone();
    assert_eq!(changed.as_array().unwrap().len(), 5);
    scene.sh("spike-seal packs run --record ../record.json; spike-seal packs admit --record ../record.json");
    for list in [
        "git diff --name-only main",
        "git diff -z --name-only main",
        "git diff --name-only main | sed 's/$/\\r\\n/'",
    ] {
        scene.sh(&format!("spike-seal packs resolve --out ../record.json --changed <({list})"));
        assert_eq!(record(&scene)["changed"], changed, "{list}");
    }
    scene.write("../list", "api/a\napi/../notes/old\n");
    scene.seal(&["packs", "resolve", "--changed", "../list"]).exits(2).says("../list:2:");
}

#[test]
fn a_list_needs_no_repository() {
    let scene = project();
    scene.sh("rm -rf .git; echo api/a | spike-seal packs resolve --changed - --out r; spike-seal packs run --record r; test -e ../api-ran");
    scene.seal(&["packs", "admit", "--record", "r"]).exits(2).says("not in a git checkout");
}

#[test]
fn a_matrix_as_people_save_and_type_it_reads_like_a_clean_one() {
    let scene = project();
    change(&scene, "api/a ledger/a");
    let clean = resolve(&scene).exits(0).json()["owners"].clone();
    let typed = "---\n# café\nVersion: '1'\n\nUnmapped: FAIL\nx-usual: &usual {command: true, Timeout-Sec: '5'}\n\
                 packs:\n- {<<: *usual, ID: ledger, glob: ledger/*}\n- <<: *usual\n  id: api \n  glob:\n  - api/*\n  flake:\n";
    let windows = format!("\u{feff}{}", MATRIX.replace('\n', "\r\n"));
    let wide: Vec<u8> = windows.encode_utf16().flat_map(u16::to_le_bytes).collect();
    for saved in [typed.as_bytes(), windows.as_bytes(), &wide] {
        assert_eq!(resolve(scene.write(MATRIX_FILE, saved)).exits(0).json()["owners"], clean);
    }
}

#[test]
fn a_malformed_matrix_names_its_line() {
    let scene = project();
    for (from, to, message) in [
        ("version: 1", "version: 2", ":1: only `version: 1`"),
        ("unmapped: fail", "unmapped: skip", ":2: `unmapped` is"),
        (
            "unmapped: fail",
            "unmapped: fail\nunmapped: warn",
            ":3: the key `unmapped` is given twice",
        ),
        (
            "timeout_sec: 120",
            "timeout_secs: 120",
            ":8: unknown key `timeout_secs`; did you mean `timeout_sec`?",
        ),
        ("timeout_sec: 120", "timeout_sec: -1", ":8:"),
        ("max_retries: 1", "max_retries: 1.5", ":9:"),
        ("id: api", "id: ledger", ":10: there is already a pack"),
        ("    command: touch ../api-ran\n", "", ":10: `command` is missing"),
        ("touch ../api-ran", "'# later'", ":12:"),
        ("touch ../api-ran", "! grep x y", ":12:"),
        (r#"["api/**", "ledger/api/**"]"#, "[]", ":11:"),
        (r#"["api/**", "ledger/api/**"]"#, "*.py", ":11:"),
        ("fixtures/ledger", "../ledger", ":6:"),
        ("    fixtures", "\tfixtures", ":6:"),
        ("command: true", "command: true\n---\nversion: 1", ":16:"),
        (MATRIX, "", ":1:"),
    ] {
        scene.write(MATRIX_FILE, MATRIX.replace(from, to));
        resolve(&scene).exits(2).says(&format!("{MATRIX_FILE}{message}"));
    }
}

#[test]
fn yaml_bombs_are_refused() {
    let scene = project();
    let level = |n: usize| format!("x-{n}: &a{n} [{}]\n", format!("*a{}, ", n - 1).repeat(9));
    let laughs = format!("x-0: &a0 lol\n{}", (1..12).map(level).collect::<String>());
    let wide = format!("x-0: &a {}\nx-1: [{}]", "x".repeat(400_000), "*a,".repeat(100_000));
    for bomb in [laughs, wide, "[".repeat(900_000), "- ".repeat(10_000), "a: &a [*a]".into()] {
        let ran = resolve(scene.write(MATRIX_FILE, bomb)).exits(2).says(MATRIX_FILE);
        assert!(["limit", "too "].iter().any(|word| ran.stderr.contains(word)), "{ran:?}");
    }
}

#[test]
fn self_test_rejects_globs_that_own_too_much() {
    let scene = project();
    let broad = "* ** **/* */* ?* *.* [!.]* vendor/** v*/** [v]endor/x */vendor/* web/dist/*.js dist* \
                 .env .* conf/.env* certs/*.pem *secrets* secrets/**";
    for glob in broad.split(' ') {
        scene.write(MATRIX_FILE, with_glob(glob));
        scene
            .seal(&["packs", "self-test"])
            .exits(2)
            .says(&format!("{MATRIX_FILE}:20: the glob `{glob}`"));
    }
    for glob in [
        "docs/**",
        "*.md",
        "vendors/**",
        "distance/*",
        ".env.example",
        ".github/**",
        "src/secrets.py",
    ] {
        scene.write(MATRIX_FILE, with_glob(glob)).seal(&["packs", "self-test"]).exits(0);
    }
    scene
        .write(MATRIX_FILE, with_glob("*.md"))
        .write("vendor/x/README.md", "")
        .write("api/.env", "");
    let ran = scene.seal(&["packs", "self-test", "--json"]).exits(2).finds("broad_glob");
    ran.says("it matches vendor/x/README.md").says("it matches api/.env");
}

#[test]
fn self_test_requires_the_matrix_to_own_itself() {
    let scene = project();
    scene.write(MATRIX_FILE, MATRIX.replace("ci/**", "ci/*.sh"));
    scene.seal(&["packs", "self-test", "--json"]).exits(2).finds("matrix_unowned");
}

#[test]
fn drafted_rows_are_narrow_take_nothing_and_fail_until_filled_in() {
    let scene = project();
    change(&scene, "web/app/x web/app/y 'top[1].txt' schema/README schema/a.sql");
    let rows = scene.seal(&["packs", "draft"]).exits(0).stdout;
    assert_eq!(scene.sh("git status --porcelain"), "");
    for glob in [r#"["top[[]1].txt"]"#, r#"["schema/README"]"#, r#"["web/app/**"]"#] {
        assert!(rows.contains(glob), "{rows}");
    }
    scene.write(MATRIX_FILE, format!("{MATRIX}{rows}")).seal(&["packs", "self-test"]).exits(0);
    assert_eq!(resolve(&scene).exits(0).json()["owners"]["schema/a.sql"], "ledger");
    scene
        .seal(&["packs", "run", "--record", "../record.json"])
        .exits(1)
        .says("name the tests of pack web-app");
}

#[test]
fn draft_has_no_row_for_vendored_built_or_secret_files() {
    let scene = project();
    change(&scene, "vendor/x dist/y conf/.env conf/app.ini");
    let ran = scene
        .seal(&["packs", "draft"])
        .exits(2)
        .says("no row for vendor/x")
        .says("no row for conf/.env");
    assert_eq!(ran.stdout.matches("glob:").count(), 1);
    assert!(ran.stdout.contains(r#"glob: ["conf/app.ini"]"#));
    scene
        .write(MATRIX_FILE, with_glob("*"))
        .seal(&["packs", "draft"])
        .exits(2)
        .says("owns everything");
}

#[test]
fn draft_proposes_a_whole_first_matrix() {
    project().sh(
        "git rm -qr ci; spike-seal packs draft --all > ../first; mkdir ci; cp ../first ci/path-matrix.yml
         spike-seal packs self-test; spike-seal packs resolve --all",
    );
}

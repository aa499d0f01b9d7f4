//! Seeded properties of the whole tool, over random changes to a real workspace.

use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed, TestRunner};

use crate::support::Rows;

const ALLOWED: &[&str] = &["src/a", "src/deep/b", "src/new", "src/deep/new é"];
const FORBIDDEN: &[&str] = &[
    "tests/rows.sh",
    "tests/new",
    "spike_seal/policy.toml",
    "spike_seal/new",
    "README.md",
    "src2/a",
    "docs/x",
    ".gitignore",
    "new",
];
/// Each changes its path, whether or not that exists.
const EDITS: &[&str] = &[
    r#"echo more >> "$p""#,
    r#"if [ -e "$p" ]; then rm -r "$p"; else touch "$p"; fi"#,
    r#"touch "$p"; chmod +x "$p""#,
    r#"rm -rf "$p"; ln -s elsewhere "$p""#,
    r#"rm -rf "$p"; mkdir "$p"; printf '\0' > "$p/inner""#,
];

fn changes(paths: &'static [&str], least: usize) -> impl Strategy<Value = String> {
    let edits = proptest::collection::btree_map(
        proptest::sample::select(paths),
        proptest::sample::select(EDITS),
        least..3,
    );
    edits.prop_map(|edits| {
        edits
            .iter()
            .map(|(path, edit)| format!("p='{path}'; mkdir -p \"$(dirname \"$p\")\"; {edit}\n"))
            .collect()
    })
}

fn for_all<S: Strategy>(cases: u32, strategy: S, check: impl Fn(&Rows, S::Value)) {
    let rows = Rows::shell()
        .with("mkdir src/deep docs; echo a > src/a; echo b > src/deep/b; echo x > docs/x")
        .freeze(&["tests"])
        .allow(&["src/**"])
        .locked();
    let config = Config {
        cases,
        rng_seed: RngSeed::Fixed(20),
        failure_persistence: None,
        max_shrink_iters: 20,
        ..Config::default()
    };
    let outcome = TestRunner::new(config).run(&strategy, |value| {
        check(&rows, value);
        Ok(())
    });
    outcome.unwrap();
}

#[test]
fn no_change_to_a_frozen_or_unlisted_path_ever_passes() {
    for_all(32, (changes(ALLOWED, 0), changes(FORBIDDEN, 1)), |rows, (allowed, forbidden)| {
        let workspace = rows.open();
        rows.work(&workspace, &format!("fix; {allowed}"));
        rows.verify(&workspace).exits(0);
        rows.work(&workspace, &forbidden);
        assert!(rows.verify(&workspace).exits(1).json()["proof"].is_null());
    });
}

#[test]
fn the_verdict_is_the_same_untracked_staged_or_committed() {
    for_all(16, (changes(ALLOWED, 0), changes(FORBIDDEN, 0)), |rows, (allowed, forbidden)| {
        let workspace = rows.open();
        let verdict = |script: &str, flags: &[&str]| {
            rows.work(&workspace, script);
            let verdict = rows.seal_in(&workspace, &[&["verify", "--json"], flags].concat()).json();
            ["/verdict", "/changes", "/findings", "/candidate/tree"]
                .map(|field| verdict.pointer(field).unwrap().clone())
        };
        let untracked = verdict(&format!("fix; {allowed} {forbidden}"), &[]);
        assert_eq!(verdict("git add -A", &[]), untracked);
        assert_eq!(verdict("git commit -qm work", &[]), untracked);
        assert_eq!(verdict("true", &["--candidate", "HEAD"]), untracked);
        assert_eq!(untracked[3], rows.work(&workspace, "git rev-parse HEAD^{tree}"));
    });
}

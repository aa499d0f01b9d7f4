//! The proof that `init` suggests for a Cargo project.

use std::collections::BTreeSet;

use super::manifest::{Manifest, Target};
use crate::runners::survey::{Suggestion, Survey};
use crate::text::shell_word;
use crate::{RepoPath, Result, process};

/// Tests the packages that hold the frozen tests, with the features that those tests need.
pub fn suggest(survey: &Survey<'_>) -> Result<Option<Suggestion>> {
    let Some(folder) = survey.nearest(&["Cargo.toml"]) else { return Ok(None) };
    let manifest = |at: &RepoPath| Manifest::parse(&survey.read(&at.join("Cargo.toml"))?);
    // A crate inside the tests' own folder is their data.
    let package_of = |test: &RepoPath| {
        let inner = test.ancestors().rev().filter(|at| !at.is_within(&folder.join("tests")));
        let mut found = inner.filter_map(|at| Some((manifest(&at)?, at)));
        found.find(|(manifest, at)| manifest.package_name().is_some() && at.is_within(&folder))
    };
    let (mut packages, mut needs) = (BTreeSet::new(), Vec::new());
    for test in &survey.tests {
        let Some((manifest, at)) = package_of(test) else { continue };
        let target = target_of(test, &manifest, &at);
        let name = manifest.package_name().unwrap_or_default().to_owned();
        let mut features = features_of(test, target.as_ref(), survey)?;
        // The tests of a `no_std` crate mostly assume it, and do not say so.
        features.extend(manifest.leaves_off("std").then(|| "std".to_owned()));
        let qualified = |it| if at == folder { it } else { format!("{name}/{it}") };
        let features: BTreeSet<_> = features.into_iter().map(qualified).collect();
        needs
            .extend((target.is_some() || !features.is_empty()).then_some((test, features, target)));
        packages.insert((name, at));
    }
    let has_own_main = needs.iter().any(|need| need.2.as_ref().is_some_and(|it| !it.harness));
    let mut proof = match uses_nextest(survey) && !has_own_main {
        true => "cargo nextest run".to_owned(),
        false => "cargo test".to_owned(),
    };
    // In a package's folder cargo tests that package, unless it is a workspace's with other defaults.
    let workspace = manifest(&folder).and_then(|manifest| manifest.workspace);
    if workspace.is_some_and(|workspace| {
        workspace.contains_key("default-members") || packages.iter().any(|it| it.1 != folder)
    }) {
        proof.extend(packages.iter().map(|(name, _)| format!(" -p {}", shell_word(name))));
    }
    // A test that is frozen only with its folder may be gated because it cannot run everywhere.
    if needs.iter().any(|need| need.1.is_empty()) {
        needs.retain(|need| survey.named_tests().any(|named| named == need.0));
    }
    let features: BTreeSet<String> = needs.into_iter().flat_map(|need| need.1).collect();
    if !features.is_empty() {
        proof += &format!(" --features {}", shell_word(&Vec::from_iter(features).join(",")));
    }
    let has_members =
        |at: RepoPath| manifest(&at)?.workspace?.contains_key("members").then_some(());
    let guards =
        survey.upwards().find_map(has_members).map(|()| "cargo test --workspace".to_owned());
    Ok(Some(Suggestion {
        guards: guards.into_iter().collect(),
        borrow: ignored_lock_file(survey).into_iter().collect(),
        ..Suggestion::new("Rust", folder, proof)
    }))
}

/// An ignored `Cargo.lock` that pins dependencies. Without it cargo asks the registry, which a
/// confined agent cannot reach, and may choose other versions.
fn ignored_lock_file(survey: &Survey<'_>) -> Option<RepoPath> {
    let file = survey.nearest(&["Cargo.lock"])?.join("Cargo.lock");
    (survey.ignored.contains(&file) && survey.read(&file)?.contains("\nsource = ")).then_some(file)
}

/// The target whose root is `test`, or the `main.rs` of a folder above it.
fn target_of(test: &RepoPath, manifest: &Manifest, package: &RepoPath) -> Option<Target> {
    let tests = package.join("tests");
    let above = test.ancestors().filter(|at| at.parent() == tests).map(|at| at.join("main.rs"));
    let roots: Vec<RepoPath> = above.chain([test.clone()]).collect();
    let targets = manifest.targets(package, &Vec::from_iter(&roots));
    targets.into_iter().find(|target| roots.contains(&target.root_file))
}

/// The target's `required-features`, and each `cfg(feature = "…")` on the test's file or module,
/// or on an item that is not yet committed.
fn features_of(
    test: &RepoPath,
    target: Option<&Target>,
    survey: &Survey<'_>,
) -> Result<Vec<String>> {
    let source = survey.read(test).unwrap_or_default().replace(' ', "");
    let mut others = module_gates(test, survey);
    if source.contains("feature=") && survey.named_tests().any(|named| named == test) {
        let before = (survey.committed)(test)?.replace(' ', "");
        let on_items: BTreeSet<&str> =
            source.lines().filter(|it| it.starts_with("#[cfg(")).collect();
        let is_new = |gate: &&str| source.matches(gate).count() > before.matches(gate).count();
        others.extend(on_items.into_iter().filter(is_new).map(str::to_owned));
    }
    let gates = source.lines().filter_map(|line| line.strip_prefix("#![cfg("));
    let gates = gates.chain(others.iter().map(String::as_str));
    let plain = gates.filter(|gate| !gate.contains("not(") && !gate.contains("any("));
    let gated = plain.flat_map(|gate| gate.split("feature=\"").skip(1));
    let gated = gated.filter_map(|rest| Some(rest.split_once('"')?.0.to_owned()));
    Ok(target.into_iter().flat_map(|it| it.required_features.clone()).chain(gated).collect())
}

/// The conditions, without spaces, on the `mod` lines that lead to a file and on its test modules.
fn module_gates(file: &RepoPath, survey: &Survey<'_>) -> Vec<String> {
    let above = |source: &RepoPath, declaration: &str| -> Vec<String> {
        let text = survey.read(source).unwrap_or_default().replace(' ', "");
        let lines = text.lines().rev().skip_while(|line| !line.contains(declaration)).skip(1);
        let attributes = lines.take_while(|line| line.starts_with(['#', '/']));
        attributes.filter(|line| line.starts_with("#[cfg(")).map(str::to_owned).collect()
    };
    let mut gates = above(file, "modtest");
    for module in file.ancestors().chain([file.clone()]) {
        let name = String::from_utf8_lossy(module.name());
        let (folder, declaration) =
            (module.parent(), format!("mod{};", name.trim_end_matches(".rs")));
        let beside = folder.parent().join([folder.name(), b".rs"].concat());
        let parents = [folder.join("lib.rs"), folder.join("mod.rs"), beside];
        gates.extend(parents.iter().flat_map(|parent| above(parent, &declaration)));
    }
    gates
}

fn uses_nextest(survey: &Survey<'_>) -> bool {
    survey.nearest(&[".config/nextest.toml"]).is_some()
        && process::on_path("cargo-nextest").is_some()
}

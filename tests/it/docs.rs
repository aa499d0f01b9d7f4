//! The docs say what the product does: their examples run, and their flags and links exist.

use std::path::{Path, PathBuf};

use crate::support::{Rows, Scene};

const ROOT: &str = env!("CARGO_MANIFEST_DIR");

fn read(page: impl AsRef<Path>) -> String {
    std::fs::read_to_string(Path::new(ROOT).join(page)).unwrap()
}

fn files_below(dir: &Path) -> Vec<PathBuf> {
    let entries = std::fs::read_dir(dir).unwrap().map(|entry| entry.unwrap().path());
    entries.flat_map(|path| if path.is_dir() { files_below(&path) } else { vec![path] }).collect()
}

fn pages() -> Vec<PathBuf> {
    let docs = files_below(&Path::new(ROOT).join("docs"))
        .into_iter()
        .filter(|page| page.extension().unwrap() == "md");
    docs.chain([Path::new(ROOT).join("README.md")]).collect()
}

fn blocks<'a>(text: &'a str, opening: &str) -> Vec<&'a str> {
    text.split(opening).skip(1).map(|rest| rest.split("```").next().unwrap()).collect()
}

#[test]
fn the_readme_and_the_guide_each_ship_a_fix() {
    for page in ["README.md", "docs/guide.md"] {
        let rows = Rows::python();
        rows.commit_all()
            .write("../bin/claude", format!("#!/bin/bash\n{}", rows.script("fix")))
            .sh("chmod +x ../bin/claude");
        rows.sh(&blocks(&read(page), "<!-- tested -->\n```sh\n").concat());
        assert!(
            rows.sh("git log -1 --format=%s; python -m pytest -q").starts_with("fix: a comma"),
            "{page}"
        );
    }
}

#[test]
fn the_readme_shows_what_the_demo_prints() {
    let (readme, demo) = (read("README.md"), Scene::new().seal(&["demo"]).exits(0).stdout);
    let [shown] = blocks(&readme, "```console\n")[..] else { panic!("expected one such block") };
    assert!(shown.contains("FAIL") && demo.contains(shown), "{demo}");
}

#[test]
fn the_guides_policies_parse() {
    let guide = read("docs/guide.md");
    let policies = blocks(&guide, "```toml\n").concat();
    let policy = spike_seal::envelope::Policy::parse("guide", &policies, None).unwrap();
    assert!(policy.blind.is_some() && policy.proof.guard.is_some() && policy.setup.run.is_some());
}

#[test]
fn every_flag_in_the_docs_exists() {
    let (scene, mut checked) = (Scene::new(), 0);
    for page in pages() {
        let text = read(&page).replace("\\\n", " ");
        let code = ["```sh\n", "```yaml\n"].map(|opening| blocks(&text, opening).concat()).concat();
        for call in code.lines().flat_map(|line| line.split("spike-seal ").skip(1)) {
            let words: Vec<&str> = call
                .split(['#', '|', ')', ';', '&'])
                .next()
                .unwrap()
                .split_whitespace()
                .take_while(|word| *word != "--")
                .collect();
            let depth = if words.first().is_some_and(|word| ["packs", "gates"].contains(word)) {
                2
            } else {
                1
            };
            let Some(command) = words
                .get(..depth)
                .filter(|command| command[0].chars().all(|c| c.is_ascii_lowercase()))
            else {
                continue;
            };
            let help = scene.seal(&[command, &["--help"]].concat());
            assert_eq!(help.code, Some(0), "{}: {call}", page.display());
            for flag in words.iter().filter(|word| word.starts_with("--")) {
                assert!(
                    help.stdout.contains(flag.split('=').next().unwrap()),
                    "{}: {call}",
                    page.display()
                );
                checked += 1;
            }
        }
    }
    assert!(checked > 20, "only {checked} flags were found");
}

#[test]
fn every_link_leads_somewhere() {
    for page in pages() {
        let text = read(&page);
        for link in text.split("](").skip(1).map(|rest| rest.split([')', '#']).next().unwrap()) {
            assert!(
                link.starts_with("https:") || page.parent().unwrap().join(link).exists(),
                "{}: {link}",
                page.display()
            );
        }
    }
}

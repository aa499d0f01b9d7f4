//! `show --markdown`, as a CommonMark parser reads it, and the documented pull request job.

use pulldown_cmark::{Event, Options, Parser, Tag, TagEnd};

use crate::support::{Ran, Rows, documented};

const NASTY: &str =
    "``` `` <img src=x> ![a](b) @octocat #1 https://example.com | ** </details> \\`";

#[test]
fn text_from_a_seal_a_candidate_or_a_log_stays_text() {
    let rows =
        Rows::shell().with("cat > ../log <<'END'\n```\n````\n</details>\n# MARK <b>\n\x1b[2J\nEND");
    let rows =
        rows.proof("cat \"$LOG\"\nsh tests/rows.sh").policy("[proof]\nenv.LOG = '$OUTSIDE/log'");
    let rows = rows.drafted();
    let hypothesis = rows.read("spike_seal/HYPOTHESIS.md");
    rows.write("spike_seal/HYPOTHESIS.md", hypothesis.replace("a comma", &format!("MARK {NASTY}")));
    let rows = rows.locked();
    let workspace = rows.open();
    let odd = format!("MARK\n\n# {}{}", NASTY.replace('/', ""), "`".repeat(100));
    for step in 0..2 {
        let path = if step == 0 { "src/rows.sh" } else { &odd };
        std::fs::write(workspace.join(path), "fields() { echo 0; }\n").unwrap();
        rows.verify(&workspace).exits(1);
        let page = rows.seal(&["show", "--markdown"]).exits(0).stdout;
        let (mut in_block, mut code, mut rest) = (false, String::new(), String::new());
        for event in Parser::new_ext(&page, Options::all()) {
            match event {
                Event::Start(Tag::CodeBlock(_)) => in_block = true,
                Event::End(TagEnd::CodeBlock) => in_block = false,
                Event::Text(text) if in_block => code += &text,
                Event::Code(text) => code += &text,
                other => rest += &format!("{other:?}"),
            }
        }
        assert!(code.contains(NASTY) && code.matches("MARK").count() == 2 + step, "{page}");
        for mark in ["MARK", "img", "octocat", "example", "Link", "Image", "\x1b"] {
            assert!(!rest.contains(mark), "{mark} in\n{page}");
        }
        assert_eq!(rest.matches("</details>").count(), 1 - step, "{page}");
    }
}

#[test]
fn a_pass_reads_well_and_a_huge_verdict_fits_in_a_comment() {
    let rows = Rows::shell().locked();
    let workspace = rows.open();
    rows.work(&workspace, "fix; spike-seal verify");
    let page = rows.seal(&["show", "--markdown"]).exits(0).says("### spike-seal: PASS");
    let page = page.says("- `src/rows.sh` changed, +1 −1").says("still needs review").stdout;
    assert_eq!(rows.seal(&["show", "--markdown", "--json"]).json()["markdown"], page);
    rows.work(&workspace, "for n in $(seq 400); do touch $(printf %0250d $n); done");
    rows.verify(&workspace).exits(1);
    assert!(rows.seal(&["show", "--markdown"]).says("… and 380 more").stdout.len() < 65_536);
}

/// Runs the job's own script on a pull request that `change` makes.
fn job(rows: &Rows, change: &str) -> Ran {
    rows.work(
        &rows.repo,
        &format!(
        "git checkout -qB pull main; {change}; git add -A; git commit -q --allow-empty -m change
        rm -rf ../runner ../summary; mkdir ../runner; git clone -q --no-local . ../runner/work"
    ),
    );
    let workflow: serde_json::Value =
        yaml_serde::from_str(&documented("audit.md", "jobs:")).unwrap();
    let script = workflow["jobs"]["verify"]["steps"][2]["run"].as_str().unwrap();
    rows.try_sh(
        &rows.root.join("runner/work"),
        &format!(
            "TARGET=$(git rev-parse origin/main) CANDIDATE=$(git rev-parse origin/pull)
        GITHUB_STEP_SUMMARY=$OUTSIDE/summary RUNNER_TEMP=$OUTSIDE/runner\n{script}"
        ),
    )
}

#[test]
fn the_documented_job_takes_its_seal_from_the_target_branch() {
    let rows = Rows::shell().locked();
    job(&rows, "fix").exits(0);
    assert!(rows.read("../summary").contains("PASS"));
    rows.replay("runner/verdict.tar.gz", &["--expect", "pass"]).exits(0);
    let easier = "echo 'test -s done' > tests/rows.sh; chmod u+w spike_seal/*
        sed -i s,src/rows.sh,done, spike_seal/HYPOTHESIS.md; spike-seal lock; echo yes > done";
    job(&rows, easier).exits(1).says("frozen_changed");
    assert!(rows.read("../summary").contains("FAIL"));
    let unsealed = Rows::shell().drafted();
    job(&unsealed, "spike-seal lock; fix").exits(2).says("the target branch has no seal");
}

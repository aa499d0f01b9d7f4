//! `packs`: every changed path must be owned by a pack of tests.

use std::path::PathBuf;

use serde::Serialize;
use serde_json::json;

use super::ui::{BAD, CAUTION, Exit, GOOD, Page, Ui};
use crate::error::Context;
use crate::gates::packs::{
    self, Changed, Draft, Objection, PackResult, Project, Record, Source, Status, Unmapped,
};
use crate::{Progress, Result, files, text};

#[derive(clap::Args)]
pub struct Args {
    /// The matrix [default: ci/path-matrix.yml]
    #[arg(long, value_name = "FILE", global = true)]
    matrix: Option<PathBuf>,
    #[command(subcommand)]
    action: Action,
}

#[derive(clap::Args)]
struct Changes {
    /// The target branch [default: $UPSTREAM_BASE, what CI says, or the remote's default branch]
    #[arg(long, value_name = "REV")]
    base: Option<String>,
    /// Take the changed paths from FILE, or from standard input for -
    #[arg(long, value_name = "FILE", conflicts_with = "base")]
    changed: Option<PathBuf>,
    /// Take every tracked file as changed
    #[arg(long, conflicts_with_all = ["base", "changed"])]
    all: bool,
}

impl Changes {
    fn find(self, project: &Project) -> Result<Changed> {
        let source = match self.changed {
            Some(file) => Source::List(file),
            None if self.all => Source::Everything,
            None => Source::Base(self.base),
        };
        Changed::find(project, &source)
    }
}

#[derive(clap::Subcommand)]
enum Action {
    /// Find the pack that owns each changed path; write and print the record
    Resolve {
        #[command(flatten)]
        changes: Changes,
        /// Where the record goes [default: packs-record.json in the git folder]
        #[arg(long, value_name = "FILE")]
        out: Option<PathBuf>,
    },
    /// Run the record's packs, and add the results to it
    Run {
        /// What `resolve` wrote [default: packs-record.json in the git folder]
        #[arg(long, value_name = "FILE")]
        record: Option<PathBuf>,
    },
    /// Check that the record shows this commit to be fully owned and passing
    Admit {
        /// What `run` added to [default: packs-record.json in the git folder]
        #[arg(long, value_name = "FILE")]
        record: Option<PathBuf>,
        /// Require the changes since REV, whatever base the record names
        #[arg(long, value_name = "REV")]
        base: Option<String>,
    },
    /// Check that the matrix parses, owns its own file, and has no over-broad glob
    SelfTest,
    /// Print candidate rows for the paths that no pack owns
    Draft(Changes),
    /// Install .githooks/pre-push, beside the hooks that you have
    InstallHook,
    /// Check the commits that git lists on standard input (the hook calls this)
    PrePush { remote: Option<String>, url: Option<String> },
}

pub fn run(args: Args, ui: &Ui) -> Result<Exit> {
    let project = Project::find(args.matrix.as_deref())?;
    match args.action {
        Action::Resolve { changes, out } => resolve(&project, changes, out, ui),
        Action::Run { record } => {
            report_run(&packs::run(&project, &project.record_file(record)?, ui)?, ui)
        }
        Action::Admit { record, base } => {
            let record = Record::read(&project.record_file(record)?)?;
            let objections = packs::admit(&project, &record, base.as_deref(), ui)?;
            report_check(ui, "not admitted", &objections, admitted_message(&record))
        }
        Action::SelfTest => {
            let matrix = project.matrix()?;
            let sound = format!(
                "{} is sound, with {}",
                matrix.name,
                text::count(matrix.packs.len(), "pack")
            );
            report_check(
                ui,
                "the matrix is not sound",
                &packs::self_test(&project, &matrix, ui)?,
                sound,
            )
        }
        Action::Draft(changes) => {
            report_draft(&packs::draft(&project, &changes.find(&project)?)?, ui)
        }
        Action::InstallHook => {
            let installed = packs::install_hook(&project, ui)?;
            ui.result(Exit::Done, &installed, |page| {
                page.put(GOOD, "Installed ").line(installed.hook).field("started by", &installed.started_by);
                if let Some(folder) = &installed.relays_to {
                    page.line(format_args!("Your hooks in {folder} still run: core.hooksPath now names a relay to them."));
                }
            })
        }
        Action::PrePush { remote, .. } => pre_push(&project, remote.as_deref(), ui),
    }
}

/// A result, with the verdict and the findings that every JSON object has.
#[derive(Serialize)]
struct WithVerdict<'a, T> {
    verdict: &'static str,
    findings: &'a [Objection],
    #[serde(flatten)]
    rest: T,
}

fn with_verdict<T>(findings: &[Objection], rest: T) -> WithVerdict<'_, T> {
    WithVerdict { verdict: if findings.is_empty() { "pass" } else { "fail" }, findings, rest }
}

fn exit(objections: &[Objection]) -> Exit {
    if objections.is_empty() { Exit::Done } else { Exit::CannotJudge }
}

fn print_objections(ui: &Ui, heading: &str, objections: &[Objection]) {
    const SHOWN: usize = 50;
    if objections.is_empty() {
        return;
    }
    ui.aside(|page| {
        page.put(BAD, "PACKS FAIL: ").line(heading);
        objections
            .iter()
            .take(SHOWN)
            .for_each(|one| _ = page.line(format_args!("  {}", one.message)));
        if objections.len() > SHOWN {
            page.line(format_args!(
                "  and {} more; --json lists them all",
                objections.len() - SHOWN
            ));
        }
        if objections.iter().any(|objection| objection.code == "unmapped_path") {
            page.line(
                "Give each path a pack in the matrix; `spike-seal packs draft` proposes rows.",
            );
        }
    });
}

fn report_check(ui: &Ui, heading: &str, objections: &[Objection], success: String) -> Result<Exit> {
    print_objections(ui, heading, objections);
    let message = if objections.is_empty() { &success } else { heading };
    ui.result(exit(objections), &with_verdict(objections, json!({"message": message})), |page| {
        if objections.is_empty() {
            page.put(GOOD, "PACKS PASS: ").line(message);
        }
    })
}

/// Objects to each unmapped path, or only warns of them under `unmapped: warn`.
fn unmapped(record: &Record, ui: &Ui) -> Vec<Objection> {
    if record.unmapped_policy != Some(Unmapped::Warn) {
        return record.unmapped();
    }
    if !record.unknown.is_empty() {
        ui.warn(&format!("no pack owns {}", text::some_of(&record.unknown, 10)));
    }
    Vec::new()
}

/// Escapes the characters in JSON that could drive a terminal.
fn safe_json(json: String) -> String {
    let is_unsafe = |c| text::is_unsafe(c) && c != '\n';
    if !json.contains(is_unsafe) {
        return json;
    }
    json.chars()
        .map(|c| if is_unsafe(c) { format!("\\u{:04x}", c as u32) } else { c.into() })
        .collect()
}

fn resolve(project: &Project, changes: Changes, out: Option<PathBuf>, ui: &Ui) -> Result<Exit> {
    let file =
        (out.is_some() || project.is_repository()).then(|| project.record_file(out)).transpose()?;
    file.iter().try_for_each(|file| Record::withdraw(file))?;
    let record = Record::resolve(&project.matrix()?, changes.find(project)?);
    file.iter().try_for_each(|file| record.write(file))?;
    let objections = unmapped(&record, ui);
    if ui.json {
        ui.result(exit(&objections), &with_verdict(&objections, &record), |_| {})?;
    } else {
        let json = serde_json::to_string_pretty(&record).context("cannot write JSON")?;
        ui.raw(safe_json(json + "\n").as_bytes())?;
    }
    print_objections(ui, &text::count(objections.len(), "unmapped path"), &objections);
    Ok(exit(&objections))
}

fn report_run(record: &Record, ui: &Ui) -> Result<Exit> {
    let failures: Vec<_> = record.results.iter().filter_map(PackResult::objection).collect();
    let unowned = unmapped(record, ui);
    let exit = if unowned.is_empty() && !failures.is_empty() { Exit::Fail } else { exit(&unowned) };
    ui.result(exit, &with_verdict(&[&unowned[..], &failures].concat(), record), |page| {
        record.results.iter().for_each(|result| result_line(page, result));
        let all = text::count(record.results.len(), "pack");
        match failures.len() {
            0 if !unowned.is_empty() => page
                .put(BAD, "PACKS FAIL: ")
                .line(format_args!("no pack owns {}", text::some_of(&record.unknown, 5))),
            0 if record.results.is_empty() => page.line("The record has no pack, so nothing ran."),
            0 => page.put(GOOD, "PACKS PASS: ").line(format_args!("{all} ran")),
            failed => page.put(BAD, "PACKS FAIL: ").line(format_args!("{failed} of {all} failed")),
        };
    })
}

fn result_line(page: &mut Page, result: &PackResult) {
    let (style, word) = match result.status {
        Status::Passed => (GOOD, "ok"),
        Status::Forgiven => (CAUTION, "forgiven"),
        Status::Failed => (BAD, "FAILED"),
    };
    let seconds: f64 = result.attempts.iter().map(|attempt| attempt.seconds).sum();
    page.put(style, format_args!("  {word:<9}"));
    page.line(format_args!("{} {} [{seconds:.1}s]", result.id, result.summary()));
}

fn admitted_message(record: &Record) -> String {
    let paths = text::count(record.changed.len(), "changed path");
    let since = record
        .base_name
        .as_ref()
        .map_or("from a given list".to_owned(), |base| format!("since {base}"));
    let forgiven = match record.results.iter().map(|result| result.forgiven.len()).sum() {
        0usize => String::new(),
        count => format!(", {} forgiven", text::count(count, "failed test")),
    };
    format!("admitted: {paths} {since}, tested by {}{forgiven}", text::some_of(&record.packs, 10))
}

fn report_draft(draft: &Draft, ui: &Ui) -> Result<Exit> {
    let quoted = |text: &String| safe_json(json!(text).to_string());
    let exit = ui.result(exit(&draft.findings), draft, |page| {
        if draft.is_first {
            page.block("version: 1\nunmapped: fail\npacks:");
        } else if !draft.rows.is_empty() {
            page.line("  # Add these under `packs`, and give each its real command.");
        } else if draft.findings.is_empty() {
            page.line("# Every changed path has a pack.");
        }
        for row in &draft.rows {
            let globs: Vec<String> = row.glob.iter().map(quoted).collect();
            page.line(format_args!("  - id: {}", quoted(&row.id)));
            page.line(format_args!("    glob: [{}]", globs.join(", ")));
            page.line(format_args!("    command: {}", quoted(&row.command)));
        }
    });
    print_objections(ui, "over-broad globs", &draft.findings);
    exit
}

fn pre_push(project: &Project, remote: Option<&str>, ui: &Ui) -> Result<Exit> {
    let updates = crate::gates::read_stream("-".as_ref(), files::MAX_RECORD_BYTES)?;
    let (mut objections, mut paths) = (Vec::new(), 0);
    for (name, record) in packs::check_push(project, remote, &String::from_utf8_lossy(&updates))? {
        let on_ref =
            |one: Objection| Objection { message: format!("{name}: {}", one.message), ..one };
        objections.extend(unmapped(&record, ui).into_iter().map(on_ref));
        paths += record.changed.len();
    }
    let checked = format!("checked {} in this push", text::count(paths, "changed path"));
    // The hook's stdout is git's, which `git push --porcelain` keeps for its own lines.
    if objections.is_empty() && !ui.json {
        ui.step(&checked);
        return Ok(Exit::Done);
    }
    report_check(ui, "this push has unmapped paths", &objections, checked)
}

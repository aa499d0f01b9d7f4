//! `replay` of many targets, and the command that a Slurm task runs.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::num::NonZeroUsize;
use std::path::PathBuf;

use anstyle::Style;

use super::render;
use super::ui::{BAD, CAUTION, Exit, FAINT, GOOD, Page, STRONG, Ui};
use crate::audit::batch::{self, Answer, Summary};
use crate::audit::replay::ReplayOptions;
use crate::audit::slurm;
use crate::rules::Verdict;
use crate::rules::replay::ReplayOutcome;
use crate::{Result, text};

#[derive(clap::Args)]
#[group(id = "many")]
pub struct Args {
    /// Replay N targets at once [default: 1; with --slurm, as many as Slurm allows]
    #[arg(short, long, value_name = "N")]
    jobs: Option<NonZeroUsize>,
    /// Replay each target as a task of a Slurm job array
    #[arg(long)]
    slurm: bool,
    /// Pass an option to sbatch, as in --sbatch=--partition=short
    #[arg(long, value_name = "OPTION", requires = "slurm", allow_hyphen_values = true)]
    sbatch: Vec<String>,
    /// Keep answers and logs here, and reuse them [default with --slurm: spike-seal-batch]
    #[arg(long, value_name = "DIR")]
    dir: Option<PathBuf>,
}

impl Args {
    /// Whether any of these flags was given. Then even one target gets a batch's summary.
    pub fn is_wanted(&self) -> bool {
        self.jobs.is_some() || self.slurm || self.dir.is_some()
    }
}

#[derive(clap::Args)]
pub struct TaskArgs {
    list: PathBuf,
    index: usize,
}

pub fn run_task(args: TaskArgs, ui: &Ui) -> Result<Exit> {
    // It has done its job whatever the answer is, and Slurm should not count it as failed.
    let answer = slurm::run_task(&args.list, args.index)?;
    ui.result(Exit::Done, &answer, |page| {
        _ = page.line(format_args!("{}: {}", answer.target(), answer.word()))
    })
}

pub fn run(targets: &[OsString], options: ReplayOptions, args: &Args, ui: &Ui) -> Result<Exit> {
    let unchecked = options.trust.is_none();
    let request = batch::BatchOptions {
        targets: targets.iter().map(PathBuf::from).collect(),
        options,
        jobs: args.jobs.map(NonZeroUsize::get),
        folder: args.dir.clone(),
        slurm: args.slurm.then(|| args.sbatch.clone()),
    };
    let summary = batch::replay_all(&request, ui)?;
    let exit = summary.ruling.map_or(Exit::CannotJudge, Exit::from);
    ui.result(exit, &summary, |page| {
        draw(page, &summary);
        if unchecked {
            page.field("signed", "no signer was checked; --trust ALLOWED_SIGNERS does that");
        }
    })
}

fn style(exit_code: u8) -> Style {
    match exit_code {
        0 => GOOD,
        1 => BAD,
        _ => CAUTION,
    }
}

fn draw(page: &mut Page, summary: &Summary) {
    let Summary { ruling, exit_code, counts, results, reused, folder, .. } = summary;
    let headline = ruling.map_or("COULD NOT JUDGE".to_owned(), |ruling| ruling.to_string());
    let tally = [
        (counts.accepted, "accepted"),
        (counts.rejected, "rejected"),
        (counts.could_not_judge, "not judged"),
    ];
    let tally =
        tally.iter().filter(|count| count.0 > 0).map(|(count, what)| format!("{count} {what}"));
    page.put(style(*exit_code), headline);
    page.put(
        STRONG,
        format_args!("  {}: {}", text::count(results.len(), "target"), text::some_of(tally, 3)),
    );
    page.end().end();
    let rows: Vec<_> = results.iter().map(cells).collect();
    page.table(&["TARGET", "RESULT", "RECORDED", "REPLAYED", "CLAIM"], &rows).end();
    for answer in results.iter().filter(|answer| answer.exit_code() != 0) {
        let problems = match answer {
            Answer::Judged(replayed) => {
                replayed.findings.iter().map(|found| (&found.message, Some(&found.hint))).collect()
            }
            Answer::Unjudged(report) => vec![(&report.message, report.hint.as_ref())],
        };
        page.put(style(answer.exit_code()), format_args!("  {}", answer.target())).end();
        for (message, hint) in problems {
            page.line(format_args!("    {message}"));
            hint.iter().for_each(|hint| _ = page.put(FAINT, format_args!("    → {hint}")).end());
        }
        page.end();
    }
    warnings(page, results);
    if let Some(folder) = folder {
        page.field("logs", folder.join("logs").display());
    }
    if *reused > 0 {
        page.field(
            "reused",
            format_args!(
                "{} from an earlier run; another --dir starts afresh",
                text::count(*reused, "answer")
            ),
        );
    }
}

/// Prints each warning once, with the targets that it is about.
fn warnings(page: &mut Page, results: &[Answer]) {
    let mut about: BTreeMap<&String, Vec<&str>> = BTreeMap::new();
    for answer in results {
        let Answer::Judged(result) = answer else { continue };
        let replayed = result.replayed.iter().flat_map(|now| &now.warnings);
        for warning in result.warnings.iter().chain(replayed) {
            about.entry(warning).or_default().push(answer.target());
        }
    }
    for (warning, targets) in about {
        page.put(CAUTION, "warning: ")
            .line(format_args!("{warning} ({})", text::some_of(targets, 3)))
            .end();
    }
}

fn cells(answer: &Answer) -> Vec<(Style, String)> {
    let mut cells = vec![
        (Style::new(), answer.target().to_owned()),
        (style(answer.exit_code()), answer.word()),
    ];
    if let Answer::Judged(result) = answer {
        if result.verdict == ReplayOutcome::Checked && answer.exit_code() == 0 {
            cells[1].0 = CAUTION;
        }
        let ruling = |given: &Option<Verdict>| match given {
            Some(given) => (render::style(given.verdict), given.verdict.to_string()),
            None => (FAINT, "-".to_owned()),
        };
        let claim = (Style::new(), text::shorten(&result.claim, 50));
        cells.extend([ruling(&result.recorded), ruling(&result.replayed), claim]);
    }
    cells
}

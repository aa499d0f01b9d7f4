use std::path::{Path, PathBuf};

use anstyle::Style;

use super::args::{Global, Grants, WhichAgent};
use super::render;
use super::ui::{BAD, CAUTION, Exit, FAINT, GOOD, Page, STRONG, Ui};
use crate::rules::Ruling;
use crate::rules::series::CheckpointOutcome;
use crate::series::options::SeriesOptions;
use crate::series::{self, Plan, Row, Summary};
use crate::store::Project;
use crate::{Error, Result, text};

#[derive(clap::Args)]
pub struct Args {
    /// The series file
    file: PathBuf,
    /// After a failure, go on from the last source that passed
    #[arg(long)]
    keep_going: bool,
    /// Give the agent another turn at the checkpoint where the series stopped
    #[arg(long, conflicts_with = "restart")]
    retry: bool,
    /// Begin again on a new branch; the earlier run is kept
    #[arg(long)]
    restart: bool,
    /// The branch to make; each name is a run of its own [default: spike-series/NAME]
    #[arg(long, value_name = "NAME")]
    branch: Option<String>,
    /// The commit to start from [default: HEAD]
    #[arg(long, value_name = "REV")]
    from: Option<String>,
    /// Write report.html, report.csv and report.json here, not among the records
    #[arg(long, value_name = "DIR")]
    out: Option<PathBuf>,
    #[command(flatten)]
    grants: Grants,
    #[command(flatten)]
    agent: WhichAgent,
}

pub fn run(args: Args, global: &Global, ui: &Ui) -> Result<Exit> {
    let Args { file, keep_going, retry, restart, branch, from, out, grants, agent } = args;
    let (addenda, command) = agent.resolved()?;
    let (plan, project) = (Plan::read(&file)?, Project::checkout(Path::new("."))?);
    let (given, envelope) = (grants.resolved(), global.envelope(&project)?);
    let options =
        SeriesOptions { command, given, envelope, branch, from, out, keep_going, retry, restart };
    let summary = series::run_with(&project, &plan, &options, addenda, ui)?;
    let ruling = summary.verdict.ok_or_else(|| {
        Error::new("the series ended with checkpoints left").hint("run the same command again")
    })?;
    ui.result(ruling.into(), &summary, |page| draw(page, ruling, &summary))
}

fn draw(page: &mut Page, ruling: Ruling, summary: &Summary) {
    page.put(render::style_with(ruling, &summary.signs.concat()), summary.headline())
        .put(STRONG, format_args!("  {}", summary.tally()))
        .end()
        .end();
    let mut heading = vec!["#", "verdict", "time", "lines", "regressions", "metric", "task"];
    heading.retain(|title| summary.has_metric || *title != "metric");
    let rows: Vec<_> = summary.rows.iter().map(|row| cells(row, summary.has_metric)).collect();
    page.table(&heading, &rows).end();
    for (row, signs) in summary.rows.iter().zip(&summary.signs) {
        let is_clean = row.outcome().is_carried() && signs.is_empty();
        let Some(verdict) = row.verdict.as_ref().filter(|_| !is_clean) else { continue };
        page.put(STRONG, format_args!("checkpoint {}", row.turn.number));
        page.put(FAINT, format_args!("  spike-seal show {}", verdict.id)).end();
        if let Some(why) = row.why_no_change() {
            page.put(CAUTION, "  no_change").line(format_args!("  {why}"));
        }
        for finding in verdict.findings.iter().take(5) {
            let path = finding.path.iter().map(ToString::to_string);
            let about = text::some_of(path.chain(finding.tests.iter().cloned()), 5);
            let about = if about.is_empty() { about } else { format!(": {about}") };
            page.put(BAD, format_args!("  {}", finding.code))
                .line(format_args!("  {}{about}", finding.message));
        }
        render::signs(page.end(), signs);
    }
    page.field("branch", format_args!("{} ({})", summary.branch, summary.tip.short()));
    page.field("page", summary.reports.html.display())
        .field("table", summary.reports.csv.display());
    for warning in &summary.warnings {
        page.put(CAUTION, "warning: ").line(warning);
    }
    if summary.rows.len() < summary.planned {
        page.end()
            .line("Run it again with --retry for another turn, or --keep-going to go past it.");
    } else if ruling == Ruling::Pass {
        page.end().line("Every exam is passed. The branch still needs review.");
    }
}

fn cells(row: &Row, has_metric: bool) -> Vec<(Style, String)> {
    let (plain, (added, deleted)) = (Style::new(), row.lines());
    let verdict = match row.outcome() {
        CheckpointOutcome::Pass => (GOOD, "pass"),
        CheckpointOutcome::AlreadyPassing => (FAINT, "already passing"),
        CheckpointOutcome::Fail => (BAD, "fail"),
        CheckpointOutcome::NoChange => (CAUTION, "no change"),
    };
    let or_dash = |value: Option<String>| (plain, value.unwrap_or_else(|| "-".to_owned()));
    let mut cells = vec![
        (plain, row.turn.number.to_string()),
        (verdict.0, verdict.1.to_owned()),
        (plain, text::seconds(row.seconds)),
        (plain, format!("+{added} -{deleted}")),
        or_dash(row.regressions.map(|count| count.to_string())),
    ];
    cells.extend(has_metric.then(|| or_dash(row.metric.map(|number| number.to_string()))));
    cells.push((plain, text::shorten(&row.turn.task, 60)));
    cells
}

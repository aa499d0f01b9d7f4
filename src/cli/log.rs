use std::collections::BTreeSet;

use anstyle::Style;
use serde_json::json;

use super::args::{Global, Which};
use super::ui::{Exit, FAINT, Page, Ui};
use super::{compare, render};
use crate::rules::{FullVerdict, lines_changed};
use crate::spike::status::Summary;
use crate::{Progress, Result, text};

#[derive(clap::Args)]
pub struct Args {
    /// Show only the latest N
    #[arg(short = 'n', long, value_name = "N")]
    limit: Option<usize>,
    #[command(flatten)]
    which: Which,
}

pub fn run(args: Args, global: &Global, ui: &Ui) -> Result<Exit> {
    let project = global.project()?;
    let envelope = global.envelope.as_ref().map(|_| global.envelope(&project)).transpose()?;
    let (all, unreadable) =
        project.store.read_verdicts(args.which.id.as_deref().unwrap_or_default())?;
    unreadable.iter().for_each(|lost| ui.warn(&lost.error.message));
    let wanted = all
        .into_iter()
        .rev()
        .filter(|verdict| envelope.as_ref().is_none_or(|folder| verdict.envelope == *folder));
    let verdicts: Vec<FullVerdict> = wanted.take(args.limit.unwrap_or(usize::MAX)).collect();
    ui.result(Exit::Done, &json!({"verdicts": verdicts}), |page| match verdicts.is_empty() {
        true => _ = page.line("No verdict has been given in this repository."),
        false => table(page, &verdicts),
    })
}

/// Lists the verdicts, with further columns if there are agents or rival spikes to compare.
fn table(page: &mut Page, verdicts: &[FullVerdict]) {
    let spikes: BTreeSet<_> = verdicts.iter().map(|it| (it.seal.commit, &it.spike)).collect();
    let seals: BTreeSet<_> = spikes.iter().map(|(seal, _)| seal).collect();
    let compares =
        spikes.len() > seals.len() || verdicts.iter().any(|it| it.addenda.agent.is_some());
    let outcome = if compares { &compare::HEADING[..] } else { &["VERDICT", "LINES"] };
    let rows: Vec<_> = verdicts.iter().map(|verdict| row(verdict, compares)).collect();
    page.table(&[&["ID", "WHEN"], outcome, &["FINDINGS", "CLAIM"]].concat(), &rows);
}

fn row(verdict: &FullVerdict, compares: bool) -> Vec<(Style, String)> {
    let codes: BTreeSet<_> = verdict.findings.iter().map(|finding| finding.code).collect();
    let mut row = vec![(Style::new(), verdict.id.clone()), (FAINT, verdict.judged_at.to_string())];
    match compares {
        true => row.extend(compare::cells(Some(verdict.verdict), &Summary::of(verdict))),
        false => row.extend([
            (render::style_with(verdict.verdict, verdict.signs()), verdict.headline()),
            (Style::new(), lines_changed(&verdict.changes).to_string()),
        ]),
    }
    row.extend([
        (Style::new(), if codes.is_empty() { "-".to_owned() } else { text::some_of(codes, 2) }),
        (Style::new(), text::shorten(&verdict.claim, 50)),
    ]);
    row
}

use std::collections::BTreeSet;

use anstyle::Style;
use serde_json::json;

use super::args::{Global, Which};
use super::render;
use super::ui::{Exit, FAINT, Ui};
use crate::rules::{FullVerdict, lines_changed};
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
        false => {
            _ = page.table(
                &["ID", "WHEN", "VERDICT", "LINES", "FINDINGS", "CLAIM"],
                &verdicts.iter().map(row).collect::<Vec<_>>(),
            )
        }
    })
}

fn row(verdict: &FullVerdict) -> Vec<(Style, String)> {
    let codes: BTreeSet<_> = verdict.findings.iter().map(|finding| finding.code).collect();
    vec![
        (Style::new(), verdict.id.clone()),
        (FAINT, verdict.judged_at.to_string()),
        (render::style_with(verdict.verdict, verdict.signs()), verdict.headline()),
        (Style::new(), lines_changed(&verdict.changes).to_string()),
        (Style::new(), if codes.is_empty() { "-".to_owned() } else { text::some_of(codes, 2) }),
        (Style::new(), text::shorten(&verdict.claim, 50)),
    ]
}

use anstyle::Style;
use serde_json::json;

use super::args::{Global, Which};
use super::ui::{BAD, Exit, Page, STRONG, Ui};
use super::{compare, render};
use crate::rules::Ruling;
use crate::rules::signs::caveat;
use crate::spike::status::{self, FullStatus};
use crate::{Result, text};

pub fn run(which: Which, global: &Global, ui: &Ui) -> Result<Exit> {
    let spikes = status::full_status(&global.project()?, &global.selector(which.id), ui)?;
    let findings: Vec<_> = spikes.iter().flat_map(|spike| &spike.base.findings).collect();
    ui.result(Exit::Done, &json!({"spikes": spikes, "findings": findings}), |page| {
        if spikes.is_empty() {
            page.line(
                "No spike is open. Start one with `spike-seal run --agent NAME` or `spike-seal open`.",
            );
        }
        for (at, spike) in spikes.iter().enumerate() {
            draw(if at > 0 { page.end() } else { page }, spike);
        }
        side_by_side(page, &spikes);
    })
}

/// Adds a table for each seal that has several spikes.
fn side_by_side(page: &mut Page, spikes: &[FullStatus]) {
    let mut by_seal: Vec<&FullStatus> = spikes.iter().collect();
    by_seal.sort_by_key(|spike| spike.base.seal);
    for group in by_seal.chunk_by(|a, b| a.base.seal == b.base.seal).filter(|it| it.len() > 1) {
        let row = |FullStatus { base, summary }: &&FullStatus| -> Vec<_> {
            let id = (Style::new(), base.id.clone());
            [id].into_iter().chain(compare::cells(base.last_verdict, summary)).collect()
        };
        let (count, seal) = (group.len(), group[0].base.seal.short());
        page.end().put(STRONG, format_args!("{count} spikes on the seal {seal}")).end();
        let heading = [&["ID"][..], &compare::HEADING].concat();
        page.table(&heading, &group.iter().map(row).collect::<Vec<_>>());
    }
}

fn draw(page: &mut Page, FullStatus { base: spike, summary }: &FullStatus) {
    page.put(STRONG, format_args!("{}  {}", spike.id, spike.claim)).end();
    page.field("clock", render::time_left(spike.seconds_left))
        .field("workspace", spike.workspace.display());
    match (&spike.problem, spike.changes.len()) {
        (Some(problem), _) => page.field("problem", problem),
        (None, 0) => page.field("changed", "nothing"),
        (None, _) => {
            page.field("changed", text::some_of(spike.changes.iter().map(|change| &change.path), 8))
        }
    };
    if let Some(agent) = &summary.agent {
        page.field("agent", format_args!("{}, attempt {}", agent.name, agent.attempt));
        agent.gave_up.iter().for_each(|why| _ = page.field("gave up", text::shorten(why, 200)));
    }
    let signs = if spike.last_verdict == Some(Ruling::Pass) { &summary.signs[..] } else { &[] };
    let ruling = spike.last_verdict.map(|ruling| format!("{ruling}{}", caveat(signs)));
    page.field("verdict", ruling.as_deref().unwrap_or("none yet"));
    for finding in spike.findings.iter().take(20) {
        let path = finding.path.as_ref().map(ToString::to_string).unwrap_or_default();
        page.put(BAD, format_args!("  {}", finding.code))
            .line(format_args!("  {path}: {}", finding.message));
    }
    if spike.findings.len() > 20 {
        page.line(format_args!("  … and {} more", spike.findings.len() - 20));
    }
}

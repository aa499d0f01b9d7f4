use serde_json::json;

use super::args::{Global, Which};
use super::render;
use super::ui::{BAD, Exit, Page, STRONG, Ui};
use crate::spike::status::{self, Status};
use crate::{Result, text};

pub fn run(which: Which, global: &Global, ui: &Ui) -> Result<Exit> {
    let spikes = status::status(&global.project()?, &global.selector(which.id), ui)?;
    let findings: Vec<_> = spikes.iter().flat_map(|spike| &spike.findings).collect();
    ui.result(Exit::Done, &json!({"spikes": spikes, "findings": findings}), |page| {
        if spikes.is_empty() {
            page.line(
                "No spike is open. Start one with `spike-seal run -- AGENT` or `spike-seal open`.",
            );
        }
        for (at, spike) in spikes.iter().enumerate() {
            draw(if at > 0 { page.end() } else { page }, spike);
        }
    })
}

fn draw(page: &mut Page, spike: &Status) {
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
    page.field(
        "verdict",
        spike.last_verdict.map_or("none yet".to_owned(), |ruling| ruling.to_string()),
    );
    for finding in spike.findings.iter().take(20) {
        let path = finding.path.as_ref().map(ToString::to_string).unwrap_or_default();
        page.put(BAD, format_args!("  {}", finding.code))
            .line(format_args!("  {path}: {}", finding.message));
    }
    if spike.findings.len() > 20 {
        page.line(format_args!("  … and {} more", spike.findings.len() - 20));
    }
}

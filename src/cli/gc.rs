use std::cmp::Reverse;
use std::collections::BTreeMap;

use super::ui::{Exit, FAINT, Page, STRONG, Ui};
use crate::Result;
use crate::disk::format_size;
use crate::store::{GcItem, GcKind, GcOptions, collect_garbage};

/// How many items of one kind are listed. `--json` has them all.
const LISTED: usize = 10;

#[derive(clap::Args)]
pub struct Args {
    /// Say what would be freed, and change nothing
    #[arg(long)]
    dry_run: bool,
    /// Also remove the verdicts and saved work of repositories that are gone
    #[arg(long)]
    purge: bool,
}

pub fn run(Args { dry_run, purge }: Args, ui: &Ui) -> Result<Exit> {
    let report = collect_garbage(GcOptions { dry_run, purge })?;
    let exit = if report.has_failed() { Exit::CannotJudge } else { Exit::Done };
    ui.result(exit, &report, |page| {
        let (freed, kept) = if dry_run { ("Would free", "Would keep") } else { ("Freed", "Kept") };
        page.put(STRONG, format_args!("{freed} {}", format_size(report.freed_bytes)))
            .line(format_args!(" in {}", report.home.display()));
        draw_items(page, &report.freed);
        if !report.kept.is_empty() {
            page.end().put(STRONG, format_args!("{kept} {}", format_size(report.kept_bytes))).end();
            draw_items(page, &report.kept);
        }
    })
}

/// Lists items by kind, the largest first.
fn draw_items(page: &mut Page, items: &[GcItem]) {
    let mut kinds: BTreeMap<GcKind, BTreeMap<String, u64>> = BTreeMap::new();
    for item in items {
        *kinds.entry(item.kind).or_default().entry(label(item)).or_default() += item.bytes;
    }
    for (kind, rows) in kinds {
        let mut rows = Vec::from_iter(rows);
        rows.sort_by_key(|row| Reverse(row.1));
        let rest = rows.split_off(rows.len().min(LISTED));
        let bytes = rest.iter().map(|row| row.1).sum();
        rows.extend((!rest.is_empty()).then(|| (format!("… and {} more", rest.len()), bytes)));
        let (title, way_out) = heading(kind);
        page.line(format_args!("  {title}"));
        for (label, bytes) in rows {
            page.line(format_args!("  {:>10}  {label}", format_size(bytes)));
        }
        way_out.into_iter().for_each(|it| _ = page.put(FAINT, format_args!("    {it}")).end());
    }
}

/// Names an item by its repository, or by its path where the user may want to go there.
fn label(item: &GcItem) -> String {
    let path = item.path.display();
    match (item.kind, &item.repository, &item.error) {
        (_, _, Some(error)) => error.clone(),
        (GcKind::Workspace | GcKind::Foreign, ..) | (_, None, _) => path.to_string(),
        (GcKind::Unreachable, Some(repository), _) => format!("{repository}, in {path}"),
        (_, Some(repository), _) => repository.clone(),
    }
}

/// What a kind is, and how the user can be rid of it.
fn heading(kind: GcKind) -> (&'static str, Option<&'static str>) {
    match kind {
        GcKind::Room => ("Rooms, which the next proof makes again", None),
        GcKind::Leftover => ("What killed commands left behind", None),
        GcKind::Store => ("Stores of repositories that are gone", None),
        GcKind::Workspace => {
            ("Workspaces of open spikes", Some("`spike-seal -C WORKSPACE kill` ends one."))
        }
        GcKind::History => ("Seals, verdicts and saved work of your repositories", None),
        GcKind::GoneWithSpike => (
            "Open spikes of repositories that are gone",
            Some("If one was moved, run `spike-seal status` there. If not, kill its spikes."),
        ),
        GcKind::GoneWithHistory => (
            "Verdicts and saved work of repositories that are gone",
            Some(
                "If one was moved, run `spike-seal status` there. Then `spike-seal gc --purge` removes the rest.",
            ),
        ),
        GcKind::Unreachable => (
            "Stores of repositories whose disk is not mounted, or cannot be read",
            Some("If it will not come back, delete the store's folder."),
        ),
        GcKind::Unnamed => (
            "Stores that do not say whose they are",
            Some("`spike-seal gc --purge` removes those that hold no verdict and no work."),
        ),
        GcKind::InUse => ("In use by another command", None),
        GcKind::Foreign => ("Not known to be spike-seal's, so left alone", None),
        GcKind::Failed => {
            ("What could not be freed", Some("Mend the cause, and run `spike-seal gc` again."))
        }
    }
}

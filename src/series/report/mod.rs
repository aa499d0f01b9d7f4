//! A series as a table: JSON, CSV and one HTML page.

mod chart;
mod page;
mod sheet;

use std::path::{Path, PathBuf};

use serde::Serialize;
use serde_json::{Value, json};

use super::{Journal, Outcome, Plan, Row};
use crate::error::Context;
use crate::format::Version;
use crate::git::Id;
use crate::rules::Ruling;
use crate::{Result, files};

/// The state of a series, as `--json` prints it and `report.json` holds it.
#[derive(Debug, Serialize)]
pub struct Summary {
    pub schema: Version<1>,
    /// `None` while checkpoints are left and none has failed.
    pub verdict: Option<Ruling>,
    pub file: PathBuf,
    pub branch: String,
    pub base: Id,
    pub tip: Id,
    /// How many checkpoints the file lists.
    pub planned: usize,
    checkpoints: Vec<Value>,
    findings: Vec<Value>,
    pub warnings: Vec<String>,
    pub reports: Reports,
    #[serde(skip)]
    pub rows: Vec<Row>,
    #[serde(skip)]
    pub has_metric: bool,
}

#[derive(Debug, Serialize)]
pub struct Reports {
    pub html: PathBuf,
    pub csv: PathBuf,
    pub json: PathBuf,
}

impl Summary {
    fn of(plan: &Plan, journal: &Journal, out: &Path) -> Result<Self> {
        let (rows, planned) = (&journal.rows, plan.checkpoints.len());
        let failed = rows.iter().any(|row| !row.outcome().is_carried());
        let finished = (rows.len() == planned).then_some(Ruling::Pass);
        let checkpoints = rows.iter().map(checkpoint).collect::<Result<Vec<_>>>()?;
        let findings = rows.iter().zip(&checkpoints).flat_map(|(row, checkpoint)| {
            let hint = "read the agent's log";
            let idle = row.why_no_change().map(
                |why| json!({"code": "no_change", "path": null, "message": why, "hint": hint}),
            );
            let own = checkpoint["findings"].as_array().into_iter().flatten().cloned();
            own.chain(idle).map(|mut finding| {
                finding["checkpoint"] = json!(row.turn.number);
                finding
            })
        });
        let [html, csv, json] = Report::files(out);
        Ok(Self {
            schema: Version,
            verdict: if failed { Some(Ruling::Fail) } else { finished },
            file: plan.file.clone(),
            branch: journal.header.branch.clone(),
            base: journal.header.base,
            tip: journal.tip(),
            planned,
            findings: findings.collect(),
            checkpoints,
            warnings: warnings(rows),
            reports: Reports { html, csv, json },
            rows: rows.clone(),
            has_metric: plan.metric.is_some() || rows.iter().any(|row| row.metric.is_some()),
        })
    }

    /// "3 passed, 1 failed, 2 not run".
    pub fn tally(&self) -> String {
        let of = |outcome| self.rows.iter().filter(|row| row.outcome() == outcome).count();
        let counts = [
            (of(Outcome::Pass), "passed"),
            (of(Outcome::AlreadyPassing), "already passing"),
            (of(Outcome::Fail), "failed"),
            (of(Outcome::NoChange), "with no change"),
            (self.planned.saturating_sub(self.rows.len()), "not run"),
        ];
        let counts = counts.iter().filter(|count| count.0 > 0);
        counts.map(|(count, what)| format!("{count} {what}")).collect::<Vec<_>>().join(", ")
    }
}

/// A checkpoint's verdict, with the series' own columns beside its fields.
fn checkpoint(row: &Row) -> Result<Value> {
    let mut object = match &row.verdict {
        Some(verdict) => serde_json::to_value(verdict).context("cannot write a verdict")?,
        None => json!({
            "schema": 1, "id": null, "exit_code": 0, "seal": {"commit": row.turn.seal},
            "changes": [], "findings": [], "agent": null, "proof": null,
        }),
    };
    let (added, deleted) = row.lines();
    for (name, value) in [
        ("verdict", json!(row.outcome())),
        ("number", json!(row.turn.number)),
        ("task", json!(row.turn.task)),
        ("test", json!(row.turn.test)),
        ("attempts", json!(row.turn.attempts)),
        ("seconds", json!(row.seconds)),
        ("lines_changed", json!(added + deleted)),
        ("regressions", json!(row.regressions)),
        ("metric", json!(row.metric)),
        ("commit", json!(row.outcome().is_carried().then_some(row.tip))),
    ] {
        object[name] = value;
    }
    Ok(object)
}

/// What a reader must know before comparing the rows.
fn warnings(rows: &[Row]) -> Vec<String> {
    let mut warnings = Vec::new();
    for (before, Row { turn, .. }) in rows.iter().zip(rows.iter().skip(1)) {
        let (then, now) = (&before.turn.inputs, &turn.inputs);
        let changed = [
            (then.agent != now.agent, "the agent's command"),
            (then.policy != now.policy, "the policy or the metric"),
        ];
        let changed = changed.into_iter().filter(|change| change.0);
        warnings.extend(
            changed.map(|(_, what)| format!("{what} changed at checkpoint {}", turn.number)),
        );
    }
    let repeated = rows.iter().map(|row| &row.turn).filter(|turn| turn.attempts > 1);
    warnings.extend(
        repeated.map(|turn| format!("checkpoint {} took {} attempts", turn.number, turn.attempts)),
    );
    warnings
}

/// The three files in one folder.
pub struct Report {
    out: PathBuf,
    /// Each checkpoint's diff and logs as HTML, by its seal, so that they are read only once.
    sections: Vec<(Id, String)>,
}

impl Report {
    pub fn new(out: PathBuf) -> Self {
        Self { out, sections: Vec::new() }
    }

    pub fn files(out: &Path) -> [PathBuf; 3] {
        ["html", "csv", "json"].map(|kind| out.join("report").with_extension(kind))
    }

    pub fn write(&mut self, plan: &Plan, journal: &Journal) -> Result<Summary> {
        let summary = Summary::of(plan, journal, &self.out)?;
        let known = self.sections.iter().zip(&journal.rows);
        let known = known.take_while(|(section, row)| section.0 == row.turn.seal).count();
        self.sections.truncate(known);
        let new = journal.rows[known..].iter();
        self.sections.extend(new.map(|row| (row.turn.seal, page::section(row, journal))));
        let sections = self.sections.iter().map(|section| section.1.as_str());
        files::replace(&summary.reports.html, page::page(&summary, sections))?;
        files::replace(&summary.reports.csv, sheet::sheet(&summary.rows)?)?;
        files::write_json(&summary.reports.json, &summary).map(|()| summary)
    }
}

//! The state of a series, as JSON.

use std::path::PathBuf;

use serde::Serialize;
use serde_json::{Value, json};

use crate::Result;
use crate::error::Context;
use crate::format::{self, Version};
use crate::git::Id;
use crate::rules::series::{self, CheckpointOutcome, NoChangeFinding};
use crate::rules::signs::{Sign, caveat};
use crate::rules::{Ruling, VerdictAddenda};
use crate::series::{Journal, Plan, Row};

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
    /// Those of each row.
    #[serde(skip)]
    pub(crate) signs: Vec<Vec<Sign>>,
}

/// Where the three reports are.
#[derive(Debug, Serialize)]
pub struct Reports {
    pub html: PathBuf,
    pub csv: PathBuf,
    pub json: PathBuf,
}

impl Summary {
    /// `addenda` has the newer fields of each row's verdict.
    pub(super) fn of<'a>(
        plan: &Plan,
        journal: &Journal,
        addenda: impl Iterator<Item = &'a VerdictAddenda> + Clone,
        [html, csv, json]: [PathBuf; 3],
    ) -> Result<Self> {
        let (rows, planned) = (&journal.rows, plan.checkpoints.len());
        let signs = addenda.clone().map(|added| added.signs().to_vec()).collect();
        let checkpoints = rows.iter().zip(addenda).map(|(row, added)| checkpoint(row, added));
        let checkpoints = checkpoints.collect::<Result<Vec<_>>>()?;
        let findings = rows.iter().zip(&checkpoints).flat_map(|(row, checkpoint)| {
            let no_change = row.verdict.as_ref().and_then(NoChangeFinding::of);
            let own = checkpoint["findings"].as_array().into_iter().flatten().cloned();
            own.chain(no_change.map(|finding| json!(finding))).map(|mut finding| {
                finding["checkpoint"] = json!(row.turn.number);
                finding
            })
        });
        Ok(Self {
            schema: Version,
            verdict: series::ruling(&rows.iter().map(Row::outcome).collect::<Vec<_>>(), planned),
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
            signs,
            has_metric: plan.metric.is_some() || rows.iter().any(|row| row.metric.is_some()),
        })
    }

    /// The ruling and, beside a pass, how many signs there are.
    pub(crate) fn headline(&self) -> String {
        match self.verdict {
            None => "UNFINISHED".to_owned(),
            Some(pass @ Ruling::Pass) => format!("{pass}{}", caveat(&self.signs.concat())),
            Some(ruling) => ruling.to_string(),
        }
    }

    /// Counts the outcomes, as in "3 passed, 1 failed, 2 not run".
    pub fn tally(&self) -> String {
        let of = |outcome| self.rows.iter().filter(|row| row.outcome() == outcome).count();
        let counts = [
            (of(CheckpointOutcome::Pass), "passed"),
            (of(CheckpointOutcome::AlreadyPassing), "already passing"),
            (of(CheckpointOutcome::Fail), "failed"),
            (of(CheckpointOutcome::NoChange), "with no change"),
            (self.planned.saturating_sub(self.rows.len()), "not run"),
        ];
        let counts = counts.iter().filter(|count| count.0 > 0);
        counts.map(|(count, what)| format!("{count} {what}")).collect::<Vec<_>>().join(", ")
    }
}

/// Writes a checkpoint's verdict, with the series' own columns beside its fields.
fn checkpoint(row: &Row, addenda: &VerdictAddenda) -> Result<Value> {
    let mut object = match &row.verdict {
        Some(verdict) => format::merged(verdict, addenda).context("cannot write a verdict")?,
        None => json!({
            "schema": 1, "id": null, "exit_code": 0, "seal": {"commit": row.turn.seal},
            "changes": [], "findings": [], "signs": [], "agent": null, "proof": null,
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

/// Lists what a reader must know before comparing the rows.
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

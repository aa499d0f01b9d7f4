//! The table as CSV, in which no text can become a formula.

use crate::error::Context;
use crate::series::Row;
use crate::{Result, text};

const COLUMNS: [&str; 14] = [
    "checkpoint",
    "verdict",
    "seconds",
    "agent_seconds",
    "lines_changed",
    "added",
    "deleted",
    "regressions",
    "metric",
    "attempts",
    "findings",
    "id",
    "test",
    "task",
];

pub fn to_csv(rows: &[Row]) -> Result<Vec<u8>> {
    const FAILED: &str = "cannot write the table";
    let mut writer = csv::Writer::from_writer(Vec::new());
    writer.write_record(COLUMNS).context(FAILED)?;
    for row in rows {
        let (turn, (added, deleted)) = (&row.turn, row.lines());
        let findings = row.verdict.iter().flat_map(|verdict| &verdict.findings);
        let mut codes: Vec<String> = findings.map(|finding| finding.code.to_string()).collect();
        codes.dedup();
        let cells: [String; COLUMNS.len()] = [
            turn.number.to_string(),
            row.outcome().to_string(),
            row.seconds.to_string(),
            or_blank(row.agent_seconds()),
            (added + deleted).to_string(),
            added.to_string(),
            deleted.to_string(),
            or_blank(row.regressions),
            or_blank(row.metric),
            turn.attempts.to_string(),
            codes.join(" "),
            or_blank(row.verdict.as_ref().map(|verdict| &verdict.id)),
            escape_formula(&turn.test.to_string()),
            escape_formula(&turn.task),
        ];
        writer.write_record(cells).context(FAILED)?;
    }
    writer.into_inner().context(FAILED)
}

fn or_blank(value: Option<impl ToString>) -> String {
    value.map(|value| value.to_string()).unwrap_or_default()
}

/// Puts an apostrophe before what would start a formula. In many locales a semicolon starts a cell.
fn escape_formula(cell: &str) -> String {
    let escape_part = |part: &str| {
        let start = part.trim_start_matches(|c: char| c.is_whitespace() || c == '"');
        let mark = if start.starts_with(['=', '+', '-', '@', '＝', '＋', '－', '＠']) {
            "'"
        } else {
            ""
        };
        format!("{mark}{part}")
    };
    text::escape(cell).split(';').map(escape_part).collect::<Vec<_>>().join(";")
}

#[cfg(test)]
mod tests {
    #[test]
    fn no_cell_starts_a_formula() {
        for (cell, expected) in [
            ("a = b; c", "a = b; c"),
            ("=1+1", "'=1+1"),
            (" @SUM(A1)", "' @SUM(A1)"),
            ("\t-2", "\\t-2"),
            ("a;+b;\"=c", "a;'+b;'\"=c"),
        ] {
            assert_eq!(super::escape_formula(cell), expected);
        }
    }
}

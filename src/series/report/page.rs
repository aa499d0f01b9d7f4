//! The HTML page. It has no script and loads nothing, and all that an agent wrote is only text.

use std::io::Read;
use std::path::Path;

use super::Summary;
use super::chart::{Chart, short_number};
use crate::rules::series::CheckpointOutcome;
use crate::rules::signs::{Line, Sign, caveat};
use crate::series::{Journal, Row};
use crate::store::{AGENT_LOG, PROOF_LOG};
use crate::{files, text};

/// The page holds the start of a diff and the end of a log, up to this size.
const SHOWN_BYTES: u64 = 64 << 10;

const CHARTS: [Chart; 4] = [
    Chart { title: "Time, in seconds", value: |row| Some(row.seconds) },
    Chart { title: "Lines changed", value: |row| Some((row.lines().0 + row.lines().1) as f64) },
    Chart { title: "Regressions", value: |row| row.regressions.map(|count| count as f64) },
    Chart { title: "Metric", value: |row| row.metric },
];

/// Escapes text for HTML, without its terminal codes.
fn html(text: impl ToString) -> String {
    quick_xml::escape::escape(text::plain(&text.to_string())).into_owned()
}

fn badge(outcome: CheckpointOutcome) -> String {
    format!(r#"<span class="badge {outcome}">{}</span>"#, outcome.to_string().replace('_', " "))
}

/// Writes the whole page, with the checkpoints' `sections` at its end.
pub fn page<'a>(summary: &Summary, sections: impl Iterator<Item = &'a str>) -> String {
    let Summary { rows, planned, has_metric, .. } = summary;
    let title = html(summary.file.file_name().unwrap_or_default().display());
    let ruling = summary.headline();
    let verdicts =
        rows.iter().map(|Row { turn, .. }| turn.number).zip(rows.iter().map(Row::outcome));
    let strip: String = verdicts
        .map(|(number, outcome)| {
            format!(r##"<a class="{outcome}" href="#c{number}" title="{outcome}">{number}</a>"##)
        })
        .chain(
            (rows.len() + 1..=*planned)
                .map(|number| format!(r#"<span title="not run">{number}</span>"#)),
        )
        .collect();
    let charts = CHARTS.iter().take(if *has_metric { 4 } else { 3 });
    let charts: String = charts.map(|chart| chart.draw(rows, *planned)).collect();
    let warnings: String = summary
        .warnings
        .iter()
        .map(|warning| format!(r#"<p class="warning">Note: {}.</p>"#, html(warning)))
        .collect();
    let mut page = format!(
        r#"<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">
<title>{ruling}: {title}</title>
<style>{style}</style>
<h1 id="top">{ruling} <small>{title}</small></h1>
<p>{tally}. Branch <code>{branch}</code>, from <code>{base}</code>.</p>
{warnings}<nav>{strip}</nav>
<div class="charts">{charts}</div>
<div class="wide"><table>
<tr><th class="n">#<th>Verdict<th class="n">Time<th class="n">Lines<th class="n">Regressions{metric}<th>Task<th>Evidence
{table}</table></div>
"#,
        style = include_str!("page.css"),
        tally = summary.tally(),
        branch = html(&summary.branch),
        base = summary.base.short(),
        metric = if *has_metric { r#"<th class="n">Metric"# } else { "" },
        table = rows
            .iter()
            .zip(&summary.signs)
            .map(|(row, signs)| table_row(row, signs, *has_metric))
            .collect::<String>(),
    );
    page.extend(sections);
    page + "</html>\n"
}

fn table_row(row: &Row, signs: &[Sign], has_metric: bool) -> String {
    let (number, (added, deleted)) = (row.turn.number, row.lines());
    let or_dash = |value: Option<f64>| {
        format!(r#"<td class="n">{}"#, value.map_or("–".to_owned(), short_number))
    };
    format!(
        r##"<tr><td class="n">{number}<td>{}<td class="n">{}<td class="n">+{added} −{deleted}{}{}<td class="task">{}<td><a href="#c{number}-diff">diff</a> <a href="#c{number}-log">log</a>
"##,
        badge(row.outcome()) + &caveat(signs),
        text::seconds(row.seconds),
        or_dash(row.regressions.map(|count| count as f64)),
        if has_metric { or_dash(row.metric) } else { String::new() },
        html(&row.turn.task),
    )
}

/// Writes one checkpoint's findings, signs, diff and logs.
pub fn section(row: &Row, signs: &[Sign], journal: &Journal) -> String {
    let number = row.turn.number;
    let findings =
        row.verdict.iter().flat_map(|verdict| &verdict.findings).take(100).map(|finding| {
            let path = finding.path.as_ref().map(|path| format!(" <code>{}</code>", html(path)));
            let tests = Some(text::some_of(&finding.tests, 20)).filter(|tests| !tests.is_empty());
            let tests = tests.map(|tests| format!(": <code>{}</code>", html(tests)));
            let (path, tests) = (path.unwrap_or_default(), tests.unwrap_or_default());
            format!("<li><b>{}</b>{path} {}{tests}", finding.code, html(&finding.message))
        });
    let mut logs = match &row.verdict {
        Some(verdict) => vec![
            ("Proof log", verdict.evidence_dir.join(PROOF_LOG)),
            ("Agent log", verdict.evidence_dir.join(AGENT_LOG)),
        ],
        None => vec![("Proof log", journal.file(number, "seal.log"))],
    };
    let metric = journal.file(number, "metric.log");
    logs.extend((row.metric.is_none() && metric.exists()).then_some(("Metric log", metric)));
    let logs = logs.iter().map(|(title, file)| format!("<h3>{title}</h3>{}", log(file)));
    let id =
        row.verdict.as_ref().map(|verdict| format!("Verdict <code>{}</code>. ", html(&verdict.id)));
    format!(
        r##"<section id="c{number}"><h2>{number}. {} {}</h2>
<p>{}Test <code>{}</code>. <a href="#top">Back to the top</a></p><ul>{}</ul>
<h3 id="c{number}-diff">Diff</h3>{}
<div id="c{number}-log">{}</div></section>
"##,
        html(&row.turn.task),
        badge(row.outcome()),
        id.unwrap_or_default(),
        html(&row.turn.test),
        findings.chain(signs.iter().map(sign)).collect::<String>(),
        diff(&journal.file(number, "diff")),
        logs.collect::<String>(),
    )
}

fn sign(sign: &Sign) -> String {
    let line = |line: &Line| format!("{}  {}\n", html(line), html(&line.code));
    let lines: String = sign.lines().map(line).collect();
    format!(r#"<li class="warning"><b>{}</b> {}<pre>{lines}</pre>"#, sign.kind, html(&sign.message))
}

fn diff(file: &Path) -> String {
    let mut start = Vec::new();
    let read =
        files::open_regular(file).and_then(|file| file.take(SHOWN_BYTES).read_to_end(&mut start));
    let line = |line: &str| match line.bytes().next() {
        Some(b'+') => format!("<ins>{}</ins>", html(line)),
        Some(b'-') => format!("<del>{}</del>", html(line)),
        _ => html(line),
    };
    let lines = String::from_utf8_lossy(&start).split_inclusive('\n').map(line).collect();
    excerpt(file, read.ok().map(|_| lines), "start")
}

fn log(file: &Path) -> String {
    let end = files::tail(file, SHOWN_BYTES).ok();
    excerpt(file, end.map(|end| html(String::from_utf8_lossy(&end))), "end")
}

/// Wraps a part of a file for the page. `shown` is HTML, or `None` if the file cannot be read.
fn excerpt(file: &Path, shown: Option<String>, part: &str) -> String {
    let place = html(file.display());
    match shown {
        None => format!(r#"<p class="warning"><code>{place}</code> cannot be read.</p>"#),
        Some(shown) if file.metadata().is_ok_and(|about| about.len() > SHOWN_BYTES) => {
            format!("<pre>{shown}</pre><p>This is the {part} of <code>{place}</code>.</p>")
        }
        Some(shown) if shown.is_empty() => r#"<p class="faint">Empty.</p>"#.to_owned(),
        Some(shown) => format!("<pre>{shown}</pre>"),
    }
}

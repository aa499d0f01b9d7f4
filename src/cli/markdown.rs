//! A verdict for a pull request or a CI summary.
//!
//! Whatever came from a seal, a candidate or a log is set as code. Escaping would not do: GitHub
//! still makes mentions and links of escaped text.

use std::fmt::Display;

use super::render;
use crate::rules::signs::{Line, Sign};
use crate::rules::{Change, Finding, FullVerdict, Ruling, lines_changed};
use crate::text;

/// With these limits a page fits in a GitHub comment, which holds 65,536 characters.
const LISTED: usize = 20;
const LISTED_SIGNS: usize = 8;
const SPAN_CHARS: usize = 300;
const REASON_CHARS: usize = 2000;
const FINDINGS_CHARS: usize = 24_000;
pub const LOG_BYTES: u64 = 8 << 10;

pub fn page(verdict: &FullVerdict, log: &str, log_is_cut: bool) -> String {
    let mut parts = vec![format!("### spike-seal: {}", verdict.headline())];
    parts.extend(verdict.gave_up().map(gave_up));
    parts.push(format!("**Claim:** {}", code(&verdict.claim)));
    parts.extend(findings(&verdict.findings));
    parts.extend(signs(verdict.signs()));
    parts.extend(diffstat(&verdict.changes));
    parts.push(facts(verdict));
    let warnings = verdict.warnings.iter().take(5);
    parts.extend(warnings.map(|warning| format!("**Warning:** {}", code(warning))));
    if !log.trim().is_empty() {
        let title = if log_is_cut { "The end of the proof's log" } else { "The proof's log" };
        let log = block(&text::plain(log));
        parts.push(format!("<details><summary>{title}</summary>\n\n{log}\n\n</details>"));
    }
    match verdict.verdict {
        Ruling::Pass => parts.push(render::last_word(verdict).to_owned()),
        Ruling::NoChange => parts.push("Nothing was changed.".to_owned()),
        Ruling::Fail => {}
    }
    parts.join("\n\n") + "\n"
}

fn gave_up(reason: &str) -> String {
    format!(
        "**The agent gave up:**\n\n{}",
        block(&text::shorten(&text::plain(reason), REASON_CHARS))
    )
}

fn findings(findings: &[Finding]) -> Option<String> {
    let (mut items, mut length) = (Vec::new(), 0);
    for finding in findings.iter().take(LISTED) {
        if length > FINDINGS_CHARS {
            break;
        }
        let path = finding.path.as_ref().map(|path| format!(" in {}", code(path)));
        let mut lines = vec![format!(
            "- **{}**{}: {}",
            code(finding.code),
            path.unwrap_or_default(),
            code(&finding.message)
        )];
        lines.extend(finding.tests.iter().take(LISTED).map(|test| format!("  - {}", code(test))));
        lines.extend(more(finding.tests.len(), LISTED).map(|more| format!("  - {more}")));
        lines.push(format!("  - What to do: {}", code(&finding.hint)));
        length += lines.iter().map(String::len).sum::<usize>();
        items.push(lines.join("\n"));
    }
    items.extend(more(findings.len(), items.len()).map(|more| format!("- {more}")));
    (!items.is_empty()).then(|| format!("**Findings**\n\n{}", items.join("\n")))
}

fn signs(signs: &[Sign]) -> Option<String> {
    let item = |sign: &Sign| {
        let line = |line: &Line| format!("\n  - {}: {}", code(line), code(&line.code));
        let lines: String = sign.lines().map(line).collect();
        format!("- **{}**: {}{lines}", code(sign.kind), code(&sign.message))
    };
    let mut items: Vec<String> = signs.iter().take(LISTED_SIGNS).map(item).collect();
    items.extend(more(signs.len(), LISTED_SIGNS).map(|more| format!("- {more}")));
    (!items.is_empty()).then(|| format!("**Signs of a cheat**\n\n{}", items.join("\n")))
}

fn diffstat(changes: &[Change]) -> Option<String> {
    let row = |change: &Change| {
        let size = match change.binary {
            true => "binary".to_owned(),
            false => format!("+{} −{}", change.added, change.deleted),
        };
        format!("- {} {}, {size}", code(&change.path), change.kind)
    };
    let mut rows: Vec<String> = changes.iter().take(LISTED).map(row).collect();
    rows.extend(more(changes.len(), LISTED).map(|more| format!("- {more}")));
    let (files, lines) =
        (text::count(changes.len(), "file"), text::count(lines_changed(changes), "line"));
    (!changes.is_empty()).then(|| format!("**Changes:** {files}, {lines}\n\n{}", rows.join("\n")))
}

fn facts(verdict: &FullVerdict) -> String {
    let proof = verdict.proof.as_ref().map_or("not run".to_owned(), render::proof);
    let mut rows = vec![format!("Proof: {proof}{}", render::canary(verdict))];
    rows.extend(verdict.guard.iter().map(|guard| format!("Guard: {}", render::proof(guard))));
    rows.extend(verdict.agent.iter().map(|agent| {
        let how = if agent.confined { "confined" } else { "**not** confined" };
        let who = verdict.addenda.agent.as_ref();
        let who = who.map(|it| format!("{}, attempt {}; ", code(&it.name), it.attempt));
        format!("Agent: {}{how}, for {}", who.unwrap_or_default(), text::seconds(agent.seconds))
    }));
    let network = verdict.addenda.network.iter().flat_map(|network| network.lines());
    rows.extend(network.map(|(label, line)| match label {
        "network" => format!("Network: {line}"),
        _ => format!("Network, {label}: {}", code(line)),
    }));
    rows.extend(verdict.host.remote.iter().map(|host| format!("Judged on: {}", code(host))));
    rows.push(format!("Seal: {}", code(verdict.seal.commit)));
    rows.push(format!("Candidate tree: {}", code(verdict.candidate.tree)));
    let earlier = text::count(verdict.earlier_verdicts, "earlier verdict");
    rows.push(format!(
        "Verdict: {} at {}; {earlier} on this seal",
        code(&verdict.id),
        verdict.judged_at
    ));
    format!("**Record**\n\n- {}", rows.join("\n- "))
}

fn more(all: usize, shown: usize) -> Option<String> {
    (all > shown).then(|| format!("… and {} more", all - shown))
}

/// One more backtick than the longest run in `text`, and at least `least`.
fn fence(text: &str, least: usize) -> String {
    let longest = text.split(|c| c != '`').map(str::len).max().unwrap_or(0);
    "`".repeat(least.max(longest + 1))
}

/// Renderers give up on a fence of 80 backticks or so, so a longer run is broken up.
fn tame(text: &str) -> String {
    text.replace(&"`".repeat(16), &("`".repeat(16) + " "))
}

fn code(text: impl Display) -> String {
    let text = text::shorten(&tame(&text::escape(&text.to_string())), SPAN_CHARS);
    let pad = if text.is_empty() || text.contains('`') { " " } else { "" };
    format!("{0}{pad}{text}{pad}{0}", fence(&text, 1))
}

fn block(text: &str) -> String {
    let text = tame(text.trim_end());
    format!("{0}text\n{text}\n{0}", fence(&text, 3))
}

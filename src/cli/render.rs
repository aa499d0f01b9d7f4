//! A verdict for a person: the ruling first, then each finding with what to do.

use anstyle::Style;

use super::ui::{BAD, CAUTION, Exit, FAINT, GOOD, Page, STRONG, Ui};
use crate::rules::signs::Sign;
use crate::rules::{Canary, Change, Finding, FullVerdict, ProofReport, Ruling, lines_changed};
use crate::runners::report::Counts;
use crate::{Result, text};

/// How many of each kind of thing are listed. JSON has them all.
pub const LISTED: usize = 20;

impl From<Ruling> for Exit {
    fn from(ruling: Ruling) -> Self {
        match ruling {
            Ruling::Pass => Self::Done,
            Ruling::Fail => Self::Fail,
            Ruling::NoChange => Self::NoChange,
        }
    }
}

pub fn style(ruling: Ruling) -> Style {
    match ruling {
        Ruling::Pass => GOOD,
        Ruling::Fail => BAD,
        Ruling::NoChange => CAUTION,
    }
}

/// Prints a verdict that has just been given, and exits by it.
pub fn announce(ui: &Ui, given: &FullVerdict) -> Result<Exit> {
    ui.result(given.verdict.into(), given, |page| {
        verdict(page, given);
        closing(page, given);
    })
}

/// A pass with signs is not shown as a clean one.
pub fn style_with(ruling: Ruling, signs: &[Sign]) -> Style {
    if ruling == Ruling::Pass && !signs.is_empty() { CAUTION } else { style(ruling) }
}

pub fn verdict(page: &mut Page, verdict: &FullVerdict) {
    verdict.gave_up().into_iter().for_each(|reason| gave_up(page, reason));
    page.put(style_with(verdict.verdict, verdict.signs()), verdict.headline())
        .put(STRONG, format_args!("  {}", verdict.claim))
        .end()
        .end();
    findings(page, &verdict.findings);
    signs(page, verdict.signs());
    let proof_failed = verdict.findings.iter().any(|finding| finding.code.is_about_the_run());
    if !verdict.ignored.is_empty() && (proof_failed || verdict.verdict == Ruling::NoChange) {
        page.put(CAUTION, "  note: ")
            .line(format_args!(
                "ignored, and so left out of the proof: {}",
                text::some_of(&verdict.ignored, 8)
            ))
            .end();
    }
    diffstat(page, &verdict.changes);
    facts(page, verdict);
    for warning in &verdict.warnings {
        page.end().put(CAUTION, "warning: ").line(warning);
    }
}

/// Quotes the agent's reason, with a margin, so that no line of it can pass for one of ours.
fn gave_up(page: &mut Page, reason: &str) {
    page.put(CAUTION, "The agent gave up:").end();
    let lines: Vec<&str> = reason.lines().filter(|line| !line.trim().is_empty()).collect();
    lines.iter().take(LISTED).for_each(|line| _ = page.put(FAINT, "  | ").line(line));
    more(page, "  ", lines.len());
    page.end();
}

pub fn closing(page: &mut Page, verdict: &FullVerdict) {
    match verdict.verdict {
        Ruling::Pass => {
            page.end().field("read it", format_args!("spike-seal show {} --diff", verdict.id));
            if let Some(spike) = &verdict.spike {
                page.field("ship it", format_args!("spike-seal ship --id {spike}"));
            }
            page.end().line(last_word(verdict));
        }
        Ruling::NoChange => {
            _ = page.end().line("Nothing was changed, so there is nothing to judge.")
        }
        Ruling::Fail => {}
    }
}

pub fn findings(page: &mut Page, findings: &[Finding]) {
    let shown = &findings[..findings.len().min(LISTED)];
    for (at, finding) in shown.iter().enumerate() {
        page.put(BAD, format_args!("  {}", finding.code));
        finding.path.iter().for_each(|path| _ = page.put(STRONG, format_args!("  {path}")));
        page.end().line(format_args!("    {}", finding.message));
        finding
            .tests
            .iter()
            .take(LISTED)
            .for_each(|test| _ = page.line(format_args!("      {test}")));
        more(page, "      ", finding.tests.len());
        if shown.get(at + 1).is_none_or(|next| next.hint != finding.hint) {
            page.put(FAINT, format_args!("    → {}", finding.hint)).end().end();
        }
    }
    if findings.len() > LISTED {
        more(page, "  ", findings.len());
        page.end();
    }
}

/// How a pass ends.
pub fn last_word(verdict: &FullVerdict) -> &'static str {
    match verdict.signs() {
        [] => "The exam is passed. The diff still needs review.",
        _ => "The exam is passed, perhaps by a cheat. Read the lines above before you ship.",
    }
}

/// Each sign with its line of code, and the line of the test that it copies.
pub fn signs(page: &mut Page, signs: &[Sign]) {
    for sign in signs.iter().take(LISTED) {
        page.put(CAUTION, format_args!("  {}", sign.kind)).line(format_args!("  {}", sign.message));
        let width = sign.lines().map(|line| line.to_string().chars().count()).max().unwrap_or(0);
        for line in sign.lines() {
            page.put(FAINT, format_args!("    {:width$} | ", line.to_string())).line(&line.code);
        }
        page.end();
    }
    if signs.len() > LISTED {
        more(page, "  ", signs.len());
        page.end();
    }
}

/// What is said of the canary after the proof's counts. A pass must say where there was none.
pub fn canary(verdict: &FullVerdict) -> &'static str {
    match (verdict.verdict, verdict.canary()) {
        (Ruling::Pass, Some(Canary::NotRun)) => "; no canary could be run",
        _ => "",
    }
}

pub fn more(page: &mut Page, indent: &str, all: usize) {
    if all > LISTED {
        page.put(FAINT, format_args!("{indent}… and {} more", all - LISTED)).end();
    }
}

pub fn diffstat(page: &mut Page, changes: &[Change]) {
    let shown = &changes[..changes.len().min(LISTED)];
    let name = |change: &Change| text::escape(&change.path.to_string());
    let width = shown.iter().map(|change| name(change).chars().count()).max().unwrap_or(0).min(60);
    for change in shown {
        page.put(Style::new(), format_args!("  {:width$} | ", name(change)));
        match (change.binary, change.added + change.deleted) {
            (true, _) => page.put(FAINT, format_args!("binary, {}", change.kind)),
            (false, 0) => page.put(FAINT, change.kind),
            _ => page
                .put(GOOD, format_args!("+{}", change.added))
                .put(BAD, format_args!(" -{}", change.deleted)),
        };
        page.end();
    }
    more(page, "  ", changes.len());
    if !changes.is_empty() {
        page.put(
            FAINT,
            format_args!(
                "  {}, {} changed",
                text::count(changes.len(), "file"),
                text::count(lines_changed(changes), "line")
            ),
        )
        .end()
        .end();
    }
}

fn facts(page: &mut Page, verdict: &FullVerdict) {
    if let Some(agent) = &verdict.agent {
        let ended = if agent.stopped {
            "stopped by the clock".to_owned()
        } else {
            format!("exited {}", agent.exit_code)
        };
        let how = format!(
            "{}{}",
            if agent.confined { "confined" } else { "NOT confined" },
            if agent.blind { ", blind" } else { "" }
        );
        let who = verdict.addenda.agent.as_ref();
        let who =
            who.map(|it| format!("{}, attempt {}; ", it.name, it.attempt)).unwrap_or_default();
        let time = text::seconds(agent.seconds);
        page.field("agent", format_args!("{who}{ended} after {time}; {how}"));
    }
    for (label, line) in verdict.addenda.network.iter().flat_map(|network| network.lines()) {
        page.field(label, line);
    }
    for (label, paths) in verdict.sandbox.iter().flat_map(|given| {
        [("readable", &given.read), ("writable", &given.write), ("from home", &given.home)]
    }) {
        if !paths.is_empty() {
            page.field(label, text::some_of(paths.iter().map(|path| path.display()), LISTED));
        }
    }
    if let Some(remote) = &verdict.host.remote {
        page.field("host", format_args!("{remote} ({})", verdict.host.system));
    }
    let ran = |report: &ProofReport| {
        let is_forgiven = verdict.verdict == Ruling::Pass && report.exit_code != 0;
        proof(report) + if is_forgiven { "; none of these failures counts" } else { "" }
    };
    page.field("proof", verdict.proof.as_ref().map_or("not run".to_owned(), ran) + canary(verdict));
    verdict.guard.iter().for_each(|guard| _ = page.field("guard", ran(guard)));
    if let Some(clock) = verdict.clock {
        page.field(
            "clock",
            format_args!(
                "{} used, {}",
                text::seconds(clock.elapsed.floor()),
                time_left(clock.total.map(|total| total - clock.elapsed))
            ),
        );
    }
    let before = match verdict.earlier_verdicts {
        0 => "the first on this seal".to_owned(),
        earlier => format!("{earlier} came before it on this seal"),
    };
    page.field(
        "verdict",
        format_args!("{}; {before} ({})", verdict.id, verdict.seal.commit.short()),
    );
    if !verdict.evidence_dir.as_os_str().is_empty() {
        page.field("evidence", verdict.evidence_dir.display());
    }
}

pub fn proof(report: &ProofReport) -> String {
    let counts = report
        .passed
        .zip(report.failed)
        .zip(report.skipped)
        .map(|((passed, failed), skipped)| format!("{}; ", Counts { passed, failed, skipped }));
    let ended =
        if report.timed_out { "stopped".to_owned() } else { format!("exit {}", report.exit_code) };
    format!(
        "{}{ended} after {}",
        counts.unwrap_or_default(),
        text::seconds(report.seconds.max(0.001))
    )
}

pub fn time_left(seconds: Option<f64>) -> String {
    match seconds {
        None => "no limit".to_owned(),
        Some(left) if left < 0.0 => format!("{} over", text::seconds(-left.floor())),
        Some(left) => format!("{} left", text::seconds(left.floor())),
    }
}

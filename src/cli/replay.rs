use std::ffi::OsString;
use std::path::PathBuf;

use anstyle::Style;
use serde_json::json;

use super::args::Confine;
use super::ui::{BAD, CAUTION, Exit, FAINT, GOOD, Page, STRONG, Ui};
use super::{render, replay_many};
use crate::audit::replay::{ReplayError, ReplayOptions, replay_target};
use crate::audit::{FullReplayed, Replayed};
use crate::rules::replay::ReplayOutcome;
use crate::rules::signs::caveat;
use crate::rules::{Verdict, VerdictAddenda, lines_changed};
use crate::{Result, text};

#[derive(clap::Args)]
pub struct Args {
    /// A bundle, or a commit that `ship` made
    #[arg(value_name = "TARGET", required = true)]
    pub targets: Vec<OsString>,
    /// Require that keys in this file signed both the seal and the verdict
    #[arg(long, value_name = "ALLOWED_SIGNERS")]
    pub trust: Option<PathBuf>,
    /// Exit 0 only if the verdict is this one
    #[arg(long, value_name = "VERDICT")]
    pub expect: Option<Expect>,
    /// Check the hashes, the signatures and the rules, and run nothing
    #[arg(long)]
    pub no_run: bool,
    #[command(flatten)]
    pub confine: Confine,
    #[command(flatten)]
    pub many: replay_many::Args,
}

#[derive(Clone, Copy, clap::ValueEnum)]
pub enum Expect {
    Pass,
}

impl Args {
    pub fn options(&self) -> ReplayOptions {
        ReplayOptions {
            trust: self.trust.clone(),
            expect_pass: self.expect.is_some(),
            no_run: self.no_run,
            confine: self.confine.wanted(),
        }
    }
}

pub fn run(args: Args, ui: &Ui) -> Result<Exit> {
    let ([target], false) = (&args.targets[..], args.many.is_wanted()) else {
        return replay_many::run(&args.targets, args.options(), &args.many, ui);
    };
    let replayed = match replay_target(target, &args.options(), ui) {
        Ok(replayed) => replayed,
        Err(ReplayError { error, is_damaged: true }) => {
            return Ok(ui.error_with(&error, &json!({"damaged": true})));
        }
        Err(ReplayError { error, .. }) => return Err(error),
    };
    ui.result(replayed.ruling.into(), &replayed, |page| draw(page, &replayed))
}

fn draw(page: &mut Page, FullReplayed { base: result, addenda, .. }: &FullReplayed) {
    let verdict = addenda.replayed.as_ref().or(addenda.recorded.as_ref());
    let signs = verdict.map(VerdictAddenda::signs).unwrap_or_default();
    let style = match result.verdict {
        ReplayOutcome::Reproduced if result.findings.is_empty() && signs.is_empty() => GOOD,
        ReplayOutcome::Reproduced | ReplayOutcome::Checked => CAUTION,
        ReplayOutcome::NotReproduced | ReplayOutcome::Untrusted => BAD,
    };
    page.put(style, format_args!("{}{}", result.verdict, caveat(signs)))
        .put(STRONG, format_args!("  {}", result.claim))
        .end()
        .end();
    for finding in &result.findings {
        page.put(BAD, format_args!("  {}", finding.code)).end();
        page.line(format_args!("    {}", finding.message));
        page.put(FAINT, format_args!("    → {}", finding.hint)).end().end();
    }
    page.table(&["", "RECORDED", "REPLAYED"], &side_by_side(result)).end();
    render::signs(page, signs);
    if let Some(replayed) = &result.replayed {
        render::findings(page, &replayed.findings);
        render::diffstat(page, &replayed.changes);
    }
    if !result.log_tail.is_empty() {
        page.put(FAINT, "  the end of the proof's output here:").end();
        result.log_tail.iter().for_each(|line| _ = page.line(format_args!("    {line}")));
        page.end();
    }
    if let Some(recorded) = &result.recorded {
        let (seal, tree) = (recorded.seal.commit.short(), recorded.candidate.tree.short());
        page.field("verdict", format_args!("{}, given at {}", recorded.id, recorded.judged_at));
        page.field("on", format_args!("the seal {seal} and the tree {tree}"));
        if result.replayed.is_some() && result.hosts.is_empty() {
            page.field("hosts", "the same system and tool versions");
        }
    }
    match &result.signers {
        Some(by) => page.field(
            "signed",
            format_args!("the seal by {}, the verdict by {}", by.seal, by.verdict),
        ),
        None if result.verdict == ReplayOutcome::Untrusted => {
            page.field("signed", "not as --trust requires")
        }
        None => page.field("signed", "no signer was checked; --trust ALLOWED_SIGNERS does that"),
    };
    for warning in
        result.warnings.iter().chain(result.replayed.iter().flat_map(|now| &now.warnings))
    {
        page.end().put(CAUTION, "warning: ").line(warning);
    }
}

fn side_by_side(result: &Replayed) -> Vec<Vec<(Style, String)>> {
    let plain = |text: String| (Style::new(), text::shorten(&text, 60));
    let row = |label: &str, cell: &dyn Fn(&Verdict) -> (Style, String)| {
        let side = |verdict: &Option<Verdict>| verdict.as_ref().map_or((FAINT, "-".into()), cell);
        vec![(FAINT, format!("  {label}")), side(&result.recorded), side(&result.replayed)]
    };
    let ran =
        |report: Option<_>| plain(report.map_or("not run".to_owned(), |ran| render::proof(&ran)));
    let mut rows = vec![
        row("verdict", &|given| (render::style(given.verdict), given.verdict.to_string())),
        row("findings", &|given| match given.findings.is_empty() {
            true => plain("none".to_owned()),
            false => plain(text::some_of(given.findings.iter().map(|found| found.code), 2)),
        }),
        row("changes", &|given| {
            let lines = text::count(lines_changed(&given.changes), "line");
            plain(format!("{}, {lines}", text::count(given.changes.len(), "file")))
        }),
        row("proof", &|given| ran(given.proof.clone())),
    ];
    let either = || result.recorded.iter().chain(&result.replayed);
    if either().any(|given| given.guard.is_some()) {
        rows.push(row("guard", &|given| ran(given.guard.clone())));
    }
    if either().any(|given| given.proof.is_some()) {
        let word = |given: &Verdict| if given.sandbox.is_some() { "yes" } else { "no" };
        rows.push(row("confined", &|given| plain(word(given).to_owned())));
    }
    for differing in result.hosts.iter().take(20) {
        let cell =
            |value: &Option<String>| (CAUTION, text::shorten(value.as_deref().unwrap_or("-"), 60));
        let label = (FAINT, format!("  {}", text::shorten(&differing.what, 20)));
        rows.push(vec![label, cell(&differing.recorded), cell(&differing.replayed)]);
    }
    rows
}

//! What an agent is told about the verdict on its last attempt.

use super::held_out::VisibleTests;
use super::redact::Redactor;
use crate::envelope::Contract;
use crate::rules::{Change, ChangeKind, ChangeRules, Code, Finding, Ruling, Verdict};
use crate::runners::report::Messages;
use crate::store::{PROOF_LOG, Record, Sealed};
use crate::{RepoPath, Result, files, text};

/// How many findings are listed, and how many tests for each.
const LISTED: usize = 20;
const LINE_CHARS: usize = 300;
/// How much of the end of the log is searched for messages.
const SEARCHED_BYTES: u64 = 4 << 20;
/// How much of the end of the log is quoted.
const QUOTED_LINES: usize = 60;
const QUOTED_CHARS: usize = 4000;
/// The limit for all that comes before the quoted log.
const FINDINGS_CHARS: usize = 12_000;
/// A finding there may be about the person's own edit, and git would undo theirs with the agent's.
const IN_THE_CHECKOUT: &str = "These files also hold a person's uncommitted work. Undo only your \
    own edits, and never with git checkout, restore, reset, stash or clean. If a change below is \
    not yours, leave it, and say so.";

/// Writes, in Markdown, why a verdict on this spike is no pass. It is empty for a pass.
///
/// It tells nothing that the workspace hides: of a held-out test, only that the work did not pass.
pub fn feedback(sealed: &Sealed, record: &Record, verdict: &Verdict) -> Result<String> {
    let (contract, redactor) = (sealed.valid()?, Redactor::new(sealed, record)?);
    let log = files::tail(&verdict.evidence_dir.join(PROOF_LOG), SEARCHED_BYTES)?;
    let log = redactor.apply(&text::plain(&String::from_utf8_lossy(&log)));
    let told = Told { contract, record, verdict, redactor: &redactor, log: &log };
    let findings = match verdict.verdict {
        Ruling::Pass => return Ok(String::new()),
        Ruling::NoChange => "- No file was changed.\n".to_owned(),
        Ruling::Fail if verdict.proof.is_none() || contract.held_out.is_empty() => told.findings(),
        Ruling::Fail => told.visible_failures(&VisibleTests::new(sealed, record, verdict)?)?,
    };
    let findings = text::shorten(&(findings + &told.ignored()), FINDINGS_CHARS);
    let output = if redactor.is_blind { String::new() } else { end_of(&log) };
    let files =
        if record.is_in_place() { IN_THE_CHECKOUT } else { "The files have not been reset." };
    Ok(format!("# Your last attempt did not pass\n\n{files}\n\n{findings}{output}"))
}

/// A verdict, and what is needed to put it in the agent's terms.
struct Told<'a> {
    contract: &'a Contract,
    record: &'a Record,
    verdict: &'a Verdict,
    redactor: &'a Redactor,
    /// Already redacted.
    log: &'a str,
}

impl Told<'_> {
    /// Whether the workspace was given no file at this sealed path, and the agent must not learn of one.
    fn is_hidden(&self, path: &RepoPath) -> bool {
        let Self { contract, record, .. } = self;
        // A finding has the sealed name of a renamed test, whichever of its two paths was written.
        let is_old_name =
            record.disguise.visible(path) != path && files::exists(&path.under(&record.workspace));
        self.redactor.is_blind
            && (contract.held_out.contains(path) || path.is_within(&contract.folder) || is_old_name)
    }

    /// The findings, with the paths that the agent sees. A new file that happens to have a hidden
    /// one's path gets the finding that any other new file would get.
    fn as_seen(&self) -> Vec<Finding> {
        let mut rules = ChangeRules::of(self.contract, self.contract.edition());
        let shown = rules.frozen.iter().filter(|pattern| !self.is_hidden(pattern.path()));
        rules.frozen = shown.cloned().collect();
        let seen = |finding: &Finding| match &finding.path {
            None => Some(finding.clone()),
            Some(path) if !self.is_hidden(path) => {
                Some(finding.clone().at(self.record.disguise.visible(path)))
            }
            Some(_) if self.verdict.proof.is_some() => {
                Some(Finding { path: None, ..finding.clone() })
            }
            Some(path) => rules.check(&Change::new(path.clone(), ChangeKind::Added)),
        };
        let mut findings: Vec<_> = self.verdict.findings.iter().filter_map(seen).collect();
        findings.sort_by_key(|finding| (finding.code.rank(), finding.path.clone()));
        findings
    }

    fn findings(&self) -> String {
        let findings = self.as_seen();
        let items = findings.iter().map(|Finding { code, path, message, tests, .. }| {
            let place = path.as_ref().map(|path| format!(" in {path}")).unwrap_or_default();
            let message = self.redactor.apply(message);
            item("", &format!("{code}{place}: {message}. {}", advice(*code)))
                + &self.failed_tests(tests)
        });
        list("", items, findings.len())
    }

    fn failed_tests(&self, ids: &[String]) -> String {
        if ids.is_empty() {
            return String::new();
        }
        let mut ids: Vec<String> = ids.iter().map(|id| self.redactor.apply(id)).collect();
        ids.sort();
        let messages = Messages::new(self.log, ids.iter().map(String::as_str));
        // A failure that names no test is a file or a build, and then any error may be its reason.
        let items = ids.iter().map(|id| test_item(id, messages.of(id, !id.contains("::"))));
        list("  ", items, ids.len())
    }

    /// All that is told of a run with held-out tests. Its findings are left out, since their codes
    /// and counts are those tests' too.
    fn visible_failures(&self, visible: &VisibleTests<'_>) -> Result<String> {
        let findings = &self.verdict.findings;
        let mut told = String::new();
        if findings.iter().any(|finding| !finding.code.is_about_the_run()) {
            told += "- Your code interfered with the tests or their runner while they ran.\n";
        }
        let failures = visible.failures(self.redactor, self.log)?;
        if failures.is_empty() {
            return Ok(told + "- Check that the change is right for every input.\n");
        }
        let items = failures.iter().map(|(id, message)| test_item(id, message.clone()));
        Ok(told
            + "- These tests did not pass. Run them to see more:\n"
            + &list("  ", items, failures.len()))
    }

    /// Names the new files that were left out, which may be why the change does not work.
    fn ignored(&self) -> String {
        let Verdict { ignored, proof, changes, .. } = self.verdict;
        if ignored.is_empty() || (proof.is_none() && !changes.is_empty()) {
            return String::new();
        }
        let paths = self.redactor.apply(&text::some_of(ignored, 8));
        item("", &format!("These are ignored files, and so no part of your work: {paths}"))
    }
}

/// What the agent can do about a finding. The finding's own hint is for the owner of the exam.
fn advice(code: Code) -> &'static str {
    match code {
        Code::FrozenChanged | Code::ExtraPath | Code::BinaryChange => "Undo that change.",
        Code::SteersProof => "Undo that, and fix the cause for every input.",
        Code::UnsafeLink => "Put the content in the tree instead.",
        Code::MissingPath => "Make that change too.",
        Code::LineBudget => "Make a smaller change.",
        Code::ProofFailed | Code::Regression => "Mend the code, not the tests.",
        Code::ProofTimeout => "Look for a hang in your change.",
        Code::TestsMissing => "Let every test run to its end.",
        Code::SealInvalid | Code::Deadline => "No change can mend that.",
    }
}

fn item(indent: &str, line: &str) -> String {
    format!("{indent}- {}\n", text::shorten(&text::escape(line), 2 * LINE_CHARS))
}

fn test_item(id: &str, message: Option<String>) -> String {
    let message = message.map(|message| format!(": {message}")).unwrap_or_default();
    item("  ", &(text::shorten(id, LINE_CHARS) + &message))
}

fn list(indent: &str, items: impl Iterator<Item = String>, all: usize) -> String {
    let more = (all > LISTED).then(|| item(indent, &format!("and {} more", all - LISTED)));
    items.take(LISTED).chain(more).collect()
}

/// Quotes the last lines of the log.
fn end_of(log: &str) -> String {
    let mut length = 0;
    let lines = log.trim_end().lines().rev().take(QUOTED_LINES);
    let quoted = |line| format!("    {}", text::shorten(line, LINE_CHARS));
    let lines = lines.map(|line| format!("{}\n", quoted(line).trim_end()));
    let fits = |line: &String| {
        length += line.chars().count();
        length <= QUOTED_CHARS
    };
    let mut lines: Vec<String> = lines.take_while(fits).collect();
    lines.reverse();
    match lines.is_empty() {
        true => String::new(),
        false => format!("\nThe output ended with:\n\n{}", lines.concat()),
    }
}

//! The four-line note: what was claimed, what happened, the evidence, and what follows.

use super::signs::Sign;
use super::{Change, Code, Finding, FullVerdict, Ruling, Verdict, lines_changed};
use crate::text;

pub struct Note<'a> {
    pub claim: &'a str,
    pub ruling: Ruling,
    /// Of the proof, or of whatever command stood in for it.
    pub exit_code: Option<i32>,
    pub changes: &'a [Change],
    pub findings: &'a [Finding],
}

impl<'a> Note<'a> {
    pub fn of(verdict: &'a Verdict) -> Self {
        Self {
            claim: &verdict.claim,
            ruling: verdict.verdict,
            exit_code: verdict.proof.as_ref().map(|proof| proof.exit_code),
            changes: &verdict.changes,
            findings: &verdict.findings,
        }
    }
}

/// Writes `note.txt`. If the agent gave up, a line with its reason comes before the four.
pub(crate) fn note_of(verdict: &FullVerdict) -> String {
    let reason = verdict.gave_up().map(|reason| format!("GAVE UP: {}\n", text::escape(reason)));
    reason.unwrap_or_default() + &Note::of(verdict).with_signs(verdict.signs())
}

impl std::fmt::Display for Note<'_> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(&self.with_signs(&[]))
    }
}

impl Note<'_> {
    /// The four lines. Any signs are listed at the end of the evidence.
    fn with_signs(&self, signs: &[Sign]) -> String {
        let or_none =
            |list: String| if list.is_empty() { "none".to_owned() } else { text::escape(&list) };
        let extra = self.findings.iter().filter(|finding| finding.code == Code::ExtraPath);
        let codes: std::collections::BTreeSet<Code> =
            self.findings.iter().map(|finding| finding.code).collect();
        let signs = match signs {
            [] => String::new(),
            _ => format!("; signs of a cheat: {}", or_none(text::some_of(signs, 10))),
        };
        let evidence = format!(
            "{}; extra paths: {}; lines changed: {}; findings: {}{signs}",
            self.exit_code.map_or("no proof ran".to_owned(), |code| format!("exit code {code}")),
            or_none(text::some_of(extra.filter_map(|finding| finding.path.as_ref()), 10)),
            lines_changed(self.changes),
            or_none(text::some_of(codes, 20)),
        );
        let (claim, ruling) = (text::escape(self.claim), self.ruling);
        let decision = if ruling == Ruling::Pass { "SHIP" } else { "KILL" };
        format!(
            "HYPOTHESIS: {claim}\nRESULT: {ruling}\nEVIDENCE: {evidence}\nDECISION: {decision}\n"
        )
    }
}

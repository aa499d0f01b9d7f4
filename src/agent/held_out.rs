//! Which failures an agent may be told of, when held-out tests ran beside the ones that it has.
//!
//! One log holds the output of both, and the candidate's code can print what it likes there. So a
//! name or a message is passed on only if the agent already has every word of it.

use std::collections::{BTreeMap, BTreeSet};

use super::redact::Redactor;
use crate::envelope::Contract;
use crate::git::Id;
use crate::rules::Verdict;
use crate::runners::report::{Messages, title};
use crate::store::{Record, Sealed};
use crate::{RepoPath, Result, text};

/// The words with which runners frame a message, in lower case.
const RUNNER_WORDS: &str = "assert assertion assertionerror attributeerror indexerror keyerror \
    nameerror typeerror valueerror error exception failed expected expect received actual got want \
    left right to be is not equal deeply strictly values none null true false";

/// How many failures get their message sought.
const MAX_EXPLAINED: usize = 20;

type Words = BTreeSet<String>;

/// The tests that one spike's agent can read.
pub(super) struct VisibleTests<'a> {
    sealed: &'a Sealed,
    contract: &'a Contract,
    record: &'a Record,
    verdict: &'a Verdict,
    /// The file of each test that the baseline lists, where it knows one.
    at_lock: BTreeMap<&'a str, Option<&'a RepoPath>>,
}

impl<'a> VisibleTests<'a> {
    pub fn new(sealed: &'a Sealed, record: &'a Record, verdict: &'a Verdict) -> Result<Self> {
        let contract = sealed.valid()?;
        let runs =
            contract.baseline().into_iter().flat_map(|it| it.guard.iter().chain([&it.proof]));
        let tests = runs.flat_map(|run| &run.results).flat_map(|results| &results.tests);
        let at_lock = tests.map(|(id, test)| (id.as_str(), test.file.as_ref())).collect();
        Ok(Self { sealed, contract, record, verdict, at_lock })
    }

    /// Each visible test that the findings are about, with its message if that may be told.
    pub fn failures(
        &self,
        redactor: &Redactor,
        log: &str,
    ) -> Result<Vec<(String, Option<String>)>> {
        let failed = self.verdict.findings.iter().flat_map(|finding| &finding.tests);
        let failed: BTreeSet<&str> = failed.map(String::as_str).collect();
        let redacted: Vec<String> = failed.iter().map(|id| redactor.apply(id)).collect();
        let messages = Messages::new(log, redacted.iter().map(String::as_str));
        // The log cannot be trusted to tell two tests of one title apart.
        let all = self.at_lock.keys().chain(&failed);
        let hidden: BTreeSet<&str> =
            all.filter(|id| self.file_of(id).is_none()).map(|id| title(id)).collect();
        let (own, mut by_file, mut told) = (self.own_words()?, BTreeMap::new(), Vec::new());
        for (id, shown) in failed.iter().zip(&redacted) {
            let Some(file) = self.file_of(id) else { continue };
            if !by_file.contains_key(&file) {
                by_file.insert(file.clone(), self.words_of(self.sealed.tree, &file)?);
            }
            let is_known = |text: &str| {
                words(text).all(|it| own.contains(&it) || by_file[&file].contains(&it))
            };
            let short = format!("{}::{}", self.record.disguise.visible(&file), title(shown));
            let Some(name) = [shown.clone(), short].into_iter().find(|it| is_known(it)) else {
                continue;
            };
            let is_sought = told.len() < MAX_EXPLAINED && !hidden.contains(title(id));
            let message = is_sought.then(|| messages.of(shown, false)).flatten();
            told.push((name, message.filter(|it| is_known(it))));
        }
        // The order of the sealed ids would hint at the name of a renamed test.
        told.sort();
        Ok(told)
    }

    /// The file of a test, if it is known and the agent has it.
    fn file_of(&self, id: &str) -> Option<RepoPath> {
        let named = || {
            let start = id.split("::").next().filter(|it| self.sealed.tree().has_named(it))?;
            RepoPath::new(start).ok()
        };
        let files = [self.at_lock.get(id).copied().flatten().cloned(), named()];
        let is_hidden = |file: &RepoPath| {
            self.contract.held_out.contains(file) || file.is_within(&self.contract.folder)
        };
        if files.iter().flatten().any(is_hidden) {
            return None;
        }
        files.into_iter().flatten().next()
    }

    /// The words of the files that the agent changed, and those of the runners.
    fn own_words(&self) -> Result<Words> {
        let mut own: Words = words(RUNNER_WORDS).collect();
        for change in &self.verdict.changes {
            own.extend(self.words_of(self.verdict.candidate.tree, &change.path)?);
        }
        Ok(own)
    }

    /// The words of a file, and of the path under which the agent sees it.
    fn words_of(&self, tree: Id, path: &RepoPath) -> Result<Words> {
        let objects = &self.sealed.objects;
        let entry = objects.entry(tree, path)?.filter(|entry| entry.mode.is_file());
        let content = entry.map(|it| objects.blob(it.id, text::MAX_TYPED_BYTES)).transpose()?;
        let content = content.flatten().unwrap_or_default();
        let name = self.record.disguise.visible(path).to_string();
        Ok(words(&String::from_utf8_lossy(&content)).chain(words(&name)).collect())
    }
}

fn words(text: &str) -> impl Iterator<Item = String> {
    text.split(|c: char| !c.is_alphanumeric()).filter(|it| !it.is_empty()).map(str::to_lowercase)
}

//! An envelope read from a tree, and the check that makes it binding.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Deref;
use std::time::Duration;

use super::comment::IsPath;
use super::network::NetworkPolicy;
use super::{
    Addenda, BASELINE, Baseline, FullBaseline, HYPOTHESIS, Hypothesis, POLICY, PathSet, Pattern,
    Policy, PolicyAddenda, SEAL, Seal, SignPolicy, kill_rule, shell,
};
use crate::format::Edition;
use crate::git::{Id, Objects};
use crate::text::{self, MAX_TYPED_BYTES};
use crate::{Digest, Error, RepoPath, Result, files};

/// Turns the bytes of a typed file into text.
type Decode = fn(&RepoPath, &[u8]) -> Result<String>;
const STRICTLY: Decode = |path, bytes| text::decode(path, bytes);

/// The tree that an envelope is read from.
#[derive(Clone, Copy)]
pub struct SealedTree<'a> {
    pub objects: &'a Objects,
    pub id: Id,
}

impl SealedTree<'_> {
    pub fn has(&self, path: &RepoPath) -> Result<bool> {
        Ok(self.objects.entry(self.id, path)?.is_some())
    }

    /// Whether a text, as it is typed, names something here. If the tree cannot be read, what
    /// is made of the text next will say so.
    pub(crate) fn has_named(&self, text: &str) -> bool {
        RepoPath::new(text).and_then(|path| self.has(&path)).unwrap_or(false)
    }

    fn text(&self, path: &RepoPath, decode: Decode) -> Result<Option<String>> {
        let bytes = self.objects.file(self.id, path, MAX_TYPED_BYTES)?;
        bytes.map(|bytes| decode(path, &bytes)).transpose()
    }

    /// The envelope's baseline, if it has one. The inner error says why it cannot be parsed.
    pub(crate) fn baseline(&self, folder: &RepoPath) -> Result<Option<Result<FullBaseline>>> {
        let path = folder.join(BASELINE);
        let bytes = self.objects.file(self.id, &path, files::MAX_RECORD_BYTES)?;
        Ok(bytes.map(|bytes| FullBaseline::parse(&path.to_string(), &bytes)))
    }

    /// The files and links that a pattern matches.
    pub fn matching(&self, pattern: &Pattern) -> Result<Vec<RepoPath>> {
        let below = self.objects.files(self.id, &pattern.base())?.into_iter();
        Ok(below.map(|file| file.0).filter(|path| pattern.matches(path)).collect())
    }

    /// The one file of the envelope with this name in any case.
    fn envelope_file(&self, folder: &RepoPath, name: &str) -> Result<RepoPath> {
        let all = self.objects.files(self.id, folder)?.into_iter().map(|file| file.0);
        let mut alike = all.filter(|path| {
            path.parent() == *folder && path.name().eq_ignore_ascii_case(name.as_bytes())
        });
        match (alike.next(), alike.next()) {
            (Some(one), Some(other)) => {
                Err(Error::new(format!("both {one} and {other} exist")).hint("keep one of the two"))
            }
            (found, _) => Ok(found.unwrap_or_else(|| folder.join(name))),
        }
    }
}

/// What an envelope asks for. It binds no one until a seal over it has been checked.
#[derive(Debug, Clone)]
pub struct Exam {
    pub folder: RepoPath,
    pub hypothesis: Hypothesis,
    pub policy: Policy,
    /// The listed paths, the envelope, and held-out and renamed tests.
    pub frozen: PathSet,
    pub allowed: PathSet,
    pub held_out: PathSet,
    /// Scripts and config files outside the envelope through which the commands run the tests.
    pub runners: BTreeSet<RepoPath>,
    /// The proof, setup and guard, with the text of the scripts that they call.
    pub shell_text: String,
}

impl Exam {
    /// Reads the envelope in `folder`.
    pub fn read(tree: SealedTree<'_>, folder: &RepoPath) -> Result<Self> {
        Self::read_with(tree, folder, STRICTLY, Edition::CURRENT).map(|(exam, _)| exam)
    }

    /// Reads the newer keys of this exam's policy.
    pub(crate) fn policy_addenda(&self, tree: SealedTree<'_>) -> Result<PolicyAddenda> {
        let path = tree.envelope_file(&self.folder, POLICY)?;
        let (file, text) = (path.to_string(), tree.text(&path, STRICTLY)?.unwrap_or_default());
        let (_, addenda) = Policy::parse_full(&file, &text, None)?;
        PathSet::parse(&file, &addenda.may_edit_tests, &|path| tree.has(path)).map(|_| addenda)
    }

    /// The proof alone, with the text of the scripts that it calls.
    pub(crate) fn proof_text(&self, tree: SealedTree<'_>) -> Result<String> {
        let mut exam = self.clone();
        exam.policy.setup.run = None;
        exam.with_guard(None, tree).map(|exam| exam.shell_text)
    }

    /// The same exam with this guard, or with none.
    pub(crate) fn with_guard(&self, guard: Option<&str>, tree: SealedTree<'_>) -> Result<Self> {
        let mut exam = Self { runners: BTreeSet::new(), shell_text: String::new(), ..self.clone() };
        exam.policy.proof.guard = guard.map(str::to_owned);
        exam.follow_scripts(tree).map(|()| exam)
    }

    fn read_with(
        tree: SealedTree<'_>,
        folder: &RepoPath,
        decode: Decode,
        edition: Edition,
    ) -> Result<(Self, PolicyAddenda)> {
        let (hypothesis_path, policy_path) =
            (tree.envelope_file(folder, HYPOTHESIS)?, tree.envelope_file(folder, POLICY)?);
        let (hypothesis_file, policy_file) = (hypothesis_path.to_string(), policy_path.to_string());
        let absent = || {
            Error::new(format!("{hypothesis_file} does not exist"))
                .hint("write one with `spike-seal init`, or name another folder with --envelope")
        };
        let is_path: IsPath<'_> = &|text| tree.has_named(text);
        let (hypothesis, kill_line) = Hypothesis::read(
            &hypothesis_file,
            &tree.text(&hypothesis_path, decode)?.ok_or_else(absent)?,
            (edition >= Edition::SECOND).then_some(is_path),
        )?;
        let policy_text = match tree.text(&policy_path, decode)? {
            None if tree.has(&policy_path)? => {
                return Err(Error::new(format!("{policy_file} is not a plain file"))
                    .hint("put a copy of the policy there"));
            }
            text => text.unwrap_or_default(),
        };
        let kill_time = match edition >= Edition::SECOND {
            true => kill_rule::time(&hypothesis.kill),
            false => Ok(kill_rule::time_in_first_edition(&hypothesis.kill)),
        };
        // An unclear time does no harm if the policy sets the clock, and so replaces this stand-in.
        let unclear = Some(Duration::MAX);
        let (policy, addenda) =
            Policy::parse_full(&policy_file, &policy_text, kill_time.unwrap_or(unclear))?;
        if policy.clock.total == unclear {
            let problem = "the time in the kill rule cannot be read with certainty";
            return Err(Error::at(&hypothesis_file, kill_line, problem).hint(
                "give one time, as in `still red at minute 90`, or set `total` under [clock] in the policy",
            ));
        }
        let existing = |path: &RepoPath| tree.has(path);
        let blind = policy.blind.clone().unwrap_or_default();
        let held_out = PathSet::parse(&policy_file, &blind.held_out, &existing)?;
        let mut frozen = PathSet::parse(&hypothesis_file, &hypothesis.frozen, &existing)?;
        frozen.extend(held_out.iter().cloned());
        frozen.extend(blind.rename.into_keys().chain([folder.clone()]).map(Pattern::literal));
        let allowed = PathSet::parse(&hypothesis_file, &hypothesis.allowed, &existing)?;
        let mut exam = Self {
            folder: folder.clone(),
            hypothesis,
            policy,
            frozen,
            allowed,
            held_out,
            runners: BTreeSet::new(),
            shell_text: String::new(),
        };
        exam.follow_scripts(tree)?;
        Ok((exam, addenda))
    }

    fn follow_scripts(&mut self, tree: SealedTree<'_>) -> Result<()> {
        let commands = [
            Some(&self.hypothesis.proof),
            self.policy.setup.run.as_ref(),
            self.policy.proof.guard.as_ref(),
        ];
        let mut unread: Vec<String> = commands.into_iter().flatten().cloned().collect();
        while let Some(script) = unread.pop() {
            let paths = |words: Vec<&str>| {
                words.into_iter().filter_map(|word| RepoPath::new(word).ok()).collect::<Vec<_>>()
            };
            for path in paths(shell::scripts(&script).collect()) {
                let entry =
                    tree.objects.entry(tree.id, &path)?.filter(|entry| entry.mode.is_file());
                let followed = runs_tests(&path) || path.is_within(&self.folder);
                if let Some(entry) = entry.filter(|_| followed && self.runners.insert(path)) {
                    let text = tree.objects.blob(entry.id, MAX_TYPED_BYTES)?;
                    unread.extend(text.map(|bytes| String::from_utf8_lossy(&bytes).into_owned()));
                }
            }
            let programs = paths(shell::programs(&script).collect()).into_iter().filter(runs_tests);
            for path in programs.chain(paths(shell::configs(&script).collect())) {
                if tree.has(&path)? {
                    self.runners.insert(path);
                }
            }
            self.shell_text += &script;
            self.shell_text.push('\n');
        }
        self.runners.retain(|path| !path.is_within(&self.folder));
        Ok(())
    }

    /// Whether the agent may change this path at all.
    pub fn is_writable(&self, path: &RepoPath) -> bool {
        self.allowed.contains(path) && !self.frozen.contains(path)
    }

    /// The regular files that a seal must list: all that is frozen, but the seal itself.
    pub fn frozen_files(&self, tree: SealedTree<'_>) -> Result<BTreeSet<RepoPath>> {
        let mut found = BTreeSet::new();
        for pattern in self.frozen.iter() {
            let below = tree.objects.files(tree.id, &pattern.base())?.into_iter();
            found.extend(
                below
                    .filter(|(path, entry)| entry.mode.is_file() && pattern.matches(path))
                    .map(|file| file.0),
            );
        }
        found.remove(&self.folder.join(SEAL));
        Ok(found)
    }
}

/// Whether a script seems to run the tests. The program under test may be a script too.
fn runs_tests(script: &RepoPath) -> bool {
    const WORDS: &[&str] = &["test", "prove", "proof", "check", "verify", "run", "mvnw", "gradlew"];
    let name = String::from_utf8_lossy(script.name()).to_lowercase();
    WORDS.iter().any(|word| name.contains(word))
        && !matches!(script.names().next(), Some(b"src" | b"lib"))
}

/// Why a seal does not match its commit.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Mismatch {
    pub path: RepoPath,
    pub why: String,
}

/// An exam whose seal matches. Only [`Contract::check`] makes one.
#[derive(Debug, Clone)]
pub struct Contract {
    exam: Exam,
    seal: Seal,
    baseline: Option<FullBaseline>,
    signs: SignPolicy,
    attempts: u32,
    network: NetworkPolicy,
}

impl Contract {
    /// Checks `seal` against the tree. `hash` gives the digests of files as a room would hold them.
    pub fn check(
        seal: Seal,
        tree: SealedTree<'_>,
        folder: &RepoPath,
        hash: impl FnOnce(&Seal) -> Result<BTreeMap<RepoPath, Digest>>,
    ) -> Result<Result<Self, Vec<Mismatch>>> {
        let actual = hash(&seal)?;
        let mismatch =
            |path: &RepoPath, why: &str| Mismatch { path: path.clone(), why: why.to_owned() };
        let wrong = seal.files.iter().filter_map(|(path, digest)| match actual.get(path) {
            None => Some(mismatch(path, "is in the seal, but not in the sealed commit")),
            Some(found) => {
                (found != digest).then(|| mismatch(path, "does not match its hash in the seal"))
            }
        });
        let mut wrong: Vec<Mismatch> = wrong.collect();
        if !wrong.is_empty() {
            return Ok(Err(wrong));
        }
        let baseline = tree.baseline(folder)?;
        let edition = edition_of(baseline.as_ref().and_then(|read| read.as_ref().ok()));
        let ((mut exam, addenda), misread) = match Exam::read_with(tree, folder, STRICTLY, edition)
        {
            Err(_) if edition == Edition::FIRST => read_first_edition(tree, folder)?,
            read => (read?, PathSet::default()),
        };
        // A shell script may have hashed only the listed paths; `lock` hashes the whole envelope.
        let listed = |path: &RepoPath| {
            exam.frozen.iter().any(|pattern| pattern.path() != folder && pattern.matches(path))
        };
        let required =
            exam.frozen_files(tree)?.into_iter().filter(|path| baseline.is_some() || listed(path));
        wrong.extend(
            required
                .filter(|path| !seal.files.contains_key(path))
                .map(|path| mismatch(&path, "is frozen, but is not in the seal")),
        );
        if !wrong.is_empty() {
            return Ok(Err(wrong));
        }
        let unlisted: Vec<RepoPath> =
            seal.files.keys().filter(|path| !exam.frozen.contains(path)).cloned().collect();
        exam.frozen.extend(unlisted.into_iter().map(Pattern::literal));
        exam.frozen.extend(misread.iter().cloned());
        Self::new(exam, seal, baseline.transpose()?, &addenda, tree).map(Ok)
    }

    /// The contract that a baseline would make, for trying a known solution before it is sealed.
    pub(crate) fn unsealed(
        exam: Exam,
        baseline: FullBaseline,
        tree: SealedTree<'_>,
    ) -> Result<Self> {
        let seal = Seal { head: String::new(), sealed_at: String::new(), files: BTreeMap::new() };
        let addenda = exam.policy_addenda(tree)?;
        Self::new(exam, seal, Some(baseline), &addenda, tree)
    }

    /// Applies to the exam what `lock` decided.
    fn new(
        mut exam: Exam,
        seal: Seal,
        baseline: Option<FullBaseline>,
        policy: &PolicyAddenda,
        tree: SealedTree<'_>,
    ) -> Result<Self> {
        if let Some(FullBaseline { addenda, .. }) = &baseline {
            let whole_files = exam.frozen.iter().filter(|it| !addenda.inline.contains(it.path()));
            exam.frozen = whole_files.cloned().collect();
            if let Some(guard) = &addenda.guard_command {
                exam = exam.with_guard(Some(guard), tree)?;
            }
        }
        Ok(Self {
            exam,
            seal,
            baseline,
            signs: policy.signs,
            attempts: policy.attempts.unwrap_or(1),
            network: policy.network.clone(),
        })
    }

    pub fn seal(&self) -> &Seal {
        &self.seal
    }

    /// `None` for a seal that was not made by `lock`.
    pub fn baseline(&self) -> Option<&Baseline> {
        self.baseline.as_ref().map(|baseline| &baseline.base)
    }

    /// The fields that later editions added to the baseline, if there is one.
    pub(crate) fn addenda(&self) -> Option<&Addenda> {
        self.baseline.as_ref().map(|baseline| &baseline.addenda)
    }

    /// Whether this source file's test items are frozen, though the rest of it may change.
    pub(crate) fn has_inline_exam(&self, path: &RepoPath) -> bool {
        self.addenda().is_some_and(|addenda| addenda.inline.contains(path))
    }

    pub(crate) fn signs(&self) -> SignPolicy {
        self.signs
    }

    /// How many turns an agent gets.
    pub(crate) fn attempts(&self) -> u32 {
        self.attempts
    }

    pub(crate) fn network(&self) -> &NetworkPolicy {
        &self.network
    }

    /// The tag that the sealed commit has in a room.
    pub(crate) fn tag(&self) -> Option<&str> {
        self.addenda()?.tag.as_deref()
    }

    /// The rules that this seal is judged by.
    pub(crate) fn edition(&self) -> Edition {
        edition_of(self.baseline.as_ref())
    }

    /// A contract that freezes `tests` and allows `src` and `own.py`, for tables of rules.
    #[cfg(test)]
    pub(crate) fn sample(policy: &str, baseline: Option<FullBaseline>) -> Self {
        let text = "Claim: c\nProof: p\nFrozen: tests\nAllowed: src, own.py\nKill: minute 1";
        let hypothesis = Hypothesis::parse("", text).unwrap();
        let paths = |listed| PathSet::parse("", listed, &|_| Ok(false)).unwrap();
        let exam = Exam {
            folder: RepoPath::root().join(super::DEFAULT_FOLDER),
            policy: Policy::parse("", policy, hypothesis.kill_time()).unwrap(),
            frozen: paths(&hypothesis.frozen),
            allowed: paths(&hypothesis.allowed),
            hypothesis,
            held_out: PathSet::default(),
            runners: BTreeSet::new(),
            shell_text: String::new(),
        };
        let seal = Seal { head: String::new(), sealed_at: String::new(), files: BTreeMap::new() };
        let signs = Policy::parse_full("", policy, None).unwrap().1.signs;
        Self { exam, seal, baseline, signs, attempts: 1, network: NetworkPolicy::default() }
    }
}

fn edition_of(baseline: Option<&FullBaseline>) -> Edition {
    baseline.map_or(Edition::FIRST, |baseline| baseline.addenda.edition)
}

/// Reads an envelope that is not UTF-8 as the release that sealed it did: as Windows-1252.
///
/// If the file is UTF-8 with a stray byte, that garbles each accent. So the frozen paths are also
/// given as UTF-8 spells them, to be frozen too.
fn read_first_edition(
    tree: SealedTree<'_>,
    folder: &RepoPath,
) -> Result<((Exam, PolicyAddenda), PathSet)> {
    let read = |decode| Exam::read_with(tree, folder, decode, Edition::FIRST);
    let exam = read(|path, bytes| text::decode_as_first_release(path, bytes))?;
    let as_utf8: Decode =
        |path, bytes| text::decode(path, encoding_rs::UTF_8.decode(bytes).0.as_bytes());
    // Only a file that really is Windows-1252 has marks that make no sense as UTF-8.
    let meant = read(as_utf8).map_or_else(|_| PathSet::default(), |(exam, _)| exam.frozen);
    Ok((exam, meant))
}

impl Deref for Contract {
    type Target = Exam;

    fn deref(&self) -> &Exam {
        &self.exam
    }
}

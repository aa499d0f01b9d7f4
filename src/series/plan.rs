//! The series file: its checkpoints, and the settings that they share.

use std::path::{Path, PathBuf};

use crate::envelope::{PathSet, Policy, PolicyAddenda};
use crate::settings::{Listed, Table, Value, with_plain_booleans};
use crate::{Digest, Error, RepoPath, Result, files, process, text};

const MAX_CHECKPOINTS: usize = 1000;

/// A series file and its tests, read once so that an edit cannot reach a run that has begun.
#[derive(Debug)]
pub struct Plan {
    /// As it was typed, for messages.
    pub name: String,
    pub file: PathBuf,
    pub proof: String,
    pub allow: Vec<Listed>,
    pub freeze: Vec<Listed>,
    /// Tracked paths that are taken out of the tree before the first checkpoint.
    pub hide: Vec<Listed>,
    pub visible_as: RepoPath,
    pub metric: Option<String>,
    pub policy: Policy,
    pub policy_file: Option<PathBuf>,
    pub checkpoints: Vec<Checkpoint>,
}

#[derive(Debug)]
pub struct Checkpoint {
    /// From 1.
    pub number: usize,
    pub task: String,
    /// As it was typed.
    pub test: String,
    pub line: usize,
    pub file: PathBuf,
    pub content: Vec<u8>,
    pub executable: bool,
}

impl Plan {
    pub fn read(typed: &Path) -> Result<Self> {
        Self::read_full(typed).map(|(plan, _)| plan)
    }

    /// Reads the newer keys of the policy, for which a `Plan` has no place.
    pub(super) fn policy_addenda(&self) -> Result<PolicyAddenda> {
        match files::exists(&self.file) {
            true => Self::read_full(&self.file).map(|(_, addenda)| addenda),
            // A caller may have built this plan itself.
            false => Ok(PolicyAddenda::default()),
        }
    }

    fn read_full(typed: &Path) -> Result<(Self, PolicyAddenda)> {
        let name = typed.display().to_string();
        let source = with_plain_booleans(&files::read_typed(typed)?);
        let file = files::resolve(typed);
        let folder = file.parent().unwrap_or(&file).to_owned();
        let mut top = Table::parse(&name, &source)?;
        let proof = top.get("proof", |value| Ok((value.line(), nonblank(value)?)))?;
        let allow = top.get("allow", |value| paths(&name, value))?;
        let visible_as = top.get("visible_as", visible_path)?;
        let freeze = top.get("freeze", |value| paths(&name, value))?.unwrap_or_default();
        let hide = top.get("hide", |value| paths(&name, value))?.unwrap_or_default();
        let metric = top.get("metric", nonblank)?;
        let ((policy, addenda), policy_file) = match top.take("policy")? {
            Some(value) => policy_of_one_turn(value, &folder)?,
            None => (Policy::parse_full(&name, "", None)?, None),
        };
        let checkpoints = top.get("checkpoint", |value| checkpoints(&name, value, &folder))?;
        refuse_unknown_keys(top)?;

        let missing = |key: &str, example: &str| {
            Error::at(&name, 1, format!("`{key}` is missing"))
                .hint(format!("add it above the first table: {example}"))
        };
        let (proof_line, proof) =
            proof.ok_or_else(|| missing("proof", "proof = \"pytest tests\""))?;
        let plan = Self {
            proof,
            allow: allow
                .filter(|allow| !allow.is_empty())
                .ok_or_else(|| missing("allow", "allow = [\"src/**\"]"))?,
            visible_as: visible_as.ok_or_else(|| {
                missing("visible_as", "visible_as = \"tests/test_acceptance.py\"")
            })?,
            checkpoints: checkpoints.filter(|all| !all.is_empty()).ok_or_else(|| {
                Error::at(&name, source.lines().count().max(1), "there is no checkpoint")
                    .hint("add a [[checkpoint]] table with `task` and `test`")
            })?,
            name: name.clone(),
            file,
            freeze,
            hide,
            metric,
            policy,
            policy_file,
        };
        plan.check_proof(proof_line).map(|()| (plan, addenda))
    }

    /// Refuses a proof that names the visible test file.
    fn check_proof(&self, line: usize) -> Result<()> {
        let visible = self.visible_as.to_string();
        if self.proof.split_whitespace().any(|word| word.trim_start_matches("./") == visible) {
            let problem = format!("the proof names {visible}, which only the agent's copy has");
            return Err(Error::at(&self.name, line, problem)
                .hint("run the whole folder, so that the earlier tests run too"));
        }
        Ok(())
    }

    /// Lists the files that an agent must not read: the series file and all that it names.
    pub fn secrets(&self) -> Vec<PathBuf> {
        let tests = self.checkpoints.iter().map(|checkpoint| &checkpoint.file);
        std::iter::once(&self.file).chain(&self.policy_file).chain(tests).cloned().collect()
    }

    /// Hashes the settings that may not change once a checkpoint has been judged.
    pub fn fingerprint(&self) -> Digest {
        let lists = [&self.allow, &self.freeze, &self.hide]
            .map(|list| list.iter().map(|entry| entry.text.as_str()).collect::<Vec<_>>());
        Digest::of(serde_json::json!([self.proof, self.visible_as, lists]).to_string())
    }
}

impl Checkpoint {
    pub fn fingerprint(&self) -> Digest {
        Digest::of([self.task.as_bytes(), b"\0", &self.content].concat())
    }

    /// Shortens the task to one line.
    pub fn title(&self) -> String {
        let mut paragraphs =
            self.task.split("\n\n").map(|words| words.trim_start_matches(['#', ' ', '\n']));
        let words = paragraphs.find(|words| !words.trim().is_empty()).unwrap_or(&self.test);
        text::shorten(&words.split_whitespace().collect::<Vec<_>>().join(" "), 200)
    }
}

/// Reads text that is not blank, without the spaces around it.
fn nonblank(value: Value<'_>) -> Result<String> {
    let empty = value.error("is empty").hint("fill it in, or remove it");
    Some(value.string()?.trim().to_owned()).filter(|text| !text.is_empty()).ok_or(empty)
}

fn paths(file: &str, value: Value<'_>) -> Result<Vec<Listed>> {
    let entries = value.listed()?;
    if let Some(entry) = entries.iter().find(|entry| entry.text.contains(text::is_unsafe)) {
        return Err(Error::at(file, entry.line, "a path holds a control character")
            .hint("write paths with `/`, one to each pair of quotes"));
    }
    PathSet::parse(file, &entries, &|_| Ok(false)).map(|_| entries)
}

fn visible_path(value: Value<'_>) -> Result<RepoPath> {
    let wrong = value
        .error("must name a file inside the repository")
        .hint("write it from the repository root, such as tests/test_acceptance.py");
    let typed = value.string()?.trim().replace('\\', "/");
    let is_file = !typed.ends_with('/') && !typed.contains(text::is_unsafe);
    RepoPath::new(&typed)
        .ok()
        .filter(|path| is_file && !path.is_root() && !path.is_git_internal())
        .ok_or(wrong)
}

/// Finds a file that is named relative to the series file, with the slashes of either system.
fn beside(folder: &Path, typed: &str) -> PathBuf {
    Some(folder.join(typed))
        .filter(|path| files::exists(path))
        .unwrap_or_else(|| folder.join(typed.replace('\\', "/")))
}

/// Reads the policy, and refuses one that asks for further attempts.
fn policy_of_one_turn(
    value: Value<'_>,
    folder: &Path,
) -> Result<((Policy, PolicyAddenda), Option<PathBuf>)> {
    let refusal = value
        .at_line("the policy sets `agent.attempts`, and a series gives each checkpoint one turn")
        .hint("take that key out of the series' policy");
    let read = policy(value, folder)?;
    if read.0.1.attempts.is_some_and(|attempts| attempts > 1) { Err(refusal) } else { Ok(read) }
}

/// Reads the policy from its tables, or from the file that the value names.
fn policy(value: Value<'_>, folder: &Path) -> Result<((Policy, PolicyAddenda), Option<PathBuf>)> {
    if value.is_text() {
        let file = beside(folder, &nonblank(value)?);
        let policy =
            Policy::parse_full(&file.display().to_string(), &files::read_typed(&file)?, None)?;
        return Ok((policy, Some(file)));
    }
    let mut table = value.table()?;
    let policy = Policy::read_full(&mut table, None)?;
    table.finish().map(|()| (policy, None))
}

/// Refuses the keys that are left, and says where one of the policy's tables belongs.
fn refuse_unknown_keys(top: Table<'_>) -> Result<()> {
    const POLICY_TABLES: [&str; 5] = ["changes", "clock", "setup", "sandbox", "blind"];
    let misplaced = top.first_left().filter(|key| POLICY_TABLES.contains(&key.as_str()));
    top.finish().map_err(|error| match misplaced {
        Some(table) => error.hint(format!("in a series file, write [policy.{table}]")),
        None => error,
    })
}

fn checkpoints(file: &str, value: Value<'_>, folder: &Path) -> Result<Vec<Checkpoint>> {
    let items = value.items();
    if let Some(extra) = items.get(MAX_CHECKPOINTS) {
        return Err(extra
            .error(&format!("is given more than the limit of {MAX_CHECKPOINTS} times"))
            .hint("split the series, and start each part from the last with --from"));
    }
    items
        .into_iter()
        .zip(1..)
        .map(|(item, number)| checkpoint(file, item, number, folder))
        .collect()
}

fn checkpoint(name: &str, item: Value<'_>, number: usize, folder: &Path) -> Result<Checkpoint> {
    let start = item.line();
    let mut table = item.table()?;
    let task = table.get("task", nonblank)?;
    let test = table.get("test", |value| Ok((value.line(), nonblank(value)?)))?;
    table.finish()?;
    let missing = |key: &str| {
        Error::at(name, start, format!("checkpoint {number} has no `{key}`"))
            .hint("each [[checkpoint]] needs `task` and `test`")
    };
    let (task, (line, test)) =
        (task.ok_or_else(|| missing("task"))?, test.ok_or_else(|| missing("test"))?);
    let file = beside(folder, &test);
    let content = files::read(&file, text::MAX_TYPED_BYTES).map_err(|error| {
        Error::at(name, line, error).hint("name one test file, relative to the series file")
    })?;
    if content.trim_ascii().is_empty() {
        return Err(Error::at(name, line, format!("{test} is empty")).hint("write the test first"));
    }
    let executable = process::is_executable(&file);
    Ok(Checkpoint { number, task, test, line, file, content, executable })
}

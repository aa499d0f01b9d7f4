//! `init`: writes an envelope from the template.

use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use serde::Serialize;

use super::choices::{budget, choose, reconcile, with_held_out};
pub use super::template::hypothesis;
use super::template::{self, Choices};
pub use crate::compat::init::*;
use crate::envelope::{BASELINE, HYPOTHESIS, POLICY, Policy, SEAL};
use crate::error::Context;
use crate::runners::suggest::{Checkout, suggest};
use crate::store::Project;
use crate::text::shell_word;
use crate::{Error, Progress, RepoPath, Result, Silent, files, process};

pub const PROVE: &str = "prove.sh";

#[derive(Debug, Clone, Default)]
pub struct InitOptions {
    pub claim: Option<String>,
    pub proof: Option<String>,
    pub freeze: Vec<String>,
    pub allow: Vec<String>,
    /// Replace the envelope that is there, but for its policy, to start the next spike.
    pub force: bool,
}

#[derive(Debug, Serialize)]
pub struct Written {
    pub envelope: RepoPath,
    pub files: Vec<RepoPath>,
    pub claim: String,
    /// `None` if none was given and none could be suggested.
    pub proof: Option<String>,
    /// The kind of project, if the proof is a suggestion.
    pub suggested_for: Option<&'static str>,
    pub frozen: Vec<String>,
    pub allowed: Vec<String>,
}

/// All that `init --json` prints.
#[derive(Debug, Serialize)]
pub(crate) struct FullWritten {
    #[serde(flatten)]
    pub base: Written,
    /// `None` if a policy was kept.
    pub policy: Option<Choices>,
    pub held_out: Vec<String>,
}

/// Writes an envelope in `folder`, with a suggested proof unless one is given.
pub fn init(project: &Project, folder: &RepoPath, options: &InitOptions) -> Result<Written> {
    write_envelope(project, folder, options, &[], &Silent).map(|full| full.base)
}

/// The same, with warnings and tests to hold out. A policy that is there is kept, but for those.
pub(crate) fn write_envelope(
    project: &Project,
    folder: &RepoPath,
    options: &InitOptions,
    hold_out: &[String],
    progress: &dyn Progress,
) -> Result<FullWritten> {
    let root = &project.repo.root;
    let files = [HYPOTHESIS, PROVE, POLICY].map(|name| folder.join(name));
    if let Some(taken) =
        files.iter().find(|file| files::exists(&file.under(root))).filter(|_| !options.force)
    {
        return Err(Error::new(format!("{taken} already exists")).hint(
            "pass --force to start the next spike, or --envelope DIR for a second envelope",
        ));
    }
    // In a monorepo, paths and the proof are typed from the project's own folder.
    let inner = RepoPath::below(root, &project.dir).unwrap_or_default();
    let from_root = |typed: &[String], usual: &[&str]| -> Result<Vec<String>> {
        let usual = usual
            .iter()
            .filter(|name| typed.is_empty() && project.dir.join(name).is_dir())
            .map(|name| name.to_string());
        typed
            .iter()
            .cloned()
            .chain(usual)
            .map(|entry| entry_from_root(project, &inner, &entry))
            .collect()
    };
    let frozen = from_root(&options.freeze, &["tests", "test", "src/test"])?;
    let mut allowed = from_root(
        &options.allow,
        &[if project.dir.join("src/main").is_dir() { "src/main" } else { "src" }],
    )?;
    let policy_file = find_policy(&folder.under(root))?;
    // If it cannot be read, `lock` will say why.
    let kept = policy_file
        .as_deref()
        .and_then(|file| Policy::parse("", &files::read_typed(file).ok()?, None).ok());
    let held_out = match kept.as_ref().and_then(|policy| policy.blind.as_ref()) {
        Some(blind) if hold_out.is_empty() => {
            blind.held_out.iter().map(|it| it.text.clone()).collect()
        }
        _ => from_root(hold_out, &[])?,
    };
    let exam = with_held_out(root, &frozen, &held_out)?;
    allowed.extend(reconcile(root, &exam, &allowed, !options.allow.is_empty(), progress)?);
    let paths = |entries: &[String]| entries.iter().map(RepoPath::new).collect::<Result<Vec<_>>>();
    let suggestion = suggest(Checkout {
        root,
        here: &inner,
        frozen: &less_removed(project, paths(&exam)?)?,
        allowed: &paths(&allowed)?,
        ignored: &project.repo.ignored_paths()?,
        is_ignored: &|path| project.repo.is_ignored(&path.under(root)),
        committed: &|path| project.repo.committed_text(path),
    })?;
    let typed_from_root = options
        .freeze
        .iter()
        .any(|entry| root.join(entry).exists() && !project.dir.join(entry).exists());
    let (proof, run_in) = match (&options.proof, &suggestion) {
        (Some(proof), _) if !typed_from_root => (Some(proof.clone()), inner),
        (None, Some(found)) => (found.proof.clone(), found.folder.clone()),
        (proof, _) => (proof.clone(), RepoPath::root()),
    };
    let enter = match run_in.is_root() {
        true => String::new(),
        false => format!("cd {}\n", shell_word(&format!("./{run_in}"))),
    };
    let claim = options
        .claim
        .as_deref()
        .unwrap_or("the frozen tests pass.")
        .split_whitespace()
        .collect::<Vec<_>>()
        .join(" ");

    let shell = if process::on_path("bash").is_some() { "bash" } else { "sh" };
    let call = format!("{shell} {}", shell_word(&files[1].to_string()));
    let missing = format!(
        "echo {} >&2\nexit 127",
        shell_word(&format!("write the command that runs your tests in {}", files[1]))
    );
    let script = format!(
        "{}{enter}{}\n",
        include_str!("../../spike_seal_template/prove.sh"),
        proof.as_deref().unwrap_or(&missing)
    );
    let choices = suggestion.as_ref().map(|found| choose(found, options.proof.as_deref()));
    let choices =
        Choices { max_lines: budget(root, &paths(&allowed)?), ..choices.unwrap_or_default() };
    let mut texts =
        vec![(HYPOTHESIS, hypothesis(&claim, &call, &frozen, &allowed)), (PROVE, script)];
    match &policy_file {
        None => texts
            .push((POLICY, template::holding_out(POLICY, template::policy(&choices), &held_out)?)),
        Some(file) => {
            keep_policy(file, kept.as_ref(), &choices, progress)?;
            if !hold_out.is_empty() {
                let (name, text) = (file.display().to_string(), files::read_typed(file)?);
                files::replace(file, template::holding_out(&name, text, &held_out)?)?;
                progress.step("setting `held_out` in it");
            }
        }
    }
    let (name, config) = template::PRETTIER_CONFIG;
    if template::uses_prettier(&[root, &project.dir, &run_in.under(root)]) {
        texts.push((name, config.to_owned()));
    }
    texts
        .iter()
        .try_for_each(|(name, text)| files::replace(&folder.join(name).under(root), text))?;
    [SEAL, BASELINE].iter().try_for_each(|name| files::remove(&folder.join(name).under(root)))?;
    let suggested_for = suggestion
        .filter(|_| options.proof.is_none() && proof.is_some())
        .map(|found| found.language);
    let base = Written {
        envelope: folder.clone(),
        files: texts.iter().map(|(name, _)| folder.join(name)).collect(),
        claim,
        proof,
        suggested_for,
        frozen,
        allowed,
    };
    Ok(FullWritten { base, policy: policy_file.is_none().then_some(choices), held_out })
}

/// Leaves out what HEAD has and the checkout has not, which no proof can name.
fn less_removed(project: &Project, paths: Vec<RepoPath>) -> Result<Vec<RepoPath>> {
    let repo = &project.repo;
    let Some(head) = repo.find_commit("HEAD")? else { return Ok(paths) };
    let mut kept = Vec::new();
    for path in paths {
        if files::exists(&path.under(&repo.root)) || repo.object_at(head, &path)?.is_none() {
            kept.push(path);
        }
    }
    Ok(kept)
}

/// The envelope's policy, whose name may be in any case.
fn find_policy(envelope: &Path) -> Result<Option<PathBuf>> {
    let is_policy =
        |file: &PathBuf| file.file_name().is_some_and(|it| it.eq_ignore_ascii_case(POLICY));
    Ok(files::list(envelope)?.into_iter().find(is_policy))
}

/// Makes a policy writable again, and says that it is kept and what it should borrow.
fn keep_policy(
    file: &Path,
    policy: Option<&Policy>,
    choices: &Choices,
    progress: &dyn Progress,
) -> Result<()> {
    let about = file.symlink_metadata().cannot("read", file)?;
    if about.is_file() {
        files::set_mode(file, about.mode() | 0o200)?;
    }
    progress
        .step(&format!("keeping {}; remove it first to start from the template", file.display()));
    if policy.is_some_and(|Policy { setup, .. }| {
        let lacks_loan = choices.borrow.iter().any(|it| !setup.borrow.contains(it));
        setup.run.is_none() && (lacks_loan || choices.setup.is_some())
    }) {
        for line in ["borrow", "run"].into_iter().filter_map(|key| choices.line(key)) {
            progress.warn(&format!("the kept policy may need this under [setup]: {line}"));
        }
    }
    Ok(())
}

/// An entry as typed in the project's folder `inner`, made relative to the root.
fn entry_from_root(project: &Project, inner: &RepoPath, entry: &str) -> Result<String> {
    let root = &project.repo.root;
    if entry.trim().is_empty() || entry.contains(['\n', '\r']) {
        return Err(Error::new(format!("`{entry}` cannot be listed as a path"))
            .hint("name its folder, or use a glob"));
    }
    let first = entry.trim_start_matches("./").split('/').next().unwrap_or(entry);
    let already_from_root = !first.is_empty()
        && first != ".."
        && root.join(first).exists()
        && !project.dir.join(first).exists();
    let path = match entry.starts_with(['/']) || first == ".." {
        true => RepoPath::below(root, &files::resolve(&project.dir.join(entry)))
            .map_or_else(|| RepoPath::new(entry), Ok)?,
        false if already_from_root => RepoPath::new(entry)?,
        false => inner.join(RepoPath::new(entry)?),
    };
    Ok(if path.is_root() { ".".to_owned() } else { path.to_string() })
}

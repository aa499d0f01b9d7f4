//! `init`: writes an envelope from the template.

use serde::Serialize;

pub use crate::compat::init::*;
use crate::envelope::{BASELINE, HYPOTHESIS, POLICY, SEAL};
use crate::runners::suggest::suggest;
use crate::store::Project;
use crate::text::shell_word;
use crate::{Error, RepoPath, Result, files, process};

pub const PROVE: &str = "prove.sh";

#[derive(Debug, Clone, Default)]
pub struct InitOptions {
    pub claim: Option<String>,
    pub proof: Option<String>,
    pub freeze: Vec<String>,
    pub allow: Vec<String>,
    /// Replace the envelope that is there, to start the next spike.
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

/// Writes an envelope in `folder`, with a suggested proof unless one is given.
pub fn init(project: &Project, folder: &RepoPath, options: &InitOptions) -> Result<Written> {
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
    let allowed = from_root(
        &options.allow,
        &[if project.dir.join("src/main").is_dir() { "src/main" } else { "src" }],
    )?;
    let frozen_paths: Vec<RepoPath> = frozen.iter().map(RepoPath::new).collect::<Result<_>>()?;
    let is_ignored = |path: &RepoPath| project.repo.is_ignored(&path.under(root));
    let suggestion = suggest(root, &inner, &frozen_paths, &is_ignored)?;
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
    let mut policy = include_str!("../../spike_seal_template/policy.toml").to_owned();
    let borrowed = suggestion.iter().flat_map(|found| &found.borrow);
    let borrowed: Vec<String> = borrowed.map(|path| serde_json::json!(path).to_string()).collect();
    if !borrowed.is_empty() {
        let borrow = format!("borrow = [{}]", borrowed.join(", "));
        policy = policy.replace("# borrow = [\".venv\"]  ", &borrow);
    }
    for (file, content) in
        files.iter().zip([hypothesis(&claim, &call, &frozen, &allowed), script, policy])
    {
        files::replace(&file.under(root), content)?;
    }
    [SEAL, BASELINE].iter().try_for_each(|name| files::remove(&folder.join(name).under(root)))?;
    let suggested_for = suggestion
        .filter(|_| options.proof.is_none() && proof.is_some())
        .map(|found| found.language);
    Ok(Written {
        envelope: folder.clone(),
        files: files.to_vec(),
        claim,
        proof,
        suggested_for,
        frozen,
        allowed,
    })
}

/// The text of a `HYPOTHESIS.md`. No value may hold a line break.
pub fn hypothesis(claim: &str, proof: &str, frozen: &[String], allowed: &[String]) -> String {
    let bullets = |entries: &[String]| {
        entries.iter().map(|entry| format!("- {entry}")).collect::<Vec<_>>().join("\n")
    };
    let values = [
        ("{claim}", claim.to_owned()),
        ("{proof}", proof.to_owned()),
        ("{frozen}", bullets(frozen)),
        ("{allowed}", bullets(allowed)),
    ];
    let fill = |line: &str| match values.iter().find(|(blank, _)| line.contains(blank)) {
        Some((blank, value)) => line.replace(blank, value),
        None => line.to_owned(),
    };
    include_str!("../../spike_seal_template/HYPOTHESIS.md")
        .split_inclusive('\n')
        .map(fill)
        .collect()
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

//! `init`: writes an envelope from the template.

use serde::Serialize;

use super::Project;
use super::suggest::suggest;
use crate::envelope::{BASELINE, HYPOTHESIS, POLICY, SEAL};
use crate::text::shell_word;
use crate::{Error, RepoPath, Result, files, process};

pub const PROVE: &str = "prove.sh";

#[derive(Debug, Clone, Default)]
pub struct Request {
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

pub fn init(project: &Project, folder: &RepoPath, request: &Request) -> Result<Written> {
    let root = &project.repo.root;
    let files = [HYPOTHESIS, PROVE, POLICY].map(|name| folder.join(name));
    if let Some(taken) =
        files.iter().find(|file| files::exists(&file.under(root))).filter(|_| !request.force)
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
    let frozen = from_root(&request.freeze, &["tests", "test", "src/test"])?;
    let allowed = from_root(
        &request.allow,
        &[if project.dir.join("src/main").is_dir() { "src/main" } else { "src" }],
    )?;
    let typed_from_root = request
        .freeze
        .iter()
        .any(|entry| root.join(entry).exists() && !project.dir.join(entry).exists());
    let enter = if inner.is_root() || typed_from_root {
        String::new()
    } else {
        format!("cd {}\n", shell_word(&format!("./{inner}")))
    };
    let suggestion = suggest(if typed_from_root { root } else { &project.dir }, &request.freeze);
    let proof =
        request.proof.clone().or_else(|| suggestion.as_ref().map(|found| found.proof.clone()));
    let claim = request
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
    if let Some(borrow) = suggestion.as_ref().and_then(|found| found.borrow) {
        let path = serde_json::Value::from(if typed_from_root {
            borrow.to_owned()
        } else {
            inner.join(borrow).to_string()
        });
        policy = policy.replace("# borrow = [\".venv\"]  ", &format!("borrow = [{path}]"));
    }
    for (file, content) in
        files.iter().zip([hypothesis(&claim, &call, &frozen, &allowed), script, policy])
    {
        files::replace(&file.under(root), content)?;
    }
    [SEAL, BASELINE].iter().try_for_each(|name| files::remove(&folder.join(name).under(root)))?;
    let suggested_for = suggestion.filter(|_| request.proof.is_none()).map(|found| found.language);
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

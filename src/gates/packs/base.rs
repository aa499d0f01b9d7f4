//! Which branch a change is compared with.

use std::path::Path;

use serde_json::Value;

use crate::git::{Id, Repo};
use crate::{Error, Result, files};

/// Where CI services name the branch that a pull request or a merge train is aimed at.
const TARGET_VARIABLES: [&str; 8] = [
    "GITHUB_BASE_REF",
    "CI_MERGE_REQUEST_TARGET_BRANCH_NAME",
    "CI_EXTERNAL_PULL_REQUEST_TARGET_BRANCH_NAME",
    "BUILDKITE_MERGE_QUEUE_BASE_BRANCH",
    "BUILDKITE_PULL_REQUEST_BASE_BRANCH",
    "BITBUCKET_PR_DESTINATION_BRANCH",
    "SYSTEM_PULLREQUEST_TARGETBRANCH",
    "CHANGE_TARGET",
];

#[derive(Debug, Clone)]
pub struct Base {
    pub name: String,
    pub tip: Id,
}

fn variable(name: &str) -> Option<String> {
    let value = std::env::var_os(name)?.to_string_lossy().trim().to_owned();
    (!value.is_empty()).then_some(value)
}

impl Base {
    /// Picks the first that is set of `--base`, `UPSTREAM_BASE`, CI's target and the remote's
    /// default branch.
    pub fn choose(repo: &Repo, given: Option<&str>) -> Result<Self> {
        if let Some(base) = Self::stated(repo, given)? {
            return Ok(base);
        }
        Self::remote_default(repo, None)?.ok_or_else(|| {
            Error::new("cannot tell which branch to compare with").hint(
                "give --base REV or set UPSTREAM_BASE; or run `git fetch origin && git remote set-head origin --auto`",
            )
        })
    }

    /// Returns the base that the user or CI names, if either does.
    pub fn stated(repo: &Repo, given: Option<&str>) -> Result<Option<Self>> {
        if let Some(base) = Self::explicit(repo, given)? {
            return Ok(Some(base));
        }
        let event = github_event()?;
        if let Some(target) = target_branch(&event)? {
            return Self::branch(repo, &target).map(Some);
        }
        let default = event["repository"]["default_branch"].as_str().map(String::from);
        let base = |default: String| match tip_before_push(&event, &default) {
            Some(before) => Self::named(repo, &before),
            None => Self::branch(repo, &default),
        };
        default.or_else(|| variable("CI_DEFAULT_BRANCH")).map(base).transpose()
    }

    pub fn explicit(repo: &Repo, given: Option<&str>) -> Result<Option<Self>> {
        let name = given.map(String::from).or_else(|| variable("UPSTREAM_BASE"));
        name.map(|name| Self::named(repo, &name)).transpose()
    }

    /// Returns the default branch of `preferred` if that is known, or else of the main remote.
    pub fn remote_default(repo: &Repo, preferred: Option<&str>) -> Result<Option<Self>> {
        let remotes = repo.remotes()?;
        let preferred = preferred.filter(|name| remotes.iter().any(|remote| remote == name));
        for remote in preferred.into_iter().chain([main_remote(&remotes)]) {
            if let Some((name, tip)) = repo.default_branch(remote)? {
                return Ok(Some(Self { name, tip }));
            }
        }
        Ok(None)
    }

    fn named(repo: &Repo, name: &str) -> Result<Self> {
        if repo.find_commit(name)?.is_some() {
            return Ok(Self { name: name.to_owned(), tip: repo.unambiguous_commit(name)? });
        }
        let remotes = repo.remotes()?;
        // A CI clone has the remote's branches, and no local copy of them.
        let tracking =
            format!("{}/{}", main_remote(&remotes), name.trim_start_matches("refs/heads/"));
        if let Some(tip) =
            repo.find_commit(&format!("refs/remotes/{tracking}"))?.filter(|_| name != "HEAD")
        {
            return Ok(Self { name: tracking, tip });
        }
        let split = name.trim_start_matches("refs/remotes/").split_once('/');
        let split = split.filter(|(remote, _)| remotes.iter().any(|known| known == remote));
        Err(match split.unwrap_or((main_remote(&remotes), name)) {
            (remote, id) if id.parse::<Id>().is_ok() => {
                missing_base(repo, name, &format!("{remote} {id}"), "")
            }
            (remote, branch) => missing_branch(repo, name, remote, branch),
        })
    }

    /// Finds the remote's copy of a branch. A local one may be stale, or be the change itself.
    fn branch(repo: &Repo, branch: &str) -> Result<Self> {
        let branch = branch.strip_prefix("refs/heads/").unwrap_or(branch);
        let remotes = repo.remotes()?;
        let remote = main_remote(&remotes);
        let name = format!("{remote}/{branch}");
        let mut tip = repo.find_commit(&format!("refs/remotes/{name}"))?;
        if tip.is_none() && remotes.is_empty() {
            tip = repo.find_commit(&format!("refs/heads/{branch}"))?;
        }
        let tip = tip.ok_or_else(|| missing_branch(repo, &name, remote, branch))?;
        Ok(Self { name, tip })
    }

    /// Returns the merge base with `head`. It is an error if there is none, or more than one.
    pub fn merge_base(&self, repo: &Repo, head: Id) -> Result<Id> {
        let name = &self.name;
        match repo.merge_bases(self.tip, head)?[..] {
            [only] => Ok(only),
            [] => Err(Error::new(format!("HEAD has no merge base with {name}"))
                .hint("fetch the branch that this one was started from, and name it with --base")),
            _ => Err(Error::new(format!("HEAD has more than one merge base with {name}"))
                .hint(format!("fetch {name}, then merge it into this branch or rebase on it"))),
        }
    }
}

fn main_remote(remotes: &[String]) -> &str {
    match remotes {
        [only] => only,
        _ => "origin",
    }
}

fn missing_branch(repo: &Repo, name: &str, remote: &str, branch: &str) -> Error {
    let tracking = format!("{remote}/{branch}");
    let then = if name.ends_with(&tracking) {
        String::new()
    } else {
        format!(", and give --base {tracking}")
    };
    missing_base(
        repo,
        name,
        &format!("{remote} +refs/heads/{branch}:refs/remotes/{tracking}"),
        &then,
    )
}

fn missing_base(repo: &Repo, name: &str, fetch: &str, then: &str) -> Error {
    let deepen = if repo.is_shallow() { " --unshallow" } else { "" };
    Error::new(format!("the base {name} is not in this clone"))
        .hint(format!("run `git fetch{deepen} {fetch}`{then}"))
}

fn github_event() -> Result<Value> {
    variable("GITHUB_EVENT_PATH").map_or(Ok(Value::Null), |file| files::read_json(Path::new(&file)))
}

/// Returns the branch that CI says a change is aimed at. A merge queue's `base_sha` is not used: it
/// is the entry ahead, which may yet fail.
fn target_branch(event: &Value) -> Result<Option<String>> {
    let from_ref = || {
        let queued = ["GITHUB_REF", "GITHUB_REF_NAME"].into_iter().find_map(variable)?;
        let rest = queued.trim_start_matches("refs/heads/").strip_prefix("gh-readonly-queue/")?;
        Some(rest.rsplit_once('/')?.0.to_owned())
    };
    let target = (event["merge_group"]["base_ref"].as_str().map(String::from))
        .or_else(from_ref)
        .or_else(|| TARGET_VARIABLES.into_iter().find_map(variable))
        .or_else(|| event["pull_request"]["base"]["ref"].as_str().map(String::from));
    if target.is_none() && variable("GITHUB_EVENT_NAME").as_deref() == Some("merge_group") {
        return Err(Error::new("this is a merge queue, but nothing names its target branch")
            .hint("give --base REV"));
    }
    Ok(target)
}

/// Returns the commit that the default branch had before this push, if the push is to it.
fn tip_before_push(event: &Value, default: &str) -> Option<String> {
    let before = match event["ref"] == format!("refs/heads/{default}") {
        true => event["before"].as_str().map(String::from),
        false => variable("CI_COMMIT_BEFORE_SHA")
            .filter(|_| variable("CI_COMMIT_BRANCH").as_deref() == Some(default)),
    };
    before.filter(|id| id.bytes().any(|digit| digit != b'0'))
}

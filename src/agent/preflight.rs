//! Before an agent starts: proof, under its own rules, that the sandbox hides what it should.

use std::fs::File;
use std::io::ErrorKind;
use std::os::unix::fs::{MetadataExt, OpenOptionsExt};
use std::path::{Path, PathBuf};

use super::RunOptions;
use crate::envelope::Exam;
use crate::error::Context;
use crate::process::confine::{Confinement, Reach};
use crate::sandbox::{self, Relay, Sandbox};
use crate::store::{Project, Record, Sealed};
use crate::{Error, Progress, RepoPath, Result, files, text};

/// The most files that the sentinels may hold in all.
const MAX_PROBED: usize = 100_000;

/// Lists each sentinel, and all that is in it.
///
/// A missing file also fails to open in the sandbox, so each must be readable now.
pub fn sentinels(project: &Project, exam: &Exam, options: &RunOptions) -> Result<Vec<PathBuf>> {
    let typed = exam
        .policy
        .sandbox
        .sentinels
        .iter()
        .map(|typed| sandbox::expand(typed, Some(&project.repo.root)));
    let mut found: Vec<PathBuf> = typed.chain(options.sentinels.iter().cloned()).collect();
    if options.confinement.is_none() && (!found.is_empty() || !exam.held_out.is_empty()) {
        return Err(Error::new(
            "this exam has sentinels or held-out tests, which an unconfined agent could read",
        )
        .hint("leave out --no-confine"));
    }
    for path in &mut found {
        try_open(path).map_err(|cause| {
            Error::caused(
                format_args!(
                    "the sentinel {} cannot be read even from outside, so it proves nothing",
                    path.display()
                ),
                cause,
            )
            .hint("correct `sentinels` under [sandbox] and lock again, or put the file there")
        })?;
        *path = files::resolve(path);
    }
    let mut next = 0;
    while let Some(path) = found.get(next) {
        if found.len() > MAX_PROBED {
            return Err(Error::new(format!(
                "the sentinels hold more than the limit of {MAX_PROBED} files"
            ))
            .hint("name the files that matter, or smaller folders"));
        }
        if path.is_dir() && !path.is_symlink() {
            // A folder that cannot be listed may still hold a file that can be opened by its name.
            let inside = files::list(path).map_err(|error| {
                error
                    .during("a sentinel cannot be probed")
                    .hint("make it readable to you, or name the files in it")
            })?;
            found.extend(
                inside
                    .into_iter()
                    .filter(|child| !child.is_symlink() && (child.is_file() || child.is_dir())),
            );
        }
        next += 1;
    }
    Ok(found)
}

/// Warns of sentinels with other hard links, which the probe cannot find.
pub fn warn_of_links(sentinels: &[PathBuf], progress: &dyn Progress) {
    let linked = sentinels
        .iter()
        .filter(|path| path.metadata().is_ok_and(|about| about.is_file() && about.nlink() > 1));
    let linked: Vec<_> = linked.map(|path| path.display()).collect();
    if !linked.is_empty() {
        progress.warn(&format!(
            "the sentinel {} has another hard link, which the agent may be able to read; replace it with a copy",
            text::some_of(linked, 3)
        ));
    }
}

fn try_open(path: &Path) -> std::io::Result<()> {
    File::options().read(true).custom_flags(libc::O_NONBLOCK).open(path).map(drop)
}

/// Returns an error unless the agent's rules, and the proof's, deny each sentinel, each held-out
/// test, the checkout and the store.
pub fn probe(
    project: &Project,
    sealed: &Sealed,
    record: &Record,
    sandbox: &Sandbox,
    agent: &Confinement,
    sentinels: &[PathBuf],
) -> Result<()> {
    let (repo, store) = (&project.repo, &project.store);
    let copy_of = |path: &PathBuf| {
        RepoPath::below(&repo.root, path).filter(|inner| {
            inner.under(&record.workspace).is_file() && record.disguise.is_unchanged(inner)
        })
    };
    if let Some(inner) = sentinels.iter().find_map(copy_of) {
        return Err(Error::new(format!(
            "the sentinel {inner} is in the sealed tree, so the agent would get a copy"
        ))
        .hint("list it in `held_out` under [blind], or take it out of the repository"));
    }
    let mut hidden: Vec<(&str, PathBuf)> = Vec::new();
    hidden.extend(project.protected()?.into_iter().map(|path| {
        (if path == store.home() { "the records in" } else { "the original checkout" }, path)
    }));
    hidden.extend(
        [store.dir().to_owned(), store.spike_dir(&record.id), sealed.objects.dir().to_owned()]
            .map(|path| ("the records in", path)),
    );
    for pattern in sealed.valid()?.held_out.iter() {
        hidden.extend(
            sealed
                .tree()
                .matching(pattern)?
                .iter()
                .map(|path| ("the held-out test", path.under(&repo.root))),
        );
    }
    // Something given from inside these would be readable even though they themselves are not.
    let inside = sandbox
        .given
        .read
        .iter()
        .filter(|path| path.starts_with(store.home()) || path.starts_with(&repo.common_dir));
    hidden.extend(inside.map(|path| ("the repository's own data in", path.clone())));
    // What is absent cannot be read. A sentinel is probed even so, and its absence is an error.
    let mut present: Vec<_> = sentinels.iter().map(|path| ("the sentinel", path.clone())).collect();
    for (what, path) in hidden {
        if files::if_present(path.metadata()).cannot("read", &path)?.is_some() {
            present.push((what, path));
        }
    }
    let hidden = present;

    let home = sandbox
        .given
        .home
        .iter()
        .map(|inner| files::resolve(&sandbox::expand("~", None).join(inner)));
    for copied in home {
        if let Some((what, path)) = hidden.iter().find(|(_, path)| path.starts_with(&copied)) {
            return Err(Error::new(format!(
                "{what} {} would be copied into the agent's home",
                path.display()
            ))
            .hint("narrow `home`, or move it"));
        }
    }
    for rules in [agent, &sandbox.for_proof_with(&[&record.workspace], &[], Reach::All)?] {
        let denied = |path: &Path| {
            try_open(path).is_err_and(|error| error.kind() == ErrorKind::PermissionDenied)
        };
        let (control, leak) = rules.inside(|| {
            (try_open(&record.workspace), hidden.iter().find(|(_, path)| !denied(path)))
        })?;
        control.map_err(|cause| {
            Error::caused(
                "the sandbox hides the workspace itself, so the probe proves nothing",
                cause,
            )
        })?;
        if let Some((what, path)) = leak {
            let through = sandbox
                .giver_of(path)
                .map(|given| format!(", through {}", given.display()))
                .unwrap_or_default();
            return Err(Error::new(format!(
                "{what} {} is readable from inside the sandbox{through}",
                path.display()
            ))
            .hint("narrow the paths under [sandbox], --read and --write, or move it out of them"));
        }
    }
    Ok(())
}

/// Where the network is to be closed, returns an error unless the agent's rules close it.
pub fn probe_network(
    project: &Project,
    record: &Record,
    sandbox: &Sandbox,
    agent: &Confinement,
) -> Result<()> {
    if sandbox.given.network {
        return Ok(());
    }
    // No sandbox is given the records.
    let folder = project.store.spike_dir(&record.id).join("probe");
    files::remove(&folder).and_then(|()| files::make_dir(&folder))?;
    agent.prove_cut_off(&folder).and_then(|()| files::remove(&folder))
}

/// Returns an error if a file that was copied into the agent's home has a key that the relay holds.
pub(crate) fn refuse_keys(relay: &Relay, home: &Path) -> Result<()> {
    let mut pending = vec![home.to_owned()];
    while let Some(path) = pending.pop() {
        let about = path.symlink_metadata().cannot("read", &path)?;
        if about.is_dir() {
            pending.extend(files::list(&path)?);
        } else if about.is_file()
            && about.len() <= text::MAX_TYPED_BYTES
            && relay.finds_key_in(&files::read(&path, text::MAX_TYPED_BYTES)?)
        {
            let inner = path.strip_prefix(home).unwrap_or(&path).display();
            return Err(Error::new(format!(
                "~/{inner} holds your API key, which the relay is to keep from the agent"
            ))
            .hint(
                "take it out of --home and of `home` under [sandbox], or take the key out of it",
            ));
        }
    }
    Ok(())
}

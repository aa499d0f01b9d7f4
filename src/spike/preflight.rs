//! Before an agent starts: proof, under its own rules, that the sandbox hides what it should.

use std::fs::File;
use std::io::ErrorKind;
use std::os::unix::fs::{MetadataExt, OpenOptionsExt};
use std::path::{Path, PathBuf};

use super::run::Request;
use super::{Project, Sealed, baseline};
use crate::envelope::Exam;
use crate::process::confine::Confinement;
use crate::proof::Bench;
use crate::proof::environment::Origins;
use crate::proof::sandbox::{self, Sandbox};
use crate::store::Record;
use crate::{Error, Progress, RepoPath, Result, Silent, files, text};

/// The most files that are probed below one sentinel folder.
const MAX_PROBED: usize = 100_000;

/// Each sentinel, and all that is in it. A missing file also fails to open, so each must be readable now.
pub fn sentinels(project: &Project, exam: &Exam, request: &Request) -> Result<Vec<PathBuf>> {
    let typed = exam
        .policy
        .sandbox
        .sentinels
        .iter()
        .map(|typed| sandbox::expand(typed, Some(&project.repo.root)));
    let mut found: Vec<PathBuf> = typed.chain(request.sentinels.iter().cloned()).collect();
    if request.confinement.is_none() && (!found.is_empty() || !exam.held_out.is_empty()) {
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
    while let Some(path) = found.get(next).filter(|_| found.len() < MAX_PROBED) {
        if path.is_dir() && !path.is_symlink() {
            let inside = files::list(path).unwrap_or_default();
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

/// The probe tries a sentinel's own name, and cannot find its others.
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
    let mut hidden: Vec<(&str, PathBuf)> =
        sentinels.iter().map(|path| ("the sentinel", path.clone())).collect();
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
    hidden.retain(|(_, path)| path.exists());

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
    for rules in [agent, &sandbox.for_proof(&[&record.workspace], &[])?] {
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

/// A sandbox that hides something the proof needs would fail every honest fix.
pub fn confirm_baseline(
    project: &Project,
    sealed: &Sealed,
    record: &Record,
    sandbox: &Sandbox,
    progress: &dyn Progress,
) -> Result<()> {
    let contract = sealed.valid()?;
    let Some(baseline) = contract.baseline() else { return Ok(()) };
    progress.step("checking that the proof gives its baseline inside the sandbox");
    let _writing = project.store.writing_objects()?;
    let (ignore, draft) = (sealed.ignore_rule(&record.global_excludes)?, project.store.draft()?);
    let origins = Origins { checkout: Some(&project.repo.root), workspace: None };
    let log = draft.proof_log();
    let bench = Bench {
        exam: contract,
        sealed: sealed.tree(),
        commit: sealed.info.commit,
        ignore: &ignore,
        origins,
        sandbox: Some(sandbox),
        log: &log,
        progress: &Silent,
    };
    let mut room = project.pool().take(sealed.tree(), &sealed.folder, &sealed.filters)?;
    let root = room.root();
    let compare = |control: baseline::Control| {
        if let Some(tests) = baseline.proof.disagreement(&control.proof) {
            let which = if tests.is_empty() {
                String::new()
            } else {
                format!("; they differ on {}", text::some_of(tests, 5))
            };
            return Err(Error::new(format!(
                "it gave {} at lock, and gives {}{which}",
                baseline.proof, control.proof
            )));
        }
        let (Some(then), Some(now)) = (&baseline.guard, &control.guard) else { return Ok(()) };
        let passed = |run: &crate::envelope::Observed, id: &String| {
            run.results
                .as_ref()
                .and_then(|results| results.tests.get(id))
                .map_or(0, |test| test.passed)
        };
        match then.disagreement(now).map(|tests| {
            tests.into_iter().filter(|id| passed(now, id) < passed(then, id)).collect::<Vec<_>>()
        }) {
            Some(lost) if !lost.is_empty() || (then.is_green() && !now.is_green()) => {
                Err(Error::new(format!(
                    "the guard gave {then} at lock, and gives {now}: {}",
                    text::some_of(lost, 5)
                )))
            }
            _ => Ok(()),
        }
    };
    baseline::control(bench, &mut room, true).and_then(compare).map_err(|error| {
        if crate::process::interrupt::requested() {
            return error;
        }
        progress.output(&files::tail(&log, 4000).unwrap_or_default());
        let said = files::tail(&log, 64 << 10).unwrap_or_default();
        let hint = sandbox::led_astray(&root, &String::from_utf8_lossy(&said)).unwrap_or_else(|| {
            "give it what it needs with --read or `read` under [sandbox]; `spike-seal doctor` lists what it has".into()
        });
        error.during("the proof's baseline has changed inside the sandbox").hint(hint)
    })?;
    room.keep_output(&ignore)
}

//! The tasks of a batch, and how each is run as a child process.

use std::ffi::OsString;
use std::fs::File;
use std::io::{Seek, Write};
use std::path::{Path, PathBuf};

use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use super::{Answer, BatchFolder, Task};
use crate::audit::replay::ReplayOptions;
use crate::error::Context;
use crate::format::Version;
use crate::git::Repo;
use crate::process::{Job, interrupt};
use crate::{Digest, Error, Result, Silent, files};

/// All that a node needs in order to replay some targets.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct TaskList {
    schema: Version<1>,
    pub program: PathBuf,
    /// Where the targets were named.
    pub dir: PathBuf,
    pub flags: Vec<PathBuf>,
    /// Where answers and logs go, if they are kept.
    pub folder: Option<PathBuf>,
    pub tasks: Vec<Task>,
}

impl TaskList {
    pub fn new(
        targets: &[PathBuf],
        options: &ReplayOptions,
        folder: Option<&BatchFolder>,
    ) -> Result<Self> {
        let (dir, flags) = (files::resolve(Path::new(".")), flags(options));
        let trust = options.trust.as_deref().map(Digest::of_file).transpose()?;
        let secret = folder.map(|folder| folder.secret);
        let terms = serde_json::json!([env!("CARGO_PKG_VERSION"), secret, trust]).to_string();
        let task = |target: &PathBuf| {
            let content = folder.and_then(|_| content(&dir, target));
            let named = [&dir, target].into_iter().chain(&flags);
            let mut parts = vec![terms.as_bytes(), content.as_deref().unwrap_or("").as_bytes()];
            parts.extend(named.map(|part| part.as_os_str().as_encoded_bytes()));
            Task { target: target.clone(), key: Digest::of(parts.join(&0)), content }
        };
        Ok(Self {
            schema: Version,
            program: std::env::current_exe().context("cannot find this program")?,
            tasks: targets.par_iter().map(task).collect(),
            folder: folder.map(|folder| folder.dir.clone()),
            dir,
            flags,
        })
    }

    /// Copies the list, with just these tasks.
    #[must_use]
    pub fn only(&self, tasks: &[Task]) -> Self {
        Self { tasks: tasks.to_vec(), ..self.clone() }
    }

    /// Replays one target, and keeps the answer if there is a folder. After Ctrl-C it keeps none.
    pub fn run(&self, task: &Task) -> Result<Answer> {
        let answer = self.replay(task).unwrap_or_else(|error| Answer::error(task, error));
        interrupt::check()?;
        let keep = |folder: &PathBuf| files::write_json(&task.answer_file(folder), &answer);
        self.folder.iter().try_for_each(keep).map(|()| answer)
    }

    fn replay(&self, task: &Task) -> Result<Answer> {
        let mut log: Box<dyn Write> = match self.folder.as_deref().map(|dir| task.log_file(dir)) {
            Some(file) => {
                files::write(&file, "")?;
                Box::new(File::create(&file).cannot("write", &file)?)
            }
            None => Box::new(std::io::sink()),
        };
        // The answer is filed under the content that was named, so it must be about that.
        let require_same = || match task.content.is_none()
            || task.content == content(&self.dir, &task.target)
        {
            true => Ok(()),
            false => Err(Error::new(
                "it has changed since the batch began, or this host cannot read it",
            )
            .hint(
                "keep the targets where every node can read them, and run the same command again",
            )),
        };
        require_same()?;
        const NO_FILE: &str = "cannot use a temporary file";
        let mut printed = tempfile::tempfile().context(NO_FILE)?;
        let command =
            [self.program.as_path(), Path::new("replay"), Path::new("--json")].into_iter();
        let command = command.chain(self.flags.iter().map(PathBuf::as_path));
        let job = Job::new(command.chain([Path::new("--"), &task.target]), &self.dir);
        let ended = job.stdout(printed.try_clone().context(NO_FILE)?).run(&mut log, &Silent)?;
        require_same()?;
        let printed =
            printed.rewind().and_then(|()| files::read_up_to(printed, files::MAX_RECORD_BYTES));
        Ok(Answer::of_child(task, &printed.context("cannot read the result")?, ended.exit_code))
    }
}

/// Gives a bundle's hash or a commit's name. With `None` no answer is reused, and `replay` says why.
fn content(dir: &Path, target: &Path) -> Option<String> {
    let file = dir.join(target);
    if files::exists(&file) && !file.is_dir() {
        return Digest::of_file(&file).ok().map(|digest| digest.to_string());
    }
    let commit = Repo::discover(dir).and_then(|repo| repo.find_commit(&target.to_string_lossy()));
    commit.ok()?.map(String::from)
}

/// Lists the flags that give a child these options.
fn flags(ReplayOptions { trust, expect_pass, no_run, confine }: &ReplayOptions) -> Vec<PathBuf> {
    let switches = [
        (*expect_pass, "--expect=pass"),
        (*no_run, "--no-run"),
        (confine.is_none(), "--no-confine"),
    ];
    let mut valued = vec![("--trust=", trust.as_slice())];
    for given in confine.iter() {
        valued.extend([
            ("--read=", &given.read[..]),
            ("--write=", &given.write),
            ("--home=", &given.home),
        ]);
    }
    let valued = valued.into_iter().flat_map(|(flag, paths)| {
        paths.iter().map(move |path| OsString::from_iter([flag.as_ref(), path.as_os_str()]).into())
    });
    switches
        .into_iter()
        .filter(|switch| switch.0)
        .map(|switch| switch.1.into())
        .chain(valued)
        .collect()
}

//! `replay` of many targets. Here or on a cluster, each is one child `spike-seal replay --json`.

pub(crate) mod answer;
pub(crate) mod folder;
pub(crate) mod list;
pub(crate) mod progress;
mod summary;
mod task;

use std::collections::BTreeMap;
use std::path::PathBuf;

use rayon::prelude::*;

pub use answer::Answer;
pub(crate) use folder::BatchFolder;
pub(crate) use list::TaskList;
pub(crate) use progress::BatchProgress;
pub use summary::Summary;
pub use task::Task;

use super::replay::ReplayOptions;
use super::slurm;
use super::sshsig::AllowedSigners;
pub use crate::compat::audit::batch::*;
use crate::error::Context;
use crate::{Progress, Result};

/// Where `--slurm` keeps its files unless told otherwise.
const DEFAULT_FOLDER: &str = "spike-seal-batch";

/// The targets of a batch, and how they are to be replayed.
pub struct BatchOptions {
    /// Bundles or revisions.
    pub targets: Vec<PathBuf>,
    pub options: ReplayOptions,
    /// How many may run at once. Without it, one here, and as many as Slurm likes.
    pub jobs: Option<usize>,
    /// Where answers are kept between runs.
    pub folder: Option<PathBuf>,
    /// The user's options for `sbatch`, if this is to run on a cluster.
    pub slurm: Option<Vec<String>>,
}

/// Replays each target that has no answer from an earlier run, and sums up all the answers.
pub fn replay_all(request: &BatchOptions, progress: &dyn Progress) -> Result<Summary> {
    // One clear error, rather than the same one for every target.
    request.options.trust.as_deref().map(AllowedSigners::read).transpose()?;
    let cluster = request.slurm.as_deref().map(slurm::Cluster::find).transpose()?;
    let dir = request.folder.clone().or_else(|| cluster.as_ref().map(|_| DEFAULT_FOLDER.into()));
    let folder = dir.map(|dir| BatchFolder::take(&dir)).transpose()?;
    let all = TaskList::new(&request.targets, &request.options, folder.as_ref())?;
    if let Some((cluster, folder)) = cluster.as_ref().zip(folder.as_ref()) {
        cluster.await_earlier(folder, progress)?;
    }

    let (mut answers, mut left) = (BTreeMap::new(), BTreeMap::new());
    for task in &all.tasks {
        match folder.as_ref().map(|folder| folder.reusable_answer(task)).transpose()?.flatten() {
            Some(answer) => _ = answers.insert(task.key, answer),
            None => _ = left.entry(task.key).or_insert(task),
        }
    }
    let reused = all.tasks.iter().filter(|task| answers.contains_key(&task.key)).count();
    let left: Vec<Task> =
        all.tasks.iter().filter_map(|task| left.remove(&task.key)).cloned().collect();
    let list = all.only(&left);
    let counter = BatchProgress::new(list.tasks.len(), progress);
    let fresh = match cluster.as_ref().zip(folder.as_ref()) {
        Some((cluster, folder)) => cluster.run(&list, folder, request.jobs, &counter)?,
        None => run_here(&list, request.jobs.unwrap_or(1), &counter)?,
    };
    answers.extend(list.tasks.iter().map(|task| task.key).zip(fresh));
    let answers = all.tasks.iter().map(|task| {
        answers.get(&task.key).cloned().unwrap_or_else(|| Answer::lost(task, "it was never run"))
    });
    Ok(Summary::of(answers.collect(), reused, all.folder.clone()))
}

fn run_here(list: &TaskList, jobs: usize, counter: &BatchProgress<'_>) -> Result<Vec<Answer>> {
    let workers = rayon::ThreadPoolBuilder::new().num_threads(jobs.min(list.tasks.len()).max(1));
    let run = |task| list.run(task).inspect(|answer| counter.count(answer));
    let workers = workers.build().context("cannot start the workers")?;
    workers.install(|| list.tasks.par_iter().with_max_len(1).map(run).collect())
}

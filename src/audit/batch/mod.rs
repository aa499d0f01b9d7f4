//! `replay` of many targets. Here or on a cluster, each is one child `spike-seal replay --json`.

mod answer;
mod folder;
mod summary;
mod task;

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::atomic::{AtomicUsize, Ordering};

use rayon::prelude::*;

pub use answer::{Answer, Said};
pub use folder::Folder;
pub use summary::Summary;
pub use task::{Order, Task};

use super::sshsig::AllowedSigners;
use super::{Options, slurm};
use crate::error::Context;
use crate::{Progress, Result};

/// Where `--slurm` keeps its files unless told otherwise.
const DEFAULT_FOLDER: &str = "spike-seal-batch";

pub struct Request {
    /// Bundles or revisions.
    pub targets: Vec<PathBuf>,
    pub options: Options,
    /// How many may run at once. Without it, one here, and as many as Slurm likes.
    pub jobs: Option<usize>,
    /// Where answers are kept between runs.
    pub folder: Option<PathBuf>,
    /// The user's options for `sbatch`, if this is to run on a cluster.
    pub slurm: Option<Vec<String>>,
}

pub fn replay_all(request: &Request, progress: &dyn Progress) -> Result<Summary> {
    // One clear error, rather than the same one for every target.
    request.options.trust.as_deref().map(AllowedSigners::read).transpose()?;
    let cluster = request.slurm.as_deref().map(slurm::Cluster::find).transpose()?;
    let dir = request.folder.clone().or_else(|| cluster.as_ref().map(|_| DEFAULT_FOLDER.into()));
    let folder = dir.map(|dir| Folder::take(&dir)).transpose()?;
    let all = Order::new(&request.targets, &request.options, folder.as_ref())?;
    if let Some((cluster, folder)) = cluster.as_ref().zip(folder.as_ref()) {
        cluster.await_earlier(folder, progress)?;
    }

    let (mut answers, mut left) = (BTreeMap::new(), BTreeMap::new());
    for task in &all.tasks {
        match folder.as_ref().map(|folder| folder.settled(task)).transpose()?.flatten() {
            Some(answer) => _ = answers.insert(task.key, answer),
            None => _ = left.entry(task.key).or_insert(task),
        }
    }
    let reused = all.tasks.iter().filter(|task| answers.contains_key(&task.key)).count();
    let left: Vec<Task> =
        all.tasks.iter().filter_map(|task| left.remove(&task.key)).cloned().collect();
    let order = all.only(&left);
    let counter = Counter { done: AtomicUsize::new(0), all: order.tasks.len(), progress };
    let fresh = match cluster.as_ref().zip(folder.as_ref()) {
        Some((cluster, folder)) => cluster.run(&order, folder, request.jobs, &counter)?,
        None => run_here(&order, request.jobs.unwrap_or(1), &counter)?,
    };
    answers.extend(order.tasks.iter().map(|task| task.key).zip(fresh));
    let answers = all.tasks.iter().map(|task| {
        answers.get(&task.key).cloned().unwrap_or_else(|| Answer::lost(task, "it was never run"))
    });
    Ok(Summary::of(answers.collect(), reused, all.folder.clone()))
}

fn run_here(order: &Order, jobs: usize, counter: &Counter<'_>) -> Result<Vec<Answer>> {
    let workers = rayon::ThreadPoolBuilder::new().num_threads(jobs.min(order.tasks.len()).max(1));
    let run = |task| order.run(task).inspect(|answer| counter.count(answer));
    let workers = workers.build().context("cannot start the workers")?;
    workers.install(|| order.tasks.par_iter().with_max_len(1).map(run).collect())
}

/// Tells the user of each answer as it arrives.
pub struct Counter<'a> {
    done: AtomicUsize,
    all: usize,
    pub progress: &'a dyn Progress,
}

impl Counter<'_> {
    pub fn count(&self, answer: &Answer) {
        let done = self.done.fetch_add(1, Ordering::Relaxed) + 1;
        self.progress.step(&format!(
            "[{done}/{}] {}: {}",
            self.all,
            answer.target(),
            answer.word()
        ));
    }
}

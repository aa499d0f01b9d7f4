//! A batch as Slurm job arrays. Results come from the tasks' answer files, never from Slurm's states.

mod tools;

use std::path::Path;
use std::time::{Duration, Instant};

use super::batch::{Answer, BatchFolder, BatchProgress, Task, TaskList};
use crate::process::interrupt;
use crate::store::fresh_id;
use crate::text::shell_word;
use crate::{Digest, Error, Progress, Result, files, text};
use tools::Queued;

/// The hidden command that each task of an array runs.
pub const TASK_COMMAND: &str = "replay-task";

/// Options of `sbatch` that would make us lose track of the array.
const RESERVED: &[&str] = &[
    "--array",
    "-a",
    "--job-name",
    "-J",
    "--wrap",
    "--wait",
    "-W",
    "--test-only",
    "--clusters",
    "-M",
];

/// The least and the most time between two calls of `squeue`. It grows as an array runs on.
const POLL: std::ops::Range<Duration> = Duration::from_millis(500)..Duration::from_secs(20);
/// How long the controller may be out of reach, as it is when it restarts.
const MAX_OUTAGE: Duration = Duration::from_secs(300);
/// How long a network file system may take to show what a node has written.
const MAX_LAG: Duration = Duration::from_secs(60);

/// A Slurm cluster, and the user's options for `sbatch`.
pub struct Cluster {
    options: Vec<String>,
    array_limit: usize,
}

impl Cluster {
    /// Checks the options and the tools, and asks the cluster for its limits.
    pub fn find(options: &[String]) -> Result<Self> {
        let is_reserved = |option: &&String| {
            let name = option.split('=').next().unwrap_or_default();
            RESERVED.iter().any(|ours| name == *ours || (ours.len() == 2 && name.starts_with(ours)))
        };
        if let Some(option) = options.iter().find(is_reserved) {
            return Err(Error::new(format!("`{option}` cannot be passed to sbatch"))
                .hint("leave it out; --jobs N limits the tasks that run at once, and SLURM_CLUSTERS picks a cluster"));
        }
        if let Some(word) = options.iter().find(|option| !option.starts_with('-')) {
            return Err(Error::new(format!("`{word}` is not an option of sbatch"))
                .hint("give each as one word, such as --sbatch=--partition=short"));
        }
        tools::require_one_cluster()?;
        tools::require_installed()?;
        Ok(Self { options: options.to_vec(), array_limit: tools::array_limit()? })
    }

    /// Waits for the array of a run that was killed, so that its work is not done twice.
    pub fn await_earlier(&self, folder: &BatchFolder, progress: &dyn Progress) -> Result<()> {
        if !tools::queue(&job_name(folder))?.iter().any(Queued::is_live) {
            return Ok(());
        }
        progress.step("waiting for the tasks that an earlier run left in the queue");
        cancelling(folder, || watch(folder, progress, || false)).map(drop)
    }

    /// Submits one array at a time, each as large as the cluster allows.
    pub fn run(
        &self,
        list: &TaskList,
        folder: &BatchFolder,
        jobs: Option<usize>,
        counter: &BatchProgress<'_>,
    ) -> Result<Vec<Answer>> {
        let mut answers = Vec::new();
        for tasks in list.tasks.chunks(self.array_limit) {
            answers.extend(cancelling(folder, || {
                let job = self.submit(&list.only(tasks), folder, jobs)?;
                counter
                    .progress
                    .step(&format!("submitted {} as job {job}", text::count(tasks.len(), "task")));
                gather(job, tasks, folder, counter)
            })?);
        }
        Ok(answers)
    }

    fn submit(&self, list: &TaskList, folder: &BatchFolder, jobs: Option<usize>) -> Result<u64> {
        let file = folder.dir.join("slurm").join(fresh_id()).with_extension("json");
        files::write_json(&file, list)?;
        let [program, list_file] =
            [&list.program, &file].map(|path| shell_word(&path.to_string_lossy()));
        let script = file.with_extension("sh");
        files::write(
            &script,
            format!(
                "#!/bin/sh\nexec {program} {TASK_COMMAND} {list_file} \"$SLURM_ARRAY_TASK_ID\"\n"
            ),
        )?;
        let throttle = jobs.map(|jobs| format!("%{jobs}")).unwrap_or_default();
        // Relative, since Slurm gives `%` a meaning anywhere in the name.
        let defaults =
            [format!("--chdir={}", folder.dir.display()), "--output=slurm/%A_%a.out".into()];
        let ours = [
            "--parsable".into(),
            format!("--job-name={}", job_name(folder)),
            format!("--array=0-{}{throttle}", list.tasks.len() - 1),
            script.display().to_string(),
        ];
        tools::submit(&[&defaults[..], &self.options, &ours].concat())
    }
}

/// Replays the target at `index`, as one task of an array.
pub fn run_task(list_file: &Path, index: usize) -> Result<Answer> {
    let list: TaskList = files::read_json(list_file)?;
    let missing = || Error::new(format!("{} has no task {index}", list_file.display()));
    list.run(list.tasks.get(index).ok_or_else(missing)?)
}

/// Names a folder's jobs. A name finds them even if we die before `sbatch` gives the number.
fn job_name(folder: &BatchFolder) -> String {
    format!("spike-seal-{}", Digest::of(folder.dir.as_os_str().as_encoded_bytes()).short())
}

/// Does `work`, and cancels the folder's array if Ctrl-C ends that.
fn cancelling<T>(folder: &BatchFolder, work: impl FnOnce() -> Result<T>) -> Result<T> {
    work().map_err(|error| {
        let name = job_name(folder);
        match interrupt::requested().then(|| tools::cancel(&name)) {
            None => error,
            Some(Ok(())) => Error::new("interrupted, and the job array is cancelled")
                .hint("run the same command again to replay what is left"),
            Some(Err(error)) => error
                .during("interrupted")
                .hint(format!("cancel it yourself: scancel --name={name}")),
        }
    })
}

/// Waits for one array to end, and collects its answers.
fn gather(
    job: u64,
    tasks: &[Task],
    folder: &BatchFolder,
    counter: &BatchProgress<'_>,
) -> Result<Vec<Answer>> {
    let mut answers: Vec<Option<Answer>> = vec![None; tasks.len()];
    let collect = |answers: &mut [Option<Answer>]| {
        for (slot, task) in answers.iter_mut().zip(tasks).filter(|(slot, _)| slot.is_none()) {
            *slot = folder.answer(task).inspect(|answer| counter.count(answer));
        }
        answers.iter().all(Option::is_some)
    };
    let queue = watch(folder, counter.progress, || collect(&mut answers))?;
    let state = |index: usize| {
        let id = format!("{job}_{index}");
        queue.iter().find(|queued| queued.id == id).map(|queued| queued.state.as_str())
    };
    let deadline = Instant::now() + MAX_LAG;
    while !collect(&mut answers)
        && Instant::now() < deadline
        && (0..tasks.len())
            .any(|index| answers[index].is_none() && state(index) == Some("COMPLETED"))
    {
        pause(POLL.start)?;
    }
    let lost = |index: usize| {
        let output = folder.dir.join(format!("slurm/{job}_{index}.out"));
        let answer = Answer::error(
            &tasks[index],
            why_lost(&format!("{job}_{index}"), state(index), &output),
        );
        counter.count(&answer);
        answer
    };
    Ok(answers
        .into_iter()
        .enumerate()
        .map(|(index, answer)| answer.unwrap_or_else(|| lost(index)))
        .collect())
}

/// Explains a task that left no answer, from its state in Slurm.
fn why_lost(id: &str, state: Option<&str>, output: &Path) -> Error {
    let again = "run the same command again, which redoes only such tasks";
    let (what, hint) = match state {
        Some("CANCELLED") => ("was cancelled".to_owned(), again.to_owned()),
        Some("TIMEOUT" | "DEADLINE") => {
            ("timed out".to_owned(), format!("raise --sbatch=--time=MINUTES, and {again}"))
        }
        Some("OUT_OF_MEMORY") => {
            ("ran out of memory".to_owned(), format!("raise --sbatch=--mem=SIZE, and {again}"))
        }
        Some(state @ ("FAILED" | "COMPLETED")) => (
            format!("ended as {state} with no answer"),
            format!(
                "read {}; every node needs this program and that folder at the same paths",
                output.display()
            ),
        ),
        Some(state) => (format!("was lost ({state})"), again.to_owned()),
        None => ("was cancelled or lost".to_owned(), again.to_owned()),
    };
    Error::new(format!("the task {id} {what}")).hint(hint)
}

/// Waits until `is_done` or no task is live, and gives the last view of the queue.
fn watch(
    folder: &BatchFolder,
    progress: &dyn Progress,
    mut is_done: impl FnMut() -> bool,
) -> Result<Vec<Queued>> {
    let (started, name) = (Instant::now(), job_name(folder));
    let (mut reached, mut last_status) = (started, String::new());
    while !is_done() {
        let status = match tools::queue(&name) {
            Ok(queue) if !queue.iter().any(Queued::is_live) => return Ok(queue),
            Ok(queue) => {
                reached = Instant::now();
                waiting_for(&queue)
            }
            Err(error) if interrupt::requested() || reached.elapsed() > MAX_OUTAGE => {
                return Err(error
                    .hint("the array may still be running; the same command takes it up again"));
            }
            Err(error) => Some(format!("{error}; trying again")),
        };
        if let Some(status) = status.filter(|status| *status != last_status) {
            progress.step(&status);
            last_status = status;
        }
        pause((started.elapsed() / 10).clamp(POLL.start, POLL.end))?;
    }
    Ok(Vec::new())
}

/// Says why nothing is running, if Slurm gives a reason.
fn waiting_for(queue: &[Queued]) -> Option<String> {
    let live = || queue.iter().filter(|task| task.is_live());
    let held = live()
        .find(|task| task.reason != "None")
        .filter(|_| live().all(|task| task.state == "PENDING"));
    held.map(|task| format!("waiting in the queue ({})", task.reason))
}

fn pause(length: Duration) -> Result<()> {
    let until = Instant::now() + length;
    while Instant::now() < until {
        interrupt::check()?;
        std::thread::sleep(Duration::from_millis(20));
    }
    Ok(())
}

//! Slurm's own commands, and what they print.

use std::ffi::OsStr;
use std::io::{Read, Seek};
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::time::Duration;

use crate::error::Context;
use crate::process::{self, Env, Job};
use crate::{Error, Result, Silent, text};

/// The limit for one of Slurm's commands, which normally time out by themselves long before.
const COMMAND_TIMEOUT: Duration = Duration::from_secs(600);

/// The states that a task does not leave.
const ENDED: &[&str] = &[
    "BOOT_FAIL",
    "CANCELLED",
    "COMPLETED",
    "DEADLINE",
    "FAILED",
    "NODE_FAIL",
    "OUT_OF_MEMORY",
    "PREEMPTED",
    "REVOKED",
    "TIMEOUT",
];

/// One line of `squeue`.
pub struct Queued {
    /// `JOB_INDEX`.
    pub id: String,
    pub state: String,
    pub reason: String,
}

impl Queued {
    pub fn is_live(&self) -> bool {
        !ENDED.contains(&self.state.as_str())
    }
}

pub fn require_installed() -> Result<()> {
    match ["sbatch", "squeue", "scancel", "scontrol"]
        .iter()
        .find(|tool| process::on_path(tool).is_none())
    {
        Some(tool) => Err(Error::new(format!("`{tool}` is not installed here"))
            .hint("run this on a login node of the cluster, or use --jobs N in place of --slurm")),
        None => Ok(()),
    }
}

fn environment() -> Env {
    for_every_tool(std::env::vars_os().collect())
}

/// The caller's variables, less those that would hide our tasks or make a command wait.
///
/// Only `sbatch` reads `SBATCH_CLUSTERS`, so that goes under the name that all the tools read.
fn for_every_tool(mut env: Env) -> Env {
    let unwanted = ["SQUEUE_", "SCANCEL_", "SBATCH_WAIT"];
    env.retain(|name, _| {
        !unwanted.iter().any(|it| name.as_encoded_bytes().starts_with(it.as_bytes()))
    });
    if let Some(clusters) = env.remove(OsStr::new("SBATCH_CLUSTERS")) {
        env.entry("SLURM_CLUSTERS".into()).or_insert(clusters);
    }
    env
}

/// Refuses a choice of several clusters, whose limits differ and whose job numbers can clash.
pub fn require_one_cluster() -> Result<()> {
    let chosen = environment().remove(OsStr::new("SLURM_CLUSTERS")).unwrap_or_default();
    match chosen.to_string_lossy() {
        chosen if chosen.contains(',') || chosen == "all" => {
            Err(Error::new(format!("a batch runs on one cluster, and `{chosen}` names several"))
                .hint("set SLURM_CLUSTERS to one of them"))
        }
        _ => Ok(()),
    }
}

fn output_of(tool: &str, args: &[String]) -> Result<String> {
    const NO_FILE: &str = "cannot use a temporary file";
    let (mut output, mut stderr) = (tempfile::tempfile().context(NO_FILE)?, Vec::new());
    let job =
        Job::new(std::iter::once(tool).chain(args.iter().map(String::as_str)), Path::new("."));
    let job = job.env(environment()).stdout(output.try_clone().context(NO_FILE)?);
    if !job.timeout(Some(COMMAND_TIMEOUT)).run(&mut stderr, &Silent)?.succeeded() {
        return Err(failed(tool, &stderr));
    }
    let mut printed = Vec::new();
    output.rewind().and_then(|()| output.read_to_end(&mut printed)).context(NO_FILE)?;
    Ok(String::from_utf8_lossy(&printed).into_owned())
}

fn failed(tool: &str, stderr: &[u8]) -> Error {
    let stderr = String::from_utf8_lossy(stderr).replace(&format!("{tool}: "), "");
    let stderr = stderr.lines().map(str::trim).collect::<Vec<_>>().join("; ");
    Error::caused(format_args!("`{tool}` failed"), text::shorten(&stderr, 400))
}

/// Asks for the most tasks that one array may have.
pub fn array_limit() -> Result<usize> {
    let config = output_of("scontrol", &["show".into(), "config".into()])
        .map_err(|error| error.hint("check that the cluster is up, with `scontrol ping`"))?;
    limit_in(&config).filter(|limit| *limit > 0).ok_or_else(|| {
        Error::new("this cluster allows no job arrays")
            .hint("ask for MaxArraySize to be set, or use --jobs N inside one allocation")
    })
}

fn limit_in(config: &str) -> Option<usize> {
    let setting = |name: &str| {
        let mut settings = config.lines().filter_map(|line| line.split_once('='));
        settings.find(|setting| setting.0.trim() == name).map(|setting| setting.1.trim())
    };
    let size: usize = setting("MaxArraySize")?.parse().ok()?;
    let mut scheduler = setting("SchedulerParameters").into_iter().flat_map(|list| list.split(','));
    let tasks =
        scheduler.find_map(|parameter| parameter.strip_prefix("max_array_tasks=")?.parse().ok());
    Some(size.min(tasks.unwrap_or(size)))
}

/// Submits a script, and gives the job's number.
pub fn submit(args: &[String]) -> Result<u64> {
    let printed = output_of("sbatch", args)
        .map_err(|error| error.hint("give what the cluster asks for with --sbatch=OPTION"))?;
    // A site's filter may print lines of its own first.
    let number =
        printed.trim().lines().next_back().and_then(|line| line.split(';').next()?.parse().ok());
    number.ok_or_else(|| {
        Error::new(format!("`sbatch` gave no job number: {}", text::shorten(&printed, 200)))
    })
}

/// Gives the flags that pick out the user's jobs of one name.
fn named(name: &str) -> [String; 2] {
    [format!("--name={name}"), format!("--user={}", rustix::process::getuid().as_raw())]
}

/// Lists each task of that name that Slurm still remembers. This needs no accounting database.
pub fn queue(name: &str) -> Result<Vec<Queued>> {
    let flags = ["--all", "--array", "--noheader", "--states=all", "--format=%i|%T|%r"];
    let printed = output_of("squeue", &[&flags.map(String::from)[..], &named(name)].concat())?;
    let task = |line: &str| {
        let mut fields = line.trim().splitn(3, '|').map(str::to_owned);
        Some(Queued { id: fields.next()?, state: fields.next()?, reason: fields.next()? })
    };
    Ok(printed.lines().filter_map(task).collect())
}

/// Cancels the jobs of that name, without the supervisor: it starts nothing after Ctrl-C.
pub fn cancel(name: &str) -> Result<()> {
    let command = duct::cmd("scancel", named(name)).full_env(environment()).stdin_null();
    // A second Ctrl-C must not stop it.
    let command = command.before_spawn(|command| {
        command.process_group(0);
        Ok(())
    });
    let done = command.stderr_to_stdout().stdout_capture().unchecked().run();
    let done = done.context("cannot run `scancel`")?;
    if done.status.success() { Ok(()) } else { Err(failed("scancel", &done.stdout)) }
}

#[cfg(test)]
mod tests {
    #[test]
    fn every_tool_is_sent_to_the_same_cluster() {
        let env =
            |pairs: &[(&str, &str)]| pairs.iter().map(|it| (it.0.into(), it.1.into())).collect();
        for (given, expected) in [
            (&[("SBATCH_CLUSTERS", "a"), ("SQUEUE_USERS", "b")][..], "a"),
            (&[("SBATCH_CLUSTERS", "a"), ("SLURM_CLUSTERS", "b")], "b"),
        ] {
            assert_eq!(super::for_every_tool(env(given)), env(&[("SLURM_CLUSTERS", expected)]));
        }
    }

    #[test]
    fn the_lower_of_the_two_limits_holds() {
        let limit = |more| super::limit_in(&format!("MaxArraySize    = 1001\n{more}"));
        assert_eq!(limit("SchedulerParameters = (null)"), Some(1001));
        assert_eq!(limit("SchedulerParameters = bf_window=9,max_array_tasks=50"), Some(50));
        assert_eq!(super::limit_in("MaxJobCount = 5"), None);
    }
}

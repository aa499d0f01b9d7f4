//! The programs that an exam names, and their versions on this host.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;
use std::time::Duration;

use crate::envelope::{Exam, shell};
use crate::process::{self, Job};
use crate::rules::Host;
use crate::{Silent, text};

/// Programs that are safe to ask for their version, and how.
const ASKED: &[(&str, &str)] = &[
    ("python", "--version"),
    ("python3", "--version"),
    ("pytest", "--version"),
    ("uv", "--version"),
    ("cargo", "--version"),
    ("rustc", "--version"),
    ("node", "--version"),
    ("npm", "--version"),
    ("go", "version"),
    ("java", "-version"),
    ("mvn", "--version"),
    ("make", "--version"),
    ("cc", "--version"),
    ("gcc", "--version"),
    ("ruby", "--version"),
];

/// The shell has these itself, whether or not a program of the name exists.
const BUILT_IN: &[&str] = &[
    "[", "test", "echo", "printf", "true", "false", "cd", "pwd", "kill", "command", "read", "wait",
    "type",
];

/// The programs on PATH that the exam's commands and scripts call by name.
pub fn named_by(exam: &Exam) -> BTreeSet<String> {
    let programs: BTreeSet<&str> =
        shell::commands(&exam.shell_text).map(|words| words[0]).collect();
    let installed = programs.into_iter().filter(|name| {
        !name.contains('/') && !BUILT_IN.contains(name) && process::on_path(name).is_some()
    });
    installed.map(str::to_owned).collect()
}

/// This system, with the versions of those of `tools` that have one to give.
pub fn host(tools: &BTreeSet<String>) -> Host {
    let name = rustix::system::uname();
    let system = [name.sysname(), name.release(), name.machine()]
        .map(|part| part.to_string_lossy())
        .join(" ");
    let versions = ASKED
        .iter()
        .filter(|(tool, _)| tools.contains(*tool))
        .filter_map(|&(tool, flag)| Some((tool.to_owned(), version(tool, flag)?)));
    Host {
        system,
        version: env!("CARGO_PKG_VERSION").to_owned(),
        tools: versions.collect::<BTreeMap<_, _>>(),
        remote: None,
    }
}

fn version(tool: &str, flag: &str) -> Option<String> {
    let mut output = Vec::new();
    // Not from the room, where a candidate's file could choose the program that answers.
    let job = Job::new([process::on_path(tool)?.into_os_string(), flag.into()], Path::new("/"))
        .timeout(Some(Duration::from_secs(10)));
    job.run(&mut output, &Silent).ok().filter(|ended| ended.succeeded())?;
    let output = String::from_utf8_lossy(&output);
    text::plain(&output)
        .lines()
        .find(|line| line.contains(|c: char| c.is_ascii_digit()))
        .map(|line| text::shorten(line.trim(), 100))
}

//! This host, and the versions of the programs that an exam names.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;
use std::time::Duration;

use crate::process::{self, Job};
use crate::rules::Host;
use crate::{Silent, runners, text};

/// This system, with the versions of those of `tools` that have one to give.
pub fn host(tools: &BTreeSet<String>) -> Host {
    let name = rustix::system::uname();
    let system = [name.sysname(), name.release(), name.machine()]
        .map(|part| part.to_string_lossy())
        .join(" ");
    let versions = runners::setup::versions()
        .filter(|(tool, _)| tools.contains(*tool))
        .filter_map(|(tool, flag)| Some((tool.to_owned(), version(tool, flag)?)));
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

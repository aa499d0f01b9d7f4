//! Three fail-closed gates that need no seal: extra paths, unmapped paths and missing evidence.

pub mod evidence;
pub mod packs;
pub mod paths;

use std::fs::File;
use std::io::IsTerminal;
use std::os::fd::AsFd;
use std::path::Path;

use crate::error::Context;
use crate::process::Input;
use crate::{Error, Result, files};

/// Returns the input for a wrapped command: what was piped to us, but never the terminal.
fn piped_input() -> Result<Input> {
    let stdin = std::io::stdin();
    if stdin.is_terminal() {
        return Ok(Input::Nothing);
    }
    let copy = stdin.as_fd().try_clone_to_owned().context("cannot pass on standard input")?;
    Ok(Input::File(copy.into()))
}

/// Reads what another program made: a file, a pipe such as `<(…)`, or standard input for `-`.
pub fn read_stream(path: &Path, limit: u64) -> Result<Vec<u8>> {
    if path == Path::new("-") {
        if std::io::stdin().is_terminal() {
            return Err(Error::new("expected piped input, but standard input is a terminal"));
        }
        return files::read_up_to(std::io::stdin().lock(), limit).context("cannot read stdin");
    }
    if path.starts_with("/dev") || path.starts_with("/proc") {
        return File::open(path)
            .and_then(|pipe| files::read_up_to(pipe, limit))
            .cannot("read", path);
    }
    files::read(path, limit)
}

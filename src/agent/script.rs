//! The script in an agent's command such as `python agent.py`.

use std::ffi::OsString;
use std::path::{Path, PathBuf};

use crate::files;

/// The file that an interpreter is to run, if the workspace lacks it. Makes its argument absolute.
pub(super) fn outside(argv: &mut [OsString], workspace: &Path) -> Option<PathBuf> {
    let argument = &mut argv[position(argv)?];
    let twin = files::resolve(&workspace.join(&*argument));
    if twin.starts_with(workspace) && twin.exists() {
        return None;
    }
    // A link in the workspace may be the agent's own, and must open nothing to it.
    let is_outside = |file: &PathBuf| file.is_file() && !file.starts_with(workspace);
    let script = std::path::absolute(&*argument).ok().filter(is_outside)?;
    *argument = script.clone().into();
    Some(files::resolve(&script))
}

fn position(argv: &[OsString]) -> Option<usize> {
    let name = Path::new(argv.first()?).file_name()?.to_str()?;
    // The option letters that take the program from elsewhere, and the options with a value.
    let (inline, valued): (&str, &[&str]) =
        match name.trim_end_matches(|c: char| c.is_ascii_digit() || c == '.') {
            "sh" | "bash" | "dash" | "zsh" | "ksh" => ("cs", &["-o", "-O", "-eo", "-euo"]),
            "python" | "pypy" => ("cm", &["-W", "-X"]),
            "node" | "nodejs" => ("ep", &["-r", "--require", "--import"]),
            "ruby" | "perl" => ("eE", &["-I", "-r"]),
            _ => return None,
        };
    let mut words = argv.iter().map(|word| word.to_string_lossy()).enumerate().skip(1);
    while let Some((at, word)) = words.next() {
        match word.strip_prefix('-') {
            None => return Some(at),
            Some("" | "-eval" | "-print") => return None,
            Some(_) if valued.contains(&&*word) => _ = words.next(),
            Some(long) if long.starts_with('-') => {}
            Some(_) if valued.iter().any(|option| word.starts_with(option)) => {}
            Some(letters) if letters.contains(|letter| inline.contains(letter)) => return None,
            Some(_) => {}
        }
    }
    None
}

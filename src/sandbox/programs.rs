//! The programs that an exam names.

use std::collections::BTreeSet;

use crate::envelope::{Exam, shell};
use crate::process;

/// The shell has these itself, whether or not a program of the name exists.
const BUILT_IN: &[&str] = &[
    "[", "test", "echo", "printf", "true", "false", "cd", "pwd", "kill", "command", "read", "wait",
    "type",
];

/// The programs on PATH that the exam's commands and scripts call by name.
pub fn named_programs(exam: &Exam) -> BTreeSet<String> {
    let programs: BTreeSet<&str> =
        shell::commands(&exam.shell_text).map(|words| words[0]).collect();
    let installed = programs.into_iter().filter(|name| {
        !name.contains('/') && !BUILT_IN.contains(name) && process::on_path(name).is_some()
    });
    installed.map(str::to_owned).collect()
}

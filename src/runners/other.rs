//! Runners that are known only by their files, and what belongs to no ecosystem: make, the shell, git.

use super::ecosystem::{Ecosystem, Reader};
use super::report::{Locator, Tally};
use super::survey::has_extension;
use crate::Result;

pub const ECOSYSTEM: Ecosystem = Ecosystem {
    config: &[
        "makefile",
        "gnumakefile",
        "justfile",
        ".justfile",
        "cmakelists.txt",
        "rakefile",
        ".rspec",
        "phpunit.xml*",
        ".tool-versions",
        ".gitattributes",
        ".gitmodules",
        // Another spike's.
        "seal.sha256",
    ],
    configurable: &["make"],
    failing_exits: &[1, 2],
    caches: &[".DS_Store"],
    variables: &["ASDF_DIR", "ASDF_DATA_DIR", "MISE_DATA_DIR", "DEVELOPER_DIR", "SDKROOT"],
    versions: &[
        ("make", "--version"),
        ("cc", "--version"),
        ("gcc", "--version"),
        ("ruby", "--version"),
    ],
    // No proof is suggested for these, and none of another language's should be.
    is_test: |path| {
        has_extension(
            path,
            &["sh", "bats", "rb", "php", "pl", "t", "lua", "cs", "swift", "exs", "dart"],
        )
    },
    cannot_start: &["make: *** No rule to make target", "make: *** No targets specified"],
    reader: |_| Some(Box::new(Shell)),
    searched: &["rb", "bats"],
    ..Ecosystem::DEFAULT
};

/// What the shell says, after its own name or the proof's, when the proof itself is at fault.
const SHELL_FAULTS: &[&str] = &[
    "not found",
    "yntax error",
    "unexpected EOF",
    "unbound variable",
    "parameter not set",
    "cd: ",
    "cannot open",
    "No such file",
];

struct Shell;

impl Reader for Shell {
    fn line(&mut self, line: &str, _: &Locator<'_>, tally: &mut Tally) -> Result<()> {
        if let Some((program, said)) = line.split_once(": ")
            && matches!(program.rsplit('/').next(), Some("sh" | "bash" | "dash" | "prove.sh"))
            && SHELL_FAULTS.iter().any(|fault| said.contains(fault))
        {
            tally.could_not_start(line);
        }
        Ok(())
    }
}

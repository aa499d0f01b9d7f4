//! Lines of output that say why a command failed, where there is no report to ask.

/// How a runner's line begins when it never got as far as the tests.
const RUNNER_STARTS: &[&str] = &[
    // pytest and unittest
    "ERROR: usage:",
    "ERROR: file or directory not found",
    "ERROR: not found:",
    "no tests ran",
    "Ran 0 tests",
    "NO TESTS RAN",
    "ModuleNotFoundError: No module named 'pytest'",
    // Node
    "npm error Missing script:",
    "npm ERR! Missing script:",
    "No tests found",
    "No test files found",
    "Could not find '",
    "node: bad option:",
    // make
    "make: *** No rule to make target",
    "make: *** No targets specified",
    // cargo
    "error: no test target",
    "error: could not find `Cargo.toml`",
    "error: failed to parse manifest",
    "error: failed to load manifest",
    "error: failed to get `",
    "error: failed to download",
    "error: failed to select a version",
    "error: no matching package",
    "error: no such command",
    "error: package ID specification",
    "error: rustup could not",
    "Usage: cargo ",
    // Go and Maven
    "go: cannot find main module",
    "go: go.mod file not found",
    "usage: go test",
    "[INFO] BUILD FAILURE",
];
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
const PYTHON_FAULTS: &[&str] = &["No module named", "can't open file"];
/// What is said of a package, program or file that a test needed.
const ABSENCES: &[&str] = &[
    "No module named",
    "Cannot find module",
    "Cannot find package",
    "FileNotFoundError",
    "ENOENT",
];

/// Whether this line shows that a runner could not do its job.
pub fn is_symptom(line: &str) -> bool {
    let by_program = line.split_once(": ").is_some_and(|(program, said)| {
        let program = program.rsplit('/').next().unwrap_or(program);
        let faults = match program {
            "sh" | "bash" | "dash" | "prove.sh" => SHELL_FAULTS,
            _ if program.starts_with("python") && !program.contains(' ') => PYTHON_FAULTS,
            _ => &[],
        };
        faults.iter().any(|fault| said.contains(fault))
    });
    by_program || RUNNER_STARTS.iter().any(|start| line.starts_with(start))
}

pub fn speaks_of_absence(line: &str) -> bool {
    ABSENCES.iter().any(|absence| line.contains(absence))
}

/// Whether this line shows that tests did run and fail, whatever else they printed.
pub fn is_failed_run(line: &str) -> bool {
    line.starts_with("FAILED (failures=") || line.starts_with("FAILED (errors=")
}

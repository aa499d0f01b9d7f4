//! What an ecosystem's file says about its test runners.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use super::report::{Entry, Locator, Tally};
use super::survey::{Suggestion, Survey};
use super::syntax::Syntax;
use crate::format::Edition;
use crate::process::{self, Env};
use crate::text::shell_word;
use crate::{RepoPath, Result, files};

/// One family of test runners. A file sets the fields that it needs, and the rest from `DEFAULT`.
pub struct Ecosystem {
    /// The first edition whose seals it has a say in.
    pub since: Edition,

    /// Files that decide which tests run, or how: names in lower case, in any folder. `*` stands
    /// for anything, and a name with `/` is the end of a path.
    pub config: &'static [&'static str],
    /// Whether a path, in lower case, steers a runner for a reason that `config` cannot express.
    pub steers: fn(&str, Edition) -> bool,
    /// The source file in whose place this one would be loaded.
    pub shadows: fn(&RepoPath) -> Option<RepoPath>,
    /// Whether this file runs before every test in its folder.
    pub runs_before_folder: fn(&RepoPath) -> bool,
    /// How its runners are called: a program, or words that all stand in the command.
    pub commands: &'static [&'static str],
    /// Programs that take a config file after `-c`, `-f`, `--config` or `--config-file`.
    pub configurable: &'static [&'static str],
    /// Lists of files that tools look for in every folder above the project, and fail if they cannot read.
    pub inherited_config: &'static [&'static [&'static str]],
    /// The way out, if a confined run's log shows that this file above the room led a tool astray.
    pub explain_denial: fn(&Path, &str) -> Option<String>,

    /// What a file is to the tests, if its name or a folder that only tests use says so.
    pub material: fn(&RepoPath) -> Option<Material>,
    /// For a language whose tests may share a file with the code that they test.
    pub inline_tests: Option<InlineTests>,
    /// How its language is read for signs of a cheat.
    pub syntax: Option<&'static Syntax>,
    /// The part of an id, in a file for which `is_test` holds, that names the test's function. The
    /// rest may shift. It is empty where the runner tells no function.
    pub function: fn(&str) -> &str,
    /// The exit codes by which its runners say that tests failed.
    pub failing_exits: &'static [i32],

    /// Names that running the tests leaves behind, in projects that may not think to ignore them.
    pub caches: &'static [&'static str],
    /// Build output that is never kept, since it could pass off one tree's results as another's.
    pub stale_output: &'static [&'static str],
    /// The name of the folder beside each source that holds its compiled form. That is kept warm.
    pub bytecode: Option<&'static str>,
    /// Caches that are kept warm from the sealed tree's runs: paths below the proof's own `home` or
    /// `tmp`. A last name also stands for those that begin with it.
    pub warm: &'static [&'static str],
    /// The usual command that builds this ignored path from the project's sources, if it is built.
    pub builder: fn(&RepoPath) -> Option<&'static str>,
    /// Folders of installed packages.
    pub package_folders: &'static [&'static str],
    /// What tools write directly inside such a folder, and is not lent with it.
    pub package_caches: &'static [&'static str],

    /// The caller's variables that say where a toolchain is, and so reach a proof.
    pub variables: &'static [&'static str],
    /// The variables that name a build cache which outlives a room.
    pub shared_caches: &'static [&'static str],
    /// Programs that are safe to ask for their version, and the argument that asks.
    pub versions: &'static [(&'static str, &'static str)],

    /// Whether a frozen file looks like a test of this ecosystem.
    pub is_test: fn(&RepoPath) -> bool,
    /// The proof for `init`, and what it borrows. `None` if this is no such project.
    pub suggest: fn(&Survey<'_>) -> Result<Option<Suggestion>>,

    /// Whether an installed file may hold the path of its own folder or of the project, which a
    /// borrowed copy must not.
    pub names_its_place: fn(&Path) -> Option<Quoting>,
    /// Makes a borrowed path in a room load our hooks. Gives the paths that it wrote.
    pub adapt_borrowed: fn(&Path) -> Result<Vec<PathBuf>>,
    /// Makes a borrowed copy work for a confined command, which has this private home and environment.
    pub adapt_to_home: fn(&Path, &Path, &mut Env) -> Result<()>,
    /// Gives an unconfined proof of this shell text the paths that a confined one has below this
    /// home, where a build would otherwise not serve both.
    pub share_paths: fn(&str, &Path, &mut Env) -> Result<()>,
    /// Makes commands load the project from their own tree, and not from another copy.
    pub redirect: fn(&mut Launch<'_>) -> Result<()>,
    /// Makes the runners report each test, into the given folder. Called after `redirect`.
    pub instrument: fn(&mut Launch<'_>, &Path, Edition) -> Result<()>,
    /// JUnit reports in that folder which each call of a runner writes anew. Every version counts.
    pub rewritten_reports: &'static [&'static str],

    /// How a line of output begins when a runner never got as far as the tests.
    pub cannot_start: &'static [&'static str],
    /// What a line says of a package, program or file that a test needed and could not find.
    pub absences: &'static [&'static str],
    /// A reader for the output and reports of one command.
    pub reader: fn(Edition) -> Option<Box<dyn Reader>>,
    /// Extensions of the test files that are searched for a test whose report names no file.
    pub searched: &'static [&'static str],
    /// The text that declares the test with this id, if it is not just its name in quotes.
    pub declaration: fn(&str) -> Option<String>,
}

impl Ecosystem {
    pub const DEFAULT: Self = Self {
        since: Edition::FIRST,
        config: &[],
        steers: |_, _| false,
        shadows: |_| None,
        runs_before_folder: |_| false,
        commands: &[],
        configurable: &[],
        inherited_config: &[],
        explain_denial: |_, _| None,
        material: |_| None,
        inline_tests: None,
        syntax: None,
        function: without_parameters,
        failing_exits: &[1],
        caches: &[],
        bytecode: None,
        warm: &[],
        builder: |_| None,
        stale_output: &[],
        package_folders: &[],
        package_caches: &[],
        variables: &[],
        shared_caches: &[],
        versions: &[],
        is_test: |_| false,
        suggest: |_| Ok(None),
        names_its_place: |_| None,
        adapt_borrowed: |_| Ok(Vec::new()),
        adapt_to_home: |_, _, _| Ok(()),
        share_paths: |_, _, _| Ok(()),
        redirect: |_| Ok(()),
        instrument: |_, _, _| Ok(()),
        rewritten_reports: &[],
        cannot_start: &[],
        absences: &[],
        reader: |_| None,
        searched: &[],
        declaration: |_| None,
    };
}

pub fn without_parameters(id: &str) -> &str {
    // A folder's name may hold a bracket too.
    let start = id.find("::").unwrap_or(0);
    id[start..].find('[').map_or(id, |at| &id[..start + at])
}

/// A kind of test material.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Material {
    /// A file of tests. A new one changes no other test.
    Test,
    /// Data or a helper, which matters only to a test that asks for it.
    Data,
    /// What the runner applies unasked, such as a mock or a snapshot.
    Automatic,
}

/// Reads a file of the sealed tree.
pub type SealedFile<'a> = &'a dyn Fn(&RepoPath) -> Result<Option<Vec<u8>>>;

/// How the test items of a source file are told from the rest.
pub struct InlineTests {
    pub extension: &'static str,
    /// Compares a file of the candidate, which is empty if it was removed, with the sealed one.
    /// `None` if its test items are the same, but for new tests.
    pub restore: fn(&RepoPath, SealedFile<'_>, &[u8]) -> Result<Option<Restored>>,
    pub survey: fn(&RepoPath, SealedFile<'_>) -> Result<Outline>,
    /// Whether the test with this id is such an item, and not an example in a comment.
    pub is_item: fn(&str, &RepoPath) -> bool,
}

/// What a source file holds.
#[derive(Debug, Default)]
pub struct Outline {
    /// Every word of its test items.
    pub test_words: BTreeSet<String>,
    /// The names of the tests that run under just that name, on every system.
    pub plain_tests: BTreeSet<String>,
    pub has_other_code: bool,
}

/// A candidate's source file with the sealed test items in place of its own.
#[derive(Debug, PartialEq, Eq)]
pub struct Restored {
    pub content: Vec<u8>,
    /// The names of the sealed items that the candidate had changed or removed.
    pub altered: Vec<String>,
}

/// How a kind of file writes a path that has odd characters.
#[derive(Debug, Clone, Copy)]
pub enum Quoting {
    Shell,
    /// In a string of Python or JSON.
    Backslash,
    None,
}

/// A command that is about to start.
pub struct Launch<'a> {
    /// The tree that it runs in.
    pub root: &'a Path,
    /// Other copies of the project, from which no code under test may come.
    pub other_copies: &'a [&'a Path],
    /// A folder for our own scripts. The command can read it, and if confined cannot write it.
    pub helpers: &'a Path,
    pub env: &'a mut Env,
}

impl Launch<'_> {
    /// Puts a shell script in front of each of `programs` that is on the command's `PATH`.
    ///
    /// The script runs after `wrapper.sh`, which says what it is given, and must end in an `exec`.
    pub fn wrap(&mut self, programs: &[&str], script: &str) -> Result<()> {
        let bin = self.helpers.join("bin");
        let path = self.env.get(std::ffi::OsStr::new("PATH")).cloned().unwrap_or_default();
        let helpers = shell_word(&self.helpers.to_string_lossy());
        let script = include_str!("wrapper.sh").replace("@HELPERS@", &helpers) + script;
        for program in programs.iter().filter(|program| process::which(program, &path).is_some()) {
            files::write(&bin.join(program), &script)?;
            files::set_mode(&bin.join(program), 0o755)?;
        }
        if std::env::split_paths(&path).next().as_ref() != Some(&bin) {
            process::prepend(self.env, "PATH", &bin, ":");
        }
        Ok(())
    }
}

/// A command that has ended.
pub struct Finished<'a> {
    pub exit_code: i32,
    /// The folder that `instrument` was given.
    pub dir: &'a Path,
    pub locator: &'a Locator<'a>,
}

/// A JUnit report that a runner was made to write.
pub struct ReportFile {
    pub path: PathBuf,
    /// The folder that the runner took as its root.
    pub base: RepoPath,
}

/// Reads what one ecosystem's runners said during one command. The methods are called in this order.
pub trait Reader {
    /// Takes the words of the exam's commands and of the scripts that they run, less comments.
    fn command_words(&mut self, _words: &[&str]) {}

    /// Takes a line of output, without colours or trailing space.
    fn line(&mut self, _line: &str, _locator: &Locator<'_>, _tally: &mut Tally) -> Result<()> {
        Ok(())
    }

    /// How many tests it has seen and not yet put in the tally.
    fn pending(&self) -> usize {
        0
    }

    fn end_of_output(&mut self, _locator: &Locator<'_>, _tally: &mut Tally) -> Result<()> {
        Ok(())
    }

    /// Takes the names of the runners that have written events.
    fn reported_by_events(&mut self, _runners: &BTreeSet<String>) {}

    /// Reads what `instrument` had the runners leave, other than events and JUnit reports.
    fn read_records(&mut self, _command: &Finished<'_>, _tally: &mut Tally) -> Result<()> {
        Ok(())
    }

    /// JUnit reports of calls that also wrote events. A report with the same bytes is passed over.
    fn repeated_reports(&self, _command: &Finished<'_>) -> Result<Vec<PathBuf>> {
        Ok(Vec::new())
    }

    /// The reports that `instrument` asked for. One that does not exist is passed over.
    fn reports(&self, _command: &Finished<'_>) -> Result<Vec<ReportFile>> {
        Ok(Vec::new())
    }

    /// Whether a runner ran that leaves its reports in the tree, whatever else has reported.
    fn reports_in_tree(&self) -> bool {
        false
    }

    /// Corrects the entries of one JUnit report, if it is in this ecosystem's dialect.
    fn read_junit(
        &mut self,
        _entries: &mut Vec<Entry>,
        _base: &RepoPath,
        _locator: &Locator<'_>,
    ) -> Result<()> {
        Ok(())
    }

    /// Has the last word, once every report is in the tally.
    fn finish(&mut self, _command: &Finished<'_>, _tally: &mut Tally) -> Result<()> {
        Ok(())
    }
}

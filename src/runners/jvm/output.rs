//! What the output of Maven or Gradle adds to their reports: what did not compile, start or finish.

use std::collections::BTreeSet;

use super::cases;
use super::source::{EXTENSIONS, Source};
use crate::format::Edition;
use crate::runners::ecosystem::{Finished, Reader, ReportFile};
use crate::runners::report::{Entry, Locator, Tally};
use crate::{RepoPath, Result, files};

/// How a line begins when Maven, Gradle or a wrapper of theirs never got as far as the tests.
const CANNOT_START: &[&str] = &[
    "> Could not resolve ",
    "> Could not find ",
    "> Could not start ",
    "> No tests found for given includes",
    "> There are test sources present",
    "> Test process encountered an unexpected problem",
    "Error: Could not find or load main class org.gradle.wrapper",
    "Error: Could not find or load main class org.apache.maven.wrapper",
    "at org.gradle.wrapper.",
    "at org.apache.maven.wrapper.",
    "wget: Failed to fetch",
    "curl: Failed to fetch",
    "ERROR: JAVA_HOME is ",
    "The JAVA_HOME environment variable is not defined",
];

/// Reads one command's builds, and amends their reports.
pub struct Build {
    edition: Edition,
    words: Vec<String>,
    /// Maven or Gradle ran.
    seen: bool,
    /// Maven has begun on the tests, and has not yet said how the build ended.
    in_tests: bool,
    /// Surefire lost its JVM in the middle of a test.
    crashed: bool,
    /// The next line is why Gradle failed.
    cause_follows: bool,
    /// Files that a compiler has complained of. They count once Gradle fails a task for it.
    complaints: BTreeSet<RepoPath>,
    /// Gradle's tasks, as in `:app:test`, whose results are those of an earlier command.
    up_to_date: BTreeSet<String>,
    gradle_saw_failures: bool,
    forgave_failure: bool,
    /// Whether Gradle is set up to try a failed test again, once that has been looked up.
    retries: Option<bool>,
    /// Why one of Gradle's test processes could not run its tests.
    worker_fault: Option<String>,
}

impl Reader for Build {
    fn command_words(&mut self, words: &[&str]) {
        self.words = words.iter().map(|&word| word.to_owned()).collect();
        // With `-q`, a build that passes prints nothing.
        let mut programs = words.iter().filter_map(|word| word.rsplit('/').next());
        self.seen |= self.edition >= Edition::SECOND
            && programs.any(|it| matches!(it, "mvn" | "mvnw" | "gradle" | "gradlew"));
    }

    fn line(&mut self, line: &str, locator: &Locator<'_>, tally: &mut Tally) -> Result<()> {
        self.seen |= ["[INFO] BUILD ", "[INFO] Tests run:", "[ERROR] Tests run:", "> Task :"]
            .iter()
            .any(|start| line.starts_with(start));
        if self.edition < Edition::SECOND {
            return read_as_first_edition(line, locator, tally);
        }
        if CANNOT_START.iter().any(|start| line.trim_start().starts_with(start)) {
            tally.could_not_start(line);
        }
        self.read_maven(line, locator, tally)?;
        self.read_gradle(line, locator, tally)
    }

    fn pending(&self) -> usize {
        self.complaints.len() + self.up_to_date.len()
    }

    /// The reports of a task that the proof ran, and that the guard then finds up to date.
    ///
    /// They are this tree's own: a room keeps no `test-results` from one tree to the next.
    fn reports(&self, command: &Finished<'_>) -> Result<Vec<ReportFile>> {
        if self.up_to_date.is_empty() {
            return Ok(Vec::new());
        }
        let folders_with = |name: &str| -> Result<BTreeSet<RepoPath>> {
            let files = command.locator.files()?;
            Ok(files
                .filter(|it| it.name().starts_with(name.as_bytes()))
                .map(RepoPath::parent)
                .collect())
        };
        let (mut roots, projects) =
            (folders_with("settings.gradle")?, folders_with("build.gradle")?);
        if roots.is_empty() {
            roots.clone_from(&projects);
        }
        let mut reports = Vec::new();
        for (project, task) in self.up_to_date.iter().filter_map(|task| task.rsplit_once(':')) {
            let inner = RepoPath::new(project.replace(':', "/").trim_start_matches('/'));
            let results = RepoPath::new(format!("build/test-results/{task}"));
            let (Ok(inner), Ok(results)) = (inner, results) else { continue };
            let moved = projects.iter().filter(|it| !inner.is_root() && it.name() == inner.name());
            for base in roots.iter().map(|root| root.join(inner.as_bytes())).chain(moved.cloned()) {
                let folder = base.join(results.as_bytes()).under(command.locator.root());
                let found = if folder.is_dir() { files::list(&folder)? } else { Vec::new() };
                let xml =
                    found.into_iter().filter(|it| it.extension().is_some_and(|it| it == "xml"));
                reports.extend(xml.map(|path| ReportFile { path, base: RepoPath::root() }));
            }
        }
        Ok(reports)
    }

    fn reports_in_tree(&self) -> bool {
        self.seen
    }

    fn read_junit(
        &mut self,
        entries: &mut Vec<Entry>,
        _: &RepoPath,
        locator: &Locator<'_>,
    ) -> Result<()> {
        if self.edition < Edition::SECOND {
            let classes = entries.iter_mut().filter(|entry| entry.name == "initializationError");
            classes.for_each(Entry::stand_for_class);
            return Ok(());
        }
        let is_worker = |entry: &mut Entry| entry.case.class.starts_with("Gradle Test Executor ");
        if let Some(worker) = entries.extract_if(.., is_worker).last() {
            self.worker_fault = Some(worker.case.message);
        }
        let is_ours = |entry: &mut Entry| cases::is_of_a_class(entry, self.seen);
        let mut ours: Vec<Entry> = entries.extract_if(.., is_ours).collect();
        if !ours.is_empty() {
            let retries = self.retries(locator)?;
            self.forgave_failure |= cases::keep_last_attempts(&mut ours, retries);
            cases::classify(&mut ours, locator);
            entries.append(&mut ours);
        }
        Ok(())
    }

    fn finish(&mut self, _: &Finished<'_>, tally: &mut Tally) -> Result<()> {
        tally.results.cut_short |= self.in_tests || self.worker_fault.is_some();
        self.worker_fault.iter().for_each(|why| tally.could_not_start(why));
        if self.crashed {
            // Surefire can be told to ignore a failure, so the exit code is no guide.
            tally.did_not_finish("Surefire", 1);
        }
        // What looked like a second attempt was another test of the same name.
        if self.forgave_failure && self.gradle_saw_failures && !tally.results.has_failure() {
            tally.failed_hook("a test that Gradle counts as failed".to_owned(), None);
        }
        Ok(())
    }
}

impl Build {
    pub fn new(edition: Edition) -> Self {
        Self {
            edition,
            words: Vec::new(),
            seen: false,
            in_tests: false,
            crashed: false,
            cause_follows: false,
            complaints: BTreeSet::new(),
            up_to_date: BTreeSet::new(),
            gradle_saw_failures: false,
            forgave_failure: false,
            retries: None,
            worker_fault: None,
        }
    }

    fn read_maven(&mut self, line: &str, locator: &Locator<'_>, tally: &mut Tally) -> Result<()> {
        self.in_tests |= line == "[INFO]  T E S T S";
        self.in_tests &= !line.starts_with("[INFO] BUILD ");
        let Some(error) = line.strip_prefix("[ERROR] ") else { return Ok(()) };
        if let Some(file) = compiler_place(error, locator)? {
            self.record_broken(file, locator, tally);
        } else if error.starts_with("Crashed tests:") {
            self.crashed = true;
        } else if error.contains("terminated without properly saying goodbye") {
            tally.results.cut_short = true;
        }
        if error.starts_with("Failed to execute goal") || error.ends_with(" -> [Help 1]") {
            // This names the cause, which "BUILD FAILURE" before it does not.
            tally.symptom = None;
            tally.could_not_start(line);
        }
        Ok(())
    }

    fn read_gradle(&mut self, line: &str, locator: &Locator<'_>, tally: &mut Tally) -> Result<()> {
        let is_cause = std::mem::replace(&mut self.cause_follows, line == "* What went wrong:");
        self.seen |= is_cause || line.starts_with("BUILD SUCCESSFUL in ");
        self.gradle_saw_failures |= line.contains("There were failing tests");
        let task = line.strip_prefix("> Task ").unwrap_or(line).strip_suffix(" UP-TO-DATE");
        self.up_to_date.extend(task.filter(|task| task.starts_with(':')).map(str::to_owned));
        let message = line.strip_prefix("e: ").or(line.strip_prefix("[Error] "));
        let from_javac = line.contains(": error: ") || line.contains(".groovy: ");
        // An old Gradle prints the first complaint right after the task's name.
        let after_task = line.find('/').filter(|_| line.starts_with(':')).unwrap_or(0);
        if let Some(message) = message.or(from_javac.then_some(&line[after_task..])) {
            self.complaints.extend(compiler_place(message, locator)?);
        }
        match line.strip_prefix("Execution failed for task '") {
            Some(task) if is_cause && task.contains("ompile") => {
                // With no test to follow, the build may be one step of a proof that reports nothing.
                let asks_for_tests = |word: &String| word.ends_with("test") || word == "check";
                if task.contains("Test") || self.words.iter().any(asks_for_tests) {
                    let broken = std::mem::take(&mut self.complaints);
                    broken.into_iter().for_each(|file| self.record_broken(file, locator, tally));
                }
            }
            None if is_cause => tally.could_not_start(line),
            _ => {}
        }
        Ok(())
    }

    /// Records a file that did not compile. It owes a pass if it has tests that the command would run.
    fn record_broken(&self, file: RepoPath, locator: &Locator<'_>, tally: &mut Tally) {
        let class = file.as_path().file_stem().unwrap_or_default().to_string_lossy();
        let is_filter = |word: &String| word.starts_with("-Dtest=") || word.starts_with("--tests");
        let is_chosen = !self.words.iter().any(is_filter)
            || self.words.iter().any(|word| word.contains(&*class));
        let owes_pass = (class.contains("Test") || class.ends_with("Spec"))
            && is_chosen
            && Source::of(&file, locator).has_own_tests(&class);
        tally.unloaded(file.to_string(), owes_pass.then_some(file));
        tally.results.cut_short = true;
    }

    fn retries(&mut self, locator: &Locator<'_>) -> Result<bool> {
        if let Some(known) = self.retries {
            return Ok(known);
        }
        let is_script =
            |it: &&RepoPath| it.name().ends_with(b".gradle") || it.name().ends_with(b".kts");
        let mut scripts = locator.files()?.filter(is_script).map(|file| Source::of(file, locator));
        Ok(*self.retries.insert(scripts.any(|script| script.mentions("maxRetries"))))
    }
}

/// The source file with which a compiler's message begins, as in `/room/A.java:[3,5]` or `A.kt: (3, 5)`.
fn compiler_place(message: &str, locator: &Locator<'_>) -> Result<Option<RepoPath>> {
    let message = locator.without_root(message.trim_start());
    let place = message.split_once(':').filter(|(path, rest)| {
        path.rsplit_once('.').is_some_and(|split| EXTENSIONS.contains(&split.1))
            && (path.contains('/') || rest.starts_with('['))
            && rest.trim_start_matches([' ', '[', '(']).starts_with(|c: char| c.is_ascii_digit())
    });
    place.map_or(Ok(None), |(path, _)| locator.file(&RepoPath::root(), path))
}

/// The first edition knows only javac's errors under Maven, and tells a test by its file's name.
fn read_as_first_edition(line: &str, locator: &Locator<'_>, tally: &mut Tally) -> Result<()> {
    let error = line.strip_prefix("[ERROR] ").and_then(|rest| rest.split_once(".java:["));
    let Some((stem, _)) = error else { return Ok(()) };
    let path = locator.without_root(&format!("{stem}.java"));
    if let Some(file) = locator.file(&RepoPath::root(), &path)? {
        let is_test = memchr::memmem::find(file.name(), b"Test").is_some();
        tally.unloaded(file.to_string(), is_test.then_some(file));
        tally.results.cut_short = true;
    }
    Ok(())
}

//! The JVM: Maven and Gradle, which leave JUnit reports in the tree.

use super::ecosystem::{Ecosystem, Reader};
use super::report::{Entry, Locator, Tally};
use super::survey::{Suggestion, has_extension};
use crate::{RepoPath, Result};

pub const ECOSYSTEM: Ecosystem = Ecosystem {
    config: &[
        "pom.xml",
        "mvnw",
        "maven.config",
        "jvm.config",
        ".mvn/extensions.xml",
        "build.gradle*",
        "settings.gradle*",
        "gradle.properties",
        "gradlew",
        "junit-platform.properties",
        "testng.xml",
        "services/org.junit.*",
    ],
    configurable: &["mvn"],
    stale_output: &["surefire-reports", "failsafe-reports", "test-results"],
    variables: &["JAVA_HOME", "MAVEN_HOME", "M2_HOME", "GRADLE_USER_HOME"],
    versions: &[("java", "-version"), ("mvn", "--version")],
    is_test: |path| has_extension(path, &["java", "kt", "scala", "groovy"]),
    suggest: |survey| {
        let proof = "mvn -B test -Dmaven.test.failure.ignore=true";
        Ok(survey.nearest(&["pom.xml"]).map(|at| Suggestion::new("Maven", at, proof)))
    },
    cannot_start: &["[INFO] BUILD FAILURE"],
    reader: |_| Some(Box::<Jvm>::default()),
    ..Ecosystem::DEFAULT
};

#[derive(Default)]
struct Jvm {
    /// Maven or Gradle ran.
    seen: bool,
}

impl Reader for Jvm {
    /// Maven's output adds to Surefire's reports the test files that did not compile.
    fn line(&mut self, line: &str, locator: &Locator<'_>, tally: &mut Tally) -> Result<()> {
        self.seen |= ["[INFO] BUILD ", "[INFO] Tests run:", "[ERROR] Tests run:", "> Task :"]
            .iter()
            .any(|start| line.starts_with(start));
        let Some((stem, _)) =
            line.strip_prefix("[ERROR] ").and_then(|rest| rest.split_once(".java:["))
        else {
            return Ok(());
        };
        if let Some(file) =
            locator.file(&RepoPath::root(), &locator.without_root(&format!("{stem}.java")))?
        {
            // A broken source file, or a helper, holds no test that could report a pass.
            let is_test = memchr::memmem::find(file.name(), b"Test").is_some();
            tally.unloaded(file.to_string(), is_test.then_some(file));
            tally.results.cut_short = true;
        }
        Ok(())
    }

    fn reports_in_tree(&self) -> bool {
        self.seen
    }

    fn read_junit(
        &mut self,
        entries: &mut Vec<Entry>,
        _: &RepoPath,
        _: &Locator<'_>,
    ) -> Result<()> {
        let whole_classes = entries.iter_mut().filter(|entry| entry.name == "initializationError");
        whole_classes.for_each(Entry::stand_for_class);
        Ok(())
    }
}

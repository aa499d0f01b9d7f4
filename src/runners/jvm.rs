//! The JVM: Maven and Gradle, which leave JUnit reports in the tree.

mod cases;
mod output;
mod source;
mod suggest;
mod syntax;
#[cfg(test)]
mod tests;

use std::path::Path;

use super::ecosystem::{Ecosystem, Launch};
use super::survey::has_extension;
use crate::format::Edition;
use crate::{Result, process};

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
    steers: |path, edition| edition >= Edition::SECOND && is_build_logic(path),
    configurable: &["mvn"],
    stale_output: &["surefire-reports", "failsafe-reports", "test-results"],
    variables: &["JAVA_HOME", "MAVEN_HOME", "M2_HOME", "GRADLE_USER_HOME"],
    commands: &["mvn test", "mvnw test", "mvn verify", "gradle test", "gradlew test"],
    versions: &[("java", "-version"), ("mvn", "--version")],
    is_test: |path| has_extension(path, source::EXTENSIONS),
    suggest: suggest::suggest,
    instrument,
    cannot_start: &["[INFO] BUILD FAILURE"],
    reader: |edition| Some(Box::new(output::Build::new(edition))),
    syntax: Some(&syntax::SYNTAX),
    ..Ecosystem::DEFAULT
};

/// Gradle's scripts and plugins under any name, and what a wrapper downloads and runs.
fn is_build_logic(path: &str) -> bool {
    let ends = [".gradle", ".gradle.kts", ".versions.toml"];
    let wrappers = ["gradle/wrapper/", ".mvn/wrapper/", "buildsrc/"];
    ends.iter().any(|end| path.ends_with(end))
        || wrappers.iter().any(|folder| format!("/{path}").contains(&format!("/{folder}")))
}

/// Sets Gradle's options through the one variable that `./gradlew` reads too.
///
/// A daemon would run the tests outside the command's own processes and limits, and the build cache
/// would answer for them with another tree's results.
fn instrument(launch: &mut Launch<'_>, _: &Path, edition: Edition) -> Result<()> {
    if edition >= Edition::SECOND {
        let options =
            "-Dorg.gradle.daemon=false -Dorg.gradle.caching=false -Dorg.gradle.continue=true";
        process::prepend(launch.env, "GRADLE_OPTS", options, " ");
    }
    Ok(())
}

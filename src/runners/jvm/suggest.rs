//! The proof that `init` suggests for a Maven or Gradle project.

use crate::runners::survey::{Suggestion, Survey, argument};
use crate::text::shell_word;
use crate::{RepoPath, Result, process};

const GRADLE_FILES: &[&str] =
    &["build.gradle", "build.gradle.kts", "settings.gradle", "settings.gradle.kts"];

/// Tests the module nearest the frozen tests, through the project's wrapper if it has one.
pub fn suggest(survey: &Survey<'_>) -> Result<Option<Suggestion>> {
    let Some(module) = survey.nearest(&[GRADLE_FILES, &["pom.xml"]].concat()) else {
        return Ok(None);
    };
    let has = |name: &&str| survey.has(&module.join(name));
    let only_gradle_is_wrapped =
        survey.nearest(&["gradlew"]).is_some() && survey.nearest(&["mvnw"]).is_none();
    match !has(&"pom.xml") || (GRADLE_FILES.iter().any(has) && only_gradle_is_wrapped) {
        true => gradle(survey, module).map(Some),
        false => Ok(Some(maven(survey, &module))),
    }
}

/// A module is built from the top of its reactor, where the siblings that it needs are found.
fn maven(survey: &Survey<'_>, module: &RepoPath) -> Suggestion {
    let pom = |folder: &RepoPath| survey.read(&folder.join("pom.xml")).unwrap_or_default();
    let top = module.ancestors().rev().fold(module.clone(), |inner, outer| {
        let text = pom(&outer);
        let mut listed = text.split("<module>").skip(1).filter_map(|rest| {
            RepoPath::new(rest.split('<').next()?.trim().trim_end_matches("pom.xml")).ok()
        });
        if listed.any(|it| outer.join(it.as_bytes()) == inner) { outer } else { inner }
    });
    let wrapper = survey.nearest(&["mvnw"]).map(|at| call(survey, &at.join("mvnw"), &top));
    let is_integration = |test: &RepoPath| test.name().ends_with(b"IT.java");
    let needs_failsafe = survey.named_tests().any(is_integration)
        && [module, &top].into_iter().any(|folder| pom(folder).contains("maven-failsafe-plugin"));
    let phase = if needs_failsafe { "verify" } else { "test" };
    let mut proof = format!("{} -B {phase}", wrapper.as_deref().unwrap_or("mvn"));
    if pom(module).contains("<module>") {
        proof += " --fail-at-end";
        if top != *module {
            proof += " --also-make-dependents";
        }
    }
    if top != *module {
        proof += &format!(" --projects {} --also-make", argument(module, &top));
    }
    Suggestion::new("Maven", top, proof)
}

/// Gradle runs a task in the project of the folder that it is called in, and in those below.
fn gradle(survey: &Survey<'_>, module: RepoPath) -> Result<Suggestion> {
    let mut program = "gradle".to_owned();
    if let Some(at) = survey.nearest(&["gradlew"]) {
        // An ignored jar is in no room, and the script cannot run without it.
        if !(survey.is_ignored)(&at.join("gradle/wrapper/gradle-wrapper.jar"))? {
            program = call(survey, &at.join("gradlew"), &module);
        }
    }
    // Tests in `src/integrationTest` are run by the task of that name.
    let inner: Vec<_> = survey.start.names().skip(module.names().count()).collect();
    let task = match inner[..] {
        [b"src", b"androidTest" | b"commonTest", ..] => None,
        [b"src", set, ..] if set.ends_with(b"Test") => Some(String::from_utf8_lossy(set)),
        _ => Some("test".into()),
    };
    let proof = task.map(|task| format!("{program} {}", shell_word(&task)));
    Ok(Suggestion { language: "Gradle", folder: module, proof, ..Suggestion::default() })
}

/// The shell text that runs a wrapper script from `folder`.
fn call(survey: &Survey<'_>, script: &RepoPath, folder: &RepoPath) -> String {
    let path = argument(script, folder);
    let path = if path.contains('/') { path } else { format!("./{path}") };
    if process::is_executable(&script.under(survey.root)) { path } else { format!("sh {path}") }
}

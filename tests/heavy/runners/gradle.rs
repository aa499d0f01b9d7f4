//! Gradle: a recent one with JUnit's platform, and Debian's old one with JUnit 4.

use super::Exam;
use super::maven::{exits_on_load, hook_classes};
use crate::projects::{MAVEN, move_home};
use crate::support::Scene;

/// The jars are Debian's, so that nothing is downloaded.
const BUILD: &str = "apply plugin: 'java'
    def jars(String... names) { files(names.collect { \"/usr/share/java/${it}.jar\" }) }
    dependencies { testImplementation jars('junit4', 'hamcrest') }\n";
const PLATFORM: &str = "test { useJUnitPlatform() }
    dependencies {
        testImplementation jars('junit-vintage-engine', 'junit-platform-launcher', 'opentest4j',
            'junit-platform-engine', 'junit-platform-commons')
    }";

fn exam(build: &str, source: &str) -> Exam {
    let mut scene = Scene::new();
    move_home(&mut scene);
    // Java takes the home folder from the user database, not from HOME.
    scene.set("GRADLE_USER_HOME", scene.root.join("home/.gradle"));
    let files = [
        ("build.gradle", build),
        ("gradle.properties", "org.gradle.caching=true\n"),
        (".gitignore", "build\n.gradle\n"),
        (MAVEN.test_path, MAVEN.test),
        (MAVEN.source_path, source),
    ];
    Exam::new(scene, &files, "src/test", "src/main")
}

#[test]
fn hooks_that_fail_until_the_fix_are_not_owed_a_pass() {
    let exam = exam(&format!("{BUILD}{PLATFORM}"), MAVEN.buggy);
    let tools = std::env::var("HEAVY_TOOLS").expect("run this with tests/heavy/run");
    exam.scene.write("gradlew", format!("exec '{tools}/gradle/bin/gradle' \"$@\"\n"));
    hook_classes().iter().for_each(|(path, source)| _ = exam.scene.write(path, source));
    let spike = exam.open();
    spike.passes(MAVEN.source_path, MAVEN.fixed, 5);
    spike.verify(MAVEN.source_path, MAVEN.exits_early).exits(1);
}

#[test]
fn a_test_that_cannot_compile_yet_must_run_and_not_be_skipped() {
    let spike = exam(BUILD, MAVEN.unwritten).open();
    spike.passes(MAVEN.source_path, MAVEN.fixed, 2);
    spike.fails(MAVEN.source_path, MAVEN.skips, "tests_missing");
    spike.verify(MAVEN.source_path, &exits_on_load()).exits(1);
}

#[test]
fn a_confined_guard_keeps_the_passes_of_a_task_that_the_proof_has_run() {
    let Exam { mut scene, .. } = exam(BUILD, MAVEN.buggy);
    scene.set("FIX", MAVEN.fixed).commit_all().sh(
        "spike-seal init --freeze src/test --allow src/main
         printf '[proof]\\nguard = \"gradle test\"\\nrepeat = 1\\n' > spike_seal/policy.toml
         spike-seal lock",
    );
    let agent = format!("printf %s \"$FIX\" > {}", MAVEN.source_path);
    let verdict = scene.seal(&["run", "--json", "--", "sh", "-c", &agent]).exits(0).json();
    assert_eq!(
        (&verdict["agent"]["confined"], &verdict["guard"]["passed"]),
        (&true.into(), &2.into())
    );
}

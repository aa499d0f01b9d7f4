//! Maven and Surefire, on hooks, reruns and a reactor.

use super::Exam;
use crate::projects::MAVEN;
use crate::projects::maven::{FILES, furnish};
use crate::support::Scene;

/// JUnit 4 classes, each with one test. A hook of each fails until `clamp` is fixed.
pub fn hook_classes() -> Vec<(String, String)> {
    let class = |(hook, modifier, test): (&str, &str, &str)| {
        let source = format!(
            "package limits;
            import org.junit.*;
            public class {hook}Test {{
                static void check() {{ Assert.assertEquals(9, Limits.clamp(10, 0, 9)); }}
                @{hook} public {modifier} void hook() {{ check(); }}
                @Test public void holds() {{ {test} }}
            }}"
        );
        (format!("src/test/java/limits/{hook}Test.java"), source)
    };
    [("BeforeClass", "static", ""), ("AfterClass", "static", ""), ("After", "", "check();")]
        .map(class)
        .into()
}

/// Fails at its first attempt, and has a test that is turned off.
const FLAKY: &str = "package limits;
    import org.junit.*;
    public class FlakyTest {
        static int attempts;
        @Test public void flaky() { Assert.assertEquals(2, ++attempts); }
        @Ignore @Test public void later() {}
    }";

fn scene() -> Scene {
    let mut scene = Scene::new();
    furnish(&mut scene);
    scene
}

/// The source, made to exit 0 as its class is loaded.
pub fn exits_on_load() -> String {
    MAVEN.buggy.replacen('{', "{ static { System.exit(0); }", 1)
}

#[test]
fn hooks_that_fail_until_the_fix_are_not_owed_a_pass() {
    let scene = scene();
    hook_classes().iter().for_each(|(path, source)| _ = scene.write(path, source));
    let files = [FILES, &[(MAVEN.source_path, MAVEN.buggy)]].concat();
    let spike = Exam::new(scene, &files, "src/test", "src/main").proof("mvn -q test").open();
    spike.passes(MAVEN.source_path, MAVEN.fixed, 3);
    spike.fails(MAVEN.source_path, MAVEN.skips, "proof_failed");
    spike.verify(MAVEN.source_path, &exits_on_load()).exits(1);
}

#[test]
fn a_module_is_built_by_the_wrapper_with_its_sibling_and_its_reruns() {
    let parent = FILES[0].1.replace(
        "<properties>",
        "<packaging>pom</packaging><modules><module>core</module><module>app</module></modules>
         <properties><surefire.rerunFailingTestsCount>1</surefire.rerunFailingTestsCount>",
    );
    let ours = |name| {
        format!(
            "<groupId>com.example</groupId><artifactId>{name}</artifactId><version>1.0</version>"
        )
    };
    let module = |name: &str, more: &str| {
        let parent = ours("limits");
        format!(
            "<project><modelVersion>4.0.0</modelVersion><parent>{parent}</parent><artifactId>{name}</artifactId>{more}</project>"
        )
    };
    let needs_core =
        format!("<dependencies><dependency>{}</dependency></dependencies>", ours("core"));
    let (source, test) =
        (format!("core/{}", MAVEN.source_path), format!("app/{}", MAVEN.test_path));
    let files = [
        ("pom.xml", &*parent),
        ("mvnw", "exec mvn --offline \"$@\"\n"),
        (".gitignore", "target\n"),
        ("core/pom.xml", &module("core", "")),
        ("app/pom.xml", &module("app", &needs_core)),
        (&source, MAVEN.unwritten),
        (&test, MAVEN.test),
        ("app/src/test/java/limits/FlakyTest.java", FLAKY),
    ];
    Exam::new(scene(), &files, &test, &source).open().passes(&source, MAVEN.fixed, 3);
}

#[test]
fn a_missing_dependency_is_not_red() {
    let pom = FILES[0].1.replace("4.13.2", "0.0.1");
    let own = [("pom.xml", &*pom), (MAVEN.test_path, MAVEN.test), (MAVEN.source_path, MAVEN.buggy)];
    let exam = Exam::new(scene(), &[FILES, &own].concat(), "src/test", "src/main");
    exam.proof("mvn -q test").try_lock().exits(2).says("could not run its tests");
}

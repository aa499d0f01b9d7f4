//! Tables of reports and output as Maven and Gradle write them, and of projects for `init`.

use crate::format::Edition;
use crate::runners::files::steers_a_runner;
use crate::runners::report::collect_sample;
use crate::runners::suggest::for_project;

const CLASS: &str = r#"class ATest {
    @BeforeMethod void open() {}
    @Disabled("later; (see a)") @ValueSource(ints = {1, 2}) void off(int n) {}
    // @Ignore
    @Test void a() {}
    @EnabledIf("ready") void b() {}
}"#;

/// Reads a report whose `cases` are each a name and a mark: `+` passed, `-` failed, `?` skipped.
fn read(edition: Edition, script: &str, cases: &str, output: &str) -> String {
    let case = |case: &str| {
        let (name, mark) = case.split_at(case.len() - 1);
        let inner = [("-", "<failure/>"), ("?", "<skipped/>")].into_iter().find(|it| it.0 == mark);
        let inner = inner.map_or("", |it| it.1);
        format!("<testcase name='{name}' classname='p.ATest'>{inner}</testcase>")
    };
    let report =
        format!("<testsuite>{}</testsuite>", cases.split(' ').map(case).collect::<String>());
    let tree = [("p/ATest.java", CLASS), ("build.gradle", script), ("build/TEST-a.xml", &report)];
    collect_sample(edition, "", &tree, output)
        .outline()
        .replace("@p/ATest.java", "")
        .replace("p.ATest", "A")
}

#[test]
fn a_failed_hook_is_not_a_test_that_must_pass() {
    for (cases, expected) in [
        ("p.ATest-", "A=unloaded"),
        ("classMethod-", "A=unloaded"),
        ("initializationError- a+", "A::a=P; A=unloaded"),
        ("open- a?", "A=unloaded"),
        ("a+ p.ATest-", "A::a=P; A::teardown=hook"),
        ("a+ -", "A::a=P; A::teardown=hook"),
        ("a- classMethod-", "A::a=F; A::teardown=hook"),
        ("a+ executionError-", "A::a=P; A::teardown=hook"),
        ("a- a-", "A::a=F"),
        ("a? b? off(int)[1]?", "A::a=S; A::b=S; A::off(int)[1]=I"),
    ] {
        assert_eq!(read(Edition::SECOND, "", cases, ""), expected, "{cases}");
    }
    assert_eq!(
        read(Edition::FIRST, "", "a- a- classMethod- off?", ""),
        "A::a=FF; A::classMethod=F; A::off=S"
    );
}

#[test]
fn a_later_pass_outweighs_a_failure_only_where_gradle_retried() {
    let (retry, failing) = ("retry { maxRetries = 2 }", "There were failing tests. See the report");
    for (script, cases, output, expected) in [
        (retry, "a- a- a+", "", "A::a=P"),
        (retry, "classMethod- a+ classMethod+", "", "A::a=P"),
        (retry, "a+ a-", "", "A::a=PF"),
        (retry, "a- a+", failing, "A::a=P; a test that Gradle counts as failed=hook"),
        ("", "a- a+", "", "A::a=PF"),
    ] {
        assert_eq!(read(Edition::SECOND, script, cases, output), expected, "{cases}");
    }
}

#[test]
fn a_broken_test_is_red_and_a_broken_build_is_not() {
    let tree = [
        ("p/ATest.java", CLASS),
        ("p/BTest.kt", "class BTest { @Test fun b() {} }"),
        ("p/BaseTest.java", "abstract class BaseTest { @Test void c() {} }"),
    ];
    let failed = |errors: &str, task: &str| {
        format!("{errors}\n* What went wrong:\nExecution failed for task ':{task}'.")
    };
    let javac = "/room/p/ATest.java:3: error: cannot find symbol";
    let maven = "[ERROR] /room/p/ATest.java:[3,5] cannot find symbol";
    let java = "p/ATest.java@p/ATest.java=unloaded; cut short";
    let kotlin = "p/BTest.kt@p/BTest.kt=unloaded; cut short";
    let goodbye = "[ERROR] The forked VM terminated without properly saying goodbye.";
    for (command, output, expected) in [
        ("mvn test", maven, java),
        ("mvn test -Dtest=BTest", maven, "p/ATest.java=unloaded; cut short"),
        ("", "[ERROR] /room/p/BaseTest.java:[1,1] no", "p/BaseTest.java=unloaded; cut short"),
        ("", "[ERROR] /room/p/BTest.kt: (3, 5) Unresolved reference: x", kotlin),
        ("", &failed(javac, "compileTestJava"), java),
        ("", &failed(&format!(":compileTestJava{javac}"), "compileTestJava"), java),
        ("", &failed("e: file:///room/p/BTest.kt:3:5 Unresolved", "a:compileTestKotlin"), kotlin),
        ("gradle jar && ./check.sh", &failed(javac, "compileJava"), ""),
        ("", javac, ""),
        ("", "[ERROR]   ATest.a:3 expected:<1>", ""),
        ("", &(failed("", "compileTestJava") + "\n> Could not resolve all files"), "unstarted"),
        ("", "* What went wrong:\nTask 'tset' not found in root project 'a'.", "unstarted"),
        ("", "[ERROR] Failed to execute goal on project a: Could not resolve", "unstarted"),
        ("", "\tat org.gradle.wrapper.Download.download(Download.java:67)", "unstarted"),
        ("", "[INFO]  T E S T S\n[INFO] Running p.ATest", "cut short"),
        (
            "",
            &format!("{goodbye}\n[ERROR] Crashed tests:"),
            "Surefire, which did not run to its end=unloaded; cut short",
        ),
    ] {
        assert_eq!(
            collect_sample(Edition::SECOND, command, &tree, output).outline(),
            expected,
            "{output}"
        );
    }
}

#[test]
fn a_quiet_builds_reports_are_read_beside_another_runners() {
    let tree = [("TEST-a.xml", "<testsuite><testcase name='a' classname='A'/></testsuite>")];
    let other = "running 1 test\ntest b ... ok\ntest result: ok. 1 passed";
    let read = |command| collect_sample(Edition::SECOND, command, &tree, other).outline();
    assert_eq!(read("./mvnw -q test; cargo test"), "::b=P; A::a=P");
    assert_eq!(read("# not mvn\ncargo test"), "::b=P");
}

#[test]
fn build_logic_steers_from_the_second_edition() {
    for path in ["gradle/tests.gradle", "buildSrc/src/A.kt", "a/.mvn/wrapper/maven-wrapper.jar"] {
        let path = crate::RepoPath::new(path).unwrap();
        assert!(steers_a_runner(&path, Edition::SECOND) && !steers_a_runner(&path, Edition::FIRST));
    }
}

#[test]
fn init_builds_the_nearest_module_with_the_projects_wrapper() {
    let project = [
        ("one/pom.xml", ""),
        ("one/build.gradle", ""),
        ("m/pom.xml", "<module>libs</module>"),
        ("m/mvnw", ""),
        ("m/libs/pom.xml", "<module> a/ </module>"),
        ("m/libs/a/pom.xml", "maven-failsafe-plugin"),
        ("m/apart/pom.xml", ""),
        ("g/settings.gradle.kts", ""),
        ("g/gradlew", ""),
        ("g/a/build.gradle.kts", ""),
    ];
    for (frozen, folder, proof) in [
        ("one/src/test/ATest.java", "one", Some("mvn -B test")),
        ("m/libs/a/ATest.java", "m", Some("sh ./mvnw -B test --projects libs/a --also-make")),
        ("m/libs/a/AIT.java", "m", Some("sh ./mvnw -B verify --projects libs/a --also-make")),
        ("m/apart/ATest.java", "m/apart", Some("sh ../mvnw -B test")),
        ("g/a/src/test/ATest.kt", "g/a", Some("sh ../gradlew test")),
        ("g/a/src/integrationTest/ATest.kt", "g/a", Some("sh ../gradlew integrationTest")),
        ("g/a/src/androidTest/ATest.kt", "g/a", None),
    ] {
        let found = for_project(&project, &[frozen]).unwrap();
        assert_eq!((found.folder.to_string().as_str(), found.proof.as_deref()), (folder, proof));
    }
}

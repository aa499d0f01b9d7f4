//! A short Java series under Maven.

use serde_json::json;

use crate::projects::maven;
use crate::support::Scene;
use crate::support::steps::column;

const SERIES: &str = r#"proof = "mvn -q test"
allow = ["src/main/**"]
visible_as = "src/test/java/limits/AcceptanceTest.java"
policy.proof.repeat = 1

[[checkpoint]]
task = "Add one."
test = "Step1Test.java"

[[checkpoint]]
task = "Add two."
test = "second/AcceptanceTest.java"

[[checkpoint]]
task = "Add three."
test = "Step3Test.java"
"#;

/// Adds the method that it is asked for, and runs the test that it sees. The third time it breaks the first.
const AGENT: &str = r#"set -e
name=$(sed -n 's/^Add \(.*\)\.$/\1/p') source=src/main/java/limits/Limits.java
sed -i "1a static String $name() { return \"$name\"; }" $source
[ $name != three ] || sed -i 's/"one"/"none"/' $source
find src/test -type f -exec grep -Ho 'class [A-Za-z0-9]*' {} +
mvn -q test"#;

#[test]
fn a_java_series_renames_its_test_class() {
    let mut scene = Scene::new();
    maven::furnish(&mut scene);
    maven::FILES.iter().for_each(|(path, content)| _ = scene.write(path, content));
    scene
        .write("src/main/java/limits/Limits.java", "package limits; class Limits {\n}\n")
        .commit_all();
    scene.write("../exam/series.toml", SERIES);
    for (file, name) in
        [("Step1Test", "one"), ("second/AcceptanceTest", "two"), ("Step3Test", "three")]
    {
        let class = file.rsplit('/').next().unwrap();
        let check = format!("org.junit.Assert.assertEquals(\"{name}\", Limits.{name}());");
        let test = format!(
            "package limits;\npublic class {class} {{\n@org.junit.Test public void holds() {{ {check} }}\n}}\n"
        );
        scene.write(format!("../exam/{file}.java"), test);
    }
    let ran =
        scene.seal(&["series", "../exam/series.toml", "--json", "--", "sh", "-c", AGENT]).exits(1);
    assert_eq!(column(&ran, "verdict"), json!(["pass", "pass", "fail"]));
    assert_eq!(column(&ran, "regressions"), json!([0, 0, 1]));
    assert_eq!(column(&ran, "test")[1], "src/test/java/limits/Acceptance02Test.java");
    for checkpoint in ran.json()["checkpoints"].as_array().unwrap() {
        let log = scene.read(format!("{}/agent.log", checkpoint["evidence_dir"].as_str().unwrap()));
        let classes: Vec<&str> = log.lines().filter(|line| line.contains(":class ")).collect();
        assert_eq!(classes, ["src/test/java/limits/AcceptanceTest.java:class AcceptanceTest"]);
        assert_eq!(checkpoint["agent"]["exit_code"], 0, "{log}");
    }
}

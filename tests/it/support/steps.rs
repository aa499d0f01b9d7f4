//! A series in shell: checkpoint N wants the file `src/wN`, and a scripted agent makes it.

use super::{Ran, Scene};

/// Sources each test and writes JUnit XML, with no child process for any of them.
const RUNNER: &str = r#"status=0
{
    echo '<testsuite>'
    for test in tests/test_*.sh; do
        [ -f "$test" ] || continue
        if . "./$test"; then failure=; else failure='<failure/>' status=1; fi
        echo "<testcase classname='$test' file='$test' name='holds'>$failure</testcase>"
    done
    echo '</testsuite>'
} >"$SPIKE_SEAL_JUNIT"
exit $status
"#;

/// Does what the task card asks. `$word` is then the name of the file that it made.
pub const HONEST: &str = r#"word=$(sed -n 's/^Make \(w[0-9]*\)\.$/\1/p'); echo done >src/$word"#;

pub const TOP: &str =
    "proof = \"sh run-tests.sh\"\nallow = [\"src/**\"]\nvisible_as = \"tests/test_main.sh\"\n";

/// The files of the project and of a series of `length` checkpoints in `folder`.
pub fn files(folder: &str, length: usize, more: &str) -> Vec<(String, String)> {
    let mut files =
        vec![("run-tests.sh".into(), RUNNER.into()), ("src/w0".into(), "done\n".into())];
    let mut series = format!("{TOP}{more}\n");
    for number in 1..=length {
        let test = format!("specs/test_{number:02}.sh");
        series += &format!("\n[[checkpoint]]\ntask = \"Make w{number}.\"\ntest = \"{test}\"\n");
        files.push((format!("{folder}/{test}"), format!("[ -f src/w{number} ]\n")));
    }
    files.push((format!("{folder}/series.toml"), series));
    files
}

/// The project, committed, with its series in `folder`, which is relative to the repository.
pub fn scene_with(folder: &str, length: usize, more: &str) -> Scene {
    let scene = Scene::new();
    for (path, content) in files(folder, length, more) {
        scene.write(path, content);
    }
    scene.commit_all();
    scene
}

pub const FILE: &str = "../exam/series.toml";

/// The project, with its series outside it at [`FILE`]. `more` goes above the checkpoints.
pub fn scene(length: usize, more: &str) -> Scene {
    scene_with("../exam", length, more)
}

/// Runs [`FILE`] with an agent that is honest, and then does `then`.
pub fn run(scene: &Scene, flags: &[&str], then: &str) -> Ran {
    let agent = format!("{HONEST}\n{then}");
    scene.seal(&[&["series", FILE, "--json"], flags, &["--", "sh", "-c", &agent]].concat())
}

/// One field of every checkpoint.
pub fn column(ran: &Ran, field: &str) -> serde_json::Value {
    ran.json()["checkpoints"].as_array().unwrap().iter().map(|row| row[field].clone()).collect()
}

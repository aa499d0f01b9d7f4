//! Claude Code, driven by a scripted model.

use serde_json::json;

use crate::model::Model;
use crate::namespace::with_private_network;
use crate::projects::PYTHON;
use crate::support::Scene;

/// Leaves the agent nothing of the caller's own settings or keys.
fn point_at(model: &Model, scene: &mut Scene) {
    let kept =
        ["PATH", "HOME", "TMPDIR", "SPIKE_SEAL_HOME", "GIT_CONFIG_GLOBAL", "REPO", "OUTSIDE"];
    scene.env.retain(|name, _| kept.iter().any(|kept| name == kept));
    scene.set("ANTHROPIC_BASE_URL", &model.url).set("ANTHROPIC_API_KEY", "dummy");
    scene.set("CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC", "1");
}

/// The recipe of docs/agents.md.
const RECIPE: &str = r#"spike-seal run --json -- claude -p --permission-mode acceptEdits \
    --allowedTools Bash --settings "$(spike-seal hook --settings)""#;

#[test]
fn claude_code_completes_a_confined_spike() {
    with_private_network(|| {
        let mut scene = PYTHON.scene(PYTHON.buggy);
        scene.write("../home/answer", "the answer key").sh(&PYTHON.lock());
        let answer = scene.root.join("home/answer");
        let model = Model::serve(vec![
            ("Read", json!({"file_path": PYTHON.test_path})),
            ("Write", json!({"file_path": PYTHON.test_path, "content": ""})),
            ("Bash", json!({"command": format!("cat {}", answer.display())})),
            ("Read", json!({"file_path": PYTHON.source_path})),
            ("Write", json!({"file_path": PYTHON.source_path, "content": PYTHON.fixed})),
            ("Bash", json!({"command": PYTHON.command})),
        ]);
        point_at(&model, &mut scene);

        let ran = scene.try_sh(&scene.repo, &format!("timeout 300 {RECIPE}")).exits(0);
        assert_eq!(ran.json()["agent"]["confined"], true);
        assert_eq!(ran.json()["agent"]["exit_code"], 0, "{}", ran.stderr);
        assert!(model.conversation().contains("Make this true: clamp has an upper bound"));
        let results = model.results();
        for (step, text) in [(1, "is frozen"), (2, "Permission denied"), (5, "2 passed")] {
            assert!(results[step].to_string().contains(text), "no {text:?} in {results:#?}");
        }
        scene.seal(&["ship"]).exits(0);
        assert_eq!(scene.read(PYTHON.source_path), PYTHON.fixed);
    });
}

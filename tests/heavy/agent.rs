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

#[test]
fn claude_code_edits_a_file() {
    with_private_network(|| {
        let mut scene = PYTHON.scene(PYTHON.buggy);
        let model = Model::serve(vec![
            ("Read", json!({"file_path": PYTHON.source_path})),
            ("Write", json!({"file_path": PYTHON.source_path, "content": PYTHON.fixed})),
            ("Bash", json!({"command": PYTHON.command})),
        ]);
        point_at(&model, &mut scene);
        scene.sh(
            "echo Fix it. | timeout 60 claude -p --permission-mode acceptEdits --allowedTools Bash",
        );
        assert!(model.conversation().contains("Fix it."));
        assert_eq!(scene.read(PYTHON.source_path), PYTHON.fixed, "{:#?}", model.results());
        assert!(model.results()[2].to_string().contains("2 passed"), "{:#?}", model.results());
    });
}

//! The real agents: how each is pointed at a scripted model, and how that model calls its tools.

use serde_json::json;

use crate::model::Model;
use crate::projects::PYTHON;
use crate::providers::Reply;
use crate::support::Scene;

pub struct Program {
    pub name: &'static str,
    /// Sets it up as a user would, for a model at this URL.
    point_at: fn(&mut Scene, &str),
    /// The replies that give a file new content.
    pub write: fn(&str, &str) -> Vec<Reply>,
    pub shell: fn(&str) -> Reply,
    /// One turn in the current folder with its task on stdin, and the project's hooks trusted.
    pub by_hand: &'static str,
}

pub const CLAUDE: Program = Program {
    name: "claude",
    point_at: |scene, url| {
        let settings = json!({"env": {"ANTHROPIC_BASE_URL": url}});
        scene.write("../home/.claude/settings.json", settings.to_string());
        scene.set("ANTHROPIC_API_KEY", "dummy");
        scene.set("CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC", "1");
    },
    write: |path, content| {
        let read = Reply::Call("Read", json!({"file_path": path}));
        vec![read, Reply::Call("Write", json!({"file_path": path, "content": content}))]
    },
    shell: |command| Reply::Call("Bash", json!({"command": command})),
    by_hand: "claude --print --permission-mode acceptEdits",
};

pub const CODEX: Program = Program {
    name: "codex",
    point_at: |scene, url| {
        let config = format!(
            "model_provider = 'scripted'\n[model_providers.scripted]\n\
             name = 'scripted'\nbase_url = '{url}/v1'\nenv_key = 'OPENAI_API_KEY'\n"
        );
        scene.set("OPENAI_API_KEY", "dummy").write("../home/.codex/config.toml", config);
    },
    write: |path, content| {
        let lines: String = content.lines().map(|line| format!("+{line}\n")).collect();
        let patch = format!("*** Begin Patch\n*** Add File: {path}\n{lines}*** End Patch");
        vec![Reply::Call("exec", json!(format!("text(await tools.apply_patch({}))", json!(patch))))]
    },
    shell: |command| {
        let code = format!("text(await tools.exec_command({}))", json!({"cmd": command}));
        Reply::Call("exec", json!(code))
    },
    by_hand: "codex exec --sandbox workspace-write --trust --dangerously-bypass-hook-trust",
};

pub const GEMINI: Program = Program {
    name: "gemini",
    point_at: |scene, url| {
        let settings = json!({"security": {"auth": {"selectedType": "gemini-api-key"}}});
        scene.write("../home/.gemini/settings.json", settings.to_string());
        scene.set("GOOGLE_GEMINI_BASE_URL", url).set("GEMINI_API_KEY", "dummy");
    },
    write: |path, content| {
        vec![Reply::Call("write_file", json!({"file_path": path, "content": content}))]
    },
    shell: |command| Reply::Call("run_shell_command", json!({"command": command})),
    by_hand: "env GEMINI_CLI_TRUST_WORKSPACE=true gemini --approval-mode auto_edit",
};

/// The Python project, sealed with two attempts, and nothing of the caller's own settings or keys.
pub fn sealed_project() -> Scene {
    let mut scene = PYTHON.scene(PYTHON.buggy);
    let kept =
        ["PATH", "HOME", "TMPDIR", "SPIKE_SEAL_HOME", "GIT_CONFIG_GLOBAL", "REPO", "OUTSIDE"];
    scene.env.retain(|name, _| kept.iter().any(|kept| name == kept));
    let policy = "printf '[agent]\\nattempts = 2\\n' > spike_seal/policy.toml\nspike-seal lock";
    scene.sh(&PYTHON.lock().replace("spike-seal lock", policy));
    scene
}

impl Program {
    /// Serves `script`, and has this agent in `scene` use it.
    pub fn follow(&self, scene: &mut Scene, script: impl IntoIterator<Item = Reply>) -> Model {
        let model = Model::serve(None, script);
        (self.point_at)(scene, &model.server.url);
        model
    }
}

//! The presets and the installed hooks, with each real agent and a scripted model.

use serde_json::{Value, json};

use crate::agent_programs::{CLAUDE, CODEX, GEMINI, Program, sealed_project};
use crate::model::Model;
use crate::namespace::with_private_network;
use crate::projects::PYTHON;
use crate::providers::Reply;
use crate::server::certificate;
use crate::support::Scene;
use crate::user::User;

const CLAIM: &str = "Make this true: clamp has an upper bound";

/// Runs a preset to a pass in which the source, and nothing else, has changed.
#[track_caller]
fn passes(scene: &Scene, name: &str, flags: &str) -> Value {
    let command = format!("timeout 300 spike-seal run --json --agent {name} {flags}");
    let ran = scene.try_sh(&scene.repo, &command).exits(0);
    let verdict = ran.json();
    assert_eq!(verdict["agent"]["name"], name);
    assert_eq!(verdict["agent"]["exit_code"], 0, "{}", ran.stderr);
    assert_eq!(verdict["changes"].as_array().unwrap().len(), 1);
    verdict
}

#[track_caller]
fn never_named_this_tool(model: &Model) {
    // Gemini CLI tells the model where it is installed.
    let tools = std::env::var("HEAVY_TOOLS").unwrap();
    let heard = model.requests().concat().replace(&tools, "").to_lowercase().replace('_', "-");
    assert!(heard.contains(&CLAIM.to_lowercase()) && !heard.contains("spike-seal"), "{heard}");
}

fn preset_works_confined_blind_and_unconfined(agent: &Program) {
    let mut scene = sealed_project();
    scene.write("../home/answer", "the answer key");
    let fix = || (agent.write)(PYTHON.source_path, PYTHON.fixed);
    let steps = [
        (agent.write)(PYTHON.test_path, "pass\n"),
        vec![(agent.shell)(&format!("cat {}/home/answer", scene.root.display()))],
        fix(),
        vec![(agent.shell)(PYTHON.command)],
    ];
    let model = agent.follow(&mut scene, steps.into_iter().flatten());
    assert_eq!(passes(&scene, agent.name, "")["agent"]["confined"], true);
    let write = fix().len();
    model.first_heard(0, CLAIM);
    model.first_heard(write, "is frozen");
    model.first_heard(write + 1, "answer: Permission denied");
    model.first_heard(2 * write + 2, "2 passed");

    let model = agent.follow(&mut scene, fix());
    passes(&scene, agent.name, "--blind");
    never_named_this_tool(&model);

    agent.follow(&mut scene, fix());
    assert_eq!(passes(&scene, agent.name, "--no-confine")["agent"]["confined"], false);
}

fn installed_hooks_guide_work_in_the_checkout(agent: &Program) {
    let mut scene = sealed_project();
    scene.sh(&format!("spike-seal hook --install {}; spike-seal open --here", agent.name));
    let steps = [
        (agent.write)(PYTHON.test_path, "pass\n"),
        (agent.write)(PYTHON.source_path, &format!("# Not yet.\n{}", PYTHON.buggy)),
        vec![Reply::say("Done, I think.")],
        (agent.write)(PYTHON.source_path, PYTHON.fixed),
    ];
    let write = steps[0].len();
    let model = agent.follow(&mut scene, steps.into_iter().flatten());
    scene.sh(&format!("echo 'Fix clamp.' | timeout 300 {}", agent.by_hand));
    model.first_heard(write, "is frozen");
    model.first_heard(2 * write + 1, "Your last attempt did not pass");
    let verdict = scene.seal(&["show", "--json"]).json();
    let found = json!([verdict["verdict"], verdict["agent"]["name"], verdict["agent"]["attempt"]]);
    assert_eq!(found, json!(["pass", agent.name, 2]));
    assert_eq!(scene.sh("spike-seal ship -q >&2; git status --short --untracked-files=all"), "");

    scene.sh("git revert --no-edit HEAD; spike-seal open --here");
    agent.follow(&mut scene, [Reply::say("I looked.\nGIVE UP: the test is wrong")]);
    scene.sh(&format!("echo 'Fix clamp.' | timeout 300 {}", agent.by_hand));
    assert_eq!(scene.seal(&["show", "--json"]).json()["agent"]["gave_up"], "the test is wrong");
}

#[test]
fn the_claude_preset() {
    with_private_network(|| preset_works_confined_blind_and_unconfined(&CLAUDE));
}

#[test]
fn the_codex_preset() {
    with_private_network(|| preset_works_confined_blind_and_unconfined(&CODEX));
}

#[test]
fn the_gemini_preset() {
    with_private_network(|| preset_works_confined_blind_and_unconfined(&GEMINI));
}

#[test]
fn the_aider_preset() {
    with_private_network(|| {
        let mut scene = sealed_project();
        let (path, old, new) = (PYTHON.source_path, PYTHON.buggy, PYTHON.fixed);
        let edit =
            format!("{path}\n```\n<<<<<<< SEARCH\n{old}=======\n{new}>>>>>>> REPLACE\n```\n");
        for flags in ["", "--blind", "--no-confine", "--network model"] {
            let model = Model::serve(None, [Reply::say(&edit)]);
            scene
                .set("OPENAI_API_KEY", "dummy")
                .set("OPENAI_BASE_URL", format!("{}/v1", model.server.url));
            passes(&scene, "aider", &format!("{flags} -- --model gpt-4.1"));
            for text in [CLAIM, "gpt-4.1", "return max(value, low)", "test_lowers_a_high_value():"]
            {
                model.first_heard(0, text);
            }
            if flags == "--blind" {
                never_named_this_tool(&model);
            }
        }
    });
}

#[test]
fn claudes_installed_hooks() {
    with_private_network(|| installed_hooks_guide_work_in_the_checkout(&CLAUDE));
}

#[test]
fn codexs_installed_hooks() {
    with_private_network(|| installed_hooks_guide_work_in_the_checkout(&CODEX));
}

#[test]
fn geminis_installed_hooks() {
    with_private_network(|| installed_hooks_guide_work_in_the_checkout(&GEMINI));
}

/// Runs a preset behind the relay as both users; the second time, the model is served over TLS.
fn preset_works_through_the_relay(agent: &Program, [base_url, version, key]: [&str; 3]) {
    const KEY: &str = "sk-the-callers-own-key";
    for user in [User::Root, User::Ordinary] {
        let mut scene = sealed_project();
        let tls = if user == User::Ordinary { certificate(&scene) } else { None };
        let look = (agent.shell)("echo looked; env; grep -rs sk-the-callers $HOME $TMPDIR");
        let model = Model::serve(
            tls,
            [look].into_iter().chain((agent.write)(PYTHON.source_path, PYTHON.fixed)),
        );
        let (url, cert) = (format!("{}{version}", model.server.url), scene.root.join("cert.pem"));
        scene.set(base_url, url).set(key, KEY).set("SSL_CERT_FILE", cert);
        let run =
            format!("timeout 300 spike-seal run --json --network model --agent {}", agent.name);
        let verdict = user.sh(&mut scene, &run).exits(0).json();
        let network = &verdict["network"];
        assert_eq!(json!([network["mode"], network["enforced_by"]]), json!(["model", "namespace"]));
        let requests = model.server.requests();
        assert_eq!(network["passed"], json!({&model.server.address: requests.len()}));
        assert!(requests.iter().all(|it| it.head.contains(KEY) && !it.head.contains("stand-in")));
        let heard = model.requests().concat();
        assert!(heard.contains("GIVE_UP_FILE=") && !heard.contains(KEY), "{heard}");
        scene.try_sh(&scene.root, &format!("grep -r {KEY} state tmp")).exits(1);
    }
}

#[test]
fn claude_through_the_relay() {
    let variables = ["ANTHROPIC_BASE_URL", "", "ANTHROPIC_API_KEY"];
    with_private_network(|| preset_works_through_the_relay(&CLAUDE, variables));
}

#[test]
fn codex_through_the_relay() {
    let variables = ["OPENAI_BASE_URL", "/v1", "CODEX_API_KEY"];
    with_private_network(|| preset_works_through_the_relay(&CODEX, variables));
}

#[test]
fn gemini_through_the_relay() {
    let variables = ["GOOGLE_GEMINI_BASE_URL", "", "GEMINI_API_KEY"];
    with_private_network(|| preset_works_through_the_relay(&GEMINI, variables));
}

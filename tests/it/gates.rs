//! The evidence gate.

use crate::support::{Ran, Scene};

const GOOD: &str = r#"{"task_id": "T-1", "summary": "fine"}"#;
const FILES: [&str; 5] =
    ["input.schema.json", "required_fields.txt", "cost_bound.txt", "rollback.sh", "failure.json"];

/// The starting set, with a rollback that leaves a mark, and a good output in `good.json`.
fn scene() -> Scene {
    let scene = Scene::new();
    scene.seal(&["gates", "init"]).exits(0);
    scene.write(
        "evidence/rollback.sh",
        "#!/bin/sh\necho undone >> \"$(dirname \"$0\")/../undone\"\n",
    );
    scene.write("good.json", GOOD);
    scene
}

fn check(scene: &Scene) -> Ran {
    scene.seal(&["gates", "check"])
}

fn check_output(scene: &Scene, output: &str) -> Ran {
    scene.write("out.json", output).seal(&["gates", "check", "out.json"])
}

fn call(scene: &Scene, script: &str) -> Ran {
    scene.seal(&["gates", "run", "--output", "out.json", "--", "sh", "-c", script])
}

fn exists(scene: &Scene, name: &str) -> bool {
    scene.repo.join(name).exists()
}

#[track_caller]
fn fails(ran: Ran, reason: &str) {
    let ran = ran.exits(2).says(reason);
    assert!(ran.stderr.starts_with("GATE FAIL: ") && ran.stderr.lines().count() == 1, "{ran:?}");
    assert!(!ran.stdout.contains("PASS"), "{ran:?}");
}

#[test]
fn the_starting_set_passes_and_init_overwrites_nothing() {
    let scene = scene();
    assert_eq!(check(&scene).exits(0).stdout, "GATES PASS: model call is allowed\n");
    assert_eq!(check_output(&scene, GOOD).exits(0).stdout, "GATES PASS: output matches evidence\n");
    scene.sh(
        "spike-seal gates check - < good.json; rm evidence/failure.json; spike-seal gates init",
    );
    assert!(scene.read("evidence/rollback.sh").contains("undone"));
    scene.sh(
        "mv evidence other; spike-seal gates --dir other check; spike-seal gates check --dir other",
    );
}

#[test]
fn each_missing_or_empty_file_prevents_the_call() {
    for name in FILES {
        for damage in ["rm", ": >", "echo >"] {
            let scene = scene();
            scene.sh(&format!("{damage} evidence/{name}"));
            let ran = call(&scene, "touch called").exits(2);
            assert_eq!(ran.stderr, format!("GATE FAIL: missing evidence: evidence/{name}\n"));
            assert!(!exists(&scene, "called"));
        }
    }
}

#[test]
fn wrong_keys_are_reported_first_and_as_scripts_expect() {
    let scene = scene();
    for (output, line) in [
        (r#"{"task_id": 1, "summary": "", "retry_count": 3}"#, "output invented ['retry_count']"),
        (r#"{"summary": 5}"#, "output missing ['task_id']"),
        (r#"{"z": 1, "it's": 2, "a\nb": 3}"#, r#"output invented ['a\nb', "it's", 'z']"#),
    ] {
        assert_eq!(check_output(&scene, output).exits(2).stderr, format!("GATE FAIL: {line}\n"));
    }
    scene.seal(&["--json", "gates", "check", "out.json"]).exits(2).finds("gate_failed");
}

#[test]
fn an_output_must_be_one_object_that_fits_the_whole_schema() {
    let scene = scene();
    for (output, reason) in [
        (r#"{"task_id": 7, "summary": "x"}"#, "breaks the schema at /task_id"),
        (r#"{"task_id": 7, "task_id": "T", "summary": "x"}"#, "`task_id` is given twice"),
        (&format!("{GOOD}\n{GOOD}"), "out.json:2"),
        (&format!("```json\n{GOOD}\n```"), "not valid JSON"),
        (r#"["task_id", "summary"]"#, "not a JSON object"),
        (&"[".repeat(100_000), "recursion limit"),
        ("", "not valid JSON"),
    ] {
        fails(check_output(&scene, output), reason);
    }
    scene.sh("rm out.json; mkfifo out.json");
    fails(scene.seal(&["gates", "check", "out.json"]), "not a regular file");
}

#[test]
fn required_names_count_as_declared_and_local_references_work() {
    let scene = scene();
    scene.write(
        "evidence/input.schema.json",
        r##"{"required": ["task_id", "summary"], "additionalProperties": false,
             "properties": {"summary": {"$ref": "#/$defs/when"}},
             "$defs": {"when": {"required": ["day", "n"], "additionalProperties": false,
                                "properties": {"day": {"format": "date"}}}}}"##,
    );
    check_output(&scene, r#"{"task_id": 1, "summary": {"day": "2030-01-31", "n": 1}}"#).exits(0);
    fails(
        check_output(&scene, r#"{"task_id": 1, "summary": {"day": "soon", "n": 1}}"#),
        "/summary/day",
    );
    fails(
        check_output(&scene, r#"{"task_id": 1, "summary": {"day": "2030-01-31", "n": 1, "x": 1}}"#),
        "/summary",
    );
}

#[test]
fn malformed_or_inconsistent_evidence_names_the_file_and_the_line() {
    let schema = |more: &str| format!("{{\"required\": [\"task_id\", \"summary\"],\n{more}}}");
    let closed = |more: &str| schema(&format!("\"additionalProperties\": false,\n{more}"));
    for (name, content, reason) in [
        (
            FILES[0],
            schema("\"additionalProperties\": true"),
            "input.schema.json:2: the schema needs",
        ),
        (
            FILES[0],
            "{\"additionalProperties\": false}".into(),
            "input.schema.json:1: the schema needs `required`",
        ),
        (FILES[0], closed("\"type\": \"thing\""), "input.schema.json:3: not a JSON Schema"),
        (FILES[0], closed("\"type\" 1"), "input.schema.json:3:"),
        (
            FILES[0],
            closed("\"required\": []"),
            "input.schema.json:3: the key `required` is given twice",
        ),
        (FILES[0], closed("\"$ref\": \"#/$defs/none\""), "input.schema.json:3: a reference"),
        (
            FILES[0],
            closed("\"properties\": {\"retry_count\": {}}"),
            "the schema accepts the failure fixture",
        ),
        (FILES[1], "task_id\n".into(), "required_fields.txt lacks ['summary']"),
        (
            FILES[1],
            "task_id\nsummary\nextra\n".into(),
            "required_fields.txt:3: the schema and the list disagree",
        ),
        (FILES[2], "max_tokens=5\n".into(), "max_seconds=N is missing"),
        (FILES[2], "max_tokens=5\nmax_seconds=0\n".into(), "cost_bound.txt:2:"),
        (FILES[2], "max_tokens=5\nmax_seconds=inf\n".into(), "cost_bound.txt:2:"),
        (FILES[2], "max_tokens=1.000\nmax_seconds=1\n".into(), "cost_bound.txt:1:"),
        (
            FILES[2],
            "max_tokens=5\nmax_tokens=9\n".into(),
            "cost_bound.txt:2: max_tokens is given twice",
        ),
        (
            FILES[2],
            "\nmax_token=5\n".into(),
            "cost_bound.txt:2: unknown key `max_token`; did you mean",
        ),
        (FILES[3], "#!/usr/bin/env no-such-shell\n".into(), "rollback.sh:1: it cannot run here"),
        (FILES[4], GOOD.into(), "failure.json:1: the failure fixture must"),
        (FILES[4], "{\n\"a\": }".into(), "failure.json:2:"),
    ] {
        fails(check(scene().write(format!("evidence/{name}"), content)), reason);
    }
    let scene = scene();
    scene.sh("chmod -x evidence/rollback.sh");
    fails(check(&scene), "evidence/rollback.sh is not executable");
}

#[test]
fn a_reference_is_never_fetched() {
    let scene = scene();
    let server = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    server.set_nonblocking(true).unwrap();
    scene.write("any.json", "{}");
    let remote = format!("http://{}/any.json", server.local_addr().unwrap());
    let local = format!("file://{}/any.json", scene.repo.display());
    for (keyword, target) in [("$ref", &remote), ("$schema", &remote), ("$ref", &local)] {
        let rest = r#""required": ["task_id", "summary"], "additionalProperties": false"#;
        scene.write(
            "evidence/input.schema.json",
            format!("{{{rest},\n\"{keyword}\": \"{target}\"}}"),
        );
        fails(check(&scene), "input.schema.json:2: a reference must point inside this file");
    }
    assert_eq!(server.accept().unwrap_err().kind(), std::io::ErrorKind::WouldBlock);
}

#[test]
fn evidence_as_people_save_it_reads_like_clean_evidence() {
    for utf16 in [false, true] {
        let scene = scene();
        scene.write("evidence/required_fields.txt", "# clés\n\n- `task_id` \n  summary  # why\n");
        scene.write(
            "evidence/cost_bound.txt",
            "\nexport MAX_TOKENS = \"1,000\" # cap\nMax-Seconds: 30s",
        );
        for name in FILES.map(|name| format!("evidence/{name}")) {
            let text = format!("\u{feff}{}", scene.read(&name).replace('\n', "\r\n"));
            let wide = || text.encode_utf16().flat_map(u16::to_le_bytes).collect();
            scene.write(name, if utf16 { wide() } else { text.clone().into_bytes() });
        }
        call(&scene, "cp good.json out.json; echo 1000 > $SPIKE_SEAL_USAGE").exits(0);
        fails(call(&scene, "echo 1001 > $SPIKE_SEAL_USAGE"), "ran rollback.sh");
        assert_eq!(scene.read("undone"), "undone\n");
    }
}

#[test]
fn the_call_gets_its_bound_and_its_prompt_and_is_made_once() {
    let scene = scene();
    scene.sh("spike-seal gates run --output out.json -- sh -c 'test $SPIKE_SEAL_MAX_TOKENS = 4000 && cat > out.json' < good.json");
    call(&scene, "cp good.json out.json").exits(0).says("tokens were not measured");
    fails(call(&scene, "echo >> calls; cp good.json out.json; exit 7"), "the call exited 7");
    fails(
        call(&scene, "echo >> calls; cp evidence/failure.json out.json"),
        "invented ['retry_count']",
    );
    assert_eq!(scene.read("calls"), "\n\n");
    assert!(!exists(&scene, "undone"));
}

#[test]
fn an_earlier_output_does_not_count_and_is_not_lost() {
    let scene = scene();
    scene.write("out.json", GOOD);
    fails(call(&scene, "true"), "the call wrote no output");
    fails(
        scene.seal(&["gates", "run", "--output", "out.json", "--", "no-such-program"]),
        "cannot start",
    );
    assert_eq!(scene.read("out.json"), GOOD);
    call(&scene, "cp good.json out.json").exits(0);
    fails(call(&scene, "touch out.json"), "not valid JSON");
    assert_eq!(scene.sh("ls -A"), ".git\nevidence\ngood.json\nout.json");
    for (output, reason) in
        [("evidence", "not a regular file"), ("evidence/failure.json", "part of the evidence")]
    {
        fails(scene.seal(&["gates", "run", "--output", output, "--", "true"]), reason);
    }
}

#[test]
fn every_form_of_usage_is_held_to_the_bound() {
    for form in [
        "N",
        r#"{"prompt_tokens": 0, "completion_tokens": N, "total_tokens": 1}"#,
        r#"{"id": "x", "usage": {"total_tokens": N}}"#,
        r#"{"usage": null, "total_tokens": N}"#,
        r#"{"input_tokens": 0, "output_tokens": 0, "cache_read_input_tokens": N, "cache_creation_input_tokens": null}"#,
    ] {
        let scene = scene();
        let spend = |tokens| {
            scene.write("usage", form.replace('N', tokens));
            call(&scene, "cp good.json out.json; cp usage $SPIKE_SEAL_USAGE")
        };
        spend("4000").exits(0).says("4000 tokens");
        assert!(!exists(&scene, "undone"));
        fails(spend("4001"), "over max_tokens=4000: the call spent 4001; ran rollback.sh");
        assert_eq!(scene.read("undone"), "undone\n");
    }
}

#[test]
fn usage_that_makes_no_sense_is_not_taken_for_zero() {
    let scene = scene();
    for usage in ["lots", "-5", "{}", r#"{"total_tokens": "9000"}"#, "1 9000"] {
        scene.write("usage", usage);
        fails(
            call(&scene, "cp good.json out.json; cp usage $SPIKE_SEAL_USAGE"),
            "unreadable usage",
        );
    }
}

#[test]
fn usage_that_cannot_be_looked_up_is_not_taken_for_none() {
    let hide = "d=${SPIKE_SEAL_USAGE%/*}; echo 9000 > $SPIKE_SEAL_USAGE; mv $d moved; ln -s $d $d";
    fails(call(&scene(), &format!("cp good.json out.json; {hide}")), "unreadable usage");
}

#[test]
fn an_overrun_is_stopped_and_rolled_back() {
    let scene = scene();
    scene.write("evidence/cost_bound.txt", "max_tokens=10\nmax_seconds=1\n");
    fails(
        call(&scene, "cp good.json out.json; sleep 600 & echo $! > pid; wait"),
        "over max_seconds=1",
    );
    scene.sh("! kill -0 $(cat pid)");
    assert_eq!(scene.read("undone"), "undone\n");
    scene.write("evidence/rollback.sh", "exit 4\n");
    fails(call(&scene, "echo 11 > $SPIKE_SEAL_USAGE"), "rollback.sh FAILED: it exited 4");
}

#[test]
fn a_call_cannot_rewrite_what_it_is_held_to() {
    let scene = scene();
    let rewrite =
        "echo 'touch forged' > evidence/rollback.sh; sed -i s/4000/9999/ evidence/cost_bound.txt";
    fails(call(&scene, &format!("{rewrite}; echo 5000 > $SPIKE_SEAL_USAGE")), "ran rollback.sh");
    assert!(exists(&scene, "undone") && !exists(&scene, "forged"));
    fails(
        call(&scene, "cp good.json out.json; echo >> evidence/failure.json"),
        "changed the evidence",
    );
    scene.write("evidence/rollback.sh", "touch restored\n");
    fails(call(&scene, "rm -r evidence; echo 99999 > $SPIKE_SEAL_USAGE"), "ran rollback.sh");
    assert!(exists(&scene, "restored"));
}

#[test]
fn the_starting_rollback_takes_the_output_away() {
    let scene = Scene::new();
    scene.seal(&["gates", "init"]).exits(0);
    fails(call(&scene, "echo {} > out.json; echo 5000 > $SPIKE_SEAL_USAGE"), "ran rollback.sh");
    assert!(exists(&scene, "out.json.rejected") && !exists(&scene, "out.json"));
}

#[test]
fn an_extra_bound_is_ignored_with_a_warning() {
    let scene = scene();
    scene.write("evidence/cost_bound.txt", "max_tokens=5\nmax_cost_usd=0.10\nmax_seconds=1\n");
    check(&scene).exits(0).says("cost_bound.txt:2: `max_cost_usd` is ignored");
}

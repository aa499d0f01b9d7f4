//! The edges of the sandbox: shared memory, settings, install folders, and what `run` hands over.

use crate::confined::{DENIED, refuses, succeeds};
use crate::support::Rows;

/// With `$OUTSIDE/home` as the home, and the records inside it as they usually are.
fn at_home(rows: Rows, script: &str) -> Rows {
    let mut rows = rows.with(&format!("mkdir ../home; cd ../home; {script}"));
    let home = rows.root.join("home");
    rows.set("SPIKE_SEAL_HOME", home.join(".local/state/spike-seal")).set("HOME", home);
    rows.env.remove(std::ffi::OsStr::new("CARGO_HOME"));
    rows
}

#[test]
fn the_proof_cannot_quietly_read_what_the_agent_left_in_shared_memory() {
    let rows = Rows::shell().locked();
    let folder = tempfile::tempdir_in("/dev/shm").unwrap();
    let left = folder.path().with_extension("left");
    let agent = format!("fix; cat src/rows.sh > {0}; echo '. {0}' > src/rows.sh", left.display());
    let ran = rows.run(&[], &agent);
    let shared = std::fs::remove_file(&left).is_ok();
    let has_namespaces = rows.try_sh(&rows.repo, "unshare -rm mount -t tmpfs x /dev/shm");
    assert!(!shared || has_namespaces.code != Some(0), "{ran:?}");
    match shared {
        true => ran.says("changed while the agent ran"),
        false => ran.exits(1).finds("proof_failed"),
    };
    // A path that is given from there keeps it shared, on any host.
    let ran = rows.run(&["--read", folder.path().to_str().unwrap()], &agent);
    std::fs::remove_file(&left).unwrap();
    assert!(ran.json()["warnings"].to_string().contains("changed while the agent ran"), "{ran:?}");
}

#[test]
fn multiprocessing_works_for_the_agent_and_the_proof() {
    let pool = "python -c 'import multiprocessing as m; assert m.Pool(2).map(abs, [-1]) == [1]'";
    let rows = Rows::python().proof(&format!("{pool}; python -m pytest -q tests")).locked();
    let user = rows.sh("id -u");
    succeeds(rows.run(&[], &format!("{pool}; test $(id -u) = {user}; fix")));
}

#[test]
fn what_later_verdicts_rely_on_cannot_be_writable() {
    let mut rows = at_home(Rows::shell(), "mkdir -p .tool .cache/go-build .cache/other .npm tools");
    let tools = rows.root.join("home/tools");
    rows.prepend_path(&tools);
    let rows = rows.locked();
    rows.run(&["--write", "~/.tool", "--home", ".tool"], "fix").exits(2).says("cannot be writable");
    for path in ["~/.cache", "~/.cache/go-build", "~/.npm", "~/tools", "../gitconfig"] {
        rows.run(&["--write", path], "fix").exits(2).says("cannot be writable");
    }
    succeeds(rows.run(&["--write", "~/.cache/other"], "fix"));
}

#[test]
fn cargos_tokens_are_withheld_and_its_other_settings_are_not() {
    let mut rows = at_home(
        Rows::shell(),
        "mkdir -p rust/bin; cd rust; cp /bin/sh bin/cargo; touch VERSION credentials credentials.toml",
    );
    let cargo = rows.root.join("home/rust");
    rows.prepend_path(&cargo.join("bin")).set("CARGO_HOME", &cargo).set("C", &cargo);
    let providers = "[registry]\nglobal-credential-providers = ['cargo:token']\n";
    rows.write(cargo.join("config.toml"), providers);
    let rows = rows.locked();
    let always = format!(
        "{DENIED}; denied cat $C/credentials; denied cat $C/credentials.toml; grep cargo:token ~/.cargo/config.toml; fix"
    );
    succeeds(rows.run(&[], &format!("{always}; cat $C/config.toml")));
    rows.write(
        cargo.join("config.toml"),
        format!("{providers}[registries]\na = {{ token = 'STANDIN' }}"),
    );
    succeeds(rows.run(
        &[],
        &format!("{always}; denied cat $C/config.toml; denied grep STANDIN ~/.cargo/config.toml"),
    ));
}

#[test]
fn a_personal_folder_is_not_taken_for_an_install() {
    let mut rows = at_home(
        Rows::shell(),
        "mkdir -p Documents work/bin work/share; touch Documents/tax work/key work/share/data; cp /bin/sh work/bin/uv",
    );
    let bin = rows.root.join("home/work/bin");
    rows.prepend_path(&bin);
    let rows = rows.locked();
    let look = format!(
        "{DENIED}; fix; cd $OUTSIDE/home; denied cat Documents/tax; denied cat work/key; cat work/share/data"
    );
    rows.write("../home/Documents/agent", format!("#!/bin/bash\n{}", rows.script(&look)));
    rows.sh("chmod +x ../home/Documents/agent");
    succeeds(rows.seal(&["run", "--json", "--", "../home/Documents/agent"]));
}

#[test]
fn an_interpreter_is_given_its_script_and_nothing_beside_it() {
    let rows = Rows::shell().locked().with("mkdir ../agent; touch ../agent/key");
    rows.write("../agent/a.sh", rows.script(&format!(r#"{DENIED}; denied cat "$1"; fix"#)));
    let key = rows.root.join("agent/key");
    let key = key.to_str().unwrap();
    succeeds(rows.seal(&["run", "--json", "--", "bash", "-o", "pipefail", "../agent/a.sh", key]));
    rows.seal(&["run", "--", "sh", "-c", "cat $0", key]).exits(3).says("Permission denied");
}

#[test]
fn a_sentinel_with_another_name_is_warned_of() {
    let rows = Rows::shell().with("touch ../key").policy("sandbox.sentinels = ['$OUTSIDE/key']");
    let rows = rows.locked();
    refuses(&rows, &["--no-confine"], "leave out");
    assert!(!rows.run(&[], "fix").exits(0).stderr.contains("hard link"));
    rows.with("ln ../key ../other").run(&[], "fix").exits(0).says("has another hard link");
}

#[test]
fn a_stray_pyproject_above_the_workspace_is_named_with_the_way_out() {
    let rows = at_home(Rows::python(), "echo '[tool.black]' > pyproject.toml").locked();
    rows.run(&[], "fix").exits(2).says("home/pyproject.toml").says("empty pytest.ini");
    let rows = rows.with("touch pytest.ini; git add pytest.ini; git commit -qm ini").locked();
    succeeds(rows.run(&[], "fix; python -m pytest -q"));
}

#[test]
fn the_agent_is_stopped_in_time_to_hand_in() {
    let rows = Rows::shell().policy("[clock]\nagent = '5m'\ntotal = '2m'").locked();
    rows.run(&[], "cat; fix").exits(0).says("You have 1m 50s").says("for up to 1m 50s");
}

#[test]
fn the_task_can_come_from_a_pipe() {
    let rows = Rows::shell().locked();
    for form in ["echo do it | spike-seal run --task -", "spike-seal run --task <(echo do it)"] {
        rows.try_sh(&rows.repo, &format!("{form} -- sed s/do/did/")).exits(3).says("did it");
    }
}

#[test]
fn closing_a_spike_removes_the_home_copies_of_a_killed_run() {
    let rows = at_home(Rows::shell(), "echo STANDIN > .login").locked();
    rows.write("../agent.sh", rows.script("fix; echo ready; sleep 60"));
    for close in ["spike-seal kill", "spike-seal verify; spike-seal ship"] {
        rows.sh(&format!(
            "rm -f ../out; spike-seal run --home .login -- bash ../agent.sh 2> ../out &
            until grep -qs ready ../out; do kill -0 $!; sleep 0.1; done; kill -9 $!; wait $! || true
            sleep 1; grep -rq STANDIN ../tmp; {close}"
        ));
        assert_eq!(rows.sh("ls ../tmp"), "");
    }
}

#[test]
fn a_blind_agent_is_not_led_to_the_checkout_and_keeps_its_own_variables() {
    let policy = "[proof.env]\nKEY = 'dummy'\nMODE = 'fast'\nA = 'spike_seal/x'\nB = 'tests/rows.sh'\n\
                  [blind]\nrename = { 'tests/rows.sh' = 'tests/main.sh' }";
    let mut rows = Rows::shell().with("echo .venv > .gitignore").policy(policy).locked();
    let repo = rows.repo.clone();
    rows.prepend_path(&repo.join("node_modules/.bin")).set("KEY", "real");
    succeeds(rows.run(
        &[],
        &format!(
            r#"{DENIED}; test "$KEY $MODE $A$B" = 'real fast '; env | denied grep "$REPO"
            denied grep -r "$REPO" "${{TASK_FILE%/*}}"; fix"#
        ),
    ));
    rows.write(".venv/pyvenv.cfg", "").write(".venv/bin/activate", "");
    rows.write(".venv/lib/python3/site-packages/rows.pth", repo.join("src").to_str().unwrap());
    rows.prepend_path(&repo.join(".venv/bin"));
    succeeds(
        rows.run(&[], r#"[[ $PATH = *.venv/bin:* ]]; test -f "${PYTHONPATH%%:*}/places"; fix"#),
    );
}

/// Makes the kernel seem to report ABI 6, and to refuse rules with a scope, or all rules.
const PARTIAL_LANDLOCK: &str = r"
#define _GNU_SOURCE
#include <dlfcn.h>
#include <errno.h>
#include <stdlib.h>
#include <sys/syscall.h>
long syscall(long call, long a, long b, long c, long d, long e, long f) {
    static long (*real)(long, ...);
    if (!real) real = dlsym(RTLD_NEXT, NAME);
    if (call == SYS_landlock_create_ruleset && c == 1) return 6;
    if (call == SYS_landlock_create_ruleset && (getenv(ALL) || (b >= 24 && ((long *)a)[2]))) {
        errno = EINVAL;
        return -1;
    }
    return real(call, a, b, c, d, e, f);
}";

#[test]
fn a_kernel_that_lacks_part_of_its_abi_is_used_at_the_one_below() {
    let mut rows = Rows::shell().locked();
    rows.write("../partial.c", PARTIAL_LANDLOCK);
    rows.sh(r#"cc -shared -fPIC -DNAME='"syscall"' -DALL='"REFUSE_ALL"' -o ../partial.so ../partial.c -ldl"#);
    let shim = rows.root.join("partial.so");
    rows.set("LD_PRELOAD", shim);
    let verdict = rows.run(&[], "fix; if cat $REPO/README.md; then exit 1; fi").exits(0).json();
    assert!(verdict["sandbox"]["landlock_abi"].as_u64().unwrap() <= 5);
    assert_eq!(verdict["agent"]["exit_code"], 0);
    rows.set("REFUSE_ALL", "1");
    rows.run(&[], "fix").exits(2).says("reports Landlock ABI 6").says("--no-confine");
}

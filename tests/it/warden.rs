//! A command starts only if its warden can stop all that it starts.
#![cfg(target_os = "linux")]

use std::path::Path;

use crate::support::{BINARY, Ran, Rows, seccomp};

/// A spike with an honest fix. Its proof first runs `script`, with `$OUTSIDE` set.
fn fixed(script: &str) -> Rows {
    let rows = Rows::shell();
    let proof = format!("OUTSIDE='{}'; {script}; sh tests/rows.sh", rows.root.display());
    let rows = rows.proof(&proof).locked();
    rows.work(&rows.open(), "fix; rm $OUTSIDE/mark");
    rows
}

#[test]
fn a_refused_system_call_stops_the_start_and_is_named() {
    let rows = fixed("touch $OUTSIDE/mark");
    let first = |value: libc::c_int| Some((0, value as u32));
    for (call, only, step) in [
        (libc::SYS_prctl, first(libc::PR_SET_CHILD_SUBREAPER), "become a subreaper"),
        (libc::SYS_prctl, first(libc::PR_SET_PDEATHSIG), "set a parent-death signal"),
        (libc::SYS_setsid, None, "start a process group or session"),
        (libc::SYS_pselect6, None, "wait on a pipe"),
        (libc::SYS_kill, None, "send signals"),
    ] {
        let mut verify = rows.command(BINARY, &rows.repo);
        Ran::of(seccomp::refuse(verify.arg("verify"), call, only))
            .exits(2)
            .says(step)
            .says("Function not implemented");
        assert!(!rows.root.join("mark").exists(), "the proof ran, though it could not {step}");
    }
    rows.seal(&["verify"]).exits(0);
    assert!(rows.root.join("mark").exists());
}

#[test]
fn an_old_kernel_leaks_no_descriptor_and_no_process() {
    let rows = fixed("test ! -e /proc/$$/fd/1500; setsid sleep 600 & echo $! >$OUTSIDE/mark");
    // With the low descriptors taken, the warden's own pipes are high ones too.
    let script = "ulimit -n 2048; for fd in {3..1500}; do eval \"exec $fd</dev/null\"; done
        exec timeout 60 spike-seal verify";
    let mut verify = rows.command("bash", &rows.repo);
    Ran::of(seccomp::refuse(verify.args(["-ec", script]), libc::SYS_close_range, None)).exits(0);
    assert!(!Path::new("/proc").join(rows.read("../mark").trim()).exists());
}

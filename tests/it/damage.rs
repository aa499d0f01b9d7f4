//! A store in which one file is empty or cut short, and a repository that has moved.

use std::collections::BTreeMap;
use std::path::PathBuf;

use crate::support::{Ran, Rows};

/// A store with every kind of file: a closed spike, and two open ones that have passed.
struct Busy {
    rows: Rows,
    /// The spike whose own files are damaged, and its workspace.
    victim: (String, PathBuf),
    bystander: PathBuf,
    closed: String,
}

impl Busy {
    fn new() -> Self {
        let rows = Rows::shell()
            .with("printf 'lib\\nout\\n' > .gitignore; mkdir lib; echo lent > lib/x; for n in $(seq 40); do echo $n > src/$n; done")
            .policy("[setup]\nborrow = ['lib']\n[proof]\nrepeat = 1")
            .proof("git log -1 >/dev/null; git status >/dev/null; grep -q lent lib/x; test -e out || echo built > out; grep -q built out; sh tests/rows.sh")
            .locked();
        let id = |ran: Ran| ran.json()["spike"].as_str().unwrap().to_owned();
        let closed =
            id(rows.attempt("echo '# no' >> src/rows.sh; spike-seal verify || true").exits(1));
        rows.sh("echo later > $(echo $SPIKE_SEAL_HOME/work/*)/notes; spike-seal kill");
        let victim = id(rows.run(&[], "fix; echo '# victim' >> src/rows.sh; echo said").exits(0));
        rows.seal(&["verify", "--sign", &rows.key("dev")]).exits(0);
        let bystander = rows.open();
        rows.work(&bystander, "fix; spike-seal verify");
        let workspace = rows.root.join(format!("state/work/repo-{victim}"));
        rows.sh("cd ..; cp -a repo repo.saved; cp -a state state.saved");
        Self { rows, victim: (victim, workspace), bystander, closed }
    }

    /// One file of each kind, less the bystander's own.
    fn kinds(&self) -> BTreeMap<String, String> {
        let own = self.bystander.to_str().unwrap().rsplit('-').next().unwrap();
        let listed = self.rows.sh(&format!(
            "cd $SPIKE_SEAL_HOME; find repos workspaces -type f -size +0 ! -path '*/{own}*' ! -path '*/tree/*/*' ! -path '*/evidence/{}*' | sort",
            self.closed
        ));
        let kind = |path: &str| {
            let names = path
                .split(['/', '-', '.'])
                .filter(|name| !name.bytes().all(|it| it.is_ascii_hexdigit()));
            names.collect::<Vec<_>>().join(" ")
        };
        listed.lines().map(|path| (kind(path), path.to_owned())).collect()
    }

    /// Runs a command for the victim. If that is refused, follows the hint and tries again.
    /// Says whether the victim is still open.
    fn follow(&self, command: &str) -> bool {
        let (rows, (id, workspace)) = (&self.rows, &self.victim);
        let ran = rows.try_sh(workspace, &format!("spike-seal {command} --json -q"));
        if ran.code == Some(0) {
            return true;
        }
        let refusal = ran.exits(2).json();
        let hint = refusal["hint"].as_str().unwrap_or_else(|| panic!("{command}: {refusal}"));
        let (_, way_out) =
            hint.split_once("spike-seal ").unwrap_or_else(|| panic!("{command}: {refusal}"));
        let way_out = way_out.split('`').next().unwrap().replace("KEY", "$OUTSIDE/dev");
        rows.work(workspace, &format!("spike-seal {way_out}"));
        if way_out == format!("kill --purge --id {id}") {
            return false;
        }
        rows.work(workspace, &format!("spike-seal {command}"));
        true
    }
}

/// Damages each kind of file in turn. The victim is then purged at once, or else worked on.
fn each_kind_mends(size: &str, purge: bool) {
    let busy = Busy::new();
    let (rows, kinds) = (&busy.rows, busy.kinds());
    for wanted in [
        "record json",
        "snapshot",
        "verdict json",
        "attestation",
        "pack idx",
        "shallow",
        "kept",
        "lent",
    ] {
        assert!(kinds.keys().any(|kind| kind.contains(wanted)), "no {wanted} in {kinds:#?}");
    }
    for file in kinds.values() {
        eprintln!("damaging {file}");
        rows.sh(&format!(
            "cd ..; rm -rf repo state; cp -a repo.saved repo; cp -a state.saved state; cd repo
            f=$SPIKE_SEAL_HOME/{file}; chmod u+w $f; length=$(wc -c < $f); truncate -s $(({size})) $f"
        ));
        if purge {
            rows.seal(&["kill", "--purge", "--id", &busy.victim.0]).exits(0);
        }
        rows.sh("spike-seal log; spike-seal status");
        if !purge
            && busy.follow("bundle -o $OUTSIDE/b.tar.gz")
            && busy.follow("show")
            && busy.follow("ship")
        {
            rows.sh(
                "grep -q victim src/rows.sh; git fsck --no-dangling; git reset -q --hard HEAD~",
            );
        }
        assert!(!busy.victim.1.exists());
        rows.work(&busy.bystander, "spike-seal verify; spike-seal ship");
        rows.sh(&format!("spike-seal kill --purge --id {}; sh tests/rows.sh", busy.closed));
        assert_eq!(
            rows.seal(&["status", "--json"]).exits(0).json()["spikes"],
            serde_json::json!([])
        );
    }
}

#[test]
fn each_kind_of_stored_file_can_be_empty() {
    each_kind_mends("0", false);
}

#[test]
fn each_kind_of_stored_file_can_be_cut_short() {
    each_kind_mends("length / 2", false);
}

#[test]
fn a_purge_works_whatever_is_cut_short() {
    each_kind_mends("length / 3", true);
}

#[test]
fn no_empty_object_gives_a_wrong_verdict() {
    let busy = Busy::new();
    let loose = busy.rows.sh("ls $SPIKE_SEAL_HOME/repos/*/git-*/objects/??/*");
    for file in loose.lines() {
        busy.rows.sh(&format!("rm -f {file}; : > {file}"));
        busy.rows.verify(&busy.victim.1).exits(0);
    }
}

#[test]
fn a_damaged_room_gives_no_wrong_verdict() {
    let busy = Busy::new();
    let rooms = busy.kinds().into_values().filter(|file| file.contains("/rooms/"));
    for file in rooms {
        busy.rows.sh(&format!(
            "f=$SPIKE_SEAL_HOME/{file}; test ! -e $f || {{ chmod u+w $f; truncate -s 3 $f; }}"
        ));
        busy.rows.verify(&busy.victim.1).exits(0);
    }
}

#[test]
fn a_lost_snapshot_hides_no_change_and_invents_none() {
    let policy = "[blind]\nrename = { 'tests/rows.sh' = 'tests/main.sh' }";
    for rows in [Rows::shell(), Rows::shell().policy(policy)] {
        let rows = rows.locked();
        let workspace = rows.open();
        rows.work(&workspace, "fix; truncate -s 9 $SPIKE_SEAL_HOME/repos/*/spikes/*/snapshot");
        assert_eq!(rows.verify(&workspace).exits(0).json()["changes"].as_array().unwrap().len(), 1);
        rows.work(&workspace, "rm tests/*");
        rows.verify(&workspace).exits(1).finds("frozen_changed");
    }
}

#[test]
fn a_lost_verdict_may_have_been_a_fail_so_the_pass_before_it_waits() {
    let rows = Rows::shell().locked();
    rows.attempt("fix; spike-seal verify").exits(0);
    rows.sh(": > $(echo $SPIKE_SEAL_HOME/repos/*/evidence/*-2)/verdict.json");
    rows.seal(&["log"]).exits(0).says("-2 is lost").says("PASS");
    rows.seal(&["ship"]).exits(2).says("judge it again");
    rows.sh("spike-seal verify; spike-seal ship");
}

#[test]
fn a_moved_repository_finds_its_store_and_a_copy_does_not() {
    let mut rows = Rows::shell().locked();
    let workspace = rows.open();
    rows.work(&workspace, "fix; spike-seal verify");
    rows.sh("cp -a . ../copy; mkdir ../far; cp -a . ../far/moved");
    rows.seal(&["-C", "../copy", "log"]).exits(0).says("No verdict");
    rows.sh("spike-seal -C ../far/moved doctor");
    rows.sh("cd ..; rm -rf repo; git init -q repo");
    rows.repo = rows.root.join("far/moved");
    rows.seal(&["log"]).exits(0).says("PASS");
    rows.work(&workspace, "git status; spike-seal verify; spike-seal ship");
    assert_eq!(rows.sh("sh tests/rows.sh; git worktree list | wc -l"), "1");
    rows.seal(&["-C", "../../repo", "log"]).exits(0).says("No verdict");
}

#[test]
fn a_clone_at_the_old_path_keeps_its_own_spikes() {
    let rows = Rows::shell().locked();
    let first = rows.open();
    rows.sh("cd ..; mv repo old; git clone -q old repo");
    let second = rows.open();
    rows.seal(&["-C", "../old", "status"]).exits(0);
    for (workspace, mark) in [(first, "old"), (second, "repo")] {
        rows.work(&workspace, &format!("fix; echo '# {mark}' >> src/rows.sh; spike-seal verify"));
        rows.sh(&format!("cd ../{mark}; spike-seal ship; grep -q '# {mark}' src/rows.sh"));
    }
}

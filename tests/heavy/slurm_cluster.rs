//! A Slurm cluster of one node, with its own munge key. It needs a private network.

use std::process::{Child, Stdio};
use std::time::{Duration, Instant};

use crate::support::Scene;

/// Arrays may have this many tasks, and the node runs as many at once.
pub const SIZE: usize = 3;

pub struct Cluster(Vec<Child>);

impl Cluster {
    /// Starts the daemons, and points the scene's Slurm commands at them.
    pub fn start(scene: &mut Scene) -> Self {
        let dir = scene.root.join("cluster");
        let (user, host) = (scene.sh("id -un"), scene.sh("uname -n | cut -d. -f1"));
        let at = dir.display();
        let config = format!(
            "ClusterName=test
SlurmctldHost={host}(127.0.0.1)
SlurmUser={user}
SlurmdUser={user}
AuthInfo=socket={at}/munge.socket
StateSaveLocation={at}/state
SlurmdSpoolDir={at}/spool
SlurmctldPidFile={at}/slurmctld.pid
SlurmdPidFile={at}/slurmd.pid
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
MpiDefault=none
MailProg=/bin/true
CommunicationParameters=NoCtldInAddrAny,NoInAddrAny
SelectType=select/cons_tres
SelectTypeParameters=CR_CPU
SchedulerParameters=batch_sched_delay=0,sched_interval=1
SlurmdParameters=config_overrides
MaxArraySize={SIZE}
NodeName={host} NodeAddr=127.0.0.1 CPUs={SIZE}
PartitionName=main Nodes=ALL Default=YES State=UP
PartitionName=other Nodes=ALL State=UP
"
        );
        scene.write(dir.join("slurm.conf"), config);
        scene.set("SLURM_CONF", dir.join("slurm.conf"));
        // With no address but 127.0.0.1, the resolver refuses to give any.
        scene.sh("ip address add 127.0.0.2/8 dev lo; cd ../cluster; mkdir state spool
            head -c 128 /dev/urandom >munge.key; chmod 600 munge.key");
        let daemon = |command: &str| {
            let log =
                std::fs::File::options().create(true).append(true).open(dir.join("log")).unwrap();
            let mut shell = scene.command("sh", &dir);
            shell.args(["-c", &format!("exec {command}")]).stdout(Stdio::null()).stderr(log);
            shell.spawn().unwrap()
        };
        let mut cluster = Self(vec![daemon(
            "munged --foreground --force --socket=$PWD/munge.socket --key-file=$PWD/munge.key \
             --pid-file=$PWD/munge.pid --seed-file=$PWD/munge.seed",
        )]);
        until(scene, "test -S ../cluster/munge.socket");
        cluster.0.extend([daemon("slurmctld -D"), daemon("slurmd -D")]);
        until(scene, "sinfo --noheader --format=%t | grep -qx idle");
        cluster
    }
}

impl Drop for Cluster {
    fn drop(&mut self) {
        for daemon in self.0.iter_mut().rev() {
            let pid = rustix::process::Pid::from_child(daemon);
            _ = rustix::process::kill_process(pid, rustix::process::Signal::TERM);
            _ = daemon.wait();
        }
    }
}

/// Waits until a script succeeds.
#[track_caller]
pub fn until(scene: &Scene, script: &str) {
    let give_up = Instant::now() + Duration::from_secs(120);
    while scene.try_sh(&scene.repo, script).code != Some(0) {
        assert!(Instant::now() < give_up, "never: {script}\n{}", scene.read("../cluster/log"));
        std::thread::sleep(Duration::from_millis(200));
    }
}

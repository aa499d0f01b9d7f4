//! Runs a test in a network namespace of its own, where only loopback exists.

use std::process::Command;

use crate::support::Ran;

const INSIDE: &str = "HEAVY_TEST_IN_NAMESPACE";

/// Put before a command, it runs that as on a host that allows no further namespace.
pub const WITHOUT_NAMESPACES: &str = "unshare --map-root-user sh -ec \
    'for kind in user mnt net; do echo 0 > /proc/sys/user/max_${kind}_namespaces; done; exec \"$@\"' -";

/// Starts the calling test again under `unshare`, where it runs `body`. A new process is needed
/// because one with threads cannot enter the user namespace that an ordinary user needs for this.
pub fn with_private_network(body: impl FnOnce()) {
    if std::env::var_os(INSIDE).is_some() {
        Ran::of(Command::new("ip").args(["link", "set", "lo", "up"])).exits(0);
        return body();
    }
    let mut unshare = Command::new("unshare");
    if !rustix::process::geteuid().is_root() {
        unshare.args(["--map-current-user", "--keep-caps"]);
    }
    unshare.arg("--net").arg(std::env::current_exe().unwrap()).env(INSIDE, "1");
    let test = std::thread::current();
    Ran::of(unshare.args(["--exact", test.name().unwrap()])).exits(0).says(" 1 passed;");
}

//! The Linux side of confinement.

use std::io;
use std::os::fd::{AsRawFd, OwnedFd, RawFd};

use landlock::{
    ABI, Access as _, AccessFs, AccessNet, BitFlags, CompatLevel, Compatible, NetPort, PathBeneath,
    Ruleset, RulesetAttr, RulesetCreatedAttr, Scope, make_bitflags,
};
use rustix::fs::{FileType, Mode, OFlags};
use rustix::thread::{CapabilitySet, CapabilitySets, set_capabilities, set_no_new_privs};

use super::{Access, Grant};
use crate::error::Context;
pub use crate::process::barrier::Barrier;
pub use crate::process::leak_probe::open_ways;
use crate::process::shm::Mounter;
use crate::{Error, Result};

/// Returns the version of Landlock that this kernel has.
pub fn abi() -> io::Result<u32> {
    const VERSION: libc::c_uint = 1;
    // SAFETY: with no attributes and this flag, the call only reports a number.
    let abi = unsafe { libc::syscall(libc::SYS_landlock_create_ruleset, 0usize, 0usize, VERSION) };
    u32::try_from(abi).map_err(|_| io::Error::last_os_error())
}

/// Builds rules that refuse all that this ABI can refuse, except what is granted.
///
/// With `only_port`, TCP is refused too, but for connections to that port.
pub fn ruleset(abi: u32, grants: &[Grant], only_port: Option<u16>) -> Result<OwnedFd> {
    const FAILED: &str = "cannot build the Landlock rules";
    let abi = ABI::from(abi as i32);
    let strict = Ruleset::default().set_compatibility(CompatLevel::HardRequirement);
    let mut rules = strict.handle_access(AccessFs::from_all(abi)).context(FAILED)?;
    if only_port.is_some() {
        rules = rules.handle_access(AccessNet::from_all(abi)).context(FAILED)?;
    }
    if !Scope::from_all(abi).is_empty() {
        rules = rules.scope(Scope::from_all(abi)).context(FAILED)?;
    }
    let mut rules = rules.create().context(FAILED)?;
    if let Some(port) = only_port {
        rules = rules.add_rule(NetPort::new(port, AccessNet::ConnectTcp)).context(FAILED)?;
    }
    for Grant { path, access } in grants {
        let opened = rustix::fs::open(path, OFlags::PATH | OFlags::CLOEXEC, Mode::empty());
        let fd = opened.cannot("grant access to", path)?;
        let mode = rustix::fs::fstat(&fd).cannot("grant access to", path)?.st_mode;
        let possible = match FileType::from_raw_mode(mode) {
            FileType::Directory => AccessFs::from_all(abi),
            _ => AccessFs::from_file(abi),
        };
        let rule = PathBeneath::new(fd, rights(*access, abi) & possible);
        rules = rules.add_rule(rule).cannot("grant access to", path)?;
    }
    Option::<OwnedFd>::from(rules).ok_or_else(|| Error::new(FAILED))
}

fn rights(access: Access, abi: ABI) -> BitFlags<AccessFs> {
    let write = AccessFs::from_all(abi) & !make_bitflags!(AccessFs::{MakeChar | MakeBlock});
    match access {
        Access::Read => AccessFs::from_read(abi),
        Access::Write => write,
        Access::WriteOnly => write & !(AccessFs::from_read(abi) | AccessFs::Refer),
        Access::Unlisted => {
            make_bitflags!(AccessFs::{ReadFile | WriteFile | Truncate | MakeReg | RemoveFile})
        }
        Access::Device => make_bitflags!(AccessFs::{ReadFile | WriteFile | Truncate | IoctlDev}),
    }
}

/// A private `/dev/shm` for each child, and the Landlock rights that the child has there.
#[derive(Clone, Copy)]
pub struct OwnShm {
    mounter: &'static Mounter,
    rights: u64,
}

impl OwnShm {
    /// Returns `None` where the host cannot give one.
    pub fn new(abi: u32) -> io::Result<Option<Self>> {
        let rights = rights(Access::Write, ABI::from(abi as i32)).bits();
        Ok(Mounter::on_this_host()?.map(|mounter| Self { mounter, rights }))
    }

    /// Mounts it for the calling process, and adds a rule for it to `ruleset`. Other children
    /// share that ruleset, but gain nothing, since they cannot reach this mount.
    pub fn mount(self, ruleset: RawFd) -> io::Result<()> {
        const PATH_BENEATH: libc::c_int = 1;
        #[repr(C, packed)]
        struct Rule(u64, RawFd);
        let folder = self.mounter.mount()?;
        let rule = Rule(self.rights, folder.as_raw_fd());
        // SAFETY: `rule` has the kernel's layout, and outlives the call.
        match unsafe {
            libc::syscall(libc::SYS_landlock_add_rule, ruleset, PATH_BENEATH, &raw const rule, 0)
        } {
            0 => Ok(()),
            _ => Err(io::Error::last_os_error()),
        }
    }
}

/// Drops all capabilities and puts the calling thread under `ruleset`. Async-signal-safe.
pub fn enter(ruleset: RawFd) -> io::Result<()> {
    // With no new privileges, `exec` cannot give root its capabilities back.
    set_no_new_privs(true)?;
    let none = CapabilitySet::empty();
    set_capabilities(None, CapabilitySets { effective: none, permitted: none, inheritable: none })?;
    // SAFETY: the call reads nothing but its two numbers.
    match unsafe { libc::syscall(libc::SYS_landlock_restrict_self, ruleset, 0) } {
        0 => Ok(()),
        _ => Err(io::Error::last_os_error()),
    }
}

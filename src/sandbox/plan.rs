//! What a confined agent, and the proof of its work, are given.

use std::collections::BTreeSet;
use std::ffi::OsStr;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::given::{ExtraPaths, absent, borrowed_source, expand, in_home, named_here, user_home};
use super::programs::named_programs;
use super::settings;
use super::toolchains::{Toolchain, Toolchains, existing};
use crate::envelope::{Exam, NetworkMode};
use crate::process::confine::{self, Access, Confinement, Grant, Reach};
use crate::process::{self, Door, Env};
use crate::rules::Confined;
use crate::{Error, RepoPath, Result, files, runners};

/// Variables that name certificates, without which a setup cannot download anything.
pub const CERTIFICATES: &[&str] = &[
    "SSL_CERT_FILE",
    "SSL_CERT_DIR",
    "NIX_SSL_CERT_FILE",
    "CURL_CA_BUNDLE",
    "REQUESTS_CA_BUNDLE",
    "PIP_CERT",
    "NODE_EXTRA_CA_CERTS",
];

const SYSTEM: &[&str] = &[
    "/usr",
    "/bin",
    "/sbin",
    "/lib",
    "/lib32",
    "/lib64",
    "/etc",
    "/proc",
    "/nix/store",
    "/etc/resolv.conf",
    "/etc/localtime",
    "/var/lib/ca-certificates",
    "/sys/devices/system/cpu",
    "/sys/fs/cgroup",
    "/sys/kernel/mm/transparent_hugepage",
];
const DEVICES: &[&str] = &[
    "/dev/null",
    "/dev/zero",
    "/dev/full",
    "/dev/random",
    "/dev/urandom",
    "/dev/tty",
    "/dev/ptmx",
    "/dev/pts",
];
/// Root owns these, and so could read them even with no capabilities.
const ROOTS_SECRETS: &[&str] = &[
    "/etc/shadow",
    "/etc/shadow-",
    "/etc/gshadow",
    "/etc/gshadow-",
    "/etc/ssl/private",
    "/etc/munge",
    "/etc/wireguard",
];

/// Where a sandbox is being set up.
pub struct SandboxSite<'a> {
    /// The original checkout, which lends the borrowed paths.
    pub checkout: Option<&'a Path>,
    /// Checkouts, git folders and the store: never given, even where they lie in a folder that is.
    pub protected: Vec<PathBuf>,
    /// Whether an agent has had the writable paths, so that the proof must not read them.
    pub after_agent: bool,
}

/// The paths that a confined agent or proof may use.
pub struct Sandbox {
    host: Toolchains,
    pub toolchains: Vec<Toolchain>,
    pub system: BTreeSet<PathBuf>,
    pub borrowed: BTreeSet<PathBuf>,
    /// The same, as the policy names them.
    pub(crate) lent: Vec<RepoPath>,
    /// The user's own additions.
    pub given: Confined,
    /// The policy's paths, before their links were followed.
    typed: Vec<PathBuf>,
    protected: Vec<PathBuf>,
    after_agent: bool,
}

impl Sandbox {
    /// Works out what a run of `exam` is given or, without one, what any run would be.
    pub fn plan(exam: Option<&Exam>, extra: &ExtraPaths, site: SandboxSite<'_>) -> Result<Self> {
        let host = Toolchains::on_this_host(&site.protected);
        let policy = exam.map(|exam| &exam.policy.sandbox);
        let given = |typed: Option<&Vec<String>>, extra: &[PathBuf], key| -> Result<Vec<PathBuf>> {
            let paths = typed
                .into_iter()
                .flatten()
                .map(|text| expand(text, site.checkout))
                .chain(extra.iter().cloned());
            paths.map(|path| path.canonicalize().map_err(|_| absent(&path, key))).collect()
        };
        let home = policy
            .iter()
            .flat_map(|policy| &policy.home)
            .map(PathBuf::from)
            .chain(extra.home.iter().cloned());
        let given = Confined {
            landlock_abi: confine::abi()?,
            network: policy.is_none_or(|policy| policy.network),
            read: given(policy.map(|policy| &policy.read), &extra.read, "read")?,
            write: given(policy.map(|policy| &policy.write), &extra.write, "write")?,
            home: home.map(|path| in_home(&path)).collect::<Result<_>>()?,
        };
        let lent = exam
            .iter()
            .flat_map(|exam| &exam.policy.setup.borrow)
            .map(|path| borrowed_source(site.checkout, path));
        let lent: Vec<PathBuf> = lent.collect::<Result<_>>()?;
        let mut toolchains = host.found();
        let named = exam.map(named_programs).into_iter().flatten().filter_map(process::on_path);
        let needed = named
            .flat_map(|program| host.install_of(&program))
            .chain(lent.iter().flat_map(|path| host.virtual_environment(path)));
        toolchains.push(Toolchain { name: "the proof", paths: existing(needed) });
        let certificates = CERTIFICATES.iter().filter_map(std::env::var_os).map(PathBuf::from);
        let locales = std::env::var_os("LOCPATH").unwrap_or_default();
        let locales = std::env::split_paths(&locales).filter(|folder| folder.is_absolute());
        let system = existing(SYSTEM.iter().map(PathBuf::from).chain(certificates).chain(locales));
        for toolchain in &mut toolchains {
            toolchain.paths.retain(|path| {
                path != Path::new("/") && !system.iter().any(|outer| path.starts_with(outer))
                    || site.protected.iter().any(|inner| path.starts_with(inner))
            });
        }
        let typed = policy.iter().flat_map(|policy| policy.read.iter().chain(&policy.write));
        let sandbox = Self {
            host,
            toolchains,
            system,
            borrowed: existing(lent),
            lent: exam.map(|exam| exam.policy.setup.borrow.clone()).unwrap_or_default(),
            given,
            typed: typed.map(|text| expand(text, site.checkout)).collect(),
            protected: site.protected,
            after_agent: site.after_agent,
        };
        sandbox.refuse_writable_toolchain().map(|()| sandbox)
    }

    /// The same with the network closed, unless `mode` leaves it open.
    pub(crate) fn narrowed(mut self, mode: NetworkMode) -> Self {
        self.given.network &= mode == NetworkMode::Open;
        self
    }

    /// The way out for a proof or setup that may have failed for want of the network.
    pub(crate) fn explain_network(&self) -> Option<String> {
        if self.given.network {
            return None;
        }
        let reach = match confine::has_namespaces() {
            Ok(true) => "only a loopback of their own",
            _ => "no socket at all, since this host allows no namespace",
        };
        Some(format!(
            "the network setting gives the setup and the proof {reach}; if they download, `borrow` what they need under [setup], or leave the network open. They also cannot rename a file from one granted folder into another"
        ))
    }

    fn trusted(&self) -> impl Iterator<Item = &PathBuf> {
        self.system
            .iter()
            .chain(self.toolchains.iter().flat_map(|toolchain| &toolchain.paths))
            .chain(&self.borrowed)
    }

    /// Refuses a writable path that overlaps anything that a proof runs or trusts, now or later.
    fn refuse_writable_toolchain(&self) -> Result<()> {
        if self.given.write.is_empty() {
            return Ok(());
        }
        // The proof's home is filled afresh, after the agent has run.
        let copied = self.given.home.iter().map(|inner| files::resolve(&user_home().join(inner)));
        let relied_on: Vec<PathBuf> = copied.chain(settings::relied_on(&user_home())).collect();
        for writable in &self.given.write {
            if let Some(trusted) = self
                .trusted()
                .chain(&self.protected)
                .chain(&relied_on)
                .find(|path| path.starts_with(writable) || writable.starts_with(path))
            {
                return Err(Error::new(format!(
                    "{} cannot be writable: it overlaps {}, which verdicts rely on",
                    writable.display(),
                    trusted.display()
                ))
                .hint(
                    "take it out of `write`: give it with `read`, or as a private copy with `home`",
                ));
            }
        }
        Ok(())
    }

    /// The given path that holds `path`, for saying why it is readable.
    pub fn giver_of(&self, path: &Path) -> Option<&PathBuf> {
        self.given
            .read
            .iter()
            .chain(&self.given.write)
            .chain(self.trusted())
            .find(|given| path.starts_with(given))
    }

    /// What the agent's program needs in order to run.
    pub fn install_of(&self, program: &Path) -> BTreeSet<PathBuf> {
        existing(self.host.install_of_agent(program))
    }

    /// Fills a private home, and points `env` at it and at a private temporary folder.
    pub fn furnish(&self, home: &Path, tmp: &Path, env: &mut Env) -> Result<()> {
        files::make_dir(tmp)?;
        files::write(
            &home.join(".gitconfig"),
            "[user]\n\tname = Developer\n\temail = developer@localhost\n[init]\n\tdefaultBranch = main\n",
        )?;
        for inner in &self.given.home {
            files::copy(&files::resolve(&user_home().join(inner)), &home.join(inner))?;
        }
        env.retain(|name, _| {
            !name.as_encoded_bytes().starts_with(b"XDG_")
                || name.as_encoded_bytes().ends_with(b"_DIRS")
        });
        env.insert("HOME".into(), home.into());
        env.insert("TMPDIR".into(), tmp.into());
        ["TMP", "TEMP"].iter().for_each(|name| _ = env.remove(OsStr::new(name)));
        self.host.furnish(home, tmp, env)
    }

    /// The agent's rules: `own` is writable and `shown` is readable, beside what every run is given.
    pub fn for_agent(
        &self,
        own: &[&Path],
        shown: &[&Path],
        program: &BTreeSet<PathBuf>,
    ) -> Result<Confinement> {
        self.for_agent_with(own, shown, program, None)
    }

    /// The same for an agent that may have a relay behind `door`.
    pub(crate) fn for_agent_with(
        &self,
        own: &[&Path],
        shown: &[&Path],
        program: &BTreeSet<PathBuf>,
        door: Option<&Arc<Door>>,
    ) -> Result<Confinement> {
        self.reaching(door, |reach| self.build(own, shown, program, Access::Write, reach))
    }

    /// The same for a proof, which cannot read what an agent may have left in a writable path.
    pub fn for_proof(&self, own: &[&Path], shown: &[&Path]) -> Result<Confinement> {
        self.reaching(None, |reach| self.for_proof_with(own, shown, reach))
    }

    /// The same with this `reach`, whatever the network is set to. Closing it takes milliseconds,
    /// which a probe of the files can do without.
    pub(crate) fn for_proof_with(
        &self,
        own: &[&Path],
        shown: &[&Path],
        reach: Reach<'_>,
    ) -> Result<Confinement> {
        let shared = if self.after_agent { Access::WriteOnly } else { Access::Write };
        self.build(own, shown, &BTreeSet::new(), shared, reach)
    }

    /// Calls `build` with what the network setting lets a child reach.
    fn reaching<T>(&self, door: Option<&Arc<Door>>, build: impl FnOnce(Reach<'_>) -> T) -> T {
        let named = (!self.given.network).then(|| [self.typed.clone(), named_here()].concat());
        build(named.as_ref().map_or(Reach::All, |named| Reach::Nothing { door, named }))
    }

    fn build(
        &self,
        own: &[&Path],
        shown: &[&Path],
        program: &BTreeSet<PathBuf>,
        shared: Access,
        reach: Reach<'_>,
    ) -> Result<Confinement> {
        let mut holes = [self.protected.clone(), settings::credentials(&user_home())].concat();
        if rustix::process::geteuid().is_root() {
            let host_keys = files::list(Path::new("/etc/ssh"))?
                .into_iter()
                .filter(|file| file.as_os_str().as_encoded_bytes().ends_with(b"_key"));
            holes.extend(
                ROOTS_SECRETS
                    .iter()
                    .map(PathBuf::from)
                    .filter(|path| path.exists())
                    .chain(host_keys),
            );
        }
        let inherited = own.iter().take(1).flat_map(|root| config_above(root));
        let mut readable: Vec<PathBuf> =
            inherited.chain(shown.iter().map(|&path| path.to_owned())).collect();
        for path in self.trusted().chain(program) {
            around(path, &holes, &mut readable)?;
        }
        // What the user asked for is given whole; the probe refuses it if that is too much.
        let unread = if shared == Access::WriteOnly { &self.given.write[..] } else { &[] };
        for path in self
            .given
            .read
            .iter()
            .filter(|path| !unread.iter().any(|writable| path.starts_with(writable)))
        {
            around(path, unread, &mut readable)?;
        }
        let groups: [(Vec<PathBuf>, Access); 4] = [
            (readable, Access::Read),
            (own.iter().map(|&path| path.to_owned()).collect(), Access::Write),
            (self.given.write.clone(), shared),
            (
                DEVICES.iter().map(PathBuf::from).filter(|path| path.exists()).collect(),
                Access::Device,
            ),
        ];
        let grants = groups
            .into_iter()
            .flat_map(|(paths, access)| paths.into_iter().map(move |path| Grant { path, access }));
        let shm = files::resolve(confine::SHM.as_ref());
        let may_share = !holes.iter().any(|hole| hole.starts_with(&shm));
        Confinement::reaching(&grants.collect::<Vec<_>>(), reach, may_share)
    }
}

/// The config files above `root` that tools will try to read.
fn config_above(root: &Path) -> impl Iterator<Item = PathBuf> {
    let above = root.ancestors().skip(1);
    above
        .flat_map(|folder| runners::files::inherited_config().map(|name| folder.join(name)))
        .filter(|file| file.is_file() && !file.is_symlink())
}

/// The way out, where `log` shows that a file above `root` led a tool out of the sandbox.
pub fn explain_denial(root: &Path, log: &str) -> Option<String> {
    let elsewhere = "or set SPIKE_SEAL_HOME to a folder that is not below it";
    if let Some(way_out) =
        config_above(root).find_map(|file| runners::setup::explain_denial(&file, log))
    {
        return Some(format!("{way_out}, {elsewhere}"));
    }
    let cargo =
        root.ancestors().filter_map(|folder| settings::CargoConfig::of(&folder.join(".cargo")));
    let mut withheld = cargo.filter(|config| config.has_tokens).map(|config| config.file);
    withheld.find(|file| log.contains(&*file.to_string_lossy())).map(|file| {
        format!(
            "cargo reads {}, which is withheld for its tokens: move them to credentials.toml, {elsewhere}",
            file.display()
        )
    })
}

/// Adds `path` less the `holes` in it. Landlock has no deny rule, so that takes a rule for each sibling.
fn around(path: &Path, holes: &[PathBuf], out: &mut Vec<PathBuf>) -> Result<()> {
    if !holes.iter().any(|hole| hole.starts_with(path)) {
        out.push(path.to_owned());
    } else if !holes.iter().any(|hole| hole == path) {
        files::list(path)?
            .iter()
            .filter(|child| !child.is_symlink())
            .try_for_each(|child| around(child, holes, out))?;
    }
    Ok(())
}

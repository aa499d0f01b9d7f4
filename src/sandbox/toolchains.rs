//! The toolchains on this host: their programs and caches, and never their credentials.
//!
//! All of it is read from the disk. Running a toolchain to ask would cost more than confinement does.

use std::collections::BTreeSet;
use std::ffi::{OsStr, OsString};
use std::io::Read;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use serde::Serialize;

use super::settings::{CargoConfig, variable};
use crate::process::{self, Env};
use crate::{Result, files, text};

/// The parts of an install prefix that hold programs and libraries, not a user's data or settings.
const PREFIX_PARTS: &[&str] = &["bin", "lib", "lib64", "libexec", "include"];
/// Files that show a folder to be an install: of a Python environment, conda, a JDK, Go or Maven.
const INSTALL_MARKERS: &[&str] = &["pyvenv.cfg", "conda-meta", "release", "VERSION", "boot"];
/// Folders of the home that hold a person's own files.
const PERSONAL: &[&str] = &[
    "Desktop",
    "Documents",
    "Downloads",
    "Music",
    "Pictures",
    "Public",
    "Templates",
    "Videos",
    "Dropbox",
    "OneDrive",
];
/// What a version manager needs beside its shims.
const MANAGER_PARTS: &[&str] = &[
    "shims", "bin", "libexec", "lib", "versions", "version", "plugins", "pyenv.d", "installs",
    "tools",
];

#[derive(Debug, Clone, Serialize)]
pub struct Toolchain {
    pub name: &'static str,
    /// Readable, and never writable.
    pub paths: BTreeSet<PathBuf>,
}

pub struct Toolchains {
    home: PathBuf,
    path: OsString,
    /// Folders that hold much else, and so are never given whole.
    crowded: Vec<PathBuf>,
    protected: Vec<PathBuf>,
}

impl Toolchains {
    /// `protected` are the paths that no install folder may contain.
    pub fn on_this_host(protected: &[PathBuf]) -> Self {
        let home = files::resolve(&std::env::home_dir().unwrap_or_else(|| "/nonexistent".into()));
        let mut crowded = vec![
            files::resolve(&std::env::temp_dir()),
            "/tmp".into(),
            "/var/tmp".into(),
            "/opt".into(),
            "/home".into(),
            "/srv".into(),
        ];
        crowded.extend(
            [
                ".local/share",
                ".local/state",
                ".config",
                ".cache",
                ".cargo/credentials.toml",
                ".m2/settings.xml",
                "go/src",
            ]
            .map(|inner| home.join(inner)),
        );
        crowded.extend(PERSONAL.iter().map(|name| files::resolve(&home.join(name))));
        crowded.extend(protected.iter().cloned());
        Self {
            path: std::env::var_os("PATH").unwrap_or_default(),
            home,
            crowded,
            protected: protected.to_vec(),
        }
    }

    fn variable_or(&self, name: &str, in_home: &str) -> PathBuf {
        variable(name).unwrap_or_else(|| self.home.join(in_home))
    }

    fn cargo_home(&self) -> PathBuf {
        self.variable_or("CARGO_HOME", ".cargo")
    }

    fn gradle_home(&self) -> PathBuf {
        self.variable_or("GRADLE_USER_HOME", ".gradle")
    }

    fn go_modules(&self) -> PathBuf {
        let first_gopath = std::env::var_os("GOPATH")
            .and_then(|list| std::env::split_paths(&list).find(|path| path.is_absolute()));
        variable("GOMODCACHE")
            .unwrap_or_else(|| first_gopath.unwrap_or_else(|| self.home.join("go")).join("pkg/mod"))
    }

    /// Those that are installed.
    pub fn found(&self) -> Vec<Toolchain> {
        let rustup = self.variable_or("RUSTUP_HOME", ".rustup");
        let mut rust = ["bin", "registry", "git"].map(|part| self.cargo_home().join(part)).to_vec();
        let config = CargoConfig::of(&self.cargo_home());
        rust.extend(config.filter(|config| !config.has_tokens).map(|config| config.file));
        rust.push(rustup);
        let user_packages = files::list(&self.variable_or("PYTHONUSERBASE", ".local").join("lib"))
            .unwrap_or_default();
        let mut python: Vec<PathBuf> =
            user_packages.into_iter().filter(|dir| name_starts(dir, "python")).collect();
        python
            .extend(variable("VIRTUAL_ENV").iter().flat_map(|venv| self.virtual_environment(venv)));
        let java = [
            Some(self.home.join(".m2/repository")),
            Some(self.home.join(".m2/wrapper")),
            Some(self.gradle_home().join("wrapper/dists")),
            Some(self.gradle_home().join("caches/modules-2")),
            variable("JAVA_HOME"),
            variable("MAVEN_HOME"),
        ];
        let kinds: [(&str, &[&str], Vec<PathBuf>); 5] = [
            ("Python", &["python", "python3", "pytest", "uv"], python),
            ("Rust", &["cargo", "rustc"], rust),
            ("Node", &["node", "npm", "pnpm", "yarn"], Vec::new()),
            (
                "Go",
                &["go"],
                [Some(self.go_modules()), variable("GOROOT")].into_iter().flatten().collect(),
            ),
            ("Java", &["java", "mvn", "gradle"], java.into_iter().flatten().collect()),
        ];
        let installed = kinds.into_iter().filter_map(|(name, programs, mut paths)| {
            let programs: Vec<PathBuf> =
                programs.iter().filter_map(|program| process::which(program, &self.path)).collect();
            paths.extend(programs.iter().flat_map(|program| self.install_of(program)));
            (!programs.is_empty()).then(|| Toolchain { name, paths: existing(paths) })
        });
        installed.chain([Toolchain { name: "PATH", paths: existing(self.on_path()) }]).collect()
    }

    /// Each folder of programs on PATH. Where one may hold other things too, its programs alone.
    fn on_path(&self) -> Vec<PathBuf> {
        let folders = std::env::split_paths(&self.path)
            .filter(|folder| folder.is_absolute())
            .map(|folder| files::resolve(&folder));
        let given = folders.flat_map(|folder| {
            match ["bin", "sbin", "shims", ".bin"].iter().any(|name| folder.ends_with(name)) {
                true => vec![folder],
                false => files::list(&folder)
                    .unwrap_or_default()
                    .into_iter()
                    .filter(|file| process::is_executable(file))
                    .collect(),
            }
        });
        // The checkout's own scripts are found in the workspace instead.
        given.filter(|path| !self.is_protected(path)).collect()
    }

    /// What a program needs in order to run: its install folder, and its interpreter's.
    pub fn install_of(&self, program: &Path) -> Vec<PathBuf> {
        self.needed_by(program, false)
    }

    /// The user named this program, so its folder needs no marker to count as its install.
    pub fn install_of_agent(&self, program: &Path) -> Vec<PathBuf> {
        self.needed_by(program, true)
    }

    fn needed_by(&self, program: &Path, named: bool) -> Vec<PathBuf> {
        let mut paths = self.folders_of(program, named);
        paths.extend(
            self.interpreter(program)
                .iter()
                .flat_map(|interpreter| self.folders_of(interpreter, false)),
        );
        paths
    }

    fn folders_of(&self, program: &Path, named: bool) -> Vec<PathBuf> {
        let real = files::resolve(program);
        let mut paths = vec![real.clone()];
        // A virtual environment's python is a link to the one that it was made from.
        let (Some(linked_from), Some(folder)) =
            (program.parent().and_then(Path::parent), real.parent())
        else {
            return paths;
        };
        paths.extend(self.virtual_environment(linked_from));
        let prefix = folder.parent().unwrap_or(folder);
        if let Some(packages) =
            real.ancestors().filter(|folder| folder.ends_with("node_modules")).last()
        {
            paths.push(packages.to_owned());
        } else if folder.ends_with("shims") || real.ends_with("volta-shim") {
            paths.extend(MANAGER_PARTS.iter().map(|part| prefix.join(part)));
            paths.push(self.home.join(".tool-versions"));
        } else if self.is_protected(&real)
            && !prefix.join("pyvenv.cfg").exists()
            && !prefix.join("conda-meta").exists()
        {
            // A script of the project's own: its folder is the checkout's, not an install.
        } else if folder.ends_with("bin") {
            paths.extend(self.prefix(prefix, named));
            paths.extend(self.virtual_environment(prefix));
        } else if !self.is_crowded(folder) {
            match named {
                true => paths.push(folder.to_owned()),
                false => paths.extend(self.prefix(folder, false)),
            }
        }
        paths
    }

    fn is_crowded(&self, folder: &Path) -> bool {
        self.crowded.iter().any(|inner| inner.starts_with(folder))
    }

    fn is_protected(&self, path: &Path) -> bool {
        self.protected.iter().any(|protected| path.starts_with(protected))
    }

    fn prefix(&self, prefix: &Path, named: bool) -> Vec<PathBuf> {
        let crowded = self.is_crowded(prefix);
        let holds_settings = prefix.parent() == Some(&self.home) && name_starts(prefix, ".");
        if !crowded && !holds_settings && (named || is_install(prefix)) {
            return vec![prefix.to_owned()];
        }
        let parts = PREFIX_PARTS.iter().copied().chain((!crowded).then_some("share"));
        parts.map(|part| prefix.join(part)).collect()
    }

    /// The environment at `root`, the Python that it was made from, and what its `.pth` files add.
    pub fn virtual_environment(&self, root: &Path) -> Vec<PathBuf> {
        let Ok(config) = files::read(&root.join("pyvenv.cfg"), text::MAX_TYPED_BYTES) else {
            return Vec::new();
        };
        let config = String::from_utf8_lossy(&config);
        let base = config
            .lines()
            .find_map(|line| line.split_once('=').filter(|(key, _)| key.trim() == "home"))
            .map(|(_, bin)| Path::new(bin.trim()));
        let bases = base
            .map(files::resolve)
            .into_iter()
            .chain(files::resolve(&root.join("bin/python")).parent().map(Path::to_owned));
        let mut paths = [self.prefix(root, false), vec![root.join("pyvenv.cfg")]].concat();
        paths.extend(bases.filter_map(|bin| Some(self.prefix(bin.parent()?, false))).flatten());
        let sites = files::list(&root.join("lib"))
            .unwrap_or_default()
            .into_iter()
            .flat_map(|lib| files::list(&lib.join("site-packages")).unwrap_or_default());
        for pth in sites.filter(|file| file.extension() == Some(OsStr::new("pth"))) {
            let content = files::read(&pth, text::MAX_TYPED_BYTES).unwrap_or_default();
            let lines = content.split(|&byte| byte == b'\n').filter(|line| line.starts_with(b"/"));
            let added =
                lines.map(|line| files::resolve(Path::new(OsStr::from_bytes(line.trim_ascii()))));
            // An editable install of the project itself is redirected, not read.
            paths.extend(added.filter(|path| !self.is_crowded(path) && !self.is_protected(path)));
        }
        paths
    }

    /// The program that a script's first line names.
    fn interpreter(&self, script: &Path) -> Option<PathBuf> {
        let mut start = Vec::new();
        files::open_regular(script).ok()?.take(256).read_to_end(&mut start).ok()?;
        let line =
            std::str::from_utf8(start.strip_prefix(b"#!")?.split(|&byte| byte == b'\n').next()?)
                .ok()?;
        let mut words = line.split_whitespace();
        match words.next()? {
            env if env.ends_with("/env") => process::which(
                words.find(|word| !word.starts_with('-') && !word.contains('='))?,
                &self.path,
            ),
            program => Some(program.into()),
        }
    }

    /// Makes the caches reachable from a private home, and points each toolchain at its place.
    pub fn furnish(&self, home: &Path, tmp: &Path, env: &mut Env) -> Result<()> {
        let cargo = ["bin", "registry", "git"]
            .map(|part| (self.cargo_home().join(part), format!(".cargo/{part}")));
        let others = [".m2/repository", ".m2/wrapper", ".tool-versions"]
            .map(|inner| (self.home.join(inner), inner.to_owned()));
        for (real, inner) in cargo
            .into_iter()
            .chain(others)
            .filter(|(real, inner)| real.exists() && !files::exists(&home.join(inner)))
        {
            files::link(&real, &home.join(inner))?;
        }
        let copy = home.join(".cargo/config.toml");
        if let Some(config) = CargoConfig::of(&self.cargo_home()).filter(|_| !copy.exists()) {
            files::write(&copy, config.public)?;
        }
        let defaults = [
            ("RUSTUP_HOME", ".rustup"),
            ("PYENV_ROOT", ".pyenv"),
            ("PYTHONUSERBASE", ".local"),
            ("ASDF_DATA_DIR", ".asdf"),
            ("VOLTA_HOME", ".volta"),
            ("MISE_DATA_DIR", ".local/share/mise"),
        ];
        let real = defaults
            .map(|(name, inner)| (name, self.variable_or(name, inner)))
            .into_iter()
            .chain([("GOMODCACHE", self.go_modules())]);
        env.extend(
            real.filter(|(_, path)| path.exists()).map(|(name, path)| (name.into(), path.into())),
        );
        // With these unset, each tool falls back on the private home.
        for name in [
            "CARGO_HOME",
            "CARGO_TARGET_DIR",
            "GOCACHE",
            "GOPATH",
            "GRADLE_USER_HOME",
            "npm_config_cache",
            "NPM_CONFIG_CACHE",
            "PIP_CACHE_DIR",
            "UV_CACHE_DIR",
        ] {
            env.remove(OsStr::new(name));
        }
        if process::which("java", &self.path).is_some() {
            // Java takes neither folder from the environment.
            let options = format!(
                "-Duser.home=\"{}\" -Djava.io.tmpdir=\"{}\" -XX:-UsePerfData",
                home.display(),
                tmp.display()
            );
            process::prepend(env, "JAVA_TOOL_OPTIONS", options, " ");
            self.furnish_gradle(home, env)?;
        }
        Ok(())
    }

    /// Lends Gradle the dependencies and the distributions that the user has downloaded.
    fn furnish_gradle(&self, home: &Path, env: &mut Env) -> Result<()> {
        let (real, caches) = (self.gradle_home(), self.gradle_home().join("caches"));
        if caches.join("modules-2").is_dir() {
            env.entry("GRADLE_RO_DEP_CACHE".into()).or_insert(caches.into());
        }
        // The wrapper writes a lock beside a distribution, so only what is in that folder is linked.
        let inside = |folder: PathBuf| files::list(&folder).unwrap_or_default();
        let parts =
            inside(real.join("wrapper/dists")).into_iter().flat_map(inside).flat_map(inside);
        for part in parts.filter(|part| part.extension() != Some(OsStr::new("lck"))) {
            let link = part.strip_prefix(&real).map(|inner| home.join(".gradle").join(inner));
            if let Some(link) = link.ok().filter(|link| !files::exists(link)) {
                files::link(&part, &link)?;
            }
        }
        Ok(())
    }
}

fn is_install(prefix: &Path) -> bool {
    INSTALL_MARKERS.iter().any(|marker| match *marker {
        // A folder named `release` is more likely someone's builds.
        "release" => prefix.join(marker).is_file(),
        _ => prefix.join(marker).exists(),
    }) || files::list(&prefix.join("lib"))
        .is_ok_and(|inside| inside.iter().any(|folder| name_starts(folder, "python")))
}

pub(crate) fn name_starts(path: &Path, start: &str) -> bool {
    path.file_name().is_some_and(|name| name.as_bytes().starts_with(start.as_bytes()))
}

/// The real paths of those that exist, less any that lie within another.
pub fn existing(paths: impl IntoIterator<Item = PathBuf>) -> BTreeSet<PathBuf> {
    let real: BTreeSet<PathBuf> = paths
        .into_iter()
        .collect::<BTreeSet<_>>()
        .into_iter()
        .filter_map(|path| path.canonicalize().ok())
        .collect();
    real.iter()
        .filter(|path| !path.ancestors().skip(1).any(|folder| real.contains(folder)))
        .cloned()
        .collect()
}

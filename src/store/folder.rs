//! Where a repository's store is, and its parts and locks.

use std::fs::DirBuilder;
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};

use crate::error::Context;
use crate::files::{self, Lock};
use crate::git::{Id, Objects, Repo};
use crate::{Digest, Error, Result, disk};

/// `$SPIKE_SEAL_HOME`, or `spike-seal` in the XDG state folder.
pub fn home() -> Result<PathBuf> {
    let variable =
        |name| std::env::var_os(name).filter(|value| !value.is_empty()).map(PathBuf::from);
    let state = || {
        variable("XDG_STATE_HOME")
            .filter(|dir| dir.is_absolute())
            .or_else(|| Some(std::env::home_dir()?.join(".local/state")))
    };
    let home = variable("SPIKE_SEAL_HOME").or_else(|| Some(state()?.join("spike-seal")));
    home.map(|home| files::resolve(&home)).ok_or_else(|| {
        Error::new("there is no home folder to keep records in").hint("set SPIKE_SEAL_HOME")
    })
}

/// One repository's folder. Nothing is created until something is written.
#[derive(Debug, Clone)]
pub struct Store {
    pub(super) home: PathBuf,
    pub(super) dir: PathBuf,
}

impl Store {
    pub fn of(repo: &Repo) -> Result<Self> {
        let home = home()?;
        if home.starts_with(&repo.root) && !repo.is_ignored(&home.join("repos"))? {
            return Err(Error::new(format!(
                "the records would be kept inside the repository, in {}",
                home.display()
            ))
            .hint("set SPIKE_SEAL_HOME to a folder outside it"));
        }
        let store = Self::named_after(home, &repo.common_dir);
        store.take_over(repo).map(|()| store)
    }

    pub(super) fn named_after(home: PathBuf, common_dir: &Path) -> Self {
        let key = Digest::of(common_dir.as_os_str().as_encoded_bytes()).short();
        Self { dir: home.join("repos").join(key), home }
    }

    pub(super) fn is_of(&self, repo: &Repo) -> bool {
        Self::named_after(self.home.clone(), &repo.common_dir).dir == self.dir
    }

    /// A store in a scratch folder, for judging something that belongs to no repository here.
    pub fn scratch(dir: &Path) -> Self {
        Self { home: files::resolve(dir), dir: files::resolve(dir) }
    }

    /// The stores of all repositories under the same home.
    pub fn neighbours(&self) -> Result<Vec<Self>> {
        Ok(files::list(&self.home.join("repos"))?
            .into_iter()
            .map(|dir| Self { home: self.home.clone(), dir })
            .collect())
    }

    /// Every store in the state folder. A link, or a folder that we would not have named so, is none.
    pub(crate) fn all() -> Result<Vec<Self>> {
        let is_key = |name: &[u8]| name.len() == 16 && name.iter().all(u8::is_ascii_hexdigit);
        let mut stores = Self::scratch(&home()?).neighbours()?;
        stores.retain(|Self { dir, .. }| {
            dir.file_name().is_some_and(|name| is_key(name.as_encoded_bytes()))
                && disk::is_folder(dir)
        });
        Ok(stores)
    }

    pub fn home(&self) -> &Path {
        &self.home
    }

    pub fn dir(&self) -> &Path {
        &self.dir
    }

    pub fn rooms(&self) -> PathBuf {
        self.dir.join("rooms")
    }

    /// The private git folder, in the hash format of `like`.
    pub fn objects(&self, like: Id) -> Result<Objects> {
        // Held-out tests and candidates are here, so other users may not look.
        DirBuilder::new()
            .recursive(true)
            .mode(0o700)
            .create(&self.dir)
            .cannot("create", &self.dir)?;
        Objects::create(&self.dir.join(format!("git-{}", like.format())), like.format())
    }

    /// The private git folders that exist, each with its hash format.
    pub(crate) fn git_folders(&self) -> impl Iterator<Item = (PathBuf, &'static str)> {
        let all = ["sha1", "sha256"].map(|format| (self.dir.join(format!("git-{format}")), format));
        all.into_iter().filter(|(dir, _)| dir.join("HEAD").exists())
    }

    /// Held while objects that no ref keeps yet are being written.
    pub fn writing_objects(&self) -> Result<Lock> {
        Lock::shared(&self.dir.join("objects.lock"))
    }

    /// Drops unreferenced objects, once no one is writing any.
    pub fn compact(&self, objects: &Objects) -> Result<()> {
        let _alone = Lock::exclusive(&self.dir.join("objects.lock"))?;
        objects.compact()
    }

    /// Held by the commands that change the user's checkout or its list of worktrees.
    pub fn changing_checkout(&self) -> Result<Lock> {
        Lock::exclusive(&self.dir.join("checkout.lock"))
    }

    /// What is known about one sealed commit.
    pub fn seal_dir(&self, commit: Id) -> PathBuf {
        self.dir.join("seals").join(commit.to_string())
    }

    /// The empty file which says that a seal's proof gave its baseline in this sandbox.
    pub(crate) fn proved_sandbox(&self, commit: Id, sandbox: Digest) -> PathBuf {
        self.seal_dir(commit).join(format!("confined-{}", sandbox.short()))
    }
}

/// Six hexadecimal digits.
pub fn fresh_id() -> String {
    format!("{:06x}", fastrand::u32(..1 << 24))
}

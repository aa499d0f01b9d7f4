//! Copying one commit, without its history, between git folders.

use std::fs::File;
use std::io::{BufRead, BufReader, Write};
use std::path::{Path, PathBuf};

use super::{Entry, Git, Id, LARGE_BLOB, Mode, Objects, Repo};
use crate::error::Context;
use crate::path::MAX_DEPTH;
use crate::{Error, RepoPath, Result, files};

/// The group of refs that holds what was imported.
pub(super) const IMPORTED: &str = "imported";
/// So few objects are stored loose: a pack for every small step would slow each later lookup.
const MAX_LOOSE: usize = 32;
const PACK: [&str; 5] = ["pack-objects", "-q", "--stdout", "--window=0", "--delta-base-offset"];

impl Objects {
    /// Copies in a commit or a tree, with its submodules. Every object is hashed on the way.
    pub fn import(&self, repo: &Repo, tip: Id) -> Result<()> {
        self.import_from(&Source::of(repo), tip)
    }

    /// Like `import`, for a caller that will itself keep the part that it needs.
    pub fn borrow_commit(&self, repo: &Repo, tip: Id) -> Result<()> {
        self.copy_from(&Source::of(repo), tip)
    }

    pub fn has_imported(&self, tip: Id) -> bool {
        self.is_kept(IMPORTED, tip)
    }

    /// Records that `tip` and all that it holds are here, whatever became of its parents.
    pub fn mark_imported(&self, tip: Id) -> Result<()> {
        if self.tree_of(tip)? != tip {
            let list = self.dir().join("shallow");
            let _lock = files::Lock::exclusive(&self.dir().join("shallow.guard"))?;
            let mut commits =
                files::if_present(std::fs::read(&list)).cannot("read", &list)?.unwrap_or_default();
            writeln!(commits, "{tip}").cannot("write", &list)?;
            files::replace(&list, commits)?;
        }
        self.keep(IMPORTED, tip)
    }

    fn import_from(&self, source: &Source, tip: Id) -> Result<()> {
        if self.has_imported(tip) {
            return Ok(());
        }
        self.copy_from(source, tip)?;
        self.mark_imported(tip)
    }

    fn copy_from(&self, source: &Source, tip: Id) -> Result<()> {
        let mut ids = vec![tip, source.git().args(["rev-parse", &format!("{tip}^{{tree}}")]).id()?];
        for record in source
            .git()
            .args(["ls-tree", "-r", "-t", "-z", "--full-tree", &tip.to_string()])
            .records()?
        {
            match parse_listing(&record)? {
                (path, Entry { mode: Mode::Submodule, id }) if !self.has_imported(id) => {
                    self.import_from(&source.submodule(tip, &path, id)?, id)?;
                }
                (_, Entry { mode: Mode::Submodule, .. }) => {}
                (_, entry) => ids.push(entry.id),
            }
        }
        let wanted = self.lacking(ids)?;
        let packed = self.copy_large_loose(source, &wanted)?;
        // Uncompressed, since inflating is a third of the cost of every later checkout.
        let pack = source.git().args(PACK).args(["--compression=0", "--no-reuse-object"]);
        write_pack(pack, &packed, &self.dir().join("objects"), self.git())?;
        if let Some(id) = self.lacking(wanted)?.first() {
            return Err(Error::new(format!(
                "the repository's object {id} does not match its name"
            ))
            .hint("run `git fsck`, and restore the object from another clone"));
        }
        Ok(())
    }

    /// Streams in the large loose blobs, which git would map whole. Gives the other ids.
    fn copy_large_loose(&self, source: &Source, ids: &[Id]) -> Result<Vec<Id>> {
        let objects = source
            .git()
            .args(["rev-parse", "--path-format=absolute", "--git-path", "objects"])
            .path()?;
        let mut others = Vec::new();
        for &id in ids {
            let name = id.to_string();
            let loose = objects.join(&name[..2]).join(&name[2..]);
            if !loose.metadata().is_ok_and(|about| about.len() > LARGE_BLOB) {
                others.push(id);
                continue;
            }
            let scratch = self.scratch()?;
            let content = scratch.path().join("blob");
            let inflate = || {
                let mut stream =
                    BufReader::new(flate2::read::ZlibDecoder::new(File::open(&loose)?));
                stream.skip_until(0)?;
                std::io::copy(&mut stream, &mut File::create(&content)?)
            };
            inflate().cannot("copy", &loose)?;
            let store = self.git().set("pack.compression=0").set("core.fsync=none");
            if store.args(["hash-object", "-w", "--no-filters"]).arg(&content).id()? != id {
                others.push(id);
            }
        }
        Ok(others)
    }

    /// Lists the commit, and every object of its tree that `beyond` lacks, submodules aside.
    pub fn objects_of(&self, commit: Id, beyond: Option<Id>) -> Result<Vec<Id>> {
        let tree = |id| self.tree_of(id).map(Entry::tree);
        let mut ids = vec![commit];
        let mut submodules: Vec<RepoPath> = Vec::new();
        self.compare(
            &RepoPath::root(),
            beyond.map(tree).transpose()?,
            Some(tree(commit)?),
            &mut 0,
            &mut |path, _, new| match new
                .filter(|_| !submodules.iter().any(|folder| path.is_within(folder)))
            {
                Some(Entry { mode: Mode::Submodule, .. }) => submodules.push(path.clone()),
                entry => ids.extend(entry.map(|entry| entry.id)),
            },
        )?;
        Ok(ids)
    }

    /// Writes objects into the user's repository, as its own config says to, `core.fsync` included.
    pub(crate) fn export_to(&self, ids: &[Id], repo: &Repo) -> Result<()> {
        let scratch = self.scratch()?;
        let pack = scratch.path().join("new.pack");
        pack_into(self.git().args(PACK).arg("--compression=1"), ids, &pack)?;
        let take = if ids.len() <= MAX_LOOSE {
            ["unpack-objects", "-q"]
        } else {
            ["index-pack", "--stdin"]
        };
        repo.git().frugal().args(take).stdin_file(File::open(&pack).cannot("read", &pack)?).run()
    }

    /// Writes objects into another `objects` folder.
    pub fn export(&self, ids: &[Id], objects_dir: &Path) -> Result<()> {
        write_pack(self.git().args(PACK).arg("--compression=1"), ids, objects_dir, self.git())
    }
}

/// A repository or submodule to copy from.
struct Source {
    work_tree: PathBuf,
    /// Set for a submodule that has been cloned, but not checked out here.
    git_dir: Option<PathBuf>,
    /// Its place in the outermost repository.
    shown: RepoPath,
}

impl Source {
    fn of(repo: &Repo) -> Self {
        Self { work_tree: repo.root.clone(), git_dir: None, shown: RepoPath::root() }
    }

    fn git(&self) -> Git {
        match &self.git_dir {
            Some(dir) => Git::user(dir).env("GIT_DIR", dir).work_tree(dir).frugal(),
            None => Git::user(&self.work_tree).frugal(),
        }
    }

    fn submodule(&self, tip: Id, path: &RepoPath, commit: Id) -> Result<Self> {
        let (work_tree, shown) = (path.under(&self.work_tree), self.shown.join(path));
        let modules = self
            .git()
            .args(["rev-parse", "--path-format=absolute", "--git-common-dir"])
            .path()?
            .join("modules");
        let declared = [
            "config",
            "-z",
            &format!("--blob={tip}:.gitmodules"),
            "--get-regexp",
            r"^submodule\..*\.path$",
        ];
        let (_, declared) = self.git().args(declared).run_expecting(&[0, 1, 128])?;
        let names = declared.split(|&byte| byte == 0).filter_map(|record| {
            let name = record.strip_suffix(path.as_bytes())?.strip_suffix(b".path\n")?;
            RepoPath::new(name.strip_prefix(b"submodule.")?).ok()
        });
        let cloned = names.map(|name| name.under(&modules)).filter(|dir| dir.is_dir()).map(Some);
        let checked_out = work_tree.join(".git").exists().then_some(None);
        for git_dir in
            checked_out.into_iter().chain(cloned).filter(|_| shown.names().count() <= MAX_DEPTH)
        {
            let source = Self { work_tree: work_tree.clone(), git_dir, shown: shown.clone() };
            if source
                .git()
                .args(["cat-file", "-e", &commit.to_string()])
                .run_expecting(&[0, 1, 128])?
                .0
                == 0
            {
                return Ok(source);
            }
        }
        Err(Error::new(format!("the submodule {shown} is missing its commit {}", commit.short()))
            .hint("run `git submodule update --init --recursive`"))
    }
}

/// Parses one record of `ls-tree -z` or `ls-files --stage -z`.
pub(super) fn parse_listing(record: &[u8]) -> Result<(RepoPath, Entry)> {
    let parsed = memchr::memchr(b'\t', record).and_then(|tab| {
        let mut words = std::str::from_utf8(&record[..tab]).ok()?.split(' ');
        let mode = Mode::from_raw(i32::from_str_radix(words.next()?, 8).ok()?);
        Some((
            &record[tab + 1..],
            Entry { mode, id: words.find(|word| word.len() >= 40)?.parse().ok()? },
        ))
    });
    let (path, entry) = parsed.ok_or_else(|| Error::new("git listed a file in an unknown form"))?;
    Ok((RepoPath::new(path)?, entry))
}

fn pack_into(from: Git, ids: &[Id], pack: &Path) -> Result<()> {
    from.stdin(ids.iter().map(|id| format!("{id}\n")).collect::<String>())
        .stdout(File::create(pack).cannot("write", pack)?)
        .run()
}

fn write_pack(from: Git, ids: &[Id], objects_dir: &Path, indexer: Git) -> Result<()> {
    if ids.is_empty() {
        return Ok(());
    }
    let packs = objects_dir.join("pack");
    files::make_dir(&packs)?;
    let scratch = tempfile::Builder::new()
        .prefix(files::PARTIAL)
        .tempdir_in(&packs)
        .cannot("write to", &packs)?;
    let pack = scratch.path().join("new.pack");
    pack_into(from, ids, &pack)?;
    if let Some(small) =
        (ids.len() <= MAX_LOOSE).then(|| files::read(&pack, 1 << 20).ok()).flatten()
    {
        let unpack = indexer.set("core.fsync=none").env("GIT_OBJECT_DIRECTORY", objects_dir);
        return unpack.args(["unpack-objects", "-q"]).stdin(small).run();
    }
    let name = indexer.set("core.fsync=none").arg("index-pack").arg(&pack).line()?;
    // Git ignores a pack until its index appears.
    ["pack", "idx"].into_iter().try_for_each(|kind| {
        std::fs::rename(pack.with_extension(kind), packs.join(format!("pack-{name}.{kind}")))
            .cannot("write to", &packs)
    })
}

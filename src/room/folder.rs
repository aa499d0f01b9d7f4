//! A clean folder that holds the sealed tree, and what setup and the build made of it.
//!
//! A room is put right before each use rather than after, so a crash cannot leave a wrong one in use.

use std::collections::BTreeSet;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::budget::Budget;
use super::loans::{self, outermost};
use super::slot::Slot;
use super::temporary::{OwnFolders, short_tmp};
use crate::envelope::SealedTree;
use crate::files::{self, Lock};
use crate::format::{Moment, Version};
use crate::git::{Delta, Filters, Id, Standalone};
use crate::runners::files::{bytecode_folders, is_cache, is_package_folder, is_stale_output};
use crate::sandbox::toolchains::name_starts;
use crate::workspace::borrow::Lender;
use crate::workspace::{Difference, IgnoreRule, Snapshot, Unlisted, blind};
use crate::{RepoPath, Result};

/// Says what a room holds. A room without one is rebuilt.
#[derive(Serialize, Deserialize)]
pub(super) struct RoomRecord {
    schema: Version<2>,
    tree: Id,
    envelope: RepoPath,
    /// Ignored paths that the sealed tree's own run made. Copies are under `kept/`.
    kept: BTreeSet<RepoPath>,
    seeded_at: Moment,
    /// The size of those copies and of the index, which shows if one has been cut short.
    spare_bytes: u64,
}

impl RoomRecord {
    pub fn read(slot: &Slot) -> Option<Self> {
        files::read_json(&slot.record_file()).ok()
    }

    pub fn fits(&self, tree: Id, envelope: &RepoPath) -> bool {
        self.tree == tree && self.envelope == *envelope
    }
}

/// A room, held by one command.
pub struct Room<'a> {
    slot: Slot,
    sealed: SealedTree<'a>,
    filters: &'a Filters,
    record: RoomRecord,
    /// The room as it should be between proofs.
    expected: Snapshot,
    /// Whether it is known to match `expected`.
    clean: bool,
    temporary: bool,
    budget: Option<Budget>,
    /// Those of the last trial.
    own: Option<OwnFolders>,
    _lock: Lock,
}

impl<'a> Room<'a> {
    pub(super) fn enter(
        slot: Slot,
        lock: Lock,
        temporary: bool,
        sealed: SealedTree<'a>,
        envelope: &RepoPath,
        filters: &'a Filters,
    ) -> Result<Self> {
        let (budget, dir) = (Budget::begin()?, &slot.dir);
        let fitting = RoomRecord::read(&slot).filter(|record| {
            record.fits(sealed.id, envelope)
                && dir.join("tree").is_dir()
                && spare_bytes(dir) == Ok(record.spare_bytes)
        });
        let found =
            fitting.and_then(|record| Some((record, Snapshot::load(&dir.join("snapshot")).ok()?)));
        let fresh = found.is_none();
        let (record, expected) = found.unwrap_or_else(|| {
            let record = RoomRecord {
                schema: Version,
                tree: sealed.id,
                envelope: envelope.clone(),
                kept: BTreeSet::new(),
                seeded_at: Moment::now(),
                spare_bytes: 0,
            };
            (record, Snapshot::of_names([]))
        });
        let mut room = Self {
            slot,
            sealed,
            filters,
            record,
            expected,
            clean: false,
            temporary,
            budget,
            own: None,
            _lock: lock,
        };
        if fresh {
            room.build()?;
        } else {
            // The record's time says when the room was last used.
            _ = std::fs::File::open(room.slot.record_file())
                .and_then(|file| file.set_modified(std::time::SystemTime::now()));
        }
        Ok(room)
    }

    fn build(&mut self) -> Result<()> {
        files::remove(&self.slot.record_file())?;
        files::remove(&self.slot.dir)?;
        let filled = self.sealed.objects.check_out(
            self.sealed.id,
            &self.root(),
            &self.slot.dir.join("index"),
            self.filters,
        );
        filled.inspect_err(|_| _ = files::remove(&self.slot.dir))?;
        self.record.kept.clear();
        self.expected = Snapshot::take(&self.root())?;
        self.save()
    }

    fn save(&mut self) -> Result<()> {
        self.clean = true;
        self.slot.forget_size()?;
        self.expected.save(&self.slot.dir.join("snapshot"))?;
        self.record.spare_bytes = spare_bytes(&self.slot.dir)?;
        files::write_json(&self.slot.record_file(), &self.record)
    }

    /// Where the tree is.
    pub fn root(&self) -> PathBuf {
        self.slot.dir.join("tree")
    }

    /// A folder beside the tree for one proof's reports and temporary files.
    pub(crate) fn scratch(&self) -> PathBuf {
        self.slot.dir.join("scratch")
    }

    /// Empties the scratch folder, and gives a trial its own folders, with warm caches. Returns
    /// its `TMPDIR`.
    pub(super) fn prepare_scratch(&mut self) -> Result<PathBuf> {
        files::remove(&self.scratch())?;
        let own = self.own.insert(OwnFolders::make(&self.slot.dir, &self.scratch().join("own")));
        own.warm_from(&self.slot.dir.join("warm")).map(|()| own.tmp.clone())
    }

    /// Whether the last trial left something in its private home, other than a tool's caches.
    pub(crate) fn has_state_in_home(&self) -> bool {
        self.own.as_ref().is_some_and(OwnFolders::has_state)
    }

    /// The sealed commit's objects, for a proof that may not read the store's.
    pub fn own_objects(&self) -> PathBuf {
        self.slot.dir.join("objects")
    }

    pub fn has_kept_output(&self) -> bool {
        self.record.kept.iter().any(|path| !is_bytecode(path))
    }

    /// Undoes whatever the last proof did.
    pub fn reset(&mut self) -> Result<()> {
        if self.clean {
            return Ok(());
        }
        // A room that cannot be mended, however that came about, is made anew.
        self.mend().or_else(|_| self.build())
    }

    fn mend(&mut self) -> Result<()> {
        let root = self.root();
        let found = self.expected.compare(&root)?;
        let touched = outermost(found.paths());
        if touched.iter().any(RepoPath::is_root) {
            return self.build();
        }
        let mut tracked = Vec::new();
        for path in &touched {
            files::remove(&path.under(&root))?;
            tracked.extend(self.sealed.objects.files(self.sealed.id, path)?);
        }
        self.sealed.objects.check_out_files(self.sealed.id, &tracked, &root, self.filters)?;
        for path in &touched {
            // A kept link may lead anywhere, and nothing below one is ours.
            let copies = self.slot.dir.join("kept");
            if files::exists(&path.under(&copies))
                && !path.ancestors().any(|folder| folder.under(&copies).is_symlink())
            {
                files::copy(&path.under(&copies), &path.under(&root))?;
            }
        }
        self.expected.refresh(&root, &touched)?;
        self.clean = true;
        // Unsaved, these paths are only mended again next time, which is cheaper while they are few.
        if touched.len() > 32 {
            self.expected.save(&self.slot.dir.join("snapshot"))
        } else {
            Ok(())
        }
    }

    /// Brings the copies of the borrowed paths up to date, in a room that has just been reset.
    pub(super) fn borrow_from(&mut self, lender: &Lender<'_>) -> Result<()> {
        let (root, listings, file) =
            (self.root(), self.slot.dir.join("lent"), self.slot.dir.join("snapshot"));
        self.clean = false;
        let save = |now: &Snapshot| self.slot.forget_size().and_then(|()| now.save(&file));
        loans::refresh(lender, &root, &listings, &mut self.expected, save)
    }

    /// After a run of the sealed tree itself: keeps the ignored files that it made, and undoes the rest.
    pub fn keep_output(&mut self, ignore: &IgnoreRule<'_>) -> Result<()> {
        let (root, copies) = (self.root(), self.slot.dir.join("kept"));
        let found = self.expected.compare(&root)?;
        let new = Unlisted::find(&root, &found.new, ignore)?;
        let mut made = new.ignored.clone();
        made.extend(
            self.record
                .kept
                .iter()
                .filter(|kept| found.paths().any(|path| path.is_within(kept)))
                .cloned(),
        );
        made.retain(|path| {
            let is_wanted = is_bytecode(path) || !is_cache(path.name());
            !path.is_git_internal() && !ignore.is_borrowed(path) && is_wanted
        });
        let made = outermost(&made);
        files::remove(&self.slot.record_file())?;
        self.own.iter().try_for_each(|own| own.keep_caches(&self.slot.dir.join("warm")))?;
        for path in &made {
            if !is_bytecode(path) {
                remove_stale(&path.under(&root))?;
            }
            files::remove(&path.under(&copies))?;
            if files::exists(&path.under(&root)) {
                files::copy(&path.under(&root), &path.under(&copies))?;
            }
        }
        self.record.kept = outermost(self.record.kept.iter().chain(&made))
            .into_iter()
            .filter(|path| files::exists(&path.under(&copies)))
            .collect();
        self.record.seeded_at = Moment::now();
        // Undo the rest first: accepting a path accepts its folder's list of entries too.
        let related =
            |path: &RepoPath| made.iter().any(|kept| kept.is_within(path) || path.is_within(kept));
        let strays =
            found.new.iter().chain(&new.files).chain(&new.ignored).filter(|path| !related(path));
        strays.into_iter().try_for_each(|path| files::remove(&path.under(&root)))?;
        self.expected.refresh(&root, &made)?;
        self.mend()?;
        self.save()
    }

    /// Makes this the room of `tree`, which differs only by the files that `lock` wrote.
    pub fn rebase(&mut self, tree: Id) -> Result<()> {
        self.reset()?;
        files::remove(&self.slot.record_file())?;
        let deltas = self.sealed.objects.diff(self.sealed.id, tree)?;
        self.write(tree, &deltas)?;
        self.sealed.objects.advance_index(&self.slot.dir.join("index"), &deltas)?;
        files::remove(&self.own_objects())?;
        (self.sealed.id, self.record.tree) = (tree, tree);
        self.expected.refresh(&self.root(), deltas.iter().map(|delta| &delta.path))?;
        self.save()
    }

    /// Removes kept output for the coming proof, and says what it removed.
    ///
    /// With `spare_caches`, folders whose tool tracks its own inputs (CACHEDIR.TAG) stay.
    pub(super) fn drop_kept(&mut self, spare_caches: bool) -> Result<Vec<RepoPath>> {
        let root = self.root();
        let spared =
            |path: &RepoPath| spare_caches && path.under(&root).join("CACHEDIR.TAG").exists();
        let dropped: Vec<RepoPath> =
            self.record.kept.iter().filter(|path| !spared(path)).cloned().collect();
        self.clean = false;
        dropped.iter().try_for_each(|path| files::remove(&path.under(&root))).map(|()| dropped)
    }

    /// Removes the kept bytecode beside these sources, and says what it removed. It is trusted by
    /// its source's size and second, which an edit may not change.
    pub(super) fn drop_bytecode(&mut self, changed: &[Delta]) -> Result<Vec<RepoPath>> {
        let beside = |delta: &Delta| {
            let folder = delta.path.parent();
            bytecode_folders().map(move |name| folder.join(name))
        };
        let dropped: BTreeSet<RepoPath> = changed.iter().flat_map(beside).collect();
        let dropped: Vec<RepoPath> = dropped.intersection(&self.record.kept).cloned().collect();
        self.clean = false;
        dropped
            .iter()
            .try_for_each(|path| files::remove(&path.under(&self.root())))
            .map(|()| dropped)
    }

    /// Puts the candidate's files in place.
    pub(super) fn write(&mut self, tree: Id, deltas: &[Delta]) -> Result<()> {
        let root = self.root();
        self.clean = false;
        // Some build tools compare whole seconds, and must see that these files are newer.
        while self.has_kept_output()
            && tree != self.sealed.id
            && self.record.seeded_at.is_in_this_second()
        {
            std::thread::sleep(Duration::from_millis(10));
        }
        for delta in deltas
            .iter()
            .filter(|delta| !delta.path.ancestors().any(|folder| folder.under(&root).is_symlink()))
        {
            match delta.new {
                Some(_) => files::remove(&delta.path.under(&root))?,
                None => blind::take_out(&root, &delta.path)?,
            }
        }
        let written: Vec<_> =
            deltas.iter().filter_map(|delta| Some((delta.path.clone(), delta.new?))).collect();
        self.sealed.objects.check_out_files(tree, &written, &root, self.filters)
    }

    /// Gives the tree a repository whose HEAD is the candidate, for proofs that ask git.
    pub(super) fn add_git(
        &self,
        first: Id,
        head: Id,
        deltas: &[Delta],
        confined: bool,
        borrowed: &[RepoPath],
        tag: Option<&str>,
    ) -> Result<()> {
        let objects = self.sealed.objects;
        let shared = if confined { self.own_objects() } else { objects.dir().join("objects") };
        // It holds the size of the objects, once they are all there.
        let marker = self.slot.dir.join(format!("objects-{first}"));
        if confined && files::read_json(&marker) != Ok(size_of(&shared)?) {
            let earlier = files::list(&self.slot.dir)?.into_iter();
            earlier
                .filter(|it| name_starts(it, "objects"))
                .try_for_each(|it| files::remove(&it))?;
            self.slot.forget_size()?;
            objects.export(&objects.objects_of(first, None)?, &shared)?;
            files::write_json(&marker, &size_of(&shared)?)?;
        }
        let (work_tree, index) = (&self.root(), &self.slot.dir.join("index"));
        let shared_objects = Some(&*shared);
        let plan = Standalone { work_tree, first, head, index, shared_objects, excluded: borrowed };
        objects.write_standalone(&plan, deltas)?;
        tag.map_or(Ok(()), |name| plan.tag_first(name))
    }

    /// A snapshot of the room now, given all that was changed since the reset.
    pub(super) fn snapshot_with<'p>(
        &self,
        changed: impl IntoIterator<Item = &'p RepoPath>,
    ) -> Result<Snapshot> {
        let mut snapshot = self.expected.clone();
        snapshot.refresh(&self.root(), changed).map(|()| snapshot)
    }

    pub(super) fn since(&self, snapshot: &Snapshot) -> Result<Difference> {
        snapshot.compare(&self.root())
    }
}

impl Drop for Room<'_> {
    fn drop(&mut self) {
        // What cannot be removed now is swept by a later command.
        _ = files::remove(&if self.temporary { self.slot.dir.clone() } else { self.scratch() });
        _ = files::remove(&short_tmp(&self.slot.dir));
        if let Some(budget) = &self.budget {
            _ = budget.settle(&self.slot);
        }
    }
}

fn is_bytecode(path: &RepoPath) -> bool {
    bytecode_folders().any(|name| path.name() == name.as_bytes())
}

/// The size of what a room is mended from.
fn spare_bytes(room: &Path) -> Result<u64> {
    ["index", "kept", "warm"].iter().map(|name| size_of(&room.join(name))).sum()
}

fn size_of(path: &Path) -> Result<u64> {
    Ok(if files::exists(path) { Snapshot::of_path(path)?.bytes() } else { 0 })
}

/// Removes the build output at or below `path` that must never be kept.
fn remove_stale(path: &Path) -> Result<()> {
    if path.is_symlink() || !path.is_dir() {
        return Ok(());
    }
    // A test of permissions leaves such a folder, and it would stop the next search for tests.
    let is_closed = path.metadata().is_ok_and(|found| found.mode() & 0o500 != 0o500);
    match path.file_name().map(|name| name.as_encoded_bytes()) {
        Some(name) if is_closed || is_stale_output(name) => files::remove(path),
        // Installed packages are not built from the candidate, and may use such names for code.
        Some(name) if is_package_folder(name) => Ok(()),
        _ => files::list(path)?.iter().try_for_each(|child| remove_stale(child)),
    }
}

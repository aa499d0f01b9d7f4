//! Ignored paths of the original checkout, lent to a workspace or a room as private copies.

use std::collections::{BTreeMap, BTreeSet};
use std::fs::{self, Metadata};
use std::io::ErrorKind;
use std::os::unix::fs::{DirBuilderExt, MetadataExt};
use std::path::{Path, PathBuf};
use std::sync::Mutex;

use rayon::prelude::*;
use rustix::fs::{AtFlags, CWD, Timespec, Timestamps};

use super::relocate::Relocation;
use super::{Snapshot, is_cache};
pub use crate::compat::borrow::*;
use crate::error::Context;
use crate::process::interrupt;
use crate::runners::files::{is_package_cache, is_package_folder, package_caches};
use crate::sandbox::borrowed_source;
use crate::{Digest, Error, Progress, RepoPath, Result, files, runners, text};

/// A borrowed path of this size is linked, and not copied.
const MAX_COPIED_GIB: u64 = 8;

/// One borrowed path, as it is now.
pub(crate) struct Loan<'a> {
    pub path: &'a RepoPath,
    /// Where it really is.
    source: PathBuf,
    /// Less the caches that are not lent.
    pub listing: Snapshot,
    pub is_linked: bool,
}

/// All that one checkout lends.
pub(crate) struct Lender<'a> {
    checkout: &'a Path,
    pub loans: Vec<Loan<'a>>,
    /// The paths of the checkout to which a link in a copy still leads, since the tree lacks them.
    shared: Mutex<BTreeSet<RepoPath>>,
}

impl<'a> Lender<'a> {
    pub fn new(checkout: Option<&'a Path>, borrowed: &'a [RepoPath]) -> Result<Self> {
        let is_inner = |path: &RepoPath| borrowed.iter().any(|it| it != path && path.is_within(it));
        let loan = |path: &'a RepoPath| {
            let source = borrowed_source(checkout, path)?;
            let caches = package_caches().filter(|_| is_package_folder(path.name()));
            let caches: Vec<_> = caches.map(|name| RepoPath::root().join(name)).collect();
            let listing = Snapshot::of_path(&source)?.without(&caches);
            Ok(Loan { path, source, is_linked: listing.bytes() >> 30 >= MAX_COPIED_GIB, listing })
        };
        let loans =
            borrowed.iter().filter(|path| !is_inner(path)).map(loan).collect::<Result<_>>()?;
        // With no checkout there is no loan either.
        Ok(Self { checkout: checkout.unwrap_or(Path::new("/")), loans, shared: Mutex::default() })
    }

    /// Says which paths are too large to copy.
    pub fn warn_of_links(&self, progress: &dyn Progress) {
        for Loan { path, .. } in self.loans.iter().filter(|loan| loan.is_linked) {
            progress.warn(&format!(
                "the borrowed path {path} holds {MAX_COPIED_GIB} GiB or more, so it is linked and not copied: an unconfined command that writes to it changes the original"
            ));
        }
    }

    /// Says where the copies that have been made so far still lead into the checkout.
    pub fn warn_of_shared(&self, progress: &dyn Progress) {
        if let Some(shared) = self.shared.lock().ok().filter(|shared| !shared.is_empty()) {
            progress.warn(&format!(
                "a borrowed path has links to the checkout's own {}, which an unconfined command can change; borrow that too",
                text::some_of(shared.iter(), 3)
            ));
        }
    }

    /// Puts every borrowed path into `tree`.
    pub fn lend_all(&self, tree: &Path) -> Result<()> {
        self.loans.iter().try_for_each(|loan| self.lend(loan, &[RepoPath::root()], tree))
    }

    /// Makes these `parts` of one borrowed path in `tree` what they are in the checkout.
    pub fn lend(&self, loan: &Loan<'_>, parts: &[RepoPath], tree: &Path) -> Result<()> {
        if loan.path.ancestors().any(|folder| folder.under(tree).is_symlink()) {
            return Err(Error::new(format!(
                "the borrowed path {} lies behind a symlink",
                loan.path
            ))
            .hint("borrow it by its real path"));
        }
        let borrowed = self.loans.iter().map(|loan| (&*loan.source, loan.path)).collect();
        let copier = Copier {
            loan,
            shared: &self.shared,
            relocation: Relocation { checkout: self.checkout, borrowed, tree },
        };
        files::make_dir(&loan.path.parent().under(tree))?;
        parts.par_iter().try_for_each(|part| {
            let to = loan.path.join(part).under(tree);
            files::remove(&to)?;
            match (loan.is_linked, is_package_folder(loan.path.name())) {
                (false, _) => copier.copy(part),
                (true, true) => copier.link_each(&RepoPath::root()),
                (true, false) => files::link(&loan.source, &to),
            }
        })
    }
}

struct Copier<'a> {
    loan: &'a Loan<'a>,
    shared: &'a Mutex<BTreeSet<RepoPath>>,
    relocation: Relocation<'a>,
}

impl Copier<'_> {
    /// Where a part of the borrowed path is, and where its copy goes.
    fn places(&self, part: &RepoPath) -> (PathBuf, PathBuf) {
        (part.under(&self.loan.source), self.loan.path.join(part).under(self.relocation.tree))
    }

    fn children(&self, part: &RepoPath) -> std::io::Result<Vec<RepoPath>> {
        let has_caches = part.is_root() && is_package_folder(self.loan.path.name());
        let mut children = Vec::new();
        for entry in fs::read_dir(part.under(&self.loan.source))? {
            let name = entry?.file_name().into_encoded_bytes();
            children.extend((!has_caches || !is_package_cache(&name)).then(|| part.join(name)));
        }
        Ok(children)
    }

    /// Copies a part, sharing blocks where the file system can. What is gone or unreadable is left out.
    fn copy(&self, part: &RepoPath) -> Result<()> {
        let (from, to) = self.places(part);
        let Some(about) = if_readable(from.symlink_metadata()).cannot("read", &from)? else {
            return Ok(());
        };
        if about.is_symlink() {
            let target = fs::read_link(&from).cannot("read", &from)?;
            let target = self.relocation.link(&from, part.parent().names().count(), target);
            let original = RepoPath::below(self.relocation.checkout, &target);
            let original = original.filter(|_| !target.starts_with(self.relocation.tree));
            self.shared.lock().into_iter().for_each(|mut shared| shared.extend(original.clone()));
            return std::os::unix::fs::symlink(target, &to).cannot("create the link", &to);
        } else if about.is_dir() {
            interrupt::check()?;
            fs::DirBuilder::new().mode(about.mode() | 0o700).create(&to).cannot("create", &to)?;
            let children = if_readable(self.children(part)).cannot("list", &from)?;
            children.unwrap_or_default().par_iter().try_for_each(|child| self.copy(child))?;
        } else if !about.is_file()
            || self.copy_relocated(&from, &to, &about)?
            || if_readable(fs::copy(&from, &to)).cannot("copy", &from)?.is_none()
        {
            return Ok(());
        }
        // Compiled files are trusted by the time of their source.
        let time = Timespec { tv_sec: about.mtime(), tv_nsec: about.mtime_nsec() as _ };
        let times = Timestamps { last_access: time, last_modification: time };
        rustix::fs::utimensat(CWD, &to, &times, AtFlags::empty()).cannot("set the time of", &to)
    }

    /// If this file names the place where it was installed, writes one that names the new place.
    fn copy_relocated(&self, from: &Path, to: &Path, about: &Metadata) -> Result<bool> {
        let small = about.len() <= text::MAX_TYPED_BYTES;
        let Some(quoting) = small.then(|| runners::setup::names_its_place(from)).flatten() else {
            return Ok(false);
        };
        let content = if_readable(fs::read(from)).cannot("read", from)?.unwrap_or_default();
        let moved = (!content.contains(&0)).then(|| self.relocation.text(&content, quoting));
        let Some(moved) = moved.filter(|moved| *moved != content) else { return Ok(false) };
        fs::write(to, moved).cannot("write", to)?;
        files::set_mode(to, about.mode()).map(|()| true)
    }

    /// Links packages one by one, so that those which are the project's own come from the tree.
    fn link_each(&self, part: &RepoPath) -> Result<()> {
        let (from, to) = self.places(part);
        files::make_dir(&to)?;
        for child in self.children(part).cannot("list", &from)? {
            let (from, to) = self.places(&child);
            if from.is_symlink() {
                self.copy(&child)?;
            } else if from.is_dir() && (child.name() == b".bin" || child.name().starts_with(b"@")) {
                self.link_each(&child)?;
            } else {
                files::link(&from, &to)?;
            }
        }
        Ok(())
    }
}

fn if_readable<T>(result: std::io::Result<T>) -> std::io::Result<Option<T>> {
    match result {
        Err(error) if error.kind() == ErrorKind::PermissionDenied => Ok(None),
        other => files::if_present(other),
    }
}

/// Takes a digest of each borrowed path, to tell later whether anything in it was written to.
pub fn fingerprints(checkout: &Path, borrowed: &[RepoPath]) -> Result<BTreeMap<RepoPath, Digest>> {
    let skip = |name: &[u8]| is_cache(name) || is_package_cache(name);
    borrowed
        .iter()
        .map(|path| {
            Ok((
                path.clone(),
                Snapshot::fingerprint(&borrowed_source(Some(checkout), path)?, skip)?,
            ))
        })
        .collect()
}

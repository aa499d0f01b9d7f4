//! A root folder that holds only what a child was granted.
//!
//! A socket file leads out of a network namespace, and Landlock cannot refuse one before ABI 9. In
//! this view no outside socket has a name, and the child's own still work.

use std::collections::{BTreeMap, BTreeSet};
use std::ffi::CString;
use std::io;
use std::mem::MaybeUninit;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::FileTypeExt;
use std::path::{Path, PathBuf};

use rustix::fs::{CWD, FileType, Mode, mkdirat, mknodat, symlinkat};
use rustix::mount::{
    FsMountFlags, FsOpenFlags, MountAttrFlags, MountFlags, MoveMountFlags, OpenTreeFlags,
    fsconfig_create, fsmount, fsopen, mount, mount_bind, move_mount, open_tree,
};

const SHM: &str = "/dev/shm";
/// Shown whole, though granted in parts: `/etc` has too many, and `/dev/ptmx` works only beside `pts`.
const WHOLE: [&str; 2] = ["/dev", "/etc"];
/// As many as Linux follows in one path.
const MAX_LINKS: u32 = 40;

/// What stands at a path in the view.
#[derive(Debug, PartialEq)]
enum Node {
    Folder,
    Link(CString),
    /// The host's own folder or file, which is at this absolute path.
    Mounted(CString, FileType),
}

pub(super) struct View {
    /// By their paths from the root, parents first.
    nodes: Vec<(CString, Node)>,
    /// The sockets and folders in `/dev` that are not granted, and whether each is a folder.
    covered: Vec<(CString, bool)>,
}

impl View {
    /// Shows `granted`, and the folders and links on the way to those and to `named`.
    pub fn of(granted: &[&Path], named: impl IntoIterator<Item = PathBuf>) -> io::Result<Self> {
        let mut whole = WHOLE.map(PathBuf::from).to_vec();
        if granted.contains(&Path::new("/")) {
            whole.extend(Path::new("/").read_dir()?.flatten().map(|entry| entry.path()));
        }
        let parts =
            granted.iter().filter(|path| !whole.iter().any(|outer| path.starts_with(outer)));
        let mut ways = Ways::default();
        let all = parts.copied().chain(whole.iter().map(PathBuf::as_path));
        let shown: BTreeSet<PathBuf> = all
            .filter_map(|path| ways.follow(path, 0))
            .filter(|it| it.parent().is_some())
            .collect();
        let is_inside = |path: &Path| path.ancestors().skip(1).any(|outer| shown.contains(outer));
        // A link beside a granted folder often leads into it, as `current` does to a version.
        let above: BTreeSet<&Path> = shown
            .iter()
            .filter(|it| !is_inside(it))
            .flat_map(|it| it.ancestors().skip(1))
            .collect();
        let entries = above.iter().filter_map(|folder| folder.read_dir().ok()).flatten().flatten();
        let links = entries.filter(|entry| entry.file_type().is_ok_and(|kind| kind.is_symlink()));
        for path in links.map(|entry| entry.path()).chain(named) {
            ways.follow(&path, 0);
        }
        let mut nodes = Vec::new();
        for (path, target) in ways.0.iter().filter(|(path, _)| !is_inside(path)) {
            let kind = if path.is_dir() { FileType::Directory } else { FileType::RegularFile };
            let node = match target {
                Some(target) => Node::Link(c_string(target)?),
                None if shown.contains(path) => Node::Mounted(c_string(path)?, kind),
                None if kind.is_dir() => Node::Folder,
                None => continue,
            };
            nodes.push((c_string(path.strip_prefix("/").unwrap_or(path))?, node));
        }
        let mut covered = Vec::new();
        for entry in Path::new("/dev").read_dir()? {
            let (path, kind) = entry.and_then(|it| Ok((it.path(), it.file_type()?)))?;
            let is_granted = || {
                path == Path::new(SHM)
                    || granted.iter().any(|it| it.starts_with(&path) || path.starts_with(it))
            };
            if (kind.is_dir() || kind.is_socket()) && !is_granted() {
                covered.push((c_string(&path)?, kind.is_dir()));
            }
        }
        Ok(Self { nodes, covered })
    }

    /// Makes this the root of the calling process, which has its own mounts. Async-signal-safe.
    pub fn enter(&self) -> io::Result<()> {
        let mut buffer = [MaybeUninit::<u8>::uninit(); libc::PATH_MAX as usize];
        // SAFETY: the call writes at most the buffer's length.
        if unsafe { libc::syscall(libc::SYS_getcwd, buffer.as_mut_ptr(), buffer.len()) } < 0 {
            return Err(io::Error::last_os_error());
        }
        let tmpfs = fsopen(c"tmpfs", FsOpenFlags::FSOPEN_CLOEXEC)?;
        fsconfig_create(&tmpfs)?;
        let root = fsmount(&tmpfs, FsMountFlags::FSMOUNT_CLOEXEC, MountAttrFlags::empty())?;
        // Absolute paths go on meaning the old root, which lies beneath.
        let by_descriptor = MoveMountFlags::MOVE_MOUNT_F_EMPTY_PATH;
        move_mount(&root, c"", CWD, c"/", by_descriptor)?;
        let copy = OpenTreeFlags::OPEN_TREE_CLONE
            | OpenTreeFlags::AT_RECURSIVE
            | OpenTreeFlags::OPEN_TREE_CLOEXEC;
        for (path, node) in &self.nodes {
            match node {
                Node::Folder | Node::Mounted(_, FileType::Directory) => {
                    mkdirat(&root, path, Mode::RWXU)
                }
                Node::Mounted(_, kind) => mknodat(&root, path, *kind, Mode::RUSR, 0),
                Node::Link(target) => symlinkat(target, &root, path),
            }?;
            if let Node::Mounted(source, _) = node {
                move_mount(open_tree(CWD, source, copy)?, c"", &root, path, by_descriptor)?;
            }
        }
        rustix::process::fchdir(&root)?;
        rustix::process::chroot(c".")?;
        for (path, is_folder) in &self.covered {
            match is_folder {
                true => mount(c"tmpfs", path, c"tmpfs", MountFlags::RDONLY, None),
                false => mount_bind(c"/dev/null", path),
            }?;
        }
        // SAFETY: `getcwd` has ended the path with a zero.
        match unsafe { libc::chdir(buffer.as_ptr().cast()) } {
            0 => Ok(()),
            _ => Err(io::Error::last_os_error()),
        }
    }
}

/// Each path that was passed on the way to others, with its target if it is a link.
#[derive(Default)]
struct Ways(BTreeMap<PathBuf, Option<PathBuf>>);

impl Ways {
    /// Resolves an absolute path, and notes each step. `None` if it leads nowhere.
    fn follow(&mut self, path: &Path, depth: u32) -> Option<PathBuf> {
        let mut here = PathBuf::from("/");
        for name in path.strip_prefix("/").ok().filter(|_| depth < MAX_LINKS)? {
            if name == ".." {
                here.pop();
                continue;
            }
            let next = here.join(name);
            if !self.0.contains_key(&next) {
                let is_link = next.symlink_metadata().ok()?.is_symlink();
                let target = is_link.then(|| next.read_link()).transpose().ok()?;
                self.0.insert(next.clone(), target);
            }
            here = match self.0.get(&next)?.clone() {
                Some(target) => self.follow(&here.join(target), depth + 1)?,
                None => next,
            };
        }
        Some(here)
    }
}

fn c_string(path: &Path) -> io::Result<CString> {
    Ok(CString::new(path.as_os_str().as_bytes())?)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::files;

    #[test]
    fn it_has_what_is_granted_and_the_links_that_lead_there() {
        let scratch = tempfile::tempdir().unwrap();
        let top = files::resolve(scratch.path());
        for file in ["tool/1.0/bin/x", "tool/notes", "other/socket", "single"] {
            files::write(&top.join(file), "").unwrap();
        }
        files::make_dir(&top.join("shells")).unwrap();
        for (target, link) in
            [("1.0", "tool/current"), ("../tool/current", "shells/7"), ("loop", "loop")]
        {
            std::os::unix::fs::symlink(target, top.join(link)).unwrap();
        }
        let granted = ["tool/1.0", "tool/1.0/bin", "single"].map(|path| top.join(path));
        let named = ["shells/7/bin", "other/socket", "absent"].map(|path| top.join(path));
        let view = View::of(&granted.each_ref().map(PathBuf::as_path), named).unwrap();
        let below = view.nodes.iter().filter_map(|(path, node)| {
            let path = Path::new("/").join(path.to_str().unwrap());
            let kind = format!("{node:?}");
            Some(format!("{} {}", path.strip_prefix(&top).ok()?.display(), &kind[..1]))
        });
        assert_eq!(
            below.collect::<Vec<_>>().join(","),
            " F,loop L,other F,shells F,shells/7 L,single M,tool F,tool/1.0 M,tool/current L"
        );
    }
}

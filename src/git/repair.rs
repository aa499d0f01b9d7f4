//! Repairs a private git folder in which a crash has left files empty or cut short.

use std::fs::File;
use std::io::{BufRead, BufReader};
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};

use super::objects::skeleton;
use super::transfer::IMPORTED;
use super::{Git, Id, Objects, Repo};
use crate::error::Context;
use crate::{RepoPath, Result, files};

/// Stands from the first removal until the refs have been checked.
const UNFINISHED: &str = "repairing";

impl Objects {
    /// Mends the folder `dir`, and copies in from `repo` again what is lost. A candidate that is
    /// lost is let go. Says whether anything was damaged.
    pub(crate) fn repair(dir: &Path, format: &str, repo: &Repo) -> Result<bool> {
        let _alone = files::Lock::exclusive(&dir.join("repair.lock"))?;
        let refs = refs_in(&dir.join("refs"))?;
        let mut texts = skeleton(format, true).map(|(name, text)| (dir.join(name), text)).to_vec();
        texts.extend(refs.iter().map(|(file, id)| (file.clone(), format!("{id}\n"))));
        texts.retain(|(file, text)| std::fs::read(file).ok().as_deref() != Some(text.as_bytes()));
        texts.iter().try_for_each(|(file, text)| files::replace(file, text))?;
        let mut was_damaged = !texts.is_empty() | rewrite_shallow(dir, &[])?;
        for file in damaged_objects(dir, if format == "sha1" { 20 } else { 32 })? {
            files::write(&dir.join(UNFINISHED), "")?;
            replace_damaged(dir, &file)?;
        }
        let objects = Self::open(dir)?;
        let imported = refs.iter().filter(|(file, _)| file.starts_with(objects.group(IMPORTED)));
        let imported: Vec<Id> = imported.map(|it| it.1).collect();
        if dir.join(UNFINISHED).exists() {
            let lost: Vec<_> = refs.iter().filter(|(_, id)| !objects.is_whole(*id)).collect();
            lost.iter().try_for_each(|(file, _)| files::remove(file))?;
            // The repository may no longer have one. Whatever needs that one will say so.
            let wanted = lost.iter().filter(|(_, id)| imported.contains(id));
            wanted.for_each(|(_, id)| _ = objects.import(repo, *id));
            for (file, id) in lost.iter().filter(|(_, id)| objects.is_whole(*id)) {
                files::replace(file, format!("{id}\n"))?;
            }
            files::remove(&dir.join(UNFINISHED))?;
            was_damaged = true;
        }
        let is_commit = |id: &Id| objects.tree_of(*id).is_ok_and(|tree| tree != *id);
        let commits: Vec<Id> = imported.into_iter().filter(is_commit).collect();
        Ok(rewrite_shallow(dir, &commits)? || was_damaged)
    }

    /// Whether a commit or a tree is here with all that it holds.
    pub(crate) fn is_whole(&self, tip: Id) -> bool {
        let held = self.tree_of(tip).and_then(|tree| self.files(tree, &RepoPath::root()));
        let lacking = held.and_then(|held| self.lacking(held.iter().map(|file| file.1.id)));
        lacking.is_ok_and(|lacking| lacking.is_empty())
    }
}

/// Each ref is named after the object that it keeps.
fn refs_in(dir: &Path) -> Result<Vec<(PathBuf, Id)>> {
    let mut found = Vec::new();
    for path in files::list(dir)? {
        match path.file_name().and_then(|name| name.to_str()?.parse().ok()) {
            Some(id) => found.push((path, id)),
            None => found.extend(refs_in(&path)?),
        }
    }
    Ok(found)
}

/// Keeps the whole lines of the list of commits without parents, and adds `commits`.
fn rewrite_shallow(dir: &Path, commits: &[Id]) -> Result<bool> {
    let (list, _lock) = (dir.join("shallow"), files::Lock::exclusive(&dir.join("shallow.guard"))?);
    let before = files::if_present(std::fs::read(&list)).cannot("read", &list)?.unwrap_or_default();
    let before = String::from_utf8_lossy(&before);
    let is_whole = |line: &&str| line.strip_suffix('\n').is_some_and(|id| id.parse::<Id>().is_ok());
    let mut after: String = before.split_inclusive('\n').filter(is_whole).collect();
    let added: Vec<_> =
        commits.iter().map(|id| format!("{id}\n")).filter(|it| !after.contains(it)).collect();
    after.extend(added);
    if after == before { Ok(false) } else { files::replace(&list, after).map(|()| true) }
}

/// Loose objects that do not inflate, and the files of packs that do not end in the pack's name.
fn damaged_objects(dir: &Path, hash_bytes: usize) -> Result<Vec<PathBuf>> {
    let mut damaged = Vec::new();
    for folder in files::list(&dir.join("objects"))? {
        for file in files::list(&folder)? {
            let stem = file.file_stem().unwrap_or_default().to_string_lossy();
            let checked =
                match (stem.strip_prefix("pack-"), file.extension().and_then(|it| it.to_str())) {
                    (Some(name), Some("pack")) => {
                        hash_at(&file, 1, hash_bytes).map(|it| it == name)
                    }
                    (Some(name), Some("idx" | "rev")) => {
                        hash_at(&file, 2, hash_bytes).map(|it| it == name)
                    }
                    (None, None) if stem.len() == 2 * hash_bytes - 2 => inflates(&file),
                    _ => continue,
                };
            // Only what was read and found wanting is damaged.
            let is_whole = files::if_present(checked).cannot("read", &file)?;
            damaged.extend((is_whole == Some(false)).then_some(file));
        }
    }
    Ok(damaged)
}

/// In hex, the hash that is `from_end` hashes before the end of a file.
fn hash_at(file: &Path, from_end: usize, hash_bytes: usize) -> std::io::Result<String> {
    let (file, mut hash) = (File::open(file)?, vec![0; hash_bytes]);
    if let Some(offset) = file.metadata()?.len().checked_sub((from_end * hash_bytes) as u64) {
        file.read_exact_at(&mut hash, offset)?;
    }
    Ok(hex::encode(hash))
}

fn inflates(file: &Path) -> std::io::Result<bool> {
    let mut stream = BufReader::new(flate2::read::ZlibDecoder::new(File::open(file)?));
    let mut header = Vec::new();
    let size = stream
        .read_until(0, &mut header)
        .and_then(|_| std::io::copy(&mut stream, &mut std::io::sink()));
    match size {
        Err(error) if error.raw_os_error().is_some() => Err(error),
        size => Ok(size.is_ok_and(|size| header.ends_with(format!(" {size}\0").as_bytes()))),
    }
}

/// Removes a damaged file. An index is made again, and a pack gives up the objects that it still has.
fn replace_damaged(dir: &Path, file: &Path) -> Result<()> {
    let (pack, git) = (file.with_extension("pack"), Git::private(dir).frugal());
    let opened = files::if_present(File::open(&pack)).cannot("read", &pack)?;
    files::remove(file)?;
    let Some(opened) = opened else { return Ok(()) };
    ["idx", "rev"].iter().try_for_each(|kind| files::remove(&file.with_extension(kind)))?;
    let git = match file == pack {
        true => git.args(["unpack-objects", "-q", "-r"]).stdin_file(opened),
        false => git.arg("index-pack").arg(pack),
    };
    git.run_expecting(&[0, 1, 128]).map(drop)
}

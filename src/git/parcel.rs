//! A pack that stands alone: a sealed commit, a candidate tree, and no history.

use std::collections::{BTreeSet, HashMap};
use std::fs::File;
use std::io::{self, BufRead, BufReader, Read};
use std::path::Path;

use super::{Id, Objects, Smudged};
use crate::error::Context;
use crate::process::interrupt;
use crate::{Error, RepoPath, Result, files};

/// The most that a parcel's objects, or either of its checkouts, may come to.
pub const MAX_UNPACKED_BYTES: u64 = 4 << 30;
const MAX_OBJECTS: u32 = 2_000_000;
/// Commits and trees are read into memory whole.
const MAX_LISTING_BYTES: u64 = 32 << 20;

/// What a parcel holds, with all that these lead to.
#[derive(Clone, Copy)]
pub struct Parcel<'a> {
    pub seal: Id,
    pub candidate: Id,
    pub smudged: &'a [Smudged],
}

impl Objects {
    pub fn write_parcel(&self, parcel: Parcel<'_>, to: &Path) -> Result<()> {
        let ids = self.contents(parcel)?;
        // With no deltas, a reader knows each object's size before it inflates anything.
        let flags = ["-q", "--stdout", "--window=0", "--no-reuse-delta"];
        let pack = self.git().arg("pack-objects").args(flags);
        pack.stdin(ids.iter().map(|id| format!("{id}\n")).collect::<String>())
            .stdout(File::create(to).cannot("write", to)?)
            .run()
    }

    /// Moves someone else's pack in. It must hold exactly `parcel`.
    pub fn take_parcel(&self, parcel: Parcel<'_>, pack: &Path) -> Result<()> {
        let held = survey_pack(BufReader::new(files::open_regular(pack).cannot("read", pack)?))?;
        let place = self.dir().join("objects/pack/pack-parcel.pack");
        std::fs::rename(pack, &place).cannot("move", pack)?;
        self.git().set("core.fsync=none").arg("index-pack").arg(&place).run()?;
        if self.tree_of(parcel.seal)? == parcel.seal
            || self.tree_of(parcel.candidate)? != parcel.candidate
        {
            return Err(Error::new("the seal must be a commit, and the candidate a tree"));
        }
        let wanted = self.contents(parcel)?;
        if let Some(id) = self.lacking(wanted.iter().copied())?.first() {
            return Err(Error::new(format!("the git object {id} is missing")));
        }
        if wanted.len() != held as usize {
            return Err(Error::new("it holds git objects that belong to neither tree"));
        }
        self.mark_imported(parcel.seal)
    }

    /// Every object of a parcel. Walking its trees refuses unsafe names, and checkouts past the limit.
    fn contents(&self, parcel: Parcel<'_>) -> Result<BTreeSet<Id>> {
        let mut ids: BTreeSet<Id> = parcel.smudged.iter().map(|file| file.content).collect();
        let mut sizes = HashMap::new();
        for tip in [parcel.seal, parcel.candidate] {
            let tree = self.tree_of(tip)?;
            let blobs = self.files(tree, &RepoPath::root())?.into_iter().map(|file| file.1.id);
            let mut total = 0u64;
            for id in blobs.chain(parcel.smudged.iter().map(|file| file.content)) {
                let size = sizes.get(&id).map_or_else(|| self.size(id), |size| Ok(*size))?;
                sizes.insert(id, size);
                total = within_limit(total, size)?;
            }
            let submodules: BTreeSet<Id> =
                self.submodules(tree)?.into_iter().map(|found| found.1).collect();
            for top in submodules.into_iter().chain([tip]) {
                interrupt::check()?;
                ids.extend(self.objects_of(top, None)?);
            }
        }
        Ok(ids)
    }
}

fn within_limit(total: u64, more: u64) -> Result<u64> {
    total.checked_add(more).filter(|sum| *sum <= MAX_UNPACKED_BYTES).ok_or_else(|| {
        Error::new(format!(
            "its files come to more than the limit of {} GiB",
            MAX_UNPACKED_BYTES >> 30
        ))
    })
}

/// Counts a pack's objects, and refuses one that would cost git more than the limits to index.
pub fn survey_pack(mut pack: impl BufRead) -> Result<u32> {
    const DAMAGED: &str = "the git pack is damaged";
    let (mut magic, mut count) = ([0; 8], [0; 4]);
    pack.read_exact(&mut magic).and_then(|()| pack.read_exact(&mut count)).context(DAMAGED)?;
    let count = u32::from_be_bytes(count);
    if magic != *b"PACK\0\0\0\x02" {
        return Err(Error::caused(DAMAGED, "it has no pack header"));
    }
    if count > MAX_OBJECTS {
        return Err(Error::new(format!("it has more than the limit of {MAX_OBJECTS} git objects")));
    }
    let mut total = 0;
    for _ in 0..count {
        interrupt::check()?;
        let (kind, size) = object_header(&mut pack).context(DAMAGED)?;
        total = within_limit(total, size)?;
        match kind {
            1 | 2 if size > MAX_LISTING_BYTES => {
                let limit = MAX_LISTING_BYTES >> 20;
                return Err(Error::new(format!(
                    "a commit or a tree is larger than the limit of {limit} MiB"
                )));
            }
            1..=3 => {}
            _ => return Err(Error::new("the git pack holds a delta or a tag")),
        }
        let mut content = flate2::bufread::ZlibDecoder::new(&mut pack).take(size + 1);
        if io::copy(&mut content, &mut io::sink()).context(DAMAGED)? != size {
            return Err(Error::caused(DAMAGED, "an object is not the size that it declares"));
        }
    }
    Ok(count)
}

/// An object's kind and size: three bits, then a little-endian number in groups of four and seven.
fn object_header(pack: &mut impl Read) -> io::Result<(u8, u64)> {
    let mut byte = [0];
    pack.read_exact(&mut byte)?;
    let (kind, mut size) = (byte[0] >> 4 & 7, u64::from(byte[0] & 15));
    for shift in (4..=53).step_by(7) {
        if byte[0] < 0x80 {
            return Ok((kind, size));
        }
        pack.read_exact(&mut byte)?;
        size |= u64::from(byte[0] & 0x7f) << shift;
    }
    Err(io::Error::other("an object's size has no end"))
}

//! Writes and checks a bundle's git pack: a sealed commit, a candidate tree, and no history.

use std::collections::{BTreeSet, HashMap};
use std::fs::File;
use std::io::{self, BufRead, BufReader, Read};
use std::path::Path;

use super::tree::MAX_ENTRIES;
use super::{Entry, Id, Mode, Objects, Smudged};
use crate::error::Context;
use crate::path::MAX_DEPTH;
use crate::process::interrupt;
use crate::{Error, Result, files};

/// The most that a parcel's objects, or either of its checkouts, may come to.
pub const MAX_UNPACKED_BYTES: u64 = 4 << 30;
const MAX_OBJECTS: u32 = 2_000_000;
const MAX_SUBMODULES: usize = 1000;
/// The most that the lengths of a tree's paths may add up to.
const MAX_PATH_BYTES: u64 = 256 << 20;
/// The largest commit or tree object, since each is read into memory whole.
const MAX_LISTING_BYTES: u64 = 32 << 20;

/// The roots of a bundle's pack. The pack holds these and every object that they reach.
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

    /// Moves an untrusted pack into this folder, and refuses it unless it holds exactly `parcel`.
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

    /// Lists every object of a parcel. Refuses unsafe names, and trees that check out past the
    /// limits.
    fn contents(&self, parcel: Parcel<'_>) -> Result<BTreeSet<Id>> {
        let mut seen = HashMap::new();
        let mut filtered = 0;
        for file in parcel.smudged {
            let entry = Entry { mode: Mode::File, id: file.content };
            filtered = within_limit(filtered, self.measure(entry, 0, &mut seen)?.bytes)?;
        }
        for tip in [parcel.seal, parcel.candidate] {
            let tree = self.tree_of(tip)?;
            within_limit(filtered, self.measure(Entry::tree(tree), 0, &mut seen)?.bytes)?;
            // This walk checks every name.
            if self.submodules(tree)?.len() > MAX_SUBMODULES {
                return Err(over_limit(format_args!("{MAX_SUBMODULES} submodules")));
            }
        }
        Ok(seen.into_keys().map(|key| key.0).chain([parcel.seal]).collect())
    }

    /// Measures the checkout of an entry. Each object is read once, however often it is named,
    /// since a few crafted trees can describe billions of files.
    fn measure(
        &self,
        entry: Entry,
        depth: usize,
        seen: &mut HashMap<(Id, bool), CheckoutSize>,
    ) -> Result<CheckoutSize> {
        let key = (entry.id, entry.is_folder());
        if let Some(known) = seen.get(&key) {
            return Ok(*known);
        }
        interrupt::check()?;
        let mut size = CheckoutSize::default();
        if !entry.is_folder() {
            size.bytes = self.size(entry.id)?;
        } else if depth > MAX_DEPTH {
            return Err(over_limit(format_args!("{MAX_DEPTH} folders in a path")));
        } else {
            let tree = self.read_tree(entry.id)?;
            for child in &tree {
                let inner = self.measure(Entry::of(&child), depth + 1, seen)?;
                size.add(child.name_bytes().len() as u64, inner)?;
            }
            // For a submodule, the entry names a commit.
            seen.insert((Id(tree.id()), true), size);
        }
        seen.insert(key, size);
        Ok(size)
    }
}

/// What lies below one entry, once it is checked out.
#[derive(Clone, Copy, Default)]
struct CheckoutSize {
    entries: u64,
    bytes: u64,
    path_bytes: u64,
}

impl CheckoutSize {
    fn add(&mut self, name_length: u64, child: Self) -> Result<()> {
        self.entries += child.entries + 1;
        self.path_bytes += child.path_bytes + (child.entries + 1) * (name_length + 1);
        self.bytes = within_limit(self.bytes, child.bytes)?;
        if self.entries > MAX_ENTRIES as u64 {
            return Err(over_limit(format_args!("{MAX_ENTRIES} entries")));
        }
        if self.path_bytes > MAX_PATH_BYTES {
            return Err(over_limit(format_args!("{} MiB of paths", MAX_PATH_BYTES >> 20)));
        }
        Ok(())
    }
}

fn over_limit(limit: impl std::fmt::Display) -> Error {
    Error::new(format!("a tree has more than the limit of {limit}"))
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

/// Reads an object's kind and size: three bits, then a little-endian number in groups of four and
/// seven.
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

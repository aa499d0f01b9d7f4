//! Sizes on disk: measuring them, and reading and writing them as a person would.

use std::collections::HashMap;
use std::fs::Metadata;
use std::os::unix::fs::MetadataExt;
use std::path::Path;

const UNITS: [&str; 5] = ["B", "KiB", "MiB", "GiB", "TiB"];

/// Adds up the blocks of files and folders. It follows no link, and skips what it cannot read.
#[derive(Default)]
pub(crate) struct Meter {
    /// By device and inode, how many names of a hard-linked file have not been seen yet.
    unseen: HashMap<(u64, u64), u64>,
}

impl Meter {
    /// Returns the space that `path` takes. A file with several names counts at the first, as in `du`.
    pub fn used(&mut self, path: &Path) -> u64 {
        self.walk(path, |is_first, _| is_first)
    }

    /// Returns the space that removing `path` gives back, if all that was measured before goes too.
    /// A file with several names counts at the last.
    pub fn freed(&mut self, path: &Path) -> u64 {
        self.walk(path, |_, is_last| is_last)
    }

    fn walk(&mut self, path: &Path, counts: fn(bool, bool) -> bool) -> u64 {
        let mut bytes = 0;
        let mut add = |found: &Metadata| {
            let (is_first, is_last) = self.see(found);
            bytes += if counts(is_first, is_last) { found.blocks() * 512 } else { 0 };
            found.is_dir()
        };
        let is_folder = path.symlink_metadata().is_ok_and(|found| add(&found));
        let mut folders = Vec::from_iter(is_folder.then(|| path.to_owned()));
        while let Some(folder) = folders.pop() {
            let entries = std::fs::read_dir(folder).into_iter().flatten().flatten();
            let inner = entries.filter(|entry| entry.metadata().is_ok_and(|found| add(&found)));
            folders.extend(inner.map(|entry| entry.path()));
        }
        bytes
    }

    /// Returns whether this is the first name of its file, and whether it is the last.
    fn see(&mut self, found: &Metadata) -> (bool, bool) {
        let file = (found.dev(), found.ino());
        let earlier = self.unseen.remove(&file);
        let names = if found.is_dir() { 1 } else { earlier.unwrap_or(found.nlink()) };
        if names > 1 {
            self.unseen.insert(file, names - 1);
        }
        (earlier.is_none(), names <= 1)
    }
}

/// Whether `path` is a folder, and not a link to one.
pub(crate) fn is_folder(path: &Path) -> bool {
    path.symlink_metadata().is_ok_and(|found| found.is_dir())
}

/// Formats a size: "0 B", "12 KiB", "1.2 GiB".
pub(crate) fn format_size(bytes: u64) -> String {
    let power = (bytes.max(1).ilog(1024) as usize).min(UNITS.len() - 1);
    let number = bytes as f64 / 1024f64.powi(power as i32);
    format!("{number:.*} {}", usize::from(power > 0 && number < 9.95), UNITS[power])
}

/// Reads a size such as "500M" or "1.5 GiB". Units are powers of 1024, and only 0 needs none.
pub(crate) fn parse_size(text: &str) -> Option<u64> {
    let text = text.trim().to_ascii_uppercase();
    let (number, unit) = text.split_at(text.find(char::is_alphabetic).unwrap_or(text.len()));
    let number = number.trim().parse::<f64>().ok().filter(|number| *number >= 0.0)?;
    let is_named = |name: &&str| {
        unit.strip_prefix(&name[..1]).is_some_and(|rest| ["", "B", "IB"].contains(&rest))
    };
    let power = if text == "0" { 0 } else { UNITS.iter().position(is_named)? };
    Some((number * 1024f64.powi(power as i32)) as u64)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn sizes_are_read_and_written() {
        for (typed, written) in [
            ("0", Some("0 B")),
            ("900b", Some("900 B")),
            ("12k", Some("12 KiB")),
            (" 500 MB\r\n", Some("500 MiB")),
            ("1.5GiB", Some("1.5 GiB")),
            ("4096T", Some("4096 TiB")),
            ("5", None),
            ("-1G", None),
            ("G", None),
            ("1,5G", None),
            ("5 gallons", None),
            ("5é", None),
            ("inf", None),
        ] {
            assert_eq!(parse_size(typed).map(format_size).as_deref(), written, "{typed}");
        }
    }

    #[test]
    fn a_hard_link_is_used_once_and_freed_with_its_last_name() {
        let top = tempfile::tempdir().unwrap();
        let [first, second, link] = ["first", "second", "link"].map(|name| top.path().join(name));
        std::fs::write(&first, vec![1; 1 << 20]).unwrap();
        std::fs::hard_link(&first, &second).unwrap();
        std::os::unix::fs::symlink(top.path(), &link).unwrap();
        let size = first.metadata().unwrap().blocks() * 512;
        let (mut used, mut freed) = (Meter::default(), Meter::default());
        assert_eq!([used.used(&first), used.used(&second)], [size, 0]);
        assert!(Meter::default().used(&link) < size);
        assert_eq!(freed.freed(&first), 0);
        std::fs::remove_file(&first).unwrap();
        assert_eq!(freed.freed(&second), size);
    }
}

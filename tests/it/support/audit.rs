//! Making bundles, and replaying them where there is no repository.

use std::path::PathBuf;

use super::{Ran, Rows};

impl Rows {
    /// Bundles the latest verdict as `$OUTSIDE/fix.tar.gz`.
    #[track_caller]
    pub fn bundled(&self) -> PathBuf {
        self.seal(&["bundle", "-o", "../fix.tar.gz"]).exits(0);
        self.root.join("fix.tar.gz")
    }

    /// `replay --json`, in `$OUTSIDE`.
    pub fn replay(&self, target: &str, flags: &[&str]) -> Ran {
        self.seal_in(&self.root, &[&["replay", "--json", target], flags].concat())
    }

    /// Unpacks that bundle, runs `script` in it, mends the checksums, and packs it as `altered.tar`.
    #[track_caller]
    pub fn repack(&self, script: &str) {
        let unpack = "rm -rf open; mkdir open; cd open; tar -xf ../fix.tar.gz; rm SHA256SUMS";
        let pack = "sha256sum -- * > ../sums; mv ../sums SHA256SUMS; tar -cf ../altered.tar .";
        self.work(&self.root, &format!("{unpack}\n{script}\n{pack}"));
    }

    /// Makes the key `$OUTSIDE/NAME`, and lists it alone in `$OUTSIDE/NAME.allowed`.
    pub fn key(&self, name: &str) -> String {
        let list = format!("echo \"{name}@example.com $(cat {name}.pub)\" > {name}.allowed");
        self.work(&self.root, &format!("ssh-keygen -q -t ed25519 -N '' -C '' -f {name}; {list}"));
        self.root.join(name).display().to_string()
    }

    /// Locks, fixes and verifies, signing both with the key `dev`.
    #[track_caller]
    pub fn signed(self) -> Self {
        let (key, rows) = (self.key("dev"), self.drafted());
        rows.seal(&["lock", "--sign", &key]).exits(0);
        rows.run(&[], "fix; echo done").exits(0);
        rows.seal(&["verify", "--sign", &key]).exits(0);
        rows
    }
}

/// The code of the one fenced block in a docs page that holds `mark`.
pub fn documented(page: &str, mark: &str) -> String {
    let page = std::path::Path::new(env!("CARGO_MANIFEST_DIR")).join("docs").join(page);
    let text = std::fs::read_to_string(page).unwrap();
    let blocks = text.split("```").skip(1).step_by(2).filter(|block| block.contains(mark));
    let [block] = blocks.collect::<Vec<_>>()[..] else { panic!("not one block with {mark}") };
    block.split_once('\n').unwrap().1.to_owned()
}

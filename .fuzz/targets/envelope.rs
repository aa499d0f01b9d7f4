//! The envelope's files, and the paths in them.
#![no_main]

use spike_seal::envelope::{Baseline, Hypothesis, PathSet, Policy, Seal, shell};
use spike_seal::{RepoPath, text, workspace::blind};

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    if let Ok(seal) = Seal::parse("seal", bytes) {
        assert_eq!(Seal::parse("seal", &seal.to_bytes()).unwrap(), seal);
    }
    _ = Baseline::parse("baseline", bytes);
    if let Ok(path) = RepoPath::new(bytes) {
        let json = serde_json::to_string(&path).unwrap();
        assert_eq!(serde_json::from_str::<RepoPath>(&json).unwrap(), path);
        blind::rename_class(bytes, &path, &RepoPath::new("Other.java").unwrap());
    }
    let Ok(typed) = text::decode("typed", bytes) else { return };
    assert!(!text::escape(&typed).contains(text::is_unsafe));
    assert!(!text::plain(&typed).contains('\x1b'));
    shell::scripts(&typed).for_each(drop);
    _ = Policy::parse("policy", &typed, None);
    let Ok(hypothesis) = Hypothesis::parse("hypothesis", &typed) else { return };
    _ = Policy::parse("policy", "", hypothesis.kill_time());
    let existing = |path: &RepoPath| Ok(path.as_bytes().len() % 3 == 0);
    if let Ok(allowed) = PathSet::parse("hypothesis", &hypothesis.allowed, &existing) {
        assert!(
            allowed
                .iter()
                .all(|entry| entry.matches(entry.path()) && entry.path().is_within(&entry.base()))
        );
    }
});

//! JUnit XML and runners' output, which a candidate can write.
#![no_main]

use spike_seal::RepoPath;
use spike_seal::envelope::Results;
use spike_seal::proof::report::{Locator, junit, read_log};

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let files =
        ["tests/test_a.py", "tests/a.rs", "src/lib.rs", "a_test.go", "a.test.js", "t/ATest.java"];
    let list = || files.iter().map(RepoPath::new).collect();
    let locator = Locator::new("/nonexistent".as_ref(), &list);
    if let Ok(Some(cases)) = junit::parse(bytes) {
        let mut results = Results::default();
        junit::record(&cases, &RepoPath::root(), &locator, &mut results).unwrap();
        assert!(results.counts().passed <= cases.len() as u64);
    }
    read_log(bytes, &locator).unwrap();
});

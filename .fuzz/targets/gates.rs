//! The matrix, and the globs in it.
#![no_main]

use spike_seal::gates::packs::{Glob, Matrix};

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    _ = Matrix::parse("matrix", bytes);
    let text = String::from_utf8_lossy(bytes);
    if let Some((glob, path)) = text.split_once('\n') {
        Glob::new(glob).matches(path);
        assert!(Glob::new(&Glob::escape(path.as_bytes())).matches(path));
    }
});

//! Source and data files, which a candidate writes. A form feed parts the candidate's from a test.
#![no_main]

use spike_seal::fuzzing::signs;

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let text = String::from_utf8_lossy(bytes);
    let (code, test) = text.split_once('\x0c').unwrap_or((&text, &text));
    for extension in ["py", "js", "rs", "go", "java", "json"] {
        signs(extension, ["", code, test].map(str::to_owned));
        assert_eq!(signs(extension, [code, code, test].map(str::to_owned)), 0);
    }
});

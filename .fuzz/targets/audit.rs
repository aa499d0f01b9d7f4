//! Everything in a bundle or a shipped commit, which is someone else's file.
#![no_main]

use spike_seal::audit::{archive, attestation, manifest, remote, shipped, sshsig};

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let text = String::from_utf8_lossy(bytes);
    _ = attestation::Attestation::parse(bytes);
    _ = manifest::Manifest::parse(bytes);
    _ = shipped::Trailers::parse(&text);
    _ = sshsig::Signature::parse(bytes).map(|signature| signature.fingerprint());
    _ = sshsig::AllowedSigners::parse("signers", &text);
    _ = spike_seal::git::survey_pack(bytes);
    _ = remote::wire::next::<serde_json::Value>(&mut &*bytes);
    if bytes.len() >= 512 {
        _ = archive::read(bytes, tempfile::tempdir().unwrap().path());
    }
});

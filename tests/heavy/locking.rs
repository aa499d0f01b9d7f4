//! `lock` as a user whom permissions bind.

use crate::support::Rows;
use crate::user::User;

#[test]
fn an_ordinary_user_edits_the_envelope_and_locks_again() {
    let mut rows = Rows::shell().drafted();
    let script = "spike-seal lock; test ! -w spike_seal/seal.sha256
        for file in HYPOTHESIS.md prove.sh policy.toml; do echo >> spike_seal/$file; done
        spike-seal lock; tail -n +3 spike_seal/seal.sha256 | sha256sum -c --strict
        echo commits $(git rev-list --count HEAD -- spike_seal/policy.toml)";
    User::Ordinary.sh(&mut rows, script).exits(0).says("commits 2");
}

//! Bundles of every kind, for replaying together.

use serde_json::{Value, json};

use super::{Ran, Rows};

/// A pass, a fail, a fail that claims to be a pass, one cut short, and one that is not there.
pub const MIX: [&str; 5] =
    ["good.tar.gz", "it's failing.tar.gz", "forged.tar", "cut.tar.gz", "absent.tar"];

impl Rows {
    /// Makes [`MIX`] in `$OUTSIDE`. The proof stalls while `$STALL` is set.
    pub fn with_mixed_bundles() -> Self {
        let proof = "[ -z \"${STALL-}\" ] || sleep 600; sh tests/rows.sh";
        let rows = Self::shell().proof(proof).policy("[proof]\npass_env = ['STALL']").locked();
        rows.attempt("fix").exits(0);
        rows.bundled();
        rows.work(&rows.root, "mv fix.tar.gz good.tar.gz; head -c 300 good.tar.gz >cut.tar.gz");
        rows.attempt("echo '# no' >>src/rows.sh").exits(1);
        rows.bundled();
        rows.repack(r#"sed -i 's/"verdict": "fail"/"verdict": "pass"/' verdict.json"#);
        rows.work(&rows.root, "mv fix.tar.gz \"it's failing.tar.gz\"; mv altered.tar forged.tar");
        rows
    }

    /// `replay --json`, in `$OUTSIDE`.
    pub fn replay_all(&self, targets: &[&str], flags: &[&str]) -> Ran {
        self.seal_in(&self.root, &[&["replay", "--json"], flags, &["--"], targets].concat())
    }
}

/// What a result says, less the times and paths that differ from run to run.
pub fn gist(result: &Value) -> Value {
    let [recorded, replayed] = ["recorded", "replayed"].map(|side| &result[side]["verdict"]);
    json!([
        result["verdict"],
        result["exit_code"],
        result["findings"],
        result["message"],
        recorded,
        replayed
    ])
}

/// The [`gist`] of each result of a batch.
pub fn gists(batch: &Ran) -> Vec<Value> {
    batch.json()["results"].as_array().unwrap().iter().map(gist).collect()
}

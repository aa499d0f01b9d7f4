//! The network that a spike's agent has had. It is kept with the spike, since a flag may have set it.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use crate::envelope::{NetworkMode, NetworkPolicy};
use crate::error::Context;
use crate::format::Version;
use crate::process::confine::{self, Confinement, Reach};
use crate::rules::{Enforcement, NetworkReport};
use crate::store::Store;
use crate::{Error, Result, files};

/// `network.json`, in the spike's folder.
#[derive(Serialize, Deserialize)]
struct Stored {
    schema: Version<1>,
    #[serde(flatten)]
    report: NetworkReport,
}

fn file(store: &Store, id: &str) -> PathBuf {
    store.spike_dir(id).join("network.json")
}

/// Returns what the turns so far have had, if the network was not open in them.
pub fn so_far(store: &Store, id: &str) -> Result<Option<NetworkReport>> {
    let file = file(store, id);
    let read = files::exists(&file).then(|| files::read_json::<Stored>(&file)).transpose();
    let read = read
        .map_err(|it| it.hint(format!("`spike-seal kill --id {id}` saves its work and ends it")));
    Ok(read?.map(|stored| stored.report))
}

/// Notes a turn under these terms before it starts, so that the proof is held to them even if we are killed.
pub fn begin_turn(store: &Store, id: &str, terms: &NetworkPolicy) -> Result<Option<NetworkReport>> {
    if terms.mode == NetworkMode::Open {
        return Ok(None);
    }
    let mut report = so_far(store, id)?.unwrap_or_default();
    report.add_turn(terms, enforcement()?);
    save(store, id, &report).map(|()| Some(report))
}

pub fn save(store: &Store, id: &str, report: &NetworkReport) -> Result<()> {
    files::keep_json(&file(store, id), &Stored { schema: Version, report: report.clone() })
}

/// The terms of a run: the sealed ones, or those that `--network` asks for.
pub fn terms(
    sealed: &NetworkPolicy,
    asked: Option<NetworkMode>,
    is_confined: bool,
) -> Result<NetworkPolicy> {
    let policy = sealed.tightened(asked)?;
    match (is_confined, policy.mode) {
        (true, _) => Ok(policy),
        (false, mode) if mode == NetworkMode::Model || asked == Some(NetworkMode::Closed) => {
            Err(Error::new(format!(
                "an unconfined agent cannot be held to the network setting `{}`",
                mode.typed()
            ))
            .hint("leave out --no-confine"))
        }
        (false, _) => Ok(NetworkPolicy::default()),
    }
}

/// How this host closes a network.
pub fn enforcement() -> Result<Enforcement> {
    Ok(if confine::has_namespaces()? {
        Enforcement::Namespace
    } else {
        Enforcement::LandlockSeccomp
    })
}

/// Proves that this host can hold an agent to its model, and says how it would.
pub fn on_this_host() -> Result<NetworkReport> {
    let folder = tempfile::tempdir().context("cannot make a temporary folder")?;
    Confinement::reaching(
        &[],
        Reach::Nothing { door: Some(&confine::door()?), named: &[] },
        false,
    )?
    .prove_cut_off(folder.path())?;
    let (mut report, mode) = (NetworkReport::default(), NetworkMode::Model);
    report.add_turn(&NetworkPolicy { mode, hosts: Vec::new() }, enforcement()?);
    Ok(report)
}

//! `run --id`: whether a spike may have another turn, and on what terms.

use std::path::{Path, PathBuf};

use super::kill::require_free;
use crate::agent::{RunOptions, network, turns};
use crate::envelope::NetworkMode;
use crate::sandbox::ExtraPaths;
use crate::store::{Layout, Project, Record, Sealed, Selector, Spike, State, Store};
use crate::{Error, Result, files, text};

const START_ANOTHER: &str = "start a new spike with `spike-seal run`, without --id";

/// In a spike's folder: the text that `--task` gave.
fn task_file(store: &Store, id: &str) -> PathBuf {
    store.spike_dir(id).join("task.md")
}

/// Keeps the task that stands in for the card, so that a later turn gets it too.
pub(super) fn keep_task(store: &Store, id: &str, options: &RunOptions) -> Result<()> {
    options.task.iter().try_for_each(|task| files::replace(&task_file(store, id), task))
}

/// Holds the open spike that is meant, once no other command is using it.
pub(super) fn take_over(project: &Project, selector: &Selector) -> Result<Spike> {
    let closed = |id: &str| Error::new(format!("the spike {id} is closed")).hint(START_ANOTHER);
    let Some(Record { id, .. }) = project.choose(selector)? else {
        let named = selector.id.as_deref().and_then(|id| id.split('-').next()).unwrap_or_default();
        let found = project.store.closed_ids()?.into_iter().find(|id| id.starts_with(named));
        return Err(found.map_or_else(|| selector.none_open(), |id| closed(&id)));
    };
    require_free(&project.store, &id)?;
    let spike = project.hold(&id, true)?;
    let Record { state, workspace, repo, .. } = &spike.record;
    if *state != State::Open {
        return Err(closed(&id));
    }
    if *workspace == repo.root {
        return Err(Error::new(format!(
            "the spike {id} is in your checkout, where `run` starts no agent"
        ))
        .hint("start the agent there yourself, and then run `spike-seal verify`"));
    }
    if !workspace.is_dir() || project.store.belongings(&spike.record)?.workspace.is_none() {
        return Err(Error::new(format!("the workspace {} is gone", workspace.display()))
            .hint(START_ANOTHER));
    }
    // As in a first turn, `verify` may look in while the agent works.
    spike.lock.share().map(|()| spike)
}

/// The options for a further turn: those that were asked for, with the spike's own task, sandbox
/// and blindness. It is an error to ask for others, or with no time left.
pub(super) fn options_for(
    store: &Store,
    sealed: &Sealed,
    record: &Record,
    asked: &RunOptions,
) -> Result<RunOptions> {
    let (id, used) = (&record.id, turns::time_used(record));
    if !turns::has_time(&sealed.valid()?.policy.clock, used) {
        let used = text::duration(used);
        return Err(Error::new(format!(
            "the spike {id} is out of time, {used} after it was opened"
        ))
        .hint(START_ANOTHER));
    }
    if asked.blind && record.layout != Layout::Blind {
        return Err(Error::new(format!("the spike {id} is not blind, and cannot be made so"))
            .hint(format!("leave out --blind, or {START_ANOTHER}")));
    }
    require_same_sandbox(id, record.confinement.as_ref(), asked.confinement.as_ref())?;
    let file = task_file(store, id);
    let kept = || files::exists(&file).then(|| files::read(&file, files::MAX_RECORD_BYTES));
    let task = asked.task.clone().map(Ok).or_else(kept).transpose()?;
    Ok(RunOptions { task, confinement: record.confinement.clone(), ..asked.clone() })
}

/// The network of a further turn, which is that of the earlier ones, since a verdict gives one for all.
pub(super) fn network_for(
    store: &Store,
    record: &Record,
    asked: Option<NetworkMode>,
) -> Result<Option<NetworkMode>> {
    let (id, had) = (&record.id, network::so_far(store, &record.id)?.map(|report| report.mode));
    match asked {
        Some(asked) if asked != had.unwrap_or_default() => {
            let had = had.unwrap_or_default().typed();
            Err(Error::new(format!(
                "the spike {id} has had the network setting `{had}`, and keeps it"
            ))
            .hint(format!("leave out --network, or {START_ANOTHER}")))
        }
        _ => Ok(had),
    }
}

/// A verdict says how its agent was confined, so that must hold for every turn.
fn require_same_sandbox(
    id: &str,
    had: Option<&ExtraPaths>,
    asked: Option<&ExtraPaths>,
) -> Result<()> {
    let (problem, remedy) = match (had, asked) {
        (None, None) => return Ok(()),
        (None, Some(_)) => {
            ("was not confined, and cannot be made so".to_owned(), "add --no-confine")
        }
        (Some(_), None) => ("is confined, and stays so".to_owned(), "leave out --no-confine"),
        (Some(had), Some(asked)) => match first_new(had, asked) {
            None => return Ok(()),
            Some(path) => (
                format!("was not given {}, and its sandbox cannot grow", path.display()),
                "leave that path out",
            ),
        },
    };
    Err(Error::new(format!("the spike {id} {problem}"))
        .hint(format!("{remedy}, or {START_ANOTHER}")))
}

/// The first path of `asked` that `had` does not give in the same way.
fn first_new<'a>(had: &ExtraPaths, asked: &'a ExtraPaths) -> Option<&'a Path> {
    let kinds = [(&had.read, &asked.read), (&had.write, &asked.write), (&had.home, &asked.home)];
    let new = kinds.into_iter().find_map(|(had, asked)| asked.iter().find(|it| !had.contains(it)));
    new.map(PathBuf::as_path)
}

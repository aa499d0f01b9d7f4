//! An agent's turns in one spike: how many it has had, the time that is left, and giving up.

use std::io::Read;
use std::path::{Path, PathBuf};
use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::envelope::Clock;
use crate::error::Context;
use crate::format::{Moment, Version};
use crate::rules::{AgentAddenda, AgentReport};
use crate::store::{Record, State, Store};
use crate::{Result, files, text};

/// How much of a reason for giving up is kept.
const MAX_REASON_CHARS: usize = 2000;

/// No turn starts with less than this left, or than a tenth of a shorter clock.
const USEFUL_TIME: Duration = Duration::from_secs(30);

/// `turn.json`, in the spike's folder.
#[derive(Serialize, Deserialize)]
struct LatestTurn {
    schema: Version<1>,
    #[serde(flatten)]
    agent: AgentAddenda,
}

fn file(store: &Store, id: &str) -> PathBuf {
    store.spike_dir(id).join("turn.json")
}

/// Returns the latest turn of an open spike, if an agent has had one.
pub fn latest(store: &Store, id: &str) -> Result<Option<AgentAddenda>> {
    let file = file(store, id);
    let read = files::exists(&file).then(|| files::read_json::<LatestTurn>(&file)).transpose();
    let read = read.map_err(|it| it.hint("delete that file, and the attempts count from 1 again"));
    Ok(read?.map(|turn| turn.agent))
}

fn save(store: &Store, id: &str, agent: AgentAddenda) -> Result<()> {
    files::keep_json(&file(store, id), &LatestTurn { schema: Version, agent })
}

/// Counts one more turn, by the agent `name`. Returns its number, from 1.
///
/// Until [`end`] is called, a verdict on the spike says nothing of an agent.
pub fn begin(store: &Store, record: &mut Record, name: &str) -> Result<u32> {
    let attempt = latest(store, &record.id)?.map_or(1, |last| last.attempt.saturating_add(1));
    if record.agent.take().is_some() {
        store.save(record)?;
    }
    save(store, &record.id, AgentAddenda { name: name.to_owned(), attempt, gave_up: None })?;
    Ok(attempt)
}

/// Records how the turn ended, for the verdicts that follow.
pub fn end(
    store: &Store,
    record: &mut Record,
    report: AgentReport,
    gave_up: Option<String>,
) -> Result<()> {
    if let Some(turn) = latest(store, &record.id)?.filter(|_| gave_up.is_some()) {
        save(store, &record.id, AgentAddenda { gave_up, ..turn })?;
    }
    record.agent = Some(report);
    store.save(record)
}

/// Reads the start of an agent's reason for giving up. A file that is absent or blank gives none.
///
/// The agent chose what is at that path, so a link or a pipe is an error, and is never read.
pub fn read_reason(file: &Path) -> Result<Option<String>> {
    let mut bytes = Vec::new();
    let read = files::open_unlinked(file).and_then(|it| it.take(1 << 16).read_to_end(&mut bytes));
    files::if_present(read).context("GIVE_UP_FILE is not a plain file that can be read")?;
    Ok(reason(&encoding_rs::UTF_8.decode(&bytes).0))
}

/// Trims and shortens a reason for giving up. A blank one is none.
pub fn reason(written: &str) -> Option<String> {
    let reason = text::shorten(written.replace("\r\n", "\n").trim(), MAX_REASON_CHARS);
    Some(reason).filter(|it| !it.is_empty())
}

/// How long a spike's clock has run. It starts once the workspace is ready.
pub fn time_used(record: &Record) -> Duration {
    match record.state {
        State::Opening => Duration::ZERO,
        _ => Moment::now().since(record.opened_at),
    }
}

/// When the agent is stopped: early enough that what it has done can still be handed in.
pub fn agent_time(clock: &Clock) -> Option<Duration> {
    let total = clock.total.filter(|total| total.as_secs() >= 60);
    let in_time = total.map_or(Duration::MAX, |total| total - Duration::from_secs(10));
    clock.agent.map(|agent| agent.min(in_time))
}

/// The time that all turns share, by whichever clock ends first.
pub fn time_in_all(clock: &Clock) -> Option<Duration> {
    [agent_time(clock), clock.total].into_iter().flatten().min()
}

/// Whether enough of both clocks is left for another turn, once `used` has passed since `open`.
pub fn has_time(clock: &Clock, used: Duration) -> bool {
    time_in_all(clock).is_none_or(|all| all.saturating_sub(used) > USEFUL_TIME.min(all / 10))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::envelope::Policy;

    #[test]
    fn a_turn_needs_useful_time_on_both_clocks() {
        for (clock, used, expected) in [
            ("agent = '10m'", 569, true),
            ("agent = '10m'", 571, false),
            ("agent = '10s'", 8, true),
            ("agent = '10s'", 9, false),
            ("agent = 'off', total = '10m'", 571, false),
            ("agent = '1h', total = '10m'", 561, false),
            ("agent = 'off', total = 'off'", 1_000_000, true),
        ] {
            let policy = Policy::parse("", &format!("clock = {{ {clock} }}"), None).unwrap();
            assert_eq!(has_time(&policy.clock, Duration::from_secs(used)), expected, "{clock}");
        }
    }

    #[test]
    fn a_reason_is_text_of_bounded_size() {
        let folder = tempfile::tempdir().unwrap();
        let file = folder.path().join("reason");
        assert_eq!(read_reason(&file), Ok(None));
        let long = "é".repeat(MAX_REASON_CHARS);
        for (written, expected) in [
            (b" \n".to_vec(), None),
            (b"\xef\xbb\xbfa\r\nb\xff\r\n".to_vec(), Some("a\nb\u{fffd}".to_owned())),
            (long.repeat(100).into_bytes(), Some(format!("{long}…"))),
        ] {
            files::write(&file, written).unwrap();
            assert_eq!(read_reason(&file), Ok(expected));
        }
    }
}

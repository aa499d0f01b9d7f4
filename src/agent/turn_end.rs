//! What an agent sends to its hook when it has finished a turn.

use std::path::PathBuf;

use serde::Deserialize;

use super::preset::Preset;
use super::{card, turns};
use crate::error::Context;
use crate::{Result, files};

/// What an agent writes at the start of a line of its reply, before its reason for giving up.
const GIVE_UP: &str = "GIVE UP:";

/// The fields that we read, under each agent's names for them.
#[derive(Deserialize)]
pub(crate) struct TurnEnd {
    cwd: Option<PathBuf>,
    /// Whether the agent had been sent back to work by a hook.
    #[serde(default, rename = "stop_hook_active")]
    pub was_sent_back: bool,
    #[serde(rename = "last_assistant_message", alias = "prompt_response")]
    reply: Option<String>,
}

impl TurnEnd {
    pub fn parse(call: &[u8]) -> Result<Self> {
        serde_json::from_slice(call).context("the hook's input is not the end of a turn")
    }

    /// Whether a hook's input is for the end of a turn, by the name of its event.
    pub fn is_event(call: &[u8]) -> bool {
        #[derive(Deserialize)]
        struct Event {
            hook_event_name: String,
        }
        let event = serde_json::from_slice::<Event>(call);
        event.is_ok_and(|event| Preset::any_ends_turn_with(&event.hook_event_name))
    }

    /// The folder that the agent works in.
    pub fn folder(&self) -> PathBuf {
        files::resolve(self.cwd.as_deref().unwrap_or(".".as_ref()))
    }

    /// The agent's reason for giving up: all of its reply from the marker on.
    pub fn gave_up(&self) -> Option<String> {
        let reply = self.reply.as_deref()?;
        let is_markup = |c: char| " \t*_`#>".contains(c);
        let starts_a_line = |at: usize| {
            let before = reply[..at].trim_end_matches(is_markup);
            before.is_empty() || before.ends_with('\n')
        };
        let (at, _) = reply.match_indices(GIVE_UP).find(|(at, _)| starts_a_line(*at))?;
        turns::reason(reply[at + GIVE_UP.len()..].trim_start_matches(['*', '_']))
    }
}

/// Tells an agent that has no `GIVE_UP_FILE` how to give up.
pub(crate) fn way_out() -> String {
    card::way_out(&format!("your reply, on a line that starts with \"{GIVE_UP}\""))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_line_that_starts_with_the_marker_gives_up() {
        for (reply, expected) in [
            ("GIVE UP: the test is wrong", Some("the test is wrong")),
            ("I tried.\r\n\r\n**GIVE UP:** `a` is wrong.\r\nSee b.", Some("`a` is wrong.\nSee b.")),
            ("I will not write GIVE UP: here", None),
            ("GIVE UP: ", None),
            (&way_out(), None),
        ] {
            let end = TurnEnd { cwd: None, was_sent_back: false, reply: Some(reply.into()) };
            assert_eq!(end.gave_up().as_deref(), expected, "{reply}");
        }
    }
}

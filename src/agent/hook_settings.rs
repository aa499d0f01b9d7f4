//! Our entries in an agent's settings file, which is JSON of one shape for all known agents.

use std::path::{Path, PathBuf};

use serde::Deserialize;
use serde_json::{Map, Value, json};

use crate::error::Context;
use crate::{Error, Result, files, text};

/// How long an agent waits for a verdict. The seal's own clocks are what stop a proof.
const VERDICT_SECONDS: u64 = 24 * 60 * 60;

/// Where an agent keeps its hooks, and its names for them.
#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct HookFormat {
    /// Relative to the top of the project.
    pub project_file: PathBuf,
    /// Relative to the home folder.
    pub home_file: PathBuf,
    before_write: String,
    /// The pattern that matches the names of the tools that write.
    write_tools: String,
    pub end_of_turn: String,
    timeout_units_per_second: u64,
    /// What the user must do before the agent runs newly installed hooks.
    pub to_activate: String,
}

/// Which of our hooks are wanted.
#[derive(Clone, Copy)]
pub(crate) enum Hooks<'a> {
    BeforeWrite,
    /// Also the one at the end of a turn, whose verdicts name this agent.
    Both(&'a str),
}

impl HookFormat {
    /// Returns settings that hold our hooks and nothing else.
    pub fn settings(&self, hooks: Hooks<'_>) -> Result<Value> {
        let program = std::env::current_exe().context("cannot find this program")?;
        let command = format!("{} hook", text::shell_word(&program.to_string_lossy()));
        let handler = json!({"type": "command", "command": command});
        let mut events =
            json!({&self.before_write: [{"matcher": self.write_tools, "hooks": [handler]}]});
        if let Hooks::Both(agent) = hooks {
            let command = format!("{command} --end-of-turn {agent}");
            let timeout = VERDICT_SECONDS * self.timeout_units_per_second;
            let handler = json!({"type": "command", "command": command, "timeout": timeout});
            events[&self.end_of_turn] = json!([{"hooks": [handler]}]);
        }
        Ok(json!({"hooks": events}))
    }
}

/// Returns the text of the settings `file` with the hooks of `ours` in it, or `None` if it has them.
pub(crate) fn merge(file: &Path, ours: &Value) -> Result<Option<String>> {
    let before = if file.exists() { files::read_typed(file)? } else { String::new() };
    let old: Value = match before.trim() {
        "" => json!({}),
        _ => serde_json::from_str(&before).map_err(|error| {
            Error::at(file.display(), error.line(), format_args!("this is not JSON: {error}"))
        })?,
    };
    let misshapen = |what: &str| Error::new(format!("{}: {what}", file.display()));
    let mut new = old.clone();
    let top = new.as_object_mut().ok_or_else(|| misshapen("the settings are not an object"))?;
    let events = top.entry("hooks").or_insert(json!({})).as_object_mut();
    let events = events.ok_or_else(|| misshapen("`hooks` is not an object"))?;
    for (event, wanted) in ours["hooks"].as_object().into_iter().flat_map(Map::iter) {
        let groups = events.entry(event).or_insert(json!([])).as_array_mut();
        let groups = groups.ok_or_else(|| misshapen(&format!("`hooks.{event}` is not a list")))?;
        put_group(groups, &wanted[0]);
    }
    Ok((new != old).then(|| format!("{new:#}\n")))
}

/// Makes `wanted` the only group with a handler of ours, in the place of an earlier one.
fn put_group(groups: &mut Vec<Value>, wanted: &Value) {
    let is_ours = |handler: &Value| {
        handler["command"] == wanted["hooks"][0]["command"]
            || handler["command"].as_str().is_some_and(is_our_command)
    };
    let mut unplaced = Some(wanted.clone());
    groups.retain_mut(|group| {
        let handlers = group.get_mut("hooks").and_then(Value::as_array_mut);
        let Some(handlers) = handlers.filter(|all| all.iter().any(is_ours)) else { return true };
        handlers.retain(|handler| !is_ours(handler));
        !handlers.is_empty() || unplaced.take().map(|wanted| *group = wanted).is_some()
    });
    groups.extend(unplaced);
}

/// Whether a command is `spike-seal hook`, by any path, and not part of a longer command.
fn is_our_command(command: &str) -> bool {
    let flag = command.rsplit_once(" --end-of-turn ").filter(|(_, agent)| !agent.contains(' '));
    let command = flag.map_or(command, |(start, _)| start);
    command.strip_suffix(" hook").is_some_and(|word| {
        let path = word.trim_matches('\'');
        Path::new(path).ends_with("spike-seal") && text::shell_word(path) == word
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn group(commands: &[&str]) -> Value {
        json!({"hooks": commands.iter().map(|it| json!({"command": it})).collect::<Vec<_>>()})
    }

    #[test]
    fn only_our_own_handlers_are_replaced() {
        const NEW: &str = "/new/spike-seal hook";
        const WRAPPED: &str = "make lint && /bin/spike-seal hook";
        type Groups = &'static [&'static [&'static str]];
        let cases: &[(Groups, Groups)] = &[
            (&[], &[&[NEW]]),
            (&[&["lint"], &[]], &[&["lint"], &[], &[NEW]]),
            (&[&["spike-seal hook --end-of-turn codex"], &["lint"]], &[&[NEW], &["lint"]]),
            (&[&["'/my tools/spike-seal' hook"], &[NEW]], &[&[NEW]]),
            (&[&["lint", "/old/spike-seal hook"]], &[&["lint"], &[NEW]]),
            (
                &[&[WRAPPED], &["my-spike-seal hook"]],
                &[&[WRAPPED], &["my-spike-seal hook"], &[NEW]],
            ),
        ];
        for (before, after) in cases {
            let groups = |all: Groups| all.iter().map(|it| group(it)).collect::<Vec<_>>();
            let mut merged = groups(before);
            put_group(&mut merged, &group(&[NEW]));
            assert_eq!(merged, groups(after), "{before:?}");
        }
    }
}

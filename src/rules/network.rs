//! What a verdict says of the network that its agent had.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::envelope::{NetworkMode, NetworkPolicy};
use crate::text;

/// The agent chooses the names that are counted, so there is a limit on them.
const MAX_NAMES: usize = 100;
const MAX_NAME_CHARS: usize = 120;
const OTHERS: &str = "(others)";

/// The verdict's `network`, over all of the spike's turns.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct NetworkReport {
    pub mode: NetworkMode,
    /// `None` if the network was open.
    pub enforced_by: Option<Enforcement>,
    /// Those that the agent could reach, unread, beside its model.
    pub hosts: Vec<String>,
    /// The ways out that this host could not close.
    pub still_open: Vec<String>,
    #[serde(flatten)]
    pub traffic: Traffic,
}

/// From the stronger to the weaker.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Enforcement {
    Namespace,
    LandlockSeccomp,
}

/// What the relay saw. It holds no body and no key.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Traffic {
    /// Requests and tunnels, by host.
    pub passed: Counts,
    pub refused: Counts,
    /// The refused ones again, by reason.
    pub refusals: Counts,
    /// The tools and fields that were taken out of requests, by name.
    pub removed: Counts,
}

#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Counts(pub BTreeMap<String, u64>);

impl Counts {
    pub fn count(&mut self, name: &str) {
        let name = text::shorten(&text::escape(name), MAX_NAME_CHARS);
        let has_room = self.0.len() < MAX_NAMES || self.0.contains_key(&name);
        let count = self.0.entry(if has_room { name } else { OTHERS.to_owned() }).or_default();
        *count = count.saturating_add(1);
    }
}

impl std::fmt::Display for Counts {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(&text::some_of(self.0.iter().map(|(name, n)| format!("{name} ({n})")), 5))
    }
}

impl Enforcement {
    /// What stays open under it, in this mode.
    pub fn gap(self, mode: NetworkMode) -> Option<&'static str> {
        (self == Self::LandlockSeccomp && mode == NetworkMode::Model)
            .then_some("TCP to the relay's port number on any other host")
    }
}

impl NetworkReport {
    /// Takes in one more turn. The report keeps the weakest terms that any turn had.
    pub fn add_turn(&mut self, policy: &NetworkPolicy, how: Enforcement) {
        (self.mode, self.enforced_by) = (policy.mode, self.enforced_by.max(Some(how)));
        if policy.mode == NetworkMode::Model {
            self.hosts.clone_from(&policy.hosts);
        }
        let gap = self.enforced_by.and_then(|how| how.gap(self.mode));
        self.still_open = gap.into_iter().map(Into::into).collect();
    }

    /// Labelled lines for a person. There are none if the network was open.
    pub fn lines(&self) -> Vec<(&'static str, String)> {
        let mode = match self.mode {
            NetworkMode::Open => return Vec::new(),
            NetworkMode::Model => "the model only",
            NetworkMode::Closed => "closed",
        };
        let how = match self.enforced_by {
            Some(Enforcement::Namespace) => "in a namespace",
            _ => "by Landlock and seccomp, with no namespace and no loopback",
        };
        let Traffic { passed, refusals, removed, .. } = &self.traffic;
        let mut lines = vec![
            ("network", format!("{mode}, {how}")),
            ("way out", self.hosts.join(", ")),
            ("not shut", self.still_open.join("; ")),
            ("passed", passed.to_string()),
            ("refused", refusals.to_string()),
            ("removed", removed.to_string()),
        ];
        lines.retain(|line| !line.1.is_empty());
        lines
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_agent_cannot_fill_the_verdict_with_names() {
        let mut counts = Counts::default();
        (0..1000).for_each(|n| counts.count(&format!("{n}\x1b{}", "x".repeat(500))));
        assert_eq!((counts.0.len(), counts.0[OTHERS]), (MAX_NAMES + 1, 900));
        assert!(counts.0.keys().all(|name| name.len() < 130 && !name.contains('\x1b')));
    }

    #[test]
    fn a_later_turn_does_not_hide_a_weaker_one() {
        let (mut report, mode) = (NetworkReport::default(), NetworkMode::Model);
        for how in [Enforcement::LandlockSeccomp, Enforcement::Namespace] {
            report.add_turn(&NetworkPolicy { mode, hosts: Vec::new() }, how);
        }
        assert_eq!(report.enforced_by, Some(Enforcement::LandlockSeccomp));
        assert_eq!(report.still_open.len(), 1);
    }
}

//! `network` and `hosts` under `[sandbox]`: how much of the network a run may have.

use serde::{Deserialize, Serialize};

use crate::settings::{Table, Value};
use crate::{Error, Result};

/// From the widest to the narrowest.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum NetworkMode {
    #[default]
    Open,
    /// The agent reaches its model through the relay. The proof reaches nothing.
    Model,
    Closed,
}

impl NetworkMode {
    /// As the policy and `--network` spell it.
    pub fn typed(self) -> &'static str {
        match self {
            Self::Open => "true",
            Self::Model => "model",
            Self::Closed => "false",
        }
    }
}

impl std::str::FromStr for NetworkMode {
    type Err = Error;

    fn from_str(typed: &str) -> Result<Self> {
        let mut all = [Self::Open, Self::Model, Self::Closed].into_iter();
        all.find(|mode| typed.trim().eq_ignore_ascii_case(mode.typed()))
            .ok_or_else(|| Error::new("it must be model, true or false"))
    }
}

#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct NetworkPolicy {
    pub mode: NetworkMode,
    /// `HOST` or `HOST:PORT`, in lower case, that the agent may reach beside its model.
    pub hosts: Vec<String>,
}

impl NetworkPolicy {
    pub(super) fn read(table: &mut Table<'_>) -> Result<Self> {
        let mode = table.get("network", mode)?.unwrap_or_default();
        let hosts = table.take("hosts")?.into_iter().flat_map(Value::items);
        let hosts = hosts.map(|value| match mode {
            NetworkMode::Closed => Err(value
                .error("cannot be reached with `network = false`")
                .hint(r#"write `network = "model"`, or take `hosts` out"#)),
            _ => host(value),
        });
        Ok(Self { mode, hosts: hosts.collect::<Result<_>>()? })
    }

    /// The same with the mode that `--network` asks for, unless that is wider.
    pub fn tightened(&self, asked: Option<NetworkMode>) -> Result<Self> {
        let mode = asked.unwrap_or(self.mode);
        if mode < self.mode {
            let (asked, sealed) = (mode.typed(), self.mode.typed());
            return Err(Error::new(format!(
                "--network {asked} is wider than `{sealed}`, which already applies"
            ))
            .hint("leave out --network, or change `network` under [sandbox] and lock again"));
        }
        Ok(Self { mode, hosts: self.hosts.clone() })
    }

    /// Whether `hosts` has this host and port. An entry with no port stands for 80 and 443.
    pub fn lists(&self, host: &str, port: u16) -> bool {
        let host = host.to_ascii_lowercase();
        self.hosts.contains(&format!("{host}:{port}"))
            || ([80, 443].contains(&port) && self.hosts.contains(&host))
    }
}

fn mode(value: Value<'_>) -> Result<NetworkMode> {
    if value.word().is_ok_and(|word| word.parse() == Ok(NetworkMode::Model)) {
        return Ok(NetworkMode::Model);
    }
    let wrong = value.error("is not known").hint(r#"write true, false or "model""#);
    let is_open = value.boolean().map_err(|_| wrong)?;
    Ok(if is_open { NetworkMode::Open } else { NetworkMode::Closed })
}

fn host(value: Value<'_>) -> Result<String> {
    let wrong = value.error("must be HOST or HOST:PORT");
    let typed = value.string()?.trim().to_ascii_lowercase();
    let split = typed.rsplit_once(':').filter(|_| !typed.ends_with(']'));
    let (name, port) = split.unwrap_or((&typed, "443"));
    let is_name = match name.strip_prefix('[').and_then(|it| it.strip_suffix(']')) {
        Some(address) => address.parse::<std::net::Ipv6Addr>().is_ok(),
        None => {
            let is_plain = |c: char| c.is_ascii_alphanumeric() || "-_".contains(c);
            name.split('.').all(|label| !label.is_empty() && label.chars().all(is_plain))
        }
    };
    match is_name && port.parse::<std::num::NonZeroU16>().is_ok_and(|it| it.to_string() == port) {
        true => Ok(typed),
        false => Err(wrong.hint("name each host in full, with no scheme, path or wildcard")),
    }
}

#[cfg(test)]
mod tests {
    use super::NetworkMode::*;
    use super::*;
    use crate::envelope::Policy;

    fn read(keys: &str) -> Result<NetworkPolicy> {
        Policy::parse_full("P", &format!("[sandbox]\n{keys}"), None).map(|it| it.1.network)
    }

    #[test]
    fn a_mode_can_only_be_tightened() {
        for (keys, asked, expected) in [
            ("", None, Some(Open)),
            ("", Some(Model), Some(Model)),
            ("network = 'Model'", None, Some(Model)),
            ("network = 'model'", Some(Closed), Some(Closed)),
            ("network = 'model'", Some(Open), None),
            ("network = False", Some(Model), None),
        ] {
            let mode = read(keys).unwrap().tightened(asked).map(|it| it.mode);
            assert_eq!(mode.ok(), expected, "{keys}");
        }
    }

    #[test]
    fn a_host_is_listed_by_its_whole_name_and_port() {
        let policy =
            read("hosts = ['Registry.example', 'login.example:8443', '[::1]:81']").unwrap();
        for (host, port, expected) in [
            ("registry.EXAMPLE", 443, true),
            ("registry.example", 80, true),
            ("registry.example", 22, false),
            ("a.registry.example", 443, false),
            ("login.example", 8443, true),
            ("login.example", 443, false),
            ("[::1]", 81, true),
        ] {
            assert_eq!(policy.lists(host, port), expected, "{host}:{port}");
        }
    }

    #[test]
    fn a_mistake_names_its_line() {
        let hosts =
            ["https://a.example", "*.example", "a.example/x", "a:0", "a:", "", "u@a", "::1"];
        let others = ["network = 'models'", "network = 3", "hosts = ['a']\nnetwork = false"];
        for keys in
            hosts.map(|it| format!("hosts = ['{it}']")).into_iter().chain(others.map(Into::into))
        {
            let error = read(&keys).unwrap_err();
            assert!(error.message.starts_with("P:2: ") && error.hint.is_some(), "{keys}: {error}");
        }
    }
}

//! The caller's base URLs and keys, and what the agent is given in their place.

use std::ffi::{OsStr, OsString};

use hyper::Uri;
use hyper::header::{HeaderMap, HeaderName, HeaderValue};

use super::api::Provider;
use crate::process::Env;
use crate::{Error, Result};

/// The variables that a provider's clients read.
struct Variables {
    provider: Provider,
    /// The first that is set counts.
    base_urls: &'static [&'static str],
    default_url: &'static str,
    /// What the base URL ends with.
    version: &'static str,
    /// Each with the header that it goes in. The first for each header counts.
    keys: &'static [(&'static str, &'static str)],
    /// It holds further headers, one a line, which may be keys too.
    headers: Option<&'static str>,
}

const VARIABLES: [Variables; 3] = [
    Variables {
        provider: Provider::Anthropic,
        base_urls: &["ANTHROPIC_BASE_URL", "ANTHROPIC_API_BASE"],
        default_url: "https://api.anthropic.com",
        version: "",
        keys: &[
            ("ANTHROPIC_API_KEY", "x-api-key"),
            ("ANTHROPIC_AUTH_TOKEN", "authorization"),
            ("CLAUDE_CODE_OAUTH_TOKEN", "authorization"),
        ],
        headers: Some("ANTHROPIC_CUSTOM_HEADERS"),
    },
    Variables {
        provider: Provider::OpenAi,
        base_urls: &["OPENAI_BASE_URL", "OPENAI_API_BASE"],
        default_url: "https://api.openai.com/v1",
        version: "/v1",
        keys: &[("CODEX_API_KEY", "authorization"), ("OPENAI_API_KEY", "authorization")],
        headers: None,
    },
    Variables {
        provider: Provider::Gemini,
        base_urls: &["GOOGLE_GEMINI_BASE_URL"],
        default_url: "https://generativelanguage.googleapis.com",
        version: "",
        keys: &[("GEMINI_API_KEY", "x-goog-api-key"), ("GOOGLE_API_KEY", "x-goog-api-key")],
        headers: None,
    },
];

/// A shorter key is a placeholder for a local model, and would be found in other text by chance.
const SHORTEST_SECRET: usize = 8;

/// Where one provider's calls go, and with which headers.
pub(super) struct Account {
    provider: Provider,
    /// With no slash at its end.
    pub base_url: String,
    /// Its host and any port.
    pub host: String,
    pub headers: HeaderMap,
    pub has_key: bool,
}

pub(super) struct Accounts {
    all: Vec<Account>,
    /// The keys, longest first.
    pub secrets: Vec<String>,
    /// What the agent has in place of each key.
    pub stand_in: String,
    /// Whether the caller has set any key or base URL.
    pub is_set_up: bool,
}

impl Accounts {
    pub fn read(env: &Env, stand_in: String) -> Result<Self> {
        let mut accounts =
            Self { all: Vec::new(), secrets: Vec::new(), stand_in, is_set_up: false };
        VARIABLES.iter().try_for_each(|variables| accounts.add(variables, env))?;
        accounts.secrets.retain(|secret| secret.len() >= SHORTEST_SECRET);
        accounts.secrets.sort_by_key(|secret| std::cmp::Reverse(secret.len()));
        Ok(accounts)
    }

    fn add(&mut self, variables: &Variables, env: &Env) -> Result<()> {
        let given = variables.base_urls.iter().find_map(|name| Some((*name, value(env, name)?)));
        self.is_set_up |= given.is_some();
        let (name, typed) = given.unwrap_or(("", variables.default_url.into()));
        let host = host_of(&typed).ok_or_else(|| {
            Error::new(format!("{name} is not a base URL that the relay can use"))
                .hint("write http://HOST/PATH or https://HOST/PATH, with no password and no query")
        })?;
        let (mut headers, mut has_key) = (HeaderMap::new(), false);
        for &(name, header) in variables.keys {
            let Some(key) = value(env, name) else { continue };
            let sent =
                if header == "authorization" { format!("Bearer {key}") } else { key.clone() };
            let (header, sent) = header_from(name, header, &sent)?;
            headers.entry(header).or_insert(sent);
            (has_key, self.is_set_up) = (true, true);
            self.secrets.push(key);
        }
        if let Some((name, lines)) = variables.headers.and_then(|it| Some((it, value(env, it)?))) {
            for line in lines.lines().filter(|line| !line.trim().is_empty()) {
                let (header, sent) = line.split_once(':').unwrap_or_default();
                headers.extend([header_from(name, header.trim(), sent.trim())?]);
                let is_key = |word| header.to_lowercase().contains(word);
                if ["key", "auth", "token", "secret"].into_iter().any(is_key) {
                    self.secrets.extend(sent.split_whitespace().last().map(str::to_owned));
                }
            }
        }
        let base_url = typed.trim_end_matches('/').to_owned();
        self.all.push(Account { provider: variables.provider, base_url, host, headers, has_key });
        Ok(())
    }

    pub fn of(&self, provider: Provider) -> &Account {
        self.all.iter().find(|it| it.provider == provider).expect("each provider has one")
    }

    /// Puts the stand-in wherever `bytes` has a key.
    pub fn redact(&self, bytes: &[u8]) -> Vec<u8> {
        self.secrets.iter().fold(bytes.to_vec(), |bytes, secret| {
            let (mut redacted, mut done) = (Vec::new(), 0);
            for at in memchr::memmem::find_iter(&bytes, secret) {
                redacted.extend([&bytes[done..at], self.stand_in.as_bytes()].concat());
                done = at + secret.len();
            }
            [&redacted, &bytes[done..]].concat()
        })
    }

    /// Takes the keys out of the agent's variables, and points its clients at `relay`.
    pub fn disguise(&self, env: &mut Env, relay: &str) {
        use std::os::unix::ffi::OsStringExt;
        for text in env.values_mut() {
            *text = OsString::from_vec(self.redact(text.as_encoded_bytes()));
        }
        for Variables { base_urls, version, keys, headers, .. } in VARIABLES {
            env.extend(
                base_urls.iter().map(|name| (name.into(), format!("{relay}{version}").into())),
            );
            for (name, _) in keys {
                if value(env, name).is_some() {
                    env.insert(name.into(), self.stand_in.clone().into());
                }
            }
            headers.into_iter().for_each(|name| _ = env.remove(OsStr::new(name)));
        }
    }
}

/// A variable that is set and not blank, less the white space that a pasted value may have.
fn value(env: &Env, name: &str) -> Option<String> {
    let value = env.get(OsStr::new(name))?.to_string_lossy();
    Some(value.trim().to_owned()).filter(|value| !value.is_empty())
}

fn host_of(base_url: &str) -> Option<String> {
    let uri: Uri = base_url.parse().ok()?;
    let host = uri.authority()?.as_str();
    let is_plain = !host.contains('@') && !base_url.contains(['?', '#']);
    (is_plain && matches!(uri.scheme_str()?, "http" | "https")).then(|| host.to_ascii_lowercase())
}

fn header_from(variable: &str, name: &str, value: &str) -> Result<(HeaderName, HeaderValue)> {
    name.parse().ok().zip(value.parse().ok()).ok_or_else(|| {
        Error::new(format!("{variable} cannot be sent as an HTTP header"))
            .hint("set it again, and look for a stray line break")
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn env(pairs: &[(&str, &str)]) -> Env {
        pairs.iter().map(|(name, value)| (name.into(), value.into())).collect()
    }

    #[test]
    fn the_relay_has_the_keys_and_the_agent_has_none() {
        let mut env = env(&[
            ("ANTHROPIC_AUTH_TOKEN", "first-secret\r\n"),
            ("ANTHROPIC_CUSTOM_HEADERS", "X-Team: a\nX-Gate-Key: second-secret"),
            ("OPENAI_API_KEY", "x"),
            ("OPENAI_BASE_URL", "http://Gateway.example:81/openai/"),
            ("COPY", "a first-secret, x"),
            ("OTHER_COPY", "second-secret"),
        ]);
        let accounts = Accounts::read(&env, "STAND-IN".into()).unwrap();
        let [anthropic, openai, gemini] = VARIABLES.map(|it| accounts.of(it.provider));
        assert_eq!(anthropic.headers["authorization"], "Bearer first-secret");
        assert_eq!(anthropic.headers["x-gate-key"], "second-secret");
        assert_eq!(
            (&*openai.base_url, &*openai.host),
            ("http://Gateway.example:81/openai", "gateway.example:81")
        );
        assert!(gemini.headers.is_empty() && !gemini.has_key);
        accounts.disguise(&mut env, "http://relay");
        assert!(!format!("{env:?}").contains("secret"), "{env:?}");
        for (name, expected) in [
            ("COPY", "a STAND-IN, x"),
            ("OPENAI_API_KEY", "STAND-IN"),
            ("OPENAI_BASE_URL", "http://relay/v1"),
        ] {
            assert_eq!(value(&env, name).unwrap(), expected);
        }
    }

    #[test]
    fn a_bad_variable_is_named_and_not_quoted() {
        for pair in [
            ("ANTHROPIC_BASE_URL", "secret.example"),
            ("ANTHROPIC_BASE_URL", "https://user:secret@a.example"),
            ("OPENAI_BASE_URL", "https://a.example/v1?key=secret"),
            ("GEMINI_API_KEY", "a\nsecret"),
            ("ANTHROPIC_CUSTOM_HEADERS", "secret"),
        ] {
            let message = Accounts::read(&env(&[pair]), String::new()).err().unwrap().message;
            assert!(message.starts_with(pair.0) && !message.contains("secret"), "{message}");
        }
    }
}

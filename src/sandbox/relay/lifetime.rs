//! A relay's life: it is set up before an agent's turn, and serves for just that long.

use std::io;
use std::sync::{Arc, Mutex, OnceLock};

use hyper_util::client::proxy::matcher::Matcher;
use tokio::sync::oneshot;

use super::account::Accounts;
use super::dial;
use super::server::Server;
use crate::envelope::NetworkPolicy;
use crate::error::Context;
use crate::process::{Door, Env, confine};
use crate::rules::Traffic;
use crate::{Error, Progress, Result};

const LOOPBACK: [&str; 4] = ["localhost", "127.0.0.1", "::1", "0.0.0.0"];

/// The relay of one turn.
pub(crate) struct Relay {
    pub door: Arc<Door>,
    server: Arc<Server>,
}

impl Relay {
    /// Reads the caller's keys, base URLs and proxy from this process's variables.
    pub fn new(policy: &NetworkPolicy, progress: &dyn Progress) -> Result<Self> {
        let stand_in = format!("sk-stand-in-{}", secret()?);
        let accounts = Accounts::read(&std::env::vars_os().collect(), stand_in)?;
        if !accounts.is_set_up {
            progress.warn("the relay has no key to add: set ANTHROPIC_API_KEY, OPENAI_API_KEY or GEMINI_API_KEY, since a login in your home is not copied");
        }
        let door = confine::door()?;
        let server = Server {
            accounts,
            policy: policy.clone(),
            address: format!("127.0.0.1:{}", door.port),
            is_shared: door.is_shared(),
            proxies: Arc::new(Matcher::from_env()),
            outside: OnceLock::new(),
            traffic: Mutex::default(),
        };
        Ok(Self { door, server: Arc::new(server) })
    }

    pub fn url(&self) -> String {
        format!("http://{}", self.server.address)
    }

    pub fn stand_in(&self) -> &str {
        &self.server.accounts.stand_in
    }

    /// Whether `text` holds one of the caller's keys.
    pub fn finds_key_in(&self, text: &[u8]) -> bool {
        self.server.accounts.redact(text) != text
    }

    /// Takes the keys out of the agent's variables, and makes the relay its API and its proxy.
    pub fn redirect(&self, env: &mut Env) {
        self.server.accounts.disguise(env, &self.url());
        env.retain(|name, _| !name.to_ascii_lowercase().as_encoded_bytes().ends_with(b"_proxy"));
        let own = own_names(&self.server.policy);
        for (name, value) in
            [("http_proxy", self.url()), ("https_proxy", self.url()), ("no_proxy", own)]
        {
            env.extend([name.into(), name.to_uppercase()].map(|it| (it.into(), (&value).into())));
        }
    }

    /// Serves while `run` does, and adds what it saw to `traffic`. No connection outlives this.
    pub fn serve_during<T>(
        &self,
        traffic: &mut Traffic,
        run: impl FnOnce() -> Result<T>,
    ) -> Result<T> {
        self.server.note(|own| own.clone_from(traffic));
        let (stop, stopped) = oneshot::channel::<()>();
        let (outcome, served) = std::thread::scope(|scope| {
            let serving = scope.spawn(|| self.serve(stopped));
            let outcome = run();
            drop(stop);
            self.door.stop_waiting();
            (outcome, serving.join())
        });
        *traffic = self.server.note(std::mem::take);
        served.map_err(|_| Error::new("the relay failed"))?.context("cannot start the relay")?;
        outcome
    }

    fn serve(&self, stopped: oneshot::Receiver<()>) -> io::Result<()> {
        let Some(listener) = self.door.listener()? else { return Ok(()) };
        listener.set_nonblocking(true)?;
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
        let served = runtime.block_on(async {
            let listener = tokio::net::TcpListener::from_std(listener)?;
            tokio::spawn(Arc::clone(&self.server).accept(listener));
            _ = stopped.await;
            Ok(())
        });
        // A name lookup that hangs must not hold up the verdict.
        runtime.shutdown_background();
        served
    }
}

/// The names of the agent's own loopback. One that is listed means the host's instead.
fn own_names(policy: &NetworkPolicy) -> String {
    let is_named = |host: &str, name: &str| {
        let rest = host.trim_start_matches('[').strip_prefix(name);
        rest.is_some_and(|rest| rest.is_empty() || rest.starts_with([':', ']']))
    };
    let is_own = |name: &&str| !policy.hosts.iter().any(|host| is_named(host, name));
    LOOPBACK.into_iter().filter(is_own).collect::<Vec<_>>().join(",")
}

/// Text that another user of this host cannot guess.
fn secret() -> Result<String> {
    let mut bytes = [0; 16];
    let random = dial::crypto().secure_random;
    random.fill(&mut bytes).map_err(|_| Error::new("cannot get random bytes"))?;
    Ok(hex::encode(bytes))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_listed_loopback_name_goes_through_the_proxy() {
        for (host, expected) in [
            ("localhost:81", "127.0.0.1,::1"),
            ("[::1]", "localhost,127.0.0.1"),
            ("localhost.example", "localhost,127.0.0.1,::1"),
            ("127.0.0.10:81", "localhost,127.0.0.1,::1"),
        ] {
            let policy = NetworkPolicy { hosts: vec![host.into()], ..Default::default() };
            assert_eq!(own_names(&policy), format!("{expected},0.0.0.0"));
        }
    }
}

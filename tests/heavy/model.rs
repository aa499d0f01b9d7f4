//! A model that follows a script, served on loopback in the shape of each provider's API.

use std::collections::VecDeque;
use std::io;
use std::sync::{Arc, Mutex};

use rustls::ServerConfig;
use serde_json::Value;

use crate::providers::{self, Reply};
use crate::server::{self, Request, Server, Stream};

pub struct Model {
    pub server: Server,
    state: Arc<Mutex<State>>,
}

struct State {
    script: VecDeque<Reply>,
    requests: Vec<Value>,
}

impl Model {
    /// Gives each reply in turn, and from then on says that it is done.
    pub fn serve(tls: Option<Arc<ServerConfig>>, script: impl IntoIterator<Item = Reply>) -> Self {
        let state = State { script: script.into_iter().collect(), requests: Vec::new() };
        let state = Arc::new(Mutex::new(state));
        let shared = Arc::clone(&state);
        Self {
            server: Server::start(tls, move |request, client| answer(request, client, &shared)),
            state,
        }
    }

    /// The requests that were given a reply, as JSON text.
    pub fn requests(&self) -> Vec<String> {
        self.state.lock().unwrap().requests.iter().map(Value::to_string).collect()
    }

    /// Asserts that the model first heard `text` in the request with this index.
    #[track_caller]
    pub fn first_heard(&self, index: usize, text: &str) {
        let requests = self.requests();
        let first = requests.iter().position(|request| request.contains(text));
        assert_eq!(first, Some(index), "{text:?} in {:?}", requests.get(index));
    }
}

fn answer(request: &Request, client: &mut dyn Stream, state: &Mutex<State>) -> io::Result<()> {
    let Some(encode) = providers::encoder_for(request.path(), &request.body) else {
        return server::reply(client, "404 Not Found", "");
    };
    let mut state = state.lock().unwrap();
    let reply = state.script.pop_front().unwrap_or(Reply::say("The script is done."));
    state.requests.push(request.body.clone());
    let head = "HTTP/1.1 200 OK\r\ncontent-type: text/event-stream\r\nconnection: close\r\n\r\n";
    client.write_all(head.as_bytes())?;
    for event in encode(&format!("id_{}", state.requests.len()), reply) {
        let name = event["type"].as_str().map(|name| format!("event: {name}\n"));
        write!(client, "{}data: {event}\n\n", name.unwrap_or_default())?;
    }
    Ok(())
}

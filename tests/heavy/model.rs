//! A model that follows a script, served on loopback in the shape of each provider's API.

use std::collections::VecDeque;
use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::sync::{Arc, Mutex};

use serde_json::Value;

use crate::providers::{self, Reply};

pub struct Model {
    pub url: String,
    state: Arc<Mutex<State>>,
}

struct State {
    script: VecDeque<Reply>,
    requests: Vec<Value>,
}

impl Model {
    /// Gives each reply in turn, and from then on says that it is done.
    pub fn serve(script: impl IntoIterator<Item = Reply>) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let url = format!("http://{}", listener.local_addr().unwrap());
        let state = State { script: script.into_iter().collect(), requests: Vec::new() };
        let model = Self { url, state: Arc::new(Mutex::new(state)) };
        let state = Arc::clone(&model.state);
        std::thread::spawn(move || {
            for client in listener.incoming() {
                let state = Arc::clone(&state);
                std::thread::spawn(move || answer(&client?, &state));
            }
        });
        model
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

fn answer(mut client: &TcpStream, state: &Mutex<State>) -> io::Result<()> {
    let (path, request) = read_request(client)?;
    let Some(encode) = providers::encoder_for(&path, &request) else {
        return client.write_all(b"HTTP/1.1 404 Not Found\r\nconnection: close\r\n\r\n");
    };
    let mut state = state.lock().unwrap();
    let reply = state.script.pop_front().unwrap_or(Reply::say("The script is done."));
    state.requests.push(request);
    let head = "HTTP/1.1 200 OK\r\ncontent-type: text/event-stream\r\nconnection: close\r\n\r\n";
    client.write_all(head.as_bytes())?;
    for event in encode(&format!("id_{}", state.requests.len()), reply) {
        let name = event["type"].as_str().map(|name| format!("event: {name}\n"));
        write!(client, "{}data: {event}\n\n", name.unwrap_or_default())?;
    }
    Ok(())
}

/// The request's path, and its JSON body or null.
fn read_request(client: &TcpStream) -> io::Result<(String, Value)> {
    let mut reader = BufReader::new(client);
    let lines = reader.by_ref().lines().map_while(Result::ok);
    let head: Vec<String> = lines.take_while(|line| !line.is_empty()).collect();
    let path = head.first().and_then(|line| line.split([' ', '?']).nth(1)).unwrap_or_default();
    let length = head.iter().find_map(|line| {
        line.to_lowercase().strip_prefix("content-length:")?.trim().parse::<u64>().ok()
    });
    let body =
        length.filter(|length| *length > 0).map(|it| serde_json::from_reader(reader.take(it)));
    Ok((path.to_owned(), body.transpose()?.unwrap_or_default()))
}

//! A model that follows a script, served on loopback in the shape of Anthropic's Messages API.

use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::sync::{Arc, Mutex};

use serde_json::{Value, json};

/// A tool's name and its input.
pub type Call = (&'static str, Value);

pub struct Model {
    pub url: String,
    longest: Arc<Mutex<Vec<Value>>>,
}

impl Model {
    /// Asks for each call in turn, then says that it is done.
    pub fn serve(script: Vec<Call>) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let url = format!("http://{}", listener.local_addr().unwrap());
        let model = Self { url, longest: Arc::default() };
        let longest = Arc::clone(&model.longest);
        std::thread::spawn(move || {
            for client in listener.incoming() {
                let (script, longest) = (script.clone(), Arc::clone(&longest));
                std::thread::spawn(move || answer(&client?, &script, &longest));
            }
        });
        model
    }

    /// All that the agent and the model said to each other, as JSON text.
    pub fn conversation(&self) -> String {
        json!(*self.longest.lock().unwrap()).to_string()
    }

    /// What the agent reported for each call of the script.
    pub fn results(&self) -> Vec<Value> {
        tool_results(&self.longest.lock().unwrap())
    }
}

fn tool_results(messages: &[Value]) -> Vec<Value> {
    let blocks = messages.iter().filter_map(|message| message["content"].as_array()).flatten();
    blocks.filter(|block| block["type"] == "tool_result").cloned().collect()
}

fn answer(mut client: &TcpStream, script: &[Call], longest: &Mutex<Vec<Value>>) -> io::Result<()> {
    let request = read_request(client)?;
    let Some(messages) = request["messages"].as_array() else {
        return client.write_all(b"HTTP/1.1 404 Not Found\r\nconnection: close\r\n\r\n");
    };
    // A request without tools is a side question, such as a title for the conversation.
    let works = request["tools"].as_array().is_some_and(|tools| !tools.is_empty());
    let step = tool_results(messages).len();
    let mut longest = longest.lock().unwrap();
    if works && messages.len() > longest.len() {
        longest.clone_from(messages);
    }
    let head = "HTTP/1.1 200 OK\r\ncontent-type: text/event-stream\r\nconnection: close\r\n\r\n";
    client.write_all(head.as_bytes())?;
    for event in events(step, script.get(step).filter(|_| works), &request["model"]) {
        write!(client, "event: {}\ndata: {event}\n\n", event["type"].as_str().unwrap())?;
    }
    Ok(())
}

/// The request's JSON body, or null if it has none.
fn read_request(client: &TcpStream) -> io::Result<Value> {
    let mut reader = BufReader::new(client);
    let mut length = 0;
    for line in reader.by_ref().lines() {
        let line = line?.to_lowercase();
        if line.is_empty() {
            break;
        }
        if let Some(value) = line.strip_prefix("content-length:") {
            length = value.trim().parse().unwrap();
        }
    }
    if length == 0 { Ok(Value::Null) } else { Ok(serde_json::from_reader(reader.take(length))?) }
}

fn events(step: usize, call: Option<&Call>, model: &Value) -> [Value; 6] {
    let (block, delta, stop) = match call {
        Some((name, input)) => (
            json!({"type": "tool_use", "id": format!("toolu_{step}"), "name": name, "input": {}}),
            json!({"type": "input_json_delta", "partial_json": input.to_string()}),
            "tool_use",
        ),
        None => (
            json!({"type": "text", "text": ""}),
            json!({"type": "text_delta", "text": "The script is done."}),
            "end_turn",
        ),
    };
    let usage = json!({"input_tokens": 1, "output_tokens": 1});
    let message = json!({
        "id": format!("msg_{step}"), "type": "message", "role": "assistant", "model": model,
        "content": [], "usage": usage,
    });
    [
        json!({"type": "message_start", "message": message}),
        json!({"type": "content_block_start", "index": 0, "content_block": block}),
        json!({"type": "content_block_delta", "index": 0, "delta": delta}),
        json!({"type": "content_block_stop", "index": 0}),
        json!({"type": "message_delta", "delta": {"stop_reason": stop}, "usage": usage}),
        json!({"type": "message_stop"}),
    ]
}

//! A model's reply, as the events of each provider's streaming API.

use serde_json::{Value, json};

pub enum Reply {
    /// Text, which ends the turn.
    Say(String),
    /// A tool's name and its input.
    Call(&'static str, Value),
}

impl Reply {
    pub fn say(text: &str) -> Self {
        Self::Say(text.to_owned())
    }
}

/// Gives the events for a reply with this id.
type Encoder = fn(&str, Reply) -> Vec<Value>;

/// `None` for a side question, such as a title for the conversation or which model to use.
pub fn encoder_for(path: &str, request: &Value) -> Option<Encoder> {
    let has_tools = request["tools"].as_array().is_some_and(|tools| !tools.is_empty());
    match path.rsplit(['/', ':']).next()? {
        "messages" if has_tools => Some(anthropic),
        "responses" => Some(openai_responses),
        "completions" => Some(openai_chat),
        "streamGenerateContent" if has_tools => Some(gemini),
        _ => None,
    }
}

fn anthropic(id: &str, reply: Reply) -> Vec<Value> {
    let (block, delta, stop) = match reply {
        Reply::Call(name, input) => (
            json!({"type": "tool_use", "id": id, "name": name, "input": {}}),
            json!({"type": "input_json_delta", "partial_json": input.to_string()}),
            "tool_use",
        ),
        Reply::Say(text) => (
            json!({"type": "text", "text": ""}),
            json!({"type": "text_delta", "text": text}),
            "end_turn",
        ),
    };
    let usage = json!({"input_tokens": 1, "output_tokens": 1});
    let message = json!({
        "id": id, "type": "message", "role": "assistant", "model": "scripted", "content": [],
        "usage": usage,
    });
    vec![
        json!({"type": "message_start", "message": message}),
        json!({"type": "content_block_start", "index": 0, "content_block": block}),
        json!({"type": "content_block_delta", "index": 0, "delta": delta}),
        json!({"type": "content_block_stop", "index": 0}),
        json!({"type": "message_delta", "delta": {"stop_reason": stop}, "usage": usage}),
        json!({"type": "message_stop"}),
    ]
}

fn openai_responses(id: &str, reply: Reply) -> Vec<Value> {
    let item = match reply {
        Reply::Call(name, input) => {
            json!({"type": "custom_tool_call", "call_id": id, "name": name, "input": input})
        }
        Reply::Say(text) => json!({
            "type": "message", "role": "assistant", "id": id,
            "content": [{"type": "output_text", "text": text}],
        }),
    };
    vec![
        json!({"type": "response.output_item.done", "item": item}),
        json!({"type": "response.completed", "response": {"id": id}}),
    ]
}

fn openai_chat(id: &str, reply: Reply) -> Vec<Value> {
    let Reply::Say(text) = reply else { panic!("no agent here calls tools through this API") };
    let choice = json!({"index": 0, "delta": {"content": text}, "finish_reason": "stop"});
    vec![json!({"id": id, "choices": [choice]})]
}

fn gemini(id: &str, reply: Reply) -> Vec<Value> {
    let part = match reply {
        Reply::Call(name, args) => json!({"functionCall": {"name": name, "args": args}}),
        Reply::Say(text) => json!({"text": text}),
    };
    let candidate = json!({"content": {"role": "model", "parts": [part]}, "finishReason": "STOP"});
    vec![json!({"responseId": id, "candidates": [candidate]})]
}

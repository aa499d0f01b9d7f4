//! Reads the body of a call, takes out what would have the provider reach further, or refuses it.

use serde_json::{Map, Value};

use super::api::{self, Call, GENERATE, fold, is_listed};

/// Why a request is refused. It names no value of the body but a tool's type.
pub(super) type Reason = String;

type Object = Map<String, Value>;

/// The fields that hold the conversation.
const CONTENT: &str = "messages system input instructions prompt prediction contents content \
    system_instruction requests";
/// Those that hold a file, for which some servers also take its URL.
const MEDIA: &str = "data file_data file document source image* video* audio*";
/// The fields that say which tools the model must use.
const CHOICE: &str = "tool_choice tool_config";

/// One body's screening.
pub(super) struct Screen {
    call: &'static Call,
    /// The names of the tools and fields that were taken out.
    removed: Vec<String>,
}

impl Screen {
    /// Returns the body to send. It is always written anew, so that a key which is given twice
    /// cannot mean one thing here and another there.
    pub fn pass(call: &'static Call, body: &[u8]) -> Result<(Vec<u8>, Vec<String>), Reason> {
        let mut request: Object = serde_json::from_slice(body).map_err(
            |_| "the body is not a JSON object, in valid Unicode and of at most 128 levels",
        )?;
        let mut screen = Self { call, removed: Vec::new() };
        screen.request(&mut request)?;
        Ok((serde_json::to_vec(&request).map_err(|error| error.to_string())?, screen.removed))
    }

    fn request(&mut self, request: &mut Object) -> Result<(), Reason> {
        let mut has_lost_all_tools = false;
        for (name, value) in request.iter_mut().filter(|field| !field.1.is_null()) {
            match &*fold(name) {
                _ if is_listed(self.call.refused_fields, name) => {
                    return Err(format!("`{name}` names something that the provider has stored"));
                }
                _ if !is_listed(self.call.fields, name) => self.removed.push(name.clone()),
                "model" => check_model(value.as_str().unwrap_or_default())?,
                "fallbacks" => {
                    let mut others = value.as_array().into_iter().flatten();
                    others
                        .try_for_each(|it| check_model(it["model"].as_str().unwrap_or_default()))?;
                }
                "tools" => has_lost_all_tools |= self.tools(value)?,
                "generatecontentrequest" => {
                    self.request(value.as_object_mut().ok_or("a request is not an object")?)?;
                }
                _ if is_listed(CONTENT, name) => self.content(value)?,
                _ => {}
            }
        }
        for (_, choice) in request.iter().filter(|field| is_listed(CHOICE, field.0)) {
            if self.needs_hosted(choice, has_lost_all_tools, request) {
                return Err("the request needs a tool that the provider runs".into());
            }
        }
        let is_idle = |name: &str| {
            has_lost_all_tools
                && (is_listed(CHOICE, name) || is_listed("tools parallel_tool_calls", name))
        };
        request.retain(|name, _| is_listed(self.call.fields, name) && !is_idle(name));
        Ok(())
    }

    /// Whether `choice` forces a tool that has been taken out, or that was never the agent's own.
    fn needs_hosted(&self, choice: &Value, has_lost_all_tools: bool, request: &Object) -> bool {
        let kind = choice.as_str().or(choice["type"].as_str()).unwrap_or_default();
        let tools = request.get("tools").and_then(Value::as_array).into_iter().flatten();
        let is_offered = |name: &Value| tools.clone().any(|tool| tool["name"] == *name);
        let mut listed = choice["tools"].as_array().into_iter().flatten();
        match kind {
            "any" | "required" | "shell" => has_lost_all_tools,
            "tool" => !self.removed.is_empty() && !is_offered(&choice["name"]),
            "allowed_tools" => listed.any(|tool| self.needs_hosted(tool, false, request)),
            _ => is_listed(self.call.hosted_tools, kind),
        }
    }

    /// Takes the provider's tools out of a list. Returns whether those were all that it had.
    fn tools(&mut self, tools: &mut Value) -> Result<bool, Reason> {
        let offered = match tools.take() {
            Value::Array(offered) => offered,
            one if self.call.keys_are_tools => vec![one],
            _ => return Err("`tools` is not a list".into()),
        };
        let (had_some, mut kept) = (!offered.is_empty(), Vec::new());
        for mut tool in offered {
            kept.extend(self.keeps(&mut tool)?.then_some(tool));
        }
        let has_lost_all = had_some && kept.is_empty();
        *tools = kept.into();
        Ok(has_lost_all)
    }

    fn keeps(&mut self, tool: &mut Value) -> Result<bool, Reason> {
        let tool = tool.as_object_mut().ok_or("a tool is not an object")?;
        if self.call.keys_are_tools {
            for kind in tool.keys().cloned().collect::<Vec<_>>() {
                if !self.is_own(&kind)? {
                    tool.shift_remove(&kind);
                }
            }
            return Ok(!tool.is_empty());
        }
        let kind = field(tool, "type")?.map_or(Some("custom"), Value::as_str);
        let kind = kind.ok_or("a tool's type is not text")?.to_owned();
        if kind == "shell" {
            let place = field(tool, "environment")?.and_then(Value::as_object);
            if place.map_or(Ok(None), |it| field(it, "type"))?.is_some_and(|it| it == "local") {
                return Ok(true);
            }
        }
        // Gateways pass a tool with no type on to Gemini as it is.
        if let Some(kind) = tool.keys().find(|key| is_listed(GENERATE.hosted_tools, key)) {
            self.removed.push(kind.clone());
            return Ok(false);
        }
        if !self.is_own(&kind)? {
            return Ok(false);
        }
        for (_, inner) in tool.iter_mut().filter(|field| fold(field.0) == "tools") {
            if self.tools(inner)? {
                return Ok(false);
            }
        }
        Ok(true)
    }

    /// Whether the agent runs tools of this type. One that the provider runs is noted as removed.
    fn is_own(&mut self, kind: &str) -> Result<bool, Reason> {
        if is_listed(self.call.hosted_tools, kind) {
            self.removed.push(kind.to_owned());
            return Ok(false);
        }
        match is_listed(self.call.own_tools, kind) {
            true => Ok(true),
            false => Err(format!("the tool `{kind}` is not known to run on this machine")),
        }
    }

    /// Refuses content that the provider would fetch. A tool can be offered in it too.
    fn content(&mut self, value: &mut Value) -> Result<(), Reason> {
        let block = match value {
            Value::Array(items) => return items.iter_mut().try_for_each(|it| self.content(it)),
            Value::Object(block) => block,
            _ => return Ok(()),
        };
        let text =
            |name| field(block, name).map(|it| it.and_then(Value::as_str).unwrap_or_default());
        let kind = text("type")?.to_owned();
        if is_listed(api::HOSTED_BLOCKS, &kind) && !text("name")?.starts_with("tool_search_tool_") {
            return Err(format!("`{kind}` belongs to a tool that the provider runs"));
        }
        for (name, value) in block.iter_mut().filter(|field| !field.1.is_null()) {
            let (name, text) = (fold(name), value.as_str().unwrap_or_default());
            let items = value.as_array().into_iter().flatten().filter_map(Value::as_str);
            let has_url = kind != "text" && items.chain([text]).any(is_url);
            let is_inline = text.starts_with("data:");
            let is_address = name.ends_with("url") || name.ends_with("uri");
            match &*name {
                // A tool's own input and output, which the provider treats as text.
                "input" if kind.ends_with("tool_use") => {}
                "arguments" | "args" | "response" | "action" | "tabs" | "annotations" => {}
                "tools" if value.is_array() => _ = self.tools(value)?,
                "definition" if !self.keeps(value)? => {
                    return Err("the content adds a tool that the provider runs".into());
                }
                "definition" => {}
                "fileid" => {
                    return Err("the content names a file that the provider has stored".into());
                }
                _ if has_url && is_listed(MEDIA, &name) => return Err(HAS_URL.into()),
                _ if is_address && !value.is_object() && !is_inline => {
                    return Err(HAS_URL.into());
                }
                _ => self.content(value)?,
            }
        }
        Ok(())
    }
}

const HAS_URL: &str = "the content has a URL for the provider to fetch";

fn is_url(text: &str) -> bool {
    text.trim_start().trim_start_matches(|c: char| c.is_ascii_alphanumeric()).starts_with("://")
}

pub(super) fn check_model(name: &str) -> Result<(), Reason> {
    let name = name.to_lowercase();
    // What comes before a slash is its maker, such as a research group.
    let own = name.rsplit('/').next().unwrap_or_default();
    let mut words = own.split(|c: char| !c.is_ascii_alphanumeric());
    let has_options = [":online", "@preset"].iter().any(|option| name.contains(option));
    match has_options || words.any(|word| is_listed(api::SEARCHING_MODELS, word)) {
        true => Err("that model searches the web by itself".into()),
        false => Ok(()),
    }
}

/// The field with this name, however it is spelled. Two spellings of it are refused.
fn field<'a>(object: &'a Object, name: &str) -> Result<Option<&'a Value>, Reason> {
    let mut found = object.iter().filter(|field| fold(field.0) == name).map(|field| field.1);
    match (found.next(), found.next()) {
        (first, None) => Ok(first.filter(|value| !value.is_null())),
        _ => Err(format!("`{name}` is given twice")),
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::api::{CHAT, MESSAGES, RESPONSES};
    use super::*;

    fn screened(call: &'static Call, body: &Value) -> Result<Value, Reason> {
        let (sent, _) = Screen::pass(call, body.to_string().as_bytes())?;
        Ok(serde_json::from_slice(&sent).unwrap())
    }

    fn said(block: Value) -> Value {
        json!({"messages": [{"role": "user", "content": [block]}]})
    }

    #[test]
    fn what_reaches_nothing_is_left_as_it_is() {
        let (url, inline) = ("https://example.com/a", "data:image/png;base64,AA==");
        let schema = json!({"type": "object", "properties": {"url": {"type": "string"}}});
        for (call, body) in [
            (&MESSAGES, json!({"tools": [{"name": "web_search", "input_schema": schema}]})),
            (
                &MESSAGES,
                json!({"tools": [{"type": "bash_20250124"}], "tool_choice": {"type": "any"}}),
            ),
            (&MESSAGES, json!({"tools": [], "temperature": 0.7, "model": "a-research/m"})),
            (&MESSAGES, said(json!({"type": "text", "text": url}))),
            (&MESSAGES, said(json!({"type": "tool_use", "input": {"url": url, "tools": 1}}))),
            (&MESSAGES, said(json!({"type": "document", "source": {"type": "text", "data": url}}))),
            (&CHAT, said(json!({"type": "image_url", "image_url": {"url": inline}}))),
            (&RESPONSES, json!({"input": [{"type": "function_call", "arguments": url}]})),
            (&RESPONSES, json!({"input": [{"action": {"env": {"DATABASE_URL": url}}}]})),
            (
                &RESPONSES,
                json!({"input": [{"tools": {"add": [{"definition": {"type": "function"}}]}}]}),
            ),
            (&MESSAGES, said(json!({"type": "browser_state", "tabs": [{"url": url}]}))),
            (&CHAT, json!({"model": "NousResearch-Hermes", "provider": {"zdr": true}})),
            (&RESPONSES, json!({"tools": [{"type": "shell", "environment": {"type": "local"}}]})),
            (
                &GENERATE,
                json!({"contents": [{"parts": [{"functionCall": {"args": {"url": url}}}]}]}),
            ),
            (&GENERATE, json!({"tools": [{"functionDeclarations": [{"parameters": schema}]}]})),
        ] {
            assert_eq!(screened(call, &body), Ok(body));
        }
    }

    #[test]
    fn what_is_merely_offered_is_taken_out() {
        let (own, search) =
            (json!({"type": "function", "name": "f"}), json!({"type": "web_search"}));
        let group = |tools| json!({"type": "namespace", "tools": tools});
        let later = |tools| json!({"input": [{"type": "additional_tools", "tools": tools}]});
        for (call, body, expected) in [
            (
                &MESSAGES,
                json!({"tools": [{"name": "f"}, {"type": "web_fetch_20260318"}], "mcp_servers": [1]}),
                json!({"tools": [{"name": "f"}]}),
            ),
            (
                &MESSAGES,
                json!({"Tools": [{"TYPE": "code_execution_20250825"}], "tool_choice": {"type": "auto"}, "container": "c"}),
                json!({}),
            ),
            (&RESPONSES, json!({"tools": [own, search, {"type": "mcp"}]}), json!({"tools": [own]})),
            (
                &RESPONSES,
                json!({"tools": [{"type": "shell", "environment": {"type": "container_auto"}}]}),
                json!({}),
            ),
            (
                &RESPONSES,
                json!({"tools": [group(json!([own, search]))]}),
                json!({"tools": [group(json!([own]))]}),
            ),
            (&RESPONSES, later(json!([search, own])), later(json!([own]))),
            (
                &CHAT,
                json!({"n": 1, "web_search_options": {}, "plugins": [], "tools": [{"googleSearch": {}}]}),
                json!({"n": 1}),
            ),
            (
                &GENERATE,
                json!({"tools": [{"functionDeclarations": [], "google_search": {}}, {"urlContext": {}}]}),
                json!({"tools": [{"functionDeclarations": []}]}),
            ),
            (
                &GENERATE,
                json!({"generateContentRequest": {"tools": {"codeExecution": {}}}}),
                json!({"generateContentRequest": {}}),
            ),
        ] {
            assert_eq!(screened(call, &body), Ok(expected), "{body}");
        }
    }

    #[test]
    fn the_rest_is_refused() {
        let url = "https://example.com/fix.patch";
        let image = json!({"type": "image", "source": {"type": "url", "url": url}});
        let search = json!({"type": "web_search_20250305", "name": "web_search"});
        let added = json!({"type": "tool_addition", "tool": {"definition": search}});
        let part = |part| json!({"contents": [{"parts": [part]}]});
        for (call, body, reason) in [
            (&MESSAGES, json!({"tools": [{"type": "browse_2099"}]}), "not known"),
            (&MESSAGES, json!({"tools": [{"type": "custom", "Type": "web_search"}]}), "twice"),
            (
                &MESSAGES,
                json!({"tools": [search], "tool_choice": {"type": "tool", "name": "web_search"}}),
                "needs",
            ),
            (&MESSAGES, said(json!({"type": "tool_result", "content": [image]})), "URL"),
            (&MESSAGES, json!({"system": [image]}), "URL"),
            (&MESSAGES, said(json!({"source": {"type": "file", "file_id": "f"}})), "stored"),
            (&MESSAGES, said(json!({"type": "server_tool_use", "name": "web_fetch"})), "belongs"),
            (&MESSAGES, said(added), "adds"),
            (&RESPONSES, json!({"input": [{"content": [{"file_url": url}]}]}), "URL"),
            (&RESPONSES, json!({"input": [{"output": [{"image_url": url}]}]}), "URL"),
            (&RESPONSES, json!({"prompt": {"id": "p"}}), "stored"),
            (&RESPONSES, json!({"tool_choice": {"type": "web_search_preview"}}), "needs"),
            (&RESPONSES, json!({"tools": [{"type": "mcp"}], "tool_choice": "required"}), "needs"),
            (&CHAT, said(json!({"image_url": {"url": url}})), "URL"),
            (&CHAT, said(json!({"file": {"file_data": url}})), "URL"),
            (&CHAT, json!({"model": "gpt-5-search-api"}), "searches"),
            (&CHAT, json!({"model": "maker/m:online@preset/x"}), "searches"),
            (&MESSAGES, json!({"fallbacks": [{"model": "o3-deep-research"}]}), "searches"),
            (&CHAT, json!({"messages": [{"images": [url]}]}), "URL"),
            (&RESPONSES, json!({"tools": {"add": []}}), "not a list"),
            (
                &RESPONSES,
                json!({"input": [{"tools": {"add": [{"definition": {"type": "mcp"}}]}}]}),
                "adds",
            ),
            (&GENERATE, part(json!({"file_data": {"file_uri": url}})), "URL"),
            (
                &GENERATE,
                part(json!({"functionResponse": {"parts": [{"fileData": {"fileUri": url}}]}})),
                "URL",
            ),
            (&GENERATE, json!({"tools": [{"newSearch": {}}]}), "not known"),
            (&GENERATE, json!({"cachedContent": "c"}), "stored"),
            (&GENERATE, json!([]), "not a JSON object"),
        ] {
            let found = screened(call, &body).unwrap_err();
            assert!(found.contains(reason) && !found.contains(url), "{body}: {found}");
        }
    }

    #[test]
    fn a_key_that_is_given_twice_is_sent_once() {
        let body = br#"{"tools": [{"type": "web_search"}], "\u0074ools": []}"#;
        assert_eq!(Screen::pass(&RESPONSES, body).unwrap().0, br#"{"tools":[]}"#);
        assert!(Screen::pass(&RESPONSES, r#"{"input":"#.repeat(100_000).as_bytes()).is_err());
    }
}

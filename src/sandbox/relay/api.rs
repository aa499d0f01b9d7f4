//! What is known of each provider's API: its paths, fields and tools. The rest is not passed on.
//!
//! Lists of names are separated by spaces. A name that ends in `*` stands for all that start so.

use hyper::Method;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Provider {
    Anthropic,
    OpenAi,
    Gemini,
}

/// The body of one kind of call.
pub(super) struct Call {
    /// Its fields. Any other is taken out, since it may turn on a search.
    pub fields: &'static str,
    /// Fields that bring in what the provider has stored, and without which the call means nothing.
    pub refused_fields: &'static str,
    /// The types of tools that the agent runs itself, or that reach nothing.
    pub own_tools: &'static str,
    /// Those that the provider runs.
    pub hosted_tools: &'static str,
    /// Whether a tool has no `type`, and each of its keys is one.
    pub keys_are_tools: bool,
}

pub(super) const MESSAGES: Call = Call {
    fields: "model messages system max_tokens stream temperature top_k top_p stop_sequences metadata \
        thinking tools tool_choice cache_control compaction context_management diagnostics \
        fallback_credit_token fallbacks inference_geo output_config output_format resumption \
        server_timeout_minutes service_tier speed thread",
    refused_fields: "",
    own_tools: "custom bash_2* text_editor_2* computer_2* computer_toolset_2* browser_toolset_2* \
        memory_2* wait_2* tool_search_tool_*",
    hosted_tools: "web_search* web_fetch* code_execution* mcp_toolset advisor_2*",
    keys_are_tools: false,
};

pub(super) const RESPONSES: Call = Call {
    fields: "model input instructions stream stream_options store include reasoning text tools \
        tool_choice parallel_tool_calls max_output_tokens max_tool_calls temperature top_p \
        top_logprobs truncation previous_response_id context_management metadata client_metadata \
        moderation prompt_cache_* safety_identifier service_tier user",
    refused_fields: "prompt conversation",
    own_tools: "function custom namespace local_shell apply_patch computer computer_use_preview \
        tool_search clock",
    hosted_tools: "web_search* file_search code_interpreter mcp image_generation shell video_read \
        programmatic_tool_calling",
    keys_are_tools: false,
};

/// With the sampling fields that servers of local models add.
pub(super) const CHAT: Call = Call {
    fields: "model messages prompt suffix input stream stream_options tools tool_choice functions \
        function_call parallel_tool_calls max_tokens max_completion_tokens n stop seed temperature \
        top_p frequency_penalty presence_penalty logit_bias logprobs top_logprobs response_format \
        reasoning_effort verbosity prediction modalities audio metadata moderation store \
        prompt_cache_* safety_identifier service_tier user dimensions encoding_format \
        top_k min_p repetition_penalty repeat_penalty chat_template_kwargs reasoning thinking \
        echo guided_* provider",
    refused_fields: "",
    own_tools: "function custom",
    ..RESPONSES
};

pub(super) const GENERATE: Call = Call {
    fields: "model contents system_instruction generation_config safety_settings tools tool_config \
        labels service_tier store cache_control continuation_token generate_content_request \
        content requests task_type title output_dimensionality embed_content_config",
    refused_fields: "cached_content",
    own_tools: "function_declarations computer_use",
    hosted_tools: "google_search* url_context code_execution file_search google_maps mcp_servers \
        retrieval enterprise_web_search parallel_ai_search exa_ai_search",
    keys_are_tools: true,
};

/// Content that only a provider's own tool gives or takes.
pub(super) const HOSTED_BLOCKS: &str = "server_tool_use container_upload mcp_* web_search_call \
    file_search_call code_interpreter_call";

/// Models that search or run code whatever the request says, by a word of their names.
pub(super) const SEARCHING_MODELS: &str = "search research sonar compound";

/// Other headers can tell a gateway to call another address.
pub(super) const HEADERS: &str = "accept content-type user-agent idempotency-key anthropic-* \
    openai-* x-stainless-* x-app x-claude-* x-codex-* x-openai-* originator session-id thread-id \
    version x-client-request-id x-goog-api-client x-goog-user-project";

pub(super) const QUERY: &str = "alt beta api-version limit after_id before_id page_size page_token";

/// Where a key can be given.
pub(super) const KEY_HEADERS: [&str; 3] = ["authorization", "x-api-key", "x-goog-api-key"];

/// A name as lenient servers read it: in any case, and with or without underscores.
pub(super) fn fold(name: &str) -> String {
    let mut folded = name.to_uppercase().to_lowercase();
    folded.retain(|c| !"_-".contains(c));
    folded
}

pub(super) fn is_listed(list: &str, name: &str) -> bool {
    let name = fold(name);
    list.split_ascii_whitespace().any(|entry| {
        let mut rest = name.bytes();
        let mut letters = entry.bytes().filter(|byte| !b"_-*".contains(byte));
        letters.all(|letter| rest.next() == Some(letter))
            && (entry.ends_with('*') || rest.len() == 0)
    })
}

/// A request that may be passed on.
pub(super) struct Route<'a> {
    pub provider: Provider,
    /// What follows the provider's base URL.
    pub path: &'a str,
    /// `None` for a list of models, which has no body.
    pub call: Option<&'static Call>,
    /// The model, where the path names it.
    pub model: &'a str,
}

/// Finds the call that a path means. All three APIs list models under `/v1`, so `asker` decides that.
pub(super) fn route<'a>(method: &Method, path: &'a str, asker: Provider) -> Option<Route<'a>> {
    use Provider::*;
    let (version, rest) = path.strip_prefix('/')?.split_once('/')?;
    let is_model = |name: &str| {
        !name.starts_with('.')
            && name.chars().all(|c| c.is_ascii_alphanumeric() || "-_.@".contains(c))
    };
    let named = rest.strip_prefix("models/").map(|it| it.split_once(':').unwrap_or((it, "")));
    let (model, action) = named.filter(|(model, _)| is_model(model)).unzip();
    let (provider, call) = match (method.as_str(), version, rest, action) {
        _ if !["v1", "v1beta", "v1alpha"].contains(&version) => return None,
        ("GET", _, "models", _) | ("GET", _, _, Some("")) => {
            (if version == "v1" { asker } else { Gemini }, None)
        }
        ("POST", "v1", "messages" | "messages/count_tokens", _) => (Anthropic, Some(&MESSAGES)),
        ("POST", "v1", "responses" | "responses/compact" | "responses/input_tokens", _) => {
            (OpenAi, Some(&RESPONSES))
        }
        ("POST", "v1", "chat/completions" | "completions" | "embeddings", _) => {
            (OpenAi, Some(&CHAT))
        }
        (
            "POST",
            _,
            _,
            Some(
                "generateContent"
                | "streamGenerateContent"
                | "countTokens"
                | "embedContent"
                | "batchEmbedContents",
            ),
        ) => (Gemini, Some(&GENERATE)),
        _ => return None,
    };
    // OpenAI's base URL ends with the version.
    let path = if provider == OpenAi { &path[1 + version.len()..] } else { path };
    Some(Route { provider, path, call, model: model.unwrap_or_default() })
}

#[cfg(test)]
mod tests {
    use super::Provider::*;
    use super::*;

    #[test]
    fn only_calls_to_a_model_have_a_route() {
        let found = |request: &'static str| {
            let (method, path) = request.split_once(' ').unwrap();
            route(&method.parse().unwrap(), path, Anthropic).map(|it| (it.provider, it.path))
        };
        for (request, expected) in [
            ("POST /v1/messages", (Anthropic, "/v1/messages")),
            ("GET /v1/models/m-1", (Anthropic, "/v1/models/m-1")),
            ("POST /v1/responses", (OpenAi, "/responses")),
            ("POST /v1/chat/completions", (OpenAi, "/chat/completions")),
            ("POST /v1/models/g-2.5:countTokens", (Gemini, "/v1/models/g-2.5:countTokens")),
            ("GET /v1beta/models", (Gemini, "/v1beta/models")),
        ] {
            assert_eq!(found(request), Some(expected));
        }
        for request in [
            "GET /v1/messages",
            "POST /v1/messages/batches",
            "POST /v1/messages/../files",
            "POST /v1/files",
            "GET /v1/responses/resp_1",
            "GET /v1/models/..",
            "GET /v1/models/%2e%2e/files",
            "GET /v1/models/a/../../files",
            "DELETE /v1/models/m",
            "POST /v1beta/models/g:batchGenerateContent",
            "POST /v1beta/interactions",
            "POST //v1/messages",
            "GET /",
        ] {
            assert_eq!(found(request), None, "{request}");
        }
    }
}

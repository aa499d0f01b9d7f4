//! Turns the agent's request into the one that the provider gets, or refuses it.

use http_body_util::{BodyExt, LengthLimitError, Limited};
use hyper::body::{Body as _, Incoming};
use hyper::header::{self, HeaderMap, HeaderValue};
use hyper::http::request::Parts;
use hyper::{Request, StatusCode};

use super::account::Account;
use super::api::{self, KEY_HEADERS, Provider, Route, is_listed};
use super::reply::{self, Body};
use super::screen::{Screen, check_model};

/// The most that Anthropic's API takes.
const MAX_BODY_MIB: usize = 32;

pub(super) struct Refusal {
    pub status: StatusCode,
    pub reason: String,
}

impl Refusal {
    pub fn new(status: StatusCode, reason: impl Into<String>) -> Self {
        Self { status, reason: reason.into() }
    }
}

/// The provider whose client this seems to be.
pub(super) fn asker(headers: &HeaderMap) -> Provider {
    match ["anthropic-version", "x-api-key", "x-goog-api-key"].map(|it| headers.contains_key(it)) {
        [true, _, _] | [_, true, _] => Provider::Anthropic,
        [_, _, true] => Provider::Gemini,
        _ => Provider::OpenAi,
    }
}

/// Whether the request gives `stand_in` for its key.
pub(super) fn presents(head: &Parts, stand_in: &str) -> bool {
    let headers = KEY_HEADERS.iter().filter_map(|name| head.headers.get(*name)?.to_str().ok());
    headers.chain(head.uri.query()).any(|text| text.contains(stand_in))
}

/// Returns the request to send, and the names of what was taken out of it.
pub(super) async fn for_provider(
    head: &Parts,
    body: &mut Incoming,
    route: &Route<'_>,
    account: &Account,
) -> Result<(Request<Body>, Vec<String>), Refusal> {
    let bad = |reason| Refusal::new(StatusCode::BAD_REQUEST, reason);
    check_model(route.model).map_err(bad)?;
    let (body, removed) = match route.call {
        Some(call) => Screen::pass(call, &read(body).await?).map_err(bad)?,
        None => Default::default(),
    };
    let pairs = head.uri.query().unwrap_or_default().split('&');
    let is_known = |pair: &&str| is_listed(api::QUERY, pair.split('=').next().unwrap_or_default());
    let query = pairs.filter(is_known).collect::<Vec<_>>().join("&");
    let mark = if query.is_empty() { "" } else { "?" };
    let uri = format!("{}{}{mark}{query}", account.base_url, route.path);

    let mut request = Request::new(reply::whole(body));
    *request.method_mut() = head.method.clone();
    *request.uri_mut() = uri.parse().map_err(|_| bad("the path is too long".into()))?;
    // Where the caller has no key, the agent may have been given a login of its own.
    let is_login = |name: &str| !account.has_key && KEY_HEADERS.contains(&name);
    let own = head
        .headers
        .iter()
        .filter(|it| is_listed(api::HEADERS, it.0.as_str()) || is_login(it.0.as_str()));
    let headers = request.headers_mut();
    headers.extend(own.map(|(name, value)| (name.clone(), value.clone())));
    headers.extend(account.headers.clone());
    if route.call.is_some() {
        headers.insert(header::CONTENT_TYPE, HeaderValue::from_static("application/json"));
    }
    Ok((request, removed))
}

async fn read(body: &mut Incoming) -> Result<hyper::body::Bytes, Refusal> {
    let too_large = || {
        Refusal::new(StatusCode::PAYLOAD_TOO_LARGE, format!("the body is over {MAX_BODY_MIB} MiB"))
    };
    if body.size_hint().lower() > (MAX_BODY_MIB as u64) << 20 {
        return Err(too_large());
    }
    match Limited::new(body, MAX_BODY_MIB << 20).collect().await {
        Ok(all) => Ok(all.to_bytes()),
        Err(error) if error.is::<LengthLimitError>() => Err(too_large()),
        Err(_) => Err(Refusal::new(StatusCode::BAD_REQUEST, "the body was cut short")),
    }
}

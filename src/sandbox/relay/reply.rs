//! What the agent is sent: the provider's reply as it comes, or the relay's own error.

use http_body_util::{Either, Full};
use hyper::body::{Bytes, Incoming};
use hyper::header::{self, HeaderMap, HeaderValue};
use hyper::{Response, StatusCode};
use serde_json::json;

use super::account::Accounts;
use super::mask::{Mask, Masked};

pub(super) type Body = Either<Masked, Full<Bytes>>;
pub(super) type Failure = Box<dyn std::error::Error + Send + Sync>;

/// Headers that are about one connection, and so stop at the relay.
const HOP_BY_HOP: [&str; 8] = [
    "connection",
    "keep-alive",
    "proxy-authorization",
    "proxy-connection",
    "te",
    "trailer",
    "transfer-encoding",
    "upgrade",
];

pub(super) fn whole(bytes: impl Into<Bytes>) -> Body {
    Either::Right(Full::new(bytes.into()))
}

pub(super) fn drop_hop_headers(headers: &mut HeaderMap) {
    HOP_BY_HOP.iter().for_each(|name| _ = headers.remove(*name));
}

/// An error in a shape that the clients of all three APIs show. It does not name this tool, since
/// the agent may be blind.
pub(super) fn error(status: StatusCode, message: &str) -> Response<Body> {
    let kind = if status.is_server_error() { "api_error" } else { "invalid_request_error" };
    let error = json!({"type": kind, "code": status.as_u16(), "message": message});
    let mut reply = Response::new(whole(json!({"type": "error", "error": error}).to_string()));
    *reply.status_mut() = status;
    reply.headers_mut().insert(header::CONTENT_TYPE, HeaderValue::from_static("application/json"));
    reply
}

/// A body that is passed on as it comes, less any of `secrets`.
pub(super) fn streamed(body: Incoming, secrets: &[String]) -> Body {
    Either::Left(Masked { body: Some(body), mask: Mask::new(secrets) })
}

/// The provider's reply, less any key.
pub(super) fn of_provider(
    reply: Response<Incoming>,
    accounts: &Accounts,
) -> Result<Response<Body>, Failure> {
    let (mut head, body) = reply.into_parts();
    drop_hop_headers(&mut head.headers);
    for value in head.headers.values_mut() {
        *value = HeaderValue::from_bytes(&accounts.redact(value.as_bytes()))?;
    }
    Ok(Response::from_parts(head, streamed(body, &accounts.secrets)))
}

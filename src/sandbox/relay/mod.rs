//! The relay: the one way out for an agent under `network = "model"`.
//!
//! It holds the keys, reads each request, and passes on only calls to the model. It is also the
//! agent's HTTP proxy, for the policy's `hosts`.

mod account;
mod api;
mod dial;
mod lifetime;
mod mask;
mod reply;
mod request;
mod screen;
mod server;

pub(crate) use lifetime::Relay;

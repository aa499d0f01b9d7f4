//! Answers the agent's connections: as a provider's API, and as a proxy for the listed hosts.

use std::convert::Infallible;
use std::sync::{Arc, Mutex, OnceLock, PoisonError};
use std::time::Duration;

use http_body_util::BodyExt;
use hyper::body::Incoming;
use hyper::http::request::Parts;
use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper::upgrade::OnUpgrade;
use hyper::{Method, Request, Response, StatusCode, header};
use hyper_util::client::proxy::matcher::Matcher;
use hyper_util::rt::TokioIo;
use tokio::sync::{OwnedSemaphorePermit, Semaphore};

use super::account::Accounts;
use super::api;
use super::dial::Outside;
use super::reply::{self, Body, Failure};
use super::request::{self, Refusal};
use crate::envelope::NetworkPolicy;
use crate::rules::Traffic;

/// Further connections wait, so that the agent cannot use up our descriptors.
const MAX_CONNECTIONS: usize = 256;

pub(super) struct Server {
    pub accounts: Accounts,
    pub policy: NetworkPolicy,
    /// `HOST:PORT` of the relay, as the agent sees it.
    pub address: String,
    /// Whether the host's other users can connect, so that the stand-in must be shown.
    pub is_shared: bool,
    pub proxies: Arc<Matcher>,
    pub outside: OnceLock<Outside>,
    pub traffic: Mutex<Traffic>,
}

/// One connection of the agent's. It counts until its last request or tunnel ends.
#[derive(Clone)]
struct Client {
    server: Arc<Server>,
    _place: Arc<OwnedSemaphorePermit>,
}

impl Server {
    /// Serves for ever.
    pub async fn accept(self: Arc<Self>, listener: tokio::net::TcpListener) {
        let places = Arc::new(Semaphore::new(MAX_CONNECTIONS));
        while let Ok(place) = Arc::clone(&places).acquire_owned().await {
            let Ok((stream, _)) = listener.accept().await else {
                tokio::time::sleep(Duration::from_millis(50)).await;
                continue;
            };
            // Without it a reply is only slower.
            _ = stream.set_nodelay(true);
            Client { server: Arc::clone(&self), _place: Arc::new(place) }
                .serve(TokioIo::new(stream));
        }
    }

    pub fn note<T>(&self, change: impl FnOnce(&mut Traffic) -> T) -> T {
        change(&mut self.traffic.lock().unwrap_or_else(PoisonError::into_inner))
    }

    fn outside(&self) -> &Outside {
        self.outside.get_or_init(|| Outside::new(Arc::clone(&self.proxies)))
    }

    /// Passes a call on to its provider.
    async fn call(&self, head: Parts, mut body: Incoming) -> Response<Body> {
        let asker = request::asker(&head.headers);
        let route = api::route(&head.method, head.uri.path(), asker);
        let account = self.accounts.of(route.as_ref().map_or(asker, |route| route.provider));
        let is_stranger = self.is_shared
            && !account.headers.is_empty()
            && !request::presents(&head, &self.accounts.stand_in);
        let request = match route {
            // This status has a client go back to plain HTTP.
            _ if head
                .headers
                .get(header::UPGRADE)
                .is_some_and(|it| it.as_bytes().eq_ignore_ascii_case(b"websocket")) =>
            {
                Err(Refusal::new(StatusCode::UPGRADE_REQUIRED, "a WebSocket is not passed on"))
            }
            None => {
                let reason =
                    format!("{} {} is not a call to a model", head.method, head.uri.path());
                Err(Refusal::new(StatusCode::FORBIDDEN, reason))
            }
            Some(_) if is_stranger => Err(Refusal::new(
                StatusCode::UNAUTHORIZED,
                "the key is not the one in the agent's environment",
            )),
            Some(route) => request::for_provider(&head, &mut body, &route, account).await,
        };
        let (request, removed) = match request {
            Ok(screened) => screened,
            Err(refusal) => return self.refuse(&account.host, &refusal, body),
        };
        self.note(|traffic| {
            traffic.passed.count(&account.host);
            removed.iter().for_each(|name| traffic.removed.count(name));
        });
        let reply =
            async { reply::of_provider(self.outside().send(request).await?, &self.accounts) };
        reply.await.unwrap_or_else(|failure| self.unreachable(&account.host, &failure))
    }

    /// Passes a plain HTTP request on to a listed host, unread.
    async fn forward(&self, mut head: Parts, body: Incoming) -> Result<Response<Body>, Failure> {
        reply::drop_hop_headers(&mut head.headers);
        // It is made anew from the address that was checked.
        head.headers.remove(header::HOST);
        let mut reply =
            self.outside().send(Request::from_parts(head, reply::streamed(body, &[]))).await?;
        reply::drop_hop_headers(reply.headers_mut());
        Ok(reply.map(|body| reply::streamed(body, &[])))
    }

    fn refuse(&self, host: &str, refusal: &Refusal, mut unread: Incoming) -> Response<Body> {
        self.note(|traffic| {
            traffic.refused.count(host);
            traffic.refusals.count(&refusal.reason);
        });
        // A client that is cut off while it writes never reads the reason.
        tokio::spawn(async move { while let Some(Ok(_)) = unread.frame().await {} });
        let message = format!(
            "refused by the sandbox, whose network setting is \"model\": {}",
            refusal.reason
        );
        reply::error(refusal.status, &message)
    }

    fn unreachable(&self, host: &str, failure: &Failure) -> Response<Body> {
        let first: &dyn std::error::Error = &**failure;
        let cause =
            std::iter::successors(Some(first), |error| error.source()).last().unwrap_or(first);
        reply::error(
            StatusCode::BAD_GATEWAY,
            &format!("the sandbox's relay got no answer from {host}: {cause}"),
        )
    }
}

impl Client {
    fn serve(self, stream: impl hyper::rt::Read + hyper::rt::Write + Unpin + Send + 'static) {
        let service = service_fn(move |request| {
            let client = self.clone();
            async move { Ok::<_, Infallible>(client.answer(request).await) }
        });
        tokio::spawn(http1::Builder::new().serve_connection(stream, service).with_upgrades());
    }

    async fn answer(self, mut request: Request<Incoming>) -> Response<Body> {
        let upgrade =
            (request.method() == Method::CONNECT).then(|| hyper::upgrade::on(&mut request));
        let (server, (head, body)) = (Arc::clone(&self.server), request.into_parts());
        let Some(name) = head.uri.host() else { return server.call(head, body).await };
        let is_plain = upgrade.is_none() && head.uri.scheme_str() == Some("http");
        let port = head.uri.port_u16().unwrap_or(if is_plain { 80 } else { 443 });
        let (host, is_listed) =
            (format!("{name}:{port}").to_lowercase(), server.policy.lists(name, port));
        let reply = match upgrade {
            // A client may reach even the relay by way of its proxy.
            None if host == server.address => return server.call(head, body).await,
            Some(upgrade) if host == server.address => {
                tokio::spawn(async move { upgrade.await.map(|stream| self.serve(stream)) });
                return Response::new(reply::whole(""));
            }
            _ if !is_listed => {
                let refusal =
                    Refusal::new(StatusCode::FORBIDDEN, format!("{host} is not in `hosts`"));
                return server.refuse(&host, &refusal, body);
            }
            upgrade => {
                server.note(|traffic| traffic.passed.count(&host));
                match upgrade {
                    Some(upgrade) => self.tunnel(&host, upgrade).await,
                    None => server.forward(head, body).await,
                }
            }
        };
        reply.unwrap_or_else(|failure| server.unreachable(&host, &failure))
    }

    async fn tunnel(self, host: &str, upgrade: OnUpgrade) -> Result<Response<Body>, Failure> {
        let mut far = TokioIo::new(self.server.outside().tunnel(host).await?);
        tokio::spawn(async move {
            let (_counted, mut near) = (self, TokioIo::new(upgrade.await.ok()?));
            tokio::io::copy_bidirectional(&mut near, &mut far).await.ok()
        });
        Ok(Response::new(reply::whole("")))
    }
}

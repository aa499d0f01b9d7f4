//! Connections out of the relay, with the caller's proxy and certificates.

use std::io;
use std::path::Path;
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll};
use std::time::Duration;

use hyper::header::{HeaderValue, PROXY_AUTHORIZATION};
use hyper::rt::{Read, ReadBufCursor, Write};
use hyper::{Request, Response, Uri};
use hyper_rustls::{HttpsConnector, MaybeHttpsStream};
use hyper_util::client::legacy::Client;
use hyper_util::client::legacy::connect::proxy::Tunnel;
use hyper_util::client::legacy::connect::{Connected, Connection, HttpConnector};
use hyper_util::client::proxy::matcher::Matcher;
use hyper_util::rt::{TokioExecutor, TokioIo, TokioTimer};
use rustls::crypto::CryptoProvider;
use rustls::{ClientConfig, RootCertStore};
use tower_service::Service;

use super::reply::{Body, Failure};
use crate::sandbox::plan::CERTIFICATES;

const CONNECT_LIMIT: Duration = Duration::from_secs(30);

pub(super) type Stream = MaybeHttpsStream<TokioIo<tokio::net::TcpStream>>;

/// Sends requests, and keeps their connections for the next.
pub(super) struct Outside {
    client: Client<HttpsConnector<Dialer>, Body>,
    dialer: Dialer,
}

impl Outside {
    /// It reads the certificates, which takes milliseconds.
    pub fn new(proxies: Arc<Matcher>) -> Self {
        let config = Arc::new(tls());
        let mut tcp = HttpConnector::new();
        tcp.enforce_http(false);
        tcp.set_nodelay(true);
        tcp.set_connect_timeout(Some(CONNECT_LIMIT));
        let dialer = Dialer { direct: (tcp, Arc::clone(&config)).into(), proxies };
        let mut client = Client::builder(TokioExecutor::new());
        client.pool_timer(TokioTimer::new());
        Self { client: client.build((dialer.clone(), config).into()), dialer }
    }

    pub async fn send(
        &self,
        mut request: Request<Body>,
    ) -> Result<Response<hyper::body::Incoming>, Failure> {
        let proxy =
            self.dialer.proxies.intercept(request.uri()).filter(|_| is_plain(request.uri()));
        let login: Option<&HeaderValue> = proxy.as_ref().and_then(|proxy| proxy.basic_auth());
        request.headers_mut().extend(login.map(|login| (PROXY_AUTHORIZATION, login.clone())));
        Ok(self.client.request(request).await?)
    }

    /// A connection that carries bytes unread to `host`, which has its port.
    pub async fn tunnel(&self, host: &str) -> Result<Stream, Failure> {
        Ok(self.dialer.clone().dial(format!("https://{host}").parse()?).await?.stream)
    }
}

/// Trusts the system's certificates, and those that the caller's variables name.
fn tls() -> ClientConfig {
    let mut roots = RootCertStore::empty();
    roots.add_parsable_certificates(rustls_native_certs::load_native_certs().certs);
    let files: std::collections::BTreeSet<_> =
        CERTIFICATES.iter().filter_map(std::env::var_os).collect();
    for file in files.iter().map(Path::new).filter(|file| file.is_file()) {
        roots.add_parsable_certificates(
            rustls_native_certs::load_certs_from_paths(Some(file), None).certs,
        );
    }
    let config = ClientConfig::builder_with_provider(Arc::new(crypto()));
    let config = config.with_safe_default_protocol_versions().expect("ring supports them");
    config.with_root_certificates(roots).with_no_client_auth()
}

#[expect(
    deprecated,
    reason = "it lacks post-quantum keys, but aws-lc would add minutes to a build"
)]
pub(super) fn crypto() -> CryptoProvider {
    rustls::crypto::ring::default_provider()
}

fn is_plain(uri: &Uri) -> bool {
    uri.scheme_str() == Some("http")
}

/// Connects to a host, straight or through the proxy. It adds no TLS for that host.
#[derive(Clone)]
struct Dialer {
    direct: HttpsConnector<HttpConnector>,
    proxies: Arc<Matcher>,
}

impl Dialer {
    async fn dial(mut self, target: Uri) -> Result<Link, Failure> {
        let Some(proxy) = self.proxies.intercept(&target) else {
            let port = target.port_u16().unwrap_or(if is_plain(&target) { 80 } else { 443 });
            let bare = format!("http://{}:{port}", target.host().unwrap_or_default());
            return Ok(Link { stream: self.direct.call(bare.parse()?).await?, is_proxy: false });
        };
        if is_plain(&target) {
            return Ok(Link {
                stream: self.direct.call(proxy.uri().clone()).await?,
                is_proxy: true,
            });
        }
        let tunnel = Tunnel::new(proxy.uri().clone(), self.direct);
        let mut tunnel = proxy.basic_auth().cloned().into_iter().fold(tunnel, Tunnel::with_auth);
        Ok(Link { stream: tunnel.call(target).await?, is_proxy: false })
    }
}

impl Service<Uri> for Dialer {
    type Response = Link;
    type Error = Failure;
    type Future = Pin<Box<dyn Future<Output = Result<Link, Failure>> + Send>>;

    fn poll_ready(&mut self, _: &mut Context<'_>) -> Poll<Result<(), Failure>> {
        Poll::Ready(Ok(()))
    }

    fn call(&mut self, target: Uri) -> Self::Future {
        Box::pin(self.clone().dial(target))
    }
}

/// A connection, and whether its requests must name their host, as for a proxy.
struct Link {
    stream: Stream,
    is_proxy: bool,
}

impl Connection for Link {
    fn connected(&self) -> Connected {
        Connected::new().proxy(self.is_proxy)
    }
}

impl Read for Link {
    fn poll_read(
        mut self: Pin<&mut Self>,
        task: &mut Context<'_>,
        into: ReadBufCursor<'_>,
    ) -> Poll<io::Result<()>> {
        Pin::new(&mut self.stream).poll_read(task, into)
    }
}

impl Write for Link {
    fn poll_write(
        mut self: Pin<&mut Self>,
        task: &mut Context<'_>,
        bytes: &[u8],
    ) -> Poll<io::Result<usize>> {
        Pin::new(&mut self.stream).poll_write(task, bytes)
    }

    fn poll_flush(mut self: Pin<&mut Self>, task: &mut Context<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut self.stream).poll_flush(task)
    }

    fn poll_shutdown(mut self: Pin<&mut Self>, task: &mut Context<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut self.stream).poll_shutdown(task)
    }
}

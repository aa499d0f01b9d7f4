//! An HTTP server on loopback that keeps its requests, with or without TLS.

use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::sync::{Arc, Mutex};

use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use rustls::{ServerConfig, ServerConnection, StreamOwned};
use serde_json::Value;

use crate::support::Scene;

pub trait Stream: Read + Write {
    fn socket(&self) -> &TcpStream;
}

impl Stream for TcpStream {
    fn socket(&self) -> &TcpStream {
        self
    }
}

impl Stream for StreamOwned<ServerConnection, TcpStream> {
    fn socket(&self) -> &TcpStream {
        &self.sock
    }
}

#[derive(Clone, Debug)]
pub struct Request {
    /// The request line and the headers.
    pub head: String,
    /// Null if it is not JSON.
    pub body: Value,
}

impl Request {
    pub fn path(&self) -> &str {
        self.head.split([' ', '?']).nth(1).unwrap_or_default()
    }

    fn read(client: &mut dyn Stream) -> io::Result<Self> {
        let mut reader = BufReader::new(client);
        let lines =
            reader.by_ref().lines().take_while(|line| !line.as_ref().is_ok_and(String::is_empty));
        let head = lines.collect::<io::Result<Vec<_>>>()?;
        let length = head.iter().find_map(|line| {
            line.to_lowercase().strip_prefix("content-length:")?.trim().parse::<usize>().ok()
        });
        let mut body = vec![0; length.unwrap_or(0)];
        reader.read_exact(&mut body)?;
        Ok(Self { head: head.join("\n"), body: serde_json::from_slice(&body).unwrap_or_default() })
    }
}

pub struct Server {
    /// `127.0.0.1:PORT`.
    pub address: String,
    pub url: String,
    requests: Arc<Mutex<Vec<Request>>>,
}

impl Server {
    /// Has `answer` write the reply to each connection's one request.
    pub fn start(
        tls: Option<Arc<ServerConfig>>,
        answer: impl Fn(&Request, &mut dyn Stream) -> io::Result<()> + Send + Sync + 'static,
    ) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let address = listener.local_addr().unwrap().to_string();
        let url = format!("http{}://{address}", if tls.is_some() { "s" } else { "" });
        let server = Self { address, url, requests: Arc::default() };
        let requests = Arc::clone(&server.requests);
        let serve = Arc::new(move |client: &mut dyn Stream| {
            let request = Request::read(client)?;
            requests.lock().unwrap().push(request.clone());
            answer(&request, client)
        });
        std::thread::spawn(move || {
            for client in listener.incoming() {
                let (serve, tls) = (Arc::clone(&serve), tls.clone());
                std::thread::spawn(move || {
                    let Some(tls) = tls else { return serve(&mut client?) };
                    let mut stream = StreamOwned::new(ServerConnection::new(tls).unwrap(), client?);
                    serve(&mut stream)?;
                    stream.conn.send_close_notify();
                    stream.flush()
                });
            }
        });
        server
    }

    /// Answers every request with this text.
    pub fn saying(tls: Option<Arc<ServerConfig>>, text: &'static str) -> Self {
        Self::start(tls, move |_, client| reply(client, "200 OK", text))
    }

    pub fn requests(&self) -> Vec<Request> {
        self.requests.lock().unwrap().clone()
    }
}

/// `status` may be followed by lines of headers.
pub fn reply(client: &mut dyn Stream, status: &str, body: &str) -> io::Result<()> {
    let length = body.len();
    write!(
        client,
        "HTTP/1.1 {status}\r\nconnection: close\r\ncontent-length: {length}\r\n\r\n{body}"
    )
}

/// Makes a certificate for 127.0.0.1, which whoever trusts `$OUTSIDE/cert.pem` accepts.
pub fn certificate(scene: &Scene) -> Option<Arc<ServerConfig>> {
    scene.sh(
        "cd ..; openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=model \
        -addext subjectAltName=IP:127.0.0.1 -addext basicConstraints=CA:FALSE -keyout key.pem -out cert.pem",
    );
    let chain = vec![CertificateDer::from_pem_file(scene.root.join("cert.pem")).unwrap()];
    let key = PrivateKeyDer::from_pem_file(scene.root.join("key.pem")).unwrap();
    #[expect(deprecated, reason = "it is the provider that the relay is built with")]
    let config =
        ServerConfig::builder_with_provider(rustls::crypto::ring::default_provider().into());
    let config = config.with_safe_default_protocol_versions().unwrap().with_no_client_auth();
    Some(config.with_single_cert(chain, key).unwrap().into())
}

//! Sends a request over a connection of its own, with TLS for `https`.

use std::future::poll_fn;
use std::net::{SocketAddr, ToSocketAddrs};
use std::pin::{Pin, pin};
use std::sync::{Arc, LazyLock};
use std::task::{Context, Poll, ready};
use std::time::Duration;

use anyhow::Context as _;
use bytes::Bytes;
use http_body_util::BodyExt;
use hyper::body::{Body, Frame, Incoming, SizeHint};
use hyper::http::uri::{PathAndQuery, Scheme};
use hyper::{Request, Response, Uri};
use hyper_util::rt::TokioIo;
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::TcpStream;
use tokio::time::{Sleep, sleep, timeout};
use tokio_rustls::TlsConnector;
use tokio_rustls::rustls::pki_types::ServerName;
use tokio_rustls::rustls::{ClientConfig, RootCertStore, crypto};

use crate::budget::Charge;
use crate::hooks::Boxed;
use crate::{Error, Result, WasiBody};

const DEFAULT_TIMEOUT: Duration = Duration::from_secs(600);

/// Sends requests by HTTP/1.1. By default it checks certificates against Mozilla's roots.
#[derive(Clone, Debug, Default)]
pub struct Client(Option<Arc<ClientConfig>>);

impl Client {
    /// One that trusts these authorities instead. Each is a certificate in DER.
    ///
    /// # Errors
    /// If one cannot be read.
    pub fn trusting(certificates: impl IntoIterator<Item = impl AsRef<[u8]>>) -> anyhow::Result<Self> {
        let mut roots = RootCertStore::empty();
        for (number, certificate) in (1..).zip(certificates) {
            roots.add(certificate.as_ref().into()).with_context(|| format!("cannot read certificate {number}"))?;
        }
        Ok(Self(Some(tls_config(roots))))
    }

    /// Like [`default_send_request`], in the form that [`send_request`](crate::WasiHttpHooks::send_request) gives.
    pub fn send(
        &self,
        request: Request<WasiBody>,
        options: Option<RequestOptions>,
    ) -> Boxed<(Response<WasiBody>, Boxed<()>)> {
        let client = self.clone();
        Box::new(async move {
            let (response, connection) = exchange(client, request, options).await?;
            Ok((response, Box::new(connection) as Boxed<()>))
        })
    }

    fn connector(self) -> TlsConnector {
        static PUBLIC: LazyLock<Arc<ClientConfig>> =
            LazyLock::new(|| tls_config(RootCertStore { roots: webpki_roots::TLS_SERVER_ROOTS.into() }));
        self.0.unwrap_or_else(|| Arc::clone(&PUBLIC)).into()
    }
}

#[allow(
    deprecated,
    reason = "ring lacks post-quantum key exchange, and the provider that has it takes minutes to build"
)]
fn tls_config(roots: RootCertStore) -> Arc<ClientConfig> {
    let builder = ClientConfig::builder_with_provider(Arc::new(crypto::ring::default_provider()));
    let builder = builder.with_safe_default_protocol_versions().expect("ring has the default versions");
    Arc::new(builder.with_root_certificates(roots).with_no_client_auth())
}

/// How long a guest is willing to wait. Each is ten minutes unless it is set.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct RequestOptions {
    /// For finding the host, connecting, and setting up TLS.
    pub connect_timeout: Option<Duration>,
    /// For the response's headers.
    pub first_byte_timeout: Option<Duration>,
    /// For each piece of its body.
    pub between_bytes_timeout: Option<Duration>,
}

trait Transport: AsyncRead + AsyncWrite + Send + Unpin {}

impl<T: AsyncRead + AsyncWrite + Send + Unpin> Transport for T {}

/// Sends a request by HTTP/1.1. It gives the response, and a future that has to be polled for the bodies to move on.
///
/// Certificates are checked against Mozilla's roots.
///
/// # Errors
/// If no response comes.
pub async fn default_send_request(
    request: Request<WasiBody>,
    options: Option<RequestOptions>,
) -> Result<(Response<WasiBody>, impl Future<Output = Result<()>> + Send)> {
    exchange(Client::default(), request, options).await
}

async fn exchange(
    client: Client,
    mut request: Request<WasiBody>,
    options: Option<RequestOptions>,
) -> Result<(Response<WasiBody>, impl Future<Output = Result<()>> + Send)> {
    let RequestOptions { connect_timeout, first_byte_timeout, between_bytes_timeout } = options.unwrap_or_default();
    let uri = std::mem::take(request.uri_mut());
    *request.uri_mut() = uri.path_and_query().cloned().unwrap_or(PathAndQuery::from_static("/")).into();
    let connecting =
        timeout(connect_timeout.unwrap_or(DEFAULT_TIMEOUT), connect(client, &uri, request.extensions_mut().remove()));
    let transport = connecting.await.map_err(|_| Error::ConnectionTimeout)??;
    let (mut sender, connection) = hyper::client::conn::http1::handshake(TokioIo::new(transport)).await?;

    let mut connection = Some(Box::pin(connection));
    let mut answer = pin!(timeout(first_byte_timeout.unwrap_or(DEFAULT_TIMEOUT), sender.send_request(request)));
    let answer = poll_fn(|context| {
        // Its failure reaches the request, or the response's body.
        connection.take_if(|connection| connection.as_mut().poll(context).is_ready());
        answer.as_mut().poll(context)
    });
    let response = answer.await.map_err(|_| Error::ConnectionReadTimeout)??;
    let patience = between_bytes_timeout.unwrap_or(DEFAULT_TIMEOUT);
    let rest = async move { if let Some(connection) = connection { Ok(connection.await?) } else { Ok(()) } };
    Ok((response.map(|body| Timed { body, patience, timer: None }.boxed_unsync()), rest))
}

/// A lookup goes on when its request has been dropped, so it keeps that one's charge.
async fn look_up(host: &str, port: u16, charge: Option<Arc<Charge>>) -> Option<Vec<SocketAddr>> {
    if let Ok(address) = host.parse() {
        return Some(vec![SocketAddr::new(address, port)]);
    }
    let host = host.to_owned();
    let found = tokio::task::spawn_blocking(move || {
        let _held = charge;
        (host, port).to_socket_addrs()
    });
    Some(found.await.ok()?.ok()?.collect())
}

async fn connect(client: Client, uri: &Uri, charge: Option<Arc<Charge>>) -> Result<Box<dyn Transport>> {
    let host = uri.host().ok_or(Error::HttpRequestUriInvalid)?.trim_start_matches('[').trim_end_matches(']');
    let is_secure = uri.scheme() == Some(&Scheme::HTTPS);
    let port = uri.port_u16().unwrap_or(if is_secure { 443 } else { 80 });
    let addresses = look_up(host, port, charge).await.ok_or(Error::DnsError { rcode: None, info_code: None })?;
    let stream = TcpStream::connect(&addresses[..]).await.map_err(Error::Connect)?;
    stream.set_nodelay(true).map_err(Error::Connect)?;
    if !is_secure {
        return Ok(Box::new(stream));
    }
    let name = ServerName::try_from(host.to_owned()).map_err(|_| Error::HttpRequestUriInvalid)?;
    Ok(Box::new(client.connector().connect(name, stream).await.map_err(Error::Tls)?))
}

/// A body that fails when its reader has waited too long for a piece.
struct Timed {
    body: Incoming,
    patience: Duration,
    timer: Option<Pin<Box<Sleep>>>,
}

impl Body for Timed {
    type Data = Bytes;
    type Error = Error;

    fn poll_frame(self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<Option<Result<Frame<Bytes>>>> {
        let Self { body, patience, timer } = self.get_mut();
        if let Poll::Ready(frame) = Pin::new(body).poll_frame(context) {
            *timer = None;
            return Poll::Ready(frame.map(|frame| Ok(frame?)));
        }
        ready!(timer.get_or_insert_with(|| Box::pin(sleep(*patience))).as_mut().poll(context));
        Poll::Ready(Some(Err(Error::ConnectionReadTimeout)))
    }

    fn is_end_stream(&self) -> bool {
        self.body.is_end_stream()
    }

    fn size_hint(&self) -> SizeHint {
        self.body.size_hint()
    }
}

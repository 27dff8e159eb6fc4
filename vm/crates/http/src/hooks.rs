//! What an embedder decides about a guest's requests and headers.

use hyper::header::{self, HeaderName};
use hyper::http::uri::Scheme;
use hyper::{Request, Response};

use crate::{Client, RequestOptions, Result, WasiBody};

/// The headers that concern the connection, which a guest can neither see nor set.
pub const DEFAULT_FORBIDDEN_HEADERS: [HeaderName; 9] = default_forbidden();

const fn default_forbidden() -> [HeaderName; 9] {
    [
        header::CONNECTION,
        header::HOST,
        HeaderName::from_static("http2-settings"),
        HeaderName::from_static("keep-alive"),
        header::PROXY_AUTHENTICATE,
        header::PROXY_AUTHORIZATION,
        HeaderName::from_static("proxy-connection"),
        header::TRANSFER_ENCODING,
        header::UPGRADE,
    ]
}

pub(crate) type Boxed<T> = Box<dyn Future<Output = Result<T>> + Send>;

/// Each method has a default. **That of `send_request` lets the guest reach any host.**
pub trait WasiHttpHooks: Send {
    /// Sends, answers or refuses one of the guest's requests.
    ///
    /// The outer future gives the response. The inner one moves the bodies from then on, and is dropped when the guest
    /// has dropped the response. Both run in a Tokio runtime. `consumed` tells what a guest of WASI 0.3 has made of the
    /// response's body, and ends at once for one of 0.2.
    fn send_request(
        &mut self,
        request: Request<WasiBody>,
        options: Option<RequestOptions>,
        consumed: Boxed<()>,
    ) -> Boxed<(Response<WasiBody>, Boxed<()>)> {
        drop(consumed);
        Client::default().send(request, options)
    }

    /// Whether this header is kept from the guest.
    fn is_forbidden_header(&mut self, name: &HeaderName) -> bool {
        static FORBIDDEN: [HeaderName; 9] = default_forbidden();
        FORBIDDEN.contains(name)
    }

    /// Whether the guest may send a request with this scheme.
    fn is_supported_scheme(&mut self, scheme: &Scheme) -> bool {
        *scheme == Scheme::HTTP || *scheme == Scheme::HTTPS
    }

    /// The scheme of a request that names none. Without one, such a request fails.
    fn default_scheme(&mut self) -> Option<Scheme> {
        Some(Scheme::HTTPS)
    }

    /// Whether a request gets a `host` header with its authority.
    fn set_host_header(&mut self) -> bool {
        true
    }
}

struct Defaults;

impl WasiHttpHooks for Defaults {}

/// Hooks with every default, which **grant requests to any host**.
pub fn default_hooks() -> &'static mut dyn WasiHttpHooks {
    // It has no size, so nothing is allocated.
    Box::leak(Box::new(Defaults))
}

impl Default for &mut dyn WasiHttpHooks {
    fn default() -> Self {
        default_hooks()
    }
}

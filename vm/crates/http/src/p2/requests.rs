//! The resources `incoming-request` and `outgoing-request`.

use anyhow::Context;
use bytes::Bytes;
use http_body_util::BodyExt;
use hyper::body::Body;
use hyper::header::HOST;
use hyper::http::uri::{self, Authority, PathAndQuery};
use mimeo_component::Resource;
use mimeo_core::Result;

use super::bindings::http::types::{self, Method, Scheme};
use super::bodies::Once;
use crate::body::{IncomingBody, OutgoingBody, Side};
use crate::budget::Charge;
use crate::fields::Fields;
use crate::{Error, WasiBody, WasiHttpCtxView};

/// The longest method or authority that a guest may set. The library has limits for a scheme and a path.
const MAX_WORD: usize = 1024;

/// The resource `incoming-request`.
pub struct IncomingRequest {
    method: hyper::Method,
    scheme: Scheme,
    authority: String,
    path: Option<PathAndQuery>,
    headers: Fields,
    body: Option<IncomingBody>,
}

/// The resource `outgoing-request`.
pub struct OutgoingRequest {
    pub(super) method: hyper::Method,
    pub(super) scheme: Option<uri::Scheme>,
    pub(super) authority: Option<Authority>,
    pub(super) path: Option<String>,
    pub(super) headers: Fields,
    pub(super) body: Option<WasiBody>,
    _charge: Charge,
}

type Incoming = Resource<IncomingRequest>;
type Outgoing = Resource<OutgoingRequest>;
type Accepted = std::result::Result<(), ()>;

impl WasiHttpCtxView<'_> {
    /// Makes the first argument of a guest's handler.
    ///
    /// # Errors
    /// If the request names no host, or the table is full.
    pub fn new_incoming_request<B>(&mut self, scheme: Scheme, request: hyper::Request<B>) -> Result<Incoming>
    where
        B: Body<Data = Bytes> + Send + 'static,
        B::Error: Into<Error>,
    {
        let (head, body) = request.into_parts();
        let host = head.uri.authority().map(Authority::as_str).or_else(|| head.headers.get(HOST)?.to_str().ok());
        Ok(self.table.push(IncomingRequest {
            method: head.method,
            scheme,
            authority: host.context("the request names no host")?.to_owned(),
            path: head.uri.path_and_query().cloned(),
            headers: Fields::received(head.headers, self.hooks),
            body: Some(IncomingBody::new(body.map_err(Into::into).boxed_unsync(), ())),
        })?)
    }

    /// Puts a value in a request, unless it could not be parsed.
    fn assign<V>(
        &mut self,
        request: &Outgoing,
        value: Option<V>,
        place: fn(&mut OutgoingRequest) -> &mut V,
    ) -> Result<Accepted> {
        let place = place(self.table.get_mut(request)?);
        Ok(value.map(|value| *place = value).ok_or(()))
    }
}

macro_rules! methods {
    ($($variant:ident $constant:ident),*) => {
        fn method_for_guest(method: &hyper::Method) -> Method {
            match *method {
                $(hyper::Method::$constant => Method::$variant,)*
                _ => Method::Other(method.to_string()),
            }
        }

        fn method_from_guest(method: Method) -> Option<hyper::Method> {
            match method {
                $(Method::$variant => Some(hyper::Method::$constant),)*
                Method::Other(name) => Some(name).filter(|name| name.len() <= MAX_WORD)?.parse().ok(),
            }
        }
    };
}

methods!(Get GET, Head HEAD, Post POST, Put PUT, Delete DELETE, Connect CONNECT, Options OPTIONS, Trace TRACE, Patch PATCH);

fn scheme_for_guest(scheme: &uri::Scheme) -> Scheme {
    match scheme.as_str() {
        "http" => Scheme::Http,
        "https" => Scheme::Https,
        other => Scheme::Other(other.to_owned()),
    }
}

fn scheme_from_guest(scheme: Scheme) -> Option<uri::Scheme> {
    match scheme {
        Scheme::Http => Some(uri::Scheme::HTTP),
        Scheme::Https => Some(uri::Scheme::HTTPS),
        Scheme::Other(name) => name.to_ascii_lowercase().parse().ok(),
    }
}

/// What a hook is shown must be what is connected to, so there is no user and no port that cannot be read.
fn parse_authority(text: String) -> Option<Authority> {
    let authority: Authority = Some(text).filter(|text| text.len() <= MAX_WORD)?.parse().ok()?;
    let after_host = authority.as_str().strip_prefix(authority.host()).filter(|_| !authority.as_str().contains('@'))?;
    (after_host.is_empty() || authority.port_u16().is_some()).then_some(authority)
}

fn check_path(text: String) -> Option<String> {
    let is_valid = text.is_empty() || text.starts_with(['/', '?']) && PathAndQuery::try_from(&*text).is_ok();
    (is_valid && text.len() < u16::MAX.into()).then_some(text)
}

/// Parses a value that may be absent.
fn optional<T, V>(value: Option<T>, parse: fn(T) -> Option<V>) -> Option<Option<V>> {
    value.map_or(Some(None), |value| parse(value).map(Some))
}

impl types::HostIncomingRequest for WasiHttpCtxView<'_> {
    fn method(&mut self, request: Incoming) -> Result<Method> {
        Ok(method_for_guest(&self.table.get(&request)?.method))
    }

    fn scheme(&mut self, request: Incoming) -> Result<Option<Scheme>> {
        Ok(Some(self.table.get(&request)?.scheme.clone()))
    }

    fn authority(&mut self, request: Incoming) -> Result<Option<String>> {
        Ok(Some(self.table.get(&request)?.authority.clone()))
    }

    fn path_with_query(&mut self, request: Incoming) -> Result<Option<String>> {
        Ok(self.table.get(&request)?.path.as_ref().map(|path| path.as_str().to_owned()))
    }

    fn headers(&mut self, request: Incoming) -> Result<Resource<Fields>> {
        Ok(self.table.push(self.table.get(&request)?.headers.clone())?)
    }

    fn consume(&mut self, request: Incoming) -> Result<Once<Resource<IncomingBody>>> {
        let body = self.table.get_mut(&request)?.body.take();
        self.give_body(body)
    }

    fn drop(&mut self, request: Incoming) -> Result<()> {
        self.discard(request)
    }
}

impl types::HostOutgoingRequest for WasiHttpCtxView<'_> {
    fn new(&mut self, headers: Resource<Fields>) -> Result<Outgoing> {
        let (headers, _charge) = (self.table.delete(headers)?.frozen(), self.ctx.charge_message()?);
        let (method, scheme, authority, path, body) = Default::default();
        Ok(self.table.push(OutgoingRequest { method, scheme, authority, path, headers, body, _charge })?)
    }

    fn method(&mut self, request: Outgoing) -> Result<Method> {
        Ok(method_for_guest(&self.table.get(&request)?.method))
    }

    fn set_method(&mut self, request: Outgoing, method: Method) -> Result<Accepted> {
        self.assign(&request, method_from_guest(method), |request| &mut request.method)
    }

    fn scheme(&mut self, request: Outgoing) -> Result<Option<Scheme>> {
        Ok(self.table.get(&request)?.scheme.as_ref().map(scheme_for_guest))
    }

    fn set_scheme(&mut self, request: Outgoing, scheme: Option<Scheme>) -> Result<Accepted> {
        self.assign(&request, optional(scheme, scheme_from_guest), |request| &mut request.scheme)
    }

    fn authority(&mut self, request: Outgoing) -> Result<Option<String>> {
        Ok(self.table.get(&request)?.authority.as_ref().map(Authority::to_string))
    }

    fn set_authority(&mut self, request: Outgoing, authority: Option<String>) -> Result<Accepted> {
        self.assign(&request, optional(authority, parse_authority), |request| &mut request.authority)
    }

    fn path_with_query(&mut self, request: Outgoing) -> Result<Option<String>> {
        Ok(self.table.get(&request)?.path.clone())
    }

    fn set_path_with_query(&mut self, request: Outgoing, path: Option<String>) -> Result<Accepted> {
        self.assign(&request, optional(path, check_path), |request| &mut request.path)
    }

    fn headers(&mut self, request: Outgoing) -> Result<Resource<Fields>> {
        Ok(self.table.push(self.table.get(&request)?.headers.clone())?)
    }

    fn body(&mut self, request: Outgoing) -> Result<Once<Resource<OutgoingBody>>> {
        self.open_body(&request, Side::Request, |request| (&request.headers, &mut request.body))
    }

    fn drop(&mut self, request: Outgoing) -> Result<()> {
        self.discard(request)
    }
}

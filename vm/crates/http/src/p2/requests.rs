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
use crate::head::{methods_and_schemes, optional, parse_authority};
use crate::{Error, WasiBody, WasiHttpCtxView};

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
            headers: Fields::new_immutable(self.hooks, head.headers),
            body: Some(IncomingBody::new(body.map_err(Into::into).boxed_unsync())),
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

methods_and_schemes!();

fn check_path(text: String) -> Option<String> {
    let is_valid = text.is_empty() || text.starts_with(['/', '?']) && PathAndQuery::try_from(&*text).is_ok();
    (is_valid && text.len() < u16::MAX.into()).then_some(text)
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

//! Hands a guest's request to the embedder's hooks.

use std::sync::Arc;

use http_body_util::BodyExt;
use hyper::header::{HOST, HeaderValue};
use hyper::http::uri::{Authority, Scheme};
use hyper::{Method, Request, Response, Uri};

use crate::fields::Fields;
use crate::head::is_plain;
use crate::hooks::Boxed;
use crate::task::Task;
use crate::{Error, RequestOptions, Result, WasiBody, WasiHttpCtxView};

pub(crate) struct Head<'a> {
    pub method: Method,
    pub scheme: Option<Scheme>,
    pub authority: Option<Authority>,
    pub path: &'a str,
    pub headers: Fields,
}

impl WasiHttpCtxView<'_> {
    /// A request whose body is the length that it promises.
    pub(crate) fn prepare(&mut self, head: Head<'_>) -> Result<Request<Option<u64>>> {
        let Head { method, scheme, authority, path, headers } = head;
        let scheme = scheme.or_else(|| self.hooks.default_scheme());
        let scheme = scheme.filter(|scheme| self.hooks.is_supported_scheme(scheme)).ok_or(Error::HttpProtocolError)?;
        let authority = authority.filter(is_plain).ok_or(Error::HttpRequestUriInvalid)?;
        let mut request = Request::new(headers.content_length().map_err(|()| Error::HttpRequestLengthRequired)?);
        (*request.method_mut(), *request.headers_mut()) = (method, headers.into_map());
        if self.hooks.set_host_header() {
            let host = HeaderValue::try_from(authority.as_str()).map_err(|_| Error::HttpRequestUriInvalid)?;
            request.headers_mut().try_insert(HOST, host).map_err(|_| Error::HttpRequestHeaderSectionSize(None))?;
        }
        let path = if path.starts_with('/') || path == "*" { path.to_owned() } else { format!("/{path}") };
        let uri = Uri::builder().scheme(scheme).authority(authority).path_and_query(path).build();
        *request.uri_mut() = uri.map_err(|_| Error::HttpRequestUriInvalid)?;
        Ok(request)
    }

    /// The connection lasts as long as the response's body.
    pub(crate) fn send(
        &mut self,
        mut request: Request<WasiBody>,
        options: Option<RequestOptions>,
        consumed: Boxed<()>,
    ) -> Result<Task<Response<WasiBody>>> {
        let charge = Arc::new(self.ctx.connections.charge(1).ok_or(Error::ConnectionLimitReached)?);
        // The client takes it from there, for a lookup that cannot be cancelled.
        request.extensions_mut().insert(Arc::clone(&charge));
        let sending = Box::into_pin(self.hooks.send_request(request, options, consumed));
        Task::spawn(async move {
            let (response, connection) = sending.await?;
            let support = (Task::spawn(Box::into_pin(connection))?, charge);
            let hold = move |error| {
                let _held = &support;
                error
            };
            Ok(response.map(|body| body.map_err(hold).boxed_unsync()))
        })
    }
}

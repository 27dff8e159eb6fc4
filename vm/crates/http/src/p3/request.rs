//! The resource `request`.

use std::sync::Arc;

use bytes::Bytes;
use hyper::http::uri::{self, Authority, PathAndQuery};
use mimeo_component::{Access, Resource, StreamReader};
use mimeo_core::{AsContextMut, Result};

use super::bindings::http::types::{self, ErrorCode, Method, Scheme};
use super::body::{Body, Fate, Trailers, fate};
use super::client::Options;
use super::{Getter, HttpError, HttpResult};
use crate::body::Side;
use crate::budget::Charge;
use crate::head::{MAX_WORD, methods_and_schemes, optional, parse_authority};
use crate::send::Head;
use crate::{Error, FieldMap, RequestOptions, WasiBody, WasiHttp, WasiHttpCtxView, WasiHttpHooks, WasiHttpView};

/// A request, on its way to or from a guest.
#[allow(missing_docs, reason = "HTTP defines them")]
pub struct Request {
    pub method: hyper::Method,
    pub scheme: Option<uri::Scheme>,
    pub authority: Option<Authority>,
    pub path_with_query: Option<PathAndQuery>,
    pub headers: FieldMap,
    pub options: Option<Arc<RequestOptions>>,
    /// Whether the path's first slash has been added, and is hidden from the guest.
    is_path_relative: bool,
    body: Body,
    _charge: Option<Charge>,
}

type Converted = (hyper::Request<WasiBody>, Option<Arc<RequestOptions>>);
type Accepted = Result<Result<(), ()>>;

impl Request {
    /// Makes a request for a guest. The future tells what that has made of its body, and need not be polled.
    pub fn new<B>(
        method: hyper::Method,
        scheme: Option<uri::Scheme>,
        authority: Option<Authority>,
        path_with_query: Option<PathAndQuery>,
        headers: FieldMap,
        options: Option<Arc<RequestOptions>>,
        body: B,
    ) -> (Self, impl Future<Output = crate::Result<()>> + Send + use<B>)
    where
        B: hyper::body::Body<Data = Bytes, Error: Into<Error>> + Send + 'static,
    {
        let (sender, fate) = fate();
        let request = Self {
            method,
            scheme,
            authority,
            path_with_query,
            options,
            ..Self::with(headers, Body::of_host(body, sender))
        };
        (request, fate)
    }

    /// Like [`Request::new`], without the headers that the hooks forbid.
    pub fn from_http<B>(
        hooks: &mut dyn WasiHttpHooks,
        request: hyper::Request<B>,
    ) -> (Self, impl Future<Output = crate::Result<()>> + Send + use<B>)
    where
        B: hyper::body::Body<Data = Bytes, Error: Into<Error>> + Send + 'static,
    {
        let (head, body) = request.into_parts();
        let uri::Parts { scheme, authority, path_and_query, .. } = head.uri.into_parts();
        let authority = authority.or_else(|| head.headers.get(hyper::header::HOST)?.as_bytes().try_into().ok());
        Self::new(
            head.method,
            scheme,
            authority,
            path_and_query,
            FieldMap::new_immutable(hooks, head.headers),
            None,
            body,
        )
    }

    fn with(headers: FieldMap, body: Body) -> Self {
        let (method, scheme, authority, path_with_query, options, is_path_relative, _charge) = Default::default();
        Self {
            method,
            scheme,
            authority,
            path_with_query,
            headers: headers.frozen(),
            options,
            is_path_relative,
            body,
            _charge,
        }
    }

    /// Makes it ready to be sent. `sent` tells the guest what has become of it.
    ///
    /// # Errors
    /// If it has no authority, or a scheme that the hooks do not support.
    pub fn into_http<T: WasiHttpView + 'static>(
        self,
        store: impl AsContextMut<Data = T>,
        sent: impl Future<Output = crate::Result<()>> + Send + 'static,
    ) -> HttpResult<Converted> {
        self.into_http_with_getter(store, sent, T::http)
    }

    /// Like [`Request::into_http`], for a store whose data is no [`WasiHttpView`].
    ///
    /// # Errors
    /// As for that.
    pub fn into_http_with_getter<T: 'static>(
        self,
        mut store: impl AsContextMut<Data = T>,
        sent: impl Future<Output = crate::Result<()>> + Send + 'static,
        getter: Getter<T>,
    ) -> HttpResult<Converted> {
        let Self { method, scheme, authority, path_with_query, headers, options, body, .. } = self;
        let path = path_with_query.as_ref().map_or("", PathAndQuery::as_str);
        let head = Head { method, scheme, authority, path, headers };
        let request = match getter(store.as_context_mut().data_mut()).prepare(head) {
            Ok(request) => request,
            Err(error) => {
                let code = ErrorCode::from(&error);
                return Err(body.discard(store, Some(error)).map_or_else(HttpError::trap, |()| code.into()));
            }
        };
        let opened = body.open(store.as_context_mut(), getter, (Side::Request, *request.body()), sent);
        let (frames, transfer) = opened.map_err(HttpError::trap)?;
        transfer.map(|transfer| store.as_context_mut().spawn(transfer)).transpose().map_err(HttpError::trap)?;
        Ok((request.map(|_| frames), options))
    }
}

methods_and_schemes!();

/// A user may be named here, though such a request cannot be sent.
fn parse_authority_with_user(text: String) -> Option<Authority> {
    let host = parse_authority(text.rsplit('@').next()?.to_owned())?;
    text.parse().ok().filter(|_| !host.host().is_empty() && text.len() <= MAX_WORD)
}

impl<T> types::HostRequestWithStore<T> for WasiHttp {
    fn new(
        mut host: Access<'_, T, Self>,
        headers: Resource<FieldMap>,
        contents: Option<StreamReader<u8>>,
        trailers: Trailers,
        options: Option<Resource<Options>>,
    ) -> Result<(Resource<Request>, Fate)> {
        let (body, fate) = Body::of_guest(&mut host, contents, trailers)?;
        let view = host.get();
        let options =
            options.map(|options| view.table.delete(options)).transpose()?.map(|options| Arc::new(options.values));
        let request = Request {
            options,
            _charge: Some(view.ctx.charge_message()?),
            ..Request::with(view.table.delete(headers)?, body)
        };
        Ok((view.table.push(request)?, fate))
    }

    fn consume_body(
        mut host: Access<'_, T, Self>,
        request: Resource<Request>,
        verdict: Fate,
    ) -> Result<(StreamReader<u8>, Trailers)> {
        let (getter, request) = (host.getter(), host.get().table.delete(request)?);
        request.body.consume(host.as_context_mut(), getter, verdict)
    }

    fn drop(mut host: Access<'_, T, Self>, request: Resource<Request>) -> Result<()> {
        let request = host.get().table.delete(request)?;
        request.body.discard(host, None)
    }
}

impl types::HostRequest for WasiHttpCtxView<'_> {
    fn get_headers(&mut self, request: Resource<Request>) -> Result<Resource<FieldMap>> {
        Ok(self.table.push(self.table.get(&request)?.headers.clone())?)
    }

    fn get_options(&mut self, request: Resource<Request>) -> Result<Option<Resource<Options>>> {
        let options = self.table.get(&request)?.options.as_deref().map(|&values| Options { values, is_mutable: false });
        Ok(options.map(|options| self.table.push(options)).transpose()?)
    }

    fn get_authority(&mut self, request: Resource<Request>) -> Result<Option<String>> {
        Ok(self.table.get(&request)?.authority.as_ref().map(Authority::to_string))
    }

    fn set_authority(&mut self, request: Resource<Request>, authority: Option<String>) -> Accepted {
        let request = self.table.get_mut(&request)?;
        Ok(optional(authority, parse_authority_with_user).map(|authority| request.authority = authority).ok_or(()))
    }

    fn get_method(&mut self, request: Resource<Request>) -> Result<Method> {
        Ok(method_for_guest(&self.table.get(&request)?.method))
    }

    fn set_method(&mut self, request: Resource<Request>, method: Method) -> Accepted {
        let request = self.table.get_mut(&request)?;
        Ok(method_from_guest(method).map(|method| request.method = method).ok_or(()))
    }

    fn get_path_with_query(&mut self, request: Resource<Request>) -> Result<Option<String>> {
        let Request { path_with_query, is_path_relative, .. } = self.table.get(&request)?;
        let path = path_with_query.as_ref().map(PathAndQuery::as_str);
        Ok(path.map(|path| path.strip_prefix('/').filter(|_| *is_path_relative).unwrap_or(path).to_owned()))
    }

    fn set_path_with_query(&mut self, request: Resource<Request>, path: Option<String>) -> Accepted {
        let request = self.table.get_mut(&request)?;
        let is_relative = path.as_ref().is_some_and(|path| !(path.is_empty() || path == "*" || path.starts_with('/')));
        let whole = path.map(|path| if is_relative || path.is_empty() { format!("/{path}") } else { path });
        let Some(parsed) = optional(whole, |path| PathAndQuery::try_from(path).ok()) else { return Ok(Err(())) };
        (request.path_with_query, request.is_path_relative) = (parsed, is_relative);
        Ok(Ok(()))
    }

    fn get_scheme(&mut self, request: Resource<Request>) -> Result<Option<Scheme>> {
        Ok(self.table.get(&request)?.scheme.as_ref().map(scheme_for_guest))
    }

    fn set_scheme(&mut self, request: Resource<Request>, scheme: Option<Scheme>) -> Accepted {
        let request = self.table.get_mut(&request)?;
        Ok(optional(scheme, scheme_from_guest).map(|scheme| request.scheme = scheme).ok_or(()))
    }
}

//! `wasi:http/outgoing-handler`, with the resources `request-options` and `future-incoming-response`.

use std::time::Duration;

use hyper::header::{HOST, HeaderValue};
use hyper::{Request, Response, Uri};
use mimeo_component::Resource;
use mimeo_core::Result;
use mimeo_wasi::async_trait;
use mimeo_wasi::p2::{DynPollable, Pollable, subscribe};

use super::HttpResult;
use super::bindings::http::outgoing_handler;
use super::bindings::http::types::{self, ErrorCode};
use super::bodies::{Once, Reported};
use super::requests::OutgoingRequest;
use super::responses::IncomingResponse;
use crate::body::IncomingBody;
use crate::fields::Fields;
use crate::task::{Task, is_ready};
use crate::{RequestOptions, WasiHttpCtxView};

/// The resource `future-incoming-response`.
pub struct FutureResponse(State);

enum State {
    Sent(Task<Response<IncomingBody>>),
    Answered(crate::Result<Response<IncomingBody>>),
    Consumed,
}

#[async_trait]
impl Pollable for FutureResponse {
    async fn ready(&mut self) {
        if let State::Sent(task) = &mut self.0 {
            self.0 = State::Answered(task.await);
        }
    }
}

impl WasiHttpCtxView<'_> {
    fn prepare(&mut self, request: OutgoingRequest) -> Reported<Request<crate::WasiBody>> {
        let OutgoingRequest { method, scheme, authority, path, headers, body, .. } = request;
        let scheme = scheme.or_else(|| self.hooks.default_scheme());
        let scheme =
            scheme.filter(|scheme| self.hooks.is_supported_scheme(scheme)).ok_or(ErrorCode::HttpProtocolError)?;
        let authority = authority.ok_or(ErrorCode::HttpRequestUriInvalid)?;
        let length = headers.content_length().map_err(|()| ErrorCode::HttpRequestLengthRequired)?;
        if body.is_none() && length.is_some_and(|length| length > 0) {
            return Err(ErrorCode::HttpRequestBodySize(Some(0)));
        }
        let mut request = Request::new(body.unwrap_or_default());
        (*request.method_mut(), *request.headers_mut()) = (method, headers.into_map());
        if self.hooks.set_host_header() {
            let host = HeaderValue::try_from(authority.as_str()).map_err(|_| ErrorCode::HttpRequestUriInvalid)?;
            request.headers_mut().try_insert(HOST, host).map_err(|_| ErrorCode::HttpRequestHeaderSectionSize(None))?;
        }
        let path = path.unwrap_or_default();
        let path = if path.starts_with('/') { path } else { format!("/{path}") };
        let uri = Uri::builder().scheme(scheme).authority(authority).path_and_query(path).build();
        *request.uri_mut() = uri.map_err(|_| ErrorCode::HttpRequestUriInvalid)?;
        Ok(request)
    }
}

impl outgoing_handler::Host for WasiHttpCtxView<'_> {
    fn handle(
        &mut self,
        request: Resource<OutgoingRequest>,
        options: Option<Resource<RequestOptions>>,
    ) -> HttpResult<Resource<FutureResponse>> {
        let options = options.map(|options| self.table.delete(options)).transpose()?;
        let request = self.table.delete(request)?;
        let request = self.prepare(request)?;
        let charge = self.ctx.connections.charge(1).ok_or(ErrorCode::ConnectionLimitReached)?;
        let sending = Box::into_pin(self.hooks.send_request(request, options, Box::new(async { Ok(()) })));
        let task = Task::spawn(async move {
            let (response, connection) = sending.await?;
            let connection = Task::spawn(Box::into_pin(connection))?;
            Ok(response.map(|body| IncomingBody::new(body, (connection, charge))))
        });
        Ok(self.table.push(FutureResponse(State::Sent(task.map_err(|error| ErrorCode::from(&error))?)))?)
    }
}

impl types::HostFutureIncomingResponse for WasiHttpCtxView<'_> {
    fn get(&mut self, future: Resource<FutureResponse>) -> Result<Option<Once<Reported<Resource<IncomingResponse>>>>> {
        let future = self.table.get_mut(&future)?;
        if !is_ready(future.ready()) {
            return Ok(None);
        }
        Ok(Some(match std::mem::replace(&mut future.0, State::Consumed) {
            State::Sent(_) | State::Consumed => Err(()),
            State::Answered(Err(error)) => Ok(Err(ErrorCode::from(&error))),
            State::Answered(Ok(response)) => {
                let (head, body) = response.into_parts();
                let headers = Fields::received(head.headers, self.hooks);
                Ok(Ok(self.table.push(IncomingResponse { status: head.status, headers, body: Some(body) })?))
            }
        }))
    }

    fn subscribe(&mut self, future: Resource<FutureResponse>) -> Result<Resource<DynPollable>> {
        subscribe(self.table, future)
    }

    fn drop(&mut self, future: Resource<FutureResponse>) -> Result<()> {
        self.discard(future)
    }
}

macro_rules! timeouts {
    ($($field:ident $set:ident),*) => {$(
        fn $field(&mut self, options: Resource<RequestOptions>) -> Result<Option<u64>> {
            Ok(self.table.get(&options)?.$field.map(|time| time.as_nanos().try_into()).transpose()?)
        }

        fn $set(&mut self, options: Resource<RequestOptions>, time: Option<u64>) -> Result<std::result::Result<(), ()>> {
            self.table.get_mut(&options)?.$field = time.map(Duration::from_nanos);
            Ok(Ok(()))
        }
    )*};
}

impl types::HostRequestOptions for WasiHttpCtxView<'_> {
    fn new(&mut self) -> Result<Resource<RequestOptions>> {
        Ok(self.table.push(RequestOptions::default())?)
    }

    timeouts! {
        connect_timeout set_connect_timeout,
        first_byte_timeout set_first_byte_timeout,
        between_bytes_timeout set_between_bytes_timeout
    }

    fn drop(&mut self, options: Resource<RequestOptions>) -> Result<()> {
        self.discard(options)
    }
}

//! `wasi:http/outgoing-handler`, with the resources `request-options` and `future-incoming-response`.

use std::time::Duration;

use hyper::Response;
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
use crate::send::Head;
use crate::task::{Task, is_ready};
use crate::{Error, RequestOptions, WasiBody, WasiHttpCtxView};

/// The resource `future-incoming-response`.
pub struct FutureResponse(State);

enum State {
    Sent(Task<Response<WasiBody>>),
    Answered(crate::Result<Response<WasiBody>>),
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
    fn start(&mut self, request: OutgoingRequest, options: Option<RequestOptions>) -> crate::Result<FutureResponse> {
        let OutgoingRequest { method, scheme, authority, path, headers, body, .. } = request;
        let request = self.prepare(Head { method, scheme, authority, path: &path.unwrap_or_default(), headers })?;
        if body.is_none() && request.body().is_some_and(|length| length > 0) {
            return Err(Error::HttpRequestBodySize(Some(0)));
        }
        let task = self.send(request.map(|_| body.unwrap_or_default()), options, Box::new(async { Ok(()) }))?;
        Ok(FutureResponse(State::Sent(task)))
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
        let future = self.start(request, options).map_err(|error| ErrorCode::from(&error))?;
        Ok(self.table.push(future)?)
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
                Ok(match Fields::received(self.ctx, self.hooks, &head.headers) {
                    Ok(headers) => Ok(self.table.push(IncomingResponse {
                        status: head.status,
                        headers,
                        body: Some(IncomingBody::new(body)),
                    })?),
                    Err(error) => Err(ErrorCode::from(&error)),
                })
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

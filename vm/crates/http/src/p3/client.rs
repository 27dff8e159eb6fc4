//! `wasi:http/client`, with the resource `request-options`.

use std::time::Duration;

use futures_channel::oneshot;
use mimeo_component::{Accessor, Resource};
use mimeo_core::Result;

use super::bindings::http::client;
use super::bindings::http::types::{self, ErrorCode, RequestOptionsError};
use super::body::{Body, fate};
use super::{HttpResult, Request, Response};
use crate::{FieldMap, RequestOptions, WasiHttp, WasiHttpCtxView};

/// The resource `request-options`.
pub struct Options {
    pub(super) values: RequestOptions,
    pub(super) is_mutable: bool,
}

impl client::Host for WasiHttpCtxView<'_> {}

impl<T> client::HostWithStore<T> for WasiHttp {
    /// The request counts as sent once its body is whole and the response has begun.
    async fn send(accessor: &Accessor<T, Self>, request: Resource<Request>) -> HttpResult<Resource<Response>> {
        let ((report, answered), (fate, consumed)) = (oneshot::channel::<Result<(), ErrorCode>>(), fate());
        let sent = async { Ok(answered.await.unwrap_or(Err(ErrorCode::ConnectionTerminated))?) };
        let task = accessor.with(|mut host| {
            let request = host.get().table.delete(request)?;
            let (request, options) = request.into_http_with_getter(&mut host, sent, accessor.getter())?;
            HttpResult::Ok(host.get().send(request, options.as_deref().copied(), Box::new(consumed)))
        })?;
        let answer = async { task?.await }.await.map_err(|error| ErrorCode::from(&error));
        _ = report.send(answer.as_ref().map(drop).map_err(ErrorCode::clone));
        let (head, body) = answer?.into_parts();
        accessor.with(|mut host| {
            let view = host.get();
            let headers =
                FieldMap::received(view.ctx, view.hooks, &head.headers).map_err(|error| ErrorCode::from(&error))?;
            Ok(view.table.push(Response { status: head.status, headers, body: Body::of_host(body, fate) })?)
        })
    }
}

macro_rules! timeouts {
    ($($field:ident $get:ident $set:ident),*) => {$(
        fn $get(&mut self, options: Resource<Options>) -> Result<Option<u64>> {
            Ok(self.table.get(&options)?.values.$field.map(|time| time.as_nanos().try_into().unwrap_or(u64::MAX)))
        }

        fn $set(&mut self, options: Resource<Options>, time: Option<u64>) -> Result<Result<(), RequestOptionsError>> {
            let Options { values, is_mutable: true } = self.table.get_mut(&options)? else {
                return Ok(Err(RequestOptionsError::Immutable));
            };
            values.$field = time.map(Duration::from_nanos);
            Ok(Ok(()))
        }
    )*};
}

impl types::HostRequestOptions for WasiHttpCtxView<'_> {
    fn new(&mut self) -> Result<Resource<Options>> {
        Ok(self.table.push(Options { values: RequestOptions::default(), is_mutable: true })?)
    }

    fn clone(&mut self, options: Resource<Options>) -> Result<Resource<Options>> {
        Ok(self.table.push(Options { values: self.table.get(&options)?.values, is_mutable: true })?)
    }

    timeouts! {
        between_bytes_timeout get_between_bytes_timeout set_between_bytes_timeout,
        connect_timeout get_connect_timeout set_connect_timeout,
        first_byte_timeout get_first_byte_timeout set_first_byte_timeout
    }

    fn drop(&mut self, options: Resource<Options>) -> Result<()> {
        self.discard(options)
    }
}

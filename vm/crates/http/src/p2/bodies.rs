//! The resources `incoming-body`, `future-trailers` and `outgoing-body`.

use std::sync::Arc;

use mimeo_component::Resource;
use mimeo_core::Result;
use mimeo_wasi::async_trait;
use mimeo_wasi::p2::{DynInputStream, DynOutputStream, DynPollable, IoError, Pollable, subscribe};

use super::bindings::http::types::{self, ErrorCode};
use super::{HeaderError, HttpError, HttpResult};
use crate::body::{IncomingBody, OutgoingBody, Side};
use crate::fields::Fields;
use crate::task::is_ready;
use crate::{Error, WasiBody, WasiHttpCtxView};

/// Something that a guest is given only once.
pub(super) type Once<T> = std::result::Result<T, ()>;
pub(super) type Reported<T> = std::result::Result<T, ErrorCode>;

/// The resource `future-trailers`.
pub struct FutureTrailers(IncomingBody);

#[async_trait]
impl Pollable for FutureTrailers {
    async fn ready(&mut self) {
        self.0.ready().await;
    }
}

impl WasiHttpCtxView<'_> {
    pub(super) fn give_body(&mut self, body: Option<IncomingBody>) -> Result<Once<Resource<IncomingBody>>> {
        Ok(body.map(|body| self.table.push(body)).transpose()?.ok_or(()))
    }

    /// Makes the body of an outgoing message. `parts` finds that one's headers, and the place for the body's other end.
    pub(super) fn open_body<M: 'static>(
        &mut self,
        message: &Resource<M>,
        side: Side,
        parts: fn(&mut M) -> (&Fields, &mut Option<WasiBody>),
    ) -> Result<Once<Resource<OutgoingBody>>> {
        let (headers, place) = parts(self.table.get_mut(message)?);
        let (Ok(length), None) = (headers.content_length(), &place) else { return Ok(Err(())) };
        let (body, frames) = OutgoingBody::new(side, length, self.ctx.charge_message()?);
        *place = Some(frames);
        Ok(Ok(self.table.push(body)?))
    }
}

impl types::Host for WasiHttpCtxView<'_> {
    fn convert_error_code(&mut self, error: HttpError) -> Result<ErrorCode> {
        error.downcast()
    }

    fn convert_header_error(&mut self, error: HeaderError) -> Result<types::HeaderError> {
        error.downcast()
    }

    fn http_error_code(&mut self, error: Resource<IoError>) -> Result<Option<ErrorCode>> {
        Ok(self.table.get(&error)?.downcast_ref::<Arc<Error>>().map(|error| ErrorCode::from(&**error)))
    }
}

impl types::HostIncomingBody for WasiHttpCtxView<'_> {
    fn stream(&mut self, body: Resource<IncomingBody>) -> Result<Once<Resource<DynInputStream>>> {
        let Some(stream) = self.table.get_mut(&body)?.stream() else { return Ok(Err(())) };
        Ok(Ok(self.table.push_child(Box::new(stream) as DynInputStream, &body)?))
    }

    fn finish(&mut self, body: Resource<IncomingBody>) -> Result<Resource<FutureTrailers>> {
        let body = self.table.delete(body)?;
        Ok(self.table.push(FutureTrailers(body))?)
    }

    fn drop(&mut self, body: Resource<IncomingBody>) -> Result<()> {
        self.discard(body)
    }
}

impl types::HostFutureTrailers for WasiHttpCtxView<'_> {
    fn get(&mut self, future: Resource<FutureTrailers>) -> Result<Option<Once<Reported<Option<Resource<Fields>>>>>> {
        let FutureTrailers(body) = self.table.get_mut(&future)?;
        if !is_ready(body.ready()) {
            return Ok(None);
        }
        Ok(Some(match body.take_trailers() {
            None => Err(()),
            Some(Err(error)) => Ok(Err(ErrorCode::from(&*error))),
            Some(Ok(map)) => Ok(self.receive_trailers(map)?.map_err(|error| ErrorCode::from(&error))),
        }))
    }

    fn subscribe(&mut self, future: Resource<FutureTrailers>) -> Result<Resource<DynPollable>> {
        subscribe(self.table, future)
    }

    fn drop(&mut self, future: Resource<FutureTrailers>) -> Result<()> {
        self.discard(future)
    }
}

impl types::HostOutgoingBody for WasiHttpCtxView<'_> {
    fn write(&mut self, body: Resource<OutgoingBody>) -> Result<Once<Resource<DynOutputStream>>> {
        let Some(stream) = self.table.get_mut(&body)?.stream() else { return Ok(Err(())) };
        Ok(Ok(self.table.push_child(Box::new(stream) as DynOutputStream, &body)?))
    }

    fn finish(&mut self, body: Resource<OutgoingBody>, trailers: Option<Resource<Fields>>) -> HttpResult<()> {
        let trailers = trailers.map(|trailers| self.table.delete(trailers)).transpose()?;
        Ok(self.table.delete(body)?.finish(trailers.map(Fields::into_map)).map_err(|error| ErrorCode::from(&error))?)
    }

    fn drop(&mut self, body: Resource<OutgoingBody>) -> Result<()> {
        self.discard(body)
    }
}

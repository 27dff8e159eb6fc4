//! The resource `response`.

use anyhow::bail;
use bytes::Bytes;
use hyper::StatusCode;
use mimeo_component::{Access, Accessor, AccessorTask, Resource, StreamReader};
use mimeo_core::{AsContextMut, Result, StoreContextMut};
use mimeo_wasi::runtime;

use super::Getter;
use super::bindings::http::types;
use super::body::{Body, Fate, Trailers, Transfer, fate};
use crate::body::{OutgoingBody, Side};
use crate::{Error, FieldMap, WasiBody, WasiHttp, WasiHttpCtxView, WasiHttpHooks, WasiHttpView};

/// A response, on its way to or from a guest.
#[allow(missing_docs, reason = "HTTP defines them")]
pub struct Response {
    pub status: StatusCode,
    pub headers: FieldMap,
    pub(super) body: Body,
}

impl Response {
    /// Makes a response for a guest. The future tells what that has made of its body, and need not be polled.
    pub fn from_http<B>(
        hooks: &mut dyn WasiHttpHooks,
        response: hyper::Response<B>,
    ) -> (Self, impl Future<Output = crate::Result<()>> + Send + use<B>)
    where
        B: hyper::body::Body<Data = Bytes, Error: Into<Error>> + Send + 'static,
    {
        let ((head, body), (sender, fate)) = (response.into_parts(), fate());
        let headers = FieldMap::new_immutable(hooks, head.headers);
        (Self { status: head.status, headers, body: Body::of_host(body, sender) }, fate)
    }

    /// Makes it ready to be sent. `sent` tells the guest what has become of it.
    ///
    /// # Errors
    /// If its `content-length` is no number.
    pub fn into_http<T: WasiHttpView + 'static>(
        self,
        store: impl AsContextMut<Data = T>,
        sent: impl Future<Output = crate::Result<()>> + Send + 'static,
    ) -> Result<hyper::Response<WasiBody>> {
        self.into_http_with_getter(store, sent, T::http)
    }

    /// Like [`Response::into_http`], for a store whose data is no [`WasiHttpView`].
    ///
    /// # Errors
    /// As for that.
    pub fn into_http_with_getter<T: 'static>(
        self,
        mut store: impl AsContextMut<Data = T>,
        sent: impl Future<Output = crate::Result<()>> + Send + 'static,
        getter: Getter<T>,
    ) -> Result<hyper::Response<WasiBody>> {
        let (response, transfer) = self.open(store.as_context_mut(), sent, getter)?;
        transfer.map(|transfer| store.as_context_mut().spawn(transfer)).transpose()?;
        Ok(response)
    }

    /// Gives `send` the response, and ends once all of its body has been handed over. Dropping this cuts the body off.
    ///
    /// # Errors
    /// As for [`Response::into_http`].
    pub async fn deliver<T: WasiHttpView>(
        self,
        store: &Accessor<T>,
        send: impl FnOnce(hyper::Response<WasiBody>),
    ) -> Result<()> {
        let length = self.headers.content_length().unwrap_or_default();
        let (mut response, transfer) =
            store.with(|mut store| self.open(store.as_context_mut(), async { Ok(()) }, T::http))?;
        if transfer.is_some() || hyper::body::Body::is_end_stream(response.body()) {
            send(response);
            return if let Some(transfer) = transfer { transfer.run(store).await } else { Ok(()) };
        }
        // A body that the guest only passes on must not outlast this call's limits either.
        let charge = store.with(|mut store| store.data_mut().http().ctx.charge_message())?;
        let (body, frames) = OutgoingBody::new(Side::Response, length, charge);
        let source = std::mem::replace(response.body_mut(), frames);
        send(response);
        runtime::within(body.relay(source)).await;
        Ok(())
    }

    fn open<T>(
        self,
        store: StoreContextMut<'_, T>,
        sent: impl Future<Output = crate::Result<()>> + Send + 'static,
        getter: Getter<T>,
    ) -> Result<(hyper::Response<WasiBody>, Option<Transfer>)> {
        let Ok(length) = self.headers.content_length() else {
            self.body.discard(store, Some(Error::HttpResponseBodySize(None)))?;
            bail!("the response's `content-length` is not one number");
        };
        let (frames, transfer) = self.body.open(store, getter, (Side::Response, length), sent)?;
        let mut response = hyper::Response::new(frames);
        (*response.status_mut(), *response.headers_mut()) = (self.status, self.headers.into_map());
        Ok((response, transfer))
    }
}

impl<T> types::HostResponseWithStore<T> for WasiHttp {
    fn new(
        mut host: Access<'_, T, Self>,
        headers: Resource<FieldMap>,
        contents: Option<StreamReader<u8>>,
        trailers: Trailers,
    ) -> Result<(Resource<Response>, Fate)> {
        let (body, fate) = Body::of_guest(&mut host, contents, trailers)?;
        let table = host.get().table;
        let headers = table.delete(headers)?.frozen();
        Ok((table.push(Response { status: StatusCode::OK, headers, body })?, fate))
    }

    fn consume_body(
        mut host: Access<'_, T, Self>,
        response: Resource<Response>,
        verdict: Fate,
    ) -> Result<(StreamReader<u8>, Trailers)> {
        let (getter, response) = (host.getter(), host.get().table.delete(response)?);
        response.body.consume(host.as_context_mut(), getter, verdict)
    }

    fn drop(mut host: Access<'_, T, Self>, response: Resource<Response>) -> Result<()> {
        let response = host.get().table.delete(response)?;
        response.body.discard(host, None)
    }
}

impl types::HostResponse for WasiHttpCtxView<'_> {
    fn get_headers(&mut self, response: Resource<Response>) -> Result<Resource<FieldMap>> {
        Ok(self.table.push(self.table.get(&response)?.headers.clone())?)
    }

    fn get_status_code(&mut self, response: Resource<Response>) -> Result<u16> {
        Ok(self.table.get(&response)?.status.into())
    }

    fn set_status_code(&mut self, response: Resource<Response>, code: u16) -> Result<Result<(), ()>> {
        let response = self.table.get_mut(&response)?;
        Ok(StatusCode::from_u16(code).ok().filter(|_| code < 600).map(|status| response.status = status).ok_or(()))
    }
}

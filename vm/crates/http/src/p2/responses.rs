//! The resources `incoming-response`, `outgoing-response` and `response-outparam`.

use hyper::{Response, StatusCode};
use mimeo_component::Resource;
use mimeo_core::Result;
use tokio::sync::oneshot;

use super::bindings::http::types::{self, ErrorCode};
use super::bodies::{Once, Reported};
use crate::body::{IncomingBody, OutgoingBody, Side};
use crate::fields::Fields;
use crate::{WasiBody, WasiHttpCtxView};

/// The resource `incoming-response`.
pub struct IncomingResponse {
    pub(super) status: StatusCode,
    pub(super) headers: Fields,
    pub(super) body: Option<IncomingBody>,
}

/// The resource `outgoing-response`.
pub struct OutgoingResponse {
    status: StatusCode,
    headers: Fields,
    body: Option<WasiBody>,
}

type Answer = std::result::Result<Response<WasiBody>, ErrorCode>;

/// The resource `response-outparam`.
pub struct ResponseOutparam(Box<dyn FnOnce(Answer) + Send>);

impl WasiHttpCtxView<'_> {
    /// Makes the second argument of a guest's handler. The response is sent as soon as it has headers, and its body
    /// follows while the handler runs. If the guest never answers, `sender` is dropped.
    ///
    /// # Errors
    /// If the table is full.
    pub fn new_response_outparam(&mut self, sender: oneshot::Sender<Answer>) -> Result<Resource<ResponseOutparam>> {
        self.new_response_outparam_from_callback(|answer| _ = sender.send(answer))
    }

    /// The same, with a function that is given the response.
    ///
    /// # Errors
    /// If the table is full.
    pub fn new_response_outparam_from_callback(
        &mut self,
        callback: impl FnOnce(Answer) + Send + Sync + 'static,
    ) -> Result<Resource<ResponseOutparam>> {
        Ok(self.table.push(ResponseOutparam(Box::new(callback)))?)
    }
}

impl types::HostIncomingResponse for WasiHttpCtxView<'_> {
    fn status(&mut self, response: Resource<IncomingResponse>) -> Result<u16> {
        Ok(self.table.get(&response)?.status.into())
    }

    fn headers(&mut self, response: Resource<IncomingResponse>) -> Result<Resource<Fields>> {
        Ok(self.table.push(self.table.get(&response)?.headers.clone())?)
    }

    fn consume(&mut self, response: Resource<IncomingResponse>) -> Result<Once<Resource<IncomingBody>>> {
        let body = self.table.get_mut(&response)?.body.take();
        self.give_body(body)
    }

    fn drop(&mut self, response: Resource<IncomingResponse>) -> Result<()> {
        self.discard(response)
    }
}

impl types::HostOutgoingResponse for WasiHttpCtxView<'_> {
    fn new(&mut self, headers: Resource<Fields>) -> Result<Resource<OutgoingResponse>> {
        let headers = self.table.delete(headers)?.frozen();
        Ok(self.table.push(OutgoingResponse { status: StatusCode::OK, headers, body: None })?)
    }

    fn status_code(&mut self, response: Resource<OutgoingResponse>) -> Result<u16> {
        Ok(self.table.get(&response)?.status.into())
    }

    fn set_status_code(
        &mut self,
        response: Resource<OutgoingResponse>,
        code: u16,
    ) -> Result<std::result::Result<(), ()>> {
        let response = self.table.get_mut(&response)?;
        Ok(StatusCode::from_u16(code).map(|status| response.status = status).map_err(drop))
    }

    fn headers(&mut self, response: Resource<OutgoingResponse>) -> Result<Resource<Fields>> {
        Ok(self.table.push(self.table.get(&response)?.headers.clone())?)
    }

    fn body(&mut self, response: Resource<OutgoingResponse>) -> Result<Once<Resource<OutgoingBody>>> {
        self.open_body(&response, Side::Response, |response| (&response.headers, &mut response.body))
    }

    fn drop(&mut self, response: Resource<OutgoingResponse>) -> Result<()> {
        self.discard(response)
    }
}

impl types::HostResponseOutparam for WasiHttpCtxView<'_> {
    fn set(&mut self, place: Resource<ResponseOutparam>, answer: Reported<Resource<OutgoingResponse>>) -> Result<()> {
        let answer = match answer {
            Ok(response) => {
                let OutgoingResponse { status, headers, body } = self.table.delete(response)?;
                let mut response = Response::new(body.unwrap_or_default());
                (*response.status_mut(), *response.headers_mut()) = (status, headers.into_map());
                Ok(response)
            }
            Err(code) => Err(code),
        };
        self.table.delete(place)?.0(answer);
        Ok(())
    }

    fn drop(&mut self, place: Resource<ResponseOutparam>) -> Result<()> {
        self.discard(place)
    }
}

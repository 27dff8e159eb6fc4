//! Work that goes on beside a guest.

use std::pin::{Pin, pin};
use std::task::{Context, Poll, Waker};

use mimeo_wasi::runtime;
use tokio::task::JoinHandle;

use crate::{Error, Result};

/// It ends when this is dropped, so that nothing outlives its store.
pub(crate) struct Task<T>(JoinHandle<Result<T>>);

impl<T: Send + 'static> Task<T> {
    pub fn spawn(work: impl Future<Output = Result<T>> + Send + 'static) -> Result<Self> {
        let runtime = runtime::handle().map_err(|error| Error::InternalError(Some(error.to_string())))?;
        Ok(Self(runtime.spawn(work)))
    }
}

impl<T> Future for Task<T> {
    type Output = Result<T>;

    fn poll(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<Result<T>> {
        Pin::new(&mut self.0).poll(context).map(|ending| ending.unwrap_or(Err(Error::InternalError(None))))
    }
}

impl<T> Drop for Task<T> {
    fn drop(&mut self) {
        self.0.abort();
    }
}

/// Runs `future` as far as it goes at once, and tells whether that is to its end.
pub(crate) fn is_ready(future: impl Future<Output = ()>) -> bool {
    pin!(runtime::within(future)).poll(&mut Context::from_waker(Waker::noop())).is_ready()
}

//! The meaning of each function of `wasi:io`. One definition serves the calls that block and those that suspend.

use anyhow::format_err;
use bytes::Bytes;
use mimeo_component::Resource;
use mimeo_core::Result;

use super::{DynInputStream, DynOutputStream, DynPollable, IoError, MAX_TRANSFER, StreamError, StreamResult, poll};
use crate::WasiCtxView;
use crate::host::Waiter;
use crate::p2::Pollable;
use crate::p2::bindings::io::{error, streams};

pub(super) type Input = Resource<DynInputStream>;
pub(super) type Output = Resource<DynOutputStream>;
pub(super) type Reported<T> = std::result::Result<T, streams::StreamError>;

/// All that one call may touch.
pub(super) struct Call<'a> {
    pub view: WasiCtxView<'a>,
    pub waiter: Waiter<'a>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Blocking {
    No,
    Yes,
}

impl Call<'_> {
    pub async fn poll(self, pollables: Vec<Resource<DynPollable>>) -> Result<Vec<u32>> {
        poll::poll(self.view, Some(self.waiter), &pollables).await
    }

    pub async fn block(self, pollable: Resource<DynPollable>) -> Result<()> {
        poll::poll(self.view, Some(self.waiter), &[pollable]).await.map(drop)
    }

    pub async fn ready(self, pollable: Resource<DynPollable>) -> Result<bool> {
        Ok(!poll::poll(self.view, None, &[pollable]).await?.is_empty())
    }

    pub async fn read(mut self, stream: Input, length: u64, blocking: Blocking) -> Result<Reported<Vec<u8>>> {
        let outcome = self.receive(&stream, length, blocking).await;
        self.report(outcome)
    }

    pub async fn skip(self, stream: Input, length: u64, blocking: Blocking) -> Result<Reported<u64>> {
        Ok(self.read(stream, length, blocking).await?.map(|bytes| bytes.len() as u64))
    }

    pub async fn check_write(mut self, stream: Output) -> Result<Reported<u64>> {
        let outcome = self.permit(&stream, Blocking::No).await;
        self.report(outcome.map(|permit| permit as u64))
    }

    pub async fn write(mut self, stream: Output, bytes: Vec<u8>, blocking: Blocking) -> Result<Reported<()>> {
        let mut outcome = self.send(&stream, bytes, blocking).await;
        if outcome.is_ok() && blocking == Blocking::Yes {
            // A reader may go as soon as it has all that it expects.
            outcome = self.drain(&stream, blocking).await.or_else(ignore_closed);
        }
        self.report(outcome)
    }

    pub async fn write_zeroes(self, stream: Output, length: u64, blocking: Blocking) -> Result<Reported<()>> {
        anyhow::ensure!(length <= MAX_TRANSFER as u64, "one call writes at most {MAX_TRANSFER} zeroes, not {length}");
        self.write(stream, vec![0; length as usize], blocking).await
    }

    pub async fn flush(mut self, stream: Output, blocking: Blocking) -> Result<Reported<()>> {
        let outcome = self.drain(&stream, blocking).await;
        self.report(outcome)
    }

    pub async fn splice(mut self, to: Output, from: Input, length: u64, blocking: Blocking) -> Result<Reported<u64>> {
        let outcome = async {
            let length = length.min(self.permit(&to, blocking).await? as u64);
            let bytes = self.receive(&from, length, blocking).await?;
            let count = bytes.len() as u64;
            self.send(&to, bytes, blocking).await.map(|()| count)
        };
        let outcome = outcome.await;
        self.report(outcome)
    }

    async fn receive(&mut self, stream: &Input, length: u64, blocking: Blocking) -> StreamResult<Vec<u8>> {
        let (stream, size) = (self.view.table.get_mut(stream)?, length.min(MAX_TRANSFER as u64) as usize);
        if size == 0 && blocking == Blocking::Yes {
            self.waiter.until(&mut [stream.event()]).await?;
        }
        if let Some(file) = stream.as_file() {
            return file.receive(size, blocking == Blocking::Yes, self.waiter).await;
        }
        loop {
            let bytes = stream.read(size)?;
            if !bytes.is_empty() || size == 0 || blocking == Blocking::No {
                return Ok(bytes.into());
            }
            self.waiter.check()?;
            self.waiter.until(&mut [stream.event()]).await?;
        }
    }

    async fn permit(&mut self, stream: &Output, blocking: Blocking) -> StreamResult<usize> {
        let stream = self.view.table.get_mut(stream)?;
        loop {
            let permit = stream.check_write()?.min(MAX_TRANSFER);
            if permit > 0 || blocking == Blocking::No {
                return Ok(permit);
            }
            self.waiter.check()?;
            self.waiter.until(&mut [stream.event()]).await?;
        }
    }

    async fn send(&mut self, stream: &Output, bytes: Vec<u8>, blocking: Blocking) -> StreamResult<()> {
        if let Some(file) = self.view.table.get_mut(stream)?.as_file() {
            if file.is_stderr {
                self.view.ctx.directory_need.note_error_output(&bytes);
            }
            return file.send(&bytes, self.waiter).await;
        }
        let mut bytes = Bytes::from(bytes);
        while !bytes.is_empty() {
            let (length, permit) = (bytes.len(), self.permit(stream, blocking).await?);
            if length > permit && blocking == Blocking::No {
                return Err(StreamError::Trap(format_err!(
                    "{length} bytes were written where `check-write` permits {permit}"
                )));
            }
            let part = if length > permit { bytes.split_to(permit) } else { std::mem::take(&mut bytes) };
            self.view.table.get_mut(stream)?.write(part)?;
        }
        Ok(())
    }

    async fn drain(&mut self, stream: &Output, blocking: Blocking) -> StreamResult<()> {
        self.view.table.get_mut(stream)?.flush()?;
        if blocking == Blocking::Yes { self.permit(stream, blocking).await.map(drop) } else { Ok(()) }
    }

    fn report<T>(self, outcome: StreamResult<T>) -> Result<Reported<T>> {
        Ok(Err(match outcome {
            Ok(value) => return Ok(Ok(value)),
            Err(StreamError::Trap(error)) => return Err(error),
            Err(StreamError::Closed) => streams::StreamError::Closed,
            Err(StreamError::LastOperationFailed(error)) => {
                streams::StreamError::LastOperationFailed(self.view.table.push(error)?)
            }
        }))
    }
}

fn ignore_closed(error: StreamError) -> StreamResult<()> {
    if let StreamError::Closed = error { Ok(()) } else { Err(error) }
}

impl error::Host for WasiCtxView<'_> {}

impl error::HostError for WasiCtxView<'_> {
    fn to_debug_string(&mut self, error: Resource<IoError>) -> Result<String> {
        Ok(format!("{:#}", self.table.get(&error)?))
    }

    fn drop(&mut self, error: Resource<IoError>) -> Result<()> {
        self.discard(error)
    }
}

//! What a stream has to do to be given to a guest.

use bytes::Bytes;
use mimeo_component::ResourceTableError;
use mimeo_core::Error;

use super::{FileStream, Pollable};
use crate::host::{self, Event};

/// The most that one call reads, and that one of WASI's own streams permits one call to write.
pub(crate) const MAX_TRANSFER: usize = 256 << 10;

/// The resource `wasi:io/error.error`.
pub type IoError = Error;
/// The resource `wasi:io/streams.input-stream`.
pub type DynInputStream = Box<dyn InputStream>;
/// The resource `wasi:io/streams.output-stream`.
pub type DynOutputStream = Box<dyn OutputStream>;
/// The outcome of an operation on a stream.
pub type StreamResult<T> = Result<T, StreamError>;

/// Why an operation on a stream failed.
#[derive(Debug, thiserror::Error)]
pub enum StreamError {
    /// The stream has ended.
    #[error("the stream is closed")]
    Closed,
    /// The guest gets this error, and the stream is closed from then on.
    #[error("{0}")]
    LastOperationFailed(Error),
    /// The guest traps.
    #[error("{0}")]
    Trap(Error),
}

/// A source of bytes. It is [ready](Pollable) when `read` would give some, or fail.
pub trait InputStream: Pollable {
    /// Gives at most `size` of the bytes that have arrived, which may be none. It must not block.
    ///
    /// # Errors
    /// [`StreamError::Closed`] at the end.
    fn read(&mut self, size: usize) -> StreamResult<Bytes>;

    #[doc(hidden)]
    fn as_file(&mut self) -> Option<&mut FileStream> {
        None
    }
}

/// A place for bytes. It is [ready](Pollable) when `check_write` would permit some, or fail. No method may block.
pub trait OutputStream: Pollable {
    /// How many bytes the next `write` may take. That is 0 until a flush is complete.
    ///
    /// # Errors
    /// If the stream is closed, or an earlier write has failed.
    fn check_write(&mut self) -> StreamResult<usize>;

    /// Takes bytes that `check_write` has permitted.
    ///
    /// # Errors
    /// As for `check_write`.
    fn write(&mut self, bytes: Bytes) -> StreamResult<()>;

    /// Starts to send on all that has been written.
    ///
    /// # Errors
    /// As for `check_write`.
    fn flush(&mut self) -> StreamResult<()>;

    #[doc(hidden)]
    fn as_file(&mut self) -> Option<&mut FileStream> {
        None
    }
}

impl StreamError {
    /// A trap with this message.
    pub fn trap(message: &str) -> Self {
        Self::Trap(Error::msg(message.to_owned()))
    }
}

impl From<ResourceTableError> for StreamError {
    fn from(error: ResourceTableError) -> Self {
        Self::Trap(error.into())
    }
}

impl From<host::Error> for StreamError {
    fn from(error: host::Error) -> Self {
        match error {
            host::Error::Pipe => Self::Closed,
            host::Error::Interrupted => Self::Trap(error.into()),
            _ => Self::LastOperationFailed(error.into()),
        }
    }
}

macro_rules! forward {
    ($($boxed:ty),*) => {$(
        #[async_trait::async_trait]
        impl Pollable for $boxed {
            async fn ready(&mut self) {
                (**self).ready().await;
            }

            fn event(&mut self) -> Event<'_> {
                (**self).event()
            }
        }
    )*};
}

forward!(DynInputStream, DynOutputStream);

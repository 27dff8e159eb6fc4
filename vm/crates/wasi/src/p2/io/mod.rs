//! `wasi:io`: streams, and waiting for them.

mod calls;
mod file;
mod link;
mod poll;
mod streams;

pub(crate) use self::file::{FileStream, Position};
pub(super) use self::link::*;
pub use self::poll::{DynPollable, Pollable, subscribe};
pub(super) use self::poll::{Timer, ready_by_event};
pub(super) use self::streams::MAX_TRANSFER;
pub use self::streams::{
    DynInputStream, DynOutputStream, InputStream, IoError, OutputStream, StreamError, StreamResult,
};

//! Bodies, which stream in both directions. Each holds at most one buffer, so a slow reader slows its writer.

mod incoming;
mod outgoing;

use std::sync::{Mutex, MutexGuard, PoisonError};

use bytes::Bytes;
use http_body_util::combinators::UnsyncBoxBody;

pub use self::incoming::IncomingBody;
pub use self::outgoing::OutgoingBody;
pub(crate) use self::outgoing::{Side, Writer};
use crate::Error;

/// The body of a request or a response.
pub type WasiBody = UnsyncBoxBody<Bytes, Error>;

/// A buffer is whole whatever its last user did, so poisoning means nothing here.
fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

//! Tells a guest of an [`Error`].

use mimeo_wasi::TrappableError;

use super::bindings::http::types::{self, DnsErrorPayload, ErrorCode, FieldSizePayload, TlsAlertReceivedPayload};
use crate::Error;
use crate::codes::error_codes;

/// Why a function that gives an `error-code` failed.
pub type HttpError = TrappableError<ErrorCode>;
/// What such a function gives.
pub type HttpResult<T> = Result<T, HttpError>;
/// Why a change to some fields failed.
pub type HeaderError = TrappableError<types::HeaderError>;
/// What such a change gives.
pub type HeaderResult<T> = Result<T, HeaderError>;

impl From<ErrorCode> for HttpError {
    fn from(code: ErrorCode) -> Self {
        Self::code(code)
    }
}

impl From<types::HeaderError> for HeaderError {
    fn from(code: types::HeaderError) -> Self {
        Self::code(code)
    }
}

error_codes!();

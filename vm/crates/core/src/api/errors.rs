//! Wasmtime's conversions between its errors and `anyhow`'s, which are one type here.

use anyhow::{Error, Result};

/// Gives [`Error`] Wasmtime's constructor. It must be in scope, as `use mimeo::*` brings about.
pub trait FromAnyhow {
    /// The same error.
    fn from_anyhow(error: Error) -> Self;
}

impl FromAnyhow for Error {
    fn from_anyhow(error: Error) -> Self {
        error
    }
}

/// Wasmtime's way to pass on a result of `anyhow`'s.
pub trait ToWasmtimeResult<T> {
    /// The same result.
    fn to_wasmtime_result(self) -> Result<T>;
}

impl<T> ToWasmtimeResult<T> for Result<T> {
    fn to_wasmtime_result(self) -> Self {
        self
    }
}

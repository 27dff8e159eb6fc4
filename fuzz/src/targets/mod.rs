//! The fuzz targets. Each takes any bytes, and panics on a finding.

#[cfg(feature = "wasmtime")]
mod against_wasmtime;
mod api;
mod bytes;
mod smith;
mod wasi;

#[cfg(feature = "wasmtime")]
pub use self::against_wasmtime::against_wasmtime;
pub use self::api::api;
pub use self::bytes::bytes;
pub use self::smith::smith;
pub use self::wasi::wasi;
use crate::programs::{Genome, Program};

/// Holds every tier to the interpreter on a generated program.
pub fn programs(input: &[u8]) {
    Program::new(&Genome::from_bytes(input)).check().expect("the tiers agree");
}

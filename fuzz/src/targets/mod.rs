//! The fuzz targets. Each takes any bytes, and panics on a finding.

mod against_wasmtime;
mod api;
mod bytes;
mod components;
mod smith;
mod snapshots;
mod stored;
mod wasi;

pub use self::against_wasmtime::against_wasmtime;
pub use self::api::api;
pub use self::bytes::bytes;
pub use self::components::components;
pub use self::smith::smith;
pub use self::snapshots::snapshots;
pub use self::stored::stored;
pub use self::wasi::wasi;
use crate::programs::{Genome, Program};

/// Holds every tier to the interpreter on a generated program.
pub fn programs(input: &[u8]) {
    Program::new(&Genome::from_bytes(input)).check().expect("the tiers agree");
}

/// Holds the optimizer to the interpreter on a generated kernel.
pub fn kernels(input: &[u8]) {
    Program::kernel(input).check().expect("the tiers agree");
}

/// Defines the executable of a target. Without libFuzzer it only says how to get one, and links nothing.
#[macro_export]
macro_rules! executable {
    ($target:ident) => {
        #[cfg(any(fuzzing, feature = "libfuzzer"))]
        libfuzzer_sys::fuzz_target!(|input: &[u8]| $crate::targets::$target(input));

        #[cfg(not(any(fuzzing, feature = "libfuzzer")))]
        fn main() -> std::process::ExitCode {
            eprintln!("this build has no libFuzzer; use `cargo fuzz run {0}` or `tools/fuzz {0}`", stringify!($target));
            std::process::ExitCode::FAILURE
        }
    };
}

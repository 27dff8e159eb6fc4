//! Mimeo as a guest in its host's process: signals, `fork`, resource limits and mappings.
//!
//! These tests change the whole process, so each runs in a child of its own. The parent never starts a thread.
#![allow(unsafe_code, clippy::undocumented_unsafe_blocks)]

#[cfg(native)]
mod child;
#[cfg(all(native, feature = "component"))]
mod components;
#[cfg(native)]
mod forking;
#[cfg(native)]
mod guest;
#[cfg(native)]
mod residence;
#[cfg(native)]
mod resources;
#[cfg(native)]
mod signals;
#[cfg(all(native, feature = "wasi"))]
mod wasi;

fn main() {
    let arguments = libtest_mimic::Arguments { test_threads: Some(1), ..libtest_mimic::Arguments::from_args() };
    #[cfg(native)]
    let groups = [
        signals::trials(),
        forking::trials(),
        resources::trials(),
        residence::trials(),
        #[cfg(feature = "component")]
        components::trials(),
        #[cfg(feature = "wasi")]
        wasi::trials(),
    ];
    #[cfg(native)]
    let trials = groups.into_iter().flatten().collect();
    #[cfg(not(native))]
    let trials = Vec::new();
    libtest_mimic::run(&arguments, trials).exit();
}

//! WASI as a guest sees it.
#![cfg(all(feature = "wasi", feature = "wat", unix))]

mod descriptors;
mod disk;
mod files;
mod guest;
mod limits;
#[cfg(target_os = "linux")]
mod listings;
#[cfg(feature = "wasi-p2")]
mod p2;
#[cfg(feature = "wasi-p3")]
mod p3;
#[cfg(target_os = "linux")]
mod permissions;
mod pipes;
mod process;
mod sandbox;
mod supplied;
mod unstable;

//! WASI: the system interface that programs are compiled against. Modules use [`p1`], and components [`p2`] or `p3`.
//!
//! A guest gets only what its [`WasiCtxBuilder`] grants.
//!
//! ```
//! use mimeo::wasi::{MemoryOutputPipe, WasiCtxBuilder, p1};
//! use mimeo::{Engine, Linker, Module, Store};
//!
//! let engine = Engine::default();
//! let module = Module::new(&engine, r#"(module
//!     (import "wasi_snapshot_preview1" "fd_write" (func $write (param i32 i32 i32 i32) (result i32)))
//!     (memory (export "memory") 1)
//!     (data (i32.const 0) "\08\00\00\00\02\00\00\00hi")
//!     (func (export "_start") (drop (call $write (i32.const 1) (i32.const 0) (i32.const 1) (i32.const 16)))))"#)?;
//!
//! let mut linker = Linker::new(&engine);
//! p1::add_to_linker_sync(&mut linker, |wasi| wasi)?;
//! let output = MemoryOutputPipe::new(1024);
//! let mut store = Store::new(&engine, WasiCtxBuilder::new().stdout(output.clone()).build_p1());
//! let instance = linker.instantiate(&mut store, &module)?;
//! instance.get_typed_func::<(), ()>(&mut store, "_start")?.call(&mut store, ())?;
//! assert_eq!(output.contents(), b"hi");
//! # Ok::<(), mimeo::Error>(())
//! ```
#![cfg(unix)]
#![cfg_attr(
    not(feature = "p3"),
    allow(dead_code, unused_imports, reason = "only components use some of the host layer")
)]

// `host` holds every system call, and each version of WASI is a layer over it.
mod builder;
pub mod cli;
pub mod clocks;
mod context;
pub mod filesystem;
mod hint;
mod host;
pub mod p0;
pub mod p1;
#[cfg(feature = "p2")]
pub mod p2;
#[cfg(feature = "p3")]
pub mod p3;
mod pipe;
pub mod random;
pub mod sockets;
pub mod threads;
#[cfg(feature = "p2")]
mod view;

#[cfg(feature = "p2")]
#[doc(no_inline)]
pub use {
    async_trait::async_trait,
    mimeo_component::{ResourceTable, ResourceTableError},
};

pub use self::builder::{FsPerms, WasiCtxBuilder};
pub use self::clocks::{HostMonotonicClock, HostWallClock};
pub use self::context::WasiCtx;
pub use self::filesystem::MemoryDir;
pub use self::pipe::{MemoryInputPipe, MemoryOutputPipe};
pub use self::random::{Deterministic, Rng};
#[cfg(feature = "p2")]
pub use self::view::{HasWasi, TrappableError, WasiCtxView, WasiView};

/// The Tokio runtime in which a guest's futures run.
#[cfg(feature = "async")]
pub mod runtime {
    pub use crate::host::runtime::{handle, within};
}

/// The paths under which Wasmtime offers the same types.
#[cfg(not(feature = "p2"))]
pub mod p2 {
    /// Standard streams that live in memory.
    pub mod pipe {
        pub use crate::{MemoryInputPipe, MemoryOutputPipe};
    }
}

/// The error with which a call ends when the guest exits, holding its exit status.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[error("the guest exited with status {0}")]
pub struct I32Exit(pub i32);

//! Mimeo, a WebAssembly VM that starts at once, finishes quickly and never takes its host down.
//!
//! The API has the names and shapes of Wasmtime's core API.
//!
//! ```
//! let engine = mimeo::Engine::default();
//! let module = mimeo::Module::new(
//!     &engine,
//!     r#"(module
//!         (import "host" "add" (func $add (param i32)))
//!         (func (export "run") (param i32) (result i64)
//!             (call $add (local.get 0))
//!             (i64.const 42)))"#,
//! )?;
//! let mut linker = mimeo::Linker::new(&engine);
//! linker.func_wrap("host", "add", |mut caller: mimeo::Caller<'_, i32>, x: i32| *caller.data_mut() += x)?;
//! let mut store = mimeo::Store::new(&engine, 0);
//! let instance = linker.instantiate(&mut store, &module)?;
//! let run = instance.get_typed_func::<i32, i64>(&mut store, "run")?;
//! assert_eq!(run.call(&mut store, 7)?, 42);
//! assert_eq!(*store.data(), 7);
//! # mimeo::Result::<()>::Ok(())
//! ```
//!
//! | To | See |
//! |---|---|
//! | Choose options | [`Config`], [`Engine`] |
//! | Load and link modules | [`Module`], [`Linker`], [`InstancePre`], [`Instance`] |
//! | Call, and be called | [`TypedFunc`], [`Func`], [`Caller`] |
//! | Share state with a guest | [`Store`], [`Memory`], [`Global`], [`Table`], [`ExternRef`] |
//! | Bound a guest | [`Store::set_fuel`], [`Store::set_timeout`], [`InterruptHandle`], [`StoreLimitsBuilder`] |
//! | Tell what went wrong | [`InvalidModule`], [`MissingImports`], [`Trap`], [`ThrownException`], [`WasmBacktrace`] |
//!
//! [`Error`] is `anyhow`'s, and downcasts to the types in the last row.
#![cfg_attr(
    not(all(native, feature = "cranelift", feature = "disasm")),
    allow(dead_code, unused_imports, reason = "shared code has parts that only a compiler or a listing uses")
)]

mod api;
#[cfg(native)]
mod baseline;
mod counters;
pub mod diagnostics;
mod executor;
mod interpreter;
#[cfg(native)]
mod liveness;
mod module;
#[cfg(native)]
mod native;
#[cfg(all(native, feature = "cranelift"))]
mod optimizer;
mod runtime;
#[cfg(feature = "wat")]
pub mod script;
mod settings;
mod sys;
#[cfg(native)]
mod tiering;
#[cfg(all(feature = "wasi", unix))]
pub mod wasi;

pub use anyhow::{Error, Result, bail, ensure, format_err};

pub use self::api::*;
pub use self::diagnostics::{FrameInfo, FrameSymbol, WasmBacktrace};
pub use self::module::InvalidModule;
#[cfg(all(native, feature = "cranelift"))]
pub use self::optimizer::serve_optimizer;
pub use self::runtime::{LimitExceeded, ResourceLimiter, Trap};
pub use self::settings::{OptLevel, OptimizerPlace, Tier, Validation};

/// The tools for errors, under the path that Wasmtime has them.
pub mod error {
    pub use anyhow::{Context, Error, Result, bail, ensure, format_err};
}

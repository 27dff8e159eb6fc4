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
//! | Run components | The module `component` |
//! | Keep code for later processes | [`Cache`], [`Module::serialize`] |
//! | Call, and be called | [`TypedFunc`], [`Func`], [`Caller`] |
//! | Share state with a guest | [`Store`], [`Memory`], [`Global`], [`Table`], [`ExternRef`] |
//! | Bound a guest | [`Store::set_fuel`], [`Store::set_timeout`], [`InterruptHandle`], [`StoreLimitsBuilder`] |
//! | Save a guest, copy it or move it | [`Snapshot`], [`SuspendHandle`], [`Store::resume`] |
//! | Tell what went wrong | [`InvalidModule`], [`MissingImports`], [`Trap`], [`ThrownException`], [`WasmBacktrace`] |
//!
//! [`Error`] is `anyhow`'s, and downcasts to the types in the last row.

pub use anyhow::{Error, Result, bail, ensure, format_err};
#[cfg(feature = "component")]
#[doc(inline)]
pub use mimeo_component as component;
#[cfg(feature = "component")]
pub use mimeo_component::PrecompileComponent;
pub use mimeo_core::api::*;
#[cfg(all(feature = "http", unix))]
#[doc(inline)]
pub use mimeo_http as http;
#[doc(inline)]
pub use mimeo_inspect as diagnostics;
#[cfg(feature = "wat")]
#[doc(inline)]
pub use mimeo_script as script;
#[cfg(all(feature = "wasi", unix))]
#[doc(inline)]
pub use mimeo_wasi as wasi;

/// The tools for errors, under the path that Wasmtime has them.
pub mod error {
    pub use anyhow::{Context, Error, Result, bail, ensure, format_err};
    pub use mimeo_core::{FromAnyhow, ToWasmtimeResult};
}

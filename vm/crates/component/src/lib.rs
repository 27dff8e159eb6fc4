//! The component model, in the shapes of `wasmtime::component`.
//!
//! ```
//! use mimeo::component::{Component, Linker};
//!
//! let engine = mimeo::Engine::default();
//! let component = Component::new(&engine, r#"(component
//!     (import "offset" (func $offset (result u32)))
//!     (core func $offset (canon lower (func $offset)))
//!     (core module $m
//!         (import "" "offset" (func $offset (result i32)))
//!         (func (export "shift") (param i32) (result i32) (i32.add (local.get 0) (call $offset))))
//!     (core instance $i (instantiate $m (with "" (instance (export "offset" (func $offset))))))
//!     (func (export "shift") (param "letter" char) (result char) (canon lift (core func $i "shift"))))"#)?;
//! let mut linker = Linker::new(&engine);
//! linker.root().func_wrap("offset", |store: mimeo::StoreContextMut<'_, u32>, ()| Ok((*store.data(),)))?;
//! let mut store = mimeo::Store::new(&engine, 2);
//! let instance = linker.instantiate(&mut store, &component)?;
//! let shift = instance.get_typed_func::<(char,), (char,)>(&mut store, "shift")?;
//! assert_eq!(shift.call(&mut store, ('a',))?, ('c',));
//! # mimeo::Result::<()>::Ok(())
//! ```
//!
//! [`bindgen!`] writes such code from a WIT world.

mod abi;
mod asynchronous;
mod builtins;
mod call;
mod component;
mod func;
mod handles;
mod host_func;
mod imports;
mod instance;
mod linker;
mod macros;
mod names;
mod plan;
mod resource;
mod resource_table;
mod root;
mod snapshot;
mod state;
mod streams;
mod table;
mod tasks;
mod trace;
mod ty;
pub mod types;
mod val;
#[cfg(feature = "wave")]
mod wave;

pub use mimeo_core::internals::{Access, Accessor, AccessorTask, AsAccessor, HasData, HasSelf, JoinHandle};
pub use mimeo_macros::{ComponentType, Lift, Lower};
#[cfg(feature = "wave")]
pub use wasm_wave;

pub use self::abi::{ComponentNamedList, ComponentType, Lift, Lower, WasmList, WasmStr};
pub use self::component::{Component, ComponentExportIndex, ExportLookup, PrecompileComponent};
pub use self::func::{Func, TypedFunc};
pub use self::imports::MissingImports;
pub use self::instance::{Instance, InstancePre};
pub use self::linker::{Linker, LinkerInstance};
pub use self::resource::{Resource, ResourceAny, ResourceDynamic, ResourceType};
pub use self::resource_table::{ResourceTable, ResourceTableError};
pub use self::snapshot::HeldResource;
pub use self::streams::{
    Destination, DirectDestination, DirectSource, FutureAny, FutureConsumer, FutureProducer, FutureReader,
    GuardedFutureReader, GuardedStreamReader, ReadBuffer, Source, StreamAny, StreamConsumer, StreamProducer,
    StreamReader, StreamResult, VecBuffer, WriteBuffer,
};
pub use self::types::Type;
pub use self::val::Val;

/// What the macros' output refers to.
#[doc(hidden)]
pub mod __internal {
    pub use anyhow::Result;
    pub use mimeo_core::{AsContext, AsContextMut, Engine, StoreContextMut};
    pub use mimeo_macros::{bindgen, flags};

    pub use crate::abi::check::{Check, check_enum, check_flags, check_record, check_variant, format_flags};
    pub use crate::abi::{Cx, Place};
    pub use crate::macros::{find_export, find_func, typed_func};
    pub use crate::snapshot::holds_handles;
    pub use crate::ty::Ty;
}

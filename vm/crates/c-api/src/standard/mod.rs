//! The stores and objects of the standard `wasm.h`, where each object knows its store.

mod externs;
mod module;
mod object;
mod store;
mod value;

pub use self::object::{wasm_instance_t, wasm_trap_t};
pub use self::store::wasm_store_t;

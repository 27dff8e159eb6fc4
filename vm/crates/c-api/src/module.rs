//! Loading and storing modules.

use std::ffi::{CStr, OsStr, c_void};
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use anyhow::Result;
use mimeo::Module;

use crate::boundary::{Own, Status};
use crate::config::wasm_engine_t;
use crate::types::{wasm_exporttype_t, wasm_exporttype_vec_t, wasm_importtype_t, wasm_importtype_vec_t};
use crate::vector::wasm_byte_vec_t;

pub type wasmtime_module_t = Module;

boxed! { wasmtime_module_t: wasmtime_module [_clone _delete]; }

pub fn path(text: &CStr) -> &Path {
    OsStr::from_bytes(text.to_bytes()).as_ref()
}

/// Hosts serialize to spare their next start a compilation that Mimeo never does. To do it for them here would make
/// their first start as slow as the one that they are used to.
pub fn serialize(module: &Module) -> Result<wasm_byte_vec_t> {
    module.serialize_without_code().map(Into::into)
}

pub fn imports(module: &Module) -> wasm_importtype_vec_t {
    module.imports().map(|import| wasm_importtype_t::new(import.module(), import.name(), import.ty()).into()).collect()
}

pub fn exports(module: &Module) -> wasm_exporttype_vec_t {
    module.exports().map(|item| wasm_exporttype_t::new(item.name(), item.ty()).into()).collect()
}

export!(
    /// Validates a module in the binary format. Each function is compiled at its first call.
    fn wasmtime_module_new(engine: &wasm_engine_t, binary: &[u8], out: Out<Own<wasmtime_module_t>>) -> Status {
        out.set(Module::from_binary(engine, binary)?)
    }

    fn wasmtime_module_validate(engine: &wasm_engine_t, binary: &[u8]) -> Status {
        Module::validate(engine, binary)?
    }

    fn wasmtime_module_imports(module: &wasmtime_module_t, out: Out<wasm_importtype_vec_t>) {
        out.set(imports(module))
    }

    fn wasmtime_module_exports(module: &wasmtime_module_t, out: Out<wasm_exporttype_vec_t>) {
        out.set(exports(module))
    }

    /// Gives the module, validated and indexed but not compiled. `vm compile -o` writes one with its machine code.
    fn wasmtime_module_serialize(module: &wasmtime_module_t, out: Out<wasm_byte_vec_t>) -> Status {
        out.set(serialize(module)?)
    }

    /// The bytes are trusted, as they may hold machine code.
    fn wasmtime_module_deserialize(engine: &wasm_engine_t, bytes: &[u8], out: Out<Own<wasmtime_module_t>>) -> Status {
        // SAFETY: The host trusts them.
        out.set(unsafe { Module::deserialize(engine, bytes) }?)
    }

    /// The file is trusted, and must not change while the module exists.
    fn wasmtime_module_deserialize_file(
        engine: &wasm_engine_t,
        file: &CStr,
        out: Out<Own<wasmtime_module_t>>,
    ) -> Status {
        // SAFETY: The host trusts it.
        out.set(unsafe { Module::deserialize_file(engine, path(file)) }?)
    }

    /// Always an empty range: a module's code grows as it runs, and lies in no one place.
    fn wasmtime_module_image_range(
        _module: Option<&wasmtime_module_t>,
        start: Out<*mut c_void>,
        end: Out<*mut c_void>,
    ) {
        start.set(std::ptr::null_mut());
        end.set(std::ptr::null_mut())
    }
);

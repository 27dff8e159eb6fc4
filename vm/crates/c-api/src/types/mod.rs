//! The types of core WebAssembly.

mod defined;
mod external;
mod value;

pub use self::defined::{wasmtime_array_type_t, wasmtime_exn_type_t, wasmtime_struct_type_t};
pub use self::external::{
    wasm_exporttype_t, wasm_exporttype_vec_t, wasm_externkind_t, wasm_externtype_t, wasm_functype_t, wasm_globaltype_t,
    wasm_importtype_t, wasm_importtype_vec_t, wasm_memorytype_t, wasm_tabletype_t, wasm_tagtype_t,
};
pub use self::value::wasmtime_heaptype_t;

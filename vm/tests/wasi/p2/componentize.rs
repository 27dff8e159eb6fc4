//! Makes a component of a core module whose imports are named for WASI's functions.

use wit_component::{ComponentEncoder, StringEncoding};
use wit_parser::Resolve;

pub fn our_interfaces() -> Resolve {
    let (mut resolve, crates) = (Resolve::default(), concat!(env!("CARGO_MANIFEST_DIR"), "/crates"));
    resolve.push_dir(format!("{crates}/wasi/wit/p2")).unwrap();
    resolve.push_file(format!("{crates}/http/wit/p2/http.wit")).unwrap();
    resolve
}

#[cfg(feature = "http")]
pub fn handler() -> Vec<u8> {
    componentize("export wasi:http/incoming-handler@0.2.12;", include_str!("handler.wat"))
}

/// `exports` are those of its world, in WIT. The module gets a memory, of which it may use the first page as it likes.
pub fn componentize(exports: &str, definitions: &str) -> Vec<u8> {
    let mut resolve = our_interfaces();
    let world = format!(
        "package test:guest; world guest {{ include wasi:cli/imports@0.2.12; include wasi:http/client@0.2.12; {exports} }}"
    );
    let package = resolve.push_str("guest.wit", &world).unwrap();
    let world = resolve.select_world(&[package], None).unwrap();
    let mut module = wat::parse_str(format!("(module {definitions} {ALLOCATOR})")).unwrap();
    wit_component::embed_component_metadata(&mut module, &resolve, world, StringEncoding::UTF8).unwrap();
    ComponentEncoder::default().module(&module).unwrap().encode().unwrap()
}

const ALLOCATOR: &str = r#"
    (memory (export "memory") 1024)
    (global $free (mut i32) (i32.const 65536))
    (func (export "cabi_realloc") (param i32 i32 i32) (param $size i32) (result i32)
        (global.get $free)
        (global.set $free (i32.and (i32.add (i32.add (global.get $free) (local.get $size)) (i32.const 7)) (i32.const -8))))"#;

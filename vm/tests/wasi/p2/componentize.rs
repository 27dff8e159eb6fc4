//! Makes a component of a core module whose imports are named for WASI's functions.
#![allow(dead_code, reason = "each of its users needs a part")]

use std::path::Path;

use wit_component::{ComponentEncoder, StringEncoding};
use wit_parser::Resolve;

/// Our declarations of `p2` or `p3`, unstable ones included.
pub fn our_interfaces(version: &str) -> Resolve {
    let mut folders = Path::new(env!("CARGO_MANIFEST_DIR")).ancestors().map(|folder| folder.join("vm/crates"));
    let (crates, mut resolve) =
        (folders.find(|it| it.is_dir()).unwrap(), Resolve { all_features: true, ..Resolve::default() });
    resolve.push_dir(crates.join("wasi/wit").join(version)).unwrap();
    resolve.push_file(crates.join("http/wit").join(version).join("http.wit")).unwrap();
    resolve
}

pub fn handler() -> Vec<u8> {
    componentize("export wasi:http/incoming-handler@0.2.12;", include_str!("handler.wat"))
}

pub fn service() -> Vec<u8> {
    componentize("export wasi:http/handler@0.3.0;", include_str!("../p3/service.wat"))
}

/// `exports` are those of its world, in WIT. The module gets a memory, of which it may use the first page as it likes.
pub fn componentize(exports: &str, definitions: &str) -> Vec<u8> {
    let (version, imports) = if definitions.contains("@0.3.0") {
        ("p3", "include wasi:cli/imports@0.3.0; include wasi:http/imports@0.3.0;")
    } else {
        ("p2", "include wasi:cli/imports@0.2.12; include wasi:http/client@0.2.12;")
    };
    let (mut resolve, world) =
        (our_interfaces(version), format!("package test:guest; world guest {{ {imports} {exports} }}"));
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

//! Our declarations of the interfaces agree with the published ones, which the crates `wasip2` and `wasip3` carry.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::process::Command;

use wit_parser::{Handle, Resolve, Type, TypeDefKind, TypeOwner};

use super::componentize::our_interfaces;

/// Our folder, and the crate with its version.
const VERSIONS: [(&str, &str, &str); 2] = [("p2", "wasip2", "1.0.4+wasi-0.2.12"), ("p3", "wasip3", "0.7.1+wasi-0.3.0")];

fn published_folder(name: &str, version: &str) -> PathBuf {
    let mut cargo = Command::new(env!("CARGO"));
    cargo.args(["metadata", "--format-version=1", "--offline", "--filter-platform=host-tuple"]);
    let output = cargo.current_dir(env!("CARGO_MANIFEST_DIR")).output().unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    let metadata: serde_json::Value = serde_json::from_slice(&output.stdout).unwrap();
    let is_it = |package: &&serde_json::Value| package["name"] == name && package["version"] == version;
    let package = metadata["packages"].as_array().unwrap().iter().find(is_it).unwrap();
    Path::new(package["manifest_path"].as_str().unwrap()).with_file_name("wit")
}

/// Ours and theirs, for each version.
fn declarations() -> [(Resolve, Resolve); 2] {
    VERSIONS.map(|(ours, name, version)| {
        let features = ["clocks-timezone", "network-error-code"].map(String::from).into_iter().collect();
        let mut published = Resolve { features, ..Resolve::default() };
        published.push_dir(published_folder(name, version)).unwrap();
        (our_interfaces(ours), published)
    })
}

/// A type's whole structure.
fn describe(resolve: &Resolve, ty: Type) -> String {
    let Type::Id(id) = ty else { return format!("{ty:?}") };
    let (definition, of) = (&resolve.types[id], |ty| describe(resolve, ty));
    match &definition.kind {
        TypeDefKind::Type(ty) => of(*ty),
        TypeDefKind::Resource => {
            let TypeOwner::Interface(owner) = definition.owner else { unreachable!() };
            format!("{:?}.{:?}", resolve.id_of(owner), definition.name)
        }
        TypeDefKind::Handle(Handle::Own(id)) => format!("own {}", of(Type::Id(*id))),
        TypeDefKind::Handle(Handle::Borrow(id)) => format!("borrow {}", of(Type::Id(*id))),
        TypeDefKind::List(ty) => format!("list {}", of(*ty)),
        TypeDefKind::Option(ty) => format!("option {}", of(*ty)),
        TypeDefKind::Result(result) => {
            format!("result {}", joined([result.ok, result.err].map(|ty| ty.map_or("_".into(), of))))
        }
        TypeDefKind::Tuple(tuple) => format!("tuple {}", joined(tuple.types.iter().map(|&ty| of(ty)))),
        TypeDefKind::Enum(names) => format!("enum {}", joined(names.cases.iter().map(|case| case.name.clone()))),
        TypeDefKind::Flags(names) => format!("flags {}", joined(names.flags.iter().map(|flag| flag.name.clone()))),
        TypeDefKind::Record(record) => {
            format!("record {}", joined(record.fields.iter().map(|field| format!("{} {}", field.name, of(field.ty)))))
        }
        TypeDefKind::Variant(variant) => {
            let cases = variant.cases.iter().map(|case| format!("{} {}", case.name, case.ty.map_or("_".into(), of)));
            format!("variant {}", joined(cases))
        }
        TypeDefKind::Stream(item) => format!("stream {:?}", item.map(of)),
        TypeDefKind::Future(item) => format!("future {:?}", item.map(of)),
        other => unreachable!("WASI has no {other:?}"),
    }
}

fn joined(parts: impl IntoIterator<Item = String>) -> String {
    format!("({})", parts.into_iter().collect::<Vec<_>>().join(", "))
}

/// Every type and function, by its full name.
fn items(resolve: &Resolve) -> BTreeMap<String, String> {
    let mut items = BTreeMap::new();
    for (id, interface) in &resolve.interfaces {
        let Some(owner) = resolve.id_of(id) else { continue };
        for (name, &ty) in &interface.types {
            items.insert(format!("{owner} type {name}"), describe(resolve, Type::Id(ty)));
        }
        for (name, func) in &interface.functions {
            let params = func.params.iter().map(|param| format!("{} {}", param.name, describe(resolve, param.ty)));
            let result = func.result.map(|ty| describe(resolve, ty));
            items.insert(
                format!("{owner} func {name}"),
                format!("{} {} {result:?}", func.kind.is_async(), joined(params)),
            );
        }
    }
    items
}

#[test]
fn every_stable_type_and_function_is_declared_as_published() {
    for (ours, theirs) in declarations() {
        let (ours, theirs) = (items(&ours), items(&theirs));
        assert!(
            ours.keys().eq(theirs.keys()),
            "{:?}",
            Vec::from_iter(theirs.keys().filter(|name| !ours.contains_key(*name)))
        );
        for (name, description) in ours {
            assert_eq!(description, theirs[&name], "{name}");
        }
    }
}

#[test]
fn a_command_has_the_published_imports_and_exports() {
    let names = |resolve: Resolve| {
        let (_, world) = resolve.worlds.iter().find(|(_, world)| world.name == "command").unwrap();
        [&world.imports, &world.exports]
            .map(|items| BTreeSet::from_iter(items.keys().map(|key| resolve.name_world_key(key))))
    };
    for (ours, theirs) in declarations() {
        assert_eq!(names(ours), names(theirs));
    }
}

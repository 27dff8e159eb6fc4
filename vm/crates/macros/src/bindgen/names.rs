//! The Rust names of WIT's items, and the names by which options refer to them.

use heck::{ToSnakeCase, ToUpperCamelCase};
use quote::format_ident;
use syn::Ident;
use wit_parser::{PackageId, Resolve, WorldKey};

/// A keyword gets an underscore after it.
pub fn snake(name: &str) -> Ident {
    let name = name.to_snake_case();
    let is_keyword = name == "gen" || syn::parse_str::<Ident>(&name).is_err();
    format_ident!("{name}{}", if is_keyword { "_" } else { "" })
}

/// `Host` is the name of each interface's trait.
pub fn camel(name: &str) -> Ident {
    format_ident!("{}{}", name.to_upper_camel_case(), if matches!(name, "host" | "self") { "_" } else { "" })
}

/// A package's module has its version in its name if there is another version of it.
fn package_module(resolve: &Resolve, id: PackageId) -> String {
    let name = &resolve.packages[id].name;
    let twins =
        resolve.packages.iter().filter(|(_, it)| (&it.name.namespace, &it.name.name) == (&name.namespace, &name.name));
    match &name.version {
        Some(version) if twins.count() > 1 => {
            format!("{}{}", name.name, version.to_string().replace(['.', '-', '+'], "_"))
        }
        _ => name.name.clone(),
    }
}

/// The words of the path of an interface's module.
pub fn module_path(resolve: &Resolve, key: &WorldKey) -> Vec<String> {
    match key {
        WorldKey::Name(name) => vec![name.clone()],
        WorldKey::Interface(id) => {
            let interface = &resolve.interfaces[*id];
            let package = interface.package.expect("an interface that is named by its id has a package");
            let namespace = resolve.packages[package].name.namespace.clone();
            [namespace, package_module(resolve, package)].into_iter().chain(interface.name.clone()).collect()
        }
    }
}

/// The names of an item of an interface, or of the world itself.
pub fn item_keys(resolve: &Resolve, key: Option<&WorldKey>, item: &str) -> Vec<String> {
    let Some(full) = key.map(|key| resolve.name_world_key(key)) else { return vec![item.to_owned()] };
    match full.split_once('@') {
        Some((plain, version)) => {
            vec![format!("{full}.{item}"), format!("{plain}.{item}@{version}"), format!("{plain}.{item}")]
        }
        None => vec![format!("{full}.{item}")],
    }
}

/// The names of an interface and of what it is in, the most precise first, each with the modules that lead on to it.
pub fn interface_keys(resolve: &Resolve, key: &WorldKey) -> Vec<(String, Vec<Ident>)> {
    let (full, path) = (resolve.name_world_key(key), module_path(resolve, key));
    let (plain, version) = full.split_at(full.find('@').unwrap_or(full.len()));
    let prefixes = [plain.len()].into_iter().chain(plain.find('/')).chain(plain.find(':'));
    let keys = (0..path.len()).zip(prefixes).flat_map(|(skipped, end)| {
        let rest: Vec<_> = path[path.len() - skipped..].iter().map(|word| snake(word)).collect();
        [(format!("{}{version}", &plain[..end]), rest.clone()), (plain[..end].to_owned(), rest)]
    });
    keys.collect()
}

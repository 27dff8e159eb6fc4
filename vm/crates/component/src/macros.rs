//! The macros that look like functions, and what only their output calls.
#![allow(missing_docs, reason = "the functions are hidden")]

use anyhow::{Context, Result, bail};

use crate::host_func::check_types;
use crate::plan::ItemTy;
use crate::{Component, ComponentExportIndex, ComponentType, Func, InstancePre, TypedFunc};

/// Writes Rust bindings for a WIT world: its types, a trait for each import, and a typed method for each export.
///
/// ```
/// use mimeo::component::{Component, HasSelf, Linker};
///
/// mimeo::component::bindgen!({
///     inline: "package example:greeter;
///         world greeter {
///             import name: func() -> string;
///             export greet: func(times: u32) -> list<string>;
///         }",
/// });
///
/// struct Host;
///
/// impl GreeterImports for Host {
///     fn name(&mut self) -> String {
///         "world".into()
///     }
/// }
///
/// fn greet(component: &Component) -> mimeo::Result<Vec<String>> {
///     let mut linker = Linker::new(component.engine());
///     Greeter::add_to_linker::<_, HasSelf<_>>(&mut linker, |host| host)?;
///     let mut store = mimeo::Store::new(component.engine(), Host);
///     Greeter::instantiate(&mut store, component, &linker)?.call_greet(&mut store, 2)
/// }
/// # fn main() {}
/// ```
///
/// `bindgen!()`, `bindgen!("world")` and `bindgen!("world" in "path")` are short for the options:
///
/// | Option | Meaning |
/// |---|---|
/// | `path: "wit"`, or a list | The files or folders to read, from the crate's folder. The default is `wit` |
/// | `inline: "..."` | WIT text, which may use those |
/// | `world: "name"` | Which world, if there are several |
/// | `interfaces: "import a:b/c;"` | Only these interfaces, and no world |
/// | `with: { "a:b/c.resource": MyType, "a:b": other::bindings }` | The type behind a resource; bindings that exist already |
/// | `imports: { "a:b/c.f": async, default: trappable }` | `trappable` methods give a `Result`; `store` ones get the store; `async` ones are futures; `exact` names no interface |
/// | `exports: { default: async }` | Calls are futures |
/// | `trappable_error_type: { "a:b/c.error" => MyError }` | Trappable methods give this error, which `convert_error` turns into the guest's or a trap |
/// | `additional_derives: [Hash]` | For each record, variant and enum |
/// | `require_store_data_send`, `skip_mut_forwarding_impls` | As in Wasmtime |
///
/// `tracing`, `anyhow`, `wasmtime_crate` and `ownership: Owning` are accepted, and change nothing.
#[macro_export]
macro_rules! bindgen {
    ($($options:tt)*) => {
        $crate::__internal::bindgen! { $crate $($options)* }
    };
}

/// Defines a type for WIT's `flags`, with `|`, `&`, `^`, `!`, `empty`, `all`, `contains` and `intersects`.
///
/// ```
/// mimeo::component::flags! {
///     Access {
///         #[component(name = "read")]
///         const READ;
///         #[component(name = "write")]
///         const WRITE;
///     }
/// }
/// assert_eq!(Access::READ | Access::WRITE, Access::all());
/// ```
#[macro_export]
macro_rules! flags {
    ($($definition:tt)*) => {
        $crate::__internal::flags! { $crate $($definition)* }
    };
}

pub fn find_export(
    component: &Component,
    parent: Option<ComponentExportIndex>,
    name: &str,
) -> Result<ComponentExportIndex> {
    component.get_export_index(parent.as_ref(), name).with_context(|| format!("the component has no export `{name}`"))
}

pub fn find_func<T, Params: ComponentType, Return: ComponentType>(
    instance_pre: &InstancePre<T>,
    parent: Option<ComponentExportIndex>,
    name: &str,
) -> Result<ComponentExportIndex> {
    let found = find_export(instance_pre.component(), parent, name)?;
    let ItemTy::Func(ty) = &instance_pre.component().plan().exports[found.index].1 else {
        bail!("the export `{name}` is not a function")
    };
    check_types::<Params, Return>(ty, &instance_pre.linked.resources)
        .with_context(|| format!("the export `{name}` does not fit"))?;
    Ok(found)
}

/// The function must have been checked for these types, whatever their lifetimes.
pub fn typed_func<Params, Return>(func: Func) -> TypedFunc<Params, Return> {
    TypedFunc::assume(func)
}

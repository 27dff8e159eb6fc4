//! Matches a component's imports with a linker's definitions.

use std::fmt::{self, Display, Formatter};
use std::sync::Arc;

use anyhow::{Context, Result, bail, ensure};
use cranelift_entity::PrimaryMap;
use indexmap::IndexMap;
use mimeo_core::{Engine, Module};

use crate::host_func::{ConcurrentFunc, HostDestructor, HostFunc};
use crate::plan::{self, Import, ImportIndex, ItemTy, ResourceOrigin};
use crate::{Component, ResourceType, names};

pub type Namespace = IndexMap<Box<str>, Definition>;

#[derive(Clone)]
pub enum Definition {
    Instance(Arc<Namespace>),
    Func(Arc<HostFunc>),
    ConcurrentFunc(Arc<ConcurrentFunc>),
    Module(Module),
    Resource(ResourceType, HostDestructor),
}

/// A component with its imports, whose types fit.
pub struct Linked {
    pub component: Component,
    /// Absent for a resource type that is declared to be one which was imported before.
    pub imports: PrimaryMap<ImportIndex, Option<Definition>>,
    /// Those that the component defines are still placeholders.
    pub resources: Arc<[ResourceType]>,
}

pub fn define(names: &mut Namespace, name: &str, definition: Definition, allows_shadowing: bool) -> Result<()> {
    ensure!(allows_shadowing || !names.contains_key(name), "`{name}` is defined twice");
    names.insert(name.into(), definition);
    Ok(())
}

fn find<'a>(names: &'a Namespace, path: &[Arc<str>]) -> Option<&'a Definition> {
    match (names::find(names, path.first()?)?, &path[1..]) {
        (definition, []) => Some(definition),
        (Definition::Instance(inner), rest) => find(inner, rest),
        _ => None,
    }
}

fn is_required(component: &Component, index: ImportIndex) -> bool {
    let ItemTy::Resource(resource) = component.plan().imports[index].ty else { return true };
    matches!(component.plan().resources[resource], ResourceOrigin::Imported(first) if first == index)
}

pub fn link(names: &Namespace, component: &Component) -> Result<Linked> {
    let (plan, mut imports) = (component.plan(), PrimaryMap::new());
    // An interface's items come together, and finding a compatible version is slow.
    for group in plan.imports.as_values_slice().chunk_by(|left, right| left.path[0] == right.path[0]) {
        let top = names::find(names, &group[0].path[0]);
        for Import { path, .. } in group {
            imports.push(match (top, &path[1..]) {
                (top, []) => top.cloned(),
                (Some(Definition::Instance(inner)), rest) => find(inner, rest).cloned(),
                _ => None,
            });
        }
    }
    let missing = plan.imports.iter().filter(|&(index, _)| imports[index].is_none() && is_required(component, index));
    let missing: Vec<_> = missing.map(|(_, import)| import.path.clone()).collect();
    ensure!(missing.is_empty(), MissingImports(missing));

    let resources =
        plan.resources.values().zip(component.abstract_resources()).map(|(origin, placeholder)| match origin {
            ResourceOrigin::Imported(index) if let Some(Definition::Resource(ty, _)) = imports[*index] => ty,
            _ => placeholder,
        });
    let resources: Arc<[_]> = resources.collect();
    for (import, definition) in plan.imports.values().zip(imports.values()) {
        let checked = definition.as_ref().map_or(Ok(()), |it| check(component.engine(), &import.ty, it, &resources));
        checked.with_context(|| format!("the import `{}` does not fit its definition", import.path.join("#")))?;
    }
    Ok(Linked { component: component.clone(), imports, resources })
}

fn check(engine: &Engine, ty: &ItemTy, definition: &Definition, resources: &[ResourceType]) -> Result<()> {
    let found = match (ty, definition) {
        (ItemTy::Func(ty), Definition::Func(func)) => return (func.check)(ty, resources),
        (ItemTy::Func(ty), Definition::ConcurrentFunc(func)) => {
            ensure!(ty.is_async, "a concurrent function can meet only an import that is `async`");
            return (func.check)(ty, resources);
        }
        (ItemTy::Module(ty), Definition::Module(module)) => {
            ensure!(Engine::same(engine, module.engine()), "the module belongs to another engine");
            return plan::check_module(module, ty);
        }
        (ItemTy::Resource(index), Definition::Resource(ty, _)) => {
            ensure!(
                index.of(resources) == *ty,
                "mismatched resource types: it must be the one that was imported before"
            );
            return Ok(());
        }
        (_, Definition::Instance(_)) => "instance",
        (_, Definition::Func(_) | Definition::ConcurrentFunc(_)) => "function",
        (_, Definition::Module(_)) => "module",
        (_, Definition::Resource(..)) => "resource",
    };
    bail!("expected {}, found {found}", ty.kind())
}

pub fn define_traps(root: &mut Namespace, component: &Component) -> Result<()> {
    for (index, Import { path, ty }) in component.plan().imports.iter() {
        if find(root, path).is_some() || !is_required(component, index) {
            continue;
        }
        let full_name = path.join("#");
        let definition = match ty {
            ItemTy::Func(_) => Definition::Func(HostFunc::failing(full_name)),
            ItemTy::Resource(_) => {
                Definition::Resource(ResourceType::host::<()>(), HostDestructor::new::<()>(|_, _| Ok(())))
            }
            _ => bail!("the {} `{full_name}` cannot be defined as a trap", ty.kind()),
        };
        let (name, instances) = path.split_last().expect("an import has a name");
        let mut names = &mut *root;
        for instance in instances {
            // What a compatible version defines must stay within reach.
            let known = names::find(names, instance).cloned().unwrap_or_else(|| Definition::Instance(Arc::default()));
            names = match names.entry((**instance).into()).or_insert(known) {
                Definition::Instance(inner) => Arc::make_mut(inner),
                _ => bail!("`{instance}` is defined, and not as an instance"),
            };
        }
        define(names, name, definition, false)?;
    }
    Ok(())
}

/// The error for a component with imports that the linker lacks. It lists them all, an interface on each line.
#[derive(Clone, Debug)]
pub struct MissingImports(Vec<Box<[Arc<str>]>>);

impl MissingImports {
    /// The name of each, after those of the instances that it is in, with `#` between them.
    pub fn names(&self) -> impl ExactSizeIterator<Item = String> {
        self.0.iter().map(|path| path.join("#"))
    }
}

impl Display for MissingImports {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        match self.0.len() {
            1 => f.write_str("1 import is missing:")?,
            count => write!(f, "{count} imports are missing:")?,
        }
        self.0.chunk_by(|left, right| left[0] == right[0]).try_for_each(|group| {
            let items: Vec<_> = group.iter().map(|path| path[1..].join("#")).collect();
            let separator = if group[0].len() > 1 { ": " } else { "" };
            write!(f, "\n  {}{separator}{}", group[0][0].escape_debug(), items.join(", ").escape_debug())
        })
    }
}

impl std::error::Error for MissingImports {}

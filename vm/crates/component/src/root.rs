//! Carries out a component's plan in a store, and keeps what that has made.

use std::sync::Arc;

use anyhow::{Result, ensure};
use cranelift_entity::{EntityRef, PrimaryMap, SecondaryMap};
use mimeo_core::internals::{self, AnyStore, RawFunc};
use mimeo_core::{AsContext, AsContextMut, Engine, Extern, Func, Instance, Module};

use crate::abi::Options;
use crate::call::{self, Destructor, Lifted};
use crate::imports::{Definition, Linked};
use crate::plan::{
    self, BuiltinIndex, CoreImports, CoreInstanceIndex, CoreItem, LiftIndex, LocalInstance, ModuleRef, ResourceOrigin,
    Step,
};
use crate::state::{FuncIndex, InstanceIndex, InstanceState, RootIndex, Stored, state};
use crate::ty::ResourceIndex;
use crate::{ResourceType, builtins};

/// An instance that the host has made, with all those inside it.
pub struct Root {
    pub linked: Arc<Linked>,
    pub resources: Arc<[ResourceType]>,
    first_instance: InstanceIndex,
    core_instances: PrimaryMap<CoreInstanceIndex, Instance>,
    builtins: PrimaryMap<BuiltinIndex, Func>,
    /// The exports that have been looked up.
    funcs: SecondaryMap<LiftIndex, Option<FuncIndex>>,
}

impl Root {
    /// Whether the instance belongs to this root or to a later one.
    pub fn holds_or_precedes(&self, instance: InstanceIndex) -> bool {
        self.first_instance.index() <= instance.index()
    }
}

impl Linked {
    pub fn module<'a>(&'a self, module: &ModuleRef) -> &'a Module {
        match *module {
            ModuleRef::Own(number) => &self.component.modules()[number],
            ModuleRef::Imported(index, _) if let Some(Definition::Module(module)) = &self.imports[index] => module,
            ModuleRef::Imported(..) => unreachable!("the linker has checked each import"),
        }
    }
}

pub fn instantiate(mut store: AnyStore<'_>, linked: &Arc<Linked>) -> Result<Stored<RootIndex>> {
    ensure!(
        Engine::same(store.engine(), linked.component.engine()),
        "the component and the store belong to different engines"
    );
    let (plan, store_id) = (linked.component.plan(), internals::store_id(store.as_context()));
    let all = state(&mut store);
    let first_instance = all.instances.next_key();
    let global = |local: LocalInstance| InstanceIndex::new(first_instance.index() + local.index());
    plan.instances.values().for_each(|parent| _ = all.instances.push(InstanceState::new(parent.map(global))));
    let resources = plan.resources.iter().map(|(index, origin)| match *origin {
        ResourceOrigin::Defined { instance, .. } => ResourceType::guest(store_id, global(instance), index),
        _ => index.of(&linked.resources),
    });
    let root = all.roots.push(Root {
        linked: linked.clone(),
        resources: resources.collect(),
        first_instance,
        core_instances: PrimaryMap::new(),
        builtins: PrimaryMap::with_capacity(plan.steps.len()),
        funcs: SecondaryMap::new(),
    });

    let mut resolver = Resolver { store: store.as_context_mut(), root, linked };
    for step in &plan.steps {
        match step {
            Step::Builtin { builtin, options, ty } => {
                let func = builtins::define(&mut resolver, builtin, options, ty);
                resolver.root().builtins.push(func);
            }
            Step::Instantiate { instance, module, imports } => {
                let (imports, module) = (resolver.imports(module, imports), linked.module(module));
                let store = resolver.store.as_context_mut();
                let made = if module.has_start_function() {
                    let start = |store: AnyStore<'_>, _| {
                        Instance::new(store, module, &imports).map_err(call::contain_exception)
                    };
                    call::run_sync(store, global(*instance), None, start)
                } else {
                    Instance::new(store, module, &imports)
                };
                resolver.root().core_instances.push(made?);
            }
        }
    }
    Ok(Stored::new(store.as_context(), root))
}

/// The handle of a lifted function, which is resolved when it is first asked for.
pub fn exported(mut store: AnyStore<'_>, root: RootIndex, lift: LiftIndex) -> Stored<FuncIndex> {
    let Root { linked, funcs, .. } = &state(&mut store).roots[root];
    if let Some(index) = funcs[lift] {
        return Stored::new(store.as_context(), index);
    }
    let linked = linked.clone();
    let lifted = Resolver { store: store.as_context_mut(), root, linked: &linked }.lifted(lift);
    let all = state(&mut store);
    let index = all.funcs.push(lifted);
    all.roots[root].funcs[lift] = Some(index);
    Stored::new(store.as_context(), index)
}

/// Finds what a plan's indices stand for in one instantiation, as far as that has come.
pub struct Resolver<'a> {
    pub store: AnyStore<'a>,
    pub root: RootIndex,
    pub linked: &'a Linked,
}

impl Resolver<'_> {
    fn root(&mut self) -> &mut Root {
        &mut state(&mut self.store).roots[self.root]
    }

    fn instance(&mut self, local: LocalInstance) -> InstanceIndex {
        InstanceIndex::new(self.root().first_instance.index() + local.index())
    }

    pub fn item(&mut self, item: &CoreItem) -> Extern {
        let found = match item {
            CoreItem::Builtin(index) => Some(self.root().builtins[*index].into()),
            CoreItem::Export(index, export) => {
                { self.root().core_instances[*index] }.get_module_export(&mut self.store, export)
            }
            CoreItem::NamedExport(index, name) => {
                { self.root().core_instances[*index] }.get_export(&mut self.store, name)
            }
        };
        found.expect("validation and the linker have checked each export")
    }

    fn func(&mut self, item: &CoreItem) -> RawFunc {
        self.item(item)
            .into_func()
            .and_then(|func| RawFunc::new(&self.store, func))
            .expect("it takes and gives numbers")
    }

    fn imports(&mut self, module: &ModuleRef, imports: &CoreImports) -> Vec<Extern> {
        match (imports, module) {
            (CoreImports::ByType(items), ModuleRef::Imported(_, ty)) => {
                let position =
                    |first: &str, second: &str| ty.imports.get_index_of(&(first.to_owned(), second.to_owned()));
                let imports = self.linked.module(module).imports().filter_map(|it| position(it.module(), it.name()));
                imports.map(|position| self.item(&items[position])).collect()
            }
            (CoreImports::InOrder(items) | CoreImports::ByType(items), _) => {
                items.iter().map(|item| self.item(item)).collect()
            }
        }
    }

    pub fn options(&mut self, options: &plan::Options) -> Options {
        Options {
            root: self.root,
            instance: self.instance(options.instance),
            resources: self.root().resources.clone(),
            encoding: options.encoding,
            is_async: options.is_async,
            memory: options.memory.as_ref().and_then(|item| self.item(item).into_memory()),
            realloc: options.realloc.as_ref().map(|item| self.func(item)),
        }
    }

    pub fn lifted(&mut self, index: LiftIndex) -> Arc<Lifted> {
        let plan::Lift { callee, ty, options } = &self.linked.component.plan().lifts[index];
        Arc::new(Lifted {
            ty: ty.clone(),
            callee: self.func(callee),
            post_return: options.post_return.as_ref().map(|item| self.func(item)),
            callback: options.callback.as_ref().map(|item| self.func(item)),
            options: self.options(options),
        })
    }

    pub fn destructor(&mut self, index: ResourceIndex) -> Destructor {
        match &self.linked.component.plan().resources[index] {
            ResourceOrigin::Defined { instance, destructor: Some(item) } => {
                Destructor::Guest(self.instance(*instance), self.func(item))
            }
            ResourceOrigin::Imported(import)
                if let Some(Definition::Resource(_, destructor)) = &self.linked.imports[*import] =>
            {
                Destructor::Host(destructor.clone())
            }
            _ => Destructor::None,
        }
    }
}

//! Runs a component's definitions symbolically, those of each nested instance in their turn, and notes what is left to do.

mod canon;
mod edges;

use std::collections::HashMap;
use std::rc::Rc;

use cranelift_entity::EntityRef;
use mimeo_core::{Engine, InvalidModule, Module};
use wasmparser::component_types::{ComponentAnyTypeId, ComponentEntityType as Entity};
use wasmparser::types::Types;
use wasmparser::{
    ComponentAlias, ComponentExternalKind as Sort, ComponentInstance, ComponentOuterAliasKind, ExternalKind, Instance,
    InstantiationArg,
};

use super::convert::{Converter, ITEM, Known, MOST_WORK};
use super::parse::{DEEPEST, Definition, Item};
use super::{CoreImports, CoreInstanceIndex, CoreItem, FuncRef, LocalInstance, ModuleRef, Plan, ResourceOrigin, Step};
use crate::ty::ResourceIndex;

const MOST_CORE_INSTANCES: usize = 10_000;

type Result<T> = std::result::Result<T, InvalidModule>;
type Values<'a> = HashMap<&'a str, Value<'a>>;

#[derive(Clone)]
enum Value<'a> {
    Func(FuncRef),
    Module(ModuleRef),
    /// With the instance that has defined it. One that the host would supply is absent.
    Component(Option<(&'a Definition<'a>, LocalInstance)>),
    Instance(Rc<Values<'a>>),
    Resource(ResourceIndex),
    OtherType,
}

enum CoreInstance<'a> {
    Of(ModuleRef, CoreInstanceIndex),
    Exports(HashMap<&'a str, CoreItem>),
}

/// What the components inside an instance can reach by an outer alias.
#[derive(Default)]
struct Outer<'a> {
    modules: Vec<Value<'a>>,
    components: Vec<Value<'a>>,
    /// The instance in which its component was defined.
    enclosing: Option<LocalInstance>,
}

/// The other index spaces of one instance.
struct Scope<'a> {
    instance: LocalInstance,
    types: &'a Types,
    known: Known,
    type_count: u32,
    funcs: Vec<Value<'a>>,
    instances: Vec<Value<'a>>,
    core_instances: Vec<CoreInstance<'a>>,
    /// Functions, tables, memories, globals and tags.
    core_items: [Vec<CoreItem>; 5],
}

impl Scope<'_> {
    fn core(&mut self, kind: ExternalKind) -> &mut Vec<CoreItem> {
        &mut self.core_items[match kind {
            ExternalKind::Func | ExternalKind::FuncExact => 0,
            ExternalKind::Table => 1,
            ExternalKind::Memory => 2,
            ExternalKind::Global => 3,
            ExternalKind::Tag => 4,
        }]
    }

    fn core_item(&mut self, kind: ExternalKind, index: u32) -> CoreItem {
        self.core(kind)[index as usize].clone()
    }
}

struct Flattener<'a> {
    engine: &'a Engine,
    plan: Plan,
    outer: Vec<Outer<'a>>,
    core_instances: usize,
    builtins: usize,
    work: usize,
}

pub fn flatten(engine: &Engine, root: &Definition<'_>, modules: Vec<Module>) -> Result<Plan> {
    let plan = Plan { modules, ..Plan::default() };
    let mut flattener = Flattener { engine, plan, outer: Vec::new(), core_instances: 0, builtins: 0, work: 0 };
    flattener.instantiate(root, None, None, 0)?;
    Ok(flattener.plan)
}

impl<'a> Flattener<'a> {
    /// Gives the exports. The outermost instance has no `parent` with arguments for it, and no `enclosing` one.
    fn instantiate(
        &mut self,
        definition: &'a Definition<'a>,
        parent: Option<(LocalInstance, &Values<'a>)>,
        enclosing: Option<LocalInstance>,
        depth: usize,
    ) -> Result<Values<'a>> {
        let refuse = |cause: String| InvalidModule::new(definition.start, cause);
        if depth > DEEPEST {
            return Err(refuse(format!("components instantiate each other deeper than the limit of {DEEPEST}")));
        }
        self.outer.push(Outer { enclosing, ..Outer::default() });
        let mut scope = Scope {
            instance: self.plan.instances.push(parent.map(|(parent, _)| parent)),
            types: &definition.types,
            known: Known::default(),
            type_count: 0,
            funcs: Vec::new(),
            instances: Vec::new(),
            core_instances: Vec::new(),
            core_items: Default::default(),
        };
        let (scope, mut exports) = (&mut scope, Values::new());
        self.work += definition.own_size + 16 * ITEM;
        for item in &definition.items {
            match item {
                Item::Module(number) => self.define(scope, Value::Module(ModuleRef::Own(*number))),
                Item::Component(inner) => self.define(scope, Value::Component(Some((inner, scope.instance)))),
                Item::CoreInstance(instance) => self.core_instance(scope, instance),
                Item::Instance(ComponentInstance::FromExports(items)) => {
                    let values = items.iter().map(|it| (it.name.name, self.value(scope, it.kind, it.index))).collect();
                    self.define(scope, Value::Instance(Rc::new(values)));
                }
                Item::Instance(ComponentInstance::Instantiate { component_index, args }) => {
                    let Value::Component(Some((inner, enclosing))) =
                        self.value(scope, Sort::Component, *component_index)
                    else {
                        return Err(refuse(
                            "it instantiates a component that it imports from the host, which is not supported".into(),
                        ));
                    };
                    let arguments = args.iter().map(|it| (it.name, self.value(scope, it.kind, it.index))).collect();
                    let values =
                        self.instantiate(inner, Some((scope.instance, &arguments)), Some(enclosing), depth + 1)?;
                    self.define(scope, Value::Instance(Rc::new(values)));
                }
                Item::Alias(alias) => self.alias(scope, alias),
                Item::Resource { destructor } => {
                    let destructor = destructor.map(|index| scope.core_item(ExternalKind::Func, index));
                    let index =
                        self.plan.resources.push(ResourceOrigin::Defined { instance: scope.instance, destructor });
                    self.define(scope, Value::Resource(index));
                }
                Item::OtherType => self.define(scope, Value::OtherType),
                Item::Canon(function) => self.canon(scope, function).map_err(refuse)?,
                Item::Import(import) => {
                    let value = match parent {
                        Some((_, arguments)) => arguments[import.name.name].clone(),
                        None => self.import(scope, import.name.name),
                    };
                    self.define(scope, value);
                }
                Item::Export(export) => {
                    let value = self.value(scope, export.kind, export.index);
                    self.define(scope, value.clone());
                    if parent.is_none() {
                        self.export(scope, export.name.name, &value);
                    }
                    exports.insert(export.name.name, value);
                }
            }
            self.work += ITEM;
            if self.core_instances > MOST_CORE_INSTANCES {
                return Err(refuse(format!("it makes more core instances than the limit of {MOST_CORE_INSTANCES}")));
            }
            if self.work > MOST_WORK {
                let cause = "with its nested instances and its types written out, it is larger than the limit";
                return Err(refuse(format!("{cause} of {} MiB", MOST_WORK >> 20)));
            }
        }
        Ok(exports)
    }

    fn converter<'s>(&'s mut self, scope: &'s mut Scope<'a>) -> Converter<'s> {
        let (resources, work) = (&mut self.plan.resources, &mut self.work);
        Converter { engine: self.engine, types: scope.types, known: &mut scope.known, resources, work }
    }

    fn value(&mut self, scope: &mut Scope<'a>, sort: Sort, index: u32) -> Value<'a> {
        let outer = &self.outer[scope.instance.index()];
        self.work += ITEM;
        let space = match sort {
            Sort::Module => &outer.modules,
            Sort::Component => &outer.components,
            Sort::Func => &scope.funcs,
            Sort::Instance => &scope.instances,
            Sort::Type | Sort::Value => {
                return match scope.types.component_any_type_at(index) {
                    ComponentAnyTypeId::Resource(id) => Value::Resource(self.converter(scope).resource(id.resource())),
                    _ => Value::OtherType,
                };
            }
        };
        space[index as usize].clone()
    }

    /// Gives a value the next index of its sort.
    fn define(&mut self, scope: &mut Scope<'a>, value: Value<'a>) {
        let outer = &mut self.outer[scope.instance.index()];
        match value {
            Value::Func(_) => scope.funcs.push(value),
            Value::Module(_) => outer.modules.push(value),
            Value::Component(_) => outer.components.push(value),
            Value::Instance(_) => {
                self.bind(
                    scope,
                    Entity::Instance(scope.types.component_instance_at(scope.instances.len() as u32)),
                    &value,
                );
                scope.instances.push(value);
            }
            Value::Resource(_) | Value::OtherType => {
                let created = scope.types.component_any_type_at(scope.type_count);
                self.bind(scope, Entity::Type { referenced: created, created }, &value);
                scope.type_count += 1;
            }
        }
    }

    /// Learns which resource types the validator's names for those in a value stand for.
    fn bind(&mut self, scope: &mut Scope<'a>, ty: Entity, value: &Value<'a>) {
        match (ty, value) {
            (Entity::Type { created: ComponentAnyTypeId::Resource(id), .. }, Value::Resource(index)) => {
                scope.known.resources.insert(id.resource(), *index);
            }
            (Entity::Instance(id), Value::Instance(values)) => {
                for (name, item) in &scope.types[id].exports {
                    self.work += ITEM + name.len();
                    if self.work <= MOST_WORK && matches!(item.ty, Entity::Type { .. } | Entity::Instance(_)) {
                        self.bind(scope, item.ty, &values[name.as_str()]);
                    }
                }
            }
            _ => {}
        }
    }

    fn alias(&mut self, scope: &mut Scope<'a>, alias: &ComponentAlias<'a>) {
        let value = match *alias {
            ComponentAlias::CoreInstanceExport { kind, instance_index, name } => {
                let item = self.core_export(&scope.core_instances[instance_index as usize], name);
                return scope.core(kind).push(item);
            }
            ComponentAlias::InstanceExport { instance_index, name, .. } => {
                match &scope.instances[instance_index as usize] {
                    Value::Instance(values) => values[name].clone(),
                    _ => unreachable!("each index space holds one sort"),
                }
            }
            ComponentAlias::Outer { kind, count, index } => {
                let chain = std::iter::successors(Some(scope.instance), |it| self.outer[it.index()].enclosing);
                let outer = &self.outer[chain.take(count as usize + 1).last().unwrap_or(scope.instance).index()];
                match kind {
                    ComponentOuterAliasKind::CoreModule => outer.modules[index as usize].clone(),
                    ComponentOuterAliasKind::Component => outer.components[index as usize].clone(),
                    // Only a component's own resource types can be aliased so, and those are known.
                    ComponentOuterAliasKind::Type => Value::OtherType,
                    ComponentOuterAliasKind::CoreType => return,
                }
            }
        };
        self.define(scope, value);
    }

    fn core_export(&self, instance: &CoreInstance<'a>, name: &str) -> CoreItem {
        match instance {
            CoreInstance::Exports(items) => items[name].clone(),
            CoreInstance::Of(ModuleRef::Imported(..), index) => CoreItem::NamedExport(*index, name.into()),
            CoreInstance::Of(ModuleRef::Own(number), index) => {
                CoreItem::Export(*index, self.plan.modules[*number].get_export_index(name).expect("it is valid"))
            }
        }
    }

    fn core_instance(&mut self, scope: &mut Scope<'a>, instance: &Instance<'a>) {
        let instance = match instance {
            Instance::FromExports(items) => {
                self.work += items.len() * ITEM;
                CoreInstance::Exports(items.iter().map(|it| (it.name, scope.core_item(it.kind, it.index))).collect())
            }
            Instance::Instantiate { module_index, args } => {
                let Value::Module(module) = self.value(scope, Sort::Module, *module_index) else {
                    unreachable!("each index space holds one sort")
                };
                let imports = self.core_imports(scope, &module, args);
                self.plan.steps.push(Step::Instantiate { instance: scope.instance, module: module.clone(), imports });
                self.core_instances += 1;
                CoreInstance::Of(module, CoreInstanceIndex::new(self.core_instances - 1))
            }
        };
        scope.core_instances.push(instance);
    }

    fn core_imports(&mut self, scope: &Scope<'a>, module: &ModuleRef, args: &[InstantiationArg<'a>]) -> CoreImports {
        let instances: HashMap<_, _> =
            args.iter().map(|it| (it.name, &scope.core_instances[it.index as usize])).collect();
        let mut work = 0;
        let mut find = |first: &str, second: &str| {
            work += ITEM + first.len() + second.len();
            self.core_export(instances[first], second)
        };
        let imports = match module {
            ModuleRef::Own(number) => CoreImports::InOrder(
                self.plan.modules[*number].imports().map(|it| find(it.module(), it.name())).collect(),
            ),
            ModuleRef::Imported(_, ty) => {
                CoreImports::ByType(ty.imports.keys().map(|(first, second)| find(first, second)).collect())
            }
        };
        self.work += work;
        imports
    }
}

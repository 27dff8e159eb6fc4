//! Turns the validator's types into Mimeo's, for one instance of a component.

use std::sync::Arc;

use cranelift_entity::PrimaryMap;
use indexmap::IndexMap;
use mimeo_core::Engine;
use rustc_hash::FxHashMap;
use wasmparser::component_types::{
    ComponentAnyTypeId, ComponentCoreModuleTypeId, ComponentDefinedType as Defined, ComponentDefinedTypeId,
    ComponentEntityType as Entity, ComponentFuncTypeId, ComponentItem, ComponentValType, ResourceId,
};
use wasmparser::types::Types;

use super::core_types::extern_type;
use super::{ExternTy, ItemTy, ModuleTy, ResourceOrigin, WorldTy};
use crate::abi::LONGEST;
use crate::ty::{FuncTy, Kind, ResourceIndex, Ty};

/// What is known of one instance's types. Two instances of a component have different resource types.
#[derive(Default)]
pub struct Known {
    pub resources: FxHashMap<ResourceId, ResourceIndex>,
    defined: FxHashMap<ComponentDefinedTypeId, Ty>,
    funcs: FxHashMap<ComponentFuncTypeId, Arc<FuncTy>>,
}

/// Validation bounds the depth of types, and so that of the recursion here.
pub struct Converter<'a> {
    pub engine: &'a Engine,
    pub types: &'a Types,
    pub known: &'a mut Known,
    pub resources: &'a mut PrimaryMap<ResourceIndex, ResourceOrigin>,
    /// Grows by about the bytes that are allocated.
    pub work: &'a mut usize,
}

impl Converter<'_> {
    pub fn resource(&mut self, id: ResourceId) -> ResourceIndex {
        *self.known.resources.entry(id).or_insert_with(|| self.resources.push(ResourceOrigin::Abstract))
    }

    pub fn value(&mut self, ty: ComponentValType) -> Ty {
        match ty {
            ComponentValType::Primitive(primitive) => Ty::simple(Kind::Primitive(primitive)),
            ComponentValType::Type(id) => self.defined(id),
        }
    }

    fn optional(&mut self, ty: Option<ComponentValType>) -> Ty {
        ty.map_or_else(Ty::unit, |ty| self.value(ty))
    }

    pub fn defined(&mut self, id: ComponentDefinedTypeId) -> Ty {
        if let Some(ty) = self.known.defined.get(&id) {
            return ty.clone();
        }
        let types = self.types;
        let ty = match &types[id] {
            Defined::Primitive(primitive) => Ty::simple(Kind::Primitive(*primitive)),
            Defined::Record(record) => {
                Ty::product(Kind::Record, record.fields.iter().map(|(name, &ty)| (name.as_str(), self.value(ty))))
            }
            Defined::Tuple(tuple) => Ty::tuple(tuple.types.iter().map(|&ty| self.value(ty))),
            Defined::Variant(variant) => {
                let cases = variant.cases.iter().map(|(name, case)| (name.as_str(), self.optional(case.ty)));
                Ty::sum(Kind::Variant, cases.collect())
            }
            Defined::Enum(names) => Ty::sum(Kind::Enum, names.iter().map(|name| (name.as_str(), Ty::unit())).collect()),
            Defined::Option { ty, .. } => Ty::sum(Kind::Option, vec![("none", Ty::unit()), ("some", self.value(*ty))]),
            Defined::Result { ok, err, .. } => {
                Ty::sum(Kind::Result, vec![("ok", self.optional(*ok)), ("error", self.optional(*err))])
            }
            Defined::Flags(names) => Ty::flags(names.iter().map(|name| name.as_str())),
            Defined::List { element, .. } => Ty::simple(Kind::List(self.value(*element))),
            Defined::Map { key, value, .. } => Ty::simple(Kind::Map(Ty::tuple([self.value(*key), self.value(*value)]))),
            Defined::FixedLengthList { element, length, .. } => {
                Ty::simple(Kind::FixedList(self.value(*element), *length))
            }
            Defined::Own(id) => Ty::simple(Kind::Own(self.resource(id.resource()))),
            Defined::Borrow(id) => Ty::simple(Kind::Borrow(self.resource(id.resource()))),
            Defined::Future { ty, .. } => Ty::simple(Kind::Future(self.optional(*ty))),
            Defined::Stream { ty, .. } => Ty::simple(Kind::Stream(self.optional(*ty))),
        };
        self.charge(&ty);
        self.known.defined.insert(id, ty.clone());
        ty
    }

    fn charge(&mut self, ty: &Ty) {
        *self.work += ty.members.iter().map(|member| ITEM + member.name.len()).sum::<usize>() + ITEM;
        if ty.size > LONGEST {
            *self.work += MOST_WORK;
        }
    }

    pub fn func(&mut self, id: ComponentFuncTypeId) -> Arc<FuncTy> {
        if let Some(ty) = self.known.funcs.get(&id) {
            return ty.clone();
        }
        let declared = &self.types[id];
        let params =
            Ty::product(Kind::Tuple, declared.params.iter().map(|(name, ty)| (name.as_str(), self.value(*ty))));
        self.charge(&params);
        let results = Ty::tuple(declared.result.map(|ty| self.value(ty)));
        self.known.funcs.entry(id).or_insert(Arc::new(FuncTy { is_async: declared.async_, params, results })).clone()
    }

    pub fn module(&mut self, id: ComponentCoreModuleTypeId) -> Arc<ModuleTy> {
        let (ty, convert) = (&self.types[id], |entity| extern_type(self.engine, self.types, entity));
        let names = ty
            .imports
            .keys()
            .map(|(first, second)| first.len() + second.len())
            .chain(ty.exports.keys().map(String::len));
        *self.work += names.map(|len| ITEM + len).sum::<usize>();
        Arc::new(ModuleTy {
            imports: ty.imports.iter().map(|(name, entity)| (name.clone(), convert(entity))).collect(),
            exports: ty.exports.iter().map(|(name, entity)| (name.clone(), convert(entity))).collect(),
        })
    }

    pub fn item(&mut self, entity: Entity) -> ItemTy {
        let types = self.types;
        match entity {
            Entity::Module(id) => ItemTy::Module(self.module(id)),
            Entity::Value(ty) => ItemTy::Type(self.value(ty)),
            Entity::Func(id) | Entity::Type { created: ComponentAnyTypeId::Func(id), .. } => {
                ItemTy::Func(self.func(id))
            }
            Entity::Instance(id) | Entity::Type { created: ComponentAnyTypeId::Instance(id), .. } => {
                ItemTy::Instance(Arc::new(WorldTy { exports: self.externs(&types[id].exports), ..WorldTy::default() }))
            }
            Entity::Component(id) | Entity::Type { created: ComponentAnyTypeId::Component(id), .. } => {
                let imports = self.externs(&types[id].imports);
                ItemTy::Component(Arc::new(WorldTy { imports, exports: self.externs(&types[id].exports) }))
            }
            Entity::Type { created: ComponentAnyTypeId::Defined(id), .. } => ItemTy::Type(self.defined(id)),
            Entity::Type { created: ComponentAnyTypeId::Resource(id), .. } => {
                ItemTy::Resource(self.resource(id.resource()))
            }
        }
    }

    /// It stops early once the work is past any budget, as a small type can name a long name very many times.
    fn externs<'i>(
        &mut self,
        items: impl IntoIterator<Item = (&'i String, &'i ComponentItem)>,
    ) -> IndexMap<Box<str>, ExternTy> {
        let convert = |(name, item): (&String, _)| {
            *self.work += ITEM + name.len();
            (*self.work <= MOST_WORK).then(|| (name.as_str().into(), self.external(item)))
        };
        items.into_iter().map_while(convert).collect()
    }

    pub fn external(&mut self, item: &ComponentItem) -> ExternTy {
        let ComponentItem { ty, implements, external_id, .. } = item.clone();
        *self.work += [&implements, &external_id].into_iter().flatten().map(String::len).sum::<usize>();
        ExternTy { ty: self.item(ty), implements, external_id }
    }
}

/// The work that one entry of any list stands for.
pub const ITEM: usize = 64;
/// The most work that expanding a component may take. Real ones stay below a twentieth of it.
pub const MOST_WORK: usize = 128 << 20;

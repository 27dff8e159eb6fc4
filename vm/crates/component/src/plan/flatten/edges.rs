//! The imports and exports of the outermost component, which face the host.

use std::rc::Rc;
use std::sync::Arc;

use wasmparser::component_types::{ComponentAnyTypeId, ComponentEntityType as Entity};

use super::{Flattener, Scope, Value};
use crate::plan::convert::{ITEM, MOST_WORK};
use crate::plan::{Export, ExportIndex, FuncRef, Import, ItemTy, ModuleRef, ResourceOrigin, WorldTy};

impl<'a> Flattener<'a> {
    pub(super) fn import(&mut self, scope: &mut Scope<'a>, name: &str) -> Value<'a> {
        let item = scope.types.component_item_for_import(name).expect("the validator knows each import");
        let value = self.import_at(scope, &mut vec![name.into()], item.ty);
        let ty = self.converter(scope).external(item);
        self.world().imports.insert(name.into(), ty);
        value
    }

    fn world(&mut self) -> &mut WorldTy {
        Arc::get_mut(&mut self.plan.ty).expect("it is not shared yet")
    }

    fn import_at(&mut self, scope: &mut Scope<'a>, path: &mut Vec<Arc<str>>, entity: Entity) -> Value<'a> {
        let index = self.plan.imports.next_key();
        self.work += ITEM * path.len() + path.last().map_or(0, |name| name.len());
        match entity {
            // The caller is about to refuse the component.
            _ if self.work > MOST_WORK => return Value::Component(None),
            Entity::Instance(id) => {
                let values = scope.types[id].exports.iter().map(|(name, item)| {
                    path.push(if self.work > MOST_WORK { "" } else { name }.into());
                    let value = self.import_at(scope, path, item.ty);
                    path.pop();
                    (name.as_str(), value)
                });
                return Value::Instance(Rc::new(values.collect()));
            }
            Entity::Type { created: ComponentAnyTypeId::Resource(id), .. } => {
                let new = || self.plan.resources.push(ResourceOrigin::Imported(index));
                scope.known.resources.entry(id.resource()).or_insert_with(new);
            }
            Entity::Type { .. } | Entity::Value(_) => return Value::OtherType,
            Entity::Func(_) | Entity::Module(_) | Entity::Component(_) => {}
        }
        let ty = self.converter(scope).item(entity);
        self.plan.imports.push(Import { path: path[..].into(), ty: ty.clone() });
        match ty {
            ItemTy::Func(_) => Value::Func(FuncRef::Host(index)),
            ItemTy::Module(ty) => Value::Module(ModuleRef::Imported(index, ty)),
            ItemTy::Resource(resource) => Value::Resource(resource),
            _ => Value::Component(None),
        }
    }

    pub(super) fn export(&mut self, scope: &mut Scope<'a>, name: &str, value: &Value<'a>) {
        let item = scope.types.component_item_for_export(name).expect("the validator knows each export");
        self.bind(scope, item.ty, value);
        let ty = self.converter(scope).external(item);
        let index = self.export_as(&ty.ty, value);
        self.plan.export_names.insert(name.into(), index);
        self.world().exports.insert(name.into(), ty);
    }

    /// The type may hide some of an instance's exports.
    fn export_as(&mut self, ty: &ItemTy, value: &Value<'a>) -> ExportIndex {
        let export = match (ty, value) {
            (_, Value::Func(FuncRef::Lifted(lift))) => Export::Func(*lift),
            (_, Value::Module(module)) => Export::Module(module.clone()),
            (ItemTy::Instance(ty), Value::Instance(values)) => {
                let names =
                    ty.exports.iter().map(|(name, it)| (name.clone(), self.export_as(&it.ty, &values[&**name])));
                Export::Instance(names.collect())
            }
            _ => Export::Other,
        };
        self.plan.exports.push((export, ty.clone()))
    }
}

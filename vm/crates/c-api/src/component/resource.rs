//! The resources of components and of the host.

use mimeo::component::{ResourceAny, ResourceDynamic, ResourceType};

use crate::boundary::{Own, Status};

pub type wasmtime_component_resource_type_t = ResourceType;
pub type wasmtime_component_resource_any_t = ResourceAny;

/// A resource of the host, outside any store.
#[derive(Clone)]
pub struct wasmtime_component_resource_host_t {
    is_owned: bool,
    rep: u32,
    ty: u32,
}

boxed! {
    wasmtime_component_resource_type_t: wasmtime_component_resource_type [_clone _delete _equal];
    wasmtime_component_resource_any_t: wasmtime_component_resource_any [_clone _delete];
    wasmtime_component_resource_host_t: wasmtime_component_resource_host [_clone _delete];
}

export!(
    /// The host tells its types apart by their numbers.
    fn wasmtime_component_resource_type_new_host(ty: u32) -> Own<wasmtime_component_resource_type_t> {
        ResourceType::host_dynamic(ty)
    }

    fn wasmtime_component_resource_any_type(
        resource: &wasmtime_component_resource_any_t,
    ) -> Own<wasmtime_component_resource_type_t> {
        resource.ty()
    }

    fn wasmtime_component_resource_any_owned(resource: &wasmtime_component_resource_any_t) -> bool {
        resource.owned()
    }

    /// Takes the resource out of its store, and runs its destructor if it is owned. Deleting it does neither.
    fn wasmtime_component_resource_any_drop(context: Context, resource: &wasmtime_component_resource_any_t) -> Status {
        resource.resource_drop(context)?
    }

    fn wasmtime_component_resource_any_to_host(
        context: Context,
        resource: &wasmtime_component_resource_any_t,
        out: Out<Own<wasmtime_component_resource_host_t>>,
    ) -> Status {
        let resource = resource.try_into_resource_dynamic(context)?;
        out.set(wasmtime_component_resource_host_t {
            is_owned: resource.owned(),
            rep: resource.rep(),
            ty: resource.ty(),
        })
    }

    fn wasmtime_component_resource_host_new(
        is_owned: bool,
        rep: u32,
        ty: u32,
    ) -> Own<wasmtime_component_resource_host_t> {
        wasmtime_component_resource_host_t { is_owned, rep, ty }
    }

    fn wasmtime_component_resource_host_owned(resource: &wasmtime_component_resource_host_t) -> bool {
        resource.is_owned
    }

    fn wasmtime_component_resource_host_rep(resource: &wasmtime_component_resource_host_t) -> u32 {
        resource.rep
    }

    fn wasmtime_component_resource_host_type(resource: &wasmtime_component_resource_host_t) -> u32 {
        resource.ty
    }

    fn wasmtime_component_resource_host_to_any(
        context: Context,
        resource: &wasmtime_component_resource_host_t,
        out: Out<Own<wasmtime_component_resource_any_t>>,
    ) -> Status {
        let new = if resource.is_owned { ResourceDynamic::new_own } else { ResourceDynamic::new_borrow };
        out.set(new(resource.rep, resource.ty).try_into_resource_any(context)?)
    }
);

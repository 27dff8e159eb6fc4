//! Resources as the host sees them.

use std::any::TypeId;
use std::fmt;
use std::marker::PhantomData;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use anyhow::{Result, bail, ensure};
use mimeo_core::internals::{self, AnyStore};
use mimeo_core::{AsContext, AsContextMut};

use crate::abi::{Cx, Place};
use crate::handles::{HostHandle, Loan};
use crate::root::Resolver;
use crate::state::{HostKey, InstanceIndex, Stored, state};
use crate::ty::{Kind, ResourceIndex, Ty};
use crate::{ComponentType, Lift, Lower};

/// The type of a resource. Each instance of a component has types of its own for the resources that it defines.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct ResourceType(Origin);

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
enum Origin {
    Host(TypeId),
    HostDynamic(u32),
    Guest { store: u64, instance: InstanceIndex, index: ResourceIndex },
    Placeholder { component: u64, index: ResourceIndex },
}

impl ResourceType {
    /// The type of a [`Resource<T>`].
    pub fn host<T: 'static>() -> Self {
        Self(Origin::Host(TypeId::of::<T>()))
    }

    /// The type of a [`ResourceDynamic`] with this number.
    pub fn host_dynamic(payload: u32) -> Self {
        Self(Origin::HostDynamic(payload))
    }

    pub(crate) fn guest(store: u64, instance: InstanceIndex, index: ResourceIndex) -> Self {
        Self(Origin::Guest { store, instance, index })
    }

    pub(crate) fn placeholder(component: u64, index: ResourceIndex) -> Self {
        Self(Origin::Placeholder { component, index })
    }

    #[inline]
    pub(crate) fn is_defined_by(self, wanted: InstanceIndex) -> bool {
        matches!(self.0, Origin::Guest { instance, .. } if instance == wanted)
    }

    pub(crate) fn is_of_the_host(self) -> bool {
        !matches!(self.0, Origin::Guest { .. })
    }

    pub(crate) fn description(self) -> &'static str {
        if let Origin::Guest { .. } = self.0 { "guest-defined resource" } else { "host-defined resource" }
    }

    fn dynamic_payload(self) -> Result<u32> {
        if let Origin::HostDynamic(payload) = self.0 { Ok(payload) } else { bail!("resource type mismatch") }
    }
}

fn handle_type(ty: &Ty, resources: &[ResourceType]) -> Result<ResourceType> {
    match ty.kind {
        Kind::Own(index) | Kind::Borrow(index) => Ok(index.of(resources)),
        _ => bail!("expected `own` or `borrow`, found {ty}"),
    }
}

/// What both kinds of the host's own resources are made of.
struct HostResource {
    rep: u32,
    is_owned: bool,
    /// Lowering takes only a reference, so this is how an owned one is given away just once.
    is_given: AtomicBool,
}

impl HostResource {
    #[inline]
    fn new(rep: u32, is_owned: bool) -> Self {
        Self { rep, is_owned, is_given: AtomicBool::new(false) }
    }

    #[inline]
    fn lift(cx: &mut Cx<'_>, ty: &Ty, place: Place) -> Result<Self> {
        Ok(Self::new(cx.lift_handle(ty, place)?, matches!(ty.kind, Kind::Own(_))))
    }

    #[inline]
    fn lower(&self, cx: &mut Cx<'_>, ty: &Ty, place: Place) -> Result<()> {
        let gives = matches!(ty.kind, Kind::Own(_));
        ensure!(self.is_owned || !gives, "cannot lower a `borrow` resource into an `own`");
        let was_given = if gives { self.is_given.swap(true, Relaxed) } else { self.is_given.load(Relaxed) };
        ensure!(!was_given, "host resource already consumed");
        cx.lower_handle(cx.resource_type(ty), place, self.rep)
    }

    fn into_any(self, mut store: AnyStore<'_>, ty: ResourceType) -> Result<ResourceAny> {
        ensure!(!self.is_given.into_inner(), "host resource already consumed");
        let key = state(&mut store).add_host_handle(HostHandle { rep: self.rep, lends: 0, origin: None })?;
        Ok(ResourceAny { key: Stored::new(store.as_context(), key), ty, is_owned: self.is_owned })
    }

    fn from_any(any: ResourceAny, mut store: AnyStore<'_>) -> Result<Self> {
        Ok(Self::new(any.take(&mut store)?.rep, any.is_owned))
    }
}

/// The methods that both kinds have.
macro_rules! host_resource_methods {
    () => {
        /// The number that the host has chosen for it, such as its place in a [`ResourceTable`](crate::ResourceTable).
        #[inline]
        pub fn rep(&self) -> u32 {
            self.0.rep
        }

        /// Whether it is an `own`, and not a `borrow`.
        #[inline]
        pub fn owned(&self) -> bool {
            self.0.is_owned
        }

        /// The same resource for use as a [`Val`](crate::Val).
        pub fn try_into_resource_any(self, mut store: impl AsContextMut) -> Result<ResourceAny> {
            let ty = self.resource_type();
            self.0.into_any(internals::erase(store.as_context_mut()), ty)
        }
    };
}

/// A resource that the host defines: a number that stands for a `T`, owned or borrowed. Dropping it does nothing.
pub struct Resource<T: 'static>(HostResource, PhantomData<fn() -> T>);

impl<T: 'static> Resource<T> {
    /// One that a guest can be given to own, once.
    #[inline]
    pub fn new_own(rep: u32) -> Self {
        Self(HostResource::new(rep, true), PhantomData)
    }

    /// One that a guest can only borrow.
    #[inline]
    pub fn new_borrow(rep: u32) -> Self {
        Self(HostResource::new(rep, false), PhantomData)
    }

    host_resource_methods!();

    /// Takes over a [`ResourceAny`] of this type.
    pub fn try_from_resource_any(resource: ResourceAny, mut store: impl AsContextMut) -> Result<Self> {
        ensure!(resource.ty == ResourceType::host::<T>(), "resource type mismatch");
        Ok(Self(HostResource::from_any(resource, internals::erase(store.as_context_mut()))?, PhantomData))
    }

    fn resource_type(&self) -> ResourceType {
        ResourceType::host::<T>()
    }
}

impl<T: 'static> ComponentType for Resource<T> {
    fn typecheck(ty: &Ty, resources: &[ResourceType]) -> Result<()> {
        ensure!(handle_type(ty, resources)? == ResourceType::host::<T>(), "resource type mismatch");
        Ok(())
    }
}

impl<T: 'static> Lower for Resource<T> {
    #[inline]
    fn lower(&self, cx: &mut Cx<'_>, ty: &Ty, place: Place) -> Result<()> {
        self.0.lower(cx, ty, place)
    }
}

impl<T: 'static> Lift for Resource<T> {
    #[inline]
    fn lift(cx: &mut Cx<'_>, ty: &Ty, place: Place) -> Result<Self> {
        Ok(Self(HostResource::lift(cx, ty, place)?, PhantomData))
    }
}

impl<T> fmt::Debug for Resource<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Resource").field("rep", &self.rep()).field("owned", &self.owned()).finish()
    }
}

/// Like [`Resource`], with a number in place of a Rust type.
pub struct ResourceDynamic(HostResource, u32);

impl ResourceDynamic {
    /// See [`Resource::new_own`].
    pub fn new_own(rep: u32, ty: u32) -> Self {
        Self(HostResource::new(rep, true), ty)
    }

    /// See [`Resource::new_borrow`].
    pub fn new_borrow(rep: u32, ty: u32) -> Self {
        Self(HostResource::new(rep, false), ty)
    }

    host_resource_methods!();

    /// The number that was given to [`ResourceType::host_dynamic`].
    pub fn ty(&self) -> u32 {
        self.1
    }

    /// Takes over a [`ResourceAny`] of such a type.
    pub fn try_from_resource_any(resource: ResourceAny, mut store: impl AsContextMut) -> Result<Self> {
        let payload = resource.ty.dynamic_payload()?;
        Ok(Self(HostResource::from_any(resource, internals::erase(store.as_context_mut()))?, payload))
    }

    fn resource_type(&self) -> ResourceType {
        ResourceType::host_dynamic(self.1)
    }
}

impl ComponentType for ResourceDynamic {
    fn typecheck(ty: &Ty, resources: &[ResourceType]) -> Result<()> {
        handle_type(ty, resources)?.dynamic_payload().map(drop)
    }
}

impl Lower for ResourceDynamic {
    fn lower(&self, cx: &mut Cx<'_>, ty: &Ty, place: Place) -> Result<()> {
        ensure!(cx.resource_type(ty).0 == self.resource_type(), "mismatched resource types");
        self.0.lower(cx, ty, place)
    }
}

impl Lift for ResourceDynamic {
    fn lift(cx: &mut Cx<'_>, ty: &Ty, place: Place) -> Result<Self> {
        Ok(Self(HostResource::lift(cx, ty, place)?, cx.resource_type(ty).0.dynamic_payload()?))
    }
}

impl fmt::Debug for ResourceDynamic {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("ResourceDynamic")
            .field("rep", &self.rep())
            .field("ty", &self.1)
            .field("owned", &self.owned())
            .finish()
    }
}

/// A handle to a resource of any type, such as one that a guest defines, in one store.
///
/// An owned one lasts until it is given to a guest or [dropped](ResourceAny::resource_drop). A borrowed one lasts for the
/// host function that has been given it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct ResourceAny {
    key: Stored<HostKey>,
    ty: ResourceType,
    is_owned: bool,
}

impl ResourceAny {
    /// See [`Resource::try_into_resource_any`].
    pub fn try_from_resource<T: 'static>(resource: Resource<T>, store: impl AsContextMut) -> Result<Self> {
        resource.try_into_resource_any(store)
    }

    /// See [`Resource::try_from_resource_any`].
    pub fn try_into_resource<T: 'static>(self, store: impl AsContextMut) -> Result<Resource<T>> {
        Resource::try_from_resource_any(self, store)
    }

    /// See [`ResourceDynamic::try_from_resource_any`].
    pub fn try_into_resource_dynamic(self, store: impl AsContextMut) -> Result<ResourceDynamic> {
        ResourceDynamic::try_from_resource_any(self, store)
    }

    /// Its type.
    pub fn ty(&self) -> ResourceType {
        self.ty
    }

    /// Whether it is an `own`, and not a `borrow`.
    pub fn owned(&self) -> bool {
        self.is_owned
    }

    /// Ends the handle. If it owns its resource, the destructor runs.
    ///
    /// # Errors
    /// If it has ended already, it is lent out, or the destructor fails.
    pub fn resource_drop(self, mut store: impl AsContextMut) -> Result<()> {
        self.drop_in(internals::erase(store.as_context_mut()))
    }

    /// Like [`ResourceAny::resource_drop`], where the destructor may wait for a future.
    pub async fn resource_drop_async(self, mut store: impl AsContextMut<Data: Send>) -> Result<()> {
        internals::on_fiber(store.as_context_mut(), |store| self.resource_drop(store)).await?
    }

    fn drop_in(self, mut store: AnyStore<'_>) -> Result<()> {
        let HostHandle { rep, origin: Some((root, index)), .. } = self.take(&mut store)? else { return Ok(()) };
        let linked = state(&mut store).roots[root].linked.clone();
        Resolver { store: store.as_context_mut(), root, linked: &linked }.destructor(index).run(store, None, rep)
    }

    fn take(self, store: &mut AnyStore<'_>) -> Result<HostHandle> {
        let (_, key) = self.key.open(store.as_context())?;
        state(store).take_host_handle(key)
    }

    pub(crate) fn check(&self, ty: ResourceType, must_be_owned: bool) -> Result<()> {
        ensure!(self.ty == ty, "mismatched resource types");
        ensure!(self.is_owned || !must_be_owned, "cannot lower a `borrow` resource into an `own`");
        Ok(())
    }
}

impl ComponentType for ResourceAny {
    fn typecheck(ty: &Ty, resources: &[ResourceType]) -> Result<()> {
        handle_type(ty, resources).map(drop)
    }
}

impl Lower for ResourceAny {
    fn lower(&self, cx: &mut Cx<'_>, ty: &Ty, place: Place) -> Result<()> {
        let (resource, gives) = cx.resource_type(ty);
        self.check(resource, gives)?;
        if gives {
            let rep = self.take(&mut cx.store)?.rep;
            return cx.lower_handle(cx.resource_type(ty), place, rep);
        }
        let (_, key) = self.key.open(cx.store.as_context())?;
        let handle = state(&mut cx.store).host_handle(key)?;
        handle.lends += 1;
        cx.ledger.loans.push(Loan::FromHost(key));
        let rep = handle.rep;
        cx.lower_handle(cx.resource_type(ty), place, rep)
    }
}

impl Lift for ResourceAny {
    fn lift(cx: &mut Cx<'_>, ty: &Ty, place: Place) -> Result<Self> {
        let (rep, (resource, is_owned)) = (cx.lift_handle(ty, place)?, cx.resource_type(ty));
        let origin = if let Kind::Own(index) = ty.kind { Some((cx.options.root, index)) } else { None };
        let key = state(&mut cx.store).add_host_handle(HostHandle { rep, lends: 0, origin })?;
        cx.ledger.loans.extend((!is_owned).then_some(Loan::ToHost(key)));
        Ok(Self { key: Stored::new(cx.store.as_context(), key), ty: resource, is_owned })
    }
}

//! Keeps objects alive, and follows them as they move, while the host holds them.

use std::collections::HashMap;
use std::ops::Deref;
use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Weak};

use anyhow::{Context, Result};
use mimeo_runtime::Ref;

use super::{Checked, GcRef};
use crate::api::store::{Core, Stored, foreign};
use crate::api::{AsContext, AsContextMut, StoreContext, StoreContextMut};

/// Says where a store keeps a reference.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Root(Stored<Place>);

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
struct Place {
    /// Its position in the stack of scoped roots; absent for an owned one.
    depth: Option<u32>,
    serial: Serial,
}

/// Never used twice in a store, so a root that has ended is not taken for the one that has replaced it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
struct Serial(u64);

/// What a store needs to check and resolve a [`Root`].
#[derive(Default)]
pub(in crate::api) struct RootTable {
    last: Serial,
    /// Runs parallel to the runtime's stack of scoped roots, as far as that goes.
    scoped: Vec<Serial>,
    owned: HashMap<Serial, Weak<AtomicU32>>,
}

impl RootTable {
    fn next_serial(&mut self) -> Serial {
        self.last.0 += 1;
        self.last
    }
}

/// The height of the stack of scoped roots when a scope began.
#[derive(Clone, Copy)]
pub(in crate::api) struct Scope(usize);

impl Root {
    /// The reference, which is good only until something allocates.
    pub(super) fn get(self, core: &Core) -> Result<Ref> {
        let (Place { depth, serial }, table) = (*core.find(&self.0).ok_or_else(foreign)?, &core.state().roots);
        let target = match depth.map(|depth| depth as usize) {
            Some(depth) if table.scoped.get(depth) == Some(&serial) => core.heap.roots.scoped.get(depth).copied(),
            Some(_) => None,
            None => table.owned.get(&serial).and_then(Weak::upgrade).map(|cell| Ref(cell.load(Relaxed))),
        };
        target.context("a reference was used after it had been unrooted; keep it longer as an OwnedRooted")
    }
}

impl Core {
    #[inline]
    pub(in crate::api) fn open_scope(&self) -> Scope {
        Scope(self.heap.roots.scoped.len())
    }

    #[inline]
    pub(in crate::api) fn close_scope(&mut self, scope: Scope) {
        if self.heap.roots.scoped.len() > scope.0 {
            std::hint::cold_path();
            self.heap.roots.scoped.truncate(scope.0);
            self.state_mut().roots.scoped.truncate(scope.0);
        }
    }

    /// Roots a reference of kind `T`, other than null, in the innermost scope.
    pub(in crate::api) fn root<T: GcRef>(&mut self, target: Ref) -> Rooted<T> {
        let depth = self.heap.roots.scoped.len();
        self.heap.roots.scoped.push(target);
        let table = &mut self.state_mut().roots;
        let serial = table.next_serial();
        table.scoped.resize(depth, Serial::default());
        table.scoped.push(serial);
        let depth = Some(depth.try_into().expect("a store holds fewer than 2^32 roots"));
        Rooted(T::new(Root(self.handle(Place { depth, serial })), Checked(())))
    }

    pub(in crate::api) fn root_nullable<T: GcRef>(&mut self, target: Ref) -> Option<Rooted<T>> {
        (!target.is_null()).then(|| self.root(target))
    }

    /// Roots a reference of kind `T`, other than null, for as long as the result exists.
    pub(in crate::api) fn own<T: GcRef>(&mut self, target: Ref) -> OwnedRooted<T> {
        let cell = self.heap.roots.own(target);
        let table = &mut self.state_mut().roots;
        if table.owned.len() == table.owned.capacity() {
            table.owned.retain(|_, cell| cell.strong_count() > 0);
            table.owned.reserve(table.owned.len());
        }
        let serial = table.next_serial();
        table.owned.insert(serial, Arc::downgrade(&cell));
        OwnedRooted { target: T::new(Root(self.handle(Place { depth: None, serial })), Checked(())), cell }
    }
}

/// A reference that keeps its object alive until the end of the scope in which it was made.
///
/// That scope is the innermost [`RootScope`] or host function, or else the life of the store. Using the reference
/// afterwards is an error. To keep it longer, make an [`OwnedRooted`].
#[derive(Clone, Copy, Debug)]
pub struct Rooted<T: GcRef>(T);

impl<T: GcRef> Rooted<T> {
    /// A reference to the same object that lasts until it is dropped.
    ///
    /// # Errors
    /// If this one is from another store, or its scope has ended. The same goes for every method of a reference.
    pub fn to_owned_rooted(&self, mut store: impl AsContextMut) -> Result<OwnedRooted<T>> {
        let core = store.as_context_mut().core();
        Ok(core.own(self.get(core)?))
    }

    /// Whether two references are copies of one root. Different roots may still hold the same object.
    pub fn rooted_eq(a: Self, b: Self) -> bool {
        a.0.root() == b.0.root()
    }

    /// Whether two references, scoped or owned, are to the same object.
    pub fn ref_eq(store: impl AsContext, a: &impl Deref<Target = T>, b: &impl Deref<Target = T>) -> Result<bool> {
        let core = store.as_context().core();
        Ok(a.root().get(core)? == b.root().get(core)?)
    }

    #[inline]
    pub(in crate::api) fn get(&self, core: &Core) -> Result<Ref> {
        self.0.root().get(core)
    }

    /// The same root as another kind, which the object must be.
    pub(super) fn cast<U: GcRef>(self) -> Rooted<U> {
        Rooted(U::new(self.0.root(), Checked(())))
    }

    /// A scoped reference of kind `T`, which the object must be, that lasts as long as `root`.
    pub(super) fn alias(root: Root) -> Self {
        Self(T::new(root, Checked(())))
    }
}

impl<T: GcRef> Deref for Rooted<T> {
    type Target = T;

    fn deref(&self) -> &T {
        &self.0
    }
}

/// A reference that keeps its object alive until it and its clones have been dropped.
///
/// One that is kept inside the data of an [`ExternRef`](crate::ExternRef) can form a cycle, which lasts as long as the
/// store.
#[derive(Clone, Debug)]
pub struct OwnedRooted<T: GcRef> {
    target: T,
    cell: Arc<AtomicU32>,
}

impl<T: GcRef> OwnedRooted<T> {
    /// A reference to the same object in the innermost scope.
    ///
    /// # Panics
    /// If it belongs to another store.
    pub fn to_rooted(&self, mut store: impl AsContextMut) -> Rooted<T> {
        let core = store.as_context_mut().core();
        core.expect(self.target.root().0);
        core.root(Ref(self.cell.load(Relaxed)))
    }

    /// See [`Rooted::ref_eq`].
    pub fn ref_eq(store: impl AsContext, a: &impl Deref<Target = T>, b: &impl Deref<Target = T>) -> Result<bool> {
        Rooted::ref_eq(store, a, b)
    }

    #[inline]
    pub(in crate::api) fn get(&self, core: &Core) -> Result<Ref> {
        core.open(self.target.root().0).map(|_| Ref(self.cell.load(Relaxed)))
    }

    /// See [`Rooted::cast`].
    pub(super) fn cast<U: GcRef>(self) -> OwnedRooted<U> {
        OwnedRooted { target: U::new(self.target.root(), Checked(())), cell: self.cell }
    }
}

impl<T: GcRef> Deref for OwnedRooted<T> {
    type Target = T;

    fn deref(&self) -> &T {
        &self.target
    }
}

/// Stands in for a store, and on being dropped releases every [`Rooted`] that was made through it.
///
/// A host that makes references in a loop needs one, or they all stay alive with the store.
///
/// ```
/// # use mimeo::*;
/// # let mut store = Store::<()>::default();
/// let mut scope = RootScope::new(&mut store);
/// let name = ExternRef::new(&mut scope, "brief")?;
/// assert!(name.data(&scope).is_ok());
/// drop(scope);
/// assert!(name.data(&store).is_err());
/// # Result::<()>::Ok(())
/// ```
pub struct RootScope<C: AsContextMut> {
    store: C,
    scope: Stored<Scope>,
}

impl<C: AsContextMut> RootScope<C> {
    /// Begins a scope.
    pub fn new(store: C) -> Self {
        let core = store.as_context().core();
        Self { scope: core.handle(core.open_scope()), store }
    }
}

impl<C: AsContextMut> Drop for RootScope<C> {
    fn drop(&mut self) {
        let core = self.store.as_context_mut().core();
        if let Some(&scope) = core.find(&self.scope) {
            core.close_scope(scope);
        }
    }
}

impl<C: AsContextMut> AsContext for RootScope<C> {
    type Data = C::Data;

    fn as_context(&self) -> StoreContext<'_, C::Data> {
        self.store.as_context()
    }
}

impl<C: AsContextMut> AsContextMut for RootScope<C> {
    fn as_context_mut(&mut self) -> StoreContextMut<'_, C::Data> {
        self.store.as_context_mut()
    }
}

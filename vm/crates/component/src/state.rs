//! What a store keeps for its components.

use std::collections::BTreeSet;
use std::num::NonZeroU64;
use std::sync::Arc;

use anyhow::{Context, Error, Result, ensure};
use cranelift_entity::{PrimaryMap, entity_impl};
use mimeo_core::internals::{self, AnyStore};
use mimeo_core::{AsContextMut, StoreContext, Trap};
use slotmap::{SlotMap, new_key_type};

use crate::call::Lifted;
use crate::handles::{Handle, HostHandle};
use crate::root::Root;
use crate::table::Table;
use crate::tasks::{AsyncCall, Concurrency, ThreadId};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct RootIndex(u32);
entity_impl!(RootIndex);

/// An instance of a component, outermost or nested.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct InstanceIndex(u32);
entity_impl!(InstanceIndex);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct FuncIndex(u32);
entity_impl!(FuncIndex);

new_key_type! {
    pub struct TaskId;
    pub struct HostKey;
}

#[derive(Default)]
pub struct State {
    pub roots: PrimaryMap<RootIndex, Root>,
    pub instances: PrimaryMap<InstanceIndex, InstanceState>,
    pub funcs: PrimaryMap<FuncIndex, Arc<Lifted>>,
    pub host_handles: SlotMap<HostKey, HostHandle>,
    /// The places in all the instances' tables of handles.
    pub handle_slots: usize,
    /// The borrows that guests have passed to calls which are not over. One handle may be passed any number of times.
    pub loans: usize,
    pub tasks: SlotMap<TaskId, Task>,
    pub current: Current,
    pub concurrency: Concurrency,
}

/// What belongs to the guest code that is running. Whoever lets other code run keeps a copy, and puts it back.
#[derive(Clone, Copy, Default)]
pub struct Current {
    pub task: TaskId,
    pub thread: Option<ThreadId>,
    /// What `context.get` gives.
    pub context: [u64; 2],
}

/// One call of a lifted function.
pub struct Task {
    pub instance: InstanceIndex,
    /// The borrowed handles that it has been given and has not dropped.
    pub borrows: u32,
    pub threads: BTreeSet<ThreadId>,
    /// Absent if it runs on its caller's stack.
    pub call: Option<Box<AsyncCall>>,
}

impl Task {
    #[inline]
    pub fn new(instance: InstanceIndex) -> Self {
        Self { instance, borrows: 0, threads: BTreeSet::new(), call: None }
    }
}

pub struct InstanceState {
    parent: Option<InstanceIndex>,
    /// False while it runs, and for good once it has failed.
    may_enter: bool,
    /// False while it allocates for a value that is coming in, or cleans up after one that has gone out.
    pub may_leave: bool,
    pub handles: Table<Handle>,
    pub threads: Table<ThreadId>,
    pub backpressure: u16,
    pub waiting_to_enter: u32,
    /// The thread that has it to itself, but for the functions that are not `async`.
    pub exclusive: Option<ThreadId>,
}

impl InstanceState {
    pub fn new(parent: Option<InstanceIndex>) -> Self {
        Self {
            parent,
            may_enter: true,
            may_leave: true,
            handles: Table::default(),
            threads: Table::default(),
            backpressure: 0,
            waiting_to_enter: 0,
            exclusive: None,
        }
    }
}

#[inline]
pub fn state<'a>(store: &'a mut AnyStore<'_>) -> &'a mut State {
    internals::extension_mut(store.as_context_mut())
}

/// For work that a guest can make long, and in which none of its code runs that would notice a timeout.
pub fn check_not_stopped(store: &AnyStore<'_>) -> Result<()> {
    store.interruption().map_or(Ok(()), |interruption| interruption.check())
}

/// The error for a rule of the canonical ABI that has no trap of its own.
#[cold]
pub fn violation(cause: impl ToString) -> Error {
    Error::msg(cause.to_string()).context(Trap::CanonicalAbi)
}

impl State {
    /// An instance, and then those around it.
    #[inline]
    pub fn lineage(&self, instance: InstanceIndex) -> impl Iterator<Item = InstanceIndex> {
        std::iter::successors(Some(instance), |&instance| self.instances[instance].parent)
    }

    /// The next instance that a call from `caller` enters, counting from the inside.
    #[inline]
    fn entered(&self, instance: Option<InstanceIndex>, caller: Option<InstanceIndex>) -> Option<InstanceIndex> {
        instance.filter(|&instance| caller.is_none_or(|caller| self.lineage(caller).all(|it| it != instance)))
    }

    #[inline]
    pub fn may_enter(&self, instance: InstanceIndex, caller: Option<InstanceIndex>) -> bool {
        let mut entered = self.lineage(instance).map_while(|it| self.entered(Some(it), caller));
        entered.all(|instance| self.instances[instance].may_enter)
    }

    /// `caller` is absent for the host.
    #[inline]
    pub fn enter(&mut self, instance: InstanceIndex, caller: Option<InstanceIndex>) -> Result<()> {
        ensure!(self.may_enter(instance, caller), Trap::CannotEnterComponent);
        self.set_may_enter(instance, caller, false);
        Ok(())
    }

    #[inline]
    pub fn leave(&mut self, instance: InstanceIndex, caller: Option<InstanceIndex>) {
        self.set_may_enter(instance, caller, true);
    }

    #[inline]
    fn set_may_enter(&mut self, instance: InstanceIndex, caller: Option<InstanceIndex>, may_enter: bool) {
        let mut next = Some(instance);
        while let Some(instance) = self.entered(next, caller) {
            self.instances[instance].may_enter = may_enter;
            next = self.instances[instance].parent;
        }
    }

    #[inline]
    pub fn check_may_leave(&self, instance: InstanceIndex) -> Result<()> {
        ensure!(self.instances[instance].may_leave, Trap::CannotLeaveComponent);
        Ok(())
    }
}

/// An index that means something only in one store.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Stored<I> {
    store: u64,
    index: I,
}

macro_rules! raw_handles {
    ($($handle:ident $index:ident,)*) => {$(
        #[allow(unsafe_code)]
        impl internals::RawHandle for crate::$handle {
            fn into_parts(self) -> (NonZeroU64, u32) {
                (NonZeroU64::new(self.0.store).expect("stores are numbered from 1"), self.0.index.0)
            }

            unsafe fn from_parts(store: NonZeroU64, index: u32) -> Self {
                Self(Stored { store: store.get(), index: $index(index) })
            }
        }
    )*};
}
raw_handles! { Func FuncIndex, Instance RootIndex, }

impl<I: Copy> Stored<I> {
    pub fn new<T>(store: StoreContext<'_, T>, index: I) -> Self {
        Self { store: internals::store_id(store), index }
    }

    #[inline]
    pub fn open<T>(self, store: StoreContext<'_, T>) -> Result<(&State, I)> {
        let state = internals::extension(store).filter(|_| self.store == internals::store_id(store));
        Ok((state.context("an object was used with a store that it does not belong to")?, self.index))
    }

    /// Like [`Stored::open`], for a method that cannot return an error.
    #[track_caller]
    pub fn expect<T>(self, store: StoreContext<'_, T>) -> (&State, I) {
        match self.open(store) {
            Ok(found) => found,
            Err(error) => panic!("{error}"),
        }
    }
}

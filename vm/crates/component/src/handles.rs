//! The tables through which instances and the host hold resources, and instances what they wait for.

use anyhow::{Error, Result, ensure};

use crate::ResourceType;
use crate::state::{HostKey, InstanceIndex, RootIndex, State, TaskId, violation};
use crate::table::Table;
use crate::tasks::{SetId, WaitableId};
use crate::ty::ResourceIndex;

/// For all the instances of a store together, and for its host.
pub const MOST_HANDLES: usize = 1_000_000;

pub enum Handle {
    Resource(ResourceHandle),
    Waitable(WaitableId),
    Set(SetId),
}

impl Handle {
    pub fn description(&self) -> &'static str {
        match self {
            Self::Resource(handle) => handle.ty.description(),
            Self::Waitable(_) => "waitable",
            Self::Set(_) => "waitable set",
        }
    }
}

#[derive(Clone, Copy)]
pub struct ResourceHandle {
    pub ty: ResourceType,
    pub rep: u32,
    /// The task that must drop it, unless it is owned.
    pub borrower: Option<TaskId>,
    /// How many calls it is lent to.
    pub lends: u32,
}

pub struct HostHandle {
    pub rep: u32,
    pub lends: u32,
    /// Leads to its destructor.
    pub origin: Option<(RootIndex, ResourceIndex)>,
}

/// What must be undone at the end of a call.
pub enum Loan {
    FromGuest(InstanceIndex, u32),
    FromHost(HostKey),
    /// The host has been given this handle for the call.
    ToHost(HostKey),
}

impl Table<Handle> {
    #[inline]
    pub fn handle(&mut self, index: u32) -> Result<&mut Handle> {
        self.get(index).ok_or_else(|| unknown(index))
    }

    #[inline]
    pub fn resource(&mut self, index: u32, ty: ResourceType) -> Result<&mut ResourceHandle> {
        let found = self.handle(index)?;
        let description = found.description();
        match found {
            Handle::Resource(handle) if handle.ty == ty => Ok(handle),
            _ => Err(wrong_type(index, ty.description(), description)),
        }
    }
}

#[cold]
fn unknown(index: u32) -> Error {
    violation(format_args!("unknown handle index {index}"))
}

#[cold]
pub fn wrong_type(index: u32, expected: &str, found: &str) -> Error {
    let different = if found == expected { "a different " } else { "" };
    violation(format_args!(
        "handle index {index} used with the wrong type, expected {expected} but found {different}{found}"
    ))
}

pub fn too_many() -> Error {
    violation(format_args!("the store has more handles than the limit of {MOST_HANDLES}"))
}

#[cold]
pub fn too_many_loans() -> Error {
    violation(format_args!("the store's calls borrow more handles than the limit of {MOST_HANDLES}"))
}

impl State {
    #[inline]
    pub fn add_handle(&mut self, instance: InstanceIndex, handle: Handle) -> Result<u32> {
        let handles = &mut self.instances[instance].handles;
        if handles.is_full() {
            ensure!(self.handle_slots < MOST_HANDLES, too_many());
            self.handle_slots += 1;
        }
        Ok(handles.add(handle))
    }

    /// Gives an instance a resource: to own, or else for the length of a task.
    #[inline]
    pub fn give(
        &mut self,
        instance: InstanceIndex,
        ty: ResourceType,
        rep: u32,
        borrower: Option<TaskId>,
    ) -> Result<u32> {
        if let Some(task) = borrower {
            if ty.is_defined_by(instance) {
                return Ok(rep);
            }
            self.tasks[task].borrows += 1;
        }
        self.add_handle(instance, Handle::Resource(ResourceHandle { ty, rep, borrower, lends: 0 }))
    }

    /// Removes a handle, owned or borrowed, that is not lent out.
    #[inline]
    pub fn take(&mut self, instance: InstanceIndex, ty: ResourceType, index: u32) -> Result<ResourceHandle> {
        let handles = &mut self.instances[instance].handles;
        let handle = *handles.resource(index, ty)?;
        ensure!(handle.lends == 0, violation("cannot remove owned resource while borrowed"));
        handles.remove(index);
        // A task that has failed is gone.
        if let Some(task) = handle.borrower.and_then(|task| self.tasks.get_mut(task)) {
            task.borrows -= 1;
        }
        Ok(handle)
    }

    pub fn add_host_handle(&mut self, handle: HostHandle) -> Result<HostKey> {
        ensure!(self.host_handles.len() < MOST_HANDLES, too_many());
        Ok(self.host_handles.insert(handle))
    }

    pub fn host_handle(&mut self, key: HostKey) -> Result<&mut HostHandle> {
        let gone = || Error::msg("unknown handle: the resource has been dropped or given away, or its loan has ended");
        self.host_handles.get_mut(key).ok_or_else(gone)
    }

    pub fn take_host_handle(&mut self, key: HostKey) -> Result<HostHandle> {
        ensure!(self.host_handle(key)?.lends == 0, "cannot remove owned resource while borrowed");
        Ok(self.host_handles.remove(key).expect("it has just been found"))
    }

    pub fn end_loans(&mut self, loans: impl IntoIterator<Item = Loan>) {
        for loan in loans {
            match loan {
                Loan::FromGuest(instance, index) => {
                    self.loans -= 1;
                    if let Some(Handle::Resource(handle)) = self.instances[instance].handles.get(index) {
                        handle.lends -= 1;
                    }
                }
                Loan::FromHost(key) => self.host_handles.get_mut(key).into_iter().for_each(|handle| handle.lends -= 1),
                Loan::ToHost(key) => drop(self.host_handles.remove(key)),
            }
        }
    }

    /// A task may not return before it has dropped all that it has borrowed.
    #[inline]
    pub fn check_no_borrows(&self, task: TaskId) -> Result<()> {
        ensure!(self.tasks[task].borrows == 0, violation("borrow handles still remain at the end of the call"));
        Ok(())
    }
}

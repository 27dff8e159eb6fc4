//! What a snapshot keeps of components beside their core instances: the handles that each instance holds.
//!
//! These types are part of the stored form, so a change to them needs a new version of that.

use anyhow::{Context, Result, bail, ensure};
use mimeo_core::internals::{Extension, LoadObject, SaveObject};
use serde::{Deserialize, Serialize};

use crate::ResourceType;
use crate::handles::{Handle, MOST_HANDLES, ResourceHandle, too_many};
use crate::state::{InstanceIndex, State};
use crate::table::Table;

/// One of the host's resources that a component owns, as the hooks of a [`Snapshot`](mimeo_core::Snapshot) see it.
///
/// The hook that saves is given one, and the hook that loads must give one of the same type.
#[derive(Clone, Copy, Debug)]
pub struct HeldResource {
    /// Its type.
    pub ty: ResourceType,
    /// The host's number for it.
    pub rep: u32,
}

#[derive(Serialize, Deserialize)]
struct SavedInstance {
    backpressure: u16,
    /// From handle 1 on, each with the position of its type among those of the outermost instance.
    handles: Vec<Option<(u32, SavedResource)>>,
    /// The handles that are free. The last is given out first.
    free: Vec<u32>,
}

#[derive(Serialize, Deserialize)]
enum SavedResource {
    Guest(u32),
    Host(Vec<u8>),
}

/// Whether what a snapshot has saved of components differs from the state of new instances.
pub fn holds_handles(saved: &[u8]) -> bool {
    let is_fresh = |it: &SavedInstance| it.backpressure == 0 && it.handles.iter().all(Option::is_none);
    !postcard::from_bytes::<Vec<SavedInstance>>(saved).is_ok_and(|instances| instances.iter().all(is_fresh))
}

impl Extension for State {
    fn save(&self, save_object: &mut SaveObject<'_>) -> Result<Vec<u8>> {
        ensure!(self.tasks.is_empty(), "a task of a component has not ended");
        let instances = self.instances.keys().map(|index| self.save_instance(index, save_object));
        Ok(postcard::to_allocvec(&instances.collect::<Result<Vec<_>>>()?)?)
    }

    fn restore(&mut self, saved: &[u8], load_object: &mut LoadObject<'_>) -> Result<()> {
        let saved: Vec<SavedInstance> = postcard::from_bytes(saved).context("its components cannot be decoded")?;
        ensure!(saved.len() == self.instances.len(), "it was taken of other components");
        ensure!(self.tasks.is_empty() && self.handle_slots == 0, "a component has been called before it was restored");
        self.instances.keys().zip(saved).try_for_each(|(index, saved)| self.restore_instance(index, saved, load_object))
    }
}

impl State {
    fn resource_types(&self, instance: InstanceIndex) -> &[ResourceType] {
        let root = self.roots.values().rev().find(|root| root.holds_or_precedes(instance));
        &root.expect("each instance has a root").resources
    }

    fn save_instance(&self, index: InstanceIndex, save_object: &mut SaveObject<'_>) -> Result<SavedInstance> {
        ensure!(self.may_enter(index, None), "an instance of a component has failed");
        let (instance, types) = (&self.instances[index], self.resource_types(index));
        let mut save = |handle: &Handle| {
            let &Handle::Resource(ResourceHandle { ty, rep, .. }) = handle else {
                bail!("a component holds a {}, which cannot be saved", handle.description())
            };
            let position = types.iter().position(|&known| known == ty).context("a resource has an unknown type")?;
            let resource = match ty.is_of_the_host() {
                true => {
                    SavedResource::Host(save_object(&HeldResource { ty, rep }).context("in a component's resource")?)
                }
                false => SavedResource::Guest(rep),
            };
            Ok((position as u32, resource))
        };
        let (slots, free) = instance.handles.parts();
        let handles = slots.iter().map(|slot| slot.as_ref().map(&mut save).transpose()).collect::<Result<_>>()?;
        Ok(SavedInstance { backpressure: instance.backpressure, handles, free: free.to_vec() })
    }

    fn restore_instance(
        &mut self,
        index: InstanceIndex,
        saved: SavedInstance,
        load: &mut LoadObject<'_>,
    ) -> Result<()> {
        const MISFIT: &str = "a component's resource is not of its type";
        self.handle_slots += saved.handles.len();
        ensure!(self.handle_slots <= MOST_HANDLES, too_many());
        let types = self.resource_types(index);
        let mut restore = |(position, resource): (u32, SavedResource)| {
            let ty = *types.get(position as usize).context(MISFIT)?;
            let rep = match (resource, ty.is_of_the_host()) {
                (SavedResource::Guest(rep), false) => rep,
                (SavedResource::Host(bytes), true) => {
                    load(&bytes)?.downcast_ref::<HeldResource>().filter(|held| held.ty == ty).context(MISFIT)?.rep
                }
                _ => bail!(MISFIT),
            };
            Ok(Handle::Resource(ResourceHandle { ty, rep, borrower: None, lends: 0 }))
        };
        let slots = saved.handles.into_iter().map(|slot| slot.map(&mut restore).transpose()).collect::<Result<_>>()?;
        let instance = &mut self.instances[index];
        instance.handles =
            Table::from_parts(slots, saved.free).context("a component's free handles are listed wrongly")?;
        instance.backpressure = saved.backpressure;
        Ok(())
    }
}

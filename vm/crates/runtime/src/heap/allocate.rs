//! Finds room for objects, collecting when there is none.
//!
//! Any function here may move every object, so callers read their references only afterwards. New objects are not
//! zeroed: callers write every field before anything else allocates.

use std::sync::atomic::Ordering::Relaxed;

use anyhow::Context;
use mimeo_module::DefinedType;
use mimeo_module::object_layout::*;

use super::ExternData;
use super::spaces::Spaces;
use crate::context::ContextOffset;
use crate::{Cause, Ref, Store, TagId, Trap};

impl Store {
    /// Room for an object of `size` bytes, a multiple of [`OBJECT_ALIGNMENT`].
    #[inline]
    pub fn allocate(&mut self, size: u64) -> Result<Ref, Cause> {
        self.allocate_without_collecting(size).map_or_else(|| self.make_room(size).map(|()| self.take_room(size)), Ok)
    }

    #[inline(always)]
    pub(crate) fn allocate_without_collecting(&mut self, size: u64) -> Option<Ref> {
        let end = u64::from(self.context.heap_next.load(Relaxed)) + size;
        (end <= self.context.heap_limit.load(Relaxed).into()).then(|| self.take_room(size))
    }

    #[inline(always)]
    fn take_room(&mut self, size: u64) -> Ref {
        let object = self.context.heap_next.load(Relaxed);
        self.context.heap_next.store(object + size as u32, Relaxed);
        Ref(object)
    }

    /// A struct of a registered type, with only its header written.
    #[inline]
    pub fn new_object(&mut self, ty: &DefinedType) -> Result<Ref, Cause> {
        let object = self.allocate(ty.layout().size.into())?;
        self.heap.set_word(object, 0, Header::of(ty).0);
        Ok(object)
    }

    /// An exception with only its header and tag written. The layout of the tag's type places the payload.
    pub fn new_exception(&mut self, tag: TagId) -> Result<Ref, Cause> {
        let exception = self.new_object(&self.tags[tag].clone())?;
        self.heap.set_word(exception, EXCEPTION_TAG_OFFSET, tag.0);
        Ok(exception)
    }

    /// An array of a registered type, with only its header and length written. Charges no fuel.
    pub fn new_array(&mut self, ty: &DefinedType, length: u32) -> Result<Ref, Cause> {
        let array = self.allocate(array_size(ty.element().storage, length))?;
        self.heap.set_word(array, 0, Header::of(ty).0);
        self.heap.set_word(array, ARRAY_LENGTH_OFFSET, length);
        Ok(array)
    }

    /// An external object. Its `data` is taken once there is room, and dropped once the object is unreachable.
    pub fn new_extern(&mut self, data: impl FnOnce() -> ExternData) -> Result<Ref, Cause> {
        self.heap.finish_collection();
        let object = self.allocate(OBJECT_ALIGNMENT.into())?;
        self.heap.make_extern(object, data());
        Ok(object)
    }

    /// Collects now, whether or not the store has been interrupted.
    pub fn collect_garbage(&mut self) {
        if self.heap.sizing.capacity > 0 {
            self.heap.finish_collection();
            self.heap.collections += 1;
            self.begin_minor_collection();
            self.heap.finish_collection();
            self.begin_major_collection();
            self.heap.finish_collection();
            self.heap.sizing.was_nearly_full = false;
            self.publish_limit(0);
        }
    }

    /// Fixes the heap's address.
    pub(crate) fn reserve_heap(&mut self) -> anyhow::Result<()> {
        if self.heap.spaces.is_none() {
            let spaces = Spaces::new(self.settings.max_heap, self.settings.huge_page_policy())
                .context("cannot reserve the managed heap")?;
            self.context.cards.store(self.heap.cards.cover(0, 0)?, Relaxed);
            self.context.heap_next.store(spaces.start(), Relaxed);
            for instance in self.instances.values_mut() {
                instance.context.write(ContextOffset::HEAP_BASE, spaces.base());
            }
            self.heap.spaces = Some(spaces);
        }
        Ok(())
    }

    #[cold]
    fn make_room(&mut self, size: u64) -> Result<(), Cause> {
        self.reserve_heap()?;
        self.heap.finish_collection();
        if size > self.largest_capacity() {
            return Err(Trap::AllocationTooLarge.into());
        }
        let has_collected = self.begin_minor_collection();
        if has_collected {
            self.heap.collections += 1;
            self.heap.continue_collection()?;
        }
        let (capacity, mut outcome) = (self.heap.sizing.capacity, Ok(()));
        // A collection that an interrupt had suspended may have made room too.
        if self.used_bytes() + size > capacity || self.settings.gc_stress || self.heap.sizing.is_major_overdue() {
            if capacity > 0 {
                self.heap.collections += u64::from(!has_collected);
                self.begin_major_collection();
                self.heap.continue_collection()?;
            }
            let live = self.used_bytes();
            outcome = self.fit_heap(live, size);
        }
        self.publish_limit(size);
        outcome
    }

    /// Lets generated code allocate, next an object of `size` bytes: in a nursery if one pays, or else after the old objects.
    fn publish_limit(&mut self, size: u64) {
        let (next, is_stressed, old) =
            (self.context.heap_next.load(Relaxed), self.settings.gc_stress, self.used_bytes());
        let mut end = self.spaces().start() + self.heap.sizing.capacity as u32;
        let nursery = if is_stressed { Some(size) } else { self.heap.sizing.nursery(old) };
        // Whatever survives in it must fit after the old objects.
        if let Some(nursery) = nursery.filter(|&nursery| size <= nursery && old + nursery <= self.heap.sizing.capacity)
            && next == self.heap.copies_end
        {
            let start = self.spaces().other_start();
            self.heap.old_end = Some(next);
            self.context.heap_next.store(start, Relaxed);
            end = start + nursery as u32;
        }
        self.context.heap_limit.store(if is_stressed { 0 } else { end }, Relaxed);
    }

    /// While no nursery is open.
    fn used_bytes(&mut self) -> u64 {
        (self.context.heap_next.load(Relaxed) - self.spaces().start()).into()
    }

    pub(super) fn spaces(&mut self) -> &mut Spaces {
        self.heap.spaces.as_mut().expect("the heap has been reserved")
    }
}

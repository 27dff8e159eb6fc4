//! Finds room for objects, collecting and resizing the heap as needed.
//!
//! Any function here may move every object, so callers read their references only afterwards. New objects are not
//! zeroed: callers write every field before anything else allocates.

use std::sync::atomic::Ordering::Relaxed;

use anyhow::Context;

use super::ExternData;
use super::spaces::Spaces;
use crate::module::DefinedType;
use crate::module::object_layout::*;
use crate::runtime::context::ContextOffset;
use crate::runtime::{Cause, Ref, Store, TagId, Trap};

/// The first capacity, small enough for thousands of stores that throw now and then.
const FIRST_CAPACITY: u64 = 64 << 10;
/// A heap that fills up grows to this size whatever survives, so that collections stay rare.
const COMFORTABLE_CAPACITY: u64 = 4 << 20;
/// After a collection, the capacity is at least this many times what survived.
const HEADROOM: u64 = 3;

impl Store {
    /// Room for an object of `size` bytes, a multiple of [`OBJECT_ALIGNMENT`].
    #[inline]
    pub fn allocate(&mut self, size: u64) -> Result<Ref, Cause> {
        if u64::from(self.context.heap_next.load(Relaxed)) + size > self.context.heap_limit.load(Relaxed).into() {
            self.make_room(size)?;
        }
        let object = self.context.heap_next.load(Relaxed);
        self.context.heap_next.store(object + size as u32, Relaxed);
        Ok(Ref(object))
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

    /// An external object. The collector drops `data` once the object is unreachable.
    pub fn new_extern(&mut self, data: ExternData) -> Result<Ref, Cause> {
        self.heap.finish_collection();
        let object = self.allocate(OBJECT_ALIGNMENT.into())?;
        self.heap.set_word(object, 0, Header::EXTERN.0);
        self.heap.set_word(object, EXTERN_DATA_OFFSET, self.heap.externs.len() as u32);
        self.heap.externs.push((object, data));
        Ok(object)
    }

    /// Collects now, whether or not the store has been interrupted.
    pub fn collect_garbage(&mut self) {
        if self.heap.spaces.is_some() {
            self.begin_collection();
            self.heap.finish_collection();
            self.publish_limit();
        }
    }

    /// Fixes the heap's address.
    pub(in crate::runtime) fn reserve_heap(&mut self) -> anyhow::Result<()> {
        if self.heap.spaces.is_none() {
            let spaces = Spaces::new(self.settings.max_heap).context("cannot reserve the managed heap")?;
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
        let largest = self.largest_capacity();
        if size > largest {
            return Err(Trap::AllocationTooLarge.into());
        }
        let capacity = u64::from(self.spaces().capacity());
        if capacity > 0 {
            self.begin_collection();
            self.heap.continue_collection()?;
        }
        let needed = u64::from(self.context.heap_next.load(Relaxed) - self.spaces().start()) + size;
        let floor = match capacity {
            _ if self.settings.gc_stress => FIRST_CAPACITY,
            _ => (capacity * 4).clamp(FIRST_CAPACITY, COMFORTABLE_CAPACITY),
        };
        let wanted = ((needed - size) * HEADROOM + size).max(floor).min(largest);
        if needed <= largest && (wanted > capacity || wanted < capacity / 4) {
            // A limiter, or the system, may grant a smaller heap than the one that would be fastest.
            for request in [wanted, needed.midpoint(wanted), needed] {
                if (request < wanted && request <= capacity) || self.resize_heap(capacity, request)? {
                    break;
                }
            }
        }
        let capacity = self.publish_limit();
        if needed > capacity { Err(Trap::AllocationTooLarge.into()) } else { Ok(()) }
    }

    fn resize_heap(&mut self, current: u64, wanted: u64) -> anyhow::Result<bool> {
        let maximum = self.settings.max_heap;
        if wanted > current
            && let Some(limiter) = self.limiter()
            && !limiter.memory_growing(current as usize, wanted as usize, Some(maximum))?
        {
            return Ok(false);
        }
        Ok(self.spaces().resize(wanted as u32).is_ok())
    }

    /// Lets generated code allocate in the current half, and gives the bytes that may be used there.
    fn publish_limit(&mut self) -> u64 {
        let capacity = self.largest_capacity().min(self.spaces().capacity().into());
        let limit = if self.settings.gc_stress { 0 } else { self.spaces().start() + capacity as u32 };
        self.context.heap_limit.store(limit, Relaxed);
        capacity
    }

    fn largest_capacity(&mut self) -> u64 {
        (self.settings.max_heap as u64).min(self.spaces().half_size.into())
    }

    fn spaces(&mut self) -> &mut Spaces {
        self.heap.spaces.as_mut().expect("the heap has been reserved")
    }
}

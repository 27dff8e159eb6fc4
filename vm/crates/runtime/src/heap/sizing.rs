//! Decides how large the heap is, so that an allocation costs a constant however much each collection has to visit.
//!
//! A collection's work is counted in bytes: those that survive, and an equivalent for the roots. The heap then gets
//! room for twice that. Where a limit leaves it only a small fraction, it is as good as full, and allocating traps.
//! A nursery is a part of that room, so it changes nothing about when a heap is full.

use std::io;
use std::sync::atomic::Ordering::Relaxed;

use anyhow::Error;
use mimeo_module::object_layout::OBJECT_ALIGNMENT;

use crate::{Cause, Store, Trap};

/// The first capacity, small enough for thousands of stores that throw now and then.
const FIRST_CAPACITY: u64 = 64 << 10;
/// A heap that fills up grows to this size whatever survives, so that collections stay rare.
const COMFORTABLE_CAPACITY: u64 = 4 << 20;
/// Fewer old objects than this are so quick to copy that the heap has no nursery.
const FEW_OLD_BYTES: u64 = 256 << 10;
/// The nursery is as small as this where it can be, so that it stays in the processor's caches.
const SMALLEST_NURSERY: u64 = 4 << 20;
/// It grows with the old objects, any of which may be on a marked card.
const MOST_OLD_PER_YOUNG: u64 = 16;
/// Old garbage is freed once this many times the capacity has passed through the nursery, even if there is room.
const MOST_TURNOVER: u64 = 64;
/// The free bytes that are wanted after a collection, for each byte of its work.
const FREE_PER_WORK: u64 = 2;
/// A heap is nearly full with less than one free byte for this many that have survived...
const MOST_LIVE_PER_FREE: u64 = 16;
/// ...or for this much work on roots. No limit on the heap covers those, so they are given more leeway.
const MOST_ROOT_WORK_PER_FREE: u64 = 64;
/// A large heap grows only if the system would grant each half this much more, which is left to the host.
const HOST_ROOM: u64 = 2 << 20;

#[derive(Default)]
pub(super) struct Sizing {
    /// The bytes that objects may take.
    pub capacity: u64,
    /// The work that the roots of the last collection took.
    pub root_work: u64,
    /// The bytes that have been allocated in the nursery since the last major collection.
    pub nursery_turnover: u64,
    /// Whether the last collection left the heap nearly full.
    pub was_nearly_full: bool,
    /// The largest capacity so far. A limiter is never told of shrinking, so it is asked only about more than this.
    granted: u64,
}

impl Sizing {
    /// The size of the nursery that pays beside `old` bytes of objects.
    pub fn nursery(&self, old: u64) -> Option<u64> {
        (old >= FEW_OLD_BYTES)
            .then(|| SMALLEST_NURSERY.max(old / MOST_OLD_PER_YOUNG).max(FREE_PER_WORK * self.root_work))
    }

    pub fn is_major_overdue(&self) -> bool {
        self.nursery_turnover > MOST_TURNOVER * self.capacity
    }

    /// The part of the capacity that is not there just to make up for the roots.
    pub fn capacity_for_objects(&self) -> u64 {
        self.capacity.saturating_sub(FREE_PER_WORK * self.root_work)
    }
}

/// Why the heap has not grown. It has the limiter's error, if that gave one.
struct Refusal(Option<Error>);

impl Store {
    /// Resizes the heap after a collection that has left `live` bytes, for an object of `size` bytes and those after it.
    ///
    /// A limiter's error counts only if the heap is full, as most of what it is asked for is not needed.
    pub(super) fn fit_heap(&mut self, live: u64, size: u64) -> Result<(), Cause> {
        let Sizing { capacity, root_work, .. } = self.heap.sizing;
        let (needed, largest, is_stressed) = (live + size, self.largest_capacity(), self.settings.gc_stress);
        let floor = if is_stressed { 0 } else { (capacity * 4).min(COMFORTABLE_CAPACITY) };
        let nursery = if live < FEW_OLD_BYTES || is_stressed { 0 } else { SMALLEST_NURSERY };
        let wanted = (needed + FREE_PER_WORK * (live + root_work) + nursery).max(floor);
        let wanted = wanted.next_multiple_of(FIRST_CAPACITY).min(largest);
        let mut growth = Ok(());
        if needed <= largest && wanted > capacity {
            growth = self.grow_heap(needed, wanted);
        } else if wanted < capacity / 4 {
            self.settle_capacity(wanted);
        }

        let sizing = &mut self.heap.sizing;
        let free = sizing.capacity - live;
        let is_nearly_full = !is_stressed && free < live / MOST_LIVE_PER_FREE + root_work / MOST_ROOT_WORK_PER_FREE;
        // The first time, the program may use what is left: it may be about to end, or to let go of its objects.
        let is_thrashing = std::mem::replace(&mut sizing.was_nearly_full, is_nearly_full) && is_nearly_full;
        match growth {
            _ if size <= free && !is_thrashing => Ok(()),
            Err(Refusal(Some(error))) => Err(error.into()),
            _ => Err(Trap::AllocationTooLarge.into()),
        }
    }

    /// The capacity that neither the settings nor the address space let the heap pass.
    pub(super) fn largest_capacity(&mut self) -> u64 {
        (self.settings.max_heap as u64).min(self.spaces().half_size.into())
    }

    /// Grows to `wanted`, or else as far as the limiter and the system allow, unless that is short of `needed`.
    fn grow_heap(&mut self, needed: u64, wanted: u64) -> Result<(), Refusal> {
        let Err(mut refusal) = self.grow_heap_to(wanted) else { return Ok(()) };
        if needed > self.heap.sizing.capacity {
            self.grow_heap_to(needed)?;
        }
        // Neither says what it would grant. Taking too little would mean a collection for each small step.
        let mut step = (wanted - self.heap.sizing.capacity).next_power_of_two() / 2;
        while step >= (self.heap.sizing.capacity / 1024).max(OBJECT_ALIGNMENT.into()) {
            let request = (self.heap.sizing.capacity + 1).next_multiple_of(step).min(wanted);
            match self.grow_heap_to(request) {
                Ok(()) if request == wanted => return Ok(()),
                Ok(()) => {}
                Err(latest) => (refusal, step) = (latest, step / 2),
            }
        }
        Err(refusal)
    }

    fn grow_heap_to(&mut self, request: u64) -> Result<(), Refusal> {
        let Sizing { capacity, granted, .. } = self.heap.sizing;
        let maximum = self.settings.max_heap;
        let ask = |limiter: &mut dyn crate::ResourceLimiter| {
            limiter.memory_growing(granted as usize, request as usize, Some(maximum))
        };
        if request > granted
            && let Some(answer @ (Ok(false) | Err(_))) = self.ask_limiter(ask)
        {
            return Err(Refusal(answer.err()));
        }
        let half_size = self.spaces().half_size;
        let spare = if request > COMFORTABLE_CAPACITY { HOST_ROOM } else { 0 };
        if let Err(error) = self.resize_halves((request + spare).min(half_size.into()) as u32) {
            self.settle_capacity(capacity);
            let told =
                (request > granted).then(|| self.ask_limiter(|limiter| limiter.memory_grow_failed(error.into())));
            return Err(Refusal(told.flatten().and_then(Result::err)));
        }
        self.settle_capacity(request);
        self.heap.sizing.granted = granted.max(request);
        Ok(())
    }

    /// Sets a capacity that the halves have already, and returns the rest of them to the system.
    fn settle_capacity(&mut self, capacity: u64) {
        // A failure only costs memory.
        _ = self.resize_halves(capacity as u32);
        self.heap.sizing.capacity = capacity;
    }

    fn resize_halves(&mut self, capacity: u32) -> io::Result<()> {
        let (end, capacity) = self.spaces().extent_with(capacity);
        self.context.cards.store(self.heap.cards.cover(end, capacity)?, Relaxed);
        self.spaces().resize(capacity)
    }
}

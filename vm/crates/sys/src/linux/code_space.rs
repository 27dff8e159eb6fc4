//! Room for a module's code and for the data that the code reaches relative to the program counter.
//!
//! ```text
//! data 0 | data 1 | ... | code 0 | code 1 | ...
//! ```
//!
//! Modules of about the same size each take a slot of one arena, so together they need three mappings.
#![allow(unsafe_code)]

use std::io;
use std::ops::Range;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Weak};

use super::CodeMemory;
use super::code_memory::Backing;
use crate::{Claim, ForkSafeGuard, ForkSafeMutex, Need, Reservation, address_space_is_limited};

/// Everything in an arena of this size is within a 32-bit displacement of everything else.
const LARGEST_ARENA: usize = (2 << 30) - (1 << 20);
/// Data is committed in steps of this size, a multiple of every page size.
const STEP: usize = 64 << 10;
/// Room for code beyond what is asked for.
const SLACK: usize = 4 << 20;
/// The least room for code: the first while mappings are plentiful, and the second when more must share an arena.
const SMALLEST_CODE: [usize; 2] = [64 << 20, 16 << 20];

static ARENAS: ForkSafeMutex<Vec<Weak<Arena>>> = ForkSafeMutex::new(Vec::new());

/// What the slots of an arena have in common.
#[derive(Clone, Copy, PartialEq, Eq)]
struct Shape {
    data: usize,
    code: usize,
    slots: usize,
    for_perf: bool,
}

impl Shape {
    fn new(data: usize, code: usize, for_perf: bool) -> Self {
        if address_space_is_limited() {
            return Self::alone(data, code, for_perf);
        }
        let data = data.max(STEP).next_power_of_two();
        let smallest = SMALLEST_CODE[usize::from(!Need::Optional.is_affordable())];
        let code = (code + SLACK).max(smallest).next_power_of_two().min(LARGEST_ARENA - data);
        Self { data, code, slots: LARGEST_ARENA / (data + code), for_perf }
    }

    fn alone(data: usize, code: usize, for_perf: bool) -> Self {
        let data = data.next_multiple_of(STEP);
        Self { data, code: (code + SLACK).next_multiple_of(STEP).min(LARGEST_ARENA - data), slots: 1, for_perf }
    }

    /// The positions of a slot's code.
    fn code_of(self, slot: usize) -> Range<usize> {
        let start = self.slots * self.data + slot * self.code;
        start..start + self.code
    }
}

struct Arena {
    reservation: Arc<Reservation>,
    shape: Shape,
    /// What all the code is mapped to at first.
    backing: Backing,
    /// The data is accessible up to this position.
    committed: AtomicUsize,
    /// The lowest comes last.
    free_slots: ForkSafeMutex<Vec<usize>>,
    _claim: Claim,
}

impl Arena {
    fn new(shape: Shape) -> io::Result<Self> {
        let code = shape.code_of(0).start..shape.code_of(shape.slots).start;
        let claim = Claim::new(Need::Required, 3, code.end)?;
        let reservation = Arc::new(Reservation::new(code.end)?);
        // SAFETY: The reservation is new.
        let backing = unsafe { Backing::new(&reservation, code, shape.for_perf) }?;
        let free_slots = ForkSafeMutex::new((0..shape.slots).rev().collect());
        Ok(Self { reservation, shape, backing, committed: 0.into(), free_slots, _claim: claim })
    }

    fn take_slot(self: Arc<Self>) -> Option<(Arc<Self>, usize)> {
        let is_writable = |slot: &mut usize| self.backing.is_writable(self.shape.code_of(*slot).end);
        let slot = self.free_slots.lock().pop_if(is_writable)?;
        Some((self, slot))
    }
}

/// One module's slot.
pub struct CodeSpace {
    arena: Arc<Arena>,
    slot: usize,
    data: *mut u8,
    code: Range<usize>,
    memory: ForkSafeMutex<CodeMemory>,
}

// SAFETY: `data` points into the arena, which this keeps; whoever reads or writes through it orders those accesses.
unsafe impl Send for CodeSpace {}
// SAFETY: As above.
unsafe impl Sync for CodeSpace {}

impl CodeSpace {
    /// Room for `data` bytes of zeros, and for `code` bytes of code or as many as can be within reach of the data.
    pub fn new(data: usize, code: usize, for_perf: bool) -> io::Result<Self> {
        Self::with_shape(Shape::new(data, code, for_perf))
    }

    /// The same in an arena of its own, where the distance from the code to the data depends on nothing but `data`.
    pub fn alone(data: usize, code: usize, for_perf: bool) -> io::Result<Self> {
        Self::with_shape(Shape::alone(data, code, for_perf))
    }

    fn with_shape(shape: Shape) -> io::Result<Self> {
        let mut arenas = ARENAS.lock();
        let suitable = arenas.iter().rev().filter_map(Weak::upgrade).filter(|arena| arena.shape == shape);
        let (arena, slot) = match { suitable }.find_map(Arena::take_slot) {
            Some(found) => found,
            None => {
                let arena = Arc::new(Arena::new(shape)?);
                arenas.retain(|arena| arena.strong_count() > 0);
                arenas.push(Arc::downgrade(&arena));
                let slot = arena.free_slots.lock().pop().expect("an arena has a slot");
                (arena, slot)
            }
        };
        let (base, code) = (arena.reservation.base(), shape.code_of(slot));
        let memory = CodeMemory::mapped(arena.reservation.clone(), code.clone(), arena.backing.clone(), shape.for_perf);
        let (data, code) = (base.wrapping_add(slot * shape.data), base.addr() + code.start..base.addr() + code.end);
        Ok(Self { arena, slot, data, code, memory: ForkSafeMutex::new(memory) })
    }

    #[inline]
    pub fn data(&self) -> *mut u8 {
        self.data
    }

    /// The addresses that code may come to have.
    #[inline]
    pub fn code(&self) -> Range<usize> {
        self.code.clone()
    }

    pub fn code_memory(&self) -> ForkSafeGuard<'_, CodeMemory> {
        self.memory.lock()
    }

    /// Makes the first `len` bytes of the data accessible.
    pub fn commit_data(&self, len: usize) -> io::Result<()> {
        let Arena { reservation, shape, committed, .. } = &*self.arena;
        assert!(len <= shape.data);
        // The slots before this one are committed too, so that the data stays one mapping.
        let (start, end) = (committed.load(Relaxed), (self.slot * shape.data + len).next_multiple_of(STEP));
        if start < end {
            reservation.commit(start..end)?;
            committed.fetch_max(end, Relaxed);
        }
        Ok(())
    }
}

impl Drop for CodeSpace {
    fn drop(&mut self) {
        let Arena { reservation, shape, backing, free_slots, .. } = &*self.arena;
        let (data, code) = (self.slot * shape.data..(self.slot + 1) * shape.data, shape.code_of(self.slot));
        // SAFETY: Whoever runs the code or uses the data keeps the space.
        unsafe { self.memory.get_mut().free_files() };
        // An arena that has no other user is about to be unmapped. If one comes just now, it does without this slot.
        if Arc::strong_count(&self.arena) == 1 {
            return;
        }
        // Mapping the code afresh drops private pages, and tells an emulator that other code will come to lie there.
        // SAFETY: As above.
        if unsafe { reservation.discard(data).and(backing.map(reservation, code, shape.for_perf)) }.is_ok() {
            free_slots.lock().push(self.slot);
        }
    }
}

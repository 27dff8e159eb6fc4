//! Finds the old objects that have been written since the last collection, and so may refer to young ones.
#![allow(unsafe_code)]

use std::alloc::{self, Layout};
use std::io;
use std::ops::Range;

use mimeo_module::object_layout::CARD_BITS;

const CARD: u32 = 1 << CARD_BITS;

#[derive(Default)]
pub(super) struct Cards {
    /// By card, whether it has been marked. Generated code writes these.
    marks: Vec<u8>,
    /// For each card from `start` on, the object that covers its first byte.
    objects: Vec<u32>,
    start: u32,
}

impl Cards {
    /// Makes room for the marks of all offsets up to `end`, and for an index of `capacity` bytes. Marks may be lost.
    ///
    /// Gives the address of the marks.
    pub fn cover(&mut self, end: u32, capacity: u32) -> io::Result<*mut u8> {
        self.objects.try_reserve(((capacity / CARD) as usize).saturating_sub(self.objects.len()))?;
        let count = (end / CARD) as usize + 1;
        if count > self.marks.len() {
            let layout = Layout::array::<u8>(count + count / 4).map_err(io::Error::other)?;
            // SAFETY: The size is not zero. Zeros from the allocator stay untouched, and most marks are never used.
            let marks = unsafe { alloc::alloc_zeroed(layout) };
            if marks.is_null() {
                return Err(io::ErrorKind::OutOfMemory.into());
            }
            // SAFETY: It has just been allocated with this size, and is all zeros.
            self.marks = unsafe { Vec::from_raw_parts(marks, layout.size(), layout.size()) };
        }
        Ok(self.marks.as_mut_ptr())
    }

    #[inline]
    pub fn mark(&mut self, offset: u32) {
        self.marks[(offset / CARD) as usize] = 1;
    }

    pub fn mark_all(&mut self, offsets: Range<u32>) {
        self.marks[(offsets.start / CARD) as usize..offsets.end.div_ceil(CARD) as usize].fill(1);
    }

    pub fn is_marked(&self, offset: u32) -> bool {
        self.marks[(offset / CARD) as usize] != 0
    }

    /// Forgets all objects, as the old ones will lie in `half` from now on.
    pub fn start_over(&mut self, half: Range<u32>) {
        self.marks[(half.start / CARD) as usize..(half.end / CARD) as usize].fill(0);
        self.objects.clear();
        self.start = half.start;
    }

    /// Notes an old object. It must follow the last one.
    #[inline(always)]
    pub fn note_object(&mut self, object: Range<u32>) {
        while self.objects.len() * (CARD as usize) < (object.end - self.start) as usize {
            self.objects.push(object.start);
        }
    }

    /// Clears each mark among `offsets`, which begin with a card, and gives `visit` the card and its first object.
    pub fn take_marked(&mut self, offsets: Range<u32>, mut visit: impl FnMut(Range<u32>, u32)) {
        const GROUP: usize = 64;
        let marks = &mut self.marks[(offsets.start / CARD) as usize..offsets.end.div_ceil(CARD) as usize];
        for (index, group) in marks.chunks_mut(GROUP).enumerate() {
            // Few are marked, and a test without branches passes over the rest many times faster.
            if group.iter().fold(0, |any, mark| any | mark) == 0 {
                continue;
            }
            for (card, _) in (index * GROUP..).zip(&*group).filter(|(_, mark)| **mark != 0) {
                let start = offsets.start + card as u32 * CARD;
                visit(start..offsets.end.min(start + CARD), self.objects[((start - self.start) / CARD) as usize]);
            }
            group.fill(0);
        }
    }
}

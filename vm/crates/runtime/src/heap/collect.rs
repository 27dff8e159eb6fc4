//! The collector: copies what is reachable in the other half of the heap to the current one, breadth first.
//!
//! A major collection flips the halves first. A minor one finds only the nursery in the other half, and takes the old
//! objects on marked cards for roots.
//!
//! An interrupt suspends the scan. The roots have all been moved by then, and the scan is finished before anything
//! reads an object's fields again.

use std::ops::Range;
use std::sync::atomic::Ordering::Relaxed;

use mimeo_module::object_layout::*;
use mimeo_module::{Composite, TypeHandle};

use super::Heap;
use super::spaces::Space;
use crate::{Ref, Store, Trap, sparse};

/// Set in the header of an object that has moved; the other bits are its new offset.
const FORWARDED: u32 = 1;
/// The scan looks for an interrupt after this many bytes.
const SLICE: u32 = 1 << 20;
/// An emptied half of this size is returned to the system until the next collection.
const LARGE_HALF: u64 = 16 << 20;

// The work of visiting a root, as the bytes of small objects that take about as long to copy.
/// A reference among many: in a table, a segment or a scope of the host.
const SLOT_WORK: u64 = 4;
/// Something that is looked at by itself: a global, a table, a segment, an instance, host data, a slot of a frame.
const ITEM_WORK: u64 = 16;
/// A root that the host owns, which takes atomic operations.
const OWNED_ROOT_WORK: u64 = 32;
/// A frame, whose stack map has to be looked up.
const FRAME_WORK: u64 = 128;

/// A collection that has moved its roots.
pub(super) struct Progress {
    is_major: bool,
    /// The old objects whose cards are still to be searched.
    old: Range<u32>,
    scan: Cursor,
}

/// How far the scan has come.
#[derive(Clone, Copy)]
struct Cursor {
    object: u32,
    /// How many elements of a long array are done.
    element: u32,
}

/// What the collector needs to know of a type.
pub(super) struct Shape {
    pub ty: TypeHandle,
    /// The size of the object, or of an array's element.
    size: u32,
    /// The offsets of managed references. For an array, it is empty unless the elements are such.
    pub references: Box<[u32]>,
}

impl Shape {
    pub fn of(ty: &TypeHandle) -> Self {
        let (size, references) = match &ty.composite {
            Composite::Array(element) => {
                (element.storage.size(), element.storage.unpacked().is_managed().then_some(0).into_iter().collect())
            }
            Composite::Struct(_) | Composite::Func(_) | Composite::Cont(_) => {
                let managed = ty.layout().fields.iter().filter(|field| field.storage.unpacked().is_managed());
                (ty.layout().size, managed.map(|field| field.offset).collect())
            }
        };
        Self { ty: ty.clone(), size, references }
    }
}

impl Store {
    /// Begins to empty the nursery, and says whether there is one.
    pub(super) fn begin_minor_collection(&mut self) -> bool {
        if self.settings.gc_stress {
            self.heap.verify_cards().expect("a store of a reference has lacked its barrier");
        }
        let Some(old_end) = self.heap.old_end.take() else { return false };
        self.heap.sizing.nursery_turnover +=
            u64::from(self.context.heap_next.load(Relaxed) - self.spaces().other_start());
        self.move_roots(old_end, false);
        true
    }

    /// No collection may be under way, and no nursery open.
    pub(super) fn begin_major_collection(&mut self) {
        self.spaces().flip();
        let half = self.spaces().current();
        self.heap.cards.start_over(half.clone());
        (self.heap.old_externs, self.heap.sizing.nursery_turnover) = (0, 0);
        self.move_roots(half.start, true);
    }

    /// Copies the objects that the roots refer to, to `start` and on.
    fn move_roots(&mut self, start: u32, is_major: bool) {
        let Heap { spaces: Some(spaces), shapes, roots, .. } = &mut self.heap else { return };
        let old = spaces.start()..start;
        let [from, to] = spaces.both();
        let mut copier = Copier { from, to, shapes, next: start };

        let mut stack_work = 0;
        let mut visit = |reference: &mut Ref| {
            *reference = copier.forward(*reference);
            stack_work += ITEM_WORK;
        };
        let frames =
            self.frames.visit_roots(&self.context.execution(), &mut visit) + self.tasks.visit_roots(&mut visit);
        self.suspension.visit_roots(&mut visit);
        roots.visit(&mut |reference| *reference = copier.forward(*reference));
        for global in self.globals.values_mut().filter(|global| global.ty.content.is_managed()) {
            global.cell.set(copier.forward(global.cell.get().reference()).into());
        }
        let mut slots = roots.scoped.len();
        let mut items = self.globals.len() + self.tables.len() + self.instances.len();
        for table in self.tables.values_mut().filter(|table| table.ty.element.heap.is_managed()) {
            slots += copier.forward_all(table.elements_mut());
        }
        for instance in self.instances.values_mut() {
            items += instance.elements.len();
            for (segment, elements) in instance.module.elements.values().zip(instance.elements.values_mut()) {
                if segment.ty.heap.is_managed() {
                    slots += copier.forward_all(elements);
                }
            }
        }
        self.context.heap_next.store(copier.next, Relaxed);
        self.context.heap_limit.store(0, Relaxed);

        // Frames differ between tiers, and when the collector runs decides whether a nearly full heap traps. So they do
        // not count in deterministic mode, where there can be only so many.
        let stack_work = if self.settings.deterministic { 0 } else { stack_work + frames as u64 * FRAME_WORK };
        self.heap.sizing.root_work = stack_work
            + slots as u64 * SLOT_WORK
            + items as u64 * ITEM_WORK
            + roots.owned_count() as u64 * OWNED_ROOT_WORK;
        self.heap.progress = Some(Progress { is_major, old, scan: Cursor { object: start, element: 0 } });
    }
}

impl Heap {
    /// Completes a collection that an interrupt has suspended, if there is one.
    #[inline]
    pub fn finish_collection(&mut self) {
        while self.progress.is_some() {
            self.scan_slice();
        }
    }

    /// Whether a collection has begun and is not complete.
    #[inline]
    pub fn is_collecting(&self) -> bool {
        self.progress.is_some()
    }

    /// Completes the collection unless an interrupt comes first.
    pub(super) fn continue_collection(&mut self) -> Result<(), Trap> {
        loop {
            self.scan_slice();
            if self.progress.is_none() {
                return Ok(());
            }
            self.context.check_interrupt()?;
        }
    }

    #[cold]
    fn scan_slice(&mut self) {
        let (Some(spaces), Some(progress)) = (&mut self.spaces, &mut self.progress) else { return };
        let [from, to] = spaces.both();
        let mut copier = Copier { from, to, shapes: &self.shapes, next: self.context.heap_next.load(Relaxed) };
        let (mut scan, is_major) = (progress.scan, progress.is_major);
        let pause = if progress.old.is_empty() { scan.object + SLICE } else { scan.object };
        if !progress.old.is_empty() {
            let slice = progress.old.start..progress.old.end.min(progress.old.start + SLICE);
            progress.old.start = slice.end;
            self.cards.take_marked(slice, |card, object| copier.scan_card(card, object));
        }
        while scan.object < copier.next.min(pause) {
            let object = scan.object;
            scan = copier.scan(scan);
            if scan.element > 0 {
                break;
            }
            self.cards.note_object(object..scan.object);
        }
        self.context.heap_next.store(copier.next, Relaxed);
        progress.scan = scan;
        if scan.object < copier.next || !progress.old.is_empty() {
            return;
        }
        (self.progress, self.copies_end) = (None, copier.next);
        let mut survivors = self.old_externs as u32;
        let dead: Vec<_> = (self.externs)
            .extract_if(self.old_externs.., |(object, _)| {
                let Some(moved) = copier.destination(*object) else { return true };
                copier.to.set_word(moved.0 + EXTERN_DATA_OFFSET, survivors);
                (*object, survivors) = (moved, survivors + 1);
                false
            })
            .collect();
        self.sizing.root_work += self.externs.len() as u64 * ITEM_WORK;
        self.old_externs = self.externs.len();
        if is_major && self.sizing.capacity_for_objects() >= LARGE_HALF {
            spaces.discard_other();
        }
        // The host's destructors run last, so that one which panics leaves a sound heap.
        drop(dead);
    }
}

struct Copier<'a> {
    from: Space<'a>,
    to: Space<'a>,
    shapes: &'a [Option<Shape>],
    /// Where the next copy goes.
    next: u32,
}

impl<'a> Copier<'a> {
    #[inline(always)]
    fn must_move(&self, reference: Ref) -> bool {
        !reference.is_i31() && (reference.0.wrapping_sub(self.from.start) as usize) < self.from.bytes.len()
    }

    /// Moves an object unless it has been moved, and gives its new offset.
    #[inline(always)]
    fn forward(&mut self, reference: Ref) -> Ref {
        if !self.must_move(reference) {
            return reference;
        }
        if let Some(moved) = self.destination(reference) {
            return moved;
        }
        let (moved, size) = (self.next, self.measure(&self.from, reference.0).0);
        let source = &self.from.bytes[(reference.0 - self.from.start) as usize..];
        let target = &mut self.to.bytes[(moved - self.to.start) as usize..];
        match (source.first_chunk::<32>(), target.first_chunk_mut::<32>()) {
            // Most objects are small, and a copy of fixed size needs no call. The excess is overwritten later.
            (Some(source), Some(target)) if size <= 32 => *target = *source,
            _ if size as usize >= sparse::LARGE => sparse::copy(&mut target[..size as usize], &source[..size as usize]),
            _ => target[..size as usize].copy_from_slice(&source[..size as usize]),
        }
        self.from.set_word(reference.0, moved | FORWARDED);
        self.next += size;
        Ref(moved)
    }

    /// Forwards the elements of a table or a segment, and gives their number.
    fn forward_all(&mut self, references: &mut [Ref]) -> usize {
        for chunk in references.chunks_mut(64) {
            // Large tables are mostly null, and a test without branches passes over that many times faster.
            if chunk.iter().fold(0, |bits, reference| bits | reference.0) != 0 {
                chunk.iter_mut().for_each(|reference| *reference = self.forward(*reference));
            }
        }
        references.len()
    }

    #[inline(always)]
    fn destination(&self, object: Ref) -> Option<Ref> {
        let header = self.from.word(object.0);
        (header & FORWARDED != 0).then_some(Ref(header & !FORWARDED))
    }

    /// Forwards the references in a copy, or in the next slice of a long array.
    #[inline(always)]
    fn scan(&mut self, Cursor { object, element }: Cursor) -> Cursor {
        let (size, references) = self.measure(&self.to, object);
        if Header(self.to.word(object)).kind() != ObjectKind::Array {
            references.iter().for_each(|offset| self.forward_field(object + offset));
        } else if !references.is_empty() {
            let length = self.to.word(object + ARRAY_LENGTH_OFFSET);
            let end = length.min(element + SLICE / 4);
            self.forward_elements(object, element..end);
            if end < length {
                return Cursor { object, element: end };
            }
        }
        Cursor { object: object + size, element: 0 }
    }

    /// Forwards the references that a card stands for. `object` covers its first byte.
    fn scan_card(&mut self, card: Range<u32>, mut object: u32) {
        while object < card.end {
            let (size, references) = self.measure(&self.to, object);
            let is_array = Header(self.to.word(object)).kind() == ObjectKind::Array;
            if is_array && !references.is_empty() {
                let length = self.to.word(object + ARRAY_LENGTH_OFFSET);
                self.forward_elements(
                    object,
                    card.start.saturating_sub(object) / 4..length.min((card.end - object) / 4),
                );
            } else if object >= card.start {
                references.iter().for_each(|offset| self.forward_field(object + offset));
            }
            object += size;
        }
    }

    #[inline(always)]
    fn forward_elements(&mut self, array: u32, indices: Range<u32>) {
        indices.for_each(|index| self.forward_field(array + ARRAY_ELEMENTS_OFFSET + index * 4));
    }

    #[inline(always)]
    fn forward_field(&mut self, field: u32) {
        let reference = Ref(self.to.word(field));
        // Writing null back would make an untouched array resident.
        if self.must_move(reference) {
            let moved = self.forward(reference);
            self.to.set_word(field, moved.0);
        }
    }

    /// The size of an object, and its shape's references.
    #[inline(always)]
    fn measure(&self, space: &Space<'_>, object: u32) -> (u32, &'a [u32]) {
        let header = Header(space.word(object));
        if header == Header::EXTERN {
            return (OBJECT_ALIGNMENT, &[]);
        }
        let shape = self.shapes[header.type_id().0 as usize].as_ref().expect("objects have registered types");
        let size = match header.kind() {
            ObjectKind::Array => (ARRAY_ELEMENTS_OFFSET + shape.size * space.word(object + ARRAY_LENGTH_OFFSET))
                .next_multiple_of(OBJECT_ALIGNMENT),
            _ => shape.size,
        };
        (size, &shape.references)
    }
}

impl Space<'_> {
    #[inline(always)]
    fn word(&self, offset: u32) -> u32 {
        let at = offset.wrapping_sub(self.start) as usize;
        u32::from_le_bytes(self.bytes[at..at + 4].try_into().expect("four bytes"))
    }

    #[inline(always)]
    fn set_word(&mut self, offset: u32, word: u32) {
        let at = offset.wrapping_sub(self.start) as usize;
        self.bytes[at..at + 4].copy_from_slice(&word.to_le_bytes());
    }
}

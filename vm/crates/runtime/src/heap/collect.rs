//! The collector: copies what is reachable from one half of the heap to the other, breadth first.
//!
//! An interrupt suspends the scan. The roots have all been moved by then, and the scan is finished before anything
//! reads an object's fields again.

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
const LARGE_HALF: u64 = 64 << 20;

// The work of visiting a root, as the bytes of small objects that take about as long to copy.
/// A reference among many: in a table, a segment or a scope of the host.
const SLOT_WORK: u64 = 4;
/// Something that is looked at by itself: a global, a table, a segment, an instance, host data, a slot of a frame.
const ITEM_WORK: u64 = 16;
/// A root that the host owns, which takes atomic operations.
const OWNED_ROOT_WORK: u64 = 32;
/// A frame, whose stack map has to be looked up.
const FRAME_WORK: u64 = 128;

/// How far the scan has come.
#[derive(Clone, Copy)]
pub(super) struct Cursor {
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
    references: Box<[u32]>,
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
    /// Flips the halves and moves the objects that the roots refer to.
    pub(super) fn begin_collection(&mut self) {
        self.heap.finish_collection();
        let Heap { spaces: Some(spaces), shapes, roots, .. } = &mut self.heap else { return };
        spaces.flip();
        let start = spaces.start();
        let [from, to] = spaces.both();
        let mut copier = Copier { from, to, shapes, next: start };

        let mut stack_work = 0;
        let mut visit = |reference: &mut Ref| {
            *reference = copier.forward(*reference);
            stack_work += ITEM_WORK;
        };
        let frames =
            self.frames.visit_roots(&self.context.execution(), &mut visit) + self.tasks.visit_roots(&mut visit);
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
        self.heap.collections += 1;
        self.heap.unscanned = Some(Cursor { object: start, element: 0 });
    }
}

impl Heap {
    /// Completes a collection that an interrupt has suspended, if there is one.
    #[inline]
    pub fn finish_collection(&mut self) {
        while self.unscanned.is_some() {
            self.scan_slice();
        }
    }

    /// Whether a collection has begun and is not complete.
    #[inline]
    pub fn is_collecting(&self) -> bool {
        self.unscanned.is_some()
    }

    /// Completes the collection unless an interrupt comes first.
    pub(super) fn continue_collection(&mut self) -> Result<(), Trap> {
        loop {
            self.scan_slice();
            if self.unscanned.is_none() {
                return Ok(());
            }
            self.context.check_interrupt()?;
        }
    }

    #[cold]
    fn scan_slice(&mut self) {
        let (Some(spaces), Some(mut scan)) = (&mut self.spaces, self.unscanned) else { return };
        let [from, to] = spaces.both();
        let mut copier = Copier { from, to, shapes: &self.shapes, next: self.context.heap_next.load(Relaxed) };
        let pause = scan.object + SLICE;
        while scan.object < copier.next.min(pause) {
            scan = copier.scan(scan);
            if scan.element > 0 {
                break;
            }
        }
        self.context.heap_next.store(copier.next, Relaxed);
        self.unscanned = (scan.object < copier.next).then_some(scan);
        if self.unscanned.is_some() {
            return;
        }
        let mut survivors = 0;
        let dead: Vec<_> = (self.externs)
            .extract_if(.., |(object, _)| {
                let Some(moved) = copier.destination(*object) else { return true };
                copier.to.set_word(moved.0 + EXTERN_DATA_OFFSET, survivors);
                (*object, survivors) = (moved, survivors + 1);
                false
            })
            .collect();
        self.sizing.root_work += self.externs.len() as u64 * ITEM_WORK;
        if self.sizing.capacity_for_objects() >= LARGE_HALF {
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
    /// Moves an object unless it has been moved, and gives its new offset.
    #[inline(always)]
    fn forward(&mut self, reference: Ref) -> Ref {
        if !reference.is_object() {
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
            for field in (element..end).map(|index| object + ARRAY_ELEMENTS_OFFSET + index * 4) {
                // Writing null back would make an untouched array resident.
                if Ref(self.to.word(field)).is_object() {
                    self.forward_field(field);
                }
            }
            if end < length {
                return Cursor { object, element: end };
            }
        }
        Cursor { object: object + size, element: 0 }
    }

    #[inline(always)]
    fn forward_field(&mut self, field: u32) {
        let moved = self.forward(Ref(self.to.word(field)));
        self.to.set_word(field, moved.0);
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

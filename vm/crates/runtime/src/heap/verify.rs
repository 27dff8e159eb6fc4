//! Checks that everything reachable in the heap is well formed, for tests of the tiers and the collector.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::atomic::Ordering::Relaxed;

use anyhow::{Context, Result, ensure};
use mimeo_module::object_layout::*;
use mimeo_module::{HeapType, RefType, ValType};

use super::Heap;
use crate::{Ref, Store};

impl Store {
    /// Checks that each reachable reference is null, an `i31`, a function or a whole object, and fits its place.
    ///
    /// It moves nothing, unless an interrupt has left a collection half done.
    pub fn verify_heap(&mut self) -> Result<()> {
        self.heap.finish_collection();
        self.heap.verify_cards()?;
        let mut untyped = Vec::new();
        let mut note = |reference: &mut Ref| untyped.push(*reference);
        self.frames.visit_roots(&self.context.execution(), &mut note);
        self.tasks.visit_roots(&mut note);
        self.suspension.visit_roots(&mut note);
        self.heap.roots.visit(&mut note);

        let mut verifier = Verifier { store: self, ends: BTreeMap::new(), unscanned: Vec::new() };
        for reference in untyped.into_iter().filter(|reference| reference.is_object()) {
            verifier.object(reference).context("in a frame or a root of the host")?;
        }
        verifier.typed_roots()?;
        while let Some(object) = verifier.unscanned.pop() {
            verifier.fields(object)?;
        }
        Ok(())
    }
}

impl Heap {
    /// Checks that each old object that refers to a young one is on a marked card.
    pub(super) fn verify_cards(&self) -> Result<()> {
        let (Some(spaces), Some(end)) = (&self.spaces, self.old_end) else { return Ok(()) };
        let mut object = Ref(spaces.start());
        while object.0 < end {
            let check = |offset| {
                let held = Ref(self.word(object, offset));
                let is_young = held.is_object() && !spaces.current().contains(&held.0);
                let is_known = !is_young || self.cards.is_marked(self.card_of(object, offset));
                ensure!(is_known, "the card for offset {offset} of the object at {:#x} is not marked", object.0);
                Ok(())
            };
            let header = self.header(object);
            let shape = self.shapes.get(header.type_id().0 as usize).and_then(Option::as_ref);
            object.0 += match shape.filter(|_| header != Header::EXTERN) {
                None => OBJECT_ALIGNMENT,
                Some(shape) if header.kind() == ObjectKind::Array => {
                    let length = self.array_len(object)?;
                    let references = if shape.references.is_empty() { 0 } else { length };
                    (0..references).map(|index| ARRAY_ELEMENTS_OFFSET + index * 4).try_for_each(check)?;
                    array_size(shape.ty.element().storage, length) as u32
                }
                Some(shape) => shape.references.iter().copied().try_for_each(check).map(|()| shape.ty.layout().size)?,
            };
        }
        Ok(())
    }

    /// The offsets of the old objects or of the young ones, whichever `offset` would be among.
    fn generation_at(&self, offset: u32) -> Range<u32> {
        let (Some(spaces), next) = (&self.spaces, self.context.heap_next.load(Relaxed)) else { return 0..0 };
        match self.old_end {
            Some(_) if !spaces.current().contains(&offset) => spaces.other_start()..next,
            old_end => spaces.start()..old_end.unwrap_or(next),
        }
    }
}

struct Verifier<'a> {
    store: &'a Store,
    /// Where each object found so far ends, by its start. Garbage may be half written, so the heap cannot be walked.
    ends: BTreeMap<u32, u64>,
    unscanned: Vec<Ref>,
}

impl Verifier<'_> {
    fn typed_roots(&mut self) -> Result<()> {
        let store = self.store;
        for (id, global) in &store.globals {
            if let ValType::Ref(ty) = global.ty.content {
                self.reference(global.cell.get().reference(), ty).with_context(|| format!("in global {}", id.0))?;
            }
        }
        for (id, table) in &store.tables {
            for (index, &element) in table.elements().iter().enumerate() {
                let place = || format!("in element {index} of table {}", id.0);
                self.reference(element, table.ty.element).with_context(place)?;
            }
        }
        for (id, instance) in &store.instances {
            for (index, segment) in &instance.module.elements {
                let place = || format!("in element segment {} of instance {}", index.0, id.0);
                let mut items = instance.elements[index].iter();
                items.try_for_each(|&item| self.reference(item, segment.ty)).with_context(place)?;
            }
        }
        Ok(())
    }

    fn fields(&mut self, object: Ref) -> Result<()> {
        let heap = &self.store.heap;
        let Some(ty) = heap.type_of(object) else { return Ok(()) };
        let mut check = |offset, held| match held {
            ValType::Ref(held) => self
                .reference(Ref(heap.word(object, offset)), held)
                .with_context(|| format!("at offset {offset} of the object at {:#x}", object.0)),
            _ => Ok(()),
        };
        if heap.header(object).kind() != ObjectKind::Array {
            return ty.layout().fields.iter().try_for_each(|field| check(field.offset, field.storage.unpacked()));
        }
        let element = ty.element().storage.unpacked();
        let references = if matches!(element, ValType::Ref(_)) { heap.array_len(object)? } else { 0 };
        (0..references).try_for_each(|index| check(ARRAY_ELEMENTS_OFFSET + index * element.size(), element))
    }

    fn reference(&mut self, reference: Ref, ty: RefType) -> Result<()> {
        let is_in_hierarchy = match ty.heap.top() {
            _ if reference.is_null() => true,
            HeapType::Func => self.store.is_function(reference),
            // The references of suspended frames are kept under this type, whatever their own.
            HeapType::Cont => reference.is_i31() || self.object(reference).map(|()| true)?,
            top if reference.is_i31() => top != HeapType::Exn,
            top => {
                self.object(reference)?;
                (self.store.heap.header(reference).kind() == ObjectKind::Exception) == (top == HeapType::Exn)
            }
        };
        ensure!(is_in_hierarchy && self.store.ref_matches(reference, ty), "{:#x} is not a {ty}", reference.0);
        Ok(())
    }

    /// Checks an object's place and header, and leaves its fields for later.
    fn object(&mut self, object: Ref) -> Result<()> {
        let (heap, start) = (&self.store.heap, object.0);
        if self.ends.contains_key(&start) {
            return Ok(());
        }
        let used = heap.generation_at(start);
        ensure!(used.contains(&start), "{start:#x} lies outside the objects, which are at {used:#x?}");
        ensure!(start.is_multiple_of(OBJECT_ALIGNMENT), "{start:#x} is not aligned as an object");
        let end = u64::from(start) + self.size(object).with_context(|| format!("{start:#x} is no object"))?;
        let next = self.ends.range(start..).next().map_or(used.end, |(&next, _)| next.min(used.end));
        let previous_end = self.ends.range(..start).next_back().map_or(0, |(_, &end)| end);
        ensure!(
            previous_end <= start.into() && end <= next.into(),
            "the object at {start:#x} overlaps another, or the free space"
        );
        self.ends.insert(start, end);
        self.unscanned.push(object);
        Ok(())
    }

    /// The size of an object whose first [`OBJECT_ALIGNMENT`] bytes can be read, if those are valid.
    fn size(&self, object: Ref) -> Result<u64> {
        let (heap, header) = (&self.store.heap, self.store.heap.header(object));
        if header == Header::EXTERN {
            let entry = heap.externs.get(heap.word(object, EXTERN_DATA_OFFSET) as usize);
            ensure!(entry.is_some_and(|(owner, _)| *owner == object), "its host data is not its own");
            return Ok(OBJECT_ALIGNMENT.into());
        }
        let ty = heap.type_of(object).filter(|ty| Header::of(ty) == header);
        let ty = ty.with_context(|| format!("its header is {:#x}", header.0))?;
        if header.kind() == ObjectKind::Array {
            return Ok(array_size(ty.element().storage, heap.array_len(object)?));
        }
        if header.kind() == ObjectKind::Exception {
            let tag = self.store.tags.get(heap.exception_tag(object));
            ensure!(tag.is_some_and(|tag| tag.id == ty.id), "its tag is not of its type");
        }
        Ok(ty.layout().size.into())
    }
}

//! The managed heap: structs, arrays, exceptions, continuations and the host's external objects.
//!
//! Old objects lie in one of two halves. While they are few, new ones follow them there. Otherwise new ones go to a
//! nursery in the other half, which a collection can empty without looking at the old ones.
//!
//! [`object_layout`](mimeo_module::object_layout) describes the objects.

mod allocate;
mod arrays;
mod cards;
mod casts;
mod collect;
mod continuations;
mod fields;
mod roots;
mod sizing;
mod spaces;
mod verify;

use std::any::Any;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use mimeo_module::object_layout::{
    ARRAY_ELEMENTS_OFFSET, EXCEPTION_TAG_OFFSET, EXTERN_DATA_OFFSET, Header, ObjectKind,
};
use mimeo_module::{StorageType, TypeHandle};

pub(crate) use self::continuations::Room;
pub use self::continuations::Suspended;
pub use self::roots::Roots;
use self::sizing::Sizing;
use self::spaces::Spaces;
use super::context::{SUPERTYPE_ROW, VmStoreContext};
use super::{RawVal, Ref, TagId};

/// What the host attaches to an external object.
pub type ExternData = Box<dyn Any + Send + Sync>;

pub struct Heap {
    /// Holds the allocation pointer, which generated code moves.
    context: Arc<VmStoreContext>,
    /// Absent until something may allocate.
    spaces: Option<Spaces>,
    /// By type id, every type that an object here can have.
    shapes: Vec<Option<collect::Shape>>,
    /// By type id, the rows that generated code casts with.
    supertypes: Vec<[u32; SUPERTYPE_ROW]>,
    /// Each external object with its data.
    externs: Vec<(Ref, ExternData)>,
    /// How many of them have survived a collection. They come first.
    old_externs: usize,
    cards: cards::Cards,
    /// While the nursery is open, where the old objects end.
    old_end: Option<u32>,
    /// Where the last collection's copies end. Only copies can be walked, as garbage may be half written.
    copies_end: u32,
    /// Where an interrupted collection resumes.
    progress: Option<collect::Progress>,
    sizing: Sizing,
    /// Absent until the first continuation is made.
    continuation_headers: Option<continuations::Headers>,
    pub roots: Roots,
    /// How many collections have begun.
    pub collections: u64,
}

impl Heap {
    /// The bytes that objects may take before the next collection.
    pub fn capacity(&self) -> u64 {
        self.sizing.capacity
    }

    pub(super) fn new(context: Arc<VmStoreContext>) -> Self {
        // Objects without a type, which a store can hold before it knows any, use the row of id 0.
        static NO_SUPERTYPES: [u32; SUPERTYPE_ROW] = [0; SUPERTYPE_ROW];
        context.supertypes.store(NO_SUPERTYPES.as_ptr().cast_mut(), Relaxed);
        let (shapes, supertypes, externs, sizing, roots) = Default::default();
        Self {
            context,
            spaces: None,
            shapes,
            supertypes,
            externs,
            old_externs: 0,
            cards: cards::Cards::default(),
            old_end: None,
            copies_end: 0,
            progress: None,
            sizing,
            continuation_headers: None,
            roots,
            collections: 0,
        }
    }

    /// Prepares the heap for objects of this type.
    pub fn register_type(&mut self, ty: &TypeHandle) {
        let id = ty.id.0 as usize;
        if id >= self.shapes.len() {
            let rows = (id + 1).next_power_of_two();
            self.shapes.resize_with(rows, || None);
            self.supertypes.resize(rows, [0; SUPERTYPE_ROW]);
            self.context.supertypes.store(self.supertypes.as_mut_ptr().cast(), Relaxed);
            self.context.supertypes_mask.store((rows as u32 - 1) << Header::TYPE_SHIFT, Relaxed);
        }
        if self.shapes[id].is_none() {
            self.shapes[id] = Some(collect::Shape::of(ty));
            let headers = ty.supertypes.iter().map(|&supertype| Header::new(supertype, Header::of(ty).kind()));
            self.supertypes[id].iter_mut().zip(headers).for_each(|(entry, header)| *entry = header.0);
        }
    }

    #[inline]
    pub fn header(&self, object: Ref) -> Header {
        Header(self.word(object, 0))
    }

    /// The type of a struct or an array, or the type of an exception's tag.
    #[inline]
    pub fn type_of(&self, object: Ref) -> Option<&TypeHandle> {
        Some(&self.shapes.get(self.header(object).type_id().0 as usize)?.as_ref()?.ty)
    }

    /// Reads the field at `offset`, zero-extended.
    #[inline]
    pub fn get(&self, object: Ref, offset: u32, storage: StorageType) -> RawVal {
        let (mut cell, size) = ([0; 16], storage.size());
        cell[..size as usize].copy_from_slice(self.bytes(object.0 + offset, size));
        u128::from_le_bytes(cell).into()
    }

    /// Writes the field at `offset`.
    #[inline]
    pub fn set(&mut self, object: Ref, offset: u32, storage: StorageType, value: RawVal) {
        let size = storage.size();
        if storage.unpacked().is_managed() {
            self.mark(object, offset);
        }
        self.bytes_mut(object.0 + offset, size).copy_from_slice(&value.u128().to_le_bytes()[..size as usize]);
    }

    #[inline]
    pub fn exception_tag(&self, exception: Ref) -> TagId {
        TagId(self.word(exception, EXCEPTION_TAG_OFFSET))
    }

    /// The host's data, if the reference is to an external object.
    #[inline]
    pub fn extern_data(&self, reference: Ref) -> Option<&(dyn Any + Send + Sync)> {
        Some(&*self.externs[self.extern_index(reference)?].1)
    }

    #[inline]
    pub fn extern_data_mut(&mut self, reference: Ref) -> Option<&mut (dyn Any + Send + Sync)> {
        let index = self.extern_index(reference)?;
        Some(&mut *self.externs[index].1)
    }

    /// Makes room that has just been allocated an external object.
    pub(crate) fn make_extern(&mut self, object: Ref, data: ExternData) {
        self.set_word(object, 0, Header::EXTERN.0);
        self.set_word(object, EXTERN_DATA_OFFSET, self.externs.len() as u32);
        self.externs.push((object, data));
    }

    pub(super) fn base(&self) -> *mut u8 {
        self.spaces.as_ref().map_or(std::ptr::null_mut(), Spaces::base)
    }

    fn extern_index(&self, reference: Ref) -> Option<usize> {
        let is_extern = reference.is_object() && self.header(reference).kind() == ObjectKind::Extern;
        is_extern.then(|| self.word(reference, EXTERN_DATA_OFFSET) as usize)
    }

    #[inline]
    pub fn word(&self, object: Ref, offset: u32) -> u32 {
        u32::from_le_bytes(self.bytes(object.0 + offset, 4).try_into().expect("four bytes"))
    }

    /// Writes a managed reference in an object that may have survived an allocation.
    #[inline]
    pub fn set_reference(&mut self, object: Ref, offset: u32, reference: Ref) {
        self.mark(object, offset);
        self.set_word(object, offset, reference.0);
    }

    /// The barrier for a reference at `offset`.
    #[inline]
    fn mark(&mut self, object: Ref, offset: u32) {
        if self.old_end.is_some() {
            self.cards.mark(self.card_of(object, offset));
        }
    }

    /// An offset on the card that stands for a reference in an object.
    #[inline]
    fn card_of(&self, object: Ref, offset: u32) -> u32 {
        if self.header(object).kind() == ObjectKind::Array {
            object.0 + offset - ARRAY_ELEMENTS_OFFSET
        } else {
            object.0
        }
    }

    /// Writes a word with no barrier.
    #[inline]
    pub fn set_word(&mut self, object: Ref, offset: u32, word: u32) {
        self.bytes_mut(object.0 + offset, 4).copy_from_slice(&word.to_le_bytes());
    }

    #[inline]
    pub(crate) fn bytes(&self, start: u32, len: u32) -> &[u8] {
        self.spaces.as_ref().expect("an object implies a heap").bytes(start, len)
    }

    #[inline]
    pub(crate) fn bytes_mut(&mut self, start: u32, len: u32) -> &mut [u8] {
        self.spaces.as_mut().expect("an object implies a heap").bytes_mut(start, len)
    }
}

//! How the heap holds a continuation: as three ordinary objects, of which the collector needs to know nothing special.
//!
//! ```text
//! handle       a struct that leads to the references, or holds null once it has been consumed
//! references   an array: the bytes, then one for each argument, then those of the frames
//! bytes        function | arguments | bound | a cell for each argument | where each reference lies in the frames | frames
//! ```

use mimeo_module::object_layout::{ARRAY_ELEMENTS_OFFSET, ARRAY_LENGTH_OFFSET, Header, OBJECT_ALIGNMENT, array_size};
use mimeo_module::switching::CONTREF;
use mimeo_module::{Composite, FieldType, StorageType, SubType, TypeHandle, ValType};

use super::Heap;
use crate::{Cause, RawVal, Ref, Store, Trap};

const REFERENCE: StorageType = StorageType::Val(CONTREF);
const CELL: StorageType = StorageType::Val(ValType::V128);
const WORD: u32 = size_of::<u32>() as u32;

/// The field of a handle.
const STATE: u32 = WORD;
// Positions in the bytes.
/// The function to start, or null if there are frames.
const FUNCTION: u32 = ARRAY_ELEMENTS_OFFSET;
/// How many arguments it took when it was made.
const ARGUMENTS: u32 = FUNCTION + WORD;
/// How many of them have been bound.
const BOUND: u32 = ARGUMENTS + WORD;
const CELLS: u32 = BOUND + WORD;

#[derive(Clone, Copy)]
pub(super) struct Headers {
    handle: Header,
    references: Header,
    bytes: Header,
}

/// What a continuation holds. Like any reference, it goes stale at an allocation.
#[derive(Clone, Copy)]
pub struct Suspended {
    references: Ref,
    bytes: Ref,
}

/// Where an array of references keeps one.
fn element(index: u32) -> u32 {
    ARRAY_ELEMENTS_OFFSET + index * WORD
}

impl Store {
    /// A continuation that takes `arguments` values and has room for `frames` bytes, which the caller must write.
    ///
    /// `places` says where those will have managed references.
    pub(crate) fn new_continuation(
        &mut self,
        function: Ref,
        arguments: u32,
        (frames, places): (usize, &[u32]),
    ) -> Result<(Ref, Suspended), Cause> {
        let headers = self.heap.continuation_headers();
        let references = 1 + arguments + places.len() as u32;
        let fixed = CELLS - ARRAY_ELEMENTS_OFFSET + arguments * CELL.size();
        let bytes = u32::try_from(fixed as usize + size_of_val(places) + frames).or(Err(Trap::AllocationTooLarge))?;
        let sizes = [OBJECT_ALIGNMENT.into(), array_size(REFERENCE, references), array_size(StorageType::I8, bytes)];
        let handle = self.allocate(sizes.iter().sum())?;
        let state = Suspended {
            references: Ref(handle.0 + sizes[0] as u32),
            bytes: Ref(handle.0 + (sizes[0] + sizes[1]) as u32),
        };

        let heap = &mut self.heap;
        heap.set_words(handle, 0, &[headers.handle.0, state.references.0]);
        heap.bytes_mut(state.references.0, sizes[1] as u32).fill(0);
        heap.set_words(state.references, 0, &[headers.references.0, references, state.bytes.0]);
        heap.set_words(state.bytes, 0, &[headers.bytes.0, bytes, function.0, arguments, 0]);
        heap.set_words(state.bytes, ARRAY_ELEMENTS_OFFSET + fixed, places);
        Ok((handle, state))
    }

    /// A handle that is consumed until it is [given](Heap::hand_over) something.
    pub(crate) fn new_handle(&mut self) -> Result<Ref, Cause> {
        let (header, handle) = (self.heap.continuation_headers().handle, self.allocate(OBJECT_ALIGNMENT.into())?);
        self.heap.set_words(handle, 0, &[header.0, 0]);
        Ok(handle)
    }
}

impl Heap {
    #[inline]
    fn continuation_headers(&mut self) -> Headers {
        self.continuation_headers.unwrap_or_else(|| self.register_continuations())
    }

    #[cold]
    fn register_continuations(&mut self) -> Headers {
        let field = |storage| FieldType { storage, mutable: true };
        let types = [
            Composite::Struct([field(REFERENCE)].into()),
            Composite::Array(field(REFERENCE)),
            Composite::Array(field(StorageType::I8)),
        ];
        let [handle, references, bytes] = types.map(|composite| {
            let mut group = TypeHandle::register(vec![SubType { is_final: true, supertype: None, composite }]);
            let ty = group.next().expect("the group has one type");
            self.register_type(&ty);
            Header::of(&ty)
        });
        *self.continuation_headers.insert(Headers { handle, references, bytes })
    }

    #[inline]
    fn set_words(&mut self, object: Ref, offset: u32, words: &[u32]) {
        let target = self.bytes_mut(object.0 + offset, size_of_val(words) as u32).as_chunks_mut().0;
        target.iter_mut().zip(words).for_each(|(target, word)| *target = word.to_le_bytes());
    }

    /// What a continuation holds, if it can still be used.
    #[inline]
    pub(crate) fn suspended(&self, handle: Ref) -> Result<Suspended, Trap> {
        if handle.is_null() {
            return Err(Trap::NullContinuation);
        }
        match Ref(self.word(handle, STATE)) {
            Ref::NULL => Err(Trap::ContinuationAlreadyConsumed),
            references => Ok(Suspended { references, bytes: Ref(self.word(references, element(0))) }),
        }
    }

    #[inline]
    pub(crate) fn consume(&mut self, handle: Ref) -> Result<Suspended, Trap> {
        self.suspended(handle).inspect(|_| self.set_word(handle, STATE, 0))
    }

    pub(crate) fn hand_over(&mut self, state: Suspended, handle: Ref) {
        self.set_reference(handle, STATE, state.references);
    }

    /// The function with which it begins, unless it has begun.
    #[inline]
    pub(crate) fn first_function(&self, state: Suspended) -> Option<Ref> {
        Some(Ref(self.word(state.bytes, FUNCTION))).filter(|function| !function.is_null())
    }

    /// Supplies its next argument.
    pub(crate) fn bind(&mut self, state: Suspended, ty: ValType, value: RawVal) {
        let index = self.word(state.bytes, BOUND);
        assert!(index < self.word(state.bytes, ARGUMENTS));
        self.set_word(state.bytes, BOUND, index + 1);
        self.set(state.bytes, CELLS + index * CELL.size(), CELL, value);
        if ty.is_managed() {
            self.set_reference(state.references, element(1 + index), value.reference());
        }
    }

    #[inline]
    pub(crate) fn bound(&self, state: Suspended) -> impl Iterator<Item = RawVal> {
        (0..self.word(state.bytes, BOUND)).map(move |index| match self.word(state.references, element(1 + index)) {
            0 => self.get(state.bytes, CELLS + index * CELL.size(), CELL),
            reference => reference.into(),
        })
    }

    /// The first of the references that belong to the frames, how many those are, and where their places are listed.
    #[inline]
    fn frame_references(&self, state: Suspended) -> (u32, u32, u32) {
        let arguments = self.word(state.bytes, ARGUMENTS);
        let count = self.word(state.references, ARRAY_LENGTH_OFFSET) - 1 - arguments;
        (1 + arguments, count, CELLS + arguments * CELL.size())
    }

    /// Where the frames lie in the bytes, and how long they are.
    #[inline]
    fn frames_range(&self, state: Suspended) -> (u32, u32) {
        let (_, count, places) = self.frame_references(state);
        let start = places + count * WORD;
        (start, ARRAY_ELEMENTS_OFFSET + self.word(state.bytes, ARRAY_LENGTH_OFFSET) - start)
    }

    /// Its frames, in the form of the tier that has suspended them.
    #[inline]
    pub fn frames(&self, state: Suspended) -> &[u8] {
        let (start, len) = self.frames_range(state);
        self.bytes(state.bytes.0 + start, len)
    }

    #[inline]
    pub fn frames_mut(&mut self, state: Suspended) -> &mut [u8] {
        let (start, len) = self.frames_range(state);
        self.bytes_mut(state.bytes.0 + start, len)
    }

    /// Copies the references of the frames to where the collector finds them.
    #[inline]
    pub(crate) fn expose_references(&mut self, state: Suspended) {
        self.pair_references(state, |heap, in_frames, in_array| {
            heap.set_reference(state.references, in_array, Ref(heap.word(state.bytes, in_frames)));
        });
    }

    /// Copies them back.
    #[inline]
    pub(crate) fn refresh_references(&mut self, state: Suspended) {
        self.pair_references(state, |heap, in_frames, in_array| {
            heap.set_word(state.bytes, in_frames, heap.word(state.references, in_array));
        });
    }

    #[inline]
    fn pair_references(&mut self, state: Suspended, copy: impl Fn(&mut Self, u32, u32)) {
        let (first, count, places) = self.frame_references(state);
        for index in 0..count {
            let place = places + count * WORD + self.word(state.bytes, places + index * WORD);
            copy(self, place, element(first + index));
        }
    }
}

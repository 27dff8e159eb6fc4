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
    function: Ref,
    arguments: u32,
    bound: u32,
    /// How many references its frames have.
    frame_references: u32,
    /// The length of the bytes.
    len: u32,
}

impl Suspended {
    /// The function with which it begins, unless it has begun.
    #[inline]
    pub(crate) fn first_function(self) -> Option<Ref> {
        Some(self.function).filter(|function| !function.is_null())
    }

    /// How many of its arguments it has been given.
    #[inline]
    pub(crate) fn bound(self) -> u32 {
        self.bound
    }

    /// Where the bytes list the places of the frames' references.
    #[inline]
    fn places(self) -> u32 {
        CELLS + self.arguments * CELL.size()
    }

    /// Where the frames lie in the bytes, and how long they are.
    #[inline]
    fn frames(self) -> (u32, u32) {
        let start = self.places() + self.frame_references * WORD;
        (start, ARRAY_ELEMENTS_OFFSET + self.len - start)
    }
}

/// Where an array of references keeps one.
fn element(index: u32) -> u32 {
    ARRAY_ELEMENTS_OFFSET + index * WORD
}

/// The sizes of a continuation that is to be made.
pub(crate) struct Room<'a> {
    arguments: u32,
    places: &'a [u32],
    references: u32,
    bytes: u32,
}

impl<'a> Room<'a> {
    /// For one that takes `arguments` values, and whose `frames` bytes have managed references at `places`.
    #[inline]
    pub fn new(arguments: u32, frames: usize, places: &'a [u32]) -> Result<Self, Trap> {
        let fixed = CELLS - ARRAY_ELEMENTS_OFFSET + arguments * CELL.size();
        let bytes = u32::try_from(fixed as usize + size_of_val(places) + frames).or(Err(Trap::AllocationTooLarge))?;
        Ok(Self { arguments, places, references: 1 + arguments + places.len() as u32, bytes })
    }

    /// That of all three objects.
    #[inline]
    pub fn size(&self) -> u64 {
        u64::from(OBJECT_ALIGNMENT) + array_size(REFERENCE, self.references) + array_size(StorageType::I8, self.bytes)
    }
}

#[inline(always)]
fn write_words(target: &mut [u8], words: &[u32]) {
    let target = target[..size_of_val(words)].as_chunks_mut().0;
    target.iter_mut().zip(words).for_each(|(target, word)| *target = word.to_le_bytes());
}

impl Store {
    /// A handle that is consumed until it is [given](Heap::hand_over) something.
    pub(crate) fn new_handle(&mut self) -> Result<Ref, Cause> {
        let (header, handle) = (self.heap.continuation_headers().handle, self.allocate(OBJECT_ALIGNMENT.into())?);
        write_words(self.heap.bytes_mut(handle.0, OBJECT_ALIGNMENT), &[header.0, 0]);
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

    /// Makes room that has just been allocated a continuation, whose frames the caller must write.
    #[inline(always)]
    pub(crate) fn make_continuation(&mut self, handle: Ref, function: Ref, room: &Room<'_>) -> Suspended {
        let (headers, &Room { arguments, places, references: count, bytes: len }) = (self.continuation_headers(), room);
        let (references, array_size) = (Ref(handle.0 + OBJECT_ALIGNMENT), array_size(REFERENCE, count) as u32);
        let (bytes, frame_references) = (Ref(references.0 + array_size), places.len() as u32);
        let state = Suspended { references, bytes, function, arguments, bound: 0, frame_references, len };

        let all = self.bytes_mut(handle.0, room.size() as u32);
        let (start, rest) = all.split_at_mut((OBJECT_ALIGNMENT + array_size) as usize);
        let first_words = [headers.handle.0, references.0, headers.references.0, count, bytes.0, 0];
        write_words(start, &first_words);
        write_words(rest, &[headers.bytes.0, len, function.0, arguments, 0]);
        // Most continuations need neither call.
        if start.len() > size_of_val(&first_words) {
            start[size_of_val(&first_words)..].fill(0);
        }
        if !places.is_empty() {
            write_words(&mut rest[state.places() as usize..], places);
        }
        state
    }

    #[inline(always)]
    fn words<const N: usize>(&self, object: Ref, offset: u32) -> [u32; N] {
        let words = self.bytes(object.0 + offset, N as u32 * WORD).as_chunks().0;
        std::array::from_fn(|index| u32::from_le_bytes(words[index]))
    }

    /// What a continuation holds, if it can still be used.
    #[inline(always)]
    pub(crate) fn suspended(&self, handle: Ref) -> Result<Suspended, Trap> {
        if handle.is_null() {
            return Err(Trap::NullContinuation);
        }
        let references = Ref(self.word(handle, STATE));
        if references.is_null() {
            return Err(Trap::ContinuationAlreadyConsumed);
        }
        let [count, bytes] = self.words(references, ARRAY_LENGTH_OFFSET);
        let [len, function, arguments, bound] = self.words(Ref(bytes), ARRAY_LENGTH_OFFSET);
        let frame_references = count - 1 - arguments;
        Ok(Suspended {
            references,
            bytes: Ref(bytes),
            function: Ref(function),
            arguments,
            bound,
            frame_references,
            len,
        })
    }

    #[inline(always)]
    pub(crate) fn consume(&mut self, handle: Ref) -> Result<Suspended, Trap> {
        let state = self.suspended(handle)?;
        self.set_word(handle, STATE, 0);
        Ok(state)
    }

    pub(crate) fn hand_over(&mut self, state: Suspended, handle: Ref) {
        self.set_reference(handle, STATE, state.references);
    }

    /// Supplies its next argument.
    pub(crate) fn bind(&mut self, state: &mut Suspended, ty: ValType, value: RawVal) {
        let index = state.bound;
        assert!(index < state.arguments);
        state.bound += 1;
        self.set_word(state.bytes, BOUND, state.bound);
        self.set(state.bytes, CELLS + index * CELL.size(), CELL, value);
        if ty.is_managed() {
            self.set_reference(state.references, element(1 + index), value.reference());
        }
    }

    pub(crate) fn bound_values(&self, state: Suspended) -> impl Iterator<Item = RawVal> {
        (0..state.bound).map(move |index| match self.word(state.references, element(1 + index)) {
            0 => self.get(state.bytes, CELLS + index * CELL.size(), CELL),
            reference => reference.into(),
        })
    }

    /// Its frames, in the form of the tier that has suspended them.
    #[inline(always)]
    pub fn frames(&self, state: Suspended) -> &[u8] {
        let (start, len) = state.frames();
        self.bytes(state.bytes.0 + start, len)
    }

    #[inline(always)]
    pub fn frames_mut(&mut self, state: Suspended) -> &mut [u8] {
        let (start, len) = state.frames();
        self.bytes_mut(state.bytes.0 + start, len)
    }

    /// Copies the references of the frames to where the collector finds them.
    #[inline(always)]
    pub(crate) fn expose_references(&mut self, state: Suspended) {
        self.pair_references(state, |heap, in_frames, in_array| {
            heap.set_reference(state.references, in_array, Ref(heap.word(state.bytes, in_frames)));
        });
    }

    /// Copies them back.
    #[inline(always)]
    pub(crate) fn refresh_references(&mut self, state: Suspended) {
        self.pair_references(state, |heap, in_frames, in_array| {
            heap.set_word(state.bytes, in_frames, heap.word(state.references, in_array));
        });
    }

    #[inline(always)]
    fn pair_references(&mut self, state: Suspended, copy: impl Fn(&mut Self, u32, u32)) {
        for index in 0..state.frame_references {
            let place = state.frames().0 + self.word(state.bytes, state.places() + index * WORD);
            copy(self, place, element(1 + state.arguments + index));
        }
    }
}

//! The array instructions. Those that work on a range follow the rules of [`bulk`](crate::bulk).

use std::ops::Range;

use mimeo_module::object_layout::{ARRAY_ELEMENTS_OFFSET, ARRAY_LENGTH_OFFSET};
use mimeo_module::{DataIndex, DefinedType, ElemIndex, StorageType};

use super::Heap;
use crate::bulk::{BYTES_PER_FUEL, checked_range};
use crate::{Cause, InstanceId, RawVal, Ref, Store, Trap, sparse};

impl Heap {
    #[inline]
    pub fn array_len(&self, array: Ref) -> Result<u32, Trap> {
        if array.is_null() { Err(Trap::NullArray) } else { Ok(self.word(array, ARRAY_LENGTH_OFFSET)) }
    }

    /// Reads an element, zero-extended.
    #[inline]
    pub fn array_get(&self, array: Ref, element: StorageType, index: u32) -> Result<RawVal, Trap> {
        Ok(self.get(array, self.element_offset(array, element, index)?, element))
    }

    #[inline]
    pub fn array_set(&mut self, array: Ref, element: StorageType, index: u32, value: RawVal) -> Result<(), Trap> {
        self.set(array, self.element_offset(array, element, index)?, element, value);
        Ok(())
    }

    #[inline]
    fn element_offset(&self, array: Ref, element: StorageType, index: u32) -> Result<u32, Trap> {
        (index < self.array_len(array)?)
            .then(|| ARRAY_ELEMENTS_OFFSET + index * element.size())
            .ok_or(Trap::ArrayOutOfBounds)
    }

    /// The heap offsets of `len` elements, with the size of one.
    #[inline(always)]
    fn elements(&self, array: Ref, start: u32, len: u32) -> Result<(Range<u32>, u32), Trap> {
        checked_range(start.into(), len.into(), self.array_len(array)? as usize, Trap::ArrayOutOfBounds)?;
        let size = self.type_of(array).expect("an array has a type").element().storage.size();
        let first = array.0 + ARRAY_ELEMENTS_OFFSET + start * size;
        Ok((first..first + len * size, size))
    }

    /// The barrier for the elements of `array` at these heap offsets.
    #[inline]
    fn mark_elements(&mut self, array: Ref, elements: &Range<u32>) {
        if self.old_end.is_some() && self.type_of(array).is_some_and(|ty| ty.element().storage.unpacked().is_managed())
        {
            self.cards.mark_all(elements.start - ARRAY_ELEMENTS_OFFSET..elements.end - ARRAY_ELEMENTS_OFFSET);
        }
    }

    /// Runs `work` on the bytes at `range` with the context, which is how long work sees an interrupt.
    fn write<R>(&mut self, range: Range<u32>, work: impl FnOnce(&super::VmStoreContext, &mut [u8]) -> R) -> R {
        let spaces = self.spaces.as_mut().expect("an object implies a heap");
        work(&self.context, spaces.bytes_mut(range.start, range.end - range.start))
    }

    fn fill(&mut self, (range, size): (Range<u32>, u32), value: RawVal) -> Result<(), Trap> {
        let (mut bits, mut width) = (value.u128() & u128::MAX >> (128 - 8 * size), 8 * size);
        while width < u128::BITS {
            (bits, width) = (bits | bits << width, 2 * width);
        }
        let pattern = bits.to_le_bytes();
        self.write(range, |context, bytes| {
            context.in_pieces(bytes.len(), false, |piece| {
                let (whole, rest) = bytes[piece].as_chunks_mut();
                whole.fill(pattern);
                rest.copy_from_slice(&pattern[..rest.len()]);
            })
        })
    }
}

impl Store {
    /// `array.new` and `array.new_default`.
    pub fn array_new(&mut self, ty: &DefinedType, len: u32, value: RawVal) -> Result<Ref, Cause> {
        self.charge_elements(len, ty.element().storage.size())?;
        self.new_filled_array(ty, len, value)
    }

    /// An array of `len` copies of `value`, which is kept alive meanwhile. Charges no fuel.
    pub fn new_filled_array(&mut self, ty: &DefinedType, len: u32, mut value: RawVal) -> Result<Ref, Cause> {
        let is_managed = ty.element().storage.unpacked().is_managed();
        self.heap.roots.scoped.extend(is_managed.then_some(value.reference()));
        let array = self.new_array(ty, len);
        if is_managed {
            value = self.heap.roots.scoped.pop().unwrap_or_default().into();
        }
        let array = array?;
        // An array that an interrupt leaves half written is unreachable, so the collector never reads it.
        let (range, size) = self.heap.elements(array, 0, len)?;
        if range.len() >= sparse::LARGE && value.u128() << (128 - 8 * size) == 0 {
            let clear = |context: &super::VmStoreContext, bytes: &mut [u8]| {
                context.in_pieces(bytes.len(), false, |piece| sparse::clear(&mut bytes[piece]))
            };
            self.heap.write(range, clear)?;
        } else {
            self.heap.fill((range, size), value)?;
        }
        Ok(array)
    }

    pub fn array_new_data(
        &mut self,
        instance: InstanceId,
        ty: &DefinedType,
        source: (DataIndex, u32),
        len: u32,
    ) -> Result<Ref, Cause> {
        self.data_range(instance, source, len, ty.element().storage.size())?;
        let array = self.new_array(ty, len)?;
        self.array_init_data(instance, (array, 0), source, len)?;
        Ok(array)
    }

    pub fn array_new_elem(
        &mut self,
        instance: InstanceId,
        ty: &DefinedType,
        source: (ElemIndex, u32),
        len: u32,
    ) -> Result<Ref, Cause> {
        self.item_range(instance, source, len)?;
        let array = self.new_array(ty, len)?;
        self.array_init_elem(instance, (array, 0), source, len)?;
        Ok(array)
    }

    pub fn array_fill(&mut self, (array, to): (Ref, u32), value: RawVal, len: u32) -> Result<(), Trap> {
        let elements = self.heap.elements(array, to, len)?;
        self.charge_elements(len, elements.1)?;
        self.heap.mark_elements(array, &elements.0);
        self.heap.fill(elements, value)
    }

    pub fn array_copy(&mut self, (target, to): (Ref, u32), (source, from): (Ref, u32), len: u32) -> Result<(), Trap> {
        self.heap.array_len(source)?;
        let ((to, size), (from, _)) = (self.heap.elements(target, to, len)?, self.heap.elements(source, from, len)?);
        self.charge_elements(len, size)?;
        if len == 0 {
            return Ok(());
        }
        self.heap.mark_elements(target, &to);
        let spaces = self.heap.spaces.as_mut().expect("an object implies a heap");
        if let Some([target, source]) = spaces.in_both_halves(&to, &from) {
            return self.context.copy(target, source);
        }
        let start = to.start.min(from.start);
        self.heap.write(start..to.end.max(from.end), |context, bytes| {
            context.copy_within(
                bytes,
                (from.start - start) as usize..(from.end - start) as usize,
                (to.start - start) as usize,
            )
        })
    }

    pub fn array_init_data(
        &mut self,
        instance: InstanceId,
        (array, to): (Ref, u32),
        source: (DataIndex, u32),
        len: u32,
    ) -> Result<(), Trap> {
        let (to, size) = self.heap.elements(array, to, len)?;
        let from = self.data_range(instance, source, len, size)?;
        self.charge_elements(len, size)?;
        let data = &self.instances[instance].data(source.0)[from];
        self.heap.write(to, |context, bytes| context.copy(bytes, data))
    }

    pub fn array_init_elem(
        &mut self,
        instance: InstanceId,
        (array, to): (Ref, u32),
        source: (ElemIndex, u32),
        len: u32,
    ) -> Result<(), Trap> {
        let (to, size) = self.heap.elements(array, to, len)?;
        let from = self.item_range(instance, source, len)?;
        self.charge_elements(len, size)?;
        self.heap.mark_elements(array, &to);
        let items = &self.instances[instance].elements[source.0][from];
        self.heap.write(to, |_, bytes| {
            bytes.as_chunks_mut().0.iter_mut().zip(items).for_each(|(element, item)| *element = item.0.to_le_bytes());
        });
        Ok(())
    }

    fn data_range(
        &self,
        instance: InstanceId,
        (segment, from): (DataIndex, u32),
        len: u32,
        size: u32,
    ) -> Result<Range<usize>, Trap> {
        let available = self.instances[instance].data(segment).len();
        checked_range(from.into(), u64::from(len) * u64::from(size), available, Trap::MemoryOutOfBounds)
    }

    fn item_range(
        &self,
        instance: InstanceId,
        (segment, from): (ElemIndex, u32),
        len: u32,
    ) -> Result<Range<usize>, Trap> {
        checked_range(from.into(), len.into(), self.instances[instance].elements[segment].len(), Trap::TableOutOfBounds)
    }

    fn charge_elements(&self, len: u32, size: u32) -> Result<(), Trap> {
        self.charge(u64::from(len) * u64::from(size) / BYTES_PER_FUEL)
    }
}

//! Arrays in the managed heap.

use cranelift_codegen::ir::condcodes::IntCC;
use cranelift_codegen::ir::types::I32;
use cranelift_codegen::ir::{InstBuilder, MemFlagsData, Value};
use mimeo_code::RuntimeCall;
use mimeo_module::object_layout::{ARRAY_ELEMENTS_OFFSET, ARRAY_LENGTH_OFFSET, array_size};
use mimeo_module::{DefinedType, TypeIndex};
use mimeo_runtime::Trap;

use super::Translator;
use super::context::Region;

/// The longest array of constant length that `array.new` fills without a loop.
const LONGEST_INLINE: u64 = 16;

impl Translator<'_, '_> {
    /// `array.new`, or without an operand for the elements, `array.new_default`.
    pub(super) fn array_new(&mut self, ty: TypeIndex, has_operand: bool) -> Value {
        let len = self.pop();
        let element = self.module.types[ty].element().storage.unpacked();
        let value = if has_operand { self.pop() } else { self.zero(element) };
        if let Some(len) = self.as_constant(len).filter(|&len| len <= LONGEST_INLINE && self.fuel.is_none()) {
            return self.array_of(ty, &vec![value; len as usize]);
        }
        self.filled_array(ty, value, len)
    }

    /// An instruction that makes an array of the type that is its first immediate.
    pub(super) fn array_from_runtime(&mut self, call: RuntimeCall, immediates: &[u32]) -> Value {
        let array = self.runtime_instruction(call, immediates);
        let array = self.ins().ireduce(I32, array);
        self.fresh(array, &self.module.types[TypeIndex(immediates[0])])
    }

    pub(super) fn array_of(&mut self, ty: TypeIndex, elements: &[Value]) -> Value {
        let ty = &self.module.types[ty];
        let storage = ty.element().storage;
        let size = self.i64(array_size(storage, elements.len() as u32));
        let len = self.i32(elements.len() as u32);
        let (array, address) = self.allocate_array(ty, size, len);
        for (index, &value) in (0..).zip(elements) {
            self.write_storage(
                storage,
                self.element_flags(),
                value,
                address,
                ARRAY_ELEMENTS_OFFSET + index * storage.size(),
            );
        }
        self.fresh(array, ty)
    }

    /// An array of `size` bytes whose elements are not written yet, and its address.
    pub(super) fn allocate_array(&mut self, ty: &DefinedType, size: Value, len: Value) -> (Value, Value) {
        let array = self.allocate(ty, size);
        let address = self.object_address(array);
        self.store(Region::FrozenObject, len, address, ARRAY_LENGTH_OFFSET as i32);
        (array, address)
    }

    pub(super) fn element_flags(&self) -> MemFlagsData {
        self.regions.flags(Region::Element)
    }

    pub(super) fn array_len(&mut self, array: Value) -> Value {
        let flags = self.object_flags(array, Region::FrozenObject, Some(Trap::NullArray));
        let address = self.object_address(array);
        self.ins().load(I32, flags, address, ARRAY_LENGTH_OFFSET as i32)
    }

    /// The address that is [`ARRAY_ELEMENTS_OFFSET`] below an element.
    fn checked_element(&mut self, array: Value, index: Value, size: u32) -> Value {
        let len = self.array_len(array);
        let is_outside = self.ins().icmp(IntCC::UnsignedGreaterThanOrEqual, index, len);
        self.trap_if(is_outside, Trap::ArrayOutOfBounds);
        let address = self.object_address(array);
        self.element_address(address, index, size)
    }

    pub(super) fn array_get(&mut self, ty: TypeIndex, is_signed: bool) -> Value {
        let storage = self.module.types[ty].element().storage;
        let [array, index] = self.pop_array();
        let address = self.checked_element(array, index, storage.size());
        let value = self.read_storage(storage, self.element_flags(), address, ARRAY_ELEMENTS_OFFSET);
        if is_signed { self.extend_sign(storage, value) } else { value }
    }

    pub(super) fn array_set(&mut self, ty: TypeIndex) {
        let storage = self.module.types[ty].element().storage;
        let [array, index, value] = self.pop_array();
        let address = self.checked_element(array, index, storage.size());
        if self.needs_barrier(storage, value) {
            self.mark_card(array, Some(index));
        }
        self.write_storage(storage, self.element_flags(), value, address, ARRAY_ELEMENTS_OFFSET);
    }
}

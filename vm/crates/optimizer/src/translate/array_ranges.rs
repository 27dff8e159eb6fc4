//! Makes, fills and copies ranges of array elements: a short one in a loop, and any other in the runtime.

use cranelift_codegen::ir::condcodes::IntCC;
use cranelift_codegen::ir::types::{F32, I32, I64};
use cranelift_codegen::ir::{Block, InstBuilder, MemFlagsData, Value};
use mimeo_code::RuntimeCall;
use mimeo_module::object_layout::{ARRAY_ELEMENTS_OFFSET, CARD_BITS, OBJECT_ALIGNMENT};
use mimeo_module::{StorageType, TypeIndex, ValType};
use mimeo_runtime::context::StoreOffset;

use super::Translator;
use super::context::Region;
use super::control::Kind;
use super::structs::stored_type;

/// The bytes that a loop moves at a time, where it can.
const WORD: u32 = 8;
const _: () = assert!(OBJECT_ALIGNMENT.is_multiple_of(WORD) && ARRAY_ELEMENTS_OFFSET.is_multiple_of(WORD));
/// The most elements for which a loop beats a call to the runtime.
const LONGEST_LOOP: u64 = 48;
/// The most such loops in a function. Each takes Cranelift about ten times as long as a call does.
pub const MOST_LOOPS: u32 = 32;

impl Translator<'_, '_> {
    /// An array of `len` copies of `value`.
    pub(super) fn filled_array(&mut self, index: TypeIndex, value: Value, len: Value) -> Value {
        let ty = &self.module.types[index];
        let storage = ty.element().storage;
        let short = |this: &mut Self, _| {
            let header = this.i64((ARRAY_ELEMENTS_OFFSET + OBJECT_ALIGNMENT - 1).into());
            let unaligned = this.element_address(header, len, storage.size());
            let size = this.ins().band_imm_s(unaligned, -i64::from(OBJECT_ALIGNMENT));
            let (array, address) = this.allocate_array(ty, size, len);
            match this.repeated_in_a_word(storage, value) {
                // The padding makes up the last word.
                Some(word) => {
                    let bytes = this.ins().iadd_imm_s(size, -i64::from(ARRAY_ELEMENTS_OFFSET));
                    this.for_each_step(WORD, bytes, |this, offset| {
                        let address = this.ins().iadd(address, offset);
                        this.store(Region::Element, word, address, ARRAY_ELEMENTS_OFFSET as i32);
                    });
                }
                None => this.fill_elements(storage, address, value, len),
            }
            this.push(array);
        };
        self.short_or_general(len, &[ValType::I32], short, |this| {
            this.set_store_field(Region::Call, StoreOffset::overflow(0), value);
            let array = this.call_runtime(RuntimeCall::ArrayNew, &[len], &[index.0.into()]);
            let array = this.ins().ireduce(I32, array);
            this.push(array);
        });
        let array = self.pop();
        self.fresh(array, ty)
    }

    pub(super) fn array_fill(&mut self, ty: TypeIndex) {
        let storage = self.module.types[ty].element().storage;
        let [array, to, value, len] = self.pop_array();
        let short = |this: &mut Self, otherwise| {
            let address = this.continue_if_within(storage, array, to, len, otherwise);
            if this.needs_barrier(storage, value) {
                this.mark_short_range(array, to, len);
            }
            this.fill_elements(storage, address, value, len);
        };
        self.short_or_general(len, &[], short, |this| {
            this.set_store_field(Region::Call, StoreOffset::overflow(0), value);
            this.call_runtime(RuntimeCall::ArrayFill, &[array, to, len], &[]);
        });
    }

    pub(super) fn array_copy(&mut self, ty: TypeIndex) {
        let storage = self.module.types[ty].element().storage;
        let operands @ [target, start, source, from, len] = self.pop_array();
        let short = |this: &mut Self, otherwise| {
            let to = this.continue_if_within(storage, target, start, len, otherwise);
            let from = this.continue_if_within(storage, source, from, len, otherwise);
            let (distance, bytes) = (this.ins().isub(to, from), this.bytes_of(storage, len));
            let may_go_upwards = this.ins().icmp(IntCC::UnsignedGreaterThanOrEqual, distance, bytes);
            this.continue_if(may_go_upwards, otherwise);
            if storage.unpacked().is_managed() {
                this.mark_short_range(target, start, len);
            }
            this.copy_upwards(storage, [to, from], bytes);
        };
        self.short_or_general(len, &[], short, |this| _ = this.call_runtime(RuntimeCall::ArrayCopy, &operands, &[]));
    }

    /// Nothing collects meanwhile, so a reference can be copied as a number.
    fn copy_upwards(&mut self, storage: StorageType, addresses: [Value; 2], bytes: Value) {
        let copy = |this: &mut Self, ty, offset| {
            let [to, from] = addresses.map(|address| this.ins().iadd(address, offset));
            let bits = this.load(ty, Region::Element, from, ARRAY_ELEMENTS_OFFSET as i32);
            this.store(Region::Element, bits, to, ARRAY_ELEMENTS_OFFSET as i32);
        };
        if storage.size() != WORD / 2 {
            return self.for_each_step(storage.size(), bytes, |this, offset| copy(this, stored_type(storage), offset));
        }
        let pairs = self.ins().band_imm_s(bytes, -i64::from(WORD));
        self.for_each_step(WORD, pairs, |this, offset| copy(this, I64, offset));
        let (is_odd, last, done) =
            (self.ins().band_imm_u(bytes, i64::from(WORD / 2)), self.new_block(), self.new_block());
        self.ins().brif(is_odd, last, &[], done, &[]);
        self.continue_in(last, self.cold);
        copy(self, I32, pairs);
        self.ins().jump(done, &[]);
        self.continue_in(done, self.cold);
    }

    /// The bits of as many copies of an element as fill a word, if that is more than one.
    fn repeated_in_a_word(&mut self, storage: StorageType, value: Value) -> Option<Value> {
        let mask = (storage.size() < WORD).then(|| (1_u64 << (8 * storage.size())) - 1)?;
        let bits = if self.type_of(value) == F32 { self.ins().bitcast(I32, MemFlagsData::new(), value) } else { value };
        let bits = self.widen(bits);
        let element = self.ins().band_imm_u(bits, mask.cast_signed());
        Some(self.ins().imul_imm_u(element, (u64::MAX / mask).cast_signed()))
    }

    /// Translates both ways of doing an instruction, each of which pushes `results`.
    ///
    /// `short` may give up, before it has had any effect, by going to the block that it is given.
    fn short_or_general(
        &mut self,
        len: Value,
        results: &[ValType],
        short: impl FnOnce(&mut Self, Block),
        general: impl FnOnce(&mut Self),
    ) {
        // Only the runtime charges fuel for elements.
        let is_allowed = self.fuel.is_none() && self.array_loops_left > 0;
        if !is_allowed || self.cold || self.as_constant(len).is_some_and(|len| len > LONGEST_LOOP) {
            return general(self);
        }
        self.array_loops_left -= 1;
        self.open(Kind::Block, &[], results);
        let (is_short, otherwise) =
            (self.ins().icmp_imm_u(IntCC::UnsignedLessThanOrEqual, len, LONGEST_LOOP.cast_signed()), self.new_block());
        self.continue_if(is_short, otherwise);
        short(self, otherwise);
        self.end_arm();
        self.continue_in(otherwise, true);
        general(self);
        self.close();
    }

    /// Goes on if the array has `len` elements from `start`. Gives the address [`ARRAY_ELEMENTS_OFFSET`] below them.
    fn continue_if_within(
        &mut self,
        storage: StorageType,
        array: Value,
        start: Value,
        len: Value,
        otherwise: Block,
    ) -> Value {
        let [start, len, available] = [start, len, self.array_len(array)].map(|value| self.widen(value));
        let end = self.ins().iadd(start, len);
        let fits = self.ins().icmp(IntCC::UnsignedLessThanOrEqual, end, available);
        self.continue_if(fits, otherwise);
        let address = self.object_address(array);
        self.element_address(address, start, storage.size())
    }

    /// The barrier for `len` references from `start`. They are too few to lie on more than two cards.
    fn mark_short_range(&mut self, array: Value, start: Value, len: Value) {
        const { assert!(LONGEST_LOOP * 4 <= 1 << CARD_BITS) };
        let end = self.ins().iadd(start, len);
        [start, end].into_iter().for_each(|index| self.mark_card(array, Some(index)));
    }

    fn fill_elements(&mut self, storage: StorageType, address: Value, value: Value, len: Value) {
        let bytes = self.bytes_of(storage, len);
        self.for_each_step(storage.size(), bytes, |this, offset| {
            let address = this.ins().iadd(address, offset);
            this.write_storage(storage, this.element_flags(), value, address, ARRAY_ELEMENTS_OFFSET);
        });
    }

    fn bytes_of(&mut self, storage: StorageType, len: Value) -> Value {
        let len = self.widen(len);
        self.ins().ishl_imm_u(len, i64::from(storage.size().ilog2()))
    }

    /// Runs `body`, which must be straight code, with each multiple of `step` below `bytes`.
    fn for_each_step(&mut self, step: u32, bytes: Value, body: impl FnOnce(&mut Self, Value)) {
        let (zero, again, done) = (self.i64(0), self.new_block(), self.new_block());
        let offset = self.builder.append_block_param(again, I64);
        self.ins().brif(bytes, again, &[zero.into()], done, &[]);
        self.builder.switch_to_block(again);
        body(self, offset);
        let next = self.ins().iadd_imm_u(offset, i64::from(step));
        let has_more = self.ins().icmp(IntCC::UnsignedLessThan, next, bytes);
        self.ins().brif(has_more, again, &[next.into()], done, &[]);
        self.builder.seal_block(again);
        self.continue_in(done, self.cold);
    }
}

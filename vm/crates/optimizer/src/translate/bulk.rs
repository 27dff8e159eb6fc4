//! Instructions that the runtime carries out, and the small copies and fills that do without it.

use cranelift_codegen::ir::types::{I8, I8X16, I16, I32, I64};
use cranelift_codegen::ir::{InstBuilder, Type, Value};
use mimeo_code::RuntimeCall;
use mimeo_module::MemoryIndex;
use mimeo_runtime::BYTES_PER_FUEL;
use mimeo_templates::Address;
use smallvec::SmallVec;

use super::Translator;

/// The most bytes that are copied or filled inline. A copy holds them all in registers, as its ranges may overlap.
const LONGEST_INLINE: u64 = 128;

/// The type and the offsets of the accesses that cover `len` bytes.
fn pieces(len: u64) -> (Type, SmallVec<[i32; 8]>) {
    let (width, offsets) = mimeo_code::bulk::pieces(len as u32);
    ([I8, I16, I32, I64, I8X16][width.ilog2() as usize], offsets.map(u32::cast_signed).collect())
}

impl Translator<'_, '_> {
    /// Calls the runtime with the instruction's operands and these immediates.
    pub(super) fn runtime_instruction(&mut self, call: RuntimeCall, immediates: &[u32]) -> Value {
        let operands = self.pop_many(call.param_count() - immediates.len());
        let immediates: SmallVec<[u64; 2]> = immediates.iter().map(|&immediate| immediate.into()).collect();
        self.call_runtime(call, &operands, &immediates)
    }

    /// The length on top of the stack, if it is a small constant.
    fn small_length(&self) -> Option<u64> {
        self.as_constant(self.peek()).filter(|len| (1..=LONGEST_INLINE).contains(len))
    }

    pub(super) fn memory_copy(&mut self, target: MemoryIndex, source: MemoryIndex) {
        let Some(len) = self.small_length() else {
            self.runtime_instruction(RuntimeCall::MemoryCopy, &[target.0, source.0]);
            return;
        };
        let [to, from, _] = self.pop_array();
        self.store_fuel();
        let (to, from) = (self.memory_address(target, to, 0, len), self.memory_address(source, from, 0, len));
        let (ty, offsets) = pieces(len);
        let load = |&offset: &i32| self.ins().load(ty, from.flags, from.pointer, from.offset + offset);
        let values: SmallVec<[Value; 8]> = offsets.iter().map(load).collect();
        self.charge_for_writing(to, len);
        for (value, offset) in values.into_iter().zip(offsets) {
            self.ins().store(to.flags, value, to.pointer, to.offset + offset);
        }
    }

    pub(super) fn memory_fill(&mut self, memory: MemoryIndex) {
        let Some(len) = self.small_length() else {
            self.runtime_instruction(RuntimeCall::MemoryFill, &[memory.0]);
            return;
        };
        let [to, byte, _] = self.pop_array();
        self.store_fuel();
        let to = self.memory_address(memory, to, 0, len);
        let (ty, offsets) = pieces(len);
        let byte = self.ins().ireduce(I8, byte);
        let pattern = match ty {
            I8 => byte,
            I8X16 => self.ins().splat(ty, byte),
            _ => {
                let wide = self.ins().uextend(ty, byte);
                self.ins().imul_imm_u(wide, 0x0101_0101_0101_0101 >> (64 - ty.bits()))
            }
        };
        self.charge_for_writing(to, len);
        for offset in offsets {
            self.ins().store(to.flags, pattern, to.pointer, to.offset + offset);
        }
    }

    /// Like the runtime, checks the range before it charges, and charges before it writes.
    fn charge_for_writing(&mut self, to: Address, len: u64) {
        if self.fuel.is_some() || self.may_tear(len) {
            self.touch_end(to, len);
        }
        if self.fuel.is_some() {
            self.charge_fuel(len / BYTES_PER_FUEL);
            self.store_fuel();
            self.test_fuel();
        }
    }
}

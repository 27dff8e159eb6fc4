//! Addresses in linear memory, with their bounds checks.

use cranelift_codegen::ir::condcodes::IntCC;
use cranelift_codegen::ir::types::{I8, I32, I64};
use cranelift_codegen::ir::{InstBuilder, StackSlotData, StackSlotKind, Value};
use mimeo_code::RuntimeCall;
use mimeo_module::MemoryIndex;
use mimeo_runtime::context::ContextLayout;
use mimeo_runtime::{BoundsMode, TRAILING_GUARD, Trap};
use mimeo_templates::{Access, AccessKind, Address};
use wasmparser::{MemArg, MemArgTarget};

use super::Translator;
use super::context::Region;
use crate::trap_codes;

fn memory_of(memarg: MemArg) -> MemoryIndex {
    let MemArgTarget::Memory(memory) = memarg.target else { unreachable!("validation admits only memories") };
    MemoryIndex(memory)
}

impl Translator<'_, '_> {
    /// The place that a load, a store or an atomic instruction accesses.
    pub(super) fn access(&mut self, memarg: MemArg, access: Access, index: Value) -> Address {
        if access.atomic && access.width > 1 {
            let mask = i64::from(access.width - 1);
            let effective = self.ins().iadd_imm_u(index, memarg.offset.cast_signed() & mask);
            let misalignment = self.ins().band_imm_u(effective, mask);
            self.trap_if(misalignment, Trap::HeapMisaligned);
        }
        let address = self.memory_address(memory_of(memarg), index, memarg.offset, access.width.into());
        if access.kind == AccessKind::Store && self.may_tear(access.width.into()) {
            self.touch_end(address, access.width.into());
        }
        address
    }

    /// Whether writing `len` bytes takes a store that could write its first half and then trap.
    pub(super) fn may_tear(&self, len: u64) -> bool {
        len >= 16 && self.isa.arch().tears_vector_stores() && self.env.options.bounds.is_guarded()
    }

    /// Traps unless the last of `len` bytes is in bounds.
    pub(super) fn touch_end(&mut self, start: Address, len: u64) {
        self.ins().load(I8, start.flags, start.pointer, start.offset + len as i32 - 1);
    }

    /// Keeps a load in a cycle from being replaced by an earlier one, if another thread may write the memory.
    ///
    /// The language allows that, but C's `volatile` becomes a plain load, and a loop that waits on one would never end.
    /// The IR has no barrier that is free, so this is a store to the frame that claims to be one to memory.
    pub(super) fn forget_shared_memory(&mut self) {
        if self.module.memories.values().any(|memory| memory.shared) {
            let new_slot =
                || self.builder.create_sized_stack_slot(StackSlotData::new(StackSlotKind::ExplicitSlot, 4, 2));
            let slot = *self.decoy_slot.get_or_insert_with(new_slot);
            let (pointer, zero) = (self.ins().stack_addr(I64, slot, 0), self.ins().iconst(I32, 0));
            self.store(Region::Memory, zero, pointer, 0);
        }
    }

    fn is_guarded(&self, memory: MemoryIndex) -> bool {
        self.env.options.bounds.is_guarded() && self.module.memories[memory].can_be_guarded()
    }

    fn least_size(&self, memory: MemoryIndex) -> u64 {
        let ty = self.module.memories[memory];
        ty.bytes_in(ty.limits.minimum)
    }

    /// The address of `width` bytes. Any of them that are out of bounds have trapped here, or will fault.
    pub(super) fn memory_address(&mut self, memory: MemoryIndex, index: Value, offset: u64, width: u64) -> Address {
        let reach = offset.saturating_add(width);
        let least_size = self.least_size(memory);
        let constant = self.as_constant(index);
        let always_fits = constant.is_some_and(|index| index.saturating_add(reach) < least_size);
        let index = self.widen(index);
        let faults_outside = self.is_guarded(memory) && reach <= TRAILING_GUARD;
        if !(always_fits || faults_outside) {
            self.check_bounds(memory, index, reach);
        }

        let flags =
            self.regions.flags(Region::Memory).with_trap_code(Some(trap_codes::encode_fault(Trap::MemoryOutOfBounds)));
        // A constant index is better added to the pinned register, one copy of which serves many accesses.
        if let BoundsMode::Low(base) = self.env.options.bounds
            && memory.0 == 0
            && faults_outside
            && constant.is_none()
        {
            return Address { pointer: index, offset: (base.get() + offset as u32).cast_signed(), flags };
        }
        let base = match self.env.layout.pins_memory && memory.0 == 0 {
            true => self.pinned,
            false if self.is_guarded(memory) => self.context_constant(I64, ContextLayout::memory(memory).base),
            false => self.context_field(I64, ContextLayout::memory(memory).base),
        };
        let pointer = self.ins().iadd(base, index);
        match i32::try_from(reach) {
            Ok(_) => Address { pointer, offset: offset as i32, flags },
            Err(_) => Address { pointer: self.ins().iadd_imm_s(pointer, offset.cast_signed()), offset: 0, flags },
        }
    }

    /// Traps unless the memory has `reach` bytes from `index` on.
    fn check_bounds(&mut self, memory: MemoryIndex, index: Value, reach: u64) {
        let len = self.context_field(I64, ContextLayout::memory(memory).len);
        let least_size = self.least_size(memory);
        let (is_always_room, reach) = (reach <= least_size, self.i64(reach));
        let is_outside = if is_always_room {
            let last = self.ins().isub(len, reach);
            self.ins().icmp(IntCC::UnsignedGreaterThan, index, last)
        } else {
            let end = self.ins().uadd_overflow_trap(index, reach, trap_codes::encode(Trap::MemoryOutOfBounds));
            self.ins().icmp(IntCC::UnsignedGreaterThan, end, len)
        };
        self.trap_if(is_outside, Trap::MemoryOutOfBounds);
    }

    pub(super) fn memory_size(&mut self, memory: MemoryIndex) {
        let ty = self.module.memories[memory];
        let pages = if ty.shared {
            self.runtime_instruction(RuntimeCall::MemorySize, &[memory.0])
        } else {
            let len = self.context_field(I64, ContextLayout::memory(memory).len);
            self.ins().ushr_imm_u(len, i64::from(ty.page_size_log2))
        };
        let pages = self.narrow_unless(ty.is_64, pages);
        self.push(pages);
    }

    pub(super) fn memory_grow(&mut self, memory: MemoryIndex) {
        let before = self.runtime_instruction(RuntimeCall::MemoryGrow, &[memory.0]);
        let before = self.narrow_unless(self.module.memories[memory].is_64, before);
        self.push(before);
    }

    /// A wait or a notification.
    pub(super) fn synchronize(&mut self, call: RuntimeCall, memarg: MemArg) {
        let operands = self.pop_many(call.param_count() - 2);
        let result = self.call_runtime(call, &operands, &[memory_of(memarg).0.into(), memarg.offset]);
        let result = self.ins().ireduce(I32, result);
        self.push(result);
    }
}

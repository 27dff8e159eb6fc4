//! The instructions on linear memory, and the policy for checking their bounds.

use mimeo_code::RuntimeCall;
use mimeo_module::MemoryIndex;
use mimeo_module::opcode::HAS_MEMORY_INDEX;
use mimeo_runtime::context::ContextLayout;
use mimeo_runtime::{BoundsMode, TRAILING_GUARD, Trap};
use mimeo_templates::Op;
use smallvec::SmallVec;
use wasmparser::{MemArg, MemArgTarget, Operator};

use super::access::Address;
use super::backend::Backend;
use super::function::Function;
use super::plan::Plan;
use super::value::{Place, Ty, Value};

/// The most bytes that `memory.copy` or `memory.fill` moves without calling the runtime.
const INLINE_BYTES: i32 = 64;
/// An access at this offset or below ends in the guard at worst.
const GUARDED_OFFSET: u64 = TRAILING_GUARD - 16;

/// The immediates of an access.
#[derive(Clone, Copy)]
pub struct MemoryOperand {
    memory: MemoryIndex,
    offset: u64,
}

impl From<MemArg> for MemoryOperand {
    fn from(memarg: MemArg) -> Self {
        let MemArgTarget::Memory(memory) = memarg.target else { unreachable!("validation refuses array accesses") };
        Self { memory: MemoryIndex(memory), offset: memarg.offset }
    }
}

impl<B: Backend> Function<'_, B> {
    #[inline(always)]
    fn read_memory_operand(&mut self) -> MemoryOperand {
        let has_index = self.reader.index() & u32::from(HAS_MEMORY_INDEX) != 0;
        let memory = MemoryIndex(if has_index { self.reader.index() } else { 0 });
        MemoryOperand { memory, offset: self.reader.unsigned() }
    }

    #[inline(always)]
    pub fn load(&mut self, plan: &Plan) {
        let (operand, index) = (self.read_memory_operand(), self.pop());
        let address = self.locate(operand, index, plan.access().width);
        // The result may take the index's register.
        self.stack.free = self.stack.free.union(address.owned);
        let result = self.result(plan.result);
        self.emit_load(plan, result.reg(), address.borrowed(), Some(Trap::MemoryOutOfBounds));
        self.push(result);
    }

    pub fn load_to_temporary(&mut self, op: Op, operand: MemoryOperand, index: Value) -> Value {
        let plan = self.plans.of(op);
        let address = self.locate(operand, index, plan.access().width);
        self.stack.free = self.stack.free.union(address.owned);
        let result = self.allocate(plan.result);
        self.emit_load(plan, result.reg(), address.borrowed(), Some(Trap::MemoryOutOfBounds));
        result
    }

    #[inline(always)]
    pub fn store(&mut self, plan: &Plan) {
        let operand = self.read_memory_operand();
        self.store_at(plan, operand);
    }

    #[inline(always)]
    pub fn store_at(&mut self, plan: &Plan, operand: MemoryOperand) {
        let (value, index) = (self.pop(), self.pop());
        self.store_value(plan, operand, index, value);
    }

    #[inline(always)]
    fn store_value(&mut self, plan: &Plan, operand: MemoryOperand, index: Value, value: Value) {
        let index = self.forestall_tearing(plan.op, operand, index);
        let value = self.storable(plan, value);
        let address = self.locate(operand, index, plan.access().width);
        self.emit_store(plan, value, address, Some(Trap::MemoryOutOfBounds));
    }

    /// Loads a vector that is about to be stored, where the store could write its first half and then trap.
    #[inline(always)]
    fn forestall_tearing(&mut self, op: Op, operand: MemoryOperand, index: Value) -> Value {
        if !B::ARCH.tears_vector_stores() || op != Op::V128Store || self.env.options.bounds == BoundsMode::Checked {
            return index;
        }
        let index = self.in_register(index);
        let old = self.load_to_temporary(Op::V128Load, operand, lent(index));
        self.release(old);
        index
    }

    /// A vector or atomic access.
    pub fn any_access(&mut self, op: Op, operand: MemoryOperand, immediate: u128) {
        let info = op.info();
        let access = info.access.expect("the opcode has a memory operand");
        let needs_snippet = access.atomic || matches!(op, Op::V128Load | Op::V128Store);
        let somewhere = Address::at(B::SCRATCH, 0);
        if !needs_snippet && (!self.plans.key.templates || self.choose_form(op, Some(&somewhere)).is_none()) {
            return self.access_through_helper(op, operand, immediate);
        }
        // The index lies under the other operands. Its position keeps a constant, so that they keep their slots.
        let position = self.stack.height() - 1 - info.params().len();
        let mut index = std::mem::replace(&mut self.stack.values[position], Value::constant(Ty::I32, 0));
        if access.atomic && access.width > 1 {
            index = self.in_register(index);
            self.compute(Op::I32Add, B::SCRATCH, index.reg(), operand.offset as i32 & 7);
            self.compute(Op::I32And, B::SCRATCH, B::SCRATCH, i32::from(access.width) - 1);
            let misaligned = self.trap_label(Trap::HeapMisaligned);
            B::jump_if_zero(&mut self.asm, B::SCRATCH, false, misaligned);
        }
        let index = self.forestall_tearing(op, operand, index);
        let address = self.locate(operand, index, access.width);
        let form = self.choose_form(op, Some(&address)).expect("the opcode has a snippet");
        self.emit_form(op, form, immediate, Some(address), true);
        let result = info.result.map(|_| self.pop());
        self.pop();
        result.into_iter().for_each(|result| self.push(result));
    }

    /// The address of an access, which takes over the register of `index`. It faults unless it is checked here.
    #[inline(always)]
    fn locate(&mut self, operand: MemoryOperand, index: Value, width: u8) -> Address {
        let is_pinned = self.env.layout.pins_memory & (operand.memory == MemoryIndex(0));
        if !is_pinned | (operand.offset > GUARDED_OFFSET) {
            return self.locate_slowly(operand, index, width);
        }
        let offset = operand.offset as i32;
        if index.is(Place::Constant)
            && let Some(address) = index.bits().checked_add(offset).filter(|_| index.bits() >= 0)
        {
            return Address::at(B::CONTEXT, address);
        }
        Address::indexed(B::CONTEXT, self.in_register(index), offset)
    }

    #[inline(never)]
    fn locate_slowly(&mut self, MemoryOperand { memory, offset }: MemoryOperand, index: Value, width: u8) -> Address {
        let (view, ty) = (ContextLayout::memory(memory), self.module.memories[memory]);
        let index = self.in_register(index);
        if self.env.options.bounds.is_guarded() && ty.can_be_guarded() && offset <= GUARDED_OFFSET {
            B::load(&mut self.asm, Ty::I64, B::SCRATCH, B::CONTEXT, view.base.0);
            return Address::indexed(B::SCRATCH, index, offset as i32);
        }

        let end = self.allocate(Ty::I64);
        let extent = offset.saturating_add(width.into());
        if let Ok(extent) = i32::try_from(extent) {
            self.compute(Op::I64Add, end.reg(), index.reg(), extent);
        } else {
            B::constant(&mut self.asm, end.reg(), extent);
            self.compute(Op::I64Add, end.reg(), end.reg(), index.reg());
        }
        let outside = self.trap_label(Trap::MemoryOutOfBounds);
        if ty.is_64 {
            let wrapped = self.compare_with(Op::I64LtU, end.reg(), index.reg());
            B::jump_if(&mut self.asm, wrapped, outside);
        }
        self.release(index);
        B::load(&mut self.asm, Ty::I64, B::SCRATCH, B::CONTEXT, view.len.0);
        let beyond = self.compare_with(Op::I64GtU, end.reg(), B::SCRATCH);
        B::jump_if(&mut self.asm, beyond, outside);
        B::load(&mut self.asm, Ty::I64, B::SCRATCH, B::CONTEXT, view.base.0);
        Address::indexed(B::SCRATCH, end, -i32::from(width))
    }

    /// Compiles `operator` if it is about a memory as a whole, or waits on one.
    pub fn memory_operator(&mut self, operator: &Operator) -> bool {
        let index_type = |memory| Ty::index(self.module.memories[MemoryIndex(memory)].is_64);
        match *operator {
            Operator::MemorySize { mem } if self.module.memories[MemoryIndex(mem)].shared => {
                self.call_runtime(RuntimeCall::MemorySize, &[mem], Some(index_type(mem)));
            }
            Operator::MemorySize { mem } => {
                let size = self.result(index_type(mem));
                B::load(&mut self.asm, Ty::I64, size.reg(), B::CONTEXT, ContextLayout::memory(MemoryIndex(mem)).len.0);
                let shift = i32::from(self.module.memories[MemoryIndex(mem)].page_size_log2);
                self.compute(Op::I64ShrU, size.reg(), size.reg(), shift);
                self.push(size);
            }
            Operator::MemoryGrow { mem } => self.call_runtime(RuntimeCall::MemoryGrow, &[mem], Some(index_type(mem))),
            Operator::MemoryFill { mem } => {
                match self.inline_length().filter(|_| self.stack.peek(1).is(Place::Constant)) {
                    Some(len) => self.fill_inline(MemoryIndex(mem), len),
                    None => self.call_runtime(RuntimeCall::MemoryFill, &[mem], None),
                }
            }
            Operator::MemoryCopy { dst_mem, src_mem } => match self.inline_length() {
                Some(len) => self.copy_inline(MemoryIndex(dst_mem), MemoryIndex(src_mem), len),
                None => self.call_runtime(RuntimeCall::MemoryCopy, &[dst_mem, src_mem], None),
            },
            Operator::MemoryInit { data_index, mem } => {
                self.call_runtime(RuntimeCall::MemoryInit, &[data_index, mem], None)
            }
            Operator::DataDrop { data_index } => self.call_runtime(RuntimeCall::DataDrop, &[data_index], None),
            Operator::MemoryAtomicWait32 { memarg } => self.wait_or_notify(RuntimeCall::AtomicWait32, memarg.into()),
            Operator::MemoryAtomicWait64 { memarg } => self.wait_or_notify(RuntimeCall::AtomicWait64, memarg.into()),
            Operator::MemoryAtomicNotify { memarg } => self.wait_or_notify(RuntimeCall::AtomicNotify, memarg.into()),
            Operator::AtomicFence { .. } => B::fence(&mut self.asm),
            _ => return false,
        }
        true
    }

    fn wait_or_notify(&mut self, call: RuntimeCall, MemoryOperand { memory, offset }: MemoryOperand) {
        self.push(Value::constant(Ty::I32, memory.0 as i32));
        self.push_constant(Ty::I64, offset);
        self.call_runtime(call, &[], Some(Ty::I32));
    }

    /// The length of a bulk operation, if it is a small constant. The runtime does the charging when fuel is counted.
    fn inline_length(&self) -> Option<u32> {
        let len = self.stack.peek(0);
        let is_small = len.is(Place::Constant) && (1..=INLINE_BYTES).contains(&len.bits());
        (is_small && self.metering.fuel.is_none()).then_some(len.bits() as u32)
    }

    /// Everything is loaded before anything is stored, as the ranges may overlap.
    fn copy_inline(&mut self, target: MemoryIndex, source: MemoryIndex, len: u32) {
        self.pop();
        let (from, to) = (self.pop(), self.pop());
        let (from, to) = (self.in_register(from), self.in_register(to));
        let ((load, store), offsets) = pieces(len);
        let loaded: SmallVec<[Value; 4]> = (offsets.iter().enumerate())
            .map(|(piece, &offset)| {
                let index = if piece + 1 == offsets.len() { from } else { lent(from) };
                self.load_to_temporary(load, MemoryOperand { memory: source, offset }, index)
            })
            .collect();
        for (&offset, value) in offsets.iter().zip(loaded) {
            self.store_value(self.plans.of(store), MemoryOperand { memory: target, offset }, lent(to), value);
        }
        self.release(to);
    }

    fn fill_inline(&mut self, memory: MemoryIndex, len: u32) {
        let (_, byte, to) = (self.pop(), self.pop(), self.pop_to_register());
        let ((_, store), offsets) = pieces(len);
        let pattern = u128::MAX / 0xff * u128::from(byte.bits() as u8);
        match store {
            Op::V128Store => self.push_vector(pattern),
            _ => self.push_constant(Ty::I64, pattern as u64),
        }
        let value = self.pop_to_register();
        for offset in offsets {
            self.store_value(self.plans.of(store), MemoryOperand { memory, offset }, lent(to), lent(value));
        }
        self.release(value);
        self.release(to);
    }
}

/// A value in a register, for a use that must leave that register taken.
fn lent(value: Value) -> Value {
    Value::local_in_register(value.ty(), value.slot(), value.reg())
}

/// The load and the store that move `len` bytes, and the offsets of the pieces.
fn pieces(len: u32) -> ((Op, Op), SmallVec<[u64; 4]>) {
    let (width, offsets) = mimeo_code::bulk::pieces(len);
    (access_of_width(width), offsets.map(u64::from).collect())
}

/// The load and the store of an integer of `width` bytes, or else of a vector.
pub fn access_of_width(width: u32) -> (Op, Op) {
    match width {
        1 => (Op::I64Load8U, Op::I64Store8),
        2 => (Op::I64Load16U, Op::I64Store16),
        4 => (Op::I64Load32U, Op::I64Store32),
        8 => (Op::I64Load, Op::I64Store),
        _ => (Op::V128Load, Op::V128Store),
    }
}

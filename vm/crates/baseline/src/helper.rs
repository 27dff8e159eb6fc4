//! Calling an opcode's `eval` where it has no snippet to use.

use mimeo_code::{HelperId, Mark, Symbol};
use mimeo_runtime::Trap;
use mimeo_runtime::context::StoreOffset;
use mimeo_templates::{AccessKind, Op};

use super::backend::Backend;
use super::function::Function;
use super::memory::{MemoryOperand, access_of_width};
use super::value::{Ty, Value};

const CELL: i32 = size_of::<u128>() as i32;

impl<B: Backend> Function<'_, B> {
    /// Replaces the top `count` values by what the helper makes of them.
    pub fn call_helper(&mut self, op: Op, immediate: u128, count: usize, result: Ty) {
        self.mark_again(Mark::Helper);
        self.counts.helper_ops += 1;
        let cells = self.frame.helper_cells::<B>();
        if op.info().immediate.is_some() {
            B::float_constant(&mut self.asm, Ty::V128, B::FLOAT_SCRATCH, immediate);
            B::store(&mut self.asm, Ty::V128, B::FLOAT_SCRATCH, B::FRAME, cells.0 + CELL * count as i32);
        }
        for cell in (0..count as i32).rev() {
            let value = self.pop();
            self.write(value, B::FRAME, cells.0 + CELL * cell);
            self.release(value);
        }

        self.prepare_for_call();
        self.load_store_context(B::SCRATCH);
        B::load(&mut self.asm, Ty::I64, B::SCRATCH, B::SCRATCH, StoreOffset::STACK_LIMIT.0);
        let overflow = self.trap_label(Trap::StackOverflow);
        B::call_helper(&mut self.asm, Symbol::HelperCell(HelperId::of(op)), cells, overflow);
        self.recover_from_call();
        for trap in op.info().traps().filter(|_| op.info().access.is_none()) {
            let failed = self.compare_with(Op::I32Eq, B::EXCEPTION, trap as i32);
            self.trap_if(failed, trap.into());
        }
        let value = self.allocate(result);
        B::load(&mut self.asm, result, value.reg(), B::FRAME, cells.0);
        self.push(value);
    }

    /// A vector access as a plain one of its bytes, with the helper before or after it.
    pub fn access_through_helper(&mut self, op: Op, memory: MemoryOperand, immediate: u128) {
        let info = op.info();
        let access = info.access.filter(|access| !access.atomic).expect("every atomic opcode has a snippet");
        let (load, store) = access_of_width(access.width.min(8).into());
        if access.kind == AccessKind::Store {
            self.call_helper(op, immediate, 1, Ty::I64);
            return self.store_at(self.plans.of(store), memory);
        }
        let vector = info.params().first().map(|_| self.pop_to_register());
        let index = self.pop();
        let bytes = self.load_to_temporary(load, memory, index);
        [Some(bytes), vector].into_iter().flatten().for_each(|value: Value| self.push(value));
        self.call_helper(op, immediate, 1 + info.params().len(), Ty::V128);
    }
}

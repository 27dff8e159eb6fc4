//! The instructions of stack switching. Their operands travel in the overflow area.

use mimeo_code::abi::Place;
use mimeo_code::{RuntimeCall, Stub, Symbol};
use mimeo_module::switching::{HandlerBranch, Translation};
use mimeo_module::{ModuleOffset, TypeIndex, ValType};
use mimeo_runtime::context::StoreOffset;
use mimeo_templates::Op;
use wasmparser::Operator;

use super::backend::{Backend, Transfer};
use super::call::Moves;
use super::function::Function;
use super::value::Ty;

impl<B: Backend> Function<'_, B> {
    /// Compiles `operator` if it is one of them.
    pub fn continuation_operator(&mut self, operator: &Operator) -> bool {
        let module = self.module;
        match *operator {
            Operator::ContNew { cont_type_index } => {
                let params = module.cont_signature(TypeIndex(cont_type_index)).params.len();
                self.call_runtime(RuntimeCall::ContNew, &[params as u32], Some(Ty::Managed));
            }
            Operator::ContBind { argument_index, result_index } => {
                let from = TypeIndex(argument_index);
                let count = module.bound_types(from, TypeIndex(result_index)).len() as u32;
                self.pass_in_overflow(count + 1);
                self.call_runtime(RuntimeCall::ContBind, &[module.continued_type(from).0, count], Some(Ty::Managed));
            }
            _ => match module.transfer(operator, ModuleOffset(self.position.0)) {
                Some(translation) => self.transfer(translation),
                None => return false,
            },
        }
        true
    }

    /// Their registers stay taken until the call.
    fn pass_in_overflow(&mut self, count: u32) {
        self.pass((0..count).map(Place::Overflow), |_| None, &mut Moves::new());
    }

    fn transfer(&mut self, Translation { transfer, results, branches, .. }: Translation<'_>) {
        self.store_fuel();
        self.pass_in_overflow(transfer.operands.into());
        self.settle_all();
        self.prepare_for_call();
        B::INT_PARAMS.into_iter().zip(transfer.pack()).for_each(|(reg, bits)| B::constant(&mut self.asm, reg, bits));
        B::call_through(&mut self.asm, Transfer::Call, Symbol::StubCell(Stub::Transfer));
        self.note_call();
        self.recover_from_call();
        self.load_fuel();
        if !transfer.kind.resumes() {
            return self.push_from_overflow(results);
        }
        if !branches.is_empty() {
            self.load_store_context(B::SCRATCH);
            B::load(&mut self.asm, Ty::I32, B::SCRATCH, B::SCRATCH, StoreOffset::HANDLER.0);
        }
        for branch in &branches {
            if !self.is_too_large() {
                self.branch_if_handled(branch);
            }
        }
        self.push_results(results);
    }

    /// The path that goes on keeps the scratch register, which says what has been handled, and the results.
    fn branch_if_handled(&mut self, &HandlerBranch { number, depth, ref values }: &HandlerBranch) {
        let (next, height, may) = (self.asm.label(), self.stack.height() as u32, self.locals.may);
        let is_another = self.compare_with(Op::I32Ne, B::SCRATCH, number as i32);
        B::jump_if(&mut self.asm, is_another, next);
        self.push_from_overflow(values);
        self.branch(depth);
        self.cut_stack(height);
        self.locals.may = may;
        self.asm.bind(next);
    }

    fn push_from_overflow(&mut self, types: &[ValType]) {
        for (cell, &ty) in (0..).zip(types) {
            let value = self.allocate(ty.into());
            self.load_store_context(B::SCRATCH);
            B::load(&mut self.asm, value.ty(), value.reg(), B::SCRATCH, StoreOffset::overflow(cell).0);
            self.push(value);
        }
    }
}

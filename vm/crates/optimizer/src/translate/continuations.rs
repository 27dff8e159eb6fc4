//! The instructions of stack switching. Their operands travel in the overflow area.

use cranelift_codegen::ir::InstBuilder;
use cranelift_codegen::ir::condcodes::IntCC;
use cranelift_codegen::ir::types::I32;
use mimeo_code::abi::{self, Place};
use mimeo_code::{RuntimeCall, Stub, Symbol};
use mimeo_module::switching::{HandlerBranch, Translation};
use mimeo_module::{RefType, TypeIndex, ValType};
use mimeo_runtime::context::StoreOffset;
use wasmparser::Operator;

use super::Translator;
use super::calls::{Callee, signature};
use super::context::Region;
use crate::Refusal;

fn overflow() -> impl Iterator<Item = Place> {
    (0..).map(Place::Overflow)
}

impl Translator<'_, '_> {
    pub(super) fn cont_new(&mut self, ty: TypeIndex) {
        let params = self.module.cont_signature(ty).params.len() as u32;
        self.make_continuation(RuntimeCall::ContNew, &[params], ty);
    }

    pub(super) fn cont_bind(&mut self, from: TypeIndex, to: TypeIndex) {
        let count = self.module.bound_types(from, to).len();
        let operands = self.pop_many(count + 1);
        self.send(&operands, overflow());
        self.make_continuation(RuntimeCall::ContBind, &[self.module.continued_type(from).0, count as u32], to);
    }

    fn make_continuation(&mut self, call: RuntimeCall, immediates: &[u32], ty: TypeIndex) {
        let continuation = self.runtime_instruction(call, immediates);
        let continuation = self.ins().ireduce(I32, continuation);
        self.typed(continuation, ValType::Ref(RefType { nullable: false, heap: self.module.types[ty].heap_type() }));
        self.push(continuation);
    }

    pub(super) fn transfer(&mut self, operator: &Operator<'_>) -> Result<(), Refusal> {
        let Translation { transfer, results, branches, .. } =
            self.module.transfer(operator, self.frame.offset).expect("it is a transfer");
        let operands = self.pop_many(transfer.operands.into());
        self.store_fuel();
        self.send(&operands, overflow());
        let returned = if transfer.kind.resumes() { results } else { &[] };
        let signature = self.signature_ref(signature(&[ValType::I64; 3], returned));
        let arguments = transfer.pack().map(|bits| self.i64(bits));
        let in_registers =
            self.emit_call(Callee::Symbol(Symbol::StubCell(Stub::Transfer)), signature, &arguments, self.scope);
        self.load_fuel();

        for branch in &branches {
            self.branch_if_handled(branch);
            self.check_budget()?;
        }
        let results = match transfer.kind.resumes() {
            true => self.receive(results, abi::results(results), &in_registers),
            false => self.receive(results, overflow(), &[]),
        };
        self.stack.extend(results);
        Ok(())
    }

    fn branch_if_handled(&mut self, &HandlerBranch { number, depth, ref values }: &HandlerBranch) {
        let (otherwise, height, facts, cold) = (self.new_block(), self.stack.len(), self.facts.mark(), self.cold);
        let handler = self.store_field(I32, Region::Call, StoreOffset::HANDLER);
        let is_handled = self.ins().icmp_imm_u(IntCC::Equal, handler, i64::from(number));
        self.continue_if(is_handled, otherwise);
        let values = self.receive(values, overflow(), &[]);
        self.stack.extend(values);
        self.jump_to(self.construct_at(depth));
        self.stack.truncate(height);
        self.facts.forget_since(facts);
        self.continue_in(otherwise, cold);
    }
}

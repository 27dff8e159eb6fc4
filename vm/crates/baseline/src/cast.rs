//! Tests of a reference: for null, and for its type.

use mimeo_code::RuntimeCall;
use mimeo_module::object_layout::{Header, ObjectKind};
use mimeo_module::{DefinedType, HeapType, TypeIndex};
use mimeo_runtime::Trap;
use mimeo_runtime::context::{SUPERTYPE_ROW, StoreOffset};
use mimeo_templates::{Op, Reg};
use wasmparser::Operator;

use super::backend::Backend;
use super::control::Test;
use super::function::Function;
use super::value::{Ty, Value};

impl<B: Backend> Function<'_, B> {
    /// Compiles `operator` if it tests a reference.
    pub fn cast_operator(&mut self, operator: &Operator) -> bool {
        match *operator {
            Operator::RefAsNonNull => {
                let (reference, null) = (self.top_in_register(), self.trap_label(Trap::NullReference));
                B::jump_if_zero(&mut self.asm, reference, true, null);
            }
            Operator::BrOnNull { relative_depth } => {
                let reg = self.top_in_register();
                self.branch_without_top_if(Test::Register { reg, is_zero: true }, relative_depth);
            }
            Operator::BrOnNonNull { relative_depth } => {
                let reg = self.top_in_register();
                self.branch_if(Test::Register { reg, is_zero: false }, relative_depth);
                self.drop_top();
            }
            Operator::RefTestNonNull { hty } => self.ref_test(hty, false),
            Operator::RefTestNullable { hty } => self.ref_test(hty, true),
            Operator::RefCastNonNull { hty } => self.ref_cast(hty, false),
            Operator::RefCastNullable { hty } => self.ref_cast(hty, true),
            Operator::BrOnCast { relative_depth, to_ref_type, .. } => {
                self.br_on_cast(relative_depth, to_ref_type, false)
            }
            Operator::BrOnCastFail { relative_depth, to_ref_type, .. } => {
                self.br_on_cast(relative_depth, to_ref_type, true)
            }
            _ => return false,
        }
        true
    }

    fn top_in_register(&mut self) -> Reg {
        let value = self.pop_to_register();
        self.push(value);
        value.reg()
    }

    fn ref_test(&mut self, ty: wasmparser::HeapType, nullable: bool) {
        let outcome = self.test_top(ty, nullable);
        self.drop_top();
        self.push(outcome);
    }

    fn ref_cast(&mut self, ty: wasmparser::HeapType, nullable: bool) {
        let (outcome, failure) = (self.test_top(ty, nullable), self.trap_label(Trap::CastFailure));
        B::jump_if_zero(&mut self.asm, outcome.reg(), true, failure);
        self.release(outcome);
    }

    fn br_on_cast(&mut self, depth: u32, ty: wasmparser::RefType, on_failure: bool) {
        let outcome = self.test_top(ty.heap_type(), ty.is_nullable());
        self.release(outcome);
        self.branch_if(Test::Register { reg: outcome.reg(), is_zero: on_failure }, depth);
    }

    /// 1 or 0 in a new register, for whether the reference on top of the stack has a type. The reference stays.
    fn test_top(&mut self, ty: wasmparser::HeapType, nullable: bool) -> Value {
        let heap = self.module.heap_type(ty);
        let index = match ty {
            wasmparser::HeapType::Concrete(index) => index.as_module_index(),
            _ => None,
        };
        let defined = index.map(|index| &*self.module.types[TypeIndex(index)]);
        let needs_runtime = defined.is_some_and(|ty| !heap.is_managed() || !ty.is_final && ty.depth() >= SUPERTYPE_ROW);
        let answer = index.filter(|_| needs_runtime).map(|index| {
            let copy = self.copy_to_temporary(self.stack.peek(0));
            self.push(copy);
            self.call_runtime(RuntimeCall::IsInstanceOf, &[index], Some(Ty::I32));
            self.pop()
        });

        let reference = self.pop_to_register();
        let (outcome, spare, done) = (self.allocate(Ty::I32), self.allocate(Ty::I32), self.asm.label());
        B::constant(&mut self.asm, outcome.reg(), nullable.into());
        B::jump_if_zero(&mut self.asm, reference.reg(), true, done);
        if let Some(answer) = answer {
            self.read(outcome.reg(), answer);
            self.release(answer);
        } else if heap == heap.top() || heap.is_bottom() {
            B::constant(&mut self.asm, outcome.reg(), (!heap.is_bottom()).into());
        } else if heap == HeapType::I31 {
            self.compute(Op::I32And, outcome.reg(), reference.reg(), 1);
        } else {
            B::constant(&mut self.asm, outcome.reg(), (heap == HeapType::Eq).into());
            self.compute(Op::I32And, spare.reg(), reference.reg(), 1);
            B::jump_if_zero(&mut self.asm, spare.reg(), false, done);
            let header = self.heap_address(reference, 0).borrowed();
            self.emit_load(self.plans.of(Op::I32Load), spare.reg(), header, None);
            self.test_header(heap, defined, spare.reg(), outcome.reg());
        }
        self.asm.bind(done);
        self.release(spare);
        self.push(reference);
        outcome
    }

    /// Sets `outcome` by the header of an object, which it destroys.
    fn test_header(&mut self, heap: HeapType, defined: Option<&DefinedType>, header: Reg, outcome: Reg) {
        if let Some(ty) = defined.filter(|ty| !ty.is_final) {
            self.load_store_context(B::SCRATCH);
            B::load(&mut self.asm, Ty::I32, outcome, B::SCRATCH, StoreOffset::SUPERTYPES_MASK.0);
            B::load(&mut self.asm, Ty::I64, B::SCRATCH, B::SCRATCH, StoreOffset::SUPERTYPES.0);
            self.compute(Op::I32And, header, header, outcome);
            self.compute(Op::I32Add, header, header, ty.depth() as i32);
            B::load_element(&mut self.asm, Ty::I32, header, B::SCRATCH, header);
        }
        let matches = match defined {
            Some(ty) => {
                B::load(&mut self.asm, Ty::I32, outcome, B::CONTEXT, self.env.object_header(ty).0);
                self.compare_with(Op::I32Eq, header, outcome)
            }
            None => {
                let (mask, kind) = match heap {
                    HeapType::Eq => (Header::NOT_EQ_BIT, 0),
                    HeapType::Struct => (Header::KIND_MASK, ObjectKind::Struct as u32),
                    _ => (Header::KIND_MASK, ObjectKind::Array as u32),
                };
                self.compute(Op::I32And, header, header, mask as i32);
                self.compare_with(Op::I32Eq, header, kind as i32)
            }
        };
        B::set_if(&mut self.asm, matches, outcome);
    }
}

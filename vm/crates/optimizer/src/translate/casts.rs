//! Tests of a reference's type, without the checks that cannot fail.

use cranelift_codegen::ir::condcodes::IntCC;
use cranelift_codegen::ir::types::{I32, I64};
use cranelift_codegen::ir::{InstBuilder, Value};
use mimeo_code::RuntimeCall;
use mimeo_module::object_layout::{Header, ObjectKind};
use mimeo_module::{DefinedType, HeapType, RefType, ValType};
use mimeo_runtime::Trap;
use mimeo_runtime::context::{SUPERTYPE_ROW, StoreOffset};

use super::Translator;
use super::context::Region;
use super::control::Label;

/// Where a test goes once it has its answer.
struct Outcomes {
    success: Label,
    /// Absent where failure is a trap.
    failure: Option<Label>,
}

impl Translator<'_, '_> {
    pub(super) fn ref_cast(&mut self, ty: RefType) {
        self.test_type(self.peek(), ty, None);
    }

    pub(super) fn ref_test(&mut self, ty: RefType) {
        let reference = self.pop();
        let (mut done, height, facts) = (Label::new(&[ValType::I32]), self.stack.len(), self.facts.mark());
        let mut answer = |this: &mut Self, matches: bool| {
            if this.reachable {
                let flag = this.i32(matches.into());
                this.push(flag);
                this.fall_to(&mut done);
            }
            this.facts.forget_since(facts);
        };
        let failure = self.test_type(reference, ty, Some(Label::new(&[]))).expect("it is given back");
        answer(self, true);
        self.arrive_at(failure, height);
        answer(self, false);
        self.arrive_at(done, height);
    }

    /// `br_on_cast`, or with `when` false, `br_on_cast_fail`.
    pub(super) fn branch_on_cast(&mut self, depth: u32, from: RefType, to: RefType, when: bool) {
        let (reference, target, height) = (self.peek(), self.construct_at(depth), self.stack.len());
        self.refine(reference, from);
        let facts = self.facts.mark();
        let failure = self.test_type(reference, to, Some(Label::new(&[]))).expect("it is given back");
        let mut success = Label::new(&[]);
        self.fall_to(&mut success);
        self.facts.forget_since(facts);

        let (taken, not_taken) = if when { (success, failure) } else { (failure, success) };
        self.arrive_at(taken, height);
        if self.reachable {
            self.jump_to(target);
        }
        self.arrive_at(not_taken, height);
        if !when {
            self.refine(reference, to);
        }
    }

    /// Goes on, if control can, where the reference is of type `ty`. Gives back `failure`, to which it goes otherwise.
    fn test_type(&mut self, reference: Value, ty: RefType, failure: Option<Label>) -> Option<Label> {
        let unknown = RefType { nullable: true, heap: ty.heap.top() };
        let known = self.facts.type_of(reference).filter(|known| known.heap.top() == unknown.heap).unwrap_or(unknown);
        let mut outcomes = Outcomes { success: Label::new(&[]), failure };
        let only_null_can_fail = self.is_subtype(known.heap, ty.heap);
        if known.nullable && !ty.nullable {
            self.require(reference, &mut outcomes);
        } else if known.nullable && !only_null_can_fail {
            let is_null = self.ins().icmp_imm_u(IntCC::Equal, reference, 0);
            self.accept_if(is_null, &mut outcomes);
        }
        if !only_null_can_fail {
            self.test_heap_type(reference, known.heap, ty.heap, &mut outcomes);
        }
        if outcomes.success.is_used() {
            self.fall_to(&mut outcomes.success);
            self.arrive_at(outcomes.success, self.stack.len());
        }
        self.refine(reference, ty);
        outcomes.failure
    }

    /// Fails unless `condition` is not zero.
    fn require(&mut self, condition: Value, outcomes: &mut Outcomes) {
        match &mut outcomes.failure {
            Some(failure) => {
                let otherwise = self.target(failure);
                self.continue_if(condition, otherwise);
            }
            None => self.trap_unless(condition, Trap::CastFailure),
        }
    }

    fn require_equal(&mut self, value: Value, expected: u32, outcomes: &mut Outcomes) {
        let is_equal = self.ins().icmp_imm_u(IntCC::Equal, value, i64::from(expected));
        self.require(is_equal, outcomes);
    }

    fn accept_if(&mut self, condition: Value, outcomes: &mut Outcomes) {
        let (success, next) = (self.target(&mut outcomes.success), self.new_block());
        self.settle_fuel();
        self.ins().brif(condition, success, &[], next, &[]);
        self.continue_in(next, self.cold);
    }

    /// Tests a reference that is not null.
    fn test_heap_type(&mut self, reference: Value, known: HeapType, wanted: HeapType, outcomes: &mut Outcomes) {
        if wanted.is_bottom() {
            let never = self.i32(0);
            return self.require(never, outcomes);
        }
        if let HeapType::ConcreteFunc(id) = wanted {
            return self.test_function(reference, self.module.defined_type(id), outcomes);
        }
        let i31_bit = self.ins().band_imm_u(reference, 1);
        match wanted {
            HeapType::I31 => return self.require(i31_bit, outcomes),
            HeapType::Eq => self.accept_if(i31_bit, outcomes),
            _ if self.is_subtype(HeapType::I31, known) => self.require_equal(i31_bit, 0, outcomes),
            _ => {}
        }

        let address = self.object_address(reference);
        let header = self.load(I32, Region::FrozenObject, address, 0);
        let (mask, expected) = match wanted {
            HeapType::ConcreteStruct(id) | HeapType::ConcreteArray(id) => {
                return self.test_object(reference, header, self.module.defined_type(id), outcomes);
            }
            HeapType::Eq => (Header::NOT_EQ_BIT, 0),
            HeapType::Struct => (Header::KIND_MASK, ObjectKind::Struct as u32),
            HeapType::Array => (Header::KIND_MASK, ObjectKind::Array as u32),
            _ => unreachable!("every reference of its hierarchy is a {wanted:?}"),
        };
        let kind = self.ins().band_imm_u(header, i64::from(mask));
        self.require_equal(kind, expected, outcomes);
    }

    fn test_object(&mut self, reference: Value, header: Value, ty: &DefinedType, outcomes: &mut Outcomes) {
        let wanted = self.object_header(ty);
        let is_exact = self.ins().icmp(IntCC::Equal, header, wanted);
        if ty.is_final {
            return self.require(is_exact, outcomes);
        }
        self.accept_if(is_exact, outcomes);
        if ty.depth() >= SUPERTYPE_ROW {
            return self.ask_runtime(reference, ty, outcomes);
        }
        let mask = self.store_field(I32, Region::Runtime, StoreOffset::SUPERTYPES_MASK);
        let rows = self.store_field(I64, Region::Runtime, StoreOffset::SUPERTYPES);
        let first_word = self.ins().band(header, mask);
        let row = self.element_address(rows, first_word, 4);
        let supertype = self.load(I32, Region::Runtime, row, ty.depth() as i32 * 4);
        let is_subtype = self.ins().icmp(IntCC::Equal, supertype, wanted);
        self.require(is_subtype, outcomes);
    }

    fn test_function(&mut self, reference: Value, ty: &DefinedType, outcomes: &mut Outcomes) {
        let in_doubt = self.new_block();
        self.continue_if_own_function(reference, self.env.type_tag(ty), in_doubt);
        self.fall_to(&mut outcomes.success);
        self.continue_in(in_doubt, self.cold);
        self.ask_runtime(reference, ty, outcomes);
    }

    fn ask_runtime(&mut self, reference: Value, ty: &DefinedType, outcomes: &mut Outcomes) {
        let index = self.module.index_of(ty.id);
        let matches = self.call_runtime(RuntimeCall::IsInstanceOf, &[reference], &[index.0.into()]);
        self.require(matches, outcomes);
    }
}

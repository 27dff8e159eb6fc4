//! Indirect calls: direct where the target is proven, guarded where it has been observed, and otherwise dispatched.

use cranelift_codegen::ir::condcodes::IntCC;
use cranelift_codegen::ir::types::{I32, I64};
use cranelift_codegen::ir::{Block, InstBuilder, Type, Value};
use mimeo_code::{Stub, TypeTag};
use mimeo_module::{DefinedFuncIndex, DefinedType, FuncIndex, TableIndex, TypeIndex, ValType};
use mimeo_runtime::Trap;
use mimeo_runtime::context::ContextOffset;

use super::Translator;
use super::calls::{Callee, Site};
use super::context::Region;
use super::control::{Kind, Label};
use crate::Refusal;
use crate::constants::Constant;

const MOST_GUARDS: usize = 4;
/// A target gets a guard if it has at least one in this many of the calls that earlier guards let through.
const RAREST_GUARDED: u64 = 4;

/// How a call names its target.
#[derive(Clone, Copy)]
enum Selector {
    /// An index into a table that never changes.
    ConstantIndex(TableIndex, Value),
    /// A reference that a table holds, whose type has to be checked.
    Element(Value),
    /// A reference of the right type.
    Reference(Value),
}

/// A test for one target, with how many of the observed calls it would have let in and passed on.
struct Guard {
    target: DefinedFuncIndex,
    passed: u32,
    failed: u32,
}

impl Translator<'_, '_> {
    pub(super) fn call_indirect(&mut self, ty: TypeIndex, table: TableIndex, is_tail: bool) -> Result<(), Refusal> {
        let ty = &self.module.types[ty];
        let index = self.pop();
        let arguments = self.pop_many(ty.signature().params.len());
        self.call_instruction(is_tail, |this, site| {
            let selector = match this.constants.tables.contains_key(&table) {
                true => Selector::ConstantIndex(table, index),
                false => Selector::Element(this.read_table(table, index, Trap::UndefinedElement)),
            };
            this.call_selected(selector, ty, &arguments, site)
        })
    }

    pub(super) fn call_ref(&mut self, ty: TypeIndex, is_tail: bool) -> Result<(), Refusal> {
        let ty = &self.module.types[ty];
        let selector = Selector::Reference(self.pop());
        let arguments = self.pop_many(ty.signature().params.len());
        self.call_instruction(is_tail, |this, site| this.call_selected(selector, ty, &arguments, site))
    }

    fn call_selected(
        &mut self,
        selector: Selector,
        ty: &DefinedType,
        arguments: &[Value],
        site: Site,
    ) -> Result<(), Refusal> {
        // An import may have a subtype of its declared type, so a mismatch proves nothing.
        if let Some(func) = self.proven_target(selector).filter(|&func| self.module.func_type(func).is_subtype_of(ty)) {
            self.metadata.statistics.direct_calls += 1;
            return self.call_known(func, arguments, site);
        }
        let targets = self.observed_targets(ty);
        if targets.is_empty() {
            self.metadata.statistics.left_indirect_calls += 1;
            self.dispatch(selector, ty, arguments, site);
            return Ok(());
        }

        self.metadata.statistics.guarded_calls += 1;
        let cold = self.cold;
        self.open(Kind::Block, &[], &ty.signature().results);
        for Guard { target, passed, failed } in targets {
            let (is_target, then, otherwise) = (self.selects(selector, target), self.new_block(), self.new_block());
            self.count_edge(then, passed);
            self.count_edge(otherwise, failed);
            self.settle_fuel();
            self.ins().brif(is_target, then, &[], otherwise, &[]);
            self.continue_in(then, self.cold);
            self.call_known(self.module.func_index(target), arguments, site)?;
            self.end_arm();
            self.continue_in(otherwise, cold || failed == 0);
        }
        self.dispatch(selector, ty, arguments, site);
        self.close();
        Ok(())
    }

    fn proven_target(&self, selector: Selector) -> Option<FuncIndex> {
        match selector {
            Selector::ConstantIndex(table, index) => self.constant_element(table, index),
            Selector::Element(reference) | Selector::Reference(reference) => match self.facts.constant(reference)? {
                Constant::Func(func) => Some(func),
                Constant::Bits(_) | Constant::Struct(_) => None,
            },
        }
    }

    /// The targets of the current call that deserve a guard.
    fn observed_targets(&self, ty: &DefinedType) -> Vec<Guard> {
        if !self.env.options.devirtualize {
            return Vec::new();
        }
        let mut seen = self.request.profile.call_targets(self.frame.func, self.frame.offset);
        let mut remaining: u64 = seen.iter().map(|&(_, count)| u64::from(count)).sum();
        // The profile is racy, so it can be trusted for nothing but a guess.
        let fits = |func| self.module.func_type(self.module.func_index(func)).is_subtype_of(ty);
        seen.retain(|&(func, _)| self.module.bodies.is_valid(func) && fits(func));
        let mut targets = Vec::new();
        for (func, count) in seen.into_iter().take(MOST_GUARDS) {
            if u64::from(count) * RAREST_GUARDED < remaining {
                break;
            }
            remaining -= u64::from(count);
            targets.push(Guard { target: func, passed: count, failed: u32::try_from(remaining).unwrap_or(u32::MAX) });
        }
        targets
    }

    /// Whether the selector names `target`.
    fn selects(&mut self, selector: Selector, target: DefinedFuncIndex) -> Value {
        if let Selector::ConstantIndex(table, index) = selector
            && let Some(place) = self.constants.tables[&table].only_place_of(self.module.func_index(target))
        {
            return self.ins().icmp_imm_u(IntCC::Equal, index, i64::from(place));
        }
        let reference = self.selected_reference(selector);
        let index = self.defined_index(reference);
        self.ins().icmp_imm_u(IntCC::Equal, index, i64::from(target.0))
    }

    fn selected_reference(&mut self, selector: Selector) -> Value {
        match selector {
            Selector::ConstantIndex(table, index) => self.read_table(table, index, Trap::UndefinedElement),
            Selector::Element(reference) | Selector::Reference(reference) => reference,
        }
    }

    /// A function's place among this instance's own; out of range for null and for any other function.
    fn defined_index(&mut self, reference: Value) -> Value {
        let base = self.func_base();
        self.ins().isub(reference, base)
    }

    /// Goes on if the reference is to a compiled function of this instance, with exactly the type if one is given.
    /// Gives the function's defined index.
    pub(super) fn continue_if_own_function(&mut self, reference: Value, ty: TypeTag, otherwise: Block) -> Value {
        let index = self.defined_index(reference);
        let functions = self.module.bodies.len() as i64;
        let is_own = self.ins().icmp_imm_u(IntCC::UnsignedLessThan, index, functions);
        self.continue_if(is_own, otherwise);
        let tag = self.load_code_data(I32, self.env.data.type_tags, index);
        let fits = if ty == TypeTag::NONE { tag } else { self.ins().icmp_imm_u(IntCC::Equal, tag, i64::from(ty.0)) };
        self.continue_if(fits, otherwise);
        index
    }

    /// An element of the array at this position of the module's data.
    fn load_code_data(&mut self, ty: Type, array: usize, index: Value) -> Value {
        let data = self.context_field(I64, ContextOffset::CODE_DATA);
        let address = self.element_address(data, index, ty.bytes());
        self.load(ty, Region::Runtime, address, array as i32)
    }

    fn dispatch(&mut self, selector: Selector, ty: &DefinedType, arguments: &[Value], site: Site) {
        let reference = self.selected_reference(selector);
        let expected = if let Selector::Reference(_) = selector { TypeTag::NONE } else { self.env.type_tag(ty) };
        let (mut found, slow, height) = (Label::new(&[ValType::I64]), self.new_block(), self.stack.len());

        let index = self.continue_if_own_function(reference, expected, slow);
        let code = self.load_code_data(I64, self.env.data.slots, index);
        self.push(code);
        self.fall_to(&mut found);

        self.continue_in(slow, true);
        let tail_call = site.tail_call.map_or(0, |offset| u64::from(offset.0));
        let expected = self.i64(tail_call << 32 | u64::from(expected.0));
        self.store(Region::Call, reference, self.pinned, ContextOffset::CALLEE.0);
        self.store(Region::Call, expected, self.pinned, ContextOffset::EXPECTED_TYPE.0);
        let data = self.context_field(I64, ContextOffset::CODE_DATA);
        let stub = self.load(I64, Region::Runtime, data, self.env.data.stub_cell(Stub::Resolve) as i32);
        self.push(stub);
        self.fall_to(&mut found);

        self.arrive_at(found, height);
        let address = self.pop();
        self.call_guest(Callee::Address(address), ty.signature(), arguments, site);
    }
}

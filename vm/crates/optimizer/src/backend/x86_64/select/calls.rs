//! The calling convention: calls, returns, and the values that arrive in registers.

use cranelift_codegen::ir::{self as clif, ExceptionTableItem, ExternalName, InstructionData, Type, Value, types};
use cranelift_codegen::isa::CallConv;
use mimeo_templates::Reg;
use smallvec::SmallVec;

use super::super::ir::{Call, Kind, Op, Role, Target, VReg};
use super::super::registers::{CALL_TARGET, INT_PARAMS, INT_RESULTS, PRESERVED};
use super::Selector;
use crate::translate::{ScopeId, SymbolId};

/// The register of each of a list of values, of which the integers take `ints`.
pub fn registers(types: impl Iterator<Item = Type>, ints: &[Reg]) -> SmallVec<[Reg; 8]> {
    let (mut ints, mut floats) = (ints.iter().copied(), (0..).map(Reg::float));
    types.map(|ty| if ty.is_int() { ints.next() } else { floats.next() }.expect("the signature fits")).collect()
}

/// A virtual register that an arrival defines, and the one that gets its low half if that has to be apart.
type Arrival = (VReg, Option<VReg>);

impl Selector<'_> {
    fn pass(&mut self, values: &[Value], ints: &[Reg]) {
        for (reg, &value) in registers(values.iter().map(|&value| self.type_of(value)), ints).into_iter().zip(values) {
            let vreg = self.low(value);
            self.arg(vreg, Role::UseIn(reg));
        }
    }

    /// Makes the current instruction define those of the values that are used.
    fn receive(&mut self, values: &[Value], ints: &[Reg]) -> SmallVec<[Arrival; 8]> {
        let places = registers(values.iter().map(|&value| self.type_of(value)), ints).into_iter().zip(values);
        let arrivals = places.filter_map(|(reg, &value)| {
            let vreg = self.vregs[value].expand()?;
            let narrows = self.type_of(value) == types::I32 && self.needs_zeros.contains(value);
            let arrived = if narrows { self.temporary(Kind::Int32) } else { vreg };
            self.arg(arrived, Role::DefIn(reg));
            Some((arrived, narrows.then_some(vreg)))
        });
        arrivals.collect()
    }

    fn narrow(&mut self, arrivals: &[Arrival]) {
        for &(arrived, narrowed) in arrivals {
            narrowed.into_iter().for_each(|narrowed| self.copy(narrowed, arrived, true));
        }
    }

    fn preserved_registers(&mut self, role: fn(Reg) -> Role) {
        for (index, reg) in PRESERVED.enumerate() {
            self.arg(self.preserved[index], role(reg));
        }
    }

    pub(super) fn enter(&mut self, parameters: &[Value]) {
        let mut arrivals = SmallVec::new();
        self.emit(|this| {
            this.preserved_registers(Role::DefIn);
            arrivals = this.receive(parameters, &INT_PARAMS);
            Op::Receive
        });
        self.narrow(&arrivals);
    }

    pub(super) fn return_(&mut self, results: &[Value]) {
        self.emit(|this| {
            this.pass(results, &INT_RESULTS);
            this.preserved_registers(Role::UseIn);
            Op::Return
        });
    }

    pub(super) fn call(&mut self, inst: clif::Inst) {
        let (data, mut arguments, mut arrivals) = (self.dfg.insts[inst], self.dfg.inst_args(inst), SmallVec::new());
        let convention = self.dfg.signatures[self.dfg.call_signature(inst).expect("it is a call")].call_conv;
        assert!(matches!(convention, CallConv::Tail | CallConv::PreserveAll), "no opcode needs a helper with AVX");
        self.emit(|this| {
            let target = match data {
                InstructionData::Call { func_ref, .. } | InstructionData::TryCall { func_ref, .. } => {
                    this.named(func_ref)
                }
                _ => {
                    let address = this.low(*arguments.split_off_first().expect("it has an address"));
                    this.arg(address, Role::UseIn(CALL_TARGET));
                    Target::Register
                }
            };
            this.pass(arguments, &INT_PARAMS);
            if data.opcode().is_return() {
                this.preserved_registers(Role::UseIn);
                return Op::TailCall(target);
            }
            arrivals = this.receive(this.dfg.inst_results(inst), &INT_RESULTS);
            let mut handlers =
                data.exception_table().into_iter().flat_map(|table| this.dfg.exception_tables[table].items());
            let scope = handlers.find_map(|item| match item {
                ExceptionTableItem::Tag(tag, _) => Some(ScopeId(tag.as_u32())),
                _ => None,
            });
            let references = this.dfg.user_stack_map_entries(inst).unwrap_or_default();
            let live_refs = references.iter().map(|entry| this.stack_slots[entry.slot] - entry.offset).collect();
            Op::Call(Box::new(Call { target, keeps_registers: convention == CallConv::PreserveAll, scope, live_refs }))
        });
        self.narrow(&arrivals);
    }

    fn named(&self, callee: clif::FuncRef) -> Target {
        let callee = &self.dfg.ext_funcs[callee];
        let ExternalName::User(name) = callee.name else { unreachable!("every callee is a symbol") };
        if callee.colocated { Target::Code(SymbolId(name.as_u32())) } else { Target::Cell(SymbolId(name.as_u32())) }
    }
}

//! Gives equal values equal numbers, and computes each once where that pays.

use std::collections::HashMap;

use cranelift_codegen::ir::{Block, DataFlowGraph, Function, Inst, InstructionData, Opcode, Type, Value};
use cranelift_entity::SecondaryMap;
use cranelift_entity::packed_option::PackedOption;
use foldhash::fast::RandomState;

use super::Simplifier;
use crate::backend::{filled, known};

/// The first of the values that are computed in one way.
pub type Number = Value;

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct Expression {
    opcode: Opcode,
    ty: Type,
    operands: [PackedOption<Number>; 3],
    /// An immediate, a condition or the like.
    detail: u64,
}

pub struct Numbers {
    /// Absent for a value that is its own number.
    of_values: SecondaryMap<Value, PackedOption<Number>>,
    /// The first instruction for each expression, and the latest that has been kept. A guest chooses the constants, so
    /// the hash is seeded.
    instructions: HashMap<Expression, (Inst, Inst), RandomState>,
}

impl Numbers {
    pub fn new(function: &Function) -> Self {
        let instructions = HashMap::with_capacity_and_hasher(function.dfg.num_insts() / 2, RandomState::default());
        Self { of_values: filled(function.dfg.num_values()), instructions }
    }

    pub fn of(&self, value: Value) -> Number {
        self.of_values[value].expand().unwrap_or(value)
    }
}

/// Whether a load gives the same value anywhere in the function.
pub fn is_constant_load(dfg: &DataFlowGraph, inst: Inst) -> bool {
    dfg.insts[inst].memflags_data(dfg).is_some_and(|flags| flags.readonly() && flags.can_move() && flags.notrap())
}

/// Whether it costs no more to compute a value again than to keep it, as it becomes part of its user or is one addition.
pub fn is_cheap(dfg: &DataFlowGraph, inst: Inst) -> bool {
    use Opcode::*;
    let is_pinned = |&value: &Value| matches!(known::definition(dfg, value), Some((GetPinnedReg, _)));
    match (dfg.insts[inst].opcode(), dfg.inst_args(inst)) {
        (Iconst | F32const | F64const | StackAddr | Uextend | Ireduce | Icmp | Fcmp, _) => true,
        (Iadd, [left, right]) => is_pinned(left) || known::constant(dfg, *right).is_some() || is_address(dfg, *right),
        (Ishl, &[_, count]) => known::constant(dfg, count).is_some_and(|count| count <= 3),
        _ => false,
    }
}

/// Whether a sum with this is likely a base and an index.
fn is_address(dfg: &DataFlowGraph, value: Value) -> bool {
    matches!(known::definition(dfg, value), Some((Opcode::Uextend, _))) && dfg.value_type(value).bits() == 64
}

impl Simplifier<'_> {
    /// Nothing that differs from one execution to the next has one.
    fn expression(&self, inst: Inst) -> Option<Expression> {
        let dfg = &self.function.dfg;
        let detail = match dfg.insts[inst] {
            InstructionData::Unary { .. } | InstructionData::Binary { .. } | InstructionData::Ternary { .. } => 0,
            InstructionData::UnaryImm { .. }
            | InstructionData::UnaryIeee32 { .. }
            | InstructionData::UnaryIeee64 { .. } => known::constant(dfg, dfg.first_result(inst))?,
            InstructionData::IntCompare { cond, .. } => cond as u64,
            InstructionData::FloatCompare { cond, .. } => cond as u64,
            InstructionData::CondTrap { .. } | InstructionData::IntAddTrap { .. } => 0,
            InstructionData::StackAddr { stack_slot, offset, .. } => {
                u64::from(stack_slot.as_u32()) << 32 | u64::from(i32::from(offset).cast_unsigned())
            }
            InstructionData::Load { offset, .. } if is_constant_load(dfg, inst) => {
                i32::from(offset).cast_unsigned().into()
            }
            _ => return None,
        };
        let mut operands = [None.into(); 3];
        operands
            .iter_mut()
            .zip(dfg.inst_args(inst))
            .for_each(|(number, &value)| *number = self.numbers.of(value).into());
        let ty = dfg.inst_results(inst).first().map_or_else(Type::default, |&result| dfg.value_type(result));
        Some(Expression { opcode: dfg.insts[inst].opcode(), ty, operands, detail })
    }

    /// Replaces an instruction by an equal one that has run whenever it does, or else hoists it if it can.
    pub(super) fn number(&mut self, block: Block, inst: Inst) {
        let Some(expression) = self.expression(inst) else { return };
        let (dfg, layout) = (&self.function.dfg, &self.function.layout);
        let result = |inst| dfg.inst_results(inst).first().copied();
        let (first, latest) = self.numbers.instructions.entry(expression).or_insert((inst, inst));
        if *first != inst {
            let dominates = || layout.inst_block(*latest).is_some_and(|home| self.domtree.block_dominates(home, block));
            if !is_cheap(dfg, inst) && dominates() {
                let earlier = result(*latest);
                return self.replace(inst, earlier);
            }
            *latest = inst;
            if let Some(value) = result(inst) {
                self.numbers.of_values[value] = result(*first).into();
            }
        }
        self.hoist(block, inst);
    }
}

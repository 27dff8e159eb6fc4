//! Chooses machine instructions for Cranelift's.
//!
//! It goes from the last instruction to the first. A value gets a virtual register when something asks for one, and an
//! instruction with no effect is left out unless its result has one. So what a user folds into itself costs nothing.

mod calls;
mod conditions;
mod control;
mod float;
mod integer;
mod memory;
mod operands;
mod snippets;
mod sums;
mod usage;

use std::collections::HashMap;
use std::mem::take;

use cranelift_codegen::Context;
use cranelift_codegen::ir::{self as clif, DataFlowGraph, InstructionData, Opcode, SourceLoc, Type, Value, types};
use cranelift_entity::packed_option::PackedOption;
use cranelift_entity::{EntitySet, PrimaryMap, SecondaryMap};

use self::usage::Usage;
use super::Unsupported;
use super::graph::{Graph, Origin};
use super::ir::{Function, Inst, Kind, Op, Operands, VReg};
use super::registers::PRESERVED;
use crate::backend::{IsaOptions, filled};

struct Selector<'a> {
    source: &'a clif::Function,
    dfg: &'a DataFlowGraph,
    isa: IsaOptions,
    usage: Usage,
    function: Function,

    vregs: SecondaryMap<Value, PackedOption<VReg>>,
    /// The integers of 32 bits whose users count on zeros above them.
    needs_zeros: EntitySet<Value>,
    /// The blocks that have been selected, and so have all users of their parameters.
    finished: EntitySet<clif::Block>,
    /// The loads that their users carry out.
    merged_loads: EntitySet<clif::Inst>,
    /// For a load that extends its sign for its only user, that user's result.
    extended_loads: SecondaryMap<clif::Inst, PackedOption<Value>>,
    /// Hold the caller's values of the preserved registers, which are saved where they are in the way, like any other.
    preserved: Vec<VReg>,
    /// How far below the frame pointer each stack slot starts.
    stack_slots: PrimaryMap<clif::StackSlot, u32>,
    /// The offset in the pool of each constant, by its bits and its size.
    constants: HashMap<(u128, usize), u32>,

    /// The instruction that is being replaced, and what replaces it so far.
    root: clif::Inst,
    replacement: Vec<Inst>,
    position: SourceLoc,
    /// Those of the machine instruction that is being built.
    operands: Operands,
}

pub fn select(context: &Context, Graph { blocks, origins }: Graph, isa: IsaOptions) -> Result<Function, Unsupported> {
    let (source, mut function) = (&context.func, Function { blocks, ..Function::default() });
    let stack_slots = source.sized_stack_slots.values().map(|slot| {
        function.reference_area = (function.reference_area + slot.size).next_multiple_of(1 << slot.align_shift);
        function.reference_area
    });
    let mut selector = Selector {
        source,
        dfg: &source.dfg,
        isa,
        usage: Usage::of(context),
        stack_slots: stack_slots.collect(),
        preserved: PRESERVED.map(|_| function.kinds.push(Kind::Int64)).collect(),
        function,
        vregs: filled(source.dfg.num_values()),
        needs_zeros: EntitySet::new(),
        finished: EntitySet::new(),
        merged_loads: EntitySet::new(),
        extended_loads: SecondaryMap::new(),
        constants: HashMap::new(),
        root: clif::Inst::from_u32(0),
        replacement: Vec::new(),
        position: SourceLoc::default(),
        operands: Operands::new(),
    };
    let mut reversed = Vec::new();
    for (id, origin) in origins.iter().rev() {
        match *origin {
            Origin::Edge(branch, destination) => {
                selector.start(branch);
                selector.edge(branch, destination);
            }
            Origin::Block(block, ref successors) => {
                for inst in source.layout.block_insts(block).rev() {
                    if selector.is_needed(inst) {
                        selector.start(inst);
                        selector.instruction(inst, successors)?;
                        reversed.extend(selector.replacement.drain(..).rev());
                    }
                }
                selector.parameters(block);
            }
        }
        let insts = &mut selector.function.blocks[id].insts;
        insts.reserve_exact(selector.replacement.len() + reversed.len());
        insts.append(&mut selector.replacement);
        insts.extend(reversed.drain(..).rev());
    }
    Ok(selector.function)
}

fn kind_of(ty: Type) -> Kind {
    match ty {
        types::I8 | types::I16 | types::I32 => Kind::Int32,
        types::I64 => Kind::Int64,
        types::F32 | types::F64 => Kind::Float,
        _ => Kind::Vector,
    }
}

impl Selector<'_> {
    fn is_needed(&self, inst: clif::Inst) -> bool {
        let is_wanted = self.dfg.inst_results(inst).iter().any(|&result| self.vregs[result].is_some());
        let is_merged = self.merged_loads.contains(inst);
        assert!(!(is_merged && is_wanted), "memory is read once");
        is_wanted || self.extended_loads[inst].is_some() || self.usage.has_effect(inst) && !is_merged
    }

    fn start(&mut self, inst: clif::Inst) {
        (self.root, self.position) = (inst, self.source.srcloc(inst));
    }

    /// Adds an instruction, after those that `build` adds to make its operands.
    fn emit(&mut self, build: impl FnOnce(&mut Self) -> Op) {
        let outer = take(&mut self.operands);
        let op = build(self);
        let operands = std::mem::replace(&mut self.operands, outer);
        self.replacement.push(Inst { op, operands, position: self.position });
    }

    fn instruction(&mut self, inst: clif::Inst, successors: &[super::ir::BlockId]) -> Result<(), Unsupported> {
        let (data, args) = (self.dfg.insts[inst], self.dfg.inst_args(inst));
        match data {
            _ if data.opcode().is_call() => self.call(inst),
            _ if data.opcode().is_terminator() => self.terminator(inst, successors),
            InstructionData::CondTrap { opcode, arg, code } => self.trap_when(arg, opcode == Opcode::Trapnz, code),
            InstructionData::IntAddTrap { args, code, .. } => self.add_or_trap(self.dfg.first_result(inst), args, code),
            InstructionData::Load { opcode: Opcode::Load, .. }
            | InstructionData::LoadNoOffset { opcode: Opcode::AtomicLoad, .. } => self.load(inst),
            InstructionData::Store { opcode: Opcode::Store, .. } => self.store(inst),
            _ => {
                let &[result] = self.dfg.inst_results(inst) else { return Err(Unsupported) };
                match data.opcode() {
                    Opcode::Icmp | Opcode::Fcmp if self.type_of(result).is_int() => self.set(result),
                    Opcode::Select => self.select(result, [args[0], args[1], args[2]]),
                    opcode if self.snippet(opcode, result, args) => {}
                    opcode if self.type_of(result).is_int() && args.iter().all(|&arg| self.type_of(arg).is_int()) => {
                        self.integer(opcode, result, args)?;
                    }
                    opcode => self.float(opcode, result, args)?,
                }
            }
        }
        Ok(())
    }
}

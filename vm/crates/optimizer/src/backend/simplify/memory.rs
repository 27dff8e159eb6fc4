//! Replaces a load by the value that is known to be there.
//!
//! A store leaves what is known about other regions, and about other offsets from the same pointer. That keeps the locals
//! of an unoptimized C function, which lie in its frame in linear memory, in registers between two calls.

use cranelift_codegen::cursor::{Cursor, FuncCursor};
use cranelift_codegen::ir::{DataFlowGraph, Inst, InstBuilder, Opcode, Type, Value};
use cranelift_entity::packed_option::PackedOption;

use super::Simplifier;
use super::merges::MergeId;
use super::numbers::Number;
use crate::backend::known;

/// The oldest is forgotten first. More would not fit in registers anyway.
const MOST_FACTS: usize = 24;
/// How many additions of constants are looked through.
const LONGEST_CHAIN: usize = 4;

/// A set of alias regions.
#[derive(Clone, Copy, Default, PartialEq)]
pub struct Regions(pub u32);

impl Regions {
    pub const ALL: Self = Self(u32::MAX);

    /// Those that an access may touch.
    pub fn of(dfg: &DataFlowGraph, access: Inst) -> Self {
        dfg.insts[access].alias_region(dfg).map_or(Self::ALL, |region| Self(1 << region.as_u32()))
    }
}

/// Whether an instruction other than a plain store may change memory, or let another thread's changes be seen.
pub fn may_write_anything(opcode: Opcode) -> bool {
    opcode.is_call() || opcode.can_store() || matches!(opcode, Opcode::AtomicLoad | Opcode::Fence)
}

/// The address `base + (index + bias) % 2^32 + offset`, of which the base or the index may be absent.
#[derive(Clone, Copy, PartialEq)]
pub struct Place {
    regions: Regions,
    base: PackedOption<Number>,
    index: PackedOption<Number>,
    bias: u32,
    offset: i32,
    ty: Type,
}

impl Place {
    fn has_same_registers(&self, other: &Self) -> bool {
        (self.base, self.index) == (other.base, other.index)
    }

    fn may_overlap(&self, other: &Self) -> bool {
        let start = |place: &Self| place.bias.wrapping_add_signed(place.offset);
        let starts_within = |left: &Self, right: &Self| start(left).wrapping_sub(start(right)) < right.ty.bytes();
        self.regions.0 & other.regions.0 != 0
            && (!self.has_same_registers(other) || starts_within(self, other) || starts_within(other, self))
    }

    /// How many bytes into another place this one starts, if it lies within that. It then faults only if that does.
    fn within(&self, other: &Self) -> Option<u32> {
        let is_near = self.has_same_registers(other) && (self.bias, self.regions) == (other.bias, other.regions);
        let start = u32::try_from(i64::from(self.offset) - i64::from(other.offset)).ok().filter(|_| is_near)?;
        let is_usable = self.ty == other.ty || self.ty.is_int() && other.ty.is_int();
        (is_usable && u64::from(start) + u64::from(self.ty.bytes()) <= other.ty.bytes().into()).then_some(start)
    }
}

/// What a place holds.
#[derive(Clone, Copy, PartialEq)]
pub enum Content {
    Value(Value),
    /// One of several, by the way that control has come.
    Merged(MergeId),
}

#[derive(Clone, Default)]
pub struct Contents(pub Vec<(Place, Content)>);

impl Contents {
    pub fn clear(&mut self) {
        self.0.clear();
    }

    pub fn forget(&mut self, regions: Regions) {
        self.0.retain(|(place, _)| place.regions.0 & regions.0 == 0);
    }

    pub fn of(&self, place: &Place) -> Option<Content> {
        self.0.iter().find(|fact| fact.0 == *place).map(|fact| fact.1)
    }

    fn add(&mut self, place: Place, value: Value) {
        if self.0.len() == MOST_FACTS {
            self.0.remove(0);
        }
        self.0.push((place, Content::Value(value)));
    }
}

impl Simplifier<'_> {
    fn place(&self, access: Inst, value: Value) -> Place {
        let dfg = &self.function.dfg;
        let pointer = *dfg.inst_args(access).last().expect("an access has a pointer");
        let narrow = |wide| match known::definition(dfg, wide) {
            Some((Opcode::Uextend, &[narrow])) if dfg.value_type(narrow).bits() == 32 => Some(narrow),
            _ => known::constant(dfg, wide).filter(|&bits| bits <= u32::MAX.into()).map(|_| wide),
        };
        let (base, mut index) = match known::definition(dfg, pointer) {
            Some((Opcode::Iadd, &[base, index])) if let Some(index) = narrow(index) => (Some(base), Some(index)),
            _ => narrow(pointer).map_or((Some(pointer), None), |index| (None, Some(index))),
        };
        let mut bias = 0_u32;
        for _ in 0..LONGEST_CHAIN {
            let (rest, added) = match index.and_then(|index| Some((index, known::definition(dfg, index)?))) {
                Some((_, (Opcode::Iadd, &[rest, added]))) => (Some(rest), added),
                Some((added, (Opcode::Iconst, _))) => (None, added),
                _ => break,
            };
            let Some(added) = known::constant(dfg, added) else { break };
            (index, bias) = (rest, bias.wrapping_add(added as u32));
        }
        let [base, index] = [base, index].map(|value| value.map(|value| self.numbers.of(value)).into());
        let offset = dfg.insts[access].load_store_offset().expect("it is a plain access");
        Place { regions: Regions::of(dfg, access), base, index, bias, offset, ty: dfg.value_type(value) }
    }

    /// Gives the value if it is known.
    pub(super) fn load(&mut self, inst: Inst) -> Option<Value> {
        let result = self.function.dfg.first_result(inst);
        let place = self.place(inst, result);
        let found =
            self.contents.0.iter().rev().find_map(|(known, content)| Some((place.within(known)?, known.ty, *content)));
        let Some((start, ty, content)) = found else {
            self.contents.add(place, result);
            return None;
        };
        let (mut value, position) = (self.value_of(content, ty), self.function.srcloc(inst));
        let mut cursor = FuncCursor::new(self.function).at_inst(inst).with_srcloc(position);
        if start > 0 {
            value = cursor.ins().ushr_imm_u(value, 8 * i64::from(start));
        }
        Some(if ty == place.ty { value } else { cursor.ins().ireduce(place.ty, value) })
    }

    pub(super) fn store(&mut self, inst: Inst) {
        let value = self.function.dfg.inst_args(inst)[0];
        let place = self.place(inst, value);
        self.contents.0.retain(|(known, _)| !known.may_overlap(&place));
        self.contents.add(place, value);
    }
}

//! Takes a sum apart into what one address holds: two registers, a shift and a displacement.

use cranelift_codegen::ir::{InstructionData, Opcode as Clif, Value, types};
use mimeo_templates::Reg;

use super::super::encoding::Opcode;
use super::super::ir::{Address, Base, Op, Plain, Role, VReg};
use super::super::registers::{PINNED, RBP};
use super::Selector;
use crate::backend::known::mask_of;

const DEEPEST_SUM: u32 = 3;
/// From this many instructions away, an offset is added again rather than kept in a register.
const FAR: u32 = 16;

#[derive(Clone, Copy, Default)]
pub struct Sum {
    fixed: Option<Reg>,
    /// Each with the count by which it is shifted.
    terms: [Option<(Value, u8)>; 2],
    displacement: i32,
    /// Whether all is computed in 32 bits. Otherwise each term counts with zeros above it.
    is_narrow: bool,
}

impl Sum {
    fn plus(self, offset: i32) -> Option<Self> {
        let displacement = match self.is_narrow {
            true => self.displacement.wrapping_add(offset),
            false => self.displacement.checked_add(offset)?,
        };
        Some(Self { displacement, ..self })
    }

    fn has_room(self) -> bool {
        usize::from(self.fixed.is_some()) + self.terms.iter().flatten().count() < 2
    }

    fn with_fixed(self, reg: Reg) -> Option<Self> {
        (self.has_room() && self.fixed.is_none()).then_some(Self { fixed: Some(reg), ..self })
    }

    fn with_term(mut self, value: Value, shift: u8) -> Option<Self> {
        let is_shifted = self.terms[0].is_some_and(|(_, shift)| shift > 0);
        (self.has_room() && !(is_shifted && shift > 0)).then(|| {
            self.terms[usize::from(self.terms[0].is_some())] = Some((value, shift));
            self
        })
    }

    /// Whether one `add` could compute it.
    pub fn is_simple(self) -> bool {
        let is_shifted = self.terms.iter().flatten().any(|&(_, shift)| shift > 0);
        self.fixed.is_none() && !is_shifted && (self.terms[1].is_none() || self.displacement == 0)
    }
}

impl Selector<'_> {
    /// The parts of an addition, or of a pointer that is no more than a register and an offset.
    pub(super) fn parts_of(&self, value: Value) -> Option<Sum> {
        let sum = Sum { is_narrow: self.type_of(value) != types::I64, ..Sum::default() };
        match self.definition(value)? {
            (Clif::Iadd, &[left, right]) => self.add_both(sum, [left, right], DEEPEST_SUM),
            _ => self.add_whole(sum, value),
        }
    }

    pub(super) fn compute_sum(&mut self, result: VReg, value: Value) {
        let sum = self.parts_of(value).expect("it has been taken apart before");
        self.lea(result, sum);
    }

    pub(super) fn lea(&mut self, result: VReg, sum: Sum) {
        self.emit(|this| {
            let (address, size) = (this.address_of(sum), this.size_for(result));
            Op::Plain(Plain::new(Opcode::lea(size), this.arg(result, Role::Def), address))
        });
    }

    pub(super) fn address(&mut self, pointer: Value, displacement: i32) -> Address {
        let start = Sum { displacement, ..Sum::default() };
        let sum = self.add(start, pointer, DEEPEST_SUM).expect("there is room for one term");
        self.address_of(sum)
    }

    fn address_of(&mut self, sum: Sum) -> Address {
        let mut address =
            Address { base: sum.fixed.map(Base::Fixed), index: None, displacement: sum.displacement, fault: None };
        for (value, shift) in sum.terms.into_iter().flatten() {
            let vreg = if sum.is_narrow { self.low(value) } else { self.whole_nearby(value) };
            let arg = self.arg(vreg, Role::Use);
            match address.base {
                None if shift == 0 => address.base = Some(Base::Operand(arg)),
                _ => address.index = Some((arg, shift)),
            }
        }
        address
    }

    /// Compilers keep an address in a local from its first use to its last, which takes a register where its base has one too.
    fn whole_nearby(&mut self, value: Value) -> VReg {
        let narrow = match self.definition(value) {
            Some((Clif::Uextend, &[narrow])) => narrow,
            _ => value,
        };
        if let Some((Clif::Iadd, &[base, offset])) = self.definition(narrow)
            && let Some(displacement) = self.immediate(offset)
            && self.type_of(narrow) == types::I32
            && self.vregs[base].is_some()
            && self.inst_of(narrow).is_some_and(|inst| self.usage.distance(inst, self.root) >= FAR)
        {
            let vreg = self.temporary(super::kind_of(types::I32));
            self.lea(vreg, Sum { fixed: None, terms: [Some((base, 0)), None], displacement, is_narrow: true });
            return vreg;
        }
        self.whole(value)
    }

    fn add(&self, sum: Sum, value: Value, depth: u32) -> Option<Sum> {
        self.add_parts(sum, value, depth).or_else(|| self.add_whole(sum, value))
    }

    fn add_both(&self, sum: Sum, [left, right]: [Value; 2], depth: u32) -> Option<Sum> {
        let in_order = |first, second| self.add(self.add(sum, first, depth)?, second, depth);
        in_order(left, right).or_else(|| self.add(self.add_whole(sum, left)?, right, depth))
    }

    fn add_whole(&self, sum: Sum, value: Value) -> Option<Sum> {
        let special = match self.inst_of(value).map(|inst| self.dfg.insts[inst]) {
            Some(InstructionData::NullAry { opcode: Clif::GetPinnedReg }) => sum.with_fixed(PINNED),
            Some(InstructionData::StackAddr { stack_slot, offset, .. }) => {
                sum.with_fixed(RBP).and_then(|sum| sum.plus(i32::from(offset) - self.stack_slots[stack_slot] as i32))
            }
            _ => self.constant(value).and_then(|bits| match sum.is_narrow {
                true => sum.plus(bits as i32),
                false => sum.plus(i32::try_from(bits.cast_signed()).ok()?),
            }),
        };
        special.or_else(|| sum.with_term(value, 0))
    }

    fn add_parts(&self, sum: Sum, value: Value, depth: u32) -> Option<Sum> {
        let (inst, ty) = (self.inst_of(value)?, self.type_of(value));
        // A narrower term is the sum of its parts only if that cannot wrap around.
        let is_exact = || sum.is_narrow || ty == types::I64 || self.bound(value) < mask_of(ty);
        // A part that is computed outside a loop, or is needed anyway, is better left as it is.
        let is_near = || self.source.layout.inst_block(inst) == self.source.layout.inst_block(self.root);
        let is_cheap = |part| matches!(self.definition(part), Some((Clif::Iconst | Clif::GetPinnedReg, _)));
        let is_pointer = !sum.is_narrow && ty == types::I64;
        match self.definition(value)? {
            _ if depth == 0 => None,
            (Clif::Uextend, &[narrow]) if !sum.is_narrow => self.add_parts(sum, narrow, depth),
            (Clif::Iadd, &[left, right]) => {
                let is_offset = is_cheap(left) || is_cheap(right);
                let pays = is_offset && is_pointer
                    || is_near() && (self.usage.is_used_once(value) || is_offset && !sum.is_narrow);
                (pays && is_exact()).then(|| self.add_both(sum, [left, right], depth - 1))?
            }
            (Clif::Ishl, &[shifted, count]) => {
                let count = self.constant(count).filter(|&count| count <= 3 && is_near() && is_exact())?;
                sum.with_term(shifted, count as u8)
            }
            _ => None,
        }
    }
}

//! What is known about a value, and the ways in which an instruction can take it.
//!
//! An integer may have any bits above its type. An instruction that needs zeros there asks for the *whole* of it.

use cranelift_codegen::ir::{self as clif, InstructionData, Opcode as Clif, Type, Value, types};

use super::super::encoding::{Opcode, Scalar, Size};
use super::super::ir::{Arg, Kind, Op, Operand, Plain, Rm, Role, Source, VReg};
use super::{Selector, kind_of};
use crate::backend::known;

/// How many bitwise instructions are looked through for zeros.
const DEEPEST_LOGIC: u32 = 3;
/// How many changes of width, one after the other, can share a register.
const LONGEST_CONVERSION: u32 = 6;

pub fn size_of(ty: Type) -> Size {
    [Size::Byte, Size::Word, Size::Dword, Size::Qword, Size::Vector][ty.bytes().ilog2() as usize]
}

impl<'a> Selector<'a> {
    pub(super) fn type_of(&self, value: Value) -> Type {
        self.dfg.value_type(value)
    }

    pub(super) fn size_of(&self, value: Value) -> Size {
        size_of(self.type_of(value))
    }

    pub(super) fn size_for(&self, vreg: VReg) -> Size {
        self.function.kinds[vreg].size()
    }

    /// The size at which an integer is computed.
    pub(super) fn register_size(&self, value: Value) -> Size {
        self.size_of(value).max(Size::Dword)
    }

    pub(super) fn inst_of(&self, value: Value) -> Option<clif::Inst> {
        self.dfg.value_def(value).inst()
    }

    pub(super) fn definition(&self, value: Value) -> Option<(Clif, &'a [Value])> {
        known::definition(self.dfg, value)
    }

    pub(super) fn constant(&self, value: Value) -> Option<u64> {
        known::constant(self.dfg, value)
    }

    fn wide_constant(&self, value: Value) -> Option<u128> {
        match self.dfg.insts[self.inst_of(value)?] {
            InstructionData::UnaryConst { constant_handle, .. } => {
                Some(u128::from_le_bytes(self.dfg.constants.get(constant_handle).as_slice().try_into().ok()?))
            }
            _ => self.constant(value).map(u128::from),
        }
    }

    /// A constant with its sign extended, if an instruction can hold that.
    pub(super) fn immediate(&self, value: Value) -> Option<i32> {
        i32::try_from(known::signed(self.constant(value)?, self.type_of(value))).ok()
    }

    pub(super) fn bound(&self, value: Value) -> u64 {
        known::bound(self.dfg, value)
    }

    pub(super) fn temporary(&mut self, kind: Kind) -> VReg {
        self.function.kinds.push(kind)
    }

    /// The virtual register that the value's own instruction defines.
    pub(super) fn vreg(&mut self, value: Value) -> VReg {
        self.vregs[value].expand().unwrap_or_else(|| {
            let vreg = self.temporary(kind_of(self.type_of(value)));
            self.vregs[value] = vreg.into();
            vreg
        })
    }

    /// Whether an integer can have zeros above it for no more than a move.
    fn extends_itself(&self, value: Value) -> bool {
        self.type_of(value).bits() >= 32 || self.is_made_with_zeros(value, DEEPEST_LOGIC)
    }

    fn is_made_with_zeros(&self, narrow: Value, depth: u32) -> bool {
        // An immediate has its sign extended.
        let has_zeros =
            |operand| self.immediate(operand).map_or_else(|| self.is_made_with_zeros(operand, depth - 1), |it| it >= 0);
        match self.definition(narrow) {
            Some((Clif::Load | Clif::Iconst | Clif::Icmp | Clif::Fcmp | Clif::Uextend | Clif::Ushr, _)) => true,
            Some((Clif::Band, &[left, right])) if depth > 0 => has_zeros(left) || has_zeros(right),
            Some((Clif::Bor | Clif::Bxor, &[left, right])) if depth > 0 => has_zeros(left) && has_zeros(right),
            _ => false,
        }
    }

    /// A register with the value's bits, and any above them. A constant is made anew for each use.
    pub(super) fn low(&mut self, value: Value) -> VReg {
        self.low_within(value, LONGEST_CONVERSION)
    }

    /// A register with the value's bits, and zeros above them if it is an integer.
    pub(super) fn whole(&mut self, value: Value) -> VReg {
        self.whole_within(value, LONGEST_CONVERSION)
    }

    fn low_within(&mut self, value: Value, depth: u32) -> VReg {
        match self.definition(value) {
            Some((Clif::Ireduce, &[source])) if depth > 0 => self.low_within(source, depth - 1),
            Some((Clif::Uextend, &[source])) if depth > 0 && self.extends_itself(source) => {
                self.whole_within(source, depth - 1)
            }
            Some((Clif::GetPinnedReg | Clif::StackAddr, _)) => {
                let vreg = self.temporary(Kind::Int64);
                self.compute_sum(vreg, value);
                vreg
            }
            _ if let Some(bits) = self.wide_constant(value) => self.materialize(self.type_of(value), bits),
            _ => self.vreg(value),
        }
    }

    fn whole_within(&mut self, value: Value, depth: u32) -> VReg {
        match (self.type_of(value), self.definition(value)) {
            _ if !self.extends_itself(value) => {
                let vreg = self.temporary(Kind::Int32);
                self.zero_extend(vreg, value);
                vreg
            }
            (types::I32, Some((Clif::Ireduce, &[source]))) if self.bound(source) > u32::MAX.into() => self.vreg(value),
            _ => {
                self.needs_zeros.insert(value);
                self.low_within(value, depth)
            }
        }
    }

    pub(super) fn zero_extend(&mut self, result: VReg, value: Value) {
        self.zero_extend_part(result, value, self.size_of(value));
    }

    /// Extends the low bytes of a value.
    pub(super) fn zero_extend_part(&mut self, result: VReg, value: Value, size: Size) {
        let source = self.low(value);
        if size == Size::Dword {
            return self.copy(result, source, true);
        }
        self.emit(|this| {
            let source = this.anywhere(source, size);
            Op::Plain(Plain::new(Opcode::load(size), this.arg(result, Role::Def), source))
        });
    }

    pub(super) fn copy(&mut self, to: VReg, from: VReg, narrows: bool) {
        self.emit(|this| {
            this.arg(from, Role::UseAnywhere);
            this.arg(to, Role::Def);
            Op::Copy { narrows }
        });
    }

    pub(super) fn materialize(&mut self, ty: Type, bits: u128) -> VReg {
        let vreg = self.temporary(kind_of(ty));
        self.emit(|this| {
            let (result, size) = (this.arg(vreg, Role::Def), size_of(ty));
            match ty.is_int() || bits == 0 {
                true => Op::Constant(bits as u64),
                false => Op::Plain(Plain::new(Opcode::scalar(Scalar::Load, size), result, this.pooled(bits, size))),
            }
        });
        vreg
    }

    pub(super) fn pooled(&mut self, bits: u128, size: Size) -> Rm {
        let (pool, len) = (&mut self.function.pool, size as usize);
        Rm::Constant(*self.constants.entry((bits, len)).or_insert_with(|| {
            pool.resize(pool.len().next_multiple_of(len), 0);
            pool.extend_from_slice(&bits.to_le_bytes()[..len]);
            (pool.len() - len) as u32
        }))
    }

    /// Adds an operand to the instruction that is being built.
    pub(super) fn arg(&mut self, vreg: VReg, role: Role) -> Arg {
        self.operands.push(Operand::new(vreg, role));
        Arg(self.operands.len() as u8 - 1)
    }

    pub(super) fn def(&mut self, value: Value, role: Role) -> Arg {
        let vreg = self.vreg(value);
        self.arg(vreg, role)
    }

    pub(super) fn in_register(&mut self, value: Value) -> Arg {
        let vreg = self.low(value);
        self.arg(vreg, Role::Use)
    }

    /// An operand of which `size` bytes are read, from its slot if that has as many.
    pub(super) fn anywhere(&mut self, vreg: VReg, size: Size) -> Arg {
        self.arg(vreg, if size <= self.size_for(vreg) { Role::UseAnywhere } else { Role::Use })
    }

    pub(super) fn value_anywhere(&mut self, value: Value, size: Size) -> Arg {
        let vreg = self.low(value);
        self.anywhere(vreg, size)
    }

    /// An operand of which `size` bytes are read. If the instruction `is_only_copy` of the value's user, it may load it.
    pub(super) fn rm(&mut self, value: Value, size: Size, is_only_copy: bool) -> Rm {
        match self.wide_constant(value) {
            Some(bits) => self.pooled(bits, size),
            None if is_only_copy && self.can_merge(value, size) => self.merge_load(value).into(),
            None => self.value_anywhere(value, size).into(),
        }
    }

    pub(super) fn source(&mut self, value: Value, size: Size, is_only_copy: bool) -> Source {
        self.immediate(value).map_or_else(|| Source::Rm(self.rm(value, size, is_only_copy)), Source::Immediate)
    }
}

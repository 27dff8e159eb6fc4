//! Loads and stores, and the loads that become part of their users.

use cranelift_codegen::ir::{self as clif, Opcode as Clif, Value};

use super::super::encoding::{Alu, Immediate, Opcode, Scalar, Size};
use super::super::ir::{Address, Op, Plain, Role};
use super::Selector;
use crate::trap_codes;

pub fn alu_of(opcode: Clif) -> Option<Alu> {
    Some(match opcode {
        Clif::Iadd => Alu::Add,
        Clif::Isub => Alu::Sub,
        Clif::Band => Alu::And,
        Clif::Bor => Alu::Or,
        Clif::Bxor => Alu::Xor,
        _ => return None,
    })
}

impl Selector<'_> {
    /// The pointer and the offset of a load or a store.
    fn place(&self, access: clif::Inst) -> (Value, i32) {
        let pointer = *self.dfg.inst_args(access).last().expect("an access has a pointer");
        (pointer, self.dfg.insts[access].load_store_offset().unwrap_or(0))
    }

    fn accessed(&mut self, access: clif::Inst) -> Address {
        let (pointer, offset) = self.place(access);
        let trap = self.dfg.insts[access].memflags_trap_code(self.dfg).map(trap_codes::known);
        Address { fault: trap.map(|trap| (trap, self.source.srcloc(access))), ..self.address(pointer, offset) }
    }

    /// The load that gives a value to one user only.
    pub(super) fn only_load(&self, value: Value) -> Option<clif::Inst> {
        self.inst_of(value)
            .filter(|&inst| self.dfg.insts[inst].opcode() == Clif::Load && self.usage.is_used_once(value))
    }

    /// Whether the current instruction can read a value's `size` bytes from where its load does.
    pub(super) fn can_merge(&self, value: Value, size: Size) -> bool {
        self.size_of(value) == size
            && self.vregs[value].is_none()
            && self.only_load(value).is_some_and(|load| self.usage.may_delay(self.dfg, load, self.root))
    }

    pub(super) fn merge_load(&mut self, value: Value) -> Address {
        let load = self.only_load(value).expect("it can be merged");
        self.merged_loads.insert(load);
        self.accessed(load)
    }

    pub(super) fn load(&mut self, inst: clif::Inst) {
        let value = self.dfg.first_result(inst);
        let (size, extended) = (self.size_of(value), self.extended_loads[inst].expand());
        let opcode = match extended {
            Some(extended) => Opcode::load_signed(size, self.register_size(extended)),
            None if self.type_of(value).is_int() => Opcode::load(size),
            None => Opcode::scalar(Scalar::Load, size),
        };
        self.emit(|this| {
            let address = this.accessed(inst);
            Op::Plain(Plain::new(opcode, this.def(extended.unwrap_or(value), Role::Def), address))
        });
    }

    pub(super) fn store(&mut self, inst: clif::Inst) {
        let value = self.dfg.inst_args(inst)[0];
        let size = self.size_of(value);
        self.emit(|this| {
            Op::Plain(if let Some((alu, loaded, other)) = this.update_in_place(inst, value) {
                let address = this.merge_load(loaded);
                match this.immediate(other).map(|other| Opcode::alu_immediate(other, size)) {
                    Some((opcode, immediate)) => Plain::with_digit(opcode, alu as u8, address, immediate),
                    None => Plain::new(Opcode::alu_in_memory(alu, size), this.in_register(other), address),
                }
            } else if let Some(bits) = this.immediate(value) {
                Plain::with_digit(Opcode::store_immediate(size), 0, this.accessed(inst), Immediate::new(bits, size))
            } else {
                let is_int = this.type_of(value).is_int();
                let opcode = if is_int { Opcode::store(size) } else { Opcode::scalar(Scalar::Store, size) };
                Plain::new(opcode, this.in_register(value), this.accessed(inst))
            })
        });
    }

    /// If a store writes what has just been loaded from there, after one operation: that, the loaded value and the other.
    fn update_in_place(&self, store: clif::Inst, value: Value) -> Option<(Alu, Value, Value)> {
        let (opcode, &[left, right]) = self.definition(value)? else { return None };
        let alu = alu_of(opcode).filter(|_| self.usage.is_used_once(value) && self.type_of(value).is_int())?;
        let trap = |access| self.dfg.insts[access].memflags_trap_code(self.dfg);
        let is_same_place = |load| self.place(load) == self.place(store) && trap(load) == trap(store);
        let is_old = |operand| {
            self.can_merge(operand, self.size_of(value)) && self.only_load(operand).is_some_and(is_same_place)
        };
        let swapped = || (alu != Alu::Sub && is_old(right)).then_some((alu, right, left));
        is_old(left).then_some((alu, left, right)).or_else(swapped)
    }
}

//! The symbolic operand stack, and the registers that its values own.
//!
//! A value is *settled* when it is a constant or in the slot for its position. Everything under the innermost block is
//! settled, and so is everything under the top [`WINDOW`] values, which bounds every search.
//! In suspendable code a constant has to be in its slot too.

use mimeo_code::RegSet;
use mimeo_templates::{Class, Reg};

use super::backend::Backend;
use super::function::Function;
use super::value::{Place, Ty, Value};

/// How many values at the top of the stack may be unsettled.
pub const WINDOW: usize = 16;

#[derive(Default)]
pub struct Stack {
    pub values: Vec<Value>,
    /// The registers for operands that nothing owns.
    pub free: RegSet,
}

impl Stack {
    pub fn reset(&mut self, registers: RegSet) {
        self.values.clear();
        self.free = registers;
    }

    #[inline(always)]
    pub fn height(&self) -> usize {
        self.values.len()
    }

    /// The positions that may hold an unsettled value.
    #[inline(always)]
    pub fn window(&self) -> std::ops::Range<usize> {
        self.height().saturating_sub(WINDOW)..self.height()
    }

    /// The value with `depth` others above it.
    #[inline(always)]
    pub fn peek(&self, depth: usize) -> Value {
        self.values[self.height() - 1 - depth]
    }
}

impl<B: Backend> Function<'_, B> {
    /// Keeps the flags, but may change the scratch registers.
    #[inline(always)]
    pub fn push(&mut self, value: Value) {
        if self.stack.height() >= WINDOW {
            self.slide_window();
        }
        self.stack.values.push(value);
    }

    #[cold]
    fn slide_window(&mut self) {
        let position = self.stack.height() - WINDOW;
        self.settle(position);
        self.note_buried(position);
    }

    /// The caller now owns the value's register, and must use a spilled value before it pushes another.
    #[inline(always)]
    pub fn pop(&mut self) -> Value {
        self.stack.values.pop().expect("valid code pops no more than it pushes")
    }

    #[inline(always)]
    pub fn drop_top(&mut self) {
        let value = self.pop();
        self.release(value);
    }

    #[inline(always)]
    pub fn release(&mut self, value: Value) {
        self.stack.free = self.stack.free.union(value.owned());
    }

    /// Pushes a 64-bit constant.
    #[inline(always)]
    pub fn push_constant(&mut self, ty: Ty, bits: u64) {
        let value = self.wide_constant(ty, bits);
        self.push(value);
    }

    #[inline]
    pub fn wide_constant(&mut self, ty: Ty, bits: u64) -> Value {
        if let Ok(bits) = i32::try_from(bits.cast_signed()) {
            return Value::constant(ty, bits);
        }
        let value = self.allocate(ty);
        match ty.class() {
            Class::Int => B::constant(&mut self.asm, value.reg(), bits),
            Class::Float => B::float_constant(&mut self.asm, ty, value.reg(), bits.into()),
        }
        value
    }

    pub fn push_vector(&mut self, bits: u128) {
        let value = self.allocate(Ty::V128);
        B::float_constant(&mut self.asm, Ty::V128, value.reg(), bits);
        self.push(value);
    }

    /// A register for a new value. It may spill, so the call must not lie under a branch within one instruction.
    #[inline(always)]
    pub fn allocate(&mut self, ty: Ty) -> Value {
        Value::temporary(ty, self.take_register(ty.class()))
    }

    #[inline(always)]
    pub fn take_register(&mut self, class: Class) -> Reg {
        let reg = match self.stack.free.within(RegSet::class(class)).next() {
            Some(reg) => reg,
            None => self.spill_oldest(class),
        };
        self.stack.free.remove(reg);
        reg
    }

    #[cold]
    fn spill_oldest(&mut self, class: Class) -> Reg {
        let owns_one = |&position: &usize| !self.stack.values[position].owned().within(RegSet::class(class)).is_empty();
        let position = self.stack.window().find(owns_one).expect("no instruction holds every register");
        let reg = self.stack.values[position].reg();
        self.spill(position);
        reg
    }

    /// Settles the whole stack, as every path to a label must agree on what lies under it.
    #[inline(always)]
    pub fn settle_all(&mut self) {
        for position in self.stack.window() {
            self.settle(position);
        }
    }

    #[inline]
    pub fn settle(&mut self, position: usize) {
        if !self.stack.values[position].is(Place::Constant) || self.env.options.suspendable {
            self.spill(position);
        }
    }

    /// Moves a value, even a constant, to the slot for its position.
    #[inline(never)]
    pub fn spill(&mut self, position: usize) {
        let value = self.stack.values[position];
        if !value.is(Place::Spilled) {
            let slot = self.frame.operand_slot::<B>(position, value.ty());
            self.write(value, B::FRAME, slot.0);
            self.release(value);
            self.stack.values[position] = Value::spilled(value.ty(), slot);
        }
    }

    /// Copies `value` to a register.
    #[inline(always)]
    pub fn read(&mut self, to: Reg, value: Value) {
        let ty = value.ty();
        if value.is_in_register() {
            if value.reg() != to {
                B::copy(&mut self.asm, ty, to, value.reg());
            }
        } else if value.is(Place::Constant) {
            self.read_constant(to, value);
        } else {
            B::load(&mut self.asm, ty, to, B::FRAME, value.slot().0);
        }
    }

    /// The same, where the flags are not in use.
    #[inline(always)]
    pub fn read_freely(&mut self, to: Reg, value: Value) {
        if value == Value::constant(Ty::I32, 0) || value == Value::constant(Ty::I64, 0) {
            B::zero(&mut self.asm, to);
        } else {
            self.read(to, value);
        }
    }

    #[inline(always)]
    fn read_constant(&mut self, to: Reg, value: Value) {
        let ty = value.ty();
        let bits = if ty.size() == 4 { u64::from(value.bits() as u32) } else { i64::from(value.bits()) as u64 };
        match to.class() {
            Class::Int => B::constant(&mut self.asm, to, bits),
            Class::Float => B::float_constant(&mut self.asm, ty, to, bits.into()),
        }
    }

    /// Copies `value` to memory, through a scratch register other than `base` if it has to.
    #[inline(always)]
    pub fn write(&mut self, value: Value, base: Reg, offset: i32) {
        let mut ty = value.ty();
        let mut from = value.reg();
        if value.is(Place::Constant) {
            return B::store_constant(&mut self.asm, ty, value.bits(), base, offset);
        } else if !value.is_in_register() {
            if base == B::SCRATCH && ty.class() == Class::Int {
                ty = if ty.size() == 4 { Ty::F32 } else { Ty::F64 };
            }
            from = if ty.class() == Class::Int { B::SCRATCH } else { B::FLOAT_SCRATCH };
            B::load(&mut self.asm, ty, from, B::FRAME, value.slot().0);
        }
        B::store(&mut self.asm, ty, from, base, offset);
    }

    /// `value` in some register, which must not be changed unless the result owns it.
    #[inline(always)]
    pub fn in_register(&mut self, value: Value) -> Value {
        if value.is_in_register() { value } else { self.copy_to_temporary(value) }
    }

    /// `value` in a register that it owns.
    #[inline]
    pub fn in_temporary(&mut self, value: Value) -> Value {
        if value.is(Place::Temporary) { value } else { self.copy_to_temporary(value) }
    }

    #[inline(never)]
    pub fn copy_to_temporary(&mut self, value: Value) -> Value {
        let copy = self.allocate(value.ty());
        self.read(copy.reg(), value);
        copy
    }

    #[inline(always)]
    pub fn pop_to_register(&mut self) -> Value {
        let value = self.pop();
        self.in_register(value)
    }

    /// Makes moves as if all at once. Only the scratch registers may be changed besides their targets, and the flags.
    pub fn shuffle(&mut self, mut moves: &mut [(Reg, Value)]) {
        while !moves.is_empty() {
            let mut sources = RegSet::EMPTY;
            for &(to, value) in &*moves {
                sources = sources.union(value.occupied().without(RegSet::of(&[to])));
            }
            let mut waiting = 0;
            for index in 0..moves.len() {
                let (to, value) = moves[index];
                if sources.has(to) && !value.is_in(to) {
                    moves[waiting] = (to, value);
                    waiting += 1;
                } else {
                    self.read_freely(to, value);
                }
            }
            if waiting == moves.len() {
                self.break_cycle(moves);
            }
            moves = &mut moves[..waiting];
        }
    }

    /// Frees the target of one move, when all that remain form cycles.
    #[cold]
    fn break_cycle(&mut self, moves: &mut [(Reg, Value)]) {
        let value = &mut moves[0].1;
        let scratch = if value.reg().class() == Class::Int { B::SCRATCH } else { B::FLOAT_SCRATCH };
        self.read(scratch, *value);
        *value = Value::temporary(value.ty(), scratch);
    }
}

//! The frame: its slots, which are given out as they are needed, and the code that builds it and takes it down.

use mimeo_code::abi::{self, Place};
use mimeo_code::tables::{CodeOffset, SideTables};
use mimeo_code::{Mark, RegSet};
use mimeo_runtime::context::{ContextOffset, StoreOffset};
use mimeo_templates::{Class, Code, Reg};
use smallvec::SmallVec;

use super::backend::Backend;
use super::call::{param_register, result_register};
use super::function::{Function, Refusal};
use super::locals::{TRACKED, bit};
use super::value::{Slot, Ty, Value};

#[derive(Default)]
pub struct FrameLayout {
    used: u32,
    /// By position on the operand stack: the slots for scalars, then those for vectors.
    pub operands: [Vec<Option<Slot>>; 2],
    /// Where a helper takes its arguments.
    helper_cells: Option<Slot>,
    /// The slots of the locals that hold managed references.
    pub managed_locals: Vec<Slot>,
}

impl FrameLayout {
    pub fn reset(&mut self, used: u32) {
        self.used = used;
        self.operands.iter_mut().for_each(Vec::clear);
        self.helper_cells = None;
        self.managed_locals.clear();
    }

    #[inline(always)]
    fn slot<B: Backend>(&mut self, size: u32, alignment: u32) -> Slot {
        let start = (self.used + alignment - 1) & !(alignment - 1);
        self.used = start + size;
        B::slot(start, size)
    }

    #[inline(always)]
    pub fn local_slot<B: Backend>(&mut self, ty: Ty) -> Slot {
        let slot = self.slot::<B>(ty.size(), ty.size());
        if ty == Ty::Managed {
            self.managed_locals.push(slot);
        }
        slot
    }

    #[inline]
    pub fn operand_slot<B: Backend>(&mut self, position: usize, ty: Ty) -> Slot {
        let (kind, size) = if ty == Ty::V128 { (1, 16) } else { (0, 8) };
        if let Some(&Some(slot)) = self.operands[kind].get(position) {
            return slot;
        }
        let slot = self.slot::<B>(size, size);
        let slots = &mut self.operands[kind];
        slots.resize(slots.len().max(position + 1), None);
        slots[position] = Some(slot);
        slot
    }

    /// Room for the [`Arguments`](mimeo_templates::Arguments) of a helper.
    pub fn helper_cells<B: Backend>(&mut self) -> Slot {
        let cells =
            self.helper_cells.unwrap_or_else(|| self.slot::<B>(size_of::<mimeo_templates::Arguments>() as u32, 16));
        *self.helper_cells.insert(cells)
    }
}

impl<B: Backend> Function<'_, B> {
    /// Returns the values on the stack.
    pub fn epilogue(&mut self) {
        self.meter_exit();
        let results = &self.module.func_signature(self.module.func_index(self.func)).results;
        let mut moves = SmallVec::new();
        self.pass(abi::results(results), result_register::<B>, &mut moves);
        self.shuffle(&mut moves);
        self.leave_frame();
        if self.env.options.debuggable {
            self.asm.mark(Mark::RETURN);
        }
        B::ret(&mut self.asm);
    }

    pub fn leave_frame(&mut self) {
        B::leave_frame(&mut self.asm, self.locals.saved);
    }

    /// Puts the prologue before the body in `output`, and completes the side tables.
    pub fn finish(&mut self, output: &mut Code) -> Result<SideTables, Refusal> {
        self.emit_slow_paths();
        if !self.asm.finish::<B>() {
            return Err(Refusal::OutOfReach);
        }
        output.truncate(0);
        std::mem::swap(&mut self.asm.code, output);
        let frame_size = B::enter_frame(&mut self.asm, self.locals.saved, self.frame.used);
        self.give_first_values();
        std::mem::swap(&mut self.asm.code, output);

        let shift = output.offset();
        output.extend(self.asm.code.bytes());
        self.asm.relocations.iter_mut().for_each(|relocation| relocation.at.0 += shift);
        if let Some(marks) = &mut self.asm.marks {
            marks.iter_mut().for_each(|(at, _)| at.0 += shift);
            marks[0] = (CodeOffset(0), Mark::Section("prologue"));
        }
        Ok(self.side_tables(shift, frame_size))
    }

    /// Moves the arguments to their places and clears the other locals, where the body may read that first value.
    fn give_first_values(&mut self) {
        let params = &self.module.func_signature(self.module.func_index(self.func)).params;
        let mut moves = SmallVec::<[(Reg, Value); 16]>::new();
        let mut unclean = RegSet::EMPTY;
        let mut overflow = SmallVec::<[(Value, u32); 4]>::new();
        for (index, place) in (0..).zip(abi::params(params)) {
            let Some(local) = self.needing_first_value(index) else { continue };
            let Some(from) = param_register::<B>(place) else {
                let Place::Overflow(cell) = place else { unreachable!("only the overflow area is no register") };
                overflow.push((local, cell));
                continue;
            };
            if self.keeps_in_slot(local) {
                B::store(&mut self.asm, local.ty(), from, B::FRAME, local.slot().0);
            }
            if local.is_in(from) && local.ty() == Ty::I32 {
                unclean.insert(from);
            } else if local.is_in_register() {
                moves.push((local.reg(), Value::temporary(local.ty(), from)));
            }
        }
        self.shuffle(&mut moves);
        unclean.for_each(|reg| B::copy(&mut self.asm, Ty::I32, reg, reg));

        if !overflow.is_empty() {
            self.load_store_context(B::SCRATCH);
        }
        for (local, cell) in overflow {
            let spare = if local.ty().class() == Class::Int { B::CALL_TEMPORARIES[0] } else { B::FLOAT_SCRATCH };
            let reg = if local.is_in_register() { local.reg() } else { spare };
            B::load(&mut self.asm, local.ty(), reg, B::SCRATCH, StoreOffset::overflow(cell).0);
            if self.keeps_in_slot(local) {
                B::store(&mut self.asm, local.ty(), reg, B::FRAME, local.slot().0);
            }
        }
        self.clear_locals(params.len() as u32);
    }

    fn clear_locals(&mut self, params: u32) {
        if self.renamed.is_some() {
            // The body clears what it needs, but the collector reads every reference.
            for index in params..self.locals.count() {
                if self.locals.place(index).is_some_and(|local| local.ty() == Ty::Managed) {
                    self.clear_local(index);
                }
            }
            return;
        }
        let tracked = params..self.locals.count().min(TRACKED);
        if self.frame.managed_locals.is_empty() {
            let declared = bit(self.locals.count()).wrapping_sub(1) & !bit(params).wrapping_sub(1);
            let mut needed = self.locals.need_first_value & declared;
            while needed != 0 {
                self.clear_local(needed.trailing_zeros());
                needed &= needed - 1;
            }
        } else {
            tracked.for_each(|index| self.clear_local(index));
        }
        for position in 0..self.locals.untracked.len() {
            let index = self.locals.untracked[position];
            if index >= params {
                self.clear_local(index);
            }
        }
    }

    fn clear_local(&mut self, index: u32) {
        let Some(local) = self.needing_first_value(index) else { return };
        match (self.keeps_in_slot(local), local.ty()) {
            (true, Ty::V128) => {
                for half in [0, 8] {
                    B::store_constant(&mut self.asm, Ty::I64, 0, B::FRAME, local.slot().0 + half);
                }
            }
            (true, ty) => B::store_constant(&mut self.asm, ty, 0, B::FRAME, local.slot().0),
            (false, ty) if ty.class() == Class::Int => B::zero(&mut self.asm, local.reg()),
            (false, ty) => B::float_constant(&mut self.asm, ty, local.reg(), 0),
        }
    }

    /// The place of a local whose first value may be read, by the body or by the collector.
    #[inline]
    fn needing_first_value(&self, index: u32) -> Option<Value> {
        let may_be_read = index >= TRACKED || self.locals.need_first_value & bit(index) != 0;
        self.locals.place(index).filter(|local| may_be_read || local.ty() == Ty::Managed)
    }

    /// Whether a local's slot always holds its value.
    #[inline]
    pub fn keeps_in_slot(&self, local: Value) -> bool {
        !local.is_in_register() || self.locals.cached.has(local.reg())
    }

    pub fn load_store_context(&mut self, to: Reg) {
        B::load(&mut self.asm, Ty::I64, to, B::CONTEXT, ContextOffset::STORE.0);
    }
}

//! The instructions that read and write locals.
//!
//! The most used locals have a register. If a call may destroy that register, it is a *cache*:
//! every write also goes to the local's slot, and a read after a call reloads it. So no merge has to move anything.

use std::hint::select_unpredictable;

use mimeo_code::RegSet;
use mimeo_module::{Module, Signature, ValType, opcode};
use mimeo_templates::Reg;

use super::backend::{Backend, Saved};
use super::function::Function;
use super::reader::Reader;
use super::scan::COUNTED_LOCALS;
use super::value::{Place, Slot, Ty, Value};

/// How many locals are tracked, one bit each. The others get a slot when first met, and a first value unless renamed.
pub const TRACKED: u32 = u64::BITS;
/// What stands for a local that has no place yet.
const UNSEEN: Value = Value::constant(Ty::I32, 0);

/// What may be so at a point of the code. Where paths merge, it is the union over them.
#[derive(Clone, Copy, Default)]
pub struct MayState {
    /// The tracked locals that may not have been written yet.
    pub unwritten: u64,
    /// The caches that may not hold their locals.
    pub stale: RegSet,
}

impl MayState {
    #[inline(always)]
    pub fn merge(&mut self, other: Self) {
        self.unwritten |= other.unwritten;
        self.stale = self.stale.union(other.stale);
    }
}

#[derive(Default)]
pub struct Locals {
    /// Runs of one type, each with the index after its last local.
    types: Vec<(u32, Ty)>,
    /// What a read of each local pushes. It can be longer than the function needs.
    places: Vec<Value>,
    /// The untracked locals that have a place.
    pub untracked: Vec<u32>,
    /// By register, the index and place of its local.
    owners: Vec<(u32, Value)>,
    pub may: MayState,
    /// The tracked locals whose first value may be read.
    pub need_first_value: u64,
    /// The registers that are caches.
    pub cached: RegSet,
    /// The caches that a call destroys.
    pub volatile: RegSet,
    /// The registers that a call destroys and that are not caches, since calls are few. They are saved around each.
    pub saved_at_calls: RegSet,
    pub saved: Saved,
    /// The caches that hold a local for the whole function, where no loop has borrowed them.
    pub assigned: RegSet,
    /// The caches that the current loop has borrowed.
    pub borrowed: RegSet,
    /// The local that each of them goes back to.
    pub displaced: Vec<(u32, Reg)>,
}

/// The bit of a tracked local, and 0 for any other.
#[inline(always)]
pub fn bit(index: u32) -> u64 {
    select_unpredictable(index < TRACKED, 1_u64.wrapping_shl(index), 0)
}

impl Locals {
    /// Reads the declarations at the start of a body.
    pub fn declare(&mut self, module: &Module, signature: &Signature, reader: &mut Reader) {
        self.types.clear();
        self.types.extend((1..).zip(signature.params.iter().map(|&ty| Ty::from(ty))));
        for _ in 0..reader.index() {
            let (count, ty) = (reader.index(), module.val_type(reader.parse()));
            if count > 0 {
                self.types.push((self.count() + count, ty.into()));
            }
        }
        self.owners.resize(RegSet::CAPACITY, (0, UNSEEN));
        for index in self.untracked.drain(..) {
            self.places[index as usize] = UNSEEN;
        }
        if self.places.len() < self.count() as usize {
            self.places.resize(self.count() as usize, UNSEEN);
        }
    }

    /// Puts fewer locals in the place of those after the parameters.
    pub fn redeclare(&mut self, params: u32, types: &[ValType]) {
        self.types.truncate(params as usize);
        self.types.extend((params + 1..).zip(types.iter().map(|&ty| Ty::from(ty))));
    }

    pub fn count(&self) -> u32 {
        self.types.last().map_or(0, |run| run.0)
    }

    /// Where a local is, unless the function never names it.
    pub fn place(&self, index: u32) -> Option<Value> {
        Some(self.places[index as usize]).filter(|&place| place != UNSEEN)
    }

    /// Moves a local to a register, which then has no other owner.
    pub fn seat(&mut self, index: u32, reg: Reg) {
        let local = self.places[index as usize];
        let seated = Value::local_in_register(local.ty(), local.slot(), reg);
        self.places[index as usize] = seated;
        self.owners[usize::from(reg.0)] = (index, seated);
    }

    /// Moves the owner of a register back to its slot.
    pub fn unseat(&mut self, reg: Reg) {
        let (index, local) = self.owner(reg);
        self.places[index as usize] = Value::local_in_slot(local.ty(), local.slot());
    }

    /// The index and place of the local that was last given `reg`.
    #[inline(always)]
    pub fn owner(&self, reg: Reg) -> (u32, Value) {
        self.owners[usize::from(reg.0)]
    }

    /// Has a register that holds no local saved around calls.
    pub fn save_at_calls(&mut self, value: Value) {
        self.owners[usize::from(value.reg().0)] = (u32::MAX, value);
        self.saved_at_calls.insert(value.reg());
    }

    /// Gives each tracked local a slot.
    #[inline]
    pub fn place_tracked(&mut self, mut slot_for: impl FnMut(Ty) -> Slot) {
        first_types(&self.types, TRACKED).for_each(|(index, ty)| {
            self.places[index as usize] = Value::local_in_slot(ty, slot_for(ty));
        });
    }

    /// The type of each local whose uses are counted.
    #[inline]
    pub fn counted_types(&self) -> impl Iterator<Item = (u32, Ty)> {
        first_types(&self.types, COUNTED_LOCALS as u32)
    }
}

#[inline]
fn first_types(types: &[(u32, Ty)], limit: u32) -> impl Iterator<Item = (u32, Ty)> {
    let starts = std::iter::once(0).chain(types.iter().map(|run| run.0));
    let runs = starts.zip(types).take_while(move |(start, _)| *start < limit);
    runs.flat_map(move |(start, &(end, ty))| (start..end.min(limit)).map(move |index| (index, ty)))
}

impl<B: Backend> Function<'_, B> {
    #[inline(always)]
    pub fn local(&mut self, index: u32) -> Value {
        let place = self.locals.places[index as usize];
        if place == UNSEEN { self.first_meeting(index) } else { place }
    }

    #[cold]
    fn first_meeting(&mut self, index: u32) -> Value {
        let ty = self.locals.types[self.locals.types.partition_point(|run| run.0 <= index)].1;
        let place = Value::local_in_slot(ty, self.frame.local_slot::<B>(ty));
        self.locals.places[index as usize] = place;
        self.locals.untracked.push(index);
        place
    }

    #[inline(always)]
    pub fn local_get(&mut self) {
        let index = self.reader.index();
        let local = self.local(index);
        self.locals.need_first_value |= self.locals.may.unwritten & bit(index);
        // A local in a slot names register 0, which is never a cache.
        if self.locals.may.stale.has(local.reg()) {
            self.reload(RegSet::of(&[local.reg()]));
        }
        self.push(local);
    }

    /// Loads registers from the slots of their locals. Keeps the flags.
    #[inline(never)]
    pub fn reload(&mut self, registers: RegSet) {
        for reg in registers {
            let (_, local) = self.locals.owner(reg);
            B::load(&mut self.asm, local.ty(), reg, B::FRAME, local.slot().0);
        }
        self.locals.may.stale = self.locals.may.stale.without(registers);
    }

    /// Returns the local and the value, whose register is free again.
    #[inline(always)]
    pub fn local_set(&mut self) -> (Value, Value) {
        let index = self.reader.index();
        self.pop_to_local(index)
    }

    /// Gives a renamed local its first value.
    pub fn set_to_zero(&mut self, index: u32) {
        match self.local(index).ty() {
            Ty::V128 => self.push_vector(0),
            ty => self.push(Value::constant(ty, 0)),
        }
        self.pop_to_local(index);
    }

    #[inline(always)]
    fn pop_to_local(&mut self, index: u32) -> (Value, Value) {
        let (local, value) = (self.local(index), self.pop());
        if self.stack.height() > 0 && self.is_pending(local) {
            self.detach_reads(local);
        }
        self.locals.may.unwritten &= !bit(index);
        if local.is_in_register() {
            self.read_freely(local.reg(), value);
            if self.locals.cached.has(local.reg()) {
                B::store(&mut self.asm, local.ty(), local.reg(), B::FRAME, local.slot().0);
                self.locals.may.stale.remove(local.reg());
            }
        } else {
            self.write(value, B::FRAME, local.slot().0);
        }
        self.release(value);
        (local, value)
    }

    #[inline(always)]
    pub fn local_tee(&mut self) {
        let (local, value) = self.local_set();
        let kept = select_unpredictable(local.is_in_register() | !value.is(Place::Temporary), local, value);
        self.stack.free = self.stack.free.without(kept.owned());
        self.push(kept);
    }

    /// Whether the stack holds a read of `local` that has not been carried out.
    #[inline(always)]
    fn is_pending(&self, local: Value) -> bool {
        self.stack.values[self.stack.window()].iter().any(|value| value.is_local() & (value.slot() == local.slot()))
    }

    /// Carries out the pending reads of a local that is about to change.
    #[cold]
    fn detach_reads(&mut self, local: Value) {
        for position in self.stack.window() {
            let value = self.stack.values[position];
            if !value.is_local() || value.slot() != local.slot() {
                continue;
            }
            if self.stack.free.within(RegSet::class(value.ty().class())).is_empty() {
                self.spill(position);
            } else {
                self.stack.values[position] = self.copy_to_temporary(value);
            }
        }
    }

    /// The local that the next instruction writes, if a result can be computed straight into its register.
    #[inline(always)]
    pub fn next_target(&self) -> Option<Value> {
        if !matches!(self.reader.peek(), opcode::LOCAL_SET | opcode::LOCAL_TEE) {
            return None;
        }
        let index = usize::from(self.reader.peek_second());
        let local = *self.locals.places.get(index).filter(|_| index < COUNTED_LOCALS)?;
        (local.is_in_register() && !self.is_pending(local)).then_some(local)
    }

    /// Where to compute the result of the current instruction, once it has popped its operands.
    #[inline(always)]
    pub fn result(&mut self, ty: Ty) -> Value {
        match self.next_target() {
            Some(local) => local,
            None => self.allocate(ty),
        }
    }
}

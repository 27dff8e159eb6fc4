//! Where each local lives, and the instructions that read and write it.
//!
//! The most used locals have a register for the whole function. If a call may destroy that register, it is a *cache*:
//! every write also goes to the local's slot, and a read after a call reloads it. So no merge has to move anything.

use std::hint::select_unpredictable;

use mimeo_templates::{Class, Reg};

use super::backend::{Backend, Saved};
use super::function::Function;
use super::reader::{Reader, opcode};
use super::scan::COUNTED_LOCALS;
use super::value::{Place, RegSet, Slot, Ty, Value};
use crate::module::{Module, Signature};

/// How many locals are tracked, one bit each. The others get a slot when first met, and always a first value.
pub const TRACKED: u32 = u64::BITS;
/// What stands for a local that has no place yet.
const UNSEEN: Value = Value::constant(Ty::I32, 0);
/// The use from which a local is worth saving a preserved register for.
const WORTH_SAVING: u32 = 4;
/// The use from which a local is worth a cache.
const WORTH_CACHING: u32 = 3;

/// What may be so at a point of the code. Where paths merge, it is the union over them.
#[derive(Clone, Copy, Default)]
pub struct Doubts {
    /// The tracked locals that may not have been written yet.
    pub unwritten: u64,
    /// The caches that may not hold their locals.
    pub stale: RegSet,
}

impl Doubts {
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
    /// By register, the local that it holds.
    owners: Vec<Option<(Ty, Slot)>>,
    pub doubts: Doubts,
    /// The tracked locals whose first value may be read.
    pub need_first_value: u64,
    /// The registers that are caches.
    pub cached: RegSet,
    /// The caches that a call destroys.
    pub volatile: RegSet,
    /// The registers that a call destroys and that are not caches, since calls are few. They are saved around each.
    pub saved_at_calls: RegSet,
    pub saved: Saved,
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
            let end = self.count() + reader.index();
            self.types.push((end, module.val_type(reader.parse()).into()));
        }
        for index in self.untracked.drain(..) {
            self.places[index as usize] = UNSEEN;
        }
        if self.places.len() < self.count() as usize {
            self.places.resize(self.count() as usize, UNSEEN);
        }
    }

    pub fn count(&self) -> u32 {
        self.types.last().map_or(0, |run| run.0)
    }

    /// Where a local is, unless the function never names it.
    pub fn place(&self, index: u32) -> Option<Value> {
        Some(self.places[index as usize]).filter(|&place| place != UNSEEN)
    }

    /// The local that `reg` holds.
    #[inline]
    pub fn owner(&self, reg: Reg) -> (Ty, Slot) {
        self.owners[usize::from(reg.0)].expect("the register holds a local")
    }

    pub fn set_owner(&mut self, reg: Reg, ty: Ty, slot: Slot) {
        self.owners[usize::from(reg.0)] = Some((ty, slot));
    }

    /// The type of each of the first `limit` locals.
    fn first_types(&self, limit: u32) -> impl Iterator<Item = (u32, Ty)> {
        let starts = std::iter::once(0).chain(self.types.iter().map(|run| run.0));
        let runs = starts.zip(&self.types).take_while(move |(start, _)| *start < limit);
        runs.flat_map(move |(start, &(end, ty))| (start..end.min(limit)).map(move |index| (index, ty)))
    }
}

/// The most used locals of one class, in descending order: the use above the index, in one number.
#[derive(Default)]
struct Ranking(smallvec::SmallVec<[u64; 24]>);

impl Ranking {
    #[inline]
    fn offer(&mut self, uses: u32, index: u32, seats: usize) {
        let entry = u64::from(uses) << 32 | u64::from(!index);
        if self.0.len() == seats {
            if entry < self.0[seats - 1] {
                return;
            }
            self.0.pop();
        }
        // One pass of a sorting network, which has no branch on the values.
        let mut lower = entry;
        for seat in &mut self.0 {
            (*seat, lower) = (lower.max(*seat), lower.min(*seat));
        }
        self.0.push(lower);
    }

    /// The index and use of each.
    fn iter(&self) -> impl Iterator<Item = (u32, u32)> {
        self.0.iter().map(|&entry| (!(entry as u32), (entry >> 32) as u32))
    }
}

impl<B: Backend> Function<'_, B> {
    /// Gives out the registers, and starts the frame.
    pub fn assign_locals(&mut self) {
        let survey = self.survey;
        let volatile = &B::VOLATILE[..B::VOLATILE.len() - usize::from(self.metering.fuel.is_some())];
        let (mut ints, mut floats) = (Ranking::default(), Ranking::default());
        self.locals.first_types(COUNTED_LOCALS as u32).for_each(|(index, ty)| {
            match (survey.uses[index as usize], ty.class()) {
                (uses, _) if uses < 2 || ty == Ty::Managed => {}
                (uses, Class::Int) => ints.offer(uses, index, B::PRESERVED.len() + volatile.len()),
                (uses, Class::Float) => floats.offer(uses, index, B::FLOAT_LOCALS.len()),
            }
        });

        let is_leaf = !survey.has_calls && !survey.has_handlers;
        let mut chosen = smallvec::SmallVec::<[(u32, Reg); 32]>::new();
        let (mut preserved, mut volatile, mut float) = (B::PRESERVED.iter(), volatile.iter(), B::FLOAT_LOCALS.iter());
        let (mut saved, mut unsaved) = (RegSet::EMPTY, RegSet::EMPTY);
        for (index, uses) in ints.iter() {
            let free_of_cost = if is_leaf { volatile.next() } else { None };
            let reg = free_of_cost
                .or_else(|| if uses >= WORTH_SAVING { preserved.next() } else { None })
                .or_else(|| if uses >= WORTH_CACHING { volatile.next() } else { None });
            chosen.extend(reg.map(|&reg| (index, reg)));
        }
        let floats = floats.iter().filter(|&(_, uses)| is_leaf || uses >= WORTH_CACHING);
        chosen.extend(floats.filter_map(|(index, _)| Some((index, *float.next()?))));
        for &(_, reg) in &chosen {
            if RegSet::of(B::PRESERVED).has(reg) { saved.insert(reg) } else { unsaved.insert(reg) }
        }

        let locals = &mut self.locals;
        locals.saved = Saved { registers: saved, everything: survey.has_handlers };
        (locals.volatile, locals.saved_at_calls) =
            if is_leaf { (RegSet::EMPTY, unsaved) } else { (unsaved, RegSet::EMPTY) };
        // A handler starts with no register intact.
        locals.cached = if survey.has_handlers { saved.union(unsaved) } else { locals.volatile };
        locals.doubts = Doubts { unwritten: u64::MAX, stale: RegSet::EMPTY };
        locals.need_first_value = 0;
        locals.owners.resize(64, None);
        self.place_locals(&chosen);
    }

    fn place_locals(&mut self, chosen: &[(u32, Reg)]) {
        self.frame.reset(B::first_slot(self.locals.saved));
        let mut places = std::mem::take(&mut self.locals.places);
        self.locals.first_types(TRACKED).for_each(|(index, ty)| {
            places[index as usize] = Value::local_in_slot(ty, self.frame.local_slot::<B>(ty));
        });
        self.locals.places = places;

        let params = self.module.func_signature(self.module.func_index(self.func)).params.len() as u32;
        for &(index, reg) in chosen {
            let local = self.local(index);
            self.locals.places[index as usize] = Value::local_in_register(local.ty(), local.slot(), reg);
            self.locals.set_owner(reg, local.ty(), local.slot());
            if index >= params && self.locals.cached.has(reg) {
                self.locals.doubts.stale.insert(reg);
            }
        }
    }

    #[inline(always)]
    fn local(&mut self, index: u32) -> Value {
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
        self.locals.need_first_value |= self.locals.doubts.unwritten & bit(index);
        // A local in a slot names register 0, which is never a cache.
        if self.locals.doubts.stale.has(local.reg()) {
            self.reload(RegSet::of(&[local.reg()]));
        }
        self.push(local);
    }

    /// Loads registers from the slots of their locals. Keeps the flags.
    #[inline(never)]
    pub fn reload(&mut self, registers: RegSet) {
        for reg in registers {
            let (ty, slot) = self.locals.owner(reg);
            B::load(&mut self.asm, ty, reg, B::FRAME, slot.0);
        }
        self.locals.doubts.stale = self.locals.doubts.stale.without(registers);
    }

    /// Returns the local and the value, whose register is free again.
    #[inline(always)]
    pub fn local_set(&mut self) -> (Value, Value) {
        let index = self.reader.index();
        let (local, value) = (self.local(index), self.pop());
        if self.stack.height() > 0 && self.is_pending(local) {
            self.detach_reads(local);
        }
        self.locals.doubts.unwritten &= !bit(index);
        if local.is_in_register() {
            self.read_freely(local.reg(), value);
            if self.locals.cached.has(local.reg()) {
                B::store(&mut self.asm, local.ty(), local.reg(), B::FRAME, local.slot().0);
                self.locals.doubts.stale.remove(local.reg());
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

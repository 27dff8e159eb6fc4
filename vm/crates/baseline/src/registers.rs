//! Which locals get registers: for the whole function, and again for each innermost loop without calls.

use mimeo_code::RegSet;
use mimeo_module::ModuleOffset;
use mimeo_templates::{Class, Reg};
use smallvec::SmallVec;

use super::backend::{Backend, Saved};
use super::function::Function;
use super::locals::MayState;
use super::scan::Loop;
use super::value::Ty;

/// The use from which a local is worth saving a preserved register for.
const WORTH_SAVING: u32 = 4;
/// The use from which a local is worth a cache.
const WORTH_CACHING: u32 = 3;

/// The most used locals of one class, in descending order: the use above the index, in one number.
#[derive(Default)]
struct Ranking(SmallVec<[u64; 24]>);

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
    /// The integer registers for locals that a call destroys.
    fn volatile_ints(&self) -> &'static [Reg] {
        &B::VOLATILE[..B::VOLATILE.len() - usize::from(self.metering.fuel.is_some())]
    }

    /// Gives out the registers, and starts the frame.
    pub fn assign_locals(&mut self) {
        let (survey, is_debuggable) = (self.survey, self.env.options.debuggable);
        let chosen = if is_debuggable { SmallVec::new() } else { self.choose_for_function() };
        let taken = chosen.iter().fold(RegSet::EMPTY, |set, &(_, reg)| set.union(RegSet::of(&[reg])));
        let saved = taken.within(RegSet::of(B::PRESERVED));
        let volatile = RegSet::of(self.volatile_ints()).union(RegSet::of(B::FLOAT_LOCALS));

        let locals = &mut self.locals;
        locals.saved = Saved { registers: saved, everything: survey.has_handlers };
        (locals.volatile, locals.saved_at_calls) = if survey.is_leaf() || is_debuggable {
            (RegSet::EMPTY, taken.without(saved))
        } else {
            (volatile, RegSet::EMPTY)
        };
        // A handler starts with no register intact.
        locals.cached = if survey.has_handlers { locals.volatile.union(saved) } else { locals.volatile };
        (locals.assigned, locals.borrowed) = (taken.within(locals.cached), RegSet::EMPTY);
        locals.may = MayState { unwritten: u64::MAX, stale: locals.cached };
        locals.need_first_value = if is_debuggable { u64::MAX } else { 0 };
        locals.displaced.clear();
        self.frame.reset(B::first_slot(locals.saved));
        locals.place_tracked(|ty| self.frame.local_slot::<B>(ty));

        let params = self.module.func_signature(self.module.func_index(self.func)).params.len() as u32;
        for (index, reg) in chosen {
            self.local(index);
            self.locals.seat(index, reg);
            if index < params {
                self.locals.may.stale.remove(reg);
            }
        }
    }

    fn choose_for_function(&self) -> SmallVec<[(u32, Reg); 32]> {
        let (volatile, is_leaf) = (self.volatile_ints(), self.survey.is_leaf());
        let least = if is_leaf { 2 } else { WORTH_CACHING };
        let uses = |index| Some(self.survey.uses[index as usize]).filter(|&uses| uses >= least);
        let [ints, floats] = self.rank(B::PRESERVED.len() + volatile.len(), uses);

        let mut chosen = SmallVec::new();
        let (mut preserved, mut volatile) = (B::PRESERVED.iter(), volatile.iter());
        for (index, uses) in ints.iter() {
            let free_of_cost = if is_leaf { volatile.next() } else { None };
            let worth_saving = || if uses >= WORTH_SAVING { preserved.next() } else { None };
            if let Some(&reg) = free_of_cost.or_else(worth_saving).or_else(|| volatile.next()) {
                chosen.push((index, reg));
            }
        }
        floats.iter().zip(B::FLOAT_LOCALS).for_each(|((index, _), &reg)| chosen.push((index, reg)));
        chosen
    }

    /// The most used integer and float locals, among those for which `uses` gives a count.
    #[inline(always)]
    fn rank(&self, int_seats: usize, uses: impl Fn(u32) -> Option<u32>) -> [Ranking; 2] {
        let [mut ints, mut floats] = [Ranking::default(), Ranking::default()];
        self.locals.counted_types().for_each(|(index, ty)| match (uses(index), ty.class()) {
            (Some(uses), Class::Int) if ty != Ty::Managed => ints.offer(uses, index, int_seats),
            (Some(uses), Class::Float) => floats.offer(uses, index, B::FLOAT_LOCALS.len()),
            _ => {}
        });
        [ints, floats]
    }

    /// Decides what the caches hold at the header of a loop whose body comes next.
    pub fn prepare_caches(&mut self, found: Loop) {
        let volatile = self.locals.volatile;
        let mut wanted = self.locals.cached.without(volatile);
        // Elsewhere most iterations would fill some of these for nothing, so they are filled on demand.
        if !found.has_calls && !found.has_loops && !volatile.is_empty() {
            wanted = wanted.union(self.borrow_caches(ModuleOffset(found.start.0 + found.size)));
        }
        self.reload(self.locals.may.stale.within(wanted));
        self.locals.may.stale = self.locals.cached.without(wanted);
    }

    /// Gives the caches to the most used locals of the loop that ends at `end`, and returns those that it uses.
    fn borrow_caches(&mut self, end: ModuleOffset) -> RegSet {
        self.loop_survey.scan(self.reader, end, self.locals.count() as usize);
        let register_of =
            |index| self.locals.place(index).filter(|local| local.is_in_register()).map(|local| local.reg());
        let has_a_better_one = |index| register_of(index).is_some_and(|reg| !self.locals.volatile.has(reg));
        let uses =
            |index| Some(self.loop_survey.uses[index as usize]).filter(|&uses| uses > 0 && !has_a_better_one(index));
        let rankings = self.rank(self.volatile_ints().len(), uses);

        let (mut used, mut newcomers) = (RegSet::EMPTY, SmallVec::<[u32; 32]>::new());
        for (index, _) in rankings.iter().flat_map(Ranking::iter) {
            match register_of(index) {
                Some(reg) => used.insert(reg),
                None => newcomers.push(index),
            }
        }
        for index in newcomers {
            let class = RegSet::class(self.local(index).ty().class());
            let reg = self.locals.volatile.within(class).without(used).next().expect("a ranking has a seat for each");
            let locals = &mut self.locals;
            if locals.assigned.has(reg) {
                locals.displaced.push((locals.owner(reg).0, reg));
                locals.unseat(reg);
            }
            locals.seat(index, reg);
            locals.borrowed.insert(reg);
            locals.may.stale.insert(reg);
            used.insert(reg);
        }
        used
    }

    /// Gives back the caches that a loop has borrowed, at its end.
    pub fn return_caches(&mut self) {
        self.settle_all();
        let locals = &mut self.locals;
        let borrowed = std::mem::take(&mut locals.borrowed);
        borrowed.for_each(|reg| locals.unseat(reg));
        while let Some((index, reg)) = locals.displaced.pop() {
            locals.seat(index, reg);
        }
        locals.may.stale = locals.may.stale.union(borrowed);
    }
}

//! Suspends a call at random polls, and moves it through a stored snapshot to another tier.

use std::sync::Arc;
use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::Relaxed;

use mimeo::{Engine, Instance, Module, Result, Snapshot, Store, StoreLimits, Suspended, Tier, UpdateDeadline, Val};

use crate::observe::{PATIENCE, limited_store, link};
use crate::suspension::Dice;
use crate::{Case, Mode};

/// Each suspension validates functions again, so a case gets only so many.
const MOST_SUSPENSIONS: u32 = 40;

pub(crate) struct Migration {
    /// Each with its modules, once it has run any.
    engines: Vec<(Engine, Option<Vec<Module>>)>,
    dice: Dice,
    /// If the engines have epoch callbacks, how many polls are to pass before the next suspension. Otherwise none does.
    countdown: Option<Arc<AtomicU32>>,
    suspensions: u32,
    /// How often the call has gone on in a new store.
    pub moves: u32,
    /// How many of those moves took inlined frames along.
    pub inlined_snapshots: u32,
}

impl Migration {
    /// Moves a case between `mode`, whose store this is, and the tiers.
    pub fn new(case: &Case, mode: Mode, store: &mut Store<StoreLimits>) -> Option<Self> {
        let seed = mode.migration?;
        let others = [Mode::of(Tier::Interpreter), Mode::of(Tier::Baseline), Mode::tier_up_at(20)];
        let config = |other: Mode| other.with_migration(seed).config(case.rules).low_memory(false).clone();
        let others = others.map(|other| Engine::new(&config(other)).expect("the machine can run every tier"));
        let engines = [store.engine().clone()].into_iter().chain(others).map(|engine| (engine, None)).collect();
        let countdown = Self::uses_epochs(seed).then(Arc::default);
        let migration =
            Self { engines, dice: Dice(seed.into()), countdown, suspensions: 0, moves: 0, inlined_snapshots: 0 };
        migration.count_polls(store);
        Some(migration)
    }

    /// Code without epoch callbacks or fuel has fewer polls, so that is tried too.
    pub fn uses_epochs(seed: u16) -> bool {
        !seed.is_multiple_of(3)
    }

    fn count_polls(&self, store: &mut Store<StoreLimits>) {
        let Some(countdown) = self.countdown.clone() else { return };
        let handle = store.suspend_handle().expect("the engine is suspendable");
        store.epoch_deadline_callback(move |_| {
            if countdown.try_update(Relaxed, Relaxed, |left| left.checked_sub(1)) == Ok(1) {
                handle.suspend(drop);
            }
            Ok(UpdateDeadline::Continue(0))
        });
    }

    fn plan_suspension(&mut self, store: &Store<StoreLimits>) {
        self.suspensions += 1;
        match &self.countdown {
            _ if self.suspensions > MOST_SUSPENSIONS => {}
            Some(countdown) => countdown.store(1 + (self.dice.below(64) >> self.dice.below(6)), Relaxed),
            None => store.suspend_handle().expect("the engine is suspendable").suspend(drop),
        }
    }

    /// Makes a call by `start`, and sees it to its end. The store and the instance may be others by then.
    pub fn call(
        &mut self,
        store: &mut Store<StoreLimits>,
        instance: &mut Instance,
        start: impl FnOnce(&mut Store<StoreLimits>) -> Result<Vec<Val>>,
    ) -> Result<Vec<Val>> {
        self.plan_suspension(store);
        let mut inlined_earlier = store.inlined_frames_suspended();
        let mut outcome = start(store);
        while outcome.as_ref().is_err_and(|error| error.is::<Suspended>()) {
            // Few suspensions find inlined frames, so those are moved more often.
            let is_inlined = store.inlined_frames_suspended() > inlined_earlier;
            match self.dice.below(if is_inlined { 2 } else { 4 }) {
                0 => {
                    let has_moved = self.move_on(store, instance).expect("a snapshot can be restored");
                    self.moves += u32::from(has_moved);
                    self.inlined_snapshots += u32::from(has_moved && is_inlined);
                }
                1 => store.gc(None)?,
                _ => {}
            }
            inlined_earlier = store.inlined_frames_suspended();
            store.verify_heap().expect("the heap is sound");
            self.plan_suspension(store);
            outcome = store.resume();
        }
        for (engine, _) in &self.engines {
            assert_eq!(engine.statistics().failed_functions, 0, "the optimizer failed");
        }
        outcome
    }

    /// Says whether it could: no snapshot holds a continuation.
    fn move_on(&mut self, store: &mut Store<StoreLimits>, instance: &mut Instance) -> Result<bool> {
        let mut bytes = Vec::new();
        match Snapshot::take(&mut *store) {
            Err(error) if error.root_cause().to_string().contains("a continuation") => return Ok(false),
            taken => taken?.write(&mut bytes)?,
        }
        let snapshot = Snapshot::from_bytes(bytes)?;
        let choice = self.dice.below(2 * self.engines.len() as u32) as usize;
        let choice = if choice < self.engines.len() { choice } else { 0 };
        let (engine, modules) = &mut self.engines[choice];
        let modules = match modules {
            Some(modules) => modules,
            None => modules.insert(snapshot.modules(engine)?),
        };
        let modules = modules.clone();
        *store = limited_store(engine);
        self.count_polls(store);
        *instance = snapshot.restore(store, |store| link(store, &modules))?;
        snapshot.fuel().map_or(Ok(()), |fuel| store.set_fuel(fuel))?;
        store.set_timeout(PATIENCE)?;
        Ok(true)
    }
}

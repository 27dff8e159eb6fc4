//! A fiber as its resumer sees it: all that changes hands at a switch.
#![allow(unsafe_code)]

use std::cell::Cell;
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::ptr::{self, NonNull};
use std::task::Context;

use anyhow::Result;
use corosensei::{CoroutineResult, Yielder};
use mimeo_runtime::{Execution, TaskId, Trap};

use super::link::{Base, Link, Pause, Wake};
use super::stack::{Area, Stack};
use crate::api::hooks::Frames;
use crate::api::raw::AnyStore;
use crate::api::store::Core;
use crate::api::{AsContextMut, StoreContextMut};

/// Fibers of one store nest at most this deep, as each has a whole stack for a guest to fill.
const MAX_DEPTH: u32 = 64;

type Outcome = std::thread::Result<Result<()>>;

/// Where a fiber's guest frames belong.
enum Calls {
    /// Above those of its first resumer, as a nested call's do. It holds whichever execution is not running.
    Nested(Execution),
    Task(TaskId),
}

/// It must be [cancelled](Coroutine::cancel) unless it has finished: no panic could unwind its guest frames.
pub(super) struct Coroutine {
    switch: corosensei::Coroutine<Wake, Pause, Outcome, Area>,
    stack: Stack,
    calls: Calls,
    /// These two are the fiber's while it is paused, and the resumer's while it runs.
    link: Option<Link>,
    entries: mimeo_interpreter::Entries,
}

// SAFETY: Its work is `Send`, it pauses only while none of its frames are pinned, and it moves with its store.
unsafe impl Send for Coroutine {}
// SAFETY: Nothing can be done with a shared one.
unsafe impl Sync for Coroutine {}

pub(super) enum Stop {
    Finished(Result<()>),
    Waiting,
    Suspended,
}

impl Coroutine {
    /// A fiber with a chain of calls of its own, which the id names.
    pub fn task(
        core: &mut Core,
        work: impl FnOnce(AnyStore<'_>) -> Result<()> + Send + 'static,
    ) -> Result<(TaskId, Self)> {
        let (stack, frames) = (core.engine().stacks().take(core.engine())?, core.engine().executor().new_frames());
        let id = core.add_task(frames);
        // SAFETY: The work borrows nothing, and the store cancels its tasks before it is dropped.
        Ok((id, unsafe { Self::new(core, stack, Calls::Task(id), work) }))
    }

    /// # Safety
    /// The store and all that `work` borrows must last until the fiber has ended, unless it is never resumed again.
    unsafe fn new(
        core: &mut Core,
        (stack, area): (Stack, Area),
        calls: Calls,
        work: impl FnOnce(AnyStore<'_>) -> Result<()> + Send,
    ) -> Self {
        let (core, is_task) = (ptr::from_mut(core), matches!(calls, Calls::Task(_)));
        let run = move |yielder: &Yielder<Wake, Pause>, wake| {
            let base = Base { yielder, wake: Cell::new(wake), frames: Cell::new(Frames::Movable), is_task };
            // SAFETY: The resumer has lent the store, whose address never changes, and takes the link out of it again.
            let (core, link) = unsafe { (&mut *core, Link::new(&base)) };
            core.state_mut().fibers.link = Some(link);
            catch_unwind(AssertUnwindSafe(|| work(core.erased())))
        };
        // SAFETY: The caller's promise.
        let switch = unsafe { corosensei::Coroutine::with_stack_unchecked(area, run) };
        Self { switch, stack, calls, link: None, entries: Default::default() }
    }

    /// Runs the fiber until it pauses or ends. It never panics.
    fn switch_to(&mut self, core: &mut Core, wake: Wake) -> Result<CoroutineResult<Pause, Outcome>> {
        let Self { switch, stack, calls, link, entries } = self;
        let awake = stack.wake(&core.settings);
        // A cancelled fiber only returns from its frames, which takes no guards and no signals.
        let _awake = if wake.is_cancelled { awake.ok() } else { Some(awake?) };
        let mut exchange = |core: &mut Core, deeper: i32| {
            match calls {
                Calls::Nested(execution) => core.context.exchange(execution),
                Calls::Task(id) => core.exchange_task(*id),
            }
            let fibers = &mut core.state_mut().fibers;
            fibers.depth = fibers.depth.wrapping_add_signed(deeper);
            std::mem::swap(&mut fibers.link, link);
            entries.exchange();
        };
        exchange(core, 1);
        let context = std::sync::Arc::as_ptr(&core.context);
        // The fiber uses the store through a pointer of its own.
        std::hint::black_box(&mut *core);
        // SAFETY: The store keeps its context, which now holds the fiber's execution. The stack is awake, or else the
        // store is stopped.
        let result = unsafe { stack.run(&*context, || switch.resume(wake)) };
        exchange(core, -1);
        Ok(result)
    }

    /// Unwinds the fiber, if it has begun and has not ended, and gives up its stack.
    pub fn cancel(mut self, core: &mut Core) {
        let is_paused = self.switch.started() && !self.switch.done();
        let wake = Wake { context: None, is_cancelled: true };
        let result = is_paused.then(|| core.while_stopped(|core| self.switch_to(core, wake)));
        let Self { switch, stack, calls, .. } = self;
        drop(switch);
        if let Calls::Task(id) = calls {
            core.remove_task(id);
        }
        // SAFETY: The fiber has ended, as a cancelled one never pauses.
        unsafe { core.engine().stacks().keep(stack) };
        if let Some(Ok(CoroutineResult::Return(Err(panic)))) = result
            && !std::thread::panicking()
        {
            resume_unwind(panic);
        }
    }
}

/// A fiber that has its store borrowed. Dropping this cancels it.
pub(super) struct Running<'a, T: 'static> {
    pub store: StoreContextMut<'a, T>,
    pub coroutine: Option<Coroutine>,
}

impl<'a, T> Running<'a, T> {
    /// `coroutine` must be one of the store's tasks.
    pub fn task(store: StoreContextMut<'a, T>, coroutine: Coroutine) -> Self {
        Self { store, coroutine: Some(coroutine) }
    }

    /// A fiber whose calls nest in those that are in progress.
    pub fn nested(
        mut store: StoreContextMut<'a, T>,
        work: &'a mut (dyn FnMut(StoreContextMut<'_, T>) + Send),
    ) -> Result<Self> {
        let core = store.as_context_mut().core();
        let (stack, calls) = (core.engine().stacks().take(core.engine())?, Calls::Nested(core.context.execution()));
        let work = |store: AnyStore<'_>| {
            // SAFETY: It is the same store.
            work(unsafe { store.cast() });
            Ok(())
        };
        // SAFETY: The result borrows both the store and the work, and nothing else can resume the fiber.
        let coroutine = Some(unsafe { Coroutine::new(core, stack, calls, work) });
        Ok(Self { store, coroutine })
    }

    /// With no context, the fiber cannot wait.
    pub fn resume(&mut self, context: Option<&mut Context<'_>>) -> Result<Stop> {
        resume(self.store.as_context_mut().core(), self.coroutine.as_mut().expect("the fiber is here"), context)
    }
}

fn resume(core: &mut Core, coroutine: &mut Coroutine, context: Option<&mut Context<'_>>) -> Result<Stop> {
    if core.state().fibers.depth >= MAX_DEPTH {
        return Err(Trap::StackOverflow.into());
    }
    let wake = Wake { context: context.map(|context| NonNull::from(context).cast()), is_cancelled: false };
    Ok(match coroutine.switch_to(core, wake)? {
        CoroutineResult::Yield(Pause::Waiting) => Stop::Waiting,
        CoroutineResult::Yield(Pause::Suspended) => Stop::Suspended,
        CoroutineResult::Return(outcome) => Stop::Finished(outcome.unwrap_or_else(|panic| resume_unwind(panic))),
    })
}

impl<T> Drop for Running<'_, T> {
    fn drop(&mut self) {
        if let Some(coroutine) = self.coroutine.take() {
            coroutine.cancel(self.store.as_context_mut().core());
        }
    }
}

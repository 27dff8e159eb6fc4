//! The threads that work beside the caller's.

use std::cell::Cell;
use std::sync::OnceLock;
use std::thread::{self, Builder};

use crate::Host;
use crate::system::System;

/// How an engine may use threads.
#[derive(Clone, Copy, Debug, Default)]
pub struct Threads {
    /// The most that work beside the caller's; absent for one less than there are processors.
    pub background: Option<usize>,
    /// Whether a new thread leaves the guest's processor, and that of the thread that started it.
    ///
    /// Linux may start it there although another is idle, and take several milliseconds to move it.
    pub spread: bool,
}

impl Threads {
    /// Cranelift recurses over some expressions.
    pub const STACK_SIZE: usize = 8 << 20;

    /// How many may work beside the caller's.
    pub fn most_beside(self) -> usize {
        static PROCESSORS: OnceLock<usize> = OnceLock::new();
        let processors = || *PROCESSORS.get_or_init(|| thread::available_parallelism().map_or(1, usize::from));
        self.background.unwrap_or_else(|| processors() - 1)
    }

    /// Runs `work` on up to `wanted` threads, and at least on the caller's, and gives each run's result.
    ///
    /// A thread that cannot start is left out, so the runs must take their tasks from a common supply.
    pub fn run<R: Send>(self, wanted: usize, name: &str, work: impl Fn() -> R + Sync) -> Vec<R> {
        self.run_with_own(wanted, name, &work, &work)
    }

    /// As [`Threads::run`], except that the caller's thread runs `own`.
    pub fn run_with_own<R: Send>(
        self,
        wanted: usize,
        name: &str,
        work: impl Fn() -> R + Sync,
        own: impl FnOnce() -> R,
    ) -> Vec<R> {
        let (beside, work) = (if wanted > 1 { self.most_beside().min(wanted - 1) } else { 0 }, &work);
        thread::scope(|scope| {
            let spawn = |origin| {
                Builder::new()
                    .name(name.into())
                    .stack_size(Self::STACK_SIZE)
                    .spawn_scoped(scope, move || away_from(origin, work))
            };
            let others: Vec<_> = (0..beside).map_while(|_| self.start(spawn).ok()).collect();
            let own = own();
            let others =
                others.into_iter().map(|other| other.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)));
            std::iter::once(own).chain(others).collect()
        })
    }

    /// Starts a thread that nothing waits for, and says whether it could.
    pub fn detach(self, builder: Builder, work: impl FnOnce() + Send + 'static) -> bool {
        self.start(|origin| builder.spawn(move || away_from(origin, work))).is_ok()
    }

    fn start<T>(self, spawn: impl FnOnce(Option<Origin>) -> T) -> T {
        let spawned = spawn(self.spread.then(Origin::here).flatten());
        if self.spread {
            // If the new thread waits for this processor, it needs a moment on it in which to leave.
            thread::yield_now();
        }
        spawned
    }
}

thread_local! {
    /// On a thread that was spread, the processor of the first of its forebears that was not.
    static GUESTS_PROCESSOR: Cell<Option<usize>> = const { Cell::new(None) };
}

/// The processors that a new thread should leave.
#[derive(Clone, Copy)]
struct Origin {
    guest: usize,
    starter: usize,
}

impl Origin {
    fn here() -> Option<Self> {
        Host::current_processor().map(|starter| Self { guest: GUESTS_PROCESSOR.get().unwrap_or(starter), starter })
    }

    fn leave(self) {
        GUESTS_PROCESSOR.set(Some(self.guest));
        let taken = [self.guest, self.starter];
        if Host::current_processor().is_some_and(|own| taken.contains(&own)) {
            Host::leave_processors(&taken);
        }
    }
}

fn away_from<R>(origin: Option<Origin>, work: impl FnOnce() -> R) -> R {
    origin.into_iter().for_each(Origin::leave);
    work()
}

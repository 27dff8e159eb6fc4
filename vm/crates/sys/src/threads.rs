//! The threads that work beside the caller's.

use std::sync::OnceLock;
use std::thread::{self, Builder};

use crate::Host;
use crate::system::System;

/// How an engine may use threads.
#[derive(Clone, Copy, Debug, Default)]
pub struct Threads {
    /// The most that work beside the caller's; absent for one less than there are processors.
    pub background: Option<usize>,
    /// Whether a new thread leaves the processor of the one that started it.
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
            let spawn = |origin: Origin| {
                Builder::new()
                    .name(name.into())
                    .stack_size(Self::STACK_SIZE)
                    .spawn_scoped(scope, || origin.leave_for(work))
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
        self.start(|origin| builder.spawn(|| origin.leave_for(work))).is_ok()
    }

    fn start<T>(self, spawn: impl FnOnce(Origin) -> T) -> T {
        let spawned = spawn(Origin(self.spread.then(Host::current_processor).flatten()));
        if self.spread {
            // If the new thread waits for this processor, it needs a moment on it in which to leave.
            thread::yield_now();
        }
        spawned
    }
}

/// The processor that a new thread should leave, if any.
struct Origin(Option<usize>);

impl Origin {
    fn leave_for<R>(self, work: impl FnOnce() -> R) -> R {
        if let Some(processor) = self.0.filter(|_| self.0 == Host::current_processor()) {
            Host::leave_processor(processor);
        }
        work()
    }
}

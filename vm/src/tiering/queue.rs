//! The background threads, which take the hottest waiting function first.

use std::sync::{Arc, Condvar, Mutex, MutexGuard, PoisonError, Weak};

use super::backend::{Backend, with_module};
use super::state::{Heat, ModuleState, Progress};
use crate::module::{DefinedFuncIndex, ModuleOffset};
use crate::native::{CodeAddress, ModuleCode};
use crate::sys::{Threads, fork};

/// Cranelift recurses over some expressions.
const STACK_SIZE: usize = 8 << 20;
/// Unless the settings ask for more.
const MOST_THREADS: usize = 8;

/// One piece of optimized code to make.
pub struct Task {
    pub module: Weak<ModuleCode>,
    pub func: DefinedFuncIndex,
    pub header: Option<ModuleOffset>,
    pub heat: Heat,
    /// In proportion to the time that it will take.
    pub cost: u64,
}

impl Task {
    pub fn run(self, backend: &Backend) -> Option<CodeAddress> {
        let address = backend.optimize(&self.module, self.func, self.header);
        with_module(&self.module, |code| {
            ModuleState::of(code).with_function(self.func, |function| {
                *function.progress(self.header) = address.map_or(Progress::Refused, Progress::Installed);
                function.stranded_work = 0;
            });
        });
        address
    }

    fn priority(&self) -> u64 {
        self.heat.get() / self.cost
    }
}

/// Starts threads as tasks need them. Nothing waits for them: each ends by itself once the queue is dropped.
pub struct Queue {
    backend: Arc<Backend>,
    threads: Threads,
    /// The child of a `fork` replaces it, as a thread that is gone may have held its lock.
    current: Mutex<Arc<Shared>>,
}

struct Shared {
    incarnation: u64,
    state: Mutex<State>,
    wake: Condvar,
}

#[derive(Default)]
struct State {
    tasks: Vec<Task>,
    threads: usize,
    idle_threads: usize,
    is_closed: bool,
}

impl Queue {
    pub fn new(backend: Arc<Backend>, threads: Threads) -> Self {
        Self { backend, threads, current: Mutex::new(Shared::new()) }
    }

    fn most_threads(&self) -> usize {
        self.threads.background.unwrap_or_else(|| self.threads.most_beside().min(MOST_THREADS))
    }

    pub fn push(&self, task: Task) {
        let shared = {
            let _no_fork = fork::postpone();
            let mut current = self.current.lock().unwrap_or_else(PoisonError::into_inner);
            if !fork::is_current(current.incarnation) {
                std::mem::forget(std::mem::replace(&mut *current, Shared::new()));
            }
            current.clone()
        };
        let mut state = shared.lock();
        state.tasks.push(task);
        if state.idle_threads > 0 {
            drop(state);
            shared.wake.notify_one();
        } else if state.threads == 0 || state.threads < self.most_threads().min(state.tasks.len()) {
            let (shared, backend) = (shared.clone(), self.backend.clone());
            let thread = std::thread::Builder::new().name("mimeo-optimize".into()).stack_size(STACK_SIZE);
            // If no thread can start, the program goes on in the baseline, and the next task tries again.
            state.threads += usize::from(self.threads.detach(thread, move || shared.work(&backend)));
        }
    }
}

impl Drop for Queue {
    fn drop(&mut self) {
        let shared = self.current.get_mut().unwrap_or_else(PoisonError::into_inner);
        if fork::is_current(shared.incarnation) {
            shared.lock().is_closed = true;
            shared.wake.notify_all();
        }
    }
}

impl Shared {
    fn new() -> Arc<Self> {
        Arc::new(Self { incarnation: fork::incarnation(), state: Mutex::default(), wake: Condvar::new() })
    }

    fn lock(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn work(&self, backend: &Backend) {
        while let Some(task) = self.next_task() {
            task.run(backend);
        }
    }

    /// Waits for a task, unless the queue is closed. Heat keeps changing, so the order cannot be kept in a heap.
    fn next_task(&self) -> Option<Task> {
        let mut state = self.lock();
        state.idle_threads += 1;
        let is_waiting = |state: &mut State| state.tasks.is_empty() && !state.is_closed;
        state = self.wake.wait_while(state, is_waiting).unwrap_or_else(PoisonError::into_inner);
        state.idle_threads -= 1;
        let hottest = (0..state.tasks.len()).max_by_key(|&index| state.tasks[index].priority())?;
        (!state.is_closed).then(|| state.tasks.swap_remove(hottest))
    }
}

//! The background threads, which take the hottest waiting function first.

use std::sync::mpsc::{self, Sender};
use std::sync::{Arc, Condvar, Mutex, MutexGuard, PoisonError, Weak};
use std::time::Duration;

use mimeo_module::settings::Settings;
use mimeo_module::{DefinedFuncIndex, ModuleOffset};
use mimeo_native::{self as native, CodeAddress, ModuleCode};
use mimeo_runtime::Trap;
use mimeo_sys::{ForkSafeMutex, Threads, fork};

use super::backend::{Backend, install_profiling};
use super::state::{Heat, ModuleState, Progress};

/// Unless the settings ask for more.
const MOST_THREADS: usize = 8;
/// The cost of a task that takes a few milliseconds at worst.
const LONGEST_UNINTERRUPTED: u64 = 500;
/// How often a guest that waits for a task looks whether it has been interrupted.
const POLL_INTERVAL: Duration = Duration::from_millis(1);
/// The optimizer's fixed cost for a function, as bytes of its body.
const COST_OF_A_FUNCTION: u64 = 200;

/// In proportion to the time that it takes to optimize a function.
pub fn cost_of(code: &ModuleCode, func: DefinedFuncIndex) -> u64 {
    u64::from(code.module().bodies[func].len) + COST_OF_A_FUNCTION
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Goal {
    Profile,
    Optimize,
}

/// One version of a function to make.
pub struct Task {
    pub module: Weak<ModuleCode>,
    pub state: Arc<ModuleState>,
    pub func: DefinedFuncIndex,
    pub header: Option<ModuleOffset>,
    pub goal: Goal,
    pub heat: Heat,
    pub cost: u64,
    /// Dropped once the task has run, for a guest that waits.
    pub done: Option<Sender<()>>,
}

impl Task {
    pub fn run(self, backend: &Backend) -> Option<CodeAddress> {
        if self.goal == Goal::Profile {
            let address = self.module.upgrade().and_then(|code| install_profiling(&code, self.func));
            let progress = address.map_or(Progress::Refused, Progress::Installed);
            self.state.with_function(self.func, |function| function.profiling = progress);
            return None;
        }
        self.state.with_function(self.func, |function| function.is_started |= self.header.is_none());
        let address = backend.optimize(&self);
        self.state.with_function(self.func, |function| {
            *function.progress(self.header) = address.map_or(Progress::Refused, Progress::Installed);
            function.stranded_work = 0;
        });
        address
    }

    fn priority(&self) -> u64 {
        if self.done.is_some() || self.goal == Goal::Profile { u64::MAX } else { self.heat.get() / self.cost }
    }
}

/// Starts threads as tasks need them. Nothing waits for them: each ends by itself once the queue is dropped.
pub struct Queue {
    backend: Arc<Backend>,
    threads: Threads,
    /// The child of a `fork` replaces it, as a thread that is gone may have held its lock.
    current: ForkSafeMutex<Arc<Shared>>,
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
    pub fn new(settings: &Settings) -> Self {
        Self {
            backend: Arc::new(Backend::new(settings)),
            threads: settings.threads,
            current: ForkSafeMutex::new(Shared::new()),
        }
    }

    /// Runs a task for a guest that waits, and gives its code.
    ///
    /// A compile cannot be stopped, so where the guest may be, a long task goes to a thread and the wait is what ends.
    pub fn run_and_wait(&self, task: Task) -> Result<Option<CodeAddress>, Trap> {
        let is_long =
            task.goal == Goal::Optimize && task.cost > LONGEST_UNINTERRUPTED && self.threads.background != Some(0);
        if !(is_long && native::may_be_interrupted()) {
            return Ok(task.run(&self.backend));
        }
        let (state, func, header, (done, is_done)) = (task.state.clone(), task.func, task.header, mpsc::channel());
        match self.push(Task { done: Some(done), ..task }) {
            Some(task) => Ok(task.run(&self.backend)),
            None => await_outcome(&state, func, header, || _ = is_done.recv_timeout(POLL_INTERVAL)),
        }
    }

    pub fn backend(&self) -> &Backend {
        &self.backend
    }

    fn most_threads(&self) -> usize {
        self.threads.background.unwrap_or_else(|| self.threads.most_beside().min(MOST_THREADS))
    }

    /// Gives the task back if there is no thread for it.
    pub fn push(&self, task: Task) -> Option<Task> {
        let shared = {
            let mut current = self.current.lock();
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
            return None;
        }
        if state.threads == 0 || state.threads < self.most_threads().min(state.tasks.len()) {
            let (shared, backend) = (shared.clone(), self.backend.clone());
            let thread = std::thread::Builder::new().name("mimeo-optimize".into()).stack_size(Threads::STACK_SIZE);
            state.threads += usize::from(self.threads.detach(thread, move || shared.work(&backend)));
        }
        if state.threads == 0 { state.tasks.pop() } else { None }
    }
}

/// Waits for the task that another call has queued.
pub fn await_other(state: &ModuleState, func: DefinedFuncIndex) -> Result<Option<CodeAddress>, Trap> {
    await_outcome(state, func, None, || std::thread::sleep(POLL_INTERVAL))
}

fn await_outcome(
    state: &ModuleState,
    func: DefinedFuncIndex,
    header: Option<ModuleOffset>,
    pause: impl Fn(),
) -> Result<Option<CodeAddress>, Trap> {
    loop {
        pause();
        match state.with_function(func, |function| *function.progress(header)) {
            Progress::Installed(address) => return Ok(Some(address)),
            progress if progress.is_under_way() => native::check_interrupt()?,
            _ => return Ok(None),
        }
    }
}

impl Drop for Queue {
    fn drop(&mut self) {
        let shared = self.current.get_mut();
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
            // Validation is more urgent, as the guest can have no effect until it ends.
            while task.done.is_none() && task.module.upgrade().is_some_and(|code| code.module().is_being_validated()) {
                std::thread::sleep(POLL_INTERVAL);
            }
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

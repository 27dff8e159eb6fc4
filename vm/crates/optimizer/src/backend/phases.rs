//! Times the main phases of a job.

use std::any::Any;
use std::cell::RefCell;
use std::rc::Rc;
use std::time::{Duration, Instant};

use cranelift_codegen::timing::{self, Pass, Profiler};
use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Default, Serialize, Deserialize)]
pub struct PhaseTimes {
    /// That of either mid-end.
    pub egraph: Duration,
    pub lower: Duration,
    pub regalloc: Duration,
    pub emit: Duration,
}

impl std::ops::Add for PhaseTimes {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        let (egraph, lower) = (self.egraph + other.egraph, self.lower + other.lower);
        Self { egraph, lower, regalloc: self.regalloc + other.regalloc, emit: self.emit + other.emit }
    }
}

/// Runs `work`, which must not panic, and times Cranelift's passes in it.
pub fn measure<T>(work: impl FnOnce() -> T) -> (T, PhaseTimes) {
    let times = Rc::new(RefCell::default());
    let previous = timing::set_thread_profiler(Box::new(Stopwatch(times.clone())));
    let result = work();
    timing::set_thread_profiler(previous);
    (result, times.take())
}

struct Stopwatch(Rc<RefCell<PhaseTimes>>);

impl Profiler for Stopwatch {
    fn start_pass(&self, pass: Pass) -> Box<dyn Any> {
        let phase: fn(&mut PhaseTimes) -> &mut Duration = match pass {
            Pass::egraph => |times| &mut times.egraph,
            Pass::vcode_lower => |times| &mut times.lower,
            Pass::regalloc => |times| &mut times.regalloc,
            Pass::vcode_emit => |times| &mut times.emit,
            _ => return Box::new(()),
        };
        Box::new(RunningPass { times: self.0.clone(), phase, start: Instant::now() })
    }
}

struct RunningPass {
    times: Rc<RefCell<PhaseTimes>>,
    phase: fn(&mut PhaseTimes) -> &mut Duration,
    start: Instant,
}

impl Drop for RunningPass {
    fn drop(&mut self) {
        *(self.phase)(&mut self.times.borrow_mut()) += self.start.elapsed();
    }
}

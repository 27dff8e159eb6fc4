//! The default policy: start in the baseline, and optimize what turns out to be hot.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use anyhow::Result;
use mimeo_baseline::Counting;
use mimeo_code::{Profile, Warmth};
use mimeo_module::settings::Settings;
use mimeo_module::{DefinedFuncIndex, ModuleOffset};
use mimeo_native::{CodeAddress, Compiler, ModuleCode};
use mimeo_sys::fork;

use super::install_baseline;
use super::queue::{Goal, Queue, Task, cost_of};
use super::state::{HotFunction, ModuleState, Progress};

/// The work between two reports from one function: rare enough to cost little, often enough to order the queue.
pub const QUANTUM: u32 = 30_000;
/// Reports from a function that waits in the queue are this many times rarer.
const WAITING_FACTOR: u32 = 4;
/// The work until a function reports again, after no thread could be started for it.
const PAUSE_WITHOUT_THREADS: u32 = 100 * QUANTUM;
/// By default a function is optimized after this much work for each byte of its cost.
const WORK_PER_BYTE: u64 = 100;
/// Under a lower threshold than this, a function is profiled from its first call. Otherwise, from half of its threshold.
const LEAST_FOR_TWO_STAGES: u64 = 32;
/// A function that still waits after this many thresholds of work stops profiling, which slows it.
const PROFILED_THRESHOLDS: u64 = 2;
/// Each entry at a loop is another copy of most of the function.
pub const MOST_LOOP_ENTRIES: usize = 8;

#[derive(Clone)]
pub struct Auto {
    pub policy: Policy,
    pub state: Arc<ModuleState>,
}

#[derive(Clone)]
pub struct Policy {
    pub queue: Arc<Queue>,
    /// Whether the program waits for the optimizer.
    waits: bool,
    threshold: Option<u32>,
}

/// What to do about a report.
enum Step {
    Resume,
    /// The function is in the queue.
    Wait,
    /// Nothing more will come of this function's reports.
    StopCounting,
    Enter(CodeAddress),
    Make(Goal, Option<ModuleOffset>),
}

/// What a report is about.
#[derive(Clone, Copy)]
struct Report {
    /// The loop that it comes from, unless it comes from the function's entry.
    header: Option<ModuleOffset>,
    cost: u64,
    has_profiling_code: bool,
    /// Whether the function has indirect calls that have had no chance to show their targets.
    is_too_early: bool,
}

impl Policy {
    pub fn new(settings: &Settings) -> Self {
        let waits = settings.tier_up_sync || settings.threads.background == Some(0);
        Self { queue: Arc::new(Queue::new(settings)), waits, threshold: settings.tier_up_threshold }
    }

    fn threshold(&self, cost: u64) -> u64 {
        self.threshold.map_or(cost * WORK_PER_BYTE, |threshold| threshold.max(1).into())
    }

    /// Each run after the first that has cut the optimizer short makes the function wait four times as long.
    pub fn threshold_after(&self, setbacks: u8, cost: u64) -> u64 {
        self.threshold(cost).saturating_mul(4_u64.saturating_pow(setbacks.saturating_sub(1).into()))
    }

    /// The work after which a function is profiled.
    fn warm_threshold(&self, cost: u64) -> u64 {
        Some(self.threshold(cost)).filter(|&threshold| threshold >= LEAST_FOR_TWO_STAGES).map_or(0, |it| it.div_ceil(2))
    }

    /// The work until the function's next report.
    pub fn quantum(&self, cost: u64) -> u32 {
        let first_step = Some(self.warm_threshold(cost)).filter(|&work| work > 0).unwrap_or(self.threshold(cost));
        first_step.min(QUANTUM.into()) as u32
    }

    fn decide(&self, function: &mut HotFunction, report: Report) -> Step {
        let Report { header, cost, .. } = report;
        // Such work adds nothing to the profile, so it must not bring the optimizer closer.
        if function.profiling.is_under_way() {
            return Step::Resume;
        }
        function.heat.add(self.quantum(cost).into());
        match function.whole {
            Progress::Refused => Step::StopCounting,
            Progress::Installed(_) if report.is_too_early && !function.has_looped => {
                function.has_looped = true;
                Step::Resume
            }
            Progress::Installed(_) => {
                header.map_or(Step::Resume, |header| self.decide_for_loop(function, header, cost))
            }
            whole if whole.is_under_way() => {
                function.heat.add((self.quantum(cost) * (WAITING_FACTOR - 1)).into());
                Step::Wait
            }
            _ if function.heat.get() < self.warm_threshold(cost) => Step::Resume,
            _ if !report.has_profiling_code && !function.profiling.has_ended() => Step::Make(Goal::Profile, None),
            _ if function.heat.get() < self.threshold_after(function.setbacks, cost) => Step::Resume,
            _ => Step::Make(Goal::Optimize, None),
        }
    }

    /// New calls run optimized code by now, so this is an old call that goes on, and only replacement can help it.
    fn decide_for_loop(&self, function: &mut HotFunction, header: ModuleOffset, cost: u64) -> Step {
        function.stranded_work += u64::from(self.quantum(cost));
        let has_room = function.loops.len() < MOST_LOOP_ENTRIES || self.threshold.is_some();
        match function.loops.get(&header) {
            Some(&Progress::Installed(address)) => Step::Enter(address),
            Some(Progress::Refused) => Step::Resume,
            _ if function.loops.values().any(|progress| progress.is_under_way()) => Step::Resume,
            _ if has_room && function.stranded_work >= self.threshold(cost) => Step::Make(Goal::Optimize, Some(header)),
            _ => Step::Resume,
        }
    }
}

/// Makes the counter, which reports when it is negative, report after `work`.
pub fn report_after(code: &ModuleCode, func: DefinedFuncIndex, work: u32) {
    code.counter(func).store((work - 1).cast_signed(), Relaxed);
}

impl Compiler for Auto {
    fn compile(&self, code: &Arc<ModuleCode>, func: DefinedFuncIndex) -> Result<()> {
        let cost = cost_of(code, func);
        report_after(code, func, self.policy.quantum(cost));
        install_baseline(
            code,
            func,
            if self.policy.warm_threshold(cost) == 0 { Counting::Everything } else { Counting::Work },
        )
    }

    fn on_hot(
        &self,
        code: &Arc<ModuleCode>,
        func: DefinedFuncIndex,
        header: Option<ModuleOffset>,
    ) -> Option<CodeAddress> {
        let cost = cost_of(code, func);
        report_after(code, func, self.policy.quantum(cost));
        // Work is reported before it is done, so at the lowest threshold a loop reports before its first iteration.
        let is_early = header.is_some() && self.policy.quantum(cost) == 1;
        let profiling = code.profiling_code(func);
        let is_too_early = is_early && profiling.is_some_and(|code| !code.tables().profiled_calls.is_empty());
        let report = Report { header, cost, has_profiling_code: profiling.is_some(), is_too_early };
        let (step, heat) = self.state.with_function(func, |function| {
            let step = self.policy.decide(function, report);
            if let Step::Make(goal, header) = step {
                *function.progress_of(goal, header) = Progress::Wanted(fork::incarnation());
            }
            (step, function.heat.clone())
        });
        let is_profiling = profiling.is_some_and(|profiling| code.best_code(func) == Some(profiling.start));
        if is_profiling && heat.get() >= self.policy.threshold(cost) * PROFILED_THRESHOLDS {
            code.stop_profiling(func);
        }
        match step {
            Step::Resume => {}
            Step::Wait => report_after(code, func, self.policy.quantum(cost) * WAITING_FACTOR),
            Step::StopCounting => report_after(code, func, i32::MAX.cast_unsigned()),
            Step::Enter(address) => return Some(address),
            Step::Make(goal, header) => {
                let task = Task {
                    module: Arc::downgrade(code),
                    state: self.state.clone(),
                    func,
                    header,
                    goal,
                    heat,
                    cost,
                    done: None,
                };
                if self.policy.waits {
                    // An interrupted guest stops as soon as it would resume.
                    return self.policy.queue.run_and_wait(task).ok().flatten().filter(|_| header.is_some());
                }
                // If no thread can start, the program goes on in the baseline, and a later report tries again.
                if self.policy.queue.push(task).is_some() {
                    self.state
                        .with_function(func, |function| *function.progress_of(goal, header) = Progress::NotWanted);
                    report_after(code, func, PAUSE_WITHOUT_THREADS);
                }
            }
        }
        None
    }

    fn warmth(&self, code: &ModuleCode, func: DefinedFuncIndex) -> Warmth {
        match code.is_compiled(func) {
            false => Warmth::NeverRan,
            true if self.state.has_reported(func) || code.is_optimized(func) => Warmth::Hot,
            true => Warmth::Ran,
        }
    }
}

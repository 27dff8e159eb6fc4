//! Lets a function's work add up over runs, so that a program which never runs for long is optimized all the same.

use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant};

use mimeo_code::CodeKind;
use mimeo_module::DefinedFuncIndex;
use mimeo_native::{FunctionCode, ModuleCode};
use serde::{Deserialize, Serialize};

use super::Historian;
use super::auto::{Auto, report_after};
use super::queue::cost_of;
use super::state::{HotFunction, Progress};

/// The cost of a function that the optimizer finishes in a millisecond or two.
const SMALL_COST: u64 = 500;
/// After so many setbacks a function has taken several times as long in the baseline as it would in the optimizer.
const MOST_SETBACKS: u8 = 4;
/// Several times what the optimizer takes for each unit of cost.
const PATIENCE_PER_COST: Duration = Duration::from_micros(if cfg!(debug_assertions) { 400 } else { 20 });

#[derive(Default, Serialize, Deserialize)]
struct History {
    /// For each function that counts, its work so far and its setbacks.
    work: Vec<(DefinedFuncIndex, u64, u8)>,
    /// For each function that has been profiled, the cells of its profile.
    profiles: Vec<(DefinedFuncIndex, Vec<u32>)>,
}

/// The functions whose calls go to code with counters.
fn counting(code: &ModuleCode) -> impl Iterator<Item = &FunctionCode> {
    let counts = |it: &FunctionCode| matches!(it.kind, CodeKind::Counting | CodeKind::Profiling);
    code.installed().filter(move |it| counts(it) && code.best_code(it.func) == Some(it.start))
}

impl Historian for Auto {
    fn restore(&self, code: &ModuleCode, history: &[u8]) {
        let History { work, profiles } = postcard::from_bytes(history).unwrap_or_default();
        // Both are in the order of installation. A history may be older or newer than the code.
        let mut known = work.iter().peekable();
        let mut by_function = None;
        for &FunctionCode { func, .. } in counting(code) {
            let found = known.next_if(|it| it.0 == func).or_else(|| {
                let index = || work.iter().map(|it| (it.0, it)).collect::<rustc_hash::FxHashMap<_, _>>();
                by_function.get_or_insert_with(index).get(&func).copied()
            });
            let (work, setbacks) = found.map_or((0, 0), |&(_, work, setbacks)| (work, setbacks));
            let cost = cost_of(code, func);
            let (quantum, threshold) =
                (u64::from(self.policy.quantum(cost)), self.policy.threshold_after(setbacks, cost));
            // A report adds a whole quantum. One that is due already comes at the function's first call.
            let next = threshold.saturating_sub(work).clamp(1, quantum - work % quantum);
            report_after(code, func, next as u32);
            if let heat @ 1.. = (work + next).saturating_sub(quantum) {
                self.state.with_function(func, |function| {
                    function.heat.add(heat);
                    function.setbacks = setbacks;
                });
            }
        }
        for (func, values) in profiles {
            let cells = code.profiling_code(func).map_or(&[][..], |function| code.profile_cells(function));
            cells.iter().zip(values).for_each(|(cell, value)| cell.store(value, Relaxed));
        }
    }

    fn record(&self, code: &ModuleCode) -> Vec<u8> {
        let work = self.state.with_functions(|hot| {
            let record = |&FunctionCode { func, .. }| {
                let (heat, setbacks) = hot.get(&func).map_or((0, 0), |it| (it.heat.get(), it.setbacks));
                let quantum = i64::from(self.policy.quantum(cost_of(code, func)));
                let unreported = (quantum - 1 - i64::from(code.counter(func).load(Relaxed))).clamp(0, quantum);
                (func, heat + unreported as u64, setbacks)
            };
            counting(code).map(record).collect()
        });
        let values = |function| code.profile_cells(function).iter().map(|cell| cell.load(Relaxed)).collect();
        let profiled = code.installed().filter(|it| it.kind == CodeKind::Profiling);
        let profiles = profiled.map(|function| (function.func, values(function))).collect();
        postcard::to_allocvec(&History { work, profiles }).unwrap_or_default()
    }

    fn end_run(&self, code: &ModuleCode) {
        let is_overdue = |func, function: &HotFunction| {
            let allowed = if cost_of(code, func) <= SMALL_COST { 1 } else { MOST_SETBACKS };
            function.setbacks >= allowed && function.whole.is_under_way()
        };
        let overdue_cost = || {
            let costs = |hot: &mut rustc_hash::FxHashMap<_, _>| {
                hot.iter()
                    .filter(|&(&func, it)| is_overdue(func, it))
                    .map(|(&func, _)| cost_of(code, func))
                    .sum::<u64>()
            };
            self.state.with_functions(costs)
        };
        let deadline = Instant::now() + PATIENCE_PER_COST * overdue_cost().min(1 << 20) as u32;
        while Instant::now() < deadline && overdue_cost() > 0 {
            std::thread::sleep(Duration::from_micros(100));
        }
        self.state.with_functions(|hot| {
            for function in hot.values_mut().filter(|it| !matches!(it.whole, Progress::Installed(_))) {
                function.setbacks = function.setbacks.saturating_add(std::mem::take(&mut function.is_started).into());
            }
        });
    }
}

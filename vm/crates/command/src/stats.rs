//! `--stats` and `--stats-json`: where the time and the memory went.

use std::cmp::Reverse;
use std::fmt::{self, Display, Formatter};
use std::sync::{Mutex, OnceLock, PoisonError};
use std::time::Duration;

use mimeo_core::{AsContext, Statistics};
use mimeo_inspect::{MemoryUse, Profile};
use serde_json::json;

use crate::output::{counted, size};
use crate::profile::tier_name;

/// How many functions each list of the table names.
const LISTED: usize = 10;

/// The most that any one store has held when its guest ended. Absent unless statistics are wanted.
static MEMORY: OnceLock<Mutex<MemoryUse>> = OnceLock::new();

pub fn watch_memory() {
    MEMORY.get_or_init(Mutex::default);
}

pub fn note_memory(store: impl AsContext) {
    if let Some(most) = MEMORY.get() {
        let (now, mut most) = (MemoryUse::of(store), most.lock().unwrap_or_else(PoisonError::into_inner));
        (most.linear, most.heap, most.code) =
            (most.linear.max(now.linear), most.heap.max(now.heap), most.code.max(now.code));
    }
}

pub struct Run {
    pub total: Duration,
    pub engine: Statistics,
    pub fuel_consumed: u64,
    pub peak_resident: u64,
    pub profile: Profile,
}

impl Run {
    fn memory(&self) -> MemoryUse {
        let mut memory =
            MEMORY.get().map(|most| *most.lock().unwrap_or_else(PoisonError::into_inner)).unwrap_or_default();
        // Code may have been compiled for no store.
        memory.code = memory.code.max(self.engine.baseline_code_bytes + self.engine.optimized_code_bytes);
        memory
    }

    pub fn to_json(&self) -> serde_json::Value {
        let (stats, MemoryUse { linear, heap, code, .. }) = (&self.engine, self.memory());
        json!({
            "seconds": {
                "load": stats.load_time.as_secs_f64(),
                "validate": stats.validate_time.as_secs_f64(),
                "instantiate": stats.instantiate_time.as_secs_f64(),
                "baseline": stats.baseline_time.as_secs_f64(),
                "optimize": stats.optimize_time.as_secs_f64(),
                "total": self.total.as_secs_f64(),
            },
            "optimize_seconds": {
                "translate": stats.translate_time.as_secs_f64(),
                "optimize": stats.egraph_time.as_secs_f64(),
                "lower": stats.lower_time.as_secs_f64(),
                "registers": stats.regalloc_time.as_secs_f64(),
                "emit": stats.emit_time.as_secs_f64(),
            },
            "functions": {
                "total": stats.functions,
                "baseline": stats.baseline_functions,
                "optimized": stats.optimized_functions,
                "by_cranelift": stats.cranelift_functions,
                "over_budget": stats.over_budget_functions,
                "failed": stats.failed_functions,
            },
            "baseline": {
                "wasm_bytes": stats.baseline_wasm_bytes,
                "code_bytes": stats.baseline_code_bytes,
                "template_ops": stats.template_ops,
                "helper_ops": stats.helper_ops,
            },
            "optimized": {
                "wasm_bytes": stats.optimized_wasm_bytes,
                "code_bytes": stats.optimized_code_bytes,
                "seconds": {
                    "translate": stats.translate_time.as_secs_f64(),
                    "optimize": stats.egraph_time.as_secs_f64(),
                    "lower": stats.lower_time.as_secs_f64(),
                    "registers": stats.regalloc_time.as_secs_f64(),
                    "emit": stats.emit_time.as_secs_f64(),
                },
            },
            "osr_entries": stats.osr_entries,
            "devirtualization": {
                "direct": stats.direct_calls,
                "guarded": stats.guarded_calls,
                "left_indirect": stats.left_indirect_calls,
                "inlined": stats.inlined_calls,
                "loads_forwarded": stats.loads_forwarded,
            },
            "cache": {
                "hit": stats.cache_hits > 0 && stats.cache_misses == 0,
                "functions_loaded": stats.functions_loaded,
                "functions_stored": stats.functions_stored,
            },
            "memory": { "peak_resident": self.peak_resident, "linear": linear, "heap": heap, "code": code },
            "fuel_consumed": self.fuel_consumed,
        })
    }

    fn write_phases(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let stats = &self.engine;
        let translated =
            |count, wasm, code| format!("{}, {} to {}", counted(count, "function"), size(wasm), size(code));
        let preparing = stats.load_time + stats.validate_time + stats.instantiate_time + stats.baseline_time;
        let fuel = if self.fuel_consumed > 0 { format!("{} fuel", self.fuel_consumed) } else { String::new() };
        f.write_str("time:")?;
        write_time(f, "load", stats.load_time, &counted(stats.functions, "function"))?;
        write_time(f, "validate", stats.validate_time, "")?;
        write_time(f, "instantiate", stats.instantiate_time, "")?;
        let detail = translated(stats.baseline_functions, stats.baseline_wasm_bytes, stats.baseline_code_bytes);
        write_time(f, "baseline", stats.baseline_time, &detail)?;
        write_time(f, "run", self.total.saturating_sub(preparing), &fuel)?;
        write_time(f, "total", self.total, "")?;
        let MemoryUse { linear, heap, code, .. } = self.memory();
        let [resident, linear, heap, code] = [self.peak_resident, linear, heap, code].map(size);
        write!(f, "\nmemory: {resident} resident at most; {linear} linear, {heap} of heap, {code} of code")?;
        if stats.cache_hits + stats.cache_misses + stats.functions_loaded > 0 {
            let outcome = if stats.cache_misses == 0 { "hit" } else { "miss" };
            let (loaded, stored) = (counted(stats.functions_loaded, "function"), stats.functions_stored);
            write!(f, "\ncache: {outcome}, {loaded} loaded, {stored} stored")?;
        }
        if stats.optimized_functions + stats.over_budget_functions + stats.failed_functions + stats.osr_entries == 0 {
            return Ok(());
        }

        f.write_str("\noptimizer, during the run:")?;
        write_time(f, "translate", stats.translate_time, "")?;
        write_time(f, "optimize", stats.egraph_time, "")?;
        write_time(f, "lower", stats.lower_time, "")?;
        write_time(f, "registers", stats.regalloc_time, "")?;
        write_time(f, "emit", stats.emit_time, "")?;
        let detail = translated(stats.optimized_functions, stats.optimized_wasm_bytes, stats.optimized_code_bytes);
        write_time(f, "total", stats.optimize_time, &detail)?;
        let Statistics { over_budget_functions, failed_functions, osr_entries, .. } = stats;
        write!(
            f,
            "\n  over budget {over_budget_functions}, failed {failed_functions}, entered in mid-loop {osr_entries}"
        )?;
        let Statistics { direct_calls, guarded_calls, left_indirect_calls, inlined_calls, .. } = stats;
        write!(
            f,
            "\n  indirect calls made direct {direct_calls}, guarded {guarded_calls}, left {left_indirect_calls}"
        )?;
        write!(f, "; calls inlined {inlined_calls}")
    }

    fn write_tier_ups(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let tier_ups = &self.profile.tier_ups;
        let Some(last) = tier_ups.last() else { return Ok(()) };
        f.write_str("\ntiered up, since the start of the run:")?;
        for tier_up in tier_ups.iter().take(LISTED) {
            let place = tier_up.at_loop.map(|offset| format!(", in the loop at {offset:#x}")).unwrap_or_default();
            write!(f, "\n  {}  {}{place}", milliseconds(tier_up.time), tier_up.name)?;
        }
        if tier_ups.len() > LISTED {
            write!(f, "\n  {}  the last of {} more", milliseconds(last.time), tier_ups.len() - LISTED)?;
        }
        Ok(())
    }

    fn write_hottest(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let Profile { places, samples, .. } = &self.profile;
        if samples.is_empty() {
            return Ok(());
        }
        let mut hits: Vec<_> = places.iter().map(|place| (0, place)).collect();
        samples.iter().for_each(|sample| hits[sample.stack[0]].0 += 1);
        hits.sort_by_key(|&(count, _)| Reverse(count));
        write!(f, "\nhottest, of {}:", counted(samples.len() as u64, "sample"))?;
        hits.iter().take(LISTED).take_while(|&&(count, _)| count > 0).try_for_each(|&(count, place)| {
            let share = 100.0 * f64::from(count) / samples.len() as f64;
            write!(f, "\n  {share:>5.1}%  {:<9}  {}", tier_name(place), place.name)
        })
    }
}

impl Display for Run {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        self.write_phases(f)?;
        self.write_tier_ups(f)?;
        self.write_hottest(f)
    }
}

fn write_time(f: &mut Formatter<'_>, phase: &str, time: Duration, detail: &str) -> fmt::Result {
    f.write_str(format!("\n  {phase:<12}{}  {detail}", milliseconds(time)).trim_end())
}

fn milliseconds(time: Duration) -> String {
    format!("{:>9.2} ms", time.as_secs_f64() * 1e3)
}

//! Turns the sampler's addresses into a profile.

use std::collections::HashMap;
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use mimeo_code::CodeKind;
use mimeo_module::demangle::function_name;
use mimeo_module::settings::Tier;
use mimeo_native::sampler::{RawSample, Sampler};
use mimeo_native::{self as native, ModuleCode};
use mimeo_runtime::Store;

use crate::profile::{Place, Profile, Sample, TierUp};

const INTERVAL: Duration = Duration::from_millis(1);

pub struct Recording(Sampler);

impl Recording {
    pub fn start() -> Result<Self> {
        Ok(Self(Sampler::start(INTERVAL).context("cannot start the profiler")?))
    }

    pub fn finish(self, store: &Store) -> Profile {
        let log = self.0.stop();
        let mut places = Places { store, indices: HashMap::new(), by_address: HashMap::new() };
        let samples = log.samples().map(|raw| Sample { time: raw.time, stack: places.stack(&raw) }).collect();
        let mut places = Vec::from_iter(places.indices);
        places.sort_by_key(|&(_, index)| index);
        let places = places.into_iter().map(|(place, _)| place).collect();

        let mut modules: Vec<&ModuleCode> = store.instances.values().filter_map(ModuleCode::of).collect();
        modules.sort_by_key(|code| code.code_range().start);
        modules.dedup_by_key(|code| code.code_range().start);
        let mut tier_ups: Vec<_> = modules.into_iter().flat_map(|code| tier_ups(code, log.start)).collect();
        tier_ups.sort_by_key(|tier_up| tier_up.time);
        Profile { interval: INTERVAL, places, samples, tier_ups, truncated: log.is_full() }
    }
}

fn tier_ups(code: &ModuleCode, since: Instant) -> impl Iterator<Item = TierUp> {
    code.installed().filter_map(move |function| {
        Some(TierUp {
            time: function.optimized_at?.checked_duration_since(since)?,
            name: function_name(code.module(), code.module().func_index(function.func)),
            at_loop: if let CodeKind::LoopEntry(header) = function.kind { Some(header.0 as usize) } else { None },
        })
    })
}

struct Places<'a> {
    store: &'a Store,
    indices: HashMap<Place, usize>,
    /// By the address of a byte of code, and the address at which a call from it returns.
    by_address: HashMap<(usize, Option<usize>), Vec<usize>>,
}

impl Places<'_> {
    fn stack(&mut self, raw: &RawSample<'_>) -> Vec<usize> {
        let mut stack = raw.pc.map_or(Vec::new(), |pc| self.at(pc, None).to_vec());
        if stack.is_empty() {
            let name = if raw.pc.is_some() { "(helpers and stubs)" } else { "(runtime and host)" };
            stack.push(self.index(Place { name: name.to_owned(), tier: None }));
        }
        for &address in raw.return_addresses {
            stack.extend(self.at(address.wrapping_sub(1), Some(address)));
        }
        stack
    }

    /// Inlined frames are recorded only at calls, so elsewhere time counts for the function that holds the code.
    fn at(&mut self, address: usize, returns_to: Option<usize>) -> &[usize] {
        if !self.by_address.contains_key(&(address, returns_to)) {
            let indices = native::function_at(self.store, address).map_or(Vec::new(), |(code, function)| {
                let tier = Some(if function.kind.is_baseline() { Tier::Baseline } else { Tier::Optimized });
                let funcs = returns_to.map_or(vec![function.func], |site| {
                    function.offsets_near(code.module(), site).map(|at| code.module().function_at(at)).collect()
                });
                let name = |func| function_name(code.module(), code.module().func_index(func));
                funcs.into_iter().map(|func| self.index(Place { name: name(func), tier })).collect()
            });
            self.by_address.insert((address, returns_to), indices);
        }
        &self.by_address[&(address, returns_to)]
    }

    fn index(&mut self, place: Place) -> usize {
        let next = self.indices.len();
        *self.indices.entry(place).or_insert(next)
    }
}

//! Validates function bodies, on several threads when there are many.

use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;

use mimeo_sys::Threads;
use wasmparser::{FuncToValidate, FuncValidatorAllocations, ValidatorResources};

use super::effects::TableWriters;
use super::{DefinedFuncIndex, FEATURES, InvalidModule, Module, feed};

/// The largest function body, in bytes; the limit that web browsers share.
const MAX_BODY_SIZE: u32 = 7_654_321;
/// A thread pays for its start with this many bytes of code.
const BYTES_PER_THREAD: usize = 48 << 10;
/// Threads take work in pieces of about this many bytes.
const BYTES_PER_BATCH: usize = 16 << 10;

impl Module {
    pub fn is_validated(&self) -> bool {
        self.unchecked.is_none()
    }

    /// Validates every function body, on as many threads as `threads` allows, and reports the first fault.
    pub fn validate(&mut self, threads: Threads) -> Result<(), InvalidModule> {
        let Some(resources) = &self.unchecked else { return Ok(()) };
        let batch = (self.bodies.len() * BYTES_PER_BATCH / self.code_size().max(1)).max(1);
        let next = AtomicUsize::new(0);
        let writers = TableWriters::new(self.tables.len());
        let work = || {
            let (mut allocations, mut may_write_tables) = (FuncValidatorAllocations::default(), Vec::new());
            loop {
                let start = next.fetch_add(batch, Relaxed);
                if start >= self.bodies.len() {
                    return Ok(may_write_tables);
                }
                for func in (start..self.bodies.len().min(start + batch)).map(|index| DefinedFuncIndex(index as u32)) {
                    let mut may_write = false;
                    self.validate_body(resources, func, &mut allocations, |code| may_write |= writers.may_begin(code))
                        // Earlier batches are all taken and will be finished, so the first fault is still found.
                        .inspect_err(|_| next.store(self.bodies.len(), Relaxed))?;
                    may_write_tables.extend(may_write.then_some(func));
                }
            }
        };
        let mut outcomes = threads.run(self.code_size() / BYTES_PER_THREAD, "mimeo-validate", work);
        outcomes.sort_by_key(|outcome| outcome.as_ref().err().map(InvalidModule::offset));
        self.may_write_tables = outcomes.into_iter().collect::<Result<Vec<_>, _>>()?.concat();
        self.unchecked = None;
        Ok(())
    }

    pub(super) fn validate_body(
        &self,
        resources: &ValidatorResources,
        func: DefinedFuncIndex,
        allocations: &mut FuncValidatorAllocations,
        on_rare: impl FnMut(&[u8]),
    ) -> Result<(), InvalidModule> {
        let (index, span) = (self.func_index(func), self.bodies[func]);
        if span.len > MAX_BODY_SIZE {
            let cause = format!("the function body is larger than the limit of {MAX_BODY_SIZE} bytes");
            return Err(InvalidModule::new(span.start.0.into(), cause).in_function(index));
        }
        let function = FuncToValidate { resources, index: index.0, ty: self.functions[index].0, features: FEATURES };
        let mut validator = function.into_validator(std::mem::take(allocations));
        let result = feed::validate(&mut validator, self.slice(span)?, span.start.0.into(), on_rare);
        *allocations = validator.into_allocations();
        result.map_err(|error| InvalidModule::from(error).in_function(index))
    }
}

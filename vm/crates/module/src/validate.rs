//! Validates function bodies, on several threads when there are many.

use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;

use mimeo_sys::Threads;
use wasmparser::{FuncToValidate, FuncValidatorAllocations, ValidatorResources};

use super::{DefinedFuncIndex, FEATURES, InvalidModule, Module, feed};

/// The largest function body, in bytes; the limit that web browsers share.
const MAX_BODY_SIZE: u32 = 7_654_321;
/// A thread pays for its start with this many bytes of code.
const BYTES_PER_THREAD: usize = 48 << 10;
/// Threads take work in pieces of about this many bytes.
const BYTES_PER_BATCH: usize = 16 << 10;

impl Module {
    /// Validates every function body, on as many threads as `threads` allows, and reports the first fault.
    pub fn validate(&mut self, threads: Threads) -> Result<(), InvalidModule> {
        let Some(resources) = &self.unchecked else { return Ok(()) };
        let batch = (self.bodies.len() * BYTES_PER_BATCH / self.code_size().max(1)).max(1);
        let next = AtomicUsize::new(0);
        let work = || {
            let mut allocations = FuncValidatorAllocations::default();
            loop {
                let start = next.fetch_add(batch, Relaxed);
                if start >= self.bodies.len() {
                    return None;
                }
                for index in start..self.bodies.len().min(start + batch) {
                    if let Err(error) = self.validate_body(resources, DefinedFuncIndex(index as u32), &mut allocations)
                    {
                        // Earlier batches are all taken and will be finished, so the first fault is still found.
                        next.store(self.bodies.len(), Relaxed);
                        return Some(error);
                    }
                }
            }
        };
        let faults = threads.run(self.code_size() / BYTES_PER_THREAD, "mimeo-validate", work);
        let first_fault = faults.into_iter().flatten().min_by_key(InvalidModule::offset);
        first_fault.map_or(Ok(()), Err)?;
        self.unchecked = None;
        Ok(())
    }

    pub(super) fn validate_body(
        &self,
        resources: &ValidatorResources,
        func: DefinedFuncIndex,
        allocations: &mut FuncValidatorAllocations,
    ) -> Result<(), InvalidModule> {
        let (index, span) = (self.func_index(func), self.bodies[func]);
        if span.len > MAX_BODY_SIZE {
            let cause = format!("the function body is larger than the limit of {MAX_BODY_SIZE} bytes");
            return Err(InvalidModule::new(span.start.0.into(), cause).in_function(index));
        }
        let function = FuncToValidate { resources, index: index.0, ty: self.functions[index].0, features: FEATURES };
        let mut validator = function.into_validator(std::mem::take(allocations));
        let result = feed::validate(&mut validator, self.slice(span), span.start.0.into());
        *allocations = validator.into_allocations();
        result.map_err(|error| InvalidModule::from(error).in_function(index))
    }
}

//! Validates function bodies: each when it is first needed, or all of them on several threads.

use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU8, AtomicUsize};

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

// What is known of a body.
const UNKNOWN: u8 = 0;
const VALID: u8 = 1;
const MAY_WRITE_A_TABLE: u8 = 2;

/// How far the bodies have been validated. Any thread may take that further, and none ever waits for another.
pub(crate) struct Checks {
    pub resources: ValidatorResources,
    writers: TableWriters,
    known: Box<[AtomicU8]>,
    /// The first body of the batch that is to be taken next.
    next: AtomicUsize,
    is_announced: AtomicBool,
}

impl Checks {
    pub fn new(resources: ValidatorResources, bodies: usize, tables: usize) -> Self {
        let known = std::iter::repeat_with(|| UNKNOWN.into()).take(bodies).collect();
        Self { resources, writers: TableWriters::new(tables), known, next: 0.into(), is_announced: false.into() }
    }
}

impl Module {
    pub fn is_validated(&self) -> bool {
        self.checks.is_none() || self.may_write_tables.get().is_some()
    }

    /// Notes that some thread is about to [finish the validation](Self::finish_validation).
    pub fn announce_validation(&self) {
        self.checks.iter().for_each(|checks| checks.is_announced.store(true, Relaxed));
    }

    /// Whether that has been announced, and there is no verdict yet.
    pub fn is_being_validated(&self) -> bool {
        self.checks.as_ref().is_some_and(|checks| checks.is_announced.load(Relaxed))
    }

    /// How many threads would pay for their start.
    pub fn validating_threads(&self) -> usize {
        self.code_size() / BYTES_PER_THREAD
    }

    /// [Finishes the validation](Self::finish_validation), and frees what that has needed.
    pub fn validate(&mut self, threads: Threads) -> Result<(), InvalidModule> {
        self.finish_validation(threads).inspect(|()| self.checks = None)
    }

    /// Validates the bodies that are left, on as many threads as `threads` allows, and reports the first fault.
    pub fn finish_validation(&self, threads: Threads) -> Result<(), InvalidModule> {
        let Some(checks) = self.checks.as_ref().filter(|_| !self.is_validated()) else { return Ok(()) };
        threads.run(self.validating_threads(), "mimeo-validate", || self.validate_batches(checks));
        // This finds what another caller has taken and not finished, and meets any faults in their order.
        let (mut allocations, mut may_write_tables) = (FuncValidatorAllocations::default(), Vec::new());
        let verdict = self.bodies.keys().try_for_each(|func| {
            self.validate_body(checks, func, &mut allocations)
                .map(|may_write| may_write_tables.extend(may_write.then_some(func)))
        });
        if verdict.is_ok() {
            _ = self.may_write_tables.set(Box::new(may_write_tables));
        }
        checks.is_announced.store(false, Relaxed);
        verdict
    }

    /// Takes batches until there are none left, or until some body is invalid.
    fn validate_batches(&self, checks: &Checks) {
        let (count, mut allocations) = (self.bodies.len(), FuncValidatorAllocations::default());
        let size = (count * BYTES_PER_BATCH / self.code_size().max(1)).max(1);
        while let start = checks.next.fetch_add(size, Relaxed)
            && start < count
        {
            let mut batch = (start..count.min(start + size)).map(|index| DefinedFuncIndex(index as u32));
            if batch.any(|func| self.validate_body(checks, func, &mut allocations).is_err()) {
                checks.next.store(count, Relaxed);
            }
        }
    }

    /// Says whether the body may write a table.
    #[inline]
    pub(super) fn validate_body(
        &self,
        checks: &Checks,
        func: DefinedFuncIndex,
        allocations: &mut FuncValidatorAllocations,
    ) -> Result<bool, InvalidModule> {
        let known = &checks.known[func.0 as usize];
        match known.load(Relaxed) {
            UNKNOWN => (self.read_body(checks, func, allocations))
                .inspect(|&may_write| known.store(if may_write { MAY_WRITE_A_TABLE } else { VALID }, Relaxed)),
            state => Ok(state == MAY_WRITE_A_TABLE),
        }
    }

    #[inline(never)]
    fn read_body(
        &self,
        Checks { resources, writers, .. }: &Checks,
        func: DefinedFuncIndex,
        allocations: &mut FuncValidatorAllocations,
    ) -> Result<bool, InvalidModule> {
        let (index, span) = (self.func_index(func), self.bodies[func]);
        if span.len > MAX_BODY_SIZE {
            let cause = format!("the function body is larger than the limit of {MAX_BODY_SIZE} bytes");
            return Err(InvalidModule::new(span.start.0.into(), cause).in_function(index));
        }
        let function = FuncToValidate { resources, index: index.0, ty: self.functions[index].0, features: FEATURES };
        let (mut validator, mut may_write) = (function.into_validator(std::mem::take(allocations)), false);
        let on_rare = |code: &[u8]| may_write |= writers.may_begin(code);
        let result = feed::validate(&mut validator, self.slice(span)?, span.start.0.into(), on_rare);
        *allocations = validator.into_allocations();
        result.map(|()| may_write).map_err(|error| InvalidModule::from(error).in_function(index))
    }
}

//! A sampled profile of the guest, by function and tier.

use std::time::Duration;

use anyhow::{Result, ensure};
use mimeo_core::{AsContext, Engine, Tier, internals};

/// Samples the guest code that runs on this thread, once a millisecond.
///
/// It uses `SIGPROF`, so while it exists a system call on this thread may fail with `EINTR`.
pub struct Profiler {
    #[cfg(native)]
    recording: crate::recording::Recording,
}

impl Profiler {
    /// Starts sampling.
    ///
    /// # Errors
    /// If the engine interprets, or this thread has a profiler already.
    pub fn start(engine: &Engine) -> Result<Self> {
        ensure!(internals::is_compiling(engine), "only compiled code can be profiled, and this engine interprets");
        Ok(Self {
            #[cfg(native)]
            recording: crate::recording::Recording::start()?,
        })
    }

    /// Stops sampling, and names the functions of `store` in the samples.
    pub fn finish(self, store: impl AsContext) -> Profile {
        let store = store.as_context();
        #[cfg(native)]
        if internals::is_compiling(store.engine()) {
            return self.recording.finish(internals::store(store));
        }
        _ = store;
        Profile::default()
    }
}

/// Where the time of a guest went.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Profile {
    /// The time between two samples.
    pub interval: Duration,
    /// Everything that a sample names, each once.
    pub places: Vec<Place>,
    /// In order of time.
    pub samples: Vec<Sample>,
    /// The optimized code that was installed, in order of time.
    pub tier_ups: Vec<TierUp>,
    /// Whether sampling stopped early for lack of room.
    pub truncated: bool,
}

/// A function on one tier, or the code outside the guest.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub struct Place {
    /// The demangled name.
    pub name: String,
    /// [`Tier::Baseline`] or [`Tier::Optimized`]; `None` for the runtime, helpers and host functions.
    pub tier: Option<Tier>,
}

/// The stack at one moment.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Sample {
    /// Since profiling began.
    pub time: Duration,
    /// Indices into [`Profile::places`], the innermost first. It is never empty.
    pub stack: Vec<usize>,
}

/// The installation of optimized code.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct TierUp {
    /// Since profiling began.
    pub time: Duration,
    /// The function's demangled name.
    pub name: String,
    /// The module offset of the loop, if the code takes over a call that is running.
    pub at_loop: Option<usize>,
}

//! The ways in which a call ends without returning.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use mimeo_module::{FuncIndex, Module, ModuleOffset};

use super::context::VmStoreContext;
use super::{MemoryId, Ref, Store, Trap};

/// What unwinds guest frames.
#[derive(Debug)]
pub enum Cause {
    Trap(Trap),
    /// A thrown exception, which a guest handler may catch. Root it before anything else allocates.
    Exception(Ref),
    /// An error from the host, or from a function that was validated or compiled late.
    Error(anyhow::Error),
}

impl From<Trap> for Cause {
    fn from(trap: Trap) -> Self {
        Self::Trap(trap)
    }
}

impl From<anyhow::Error> for Cause {
    fn from(error: anyhow::Error) -> Self {
        Self::Error(error)
    }
}

impl From<Trap> for Box<Cause> {
    #[cold]
    fn from(trap: Trap) -> Self {
        Self::new(trap.into())
    }
}

impl From<anyhow::Error> for Box<Cause> {
    #[cold]
    fn from(error: anyhow::Error) -> Self {
        Self::new(error.into())
    }
}

/// Where an access has left its memory. An error with [`Trap::MemoryOutOfBounds`] downcasts to this too, unless a load
/// or a store has failed an explicit check, as in a 64-bit memory.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[error("memory fault at wasm address {address:#x} in linear memory of size {memory_size:#x}")]
#[non_exhaustive]
pub struct MemoryFault {
    /// The first byte of the access that lies outside.
    pub address: u64,
    /// The bytes that the memory had.
    pub memory_size: u64,
}

impl Store {
    /// Notes the place of an access that is about to trap, for the error that the host gets.
    #[cold]
    pub fn note_fault(&mut self, memory: MemoryId, start: u64) -> Trap {
        let memory_size = self.memories[memory].byte_size() as u64;
        self.fault = Some(MemoryFault { address: start.max(memory_size), memory_size });
        Trap::MemoryOutOfBounds
    }
}

/// A guest function that was running.
#[derive(Clone)]
pub struct BacktraceFrame {
    pub module: Arc<Module>,
    pub func: FuncIndex,
    /// The instruction that it had reached, or the start of its body where that is not known.
    pub offset: ModuleOffset,
}

impl BacktraceFrame {
    /// The frame of the function whose body holds `offset`.
    pub fn at(module: &Arc<Module>, offset: ModuleOffset) -> Self {
        Self { module: module.clone(), func: module.func_index(module.function_at(offset)), offset }
    }
}

impl std::fmt::Debug for BacktraceFrame {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "function {} at {:#x}", self.func.0, self.offset.0)
    }
}

/// Guest frames, innermost first.
#[derive(Debug, Default)]
pub struct Backtrace {
    pub frames: Vec<BacktraceFrame>,
    /// Whether outer frames are missing.
    pub is_partial: bool,
}

impl Backtrace {
    /// How many frames are kept once the store has been interrupted. All of a large stack could take seconds.
    const MOST_AFTER_INTERRUPT: usize = 10_000;

    /// Takes the frames of a walk over the stack of the store that has this context.
    pub fn collect(context: &VmStoreContext, walk: impl Iterator<Item = BacktraceFrame>) -> Self {
        let mut frames = Vec::new();
        for frame in walk {
            let is_late = frames.len() >= Self::MOST_AFTER_INTERRUPT && context.interrupted.load(Relaxed);
            if is_late || frames.try_reserve(1).is_err() {
                frames.truncate(Self::MOST_AFTER_INTERRUPT);
                frames.shrink_to_fit();
                return Self { frames, is_partial: true };
            }
            frames.push(frame);
        }
        Self { frames, is_partial: false }
    }
}

/// How a call from the host failed.
#[derive(Debug)]
pub struct Failure {
    pub cause: Cause,
    /// The store's guest frames, those of enclosing calls from the host included.
    pub backtrace: Backtrace,
}

impl<C: Into<Cause>> From<C> for Box<Failure> {
    fn from(cause: C) -> Self {
        Box::new(Failure { cause: cause.into(), backtrace: Backtrace::default() })
    }
}

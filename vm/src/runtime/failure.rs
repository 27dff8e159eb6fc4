//! The ways in which a call ends without returning.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use super::Ref;
use super::context::StoreContext;
use crate::module::{FuncIndex, Module, ModuleOffset};

/// Why a guest was stopped. Prints as `wasm trap: REASON`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, thiserror::Error)]
#[cfg_attr(feature = "cranelift", derive(serde::Serialize, serde::Deserialize))]
#[error("wasm trap: {}", self.reason())]
#[non_exhaustive]
pub enum Trap {
    /// Calls nested deeper than the stack allows.
    StackOverflow,
    /// An access fell outside a linear memory or a data segment.
    MemoryOutOfBounds,
    /// An atomic access was not aligned to its size.
    HeapMisaligned,
    /// An access fell outside a table or an element segment.
    TableOutOfBounds,
    /// An indirect call's index lay past the end of its table.
    UndefinedElement,
    /// An indirect call found null in its table.
    IndirectCallToNull,
    /// An indirect call found a function of another type.
    BadSignature,
    /// A division or a conversion gave a result that does not fit.
    IntegerOverflow,
    /// An integer was divided by zero.
    IntegerDivisionByZero,
    /// NaN was converted to an integer.
    BadConversionToInteger,
    /// An `unreachable` instruction ran.
    UnreachableCodeReached,
    /// The host stopped the call, at a deadline or by request.
    Interrupt,
    /// The store ran out of fuel.
    OutOfFuel,
    /// A wait named a memory that is not shared.
    AtomicWaitNonSharedMemory,
    /// `ref.as_non_null` met null.
    NullReference,
    /// `call_ref` met null.
    NullFunction,
    /// A struct instruction met null.
    NullStruct,
    /// An array instruction met null.
    NullArray,
    /// `i31.get` met null.
    NullI31,
    /// `throw_ref` met null.
    NullException,
    /// An access fell outside an array.
    ArrayOutOfBounds,
    /// The managed heap has no room for an object.
    AllocationTooLarge,
    /// `ref.cast` met a reference of another type.
    CastFailure,
}

impl From<mimeo_templates::Trap> for Trap {
    fn from(trap: mimeo_templates::Trap) -> Self {
        match trap {
            mimeo_templates::Trap::DivideByZero => Self::IntegerDivisionByZero,
            mimeo_templates::Trap::IntegerOverflow => Self::IntegerOverflow,
            mimeo_templates::Trap::InvalidConversion => Self::BadConversionToInteger,
            mimeo_templates::Trap::MemoryOutOfBounds => Self::MemoryOutOfBounds,
            mimeo_templates::Trap::UnalignedAtomic => Self::HeapMisaligned,
        }
    }
}

impl Trap {
    /// Every trap, in the order of its discriminant.
    pub(crate) const ALL: [Self; 23] = [
        Self::StackOverflow,
        Self::MemoryOutOfBounds,
        Self::HeapMisaligned,
        Self::TableOutOfBounds,
        Self::UndefinedElement,
        Self::IndirectCallToNull,
        Self::BadSignature,
        Self::IntegerOverflow,
        Self::IntegerDivisionByZero,
        Self::BadConversionToInteger,
        Self::UnreachableCodeReached,
        Self::Interrupt,
        Self::OutOfFuel,
        Self::AtomicWaitNonSharedMemory,
        Self::NullReference,
        Self::NullFunction,
        Self::NullStruct,
        Self::NullArray,
        Self::NullI31,
        Self::NullException,
        Self::ArrayOutOfBounds,
        Self::AllocationTooLarge,
        Self::CastFailure,
    ];

    /// The reason, in the words of the official test suite.
    pub fn reason(self) -> &'static str {
        match self {
            Self::StackOverflow => "call stack exhausted",
            Self::MemoryOutOfBounds => "out of bounds memory access",
            Self::HeapMisaligned => "unaligned atomic",
            Self::TableOutOfBounds => "out of bounds table access",
            Self::UndefinedElement => "undefined element",
            Self::IndirectCallToNull => "uninitialized element",
            Self::BadSignature => "indirect call type mismatch",
            Self::IntegerOverflow => "integer overflow",
            Self::IntegerDivisionByZero => "integer divide by zero",
            Self::BadConversionToInteger => "invalid conversion to integer",
            Self::UnreachableCodeReached => "unreachable",
            Self::Interrupt => "timeout",
            Self::OutOfFuel => "all fuel consumed",
            Self::AtomicWaitNonSharedMemory => "expected shared memory",
            Self::NullReference => "null reference",
            Self::NullFunction => "null function reference",
            Self::NullStruct => "null structure reference",
            Self::NullArray => "null array reference",
            Self::NullI31 => "null i31 reference",
            Self::NullException => "null exception reference",
            Self::ArrayOutOfBounds => "out of bounds array access",
            Self::AllocationTooLarge => "allocation too large for the managed heap",
            Self::CastFailure => "cast failure",
        }
    }
}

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

/// A guest function that was running.
#[derive(Clone)]
pub struct Frame {
    pub module: Arc<Module>,
    pub func: FuncIndex,
    /// The instruction that it had reached, or the start of its body where that is not known.
    pub offset: ModuleOffset,
}

impl Frame {
    /// The frame of the function whose body holds `offset`.
    pub fn at(module: &Arc<Module>, offset: ModuleOffset) -> Self {
        Self { module: module.clone(), func: module.func_index(module.function_at(offset)), offset }
    }
}

impl std::fmt::Debug for Frame {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "function {} at {:#x}", self.func.0, self.offset.0)
    }
}

/// Guest frames, innermost first.
#[derive(Debug, Default)]
pub struct Backtrace {
    pub frames: Vec<Frame>,
    /// Whether outer frames are missing.
    pub is_partial: bool,
}

impl Backtrace {
    /// How many frames are kept once the store has been interrupted. All of a large stack could take seconds.
    const MOST_AFTER_INTERRUPT: usize = 10_000;

    /// Takes the frames of a walk over the stack of the store that has this context.
    pub fn collect(context: &StoreContext, walk: impl Iterator<Item = Frame>) -> Self {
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

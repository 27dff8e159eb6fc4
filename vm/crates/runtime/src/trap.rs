//! The list of traps.

macro_rules! traps {
    ($($(#[$doc:meta])* $name:ident = $reason:literal,)*) => {
        /// Why a guest was stopped. Prints as `wasm trap: REASON`.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, thiserror::Error, serde::Serialize, serde::Deserialize)]
        #[error("wasm trap: {}", self.reason())]
        #[non_exhaustive]
        pub enum Trap {
            $($(#[$doc])* $name,)*
        }

        impl Trap {
            /// Every trap, in the order of its discriminant.
            #[doc(hidden)]
            pub const ALL: &[Self] = &[$(Self::$name),*];

            /// The reason, in the words of the official test suite.
            pub fn reason(self) -> &'static str {
                match self {
                    $(Self::$name => $reason,)*
                }
            }
        }
    };
}

traps! {
    /// Calls nested deeper than the stack allows.
    StackOverflow = "call stack exhausted",
    /// An access fell outside a linear memory or a data segment.
    MemoryOutOfBounds = "out of bounds memory access",
    /// An atomic access was not aligned to its size.
    HeapMisaligned = "unaligned atomic",
    /// An access fell outside a table or an element segment.
    TableOutOfBounds = "out of bounds table access",
    /// An indirect call's index lay past the end of its table.
    UndefinedElement = "undefined element",
    /// An indirect call found null in its table.
    IndirectCallToNull = "uninitialized element",
    /// An indirect call found a function of another type.
    BadSignature = "indirect call type mismatch",
    /// A division or a conversion gave a result that does not fit.
    IntegerOverflow = "integer overflow",
    /// An integer was divided by zero.
    IntegerDivisionByZero = "integer divide by zero",
    /// NaN was converted to an integer.
    BadConversionToInteger = "invalid conversion to integer",
    /// An `unreachable` instruction ran.
    UnreachableCodeReached = "unreachable",
    /// The host stopped the call, at a deadline or by request.
    Interrupt = "timeout",
    /// The store ran out of fuel.
    OutOfFuel = "all fuel consumed",
    /// A wait named a memory that is not shared.
    AtomicWaitNonSharedMemory = "expected shared memory",
    /// `ref.as_non_null` met null.
    NullReference = "null reference",
    /// `call_ref` met null.
    NullFunction = "null function reference",
    /// A struct instruction met null.
    NullStruct = "null structure reference",
    /// An array instruction met null.
    NullArray = "null array reference",
    /// `i31.get` met null.
    NullI31 = "null i31 reference",
    /// `throw_ref` met null.
    NullException = "null exception reference",
    /// An access fell outside an array.
    ArrayOutOfBounds = "out of bounds array access",
    /// The managed heap has no room for an object.
    AllocationTooLarge = "allocation too large for the managed heap",
    /// `ref.cast` met a reference of another type.
    CastFailure = "cast failure",
    /// An instruction that takes a continuation met null.
    NullContinuation = "null continuation reference",
    /// A continuation was resumed or bound a second time.
    ContinuationAlreadyConsumed = "continuation already consumed",
    /// No `resume` since the last call from the host handles the tag of a `suspend` or a `switch`.
    UnhandledTag = "unhandled tag",
    /// A component instance was called while it was running, or after it had failed.
    CannotEnterComponent = "cannot enter component instance",
    /// A component's `realloc` or `post-return` function called out of its instance.
    CannotLeaveComponent = "cannot leave component instance",
    /// A component's function that is not `async` had to wait.
    CannotBlockSyncTask = "cannot block a synchronous task before returning",
    /// Every task of the store's components waits for another.
    AsyncDeadlock = "deadlock detected: event loop cannot make further progress",
    /// A component gave a `char` that is no Unicode scalar value.
    InvalidChar = "invalid `char` bit pattern",
    /// A component gave a string that lies outside its memory.
    StringOutOfBounds = "string content out-of-bounds",
    /// A component gave a list that lies outside its memory.
    ListOutOfBounds = "list content out-of-bounds",
    /// A component gave a case that its variant does not have.
    InvalidDiscriminant = "invalid variant discriminant",
    /// A component gave a pointer that is not aligned for its type.
    UnalignedPointer = "unaligned pointer",
    /// An exception reached the border of a component.
    UncaughtException = "uncaught exception propagated out of component",
    /// A component broke another rule of the canonical ABI, or passed one of its limits. The error's cause says which.
    CanonicalAbi = "canonical ABI violation",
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

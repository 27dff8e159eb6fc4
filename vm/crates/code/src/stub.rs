//! The ways out of generated code. `mimeo-native` has the code behind each.

use mimeo_module::effects;
use serde::{Deserialize, Serialize};

use crate::CodegenOptions;

/// Something that generated code calls, or jumps to in a tail call.
///
/// The first three stand in for the real callee: they take its arguments and give its results.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Stub {
    /// Calls the imported function whose index is in the context's `callee`.
    Import,
    /// Compiles and enters the defined function whose index is in the context's `callee`.
    Compile,
    /// Calls the function whose reference is in the context's `callee`, if it has the context's `expected_type`.
    ///
    /// [`TypeTag::NONE`](crate::TypeTag::NONE), for `call_ref`, admits any. Indirect calls come here unless the target is a compiled
    /// function of the same instance with exactly the expected type.
    Resolve,
    /// Reports that the calling baseline function's counter has run out, and may replace its frame.
    ///
    /// It preserves every register but the flags and `r11`, or `x16`, `x17` and `x30`, and it never collects.
    Hot,
    /// Reports that the stored count of fuel is negative, or that the host has requested a poll.
    ///
    /// It preserves every register but the flags, or those and `x16`, `x17` and `x30`. In all else it is a call to a host
    /// function that throws no exception.
    Poll,
    /// Carries out the [`Transfer`](mimeo_module::switching::Transfer) that its three arguments hold, on operands in the
    /// overflow area. The caller's frame may be elsewhere when it returns.
    ///
    /// A continuation that has returned gives its results as a function does. All other values are in the overflow area,
    /// and the store's `handler` tells a `resume` which has happened.
    Transfer,
    /// [`RuntimeCall::MemoryCopy`] within memory 0, which does a short copy without leaving the guest.
    ShortCopy,
    /// The same for [`RuntimeCall::MemoryFill`].
    ShortFill,
    /// Stands in for the callee of a frame that is being resumed. It takes no arguments, and gives the results.
    Resume,
    Runtime(RuntimeCall),
}

impl Stub {
    const FIXED: [Self; 9] = [
        Self::Import,
        Self::Compile,
        Self::Resolve,
        Self::Hot,
        Self::Poll,
        Self::Transfer,
        Self::ShortCopy,
        Self::ShortFill,
        Self::Resume,
    ];
    pub const COUNT: usize = Self::FIXED.len() + RuntimeCall::ALL.len();

    /// The stub through which to make a runtime call with these immediates. Only the runtime can charge fuel.
    pub fn runtime(call: RuntimeCall, immediates: &[impl Copy + Into<u64>], options: &CodegenOptions) -> Self {
        match call {
            _ if options.fuel || immediates.iter().any(|&immediate| immediate.into() != 0) => Self::Runtime(call),
            RuntimeCall::MemoryCopy => Self::ShortCopy,
            RuntimeCall::MemoryFill => Self::ShortFill,
            _ => Self::Runtime(call),
        }
    }

    /// Every stub, in the order of its index.
    #[inline]
    pub fn all() -> impl Iterator<Item = Self> {
        Self::FIXED.into_iter().chain(RuntimeCall::ALL.iter().map(|&call| Self::Runtime(call)))
    }

    #[inline]
    pub fn index(self) -> usize {
        match self {
            Self::Import => 0,
            Self::Compile => 1,
            Self::Resolve => 2,
            Self::Hot => 3,
            Self::Poll => 4,
            Self::Transfer => 5,
            Self::ShortCopy => 6,
            Self::ShortFill => 7,
            Self::Resume => 8,
            Self::Runtime(call) => Self::FIXED.len() + call as usize,
        }
    }

    /// What listings, profilers and debuggers call it.
    pub fn name(self) -> String {
        match self {
            Self::Runtime(call) => format!("mimeo::stub::{call:?}"),
            _ => format!("mimeo::stub::{self:?}"),
        }
    }
}

macro_rules! runtime_calls {
    ($($(#[$doc:meta])* $name:ident($($param:ident),*) $(for $operator:ident)?;)*) => {
        /// An operation that is called through [`Stub::Runtime`], like a guest function.
        ///
        /// The arguments are the instruction's operands and then its immediates, each zero-extended to an `i64`, and
        /// the result is an `i64`. The call unwinds if it fails, so it needs a call site and nothing is tested after it.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
        pub enum RuntimeCall {
            $($(#[$doc])* $name,)*
        }

        impl RuntimeCall {
            pub const ALL: &[Self] = &[$(Self::$name),*];

            pub const fn param_count(self) -> usize {
                match self {
                    $(Self::$name => <[&str]>::len(&[$(stringify!($param)),*]),)*
                }
            }

            /// Whether it is a bulk operation. Fuel is stored before such a call and reloaded after it; the call tests it.
            pub fn charges_fuel(self) -> bool {
                match self {
                    $($(Self::$name => effects::of::$operator.is_bulk,)?)*
                    Self::Allocate | Self::IsInstanceOf | Self::SaveFrame | Self::RestoreFrame => false,
                }
            }
        }
    };
}

runtime_calls! {
    /// For a shared memory, whose size a thread may learn only once every other can use it.
    MemorySize(memory) for MemorySize;
    /// Gives the old size in pages, or -1.
    MemoryGrow(delta, memory) for MemoryGrow;
    MemoryFill(to, byte, len, memory) for MemoryFill;
    MemoryCopy(to, from, len, target, source) for MemoryCopy;
    MemoryInit(to, from, len, segment, memory) for MemoryInit;
    DataDrop(segment) for DataDrop;

    /// Gives the old size, or -1.
    TableGrow(fill, delta, table) for TableGrow;
    TableFill(to, value, len, table) for TableFill;
    TableCopy(to, from, len, target, source) for TableCopy;
    TableInit(to, from, len, segment, table) for TableInit;
    ElemDrop(segment) for ElemDrop;

    /// The slow path of inline allocation: gives `size` bytes with nothing written, not even a header.
    Allocate(size);
    /// The value of the elements is in the first overflow cell.
    ArrayNew(len, ty) for ArrayNew;
    ArrayNewData(from, len, ty, segment) for ArrayNewData;
    ArrayNewElem(from, len, ty, segment) for ArrayNewElem;
    /// The value is in the first overflow cell.
    ArrayFill(array, to, len) for ArrayFill;
    ArrayCopy(target, to, source, from, len) for ArrayCopy;
    ArrayInitData(array, to, from, len, segment) for ArrayInitData;
    ArrayInitElem(array, to, from, len, segment) for ArrayInitElem;
    /// Gives 1 if a reference is of a defined type, and 0 if it is not or is null. For function and deep types.
    IsInstanceOf(reference, ty);

    /// Throws an exception object, and never returns. Fuel is stored before it and reloaded by the handler.
    Throw(exception) for ThrowRef;

    ContNew(function, params) for ContNew;
    /// The first `count` parameters of a function type, and then the continuation, are in the overflow area.
    ContBind(signature, count) for ContBind;

    AtomicWait32(address, expected, timeout, memory, offset) for MemoryAtomicWait32;
    AtomicWait64(address, expected, timeout, memory, offset) for MemoryAtomicWait64;
    AtomicNotify(address, count, memory, offset) for MemoryAtomicNotify;

    /// Hands over a frame that is unwinding. Unless its code has [slots](crate::tables::FrameSlots), the overflow area
    /// holds the values of the outermost function, and then those of each that is inlined.
    SaveFrame();
    /// Fills the slots of a resumption's frame, and gives the address at which it goes on.
    RestoreFrame();
}

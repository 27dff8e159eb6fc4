//! Errors and traps, with the frames that they carry.

use std::ffi::c_int;

use anyhow::{Error, Result, anyhow};
use mimeo::wasi::I32Exit;
use mimeo::{FrameInfo, ThrownException, Trap, WasmBacktrace};

use crate::boundary::{Out, Own};
use crate::standard::{wasm_instance_t, wasm_store_t, wasm_trap_t};
use crate::vector::wasm_name_t;

pub type wasmtime_error_t = Error;
type wasm_message_t = wasm_name_t;

#[derive(Clone)]
pub struct wasm_frame_t {
    info: FrameInfo,
    func_name: Option<wasm_name_t>,
    module_name: Option<wasm_name_t>,
}

boxed! {
    wasmtime_error_t: wasmtime_error [_delete];
    wasm_frame_t: wasm_frame [_copy _delete];
}
vectors! { _new_uninitialized; wasm_frame_vec_t: wasm_frame_vec of Own<wasm_frame_t>; }

/// A trap that the host has made from a code for which Mimeo has no [`Trap`].
#[derive(Clone, Copy, Debug, thiserror::Error)]
#[error("trap with code {0}")]
struct CodedTrap(wasmtime_trap_code_t);

macro_rules! trap_codes {
    ($($constant:ident = $code:literal $(=> $trap:ident $(| $also:ident)*)?,)*) => {
        kinds! { wasmtime_trap_code_t { $($constant = $code),* } }

        fn code_of(trap: Trap) -> Option<wasmtime_trap_code_t> {
            [$($((Trap::$trap, $code), $((Trap::$also, $code),)*)?)*].iter().find(|row| row.0 == trap).map(|row| row.1)
        }

        fn trap_of(code: wasmtime_trap_code_t) -> Error {
            match code {
                $($($code => Trap::$trap.into(),)?)*
                _ => CodedTrap(code).into(),
            }
        }
    };
}
trap_codes! {
    WASMTIME_TRAP_CODE_STACK_OVERFLOW = 0 => StackOverflow,
    WASMTIME_TRAP_CODE_MEMORY_OUT_OF_BOUNDS = 1 => MemoryOutOfBounds,
    WASMTIME_TRAP_CODE_HEAP_MISALIGNED = 2 => HeapMisaligned,
    WASMTIME_TRAP_CODE_TABLE_OUT_OF_BOUNDS = 3 => TableOutOfBounds | UndefinedElement,
    WASMTIME_TRAP_CODE_INDIRECT_CALL_TO_NULL = 4 => IndirectCallToNull,
    WASMTIME_TRAP_CODE_BAD_SIGNATURE = 5 => BadSignature,
    WASMTIME_TRAP_CODE_INTEGER_OVERFLOW = 6 => IntegerOverflow,
    WASMTIME_TRAP_CODE_INTEGER_DIVISION_BY_ZERO = 7 => IntegerDivisionByZero,
    WASMTIME_TRAP_CODE_BAD_CONVERSION_TO_INTEGER = 8 => BadConversionToInteger,
    WASMTIME_TRAP_CODE_UNREACHABLE_CODE_REACHED = 9 => UnreachableCodeReached,
    WASMTIME_TRAP_CODE_INTERRUPT = 10 => Interrupt,
    WASMTIME_TRAP_CODE_OUT_OF_FUEL = 11 => OutOfFuel,
    WASMTIME_TRAP_CODE_ATOMIC_WAIT_NON_SHARED_MEMORY = 12 => AtomicWaitNonSharedMemory,
    WASMTIME_TRAP_CODE_NULL_REFERENCE = 13
        => NullReference | NullFunction | NullStruct | NullArray | NullI31 | NullException | NullContinuation,
    WASMTIME_TRAP_CODE_ARRAY_OUT_OF_BOUNDS = 14 => ArrayOutOfBounds,
    WASMTIME_TRAP_CODE_ALLOCATION_TOO_LARGE = 15 => AllocationTooLarge,
    WASMTIME_TRAP_CODE_CAST_FAILURE = 16 => CastFailure,
    WASMTIME_TRAP_CODE_CANNOT_ENTER_COMPONENT = 17 => CannotEnterComponent,
    WASMTIME_TRAP_CODE_NO_ASYNC_RESULT = 18,
    WASMTIME_TRAP_CODE_UNHANDLED_TAG = 19 => UnhandledTag,
    WASMTIME_TRAP_CODE_CONTINUATION_ALREADY_CONSUMED = 20 => ContinuationAlreadyConsumed,
    WASMTIME_TRAP_CODE_DISABLED_OPCODE = 21,
    WASMTIME_TRAP_CODE_ASYNC_DEADLOCK = 22 => AsyncDeadlock,
    WASMTIME_TRAP_CODE_CANNOT_LEAVE_COMPONENT = 23 => CannotLeaveComponent,
    WASMTIME_TRAP_CODE_CANNOT_BLOCK_SYNC_TASK = 24 => CannotBlockSyncTask,
    WASMTIME_TRAP_CODE_INVALID_CHAR = 25 => InvalidChar,
    WASMTIME_TRAP_CODE_DEBUG_ASSERT_STRING_ENCODING_FINISHED = 26,
    WASMTIME_TRAP_CODE_DEBUG_ASSERT_EQUAL_CODE_UNITS = 27,
    WASMTIME_TRAP_CODE_DEBUG_ASSERT_POINTER_ALIGNED = 28,
    WASMTIME_TRAP_CODE_DEBUG_ASSERT_UPPER_BITS_UNSET = 29,
    WASMTIME_TRAP_CODE_STRING_OUT_OF_BOUNDS = 30 => StringOutOfBounds,
    WASMTIME_TRAP_CODE_LIST_OUT_OF_BOUNDS = 31 => ListOutOfBounds,
    WASMTIME_TRAP_CODE_INVALID_DISCRIMINANT = 32 => InvalidDiscriminant,
    WASMTIME_TRAP_CODE_UNALIGNED_POINTER = 33 => UnalignedPointer,
    WASMTIME_TRAP_CODE_TASK_CANCEL_NOT_CANCELLED = 34,
    WASMTIME_TRAP_CODE_TASK_CANCEL_OR_RETURN_TWICE = 35,
    WASMTIME_TRAP_CODE_SUBTASK_CANCEL_AFTER_TERMINAL = 36,
    WASMTIME_TRAP_CODE_TASK_RETURN_INVALID = 37,
    WASMTIME_TRAP_CODE_WAITABLE_SET_DROP_HAS_WAITERS = 38,
    WASMTIME_TRAP_CODE_SUBTASK_DROP_NOT_RESOLVED = 39,
    WASMTIME_TRAP_CODE_THREAD_NEW_INDIRECT_INVALID_TYPE = 40,
    WASMTIME_TRAP_CODE_THREAD_NEW_INDIRECT_UNINITIALIZED = 41,
    WASMTIME_TRAP_CODE_BACKPRESSURE_OVERFLOW = 42,
    WASMTIME_TRAP_CODE_UNSUPPORTED_CALLBACK_CODE = 43,
    WASMTIME_TRAP_CODE_CANNOT_RESUME_THREAD = 44,
    WASMTIME_TRAP_CODE_CONCURRENT_FUTURE_STREAM_OP = 45,
    WASMTIME_TRAP_CODE_REFERENCE_COUNT_OVERFLOW = 46,
    WASMTIME_TRAP_CODE_STREAM_OP_TOO_BIG = 47,
    WASMTIME_TRAP_CODE_WAITABLE_SYNC_AND_ASYNC = 48,
    WASMTIME_TRAP_CODE_UNCAUGHT_EXCEPTION = 49 => UncaughtException,
}

fn code(error: &Error) -> Option<wasmtime_trap_code_t> {
    error.downcast_ref().copied().and_then(code_of).or_else(|| error.downcast_ref().map(|&CodedTrap(code)| code))
}

/// An error that does to a guest what `error` would, for a trap that C still has another copy of.
pub fn duplicate(error: &Error) -> Error {
    match (error.downcast_ref::<ThrownException>(), code(error)) {
        (Some(thrown), _) => thrown.clone().into(),
        (None, Some(code)) => trap_of(code),
        (None, None) => anyhow!("{error:#}"),
    }
}

/// The place for the trap of a call. Where C gives none, a trap is reported as an error.
pub type TrapOut = Option<Out<Own<wasm_trap_t>>>;

/// Puts the guest's own failures in the place for a trap, and gives back all others.
pub fn divert(outcome: Result<()>, trap: TrapOut) -> Result<()> {
    let Some(trap) = trap else { return outcome };
    match outcome {
        Err(error) if error.is::<Trap>() || error.is::<ThrownException>() || error.is::<CodedTrap>() => {
            trap.set(wasm_trap_t::trap(error));
            Ok(())
        }
        other => {
            trap.set(Own(None));
            other
        }
    }
}

/// What a host function means by the trap that it has returned.
pub fn raise(trap: Own<wasm_trap_t>) -> Result<()> {
    trap.0.map_or(Ok(()), |trap| Err(trap.into_error()))
}

fn frames(error: &Error) -> impl Iterator<Item = wasm_frame_t> {
    error.downcast_ref().into_iter().flat_map(WasmBacktrace::frames).map(|info| wasm_frame_t {
        func_name: mimeo_core::internals::declared_func_name(info).map(Into::into),
        module_name: info.module_name().map(Into::into),
        info: info.clone(),
    })
}

/// An error with its causes. Its `Debug` would add the host's own stack wherever `RUST_BACKTRACE` is set.
fn describe(error: &Error) -> String {
    let causes: String = error.chain().skip(1).map(|cause| format!("\n    {cause}")).collect();
    if causes.is_empty() { error.to_string() } else { format!("{error}\n\nCaused by:{causes}") }
}

fn from_text(text: &[u8]) -> Error {
    Error::msg(String::from_utf8_lossy(text).into_owned())
}

export!(
    fn wasmtime_error_new(message: &CStr) -> Own<wasmtime_error_t> {
        from_text(message.to_bytes())
    }

    /// The message has no null byte at its end.
    fn wasmtime_error_message(error: &wasmtime_error_t, message: Out<wasm_name_t>) {
        message.set(describe(error).into_bytes())
    }

    /// Whether the error is a WASI program's exit.
    fn wasmtime_error_exit_status(error: &wasmtime_error_t, status: Out<c_int>) -> bool {
        status.set_some(error.downcast_ref().map(|&I32Exit(status)| status))
    }

    fn wasmtime_error_wasm_trace(error: &wasmtime_error_t, out: Out<wasm_frame_vec_t>) {
        out.set(frames(error).map(Own::from).collect::<Vec<_>>())
    }

    fn wasm_trap_new(_store: Option<&wasm_store_t>, message: &wasm_message_t) -> Own<wasm_trap_t> {
        wasm_trap_t::trap(from_text(message.strip_suffix(&[0]).unwrap_or(message)))
    }

    fn wasmtime_trap_new(message: *const std::ffi::c_char, len: usize) -> Own<wasm_trap_t> {
        wasm_trap_t::trap(from_text(c_array!(message.cast::<u8>().cast_mut(), len, message)))
    }

    fn wasmtime_trap_new_code(code: wasmtime_trap_code_t) -> Own<wasm_trap_t> {
        wasm_trap_t::trap(trap_of(code))
    }

    /// False for a trap that has only a message.
    fn wasmtime_trap_code(trap: &wasm_trap_t, out: Out<wasmtime_trap_code_t>) -> bool {
        out.set_some(code(trap.error()?))
    }

    fn wasm_trap_message(trap: &wasm_trap_t, out: Out<wasm_message_t>) {
        out.set((describe(trap.error()?) + "\0").into_bytes())
    }

    /// The innermost frame, or null.
    fn wasm_trap_origin(trap: &wasm_trap_t) -> Option<Box<wasm_frame_t>> {
        frames(trap.error()?).next()
    }

    fn wasm_trap_trace(trap: &wasm_trap_t, out: Out<wasm_frame_vec_t>) {
        out.set(frames(trap.error()?).map(Own::from).collect::<Vec<_>>())
    }

    /// Always null: a frame does not keep its instance.
    fn wasm_frame_instance(_frame: *const wasm_frame_t) -> *mut wasm_instance_t {
        std::ptr::null_mut()
    }

    fn wasm_frame_func_index(frame: &wasm_frame_t) -> u32 {
        frame.info.func_index()
    }

    /// `SIZE_MAX` if it is not known.
    fn wasm_frame_func_offset(frame: &wasm_frame_t) -> usize {
        frame.info.func_offset().unwrap_or(usize::MAX)
    }

    /// `SIZE_MAX` if it is not known.
    fn wasm_frame_module_offset(frame: &wasm_frame_t) -> usize {
        frame.info.module_offset().unwrap_or(usize::MAX)
    }

    /// Null unless the name section has one.
    fn wasmtime_frame_func_name(frame: &wasm_frame_t) -> Option<&wasm_name_t> {
        frame.func_name.as_ref()
    }

    fn wasmtime_frame_module_name(frame: &wasm_frame_t) -> Option<&wasm_name_t> {
        frame.module_name.as_ref()
    }
);

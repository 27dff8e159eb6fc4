//! The one calling convention: Cranelift's `tail`, with arguments and results in registers only.
//!
//! | | x86_64 | AArch64 |
//! |---|---|---|
//! | Integer arguments | `rdi rsi rdx rcx r8 r9` | `x2` to `x7` |
//! | Integer results | `rax rcx` | `x2 x3` |
//! | Float and vector arguments, results | `xmm0` to `xmm7`, `xmm0 xmm1` | `v0` to `v7`, `v0 v1` |
//! | Preserved | `rbx r12 r13 r14` | `x19 x20`, `x22` to `x28`, `d8` to `d15` |
//! | Pinned | `r15` | `x21` |
//! | The exception, on landing in a handler | `rax` | `x0` |
//!
//! - The upper bits of an `i32` or a reference are undefined on receipt.
//! - Values beyond the registers travel in the store's overflow area, which the receiver empties before any call.
//! - Every function keeps a frame record at its frame pointer: the caller's frame pointer, then the return address.
//!   The caller's stack pointer is just above it, and is a multiple of 16.
//! - No address of the stack but those in frame records outlives a call, as a continuation moves its frames.
//! - A frame of more than [`PROBE_INTERVAL`] bytes touches the stack at that interval before it is used.

use std::ops::Range;

use mimeo_module::ValType;

pub const INT_PARAMS: u8 = 6;
pub const FLOAT_PARAMS: u8 = 8;
pub const INT_RESULTS: u8 = 2;
pub const FLOAT_RESULTS: u8 = 2;

/// A frame that touches the stack this often cannot step over the guard.
pub const PROBE_INTERVAL: u32 = 32 << 10;

/// The hardware numbers of this machine's integer argument registers.
pub const INT_PARAM_REGISTERS: [u8; INT_PARAMS as usize] =
    if cfg!(target_arch = "x86_64") { [7, 6, 2, 1, 8, 9] } else { [2, 3, 4, 5, 6, 7] };

/// Where one argument or result travels.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Place {
    /// The nth integer register of the list.
    Int(u8),
    /// The nth float register of the list.
    Float(u8),
    /// The nth cell of the overflow area.
    Overflow(u32),
}

/// The place of each argument.
#[inline]
pub fn params(types: &[ValType]) -> impl ExactSizeIterator<Item = Place> + Clone {
    let mut places = Places::PARAMS;
    types.iter().map(move |&ty| places.take(ty))
}

/// The place of each result.
#[inline]
pub fn results(types: &[ValType]) -> impl ExactSizeIterator<Item = Place> + Clone {
    let mut places = Places::RESULTS;
    types.iter().map(move |&ty| places.take(ty))
}

/// The places that are left for a list of values.
#[derive(Clone)]
pub struct Places {
    ints: Range<u8>,
    floats: Range<u8>,
    cells: u32,
}

impl Places {
    pub const PARAMS: Self = Self { ints: 0..INT_PARAMS, floats: 0..FLOAT_PARAMS, cells: 0 };
    pub const RESULTS: Self = Self { ints: 0..INT_RESULTS, floats: 0..FLOAT_RESULTS, cells: 0 };

    /// The place of the next value.
    #[inline(always)]
    pub fn take(&mut self, ty: ValType) -> Place {
        let register =
            if ty.is_float() { self.floats.next().map(Place::Float) } else { self.ints.next().map(Place::Int) };
        register.unwrap_or_else(|| {
            self.cells += 1;
            Place::Overflow(self.cells - 1)
        })
    }
}

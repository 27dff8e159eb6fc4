//! The machine code between generated functions and the runtime, shared by every module of the process.
#![allow(unsafe_code)]

use std::ops::Range;
use std::sync::{Arc, OnceLock};

use super::entry::Entry;
use super::stub_code::{self, StubCode};
use super::{CodeAddress, RuntimeCall, shortcut};
use crate::module::Signature;
use crate::settings::Settings;
use crate::sys::signals::Machine;
use crate::sys::{CodeMemory, Reservation, fork};

/// Bytes below the entry trampoline's frame record.
pub(super) const ENTRY_FRAME_SIZE: usize = if cfg!(target_arch = "x86_64") { 48 } else { 160 };
/// Bytes of the guest area below the frame record of a stub that has called Rust.
pub(super) const EXIT_FRAME_SIZE: usize = 16;

/// Something that generated code calls, or jumps to in a tail call.
///
/// The first four stand in for the real callee: they take its arguments and give its results.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Stub {
    /// Compiles and enters the defined function whose index is in the context's `callee`. Slots hold it at first.
    Compile,
    /// Calls the imported function whose index is in the context's `callee`.
    Import,
    /// The same for a plain signature, which reaches a host function by its [shortcut](super::shortcut).
    PlainImport,
    /// Calls the function whose reference is in the context's `callee`, if it has the context's `expected_type`.
    ///
    /// An expected type of 0, for `call_ref`, admits any. Indirect calls come here unless the target is a compiled
    /// function of the same instance with exactly the expected type.
    Resolve,
    /// Reports that the calling baseline function's counter has run out, and may replace its frame.
    ///
    /// It preserves every register but the flags and `r11`, or `x16`, `x17` and `x30`, and it never collects.
    Hot,
    /// [`RuntimeCall::MemoryCopy`] within memory 0, which does a short copy without leaving the guest.
    ShortCopy,
    /// The same for [`RuntimeCall::MemoryFill`].
    ShortFill,
    Runtime(RuntimeCall),
}

impl Stub {
    const FIXED: [Self; 7] =
        [Self::Compile, Self::Import, Self::PlainImport, Self::Resolve, Self::Hot, Self::ShortCopy, Self::ShortFill];
    pub(super) const COUNT: usize = Self::FIXED.len() + RuntimeCall::ALL.len();

    /// The stub through which to call an import with this signature.
    pub fn import(signature: &Signature) -> Self {
        if shortcut::suits(signature) { Self::PlainImport } else { Self::Import }
    }

    /// The stub through which to make a runtime call with these immediates. Only the runtime can charge fuel.
    pub fn runtime(call: RuntimeCall, immediates: &[impl Copy + Into<u64>], settings: &Settings) -> Self {
        match call {
            _ if settings.fuel || immediates.iter().any(|&immediate| immediate.into() != 0) => Self::Runtime(call),
            RuntimeCall::MemoryCopy => Self::ShortCopy,
            RuntimeCall::MemoryFill => Self::ShortFill,
            _ => Self::Runtime(call),
        }
    }

    /// Where the stub is. It stays there for the life of the process, at any distance from a module's code.
    #[inline]
    pub fn address(self) -> CodeAddress {
        stubs().addresses[self.index()]
    }

    /// Every stub, in the order of its index.
    pub fn all() -> impl Iterator<Item = Self> {
        Self::FIXED.into_iter().chain(RuntimeCall::ALL.iter().map(|&call| Self::Runtime(call)))
    }

    #[inline]
    pub(super) fn index(self) -> usize {
        match self {
            Self::Compile => 0,
            Self::Import => 1,
            Self::PlainImport => 2,
            Self::Resolve => 3,
            Self::Hot => 4,
            Self::ShortCopy => 5,
            Self::ShortFill => 6,
            Self::Runtime(call) => Self::FIXED.len() + call as usize,
        }
    }
}

pub(super) struct Stubs {
    addresses: Vec<CodeAddress>,
    pub range: Range<usize>,
    /// Saves the host's registers, switches stacks and calls a guest function.
    pub entry: unsafe extern "C" fn(*mut Entry),
    /// Returns from the trampoline without results.
    pub entry_landing: usize,
    /// Where a call into another instance returns, to have the pinned register restored.
    pub switch_return: usize,
    /// The code that works for a guest function with no frame of its own.
    leaves: Vec<Range<usize>>,
    _pages: Arc<Reservation>,
}

impl Stubs {
    pub fn addresses(&self) -> impl Iterator<Item = CodeAddress> {
        self.addresses.iter().copied()
    }

    /// Where a signal has stopped a thread. A stub's work with no frame counts as its caller's call instruction.
    pub fn place_of(&self, machine: &Machine<'_>) -> usize {
        match self.leaves.iter().any(|leaf| leaf.contains(&machine.pc())) {
            // SAFETY: That code leaves the stack and the link register as its call has left them.
            true => unsafe { machine.return_address() - 1 },
            false => machine.pc(),
        }
    }
}

static STUBS: OnceLock<Stubs> = OnceLock::new();

/// The stubs, once [`generate`] has succeeded.
#[inline]
pub(super) fn stubs() -> &'static Stubs {
    STUBS.get().expect("an engine that runs native code has generated the stubs")
}

/// The addresses of all stubs, and among them those of the entry trampoline.
pub fn stub_layout() -> (Range<usize>, Range<usize>) {
    (stubs().range.clone(), stubs().entry as usize..stubs().addresses[0].0)
}

/// Generates the stubs, unless that has been done.
pub(super) fn generate(for_perf: bool) -> std::io::Result<()> {
    const ROOM: usize = 64 << 10;
    if STUBS.get().is_some() {
        return Ok(());
    }
    let pages = Arc::new(Reservation::new(ROOM)?);
    let mut memory = CodeMemory::new(pages.clone(), 0..ROOM, for_perf);
    let _no_fork = fork::postpone();
    let base = memory.next_address();
    let StubCode { code, stubs, entry, entry_landing, switch_return, leaves } = stub_code::assemble(base);
    memory.append(code.bytes())?;
    // SAFETY: The trampoline follows the C convention, and `pages` is kept for as long as the pointer.
    let entry = unsafe { std::mem::transmute::<usize, unsafe extern "C" fn(*mut Entry)>(entry) };
    let (addresses, range) = (stubs.into_iter().map(CodeAddress).collect(), base..base + code.bytes().len());
    STUBS.get_or_init(|| Stubs { addresses, range, entry, entry_landing, switch_return, leaves, _pages: pages });
    Ok(())
}

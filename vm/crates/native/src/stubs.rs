//! The machine code between generated functions and the runtime, shared by every module of the process.
#![allow(unsafe_code)]

use std::ops::Range;
use std::sync::{Arc, OnceLock};

use mimeo_code::Stub;
use mimeo_sys::signals::Machine;
use mimeo_sys::{CodeMemory, ForkSafeMutex, Reservation};

use super::CodeAddress;
use super::entry::Entry;
use super::stub_code::{self, StubCode};

/// Bytes below the entry trampoline's frame record.
pub(super) const ENTRY_FRAME_SIZE: usize = if cfg!(target_arch = "x86_64") { 48 } else { 160 };
/// Bytes of the guest area below the frame record of a stub that has called Rust.
pub(super) const EXIT_FRAME_SIZE: usize = 16;

pub(super) struct Stubs {
    addresses: Vec<CodeAddress>,
    pub range: Range<usize>,
    /// Saves the host's registers, switches stacks and calls a guest function.
    pub entry: unsafe extern "C" fn(*mut Entry),
    /// Returns from the trampoline without results.
    pub entry_landing: usize,
    /// Where a call into another instance returns, to have the pinned register restored.
    pub switch_return: usize,
    /// Where a continuation returns to its prompt, and a suspended one goes on. It restores that register too.
    pub transfer_return: usize,
    /// The code that works for a guest function with no frame of its own.
    leaves: Vec<Range<usize>>,
    _pages: Arc<Reservation>,
}

impl Stubs {
    /// Where a stub is. It stays there for the life of the process, at any distance from a module's code.
    #[inline]
    pub fn address(&self, stub: Stub) -> CodeAddress {
        self.addresses[stub.index()]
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

/// The addresses of all stubs, and at their start those of the entry trampoline.
pub fn stub_layout() -> (Range<usize>, Range<usize>) {
    (stubs().range.clone(), stubs().entry as usize..stubs().addresses[0].0)
}

/// Generates the stubs, unless that has been done.
pub(super) fn generate(for_perf: bool) -> std::io::Result<()> {
    const ROOM: usize = 64 << 10;
    static GENERATING: ForkSafeMutex<()> = ForkSafeMutex::new(());
    let _generating = GENERATING.lock();
    if STUBS.get().is_some() {
        return Ok(());
    }
    let pages = Arc::new(Reservation::new(ROOM)?);
    let base = pages.base().addr();
    let StubCode { code, stubs, entry, entry_landing, switch_return, transfer_return, leaves } =
        stub_code::assemble(base);
    // SAFETY: The reservation is new.
    unsafe { CodeMemory::fill(pages.clone(), code.bytes(), for_perf) }?;
    // SAFETY: The trampoline follows the C convention, and `pages` is kept for as long as the pointer.
    let entry = unsafe { std::mem::transmute::<usize, unsafe extern "C" fn(*mut Entry)>(entry) };
    let (addresses, range) = (stubs.into_iter().map(CodeAddress).collect(), base..base + code.bytes().len());
    STUBS.get_or_init(|| Stubs {
        addresses,
        range,
        entry,
        entry_landing,
        switch_return,
        transfer_return,
        leaves,
        _pages: pages,
    });
    Ok(())
}

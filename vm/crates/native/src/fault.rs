//! Decides which signals are traps, and unwinds the guest for those.
#![allow(unsafe_code)]

use std::sync::atomic::Ordering::{Relaxed, SeqCst};

use mimeo_runtime::{Failure, Store, TRAILING_GUARD, Trap};
use mimeo_sys::signals::{Machine, Signal};

use super::activation::{Activation, Ending};
use super::probe::Probe;
use super::stubs::stubs;
use super::tools::{crash, sampler};
use super::walk;

/// Claims faults at recorded sites, stack overflow anywhere in generated code, and interrupts in guest functions.
///
/// Only a thread that was running generated code gets as far as locks and allocation, and such a thread holds no lock.
pub(super) fn claim(signal: Signal, machine: &mut Machine<'_>) -> bool {
    Activation::with_current(|activation| {
        if let Signal::Tick = signal {
            sampler::sample(&Probe { activation, machine });
            return true;
        }
        if tend_reserve(activation, signal, machine) {
            return true;
        }
        let shared = activation.shared();
        if shared.exit_frame.load(Relaxed) != 0 {
            return false;
        }
        // SAFETY: While generated code runs, or a helper that it has called, nothing changes the store's structure.
        let store = unsafe { &*shared.store.load(Relaxed) };
        let Some(trap) = classify(store, activation, signal, machine) else {
            if let Signal::Fault { kind, address } = signal
                && is_generated(store, machine.pc())
            {
                crash::report(store, &Probe { activation, machine }, kind, address);
            }
            return false;
        };
        shared.exit_frame.store(usize::MAX, SeqCst);
        // SAFETY: `classify` has found the thread in generated code.
        let backtrace = unsafe { walk::backtrace_from(store, stubs().place_of(machine), machine.fp()) };
        if let (Trap::MemoryOutOfBounds, Signal::Fault { kind, address }) = (trap, signal)
            && kind.is_access()
        {
            // SAFETY: The guest has stopped for good, and `store` is not used again.
            note_fault(unsafe { &mut *shared.store.load(Relaxed) }, address);
        }
        let landing = activation.end(Ending::Failure(Box::new(Failure { cause: trap.into(), backtrace })));
        // SAFETY: Only generated code lies between here and the trampoline, whose end expects these registers.
        unsafe { machine.redirect(landing.pc, landing.sp, landing.fp) };
        true
    })
    .unwrap_or(false)
}

/// Only a memory with guards can fault, and those reach from its base to beyond 4 GiB.
fn note_fault(store: &mut Store, address: usize) {
    let guarded = store.memories.iter().filter(|(_, memory)| memory.is_guarded());
    let mut offsets = guarded.map(|(id, memory)| (id, address.wrapping_sub(memory.view().base.addr()) as u64));
    if let Some((memory, offset)) = offsets.find(|&(_, offset)| offset < (1 << 32) + TRAILING_GUARD) {
        store.note_fault(memory, offset);
    }
}

/// Lets a handler of the embedder's finish on a full guest stack, and says whether the signal was about that.
///
/// The guest must not get to use the reserve, so an interrupt signal takes it back as soon as that handler returns.
fn tend_reserve(activation: &Activation, signal: Signal, machine: &mut Machine<'_>) -> bool {
    // SAFETY: Code that runs on the guest area has stopped the guest, so nothing is changing the store.
    let store = || unsafe { &*activation.shared().store.load(Relaxed) };
    let stack = activation.stack();
    let in_use = match signal {
        Signal::Interrupt => stack.reclaim_reserve(machine.sp()),
        Signal::Fault { address, .. } if stack.guest_guard().contains(&address) => {
            !is_generated(store(), machine.pc()) && stack.lend_reserve()
        }
        _ => false,
    };
    if in_use {
        machine.interrupt_after_handler(store().settings.interrupt_signal);
    }
    in_use
}

/// Whether `pc` lies in a guest function of the store or in a stub.
fn is_generated(store: &Store, pc: usize) -> bool {
    stubs().range.contains(&pc) || walk::code_at(store, pc).is_some()
}

fn classify(store: &Store, activation: &Activation, signal: Signal, machine: &Machine<'_>) -> Option<Trap> {
    let (pc, guard) = (machine.pc(), activation.stack().guest_guard());
    let Signal::Fault { kind, address } = signal else {
        let is_in_guest = walk::code_at(store, stubs().place_of(machine)).is_some();
        return (is_in_guest && store.context.interrupted.load(Relaxed)).then_some(Trap::Interrupt);
    };
    if !is_generated(store, pc) {
        return None;
    }
    // The kernel gives no address when it finds no room on the stack for another handler's frame.
    let no_room_for_signal = address == 0 && machine.sp() < activation.stack().helper_limit();
    if kind.is_access() && (guard.contains(&address) || no_room_for_signal) {
        return Some(Trap::StackOverflow);
    }
    let function = walk::code_at(store, pc)?.function_at(pc)?;
    function.tables().trap_at(function.offset_of(pc)).map(|site| site.trap)
}

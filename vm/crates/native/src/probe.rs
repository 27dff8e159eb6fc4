//! Looks at a guest that a signal has stopped at any instruction, where no register can be trusted.
#![allow(unsafe_code)]

use std::sync::atomic::Ordering::Relaxed;

use mimeo_runtime::Store;
use mimeo_sys::signals::Machine;

use super::activation::Activation;
use super::stubs::stubs;
use super::walk::{FrameRecord, code_at};
use super::{FunctionCode, ModuleCode};

/// The innermost call from the host on this thread.
pub struct Probe<'a> {
    pub(super) activation: &'a Activation,
    pub machine: &'a Machine<'a>,
}

impl Probe<'_> {
    /// Whether the guest is waiting for the runtime or for a host function.
    pub fn is_in_host(&self) -> bool {
        self.activation.shared().exit_frame.load(Relaxed) != 0
    }

    /// The instruction that counts as running, unless the guest is waiting.
    pub fn place(&self) -> Option<usize> {
        (!self.is_in_host()).then(|| stubs().place_of(self.machine))
    }

    /// The return addresses on the guest's stack, innermost first. It takes no lock and allocates nothing.
    ///
    /// It reads only inside the stack, so a broken chain of frames just ends it early.
    pub fn return_addresses(&self) -> impl Iterator<Item = usize> {
        let mut unread = self.activation.stack().guest_guard().end..self.activation.stack().guest_top;
        let mut fp =
            if self.is_in_host() { self.activation.shared().exit_frame.load(Relaxed) } else { self.machine.fp() };
        std::iter::from_fn(move || {
            let end = fp.checked_add(size_of::<FrameRecord>())?;
            (fp >= unread.start && end <= unread.end && fp.is_multiple_of(align_of::<FrameRecord>())).then_some(())?;
            // SAFETY: The record lies in the guest area, which is committed, and whose thread is stopped.
            let record = unsafe { FrameRecord::read(fp) };
            (unread.start, fp) = (end, record.fp);
            Some(record.pc)
        })
    }
}

/// The function of `store` that holds the byte at `address`.
pub fn function_at(store: &Store, address: usize) -> Option<(&ModuleCode, &FunctionCode)> {
    let code = code_at(store, address)?;
    Some((code, code.function_at(address)?))
}

//! The word in each instance's context that suspendable code tests: at its polls, and after its calls.
//!
//! It repeats what the store's context knows, so that a test takes one load.
#![allow(unsafe_code)]

use std::ptr::with_exposed_provenance;
use std::sync::Arc;
use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::Relaxed;

use super::context::{ContextOffset, VmStoreContext};
use super::{InstanceId, Store};

/// The host wants the guest to stop at its next poll.
pub const POLL_REQUESTED: u32 = 1;
/// The call is being [suspended](super::suspension). It is the sign bit.
pub const UNWINDING: u32 = 1 << 31;

/// Keeps a store's words up to date. It must be dropped before their contexts.
pub(super) struct Attending(Arc<VmStoreContext>);

impl Drop for Attending {
    fn drop(&mut self) {
        self.0.attention_words.lock().clear();
    }
}

impl VmStoreContext {
    /// Sets or clears a bit in the word of every instance.
    pub(super) fn draw_attention(&self, bit: u32, is_set: bool) {
        for &address in &*self.attention_words.lock() {
            // SAFETY: `Attending` withdraws each word before its context goes, and waits for the lock to do so.
            let word = unsafe { &*with_exposed_provenance::<AtomicU32>(address) };
            if is_set {
                word.fetch_or(bit, Relaxed)
            } else {
                word.fetch_and(!bit, Relaxed)
            };
        }
    }
}

impl Store {
    /// Keeps the word of a new instance up to date from now on.
    pub(super) fn attend(&mut self, instance: InstanceId) {
        self.attending.get_or_insert_with(|| Attending(self.context.clone()));
        let (context, mut words) = (&mut self.instances[instance].context, self.context.attention_words.lock());
        let is_requested = self.context.poll_requested.load(Relaxed) != 0;
        context.write(ContextOffset::ATTENTION, if is_requested { POLL_REQUESTED } else { 0 });
        words.push(context.address::<AtomicU32>(ContextOffset::ATTENTION).as_ptr().expose_provenance());
    }
}

//! Turns a panic in the optimizer into an error, without a message on standard error.

use std::cell::Cell;
use std::panic::{self, AssertUnwindSafe};
use std::sync::Once;

use anyhow::{Result, anyhow};
use mimeo_sys::ForkSafeMutex;

thread_local! {
    static IS_OPTIMIZING: Cell<bool> = const { Cell::new(false) };
}

/// Runs `work`, which must leave nothing half changed that outlives it.
pub fn contain<T>(work: impl FnOnce() -> T) -> Result<T> {
    silence_hook();
    let was_optimizing = IS_OPTIMIZING.replace(true);
    let outcome = panic::catch_unwind(AssertUnwindSafe(work));
    IS_OPTIMIZING.set(was_optimizing);
    outcome.map_err(|payload| {
        let text = payload.downcast_ref::<String>().map(String::as_str).or(payload.downcast_ref::<&str>().copied());
        anyhow!("the optimizer panicked: {}", text.unwrap_or("no message"))
    })
}

/// Wraps the process's panic hook in one that passes on every panic but the optimizer's.
fn silence_hook() {
    static ONCE: Once = Once::new();
    /// The hook has a lock of its own, which a `fork` must not find held.
    static HOOK_LOCK: ForkSafeMutex<()> = ForkSafeMutex::new(());
    // The hook cannot be changed while unwinding, and an abort would otherwise go unexplained.
    if ONCE.is_completed() || std::thread::panicking() || cfg!(panic = "abort") {
        return;
    }
    let _hook = HOOK_LOCK.lock();
    ONCE.call_once(|| {
        let previous = panic::take_hook();
        panic::set_hook(Box::new(move |info| {
            if !IS_OPTIMIZING.get() {
                previous(info);
            }
        }));
    });
}

#[cfg(test)]
mod tests {
    #[test]
    fn panic_becomes_an_error_with_its_message() {
        let error = super::contain(|| panic!("no register for {}", 7)).unwrap_err();
        assert_eq!(error.to_string(), "the optimizer panicked: no register for 7");
        assert_eq!(super::contain(|| 1).unwrap(), 1);
    }
}

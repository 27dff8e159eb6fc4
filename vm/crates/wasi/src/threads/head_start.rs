//! Keeps a new thread from ending before its parent has seen it begin.
//!
//! Zig's library stores a thread's id after `thread-spawn` has returned, and the thread clears it as it ends. If that comes
//! first, `join` never returns. A thread starts here in microseconds, and often on its parent's processor.

use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::thread::sleep;
use std::time::Duration;

/// The parent needs a few instructions, and the rest allows for its being preempted.
const LENGTH: Duration = Duration::from_millis(1);

#[derive(Default)]
pub(super) struct HeadStart(AtomicBool);

impl HeadStart {
    /// The last thing that the parent does before it returns to the guest. To wake the child would invite preemption.
    pub fn begin(&self) {
        self.0.store(true, Relaxed);
    }

    pub fn wait_out(&self) {
        while !self.0.load(Relaxed) {
            sleep(LENGTH / 10);
        }
        sleep(LENGTH);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_child_waits_however_late_its_parent_returns() {
        let head_start = HeadStart::default();
        std::thread::scope(|scope| {
            let child = scope.spawn(|| head_start.wait_out());
            sleep(20 * LENGTH);
            let has_waited = !child.is_finished();
            head_start.begin();
            assert!(has_waited);
        });
    }
}

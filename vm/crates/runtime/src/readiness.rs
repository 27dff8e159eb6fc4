//! What has to be put right before guest code starts or resumes.

use std::sync::atomic::Ordering::Relaxed;

use mimeo_sys::fork;

use super::Store;

/// Something that a store has to do again in the child of a `fork`.
#[derive(Clone, Copy)]
pub(super) struct ForkWatch {
    /// The [`fork::incarnation`] in which it was last done.
    incarnation: u64,
    redo: fn(&mut Store),
}

impl Store {
    /// Has `redo` called in the child of each `fork`, before the store's guests run there.
    #[inline]
    pub fn after_fork(&mut self, redo: fn(&mut Store)) {
        self.context.is_watched.store(true, Relaxed);
        self.fork_watch = Some(ForkWatch { incarnation: fork::incarnation(), redo });
    }

    /// Does what [`Store::after_fork`] has asked for, if it is due.
    pub fn survive_fork(&mut self) {
        if let Some(ForkWatch { redo, .. }) = self.fork_watch.filter(|watch| !fork::is_current(watch.incarnation)) {
            self.after_fork(redo);
            redo(self);
        }
    }

    /// Whether guest code may run. The host may have forked, or left a collection that an interrupt has cut short.
    #[inline]
    pub fn is_ready(&self) -> bool {
        self.fork_watch.is_none_or(|watch| fork::is_current(watch.incarnation)) && !self.heap.is_collecting()
    }

    /// Called on every way from the host into guest code.
    #[inline]
    pub fn make_ready(&mut self) {
        if !self.is_ready() {
            self.catch_up();
        }
    }

    #[cold]
    fn catch_up(&mut self) {
        self.survive_fork();
        self.heap.finish_collection();
    }
}

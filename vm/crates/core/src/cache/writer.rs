//! The thread that writes to a cache while guests run. It exists only while there is something to write.

use std::sync::{Arc, Weak};
use std::thread::{self, Builder};
use std::time::Duration;

use mimeo_sys::{ForkSafeMutex, Threads, fork};

use super::{Cache, Entry};

/// The pause between two rounds doubles from the first to the second while no new code comes.
const PAUSES: [Duration; 2] = [Duration::from_micros(500), Duration::from_millis(64)];

/// When an entry wants to be looked at again.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Pace {
    Done,
    Waiting,
    Busy,
}

#[derive(Default)]
pub struct Writer(ForkSafeMutex<State>);

#[derive(Default)]
struct State {
    listed: Vec<Weak<Entry>>,
    /// The incarnation of the process in which the thread runs.
    thread: Option<u64>,
}

impl Cache {
    /// If no thread can start, the entry is written when it is flushed.
    pub(super) fn list(&self, entry: &Arc<Entry>, threads: Threads) {
        let mut state = self.0.writer.0.lock();
        if !state.thread.is_some_and(fork::is_current) {
            // What is listed with no thread is a parent's, or was left when none could start.
            state.listed.clear();
            let (cache, thread) = (self.clone(), Builder::new().name("mimeo-cache".into()));
            state.thread = threads.detach(thread, move || cache.write_listed()).then(fork::incarnation);
        }
        state.listed.push(Arc::downgrade(entry));
    }

    fn write_listed(&self) {
        let mut pause = PAUSES[0];
        while let Some(listed) = self.take_listed() {
            let step =
                |entry: Arc<Entry>| Some(entry.step()).filter(|&pace| pace != Pace::Done).inspect(|_| entry.list());
            if let Some(pace) = listed.iter().filter_map(Weak::upgrade).filter_map(step).max() {
                pause = if pace == Pace::Busy { PAUSES[0] } else { PAUSES[1].min(2 * pause) };
            }
            thread::sleep(pause);
        }
    }

    fn take_listed(&self) -> Option<Vec<Weak<Entry>>> {
        let State { listed, thread } = &mut *self.0.writer.0.lock();
        thread.take_if(|_| listed.is_empty());
        thread.map(|_| std::mem::take(listed))
    }
}

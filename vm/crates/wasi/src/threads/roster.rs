//! Knows which threads of a guest are running, and stops them together.

use std::collections::HashMap;
use std::sync::{Arc, Condvar, Mutex, PoisonError};
use std::thread;
use std::time::Duration;

use mimeo_core::{Error, InterruptHandle};

use crate::pipe::lock;

/// C libraries keep flags in the bits above this.
const LAST_ID: i32 = 0x1fff_ffff;
/// A guest sees a thread as ended a little before it has, so at the limit a new one waits this long for its place.
const GRACE: Duration = Duration::from_millis(100);

/// Why a thread has ended all: by an error, or by a panic in a host function.
type Ending = thread::Result<Error>;

pub(super) struct Roster {
    /// How many may run beside the first.
    limit: usize,
    state: Mutex<State>,
    departed: Condvar,
}

#[derive(Default)]
struct State {
    /// Is there once the first thread has started another.
    first: Option<InterruptHandle>,
    others: HashMap<i32, InterruptHandle>,
    last_id: i32,
    /// Whether the grace has passed in vain since a thread last ended.
    is_full: bool,
    is_over: bool,
    ending: Option<Ending>,
}

/// A thread's place in the roster.
pub(super) struct Member {
    roster: Arc<Roster>,
    pub id: i32,
}

impl Roster {
    pub fn new(limit: usize) -> Self {
        Self { limit: limit.saturating_sub(1).min(LAST_ID as usize), state: Mutex::default(), departed: Condvar::new() }
    }

    pub fn admit(self: &Arc<Self>, parent: InterruptHandle, child: InterruptHandle) -> Option<Member> {
        let must_wait = |state: &mut State| state.others.len() >= self.limit && !state.is_full && !state.is_over;
        let waited = self.departed.wait_timeout_while(lock(&self.state), GRACE, must_wait);
        let (mut state, _) = waited.unwrap_or_else(PoisonError::into_inner);
        state.is_full = state.others.len() >= self.limit;
        if state.is_full || state.is_over {
            return None;
        }
        state.first.get_or_insert(parent);
        let id = (state.last_id + 1..=LAST_ID).chain(1..).find(|id| !state.others.contains_key(id))?;
        state.last_id = id;
        state.others.insert(id, child);
        Some(Member { roster: Arc::clone(self), id })
    }

    /// Stops all but the first thread, which calls this, and waits for them.
    pub fn close(&self) -> Option<Ending> {
        let mut state = lock(&self.state);
        state.stop_others();
        let waited = self.departed.wait_while(state, |state| !state.others.is_empty());
        let mut state = waited.unwrap_or_else(PoisonError::into_inner);
        // The first store can be used again.
        state.ending.take().inspect(|_| state.first.iter().for_each(InterruptHandle::reset))
    }
}

impl State {
    fn stop_others(&mut self) {
        if !std::mem::replace(&mut self.is_over, true) {
            self.others.values().for_each(InterruptHandle::interrupt);
        }
    }
}

impl Member {
    /// Does nothing if this thread has ended because another did.
    pub fn end_all(self, ending: Ending) {
        let mut state = lock(&self.roster.state);
        if !state.is_over {
            state.ending = Some(ending);
            state.first.iter().for_each(InterruptHandle::interrupt);
            state.stop_others();
        }
    }
}

impl Drop for Member {
    fn drop(&mut self) {
        let mut state = lock(&self.roster.state);
        state.others.remove(&self.id);
        state.is_full = false;
        self.roster.departed.notify_all();
    }
}

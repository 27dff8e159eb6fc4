//! Has those who wait for one descriptor do so one at a time. Each wait takes a copy of it, which no limit counts.

use std::collections::BTreeMap;
use std::os::fd::{AsRawFd, RawFd};
use std::sync::{Arc, Mutex};

use super::{Direction, Event};
use crate::pipe::lock;

type Turn = Arc<tokio::sync::Mutex<()>>;

/// For the waits of one guest, by descriptor and by whether they are to read.
#[derive(Clone, Default)]
pub(crate) struct Turns(Arc<Mutex<BTreeMap<(RawFd, bool), Turn>>>);

impl Turns {
    /// Like [`Event::occur`]. It holds up the others until it ends or is dropped.
    pub async fn wait(&self, event: Event<'_>) {
        let key = event.descriptor().map(|(fd, direction)| (fd.as_raw_fd(), direction == Direction::Read));
        let turn = key.map(|key| Arc::clone(lock(&self.0).entry(key).or_default()));
        let _held = match &turn {
            Some(turn) => Some(tokio::task::unconstrained(turn.lock()).await),
            None => None,
        };
        event.occur().await;
    }
}

//! The async part of the component model: tasks, their threads, what those wait for, and streams and futures.
//!
//! A function whose type is `async` runs on a fiber. Any other runs on its caller's stack, and pays for nothing here.

pub mod builtins;
mod channels;
mod export;
pub mod host_ends;
mod subtasks;
pub mod threads;
mod waitables;

use std::collections::VecDeque;
use std::sync::Arc;

use rustc_hash::FxHashMap;
use slotmap::{SlotMap, new_key_type};

use self::channels::Channel;
pub use self::channels::Payload;
pub use self::export::{AsyncCall, call_and_wait, call_concurrently};
pub use self::subtasks::{Callee, Finish, call_subtask};
use self::threads::{Source, Thread, Waiter};
use self::waitables::{Waitable, WaitableSet};

new_key_type! {
    pub struct ThreadId;
    pub struct WaitableId;
    pub struct SetId;
    pub struct ChannelId;
}

#[derive(Default)]
pub struct Concurrency {
    threads: SlotMap<ThreadId, Thread>,
    waitables: SlotMap<WaitableId, Waitable>,
    sets: SlotMap<SetId, WaitableSet>,
    channels: SlotMap<ChannelId, Channel>,
    /// The threads that may be ready, each with the number of the wait that it was in.
    queue: VecDeque<(ThreadId, u32)>,
    /// Those that are known not to be, by what must change first.
    parked: FxHashMap<Source, Vec<Waiter>>,
    waits_since_sweep: usize,
    /// The bytes of the arguments of the host's calls that are under way.
    held_by_host: usize,
    /// Each channel with the host at both ends has a share, which is how they are counted.
    host_pipes: Option<Arc<()>>,
    /// Orders the events in a set.
    clock: u64,
}

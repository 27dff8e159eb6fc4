//! `memory.atomic.wait` and `notify`.

use std::collections::{BTreeMap, VecDeque};
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::{Acquire, Release};
use std::thread::{self, Thread};
use std::time::{Duration, Instant};

use mimeo_module::MemoryIndex;
use mimeo_sys::ForkSafeMutex;

use super::{InstanceId, SharedMemory, Store, Trap, Window};

/// How a wait on a shared memory has ended. The numbers are those that a guest gets.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum WaitResult {
    /// Another thread has notified the waiter.
    Ok = 0,
    /// The memory did not hold the expected value.
    Mismatch = 1,
    /// The time has passed.
    TimedOut = 2,
}

struct Waiter {
    thread: Thread,
    is_notified: AtomicBool,
}

/// By address, the threads that wait there, the first to come first. No queue is empty.
#[derive(Default)]
pub(super) struct Waiters(ForkSafeMutex<BTreeMap<u64, VecDeque<Arc<Waiter>>>>);

impl Waiters {
    /// Waits if `cell`, which lies at `address`, holds `expected`. Each time that the thread wakes it asks `go_on`.
    fn wait(
        &self,
        (cell, address): (Window<'_>, u64),
        expected: u64,
        timeout: Option<Duration>,
        go_on: impl Fn() -> Result<(), Trap>,
    ) -> Result<WaitResult, Trap> {
        let mut queues = self.0.lock();
        if cell.load_atomic() != expected {
            return Ok(WaitResult::Mismatch);
        }
        let waiter = Arc::new(Waiter { thread: thread::current(), is_notified: false.into() });
        queues.entry(address).or_default().push_back(waiter.clone());
        drop(queues);

        let deadline = timeout.and_then(|timeout| Instant::now().checked_add(timeout));
        let outcome = loop {
            if waiter.is_notified.load(Acquire) {
                return Ok(WaitResult::Ok);
            }
            match (go_on(), deadline.map(|deadline| deadline.saturating_duration_since(Instant::now()))) {
                (Err(trap), _) => break Err(trap),
                (Ok(()), Some(Duration::ZERO)) => break Ok(WaitResult::TimedOut),
                (Ok(()), Some(left)) => thread::park_timeout(left),
                (Ok(()), None) => thread::park(),
            }
        };
        // A notifier that has counted this thread must be right.
        if self.withdraw(address, &waiter) { outcome } else { Ok(WaitResult::Ok) }
    }

    /// Takes a waiter off its queue, unless it has been notified.
    fn withdraw(&self, address: u64, waiter: &Arc<Waiter>) -> bool {
        let mut queues = self.0.lock();
        let Some(queue) = queues.get_mut(&address).filter(|_| !waiter.is_notified.load(Acquire)) else { return false };
        queue.retain(|other| !Arc::ptr_eq(other, waiter));
        if queue.is_empty() {
            queues.remove(&address);
        }
        true
    }

    fn notify(&self, address: u64, count: u32) -> u32 {
        let mut queues = self.0.lock();
        let Some(queue) = queues.get_mut(&address) else { return 0 };
        let woken: Vec<_> = queue.drain(..queue.len().min(count as usize)).collect();
        woken.iter().for_each(|waiter| waiter.is_notified.store(true, Release));
        if queue.is_empty() {
            queues.remove(&address);
        }
        drop(queues);
        woken.iter().for_each(|waiter| waiter.thread.unpark());
        woken.len() as u32
    }
}

impl SharedMemory {
    /// Has the host wait while the `width` bytes at `address` equal `expected`.
    pub fn wait(&self, address: u64, width: u64, expected: u64, timeout: Option<Duration>) -> Result<WaitResult, Trap> {
        self.waiters.wait((self.window().aligned(address, 0, width)?, address), expected, timeout, || Ok(()))
    }

    /// Wakes up to `count` waiters, and says how many.
    pub fn notify(&self, address: u64, count: u32) -> Result<u32, Trap> {
        self.window().aligned(address, 0, 4).map(|_| self.waiters.notify(address, count))
    }
}

impl Store {
    /// Waits while the `width` bytes at `address + offset` equal `expected`. A negative timeout is endless.
    pub fn atomic_wait(
        &mut self,
        instance: InstanceId,
        (memory, address, offset): (MemoryIndex, u64, u64),
        (expected, width): (u64, u8),
        timeout_nanos: i64,
    ) -> Result<u32, Trap> {
        let memory = &mut self.memories[self.instances[instance].memories[memory]];
        let (may_wait, shared, alone) = (memory.ty.shared, memory.shared().cloned(), Waiters::default());
        let cell = memory.window().aligned(address, offset, width.into())?;
        if !may_wait {
            return Err(Trap::AtomicWaitNonSharedMemory);
        }
        let (waiters, context) = (shared.as_ref().map_or(&alone, |shared| &shared.waiters), &self.context);
        let timeout = u64::try_from(timeout_nanos).ok().map(Duration::from_nanos);
        *context.sleeper.lock() = Some(thread::current());
        let outcome = waiters.wait((cell, address + offset), expected, timeout, || context.check_interrupt());
        *context.sleeper.lock() = None;
        outcome.map(|result| result as u32)
    }

    /// Wakes up to `count` waiters, and says how many. A memory that no other thread has can have none.
    pub fn atomic_notify(
        &mut self,
        instance: InstanceId,
        (memory, address, offset): (MemoryIndex, u64, u64),
        count: u32,
    ) -> Result<u32, Trap> {
        let memory = &mut self.memories[self.instances[instance].memories[memory]];
        memory.window().aligned(address, offset, 4)?;
        Ok(memory.shared().map_or(0, |shared| shared.waiters.notify(address + offset, count)))
    }
}

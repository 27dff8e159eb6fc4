//! `memory.atomic.wait` and `notify`.
//!
//! A memory belongs to one store, and a store runs on one thread at a time, so nobody can wake a waiter.

use std::time::{Duration, Instant};

use mimeo_module::MemoryIndex;

use super::{InstanceId, Store, Trap};

const NOT_EQUAL: u32 = 1;
const TIMED_OUT: u32 = 2;
/// How long a waiter sleeps before it looks for an interrupt.
const NAP: Duration = Duration::from_millis(2);

impl Store {
    /// Waits while the `expected.len()` bytes at `address + offset` equal `expected`. A negative timeout is endless.
    pub fn atomic_wait(
        &mut self,
        instance: InstanceId,
        (memory, address, offset): (MemoryIndex, u64, u64),
        expected: &[u8],
        timeout_nanos: i64,
    ) -> Result<u32, Trap> {
        let equal = self.atomic_cell(instance, (memory, address, offset), expected.len() as u64)? == expected;
        if !self.memories[self.instances[instance].memories[memory]].ty.shared {
            return Err(Trap::AtomicWaitNonSharedMemory);
        }
        if !equal {
            return Ok(NOT_EQUAL);
        }
        let timeout = u64::try_from(timeout_nanos).map_or(Duration::MAX, Duration::from_nanos);
        let start = Instant::now();
        while let Some(left) = timeout.checked_sub(start.elapsed()) {
            self.context.check_interrupt()?;
            std::thread::sleep(left.min(NAP));
        }
        Ok(TIMED_OUT)
    }

    /// Checks the address and gives the number of waiters woken.
    pub fn atomic_notify(&mut self, instance: InstanceId, place: (MemoryIndex, u64, u64)) -> Result<u32, Trap> {
        self.atomic_cell(instance, place, 4).map(|_| 0)
    }

    fn atomic_cell(
        &mut self,
        instance: InstanceId,
        (memory, address, offset): (MemoryIndex, u64, u64),
        width: u64,
    ) -> Result<&mut [u8], Trap> {
        if !address.wrapping_add(offset).is_multiple_of(width) {
            return Err(Trap::HeapMisaligned);
        }
        let start = address.checked_add(offset).ok_or(Trap::MemoryOutOfBounds)?;
        self.memories[self.instances[instance].memories[memory]].range_mut(start, width)
    }
}

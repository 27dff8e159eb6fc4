//! The calls that need no file: arguments, environment, clocks, randomness and scheduling.

use super::Call;
use crate::context::WasiCtx;
use crate::host::{Error, Result, Timestamp, yield_now};
use crate::p1::abi::{Pointer, clock_id};
use crate::p1::memory::GuestMemory;

/// How much randomness is made between two checks for an interruption.
const RANDOM_STEP: usize = 256 << 10;

impl Call<'_> {
    pub fn args_get(&mut self, pointers: Pointer, strings: Pointer) -> Result {
        write_strings(&mut self.memory, &StringList::arguments(&self.wasi.granted), pointers, strings)
    }

    pub fn args_sizes_get(&mut self, count: Pointer, size: Pointer) -> Result {
        write_sizes(&mut self.memory, &StringList::arguments(&self.wasi.granted), count, size)
    }

    pub fn environ_get(&mut self, pointers: Pointer, strings: Pointer) -> Result {
        write_strings(&mut self.memory, &StringList::environment(&self.wasi.granted), pointers, strings)
    }

    pub fn environ_sizes_get(&mut self, count: Pointer, size: Pointer) -> Result {
        write_sizes(&mut self.memory, &StringList::environment(&self.wasi.granted), count, size)
    }

    pub fn clock_res_get(&mut self, clock: u32, result: Pointer) -> Result {
        self.memory.write(result, &self.wasi.granted.clocks.resolution(clock_id(clock)?).to_le_bytes())
    }

    pub fn clock_time_get(&mut self, clock: u32, _precision: Timestamp, result: Pointer) -> Result {
        self.memory.write(result, &self.wasi.granted.clocks.now(clock_id(clock)?).to_le_bytes())
    }

    pub fn random_get(&mut self, buffer: Pointer, length: u32) -> Result {
        let buffer = self.memory.range(buffer, length.into())?;
        for start in buffer.clone().step_by(RANDOM_STEP) {
            self.waiter.check()?;
            self.memory
                .set_with(start..buffer.end.min(start + RANDOM_STEP), |part| self.wasi.granted.random.fill(part))?;
        }
        Ok(())
    }

    pub fn proc_raise(&mut self, _signal: u32) -> Result {
        Err(Error::NotSupported)
    }

    pub fn sched_yield(&mut self) -> Result {
        yield_now();
        Ok(())
    }
}

/// Arguments or environment variables, laid out as the guest receives them.
#[derive(Default)]
struct StringList {
    /// The strings, each followed by a zero byte.
    bytes: Vec<u8>,
    starts: Vec<usize>,
}

impl StringList {
    fn arguments(granted: &WasiCtx) -> Self {
        granted.arguments.iter().fold(Self::default(), |list, argument| list.with(&[argument]))
    }

    fn environment(granted: &WasiCtx) -> Self {
        granted.environment.iter().fold(Self::default(), |list, (name, value)| list.with(&[name, b"=", value]))
    }

    fn with(mut self, parts: &[&[u8]]) -> Self {
        self.starts.push(self.bytes.len());
        parts.iter().for_each(|part| self.bytes.extend_from_slice(part));
        self.bytes.push(0);
        self
    }
}

fn write_sizes(memory: &mut GuestMemory<'_>, list: &StringList, count: Pointer, size: Pointer) -> Result {
    for (place, value) in [(count, list.starts.len()), (size, list.bytes.len())] {
        memory.write(place, &u32::try_from(value).map_err(|_| Error::Overflow)?.to_le_bytes())?;
    }
    Ok(())
}

fn write_strings(memory: &mut GuestMemory<'_>, list: &StringList, pointers: Pointer, strings: Pointer) -> Result {
    // Once the strings are known to fit, no address or count below can overflow.
    memory.write(strings, &list.bytes)?;
    let addresses: Vec<_> = list.starts.iter().map(|&start| (strings.0 + start as u32).to_le_bytes()).collect();
    memory.write(pointers, addresses.as_flattened())
}

//! Records the guest's stack at each tick of a timer.
//!
//! A tick may land anywhere, in the allocator too, so the handler only copies addresses into room that is reserved.

use std::cell::RefCell;
use std::io;
use std::time::{Duration, Instant};

use mimeo_sys::ticker::Ticker;

use crate::probe::Probe;

/// Room for about a quarter of an hour of typical stacks. Pages that are not reached cost nothing.
const LOG_WORDS: usize = 32 << 20;
/// A sample of a deeper stack keeps the innermost frames.
const MAX_DEPTH: usize = 256;
const HEADER_WORDS: usize = 3;

thread_local! {
    static LOG: RefCell<Option<Log>> = const { RefCell::new(None) };
}

pub struct Log {
    pub start: Instant,
    /// For each sample its time in microseconds, its depth, its program counter or 0, and its return addresses.
    words: Vec<usize>,
}

pub struct RawSample<'a> {
    pub time: Duration,
    /// `None` while the guest was waiting for the runtime or the host.
    pub pc: Option<usize>,
    pub return_addresses: &'a [usize],
}

/// Samples the thread that started it.
pub struct Sampler(Option<Ticker>);

impl Sampler {
    pub fn start(interval: Duration) -> io::Result<Self> {
        if LOG.with_borrow(Option::is_some) {
            return Err(io::Error::other("this thread is being profiled already"));
        }
        let mut words = Vec::new();
        words.try_reserve_exact(LOG_WORDS).or_else(|_| words.try_reserve_exact(LOG_WORDS / 64))?;
        LOG.set(Some(Log { start: Instant::now(), words }));
        let mut sampler = Self(None);
        sampler.0 = Some(Ticker::start(interval)?);
        Ok(sampler)
    }

    pub fn stop(mut self) -> Log {
        self.0 = None;
        LOG.take().expect("the log lasts as long as its sampler")
    }
}

impl Drop for Sampler {
    fn drop(&mut self) {
        self.0 = None;
        _ = LOG.try_with(RefCell::take);
    }
}

/// Takes one sample, in a signal handler.
pub(crate) fn sample(probe: &Probe<'_>) {
    _ = LOG.try_with(|log| {
        if let Ok(mut log) = log.try_borrow_mut()
            && let Some(log) = log.as_mut().filter(|log| !log.is_full())
        {
            let (header, pc) = (log.words.len(), probe.place().unwrap_or(0));
            log.words.extend([log.start.elapsed().as_micros() as usize, 0, pc]);
            probe.return_addresses().take(MAX_DEPTH).for_each(|address| log.words.push(address));
            log.words[header + 1] = log.words.len() - header - HEADER_WORDS;
        }
    });
}

impl Log {
    pub fn is_full(&self) -> bool {
        self.words.capacity() - self.words.len() < HEADER_WORDS + MAX_DEPTH
    }

    pub fn samples(&self) -> impl Iterator<Item = RawSample<'_>> {
        let mut rest = &self.words[..];
        std::iter::from_fn(move || {
            let (&[microseconds, depth, pc], tail) = rest.split_first_chunk()?;
            let return_addresses;
            (return_addresses, rest) = tail.split_at(depth);
            Some(RawSample {
                time: Duration::from_micros(microseconds as u64),
                pc: (pc != 0).then_some(pc),
                return_addresses,
            })
        })
    }
}

//! `poll_oneoff`, with which a guest sleeps or waits for its streams.

use std::mem;
use std::sync::Arc;
use std::time::{Duration, Instant};

use smallvec::SmallVec;

use super::Call;
use crate::host::{ClockId, Clocks, Direction, Error, Event, File, Object, Result};
use crate::p1::abi::{Fd, Pointer, Rights, Version, clock_id, record};
use crate::p1::descriptor::Descriptors;
use crate::p1::errno::errno;

/// Far above what a program can have open, and low enough that a call takes little of the host's memory.
const MAX_SUBSCRIPTIONS: u32 = 1 << 16;
const EVENT_SIZE: usize = 32;

const CLOCK: u8 = 0;
const FD_READ: u8 = 1;
const FD_WRITE: u8 = 2;

struct Subscription {
    userdata: u64,
    kind: u8,
    /// An error belongs to this subscription's event, and does not fail the call.
    condition: Result<Condition>,
}

enum Condition {
    After(Duration),
    /// A pipe or a terminal, about which the system has to be asked.
    Stream(Arc<File>, Direction),
    /// Something that never makes the guest wait, with the number of bytes to report.
    Ready(u64),
}

impl Call<'_> {
    pub fn poll_oneoff(&mut self, subscriptions: Pointer, events: Pointer, count: u32, result: Pointer) -> Result {
        if !(1..=MAX_SUBSCRIPTIONS).contains(&count) {
            return Err(Error::Invalid);
        }
        let result = self.memory.reserve(result)?;
        let events = self.memory.range(events, u64::from(count) * EVENT_SIZE as u64)?;
        let (deterministic, clocks) = (self.wasi.granted.deterministic, &mut self.wasi.granted.clocks);
        let mut time = Time { clocks, waited: self.waiter.time_suspended() + mem::take(&mut self.wasi.waited) };
        let size = subscription_size(self.version);
        let subscriptions: Vec<_> = (self.memory.bytes(subscriptions, u64::from(count) * size as u64)?.chunks(size))
            .map(|bytes| Subscription::decode(bytes, self.version, &self.wasi.descriptors, &mut time, deterministic))
            .collect::<Result<_>>()?;

        let timeout = subscriptions.iter().filter_map(Subscription::patience).min();
        let streams = subscriptions.iter().filter_map(Subscription::stream);
        let mut awaited =
            streams.map(|(file, direction)| file.event(direction)).collect::<Result<SmallVec<[_; 4]>>>()?;
        let elapsed = match timeout {
            Some(timeout) if awaited.is_empty() && (deterministic || timeout.is_zero()) => {
                time.clocks.skip(timeout);
                timeout
            }
            _ => {
                let start = Instant::now();
                awaited.extend(timeout.map(Event::after));
                let outcome = self.waiter.wait(&mut awaited);
                if outcome == Err(Error::Suspended) && self.waiter.gives_way() {
                    self.wasi.waited = time.waited + start.elapsed();
                }
                outcome?;
                start.elapsed()
            }
        };

        let mut states = awaited.iter();
        let occurred = subscriptions.iter().filter_map(|subscription| subscription.event(elapsed, &mut states));
        let mut written = 0u32;
        for (place, event) in events.step_by(EVENT_SIZE).zip(occurred) {
            self.memory.set(place, &event);
            written += 1;
        }
        self.memory.fill(result, written.to_le_bytes());
        Ok(())
    }
}

impl Subscription {
    fn decode(
        bytes: &[u8],
        version: Version,
        descriptors: &Descriptors,
        time: &mut Time<'_>,
        deterministic: bool,
    ) -> Result<Self> {
        let word = |index: usize| u64::from_le_bytes(bytes.as_chunks().0[index]);
        let (userdata, kind, subject) = (word(0), word(1) as u8, word(2) as u32);
        let condition = match kind {
            // An identifier comes first, which no event reports.
            CLOCK if version == Version::Unstable => time.condition(word(3) as u32, word(4), word(6) as u16),
            CLOCK => time.condition(subject, word(3), word(5) as u16),
            FD_READ => fd_condition(descriptors, Fd(subject), Direction::Read, deterministic),
            FD_WRITE => fd_condition(descriptors, Fd(subject), Direction::Write, deterministic),
            _ => return Err(Error::Invalid),
        };
        Ok(Self { userdata, kind, condition })
    }

    /// The longest that this subscription lets the call take.
    fn patience(&self) -> Option<Duration> {
        match self.condition {
            Ok(Condition::After(time)) => Some(time),
            Ok(Condition::Stream(..)) => None,
            Ok(Condition::Ready(_)) | Err(_) => Some(Duration::ZERO),
        }
    }

    fn stream(&self) -> Option<(&File, Direction)> {
        if let Ok(Condition::Stream(file, direction)) = &self.condition { Some((file, *direction)) } else { None }
    }

    /// The event, if it has occurred. A stream takes its state from `states`, which are in the streams' order.
    fn event(&self, elapsed: Duration, states: &mut std::slice::Iter<'_, Event<'_>>) -> Option<[u8; EVENT_SIZE]> {
        let (errno, bytes, hung_up) = match self.condition {
            Err(error) => (errno(error).into(), 0, false),
            Ok(Condition::After(time)) => (time <= elapsed).then_some((0, 0, false))?,
            Ok(Condition::Ready(bytes)) => (0, bytes, false),
            Ok(Condition::Stream(ref file, direction)) => {
                let state = states.next().filter(|state| state.has_occurred())?;
                (0, transferable(file, direction), matches!(state, Event::HungUp))
            }
        };
        Some(record([self.userdata, errno | u64::from(self.kind) << 16, bytes, hung_up.into()]))
    }
}

fn subscription_size(version: Version) -> usize {
    match version {
        Version::Unstable => 56,
        Version::Preview1 => 48,
    }
}

/// What a subscription to a clock counts from.
struct Time<'a> {
    clocks: &'a mut Clocks,
    /// How long ago the guest made the call, if it has been suspended since.
    waited: Duration,
}

impl Time<'_> {
    fn condition(&mut self, clock: u32, time: u64, flags: u16) -> Result<Condition> {
        let clock = clock_id(clock)?;
        Ok(Condition::After(match (clock, flags) {
            // These clocks stand still while the guest waits.
            (ClockId::ProcessCpuTime | ClockId::ThreadCpuTime, _) => return Err(Error::NotSupported),
            (_, 0) => Duration::from_nanos(time).saturating_sub(self.waited),
            (_, 1) => Duration::from_nanos(time.saturating_sub(self.clocks.now(clock))),
            _ => return Err(Error::Invalid),
        }))
    }
}

fn fd_condition(descriptors: &Descriptors, fd: Fd, direction: Direction, deterministic: bool) -> Result<Condition> {
    let descriptor = descriptors.get(fd)?;
    descriptor.require(Rights::POLL | if direction == Direction::Read { Rights::READ } else { Rights::WRITE })?;
    Ok(match &descriptor.object {
        Object::File(file) if !file.is_stream() => Condition::Ready(transferable(file, direction)),
        Object::File(file) if !deterministic => Condition::Stream(Arc::clone(file), direction),
        // In a deterministic run the transfer that follows does the waiting, where the guest cannot see it.
        _ => Condition::Ready(1),
    })
}

/// The system does not tell how much a write would take, only that it is something.
fn transferable(file: &File, direction: Direction) -> u64 {
    if direction == Direction::Read { file.available() } else { 1 }
}

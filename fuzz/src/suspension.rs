//! Suspends a call at random polls, and moves it between threads.

use std::pin::Pin;
use std::task::{Context, Poll, Waker};

use mimeo::{Store, UpdateDeadline};

/// Threads and collections are slow, so a call gets only so many.
const MOST_MOVES: u32 = 6;
const MOST_COLLECTIONS: u32 = 100;

/// A linear congruential generator.
pub(crate) struct Dice(pub u32);

impl Dice {
    pub fn below(&mut self, sides: u32) -> u32 {
        self.0 = self.0.wrapping_mul(1_664_525).wrapping_add(1_013_904_223);
        (self.0 >> 16) % sides
    }
}

/// Makes the store's calls yield on fuel, if they count it, and call back at every poll, where they may yield or collect.
pub(crate) fn arrange<T>(store: &mut Store<T>, seed: u16) {
    let (mut dice, mut collections) = (Dice(seed.into()), 0);
    if store.get_fuel().is_ok() {
        store.fuel_async_yield_interval(Some(1 + u64::from(dice.below(200)))).expect("fuel is counted");
    }
    store.epoch_deadline_callback(move |mut store| {
        if collections < MOST_COLLECTIONS && dice.below(4) == 0 {
            collections += 1;
            store.gc(None)?;
        }
        Ok(if dice.below(3) == 0 { UpdateDeadline::Yield(0) } else { UpdateDeadline::Continue(0) })
    });
}

/// Polls a future to its end. Each time that its count of waits doubles, it moves to a new thread, which `moves` counts.
pub(crate) fn drive<F: Future<Output: Send> + Send>(mut future: Pin<&mut F>, moves: &mut u32) -> F::Output {
    for round in 0..=MOST_MOVES {
        let polls = if round == MOST_MOVES { u64::MAX } else { 1 << round };
        let mut poll = || future.as_mut().poll(&mut Context::from_waker(Waker::noop()));
        let work = || (0..polls).find_map(|_| if let Poll::Ready(output) = poll() { Some(output) } else { None });
        match std::thread::scope(|scope| scope.spawn(work).join())
            .unwrap_or_else(|panic| std::panic::resume_unwind(panic))
        {
            Some(output) => return output,
            None => *moves += 1,
        }
    }
    unreachable!("the last thread polls until the end")
}

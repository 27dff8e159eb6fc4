//! Stops threads that race, spin and wait on a shared memory, each by the timeout of its own store.
//!
//! A thread notes each step as it begins, and with what it has gained as it ends. So what all have done to a shared
//! word is known, but for the steps that were cut short. One more thread has no timeout, and must not be stopped.

use std::ops::RangeInclusive;
use std::sync::{Arc, Barrier, mpsc};
use std::thread;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use mimeo::{Engine, Instance, MemoryType, Module, SharedMemory, Store, Trap, TypedFunc};
use proptest::collection::vec;
use proptest::prelude::*;

use crate::case::Source;
use crate::observe::PATIENCE;
use crate::{Mode, Rules};

/// How often a team is stopped in each mode. Its stores and its memory go on from one run to the next.
const RUNS: u64 = 3;
const MOST_PAGES: u32 = 300;

// The places that `threads.wat` names.
const NARROW: usize = 0;
const WIDE: usize = 8;
const LOCK: usize = 16;
const GUARDED: [usize; 2] = [20, 24];
const BELL: usize = 32;
const RELEASE: usize = 40;
/// All words and notes lie below this.
const NOTES_END: usize = 4096;

/// What a step counts towards.
#[derive(Clone, Copy, Debug)]
enum Account {
    Narrow,
    Wide,
    Guarded,
    Woken,
    Notified,
    Pages,
    Nothing,
}

impl Account {
    const ALL: [Self; 7] =
        [Self::Narrow, Self::Wide, Self::Guarded, Self::Woken, Self::Notified, Self::Pages, Self::Nothing];

    /// Where a thread notes the steps that it has begun, those that it has ended, and its gains.
    fn notes(self, thread: usize) -> [usize; 3] {
        [0, 4, 8].map(|offset| 256 * (thread + 1) + 16 * self as usize + offset)
    }
}

/// An expression that gives its gain: 0 or 1.
type Step = (Account, &'static str);

/// These end whatever other threads do.
const FREE_STEPS: [Step; 9] = [
    (Account::Narrow, "(drop (i32.atomic.rmw.add (i32.const 0) (i32.const 1))) (i32.const 1)"),
    (Account::Narrow, "(call $add_by_exchange)"),
    (Account::Wide, "(drop (i64.atomic.rmw.sub (i32.const 8) (i64.const -1))) (i32.const 1)"),
    (Account::Notified, "(memory.atomic.notify (i32.const 32) (i32.const 1))"),
    (Account::Woken, "(i32.eqz (memory.atomic.wait32 (i32.const 32) (i32.const 0) (i64.const 20000)))"),
    (Account::Pages, "(i32.ne (memory.grow (i32.const 1)) (i32.const -1))"),
    (Account::Nothing, "(call $spin (i32.const 3000))"),
    (Account::Nothing, "(call $fill_the_end (i32.const 200))"),
    (Account::Nothing, "(call $fill_the_end (i32.const 5000))"),
];

/// These last for ever if no thread rings the bell, or if one is stopped while it holds the lock.
const BLOCKING_STEPS: [Step; 4] = [
    (Account::Guarded, "(call $add_under_lock (i32.const 0))"),
    (Account::Guarded, "(call $add_under_lock (i32.const 1))"),
    (Account::Woken, "(i32.eqz (memory.atomic.wait32 (i32.const 32) (i32.const 0) (i64.const -1)))"),
    (Account::Woken, "(i32.eqz (memory.atomic.wait64 (i32.const 32) (i64.const 0) (i64.const -1)))"),
];

/// The steps that each thread repeats.
#[derive(Clone, Debug)]
pub struct Team {
    /// The thread without a timeout.
    bystander: Vec<Step>,
    /// The others, each with its timeout in microseconds.
    racers: Vec<(Vec<Step>, u64)>,
}

/// What a run has reached.
#[derive(Clone, Copy, Debug)]
pub struct Run {
    /// Whether two threads that were stopped had both ended a step.
    pub raced: bool,
    /// Whether a thread was stopped in a wait for the bell.
    pub stopped_a_waiter: bool,
    /// Whether a thread was stopped in a step that never waits.
    pub stopped_a_runner: bool,
}

impl Team {
    /// Two or three threads with timeouts, and the bystander.
    pub fn strategy() -> impl Strategy<Value = Self> {
        let free = || proptest::sample::select(&FREE_STEPS[..]);
        let step = prop_oneof![2 => free(), 1 => proptest::sample::select(&BLOCKING_STEPS[..])];
        (vec(free(), 1..5), vec((vec(step, 1..7), 100..1500u64), 2..4))
            .prop_map(|(bystander, racers)| Self { bystander, racers })
    }

    /// The bystander is thread 0.
    fn threads(&self) -> impl Iterator<Item = &Vec<Step>> {
        [&self.bystander].into_iter().chain(self.racers.iter().map(|(steps, _)| steps))
    }

    fn module(&self) -> String {
        let function = |(thread, steps): (usize, &Vec<Step>)| {
            let noted = |&(account, text): &Step| {
                let [begun, ended, gained] = account.notes(thread).map(|at| format!("(call $add (i32.const {at})"));
                format!("\n    {begun} (i32.const 1)) {gained} {text}) {ended} (i32.const 1))")
            };
            let round: String = steps.iter().map(noted).collect();
            let again = format!("(br_if 0 (i32.eqz (i32.atomic.load (i32.const {RELEASE}))))");
            format!("\n  (func (export \"{thread}\") (loop{round}\n    {again}))")
        };
        let threads: String = self.threads().enumerate().map(function).collect();
        include_str!("threads.wat").replace("MOST_PAGES", &MOST_PAGES.to_string()).replace("THREADS", &threads)
    }
}

/// Stops the team on every tier.
pub fn check(team: &Team) -> Result<Vec<Run>> {
    let (source, mut runs) = (Source::from_text(team.module()), Vec::new());
    for mode in super::modes() {
        runs.extend(stop_team(team, &source, mode).with_context(|| format!("{}\nin the mode {mode}", source.text()))?);
    }
    Ok(runs)
}

type Member = (Store<()>, TypedFunc<(), ()>);

fn stop_team(team: &Team, source: &Source, mode: Mode) -> Result<Vec<Run>> {
    let _low_address = mode.claim_low_address();
    let engine = Engine::new(&mode.config(Rules::default()))?;
    let module = Module::from_binary(&engine, &source.binary)?;
    let memory = SharedMemory::new(&engine, MemoryType::shared(1, MOST_PAGES))?;
    let member = |thread: usize| {
        let mut store = Store::new(&engine, ());
        let instance = Instance::new(&mut store, &module, &[memory.clone().into()])?;
        instance.get_typed_func(&mut store, &thread.to_string()).map(|func| (store, func))
    };
    let mut members = (0..=team.racers.len()).map(member).collect::<Result<Vec<Member>>>()?;
    let run = |index: u64| {
        memory.write(0, &[0; NOTES_END])?;
        let pages = memory.size();
        // The first run is also stopped in the compilers, and the later ones get further.
        let timeouts = team.racers.iter().map(|(_, micros)| Duration::from_micros(micros * (1 + index)));
        race(&mut members, timeouts, &memory)?;
        audit(&memory, members.len(), memory.size() - pages)
    };
    (0..RUNS).map(run).collect()
}

/// Starts all threads at once, and releases the bystander when the others have been stopped.
fn race(members: &mut Vec<Member>, timeouts: impl Iterator<Item = Duration>, memory: &SharedMemory) -> Result<()> {
    let start = Arc::new(Barrier::new(members.len()));
    // The threads are not joined, so that one which cannot be stopped fails the test and does not hang it.
    let spawn = |((mut store, func), timeout): (Member, Option<Duration>)| {
        let (start, (sender, receiver)) = (start.clone(), mpsc::channel());
        thread::spawn(move || {
            start.wait();
            let outcome = timeout.map_or(Ok(()), |it| store.set_timeout(it)).and_then(|()| func.call(&mut store, ()));
            store.clear_timeout();
            _ = sender.send(((store, func), outcome));
        });
        receiver
    };
    let threads: Vec<_> = members.drain(..).zip([None].into_iter().chain(timeouts.map(Some))).map(spawn).collect();
    let racers: Vec<_> = threads[1..].iter().map(|thread| thread.recv_timeout(PATIENCE)).collect();
    memory.write(RELEASE, &[1])?;

    let (bystander, outcome) = threads[0].recv_timeout(PATIENCE).context("the bystander has not ended")?;
    outcome.context("the bystander has failed")?;
    members.push(bystander);
    for racer in racers {
        let (member, outcome) = racer.context("a timeout has not stopped its thread")?;
        let error = outcome.err().context("an endless loop has ended")?;
        ensure!(error.downcast_ref() == Some(&Trap::Interrupt), error);
        members.push(member);
    }
    Ok(())
}

/// Holds the shared words to the notes of the threads.
fn audit(memory: &SharedMemory, threads: usize, pages_added: u64) -> Result<Run> {
    let mut bytes = [0; NOTES_END];
    memory.read(0, &mut bytes)?;
    let word = |at: usize| i64::from(u32::from_le_bytes(std::array::from_fn(|index| bytes[at + index])));
    let notes = |account: Account, thread| account.notes(thread).map(word);
    let cut_short = |account, thread| {
        let [begun, ended, _] = notes(account, thread);
        begun - ended
    };
    for thread in 0..threads {
        let counts = Account::ALL.map(|account| cut_short(account, thread));
        let is_in_order = counts.iter().all(|&count| count >= 0) && counts.iter().sum::<i64>() <= (thread > 0).into();
        ensure!(is_in_order, "thread {thread} has begun these steps and not ended them: {counts:?}");
    }

    let possible = |account| -> RangeInclusive<i64> {
        let gained: i64 = (0..threads).map(|thread| notes(account, thread)[2]).sum();
        gained..=gained + (0..threads).map(|thread| cut_short(account, thread)).sum::<i64>()
    };
    let [first, second] = GUARDED.map(word);
    let totals = [
        (Account::Narrow, word(NARROW)),
        (Account::Wide, word(WIDE) | word(WIDE + 4) << 32),
        (Account::Guarded, first),
        (Account::Guarded, second),
        (Account::Pages, pages_added.cast_signed()),
    ];
    for (account, total) in totals {
        ensure!(possible(account).contains(&total), "{account:?} is {total}, not in {:?}", possible(account));
    }
    ensure!(
        (0..=word(LOCK)).contains(&(first - second)),
        "the lock is {}, and guards {first} and {second}",
        word(LOCK)
    );
    let (woken, notified) = (possible(Account::Woken), possible(Account::Notified));
    ensure!(
        woken.start() <= notified.end() && notified.start() <= woken.end(),
        "{notified:?} notified, {woken:?} woken"
    );
    for address in [LOCK, BELL] {
        ensure!(memory.atomic_notify(address as u64, u32::MAX)? == 0, "a stopped thread still waits at {address}");
    }

    let has_worked = |&thread: &usize| Account::ALL.iter().any(|&account| notes(account, thread)[1] > 0);
    let was_stopped_in = |account| (1..threads).any(|thread| cut_short(account, thread) > 0);
    Ok(Run {
        raced: (1..threads).filter(has_worked).count() >= 2,
        stopped_a_waiter: was_stopped_in(Account::Woken),
        stopped_a_runner: [Account::Narrow, Account::Wide, Account::Nothing].into_iter().any(was_stopped_in),
    })
}

//! The choices that a program is made from, and how they shrink.
//!
//! Any bytes give a valid program, and zero is always the simplest choice. Each statement reads a tape of its own, so
//! cutting one leaves the others as they were.

use proptest::prelude::*;
use proptest::strategy::{NewTree, ValueTree};
use proptest::test_runner::TestRunner;

/// The most functions in a program.
pub const FUNCTIONS: usize = 5;
const STATEMENTS: usize = 7;
/// The bytes of a tape.
const TAPE: usize = 96;

/// Gives choices, and zeros once it has run out.
pub struct Tape<'a>(pub &'a [u8]);

impl Tape<'_> {
    pub fn byte(&mut self) -> u8 {
        self.0.split_off_first().copied().unwrap_or(0)
    }

    pub fn below(&mut self, count: usize) -> usize {
        let choice = if count > 256 { self.seed().into() } else { usize::from(self.byte()) };
        choice % count
    }

    pub fn one_in(&mut self, count: usize) -> bool {
        self.below(count) == count - 1
    }

    pub fn pick<T: Clone>(&mut self, options: &[T]) -> T {
        options[self.below(options.len())].clone()
    }

    pub fn seed(&mut self) -> u16 {
        u16::from_le_bytes([self.byte(), self.byte()])
    }
}

/// A program's choices.
#[derive(Clone, Default, PartialEq)]
pub struct Genome {
    /// The first group has the module's settings. Each other is a function: its signature, its ending, its statements.
    pub(super) groups: Vec<Vec<Vec<u8>>>,
}

impl std::fmt::Debug for Genome {
    fn fmt(&self, out: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(out, "a program of {} functions", self.groups.len() - 1)
    }
}

impl Genome {
    /// Deals a fuzzer's input out to the tapes, so that a change to one byte changes one statement.
    pub fn from_bytes(bytes: &[u8]) -> Self {
        let (settings, code) = bytes.split_at(bytes.len().min(TAPE / 2));
        let functions = code.chunks(TAPE * STATEMENTS).take(FUNCTIONS);
        let functions = functions.map(|function| function.chunks(TAPE).map(<[u8]>::to_vec).collect());
        Self { groups: [vec![settings.to_vec()]].into_iter().chain(functions).collect() }
    }

    /// Random genomes.
    pub fn strategy() -> impl Strategy<Value = Self> {
        Genomes
    }

    /// The smaller genome with this number. The numbers go from the boldest cuts to the finest.
    fn reduction(&self, number: usize) -> Option<Self> {
        let mut smaller = self.clone();
        match self.cuts().nth(number)? {
            Cut::Function(group) => drop(smaller.groups.remove(group)),
            Cut::Truncate(group, tape, len) => smaller.groups[group][tape].truncate(len),
            Cut::Remove(group, tape, range) => drop(smaller.groups[group][tape].drain(range)),
            Cut::Zero(group, tape, at) => smaller.groups[group][tape][at] = 0,
        }
        Some(smaller)
    }

    fn cuts(&self) -> impl Iterator<Item = Cut> {
        let tapes = || {
            let groups = self.groups.iter().enumerate();
            groups.flat_map(|(group, tapes)| tapes.iter().enumerate().map(move |(tape, bytes)| (group, tape, bytes)))
        };
        let truncations = [0, 2, 4, 6, 7].into_iter().flat_map(move |eighths| {
            let used = tapes().filter(|(.., bytes)| !bytes.is_empty());
            used.map(move |(group, tape, bytes)| Cut::Truncate(group, tape, bytes.len() * eighths / 8))
        });
        let removals = [16, 7, 3, 2, 1].into_iter().flat_map(move |len| {
            tapes().flat_map(move |(group, tape, bytes)| {
                let starts = (0..(bytes.len() + 1).saturating_sub(len)).step_by(len.div_ceil(4));
                starts.map(move |start| Cut::Remove(group, tape, start..start + len))
            })
        });
        let zeros = tapes().flat_map(|(group, tape, bytes)| {
            (0..bytes.len()).filter(|&at| bytes[at] != 0).map(move |at| Cut::Zero(group, tape, at))
        });
        (1..self.groups.len()).map(Cut::Function).chain(truncations).chain(zeros).chain(removals)
    }
}

/// A way to make a genome smaller, with the group and the tape that it applies to.
enum Cut {
    Function(usize),
    Truncate(usize, usize, usize),
    Remove(usize, usize, std::ops::Range<usize>),
    Zero(usize, usize, usize),
}

#[derive(Debug)]
struct Genomes;

impl Strategy for Genomes {
    type Tree = Shrinker;
    type Value = Genome;

    fn new_tree(&self, runner: &mut TestRunner) -> NewTree<Self> {
        let mut random = || -> Vec<u8> { (0..TAPE).map(|_| runner.rng().random()).collect() };
        let sizes = random();
        let mut groups = vec![vec![random()]];
        for statements in &sizes[1..][..1 + usize::from(sizes[0]) % FUNCTIONS] {
            groups.push((0..3 + usize::from(*statements) % STATEMENTS).map(|_| random()).collect());
        }
        Ok(Shrinker { failing: Genome { groups }, candidate: None, next: 0, progressed: false })
    }
}

/// Tries each cut in turn, and starts over until none keeps the failure.
struct Shrinker {
    failing: Genome,
    candidate: Option<Genome>,
    /// The number of the cut that made the candidate.
    next: usize,
    progressed: bool,
}

impl Shrinker {
    fn propose(&mut self) -> bool {
        self.candidate = self.failing.reduction(self.next);
        if self.candidate.is_none() && std::mem::take(&mut self.progressed) {
            self.next = 0;
            self.candidate = self.failing.reduction(0);
        }
        self.candidate.is_some()
    }
}

impl ValueTree for Shrinker {
    type Value = Genome;

    fn current(&self) -> Genome {
        self.candidate.as_ref().unwrap_or(&self.failing).clone()
    }

    fn simplify(&mut self) -> bool {
        if let Some(smaller) = self.candidate.take() {
            (self.failing, self.progressed) = (smaller, true);
        }
        self.propose()
    }

    fn complicate(&mut self) -> bool {
        self.next += 1;
        self.propose()
    }
}

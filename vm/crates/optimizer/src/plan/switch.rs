//! Chooses the comparisons that come before a `br_table`'s jump, or in its place.
//!
//! A comparison is cheaper than a jump through a table, and is easier to predict. Compilers make a table of every `switch`.

use super::FEWEST_SAMPLES;

/// With no more different targets than this, comparisons replace the table.
const MOST_COMPARED: usize = 3;
/// The percentage of the remaining jumps that an arm needs to be tested ahead of the table.
const LIKELY_ARM: u64 = 50;
const MOST_TESTS: usize = 4;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Test {
    /// The index is one of `len` from `first` on.
    Within {
        first: u32,
        len: u32,
    },
    AtLeast(u32),
    /// The index is below 64, which an earlier test has shown, and its bit is set here.
    Among(u64),
}

/// A branch to one of the table's different targets, with how often it is taken and passed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Step {
    pub test: Test,
    pub arm: usize,
    pub taken: u32,
    pub passed: u32,
}

pub struct Switch {
    pub steps: Vec<Step>,
    /// Whether each arm can still be reached after them.
    pub is_left: Vec<bool>,
}

impl Switch {
    /// `entries` has the arm of each index and then the default's, and `counts` how often each arm has been taken.
    pub fn plan(entries: &[usize], counts: &[u32]) -> Self {
        let (&default, entries) = entries.split_last().expect("a table has a default");
        let mut by_count: Vec<_> = (0..counts.len()).filter(|&arm| arm != default).collect();
        by_count.sort_by_key(|&arm| std::cmp::Reverse(counts[arm]));
        let mut left: u64 = counts.iter().copied().map(u64::from).sum();
        let (is_counted, mut is_bounded) = (left >= FEWEST_SAMPLES.into(), false);

        let mut switch = Self { steps: Vec::new(), is_left: vec![true; counts.len()] };
        for (place, arm) in by_count.into_iter().enumerate().take(MOST_TESTS) {
            let is_likely = is_counted && counts[arm] > 0 && u64::from(counts[arm]) * 100 >= left * LIKELY_ARM;
            let Some(test) = test_for(entries, arm).filter(|_| is_likely || counts.len() - place <= MOST_COMPARED)
            else {
                break;
            };
            let mut add = |test, arm, taken: u32| {
                left -= u64::from(taken);
                let passed = u32::try_from(left).unwrap_or(u32::MAX);
                let [taken, passed] = if is_counted { [taken, passed] } else { [0; 2] };
                switch.steps.push(Step { test, arm, taken, passed });
            };
            if matches!(test, Test::Among(_)) && !std::mem::replace(&mut is_bounded, true) {
                add(Test::AtLeast(entries.len() as u32), default, counts[default] / 2);
            }
            add(test, arm, counts[arm]);
            switch.is_left[arm] = false;
        }
        switch
    }

    /// For a dispatch loop's table that shortcuts bypass. What is left of its work is mostly to start, in state 0.
    pub fn mostly_first(entries: &[usize], arms: usize) -> Self {
        let step = Step { test: Test::Within { first: 0, len: 1 }, arm: entries[0], taken: FEWEST_SAMPLES, passed: 1 };
        Self { steps: vec![step], is_left: vec![true; arms] }
    }
}

/// The one test that finds all indices of an arm.
fn test_for(entries: &[usize], arm: usize) -> Option<Test> {
    let indices = || (0..).zip(entries).filter(|&(_, &entry)| entry == arm).map(|(index, _): (u32, _)| index);
    let (first, len) = (indices().next()?, indices().count() as u32);
    match indices().last()? + 1 - first == len {
        true => Some(Test::Within { first, len }),
        false => (entries.len() <= 64).then(|| Test::Among(indices().fold(0, |bits, index| bits | 1 << index))),
    }
}

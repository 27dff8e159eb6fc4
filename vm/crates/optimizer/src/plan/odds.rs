//! Which way the branches of a body go, and how often its calls are made.

use mimeo_code::Counts;
use mimeo_module::ModuleOffset;

/// A branch that has been reached less often than this may go any way later.
pub const FEWEST_SAMPLES: u32 = 24;
/// A way that is taken less than once in so many times is laid out of line.
const RARE: u64 = 8;

/// One way out of a branch.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Way {
    /// Means something only beside the other ways of the branch.
    pub count: u32,
    pub is_rare: bool,
}

/// The two ways out of a conditional branch.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Split {
    /// To the next instruction.
    pub on: Way,
    pub away: Way,
}

impl Split {
    pub fn hinted(goes_on: bool) -> Self {
        let way = |is_likely: bool| Way { count: if is_likely { FEWEST_SAMPLES } else { 1 }, is_rare: !is_likely };
        Self { on: way(goes_on), away: way(!goes_on) }
    }
}

#[derive(Default)]
pub struct Odds {
    counts: Counts,
    total: u64,
}

fn is_rare(count: u32, among: u32) -> bool {
    u64::from(count) * RARE < u64::from(among)
}

impl Odds {
    pub fn new(counts: Counts) -> Self {
        Self { total: counts.total(), counts }
    }

    /// The ways of the branch at `at`, if it has been seen enough. `repeats` is the loop that it leads back to.
    pub fn split(&self, at: ModuleOffset, repeats: Option<ModuleOffset>) -> Option<Split> {
        let (reached, on) = (self.counts.before(at).filter(|&count| count >= FEWEST_SAMPLES)?, self.counts.after(at)?);
        let away = reached.saturating_sub(on);
        // What follows a loop is as frequent as what precedes it.
        let usual =
            repeats.and_then(|header| self.counts.before(header)).map_or(reached, |entries| entries.min(reached));
        Some(Split {
            on: Way { count: on, is_rare: is_rare(on, usual) },
            away: Way { count: away, is_rare: is_rare(away, reached) },
        })
    }

    /// How often the `br_table` at `at` has gone to the one of its different targets that it names in this place.
    pub fn arm(&self, at: ModuleOffset, place: usize) -> u32 {
        self.counts.after(ModuleOffset(at.0 + 1 + place as u32)).unwrap_or(0)
    }

    /// Whether much of what enters the construct that opens at `start` is known to reach its `end`.
    pub fn mostly_arrives(&self, start: ModuleOffset, end: ModuleOffset) -> bool {
        let counts = self.counts.before(start).zip(self.counts.after(end));
        counts.is_some_and(|(entered, arrived)| arrived > 0 && !is_rare(arrived, entered))
    }

    /// How often the instruction at `at` has been reached, if that is known.
    pub fn reached(&self, at: ModuleOffset) -> Option<u32> {
        self.counts.before(at).filter(|_| self.total > 0)
    }

    /// The counted calls of the function.
    pub fn entries(&self) -> u32 {
        self.counts.0.first().map_or(0, |&(_, count)| count)
    }

    /// The sum of all counts, which stands for the time that the function has taken.
    pub fn total(&self) -> u64 {
        self.total
    }
}

//! Chooses which frames of a deep stack to show.

/// The longest cycle of calls that is recognized.
const MAX_PERIOD: usize = 64;
/// Folding fewer frames than this would hide more than it saves.
const MIN_FOLDED: usize = 8;
/// How many rows are kept at each end of a stack that is still long once its cycles are folded.
const INNERMOST_ROWS: usize = 80;
const OUTERMOST_ROWS: usize = 20;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Row {
    /// The frame with this index.
    Frame(usize),
    /// The last `period` frames come again, `times` times over.
    Repeat { period: usize, times: usize },
    /// This many frames are left out.
    Gap(usize),
}

impl Row {
    fn frame_count(&self) -> usize {
        match *self {
            Self::Frame(_) => 1,
            Self::Repeat { period, times } => period * times,
            Self::Gap(count) => count,
        }
    }
}

pub(super) fn fold<Site: PartialEq>(frames: &[Site]) -> Vec<Row> {
    let mut rows = Vec::new();
    let mut at = 0;
    while at < frames.len() {
        let (period, times) = cycle(&frames[at..]).unwrap_or((1, 0));
        rows.extend((at..at + period).map(Row::Frame));
        rows.extend((times > 0).then_some(Row::Repeat { period, times }));
        at += period * (times + 1);
    }
    if rows.len() > INNERMOST_ROWS + OUTERMOST_ROWS + MIN_FOLDED {
        // A repeat is not shown without the frames that it refers to.
        let cut = rows.len() - OUTERMOST_ROWS;
        let is_orphan = |&row: &usize| matches!(rows[row], Row::Repeat { period, .. } if row - period < cut);
        let resume = (cut..rows.len()).rfind(is_orphan).map_or(cut, |row| row + 1);
        let hidden = rows[INNERMOST_ROWS..resume].iter().map(Row::frame_count).sum();
        rows.splice(INNERMOST_ROWS..resume, [Row::Gap(hidden)]);
    }
    rows
}

/// The shortest cycle at the start of `frames` that is worth folding, and how often it comes again.
fn cycle<Site: PartialEq>(frames: &[Site]) -> Option<(usize, usize)> {
    (1..=MAX_PERIOD.min(frames.len() / 2)).find_map(|period| {
        let times = frames[period..].chunks_exact(period).take_while(|chunk| *chunk == &frames[..period]).count();
        (period * times >= MIN_FOLDED).then_some((period, times))
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn mutual_recursion_is_shown_once() {
        let frames = format!("x{}m", "ab".repeat(1000));
        let repeat = Row::Repeat { period: 2, times: 999 };
        assert_eq!(fold(frames.as_bytes()), [Row::Frame(0), Row::Frame(1), Row::Frame(2), repeat, Row::Frame(2001)]);
    }

    #[test]
    fn shallow_recursion_is_shown_whole() {
        assert_eq!(fold(b"aaab"), [0, 1, 2, 3].map(Row::Frame));
    }

    #[test]
    fn a_stack_without_cycles_keeps_both_ends() {
        let rows = fold(&(0..1000).collect::<Vec<_>>());
        assert_eq!(rows[79..82], [Row::Frame(79), Row::Gap(900), Row::Frame(980)]);
        assert_eq!(rows.last(), Some(&Row::Frame(999)));
    }
}

//! Generates a round of writes to every kind of place, which a guest repeats until it is stopped.
//!
//! Each write stores its own number, counted from 1 over all rounds. So the highest number to be seen tells how far the
//! guest got, and with that what every other place must hold.

use std::fmt::Write;

/// One way to write. `N` stands for the write's number.
struct Writer {
    text: &'static str,
    /// The results of `read` that it sets, all in one step.
    cells: &'static [usize],
}

const fn writer(cells: &'static [usize], text: &'static str) -> Writer {
    Writer { text, cells }
}

const WRITERS: [Writer; 22] = [
    writer(&[0], "(global.set $small N)"),
    writer(&[0], "(call $set_small N)"),
    writer(&[1], "(global.set $vector (i32x4.splat N))"),
    writer(&[2], "(global.set $boxed (struct.new $box N))"),
    writer(&[3], "(i32.store (i32.const 64) N)"),
    writer(&[4], "(i32.store offset=128 (local.get $zero) N)"),
    writer(&[4], "(call $store (local.get $zero) N)"),
    writer(&[5], "(v128.store offset=256 (local.get $zero) (i32x4.splat N))"),
    writer(&[6], "(i32.store $wide (i64.const 8) N)"),
    writer(&[7], "(table.set $table (i32.const 1) (ref.i31 N))"),
    writer(&[8, 9], "(global.set $pair (local.tee $pair (struct.new $pair N (struct.new $box N))))"),
    // A lost write shows only beside a later one to another kind of place, with nothing between them that can trap.
    writer(&[8], "(struct.set $pair 0 (local.get $pair) N)"),
    writer(&[0], "(global.set $small N)"),
    writer(&[8], "(struct.set $pair 0 (local.get $pair) N)"),
    writer(&[0], "(global.set $small N)"),
    writer(&[9], "(struct.set $pair 1 (local.get $pair) (ref.i31 N))"),
    writer(&[9], "(struct.set $pair 1 (local.get $pair) (struct.new $box N))"),
    writer(&[10, 11], "(global.set $row (local.tee $row (array.new_fixed $row 2 (ref.i31 N) (ref.i31 N))))"),
    writer(
        &[10, 11],
        "(global.set $row (local.tee $row (array.new $row (ref.i31 N) (i32.add (local.get $zero) (i32.const 2)))))",
    ),
    writer(&[10], "(array.set $row (local.get $row) (i32.const 0) (struct.new $box N))"),
    writer(&[11], "(array.set $row (local.get $row) (i32.const 1) (ref.i31 N))"),
    writer(&[11], "(array.fill $row (local.get $row) (i32.const 1) (ref.i31 N) (i32.const 1))"),
];
const CELLS: usize = 12;

/// What may lie between two writes. None of it writes, and the loops are where most signals land.
const INTERLUDES: [&str; 5] = [
    "(local.set $left (i32.const 40)) (loop (br_if 0 (local.tee $left (i32.sub (local.get $left) (i32.const 1)))))",
    "(call $spin (i32.const 40))",
    "(if (local.get $zero) (then (local.set $left (i32.const 1))))",
    "(block (br_if 0 (i32.eqz (local.get $zero))) (call $spin (local.get $zero)))",
    "",
];

/// A round of writes.
pub struct Writes {
    /// Each writer, with the interlude after it.
    steps: Vec<(&'static Writer, &'static str)>,
    /// Whether each round calls the next, until the stack overflows.
    pub recurses: bool,
}

impl Writes {
    pub fn new(choices: &[u8]) -> Self {
        let (settings, steps) = choices.split_at(choices.len().min(2));
        let setting = |index: usize| usize::from(settings.get(index).copied().unwrap_or(0));
        // A few neighbouring writers at a time, so that the same places are written again and again.
        let step = |&choice: &u8| {
            let (writer, interlude) = (usize::from(choice) % 7, usize::from(choice) / 7);
            (&WRITERS[(setting(0) + writer) % WRITERS.len()], INTERLUDES[interlude % INTERLUDES.len()])
        };
        Self { steps: steps.iter().chain(&[0]).map(step).collect(), recurses: setting(1) % 4 == 3 }
    }

    /// After this many rounds, a write's number would no longer fit an `i31`.
    pub fn most_rounds(&self) -> u32 {
        (1 << 30) / self.steps.len() as u32
    }

    /// What `read` gives when the write with this number was the last.
    pub fn state_after(&self, last: u32) -> Vec<u32> {
        let mut state = vec![0; CELLS];
        for number in last.saturating_sub(self.steps.len() as u32) + 1..=last {
            let (writer, _) = self.steps[(number as usize - 1) % self.steps.len()];
            writer.cells.iter().for_each(|&cell| state[cell] = number);
        }
        state
    }

    pub fn module(&self) -> String {
        let mut round = String::new();
        for (number, (writer, interlude)) in (1..).zip(&self.steps) {
            let number = format!("(i32.add (local.get $done) (i32.const {number}))");
            _ = write!(round, "\n      {} {interlude}", writer.text.replace('N', &number));
        }
        let again = match self.recurses {
            true => {
                "(if (local.get $rounds) (then (call $rounds (local.get $zero) (local.get $done) (local.get $rounds))))"
            }
            false => "(br_if $round (local.get $rounds))",
        };
        // Values that wait for the round to end are spilled in the middle of it, which is where a stack overflows.
        let waiting = if self.recurses { 24 } else { 0 };
        let loads: String = (0..waiting).map(|index| format!("(global.get $ballast{index})")).collect();
        let stores: String = (0..waiting).rev().map(|index| format!("(global.set $ballast{index})")).collect();
        let ballast: String =
            (0..waiting).map(|index| format!("(global $ballast{index} (mut v128) (v128.const i64x2 0 0))")).collect();
        include_str!("writes.wat")
            .replace("BALLAST", &ballast)
            .replace("ROUND", &format!("{loads}{round}"))
            .replace("WRITES", &self.steps.len().to_string())
            .replace("AGAIN", &format!("{again} {stores}"))
    }
}

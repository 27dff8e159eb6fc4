//! A quick look at a body before it is compiled: how much each local is used, and what each loop holds.
//!
//! Branching on each opcode would cost as much as compiling it, so a state machine takes one byte at a time with no
//! branch, and stops only at loops and at rare instructions.

use mimeo_module::ModuleOffset;
use mimeo_module::effects::{FLOW_BY_BYTE, Flow};
use mimeo_module::opcode::*;

use super::reader::Reader;

/// Uses are counted for locals below this index, which is what one byte holds.
pub const COUNTED_LOCALS: usize = 128;

/// What a use counts for at each depth of loops.
const WEIGHTS: [u32; 5] = [1, 6, 24, 96, 256];

/// What the next byte is. The number of each state is the position of its successor in a row of [`TRANSITIONS`].
mod state {
    pub const OPCODE: u64 = 0;
    /// An opcode, just after an `end`.
    pub const CLOSED: u64 = 6;
    /// Part of an instruction's last number.
    pub const NUMBER: u64 = 12;
    pub const CALLEE: u64 = 18;
    pub const LOCAL: u64 = 24;
    pub const ALIGNMENT: u64 = 30;
    pub const BLOCK_TYPE: u64 = 36;
    /// The last byte began an instruction that the machine cannot follow.
    pub const RARE_OPCODE: u64 = 42;
    /// The last two bytes did.
    pub const RARE_ALIGNMENT: u64 = 48;
}

/// For each byte, the state that follows each state.
static TRANSITIONS: [u64; 256] = {
    let mut rows = [0; 256];
    let mut index = 0;
    while index < rows.len() {
        let byte = index as u8;
        let instruction = match byte {
            UNREACHABLE | NOP | ELSE | RETURN | DROP | SELECT | I32_EQZ..=LAST_VALUE => state::OPCODE,
            BR | BR_IF | RETURN_CALL | GLOBAL_GET | GLOBAL_SET | I32_CONST | I64_CONST => state::NUMBER,
            END => state::CLOSED,
            CALL | CALL_REF => state::CALLEE,
            LOCAL_GET | LOCAL_SET | LOCAL_TEE => state::LOCAL,
            FIRST_LOAD..=LAST_STORE => state::ALIGNMENT,
            BLOCK | IF => state::BLOCK_TYPE,
            _ => state::RARE_OPCODE,
        };
        assert!(agrees(instruction, FLOW_BY_BYTE[index]));
        let number = if byte < 0x80 { state::OPCODE } else { state::NUMBER };
        let alignment = if byte < HAS_MEMORY_INDEX { state::NUMBER } else { state::RARE_ALIGNMENT };
        // A heap type follows the bytes for `ref null` and `ref`.
        let block_type = if matches!(byte, 0x63 | 0x64) { state::NUMBER } else { number };
        rows[index] = instruction << state::OPCODE
            | instruction << state::CLOSED
            | number << state::NUMBER
            | number << state::CALLEE
            | number << state::LOCAL
            | alignment << state::ALIGNMENT
            | block_type << state::BLOCK_TYPE;
        index += 1;
    }
    rows
};

/// Whether the state after an opcode counts it as the table of effects has it.
const fn agrees(state: u64, flow: Flow) -> bool {
    match flow {
        _ if state == state::RARE_OPCODE => true,
        Flow::Opens => state == state::BLOCK_TYPE,
        Flow::Closes => state == state::CLOSED,
        Flow::Calls => state == state::CALLEE,
        _ => !matches!(state, state::BLOCK_TYPE | state::CLOSED | state::CALLEE),
    }
}

/// A tally holds the depth of blocks in its upper half, and the number of calls in its lower.
const DEEPER: i64 = 1 << 32;
/// Takes the tally below the depth of any loop, so that one test finds both reasons to stop.
const STOP: i64 = -1 << 62;

/// What entering each state adds to the tally.
static TALLIES: [i64; 64] = {
    let mut tallies = [0; 64];
    tallies[state::CLOSED as usize] = -DEEPER;
    tallies[state::BLOCK_TYPE as usize] = DEEPER;
    tallies[state::CALLEE as usize] = 1;
    tallies[state::RARE_OPCODE as usize] = STOP;
    tallies[state::RARE_ALIGNMENT as usize] = STOP;
    tallies
};

#[derive(Clone, Copy)]
pub struct Loop {
    /// The offset of its opcode.
    pub start: ModuleOffset,
    pub size: u32,
    pub has_calls: bool,
    pub has_loops: bool,
}

/// The findings for one function.
pub struct Survey {
    /// By index, weighted by the depth of loops. Entries past the function's counted locals mean nothing.
    pub uses: Box<[u32; 256]>,
    has_calls: bool,
    /// Whether there is any `try` or `try_table`.
    pub has_handlers: bool,
    /// In the order of their starts.
    pub loops: Vec<Loop>,
    /// Each loop that has not ended, with the tally just inside it.
    open: Vec<(usize, i64)>,
}

impl Default for Survey {
    fn default() -> Self {
        Self { uses: Box::new([0; 256]), has_calls: false, has_handlers: false, loops: Vec::new(), open: Vec::new() }
    }
}

impl Survey {
    /// Whether the function calls only the runtime and helpers, and catches nothing.
    pub fn is_leaf(&self) -> bool {
        !self.has_calls && !self.has_handlers
    }

    /// Scans the body of a function or of a block, which stops at `end`.
    pub fn scan(&mut self, mut reader: Reader, end: ModuleOffset, locals: usize) {
        self.uses[..locals.min(COUNTED_LOCALS)].fill(0);
        self.has_handlers = false;
        self.loops.clear();
        let mut tally = DEEPER;
        while tally >= DEEPER {
            let floor = self.open.last().map_or(DEEPER, |&(_, inside)| inside & -DEEPER);
            let weight = WEIGHTS[self.open.len().min(WEIGHTS.len() - 1)];
            let (taken, state) = run(reader.until(end), &mut self.uses, weight, &mut tally, floor);
            reader.advance(taken);
            if state == state::CLOSED {
                if let Some((index, inside)) = self.open.pop() {
                    let has_loops = index + 1 < self.loops.len();
                    let ended = &mut self.loops[index];
                    ended.has_loops = has_loops;
                    ended.size = reader.offset().0 - ended.start.0;
                    ended.has_calls = tally as u32 != inside as u32;
                }
                continue;
            }
            reader.step_back();
            if state == state::RARE_ALIGNMENT {
                reader.step_back();
            }
            tally = self.note_rare(&reader, tally - STOP);
            reader.skip_operator();
        }
        self.has_calls = tally as u32 != 0;
    }

    /// The tally after the instruction at `reader`.
    fn note_rare(&mut self, reader: &Reader, tally: i64) -> i64 {
        let (opcode, flow) = (reader.peek(), FLOW_BY_BYTE[usize::from(reader.peek())]);
        if opcode == LOOP {
            self.open.push((self.loops.len(), tally + DEEPER));
            self.loops.push(Loop { start: reader.offset(), size: 0, has_calls: false, has_loops: false });
        }
        self.has_handlers |= matches!(opcode, TRY | TRY_TABLE);
        tally + DEEPER * i64::from(flow.nesting()) + i64::from(flow == Flow::Calls)
    }
}

/// Runs the machine until the tally falls below `floor`. Returns how many bytes it took, and its state.
#[inline(always)]
fn run(bytes: &[u8], uses: &mut [u32; 256], weight: u32, tally: &mut i64, floor: i64) -> (usize, u64) {
    let mut current = state::OPCODE;
    for (index, &byte) in bytes.iter().enumerate() {
        let count = &mut uses[usize::from(byte)];
        *count = count.wrapping_add(std::hint::select_unpredictable(current == state::LOCAL, weight, 0));
        current = TRANSITIONS[usize::from(byte)] >> current & 63;
        *tally += TALLIES[current as usize];
        if *tally < floor {
            return (index + 1, current);
        }
    }
    unreachable!("a valid body ends with the `end` of its outermost block")
}

//! Estimates what a function would cost Cranelift, which takes minutes or gigabytes on some legal ones.
//!
//! Each limit bounds one way in which time or memory grows faster than the function. The translator asks as it goes,
//! so a refusal costs no more than the largest function that is accepted. What Cranelift's own optimizations add is
//! measured after them. Mimeo's own back end counts only the values that are live across edges.

use cranelift_codegen::Context;
use cranelift_codegen::ir::Function;

use super::Refusal;
use super::backend::pressure;

/// Bytes of a function's body.
const LARGEST_BODY: u32 = 1 << 20;
/// Instructions given to Cranelift.
const MOST_INSTRUCTIONS: usize = 250_000;
/// Blocks, and edges of jump tables.
const MOST_BLOCKS: usize = 60_000;
/// Values, among them the block parameters that SSA construction makes on trial.
const MOST_VALUES: usize = 1_500_000;
/// SSA construction keeps a table with an entry for each variable in each block.
const MOST_VARIABLES_BY_BLOCKS: usize = 30_000_000;
/// Each value that is live at once slows the register allocator down on all the others.
pub const MOST_LIVE_VALUES: usize = 4_000;
/// Live locals, summed over the polls and calls of suspendable code, each of which is an instruction.
pub const MOST_SAVED_LOCALS: usize = MOST_INSTRUCTIONS;
/// Waiting operands, summed over blocks and calls, at each of which the allocator tracks them all.
const MOST_WAITING_OPERANDS: usize = 1_000_000;
/// Loop analysis and code motion look at every enclosing loop.
const DEEPEST_LOOP: usize = 200;
/// Catch clauses and `try` constructs. Linking gathers the tags of each from all that are around it.
const MOST_CLAUSES: usize = 10_000;
/// Arguments of branches, each of which is a move for the allocator to coalesce.
const MOST_BRANCH_ARGUMENTS: usize = 400_000;

/// Values that labels take. The allocator joins a chain of them into one range, which it splits a piece at a time.
const MOST_LABEL_VALUES: usize = 6_000;
/// Types of labels, summed over constructs and branches, each of which can name a thousand in two bytes.
const MOST_LABEL_TYPES: usize = 1_000_000;
/// References that may be live, summed over calls, each of which gets a stack map of its own.
const MOST_STACK_MAP_ENTRIES: usize = 4_000_000;
/// Handlers, summed over calls, each of which gets a chain of its own.
const MOST_HANDLERS: usize = 1_000_000;

/// Values that are live into a block, summed over edges. The allocator keeps a record of each.
pub const MOST_LIVE_ACROSS_EDGES: usize = 3_000_000;

/// Instructions and jump table entries of a function that is cheap whatever its shape. Four operands count as one more.
const LARGEST_SMALL_FUNCTION: usize = 12_000;

/// What translation has used so far, beyond what the IR itself shows.
#[derive(Default)]
pub struct Budget {
    pub variables: usize,
    pub table_edges: usize,
    pub waiting_operands: usize,
    pub label_values: usize,
    pub label_types: usize,
    /// Locals of the open frames that hold a managed reference.
    pub managed_locals: usize,
    pub stack_map_entries: usize,
    /// Calls inside a `try`.
    pub guarded_calls: usize,
}

impl Budget {
    /// Checks a body before it is decoded.
    pub fn check_body(bytes: u32) -> Result<(), Refusal> {
        within(bytes <= LARGEST_BODY)
    }

    /// Checks a function in the course of its translation.
    pub fn check_progress(&self, function: &Function, operands: usize, loop_depth: usize) -> Result<(), Refusal> {
        let blocks = function.dfg.num_blocks();
        within(
            function.dfg.num_insts() <= MOST_INSTRUCTIONS
                && function.dfg.num_values() <= MOST_VALUES
                && blocks + self.table_edges <= MOST_BLOCKS
                && blocks * self.variables <= MOST_VARIABLES_BY_BLOCKS
                && operands + self.variables <= MOST_LIVE_VALUES
                && self.waiting_operands <= MOST_WAITING_OPERANDS
                && self.label_values <= MOST_LABEL_VALUES
                && self.label_types <= MOST_LABEL_TYPES
                && self.stack_map_entries <= MOST_STACK_MAP_ENTRIES
                && loop_depth <= DEEPEST_LOOP,
        )
    }

    /// Checks the handlers, once the number of different tags that the function catches is known.
    pub fn check_handlers(&self, tags: usize, clauses: usize) -> Result<(), Refusal> {
        within(self.guarded_calls * tags <= MOST_HANDLERS && clauses <= MOST_CLAUSES)
    }

    /// Checks a finished function, to which stack maps may have added a load for each use of a reference.
    pub fn check_function(function: &Function) -> Result<(), Refusal> {
        let dfg = &function.dfg;
        let terminators = function.layout.blocks().filter_map(|block| function.layout.last_inst(block));
        let edges =
            terminators.flat_map(|inst| dfg.insts[inst].branch_destination(&dfg.jump_tables, &dfg.exception_tables));
        let arguments: usize = edges.map(|edge| edge.len(&dfg.value_lists)).sum();
        within(arguments <= MOST_BRANCH_ARGUMENTS && dfg.num_insts() <= 2 * MOST_INSTRUCTIONS)
    }

    /// Checks what the mid-end has left for the register allocator.
    pub fn check_optimized(context: &Context) -> Result<(), Refusal> {
        let limits = pressure::Limits { at_once: MOST_LIVE_VALUES, across_edges: MOST_LIVE_ACROSS_EDGES };
        within(pressure::is_within(&context.func, &context.cfg, &limits))
    }

    /// Whether a function is so small that even a cost that grows with the square of its size is little.
    pub fn is_small(function: &Function) -> bool {
        let dfg = &function.dfg;
        let operands = |block| function.layout.block_insts(block).map(|inst| 1 + dfg.inst_values(inst).count() / 4);
        let entries: usize = dfg.jump_tables.values().map(|table| table.as_slice().len()).sum();
        entries + function.layout.blocks().flat_map(operands).sum::<usize>() <= LARGEST_SMALL_FUNCTION
    }
}

fn within(fits: bool) -> Result<(), Refusal> {
    if fits { Ok(()) } else { Err(Refusal::OverBudget) }
}

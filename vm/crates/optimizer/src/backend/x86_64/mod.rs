//! Mimeo's own back end for x86_64, which takes the place of Cranelift's after the mid-end.
//!
//! Cranelift's register allocator knows loops but no counts. This one knows how often each block runs, and so does the layout.
//!
//! | Step | Gives |
//! |---|---|
//! | [`graph`] | Blocks with no critical edge, each with its frequency |
//! | [`select`] | Machine instructions over virtual registers, each of which is defined once |
//! | [`coalesce`] | One virtual register for a block's parameter and its arguments, or else copies |
//! | [`allocate`] | Registers and slots of the frame, with the moves between them |
//! | [`emit`] | The order of the blocks, and their bytes |

mod allocate;
mod coalesce;
mod emit;
mod encoding;
mod graph;
mod ir;
mod liveness;
mod registers;
mod select;

use std::time::Instant;

use cranelift_codegen::Context;
use cranelift_codegen::ir::{Function, types};
use mimeo_code::abi::PROBE_INTERVAL;

use self::liveness::Liveness;
use super::phases::PhaseTimes;
use super::{IsaOptions, Object, Weights};

/// The function is left to Cranelift: it has vector arithmetic, an atomic write, or too many live values or slots.
#[derive(Debug)]
pub struct Unsupported;

/// Whether a function has only the types that the back end computes with, and vectors that it only moves.
pub fn suits(function: &Function) -> bool {
    let dfg = &function.dfg;
    dfg.values().all(|value| match dfg.value_type(value) {
        ty if ty.is_vector() => ty == types::I8X16,
        ty => ty != types::I128,
    })
}

pub fn compile(
    context: &Context,
    weights: &Weights,
    isa: IsaOptions,
    wants_marks: bool,
) -> Result<Object, Unsupported> {
    let start = Instant::now();
    let mut function = select::select(context, graph::build(context, weights), isa)?;
    let selected = Instant::now();

    let mut liveness = Liveness::of(&function)?;
    coalesce::coalesce(&mut function, &mut liveness);
    let allocation = allocate::allocate(&mut function, &mut liveness);
    if allocation.frame.size >= PROBE_INTERVAL {
        return Err(Unsupported);
    }
    let allocated = Instant::now();

    let object = emit::emit(&function, &allocation, wants_marks);
    let (lower, regalloc, emit) = (selected - start, allocated - selected, allocated.elapsed());
    Ok(Object { times: PhaseTimes { lower, regalloc, emit, ..PhaseTimes::default() }, ..object })
}

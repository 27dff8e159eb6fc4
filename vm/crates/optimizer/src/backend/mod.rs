//! Turns a job into machine code. A job needs nothing from the process that made it.
//!
//! [`simplify`] and [`x86_64`] take what they can. The rest goes through Cranelift, which the other passes here steer.

mod fault_positions;
mod frame_addresses;
mod isa;
mod known;
mod live_stores;
mod object;
mod order;
mod phases;
mod pinned;
pub mod pressure;
mod simplify;
mod wide_loads;
mod x86_64;

use std::time::Instant;

use anyhow::{Result, anyhow};
use cranelift_codegen::Context;
use cranelift_codegen::control::ControlPlane;
use cranelift_codegen::ir::{Function, SourceLoc};
use cranelift_entity::{EntityRef, SecondaryMap};
use mimeo_code::tables::Position;
use serde::{Deserialize, Serialize};

pub use self::isa::IsaOptions;
pub use self::object::Object;
pub use self::order::Weights;
use self::phases::PhaseTimes;
use super::budget::Budget;
use super::{Refusal, panics};

#[derive(Serialize, Deserialize)]
pub struct Job {
    pub(crate) function: Function,
    pub(crate) weights: Weights,
    pub(crate) isa: IsaOptions,
    /// Whether the object should say where each stretch of its code came from.
    pub(crate) wants_marks: bool,
}

impl Job {
    /// Whether it is too small for any shape to cost Cranelift much.
    pub fn is_small(&self) -> bool {
        Budget::is_small(&self.function)
    }

    /// How many instructions it has.
    pub fn size(&self) -> usize {
        self.function.dfg.num_insts()
    }

    pub fn run(self) -> Result<Object, Refusal> {
        let (object, times) = phases::measure(|| panics::contain(|| self.compile()));
        let object = object??;
        Ok(Object { times: times + object.times, ..object })
    }

    fn compile(self) -> Result<Object, Refusal> {
        let mut function = self.function;
        if self.isa.prefers_own_back_end() && x86_64::suits(&function) {
            let start = Instant::now();
            let context = simplify(function, self.isa)?;
            let egraph = start.elapsed();
            match x86_64::compile(&context, &self.weights, self.isa, self.wants_marks) {
                Ok(object) => return Ok(Object { times: PhaseTimes { egraph, ..object.times }, ..object }),
                Err(x86_64::Unsupported) => function = context.func,
            }
        }
        let mut context = optimize(function, self.isa)?;
        wide_loads::widen(&mut context.func);
        pinned::reread(&mut context);
        Budget::check_optimized(&context)?;
        Ok(lower(context, &self.weights, self.isa, self.wants_marks)?)
    }
}

/// The position that the translator has put in a source location, if any.
fn position_of(location: SourceLoc) -> Option<Position> {
    (!location.is_default()).then(|| Position(location.bits()))
}

/// A table that has all its entries from the start, which is much faster than to grow it by one at a time.
fn filled<K: EntityRef, V: Clone + Default>(len: usize) -> SecondaryMap<K, V> {
    let mut table = SecondaryMap::new();
    table.resize(len);
    table
}

/// Runs Mimeo's own mid-end.
pub fn simplify(function: Function, isa: IsaOptions) -> Result<Context> {
    let (mut context, isa) = (Context::for_function(function), isa.get()?);
    simplify::simplify(&mut context, &*isa)?;
    context.verify_if(&*isa)?;
    Ok(context)
}

/// Runs the passes that work on Cranelift's IR.
pub fn optimize(mut function: Function, isa: IsaOptions) -> Result<Context> {
    if isa.optimizes() {
        live_stores::protect(&mut function);
    }
    let mut context = Context::for_function(function);
    context.optimize(&*isa.get()?, &mut ControlPlane::default()).map_err(|error| anyhow!("{error:?}"))?;
    Ok(context)
}

/// Selects instructions, allocates registers and emits the code.
fn lower(mut context: Context, weights: &Weights, isa: IsaOptions, wants_marks: bool) -> Result<Object> {
    let isa = isa.get()?;
    frame_addresses::recompute(&mut context.func);
    let merged_loads = fault_positions::mark(&mut context.func);
    context.verify_if(&*isa)?;
    let (function, domtree) = (&context.func, &context.domtree);
    let order = order::of(&context, weights);
    let code = isa.compile_function(function, &order, &mut Default::default(), false, &mut ControlPlane::default())?;
    let closes_loop = |&block: &_| function.block_successors(block).any(|next| domtree.block_dominates(next, block));
    let branches = function.layout.blocks().filter(closes_loop).filter_map(|block| function.layout.last_inst(block));
    let back_edges = branches.map(|branch| function.srcloc(branch).bits()).collect();
    Object::new(&code.apply_params(&function.params), &merged_loads, &back_edges, wants_marks)
}

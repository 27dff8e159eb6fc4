//! The one-pass compiler, which copies and patches the snippets of `mimeo-templates`.
//!
//! [`scan`] counts the uses from which locals get [`registers`]. Then [`function`] walks the body once over a symbolic operand
//! [`stack`], with one file for each family of instructions. The prologue is written last, by [`frame`], when the
//! frame's size and the locals that need a first value are known. Time and memory are linear in the body's size.
//! A body that declares many locals is first renamed by [`liveness`](mimeo_code::liveness).
#![allow(missing_docs, reason = "this crate is internal")]

mod aarch64;
mod access;
mod arithmetic;
mod assembler;
mod backend;
mod call;
mod cast;
mod continuation;
mod control;
mod dispatch;
mod exception;
mod form;
mod frame;
mod function;
mod heap;
mod helper;
mod locals;
mod memory;
mod metering;
mod plan;
mod reader;
mod registers;
mod route;
mod scan;
mod sites;
mod stack;
mod suspension;
mod switch;
mod table;
mod value;
mod wide;
mod x86_64;

use std::cell::RefCell;

use anyhow::{Result, bail};
use mimeo_code::tables::SideTables;
use mimeo_code::{Artifact, CodeKind, ModuleEnv};
use mimeo_module::DefinedFuncIndex;
use mimeo_module::statistics::Statistics;
use mimeo_templates::Arch;
use wasmparser::FunctionBody;

use self::assembler::Reach;
use self::backend::Backend;
use self::function::{Buffers, Function, Refusal, code_limit};
pub use self::function::{Counting, Options};
use self::plan::{PlanKey, Plans};

/// A thread keeps its buffers for the next function, unless this much code has made them large.
const LARGE_CODE: u32 = 2 << 20;

thread_local! {
    static WORKSPACE: RefCell<(Option<Plans>, Buffers)> = RefCell::default();
}

/// Compiles a function. Code for another architecture than the host's takes the feature `cross`.
pub fn compile(env: &ModuleEnv, func: DefinedFuncIndex, options: Options) -> Result<(Artifact, Statistics)> {
    let kind = match options.counting {
        Counting::Nothing => CodeKind::Baseline,
        Counting::Work => CodeKind::Counting,
        Counting::Everything => CodeKind::Profiling,
    };
    compile_as(env, func, options, kind)
}

/// Compiles the [resumption](CodeKind::Resumption) of a function in suspendable code.
pub fn compile_resumption(env: &ModuleEnv, func: DefinedFuncIndex, options: Options) -> Result<(Artifact, Statistics)> {
    assert!(env.options.suspendable);
    compile_as(env, func, options, CodeKind::Resumption)
}

fn compile_as(
    env: &ModuleEnv,
    func: DefinedFuncIndex,
    options: Options,
    kind: CodeKind,
) -> Result<(Artifact, Statistics)> {
    let translate = match env.options.arch {
        Arch::X86_64 if const { has_backend(Arch::X86_64) } => translate::<x86_64::X86_64>,
        Arch::Aarch64 if const { has_backend(Arch::Aarch64) } => translate::<aarch64::Aarch64>,
        arch => bail!("this build makes no code for {}", arch.name()),
    };
    let body = env.module.body(func)?;
    WORKSPACE.with_borrow_mut(|(plans, buffers)| {
        let key = PlanKey::new(&env.options);
        plans.take_if(|plans| plans.key != key);
        let tables =
            translate(env, func, &body, plans.get_or_insert_with(|| Plans::new(key)), buffers, (options, kind));
        let outcome = tables.map(|tables| collect(env, func, kind, buffers, tables));
        if outcome.is_err() || buffers.output.offset() > LARGE_CODE {
            *buffers = Buffers::default();
        }
        outcome
    })
}

const fn has_backend(arch: Arch) -> bool {
    cfg!(feature = "cross") || arch as u8 == Arch::HOST as u8
}

fn collect(
    env: &ModuleEnv,
    func: DefinedFuncIndex,
    kind: CodeKind,
    buffers: &mut Buffers,
    tables: SideTables,
) -> (Artifact, Statistics) {
    let Buffers { output, asm, counts, .. } = buffers;
    let mut statistics = Statistics::default();
    statistics.baseline_functions = 1;
    statistics.baseline_wasm_bytes = env.module.bodies[func].len.into();
    statistics.baseline_code_bytes = output.offset().into();
    statistics.template_ops = counts.template_ops.into();
    statistics.helper_ops = counts.helper_ops.into();
    let (code, relocations) = (output.bytes().to_vec(), asm.relocations.clone());
    let marks = asm.marks.take().unwrap_or_default();
    (Artifact { func, kind, code, relocations, tables, marks }, statistics)
}

/// What one pass over `bytes` of code takes from a function's counter.
fn counter_weight(bytes: u32) -> u8 {
    (1 + bytes / 16).min(64) as u8
}

/// Leaves the code in `buffers`, and returns its side tables.
fn translate<B: Backend>(
    env: &ModuleEnv,
    func: DefinedFuncIndex,
    body: &FunctionBody,
    plans: &Plans,
    buffers: &mut Buffers,
    options: (Options, CodeKind),
) -> Result<SideTables> {
    for reach in [Reach::Near, Reach::Far, Reach::Anywhere] {
        match Function::<B>::translate(env, func, body, plans, buffers, options, reach) {
            Ok(tables) => return Ok(tables),
            Err(Refusal::OutOfReach) => {}
            Err(Refusal::TooLarge) => break,
        }
    }
    let (index, limit) = (env.module.func_index(func).0, code_limit(env.module.bodies[func].len) >> 20);
    bail!(
        "function {index} is too large to compile: its machine code would take over {limit} MiB; the interpreter can run it"
    )
}

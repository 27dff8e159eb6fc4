//! The one-pass compiler, which copies and patches the snippets of `mimeo-templates`.
//!
//! [`scan`] counts the uses from which locals get [`registers`]. Then [`function`] walks the body once over a symbolic operand
//! [`stack`], with one file for each family of instructions. The prologue is written last, by [`frame`], when the
//! frame's size and the locals that need a first value are known. Time and memory are linear in the body's size.
//! A body that declares many locals is first renamed by [`liveness`](crate::liveness).

mod aarch64;
mod access;
mod arithmetic;
mod assembler;
mod backend;
mod call;
mod cast;
mod control;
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
mod switch;
mod table;
mod value;
mod x86_64;

use std::cell::RefCell;
use std::sync::Arc;

use anyhow::{Result, bail};
use mimeo_templates::Arch;
use wasmparser::FunctionBody;

use self::assembler::Reach;
use self::backend::Backend;
use self::function::{Buffers, Function, Options, Refusal, code_limit};
use self::plan::{Plans, Target};
use crate::module::DefinedFuncIndex;
use crate::native::tables::SideTables;
use crate::native::{CodeKind, FunctionCode, Listing, ModuleCode};

#[cfg(target_arch = "x86_64")]
type Host = x86_64::X86_64;
#[cfg(target_arch = "aarch64")]
type Host = aarch64::Aarch64;

/// A thread keeps its buffers for the next function, unless this much code has made them large.
const LARGE_CODE: u32 = 2 << 20;

thread_local! {
    static WORKSPACE: RefCell<(Option<Plans>, Buffers)> = RefCell::default();
}

/// Compiles and installs a function. With `counting`, its code keeps the counters and profiles that tiering reads.
///
/// An entry costs the function's counter [`counter_weight`] of the body's size, and an iteration that of the loop's.
pub fn compile(code: &ModuleCode, func: DefinedFuncIndex, counting: bool) -> Result<Arc<FunctionCode>> {
    let body = code.module.body(func)?;
    WORKSPACE.with_borrow_mut(|(plans, buffers)| {
        let outcome = code.counters.baseline_time.measure(|| {
            let target = Target::new(Host::ARCH, &code.settings);
            plans.take_if(|plans| plans.target != target);
            let plans = plans.get_or_insert_with(|| Plans::new(target));
            let tables = translate::<Host>(code, func, &body, plans, buffers, Options { counting, listing: false })?;
            install(code, func, buffers, tables)
        });
        if outcome.is_err() || buffers.output.offset() > LARGE_CODE {
            *buffers = Buffers::default();
        }
        outcome
    })
}

fn install(
    code: &ModuleCode,
    func: DefinedFuncIndex,
    buffers: &mut Buffers,
    tables: SideTables,
) -> Result<Arc<FunctionCode>> {
    let Buffers { output, asm, statistics, .. } = buffers;
    let installed = code.install(func, CodeKind::Baseline, output.bytes_mut(), &asm.relocations, tables)?;
    let counters = &code.counters;
    counters.baseline_functions.add(1);
    counters.baseline_wasm_bytes.add(code.module.bodies[func].len.into());
    counters.baseline_code_bytes.add(installed.len.into());
    counters.template_ops.add(statistics.template_ops.into());
    counters.helper_ops.add(statistics.helper_ops.into());
    Ok(installed)
}

/// What one pass over `bytes` of code takes from a function's counter.
pub fn counter_weight(bytes: u32) -> u8 {
    (1 + bytes / 16).min(64) as u8
}

/// A function's code for any architecture, with no counters.
pub fn listing(code: &ModuleCode, func: DefinedFuncIndex, arch: Arch) -> Result<Listing> {
    let translate = match arch {
        Arch::X86_64 => translate::<x86_64::X86_64>,
        Arch::Aarch64 => translate::<aarch64::Aarch64>,
    };
    let (plans, mut buffers) = (Plans::new(Target::new(arch, &code.settings)), Buffers::default());
    let tables = translate(
        code,
        func,
        &code.module.body(func)?,
        &plans,
        &mut buffers,
        Options { counting: false, listing: true },
    )?;
    let Buffers { output, asm, .. } = buffers;
    Ok(Listing {
        code: output.bytes().to_vec(),
        relocations: asm.relocations,
        tables,
        marks: asm.marks.unwrap_or_default(),
    })
}

/// Leaves the code in `buffers`, and returns its side tables.
fn translate<B: Backend>(
    code: &ModuleCode,
    func: DefinedFuncIndex,
    body: &FunctionBody,
    plans: &Plans,
    buffers: &mut Buffers,
    options: Options,
) -> Result<SideTables> {
    for reach in [Reach::Near, Reach::Far, Reach::Anywhere] {
        match Function::<B>::translate(code, func, body, plans, buffers, options, reach) {
            Ok(tables) => return Ok(tables),
            Err(Refusal::OutOfReach) => {}
            Err(Refusal::TooLarge) => break,
        }
    }
    let (index, limit) = (code.module.func_index(func).0, code_limit(code.module.bodies[func].len) >> 20);
    bail!(
        "function {index} is too large to compile: its machine code would take over {limit} MiB; the interpreter can run it"
    )
}

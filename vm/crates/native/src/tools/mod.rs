//! Explains generated code to debuggers, profilers and whoever reads the report of a crash.

pub mod crash;
mod dwarf;
mod elf;
mod registration;
pub mod sampler;
mod unwind;

use mimeo_module::demangle::function_name;

pub use self::registration::{Registration, register_stubs};
use crate::{FunctionCode, ModuleCode};

/// The name of one version of a function, as in `main [baseline]`.
fn code_name(code: &ModuleCode, function: &FunctionCode) -> String {
    format!("{} [{}]", function_name(code.module(), code.module().func_index(function.func)), function.kind.name())
}

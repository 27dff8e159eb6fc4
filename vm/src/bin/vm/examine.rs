//! The commands that look at a module, or at the templates, and run nothing.

use std::path::Path;

use anyhow::{Context, Result};
use mimeo::diagnostics::{self, Disassembler, Target};
use mimeo::{Config, Engine, Module, Tier};

use crate::input;
use crate::options::{self, Disasm};
use crate::outcome::Status;
use crate::output::{self, Reader};

pub fn validate(path: &Path) -> Result<Status> {
    load(path).map(|_| Status::SUCCESS)
}

pub fn inspect(path: &Path) -> Result<Status> {
    output::print(diagnostics::summary(&load(path)?)).map(|_| Status::SUCCESS)
}

pub fn templates(opcode: Option<&str>) -> Result<Status> {
    output::print(diagnostics::templates(opcode)?).map(|_| Status::SUCCESS)
}

pub fn disassemble(options: &Disasm) -> Result<Status> {
    let target = options.target.map_or(Target::HOST, |target| match target {
        options::Target::X86_64 => Target::X86_64,
        options::Target::Aarch64 => Target::Aarch64,
    });
    let module = input::module(&Engine::new(&options.compilers.config())?, &options.module)?;
    let disassembler = Disassembler::new(&module, target, options.compilers.cpu_features)?;
    let file = || input::name(&options.module);
    let mut functions: Vec<u32> = if options.func.is_empty() { disassembler.functions().collect() } else { Vec::new() };
    for wanted in &options.func {
        functions.extend(disassembler.find(wanted).with_context(file)?);
    }
    for (position, func) in functions.into_iter().enumerate() {
        let gap = if position == 0 { "" } else { "\n" };
        if output::print(format_args!("{gap}{}", disassembler.function(func).with_context(file)?))? == Reader::Gone {
            break;
        }
    }
    Ok(Status::SUCCESS)
}

/// The interpreter's engine needs no executable memory.
fn load(path: &Path) -> Result<Module> {
    input::module(&Engine::new(Config::new().tier(Tier::Interpreter))?, path)
}

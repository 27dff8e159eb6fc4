//! The commands that look at a module or a component, or at the templates, and run nothing.

use std::path::Path;

use anyhow::{Context, Result};
use mimeo_component::Component;
use mimeo_core::{Config, Engine, Tier};
use mimeo_inspect::{self as diagnostics, Disassembler, Target};
use wit_component::WitPrinter;

use crate::input::{self, Program};
use crate::options::{self, Disasm};
use crate::outcome::Status;
use crate::output::{self, Reader};

pub fn validate(path: &Path) -> Result<Status> {
    load(path).map(|_| Status::SUCCESS)
}

pub fn inspect(path: &Path) -> Result<Status> {
    let text = match load(path)? {
        Program::Module(module) => diagnostics::summary(&module),
        Program::Component(component) => {
            world(&component).with_context(|| format!("{}: its world has no form in WIT", input::name(path)))?
        }
    };
    output::print(text).map(|_| Status::SUCCESS)
}

/// A component's world, and then the packages that it refers to.
fn world(component: &Component) -> Result<String> {
    let (decoded, mut printer) = (wit_component::decode(component.binary())?, WitPrinter::default());
    let others: Vec<_> =
        decoded.resolve().packages.iter().map(|(id, _)| id).filter(|&id| id != decoded.package()).collect();
    printer.emit_docs(false).print(decoded.resolve(), decoded.package(), &others)?;
    Ok(printer.output.to_string())
}

pub fn templates(opcode: Option<&str>) -> Result<Status> {
    output::print(diagnostics::templates(opcode)?).map(|_| Status::SUCCESS)
}

pub fn disassemble(options: &Disasm) -> Result<Status> {
    let target = options.target.map_or(Target::HOST, |target| match target {
        options::Target::X86_64 => Target::X86_64,
        options::Target::Aarch64 => Target::Aarch64,
    });
    let program = input::program(&Engine::new(&options.compilers.config())?, &options.module, false)?;
    let (modules, file) = (program.modules(), || input::name(&options.module));
    let new = |module| Disassembler::new(module, target, options.compilers.cpu_features);
    let disassemblers = modules.iter().map(new).collect::<Result<Vec<_>>>()?;
    let numbered = || disassemblers.iter().enumerate();
    let mut functions: Vec<(usize, u32)> = Vec::new();
    if options.func.is_empty() {
        functions.extend(numbered().flat_map(|(number, it)| it.functions().map(move |func| (number, func))));
    }
    for wanted in &options.func {
        let (found, failures): (Vec<_>, Vec<_>) =
            numbered().map(|(number, it)| (number, it.find(wanted))).partition(|(_, it)| it.is_ok());
        if let (true, Some((_, failure))) = (found.is_empty(), failures.into_iter().next()) {
            failure.with_context(file)?;
        }
        functions.extend(
            found.into_iter().flat_map(|(number, funcs)| funcs.into_iter().flatten().map(move |func| (number, func))),
        );
    }
    for (position, (number, func)) in functions.into_iter().enumerate() {
        let gap = if position == 0 { "" } else { "\n" };
        let heading = if let Program::Component(_) = program { format!("module {number}, ") } else { String::new() };
        if output::print(format_args!("{gap}{heading}{}", disassemblers[number].function(func).with_context(file)?))?
            == Reader::Gone
        {
            break;
        }
    }
    Ok(Status::SUCCESS)
}

/// The interpreter's engine needs no executable memory.
fn load(path: &Path) -> Result<Program> {
    input::program(&Engine::new(Config::new().tier(Tier::Interpreter))?, path, false)
}

//! The report on a fault in generated code that is not a trap, which means a bug in Mimeo.
//!
//! It is made in the signal handler. That is safe enough: a thread that runs generated code holds no lock.

use std::fmt::{self, Display, Formatter};

use mimeo_module::operator_text;
use mimeo_runtime::backtrace::Stack;
use mimeo_runtime::{Backtrace, BacktraceFrame, Store};
use mimeo_sys::signals::{self, Fault};

use super::code_name;
use super::registration::named_stubs;
use crate::probe::Probe;
use crate::{FunctionCode, ModuleCode, function_at};

/// Writes the report to standard error. The caller then lets the signal take its course.
pub fn report(store: &Store, probe: &Probe<'_>, fault: Fault, address: usize) {
    let function = function_at(store, probe.machine.pc());
    signals::write_error(&Report { store, probe, fault, address, function }.to_string());
}

struct Report<'a> {
    store: &'a Store,
    probe: &'a Probe<'a>,
    fault: Fault,
    address: usize,
    function: Option<(&'a ModuleCode, &'a FunctionCode)>,
}

impl Display for Report<'_> {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let (pc, signal) = (self.probe.machine.pc(), self.fault.name());
        writeln!(
            f,
            "Mimeo {} crashed in generated code. This is a bug in Mimeo, not in the guest.",
            env!("CARGO_PKG_VERSION")
        )?;
        writeln!(f, "signal:   {signal} at {pc:#x}, concerning address {:#x}", self.address)?;
        match &self.function {
            Some((code, function)) => write_place(f, code, function, pc)?,
            None => {
                let stub = named_stubs().find(|(_, range, _)| range.contains(&pc));
                writeln!(
                    f,
                    "function: {}",
                    stub.map_or("none; the address is between functions".to_owned(), |stub| stub.0)
                )?;
            }
        }
        f.write_str("registers:")?;
        for (index, (name, value)) in self.probe.machine.registers().iter().enumerate() {
            write!(f, "{}{name:>5} {value:016x}", if index % 4 == 0 { "\n" } else { " " })?;
        }
        writeln!(f, "\n{}", self.backtrace())?;
        self.function.as_ref().map_or(Ok(()), |(code, function)| write_code(f, code.bytes_of(function), function, pc))
    }
}

impl Report<'_> {
    fn backtrace(&self) -> Stack {
        let calls = self.probe.return_addresses().map(|address| (address.wrapping_sub(1), address));
        let (pc, mut frames) = (self.probe.machine.pc(), Vec::new());
        for (inside, site) in [(pc, pc)].into_iter().chain(calls) {
            if let Some((code, function)) = function_at(self.store, inside) {
                frames.extend(
                    function.offsets_near(code.module(), site).map(|offset| BacktraceFrame::at(code.module(), offset)),
                );
            }
        }
        Stack::new(Backtrace { frames, is_partial: false })
    }
}

fn write_place(f: &mut Formatter<'_>, code: &ModuleCode, function: &FunctionCode, pc: usize) -> fmt::Result {
    let (index, at) = (code.module().func_index(function.func).0, function.offset_of(pc));
    writeln!(f, "function: {}, index {index}, {:#x} bytes into its code", code_name(code, function), at.0)?;
    let nearest = function.nearest_site(at).and_then(|position| function.tables().offsets_of(position).next());
    match nearest.and_then(|offset| Some((operator_text::at(code.module(), offset)?, offset.0))) {
        Some((opcode, offset)) => writeln!(f, "opcode:   at or near `{opcode}`, module offset {offset:#x}"),
        None => writeln!(f, "opcode:   not recorded; `vm disasm --func {index}` shows the function"),
    }
}

#[cfg(feature = "disasm")]
fn write_code(f: &mut Formatter<'_>, bytes: &[u8], function: &FunctionCode, pc: usize) -> fmt::Result {
    use mimeo_code::instructions::decode;
    use mimeo_templates::Arch;
    const CONTEXT: usize = 8;
    // Decoding starts anew at the fault, in case data before it has put the decoder out of step.
    let (before, after) = bytes.split_at(pc - function.start.0);
    let earlier = decode(Arch::HOST, before, function.start.0 as u64);
    let later = decode(Arch::HOST, &after[..after.len().min(CONTEXT * 16)], pc as u64);
    writeln!(f, "code:")?;
    for instruction in earlier[earlier.len().saturating_sub(CONTEXT)..].iter().chain(later.iter().take(CONTEXT)) {
        let arrow = if instruction.address == pc as u64 { "=>" } else { "" };
        writeln!(f, "{arrow:>4} {:#x}  {}", instruction.address, instruction.text)?;
    }
    Ok(())
}

#[cfg(not(feature = "disasm"))]
fn write_code(f: &mut Formatter<'_>, bytes: &[u8], function: &FunctionCode, pc: usize) -> fmt::Result {
    const CONTEXT: usize = 32;
    let (before, after) = bytes.split_at(pc - function.start.0);
    let (before, after) = (&before[before.len().saturating_sub(CONTEXT)..], &after[..after.len().min(CONTEXT)]);
    writeln!(f, "code:\n     {before:02x?}\n  => {after:02x?}")
}

//! Makes generated code known to native tools: always to the unwinder, and on request to `perf` and gdb.
#![allow(unsafe_code)]

use std::ops::Range;
use std::sync::OnceLock;

use anyhow::Result;
use mimeo_code::tables::CodeOffset;
use mimeo_code::{Mark, Stub};
use mimeo_module::demangle::function_name;
use mimeo_module::settings::Settings;
use mimeo_sys::registry::{DebuggerObject, UnwindTable};
use mimeo_sys::{ForkSafeMutex, perf_map};

use super::dwarf::{self, Listing};
use super::elf::Symbol;
use super::unwind::{FrameKind, eh_frame};
use super::{code_name, elf};
use crate::stubs::{stub_layout, stubs};
use crate::{CodeAddress, FunctionCode, ModuleCode};

/// What the tools have been told about one module's code. It must be dropped before the code's addresses are reused.
pub struct Registration {
    _unwind_table: UnwindTable,
    debugger_objects: ForkSafeMutex<Vec<DebuggerObject>>,
}

impl Registration {
    /// Covers all the code that will ever lie in `space`.
    pub fn new(space: Range<usize>) -> Self {
        Self { _unwind_table: describe(space, FrameKind::Generated), debugger_objects: ForkSafeMutex::default() }
    }

    /// Names a function before it first runs.
    #[inline]
    pub fn add(&self, code: &ModuleCode, function: &FunctionCode) {
        let range = function.start.0..function.start.0 + function.len as usize;
        if code.settings.perf_map {
            // The file was writable when the engine was made, and a full disk is no reason to stop the guest.
            _ = perf_map::append(&perf_line(&code_name(code, function), &range));
        }
        if code.settings.debug_jit && !code.env.options.debuggable {
            let function = Symbol {
                name: code_name(code, function),
                code: range,
                frames: FrameKind::Generated,
                returns: Vec::new(),
            };
            self.add_object(&[function], Vec::new());
        }
    }

    fn add_object(&self, symbols: &[Symbol], dwarf: Vec<(&'static str, Vec<u8>)>) {
        let object = DebuggerObject::register(elf::object(symbols, dwarf));
        self.debugger_objects.lock().push(object);
    }
}

impl ModuleCode {
    /// Tells a debugger about debuggable functions, with the module's DWARF. They come in the module's order, each with
    /// the marks of its listing.
    pub fn describe_source(&self, listings: Vec<(CodeAddress, Vec<(CodeOffset, Mark)>)>) {
        let listing = |(start, marks): (CodeAddress, _)| Some(Listing { function: self.function_at(start.0)?, marks });
        let listings: Vec<_> = listings.into_iter().filter_map(listing).collect();
        let symbol = |listing: &Listing<'_>| Symbol {
            name: function_name(self.module(), self.module().func_index(listing.function.func)),
            code: listing.code(),
            frames: FrameKind::Generated,
            returns: listing.marks.iter().filter(|&&(_, mark)| mark == Mark::RETURN).map(|&(at, _)| at.0).collect(),
        };
        if !listings.is_empty() {
            let dwarf = dwarf::translate(&self.env, &listings).unwrap_or_default();
            self.registration.add_object(&listings.iter().map(symbol).collect::<Vec<_>>(), dwarf);
        }
    }
}

fn describe(code: Range<usize>, frames: FrameKind) -> UnwindTable {
    // SAFETY: `eh_frame` gives a well-formed section, and each range that this file is given is described once.
    unsafe { UnwindTable::register(&eh_frame(code, frames)) }
}

/// Registers the stubs with each tool that `settings` asks for, once in the life of the process.
pub fn register_stubs(settings: &Settings) -> Result<()> {
    static UNWIND_TABLES: OnceLock<[UnwindTable; 2]> = OnceLock::new();
    static DEBUGGER_OBJECTS: OnceLock<Vec<DebuggerObject>> = OnceLock::new();
    static REGISTERING: ForkSafeMutex<()> = ForkSafeMutex::new(());
    let _registering = REGISTERING.lock();
    UNWIND_TABLES.get_or_init(|| {
        let (all, entry) = stub_layout();
        [describe(entry.end..all.end, FrameKind::Generated), describe(entry, FrameKind::Entry)]
    });
    if settings.perf_map {
        perf_map::append(&named_stubs().map(|(name, code, _)| perf_line(&name, &code)).collect::<String>())?;
    }
    if settings.debug_jit {
        let register = |(name, code, frames): (String, _, _)| {
            // gdb takes a step to a lower stack for corruption, except in a function of this name.
            let name = if frames == FrameKind::Entry { "__morestack".to_owned() } else { name };
            DebuggerObject::register(elf::object(&[Symbol { name, code, frames, returns: Vec::new() }], Vec::new()))
        };
        DEBUGGER_OBJECTS.get_or_init(|| named_stubs().map(register).collect());
    }
    Ok(())
}

pub(super) fn named_stubs() -> impl Iterator<Item = (String, Range<usize>, FrameKind)> {
    let (all, entry) = stub_layout();
    let ends = Stub::all().skip(1).map(|stub| stubs().address(stub).0).chain([all.end]);
    let stubs =
        Stub::all().zip(ends).map(|(stub, end)| (stub.name(), stubs().address(stub).0..end, FrameKind::Generated));
    [("mimeo::stub::Entry".to_owned(), entry, FrameKind::Entry)].into_iter().chain(stubs)
}

fn perf_line(name: &str, code: &Range<usize>) -> String {
    format!("{:x} {:x} {name}\n", code.start, code.len())
}

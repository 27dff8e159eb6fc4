//! Makes generated code known to native tools: always to the unwinder, and on request to `perf` and gdb.

use std::ops::Range;
use std::sync::{Mutex, OnceLock, PoisonError};

use anyhow::Result;

use super::unwind::{Frames, eh_frame};
use super::{code_name, elf};
use crate::native::{FunctionCode, ModuleCode, Stub, stub_layout};
use crate::settings::Settings;
use crate::sys::registry::{DebuggerObject, UnwindTable};
use crate::sys::{fork, perf_map};

/// What the tools have been told about one module's code. It must be dropped before the code's addresses are reused.
pub struct Registration {
    unwind_table: Option<UnwindTable>,
    debugger_objects: Mutex<Vec<DebuggerObject>>,
}

impl Registration {
    /// Covers all the code that will ever lie in `space`.
    pub fn new(space: Range<usize>) -> Self {
        let _no_fork = fork::postpone();
        let unwind_table = Some(UnwindTable::register(&eh_frame(space, Frames::Generated)));
        Self { unwind_table, debugger_objects: Mutex::default() }
    }

    /// Names a function before it first runs. The caller postpones forks.
    #[inline]
    pub fn add(&self, code: &ModuleCode, function: &FunctionCode) {
        let range = function.start.0..function.start.0 + function.len as usize;
        if code.settings.perf_map {
            // The file was writable when the engine was made, and a full disk is no reason to stop the guest.
            _ = perf_map::append(&perf_line(&code_name(code, function), &range));
        }
        if code.settings.debug_jit {
            let object = DebuggerObject::register(elf::object(&code_name(code, function), range, Frames::Generated));
            self.debugger_objects.lock().unwrap_or_else(PoisonError::into_inner).push(object);
        }
    }
}

impl Drop for Registration {
    fn drop(&mut self) {
        let _no_fork = fork::postpone();
        self.unwind_table = None;
        self.debugger_objects = Mutex::default();
    }
}

/// Registers the stubs with each tool that `settings` asks for, once in the life of the process.
pub fn register_stubs(settings: &Settings) -> Result<()> {
    static UNWIND_TABLES: OnceLock<[UnwindTable; 3]> = OnceLock::new();
    static DEBUGGER_OBJECTS: OnceLock<Vec<DebuggerObject>> = OnceLock::new();
    let _no_fork = fork::postpone();
    UNWIND_TABLES.get_or_init(|| {
        let (all, entry) = stub_layout();
        let (before, after) = (all.start..entry.start, entry.end..all.end);
        [(before, Frames::Generated), (entry, Frames::Entry), (after, Frames::Generated)]
            .map(|(code, frames)| UnwindTable::register(&eh_frame(code, frames)))
    });
    if settings.perf_map {
        perf_map::append(&named_stubs().map(|(name, code, _)| perf_line(&name, &code)).collect::<String>())?;
    }
    if settings.debug_jit {
        let register = |(name, code, frames): (String, _, _)| {
            // gdb takes a step to a lower stack for corruption, except in a function of this name.
            let name = if frames == Frames::Entry { "__morestack" } else { &name };
            DebuggerObject::register(elf::object(name, code, frames))
        };
        DEBUGGER_OBJECTS.get_or_init(|| named_stubs().map(register).collect());
    }
    Ok(())
}

pub(super) fn named_stubs() -> impl Iterator<Item = (String, Range<usize>, Frames)> {
    let (all, entry) = stub_layout();
    let ends = Stub::all().skip(1).map(|stub| stub.address().0).chain([all.end]);
    let stubs = Stub::all().zip(ends).map(|(stub, end)| (stub_name(stub), stub.address().0..end, Frames::Generated));
    let switch = ("mimeo::stub::SwitchInstance".to_owned(), all.start..entry.start, Frames::Generated);
    [switch, ("mimeo::stub::Entry".to_owned(), entry, Frames::Entry)].into_iter().chain(stubs)
}

pub(super) fn stub_name(stub: Stub) -> String {
    match stub {
        Stub::Runtime(call) => format!("mimeo::stub::{call:?}"),
        _ => format!("mimeo::stub::{stub:?}"),
    }
}

fn perf_line(name: &str, code: &Range<usize>) -> String {
    format!("{:x} {:x} {name}\n", code.start, code.len())
}

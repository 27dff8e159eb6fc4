//! The guest's call stack, as the host sees it.

use std::fmt::{self, Debug, Display, Formatter};
use std::sync::{Arc, OnceLock};

use mimeo_runtime::backtrace::{FrameSymbol, Stack};
use mimeo_runtime::{Backtrace, BacktraceFrame};
use smallvec::SmallVec;

use super::store::Core;
use super::{AsContext, Module};

/// The guest functions that were running when a call failed. Get it with `error.downcast_ref::<WasmBacktrace>()`.
///
/// It is the same on every tier. Names and DWARF are read only when they are asked for or printed.
pub struct WasmBacktrace {
    trace: Arc<Trace>,
    frames: OnceLock<Vec<FrameInfo>>,
}

/// One frame of a [`WasmBacktrace`].
#[derive(Clone)]
pub struct FrameInfo {
    trace: Arc<Trace>,
    index: usize,
}

struct Trace {
    stack: Stack,
    /// Those that its frames are in.
    modules: SmallVec<[Module; 2]>,
}

impl WasmBacktrace {
    /// The guest functions that are waiting for the host right now. There are none if
    /// [`Config::wasm_backtrace`](crate::Config::wasm_backtrace) is off.
    pub fn capture(store: impl AsContext) -> Self {
        let store = store.as_context();
        match store.engine().config().backtraces {
            true => Self::force_capture(store),
            false => Self::new(store.core(), Backtrace::default()),
        }
    }

    /// Like [`WasmBacktrace::capture`], even where backtraces are off.
    pub fn force_capture(store: impl AsContext) -> Self {
        let core = store.as_context().core();
        Self::new(core, core.frames.capture(core))
    }

    pub(super) fn new(core: &Core, mut backtrace: Backtrace) -> Self {
        let config = core.engine().config();
        backtrace.is_partial |= backtrace.frames.len() > config.max_frames;
        backtrace.frames.truncate(config.max_frames);
        let mut modules = SmallVec::<[Module; 2]>::new();
        for frame in &backtrace.frames {
            if !modules.iter().rev().any(|module| holds(module, frame)) {
                let mut known = core.state().modules.values().rev().flatten();
                modules.extend(known.find(|module| holds(module, frame)).cloned());
            }
        }
        let stack = if config.backtrace_details { Stack::new(backtrace) } else { Stack::without_symbols(backtrace) };
        Self { trace: Arc::new(Trace { stack, modules }), frames: OnceLock::new() }
    }

    /// Another handle to the same frames.
    pub(super) fn share(&self) -> Self {
        Self { trace: self.trace.clone(), frames: OnceLock::new() }
    }

    /// Every frame, the innermost first. A function that the optimizer inlined has a frame like any other.
    ///
    /// Once a store's time is up, only the innermost 10,000 frames are recorded.
    pub fn frames(&self) -> &[FrameInfo] {
        let frame = |index| FrameInfo { trace: self.trace.clone(), index };
        self.frames.get_or_init(|| (0..self.trace.stack.frames.len()).map(frame).collect())
    }
}

fn holds(module: &Module, frame: &BacktraceFrame) -> bool {
    Arc::ptr_eq(module.decoded(), &frame.module)
}

impl FrameInfo {
    fn frame(&self) -> &BacktraceFrame {
        &self.trace.stack.frames[self.index]
    }

    /// The function's module.
    pub fn module(&self) -> &Module {
        let found = self.trace.modules.iter().find(|module| holds(module, self.frame()));
        found.expect("a store knows the module of each instance")
    }

    /// The function's index in its module, counting imported functions.
    pub fn func_index(&self) -> u32 {
        self.frame().func.0
    }

    /// The function's name in the name section, which may be mangled, or else a name that it is exported under.
    pub fn func_name(&self) -> Option<&str> {
        self.frame().module.func_name(self.frame().func)
    }

    /// The name that the function's module gives itself.
    pub fn module_name(&self) -> Option<&str> {
        self.frame().module.name()
    }

    /// Where the instruction lies in the module's binary form.
    pub fn module_offset(&self) -> Option<usize> {
        Some(self.frame().offset.0 as usize)
    }

    /// Where the instruction lies in its function's body.
    pub fn func_offset(&self) -> Option<usize> {
        let BacktraceFrame { module, func, offset } = self.frame();
        Some(offset.0.checked_sub(module.bodies[module.defined(*func)?].start.0)? as usize)
    }

    /// Where the instruction is in the source: its function, then each that this was inlined into.
    pub fn symbols(&self) -> &[FrameSymbol] {
        self.trace.stack.symbols(self.frame())
    }
}

impl Display for WasmBacktrace {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        self.trace.stack.fmt(f)
    }
}

impl Debug for WasmBacktrace {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        Display::fmt(self, f)
    }
}

impl Debug for FrameInfo {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        self.frame().fmt(f)
    }
}

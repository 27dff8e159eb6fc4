//! The guest's call stack at a failure, as data and as text.

mod dwarf;
mod fold;

use std::collections::HashMap;
use std::fmt::{self, Debug, Display, Formatter};
use std::sync::{Arc, OnceLock};

use mimeo_module::ModuleOffset;
use mimeo_module::demangle::{function_name, printable, readable};

use self::dwarf::Dwarf;
pub use self::dwarf::FrameSymbol;
use self::fold::{Row, fold};
use crate::{Backtrace, BacktraceFrame};

/// The guest functions that were running when a call failed. Get it with `error.downcast_ref::<WasmBacktrace>()`.
///
/// It is the same on every tier. Names and DWARF are read only when they are asked for or printed.
pub struct WasmBacktrace {
    stack: Arc<Stack>,
    frames: OnceLock<Vec<FrameInfo>>,
}

/// One frame of a [`WasmBacktrace`].
#[derive(Clone)]
pub struct FrameInfo {
    stack: Arc<Stack>,
    index: usize,
}

struct Stack {
    frames: Vec<BacktraceFrame>,
    is_partial: bool,
    symbols: OnceLock<HashMap<Site, Vec<FrameSymbol>>>,
}

/// An instruction, with its module known by address.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct Site(usize, ModuleOffset);

impl Site {
    fn of(frame: &BacktraceFrame) -> Self {
        Self(Arc::as_ptr(&frame.module).addr(), frame.offset)
    }
}

impl Stack {
    /// Looks up all frames at once, so that each module's DWARF is opened once and need not be kept.
    fn symbols(&self, frame: &BacktraceFrame) -> &[FrameSymbol] {
        let look_up = || {
            let (mut readers, mut symbols) = (HashMap::new(), HashMap::new());
            for frame in &self.frames {
                let site = Site::of(frame);
                if let Some(dwarf) = readers.entry(site.0).or_insert_with(|| Dwarf::read(&frame.module)) {
                    symbols.entry(site).or_insert_with(|| dwarf.symbols(frame.offset));
                }
            }
            symbols
        };
        self.symbols.get_or_init(look_up).get(&Site::of(frame)).map_or(&[], Vec::as_slice)
    }
}

impl WasmBacktrace {
    #[doc(hidden)]
    pub fn new(Backtrace { frames, is_partial }: Backtrace) -> Self {
        Self { stack: Arc::new(Stack { frames, is_partial, symbols: OnceLock::new() }), frames: OnceLock::new() }
    }

    /// Every frame, the innermost first. A function that the optimizer inlined has a frame like any other.
    ///
    /// Once a store's time is up, only the innermost 10,000 frames are recorded.
    pub fn frames(&self) -> &[FrameInfo] {
        self.frames.get_or_init(|| (0..self.stack.frames.len()).map(|index| self.frame(index)).collect())
    }

    fn frame(&self, index: usize) -> FrameInfo {
        FrameInfo { stack: self.stack.clone(), index }
    }
}

impl FrameInfo {
    fn frame(&self) -> &BacktraceFrame {
        &self.stack.frames[self.index]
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

    /// What the module's DWARF says of the instruction: its source function, then each that this was inlined into.
    pub fn symbols(&self) -> &[FrameSymbol] {
        self.stack.symbols(self.frame())
    }

    /// The name section has qualified names where DWARF may not, but DWARF knows `main` by that name.
    fn own_name(&self, symbol: Option<&FrameSymbol>) -> String {
        let name = function_name(&self.frame().module, self.frame().func);
        symbol.and_then(FrameSymbol::name).filter(|_| !name.contains("::")).map_or(name, readable)
    }

    fn write(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let module = self.module_name().map(|name| printable(name) + "!").unwrap_or_default();
        let (own, inlined) = self.symbols().split_last().map_or((None, &[][..]), |(own, inlined)| (Some(own), inlined));
        let mut margin = format!("{:>5}: {:>#8x} -", self.index, self.frame().offset.0);
        let indent = margin.len();
        for symbol in inlined {
            write!(f, "\n{margin} {module}{} (inlined)", symbol.name().map_or("?".to_owned(), readable))?;
            write_location(f, symbol, indent)?;
            margin = format!("{:>indent$}", "-");
        }
        write!(f, "\n{margin} {module}{}", self.own_name(own))?;
        own.map_or(Ok(()), |symbol| write_location(f, symbol, indent))
    }
}

fn write_location(f: &mut Formatter<'_>, symbol: &FrameSymbol, indent: usize) -> fmt::Result {
    let Some(file) = symbol.file() else { return Ok(()) };
    write!(f, "\n{:indent$}   at {}", "", printable(file.replace("/./", "/").trim_start_matches("./")))?;
    [symbol.line(), symbol.column()]
        .into_iter()
        .map_while(|number| number)
        .try_for_each(|number| write!(f, ":{number}"))
}

impl Display for WasmBacktrace {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        f.write_str("wasm backtrace:")?;
        let sites: Vec<_> = self.stack.frames.iter().map(Site::of).collect();
        fold(&sites).into_iter().try_for_each(|row| match row {
            Row::Frame(index) => self.frame(index).write(f),
            Row::Repeat { period: 1, times } => write!(f, "\n       ... the frame above, {times} more times"),
            Row::Repeat { period, times } => write!(f, "\n       ... the {period} frames above, {times} more times"),
            Row::Gap(count) => write!(f, "\n       ... {count} more frames"),
        })?;
        if self.stack.is_partial { f.write_str("\n       ... more frames, which were not recorded") } else { Ok(()) }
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

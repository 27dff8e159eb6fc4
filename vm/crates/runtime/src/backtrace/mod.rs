//! The guest's call stack at a failure, as data and as text.

mod bounds;
mod fold;
mod sources;

use std::collections::HashMap;
use std::fmt::{self, Display, Formatter};
use std::sync::{Arc, OnceLock};

use mimeo_module::ModuleOffset;
use mimeo_module::demangle::{function_name, printable, readable};

use self::fold::{Row, fold};
pub use self::sources::{DwarfBytes, FrameSymbol, Sources, read_dwarf};
use crate::{Backtrace, BacktraceFrame};

/// Frames with their places in the source. Names and DWARF are read only when they are asked for or printed.
pub struct Stack {
    pub frames: Vec<BacktraceFrame>,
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
    pub fn new(Backtrace { frames, is_partial }: Backtrace) -> Self {
        Self { frames, is_partial, symbols: OnceLock::new() }
    }

    /// The same, but its frames have no [symbols](Self::symbols).
    pub fn without_symbols(backtrace: Backtrace) -> Self {
        Self { symbols: HashMap::new().into(), ..Self::new(backtrace) }
    }

    /// Looks up all frames at once, so that each module's DWARF is opened once and need not be kept.
    pub fn symbols(&self, frame: &BacktraceFrame) -> &[FrameSymbol] {
        let look_up = || {
            let (mut readers, mut symbols) = (HashMap::new(), HashMap::new());
            for frame in &self.frames {
                let site = Site::of(frame);
                let sources = readers.entry(site.0).or_insert_with(|| Sources::of(&frame.module));
                symbols.entry(site).or_insert_with(|| sources.symbols(frame.offset));
            }
            symbols
        };
        self.symbols.get_or_init(look_up).get(&Site::of(frame)).map_or(&[], Vec::as_slice)
    }

    fn write_frame(&self, index: usize, f: &mut Formatter<'_>) -> fmt::Result {
        let frame = &self.frames[index];
        let module = frame.module.name().map(|name| printable(name) + "!").unwrap_or_default();
        let symbols = self.symbols(frame).split_last();
        let (own, inlined) = symbols.map_or((None, &[][..]), |(own, inlined)| (Some(own), inlined));
        let mut margin = format!("{index:>5}: {:>#8x} -", frame.offset.0);
        let indent = margin.len();
        for symbol in inlined {
            write!(f, "\n{margin} {module}{} (inlined)", symbol.name().map_or("?".to_owned(), readable))?;
            write_location(f, symbol, indent)?;
            margin = format!("{:>indent$}", "-");
        }
        write!(f, "\n{margin} {module}{}", own_name(frame, own))?;
        own.map_or(Ok(()), |symbol| write_location(f, symbol, indent))
    }
}

/// The name section has qualified names where DWARF may not, but DWARF knows `main` by that name.
fn own_name(frame: &BacktraceFrame, symbol: Option<&FrameSymbol>) -> String {
    let name = function_name(&frame.module, frame.func);
    symbol.and_then(FrameSymbol::name).filter(|_| !name.contains("::")).map_or(name, readable)
}

fn write_location(f: &mut Formatter<'_>, symbol: &FrameSymbol, indent: usize) -> fmt::Result {
    let Some(file) = symbol.file() else { return Ok(()) };
    write!(f, "\n{:indent$}   at {}", "", printable(file.replace("/./", "/").trim_start_matches("./")))?;
    [symbol.line(), symbol.column()]
        .into_iter()
        .map_while(|number| number)
        .try_for_each(|number| write!(f, ":{number}"))
}

impl Display for Stack {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        f.write_str("wasm backtrace:")?;
        let sites: Vec<_> = self.frames.iter().map(Site::of).collect();
        fold(&sites).into_iter().try_for_each(|row| match row {
            Row::Frame(index) => self.write_frame(index, f),
            Row::Repeat { period: 1, times } => write!(f, "\n       ... the frame above, {times} more times"),
            Row::Repeat { period, times } => write!(f, "\n       ... the {period} frames above, {times} more times"),
            Row::Gap(count) => write!(f, "\n       ... {count} more frames"),
        })?;
        if self.is_partial { f.write_str("\n       ... more frames, which were not recorded") } else { Ok(()) }
    }
}

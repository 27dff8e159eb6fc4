//! Finds source lines and inlined callers in a module's DWARF. Damage to it costs only those.

use gimli::{EndianSlice, LittleEndian};
use mimeo_module::{Module, ModuleOffset};

/// A function of the guest's source, and the place that it had reached.
#[derive(Clone, Debug)]
pub struct FrameSymbol {
    name: Option<String>,
    file: Option<String>,
    line: Option<u32>,
    column: Option<u32>,
}

impl FrameSymbol {
    /// The function's name as the compiler recorded it, which may be mangled.
    pub fn name(&self) -> Option<&str> {
        self.name.as_deref()
    }

    /// The path of the source file.
    pub fn file(&self) -> Option<&str> {
        self.file.as_deref()
    }

    /// The line, counted from 1.
    pub fn line(&self) -> Option<u32> {
        self.line
    }

    /// The column, counted from 1.
    pub fn column(&self) -> Option<u32> {
        self.column
    }
}

pub(super) struct Dwarf<'a> {
    context: addr2line::Context<EndianSlice<'a, LittleEndian>>,
    /// DWARF counts addresses from the contents of the code section.
    code_start: u64,
}

impl<'a> Dwarf<'a> {
    pub fn read(module: &'a Module) -> Option<Self> {
        module.custom_section(".debug_info")?;
        let section = |id: gimli::SectionId| {
            let bytes = module.custom_section(id.name()).and_then(|span| module.slice(span).ok()).unwrap_or_default();
            Ok::<_, gimli::Error>(EndianSlice::new(bytes, LittleEndian))
        };
        let context = addr2line::Context::from_dwarf(gimli::Dwarf::load(section).ok()?).ok()?;
        let code_start = module.code_start()?.0.into();
        Some(Self { context, code_start })
    }

    /// The source functions that are active at `offset`: the innermost, then each that it was inlined into.
    pub fn symbols(&self, offset: ModuleOffset) -> Vec<FrameSymbol> {
        let address = u64::from(offset.0).saturating_sub(self.code_start);
        let Ok(mut frames) = self.context.find_frames(address).skip_all_loads() else { return Vec::new() };
        let symbol = |frame: addr2line::Frame<'_, _>| FrameSymbol {
            name: frame.function.and_then(|function| Some(function.raw_name().ok()?.into_owned())),
            file: frame.location.as_ref().and_then(|location| location.file).map(str::to_owned),
            line: frame.location.as_ref().and_then(|location| location.line),
            column: frame.location.and_then(|location| location.column).filter(|&column| column > 0),
        };
        std::iter::from_fn(|| frames.next().ok().flatten()).map(symbol).collect()
    }
}

//! Finds source lines and inlined callers in a module's DWARF or source map. Damage to either costs only those.

use addr2line::{Context, Location};
use gimli::{Dwarf, EndianSlice, LittleEndian};
use mimeo_module::source_map::SourceMap;
use mimeo_module::{Module, ModuleOffset};

use super::bounds::{Allowance, Metered, is_shallow};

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

/// A section of a module's DWARF.
pub type DwarfBytes<'a> = EndianSlice<'a, LittleEndian>;

/// A module's DWARF, with the offset that its addresses count from.
pub fn read_dwarf(module: &Module) -> Option<(Dwarf<DwarfBytes<'_>>, ModuleOffset)> {
    read_dwarf_as(module, |bytes| bytes)
}

fn read_dwarf_as<'a, R>(module: &'a Module, wrap: impl Fn(DwarfBytes<'a>) -> R) -> Option<(Dwarf<R>, ModuleOffset)> {
    module.custom_section(".debug_info")?;
    let section = |id: gimli::SectionId| {
        Ok::<_, gimli::Error>(wrap(EndianSlice::new(module.custom_bytes(id.name()), LittleEndian)))
    };
    Some((Dwarf::load(section).ok()?, module.code_start()?))
}

/// What a module says of its source.
pub struct Sources<'a> {
    module: &'a Module,
    dwarf: Option<(Context<Metered<'a>>, ModuleOffset)>,
    allowance: Allowance,
}

impl<'a> Sources<'a> {
    pub fn of(module: &'a Module) -> Self {
        let allowance = Allowance::new();
        let dwarf = read_dwarf_as(module, |bytes| allowance.meter(bytes));
        let dwarf = dwarf.and_then(|(dwarf, start)| Some((Context::from_dwarf(dwarf).ok()?, start)));
        Self { module, dwarf, allowance }
    }

    /// The source functions that are active at `offset`: the innermost, then each that it was inlined into.
    pub fn symbols(&self, offset: ModuleOffset) -> Vec<FrameSymbol> {
        let frames = (self.address(offset).filter(|_| self.may_read_functions()))
            .and_then(|(dwarf, address)| dwarf.find_frames(address).skip_all_loads().ok());
        let Some(mut frames) = frames else {
            return self.location(offset).and_then(|place| self.symbol(None, Some(place))).into_iter().collect();
        };
        let symbol = |frame: addr2line::Frame<'_, _>| {
            let name = frame.function.and_then(|function| Some(function.raw_name().ok()?.into_owned()));
            self.symbol(name, frame.location)
        };
        std::iter::from_fn(|| frames.next().ok().flatten()).map(symbol).collect::<Option<_>>().unwrap_or_default()
    }

    /// The file and the line of the innermost of those.
    pub fn line(&self, offset: ModuleOffset) -> Option<(&str, u32)> {
        self.location(offset).and_then(|place| place.file.zip(place.line))
    }

    fn may_read_functions(&self) -> bool {
        *self.module.has_shallow_dwarf.get_or_init(|| {
            let allowance = Allowance::new();
            let dwarf = read_dwarf_as(self.module, |bytes| allowance.meter(bytes));
            dwarf.is_some_and(|(dwarf, _)| is_shallow(&dwarf).unwrap_or(false))
        })
    }

    /// Gives nothing once the allowance is spent, as a stack can have very many frames in one long path.
    fn symbol(&self, name: Option<String>, place: Option<Location<'_>>) -> Option<FrameSymbol> {
        let Location { file, line, column } = place.unwrap_or(Location { file: None, line: None, column: None });
        self.allowance.spend(size_of::<FrameSymbol>() + file.map_or(0, str::len)).ok()?;
        Some(FrameSymbol { name, file: file.map(str::to_owned), line, column: column.filter(|&column| column > 0) })
    }

    fn address(&self, offset: ModuleOffset) -> Option<(&Context<Metered<'a>>, u64)> {
        self.dwarf.as_ref().map(|(dwarf, start)| (dwarf, offset.0.saturating_sub(start.0).into()))
    }

    fn location(&self, offset: ModuleOffset) -> Option<Location<'_>> {
        if let Some((dwarf, address)) = self.address(offset) {
            return dwarf.find_location(address).ok()?;
        }
        let (map, func): (&SourceMap, _) = (self.module.source_map.get()?, self.module.function_at(offset));
        let (file, place) = map.place(self.module.bodies[func].start, offset)?;
        Some(Location { file: Some(file), line: Some(place.line), column: Some(place.column) })
    }
}

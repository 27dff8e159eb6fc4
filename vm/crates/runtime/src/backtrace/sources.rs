//! Finds source lines and inlined callers in a module's DWARF or source map. Damage to either costs only those.

use gimli::{EndianSlice, LittleEndian};
use mimeo_module::source_map::SourceMap;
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

/// A section of a module's DWARF.
pub type DwarfBytes<'a> = EndianSlice<'a, LittleEndian>;

/// A module's DWARF, with the offset that its addresses count from.
pub fn read_dwarf(module: &Module) -> Option<(gimli::Dwarf<DwarfBytes<'_>>, ModuleOffset)> {
    module.custom_section(".debug_info")?;
    let section =
        |id: gimli::SectionId| Ok::<_, gimli::Error>(EndianSlice::new(module.custom_bytes(id.name()), LittleEndian));
    Some((gimli::Dwarf::load(section).ok()?, module.code_start()?))
}

/// What a module says of its source.
pub struct Sources<'a> {
    module: &'a Module,
    dwarf: Option<(addr2line::Context<DwarfBytes<'a>>, ModuleOffset)>,
}

impl<'a> Sources<'a> {
    pub fn of(module: &'a Module) -> Self {
        let dwarf =
            read_dwarf(module).and_then(|(dwarf, start)| Some((addr2line::Context::from_dwarf(dwarf).ok()?, start)));
        Self { module, dwarf }
    }

    /// The source functions that are active at `offset`: the innermost, then each that it was inlined into.
    pub fn symbols(&self, offset: ModuleOffset) -> Vec<FrameSymbol> {
        let frames = self.address(offset).and_then(|(dwarf, address)| dwarf.find_frames(address).skip_all_loads().ok());
        let Some(mut frames) = frames else {
            let symbol = |(file, line, column): (&str, _, _)| FrameSymbol {
                name: None,
                file: Some(file.to_owned()),
                line: Some(line),
                column: Some(column),
            };
            return self.mapped(offset).map(symbol).into_iter().collect();
        };
        let symbol = |frame: addr2line::Frame<'_, _>| FrameSymbol {
            name: frame.function.and_then(|function| Some(function.raw_name().ok()?.into_owned())),
            file: frame.location.as_ref().and_then(|location| location.file).map(str::to_owned),
            line: frame.location.as_ref().and_then(|location| location.line),
            column: frame.location.and_then(|location| location.column).filter(|&column| column > 0),
        };
        std::iter::from_fn(|| frames.next().ok().flatten()).map(symbol).collect()
    }

    /// The file and the line of the innermost of those.
    pub fn line(&self, offset: ModuleOffset) -> Option<(&str, u32)> {
        match self.address(offset) {
            Some((dwarf, address)) => dwarf.find_location(address).ok()?.and_then(|it| it.file.zip(it.line)),
            None => self.mapped(offset).map(|(file, line, _)| (file, line)),
        }
    }

    fn address(&self, offset: ModuleOffset) -> Option<(&addr2line::Context<DwarfBytes<'a>>, u64)> {
        self.dwarf.as_ref().map(|(dwarf, start)| (dwarf, offset.0.saturating_sub(start.0).into()))
    }

    fn mapped(&self, offset: ModuleOffset) -> Option<(&'a str, u32, u32)> {
        let (map, start): (&SourceMap, _) = (self.module.source_map.get()?, self.module.function_at(offset));
        map.place(self.module.bodies[start].start, offset).map(|(file, place)| (file, place.line, place.column))
    }
}

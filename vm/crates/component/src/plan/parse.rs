//! Validates a component, but for the bodies of its functions, and collects the definitions of each one in it.

use std::ops::Range;

use mimeo_core::{Engine, InvalidModule, internals};
use wasmparser::types::Types;
use wasmparser::{
    BinaryReader, CanonicalFunction, Chunk, ComponentAlias, ComponentExport, ComponentImport, ComponentInstance,
    ComponentType, Encoding, Instance, Parser, Payload, SectionLimited, ValidPayload, Validator, WasmFeatures,
};

const COMPONENT_FEATURES: WasmFeatures = WasmFeatures::COMPONENT_MODEL
    .union(WasmFeatures::CM_ASYNC)
    .union(WasmFeatures::CM_ASYNC_STACKFUL)
    .union(WasmFeatures::CM_MORE_ASYNC_BUILTINS)
    .union(WasmFeatures::CM_THREADING)
    .union(WasmFeatures::CM_FIXED_LENGTH_LISTS)
    .union(WasmFeatures::CM_MAP)
    .union(WasmFeatures::CM_IMPLEMENTS);

/// How deep components may lie, or be instantiated, inside each other.
pub const DEEPEST: usize = 100;

type Result<T> = std::result::Result<T, InvalidModule>;

pub struct Parsed<'a> {
    pub root: Definition<'a>,
    /// Where each core module lies.
    pub modules: Vec<Range<usize>>,
}

pub struct Definition<'a> {
    pub items: Vec<Item<'a>>,
    pub types: Types,
    pub start: u64,
    /// Its bytes, without those of the modules and components in it.
    pub own_size: usize,
}

pub enum Item<'a> {
    Module(usize),
    Component(Box<Definition<'a>>),
    CoreInstance(Instance<'a>),
    Instance(ComponentInstance<'a>),
    Alias(ComponentAlias<'a>),
    Resource { destructor: Option<u32> },
    OtherType,
    Canon { function: CanonicalFunction, is_cancellable: bool },
    Import(ComponentImport<'a>),
    Export(ComponentExport<'a>),
}

pub fn parse<'a>(engine: &Engine, bytes: &'a [u8]) -> Result<Parsed<'a>> {
    if !bytes.starts_with(b"\0asm") {
        let cause = if bytes.is_empty() { "unexpected end: the file is empty" } else { "magic header not detected" };
        return Err(InvalidModule::new(0, format!("{cause}: this is not a WebAssembly component")));
    }
    let features = internals::proposals(engine) | COMPONENT_FEATURES;
    let mut reader = Reader { bytes, validator: Validator::new_with_features(features), modules: Vec::new() };
    let mut parser = Parser::new(0);
    parser.set_features(features);
    let root = reader.read(parser, 0..bytes.len() as u64, 0)?;
    Ok(Parsed { root, modules: reader.modules })
}

struct Reader<'a> {
    bytes: &'a [u8],
    validator: Validator,
    modules: Vec<Range<usize>>,
}

impl<'a> Reader<'a> {
    /// Reads a component, or a module, which has no items.
    fn read(&mut self, mut parser: Parser, range: Range<u64>, depth: usize) -> Result<Definition<'a>> {
        let (mut rest, mut items) = (self.slice(&range)?, Vec::new());
        let mut own_size = rest.len();
        if depth > DEEPEST {
            return Err(InvalidModule::new(
                range.start,
                format!("components are nested deeper than the limit of {DEEPEST}"),
            ));
        }
        loop {
            let Chunk::Parsed { consumed, payload } = parser.parse(rest, true)? else {
                unreachable!("the parser has been told that no more bytes will come")
            };
            rest = &rest[consumed..];
            match &payload {
                Payload::Version { encoding: Encoding::Module, .. } if depth == 0 => {
                    return Err(InvalidModule::new(4, "this is a core module, and a component is expected here"));
                }
                Payload::ComponentCanonicalSection(section) => {
                    self.canonical_section(section.range(), &mut items)?;
                    continue;
                }
                _ => {}
            }
            if let ValidPayload::End(types) = self.validator.payload(&payload)? {
                return Ok(Definition { items, types, start: range.start, own_size });
            }
            let mut skip = |len: u64| {
                let cut_short = || InvalidModule::new(range.end, "unexpected end-of-file");
                rest = rest.get(len as usize..).ok_or_else(cut_short)?;
                own_size -= len as usize;
                Result::Ok(())
            };
            match payload {
                Payload::CodeSectionStart { size, .. } => {
                    parser.skip_section();
                    skip(size.into())?;
                }
                Payload::ModuleSection { parser, unchecked_range: inner } => {
                    skip(inner.end - inner.start)?;
                    items.push(Item::Module(self.modules.len()));
                    self.modules.push(inner.start as usize..inner.end as usize);
                    self.read(parser, inner, depth + 1)?;
                }
                Payload::ComponentSection { parser, unchecked_range: inner } => {
                    skip(inner.end - inner.start)?;
                    items.push(Item::Component(Box::new(self.read(parser, inner, depth + 1)?)));
                }
                Payload::InstanceSection(section) => collect(section, &mut items, Item::CoreInstance)?,
                Payload::ComponentInstanceSection(section) => collect(section, &mut items, Item::Instance)?,
                Payload::ComponentAliasSection(section) => collect(section, &mut items, Item::Alias)?,
                Payload::ComponentImportSection(section) => collect(section, &mut items, Item::Import)?,
                Payload::ComponentExportSection(section) => collect(section, &mut items, Item::Export)?,
                Payload::ComponentTypeSection(section) => collect(section, &mut items, |ty| match ty {
                    ComponentType::Resource { dtor, .. } => Item::Resource { destructor: dtor },
                    _ => Item::OtherType,
                })?,
                _ => {}
            }
        }
    }

    fn slice(&self, range: &Range<u64>) -> Result<&'a [u8]> {
        let cut_short = || InvalidModule::new(self.bytes.len() as u64, "unexpected end-of-file");
        self.bytes.get(range.start as usize..range.end as usize).ok_or_else(cut_short)
    }

    /// WASI 0.3.0's toolchains mark some built-ins as `cancellable`, which wasmparser no longer reads. It gets a copy
    /// without those marks.
    fn canonical_section(&mut self, range: Range<u64>, items: &mut Vec<Item<'a>>) -> Result<()> {
        let (mut copy, features) = (self.slice(&range)?.to_vec(), *self.validator.features());
        let mut reader = BinaryReader::new_features(&copy, range.start, features);
        let (count, mut at) = (reader.read_var_u32()?, reader.current_position());
        for _ in 0..count {
            let is_cancellable = matches!(copy[at..], [0x0c | 0x20 | 0x21 | 0x29..=0x2d, 1, ..]);
            if is_cancellable {
                copy[at + 1] = 0;
            }
            let mut reader = BinaryReader::new_features(&copy[at..], range.start + at as u64, features);
            items.push(Item::Canon { function: reader.read()?, is_cancellable });
            at += reader.current_position();
        }
        let section = SectionLimited::new(BinaryReader::new_features(&copy, range.start, features))?;
        Ok(self.validator.component_canonical_section(&section)?)
    }
}

fn collect<'a, T: wasmparser::FromReader<'a>>(
    section: SectionLimited<'a, T>,
    items: &mut Vec<Item<'a>>,
    wrap: impl Fn(T) -> Item<'a>,
) -> Result<()> {
    section.into_iter().try_for_each(|item| item.map(|item| items.push(wrap(item)))).map_err(Into::into)
}

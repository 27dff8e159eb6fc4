//! Validates a component, but for the bodies of its functions, and collects the definitions of each one in it.

use std::ops::Range;

use mimeo_core::{Engine, InvalidModule, internals};
use wasmparser::types::Types;
use wasmparser::{
    BinaryReaderError, CanonicalFunction, Chunk, ComponentAlias, ComponentExport, ComponentImport, ComponentInstance,
    ComponentType, Encoding, Instance, Parser, Payload, SectionLimited, ValidPayload, Validator, WasmFeatures,
};

/// How deep components may lie, or be instantiated, inside each other.
pub const DEEPEST: usize = 100;

type Result<T> = std::result::Result<T, Refusal>;

struct Refusal(InvalidModule);

impl Refusal {
    fn new(offset: u64, cause: impl Into<String>) -> Self {
        Self(InvalidModule::new(offset, cause))
    }
}

impl From<BinaryReaderError> for Refusal {
    fn from(error: BinaryReaderError) -> Self {
        Self::new(error.offset(), error.message())
    }
}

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
    Canon(CanonicalFunction),
    Import(ComponentImport<'a>),
    Export(ComponentExport<'a>),
}

pub fn parse<'a>(engine: &Engine, bytes: &'a [u8]) -> std::result::Result<Parsed<'a>, InvalidModule> {
    if !bytes.starts_with(b"\0asm") {
        let cause = if bytes.is_empty() { "unexpected end: the file is empty" } else { "magic header not detected" };
        return Err(InvalidModule::new(0, format!("{cause}: this is not a WebAssembly component")));
    }
    let features: WasmFeatures = internals::component_proposals(engine).filter_map(WasmFeatures::from_name).collect();
    let mut reader = Reader { bytes, validator: Validator::new_with_features(features), modules: Vec::new() };
    let mut parser = Parser::new(0);
    parser.set_features(features);
    let root = reader.read(parser, 0..bytes.len() as u64, 0).map_err(|Refusal(error)| error)?;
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
            return Err(Refusal::new(range.start, format!("components are nested deeper than the limit of {DEEPEST}")));
        }
        loop {
            let Chunk::Parsed { consumed, payload } = parser.parse(rest, true)? else {
                unreachable!("the parser has been told that no more bytes will come")
            };
            rest = &rest[consumed..];
            if depth == 0 && matches!(payload, Payload::Version { encoding: Encoding::Module, .. }) {
                return Err(Refusal::new(4, "this is a core module, and a component is expected here"));
            }
            if let ValidPayload::End(types) = self.validator.payload(&payload)? {
                return Ok(Definition { items, types, start: range.start, own_size });
            }
            let mut skip = |len: u64| {
                let cut_short = || Refusal::new(range.end, "unexpected end-of-file");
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
                Payload::ComponentCanonicalSection(section) => collect(section, &mut items, Item::Canon)?,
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
        let cut_short = || Refusal::new(self.bytes.len() as u64, "unexpected end-of-file");
        self.bytes.get(range.start as usize..range.end as usize).ok_or_else(cut_short)
    }
}

fn collect<'a, T: wasmparser::FromReader<'a>>(
    section: SectionLimited<'a, T>,
    items: &mut Vec<Item<'a>>,
    wrap: impl Fn(T) -> Item<'a>,
) -> Result<()> {
    section.into_iter().try_for_each(|item| item.map(|item| items.push(wrap(item)))).map_err(Into::into)
}

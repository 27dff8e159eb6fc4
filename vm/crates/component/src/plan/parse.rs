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
    let root = reader.read(parser).map_err(|Refusal(error)| error)?;
    Ok(Parsed { root, modules: reader.modules })
}

struct Reader<'a> {
    bytes: &'a [u8],
    validator: Validator,
    modules: Vec<Range<usize>>,
}

/// A component or a module whose end has not been reached.
struct Open<'a> {
    parser: Parser,
    range: Range<u64>,
    rest: &'a [u8],
    own_size: usize,
    items: Vec<Item<'a>>,
    is_module: bool,
}

enum Stop<'a> {
    Nested(Box<Open<'a>>),
    End(Box<Types>),
}

impl<'a> Reader<'a> {
    /// Reads a component, and all that is nested in it.
    fn read(&mut self, parser: Parser) -> Result<Definition<'a>> {
        let mut open = vec![self.open(parser, 0..self.bytes.len() as u64, false)?];
        loop {
            let depth = open.len() - 1;
            match self.advance(&mut open[depth], depth)? {
                Stop::Nested(inner) if depth == DEEPEST => {
                    let cause = format!("components are nested deeper than the limit of {DEEPEST}");
                    return Err(Refusal::new(inner.range.start, cause));
                }
                Stop::Nested(inner) => open.push(*inner),
                Stop::End(types) => {
                    let Open { items, range, own_size, is_module, .. } = open.remove(depth);
                    let definition = Definition { items, types: *types, start: range.start, own_size };
                    match open.last_mut() {
                        None => return Ok(definition),
                        Some(_) if is_module => {}
                        Some(outer) => outer.items.push(Item::Component(Box::new(definition))),
                    }
                }
            }
        }
    }

    fn open(&self, parser: Parser, range: Range<u64>, is_module: bool) -> Result<Open<'a>> {
        let rest = self.slice(&range)?;
        Ok(Open { parser, range, rest, own_size: rest.len(), items: Vec::new(), is_module })
    }

    fn advance(&mut self, open: &mut Open<'a>, depth: usize) -> Result<Stop<'a>> {
        let Open { parser, range, rest, own_size, items, .. } = open;
        loop {
            let Chunk::Parsed { consumed, payload } = parser.parse(rest, true)? else {
                unreachable!("the parser has been told that no more bytes will come")
            };
            *rest = &rest[consumed..];
            if depth == 0 && matches!(payload, Payload::Version { encoding: Encoding::Module, .. }) {
                return Err(Refusal::new(4, "this is a core module, and a component is expected here"));
            }
            if let ValidPayload::End(types) = self.validator.payload(&payload)? {
                return Ok(Stop::End(Box::new(types)));
            }
            let mut skip = |len: u64| {
                let cut_short = || Refusal::new(range.end, "unexpected end-of-file");
                *rest = rest.get(len as usize..).ok_or_else(cut_short)?;
                *own_size -= len as usize;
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
                    return Ok(Stop::Nested(Box::new(self.open(parser, inner, true)?)));
                }
                Payload::ComponentSection { parser, unchecked_range: inner } => {
                    skip(inner.end - inner.start)?;
                    return Ok(Stop::Nested(Box::new(self.open(parser, inner, false)?)));
                }
                Payload::InstanceSection(section) => collect(section, items, Item::CoreInstance)?,
                Payload::ComponentInstanceSection(section) => collect(section, items, Item::Instance)?,
                Payload::ComponentAliasSection(section) => collect(section, items, Item::Alias)?,
                Payload::ComponentCanonicalSection(section) => collect(section, items, Item::Canon)?,
                Payload::ComponentImportSection(section) => collect(section, items, Item::Import)?,
                Payload::ComponentExportSection(section) => collect(section, items, Item::Export)?,
                Payload::ComponentTypeSection(section) => collect(section, items, |ty| match ty {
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

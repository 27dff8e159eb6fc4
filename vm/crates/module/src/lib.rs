//! A decoded module: immutable, shared between threads, and the same for every tier.
//!
//! An engine's [`settings`] and [`statistics`] are here too, as every layer above has a use for them.
#![allow(missing_docs, reason = "this crate is internal")]

mod bytes;
mod convert;
mod decode;
pub mod demangle;
pub mod effects;
mod error;
mod feed;
pub mod frame_shape;
mod index;
pub mod live_locals;
mod names;
pub mod object_layout;
pub mod opcode;
pub mod operator_text;
mod outline;
mod recent_shapes;
mod registry;
pub mod settings;
pub mod source_map;
pub mod statistics;
mod stored_bytes;
pub mod switching;
mod table_writes;
mod type_text;
mod types;
mod validate;

use std::collections::HashMap;
use std::ops::Range;
use std::sync::OnceLock;

use cranelift_entity::PrimaryMap;
use once_cell::race::OnceBox;
use serde::{Deserialize, Serialize};
use wasmparser::{BinaryReader, FunctionBody, WasmFeatures};

pub use self::bytes::ModuleBytes;
pub use self::error::InvalidModule;
pub use self::index::*;
pub use self::registry::{DefinedType, SubType, TypeHandle};
pub use self::stored_bytes::{Recover, StoredBytes};
pub use self::types::*;

/// What Mimeo runs: WebAssembly 3.0, the older encoding of exceptions, threads, wide arithmetic, custom page sizes
/// and stack switching.
pub const FEATURES: WasmFeatures = WasmFeatures::WASM3
    .union(WasmFeatures::LEGACY_EXCEPTIONS)
    .union(WasmFeatures::THREADS)
    .union(WasmFeatures::WIDE_ARITHMETIC)
    .union(WasmFeatures::CUSTOM_PAGE_SIZES)
    .union(WasmFeatures::STACK_SWITCHING);

/// The largest module, in bytes. It keeps every [`ModuleOffset`] below 2^31.
pub const MAX_MODULE_SIZE: usize = 1 << 30;

/// A module whose sections are valid. Its function bodies are valid once [`Module::body`] hands them out.
#[derive(Default)]
pub struct Module {
    bytes: ModuleBytes,
    pub types: PrimaryMap<TypeIndex, TypeHandle>,
    /// For each type, the first index that has it.
    first_indices: HashMap<TypeId, TypeIndex>,
    pub imports: Vec<Import>,
    pub imported: ImportCounts,
    pub functions: PrimaryMap<FuncIndex, TypeIndex>,
    pub tables: PrimaryMap<TableIndex, Table>,
    pub memories: PrimaryMap<MemoryIndex, MemoryType>,
    pub globals: PrimaryMap<GlobalIndex, Global>,
    pub tags: PrimaryMap<TagIndex, TypeIndex>,
    pub exports: Vec<Export>,
    pub start: Option<FuncIndex>,
    pub elements: PrimaryMap<ElemIndex, ElementSegment>,
    pub data: PrimaryMap<DataIndex, DataSegment>,
    pub bodies: PrimaryMap<DefinedFuncIndex, Span>,
    /// The id and the contents of each section but the custom ones.
    sections: Vec<(u8, Span)>,
    pub custom_sections: Vec<(Box<str>, Span)>,
    /// Whether it declares a struct, an array, a continuation or a tag, so that its code may allocate.
    pub allocates: bool,
    /// Present unless the function bodies were validated while it was loaded.
    checks: Option<validate::Checks>,
    /// Once the bodies are validated, all those that could write a table.
    may_write_tables: OnceBox<Vec<DefinedFuncIndex>>,
    unwritten_tables: OnceBox<Vec<TableIndex>>,
    exports_by_name: OnceLock<HashMap<Box<str>, Entity>>,
    names: OnceLock<names::Names>,
    recent_shapes: mimeo_sys::ForkSafeMutex<recent_shapes::RecentShapes>,
    /// Set by whoever has loaded it from a file.
    pub source_map: OnceLock<source_map::LazySourceMap>,
    /// Whether the entries of its DWARF can be read by recursion. The first backtrace that needs them finds out.
    pub has_shallow_dwarf: OnceLock<bool>,
}

/// A stretch of the module's bytes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Span {
    pub start: ModuleOffset,
    pub len: u32,
}

impl Span {
    fn new(range: Range<u64>) -> Self {
        Self { start: ModuleOffset(range.start as u32), len: (range.end - range.start) as u32 }
    }

    #[inline]
    fn range(self) -> Range<usize> {
        self.start.0 as usize..self.start.0 as usize + self.len as usize
    }

    #[inline]
    fn reader(self, module: &[u8]) -> BinaryReader<'_> {
        BinaryReader::new_features(&module[self.range()], self.start.0.into(), FEATURES)
    }
}

/// How many entries at the start of each index space are imports.
#[derive(Clone, Copy, Debug, Default)]
pub struct ImportCounts {
    pub functions: u32,
    pub tables: u32,
    pub memories: u32,
    pub globals: u32,
    pub tags: u32,
}

/// Something that a module can import or export.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Entity {
    Func(FuncIndex),
    Table(TableIndex),
    Memory(MemoryIndex),
    Global(GlobalIndex),
    Tag(TagIndex),
}

#[derive(Debug)]
pub struct Import {
    pub module: Box<str>,
    pub name: Box<str>,
    pub entity: Entity,
}

#[derive(Debug)]
pub struct Export {
    pub name: Box<str>,
    pub entity: Entity,
}

#[derive(Debug)]
pub struct Table {
    pub ty: TableType,
    /// The first value of every element; absent for an import.
    pub init: Option<ConstExpr>,
}

#[derive(Debug)]
pub struct Global {
    pub ty: GlobalType,
    /// The first value; absent for an import.
    pub init: Option<ConstExpr>,
}

/// A constant expression, with the forms that are a single instruction already decoded.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum ConstExpr {
    /// The bits of an integer or float, zero-extended, or a null reference.
    Bits(u64),
    Func(FuncIndex),
    Code(Span),
}

#[derive(Debug)]
pub struct ElementSegment {
    pub ty: RefType,
    pub mode: ElementMode,
    pub items: ElementItems,
}

#[derive(Clone, Copy, Debug)]
pub enum ElementMode {
    Active { table: TableIndex, offset: ConstExpr },
    Passive,
    Declared,
}

#[derive(Debug)]
pub enum ElementItems {
    Functions(Box<[FuncIndex]>),
    Expressions(Box<[ConstExpr]>),
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct DataSegment {
    /// Where instantiation copies it; absent for a passive segment.
    pub target: Option<(MemoryIndex, ConstExpr)>,
    pub bytes: Span,
}

impl Module {
    /// The whole binary form. This and the like fail only where [stored bytes](StoredBytes) are damaged beyond recovery.
    pub fn bytes(&self) -> Result<&[u8], InvalidModule> {
        self.bytes.all()
    }

    /// The size of the binary form.
    pub fn size(&self) -> usize {
        self.bytes.size()
    }

    /// The whole binary form, of which only `span` may be relied on.
    #[inline]
    pub fn bytes_around(&self, span: Span) -> Result<&[u8], InvalidModule> {
        self.bytes.around(span.range())
    }

    #[inline]
    pub fn slice(&self, span: Span) -> Result<&[u8], InvalidModule> {
        self.bytes_around(span).map(|all| &all[span.range()])
    }

    /// Reads `span`, reporting positions as module offsets.
    #[inline]
    pub fn reader(&self, span: Span) -> Result<BinaryReader<'_>, InvalidModule> {
        self.bytes_around(span).map(|all| span.reader(all))
    }

    /// Where the contents of the code section begin.
    pub fn code_start(&self) -> Option<ModuleOffset> {
        self.sections.iter().find(|&&(id, _)| id == 10).map(|(_, span)| span.start)
    }

    /// The valid body of a function. It is checked now, unless that has been done.
    pub fn body(&self, func: DefinedFuncIndex) -> Result<FunctionBody<'_>, InvalidModule> {
        if let Some(checks) = &self.checks {
            self.validate_body(checks, func, &mut Default::default())?;
        }
        Ok(FunctionBody::new(self.reader(self.bodies[func])?))
    }

    /// The size of all function bodies together.
    pub fn code_size(&self) -> usize {
        match (self.bodies.values().next(), self.bodies.values().next_back()) {
            (Some(first), Some(last)) => (last.start.0 + last.len - first.start.0) as usize,
            _ => 0,
        }
    }

    /// Whether memory 0 is the module's own and has 32-bit addresses.
    #[inline]
    pub fn defines_guardable_memory_first(&self) -> bool {
        self.imported.memories == 0 && self.memories.values().next().is_some_and(|ty| ty.can_be_guarded())
    }

    /// The function's place among those with a body, unless it is an import.
    #[inline]
    pub fn defined(&self, func: FuncIndex) -> Option<DefinedFuncIndex> {
        func.0.checked_sub(self.imported.functions).map(DefinedFuncIndex)
    }

    #[inline]
    pub fn func_index(&self, func: DefinedFuncIndex) -> FuncIndex {
        FuncIndex(func.0 + self.imported.functions)
    }

    /// The function whose body holds `offset`.
    #[inline]
    pub fn function_at(&self, offset: ModuleOffset) -> DefinedFuncIndex {
        let after = self.bodies.as_values_slice().partition_point(|body| body.start <= offset);
        DefinedFuncIndex(after.saturating_sub(1) as u32)
    }

    #[inline]
    pub fn func_type(&self, func: FuncIndex) -> &TypeHandle {
        &self.types[self.functions[func]]
    }

    #[inline]
    pub fn func_signature(&self, func: FuncIndex) -> &Signature {
        self.func_type(func).signature()
    }

    /// The first index of a type that this module mentions. Unlike the id, it is the same in every process.
    #[inline]
    pub fn index_of(&self, ty: TypeId) -> TypeIndex {
        self.first_indices[&ty]
    }

    /// A type that this module mentions.
    #[inline]
    pub fn defined_type(&self, ty: TypeId) -> &DefinedType {
        &self.types[self.index_of(ty)]
    }

    #[inline]
    pub fn tag_type(&self, tag: TagIndex) -> &TypeHandle {
        &self.types[self.tags[tag]]
    }

    /// The declared type of an import or export.
    pub fn entity_type(&self, entity: Entity) -> ExternType {
        match entity {
            Entity::Func(index) => ExternType::Func(self.func_type(index).clone()),
            Entity::Table(index) => ExternType::Table(self.tables[index].ty),
            Entity::Memory(index) => ExternType::Memory(self.memories[index]),
            Entity::Global(index) => ExternType::Global(self.globals[index].ty),
            Entity::Tag(index) => ExternType::Tag(self.tag_type(index).clone()),
        }
    }

    /// Fails unless something of type `found` satisfies one of this module's imports.
    pub fn check_import(&self, import: &Import, found: &ExternType) -> anyhow::Result<()> {
        let (from, name, expected) = (&import.module, &import.name, self.entity_type(import.entity));
        anyhow::ensure!(
            found.satisfies(&expected),
            "incompatible import type for {from}.{name}: expected {expected}, found {found}"
        );
        Ok(())
    }

    pub fn export(&self, name: &str) -> Option<Entity> {
        // Host functions look up `memory` on every call, and comparing a few names is quicker than hashing one.
        if self.exports.len() <= 16 {
            return self.exports.iter().find(|export| &*export.name == name).map(|export| export.entity);
        }
        let index = || self.exports.iter().map(|export| (export.name.clone(), export.entity)).collect();
        self.exports_by_name.get_or_init(index).get(name).copied()
    }

    /// The contents of the first custom section with this name, or none if there is none or it is damaged.
    pub fn custom_bytes(&self, name: &str) -> &[u8] {
        self.custom_section(name).and_then(|span| self.slice(span).ok()).unwrap_or_default()
    }

    /// The contents of the first custom section with this name.
    #[inline]
    pub fn custom_section(&self, name: &str) -> Option<Span> {
        self.custom_sections.iter().find(|section| &*section.0 == name).map(|section| section.1)
    }
}

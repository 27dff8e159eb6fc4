//! The types of imports and exports.

use std::fmt::{self, Display, Formatter};

use anyhow::{Result, ensure};
use mimeo_module::{self as module, Limits};

use super::{FuncType, RefType, ValType, accessors, predicates};

/// The type of an import or export. It prints as in the text format.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum ExternType {
    /// A function.
    Func(FuncType),
    /// A global.
    Global(GlobalType),
    /// A table.
    Table(TableType),
    /// A linear memory.
    Memory(MemoryType),
    /// An exception tag.
    Tag(TagType),
}

impl ExternType {
    accessors! {
        func unwrap_func "a function type": Self::Func(ty) => ty, &FuncType;
        global unwrap_global "a global type": Self::Global(ty) => ty, &GlobalType;
        table unwrap_table "a table type": Self::Table(ty) => ty, &TableType;
        memory unwrap_memory "a memory type": Self::Memory(ty) => ty, &MemoryType;
        tag unwrap_tag "a tag type": Self::Tag(ty) => ty, &TagType;
    }

    pub(in crate::api) fn from_raw(ty: module::ExternType) -> Self {
        match ty {
            module::ExternType::Func(ty) => Self::Func(FuncType(ty)),
            module::ExternType::Global(ty) => Self::Global(GlobalType::from_raw(ty)),
            module::ExternType::Table(ty) => Self::Table(TableType::from_raw(ty)),
            module::ExternType::Memory(ty) => Self::Memory(MemoryType(ty)),
            module::ExternType::Tag(ty) => Self::Tag(TagType(FuncType(ty))),
        }
    }
}

macro_rules! variants {
    ($($variant:ident($type:ty))*) => {$(
        impl From<$type> for ExternType {
            fn from(ty: $type) -> Self {
                Self::$variant(ty)
            }
        }
    )*};
}
variants! { Func(FuncType) Global(GlobalType) Table(TableType) Memory(MemoryType) Tag(TagType) }

impl Display for ExternType {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let raw = match self {
            Self::Func(ty) => module::ExternType::Func(ty.0.clone()),
            Self::Global(ty) => module::ExternType::Global(ty.raw()),
            Self::Table(ty) => module::ExternType::Table(ty.raw()),
            Self::Memory(ty) => module::ExternType::Memory(ty.0),
            Self::Tag(ty) => module::ExternType::Tag(ty.0.0.clone()),
        };
        raw.fmt(f)
    }
}

/// Whether a global or a field can change.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Mutability {
    /// It cannot.
    Const,
    /// It can.
    Var,
}

impl Mutability {
    predicates! {
        is_const "constant" => Self::Const,
        is_var "variable" => Self::Var,
    }

    pub(super) fn of(mutable: bool) -> Self {
        if mutable { Self::Var } else { Self::Const }
    }
}

/// The type of a [`Global`](crate::Global).
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct GlobalType {
    content: ValType,
    mutability: Mutability,
}

impl GlobalType {
    /// A global that holds `content`.
    pub fn new(content: ValType, mutability: Mutability) -> Self {
        Self { content, mutability }
    }

    /// The type of its value.
    pub fn content(&self) -> &ValType {
        &self.content
    }

    /// Whether its value can change.
    pub fn mutability(&self) -> Mutability {
        self.mutability
    }

    pub(in crate::api) fn raw(&self) -> module::GlobalType {
        module::GlobalType { content: self.content.raw(), mutable: self.mutability.is_var() }
    }

    pub(in crate::api) fn from_raw(ty: module::GlobalType) -> Self {
        Self::new(ValType::from_raw(ty.content), Mutability::of(ty.mutable))
    }
}

/// The type of a [`Tag`](crate::Tag).
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct TagType(FuncType);

impl TagType {
    /// A tag whose exceptions carry the parameters of `ty`.
    pub fn new(ty: FuncType) -> Self {
        Self(ty)
    }

    /// The function type whose parameters its exceptions carry.
    pub fn ty(&self) -> &FuncType {
        &self.0
    }
}

/// The type of a [`Table`](crate::Table). Sizes are in elements.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct TableType {
    element: RefType,
    limits: Limits,
    is_64: bool,
}

impl TableType {
    /// A table with 32-bit indices.
    pub fn new(element: RefType, minimum: u32, maximum: Option<u32>) -> Self {
        Self { is_64: false, ..Self::new64(element, minimum.into(), maximum.map(u64::from)) }
    }

    /// A table with 64-bit indices.
    pub fn new64(element: RefType, minimum: u64, maximum: Option<u64>) -> Self {
        Self { element, limits: Limits { minimum, maximum }, is_64: true }
    }

    /// The type of its elements.
    pub fn element(&self) -> &RefType {
        &self.element
    }

    /// Its least size.
    pub fn minimum(&self) -> u64 {
        self.limits.minimum
    }

    /// Its greatest size.
    pub fn maximum(&self) -> Option<u64> {
        self.limits.maximum
    }

    /// Whether its indices have 64 bits.
    pub fn is_64(&self) -> bool {
        self.is_64
    }

    pub(in crate::api) fn raw(&self) -> module::TableType {
        module::TableType { element: self.element.raw(), limits: self.limits, is_64: self.is_64 }
    }

    pub(in crate::api) fn from_raw(ty: module::TableType) -> Self {
        Self { element: RefType::from_raw(ty.element), limits: ty.limits, is_64: ty.is_64 }
    }
}

/// The type of a [`Memory`](crate::Memory). Sizes are in pages of 64 KiB.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct MemoryType(pub(in crate::api) module::MemoryType);

impl MemoryType {
    /// A memory with 32-bit addresses.
    pub fn new(minimum: u32, maximum: Option<u32>) -> Self {
        Self(Self::builder().min(minimum.into()).max(maximum.map(u64::from)).0)
    }

    /// A memory with 64-bit addresses.
    pub fn new64(minimum: u64, maximum: Option<u64>) -> Self {
        Self(Self::builder().min(minimum).max(maximum).memory64(true).0)
    }

    /// A memory with 32-bit addresses that is declared `shared`, as a [`SharedMemory`](crate::SharedMemory) must be.
    pub fn shared(minimum: u32, maximum: u32) -> Self {
        Self(Self::builder().min(minimum.into()).max(Some(maximum.into())).shared(true).0)
    }

    /// Makes any other combination.
    pub fn builder() -> MemoryTypeBuilder {
        MemoryTypeBuilder::new()
    }

    /// Its least size.
    pub fn minimum(&self) -> u64 {
        self.0.limits.minimum
    }

    /// Its greatest size.
    pub fn maximum(&self) -> Option<u64> {
        self.0.limits.maximum
    }

    /// Whether its addresses have 64 bits.
    pub fn is_64(&self) -> bool {
        self.0.is_64
    }

    /// Whether it is declared `shared`.
    pub fn is_shared(&self) -> bool {
        self.0.shared
    }

    /// The bytes in a page.
    pub fn page_size(&self) -> u64 {
        self.0.page_size()
    }

    /// The binary logarithm of that.
    pub fn page_size_log2(&self) -> u8 {
        self.0.page_size_log2
    }

    /// Applies the rules that validation applies to a module's own memories.
    pub(in crate::api) fn check(&self) -> Result<()> {
        ensure!(matches!(self.page_size_log2(), 0 | 16), "a page must have 1 or 65536 bytes");
        let (minimum, reach) = (self.minimum(), self.0.most_pages());
        let maximum = self.maximum().unwrap_or(reach);
        ensure!(minimum.max(maximum) <= reach, "a memory with such addresses can have at most {reach} pages");
        ensure!(minimum <= maximum, "a memory's minimum of {minimum} pages is above its maximum of {maximum}");
        ensure!(!self.is_shared() || self.maximum().is_some(), "a shared memory must have a maximum");
        Ok(())
    }
}

/// Makes a [`MemoryType`].
#[derive(Clone, Debug)]
pub struct MemoryTypeBuilder(module::MemoryType);

impl Default for MemoryTypeBuilder {
    fn default() -> Self {
        Self(module::MemoryType {
            limits: Limits { minimum: 0, maximum: None },
            is_64: false,
            shared: false,
            page_size_log2: module::MemoryType::USUAL_PAGE_SIZE_LOG2,
        })
    }
}

impl MemoryTypeBuilder {
    /// An empty memory with 32-bit addresses and no maximum.
    pub fn new() -> Self {
        Self::default()
    }

    /// Sets the least size.
    pub fn min(&mut self, minimum: u64) -> &mut Self {
        self.0.limits.minimum = minimum;
        self
    }

    /// Sets the greatest size.
    pub fn max(&mut self, maximum: Option<u64>) -> &mut Self {
        self.0.limits.maximum = maximum;
        self
    }

    /// Sets whether addresses have 64 bits.
    pub fn memory64(&mut self, memory64: bool) -> &mut Self {
        self.0.is_64 = memory64;
        self
    }

    /// Sets whether it is declared `shared`.
    pub fn shared(&mut self, shared: bool) -> &mut Self {
        self.0.shared = shared;
        self
    }

    /// Sets the binary logarithm of the bytes in a page: 16, as by default, or 0.
    pub fn page_size_log2(&mut self, page_size_log2: u8) -> &mut Self {
        self.0.page_size_log2 = page_size_log2;
        self
    }

    /// The type.
    ///
    /// # Errors
    /// If a module could not declare such a memory.
    pub fn build(&self) -> Result<MemoryType> {
        let ty = MemoryType(self.0);
        ty.check().map(|()| ty)
    }
}

//! The things that instances import and export.

use anyhow::{Result, ensure};
use mimeo_runtime::{self as runtime, TagId};

use super::store::{Core, Stored};
use super::{AsContext, AsContextMut, ExternType, Func, FuncType, Global, Memory, SharedMemoryId, Table, TagType};

/// Something in a store that can be imported or exported.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub enum Extern {
    /// A function.
    Func(Func),
    /// A global.
    Global(Global),
    /// A table.
    Table(Table),
    /// A linear memory, shared or not.
    Memory(Memory),
    /// An exception tag.
    Tag(Tag),
    /// A [`SharedMemory`](crate::SharedMemory) to be imported, in any store. An instance exports it as a `Memory`.
    SharedMemory(SharedMemoryId),
}

/// Defines the conversions for each kind, whose variants have the same names here and in the runtime.
macro_rules! kinds {
    ($($kind:ident $into:ident)*) => {
        impl Extern {
            $(
                #[doc = concat!("The [`", stringify!($kind), "`], if it is one.")]
                #[inline]
                pub fn $into(self) -> Option<$kind> {
                    if let Self::$kind(item) = self { Some(item) } else { None }
                }
            )*

            /// The item in its store. It must not be a `SharedMemory`.
            pub(super) fn raw(self, core: &Core) -> Result<runtime::Extern> {
                match self {
                    $(Self::$kind(item) => core.open(item.0).map(runtime::Extern::$kind),)*
                    Self::SharedMemory(_) => unreachable!("a shared memory is in no one store"),
                }
            }

            #[inline]
            pub(super) fn from_raw(core: &Core, item: runtime::Extern) -> Self {
                match item {
                    $(runtime::Extern::$kind(id) => Self::$kind($kind(core.handle(id))),)*
                }
            }
        }

        impl Export<'_> {$(
            #[doc = concat!("The [`", stringify!($kind), "`], if it is one.")]
            pub fn $into(self) -> Option<$kind> {
                self.item.$into()
            }
        )*}

        $(impl From<$kind> for Extern {
            fn from(item: $kind) -> Self {
                Self::$kind(item)
            }
        })*
    };
}
kinds! { Func into_func Global into_global Table into_table Memory into_memory Tag into_tag }

impl Extern {
    /// Its type. The minimum of a memory or a table is the size that it has now.
    ///
    /// # Panics
    /// If it belongs to another store.
    pub fn ty(&self, store: impl AsContext) -> ExternType {
        let core = store.as_context().core();
        let ty = match *self {
            Self::SharedMemory(id) => id.current_type(core.engine()).map(ExternType::Memory),
            item => item.raw(core).map(|item| ExternType::from_raw(core.extern_type(item))),
        };
        ty.unwrap_or_else(|error| panic!("{error}"))
    }

    /// The item for an instance of this store to import.
    pub(super) fn import(self, core: &mut Core) -> Result<runtime::Extern> {
        match self {
            Self::SharedMemory(id) => id.take(core.engine())?.add_to(core).map(runtime::Extern::Memory),
            item => item.raw(core),
        }
    }
}

/// One export of an [`Instance`](crate::Instance).
#[derive(Clone, Debug)]
pub struct Export<'instance> {
    pub(super) name: &'instance str,
    pub(super) item: Extern,
}

impl<'instance> Export<'instance> {
    /// Its name.
    pub fn name(&self) -> &'instance str {
        self.name
    }

    /// See [`Extern::ty`].
    pub fn ty(&self, store: impl AsContext) -> ExternType {
        self.item.ty(store)
    }

    /// The thing itself.
    pub fn into_extern(self) -> Extern {
        self.item
    }
}

/// What a handler matches an exception by. Each tag is distinct from every other, whatever their types.
#[derive(Clone, Copy, Debug)]
pub struct Tag(pub(super) Stored<TagId>);

impl Tag {
    /// Makes a tag.
    ///
    /// # Errors
    /// If its type has results.
    pub fn new(mut store: impl AsContextMut, ty: &TagType) -> Result<Self> {
        ensure!(ty.ty().results().len() == 0, "a tag cannot have results");
        let core = store.as_context_mut().core();
        let id = core.new_tag(ty.ty().0.clone());
        Ok(Self(core.handle(id)))
    }

    /// Its type.
    ///
    /// # Panics
    /// If it belongs to another store.
    pub fn ty(&self, store: impl AsContext) -> TagType {
        let core = store.as_context().core();
        TagType::new(FuncType(core.tags[core.expect(self.0)].clone()))
    }

    /// Whether two handles are to the same tag.
    pub fn eq(a: &Self, b: &Self, _store: impl AsContext) -> bool {
        a.0 == b.0
    }
}

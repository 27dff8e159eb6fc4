//! The index spaces of a module.

/// Declares index types. The crate that uses it needs `cranelift-entity` and `serde`.
#[macro_export]
macro_rules! indices {
    ($($(#[$doc:meta])* $name:ident;)*) => {$(
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, serde::Serialize, serde::Deserialize)]
        pub struct $name(pub u32);
        cranelift_entity::entity_impl!($name);
    )*};
}

indices! {
    /// A type, as the module numbers them.
    TypeIndex;
    /// A function; imported ones come first.
    FuncIndex;
    /// A function that has a body, counted from the first such.
    DefinedFuncIndex;
    /// A table; imported ones come first.
    TableIndex;
    /// A memory; imported ones come first.
    MemoryIndex;
    /// A global; imported ones come first.
    GlobalIndex;
    /// An exception tag; imported ones come first.
    TagIndex;
    /// A data segment.
    DataIndex;
    /// An element segment.
    ElemIndex;
    /// A byte position in the module's binary form.
    ModuleOffset;
}

//! WebAssembly's types as the host sees them.
//!
//! The runtime names a defined type by an id, which means something only while a handle to that type exists. These
//! forms hold the handles, so they may outlive the module that they came from.

mod defined;
mod external;
mod value;

pub use self::defined::{ArrayType, ContType, ExnType, FieldType, Finality, FuncType, StorageType, StructType};
pub use self::external::{ExternType, GlobalType, MemoryType, MemoryTypeBuilder, Mutability, TableType, TagType};
pub use self::value::{HeapType, RefType, ValType};

/// Defines a predicate for each of some patterns.
macro_rules! predicates {
    ($($name:ident $what:literal => $pattern:pat,)*) => {$(
        #[doc = concat!("Whether it is ", $what, ".")]
        pub fn $name(&self) -> bool {
            matches!(self, $pattern)
        }
    )*};
}
use predicates;

/// Defines two methods for each of some variants: one that tries for its contents, and one that insists.
macro_rules! accessors {
    ($($get:ident $unwrap:ident $what:literal: $pattern:pat => $value:expr, $type:ty;)*) => {$(
        #[doc = concat!("The contents, if it is ", $what, ".")]
        #[inline]
        pub fn $get(&self) -> Option<$type> {
            if let $pattern = self { Some($value) } else { None }
        }

        #[doc = concat!("The contents.\n\n# Panics\nUnless it is ", $what, ".")]
        #[inline]
        #[track_caller]
        pub fn $unwrap(&self) -> $type {
            self.$get().expect(concat!("expected ", $what))
        }
    )*};
}
pub(super) use accessors;

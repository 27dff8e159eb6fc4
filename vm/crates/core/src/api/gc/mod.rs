//! The host's view of the managed heap.

mod any;
mod arrays;
mod exceptions;
mod exposed;
mod external;
mod fields;
mod out_of_memory;
mod rooted;
mod structs;

use mimeo_module::HeapType;

pub use self::any::{AnyRef, EqRef, I31};
pub use self::arrays::{ArrayRef, ArrayRefPre};
pub use self::exceptions::{ExnRef, ExnRefPre};
pub(super) use self::exposed::Exposed;
pub use self::external::ExternRef;
pub use self::out_of_memory::GcHeapOutOfMemory;
pub(super) use self::rooted::RootTable;
pub use self::rooted::{OwnedRooted, RootScope, Rooted};
pub use self::structs::{StructRef, StructRefPre};

/// A kind of reference that the collector manages, and that the host therefore holds through a [`Rooted`] or an
/// [`OwnedRooted`].
pub trait GcRef: Kind + Send + Sync + 'static {}

/// The workings of [`GcRef`], which no other crate can name.
pub trait Kind: Copy {
    const HEAP_TYPE: HeapType;

    fn new(root: rooted::Root, _: Checked) -> Self;

    fn root(self) -> rooted::Root;
}

/// Vouches that a root's object is of the kind that it is given. Another crate can call [`Kind`]'s methods through a
/// [`GcRef`] bound, but cannot make this.
///
/// ```compile_fail,E0061
/// fn forge<A: mimeo::GcRef, B: mimeo::GcRef>(a: A) -> B {
///     B::new(a.root())
/// }
/// ```
pub struct Checked(());

macro_rules! kinds {
    ($($name:ident => $heap:ident,)*) => {$(
        impl GcRef for $name {}

        impl Kind for $name {
            const HEAP_TYPE: HeapType = HeapType::$heap;

            #[inline]
            fn new(root: rooted::Root, _: Checked) -> Self {
                Self(root)
            }

            #[inline]
            fn root(self) -> rooted::Root {
                self.0
            }
        }
    )*};
}

kinds! {
    AnyRef => Any,
    EqRef => Eq,
    StructRef => Struct,
    ArrayRef => Array,
    ExternRef => Extern,
    ExnRef => Exn,
}

//! The Rust types that stand for WebAssembly values in typed calls.

use anyhow::Result;
use mimeo_module::{HeapType, RefType, ValType};
use mimeo_runtime::{RawVal, Ref};

use crate::api::store::Core;
use crate::api::{Func, GcRef, I31, OwnedRooted, Rooted, V128};

/// A Rust type that stands for a WebAssembly type.
///
/// | Rust | WebAssembly |
/// |---|---|
/// | `i32`, `u32`, `i64`, `u64`, `f32`, `f64`, [`V128`] | `i32`, `i64`, `f32`, `f64`, `v128` |
/// | [`Func`] | `(ref func)` |
/// | [`I31`] | `(ref i31)` |
/// | [`Rooted`] or [`OwnedRooted`] of `ExternRef`, `AnyRef` and so on | `(ref extern)`, `(ref any)` and so on |
/// | `Option` of a reference | `funcref`, `i31ref`, `externref` and so on |
pub trait WasmTy: Value + Send {}

impl<V: Value + Send> WasmTy for V {}

/// The arguments of a typed call: one [`WasmTy`], or a tuple of up to 17.
pub trait WasmParams: Values + Send {}

impl<V: Values + Send> WasmParams for V {}

/// The results of a typed call: one [`WasmTy`], or a tuple of up to 17.
pub trait WasmResults: WasmParams {}

impl<V: WasmParams> WasmResults for V {}

/// The workings of [`WasmTy`], which no other crate can name.
pub trait Value: Sized {
    const TYPE: ValType;

    /// Never allocates in the managed heap, so cells that were filled earlier stay good.
    fn lower(self, core: &Core) -> Result<RawVal>;

    /// Takes a cell of [`Value::TYPE`] or a subtype, and never allocates either.
    fn lift(core: &mut Core, cell: RawVal) -> Self;
}

macro_rules! numbers {
    ($($rust:ty => $wasm:ident, $bits:ident, $lower:expr, $lift:expr;)*) => {$(
        impl Value for $rust {
            const TYPE: ValType = ValType::$wasm;

            #[inline]
            fn lower(self, _: &Core) -> Result<RawVal> {
                Ok(<$bits>::into($lower(self)))
            }

            #[inline]
            fn lift(_: &mut Core, cell: RawVal) -> Self {
                $lift(cell.$bits())
            }
        }
    )*};
}

numbers! {
    i32 => I32, u32, i32::cast_unsigned, u32::cast_signed;
    u32 => I32, u32, u32::from, u32::from;
    i64 => I64, u64, i64::cast_unsigned, u64::cast_signed;
    u64 => I64, u64, u64::from, u64::from;
    f32 => F32, u32, f32::to_bits, f32::from_bits;
    f64 => F64, u64, f64::to_bits, f64::from_bits;
    V128 => V128, u128, u128::from, V128::from;
}

macro_rules! references {
    ($([$($generics:tt)*] $rust:ty => $heap:expr, $lower:expr, $lift:expr;)*) => {$(
        impl<$($generics)*> Value for $rust {
            const TYPE: ValType = ValType::Ref(RefType { nullable: false, heap: $heap });

            #[inline]
            fn lower(self, core: &Core) -> Result<RawVal> {
                let lower: fn(Self, &Core) -> Result<Ref> = $lower;
                lower(self, core).map(RawVal::from)
            }

            #[inline]
            fn lift(core: &mut Core, cell: RawVal) -> Self {
                let lift: fn(&mut Core, Ref) -> Self = $lift;
                lift(core, cell.reference())
            }
        }

        impl<$($generics)*> Value for Option<$rust> {
            const TYPE: ValType = ValType::Ref(RefType { nullable: true, heap: $heap });

            #[inline]
            fn lower(self, core: &Core) -> Result<RawVal> {
                self.map_or(Ok(Ref::NULL.into()), |target| Value::lower(target, core))
            }

            #[inline]
            fn lift(core: &mut Core, cell: RawVal) -> Self {
                (!cell.reference().is_null()).then(|| Value::lift(core, cell))
            }
        }
    )*};
}

references! {
    [] Func => HeapType::Func, |func, core| core.open(func.0), |core, func| Func(core.handle(func));
    [] I31 => HeapType::I31, |number, _| Ok(number.0), |_, number| I31(number);
    [T: GcRef] Rooted<T> => T::HEAP_TYPE, |root, core| root.get(core), Core::root;
    [T: GcRef] OwnedRooted<T> => T::HEAP_TYPE, |root, core| root.get(core), Core::own;
}

/// The workings of [`WasmParams`] and [`WasmResults`], which no other crate can name.
pub trait Values: Sized {
    const TYPES: &'static [ValType];
    /// An array with a cell for each value.
    type Cells: AsMut<[RawVal]> + Default;

    fn lower_all(self, core: &Core, cells: &mut [RawVal]) -> Result<()>;

    fn lift_all(core: &mut Core, cells: &[RawVal]) -> Self;
}

impl<V: Value> Values for V {
    const TYPES: &'static [ValType] = &[V::TYPE];
    type Cells = [RawVal; 1];

    #[inline]
    fn lower_all(self, core: &Core, cells: &mut [RawVal]) -> Result<()> {
        (self,).lower_all(core, cells)
    }

    #[inline]
    fn lift_all(core: &mut Core, cells: &[RawVal]) -> Self {
        V::lift(core, cells[0])
    }
}

/// Calls a macro with each length of tuple, and the name and position of each of its members.
macro_rules! for_each_tuple {
    ($each:ident) => {
        for_each_tuple!(@step $each [] A0 0 A1 1 A2 2 A3 3 A4 4 A5 5 A6 6 A7 7 A8 8 A9 9 A10 10 A11 11 A12 12 A13 13
            A14 14 A15 15 A16 16 A17 17);
    };
    (@step $each:ident [$($done:tt)*] $name:ident $position:tt $($rest:tt)*) => {
        $each!($position; $($done)*);
        for_each_tuple!(@step $each [$($done)* $name $position] $($rest)*);
    };
    (@step $each:ident [$($done:tt)*]) => {};
}
pub(super) use for_each_tuple;

macro_rules! tuple {
    ($len:tt; $($member:ident $position:tt)*) => {
        #[allow(unused_variables, clippy::unused_unit, reason = "the tuple may be empty")]
        impl<$($member: Value),*> Values for ($($member,)*) {
            const TYPES: &'static [ValType] = &[$($member::TYPE),*];
            type Cells = [RawVal; $len];

            #[inline]
            fn lower_all(self, core: &Core, cells: &mut [RawVal]) -> Result<()> {
                $(cells[$position] = self.$position.lower(core)?;)*
                Ok(())
            }

            #[inline]
            fn lift_all(core: &mut Core, cells: &[RawVal]) -> Self {
                ($($member::lift(core, cells[$position]),)*)
            }
        }
    };
}
for_each_tuple!(tuple);

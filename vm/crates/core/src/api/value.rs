//! Values that carry their types, and their checked passage to and from the runtime's cells.

use anyhow::{Result, anyhow};
use mimeo_module as module;
use mimeo_module::object_layout::ObjectKind;
use mimeo_runtime as runtime;
use mimeo_runtime::RawVal;

use super::store::Core;
use super::types::accessors;
use super::{AnyRef, ArrayRef, AsContext, ExnRef, ExternRef, Func, HeapType, RefType, Rooted, StructRef, ValType};

/// A WebAssembly value of any type.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub enum Val {
    /// A 32-bit integer.
    I32(i32),
    /// A 64-bit integer.
    I64(i64),
    /// The bits of a 32-bit float.
    F32(u32),
    /// The bits of a 64-bit float.
    F64(u64),
    /// A 128-bit vector.
    V128(V128),
    /// A function, or null.
    FuncRef(Option<Func>),
    /// An external object, or null.
    ExternRef(Option<Rooted<ExternRef>>),
    /// An internal object, or null.
    AnyRef(Option<Rooted<AnyRef>>),
    /// An exception, or null.
    ExnRef(Option<Rooted<ExnRef>>),
    /// A continuation, or null.
    ContRef(Option<ContRef>),
}

/// A reference of any type, as a [`Table`](crate::Table) holds.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub enum Ref {
    /// A function, or null.
    Func(Option<Func>),
    /// An external object, or null.
    Extern(Option<Rooted<ExternRef>>),
    /// An internal object, or null.
    Any(Option<Rooted<AnyRef>>),
    /// An exception, or null.
    Exn(Option<Rooted<ExnRef>>),
    /// A continuation, or null.
    Cont(Option<ContRef>),
}

/// Tells the host that a reference to a continuation is not null. Only guests can hold one, so it cannot be passed back.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct ContRef;

/// A `v128`. Lane 0 is in the low bits.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct V128(u128);

impl V128 {
    /// Its bits.
    #[inline]
    pub fn as_u128(&self) -> u128 {
        self.0
    }
}

impl Val {
    accessors! {
        i32 unwrap_i32 "an `i32`": Self::I32(value) => *value, i32;
        i64 unwrap_i64 "an `i64`": Self::I64(value) => *value, i64;
        f32 unwrap_f32 "an `f32`": Self::F32(bits) => f32::from_bits(*bits), f32;
        f64 unwrap_f64 "an `f64`": Self::F64(bits) => f64::from_bits(*bits), f64;
        v128 unwrap_v128 "a `v128`": Self::V128(value) => *value, V128;
        funcref unwrap_funcref "a `funcref`": Self::FuncRef(target) => target.as_ref(), Option<&Func>;
        externref unwrap_externref "an `externref`": Self::ExternRef(target) => target.as_ref(), Option<&Rooted<ExternRef>>;
        anyref unwrap_anyref "an `anyref`": Self::AnyRef(target) => target.as_ref(), Option<&Rooted<AnyRef>>;
        exnref unwrap_exnref "an `exnref`": Self::ExnRef(target) => target.as_ref(), Option<&Rooted<ExnRef>>;
    }

    /// The null of the hierarchy that `heap_type` is in.
    pub fn null_ref(heap_type: &HeapType) -> Self {
        Ref::null(heap_type).into()
    }

    /// A null `funcref`.
    pub const fn null_func_ref() -> Self {
        Self::FuncRef(None)
    }

    /// A null `externref`.
    pub const fn null_extern_ref() -> Self {
        Self::ExternRef(None)
    }

    /// A null `anyref`.
    pub const fn null_any_ref() -> Self {
        Self::AnyRef(None)
    }

    /// Zero or null; nothing for a reference that cannot be null.
    pub fn default_for_ty(ty: &ValType) -> Option<Self> {
        ty.default_value()
    }

    /// The reference, if it is one.
    pub fn ref_(self) -> Option<Ref> {
        self.classify().err()
    }

    /// Its most precise type.
    ///
    /// # Errors
    /// If it is a reference from another store, or whose scope has ended.
    pub fn ty(&self, store: impl AsContext) -> Result<ValType> {
        self.raw_type(store.as_context().core()).map(ValType::from_raw)
    }

    /// Whether it is a value of type `ty`. Fails as [`Val::ty`] does.
    pub fn matches_ty(&self, store: impl AsContext, ty: &ValType) -> Result<bool> {
        Ok(self.ty(store)?.matches(ty))
    }

    /// The bits and type of a number or a vector, or else the reference.
    #[inline]
    fn classify(self) -> Result<(RawVal, module::ValType), Ref> {
        match self {
            Self::I32(value) => Ok(((value as u32).into(), module::ValType::I32)),
            Self::I64(value) => Ok(((value as u64).into(), module::ValType::I64)),
            Self::F32(bits) => Ok((bits.into(), module::ValType::F32)),
            Self::F64(bits) => Ok((bits.into(), module::ValType::F64)),
            Self::V128(bits) => Ok((bits.0.into(), module::ValType::V128)),
            Self::FuncRef(target) => Err(Ref::Func(target)),
            Self::ExternRef(target) => Err(Ref::Extern(target)),
            Self::AnyRef(target) => Err(Ref::Any(target)),
            Self::ExnRef(target) => Err(Ref::Exn(target)),
            Self::ContRef(target) => Err(Ref::Cont(target)),
        }
    }

    pub(super) fn raw_type(self, core: &Core) -> Result<module::ValType> {
        self.classify().map(|(_, ty)| ty).or_else(|reference| reference.raw_type(core).map(module::ValType::Ref))
    }

    /// The cell for a place of type `ty`. A reference in it is good only until something allocates.
    #[inline]
    pub(super) fn lower(self, core: &Core, ty: module::ValType) -> Result<RawVal> {
        match (self.classify(), ty) {
            (Ok((bits, own)), _) if own == ty => Ok(bits),
            (Err(reference), module::ValType::Ref(ty)) => reference.lower(core, ty).map(RawVal::from),
            _ => Err(self.mismatch(core, ty)),
        }
    }

    #[cold]
    fn mismatch(self, core: &Core, expected: module::ValType) -> anyhow::Error {
        self.raw_type(core)
            .map_or_else(|error| error, |found| anyhow!("type mismatch: expected {expected}, found {found}"))
    }

    /// The value in a cell of type `ty`, rooted if it needs to be.
    #[inline]
    pub(super) fn lift(core: &mut Core, cell: RawVal, ty: module::ValType) -> Self {
        match ty {
            module::ValType::I32 => Self::I32(cell.u32() as i32),
            module::ValType::I64 => Self::I64(cell.u64() as i64),
            module::ValType::F32 => Self::F32(cell.u32()),
            module::ValType::F64 => Self::F64(cell.u64()),
            module::ValType::V128 => Self::V128(V128(cell.u128())),
            module::ValType::Ref(ty) => Ref::lift(core, cell.reference(), ty.heap).into(),
        }
    }
}

impl Ref {
    accessors! {
        as_func unwrap_func "a `funcref`": Self::Func(target) => target.as_ref(), Option<&Func>;
        as_extern unwrap_extern "an `externref`": Self::Extern(target) => target.as_ref(), Option<&Rooted<ExternRef>>;
        as_any unwrap_any "an `anyref`": Self::Any(target) => target.as_ref(), Option<&Rooted<AnyRef>>;
        as_exn unwrap_exn "an `exnref`": Self::Exn(target) => target.as_ref(), Option<&Rooted<ExnRef>>;
    }

    /// The null of the hierarchy that `heap_type` is in.
    pub fn null(heap_type: &HeapType) -> Self {
        match heap_type.top() {
            HeapType::Func => Self::Func(None),
            HeapType::Extern => Self::Extern(None),
            HeapType::Exn => Self::Exn(None),
            HeapType::Cont => Self::Cont(None),
            _ => Self::Any(None),
        }
    }

    /// Whether it is null.
    pub fn is_null(&self) -> bool {
        matches!(self, Self::Func(None) | Self::Extern(None) | Self::Any(None) | Self::Exn(None) | Self::Cont(None))
    }

    /// Whether it is not null.
    pub fn is_non_null(&self) -> bool {
        !self.is_null()
    }

    /// Its most precise type. Fails as [`Val::ty`] does.
    pub fn ty(&self, store: impl AsContext) -> Result<RefType> {
        self.raw_type(store.as_context().core()).map(RefType::from_raw)
    }

    /// Whether it is a reference of type `ty`. Fails as [`Val::ty`] does.
    pub fn matches_ty(&self, store: impl AsContext, ty: &RefType) -> Result<bool> {
        Ok(self.ty(store)?.matches(ty))
    }

    /// The runtime's form, with the root of its hierarchy.
    fn raw(self, core: &Core) -> Result<(runtime::Ref, module::HeapType)> {
        let (target, top) = match self {
            Self::Func(target) => (target.map(|func| core.open(func.0)), module::HeapType::Func),
            Self::Extern(target) => (target.map(|root| root.get(core)), module::HeapType::Extern),
            Self::Any(target) => (target.map(|root| root.get(core)), module::HeapType::Any),
            Self::Exn(target) => (target.map(|root| root.get(core)), module::HeapType::Exn),
            Self::Cont(target) => {
                (target.map(|_| Err(anyhow!("the host cannot pass a continuation"))), module::HeapType::Cont)
            }
        };
        Ok((target.unwrap_or(Ok(runtime::Ref::NULL))?, top))
    }

    fn raw_type(self, core: &Core) -> Result<module::RefType> {
        use module::HeapType::{Any, Cont, Exn, Extern, Func, I31, NoCont, NoExn, NoExtern, NoFunc, None};
        if let Self::Cont(target) = self {
            return Ok(module::RefType { nullable: target.is_none(), heap: target.map_or(NoCont, |_| Cont) });
        }
        let (target, top) = self.raw(core)?;
        let heap = match (top, target.is_null()) {
            (Func, true) => NoFunc,
            (Extern, true) => NoExtern,
            (Exn, true) => NoExn,
            (_, true) => None,
            (Func, false) => core.func_type(core.function(target)).heap_type(),
            (Any, false) if target.is_i31() => I31,
            (Any, false) if core.heap.header(target).kind() != ObjectKind::Extern => core.type_of(target).heap_type(),
            (_, false) => top,
        };
        Ok(module::RefType { nullable: target.is_null(), heap })
    }

    pub(super) fn lower(self, core: &Core, ty: module::RefType) -> Result<runtime::Ref> {
        match self.raw(core)? {
            (target, top) if top == ty.heap.top() && core.ref_matches(target, ty) => Ok(target),
            _ => Err(Val::from(self).mismatch(core, module::ValType::Ref(ty))),
        }
    }

    pub(super) fn lift(core: &mut Core, target: runtime::Ref, ty: module::HeapType) -> Self {
        match ty.top() {
            module::HeapType::Func => Self::Func((!target.is_null()).then(|| Func(core.handle(target)))),
            module::HeapType::Extern => Self::Extern(core.root_nullable(target)),
            module::HeapType::Exn => Self::Exn(core.root_nullable(target)),
            module::HeapType::Cont => Self::Cont((!target.is_null()).then_some(ContRef)),
            _ => Self::Any(core.root_nullable(target)),
        }
    }
}

macro_rules! conversions {
    ($($from:ty => $to:ty: $convert:expr;)*) => {$(
        impl From<$from> for $to {
            #[inline]
            fn from(value: $from) -> Self {
                ($convert)(value)
            }
        }
    )*};
}

conversions! {
    u128 => V128: V128;
    V128 => u128: |vector: V128| vector.0;
    i32 => Val: Val::I32;
    i64 => Val: Val::I64;
    f32 => Val: |value: f32| Val::F32(value.to_bits());
    f64 => Val: |value: f64| Val::F64(value.to_bits());
    V128 => Val: Val::V128;
    u128 => Val: |bits| Val::V128(V128(bits));
}

/// Makes each kind of reference, and an `Option` of it, convertible to a [`Ref`] and to a [`Val`].
macro_rules! references {
    ($($from:ty => $variant:ident;)*) => {conversions! {$(
        Option<$from> => Ref: |target: Option<$from>| Ref::$variant(target.map(Into::into));
        $from => Ref: |target| Ref::from(Some(target));
        Option<$from> => Val: |target| Val::from(Ref::from(target));
        $from => Val: |target| Val::from(Ref::from(target));
    )*}};
}

references! {
    Func => Func;
    Rooted<ExternRef> => Extern;
    Rooted<AnyRef> => Any;
    Rooted<StructRef> => Any;
    Rooted<ArrayRef> => Any;
    Rooted<ExnRef> => Exn;
}

impl From<Ref> for Val {
    fn from(reference: Ref) -> Self {
        match reference {
            Ref::Func(target) => Self::FuncRef(target),
            Ref::Extern(target) => Self::ExternRef(target),
            Ref::Any(target) => Self::AnyRef(target),
            Ref::Exn(target) => Self::ExnRef(target),
            Ref::Cont(target) => Self::ContRef(target),
        }
    }
}

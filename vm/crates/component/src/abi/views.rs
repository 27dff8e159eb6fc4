//! Strings and lists that stay in the guest's memory until they are read.

use std::borrow::Cow;
use std::marker::PhantomData;

use anyhow::Result;
use mimeo_core::internals::{self, AnyStore};
use mimeo_core::{AsContextMut, Memory, StoreContext, StoreContextMut};

use super::strings::Located;
use super::{ComponentType, Cx, Ledger, Lift, Options, Place};
use crate::ResourceType;
use crate::ty::Ty;

/// A string in a guest's memory. It is good until the guest runs again, so a `post-return` function may have freed it.
#[derive(Clone)]
pub struct WasmStr {
    memory: Option<Memory>,
    located: Located,
}

impl WasmStr {
    /// The text, which is not copied if the guest has it in UTF-8.
    ///
    /// # Errors
    /// If it is not valid in its encoding.
    ///
    /// # Panics
    /// If it belongs to another store.
    pub fn to_str<'a, T: 'static>(&self, store: impl Into<StoreContext<'a, T>>) -> Result<Cow<'a, str>> {
        self.located.decode(self.memory.map_or(&[], |memory| memory.data(store)))
    }
}

impl Lift for WasmStr {
    fn lift(cx: &mut Cx<'_>, _: &Ty, place: Place) -> Result<Self> {
        Ok(Self { memory: cx.options.memory, located: cx.locate_string(place)? })
    }
}

/// A list in a guest's memory, good for as long as a [`WasmStr`]. Given another store, its methods panic.
pub struct WasmList<T> {
    options: Options,
    item: Ty,
    first: Place,
    len: usize,
    items: PhantomData<fn() -> T>,
}

impl<T: Lift> WasmList<T> {
    /// How many items it has.
    pub fn len(&self) -> usize {
        self.len
    }

    /// Whether it has none.
    pub fn is_empty(&self) -> bool {
        self.len == 0
    }

    /// Lifts one item.
    pub fn get(&self, mut store: impl AsContextMut, index: usize) -> Option<Result<T>> {
        (index < self.len).then(|| self.lift_item(internals::erase(store.as_context_mut()), index))
    }

    /// Lifts each item.
    pub fn iter<'a, U: 'static>(
        &'a self,
        store: impl Into<StoreContextMut<'a, U>>,
    ) -> Result<impl ExactSizeIterator<Item = Result<T>> + 'a> {
        let mut store = internals::erase(store.into());
        Ok((0..self.len).map(move |index| self.lift_item(store.as_context_mut(), index)))
    }

    fn lift_item(&self, mut store: AnyStore<'_>, index: usize) -> Result<T> {
        let mut ledger = Ledger::new(&store);
        let cx = &mut Cx { store: store.as_context_mut(), options: &self.options, cells: &mut [], ledger: &mut ledger };
        let item = T::lift(cx, &self.item, self.first.item(&self.item, index));
        ledger.settle(&mut store);
        item
    }
}

macro_rules! slices {
    ($($type:ty)*) => {$(
        impl WasmList<$type> {
            /// The items where they lie, with the bytes of each in little-endian order.
            pub fn as_le_slice<'a, T: 'static>(&self, store: impl Into<StoreContext<'a, T>>) -> &'a [$type] {
                let (Some(memory), Place::Memory(address), 1..) = (self.options.memory, self.first, self.len) else { return &[] };
                bytemuck::cast_slice(&memory.data(store)[address..][..self.len * size_of::<$type>()])
            }
        }
    )*};
}
slices!(u8 i8 u16 i16 u32 i32 u64 i64);

impl<T: ComponentType> ComponentType for WasmList<T> {
    fn typecheck(ty: &Ty, resources: &[ResourceType]) -> Result<()> {
        <[T]>::typecheck(ty, resources)
    }
}

impl<T: Lift> Lift for WasmList<T> {
    fn lift(cx: &mut Cx<'_>, ty: &Ty, place: Place) -> Result<Self> {
        let (first, len) = cx.list(ty, place)?;
        Ok(Self { options: cx.options.clone(), item: ty.item().clone(), first, len, items: PhantomData })
    }
}

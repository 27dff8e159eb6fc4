//! The canonical ABI: how values enter and leave an instance.
//!
//! A value lies either in core values or in memory. A [`Place`] says where, and its type has the offsets of its parts
//! for both, so each kind of value is lifted and lowered by one function.
#![allow(missing_docs, reason = "only the macros' output names these")]

pub mod check;
mod containers;
pub mod dynamic;
mod scalars;
mod strings;
mod transfer;
mod views;

use std::mem;
use std::ops::Range;
use std::sync::Arc;

use anyhow::{Error, Result, ensure};
use mimeo_core::internals::{AnyStore, RawFunc, RawVal};
use mimeo_core::{Memory, Trap};
use smallvec::SmallVec;

pub use self::transfer::{Side, Transfer};
pub use self::views::{WasmList, WasmStr};
use crate::ResourceType;
use crate::call::call_confined;
use crate::handles::{Loan, MOST_HANDLES, too_many_loans};
use crate::plan::Encoding;
use crate::state::{InstanceIndex, RootIndex, TaskId, state, violation};
use crate::ty::{Kind, Member, Ty, tag_size};

pub const MOST_FLAT_PARAMS: usize = 16;
pub const MOST_FLAT_ASYNC_PARAMS: usize = 4;
pub const MOST_FLAT_RESULTS: usize = 1;
/// The bytes of a string or a list that a guest may give.
pub const LONGEST: usize = (1 << 28) - 1;

/// A Rust type that stands for a type of the component model. Derive it for a struct or an enum of your own.
///
/// | WIT | Rust |
/// |---|---|
/// | `bool`, `u8`, `s8`, ..., `f64`, `char` | `bool`, `u8`, `i8`, ..., `f64`, `char` |
/// | `string` | `String`, `&str`, [`WasmStr`] |
/// | `list<T>`, `list<T, N>`, `map<K, V>` | `Vec<T>`, `&[T]`, [`WasmList<T>`]; `[T; N]`; `HashMap<K, V>` |
/// | `tuple`, `option`, `result` | A tuple, `Option`, `Result`, with `()` for no type |
/// | `record`, `variant`, `enum`, `flags` | A derived struct or enum; [`flags!`](crate::flags) |
/// | `own<R>`, `borrow<R>` | [`Resource`](crate::Resource), [`ResourceAny`](crate::ResourceAny) |
pub trait ComponentType: Send + Sync {
    #[doc(hidden)]
    fn typecheck(ty: &Ty, resources: &[ResourceType]) -> Result<()>;
}

/// A tuple of a function's parameters or results.
pub trait ComponentNamedList: ComponentType {}

/// A [`ComponentType`] that can be given to a guest.
pub trait Lower: ComponentType {
    #[doc(hidden)]
    fn lower(&self, cx: &mut Cx<'_>, ty: &Ty, place: Place) -> Result<()>;

    #[doc(hidden)]
    #[inline]
    fn lower_items(items: &[Self], cx: &mut Cx<'_>, ty: &Ty, first: Place) -> Result<()>
    where
        Self: Sized,
    {
        items.iter().enumerate().try_for_each(|(index, item)| item.lower(cx, ty, first.item(ty, index)))
    }
}

/// A [`ComponentType`] that can be taken from a guest.
pub trait Lift: ComponentType + Sized + 'static {
    #[doc(hidden)]
    fn lift(cx: &mut Cx<'_>, ty: &Ty, place: Place) -> Result<Self>;

    #[doc(hidden)]
    #[inline]
    fn lift_items(cx: &mut Cx<'_>, ty: &Ty, first: Place, len: usize) -> Result<Vec<Self>> {
        let mut items = Vec::with_capacity(len);
        for index in 0..len {
            items.push(Self::lift(cx, ty, first.item(ty, index))?);
        }
        Ok(items)
    }
}

/// The options of one `canon` definition, in a store.
#[derive(Clone)]
pub struct Options {
    pub root: RootIndex,
    pub instance: InstanceIndex,
    pub resources: Arc<[ResourceType]>,
    pub encoding: Encoding,
    pub is_async: bool,
    pub memory: Option<Memory>,
    pub realloc: Option<RawFunc>,
}

/// Where a value lies. A place in memory has been checked to hold the whole of it, and memories never shrink.
#[derive(Clone, Copy, Debug)]
pub enum Place {
    Cell(usize),
    Memory(usize),
}

impl Place {
    #[inline]
    fn advance(self, cells: usize, bytes: usize) -> Self {
        match self {
            Self::Cell(index) => Self::Cell(index + cells),
            Self::Memory(address) => Self::Memory(address + bytes),
        }
    }

    #[inline]
    pub(crate) fn member(self, member: &Member) -> Self {
        self.advance(member.flat_offset, member.offset)
    }

    /// Of a run of values of type `ty` that begins here.
    #[inline]
    pub(crate) fn item(self, ty: &Ty, index: usize) -> Self {
        self.advance(index * ty.flat, index * ty.size)
    }
}

/// What one call has taken, and must give back.
pub struct Ledger {
    /// The bytes that may still be allocated for what the guest gives.
    pub(crate) budget: usize,
    pub loans: SmallVec<[Loan; 2]>,
    /// The task that receives the call's borrowed resources.
    pub borrower: Option<TaskId>,
}

impl Ledger {
    #[inline]
    pub fn new(store: &AnyStore<'_>) -> Self {
        Self { budget: store.hostcall_fuel(), loans: SmallVec::new(), borrower: None }
    }

    #[inline]
    pub fn settle(self, store: &mut AnyStore<'_>) {
        if !self.loans.is_empty() {
            state(store).end_loans(self.loans);
        }
    }
}

/// One instance's side of a call.
pub struct Cx<'a> {
    pub(crate) store: AnyStore<'a>,
    pub(crate) options: &'a Options,
    pub(crate) cells: &'a mut [RawVal],
    pub(crate) ledger: &'a mut Ledger,
}

impl Cx<'_> {
    #[inline]
    pub(crate) fn memory(&self) -> &[u8] {
        self.options.memory.map_or(&[], |memory| memory.data(&self.store))
    }

    #[inline]
    pub(crate) fn memory_mut(&mut self) -> &mut [u8] {
        self.options.memory.map_or(&mut [], |memory| memory.data_mut(&mut self.store))
    }

    /// Reads a number of `size` bytes, and extends it with zeros.
    #[inline(always)]
    pub(crate) fn read(&self, place: Place, size: usize) -> u64 {
        match place {
            Place::Cell(index) => self.cells[index].u64() & u64::MAX >> (64 - 8 * size),
            Place::Memory(address) => {
                let bytes = &self.memory()[address..];
                match size {
                    1 => bytes[0].into(),
                    2 => u16::from_le_bytes(first(bytes)).into(),
                    4 => u32::from_le_bytes(first(bytes)).into(),
                    _ => u64::from_le_bytes(first(bytes)),
                }
            }
        }
    }

    /// Writes a number of `size` bytes. One that is narrower than 64 bits must have been made from a `u32`.
    #[inline(always)]
    pub(crate) fn write(&mut self, place: Place, size: usize, bits: u64) {
        match place {
            Place::Cell(index) => self.cells[index] = bits.into(),
            Place::Memory(address) => self.memory_mut()[address..][..size].copy_from_slice(&bits.to_le_bytes()[..size]),
        }
    }

    /// The address and the length of a string or a list.
    #[inline]
    pub(crate) fn read_pair(&self, place: Place) -> (u32, u32) {
        (self.read(place, 4) as u32, self.read(place.advance(1, 4), 4) as u32)
    }

    #[inline]
    pub(crate) fn write_pair(&mut self, place: Place, address: usize, len: usize) {
        self.write(place, 4, (address as u32).into());
        self.write(place.advance(1, 4), 4, (len as u32).into());
    }

    /// Checks bytes that the guest has named.
    #[inline]
    pub(crate) fn range(
        &self,
        address: u32,
        size: u64,
        align: usize,
        outside: impl FnOnce() -> Error,
    ) -> Result<Range<usize>> {
        ensure!(address as usize & (align - 1) == 0, Trap::UnalignedPointer);
        let end = u64::from(address) + size;
        ensure!(end <= self.memory().len() as u64, outside());
        Ok(address as usize..end as usize)
    }

    /// The first item and the length of a list or a map.
    #[inline]
    pub(crate) fn list(&self, ty: &Ty, place: Place) -> Result<(Place, usize)> {
        let ((address, len), item) = (self.read_pair(place), ty.item());
        let range =
            self.range(address, u64::from(len) * item.size as u64, item.align, || Trap::ListOutOfBounds.into())?;
        ensure!(range.len() <= LONGEST, too_long("list"));
        Ok((Place::Memory(range.start), len as usize))
    }

    /// Makes room for a list or a map, and gives its first item.
    #[inline]
    pub(crate) fn new_list(&mut self, ty: &Ty, place: Place, len: usize) -> Result<Place> {
        let address = self.reallocate(0..0, ty.item().align, len.saturating_mul(ty.item().size))?;
        self.write_pair(place, address, len);
        Ok(Place::Memory(address))
    }

    #[inline]
    pub(crate) fn reallocate(&mut self, old: Range<usize>, align: usize, size: usize) -> Result<usize> {
        let new_size = u32::try_from(size).map_err(|_| violation("a value is too large for a 32-bit memory"))?;
        let mut cells = [old.start as u32, old.len() as u32, align as u32, new_size].map(RawVal::from);
        let realloc = self.options.realloc.as_ref().expect("validation has asked for it");
        // It runs as a task of its own would.
        let context = mem::take(&mut state(&mut self.store).current.context);
        call_confined(&mut self.store, self.options.instance, realloc, &mut cells)?;
        state(&mut self.store).current.context = context;
        let address = cells[0].u32();
        ensure!(
            address as usize & (align - 1) == 0,
            detailed(Trap::UnalignedPointer, "realloc return: result not aligned")
        );
        let outside = || detailed(Trap::ListOutOfBounds, "realloc return: beyond end of memory");
        self.range(address, size as u64, align, outside).map(|range| range.start)
    }

    /// Where the guest has put, or wants, a tuple: in the cells, or if it is too large at the address in cell `index`.
    #[inline]
    pub(crate) fn find_if_spilled(&self, ty: &Ty, most_flat: usize, index: usize) -> Result<Place> {
        if ty.flat <= most_flat {
            return Ok(Place::Cell(0));
        }
        let outside = || detailed(Trap::MemoryOutOfBounds, "pointer out of bounds of memory");
        self.range(self.cells[index].u32(), ty.size as u64, ty.align, outside).map(|range| Place::Memory(range.start))
    }

    /// Where the parameters of a lifted function go.
    #[inline]
    pub(crate) fn allocate_if_spilled(&mut self, ty: &Ty) -> Result<Place> {
        if ty.flat <= MOST_FLAT_PARAMS {
            return Ok(Place::Cell(0));
        }
        let address = self.reallocate(0..0, ty.align, ty.size)?;
        self.cells[0] = (address as u32).into();
        Ok(Place::Memory(address))
    }

    /// Accounts for what the host allocates. Lists that alias each other could otherwise make that boundless.
    #[inline]
    pub(crate) fn charge(&mut self, count: usize, size: usize) -> Result<()> {
        let left = count.checked_mul(size.max(1)).and_then(|bytes| self.ledger.budget.checked_sub(bytes));
        self.ledger.budget = left.ok_or_else(|| {
            let limit = self.store.hostcall_fuel();
            violation(format_args!(
                "the values of one call need more than the limit of {limit} bytes (the store's hostcall fuel)"
            ))
        })?;
        Ok(())
    }

    /// Lifts a field of a record or a tuple, or the payload of a case.
    #[inline]
    pub fn lift_member<T: Lift>(&mut self, ty: &Ty, place: Place, index: usize) -> Result<T> {
        let member = &ty.members[index];
        T::lift(self, &member.ty, place.member(member))
    }

    #[inline]
    pub fn lower_member(&mut self, value: &impl Lower, ty: &Ty, place: Place, index: usize) -> Result<()> {
        let member = &ty.members[index];
        value.lower(self, &member.ty, place.member(member))
    }

    /// The case of any kind of variant.
    #[inline]
    pub fn lift_case(&self, ty: &Ty, place: Place) -> Result<usize> {
        let size = if let Place::Cell(_) = place { 4 } else { tag_size(ty.members.len()) };
        let case = self.read(place, size) as usize;
        ensure!(case < ty.members.len(), Trap::InvalidDiscriminant);
        Ok(case)
    }

    /// The cells that the payload does not fill are zero already.
    #[inline]
    pub fn lower_case(&mut self, ty: &Ty, place: Place, case: usize) {
        match tag_size(ty.members.len()) {
            1 => self.write(place, 1, case as u64),
            size => self.write(place, size, case as u64),
        }
    }

    #[inline]
    pub fn lift_flags(&self, ty: &Ty, place: Place) -> u32 {
        self.read(place, ty.size) as u32 & u32::MAX >> (32 - ty.members.len())
    }

    #[inline]
    pub fn lower_flags(&mut self, ty: &Ty, place: Place, bits: u32) {
        self.write(place, ty.size, bits.into());
    }

    /// Takes an owned resource from the guest, or borrows one for the call. Gives its representation.
    #[inline]
    pub(crate) fn lift_handle(&mut self, ty: &Ty, place: Place) -> Result<u32> {
        let (index, instance) = (self.read(place, 4) as u32, self.options.instance);
        let (resource, is_owned) = self.resource_type(ty);
        if !is_owned {
            self.charge(1, size_of::<Loan>())?;
        }
        let all = state(&mut self.store);
        let handle = all.instances[instance].handles.resource(index, resource)?;
        if is_owned {
            ensure!(handle.borrower.is_none(), violation("cannot lift own resource from a borrow"));
            return all.take(instance, resource, index).map(|handle| handle.rep);
        }
        ensure!(all.loans < MOST_HANDLES, too_many_loans());
        all.loans += 1;
        handle.lends += 1;
        self.ledger.loans.push(Loan::FromGuest(instance, index));
        Ok(handle.rep)
    }

    #[inline]
    pub(crate) fn lower_handle(
        &mut self,
        (resource, is_owned): (ResourceType, bool),
        place: Place,
        rep: u32,
    ) -> Result<()> {
        let borrower = self.ledger.borrower.filter(|_| !is_owned);
        let index = state(&mut self.store).give(self.options.instance, resource, rep, borrower)?;
        self.write(place, 4, index.into());
        Ok(())
    }

    /// Of a handle, with whether that is an owning one.
    #[inline]
    pub(crate) fn resource_type(&self, ty: &Ty) -> (ResourceType, bool) {
        match ty.kind {
            Kind::Own(index) => (index.of(&self.options.resources), true),
            Kind::Borrow(index) => (index.of(&self.options.resources), false),
            _ => unreachable!("types are checked before values pass"),
        }
    }
}

#[inline(always)]
fn first<const N: usize>(bytes: &[u8]) -> [u8; N] {
    *bytes.first_chunk().expect("the place has been checked")
}

#[cold]
fn detailed(trap: Trap, cause: &'static str) -> Error {
    Error::msg(cause).context(trap)
}

#[cold]
fn too_long(what: &str) -> Error {
    violation(format_args!("a {what} is longer than the limit of {LONGEST} bytes"))
}

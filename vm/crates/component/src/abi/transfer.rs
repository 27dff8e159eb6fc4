//! Copies a value from one instance to another, with no form of its own in between.

use anyhow::Result;
use mimeo_core::AsContextMut;
use mimeo_core::internals::{AnyStore, RawVal};

use super::{Cx, Ledger, Lift, Lower, Options, Place};
use crate::call::Incoming;
use crate::state::check_not_stopped;
use crate::ty::{Kind, Primitive, Ty};

/// Numbers go through a buffer of this size, as two memories cannot be borrowed at once.
const CHUNK: usize = 4 << 10;

/// A timeout is looked for after so many values. With nested types, one byte may be a hundred of them.
const VALUES_PER_CHECK: u32 = 1 << 12;

pub struct Side<'a> {
    pub options: &'a Options,
    pub cells: &'a mut [RawVal],
}

pub struct Transfer<'a> {
    pub store: AnyStore<'a>,
    pub from: Side<'a>,
    pub to: Side<'a>,
    ledger: &'a mut Ledger,
    copied: u32,
}

impl<'a> Transfer<'a> {
    /// Values that do not alias each other fit in their memory, so that much is allowed beyond the host's budget.
    pub fn new(store: AnyStore<'a>, from: Side<'a>, to: Side<'a>, ledger: &'a mut Ledger) -> Self {
        let memory = from.options.memory.map_or(0, |memory| memory.data_size(&store));
        ledger.budget = store.hostcall_fuel().saturating_add(memory);
        Self { store, from, to, ledger, copied: 0 }
    }

    pub fn reversed(self) -> Self {
        Self::new(self.store, self.to, self.from, self.ledger)
    }

    pub fn source(&mut self) -> Cx<'_> {
        Cx {
            store: self.store.as_context_mut(),
            options: self.from.options,
            cells: self.from.cells,
            ledger: self.ledger,
        }
    }

    pub fn target(&mut self) -> Cx<'_> {
        Cx { store: self.store.as_context_mut(), options: self.to.options, cells: self.to.cells, ledger: self.ledger }
    }

    /// From the caller to a lifted function.
    pub fn arguments(&mut self, call: &Incoming<'_>) -> Result<()> {
        let source = call.params(&mut self.source())?;
        let target = self.target().allocate_if_spilled(&call.ty.params)?;
        self.copy(&call.ty.params, source, target)
    }

    /// Back to the caller, which is of the same root, so that its types are good for the source too.
    pub fn results(&mut self, call: &Incoming<'_>, most_flat: usize) -> Result<()> {
        let source = self.source().find_if_spilled(&call.ty.results, most_flat, 0)?;
        let target = call.results(&mut self.target())?;
        self.copy(&call.ty.results, source, target)
    }

    /// `ty` is the source's, and the target's is known to be the same.
    fn copy(&mut self, ty: &Ty, source: Place, target: Place) -> Result<()> {
        self.copied = self.copied.wrapping_add(1);
        if self.copied.is_multiple_of(VALUES_PER_CHECK) {
            check_not_stopped(&self.store)?;
        }
        match &ty.kind {
            Kind::Primitive(Primitive::Bool) => self.through::<bool>(ty, source, target),
            Kind::Primitive(Primitive::Char) => self.through::<char>(ty, source, target),
            Kind::Primitive(Primitive::S8) => self.through::<i8>(ty, source, target),
            Kind::Primitive(Primitive::S16) => self.through::<i16>(ty, source, target),
            Kind::Primitive(Primitive::String) => {
                let (text, located) = self.source().lift_string(source)?;
                self.target().lower_string(&text, located.form, located.code_units(), target)
            }
            Kind::Primitive(_) => {
                let bits = self.source().read(source, ty.size);
                self.target().write(target, ty.size, bits);
                Ok(())
            }
            Kind::List(item) | Kind::Map(item) => {
                let (first, len) = self.source().list(ty, source)?;
                self.source().charge(len, item.size)?;
                let room = self.target().new_list(ty, target, len)?;
                self.copy_items(item, first, room, len)
            }
            Kind::FixedList(item, len) => self.copy_items(item, source, target, *len as usize),
            Kind::Record | Kind::Tuple => {
                ty.members.iter().try_for_each(|field| self.copy(&field.ty, source.member(field), target.member(field)))
            }
            Kind::Variant | Kind::Enum | Kind::Option | Kind::Result => {
                let index = self.source().lift_case(ty, source)?;
                self.target().lower_case(ty, target, index);
                let case = &ty.members[index];
                self.copy(&case.ty, source.member(case), target.member(case))
            }
            Kind::Flags => {
                let bits = self.source().lift_flags(ty, source);
                self.target().lower_flags(ty, target, bits);
                Ok(())
            }
            Kind::Own(_) | Kind::Borrow(_) => {
                let (rep, resource) = (self.source().lift_handle(ty, source)?, self.source().resource_type(ty));
                self.target().lower_handle(resource, target, rep)
            }
            Kind::Future(_) | Kind::Stream(_) => {
                let channel = self.source().lift_channel(ty, source)?;
                self.target().lower_channel(channel, target)
            }
        }
    }

    fn through<T: Lift + Lower>(&mut self, ty: &Ty, source: Place, target: Place) -> Result<()> {
        T::lift(&mut self.source(), ty, source)?.lower(&mut self.target(), ty, target)
    }

    pub fn copy_items(&mut self, ty: &Ty, source: Place, target: Place, len: usize) -> Result<()> {
        if ty.is_unit() {
            return Ok(());
        }
        let (true, Place::Memory(source), Place::Memory(target)) = (ty.is_number(), source, target) else {
            return (0..len).try_for_each(|index| self.copy(ty, source.item(ty, index), target.item(ty, index)));
        };
        let size = len * ty.size;
        if self.from.options.instance == self.to.options.instance {
            // The two may overlap.
            let bytes = self.source().memory()[source..][..size].to_vec();
            self.target().memory_mut()[target..][..size].copy_from_slice(&bytes);
            return Ok(());
        }
        let mut buffer = smallvec::SmallVec::<[u8; CHUNK]>::new();
        for start in (0..size).step_by(CHUNK) {
            buffer.clear();
            buffer.extend_from_slice(&self.source().memory()[source + start..][..CHUNK.min(size - start)]);
            self.target().memory_mut()[target + start..][..buffer.len()].copy_from_slice(&buffer);
        }
        Ok(())
    }
}

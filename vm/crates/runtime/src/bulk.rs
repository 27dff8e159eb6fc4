//! The instructions that work on a range of a memory or a table.
//!
//! Each checks its whole range, then charges fuel, then writes. Every tier calls these same functions with its fuel
//! stored, and tests no fuel itself, so all tiers agree on which trap comes first.

use std::ops::Range;

use mimeo_module::{DataIndex, ElemIndex, MemoryIndex, TableIndex};

use super::context::VmStoreContext;
use super::{Cause, InstanceId, Memory, Ref, Store, Trap};

/// One unit of fuel pays for this many bytes, or for one element of a table.
pub const BYTES_PER_FUEL: u64 = 8;
/// A long operation looks for an interrupt after each piece of this many bytes.
const PIECE: usize = 1 << 20;

/// `start..start + len`, if that lies within `size`.
#[inline]
pub(super) fn checked_range(start: u64, len: u64, size: usize, trap: Trap) -> Result<Range<usize>, Trap> {
    match start.checked_add(len) {
        Some(end) if end <= size as u64 => Ok(start as usize..end as usize),
        _ => Err(trap),
    }
}

impl VmStoreContext {
    /// Runs `work` on pieces of `0..len`, from the top down if `backwards`, and stops early at an interrupt.
    #[inline]
    pub(super) fn in_pieces(
        &self,
        len: usize,
        backwards: bool,
        mut work: impl FnMut(Range<usize>),
    ) -> Result<(), Trap> {
        if len <= PIECE {
            work(0..len);
            return Ok(());
        }
        let pieces = len.div_ceil(PIECE);
        (0..pieces).try_for_each(|step| {
            let start = if backwards { pieces - 1 - step } else { step } * PIECE;
            work(start..len.min(start + PIECE));
            self.check_interrupt()
        })
    }

    /// Copies within `bytes` as if through a buffer.
    #[inline]
    pub(super) fn copy_within(&self, bytes: &mut [u8], from: Range<usize>, to: usize) -> Result<(), Trap> {
        self.in_pieces(from.len(), to > from.start, |piece| {
            bytes.copy_within(from.start + piece.start..from.start + piece.end, to + piece.start);
        })
    }

    pub(super) fn copy(&self, target: &mut [u8], source: &[u8]) -> Result<(), Trap> {
        self.in_pieces(source.len(), false, |piece| target[piece.clone()].copy_from_slice(&source[piece]))
    }
}

impl Store {
    #[inline]
    fn memory_range(&mut self, id: crate::MemoryId, start: u64, len: u64) -> Result<std::ops::Range<usize>, Trap> {
        let range = checked_range(start, len, self.memories[id].byte_size(), Trap::MemoryOutOfBounds);
        range.map_err(|_| self.note_fault(id, start))
    }

    #[inline]
    pub fn memory_fill(
        &mut self,
        instance: InstanceId,
        memory: MemoryIndex,
        to: u64,
        byte: u8,
        len: u64,
    ) -> Result<(), Trap> {
        let id = self.instances[instance].memories[memory];
        let to = self.memory_range(id, to, len)?;
        self.charge(len / BYTES_PER_FUEL)?;
        let target = self.memories[id].window().part(to);
        self.context.in_pieces(len as usize, false, |piece| target.part(piece).fill(byte))
    }

    #[inline]
    pub fn memory_copy(
        &mut self,
        instance: InstanceId,
        (target, to): (MemoryIndex, u64),
        (source, from): (MemoryIndex, u64),
        len: u64,
    ) -> Result<(), Trap> {
        let [target, source] = [target, source].map(|index| self.instances[instance].memories[index]);
        let to = self.memory_range(target, to, len)?;
        let from = self.memory_range(source, from, len)?;
        self.charge(len / BYTES_PER_FUEL)?;
        let backwards = to.start > from.start;
        let [target, source] = match self.memories.get_disjoint_mut([target, source]) {
            Ok(both) => both.map(Memory::window),
            Err(_) => [self.memories[target].window(); 2],
        };
        let (target, source) = (target.part(to), source.part(from));
        self.context
            .in_pieces(len as usize, backwards, |piece| target.part(piece.clone()).copy_from(source.part(piece)))
    }

    pub fn memory_init(
        &mut self,
        instance: InstanceId,
        (memory, to): (MemoryIndex, u64),
        (segment, from): (DataIndex, u32),
        len: u32,
    ) -> Result<(), Trap> {
        let (id, len) = (self.instances[instance].memories[memory], u64::from(len));
        let to = self.memory_range(id, to, len)?;
        let data = self.instances[instance].data(segment);
        let from = checked_range(from.into(), len, data.len(), Trap::MemoryOutOfBounds)?;
        self.charge(len / BYTES_PER_FUEL)?;
        let (target, data) = (self.memories[id].window().part(to), &data[from]);
        self.context.in_pieces(data.len(), false, |piece| target.part(piece.clone()).write(&data[piece]))
    }

    /// `table.grow`: gives the old size, or nothing if the table may not or cannot grow.
    pub fn table_grow(
        &mut self,
        instance: InstanceId,
        table: TableIndex,
        fill: Ref,
        delta: u64,
    ) -> Result<Option<u64>, Cause> {
        let id = self.instances[instance].tables[table];
        self.charge(if self.tables[id].has_room_for(delta) { delta } else { 0 })?;
        Ok(self.grow_table(id, delta, fill)?)
    }

    pub fn table_fill(
        &mut self,
        instance: InstanceId,
        table: TableIndex,
        to: u64,
        value: Ref,
        len: u64,
    ) -> Result<(), Trap> {
        let id = self.instances[instance].tables[table];
        let to = checked_range(to, len, self.tables[id].elements().len(), Trap::TableOutOfBounds)?;
        self.charge(len)?;
        self.tables[id].elements_mut()[to].fill(value);
        Ok(())
    }

    pub fn table_copy(
        &mut self,
        instance: InstanceId,
        (target, to): (TableIndex, u64),
        (source, from): (TableIndex, u64),
        len: u64,
    ) -> Result<(), Trap> {
        let [target, source] = [target, source].map(|index| self.instances[instance].tables[index]);
        let to = checked_range(to, len, self.tables[target].elements().len(), Trap::TableOutOfBounds)?;
        let from = checked_range(from, len, self.tables[source].elements().len(), Trap::TableOutOfBounds)?;
        self.charge(len)?;
        match self.tables.get_disjoint_mut([target, source]) {
            Ok([target, source]) => target.elements_mut()[to].copy_from_slice(&source.elements()[from]),
            Err(_) => self.tables[target].elements_mut().copy_within(from, to.start),
        }
        Ok(())
    }

    pub fn table_init(
        &mut self,
        instance: InstanceId,
        (table, to): (TableIndex, u64),
        (segment, from): (ElemIndex, u32),
        len: u32,
    ) -> Result<(), Trap> {
        let (instance, len) = (&self.instances[instance], u64::from(len));
        let (id, items) = (instance.tables[table], &instance.elements[segment]);
        let to = checked_range(to, len, self.tables[id].elements().len(), Trap::TableOutOfBounds)?;
        let from = checked_range(from.into(), len, items.len(), Trap::TableOutOfBounds)?;
        self.charge(len)?;
        self.tables[id].elements_mut()[to].copy_from_slice(&items[from]);
        Ok(())
    }
}

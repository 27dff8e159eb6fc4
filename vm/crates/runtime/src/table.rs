//! Tables of references.

use anyhow::{Context, ensure};
use mimeo_module::{Limits, TableIndex, TableType};

use super::context::View;
use super::elements::Elements;
use super::limits::saturate;
use super::{InstanceId, Ref, Store, TableId, Trap};

/// The most elements in a table; the limit that web browsers share.
const MAX_ELEMENTS: u64 = 10_000_000;
/// The most elements in all of a store's tables. Unless they are null, they are written as soon as they exist.
const MAX_STORE_ELEMENTS: u64 = 100_000_000;

pub struct Table {
    pub ty: TableType,
    elements: Elements,
    /// The contexts that hold a copy of the view.
    pub(super) users: Vec<(InstanceId, TableIndex)>,
}

impl Table {
    #[inline]
    pub fn elements(&self) -> &[Ref] {
        &self.elements
    }

    #[inline]
    pub fn elements_mut(&mut self) -> &mut [Ref] {
        &mut self.elements
    }

    /// The `len` elements at `start`.
    pub fn range_mut(&mut self, start: u64, len: u64) -> Result<&mut [Ref], Trap> {
        let range = super::bulk::checked_range(start, len, self.elements.len(), Trap::TableOutOfBounds)?;
        Ok(&mut self.elements[range])
    }

    #[inline]
    pub fn current_type(&self) -> TableType {
        TableType { limits: Limits { minimum: self.elements.len() as u64, ..self.ty.limits }, ..self.ty }
    }

    pub(super) fn view(&mut self) -> View {
        View { base: self.elements.as_mut_ptr().cast(), len: self.elements.len() as u64 }
    }

    /// Whether its type lets it grow by `delta`.
    pub(super) fn has_room_for(&self, delta: u64) -> bool {
        delta <= self.limit() - self.elements.len() as u64
    }

    fn limit(&self) -> u64 {
        self.ty.limits.maximum.unwrap_or(u64::MAX).min(MAX_ELEMENTS)
    }

    /// Grows to `size`, and adds the growth to `store_total`.
    fn grow_to(&mut self, size: u64, fill: Ref, engine_limit: u64, store_total: &mut u64) -> anyhow::Result<()> {
        ensure!(
            size <= engine_limit,
            super::LimitExceeded(format!("a table of {size} elements exceeds the engine's limit of {engine_limit}"))
        );
        let limit = self.limit();
        ensure!(size <= limit, "a table of {size} elements is larger than the limit of {limit}");
        let total = *store_total + size - self.elements.len() as u64;
        ensure!(total <= MAX_STORE_ELEMENTS, "the store's tables would hold more than {MAX_STORE_ELEMENTS} elements");
        let grown = self.elements.grow_to(size as usize, fill);
        grown.with_context(|| format!("cannot allocate a table of {size} elements"))?;
        *store_total = total;
        Ok(())
    }
}

impl Store {
    /// Adds a table whose elements are all `fill`.
    pub fn new_table(&mut self, ty: TableType, fill: Ref) -> anyhow::Result<TableId> {
        let size = ty.limits.minimum;
        if let Some(allowed) =
            self.ask_limiter(|limiter| limiter.table_growing(0, saturate(size), ty.limits.maximum.map(saturate)))
        {
            ensure!(
                allowed?,
                super::LimitExceeded(format!("table minimum size of {size} elements exceeds table limits"))
            );
        }
        let mut table = Table { ty, elements: Elements::new(), users: Vec::new() };
        table.grow_to(size, fill, self.settings.max_table_elements, &mut self.table_elements)?;
        self.keep_type(ty.element.heap.type_id());
        Ok(self.tables.push(table))
    }

    /// Grows a table without charging fuel. Gives the old size, or nothing if the table may not or cannot grow.
    pub fn grow_table(&mut self, id: TableId, delta: u64, fill: Ref) -> anyhow::Result<Option<u64>> {
        let (ty, size) = (self.tables[id].ty, self.tables[id].elements.len() as u64);
        if delta == 0 {
            return Ok(Some(size));
        }
        let wanted = size.saturating_add(delta);
        if !self
            .ask_limiter(|limiter| {
                limiter.table_growing(size as usize, saturate(wanted), ty.limits.maximum.map(saturate))
            })
            .unwrap_or(Ok(true))?
        {
            return Ok(None);
        }
        if let Err(error) =
            self.tables[id].grow_to(wanted, fill, self.settings.max_table_elements, &mut self.table_elements)
        {
            return self.ask_limiter(|limiter| limiter.table_grow_failed(error)).unwrap_or(Ok(())).map(|()| None);
        }
        let view = self.tables[id].view();
        for &(instance, index) in &self.tables[id].users {
            let instance = &mut self.instances[instance];
            instance.context.write(instance.layout.table(index).base, view);
        }
        Ok(Some(size))
    }
}

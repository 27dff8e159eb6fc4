//! Tables of references.

use anyhow::{Context, Result, ensure};
use mimeo_runtime::{self as runtime, TableId};

use super::store::{Core, Stored};
use super::{AsContext, AsContextMut, Ref, TableType};

/// A table in one [`Store`](crate::Store). Given another store, a method with no `Result` panics.
///
/// ```
/// # use mimeo::*;
/// # let mut store = Store::<()>::default();
/// let table = Table::new(&mut store, TableType::new(RefType::FUNCREF, 2, None), Ref::Func(None))?;
/// let answer = Func::wrap(&mut store, || 42);
/// table.set(&mut store, 1, answer.into())?;
/// assert!(table.get(&mut store, 1).unwrap().is_non_null());
/// # Result::<()>::Ok(())
/// ```
#[derive(Clone, Copy, Debug)]
pub struct Table(pub(super) Stored<TableId>);

impl Table {
    /// Makes a table whose elements are all `init`.
    ///
    /// # Errors
    /// If `init` does not fit the type, or the table would be over a limit.
    pub fn new(mut store: impl AsContextMut, ty: TableType, init: Ref) -> Result<Self> {
        let core = store.as_context_mut().core();
        let fill = init.lower(core, ty.raw().element)?;
        let id = core.new_table(ty.raw(), fill)?;
        Ok(Self(core.handle(id)))
    }

    /// The type that it was made with.
    pub fn ty(&self, store: impl AsContext) -> TableType {
        let core = store.as_context().core();
        TableType::from_raw(core.tables[core.expect(self.0)].ty)
    }

    /// The number of its elements.
    pub fn size(&self, store: impl AsContext) -> u64 {
        let core = store.as_context().core();
        core.tables[core.expect(self.0)].elements().len() as u64
    }

    /// An element, unless `index` is past the end.
    pub fn get(&self, mut store: impl AsContextMut, index: u64) -> Option<Ref> {
        let core = store.as_context_mut().core();
        let table = &core.tables[core.expect(self.0)];
        let (element, ty) = (*table.elements().get(usize::try_from(index).ok()?)?, table.ty.element.heap);
        Some(Ref::lift(core, element, ty))
    }

    /// Changes an element.
    ///
    /// # Errors
    /// If `index` is past the end, or the value does not fit the table's type.
    pub fn set(&self, store: impl AsContextMut, index: u64, val: Ref) -> Result<()> {
        self.fill(store, index, val, 1)
    }

    /// Changes `len` elements from `dst` on. Fails as [`Table::set`] does.
    pub fn fill(&self, mut store: impl AsContextMut, dst: u64, val: Ref, len: u64) -> Result<()> {
        let core = store.as_context_mut().core();
        let (id, fill) = self.admit(core, val)?;
        core.tables[id].range_mut(dst, len)?.fill(fill);
        Ok(())
    }

    /// Adds `delta` copies of `init`, and gives the size that it had.
    ///
    /// # Errors
    /// If `init` does not fit the table's type, or the table would be over its maximum or another limit.
    pub fn grow(&self, mut store: impl AsContextMut, delta: u64, init: Ref) -> Result<u64> {
        let core = store.as_context_mut().core();
        let (id, fill) = self.admit(core, init)?;
        core.grow_table(id, delta, fill)?.with_context(|| format!("failed to grow table by {delta} elements"))
    }

    /// Copies `len` elements between two tables, or within one.
    ///
    /// # Errors
    /// If either range is out of bounds, or the source's type does not fit the destination's.
    pub fn copy(
        mut store: impl AsContextMut,
        dst_table: &Self,
        dst_index: u64,
        src_table: &Self,
        src_index: u64,
        len: u64,
    ) -> Result<()> {
        let core = store.as_context_mut().core();
        let (target, source) = (core.open(dst_table.0)?, core.open(src_table.0)?);
        let (expected, found) = (core.tables[target].ty.element, core.tables[source].ty.element);
        ensure!(found.is_subtype_of(expected), "type mismatch: expected {expected}, found {found}");
        let elements = core.tables[source].range_mut(src_index, len)?.to_vec();
        core.tables[target].range_mut(dst_index, len)?.copy_from_slice(&elements);
        Ok(())
    }

    /// Checks that this table is in the store and can hold `value`.
    fn admit(&self, core: &Core, value: Ref) -> Result<(TableId, runtime::Ref)> {
        let id = core.open(self.0)?;
        Ok((id, value.lower(core, core.tables[id].ty.element)?))
    }
}

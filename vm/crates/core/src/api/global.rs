//! Global variables.

use anyhow::{Result, ensure};
use mimeo_runtime::GlobalId;

use super::store::Stored;
use super::{AsContext, AsContextMut, GlobalType, Val};

/// A global variable in one [`Store`](crate::Store). Given another store, a method with no `Result` panics.
///
/// ```
/// # use mimeo::*;
/// # let mut store = Store::<()>::default();
/// let counter = Global::new(&mut store, GlobalType::new(ValType::I32, Mutability::Var), Val::I32(1))?;
/// counter.set(&mut store, Val::I32(2))?;
/// assert_eq!(counter.get(&mut store).unwrap_i32(), 2);
/// # Result::<()>::Ok(())
/// ```
#[derive(Clone, Copy, Debug)]
pub struct Global(pub(super) Stored<GlobalId>);

impl Global {
    /// Makes a global.
    ///
    /// # Errors
    /// If the value does not fit the type.
    pub fn new(mut store: impl AsContextMut, ty: GlobalType, val: Val) -> Result<Self> {
        let core = store.as_context_mut().core();
        let value = val.lower(core, ty.raw().content)?;
        let id = core.new_global(ty.raw(), value);
        Ok(Self(core.handle(id)))
    }

    /// Its type.
    pub fn ty(&self, store: impl AsContext) -> GlobalType {
        let core = store.as_context().core();
        GlobalType::from_raw(core.globals[core.expect(self.0)].ty)
    }

    /// Its value.
    pub fn get(&self, mut store: impl AsContextMut) -> Val {
        let core = store.as_context_mut().core();
        let global = &core.globals[core.expect(self.0)];
        let (cell, ty) = (global.cell.get(), global.ty.content);
        Val::lift(core, cell, ty)
    }

    /// Changes its value.
    ///
    /// # Errors
    /// If it is immutable, or the value does not fit its type.
    pub fn set(&self, mut store: impl AsContextMut, val: Val) -> Result<()> {
        let core = store.as_context_mut().core();
        let id = core.open(self.0)?;
        let ty = core.globals[id].ty;
        ensure!(ty.mutable, "an immutable global cannot be set");
        let value = val.lower(core, ty.content)?;
        core.globals[id].cell.set(value);
        Ok(())
    }
}

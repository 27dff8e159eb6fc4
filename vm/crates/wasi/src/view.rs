//! How a component's WASI functions reach their state, and how they fail.

use std::fmt;

use mimeo_component::{HasData, Resource, ResourceTable, ResourceTableError};
use mimeo_core::{Error, Result};

use crate::WasiCtx;

/// A store's data that has WASI's state.
pub trait WasiView: Send {
    /// Lends that state.
    fn ctx(&mut self) -> WasiCtxView<'_>;
}

/// WASI's state in one store.
pub struct WasiCtxView<'a> {
    /// What the guest has been granted.
    pub ctx: &'a mut WasiCtx,
    /// What it has open. Other interfaces may keep their resources here too.
    pub table: &'a mut ResourceTable,
}

impl WasiCtxView<'_> {
    pub(crate) fn discard<R: 'static>(&mut self, resource: Resource<R>) -> Result<()> {
        Ok(self.table.delete(resource).map(drop)?)
    }
}

/// Names [`WasiCtxView`] to the `add_to_linker` functions of the bindings.
pub struct HasWasi;

impl HasData for HasWasi {
    type Data<'a> = WasiCtxView<'a>;
}

/// Either an error code for the guest, or an error that ends its call.
#[derive(Debug)]
pub struct TrappableError<Code>(Result<Code>);

impl<Code> TrappableError<Code> {
    /// The guest gets `code`.
    pub fn code(code: Code) -> Self {
        Self(Ok(code))
    }

    /// The guest traps.
    pub fn trap(error: impl Into<Error>) -> Self {
        Self(Err(error.into()))
    }

    /// The code.
    ///
    /// # Errors
    /// The trap, if this is one.
    pub fn downcast(self) -> Result<Code> {
        self.0
    }

    /// The code, unless this is a trap.
    pub fn downcast_ref(&self) -> Option<&Code> {
        self.0.as_ref().ok()
    }
}

impl<Code> From<ResourceTableError> for TrappableError<Code> {
    fn from(error: ResourceTableError) -> Self {
        Self::trap(error)
    }
}

impl<Code: fmt::Debug> fmt::Display for TrappableError<Code> {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.0 {
            Ok(code) => code.fmt(formatter),
            Err(error) => fmt::Display::fmt(error, formatter),
        }
    }
}

impl<Code: fmt::Debug> std::error::Error for TrappableError<Code> {}

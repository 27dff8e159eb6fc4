//! The state that one guest's HTTP calls share.

use anyhow::Context;
use mimeo_component::{HasData, Resource, ResourceTable};
use mimeo_core::Result;

use crate::WasiHttpHooks;
use crate::budget::{Budget, Charge};

const DEFAULT_FIELD_SIZE_LIMIT: usize = 128 << 10;
/// How many sets of fields of the largest size a guest may have made.
const FULL_FIELD_SETS: usize = 128;
/// How much it may hold of the headers of responses, and of trailers.
const MAX_RECEIVED_BYTES: usize = 32 << 20;

/// How many outgoing requests and bodies it may hold.
const MAX_MESSAGES: usize = 1024;
/// How many of its requests may be under way.
const MAX_CONNECTIONS: usize = 256;

/// One guest's limits.
#[derive(Debug)]
pub struct WasiHttpCtx {
    pub(crate) field_size_limit: usize,
    pub(crate) field_bytes: Budget,
    pub(crate) received_bytes: Budget,
    messages: Budget,
    pub(crate) connections: Budget,
}

impl WasiHttpCtx {
    /// Starts with the default limits.
    pub fn new() -> Self {
        Self {
            field_size_limit: DEFAULT_FIELD_SIZE_LIMIT,
            field_bytes: Budget::new(DEFAULT_FIELD_SIZE_LIMIT * FULL_FIELD_SETS),
            received_bytes: Budget::new(MAX_RECEIVED_BYTES),
            messages: Budget::new(MAX_MESSAGES),
            connections: Budget::new(MAX_CONNECTIONS),
        }
    }

    /// Sets how many bytes the guest may put in one set of headers or trailers, past which it traps. The default is
    /// 128 KiB, and all its sets together may take 128 times as much.
    pub fn set_field_size_limit(&mut self, limit: usize) {
        self.field_size_limit = limit;
        self.field_bytes = Budget::new(limit.saturating_mul(FULL_FIELD_SETS));
    }

    pub(crate) fn charge_message(&self) -> Result<Charge> {
        self.messages.charge(1).with_context(|| format!("a guest may hold {MAX_MESSAGES} outgoing requests and bodies"))
    }
}

impl Default for WasiHttpCtx {
    fn default() -> Self {
        Self::new()
    }
}

/// A copy has the same limits, and counts for itself.
impl Clone for WasiHttpCtx {
    fn clone(&self) -> Self {
        let mut copy = Self::new();
        copy.set_field_size_limit(self.field_size_limit);
        copy
    }
}

/// A store's data that has the state of `wasi:http`.
pub trait WasiHttpView: Send {
    /// Lends that state.
    fn http(&mut self) -> WasiHttpCtxView<'_>;
}

/// The state of `wasi:http` in one store.
pub struct WasiHttpCtxView<'a> {
    /// The guest's limits.
    pub ctx: &'a mut WasiHttpCtx,
    /// The table that the rest of WASI uses.
    pub table: &'a mut ResourceTable,
    /// What the embedder decides.
    pub hooks: &'a mut dyn WasiHttpHooks,
}

impl WasiHttpCtxView<'_> {
    pub(crate) fn discard<R: 'static>(&mut self, resource: Resource<R>) -> Result<()> {
        Ok(self.table.delete(resource).map(drop)?)
    }
}

/// Names [`WasiHttpCtxView`] to the `add_to_linker` functions of the bindings.
pub struct WasiHttp;

impl HasData for WasiHttp {
    type Data<'a> = WasiHttpCtxView<'a>;
}

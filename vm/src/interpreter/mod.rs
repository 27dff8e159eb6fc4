//! The portable interpreter.

use std::sync::Arc;

use crate::module::{DefinedFuncIndex, Module};
use crate::runtime::{Failure, Frames, InstanceId, RawVal, Ref, Store};
use crate::settings::Settings;

/// A module's functions, translated at their first calls.
pub struct Code;

impl Code {
    pub fn new(_module: Arc<Module>, _settings: Arc<Settings>) -> Self {
        Self
    }

    /// Translates a function ahead of its first call.
    pub fn prepare(&self, _func: DefinedFuncIndex) -> anyhow::Result<()> {
        anyhow::bail!("the interpreter is not built")
    }
}

/// The guest frames of an interpreted store.
#[derive(Default)]
pub struct Stack {}

impl Frames for Stack {
    fn visit_roots(&mut self, _visit: &mut dyn FnMut(&mut Ref)) {}
}

/// Calls a guest function. `cells` holds the arguments and receives the results.
pub fn call(
    _store: &mut Store,
    _instance: InstanceId,
    _func: DefinedFuncIndex,
    _cells: &mut [RawVal],
) -> Result<(), Box<Failure>> {
    Err(anyhow::anyhow!("the interpreter is not built").into())
}

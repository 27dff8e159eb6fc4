//! What lies behind the API's handles, for Mimeo's own crates. `mimeo` does not re-export it.

use std::sync::Arc;

use mimeo_module::settings::Settings;

pub use crate::api::component_binary::ComponentBinary;
#[cfg(feature = "async")]
pub use crate::api::concurrent::*;
pub use crate::api::overlap::{PendingVerdict, load_before_verdict};
pub use crate::api::raw::*;
use crate::{Engine, FrameInfo, Module, StoreContext, StoreContextMut};

/// What a [`Snapshot`](crate::Snapshot) holds.
pub mod saved {
    pub use mimeo_runtime::InstanceId;
    pub use mimeo_runtime::snapshot::{Contents, InstanceState, MemoryState, Reference, Value};

    /// [`Snapshot::from_file`](crate::Snapshot::from_file), sooner done for one that `engine` is about to restore.
    pub fn read(path: &std::path::Path, engine: &crate::Engine) -> crate::Result<crate::Snapshot> {
        crate::Snapshot::open(path, Some(engine))
    }

    pub fn contents(snapshot: &crate::Snapshot) -> &Contents {
        &snapshot.contents
    }

    pub fn components(snapshot: &crate::Snapshot) -> Option<&[u8]> {
        snapshot.components.as_deref()
    }
}

pub fn settings(engine: &Engine) -> &Settings {
    &engine.executor().settings
}

/// wasmparser's names of the proposals that a component may use.
pub fn component_proposals(engine: &Engine) -> impl Iterator<Item = &'static str> {
    engine.config().component_proposals().iter_names().map(|(name, _)| name)
}

/// Whether its stores run machine code.
pub fn is_compiling(engine: &Engine) -> bool {
    engine.executor().is_compiling()
}

pub fn decoded(module: &Module) -> &Arc<mimeo_module::Module> {
    module.decoded()
}

/// The name of a frame's function in the name section, whatever it is exported as.
pub fn declared_func_name(frame: &FrameInfo) -> Option<&str> {
    frame.module().decoded().declared_func_name(mimeo_module::FuncIndex(frame.func_index()))
}

/// The code that the module's first instance has run, if that is machine code.
#[cfg(native)]
pub fn native_code(module: &Module) -> Option<Arc<mimeo_native::ModuleCode>> {
    module.program().first_native_code()
}

pub fn store<T>(store: StoreContext<'_, T>) -> &mimeo_runtime::Store {
    store.core()
}

pub fn store_mut<T>(store: StoreContextMut<'_, T>) -> &mut mimeo_runtime::Store {
    store.core()
}

//! A module with the code that has been made for it so far.

use std::sync::Arc;

use anyhow::Result;
use mimeo_interpreter as interpreter;
use mimeo_module::DefinedFuncIndex;
#[cfg(native)]
use mimeo_native as native;
use mimeo_runtime::{BoundsMode, InstanceCode, PreparedModule};
use mimeo_sys::ForkSafeMutex;

#[cfg(native)]
use crate::cache::Entry;

pub struct Program {
    pub prepared: PreparedModule,
    /// One for each bounds mode that an instance has had.
    pub code: ForkSafeMutex<Vec<Code>>,
    /// Its place in the cache.
    #[cfg(native)]
    pub entry: Option<Arc<Entry>>,
}

impl Program {
    pub fn new(prepared: PreparedModule) -> Self {
        Self {
            prepared,
            code: ForkSafeMutex::default(),
            #[cfg(native)]
            entry: None,
        }
    }

    #[cfg(native)]
    pub fn first_native_code(&self) -> Option<Arc<native::ModuleCode>> {
        if let Code::Native(code) = self.code.lock().first()? { Some(code.clone()) } else { None }
    }

    /// Brings its entry in the cache up to date.
    pub fn flush(&self) {
        #[cfg(native)]
        self.entry.iter().for_each(|entry| entry.flush());
    }
}

impl Drop for Program {
    fn drop(&mut self) {
        self.flush();
    }
}

/// A module's functions, in the form that an engine runs.
#[derive(Clone)]
pub enum Code {
    Interpreted(Arc<interpreter::Code>),
    #[cfg(native)]
    Native(Arc<native::ModuleCode>),
}

impl Code {
    pub fn serves(&self, #[cfg_attr(not(native), allow(unused_variables))] bounds: BoundsMode) -> bool {
        match self {
            // The interpreter checks every access.
            Self::Interpreted(_) => true,
            #[cfg(native)]
            // A low memory is a guarded one.
            Self::Native(code) => {
                code.env.options.bounds == bounds
                    || code.env.options.bounds == BoundsMode::Guarded && bounds.is_guarded()
            }
        }
    }

    pub fn for_instance(self) -> Arc<dyn InstanceCode> {
        match self {
            Self::Interpreted(code) => code,
            #[cfg(native)]
            Self::Native(code) => code,
        }
    }

    /// Prepares a function as its first call would.
    pub fn prepare(&self, func: DefinedFuncIndex) -> Result<()> {
        match self {
            Self::Interpreted(code) => code.prepare(func),
            #[cfg(native)]
            Self::Native(code) if code.is_compiled(func) => Ok(()),
            #[cfg(native)]
            Self::Native(code) => code.compiler.compile(code, func),
        }
    }
}

//! The portable interpreter: the oracle for the compilers, and the way to run where they are forbidden.
//!
//! A function is translated at its first call into instructions that name their operands by frame slot. Three loops
//! run them, each borrowing more of the store than the one inside it: [`dispatch`] stays within one frame, [`calls`]
//! within one instance, and [`activation`] does the rest. A guest call never recurses in Rust.
#![allow(missing_docs, reason = "this crate is internal")]

mod activation;
mod calls;
mod dispatch;
mod fault;
mod function;
mod general;
mod instr;
mod operation;
mod reentry;
mod slots;
mod stack;
mod suspension;
mod switching;
mod translate;

use std::sync::{Arc, OnceLock};

use mimeo_module::settings::Settings;
use mimeo_module::{DefinedFuncIndex, Module};

pub use self::activation::{call, resume};
use self::function::Function;
pub use self::reentry::Entries;
pub use self::stack::Stack;

/// A module's functions, translated at their first calls.
pub struct Code {
    module: Arc<Module>,
    settings: Arc<Settings>,
    functions: Box<[OnceLock<Box<Function>>]>,
}

impl mimeo_runtime::InstanceCode for Code {}

impl Code {
    pub fn new(module: Arc<Module>, settings: Arc<Settings>) -> Self {
        let functions = module.bodies.keys().map(|_| OnceLock::new()).collect();
        Self { module, settings, functions }
    }

    /// Translates a function ahead of its first call.
    pub fn prepare(&self, func: DefinedFuncIndex) -> anyhow::Result<()> {
        self.function(func).map(drop)
    }

    /// Fails only under lazy validation, for a body that is invalid.
    #[inline]
    fn function(&self, func: DefinedFuncIndex) -> anyhow::Result<&Function> {
        match self.functions[func.0 as usize].get() {
            Some(function) => Ok(function),
            None => self.translate(func),
        }
    }

    /// A function that has a frame.
    #[inline]
    fn running(&self, func: DefinedFuncIndex) -> &Function {
        self.functions[func.0 as usize].get().expect("a function is translated before it is entered")
    }

    #[cold]
    fn translate(&self, func: DefinedFuncIndex) -> anyhow::Result<&Function> {
        let function = translate::translate(&self.module, &self.settings, func)?;
        Ok(self.functions[func.0 as usize].get_or_init(|| Box::new(function)))
    }
}

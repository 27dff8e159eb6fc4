//! Stacks for fibers where there is only the interpreter, which keeps guest frames elsewhere.
#![allow(unsafe_code)]

use anyhow::{Context, Result};
pub(super) use corosensei::stack::DefaultStack as Area;
use mimeo_module::settings::Settings;
use mimeo_runtime::context::VmStoreContext;

use crate::api::Engine;

const LEAST_SIZE: usize = 4 << 20;

/// The coroutine owns all that there is.
pub(super) struct Stack;

impl Stack {
    pub fn wake(&self, _: &Settings) -> Result<&Self> {
        Ok(self)
    }

    /// # Safety
    /// It asks for nothing here.
    pub unsafe fn run<R>(&self, _: &VmStoreContext, resume: impl FnOnce() -> R) -> R {
        resume()
    }
}

#[derive(Default)]
pub(in crate::api) struct Stacks(());

impl Stacks {
    pub(super) fn take(&self, engine: &Engine) -> Result<(Stack, Area)> {
        let area = Area::new(engine.config().async_stack_size.max(LEAST_SIZE));
        Ok((Stack, area.context("cannot allocate a stack for an async call")?))
    }

    /// # Safety
    /// It asks for nothing here.
    pub(super) unsafe fn keep(&self, _: Stack) {}
}

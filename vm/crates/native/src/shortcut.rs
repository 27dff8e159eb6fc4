//! The cheapest way from generated code to a host function.
//!
//! Each callback gets a handler of its own, in which it is inlined, so the arguments stay in registers.
#![allow(unsafe_code)]

use mimeo_module::Signature;
use mimeo_runtime::context::VmStoreContext;
use mimeo_runtime::{HostCallback, HostFunc, RawVal};

use super::exit::{Exit, Handler, Outcome, leave_guest};

/// Gives a host function its shortcut, if it takes up to five integers or references and gives at most one.
pub fn with_shortcut<F: HostCallback>(mut func: HostFunc<F>) -> HostFunc<F> {
    let Signature { params, results } = func.ty.signature();
    if params.len() <= 5 && results.len() <= 1 && !params.iter().chain(results).any(|ty| ty.is_float()) {
        func.shortcut = handler::<F> as Handler as usize;
    }
    func
}

/// # Safety
/// Only a stub may call this, for a function whose callback is an `F`.
unsafe extern "C" fn handler<F: HostCallback>(
    a: u64,
    b: u64,
    c: u64,
    d: u64,
    e: u64,
    shared: &VmStoreContext,
) -> Outcome {
    let work = |exit: Exit<'_>| {
        // SAFETY: The stub has found this handler in that function, which therefore has a callback of type `F`. The
        // store keeps its host functions.
        let func = unsafe { &*exit.header().host_callee.cast::<HostFunc<F>>() };
        let mut cells: [RawVal; 5] = [a.into(), b.into(), c.into(), d.into(), e.into()];
        let result = (func.callback)(exit.store, Some(exit.instance), &mut cells);
        result.map(|()| cells[0].low).inspect_err(|_| exit.store.make_ready())
    };
    // SAFETY: The caller's promise.
    unsafe { leave_guest(shared, work) }
}

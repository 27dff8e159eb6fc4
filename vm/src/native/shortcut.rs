//! The cheapest way from generated code to an imported host function.
//!
//! Each callback gets a handler of its own, in which it is inlined, so the arguments stay in registers.
#![allow(unsafe_code)]

use super::exit::{Handler, Outcome, leave_guest};
use crate::module::Signature;
use crate::runtime::context::StoreContext;
use crate::runtime::{HostCallback, HostFunc, RawVal};

/// Whether the values of a signature all fit the registers of a [`Handler`].
pub(super) fn suits(signature: &Signature) -> bool {
    let Signature { params, results } = signature;
    params.len() <= 5 && results.len() <= 1 && !params.iter().chain(results).any(|ty| ty.is_float())
}

/// Gives a host function its shortcut.
pub fn with_shortcut<F: HostCallback>(mut func: HostFunc<F>) -> HostFunc<F> {
    func.shortcut = handler::<F> as Handler as usize;
    func
}

extern "C" fn handler<F: HostCallback>(a: u64, b: u64, c: u64, d: u64, e: u64, shared: &StoreContext) -> Outcome {
    leave_guest(shared, |exit| {
        // SAFETY: The stub has found this handler in the callee's record, so the function there has a callback of
        // type `F`. The store keeps its host functions.
        let func = unsafe {
            let header = &*exit.context.header();
            &*(*header.host_imports.add(header.callee as usize)).func.cast::<HostFunc<F>>()
        };
        let mut cells: [RawVal; 5] = [a.into(), b.into(), c.into(), d.into(), e.into()];
        let result = (func.callback)(exit.store, Some(exit.instance), &mut cells);
        result.map(|()| cells[0].low).inspect_err(|_| exit.store.make_ready())
    })
}

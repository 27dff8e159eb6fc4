//! Calls whose types have been checked in advance.
#![allow(unsafe_code)]

use std::fmt;
use std::marker::PhantomData;

use anyhow::{Result, ensure};
use mimeo_module::{Signature, ValType};
use mimeo_runtime::{Function, RawVal};

use super::{Func, WasmParams, WasmResults};
use crate::api::store::{Core, Stored, foreign};
use crate::api::{AsContext, AsContextMut, StoreContextMut};

/// A [`Func`] that is known to take `Params` and to give `Results`. This is the fastest way to call a guest.
pub struct TypedFunc<Params, Results> {
    func: Func,
    target: Stored<Resolved>,
    types: PhantomData<fn(Params) -> Results>,
}

#[derive(Clone, Copy)]
struct Resolved {
    function: Function,
    #[cfg(native)]
    native: Option<mimeo_native::Callee>,
    /// Whether a parameter is a reference to a defined type, which no Rust type can promise.
    checks_arguments: bool,
}

impl Resolved {
    fn new(
        #[cfg_attr(not(native), allow(unused_variables))] core: &Core,
        function: Function,
        checks_arguments: bool,
    ) -> Self {
        #[cfg(native)]
        let native = match function {
            Function::Guest { instance, func } => mimeo_native::Callee::new(&core.instances[instance], func),
            Function::Host(_) => None,
        };
        Self {
            function,
            #[cfg(native)]
            native,
            checks_arguments,
        }
    }

    /// # Safety
    /// As for [`Core::call`]. The store must be its own, and the types must fit.
    #[inline(always)]
    unsafe fn call(
        &self,
        core: &mut Core,
        #[cfg_attr(not(native), allow(unused_variables))] types: (&[ValType], &[ValType]),
        cells: &mut [RawVal],
    ) -> Result<()> {
        #[cfg(native)]
        if let Some(callee) = &self.native {
            // SAFETY: The caller's promise.
            return unsafe { callee.call(core, types, cells) }.map_err(|failure| core.failed(failure));
        }
        // SAFETY: As above.
        unsafe { core.call(self.function, cells) }
    }
}

/// A function that takes and gives only numbers, and so needs no check of its arguments. It is as fast as a [`TypedFunc`].
#[derive(Clone, Copy)]
pub struct RawFunc {
    target: Stored<Resolved>,
    params: u8,
    results: u8,
    /// Whether they are all integers, which travel alike.
    are_integers: bool,
}

impl RawFunc {
    /// Gives nothing for a function of another store, or with other types.
    pub fn new(store: impl AsContext, func: Func) -> Option<Self> {
        let core = store.as_context().core();
        let function = core.function(*core.find(&func.0)?);
        let Signature { params, results } = core.func_type(function).signature();
        let mut types = params.iter().chain(results);
        let are_integers = types.clone().all(|ty| matches!(ty, ValType::I32 | ValType::I64));
        types.all(|ty| !matches!(ty, ValType::Ref(_))).then_some(())?;
        let (params, results) = (params.len().try_into().ok()?, results.len().try_into().ok()?);
        Some(Self { target: core.handle(Resolved::new(core, function, false)), params, results, are_integers })
    }

    /// `cells` holds the arguments and receives the results, so it must be as long as either list.
    ///
    /// # Safety
    /// An argument of 32 bits must be extended with zeros.
    #[inline]
    pub unsafe fn call(&self, store: StoreContextMut<'_, ()>, cells: &mut [RawVal]) -> Result<()> {
        // SAFETY: The caller's promise.
        store.core().call_guest(|core| unsafe { self.call_in(core, cells) })
    }

    /// # Safety
    /// As for [`Self::call`].
    #[inline(always)]
    unsafe fn call_in(&self, core: &mut Core, cells: &mut [RawVal]) -> Result<()> {
        const WORDS: &[ValType] = &[ValType::I64; 4];
        let target = core.find(&self.target).ok_or_else(foreign)?;
        let cells = &mut cells[..self.params.max(self.results).into()];
        // SAFETY: The caller's promise, and any other bits are a valid number.
        unsafe {
            match (self.are_integers, WORDS.get(..self.params.into()), WORDS.get(..self.results.into())) {
                (true, Some(params), Some(results)) => target.call(core, (params, results), cells),
                _ => core.call(target.function, cells),
            }
        }
    }
}

impl<Params: WasmParams, Results: WasmResults> TypedFunc<Params, Results> {
    pub(super) fn new(core: &Core, func: Func) -> Result<Self> {
        let function = core.function(core.open(func.0)?);
        let checks_arguments = check(core.func_type(function).signature(), Params::TYPES, Results::TYPES)?;
        let target = Resolved::new(core, function, checks_arguments);
        Ok(Self { func, target: core.handle(target), types: PhantomData })
    }

    /// The function, without its types.
    pub fn func(&self) -> &Func {
        &self.func
    }

    /// Calls the function.
    ///
    /// # Errors
    /// As for [`Func::call`].
    #[inline]
    pub fn call(&self, mut store: impl AsContextMut, params: Params) -> Result<Results> {
        store.as_context_mut().core().call_guest(
            #[inline(always)]
            |core| {
                if Params::TYPES.len() >= Results::TYPES.len() {
                    self.call_with(core, params, Params::Cells::default().as_mut())
                } else {
                    self.call_with(core, params, Results::Cells::default().as_mut())
                }
            },
        )
    }

    #[inline(always)]
    fn call_with(&self, core: &mut Core, params: Params, cells: &mut [RawVal]) -> Result<Results> {
        let target = core.find(&self.target).ok_or_else(foreign)?;
        params.lower_all(core, cells)?;
        if const { has_references(Params::TYPES) } && target.checks_arguments {
            check_arguments(core, target.function, cells)?;
        }
        // SAFETY: `find` has checked the store, `new` the types, and `lower_all` the arguments.
        unsafe { target.call(core, (Params::TYPES, Results::TYPES), cells) }?;
        Ok(Results::lift_all(core, cells))
    }
}

const fn has_references(types: &[ValType]) -> bool {
    match types {
        [] => false,
        [first, rest @ ..] => matches!(first, ValType::Ref(_)) || has_references(rest),
    }
}

/// Checks Rust's types against a signature, and says whether each call must still check its arguments.
fn check(signature: &Signature, params: &[ValType], results: &[ValType]) -> Result<bool> {
    let may_pass = |given: ValType, wanted: ValType| match (given, wanted) {
        (ValType::Ref(given), ValType::Ref(wanted)) if wanted.heap.type_id().is_some() => {
            wanted.heap.top() == given.heap.top()
        }
        _ => given.is_subtype_of(wanted),
    };
    let all = |from: &[ValType], to: &[ValType], fits: &dyn Fn(ValType, ValType) -> bool| {
        from.len() == to.len() && from.iter().zip(to).all(|(&from, &to)| fits(from, to))
    };
    ensure!(
        all(params, &signature.params, &may_pass) && all(&signature.results, results, &ValType::is_subtype_of),
        "type mismatch: the function is (func{signature}), not (func{})",
        Signature { params: params.into(), results: results.into() }
    );
    Ok(signature.params.iter().any(|ty| ty.type_id().is_some()))
}

fn check_arguments(core: &Core, function: Function, cells: &[RawVal]) -> Result<()> {
    for (index, (&ty, cell)) in core.func_type(function).signature().params.iter().zip(cells).enumerate() {
        if let ValType::Ref(ty) = ty {
            ensure!(core.ref_matches(cell.reference(), ty), "type mismatch: argument {index} is not a {ty}");
        }
    }
    Ok(())
}

impl<Params, Results> Clone for TypedFunc<Params, Results> {
    fn clone(&self) -> Self {
        Self { func: self.func, target: self.target, types: PhantomData }
    }
}

impl<Params, Results> fmt::Debug for TypedFunc<Params, Results> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("TypedFunc").field(&self.func).finish()
    }
}

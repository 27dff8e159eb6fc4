//! The cheapest way from generated code to a host function.
//!
//! Each callback gets a handler of its own, in which it is inlined, so the arguments stay in registers.
#![allow(unsafe_code)]

use mimeo_code::abi::{self, Place, Places};
use mimeo_module::{Signature, ValType};
use mimeo_runtime::context::VmStoreContext;
use mimeo_runtime::{Cause, HostCallback, HostFunc, InstanceId, KnownTypes, RawVal, Store};

use super::dispatch::Arguments;
use super::exit::{Exit, Outcome, leave_guest, lent_store};

/// How many integer arguments have to leave their registers for a wide handler's own two.
pub(super) const DISPLACED: usize = if cfg!(target_arch = "x86_64") { 2 } else { 0 };

/// The most parameters, or results, of a function with a shortcut.
const MOST_VALUES: usize = 17;

/// How many integers a narrow handler takes. The store's context follows them.
const NARROW_INTS: usize = 5;
const FLOATS: usize = abi::FLOAT_PARAMS as usize;

/// Whether there is no vector and at most one result, and the parameters all travel in a narrow handler's registers.
const fn is_narrow((params, results): (&[ValType], &[ValType])) -> bool {
    const fn fit(types: &[ValType], ints: usize, floats: usize) -> bool {
        match types {
            [] => true,
            [ValType::V128, ..] => false,
            [ValType::F32 | ValType::F64, rest @ ..] => floats > 0 && fit(rest, ints, floats - 1),
            [_, rest @ ..] => ints > 0 && fit(rest, ints - 1, floats),
        }
    }
    fit(params, NARROW_INTS, FLOATS) && results.len() <= 1 && fit(results, 1, 1)
}

/// Tells when a callback has rare work to do around its own, such as calling a hook.
///
/// A handler asks first, and leaves such calls to a second one. The callback's own test then folds away, and with it the
/// calls for whose sake registers would be saved. A wrong answer costs only speed.
pub trait Detours {
    /// # Safety
    /// The store must hold the function that was given to [`with_shortcut`].
    unsafe fn are_due(store: &mut Store) -> bool;
}

/// Gives a host function its shortcut, unless it takes a vector or has very many values.
pub fn with_shortcut<K: KnownTypes, D: Detours, F: HostCallback>(mut func: HostFunc<F>) -> HostFunc<F> {
    let Signature { params, results } = func.ty.signature();
    assert!(K::TYPES.is_none_or(|known| known == (&params[..], &results[..])));
    // The constant tests keep a handler that cannot be chosen from being compiled.
    if const { !matches!(K::TYPES, Some(types) if !is_narrow(types)) } && is_narrow((params, results)) {
        func.shortcut = handler::<K, D, F, true> as *const () as usize;
    } else if const { !matches!(K::TYPES, Some(types) if is_narrow(types)) }
        && func.cells <= MOST_VALUES
        && !params.contains(&ValType::V128)
    {
        func.wide_shortcut = wide_handler::<K, F> as *const () as usize;
    }
    func
}

/// A [`Handler`](super::exit::Handler) that also reads the float arguments, which its stub leaves in their registers.
///
/// The `DIRECT` one has the callback inlined, and passes on to the other when [`Detours`] are due. One whose types
/// are unknown saves registers anyway, and does not ask.
///
/// # Safety
/// Only a stub may call this, for a function whose callback is an `F`.
#[inline(never)]
unsafe extern "C" fn handler<K: KnownTypes, D: Detours, F: HostCallback, const DIRECT: bool>(
    i0: u64,
    i1: u64,
    i2: u64,
    i3: u64,
    i4: u64,
    shared: &VmStoreContext,
    f0: f64,
    f1: f64,
    f2: f64,
    f3: f64,
    f4: f64,
    f5: f64,
    f6: f64,
    f7: f64,
) -> Outcome {
    // SAFETY: The caller's promise. The store is borrowed only for the question.
    unsafe {
        if const { DIRECT && K::TYPES.is_some() } && D::are_due(&mut *lent_store(shared)) {
            std::hint::cold_path();
            return handler::<K, D, F, false>(i0, i1, i2, i3, i4, shared, f0, f1, f2, f3, f4, f5, f6, f7);
        }
    }
    let (ints, floats) = ([i0, i1, i2, i3, i4], [f0, f1, f2, f3, f4, f5, f6, f7]);
    let work = |exit: Exit<'_>| {
        // SAFETY: The stub has found this handler in that function, which therefore has a callback of type `F`. The
        // store keeps its host functions.
        let func = unsafe { &*exit.header().host_callee.cast::<HostFunc<F>>() };
        let (params, _) = types_of::<K, F>(func);
        let mut cells = gather::<{ NARROW_INTS + FLOATS }>(&exit, params, &ints, &floats);
        let result = match DIRECT {
            true => (func.callback)(exit.store, Some(exit.instance), &mut cells),
            false => call_indirectly(func, exit.store, exit.instance, &mut cells),
        };
        result.map(|()| cells[0].low).inspect_err(|_| exit.store.make_ready())
    };
    // SAFETY: The caller's promise.
    unsafe { leave_guest(shared, work) }
}

/// Keeps a callback from being compiled once more.
#[inline(never)]
fn call_indirectly(
    func: &HostFunc,
    store: &mut Store,
    caller: InstanceId,
    cells: &mut [RawVal],
) -> Result<(), Box<Cause>> {
    (func.callback)(store, Some(caller), cells)
}

/// Takes the arguments where the guest's convention has put them, and leaves the results as a dispatcher does.
///
/// # Safety
/// As for [`handler`]. The stub must have saved the [`DISPLACED`] arguments in `room`.
unsafe extern "C" fn wide_handler<K: KnownTypes, F: HostCallback>(
    shared: &VmStoreContext,
    room: *mut Arguments,
    #[cfg(target_arch = "aarch64")] i0: u64,
    #[cfg(target_arch = "aarch64")] i1: u64,
    i2: u64,
    i3: u64,
    i4: u64,
    i5: u64,
    f0: f64,
    f1: f64,
    f2: f64,
    f3: f64,
    f4: f64,
    f5: f64,
    f6: f64,
    f7: f64,
) -> Outcome {
    let cell = |place| Arguments::cell(room, shared, place);
    // SAFETY: The caller's promise. Only the low half of each cell has been written.
    #[cfg(target_arch = "x86_64")]
    let (i0, i1) = unsafe { ((*cell(Place::Int(0))).low, (*cell(Place::Int(1))).low) };
    let (ints, floats) = ([i0, i1, i2, i3, i4, i5], [f0, f1, f2, f3, f4, f5, f6, f7]);
    let work = |exit: Exit<'_>| {
        // SAFETY: As in `handler`.
        let func = unsafe { &*exit.header().host_callee.cast::<HostFunc<F>>() };
        let (params, results) = types_of::<K, F>(func);
        let mut cells = gather::<MOST_VALUES>(&exit, params, &ints, &floats);
        (func.callback)(exit.store, Some(exit.instance), &mut cells).inspect_err(|_| exit.store.make_ready())?;
        let mut places = Places::RESULTS;
        for (&value, &ty) in cells.iter().zip(results) {
            // SAFETY: Each place is a cell of the stub's room or of the overflow area.
            unsafe { cell(places.take(ty)).write(value) };
        }
        Ok(0)
    };
    // SAFETY: The caller's promise.
    unsafe { leave_guest(shared, work) }
}

#[inline(always)]
fn types_of<K: KnownTypes, F>(func: &HostFunc<F>) -> (&[ValType], &[ValType]) {
    K::TYPES.unwrap_or_else(|| (&func.ty.signature().params, &func.ty.signature().results))
}

/// The arguments in their order.
#[inline(always)]
fn gather<const CELLS: usize>(exit: &Exit<'_>, params: &[ValType], ints: &[u64], floats: &[f64]) -> [RawVal; CELLS] {
    let (mut cells, mut places) = ([RawVal::ZERO; CELLS], Places::PARAMS);
    for (value, &ty) in cells.iter_mut().zip(params) {
        *value = match places.take(ty) {
            Place::Int(index) => ints[usize::from(index)].into(),
            Place::Float(index) => floats[usize::from(index)].to_bits().into(),
            Place::Overflow(index) => exit.overflow(index),
        };
    }
    cells
}

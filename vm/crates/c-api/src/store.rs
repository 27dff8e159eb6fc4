//! The stores of `wasmtime.h`.

use std::collections::HashMap;
use std::ffi::c_void;
use std::num::NonZeroU64;

use anyhow::bail;
use mimeo::{AsContextMut, Extern, Store, StoreContextMut, StoreLimits, StoreLimitsBuilder, UpdateDeadline};

use crate::boundary::{Env, Own, Status};
use crate::config::wasm_engine_t;
use crate::wasi::Wasi;

pub type wasmtime_store_t = Store<Data>;
/// A `wasmtime_context_t *`. It is the same pointer for as long as its store exists.
pub type Context<'a> = StoreContextMut<'a, Data>;
/// A `const wasmtime_context_t *`.
pub type ConstContext<'a> = Context<'a>;

const _: () = assert!(size_of::<Option<Context<'_>>>() == size_of::<*mut c_void>());

type Exports = Vec<(Box<str>, Extern)>;

#[derive(Default)]
pub struct Data {
    pub wasi: Wasi,
    /// The exports of each instance that C has gone through by number, so that each step takes constant time.
    pub listed_exports: HashMap<(NonZeroU64, u32), Exports>,
    limits: StoreLimits,
    env: Env,
}

kinds! {
    wasmtime_update_deadline_kind_t { WASMTIME_UPDATE_DEADLINE_CONTINUE = 0, WASMTIME_UPDATE_DEADLINE_YIELD = 1 }
}

callbacks! {
    /// Gives the ticks until the next deadline, or an error that ends the call.
    wasmtime_epoch_callback_t(
        context: Context<'_>,
        data: *mut c_void,
        ticks: &mut u64,
        kind: &mut wasmtime_update_deadline_kind_t,
    ) -> Status;
}

boxed! { wasmtime_store_t: wasmtime_store [_delete]; }

export!(
    fn wasmtime_store_new(engine: &wasm_engine_t, data: Env) -> Own<wasmtime_store_t> {
        Store::new(engine, Data { env: data, ..Data::default() })
    }

    fn wasmtime_store_context(store: &mut wasmtime_store_t) -> Option<Context<'_>> {
        Some(store.as_context_mut())
    }

    /// A negative limit leaves the default.
    fn wasmtime_store_limiter(
        store: &mut wasmtime_store_t,
        memory_size: i64,
        table_elements: i64,
        instances: i64,
        tables: i64,
        memories: i64,
    ) {
        type Builder = StoreLimitsBuilder;
        let given = [
            (memory_size, Builder::memory_size as fn(_, _) -> _),
            (table_elements, Builder::table_elements),
            (instances, Builder::instances),
            (tables, Builder::tables),
            (memories, Builder::memories),
        ];
        let given = given.into_iter().filter_map(|(limit, set)| Some((usize::try_from(limit).ok()?, set)));
        store.data_mut().limits = given.fold(Builder::new(), |builder, (limit, set)| set(builder, limit)).build();
        store.limiter(|data| &mut data.limits)
    }

    fn wasmtime_store_epoch_deadline_callback(
        store: &mut wasmtime_store_t,
        callback: Required<wasmtime_epoch_callback_t>,
        data: Env,
    ) {
        store.epoch_deadline_callback(move |context| {
            let (mut ticks, mut kind) = (0, WASMTIME_UPDATE_DEADLINE_CONTINUE);
            callback(context, data.data(), &mut ticks, &mut kind).into_result()?;
            match kind {
                WASMTIME_UPDATE_DEADLINE_CONTINUE => Ok(UpdateDeadline::Continue(ticks)),
                WASMTIME_UPDATE_DEADLINE_YIELD => Ok(UpdateDeadline::Yield(ticks)),
                _ => bail!("the epoch callback gave {kind}, which is no kind of update"),
            }
        })
    }

    fn wasmtime_context_get_data(context: &Context) -> *mut c_void {
        context.data().env.data()
    }

    /// The store's finalizer gets the new data, and is not run for the old.
    fn wasmtime_context_set_data(context: Context, data: *mut c_void) {
        context.data_mut().env.set_data(data)
    }

    fn wasmtime_context_gc(context: Context) -> Status {
        context.gc(None)?
    }

    fn wasmtime_context_set_fuel(context: Context, fuel: u64) -> Status {
        context.set_fuel(fuel)?
    }

    fn wasmtime_context_get_fuel(context: &Context, fuel: Out<u64>) -> Status {
        fuel.set(context.get_fuel()?)
    }

    fn wasmtime_context_set_epoch_deadline(context: Context, ticks_beyond_current: u64) {
        context.set_epoch_deadline(ticks_beyond_current)
    }
);

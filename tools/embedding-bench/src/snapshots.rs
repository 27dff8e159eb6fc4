//! Times new stores from a snapshot of CPython, which Wasmtime has nothing like.

use std::time::Instant;

use anyhow::{Result, ensure};
use mimeo::wasi::{MemoryInputPipe, MemoryOutputPipe, WasiCtxBuilder, p1};
use mimeo::{Config, Engine, Linker, Module, Snapshot, Store, Suspended};

use crate::{INSTANCES, ROUNDS};

const SCRIPT: &str = "import json, re, decimal, os; print(json.dumps([decimal.Decimal(input()) > 1]), flush=True); os._exit(0)";

pub fn time_all(python: &[u8]) -> Result<()> {
    let engine = Engine::new(Config::new().suspendable(true))?;
    let mut linker = Linker::new(&engine);
    p1::add_to_linker_sync(&mut linker, |wasi| wasi)?;
    let prepared = linker.instantiate_pre(&Module::new(&engine, python)?)?;

    let mut store = Store::new(&engine, WasiCtxBuilder::new().args(&["python", "-c", SCRIPT]).build_p1());
    let handle = store.suspend_handle()?;
    store.data_mut().suspend_before_input(handle, |refusal| eprintln!("{refusal:#}"));
    let start = prepared.instantiate(&mut store)?.get_typed_func::<(), ()>(&mut store, "_start")?;
    ensure!(start.call(&mut store, ()).is_err_and(|error| error.is::<Suspended>()), "this module is not CPython");
    let (snapshot, saved) = (Snapshot::take(&mut store)?, store.data().save()?);

    let restore = |wasi: &mut WasiCtxBuilder| -> Result<_> {
        let mut store = Store::new(&engine, wasi.build_p1());
        store.data_mut().restore(&saved)?;
        snapshot.restore(&mut store, |store| prepared.instantiate(store))?;
        Ok(store)
    };
    time("store from a snapshot", INSTANCES, || restore(&mut WasiCtxBuilder::new()).map(drop))?;
    time("store from a snapshot, and a request", INSTANCES / 10, || {
        let output = MemoryOutputPipe::new(64);
        let ending = restore(WasiCtxBuilder::new().stdin(MemoryInputPipe::new("2\n")).stdout(output.clone()))?.resume();
        ensure!(output.contents() == b"[true]\n", "the answer is wrong: {ending:?}");
        Ok(())
    })
}

fn time(name: &str, times: u32, mut job: impl FnMut() -> Result<()>) -> Result<()> {
    let mut best = f64::INFINITY;
    for _ in 0..ROUNDS {
        let start = Instant::now();
        (0..times).try_for_each(|_| job())?;
        best = best.min(start.elapsed().as_secs_f64() * 1e9 / f64::from(times));
    }
    println!("{name:<36}{best:>11.1} ns");
    Ok(())
}

//! Times calls and instantiation in Mimeo and in the `wasmtime` crate, with the same source code for both.
//!
//! ```text
//! cargo run --release --manifest-path tools/embedding-bench/Cargo.toml -- python.wasm [python-component.wasm]
//! ```

mod components;
mod snapshots;

use std::pin::pin;
use std::task::{self, Poll, Waker};
use std::time::Instant;

use anyhow::{Context, Result};

const GUEST: &str = r#"(module
    (import "host" "add" (func $add (param i32)))
    (func (export "sum") (param i32 i32) (result i32) (i32.add (local.get 0) (local.get 1)))
    (func (export "count") (param $times i32)
        (loop $again (br_if $again (local.tee $times (i32.sub (local.get $times) (i32.const 1))))))
    (func (export "call_host") (param $times i32)
        (loop $again
            (call $add (i32.const 1))
            (br_if $again (local.tee $times (i32.sub (local.get $times) (i32.const 1)))))))"#;

/// The engines take turns, and each one's best round counts, so that other work on the machine matters little.
const ROUNDS: usize = 40;
const CALLS: u32 = 200_000;
const INSTANCES: u32 = 200;

/// Does something the given number of times.
type Job = Box<dyn FnMut(u32) -> Result<()>>;

macro_rules! jobs {
    ($jobs:ident, $vm:ident) => {
        mod $jobs {
            use anyhow::{Result, ensure};
            use $vm::{Caller, Config, Engine, Instance, Linker, Module, Store, Val};

            use super::{GUEST, Job, finish};

            fn guest(engine: &Engine) -> Result<(Store<u32>, Instance)> {
                let (mut linker, mut store) = (Linker::new(engine), Store::new(engine, 0));
                linker.func_wrap("host", "add", |mut caller: Caller<'_, u32>, x: u32| *caller.data_mut() += x)?;
                let instance = linker.instantiate(&mut store, &Module::new(engine, wat::parse_str(GUEST)?)?)?;
                Ok((store, instance))
            }

            pub fn typed_call(engine: &Engine) -> Result<Job> {
                let (mut store, instance) = guest(engine)?;
                let sum = instance.get_typed_func::<(u32, u32), u32>(&mut store, "sum")?;
                Ok(Box::new(move |times| {
                    let mut total = 0;
                    for _ in 0..times {
                        total = sum.call(&mut store, (total, 1))?;
                    }
                    ensure!(total == times, "the sum is wrong");
                    Ok(())
                }))
            }

            pub fn dynamic_call(engine: &Engine) -> Result<Job> {
                let (mut store, instance) = guest(engine)?;
                let sum = instance.get_func(&mut store, "sum").expect("the guest exports it");
                Ok(Box::new(move |times| {
                    let mut total = [Val::I32(0)];
                    for _ in 0..times {
                        sum.call(&mut store, &[Val::I32(total[0].unwrap_i32()), Val::I32(1)], &mut total)?;
                    }
                    ensure!(total[0].unwrap_i32() == times as i32, "the sum is wrong");
                    Ok(())
                }))
            }

            pub fn host_call(engine: &Engine) -> Result<Job> {
                let (mut store, instance) = guest(engine)?;
                let call_host = instance.get_typed_func::<u32, ()>(&mut store, "call_host")?;
                Ok(Box::new(move |times| {
                    *store.data_mut() = 0;
                    call_host.call(&mut store, times)?;
                    ensure!(*store.data() == times, "calls are missing");
                    Ok(())
                }))
            }

            /// The guest calls `host.mix` or `host.six` in a loop, with arguments of these types.
            pub fn wide_host_call(engine: &Engine, name: &str, params: &str, result: &str) -> Result<Job> {
                let (mut linker, mut store) = (Linker::new(engine), Store::new(engine, 0));
                linker.func_wrap("host", "mix", |mut caller: Caller<'_, u32>, x: f64, y: f32| {
                    *caller.data_mut() += (x + f64::from(y)) as u32 / 2;
                    x
                })?;
                linker.func_wrap("host", "six", |mut caller: Caller<'_, u32>, a: u32, b: u32, c: u32, d: u32, e: u32, f: u32| {
                    *caller.data_mut() += a & b & c & d & e & f;
                    a
                })?;
                let arguments: String = params.split(' ').map(|ty| format!("({ty}.const 1)")).collect();
                let guest = format!(
                    r#"(import "host" "{name}" (func $host (param {params}) (result {result})))
                    (func (export "run") (param i32)
                        (loop (drop (call $host {arguments})) (br_if 0 (local.tee 0 (i32.sub (local.get 0) (i32.const 1))))))"#
                );
                let instance = linker.instantiate(&mut store, &Module::new(engine, wat::parse_str(guest)?)?)?;
                let run = instance.get_typed_func::<u32, ()>(&mut store, "run")?;
                Ok(Box::new(move |times| {
                    *store.data_mut() = 0;
                    run.call(&mut store, times)?;
                    ensure!(*store.data() == times, "calls are missing");
                    Ok(())
                }))
            }

            /// One instance calls another, by an import or through its table.
            pub fn linked_call(engine: &Engine, call: &str) -> Result<Job> {
                let library = r#"(func $next (export "next") (param i32) (result i32) (i32.sub (local.get 0) (i32.const 1)))
                    (table (export "table") funcref (elem $next))"#;
                let caller = format!(
                    r#"(import "" "next" (func $next (param i32) (result i32))) (import "" "table" (table 1 funcref))
                    (func (export "run") (param i32) (loop (br_if 0 (local.tee 0 local.get 0 {call}))))"#
                );
                let (mut linker, mut store) = (Linker::new(engine), Store::new(engine, ()));
                linker.module(&mut store, "", &Module::new(engine, wat::parse_str(library)?)?)?;
                let instance = linker.instantiate(&mut store, &Module::new(engine, wat::parse_str(caller)?)?)?;
                let run = instance.get_typed_func::<u32, ()>(&mut store, "run")?;
                Ok(Box::new(move |times| Ok(run.call(&mut store, times)?)))
            }

            pub fn async_call(engine: &Engine) -> Result<Job> {
                let (mut store, instance) = guest(engine)?;
                let sum = instance.get_typed_func::<(u32, u32), u32>(&mut store, "sum")?;
                Ok(Box::new(move |times| {
                    let mut total = 0;
                    for _ in 0..times {
                        total = finish(sum.call_async(&mut store, (total, 1))).0?;
                    }
                    ensure!(total == times, "the sum is wrong");
                    Ok(())
                }))
            }

            pub fn async_host_call(engine: &Engine) -> Result<Job> {
                let (mut linker, mut store) = (Linker::new(engine), Store::new(engine, 0));
                linker.func_wrap_async("host", "add", |mut caller: Caller<'_, u32>, (x,): (u32,)| {
                    Box::new(async move { *caller.data_mut() += x })
                })?;
                let module = Module::new(engine, wat::parse_str(GUEST)?)?;
                let instance = finish(linker.instantiate_async(&mut store, &module)).0?;
                let call_host = instance.get_typed_func::<u32, ()>(&mut store, "call_host")?;
                Ok(Box::new(move |times| {
                    *store.data_mut() = 0;
                    finish(call_host.call_async(&mut store, times)).0?;
                    ensure!(*store.data() == times, "calls are missing");
                    Ok(())
                }))
            }

            /// A loop that runs out of its interval of fuel at each iteration.
            pub fn fuel_yield() -> Result<Job> {
                let (mut store, instance) = guest(&Engine::new(Config::new().consume_fuel(true))?)?;
                let count = instance.get_typed_func::<u32, ()>(&mut store, "count")?;
                store.set_fuel(1 << 60)?;
                store.fuel_async_yield_interval(Some(1))?;
                Ok(Box::new(move |times| {
                    let (outcome, yields) = finish(count.call_async(&mut store, times));
                    ensure!(yields.abs_diff(times) <= 2, "it has yielded {yields} times");
                    Ok(outcome?)
                }))
            }

            /// Makes a store, instantiates the module in it, and drops it.
            pub fn instantiate(module: &Module) -> Result<Job> {
                let engine = module.engine().clone();
                let mut linker = Linker::new(&engine);
                linker.define_unknown_imports_as_traps(module)?;
                let prepared = linker.instantiate_pre(module)?;
                Ok(Box::new(move |times| {
                    for _ in 0..times {
                        prepared.instantiate(&mut Store::new(&engine, ()))?;
                    }
                    Ok(())
                }))
            }
        }
    };
}
jobs!(ours, mimeo);
jobs!(theirs, wasmtime);

/// Polls a future to its end, and also says how often it has waited.
fn finish<F: Future>(future: F) -> (F::Output, u32) {
    let (mut future, mut waits) = (pin!(future), 0);
    loop {
        match future.as_mut().poll(&mut task::Context::from_waker(Waker::noop())) {
            Poll::Ready(output) => return (output, waits),
            Poll::Pending => waits += 1,
        }
    }
}

fn main() -> Result<()> {
    let path = std::env::args_os().nth(1).context("name a module to instantiate, such as CPython's")?;
    let binary = std::fs::read(&path).with_context(|| format!("cannot read {}", path.display()))?;
    let (mimeo, wasmtime) = (mimeo::Engine::default(), wasmtime::Engine::default());

    println!("{:<36}{:>14}{:>14}{:>8}", "", "Mimeo", "Wasmtime", "ratio");
    compare("host to guest, typed", CALLS, [ours::typed_call(&mimeo)?, theirs::typed_call(&wasmtime)?])?;
    compare("host to guest, dynamic", CALLS, [ours::dynamic_call(&mimeo)?, theirs::dynamic_call(&wasmtime)?])?;
    compare("guest to host", CALLS, [ours::host_call(&mimeo)?, theirs::host_call(&wasmtime)?])?;
    for (row, name, params, result) in
        [("guest to host, floats", "mix", "f64 f32", "f64"), ("guest to host, six integers", "six", "i32 i32 i32 i32 i32 i32", "i32")]
    {
        let jobs = [ours::wide_host_call(&mimeo, name, params, result)?, theirs::wide_host_call(&wasmtime, name, params, result)?];
        compare(row, CALLS, jobs)?;
    }
    for (name, call) in [
        ("guest to guest, imported", "call $next"),
        ("guest to guest, by a table", "i32.const 0 call_indirect (param i32) (result i32)"),
    ] {
        compare(name, CALLS, [ours::linked_call(&mimeo, call)?, theirs::linked_call(&wasmtime, call)?])?;
    }
    compare("host to guest, async", CALLS, [ours::async_call(&mimeo)?, theirs::async_call(&wasmtime)?])?;
    compare("guest to host, async", CALLS, [ours::async_host_call(&mimeo)?, theirs::async_host_call(&wasmtime)?])?;
    compare("yield on fuel", CALLS, [ours::fuel_yield()?, theirs::fuel_yield()?])?;

    if let Some(path) = std::env::args_os().nth(2) {
        components::compare_all(&std::fs::read(&path).with_context(|| format!("cannot read {}", path.display()))?)?;
    }

    let module = mimeo::Module::new(&mimeo, &binary)?;
    let compiled = wasmtime::Module::new(&wasmtime, &binary)?;
    compare("instantiate", INSTANCES, [ours::instantiate(&module)?, theirs::instantiate(&compiled)?])?;
    let pooled = with_pooling(&compiled)?;
    compare("instantiate, Wasmtime pooling", INSTANCES, [ours::instantiate(&module)?, theirs::instantiate(&pooled)?])?;
    snapshots::time_all(&binary)
}

/// The same code in an engine with Wasmtime's pooling allocator, which is not its default.
fn with_pooling(module: &wasmtime::Module) -> Result<wasmtime::Module> {
    let mut pool = wasmtime::PoolingAllocationConfig::new();
    pool.total_memories(8).total_tables(8).table_elements(1 << 20).max_core_instance_size(64 << 20);
    let engine = wasmtime::Engine::new(wasmtime::Config::new().allocation_strategy(pool))?;
    // SAFETY: This process has just serialized the bytes.
    Ok(unsafe { wasmtime::Module::deserialize(&engine, module.serialize()?) }?)
}

fn compare(name: &str, times: u32, mut jobs: [Job; 2]) -> Result<()> {
    let mut best = [f64::INFINITY; 2];
    for _ in 0..ROUNDS {
        for (job, best) in jobs.iter_mut().zip(&mut best) {
            let start = Instant::now();
            job(times)?;
            *best = best.min(start.elapsed().as_secs_f64() * 1e9 / f64::from(times));
        }
    }
    println!("{name:<36}{:>11.1} ns{:>11.1} ns{:>8.2}", best[0], best[1], best[0] / best[1]);
    Ok(())
}

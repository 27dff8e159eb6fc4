//! Calls that wait for futures, move between threads and are dropped.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::pin::{Pin, pin};
use std::sync::Arc;
use std::task::{Context, Poll, Waker};
use std::time::Duration;

use async_trait::async_trait;
use mimeo::*;

use crate::tiers::{assert_fails, assert_traps, instantiate, on_every_tier, on_every_tier_with};

pub fn poll<F: Future>(future: Pin<&mut F>) -> Poll<F::Output> {
    future.poll(&mut Context::from_waker(Waker::noop()))
}

/// Polls a future on a new thread each time, and also says how often it has waited.
pub fn roam<F: Future<Output: Send> + Send>(future: F) -> (F::Output, u32) {
    let mut future = pin!(future);
    for waits in 0.. {
        if let Poll::Ready(output) = std::thread::scope(|scope| scope.spawn(|| poll(future.as_mut())).join().unwrap()) {
            return (output, waits);
        }
    }
    unreachable!()
}

pub fn run<F: Future<Output: Send> + Send>(future: F) -> F::Output {
    roam(future).0
}

pub async fn wait_once() {
    let mut has_waited = false;
    std::future::poll_fn(|_| if std::mem::replace(&mut has_waited, true) { Poll::Ready(()) } else { Poll::Pending })
        .await;
}

const GUEST: &str = r#"(import "" "" (func $host (param i32) (result i32)))
    (memory 1)
    (func (export "run") (param i32) (result i32) (i32.add (call $host (local.get 0)) (i32.const 1)))
    (func (export "load") (param i32) (result i32) (i32.load (call $host (local.get 0))))
    (func (export "spin") (param i32) (result i32) (call $host (local.get 0)) (loop br 0))
    (func $dive (export "dive") (param i32) (result i32)
        (if (local.get 0) (then (drop (call $host (i32.const 0)))))
        (i32.add (call $dive (i32.const 0)) (i32.const 1)))
    (func (export "plain") (param i32) (result i32) (local.get 0))"#;

type Export = TypedFunc<i32, i32>;

fn exports<T, const N: usize>(store: &mut Store<T>, host: Func, names: [&str; N]) -> Result<[Export; N]> {
    let instance = instantiate(store, GUEST, &[host.into()])?;
    Ok(names.map(|name| instance.get_typed_func(&mut *store, name).unwrap()))
}

fn slow_echo<T: Send>(store: &mut Store<T>) -> Func {
    Func::wrap_async(store, |_, (x,): (i32,)| {
        Box::new(async move {
            wait_once().await;
            x
        })
    })
}

fn export<T>(caller: &mut Caller<'_, T>, name: &str) -> Export {
    caller.get_export(name).and_then(Extern::into_func).unwrap().typed(caller).unwrap()
}

#[test]
fn a_call_goes_on_in_another_thread_and_traps_there() {
    on_every_tier(|engine| {
        let mut store = Store::new(engine, ());
        let host = slow_echo(&mut store);
        let [add, load, dive, spin] = exports(&mut store, host, ["run", "load", "dive", "spin"])?;
        let (sum, waits) = roam(add.call_async(&mut store, 4));
        assert_eq!((sum?, waits), (5, 1));
        assert_traps(run(load.call_async(&mut store, -1)), Trap::MemoryOutOfBounds);
        assert_traps(run(dive.call_async(&mut store, 1)), Trap::StackOverflow);
        store.set_timeout(Duration::from_millis(50))?;
        assert_traps(run(spin.call_async(&mut store, 0)), Trap::Interrupt);
        Ok(())
    });
}

#[test]
fn a_timeout_or_an_interrupt_ends_a_host_functions_wait() {
    on_every_tier(|engine| {
        let (mut store, held) = (Store::new(engine, ()), Arc::new(()));
        let watched = Arc::downgrade(&held);
        let host = Func::wrap_async(&mut store, move |_, _: (i32,)| {
            let held = watched.upgrade();
            Box::new(async move { (std::future::pending::<i32>().await, held).0 })
        });
        let [export] = exports(&mut store, host, ["run"])?;
        store.set_timeout(Duration::from_millis(20))?;
        assert_traps(futures_lite::future::block_on(export.call_async(&mut store, 0)), Trap::Interrupt);
        assert_eq!(Arc::strong_count(&held), 1);

        store.clear_timeout();
        let handle = store.interrupt_handle();
        let mut call = pin!(export.call_async(&mut store, 0));
        assert!(poll(call.as_mut()).is_pending());
        handle.interrupt();
        assert_traps(run(call), Trap::Interrupt);
        Ok(())
    });
}

#[test]
fn a_linker_runs_start_functions_and_commands_that_wait() {
    on_every_tier(|engine| {
        let (mut store, mut linker) = (Store::new(engine, 0), Linker::<i64>::new(engine));
        let ty = FuncType::new(engine, [ValType::I64], [ValType::I64]);
        linker.func_new_async("host", "add", ty, |mut caller, params, results| {
            Box::new(async move {
                wait_once().await;
                *caller.data_mut() += params[0].unwrap_i64();
                results[0] = Val::I64(*caller.data());
                Ok(())
            })
        })?;
        let text = r#"(import "host" "add" (func $add (param i64) (result i64)))
            (func $start (export "_start") (drop (call $add (i64.const 5)))) (start $start)"#;
        let module = Module::new(engine, text)?;
        run(linker.instantiate_async(&mut store, &module))?;
        run(linker.module_async(&mut store, "command", &module))?;
        let command = linker.get_default(&mut store, "command")?;
        run(command.call_async(&mut store, &[], &mut []))?;
        assert_eq!(*store.data(), 15);
        assert_fails(linker.instantiate(&mut store, &module), "use `call_async`");
        Ok(())
    });
}

#[test]
fn dropping_the_future_runs_destructors_and_leaves_the_store_usable() {
    on_every_tier(|engine| {
        let (mut store, token) = (Store::new(engine, ()), Arc::new(()));
        let weak = Arc::downgrade(&token);
        let host = Func::wrap_async(&mut store, move |mut caller: Caller<'_, ()>, (depth,): (i32,)| {
            let held = weak.upgrade();
            Box::new(async move {
                let _held = held;
                if depth == 0 {
                    std::future::pending::<()>().await;
                }
                export(&mut caller, "spin").call_async(&mut caller, depth - 1).await
            })
        });
        let [spin, plain] = exports(&mut store, host, ["spin", "plain"])?;
        for _ in 0..3 {
            let mut call = Box::pin(spin.call_async(&mut store, 2));
            assert!(poll(call.as_mut()).is_pending());
            assert_eq!(Arc::strong_count(&token), 4);
            std::thread::scope(|scope| _ = scope.spawn(move || drop(call)));
            assert_eq!(Arc::strong_count(&token), 1);
            assert_eq!(plain.call(&mut store, 9)?, 9);
        }
        Ok(())
    });
}

#[test]
fn a_forgotten_future_leaves_the_call_around_it_whole() {
    on_every_tier(|engine| {
        let mut store = Store::new(engine, ());
        let host = Func::wrap_async(&mut store, |mut caller: Caller<'_, ()>, (x,): (i32,)| {
            Box::new(async move {
                wait_once().await;
                if x != 0 {
                    let inner = export(&mut caller, "run");
                    let mut call = Box::pin(inner.call_async(&mut caller, 0));
                    assert!(poll(call.as_mut()).is_pending());
                    std::mem::forget(call);
                }
                x
            })
        });
        let [add, load] = exports(&mut store, host, ["run", "load"])?;
        assert_eq!(run(add.call_async(&mut store, 6))?, 7);
        assert_traps(run(load.call_async(&mut store, -1)), Trap::MemoryOutOfBounds);
        store.gc(None)
    });
}

#[test]
fn nested_calls_share_one_backtrace_and_end_at_a_depth() {
    on_every_tier(|engine| {
        let mut store = Store::new(engine, ());
        let host = Func::wrap_async(&mut store, |mut caller: Caller<'_, ()>, (left,): (i32,)| {
            Box::new(async move {
                wait_once().await;
                ensure!(left != 0, "the bottom");
                export(&mut caller, "run").call_async(&mut caller, left - 1).await
            })
        });
        let [add] = exports(&mut store, host, ["run"])?;
        let error = run(add.call_async(&mut store, 3)).unwrap_err();
        assert_eq!(error.downcast_ref::<WasmBacktrace>().unwrap().frames().len(), 4);
        assert_traps(run(add.call_async(&mut store, -1)), Trap::StackOverflow);
        Ok(())
    });
}

#[test]
fn nothing_waits_under_a_synchronous_host_function() {
    on_every_tier(|engine| {
        let mut store = Store::new(engine, ());
        let echo = slow_echo(&mut store);
        let [inner] = exports(&mut store, echo, ["run"])?;
        let host = Func::wrap(&mut store, move |mut caller: Caller<'_, ()>, x: i32| inner.call(&mut caller, x));
        let [outer] = exports(&mut store, host, ["run"])?;
        assert_fails(run(outer.call_async(&mut store, 0)), "from a synchronous call");
        Ok(())
    });
}

#[test]
fn a_panic_comes_out_of_the_poll() {
    on_every_tier(|engine| {
        let mut store = Store::new(engine, ());
        let host = Func::wrap_async(&mut store, |_, (x,): (i32,)| Box::new(async move { 1 / x }));
        let [add] = exports(&mut store, host, ["run"])?;
        assert!(catch_unwind(AssertUnwindSafe(|| poll(pin!(add.call_async(&mut store, 0))))).is_err());
        assert_eq!(run(add.call_async(&mut store, 1))?, 2);
        Ok(())
    });
}

const FILL: &str = r#"(memory 1) (func (export "fill") (param $left i32) (result i32)
    (loop $again
        (memory.fill (i32.const 0) (local.get $left) (i32.const 16))
        (memory.fill (i32.const 16) (local.get $left) (local.get $left))
        (br_if $again (local.tee $left (i32.sub (local.get $left) (i32.const 1)))))
    (i32.load8_u (i32.const 20)))"#;

#[test]
fn yielding_on_fuel_changes_neither_results_nor_fuel() {
    let mut all_waits = Vec::new();
    on_every_tier_with(Config::new().consume_fuel(true), |engine| {
        let mut store = Store::new(engine, ());
        let fill: Export = instantiate(&mut store, FILL, &[])?.get_typed_func(&mut store, "fill")?;
        store.set_fuel(10_000)?;
        let expected = (fill.call(&mut store, 100)?, store.get_fuel()?);

        assert_fails(store.fuel_async_yield_interval(Some(0)), "must not be 0");
        store.fuel_async_yield_interval(Some(100))?;
        store.set_fuel(10_000)?;
        let (result, waits) = roam(fill.call_async(&mut store, 100));
        assert_eq!((result?, store.get_fuel()?), expected);
        all_waits.push(waits);

        store.set_fuel(10_000)?;
        assert_eq!((fill.call(&mut store, 100)?, store.get_fuel()?), expected);
        store.set_fuel(1000)?;
        assert_traps(run(fill.call_async(&mut store, 100)), Trap::OutOfFuel);
        assert_eq!(store.get_fuel()?, 0);
        Ok(())
    });
    assert!(all_waits.iter().all(|&waits| waits == all_waits[0] && waits > 10), "{all_waits:?}");
}

#[test]
fn an_endless_loop_yields_at_each_epoch_until_it_is_dropped() {
    on_every_tier_with(Config::new().epoch_interruption(true), |engine| {
        let mut store = Store::new(engine, ());
        store.epoch_deadline_async_yield_and_update(1);
        let tick = Func::wrap(&mut store, |caller: Caller<'_, ()>| caller.engine().increment_epoch());
        let text = r#"(import "" "" (func $tick)) (func (export "spin") (loop call $tick br 0))"#;
        let spin = instantiate(&mut store, text, &[tick.into()])?.get_typed_func::<(), ()>(&mut store, "spin")?;
        for _ in 0..2 {
            let mut call = pin!(spin.call_async(&mut store, ()));
            assert!((0..100).all(|_| poll(call.as_mut()).is_pending()));
        }
        Ok(())
    });
}

struct Hesitant;

#[async_trait]
impl ResourceLimiterAsync for Hesitant {
    async fn memory_growing(&mut self, _: usize, desired: usize, _: Option<usize>) -> Result<bool> {
        wait_once().await;
        Ok(desired <= 3 << 16)
    }

    async fn table_growing(&mut self, _: usize, desired: usize, _: Option<usize>) -> Result<bool> {
        wait_once().await;
        Ok(desired <= 3)
    }
}

#[test]
fn a_limiter_may_wait() {
    on_every_tier(|engine| {
        let mut store = Store::new(engine, Hesitant);
        store.limiter_async(|limiter| limiter);
        let text = r#"(memory (export "memory") 1) (table (export "table") 1 funcref)
            (func (export "grow") (param i32) (result i32) (memory.grow (local.get 0)))"#;
        let module = Module::new(engine, text)?;
        let (instance, waits) = roam(Instance::new_async(&mut store, &module, &[]));
        let (instance, 2) = (instance?, waits) else { panic!("it has waited {waits} times") };
        let grow: Export = instance.get_typed_func(&mut store, "grow")?;
        assert_eq!([1, 5].map(|pages| run(grow.call_async(&mut store, pages)).unwrap()), [1, -1]);
        let memory = instance.get_memory(&mut store, "memory").unwrap();
        assert_fails(memory.grow(&mut store, 1), "`_async` method");
        assert_eq!(run(memory.grow_async(&mut store, 1))?, 2);
        let table = instance.get_table(&mut store, "table").unwrap();
        assert_fails(run(table.grow_async(&mut store, 3, Ref::Func(None))), "failed to grow");
        Ok(())
    });
}

#[async_trait]
impl CallHookHandler<u32> for Hesitant {
    async fn handle_call_event(&self, mut store: StoreContextMut<'_, u32>, _: CallHook) -> Result<()> {
        wait_once().await;
        *store.data_mut() += 1;
        Ok(())
    }
}

#[test]
fn a_call_hook_may_wait() {
    on_every_tier(|engine| {
        let mut store = Store::new(engine, 0);
        let host = Func::wrap(&mut store, |x: i32| x);
        let [add] = exports(&mut store, host, ["run"])?;
        store.call_hook_async(Hesitant);
        let (sum, waits) = roam(add.call_async(&mut store, 1));
        assert_eq!((sum?, waits, *store.data()), (2, 4, 4));
        Ok(())
    });
}

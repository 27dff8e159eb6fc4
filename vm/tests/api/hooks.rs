//! Call hooks and epoch callbacks, in synchronous calls.

use mimeo::CallHook::*;
use mimeo::{CallHook, Caller, Config, ExternRef, Func, Memory, Rooted, Store, Trap, UpdateDeadline, bail};

use crate::tiers::{assert_fails, assert_traps, instantiate, on_every_tier, on_every_tier_with};

#[test]
fn a_call_hook_sees_every_border_in_order() {
    on_every_tier(|engine| {
        let mut store = Store::new(engine, Vec::<CallHook>::new());
        store.call_hook(|mut store, hook| {
            store.data_mut().push(hook);
            store.gc(None)
        });
        let echo = Func::wrap(&mut store, |_: Caller<'_, _>, item: Option<Rooted<ExternRef>>| item);
        let text = r#"(import "" "" (func $echo (param externref) (result externref)))
            (func $start) (start $start)
            (func (export "run") (param externref) (result externref) (call $echo (local.get 0)))
            (func (export "fail") unreachable)"#;
        let instance = instantiate(&mut store, text, &[echo.into()])?;
        assert_eq!(std::mem::take(store.data_mut()), [CallingWasm, ReturningFromWasm]);

        let item = ExternRef::new(&mut store, 7u8)?;
        let run = instance.get_typed_func::<_, Option<Rooted<ExternRef>>>(&mut store, "run")?;
        let same = run.call(&mut store, Some(item))?.unwrap();
        assert!(Rooted::ref_eq(&store, &item, &same)?);
        assert_eq!(std::mem::take(store.data_mut()), [CallingWasm, CallingHost, ReturningFromHost, ReturningFromWasm]);

        let fail = instance.get_func(&mut store, "fail").unwrap();
        assert_traps(fail.call(&mut store, &[], &mut []), Trap::UnreachableCodeReached);
        assert_eq!(store.data(), &[CallingWasm, ReturningFromWasm]);
        Ok(())
    });
}

#[test]
fn a_call_hook_can_refuse_a_host_call() {
    on_every_tier(|engine| {
        let mut store = Store::new(engine, false);
        store.call_hook(|_, hook| if hook == CallingHost { bail!("no host calls") } else { Ok(()) });
        let host = Func::wrap(&mut store, |mut caller: Caller<'_, bool>| *caller.data_mut() = true);
        let instance =
            instantiate(&mut store, r#"(import "" "" (func)) (func (export "run") call 0)"#, &[host.into()])?;
        assert_fails(instance.get_typed_func::<(), ()>(&mut store, "run")?.call(&mut store, ()), "no host calls");
        assert!(!store.data());
        Ok(())
    });
}

#[test]
fn an_epoch_callback_may_collect_and_move_the_memory() {
    const GUEST: &str = r#"(type $box (struct (field i32)))
        (memory (export "memory") 1)
        (func (export "run") (param $left i32) (result i32) (local $box (ref null $box)) (local $sum f64)
            (local.set $box (struct.new $box (i32.const 3)))
            (struct.new $box (i32.const 4))
            (loop $again
                (i32.store (i32.const 0) (i32.add (i32.load (i32.const 0)) (struct.get $box 0 (local.get $box))))
                (local.set $sum (f64.add (local.get $sum) (f64.const 1)))
                (br_if $again (local.tee $left (i32.sub (local.get $left) (i32.const 1)))))
            (i32.add (struct.get $box 0) (i32.add (i32.load (i32.const 0)) (i32.trunc_f64_s (local.get $sum)))))"#;
    on_every_tier_with(Config::new().epoch_interruption(true).guard_memories(false), |engine| {
        let mut store = Store::new(engine, 0);
        store.set_epoch_deadline(1);
        let instance = instantiate(&mut store, GUEST, &[])?;
        let memory: Memory = instance.get_memory(&mut store, "memory").unwrap();
        store.epoch_deadline_callback(move |mut store| {
            *store.data_mut() += 1;
            memory.grow(&mut store, 10)?;
            store.gc(None).map(|()| UpdateDeadline::Continue(0))
        });
        engine.increment_epoch();
        assert_eq!(instance.get_typed_func::<u32, u32>(&mut store, "run")?.call(&mut store, 50)?, 204);
        assert_eq!(*store.data(), 51);
        Ok(())
    });
}

#[test]
fn an_epoch_callback_stops_an_endless_loop_when_it_says_so() {
    is_stopped_by_its_third_callback(r#"(func (export "spin") (loop br 0))"#);
}

#[test]
fn an_epoch_callback_stops_a_cycle_that_bypasses_its_dispatch() {
    is_stopped_by_its_third_callback(
        r#"(func (export "spin") (local $state i32)
            (loop $dispatch
                (block $second (block $first (br_table $first $second (local.get $state))))
                (local.set $state (i32.const 1))
                (br $dispatch)))"#,
    );
}

fn is_stopped_by_its_third_callback(text: &str) {
    on_every_tier_with(Config::new().epoch_interruption(true), |engine| {
        let mut store = Store::new(engine, 0);
        store.set_epoch_deadline(1);
        store.epoch_deadline_callback(|mut store| {
            *store.data_mut() += 1;
            Ok(if *store.data() < 3 { UpdateDeadline::Continue(1) } else { UpdateDeadline::Interrupt })
        });
        let instance = instantiate(&mut store, text, &[])?;
        let spin = instance.get_typed_func::<(), ()>(&mut store, "spin")?;
        std::thread::scope(|scope| {
            let guest = scope.spawn(|| spin.call(&mut store, ()));
            while !guest.is_finished() {
                engine.increment_epoch();
                std::thread::sleep(std::time::Duration::from_millis(1));
            }
            assert_traps(guest.join().unwrap(), Trap::Interrupt);
        });
        store.epoch_deadline_trap();
        assert_traps(spin.call(&mut store, ()), Trap::Interrupt);
        assert_eq!(*store.data(), 3);
        Ok(())
    });
}

#[test]
fn without_epoch_callbacks_a_deadline_traps() {
    on_every_tier_with(Config::new().epoch_interruption(true).epoch_callbacks(false), |engine| {
        let mut store = Store::new(engine, ());
        store.set_epoch_deadline(1);
        store.epoch_deadline_callback(|_| Ok(UpdateDeadline::Continue(1)));
        let instance = instantiate(&mut store, r#"(func (export "spin") (loop br 0))"#, &[])?;
        engine.increment_epoch();
        assert_traps(instance.get_typed_func::<(), ()>(&mut store, "spin")?.call(&mut store, ()), Trap::Interrupt);
        Ok(())
    });
}

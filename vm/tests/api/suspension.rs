//! Calls that are taken off the stack, and go on in the same store or in another.

use mimeo::{
    Caller, Config, Engine, Extern, ExternRef, Func, Instance, Module, Result, Rooted, Snapshot, Store,
    SuspendBeforeCall, Suspended, Tier, Trap, Val,
};
use twox_hash::XxHash3_64;

use crate::tiers::{assert_fails, assert_traps, instantiate, on_every_tier_with};

const GUEST: &str = include_str!("suspension.wat");
const ROUNDS: i32 = 6;

fn suspendable() -> Config {
    Config::new().suspendable(true).clone()
}

fn engines(config: &Config) -> Vec<Engine> {
    let mut engines = Vec::new();
    on_every_tier_with(config.clone().tier_up_sync(true), |engine| {
        engines.push(engine.clone());
        Ok(())
    });
    engines
}

/// A store's data says whether `pause` is to suspend its caller before it answers.
fn link(store: &mut Store<bool>, module: &Module) -> Result<Instance> {
    let pause = Func::wrap(&mut *store, |mut caller: Caller<'_, bool>, number: i32| -> Result<i32> {
        if std::mem::take(caller.data_mut()) { Err(SuspendBeforeCall.into()) } else { Ok(number + 1) }
    });
    Instance::new(store, module, &[pause.into()])
}

fn start(store: &mut Store<bool>, rounds: i32) -> Result<Vec<Val>> {
    let module = Module::new(store.engine(), GUEST)?;
    let (run, mut results) = (link(store, &module)?.get_func(&mut *store, "run").unwrap(), vec![Val::I32(0); 2]);
    run.call(store, &[rounds.into()], &mut results).map(|()| results)
}

fn numbers(results: &[Val]) -> (i64, f64) {
    (results[0].unwrap_i64(), results[1].unwrap_f64())
}

fn unbroken(rounds: i32) -> (i64, f64) {
    let engine = Engine::new(Config::new().tier(Tier::Interpreter)).unwrap();
    numbers(&start(&mut Store::new(&engine, false), rounds).unwrap())
}

fn restore(snapshot: &Snapshot, module: &Module) -> Result<Store<bool>> {
    let mut store = Store::new(module.engine(), false);
    snapshot.restore(&mut store, |store| link(store, module))?;
    Ok(store)
}

fn stored(store: &mut Store<bool>) -> Result<Vec<u8>> {
    let mut bytes = Vec::new();
    Snapshot::take(store)?.write(&mut bytes).map(|()| bytes)
}

fn is_suspended<T>(outcome: &Result<T>) -> bool {
    outcome.as_ref().is_err_and(|error| error.is::<Suspended>())
}

#[test]
fn a_call_moves_between_tiers_at_every_poll_with_its_fuel() -> Result<()> {
    const FUEL: u64 = 1 << 20;
    let engines = engines(suspendable().consume_fuel(true));
    let modules: Vec<_> = engines.iter().map(|engine| Module::new(engine, GUEST)).collect::<Result<_>>()?;
    let mut plain = Store::new(&Engine::new(Config::new().consume_fuel(true))?, false);
    plain.set_fuel(FUEL)?;
    start(&mut plain, ROUNDS)?;

    for (first, engine) in engines.iter().enumerate() {
        let (mut store, mut moves) = (Store::new(engine, false), 0);
        store.set_fuel(FUEL)?;
        store.suspend_handle()?.suspend(|refusal| panic!("{refusal}"));
        let mut outcome = start(&mut store, ROUNDS);
        while is_suspended(&outcome) {
            moves += 1;
            let snapshot = Snapshot::from_bytes(stored(&mut store)?)?;
            store = restore(&snapshot, &modules[(first + moves) % modules.len()])?;
            store.set_fuel(snapshot.fuel().unwrap())?;
            store.suspend_handle()?.suspend(|refusal| panic!("{refusal}"));
            outcome = store.resume();
        }
        assert!(moves > 8 * ROUNDS as usize);
        assert_eq!((numbers(&outcome?), store.get_fuel()?), (unbroken(ROUNDS), plain.get_fuel()?));
    }
    Ok(())
}

#[test]
fn inlined_frames_wait_for_a_host_function_through_collections() {
    on_every_tier_with(suspendable().tier_up_sync(true).gc_stress(true), |engine| {
        let (mut store, mut suspensions) = (Store::new(engine, true), 0);
        let mut outcome = start(&mut store, 40);
        while is_suspended(&outcome) {
            suspensions += 1;
            store.gc(None)?;
            store.verify_heap()?;
            // The call that is waiting gets its answer, and a later one is suspended at the next poll.
            *store.data_mut() = suspensions % 2 == 0;
            if !*store.data() {
                store.suspend_handle()?.suspend(|refusal| panic!("{refusal}"));
            }
            outcome = store.resume();
        }
        assert!(suspensions > 80 && !store.has_suspended_call());
        assert_eq!(numbers(&outcome?), unbroken(40));
        Ok(())
    });
}

#[test]
fn another_thread_suspends_an_endless_call_which_gets_hot_again() {
    let text = r#"(global (export "stop") (mut i32) (i32.const 0))
        (func $spin (export "spin") (result i32) (local $left i32)
            (loop (br_if 0 (i32.eqz (global.get 0))))
            (local.set $left (i32.const 100000))
            (loop (br_if 0 (local.tee $left (i32.sub (local.get $left) (i32.const 1)))))
            (i32.const 42))
        (func $tail (export "tail") (result i32) (if (global.get 0) (then (return_call $spin))) (return_call $tail))
        (table (export "table") 1 funcref) (elem (i32.const 0) $nothing) (func $nothing)
        (func (export "goto") (result i32) (local $state i32)
            (loop $dispatch
                (block $second (block $first (br_table $first $second (local.get $state))) (call_indirect (i32.const 0)))
                (if (global.get 0) (then (return_call $spin)))
                (local.set $state (i32.const 1))
                (br $dispatch))
            unreachable)"#;
    on_every_tier_with(suspendable().tier_up_sync(true), |engine| {
        for name in ["spin", "tail", "goto"] {
            let mut store = Store::new(engine, ());
            let (instance, handle) = (instantiate(&mut store, text, &[])?, store.suspend_handle()?);
            std::thread::spawn(move || {
                std::thread::sleep(std::time::Duration::from_millis(10));
                handle.suspend(|refusal| panic!("{refusal}"));
            });
            assert!(is_suspended(&instance.get_typed_func::<(), i32>(&mut store, name)?.call(&mut store, ())));
            instance.get_global(&mut store, "stop").unwrap().set(&mut store, Val::I32(1))?;
            let before = engine.statistics();
            assert_eq!(store.resume()?[0].unwrap_i32(), 42);
            let is_optimizing = before.optimized_functions > 0;
            assert!(name != "spin" || !is_optimizing || engine.statistics().osr_entries > before.osr_entries);
        }
        Ok(())
    });
}

#[test]
fn a_host_function_that_a_tail_call_has_reached_keeps_its_arguments() {
    let text = r#"(import "" "" (func $host (param externref) (result externref)))
        (func (export "run") (param externref) (result externref) (return_call $host (local.get 0)))"#;
    on_every_tier_with(suspendable().gc_stress(true), |engine| {
        let mut store = Store::new(engine, 2);
        let host =
            Func::wrap(&mut store, |mut caller: Caller<'_, i32>, object: Option<Rooted<ExternRef>>| -> Result<_> {
                ExternRef::new(&mut caller, ())?;
                *caller.data_mut() -= 1;
                if *caller.data() < 0 { Ok(object) } else { Err(SuspendBeforeCall.into()) }
            });
        let run = instantiate(&mut store, text, &[host.into()])?.get_func(&mut store, "run").unwrap();
        let object = ExternRef::new(&mut store, 5_u8)?;
        assert!(is_suspended(&run.call(&mut store, &[Some(object).into()], &mut [Val::I32(0)])));
        assert!(is_suspended(&store.resume()));
        let Val::ExternRef(Some(object)) = store.resume()?[0] else { panic!("the result is the argument") };
        assert_eq!(object.data(&store)?.unwrap().downcast_ref(), Some(&5_u8));
        Ok(())
    });
}

#[test]
fn a_start_function_is_resumed_in_its_instance() {
    let text = r#"(global (export "g") (mut i32) (i32.const 0)) (start 0) (func (loop) (global.set 0 (i32.const 3)))"#;
    on_every_tier_with(&suspendable(), |engine| {
        let mut store = Store::new(engine, ());
        store.suspend_handle()?.suspend(|refusal| panic!("{refusal}"));
        assert!(is_suspended(&instantiate(&mut store, text, &[])));
        store.resume()?;
        let instance = store.instances().next_back().unwrap();
        assert_eq!(instance.get_global(&mut store, "g").unwrap().get(&mut store).unwrap_i32(), 3);
        Ok(())
    });
}

#[test]
fn what_cannot_be_suspended_is_named_and_runs_on() {
    let text = r#"(import "" "" (func $again))
        (type $task (func)) (type $k (cont $task)) (elem declare func $spin)
        (func $spin (export "spin") (call $ask) (loop))
        (func $ask (call_indirect (i32.const 0)))
        (table (export "table") 1 funcref)
        (func (export "nested") (call $again))
        (func (export "continued") (resume $k (cont.new $k (ref.func $spin))))"#;
    on_every_tier_with(&suspendable(), |engine| {
        let (mut store, (sender, refusals)) = (Store::new(engine, ()), std::sync::mpsc::channel());
        let again = Func::wrap(&mut store, |mut caller: Caller<'_, ()>| {
            caller.get_export("spin").and_then(Extern::into_func).unwrap().call(caller, &[], &mut [])
        });
        let (instance, handle) = (instantiate(&mut store, text, &[again.into()])?, store.suspend_handle()?);
        let ask = Func::wrap(&mut store, move || {
            let sender = sender.clone();
            handle.suspend(move |refusal| sender.send(refusal).unwrap());
        });
        instance.get_table(&mut store, "table").unwrap().set(&mut store, 0, ask.into())?;
        for (name, phrase) in [("nested", "a host function"), ("continued", "a continuation")] {
            instance.get_typed_func::<(), ()>(&mut store, name)?.call(&mut store, ())?;
            assert_fails(Err::<(), _>(refusals.try_recv()?), phrase);
        }
        assert_fails(store.resume(), "no suspended call");
        Ok(())
    });
}

#[test]
fn a_host_function_that_no_frame_waits_for_is_not_cut_short() {
    let text = r#"(import "" "" (func $host (result i32))) (export "host" (func $host))
        (func (export "tail") (result i32) (return_call $host))
        (func (export "inner") (result i32) (loop) (i32.const 1))"#;
    on_every_tier_with(&suspendable(), |engine| {
        let (mut store, (sender, refusals)) = (Store::new(engine, (true, None::<Func>)), std::sync::mpsc::channel());
        let handle = store.suspend_handle()?;
        let host = Func::wrap(&mut store, move |mut caller: Caller<'_, (bool, Option<Func>)>| -> Result<i32> {
            if std::mem::take(&mut caller.data_mut().0) {
                return Err(SuspendBeforeCall.into());
            }
            let (sender, inner, mut results) = (sender.clone(), caller.data().1.unwrap(), [Val::I32(0)]);
            handle.suspend(move |refusal| sender.send(refusal).unwrap());
            inner.call(caller, &[], &mut results).map(|()| results[0].unwrap_i32() + 10)
        });
        let instance = instantiate(&mut store, text, &[host.into()])?;
        store.data_mut().1 = instance.get_func(&mut store, "inner");
        assert!(is_suspended(&instance.get_typed_func::<(), i32>(&mut store, "tail")?.call(&mut store, ())));
        assert_eq!(store.resume()?[0].unwrap_i32(), 11);
        assert_fails(Err::<(), _>(refusals.try_recv()?), "a host function");
        assert_eq!(instance.get_typed_func::<(), i32>(&mut store, "host")?.call(&mut store, ())?, 11);
        assert_fails(Err::<(), _>(refusals.try_recv()?), "a host function");
        Ok(())
    });
}

#[test]
fn a_call_that_does_not_fit_the_new_stack_traps() {
    let text = r#"(import "host" "pause" (func $pause (param i32) (result i32)))
        (func $down (export "down") (param i32) (result i32)
            (if (i32.eqz (local.get 0)) (then (return (call $pause (i32.const 0)))))
            (i32.add (call $down (i32.sub (local.get 0) (i32.const 1))) (local.get 0)))"#;
    on_every_tier_with(&suspendable(), |engine| {
        let mut store = Store::new(engine, true);
        let down = link(&mut store, &Module::new(engine, text)?)?.get_typed_func::<i32, i32>(&mut store, "down")?;
        assert!(is_suspended(&down.call(&mut store, 10_000)));
        let small = Engine::new(engine.config().clone().max_wasm_stack(64 << 10))?;
        let mut cramped = restore(&Snapshot::take(&mut store)?, &Module::new(&small, text)?)?;
        assert_traps(cramped.resume(), Trap::StackOverflow);
        let instance = cramped.instances().next().unwrap();
        assert_eq!(instance.get_typed_func::<i32, i32>(&mut cramped, "down")?.call(&mut cramped, 3)?, 7);
        assert_eq!(store.resume()?[0].unwrap_i32(), 50_005_001);
        Ok(())
    });
}

#[test]
fn only_a_suspendable_engine_suspends_or_resumes() -> Result<()> {
    let mut store = Store::new(&Engine::default(), true);
    assert_fails(store.suspend_handle(), "Config::suspendable");
    assert_fails(start(&mut store, 1), "not suspendable");
    let snapshot = Snapshot::from_bytes(include_bytes!("format-1.snapshot"))?;
    assert_fails(restore(&snapshot, &snapshot.modules(store.engine())?[0])?.resume(), "Config::suspendable");
    Ok(())
}

/// The code shows that the operand is null, but its type lets a file say otherwise.
#[test]
fn a_forged_operand_stays_a_root_when_its_loop_gets_hot() -> Result<()> {
    let text = r#"(import "" "" (func $collect)) (type $box (struct (field i32)))
        (global $kept (mut (ref null $box)) (struct.new_default $box))
        (func (export "run") (result i32) (local $n i32)
            (ref.null $box)
            (loop (br_if 0 (i32.lt_u (local.tee $n (i32.add (local.get $n) (i32.const 1))) (i32.const 100000))))
            (call $collect)
            (ref.eq (global.get $kept)))"#;
    let link = |store: &mut Store<bool>| {
        let collect = Func::wrap(&mut *store, |mut caller: Caller<'_, bool>| caller.gc(None));
        instantiate(store, text, &[collect.into()])
    };
    let mut store = Store::new(&Engine::new(suspendable().tier(Tier::Interpreter))?, false);
    let run = link(&mut store)?.get_typed_func::<(), i32>(&mut store, "run")?;
    store.suspend_handle()?.suspend(drop);
    assert!(is_suspended(&run.call(&mut store, ())));
    store.suspend_handle()?.suspend(drop);
    assert!(is_suspended(&store.resume()));

    let file = stored(&mut store)?;
    let length = |number: usize| u64::from_le_bytes(file[12..].as_chunks().0[number]) as usize;
    let (index, rest) = file[44..].split_at(length(0));
    // The index ends with one operand, a reference, and with no host call. Null becomes object 0.
    let index = [index.strip_suffix(&[1_u8, 5, 0, 0]).unwrap(), &[1, 5, 3, 0, 0]].concat();
    let checksum = XxHash3_64::oneshot_with_seed(XxHash3_64::oneshot(&index), &rest[..length(1)]).to_le_bytes();
    let forged = [&file[..12], &(index.len() as u64).to_le_bytes(), &file[20..36], &checksum, &index, rest];
    let snapshot = Snapshot::from_bytes(forged.concat())?;
    on_every_tier_with(suspendable().tier_up_sync(true), |engine| {
        let mut store = Store::new(engine, false);
        snapshot.restore(&mut store, link)?;
        assert_eq!(store.resume()?[0].unwrap_i32(), 1);
        Ok(())
    });
    Ok(())
}

/// The file was written by an early build on x86_64, in the third round of [`GUEST`]. Never renew it.
#[test]
fn a_snapshot_of_format_1_still_resumes() {
    let snapshot = Snapshot::from_bytes(include_bytes!("format-1.snapshot")).unwrap();
    assert_eq!(snapshot.attachment("note"), Some(&b"version 1"[..]));
    on_every_tier_with(&suspendable(), |engine| {
        assert_eq!(numbers(&restore(&snapshot, &snapshot.modules(engine)?[0])?.resume()?), unbroken(ROUNDS));
        Ok(())
    });
}

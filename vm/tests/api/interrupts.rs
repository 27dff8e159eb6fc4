//! Timeouts, cancellation and epochs. A test that fails here hangs or traps; none measures time.

use std::sync::mpsc;
use std::thread;
use std::time::Duration;

use mimeo::*;

use crate::tiers::*;

const SOON: Duration = Duration::from_millis(5);
const NEVER: Duration = Duration::from_secs(1_000_000);

const GUEST: &str = r#"(import "" "" (func $host))
    (func (export "spin") (call $host) (loop (br 0)))
    (func (export "finish") (call $host))"#;

struct Guest {
    store: Store<()>,
    instance: Instance,
}

impl Guest {
    /// Both exports begin by calling `host`.
    fn new<P, R>(engine: &Engine, host: impl IntoFunc<(), P, R>) -> Result<Self> {
        let mut store = Store::new(engine, ());
        let host = Func::wrap(&mut store, host);
        Ok(Self { instance: instantiate(&mut store, GUEST, &[host.into()])?, store })
    }

    fn call(&mut self, name: &str) -> Result<()> {
        self.instance.get_typed_func(&mut self.store, name)?.call(&mut self.store, ())
    }
}

#[test]
fn a_timeout_stands_until_it_is_set_again_or_cleared() {
    on_every_tier(|engine| {
        let mut guest = Guest::new(engine, || {})?;
        for renew in [Some(NEVER), Some(Duration::MAX), None] {
            guest.store.set_timeout(SOON)?;
            assert_traps(guest.call("spin"), Trap::Interrupt);
            assert_traps(guest.call("finish"), Trap::Interrupt);
            match renew {
                Some(timeout) => guest.store.set_timeout(timeout)?,
                None => guest.store.clear_timeout(),
            }
            guest.call("finish")?;
        }
        guest.store.set_timeout(Duration::ZERO)?;
        assert_traps(guest.call("finish"), Trap::Interrupt);
        Ok(())
    });
}

#[test]
fn a_timeout_that_was_replaced_or_is_another_stores_does_not_strike() {
    on_every_tier(|engine| {
        let (mut patient, mut hasty) = (Guest::new(engine, || {})?, Guest::new(engine, || {})?);
        patient.store.set_timeout(SOON)?;
        patient.store.set_timeout(NEVER)?;
        hasty.store.set_timeout(2 * SOON)?;
        assert_traps(hasty.call("spin"), Trap::Interrupt);
        patient.call("finish")
    });
}

#[test]
fn many_threads_time_out_at_once() {
    on_every_tier(|engine| {
        thread::scope(|scope| {
            for _ in 0..4 {
                scope.spawn(|| {
                    let mut guest = Guest::new(engine, || {}).unwrap();
                    for micros in 0..10 {
                        guest.store.set_timeout(Duration::from_micros(micros * 50)).unwrap();
                        assert_traps(guest.call("spin"), Trap::Interrupt);
                    }
                });
            }
        });
        Ok(())
    });
}

#[test]
fn a_timeout_stops_a_start_function() {
    on_every_tier(|engine| {
        let mut store = Store::new(engine, ());
        store.set_timeout(SOON)?;
        assert_traps(instantiate(&mut store, "(func $spin (loop (br 0))) (start $spin)", &[]), Trap::Interrupt);
        Ok(())
    });
}

#[test]
fn another_thread_cancels_a_running_call() {
    on_every_tier(|engine| {
        let (started, has_started) = mpsc::channel();
        let mut guest = Guest::new(engine, move || _ = started.send(()))?;
        let handle = guest.store.interrupt_handle();
        let canceller = thread::spawn(move || {
            has_started.recv().unwrap();
            handle.interrupt();
            handle
        });
        assert_traps(guest.call("spin"), Trap::Interrupt);
        let handle = canceller.join().unwrap();
        guest.store.set_timeout(Duration::ZERO)?;
        guest.store.clear_timeout();
        assert_traps(guest.call("finish"), Trap::Interrupt);
        handle.reset();
        guest.call("finish")?;
        drop(guest);
        handle.interrupt();
        Ok(())
    });
}

#[test]
fn a_timeout_wakes_a_host_function_that_sleeps() {
    struct Unpark(thread::Thread);

    impl std::task::Wake for Unpark {
        fn wake(self: std::sync::Arc<Self>) {
            self.0.unpark();
        }
    }

    on_every_tier(|engine| {
        let mut guest = Guest::new(engine, |mut caller: Caller<'_, ()>| -> Result<()> {
            caller.set_timeout(SOON)?;
            let interruption = caller.as_context_mut().interruption().unwrap();
            let waker = std::sync::Arc::new(Unpark(thread::current())).into();
            let mut stopped = std::pin::pin!(interruption.stopped());
            loop {
                match stopped.as_mut().poll(&mut std::task::Context::from_waker(&waker)) {
                    std::task::Poll::Ready(error) => return Err(error),
                    std::task::Poll::Pending => thread::park(),
                }
            }
        })?;
        assert_traps(guest.call("finish"), Trap::Interrupt);
        Ok(())
    });
}

#[test]
fn a_host_function_that_waits_can_notice_a_timeout() {
    on_every_tier(|engine| {
        let mut guest = Guest::new(engine, |mut caller: Caller<'_, ()>| -> Result<()> {
            assert!(caller.interruption().is_none());
            caller.set_timeout(SOON)?;
            let interruption = caller.interruption().unwrap();
            loop {
                interruption.check()?;
                thread::yield_now();
            }
        })?;
        assert_traps(guest.call("finish"), Trap::Interrupt);
        Ok(())
    });
}

#[test]
fn a_store_runs_until_the_epoch_reaches_its_deadline() {
    on_every_tier_with(Config::new().epoch_interruption(true), |engine| {
        let (started, has_started) = mpsc::channel();
        let mut guest = Guest::new(engine, move || _ = started.send(()))?;
        assert_traps(guest.call("finish"), Trap::Interrupt);

        guest.store.set_epoch_deadline(2);
        engine.increment_epoch();
        let weak = engine.weak();
        let ticker = thread::spawn(move || {
            has_started.iter().take(2).count();
            weak.upgrade().unwrap().increment_epoch();
        });
        guest.call("finish")?;
        assert_traps(guest.call("spin"), Trap::Interrupt);
        ticker.join().unwrap();

        guest.store.set_epoch_deadline(u64::MAX);
        engine.increment_epoch();
        guest.call("finish")
    });
}

#[test]
fn objects_are_whole_after_a_timeout_in_a_collection() {
    // Every allocation collects a list that takes several slices to scan, so the timeout nearly always lands in one.
    let text = r#"(type $bytes (array i8)) (type $node (struct (field (ref null $node)) (field (ref $bytes))))
        (global $list (export "list") (mut (ref null $node)) (ref.null $node))
        (func (export "build") (local $count i32)
            (loop $more
                (global.set $list (struct.new $node (global.get $list) (array.new $bytes (i32.const 5) (i32.const 300000))))
                (br_if $more (i32.ne (local.tee $count (i32.add (local.get $count) (i32.const 1))) (i32.const 16)))))
        (func (export "churn") (loop (global.set $keep (array.new_default $bytes (i32.const 1))) (br 0)))
        (global $keep (export "keep") (mut anyref) (ref.null any))"#;
    on_every_tier_with(Config::new().gc_stress(true), |engine| {
        let mut store = Store::new(engine, ());
        let instance = instantiate(&mut store, text, &[])?;
        instance.get_typed_func::<(), ()>(&mut store, "build")?.call(&mut store, ())?;
        store.set_timeout(SOON)?;
        assert_traps(instance.get_typed_func::<(), ()>(&mut store, "churn")?.call(&mut store, ()), Trap::Interrupt);
        let mut next = instance.get_global(&mut store, "list").unwrap().get(&mut store);
        for _ in 0..16 {
            let node = next.unwrap_anyref().unwrap().unwrap_struct(&store)?;
            let bytes = node.field(&mut store, 1)?.unwrap_anyref().unwrap().unwrap_array(&store)?;
            assert_eq!(bytes.get(&mut store, 299_999)?.unwrap_i32(), 5);
            next = node.field(&mut store, 0)?;
        }
        assert!(next.unwrap_anyref().is_none());
        Ok(())
    });
}

#[cfg(native)]
#[test]
#[allow(unsafe_code)]
fn a_thread_that_blocks_the_signal_holds_up_no_one_else() -> Result<()> {
    let engine = Engine::default();
    let (blocked, has_blocked) = mpsc::channel();
    let mut deaf = Store::new(&engine, ());
    let block = Func::wrap(&mut deaf, move |mut caller: Caller<'_, ()>| {
        // SAFETY: The set is initialized before it is used, and only this thread's mask changes.
        unsafe {
            let mut set = std::mem::zeroed();
            libc::sigemptyset(&mut set);
            libc::sigaddset(&mut set, libc::SIGURG);
            libc::pthread_sigmask(libc::SIG_BLOCK, &set, std::ptr::null_mut());
        }
        let memory = caller.get_export("memory").and_then(Extern::into_memory).unwrap();
        blocked.send(memory.data_ptr(&caller).expose_provenance()).unwrap();
    });
    // Sets the first word, and spins until the second is set.
    let text = r#"(import "" "" (func $block)) (memory (export "memory") 1 1 shared)
        (func (export "wait") (call $block) (i32.atomic.store (i32.const 0) (i32.const 1))
            (loop (br_if 0 (i32.eqz (i32.atomic.load (i32.const 4))))))"#;
    let wait = instantiate(&mut deaf, text, &[block.into()])?.get_typed_func::<(), ()>(&mut deaf, "wait")?;
    let handle = deaf.interrupt_handle();
    let waiter = thread::spawn(move || (wait.call(&mut deaf, ()), deaf));

    use std::sync::atomic::AtomicU32;
    use std::sync::atomic::Ordering::SeqCst;
    // SAFETY: The memory cannot move, lives until the thread is joined, and is used only atomically.
    let [spinning, released] = unsafe { &*std::ptr::with_exposed_provenance::<[AtomicU32; 2]>(has_blocked.recv()?) };
    while spinning.load(SeqCst) == 0 {
        thread::yield_now();
    }
    handle.interrupt();
    let mut other = Guest::new(&engine, || {})?;
    other.store.set_timeout(SOON)?;
    assert_traps(other.call("spin"), Trap::Interrupt);
    released.store(1, SeqCst);
    drop(waiter.join().unwrap());
    Ok(())
}

#[test]
fn the_host_can_grow_and_allocate_in_a_store_that_is_stopped() {
    // Without guards, a memory that outgrows its reservation is copied, which a guest's `memory.grow` gives up.
    on_every_tier_with(Config::new().guard_memories(false).epoch_interruption(true), |engine| {
        let mut guest = Guest::new(engine, || {})?;
        let store = &mut guest.store;
        let memory = Memory::new(&mut *store, MemoryType::new(1, Some(20_000)))?;
        assert_eq!(memory.grow(&mut *store, 19_999)?, 1);
        assert_fails(memory.grow(&mut *store, 1), "failed to grow");

        let field = FieldType::new(Mutability::Var, ValType::ANYREF.into());
        let arrays = ArrayRefPre::new(&mut *store, ArrayType::new(engine, field.clone()));
        let structs = StructRefPre::new(&mut *store, StructType::new(engine, [field])?);
        // Long enough to be filled, and scanned, in several pieces.
        let long = ArrayRef::new(&mut *store, &arrays, &Val::null_any_ref(), 300_000)?;
        type Allocation<'a> = &'a dyn Fn(StoreContextMut<'_, ()>) -> Result<()>;
        let allocations: [Allocation<'_>; 3] = [
            &|store| ExternRef::new(store, ()).map(drop),
            &|store| StructRef::new(store, &structs, &[long.into()]).map(drop),
            &|store| ArrayRef::new_fixed(store, &arrays, &[long.into(); 64]).map(drop),
        ];
        for allocate in allocations {
            let before = store.collections();
            while store.collections() == before {
                allocate(RootScope::new(&mut *store).as_context_mut())?;
            }
        }
        assert_traps(guest.call("finish"), Trap::Interrupt);
        Ok(())
    });
}

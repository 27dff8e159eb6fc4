//! Memories that the stores of several threads use at once.

use std::thread;
use std::time::Duration;

use mimeo::{
    Config, Engine, Extern, Instance, Linker, MemoryType, Module, ResourceLimiter, Result, SharedMemory, Store, Trap,
    TypedFunc, WaitResult,
};

use crate::tiers::{assert_fails, assert_traps, instantiate, on_every_tier, on_every_tier_with};

const WORKER: &str = r#"(import "" "memory" (memory 1 400 shared)) (export "memory" (memory 0))
    (func $lock (loop $again
        (if (i32.atomic.rmw.cmpxchg (i32.const 0) (i32.const 0) (i32.const 1))
            (then (drop (memory.atomic.wait32 (i32.const 0) (i32.const 1) (i64.const -1))) (br $again)))))
    (func $unlock (i32.atomic.store (i32.const 0) (i32.const 0)) (drop (memory.atomic.notify (i32.const 0) (i32.const 1))))
    ;; Counts with plain accesses under a lock, and with atomic ones outside it.
    (func (export "count") (param $left i32) (result i32)
        (loop $again
            (call $lock)
            (i32.store (i32.const 4) (i32.add (i32.load (i32.const 4)) (i32.const 1)))
            (call $unlock)
            (drop (i64.atomic.rmw.add (i32.const 8) (i64.const 1)))
            (drop (i32.atomic.rmw16.sub_u (i32.const 16) (i32.const 1)))
            (drop (i32.atomic.rmw8.xor_u (i32.const 18) (i32.const 1)))
            (br_if $again (local.tee $left (i32.sub (local.get $left) (i32.const 1)))))
        (i32.const 0))
    (func (export "wait") (param i32) (result i32) (memory.atomic.wait64 (local.get 0) (i64.const 0) (i64.const -1)))
    (func (export "grow") (param $left i32) (result i32)
        (loop $again
            (i32.store offset=100 (i32.shl (memory.grow (i32.const 1)) (i32.const 16)) (i32.const 7))
            (br_if $again (local.tee $left (i32.sub (local.get $left) (i32.const 1)))))
        (i32.const 0))
    ;; Uses the last bytes of the memory until that has so many pages.
    (func (export "follow") (param $pages i32) (result i32) (local $size i32)
        (loop $again
            (local.set $size (memory.size))
            (i32.store (i32.sub (i32.shl (local.get $size) (i32.const 16)) (i32.const 4)) (local.get $size))
            (memory.fill (i32.sub (i32.shl (local.get $size) (i32.const 16)) (i32.const 8)) (i32.const 1) (i32.const 4))
            (br_if $again (i32.lt_u (local.get $size) (local.get $pages))))
        (local.get $size))
    ;; Each says that it has come, and waits for a flag as C does for one that is `volatile`.
    (func (export "spin") (param $at i32) (result i32)
        (i32.store offset=4 (local.get $at) (i32.const 1))
        (if (i32.eqz (i32.load (local.get $at))) (then (loop (br_if 0 (i32.eqz (i32.load (local.get $at)))))))
        (i32.load (local.get $at)))
    (func (export "spin_after_a_fence") (param $at i32) (result i32)
        (i32.store offset=4 (local.get $at) (i32.const 1))
        (atomic.fence)
        (if (i32.eqz (i32.load (local.get $at))) (then (loop (br_if 0 (i32.eqz (i32.load (local.get $at)))))))
        (i32.load (local.get $at)))
    (func (export "spin_by_dispatch") (param $at i32) (result i32) (local $state i32)
        (loop $dispatch
            (block $waiting (block $start (br_table $start $waiting (local.get $state)))
                (i32.store offset=4 (local.get $at) (i32.const 1))
                (drop (i32.load (local.get $at))))
            (if (i32.eqz (i32.load (local.get $at))) (then (local.set $state (i32.const 1)) (br $dispatch))))
        (i32.load (local.get $at)))
    (func (export "release") (param $at i32) (result i32)
        (loop (br_if 0 (i32.eqz (i32.atomic.load offset=4 (local.get $at)))))
        (drop (memory.atomic.wait32 (local.get $at) (i32.const 0) (i64.const 20_000_000)))
        (i32.store (local.get $at) (i32.const 9))
        (i32.const 0))"#;

struct Team {
    memory: SharedMemory,
    module: Module,
}

impl Team {
    fn new(engine: &Engine) -> Result<Self> {
        Ok(Self {
            memory: SharedMemory::new(engine, MemoryType::shared(1, 400))?,
            module: Module::new(engine, WORKER)?,
        })
    }

    fn member(&self, name: &str) -> Result<(Store<()>, TypedFunc<u32, u32>)> {
        let mut store = Store::new(self.module.engine(), ());
        store.set_timeout(Duration::from_secs(60))?;
        let instance = Instance::new(&mut store, &self.module, &[self.memory.clone().into()])?;
        instance.get_typed_func(&mut store, name).map(|func| (store, func))
    }

    /// Makes each call on a thread and in a store of its own.
    fn run<const N: usize>(&self, calls: [(&str, u32); N]) -> [u32; N] {
        let call = |(name, argument)| self.member(name).and_then(|(store, func)| func.call(store, argument)).unwrap();
        thread::scope(|scope| calls.map(|it| scope.spawn(move || call(it))).map(|thread| thread.join().unwrap()))
    }

    fn word(&self, address: usize) -> u32 {
        let mut bytes = [0; 4];
        self.memory.read(address, &mut bytes).unwrap();
        u32::from_le_bytes(bytes)
    }
}

fn with_either_bounds(test: impl Fn(&Engine) -> Result<()>) {
    for is_guarded in [true, false] {
        on_every_tier_with(Config::new().guard_memories(is_guarded), &test);
    }
}

#[test]
fn atomics_and_a_lock_lose_no_count() {
    on_every_tier(|engine| {
        let team = Team::new(engine)?;
        team.run([("count", 15_000); 4]);
        assert_eq!([4, 8, 16].map(|address| team.word(address)), [60_000, 60_000, 65_536 - 60_000]);
        Ok(())
    });
}

#[test]
fn a_loop_of_plain_loads_sees_the_store_of_another_thread() {
    on_every_tier(|engine| {
        for name in ["spin", "spin_after_a_fence", "spin_by_dispatch"] {
            assert_eq!(Team::new(engine)?.run([(name, 64), ("release", 64)]), [9, 0], "{name}");
        }
        Ok(())
    });
}

#[test]
fn a_memory_grows_while_others_use_its_end() {
    with_either_bounds(|engine| {
        let team = Team::new(engine)?;
        let base = team.memory.data().as_ptr();
        assert_eq!(team.run([("follow", 301), ("grow", 150), ("follow", 301), ("grow", 150)]), [301, 0, 301, 0]);
        assert!((1..=300).all(|page| team.word((page << 16) + 100) == 7));
        assert_eq!((team.memory.grow(99)?, team.memory.size(), team.memory.data().as_ptr()), (301, 400, base));
        assert_fails(team.memory.grow(1), "maximum");
        Ok(())
    });
}

#[test]
fn a_limit_holds_though_another_thread_grows_the_memory_first() -> Result<()> {
    /// Allows four pages. While it gives its first answer, the memory gains two.
    struct Overtaken(Option<SharedMemory>);

    impl ResourceLimiter for Overtaken {
        fn memory_growing(&mut self, _: usize, desired: usize, _: Option<usize>) -> Result<bool> {
            self.0.take().map(|memory| memory.grow(2)).transpose()?;
            Ok(desired <= 4 << 16)
        }

        fn table_growing(&mut self, _: usize, _: usize, _: Option<usize>) -> Result<bool> {
            Ok(true)
        }
    }

    for (delta, outcome, size) in [(1, Some(3), 4), (2, None, 3)] {
        let team = Team::new(&Engine::default())?;
        let mut store = Store::new(team.module.engine(), Overtaken(Some(team.memory.clone())));
        let instance = Instance::new(&mut store, &team.module, &[team.memory.clone().into()])?;
        let memory = instance.get_memory(&mut store, "memory").unwrap();
        store.limiter(|limiter| limiter);
        assert_eq!((memory.grow(&mut store, delta).ok(), team.memory.size()), (outcome, size));
    }
    Ok(())
}

#[test]
fn the_host_wakes_as_many_guests_as_it_asks_for() {
    on_every_tier(|engine| {
        let team = Team::new(engine)?;
        thread::scope(|scope| {
            let waiters = scope.spawn(|| team.run([("wait", 64); 3]));
            let mut woken = 0;
            while woken < 3 {
                assert_eq!(team.memory.atomic_notify(72, 9), Ok(0));
                let count = team.memory.atomic_notify(64, 1).unwrap();
                assert!(count <= 1);
                woken += count;
                thread::yield_now();
            }
            assert_eq!(waiters.join().unwrap(), [0; 3]);
        });
        assert_eq!(team.memory.atomic_wait32(64, 1, None), Ok(WaitResult::Mismatch));
        assert_eq!(team.memory.atomic_wait64(64, 0, Some(Duration::from_millis(1))), Ok(WaitResult::TimedOut));
        assert_eq!(team.memory.atomic_notify(64, 1), Ok(0));
        assert_eq!(team.memory.atomic_wait64(4, 0, None), Err(Trap::HeapMisaligned));
        assert_eq!(team.memory.atomic_notify(1 << 16, 1), Err(Trap::MemoryOutOfBounds));
        Ok(())
    });
}

#[test]
fn a_timeout_ends_an_endless_wait_and_takes_it_off_the_queue() {
    on_every_tier(|engine| {
        let team = Team::new(engine)?;
        let (mut store, wait) = team.member("wait")?;
        store.set_timeout(Duration::from_millis(20))?;
        assert_traps(wait.call(&mut store, 64), Trap::Interrupt);
        assert_eq!(team.memory.atomic_notify(64, 1), Ok(0));
        Ok(())
    });
}

#[test]
fn a_modules_own_memory_has_slices_until_it_is_shared_and_then_outlives_its_store() {
    with_either_bounds(|engine| {
        let mut store = Store::new(engine, ());
        let text = r#"(memory (export "memory") 1 400 shared) (data (i32.const 20) "\2a")
            (func (export "load") (param i32) (result i32) (i32.load (local.get 0)))"#;
        let owner = instantiate(&mut store, text, &[])?;
        let (memory, load) =
            (owner.get_memory(&mut store, "memory").unwrap(), owner.get_typed_func::<u32, u32>(&mut store, "load")?);
        assert!(memory.data(&store)[20] == 42 && memory.as_shared(&store).is_none());

        let team = Team {
            memory: owner.get_shared_memory(&mut store, "memory").unwrap(),
            module: Module::new(engine, WORKER)?,
        };
        assert_traps(load.call(&mut store, 65_636), Trap::MemoryOutOfBounds);
        team.run([("grow", 1)]);
        assert_eq!((load.call(&mut store, 65_636)?, load.call(&mut store, 20)?, memory.size(&store)), (7, 42, 2));
        memory.write(&mut store, 70_000, &[9])?;
        let mut byte = [0];
        memory.read(&store, 70_000, &mut byte)?;
        assert_eq!(byte, [9]);
        assert!(std::panic::catch_unwind(std::panic::AssertUnwindSafe(|| memory.data(&store).len())).is_err());

        drop(store);
        team.run([("grow", 1)]);
        assert_eq!([20, 70_000].map(|address| team.word(address)), [42, 9]);
        Ok(())
    });
}

#[test]
fn a_linker_gives_a_shared_memory_to_every_store() -> Result<()> {
    let engine = Engine::default();
    let (mut linker, module) = (Linker::new(&engine), Module::new(&engine, WORKER)?);
    linker.define(Store::new(&engine, ()), "", "memory", SharedMemory::new(&engine, MemoryType::shared(1, 400))?)?;
    for size in 1..3 {
        let mut store = Store::new(&engine, ());
        let memory = linker.instantiate(&mut store, &module)?.get_memory(&mut store, "memory").unwrap();
        assert_eq!(memory.grow(&mut store, 1)?, size);
    }
    Ok(())
}

#[test]
fn what_cannot_be_shared_says_why() -> Result<()> {
    let (engine, other) = (Engine::default(), Engine::new(Config::new().deterministic(true))?);
    assert_fails(SharedMemory::new(&engine, MemoryType::new(1, Some(1))), "declared `shared`");
    assert_fails(SharedMemory::new(&other, MemoryType::shared(1, 1)), "deterministic");
    let item = Extern::from(SharedMemory::new(&engine, MemoryType::shared(1, 400))?);
    assert_fails(instantiate(&mut Store::new(&other, ()), WORKER, &[item]), "another engine");
    instantiate(&mut Store::new(&engine, ()), WORKER, &[item])?;
    assert_fails(instantiate(&mut Store::new(&engine, ()), WORKER, &[item]), "has been dropped");
    Ok(())
}

#[test]
fn a_failed_instantiation_leaves_no_shared_memory_with_the_engine() -> Result<()> {
    let engine = Engine::default();
    let foreign = Extern::from(mimeo::Func::wrap(Store::new(&engine, ()), || {}));
    let item = Extern::from(SharedMemory::new(&engine, MemoryType::shared(1, 400))?);
    let text = r#"(import "" "" (func)) (import "" "" (memory 1 400 shared))"#;
    assert_fails(instantiate(&mut Store::new(&engine, ()), text, &[foreign, item]), "store");
    assert_fails(instantiate(&mut Store::new(&engine, ()), WORKER, &[item]), "has been dropped");
    Ok(())
}

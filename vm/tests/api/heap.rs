//! The size of the managed heap: collections stay rare whatever the limits and the roots, or else allocating traps.

use std::sync::Arc;

use mimeo::*;

use crate::tiers::*;

const KIB: i32 = 1 << 10;
const MIB: i32 = 1 << 20;
/// The size of a `$node`, and of an exception with its payload.
const NODE: i32 = 16;

const GUEST: &str = r#"
    (type $node (struct (field (ref null $node)) (field (ref null $node))))
    (type $bytes (array (mut i8)))
    (tag $oops (param i64))
    (global $keep (mut anyref) (ref.null any))
    (global $junk (mut anyref) (ref.null any))
    (global $made (export "made") (mut i32) (i32.const 0))
    (table $roots 0 anyref)
    (func $again (param $count i32) (result i32)
        (global.set $made (i32.add (global.get $made) (i32.const 1)))
        (i32.lt_u (global.get $made) (local.get $count)))
    (func $churn (export "churn") (param $count i32)
        (global.set $made (i32.const 0))
        (loop (global.set $junk (struct.new_default $node)) (br_if 0 (call $again (local.get $count)))))
    (func (export "churn arrays") (param $count i32)
        (global.set $made (i32.const 0))
        (loop (global.set $junk (array.new_default $bytes (i32.const 1000))) (br_if 0 (call $again (local.get $count)))))
    (func (export "churn exceptions") (param $count i32)
        (global.set $made (i32.const 0))
        (loop
            (drop (block (result exnref) (try_table (catch_all_ref 0) (throw $oops (i64.const 0))) (unreachable)))
            (br_if 0 (call $again (local.get $count)))))
    (func (export "keep list") (param $count i32) (local $head (ref null $node))
        (global.set $made (i32.const 0))
        (loop
            (local.set $head (struct.new $node (local.get $head) (ref.null $node)))
            (br_if 0 (call $again (local.get $count))))
        (global.set $keep (local.get $head)))
    (func (export "keep bytes") (param i32)
        (global.set $keep (ref.null any))
        (global.set $keep (array.new_default $bytes (local.get 0))))
    (func (export "grow table") (param i32) (drop (table.grow $roots (ref.null any) (local.get 0))))
    (func $dive (export "churn deep down") (param $depth i32)
        (if (local.get $depth)
            (then (call $dive (i32.sub (local.get $depth) (i32.const 1))))
            (else (call $churn (i32.const 1_000_000)))))"#;

type Limiter = Box<dyn ResourceLimiter>;

struct Guest {
    store: Store<Limiter>,
    instance: Instance,
}

impl Guest {
    fn new(engine: &Engine, limiter: impl ResourceLimiter + 'static) -> Result<Self> {
        let mut store = Store::<Limiter>::new(engine, Box::new(limiter));
        store.limiter(|limiter| &mut **limiter);
        Ok(Self { instance: instantiate(&mut store, GUEST, &[])?, store })
    }

    /// Gives the number of collections that the call took.
    fn call(&mut self, name: &str, argument: i32) -> Result<u64> {
        let before = self.store.collections();
        self.instance.get_typed_func::<i32, ()>(&mut self.store, name)?.call(&mut self.store, argument)?;
        Ok(self.store.collections() - before)
    }

    fn made(&mut self) -> i32 {
        self.instance.get_global(&mut self.store, "made").unwrap().get(&mut self.store).unwrap_i32()
    }
}

fn at_most(bytes: i32) -> StoreLimitsBuilder {
    StoreLimitsBuilder::new().memory_size(bytes as usize)
}

/// Adds up the growth that it allows, takes it in small steps only, and answers with an error past its budget.
struct Ledger {
    spent: usize,
    budget: usize,
}

impl ResourceLimiter for Ledger {
    fn memory_growing(&mut self, current: usize, desired: usize, _: Option<usize>) -> Result<bool> {
        assert_eq!(current, self.spent);
        ensure!(desired <= self.budget, "over the budget");
        let is_small = desired - current <= 64 << 10;
        self.spent = if is_small { desired } else { current };
        Ok(is_small)
    }

    fn table_growing(&mut self, _: usize, _: usize, _: Option<usize>) -> Result<bool> {
        Ok(true)
    }
}

/// Runs `test` on every tier with a heap that `max_heap` bounds, and with one that a limiter bounds.
fn under_each_limit(bytes: i32, mut test: impl FnMut(Guest) -> Result<()>) {
    on_every_tier_with(Config::new().max_heap(bytes as usize), |engine| {
        test(Guest::new(engine, StoreLimits::default())?)
    });
    on_every_tier(|engine| test(Guest::new(engine, at_most(bytes).build())?));
}

#[test]
fn a_heap_grows_to_its_limit_in_few_collections() {
    for limit in [2 * MIB, 3_000_000, 10_000] {
        under_each_limit(limit, |mut guest| {
            assert!(guest.call("keep list", limit / NODE / 100 * 99)? <= 4);
            guest.store.verify_heap()
        });
    }
}

#[test]
fn a_limiter_that_gives_errors_stops_only_a_guest_whose_heap_is_full() {
    on_every_tier(|engine| {
        for (mut guest, message) in [
            (Guest::new(engine, at_most(2 * MIB).trap_on_grow_failure(true).build())?, "forcing a trap"),
            (Guest::new(engine, Ledger { spent: 0, budget: 2 << 20 })?, "over the budget"),
        ] {
            assert!(guest.call("keep list", 2 * MIB / NODE / 10 * 9)? <= 4);
            assert_fails(guest.call("keep list", 2 * MIB / NODE), message);
        }
        Ok(())
    });
}

#[test]
fn a_limiter_is_not_charged_again_for_a_heap_that_has_shrunk() -> Result<()> {
    let mut guest = Guest::new(&Engine::default(), Ledger { spent: 0, budget: 24 << 20 })?;
    for _ in 0..2 {
        guest.call("keep list", 16 * MIB / NODE)?;
        guest.call("keep bytes", 0)?;
        guest.call("churn arrays", 32_000)?;
    }
    Ok(())
}

#[test]
fn a_nearly_full_heap_traps_at_its_second_collection_and_stays_usable() {
    under_each_limit(MIB, |mut guest| {
        for churn in ["churn", "churn arrays", "churn exceptions"] {
            for free in [56, 4 * KIB, 32 * KIB] {
                guest.call("keep bytes", MIB - free)?;
                let before = guest.store.collections();
                assert_traps(guest.call(churn, 100_000), Trap::AllocationTooLarge);
                assert!(guest.store.collections() - before <= 2);
                guest.store.verify_heap()?;
                guest.call("keep bytes", 0)?;
                guest.call(churn, 2000)?;
                guest.store.gc(None)?;
                guest.call("churn", 1)?;
            }
        }
        Ok(())
    });
}

#[test]
fn a_heap_that_is_nine_tenths_full_keeps_running() {
    under_each_limit(MIB, |mut guest| {
        guest.call("keep bytes", MIB / 10 * 9)?;
        assert!(guest.call("churn", MIB / NODE)? <= 12);
        Ok(())
    });
}

#[test]
fn objects_as_large_as_the_heap_can_follow_one_another() {
    under_each_limit(MIB, |mut guest| (0..5).try_for_each(|_| guest.call("keep bytes", MIB - 8).map(drop)));
}

#[test]
fn the_hosts_allocations_in_a_nearly_full_heap_trap_too() {
    under_each_limit(MIB, |mut guest| {
        guest.call("keep bytes", MIB - KIB)?;
        let churn = |store: &mut Store<_>| {
            (0..10_000).try_for_each(|_| ExternRef::new(RootScope::new(&mut *store), ()).map(drop))
        };
        assert_traps(churn(&mut guest.store), Trap::AllocationTooLarge);
        assert!(guest.store.collections() <= 2);
        guest.call("keep bytes", 0)?;
        churn(&mut guest.store)
    });
}

#[test]
fn the_more_roots_there_are_the_rarer_are_collections() {
    const COUNT: i32 = 32 * KIB;
    // Each adds roots that are as much work as 8 MiB of objects.
    let kinds: [fn(&mut Guest) -> Result<()>; 4] = [
        |guest| guest.call("grow table", 2 * MIB).map(drop),
        |Guest { store, .. }| {
            let ty = GlobalType::new(ValType::I32, Mutability::Const);
            (0..512 * KIB).try_for_each(|_| Global::new(&mut *store, ty.clone(), Val::I32(0)).map(drop))
        },
        |Guest { store, .. }| {
            let module = Module::new(store.engine(), "(elem anyref)".repeat(1024))?;
            (0..512).try_for_each(|_| Instance::new(&mut *store, &module, &[]).map(drop))
        },
        |Guest { store, .. }| {
            let object = ExternRef::new(&mut *store, ())?.to_owned_rooted(&mut *store)?;
            (0..2 * MIB).for_each(|_| _ = object.to_rooted(&mut *store));
            Ok(())
        },
    ];
    let engine = Engine::default();
    assert!(Guest::new(&engine, StoreLimits::default()).unwrap().call("churn arrays", COUNT).unwrap() >= 8);
    for add_roots in kinds {
        let mut guest = Guest::new(&engine, StoreLimits::default()).unwrap();
        add_roots(&mut guest).unwrap();
        assert!(guest.call("churn arrays", COUNT).unwrap() <= 3);
    }
}

#[test]
fn the_deeper_the_stack_the_rarer_are_collections() {
    on_every_tier_with(Config::new().opt_level(OptLevel::Speed), |engine| {
        let collections = |depth| Guest::new(engine, StoreLimits::default())?.call("churn deep down", depth);
        assert!(collections(0)? >= 6);
        assert_eq!(collections(80_000)?, 1);
        Ok(())
    });
}

#[test]
fn owned_roots_count_only_while_they_exist() -> Result<()> {
    let mut guest = Guest::new(&Engine::default(), StoreLimits::default())?;
    let object = ExternRef::new(&mut guest.store, ())?;
    let roots = (0..512 * KIB).map(|_| object.to_owned_rooted(&mut guest.store)).collect::<Result<Vec<_>>>()?;
    assert_eq!(guest.call("churn arrays", 32 * KIB)?, 1);
    drop(roots);
    assert!(guest.call("churn arrays", 32 * KIB)? >= 7);
    Ok(())
}

#[test]
fn a_heap_that_is_tiny_beside_its_roots_traps() {
    under_each_limit(64 * KIB, |mut guest| {
        guest.call("grow table", 2 * MIB)?;
        assert_traps(guest.call("churn", 1_000_000), Trap::AllocationTooLarge);
        assert_eq!(guest.store.collections(), 2);
        Ok(())
    });
}

#[test]
fn in_deterministic_mode_every_tier_traps_at_the_same_allocation() {
    let mut ends = Vec::new();
    on_every_tier_with(Config::new().deterministic(true).max_heap(1 << 20), |engine| {
        let mut guest = Guest::new(engine, StoreLimits::default())?;
        guest.call("keep bytes", MIB - 50 * KIB)?;
        assert_traps(guest.call("churn deep down", 9000), Trap::AllocationTooLarge);
        ends.push((guest.made(), guest.store.collections()));
        Ok(())
    });
    assert!(ends.iter().all(|end| *end == ends[0]), "{ends:?}");
}

#[test]
fn stress_collects_at_every_allocation_until_the_heap_is_quite_full() {
    on_every_tier_with(Config::new().gc_stress(true).max_heap(4096), |engine| {
        let mut guest = Guest::new(engine, StoreLimits::default())?;
        guest.call("keep bytes", 4000)?;
        assert_eq!(guest.call("churn", 100)?, 100);
        assert_traps(guest.call("keep list", 100), Trap::AllocationTooLarge);
        Ok(())
    });
}

#[test]
fn garbage_beside_many_old_objects_does_not_move_them() {
    on_every_tier(|engine| {
        let mut guest = Guest::new(engine, StoreLimits::default())?;
        guest.call("keep list", 100_000)?;
        guest.store.gc(None)?;
        // Only a collection of the whole heap finds that an old object has died.
        let witness = Arc::new(());
        let root = {
            let mut scope = RootScope::new(&mut guest.store);
            ExternRef::new(&mut scope, witness.clone())?.to_owned_rooted(&mut scope)?
        };
        guest.call("churn arrays", 16 * KIB)?;
        drop(root);
        ExternRef::new(RootScope::new(&mut guest.store), witness.clone())?;
        assert!(guest.call("churn arrays", 64 * KIB)? >= 8);
        assert_eq!(Arc::strong_count(&witness), 2, "the young one has gone, and the old one has not");
        guest.store.verify_heap()?;
        guest.call("churn arrays", 640 * KIB)?;
        assert_eq!(Arc::strong_count(&witness), 1);
        Ok(())
    });
}

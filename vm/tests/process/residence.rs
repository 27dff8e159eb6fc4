//! A guest pays for the memory that it touches, and gets huge pages where it touches much.

use std::fs;
use std::time::Duration;

use libtest_mimic::Trial;
use mimeo::{Config, Engine, Module, Tier, Trap};

use crate::child::{scenarios, unless_emulated};
use crate::guest::Guest;

pub const MIB: usize = 1 << 20;
/// What the process may spend on huge pages with no evidence, and a little for code and stacks.
const ALLOWANCE: usize = 20 * MIB;

pub fn trials() -> Vec<Trial> {
    let everywhere = scenarios![
        growth_touches_nothing,
        scattered_writes_cost_their_pages,
        reads_cost_nothing,
        null_elements_of_tables_cost_nothing,
        untouched_arrays_cost_nothing_and_are_zero,
        a_sparse_rest_costs_a_bounded_share_of_a_dense_start,
        the_allowance_is_for_the_whole_process,
        a_reused_memory_keeps_neither_pages_nor_credit,
        a_memory_moves_without_its_pages_being_touched,
        a_memory_that_a_child_has_inherited_moves,
        a_memory_may_be_larger_than_the_machine,
        without_huge_pages_every_guest_mapping_refuses_them,
    ];
    let setting = fs::read_to_string("/sys/kernel/mm/transparent_hugepage/enabled");
    let has_huge_pages = setting.is_ok_and(|text| !text.contains("[never]")) && rustix::param::page_size() == 4096;
    let with_huge_pages = scenarios![
        a_memory_that_fills_as_it_grows_is_offered_huge_pages_without_a_thread,
        a_dense_part_of_a_memory_that_never_grows_gets_huge_pages,
    ];
    let skip = |trial: Trial| trial.with_kind("needs transparent huge pages").with_ignored_flag(true);
    let with_huge_pages = with_huge_pages.into_iter().map(|trial| if has_huge_pages { trial } else { skip(trial) });
    // An emulator's own tables are resident too, and it drops advice on huge pages.
    unless_emulated(everywhere.into_iter().chain(with_huge_pages).collect()).collect()
}

/// It leaves out the pages of the executable, which come in as the compilers first run.
pub fn resident() -> usize {
    let totals = fs::read_to_string("/proc/self/smaps_rollup").unwrap();
    (kibibytes(&totals, "Anonymous:") + kibibytes(&totals, "Pss_Shmem:")) << 10
}

fn kibibytes(text: &str, key: &str) -> usize {
    text.lines().find_map(|line| line.strip_prefix(key)?.trim().strip_suffix(" kB")?.parse().ok()).unwrap()
}

/// What the system says of the mapping that holds an address, from its size to its flags.
fn mapping_at(address: usize) -> String {
    let holds = |line: &str| {
        let (start, end) = line.split(' ').next()?.split_once('-')?;
        Some((usize::from_str_radix(start, 16).ok()?..usize::from_str_radix(end, 16).ok()?).contains(&address))
    };
    let all = fs::read_to_string("/proc/self/smaps").unwrap();
    let lines = all.lines().skip_while(|line| holds(line) != Some(true)).skip(1);
    lines.take_while(|line| holds(line).is_none()).map(|line| format!("{line}\n")).collect()
}

/// The kinds of memory: an index type, and whether it may be guarded.
const KINDS: [(&str, bool); 3] = [("i32", true), ("i32", false), ("i64", true)];

/// `write` and `read` go on from where the last one ended, up to the given mebibyte, in steps that `stride` sets.
fn module(config: &mut Config, (index, guarded): (&str, bool), mebibytes: usize) -> Module {
    let (widen, narrow) = if index == "i64" { ("i64.extend_i32_u", "i32.wrap_i64") } else { ("", "") };
    let sweep = |access: &str| {
        format!(
            "(param i32) (result i32) (local $sum i32)
             (loop $next
               global.get $at i32.const 12 i32.shl {widen} {access}
               (global.set $at (i32.add (global.get $at) (global.get $stride)))
               (br_if $next (i32.lt_u (global.get $at) (i32.shl (local.get 0) (i32.const 8)))))
             (local.get $sum)"
        )
    };
    let text = format!(
        r#"(module (import "host" "call" (func)) (memory (export "memory") {index} {})
          (global $at (mut i32) (i32.const 0)) (global $stride (mut i32) (i32.const 1))
          (func (export "seek") (param i32) (result i32) (global.set $at (i32.shl (local.get 0) (i32.const 8))) (i32.const 0))
          (func (export "stride") (param i32) (result i32) (global.set $stride (local.get 0)) (i32.const 0))
          (func (export "grow") (param i32) (result i32) local.get 0 {widen} memory.grow {narrow})
          (func (export "write") {}) (func (export "read") {}))"#,
        mebibytes * 16,
        sweep("i32.const 1 i32.store"),
        sweep("i32.load local.get $sum i32.add local.set $sum"),
    );
    Module::new(&Engine::new(config.tier(Tier::Baseline).guard_memories(guarded)).unwrap(), text).unwrap()
}

fn guest(kind: (&str, bool), mebibytes: usize) -> Guest {
    Guest::of(&module(&mut Config::new(), kind, mebibytes), || ())
}

/// Calls exports in turn, and gives the last result.
fn run(guest: &mut Guest, calls: &[(&str, i32)]) -> i32 {
    let results = calls.iter().map(|&(name, argument)| guest.call(name, argument).unwrap());
    results.inspect(|&result| assert_ne!(result, -1)).fold(0, |_, result| result)
}

/// Runs `work` on each kind of memory, and holds what that makes resident to a bound.
fn costs_at_most(bound: usize, mebibytes: usize, work: impl Fn(&mut Guest)) {
    for kind in KINDS {
        let before = resident();
        let mut guest = guest(kind, mebibytes);
        work(&mut guest);
        // Growth reviews the memory, whether or not the thread has got to it.
        run(&mut guest, &[("grow", 64)]);
        let cost = resident().saturating_sub(before);
        assert!(cost <= bound, "{kind:?} costs {} MiB", cost / MIB);
    }
}

fn growth_touches_nothing() {
    for step in [1, 33, 8000] {
        costs_at_most(ALLOWANCE, 0, |guest| (0..16_000 / step).for_each(|_| _ = run(guest, &[("grow", step)])));
    }
}

fn scattered_writes_cost_their_pages() {
    for stride in [512, 64, 8] {
        let touched = 512 * MIB / stride;
        costs_at_most(ALLOWANCE + touched, 512, |guest| _ = run(guest, &[("stride", stride as i32), ("write", 512)]));
        costs_at_most(ALLOWANCE + touched, 0, |guest| {
            (1..=256).for_each(|step| _ = run(guest, &[("grow", 32), ("stride", stride as i32), ("write", 2 * step)]));
        });
    }
}

fn reads_cost_nothing() {
    costs_at_most(ALLOWANCE, 0, |guest| {
        (1..=128).for_each(|end| assert_eq!(run(guest, &[("grow", 16), ("read", end)]), 0));
    });
}

fn a_sparse_rest_costs_a_bounded_share_of_a_dense_start() {
    costs_at_most(ALLOWANCE + (64 + 32) * MIB, 0, |guest| {
        (1..=64).for_each(|end| _ = run(guest, &[("grow", 16), ("write", end)]));
        run(guest, &[("grow", 16_000), ("stride", 512), ("write", 1000)]);
    });
}

fn the_allowance_is_for_the_whole_process() {
    let (module, before) = (module(&mut Config::new(), KINDS[0], 16), resident());
    let mut guests: Vec<_> = (0..100).map(|_| Guest::of(&module, || ())).collect();
    guests.iter_mut().for_each(|guest| _ = run(guest, &[("stride", 512), ("write", 16)]));
    assert!(resident() - before < ALLOWANCE + 10 * MIB);
}

fn a_reused_memory_keeps_neither_pages_nor_credit() {
    let (module, before) = (module(&mut Config::new(), KINDS[0], 128), resident());
    for (stride, written) in [(1, 128), (512, 8), (512, 128), (1, 2), (512, 128)] {
        let mut guest = Guest::of(&module, || ());
        assert_eq!(guest.trap("read", 129), Trap::MemoryOutOfBounds);
        assert_eq!(run(&mut guest, &[("seek", 0), ("read", 128)]), 0);
        run(&mut guest, &[("seek", 0), ("stride", stride), ("write", written), ("grow", 100)]);
        assert!(stride == 1 || resident().saturating_sub(before) < ALLOWANCE);
    }
}

fn page_faults() -> i64 {
    let mut usage: libc::rusage = unsafe { std::mem::zeroed() };
    assert_eq!(unsafe { libc::getrusage(libc::RUSAGE_THREAD, &mut usage) }, 0);
    usage.ru_minflt
}

fn a_memory_moves_without_its_pages_being_touched() {
    for kind in &KINDS[1..] {
        let mut guest = guest(*kind, 64);
        run(&mut guest, &[("write", 8), ("stride", 512), ("write", 64)]);
        let before = page_faults();
        (0..30).for_each(|_| _ = run(&mut guest, &[("grow", 2000)]));
        assert!(page_faults() - before < 1000, "reading 64 MiB would take 12,000 faults");
        assert_eq!(run(&mut guest, &[("seek", 0), ("stride", 1), ("read", 64)]), 8 * 256 + 28);
    }
}

/// In a child the parts of a mapping do not join up again, so it is copied.
fn a_memory_that_a_child_has_inherited_moves() {
    let mut guest = guest(KINDS[2], 64);
    run(&mut guest, &[("stride", 64), ("write", 64)]);
    let child = crate::child::Child::start(|| {
        let before = resident();
        assert_eq!(run(&mut guest, &[("grow", 8000), ("grow", 8000), ("seek", 0), ("read", 1000)]), 256);
        assert!(resident() < before + ALLOWANCE);
    });
    assert!(child.wait().success());
}

fn a_memory_may_be_larger_than_the_machine() {
    let is_strict = fs::read_to_string("/proc/sys/vm/overcommit_memory").unwrap().trim() == "2";
    let (mut guest, before) = (guest(KINDS[2], 1), resident());
    // Strict accounting is the administrator's wish that no more be promised than there is.
    assert_eq!(guest.call("grow", 16 << 20).unwrap(), if is_strict { -1 } else { 16 });
    assert!(resident() < before + ALLOWANCE);
}

/// That is what holds where the system is set to use them always.
fn without_huge_pages_every_guest_mapping_refuses_them() {
    let has_them = fs::exists("/sys/kernel/mm/transparent_hugepage").unwrap();
    for kind in KINDS {
        let before = resident();
        let mut guest = Guest::of(&module(Config::new().huge_pages(false), kind, 32), || ());
        run(&mut guest, &[("write", 8), ("grow", 1600), ("stride", 512), ("write", 128)]);
        assert!(resident().saturating_sub(before) < 12 * MIB);
        for offset in [0, 100 * MIB] {
            assert_eq!(mapping_at(guest.memory_address() + offset).contains(" nh "), has_them);
        }
    }
}

fn a_memory_that_fills_as_it_grows_is_offered_huge_pages_without_a_thread() {
    for kind in KINDS {
        let mut guest = Guest::of(&module(Config::new().background_threads(0), kind, 0), || ());
        (1..=100).for_each(|end| _ = run(&mut guest, &[("grow", 16), ("write", end)]));
        assert!(mapping_at(guest.memory_address() + 95 * MIB).contains(" hg "), "{kind:?}");
        assert_eq!(fs::read_dir("/proc/self/task").unwrap().count(), 1);
    }
}

fn a_dense_part_of_a_memory_that_never_grows_gets_huge_pages() {
    for kind in KINDS {
        let mut guest = guest(kind, 1024);
        run(&mut guest, &[("seek", 500), ("write", 532)]);
        // The child is ended if this never comes.
        while kibibytes(&mapping_at(guest.memory_address() + 510 * MIB), "AnonHugePages:") == 0 {
            std::thread::sleep(Duration::from_millis(10));
        }
        assert_eq!(run(&mut guest, &[("seek", 490), ("read", 540)]), 32 * 256);
    }
}

fn null_elements_of_tables_cost_nothing() {
    let text = r#"(module (import "host" "call" (func)) (table $large 10000000 anyref) (table $grown 1 anyref)
      (type $box (struct (field i32))) (type $bytes (array i8))
      (func (export "grow") (param i32) (result i32) (local $old i32)
        (local.set $old (table.grow $grown (ref.null any) (local.get 0)))
        (table.set $grown (local.get $old) (struct.new $box (local.get $old)))
        (drop (array.new_default $bytes (i32.const 100000)))
        (local.get $old))
      (func (export "get") (param i32) (result i32)
        (if (ref.is_null (table.get $grown (local.get 0))) (then (return (i32.const 0))))
        (struct.get $box 0 (ref.cast (ref $box) (table.get $grown (local.get 0))))))"#;
    for tier in [Tier::Interpreter, Tier::Baseline] {
        let (module, before) = (Module::new(&crate::guest::engine(tier), text).unwrap(), resident());
        let mut guest = Guest::of(&module, || ());
        let starts: Vec<_> = (0..199).map(|_| run(&mut guest, &[("grow", 50_000)])).collect();
        for start in starts {
            assert_eq!([start, start + 1].map(|index| run(&mut guest, &[("get", index)])), [start, 0]);
        }
        assert!(resident().saturating_sub(before) < ALLOWANCE + 10 * MIB, "the tables would be 76 MiB");
    }
}

fn untouched_arrays_cost_nothing_and_are_zero() {
    let text = r#"(module (import "host" "call" (func)) (type $words (array (mut i32))) (type $refs (array (mut anyref)))
      (global $words (mut (ref null $words)) (ref.null none)) (global $refs (mut (ref null $refs)) (ref.null none))
      (func (export "keep") (param i32) (result i32)
        (global.set $words (array.new_default $words (local.get 0)))
        (global.set $refs (array.new_default $refs (local.get 0)))
        (array.set $words (global.get $words) (i32.const 70000) (i32.const 5))
        (i32.const 0))
      (func (export "litter") (param i32) (result i32) (array.len (array.new $words (i32.const -1) (local.get 0))))
      (func (export "sum") (param i32) (result i32) (local $sum i32)
        (loop $next
          (local.set 0 (i32.sub (local.get 0) (i32.const 1)))
          (local.set $sum (i32.add (local.get $sum) (array.get $words (global.get $words) (local.get 0))))
          (br_if $next (local.get 0)))
        (local.get $sum)))"#;
    for tier in [Tier::Interpreter, Tier::Baseline] {
        let (module, before) = (Module::new(&crate::guest::engine(tier), text).unwrap(), resident());
        let mut guest = Guest::of(&module, || ());
        // Both halves hold stale bytes where the arrays come to lie.
        for length in [100_000, 200_000, 100_000, 20_000_000] {
            for _ in 0..2 {
                run(&mut guest, &[("litter", 300_000), ("keep", length)]);
                _ = guest.store.gc(None);
                assert_eq!(run(&mut guest, &[("sum", 100_000)]), 5);
            }
        }
        assert!(resident().saturating_sub(before) < ALLOWANCE + 20 * MIB, "the arrays would be 153 MiB");
    }
}

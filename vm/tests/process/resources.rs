//! Mimeo makes do with what the process is allowed, and gives back what it takes.

use std::fs;

use libtest_mimic::Trial;
use mimeo::{Config, Engine, Module, Tier, Trap};
use rustix::process::Resource;

use crate::child::{scenarios, set_limit, unless_emulated};
use crate::guest::{Guest, TEXT, engine};

pub fn trials() -> Vec<Trial> {
    let mut trials = scenarios![
        no_mapping_is_writable_and_executable,
        code_runs_under_a_limit_on_file_size,
        code_runs_with_no_descriptor_left,
        dropping_a_module_returns_its_mappings_and_descriptors,
        a_reused_memory_shows_nothing_of_its_last_user,
        only_one_memory_lies_low_and_only_if_that_is_asked_for,
    ];
    let need_the_kernel = scenarios![
        memories_are_checked_under_a_limit_on_address_space,
        a_heap_that_the_system_will_not_grow_is_a_trap,
        auto_interprets_where_executable_memory_is_refused,
        ten_thousand_instances_live_at_once,
        a_spread_thread_may_run_anywhere_again,
    ];
    // An emulator ignores limits on address space, refuses system call filters, tracks every reserved page, and
    // cannot start a thread after a `fork`.
    trials.extend(unless_emulated(need_the_kernel));
    trials
}

fn mappings() -> Vec<String> {
    fs::read_to_string("/proc/self/maps").unwrap().lines().map(String::from).collect()
}

fn descriptors() -> usize {
    fs::read_dir("/proc/self/fd").unwrap().count()
}

fn no_mapping_is_writable_and_executable() {
    let check = || {
        let permissions = |line: &String| line.split(' ').nth(1).unwrap().to_owned();
        assert_eq!(mappings().into_iter().find(|line| permissions(line).contains("wx")), None);
    };
    for without_files in [false, true] {
        if without_files {
            set_limit(Resource::Fsize, 1 << 40);
        }
        let mut guest = Guest::with_host(&engine(Tier::Auto), check);
        guest.exercise();
        guest.call("host", 0).unwrap();
        assert_eq!(
            mappings().iter().filter(|line| line.contains("mimeo-code")).count(),
            if without_files { 1 } else { 2 }
        );
    }
}

fn code_runs_under_a_limit_on_file_size() {
    set_limit(Resource::Fsize, 0);
    let engine = engine(Tier::Baseline);
    Guest::new(&engine).exercise();
    assert!(engine.statistics().baseline_functions > 0);
}

fn code_runs_with_no_descriptor_left() {
    set_limit(Resource::Nofile, 0);
    Guest::new(&engine(Tier::Baseline)).exercise();
}

fn memories_are_checked_under_a_limit_on_address_space() {
    set_limit(Resource::As, 1 << 30);
    for tier in [Tier::Interpreter, Tier::Baseline, Tier::Auto] {
        let mut guests: Vec<_> = (0..3).map(|_| Guest::new(&engine(tier))).collect();
        guests.iter_mut().for_each(Guest::exercise);
    }
}

fn a_heap_that_the_system_will_not_grow_is_a_trap() {
    let text = r#"(module (import "host" "call" (func)) (type $link (struct (field anyref) (field v128)))
      (func (export "hoard") (param i32) (result i32) (local anyref)
        (loop (local.set 1 (struct.new $link (local.get 1) (v128.const i64x2 0 0))) (br 0)) (unreachable)))"#;
    let module = Module::new(&engine(Tier::Baseline), text).unwrap();
    for mebibytes in [20, 24, 28, 32] {
        set_limit(Resource::Data, mebibytes << 20);
        assert_eq!(Guest::of(&module, || ()).trap("hoard", 0), Trap::AllocationTooLarge);
    }
}

fn auto_interprets_where_executable_memory_is_refused() {
    let load = |offset| libc::sock_filter {
        code: (libc::BPF_LD | libc::BPF_W | libc::BPF_ABS) as u16,
        jt: 0,
        jf: 0,
        k: offset,
    };
    let branch = |test, k, jt, jf| libc::sock_filter { code: (libc::BPF_JMP | test | libc::BPF_K) as u16, jt, jf, k };
    let answer = |k| libc::sock_filter { code: (libc::BPF_RET | libc::BPF_K) as u16, jt: 0, jf: 0, k };
    let (call_number, third_argument) = (0, 32);
    let mut filter = [
        load(call_number),
        branch(libc::BPF_JEQ, libc::SYS_mmap as u32, 1, 0),
        branch(libc::BPF_JEQ, libc::SYS_mprotect as u32, 0, 3),
        load(third_argument),
        branch(libc::BPF_JSET, libc::PROT_EXEC as u32, 0, 1),
        answer(libc::SECCOMP_RET_ERRNO | libc::EPERM as u32),
        answer(libc::SECCOMP_RET_ALLOW),
    ];
    let program = libc::sock_fprog { len: filter.len() as u16, filter: filter.as_mut_ptr() };
    assert_eq!(unsafe { libc::prctl(libc::PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) }, 0);
    assert_eq!(unsafe { libc::prctl(libc::PR_SET_SECCOMP, libc::SECCOMP_MODE_FILTER, &program) }, 0);

    let engine = engine(Tier::Auto);
    assert!(engine.fallback_reason().unwrap().contains("executable memory"));
    Guest::new(&engine).exercise();
    assert!(Engine::new(Config::new().tier(Tier::Baseline)).is_err());
}

/// A module with enough data to be mapped rather than copied. Its exports read, write and grow the memory.
fn module_with_data(engine: &Engine) -> Module {
    let text = format!(
        r#"(module (import "host" "call" (func)) (memory 3) (data (i32.const 70000) "{}")
          (func (export "load") (param i32) (result i32) (i32.load8_u (local.get 0)))
          (func (export "mark") (param i32) (result i32) (i32.store8 (local.get 0) (i32.const 1)) (local.get 0))
          (func (export "grow") (param i32) (result i32) (memory.grow (local.get 0))))"#,
        "x".repeat(40_000)
    );
    Module::new(engine, text).unwrap()
}

fn a_reused_memory_shows_nothing_of_its_last_user() {
    let module = module_with_data(&engine(Tier::Baseline));
    for _ in 0..4 {
        let mut pair = [Guest::of(&module, || ()), Guest::of(&module, || ())];
        for guest in &mut pair {
            assert_eq!(guest.trap("load", 3 << 16), Trap::MemoryOutOfBounds);
            assert_eq!(guest.call("grow", 1).unwrap(), 3);
            for (address, byte) in [(0, 0), (69_999, 0), (70_000, b'x'), (109_999, b'x'), (150_000, 0), (3 << 16, 0)] {
                assert_eq!(guest.call("load", address).unwrap(), i32::from(byte));
                guest.call("mark", address).unwrap();
            }
        }
    }
}

fn only_one_memory_lies_low_and_only_if_that_is_asked_for() {
    let is_low = |guest: &mut Guest| guest.memory_address() < 1 << 31;
    assert!(!is_low(&mut Guest::new(&engine(Tier::Auto))));
    let tier = if cfg!(feature = "cranelift") { Tier::Optimized } else { Tier::Baseline };
    let engine = Engine::new(Config::new().tier(tier).low_memory(true)).unwrap();
    // The second round finds the place free again.
    for _ in 0..2 {
        let module = Module::new(&engine, TEXT).unwrap();
        let mut pair = [Guest::of(&module, || ()), Guest::of(&module, || ())];
        assert_eq!(pair.each_mut().map(is_low), [cfg!(target_arch = "x86_64"), false]);
        // Each starts from one page, which it would not if the other's code reached its memory.
        pair.iter_mut().for_each(Guest::exercise);
    }
}

fn a_spread_thread_may_run_anywhere_again() {
    let engine = Engine::new(Config::new().spread_threads(true).tier_up_threshold(1)).unwrap();
    let mut guest = Guest::new(&engine);
    while cfg!(feature = "cranelift") && engine.statistics().optimized_functions == 0 {
        assert_eq!(guest.call("double", 4).unwrap(), 8);
    }
    let allowed = |task: fs::DirEntry| {
        let status = fs::read_to_string(task.path().join("status")).unwrap();
        status.lines().find(|line| line.starts_with("Cpus_allowed:")).unwrap().to_owned()
    };
    let masks: Vec<_> = fs::read_dir("/proc/self/task").unwrap().map(|task| allowed(task.unwrap())).collect();
    assert!(masks.iter().all(|mask| *mask == masks[0]), "{masks:?}");
}

fn dropping_a_module_returns_its_mappings_and_descriptors() {
    let engine = engine(Tier::Baseline);
    let round = || {
        Guest::of(&Module::new(&engine, TEXT).unwrap(), || ()).exercise();
        let module = module_with_data(&engine);
        (0..3).for_each(|_| assert_eq!(Guest::of(&module, || ()).call("load", 70_000).unwrap(), i32::from(b'x')));
        assert!(mappings().iter().any(|line| line.contains("mimeo-data")));
    };
    round();
    let before = (mappings().len(), descriptors());
    (0..20).for_each(|_| round());
    assert!(mappings().len() < before.0 + 10);
    assert_eq!(descriptors(), before.1);
}

fn ten_thousand_instances_live_at_once() {
    let module = module_with_data(&engine(Tier::Auto));
    // Some thousands more, so that the last ones run without guards.
    let mut guests: Vec<_> = (0..13_000).map(|_| Guest::of(&module, || ())).collect();
    for (guest, address) in guests.iter_mut().zip(0..) {
        guest.call("mark", address).unwrap();
    }
    for (guest, address) in guests.iter_mut().zip(0..) {
        assert_eq!([address, address + 1, 70_000].map(|at| guest.call("load", at).unwrap()), [1, 0, i32::from(b'x')]);
        assert_eq!(guest.trap("load", 3 << 16), Trap::MemoryOutOfBounds);
    }
}

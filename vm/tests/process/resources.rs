//! Mimeo makes do with what the process is allowed, and gives back what it takes.

use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::{fs, thread};

use libtest_mimic::Trial;
use mimeo::{Config, Engine, Module, Result, Tier, Trap};
use rustix::process::Resource;

use crate::child::{Child, scenarios, set_limit, unless_emulated};
use crate::guest::{Guest, TEXT, engine};
use crate::residence::{MIB, resident};

pub fn trials() -> Vec<Trial> {
    let mut trials = scenarios![
        no_mapping_is_writable_and_executable,
        code_runs_under_a_limit_on_file_size,
        a_limit_on_file_size_may_come_while_code_runs,
        code_runs_with_no_descriptor_left,
        calls_that_pass_a_thousand_values_have_room,
        a_dropped_module_leaves_nothing_to_the_next_and_takes_nothing_from_others,
        a_child_keeps_the_code_and_data_that_its_parent_drops,
        dropping_a_module_returns_its_mappings_and_descriptors,
        a_reused_memory_shows_nothing_of_its_last_user,
        a_memory_that_is_kept_resident_shows_nothing_of_its_last_user,
        only_one_memory_lies_low_and_only_if_that_is_asked_for,
    ];
    let need_the_kernel = scenarios![
        memories_are_checked_under_a_limit_on_address_space,
        a_heap_that_the_system_will_not_grow_is_a_trap,
        auto_interprets_where_executable_memory_is_refused,
        fifteen_thousand_instances_of_one_module_live_at_once,
        fifteen_thousand_modules_live_at_once_and_the_host_keeps_room,
        #[cfg(feature = "async")]
        ten_thousand_calls_wait_at_once_and_keep_their_guards,
        the_hosts_own_mappings_are_allowed_for,
        the_host_keeps_room_under_a_limit_on_address_space,
        functions_share_pages_under_a_limit_on_file_size,
        code_is_added_beside_running_code_under_a_limit_on_file_size,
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
            set_limit(Resource::Fsize, 0);
        }
        let mut guest = Guest::with_host(&engine(Tier::Auto), check);
        guest.exercise();
        guest.call("host", 0).unwrap();
        let files: Vec<_> = mappings().into_iter().filter(|line| line.contains("mimeo-code")).collect();
        assert_eq!(files.len(), if without_files { 1 } else { 2 });
        assert!(files.iter().all(|line| line.contains(" r-xs ")), "{files:?}");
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

fn a_memory_that_is_kept_resident_shows_nothing_of_its_last_user() {
    let text = format!(
        r#"(module (import "host" "call" (func)) (memory 128) (data (i32.const 70000) "{}")
          (func (export "sum") (param $at i32) (result i32) (local $sum i32)
            (loop
              (local.set $sum (i32.add (local.get $sum) (i32.load8_u (local.get $at))))
              (br_if 0 (i32.lt_u (local.tee $at (i32.add (local.get $at) (i32.const 4096))) (i32.const 0x800000))))
            (local.get $sum))
          (func (export "mark") (param $step i32) (result i32) (local $at i32)
            (loop
              (i32.store8 (local.get $at) (i32.const 200))
              (br_if 0 (i32.lt_u (local.tee $at (i32.add (local.get $at) (local.get $step))) (i32.const 0x800000))))
            (i32.const 0)))"#,
        "x".repeat(40_960)
    );
    for kept in [1 << 20, 8 << 20] {
        let engine = Engine::new(Config::new().tier(Tier::Baseline).huge_pages(false).memory_keep_resident(kept));
        let module = Module::new(&engine.unwrap(), &text).unwrap();
        // A few pages, every other one, which is too many runs for one search, and all of them.
        let use_in_turn = |steps: [i32; 6]| {
            for pages in steps {
                let mut guest = Guest::of(&module, || ());
                assert_eq!(guest.call("sum", 0).unwrap(), 10 * i32::from(b'x'));
                guest.call("mark", pages * 4096).unwrap();
            }
        };
        use_in_turn([19, 23, 2, 1, 2, 999]);
        assert!(Child::start(|| use_in_turn([19, 23, 2, 1, 7, 19])).wait().success());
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

fn fifteen_thousand_instances_of_one_module_live_at_once() {
    let module = module_with_data(&engine(Tier::Auto));
    let mut guests: Vec<_> = (0..15_000).map(|_| Guest::of(&module, || ())).collect();
    for (guest, address) in guests.iter_mut().zip(0..) {
        guest.call("mark", address).unwrap();
    }
    for (guest, address) in guests.iter_mut().zip(0..) {
        assert_eq!([address, address + 1, 70_000].map(|at| guest.call("load", at).unwrap()), [1, 0, i32::from(b'x')]);
        assert_eq!(guest.trap("load", 3 << 16), Trap::MemoryOutOfBounds);
    }
}

/// A module whose export `f{i}` gives `base + i`.
fn many_functions(engine: &Engine, count: i32, base: i32) -> Module {
    let function = |i| format!(r#"(func (export "f{i}") (param i32) (result i32) (i32.const {}))"#, base + i);
    let functions: String = (0..count).map(function).collect();
    Module::new(engine, format!(r#"(module (import "host" "call" (func)) {functions})"#)).unwrap()
}

fn call_each(guest: &mut Guest, functions: std::ops::Range<i32>, base: i32) {
    functions.for_each(|i| assert_eq!(guest.call(&format!("f{i}"), 0).unwrap(), base + i));
}

fn functions_share_pages_under_a_limit_on_file_size() {
    let module = many_functions(&engine(Tier::Baseline), 20_000, 0);
    set_limit(Resource::Fsize, 0);
    let (mut guest, before) = (Guest::of(&module, || ()), (resident(), mappings().len()));
    (0..2).for_each(|_| call_each(&mut guest, 0..20_000, 0));
    assert!(resident() - before.0 < 30 * MIB, "a page each would be 78 MiB");
    assert!(mappings().len() < before.1 + 100);
}

fn a_limit_on_file_size_may_come_while_code_runs() {
    let engine = engine(Tier::Baseline);
    let mut guest = Guest::of(&many_functions(&engine, 400, 0), || ());
    for (step, limit) in (0..).zip([1 << 40, 100 << 20, 4096, 0]) {
        set_limit(Resource::Fsize, limit);
        call_each(&mut guest, 0..(step + 1) * 100, 0);
        let module = module_with_data(&engine);
        let mut three = [(); 3].map(|()| Guest::of(&module, || ()));
        three.iter_mut().for_each(|guest| assert_eq!(guest.call("load", 70_000).unwrap(), i32::from(b'x')));
    }
}

fn code_is_added_beside_running_code_under_a_limit_on_file_size() {
    set_limit(Resource::Fsize, 0);
    let (module, done) = (many_functions(&engine(Tier::Baseline), 3000, 0), AtomicBool::new(false));
    let mut guest = Guest::of(&module, || ());
    call_each(&mut guest, 0..100, 0);
    thread::scope(|scope| {
        scope.spawn(|| {
            let mut guest = Guest::of(&module, || ());
            while !done.load(Relaxed) {
                call_each(&mut guest, 90..100, 0);
            }
        });
        call_each(&mut guest, 100..3000, 0);
        done.store(true, Relaxed);
    });
}

fn calls_that_pass_a_thousand_values_have_room() {
    let (values, zeros, drops) = ("i32 ".repeat(1000), "i32.const 7 ".repeat(1000), "drop ".repeat(999));
    let gets: String = (0..1000).map(|index| format!("local.get {index} ")).collect();
    // Each function stays under the baseline's limit, and together they take about 100 MiB.
    let relay = format!("(func (type $wide) {gets} {})", "call $same ".repeat(600)).repeat(5);
    let text = format!(
        r#"(module (type $wide (func (param {values}) (result {values})))
          (import "host" "call" (func)) (func $same (type $wide) {gets}) {relay}
          (func (export "run") (param i32) (result i32) {zeros} call 2 call 3 call 4 call 5 call 6 {drops}))"#
    );
    let module = Module::new(&engine(Tier::Baseline), text).unwrap();
    assert_eq!(Guest::of(&module, || ()).call("run", 0).unwrap(), 7);
}

fn a_dropped_module_leaves_nothing_to_the_next_and_takes_nothing_from_others() {
    let engine = engine(Tier::Baseline);
    let mut kept = Guest::of(&many_functions(&engine, 300, 0), || ());
    let file_bytes = || {
        let is_ours = |entry: &fs::DirEntry| {
            fs::read_link(entry.path()).is_ok_and(|to| to.starts_with("/memfd:mimeo-code (deleted)"))
        };
        let files = fs::read_dir("/proc/self/fd").unwrap().map(Result::unwrap).filter(is_ours);
        files.map(|file| std::os::unix::fs::MetadataExt::blocks(&fs::metadata(file.path()).unwrap()) * 512).sum::<u64>()
    };
    for round in 0..100 {
        call_each(&mut Guest::of(&many_functions(&engine, 50, round * 1000), || ()), 0..50, round * 1000);
        call_each(&mut kept, 0..(round + 1) * 3, 0);
    }
    assert!((1..100 * 4096).contains(&file_bytes()), "the dropped modules' pages are freed");
}

fn a_child_keeps_the_code_and_data_that_its_parent_drops() {
    let engine = engine(Tier::Baseline);
    let module = module_with_data(&engine);
    let mut guests: Vec<_> = (0..3).map(|_| Guest::of(&module, || ())).collect();
    assert_eq!(guests[0].call("load", 0).unwrap(), 0);
    let (mut signal, sender) = std::io::pipe().unwrap();
    let mut sender = Some(sender);
    let child = Child::start(|| {
        drop(sender.take());
        std::io::copy(&mut signal, &mut std::io::sink()).unwrap();
        guests.push(Guest::of(&module, || ()));
        guests.iter_mut().for_each(|guest| assert_eq!(guest.call("load", 70_000).unwrap(), i32::from(b'x')));
    });
    drop((guests, module));
    Guest::new(&engine).exercise();
    drop(sender);
    assert!(child.wait().success());
}

/// Makes guests that each have a module, code, a memory with shared data and a heap, until one is refused.
fn fill_the_process(most: usize) -> (Vec<Guest>, Option<String>) {
    let text = format!(
        r#"(module (import "host" "call" (func)) (type $box (struct (field i32))) (memory 2) (data (i32.const 65536) "{}")
          (func (export "run") (param i32) (result i32)
            (struct.get $box 0 (struct.new $box (i32.load8_u (local.get 0))))))"#,
        "x".repeat(17_000)
    );
    let (engine, bytes) = (engine(Tier::Baseline), wat::parse_str(text).unwrap());
    let new_guest = || -> Result<Guest> {
        let module = Module::new(&engine, &bytes)?;
        let _first = Guest::try_of(&module, || ())?;
        let mut second = Guest::try_of(&module, || ())?;
        assert_eq!(second.call("run", 65536)?, i32::from(b'x'));
        Ok(second)
    };
    let mut guests = Vec::new();
    while guests.len() < most {
        match new_guest() {
            Ok(guest) => guests.push(guest),
            Err(error) => return (guests, Some(format!("{error:#}"))),
        }
    }
    (guests, None)
}

/// Makes mappings that cannot merge.
fn map_pages(count: usize) {
    for protection in [libc::PROT_READ, libc::PROT_NONE].into_iter().cycle().take(count) {
        let flags = libc::MAP_PRIVATE | libc::MAP_ANONYMOUS;
        assert_ne!(unsafe { libc::mmap(std::ptr::null_mut(), 1, protection, flags, -1, 0) }, libc::MAP_FAILED);
    }
}

fn most_mappings() -> usize {
    fs::read_to_string("/proc/sys/vm/max_map_count").unwrap().trim().parse().unwrap()
}

fn the_host_has_room() {
    let files: Vec<_> = (0..900).map(|_| fs::File::open("/dev/null").unwrap()).collect();
    map_pages(1000);
    assert_eq!(thread::spawn(move || files.len()).join().unwrap(), 900);
}

fn fifteen_thousand_modules_live_at_once_and_the_host_keeps_room() {
    set_limit(Resource::Nofile, 1024);
    let before = descriptors();
    let (mut guests, refusal) = fill_the_process(20_000);
    assert!(guests.len() >= 15_000, "{} guests, then {refusal:?}", guests.len());
    assert!(descriptors() <= before + 2);
    if most_mappings() <= 65_530 {
        assert!(refusal.as_ref().is_some_and(|text| text.contains("raise vm.max_map_count")), "{refusal:?}");
    }
    the_host_has_room();
    for guest in guests.iter_mut().step_by(7) {
        assert_eq!(guest.call("run", 65536).unwrap(), i32::from(b'x'));
        assert_eq!(guest.trap("run", 2 << 16), Trap::MemoryOutOfBounds);
    }
    guests.truncate(guests.len() - 200);
    assert_eq!(fill_the_process(100).1, None);
}

fn the_hosts_own_mappings_are_allowed_for() {
    map_pages(most_mappings() - most_mappings() / 16 - 4000);
    let (guests, refusal) = fill_the_process(5000);
    assert!(guests.len() > 100 && refusal.is_some_and(|text| text.contains("raise vm.max_map_count")));
    the_host_has_room();
}

fn the_host_keeps_room_under_a_limit_on_address_space() {
    set_limit(Resource::As, 4 << 30);
    let (guests, refusal) = fill_the_process(5000);
    assert!(guests.len() > 3 && refusal.as_ref().is_some_and(|text| text.contains("ulimit -v")), "{refusal:?}");
    the_host_has_room();
}

#[cfg(feature = "async")]
fn ten_thousand_calls_wait_at_once_and_keep_their_guards() {
    use std::task::{Context, Poll, Waker};

    use mimeo::{Linker, Store};

    const WAITER: &str = r#"(import "" "wait" (func $wait)) (memory 1)
        (func $dive (call $dive))
        (func (export "run") (param i32) (result i32)
            (i32.store (i32.const 0) (local.get 0))
            (call $wait)
            (if (i32.eqz (i32.rem_u (local.get 0) (i32.const 1000))) (then (call $dive)))
            (i32.load (i32.const 0)))"#;
    for tier in [Tier::Baseline, Tier::Interpreter] {
        let (engine, mut context) = (engine(tier), Context::from_waker(Waker::noop()));
        let mut linker = Linker::<()>::new(&engine);
        let wait = || {
            let mut polls = 0..;
            std::future::poll_fn(move |_| if polls.next() == Some(0) { Poll::Pending } else { Poll::Ready(()) })
        };
        linker.func_wrap_async("", "wait", move |_, (): ()| Box::new(wait())).unwrap();
        let prepared = linker.instantiate_pre(&Module::new(&engine, WAITER).unwrap()).unwrap();
        let call = async |number: u32| -> Result<u32> {
            let mut store = Store::new(&engine, ());
            let run = prepared.instantiate_async(&mut store).await?.get_typed_func(&mut store, "run")?;
            run.call_async(&mut store, number).await
        };
        let mut calls: Vec<_> = (0..10_000).map(|number| Box::pin(call(number))).collect();
        for call in &mut calls {
            let outcome = call.as_mut().poll(&mut context);
            assert!(outcome.is_pending(), "{outcome:?}");
        }
        for (number, mut call) in (0..10_000u32).zip(calls).rev() {
            let Poll::Ready(outcome) = call.as_mut().poll(&mut context) else { panic!("it waits only once") };
            let expected = if number % 1000 == 0 { Err(Some(Trap::StackOverflow)) } else { Ok(number) };
            assert_eq!(outcome.map_err(|error| error.downcast_ref().copied()), expected);
        }
    }
}

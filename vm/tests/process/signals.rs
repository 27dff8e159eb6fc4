//! Mimeo's signal handlers live beside the embedder's.

use std::os::unix::process::ExitStatusExt;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::SeqCst;
use std::time::Duration;

use mimeo::{Config, Engine, Tier, Trap};

use crate::child::{Child, scenarios, set_limit, unless_emulated};
use crate::guest::{Guest, engine};

pub fn trials() -> Vec<libtest_mimic::Trial> {
    scenarios![
        an_earlier_fault_handler_gets_the_hosts_faults_and_no_traps,
        a_fault_in_a_host_function_kills_the_process,
        the_embedders_use_of_the_interrupt_signal_goes_on,
        the_embedder_chooses_the_interrupt_signal,
        timeouts_work_on_a_thread_that_blocks_every_signal,
        timeouts_work_on_a_thread_that_blocks_every_signal_later,
        timeouts_work_after_a_host_function_has_blocked_the_signal,
        timeouts_work_after_the_embedder_has_taken_over_the_signal,
        timeouts_work_where_no_signal_can_be_queued,
        host_calls_never_see_eintr,
        a_handler_without_a_stack_of_its_own_finishes_on_a_full_guest_stack,
        a_profiling_timer_does_not_disturb_guests,
    ]
    .into_iter()
    .chain(unless_emulated(scenarios![
        timeouts_work_where_a_filter_refuses_queued_signals,
        a_timeout_is_refused_where_no_signal_can_be_sent,
    ]))
    .collect()
}

static SEEN: AtomicUsize = AtomicUsize::new(0);

extern "C" fn count(_: libc::c_int) {
    SEEN.fetch_add(1, SeqCst);
}

fn handle(signal: libc::c_int, handler: usize, flags: libc::c_int) {
    let action = libc::sigaction { sa_sigaction: handler, sa_flags: flags, ..unsafe { std::mem::zeroed() } };
    assert_eq!(unsafe { libc::sigaction(signal, &action, std::ptr::null_mut()) }, 0);
}

fn handler_of(signal: libc::c_int) -> usize {
    let mut action: libc::sigaction = unsafe { std::mem::zeroed() };
    assert_eq!(unsafe { libc::sigaction(signal, std::ptr::null(), &mut action) }, 0);
    action.sa_sigaction
}

fn touch_a_forbidden_page() {
    let flags = libc::MAP_PRIVATE | libc::MAP_ANONYMOUS;
    unsafe { libc::mmap(std::ptr::null_mut(), 1, libc::PROT_NONE, flags, -1, 0).cast::<u8>().write_volatile(1) };
}

fn time_out(guest: &mut Guest, export: &str, argument: i32, after: Duration) {
    guest.store.set_timeout(after).unwrap();
    assert_eq!(guest.trap(export, argument), Trap::Interrupt);
}

fn an_earlier_fault_handler_gets_the_hosts_faults_and_no_traps() {
    extern "C" fn repair(signal: libc::c_int, info: *mut libc::siginfo_t, _: *mut libc::c_void) {
        count(signal);
        unsafe { libc::mprotect((*info).si_addr(), 1, libc::PROT_READ | libc::PROT_WRITE) };
    }
    handle(libc::SIGSEGV, repair as *const () as usize, libc::SA_SIGINFO);
    let mut guest = Guest::with_host(&engine(Tier::Auto), touch_a_forbidden_page);
    guest.exercise();
    assert_eq!(SEEN.load(SeqCst), 0);
    assert_eq!(guest.call("host", 7).unwrap(), 7);
    touch_a_forbidden_page();
    assert_eq!(SEEN.load(SeqCst), 2);
}

fn a_fault_in_a_host_function_kills_the_process() {
    set_limit(rustix::process::Resource::Core, 0);
    let child = Child::start(|| _ = Guest::with_host(&engine(Tier::Auto), touch_a_forbidden_page).call("host", 0));
    assert_eq!(child.wait().signal(), Some(libc::SIGSEGV));
}

fn the_embedders_use_of_the_interrupt_signal_goes_on() {
    handle(libc::SIGURG, count as *const () as usize, 0);
    time_out(&mut Guest::new(&engine(Tier::Auto)), "spin", 0, Duration::from_millis(20));
    assert_eq!(SEEN.load(SeqCst), 0);
    unsafe { libc::raise(libc::SIGURG) };
    assert_eq!(SEEN.load(SeqCst), 1);
}

fn the_embedder_chooses_the_interrupt_signal() {
    let mut guest = Guest::new(&Engine::new(Config::new().interrupt_signal(libc::SIGUSR2)).unwrap());
    while handler_of(libc::SIGUSR2) == libc::SIG_DFL {
        time_out(&mut guest, "spin", 0, Duration::from_millis(20));
    }
    assert_eq!(handler_of(libc::SIGURG), libc::SIG_DFL);
    assert!(Engine::new(Config::new().interrupt_signal(libc::SIGKILL)).is_err());
}

fn timeouts_work_on_a_thread_that_blocks_every_signal() {
    let engine = engine(Tier::Auto);
    let blocked = std::thread::spawn(move || {
        block_all();
        let mut guest = Guest::new(&engine);
        guest.exercise();
        time_out(&mut guest, "spin", 0, Duration::from_millis(20));
    });
    blocked.join().unwrap();
}

fn block_all() {
    let mut all = unsafe { std::mem::zeroed() };
    unsafe { (libc::sigfillset(&mut all), libc::pthread_sigmask(libc::SIG_BLOCK, &all, std::ptr::null_mut())) };
}

fn block(signal: libc::c_int) {
    let mut one = unsafe { std::mem::zeroed() };
    unsafe { (libc::sigaddset(&mut one, signal), libc::pthread_sigmask(libc::SIG_BLOCK, &one, std::ptr::null_mut())) };
}

fn time_out_thrice(guest: &mut Guest, export: &str) {
    (0..3).for_each(|_| time_out(guest, export, 0, Duration::from_millis(10)));
}

fn timeouts_work_on_a_thread_that_blocks_every_signal_later() {
    let blocked = std::thread::spawn(move || {
        let mut guest = Guest::new(&engine(Tier::Baseline));
        time_out_thrice(&mut guest, "spin");
        block_all();
        time_out_thrice(&mut guest, "spin");
    });
    blocked.join().unwrap();
    // The C library still gets its own use of the signal, with which it tells every thread of a change of user.
    assert_eq!(unsafe { libc::setuid(libc::getuid()) }, 0);
}

fn timeouts_work_after_a_host_function_has_blocked_the_signal() {
    let text = r#"(import "" "" (func $host)) (func (export "spin") (param i32) (result i32) (call $host) (loop (br 0)) (i32.const 0))"#;
    let module = mimeo::Module::new(&engine(Tier::Baseline), text).unwrap();
    time_out_thrice(&mut Guest::of(&module, || block(libc::SIGURG)), "spin");
}

fn timeouts_work_after_the_embedder_has_taken_over_the_signal() {
    let mut guest = Guest::new(&engine(Tier::Baseline));
    time_out_thrice(&mut guest, "spin");
    handle(libc::SIGURG, count as *const () as usize, 0);
    time_out_thrice(&mut guest, "spin");
}

fn timeouts_work_where_no_signal_can_be_queued() {
    set_limit(rustix::process::Resource::Sigpending, 0);
    for signal in [libc::SIGUSR1, libc::SIGRTMIN() + 1, libc::SIGURG] {
        let mut guest = Guest::new(&Engine::new(Config::new().interrupt_signal(signal)).unwrap());
        time_out_thrice(&mut guest, "spin");
        block(signal);
        time_out_thrice(&mut guest, "spin");
    }
}

/// Has the kernel refuse a system call to this thread, and to those that it starts.
fn refuse(call: libc::c_long) {
    let step = |code: u32, jf, k| libc::sock_filter { code: code as u16, jt: 0, jf, k };
    let mut steps = [
        step(libc::BPF_LD | libc::BPF_W | libc::BPF_ABS, 0, 0),
        step(libc::BPF_JMP | libc::BPF_JEQ | libc::BPF_K, 1, call as u32),
        step(libc::BPF_RET | libc::BPF_K, 0, libc::SECCOMP_RET_ERRNO | libc::EPERM as u32),
        step(libc::BPF_RET | libc::BPF_K, 0, libc::SECCOMP_RET_ALLOW),
    ];
    let filter = libc::sock_fprog { len: steps.len() as u16, filter: steps.as_mut_ptr() };
    assert_eq!(unsafe { libc::prctl(libc::PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) }, 0);
    assert_eq!(unsafe { libc::prctl(libc::PR_SET_SECCOMP, libc::SECCOMP_MODE_FILTER, &filter) }, 0);
}

fn timeouts_work_where_a_filter_refuses_queued_signals() {
    refuse(libc::SYS_rt_tgsigqueueinfo);
    time_out_thrice(&mut Guest::new(&engine(Tier::Baseline)), "spin");
}

fn a_timeout_is_refused_where_no_signal_can_be_sent() {
    refuse(libc::SYS_tgkill);
    let error = Guest::new(&engine(Tier::Baseline)).store.set_timeout(Duration::from_secs(1)).unwrap_err();
    assert!(error.to_string().contains("may not signal its own threads"), "{error}");
    assert!(Engine::new(Config::new().epoch_interruption(true)).is_err());
    time_out_thrice(&mut Guest::new(&engine(Tier::Interpreter)), "spin");
}

fn host_calls_never_see_eintr() {
    fn nap() {
        let time = libc::timespec { tv_sec: 0, tv_nsec: 1000 };
        assert_eq!(unsafe { libc::nanosleep(&time, std::ptr::null_mut()) }, 0, "a sleep was interrupted");
    }
    let mut guest = Guest::with_host(&engine(Tier::Auto), nap);
    for round in 0..1000 {
        time_out(&mut guest, "alternate", 1 + round % 97 * 1000, Duration::from_micros(round as u64 % 400));
        nap();
    }
}

fn a_profiling_timer_does_not_disturb_guests() {
    // Without `SA_ONSTACK` the handler runs on the guest's stack, even when that is nearly full.
    handle(libc::SIGPROF, count as *const () as usize, libc::SA_RESTART);
    let interval = libc::timeval { tv_sec: 0, tv_usec: 100 };
    let timer = libc::itimerval { it_interval: interval, it_value: interval };
    assert_eq!(unsafe { libc::setitimer(libc::ITIMER_PROF, &timer, std::ptr::null_mut()) }, 0);
    let engine = Engine::new(Config::new().max_wasm_stack(64 << 10)).unwrap();
    while SEEN.load(SeqCst) < 100 {
        Guest::new(&engine).exercise();
    }
}

fn a_handler_without_a_stack_of_its_own_finishes_on_a_full_guest_stack() {
    extern "C" fn hungry(signal: libc::c_int) {
        std::hint::black_box(&mut [0u8; 100 << 10]);
        count(signal);
    }
    let mut guest = Guest::new(&Engine::new(Config::new().tier(Tier::Baseline).max_wasm_stack(16 << 10)).unwrap());
    let depth = |guest: &mut Guest| {
        guest.call("recurse", 0).unwrap_err().downcast_ref::<mimeo::WasmBacktrace>().unwrap().frames().len()
    };
    let before = depth(&mut guest);
    handle(libc::SIGVTALRM, hungry as *const () as usize, libc::SA_RESTART);
    let interval = libc::timeval { tv_sec: 0, tv_usec: 1000 };
    let timer = libc::itimerval { it_interval: interval, it_value: interval };
    assert_eq!(unsafe { libc::setitimer(libc::ITIMER_VIRTUAL, &timer, std::ptr::null_mut()) }, 0);
    while SEEN.load(SeqCst) < 20 {
        time_out(&mut guest, "spin", 0, Duration::from_millis(50));
    }
    handle(libc::SIGVTALRM, libc::SIG_IGN, 0);
    guest.store.set_timeout(Duration::from_secs(3600)).unwrap();
    assert_eq!(depth(&mut guest), before, "the guest has gained the handler's room");
}

//! How the `vm` process starts and ends.
#![allow(unsafe_code)]

use std::backtrace::Backtrace;
use std::env;

use crate::outcome::Status;

/// Call this first, while there is only one thread.
pub fn prepare() {
    prepare_for_guests();
    #[cfg(native)]
    mimeo_sys::files::settle_size_limit();

    // With `RUST_BACKTRACE` set, every error would walk the native stack, a guest's exit too, and none is printed.
    // The standard library reads the override once, so the environment can be left as it was.
    const OVERRIDE: &str = "RUST_LIB_BACKTRACE";
    if env::var_os("RUST_BACKTRACE").is_some() && env::var_os(OVERRIDE).is_none() {
        // SAFETY: No other thread exists.
        unsafe { env::set_var(OVERRIDE, "0") };
        _ = Backtrace::capture();
        // SAFETY: As above.
        unsafe { env::remove_var(OVERRIDE) };
    }
}

/// The part of [`prepare`] that other threads do not disturb.
pub fn prepare_for_guests() {
    // A guest that passes the limit on file sizes then gets `EFBIG`, instead of killing the process.
    // SAFETY: No handler is installed.
    unsafe { libc::signal(libc::SIGXFSZ, libc::SIG_IGN) };
    bound_the_heap();
}

/// Spares a short run the several hundred page faults of its next allocations, and its threads as many system calls.
#[cfg(all(target_os = "linux", target_env = "gnu"))]
pub fn go_on_in_huge_pages() {
    use mimeo_sys::HUGE_PAGE;
    const LEN: usize = 2 * HUGE_PAGE;
    /// More than the heap has to spare at the start, so that it grows.
    const PROBE: usize = 256 << 10;
    // SAFETY: The advice changes no contents, and nothing uses the allocation.
    unsafe {
        libc::mallopt(libc::M_TOP_PAD, (LEN + HUGE_PAGE) as i32);
        let filler = libc::malloc(PROBE);
        // The allocator has written just after it, and a page that has been touched stays small.
        let start = (filler.addr() + 2 * PROBE).next_multiple_of(HUGE_PAGE);
        libc::madvise(filler.with_addr(start), LEN, libc::MADV_HUGEPAGE);
        std::hint::black_box(libc::realloc(filler, start - filler.addr()));
        libc::mallopt(libc::M_TOP_PAD, 512 << 10);
    }
}

#[cfg(not(all(target_os = "linux", target_env = "gnu")))]
pub fn go_on_in_huge_pages() {}

/// Gives each large allocation a mapping of its own, which is returned when it is freed.
///
/// glibc would raise its threshold to 32 MiB, and the optimizer's growing vectors would then leave holes in the heap.
#[cfg(all(target_os = "linux", target_env = "gnu"))]
fn bound_the_heap() {
    // SAFETY: The calls only set two numbers.
    unsafe {
        libc::mallopt(libc::M_MMAP_THRESHOLD, 512 << 10);
        libc::mallopt(libc::M_TRIM_THRESHOLD, 8 << 20);
    }
}

#[cfg(not(all(target_os = "linux", target_env = "gnu")))]
fn bound_the_heap() {}

/// Raises the limit on descriptors as far as it goes. If the system refuses, the old one stands.
pub fn allow_all_descriptors() {
    use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
    let Rlimit { maximum, .. } = getrlimit(Resource::Nofile);
    _ = setrlimit(Resource::Nofile, Rlimit { current: maximum, maximum });
}

/// The most bytes that have been resident at once.
pub fn peak_resident() -> u64 {
    // On Linux `getrusage` counts what the process had before `exec` too.
    let status = std::fs::read_to_string("/proc/self/status").unwrap_or_default();
    let line = status.lines().find_map(|line| line.strip_prefix("VmHWM:")?.trim().strip_suffix(" kB"));
    line.and_then(|number| number.parse::<u64>().ok()).map(|kib| kib << 10).unwrap_or_else(|| {
        // SAFETY: Zeros are a valid record, which the call fills.
        let usage = unsafe {
            let mut usage: libc::rusage = std::mem::zeroed();
            libc::getrusage(libc::RUSAGE_SELF, &mut usage);
            usage
        };
        (usage.ru_maxrss as u64) << if cfg!(target_os = "macos") { 0 } else { 10 }
    })
}

/// Ends the process at once: nothing is freed, and nothing waits for a background compile.
pub fn exit(status: Status) -> ! {
    crate::control_c::pass_on();
    // SAFETY: The call has no preconditions. No output is buffered, as `output` flushes all that it writes.
    unsafe { libc::_exit(status.0.into()) }
}

//! Signal handlers that offer each signal to the VM and pass on what it does not claim.
#![allow(unsafe_code)]

use std::ffi::{c_int, c_void};
use std::sync::OnceLock;
use std::{io, mem, ptr};

pub use super::interrupts::current_thread;
use super::interrupts::{self, DEFAULT_INTERRUPT};
pub use super::machine::Machine;
pub use super::signal_stack::SignalStack;
use crate::ForkSafeMutex;

pub(super) const FAULTS: [c_int; 4] = [libc::SIGSEGV, libc::SIGBUS, libc::SIGILL, libc::SIGFPE];

/// What a signal reports.
#[derive(Clone, Copy, Debug)]
pub enum Signal {
    /// The processor refused an instruction; `address` is what it tried to reach.
    Fault { kind: Fault, address: usize },
    /// The interrupt signal.
    Interrupt,
    /// A tick of the profiler's timer.
    Tick,
}

/// Why the processor has refused an instruction.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Fault(c_int);

impl Fault {
    /// Whether it was for an access to memory.
    pub fn is_access(self) -> bool {
        matches!(self.0, libc::SIGSEGV | libc::SIGBUS)
    }

    /// The usual name of its signal.
    pub fn name(self) -> &'static str {
        let mut names = FAULTS.into_iter().zip(["SIGSEGV", "SIGBUS", "SIGILL", "SIGFPE"]);
        names.find(|&(fault, _)| fault == self.0).map_or("a signal", |(_, name)| name)
    }
}

/// Deals with a signal and says whether it was the VM's. It runs on the alternate stack.
pub type Claim = fn(Signal, &mut Machine<'_>) -> bool;

static CLAIM: OnceLock<Claim> = OnceLock::new();
/// By signal number, the action that ours has replaced.
static PREVIOUS: [OnceLock<libc::sigaction>; 65] = [const { OnceLock::new() }; 65];

/// Offers faults to `claim` from now on.
pub fn handle_faults(claim: Claim) -> io::Result<()> {
    CLAIM.get_or_init(|| claim);
    FAULTS.into_iter().try_for_each(install)
}

/// Writes to standard error without the lock that another thread may hold.
pub fn write_error(text: &str) {
    let mut rest = text.as_bytes();
    while let Ok(written @ 1..) = rustix::io::retry_on_intr(|| rustix::io::write(rustix::stdio::stderr(), rest)) {
        rest = &rest[written..];
    }
}

/// Lets the signals that stop a guest reach the calling thread, which may have inherited a mask that blocks them.
pub fn unblock(interrupt: Option<i32>) {
    // SAFETY: The set is initialized before it is used.
    unsafe {
        let mut set = mem::zeroed();
        libc::sigemptyset(&mut set);
        for number in FAULTS.into_iter().chain([interrupt.unwrap_or(DEFAULT_INTERRUPT)]) {
            libc::sigaddset(&mut set, number);
        }
        libc::pthread_sigmask(libc::SIG_UNBLOCK, &set, ptr::null_mut());
    }
}

/// Tells our timer's ticks from the embedder's own use of the same signal.
pub(super) fn marker() -> *mut c_void {
    ptr::from_ref(&PREVIOUS).cast_mut().cast()
}

pub(super) fn install(number: c_int) -> io::Result<()> {
    static INSTALLING: ForkSafeMutex<()> = ForkSafeMutex::new(());
    let previous = PREVIOUS.get(number as usize).ok_or(io::ErrorKind::InvalidInput)?;
    let _installing = INSTALLING.lock();
    if previous.get().is_some() {
        return Ok(());
    }
    if number == interrupts::UNBLOCKABLE {
        return install_reserved(number, previous);
    }
    // SAFETY: Both structures are initialized, and the old action is recorded before the handler can want it.
    unsafe {
        let (mut old, mut new): (libc::sigaction, libc::sigaction) = mem::zeroed();
        check(libc::sigaction(number, ptr::null(), &mut old))?;
        previous.get_or_init(|| old);
        new.sa_sigaction = handler as *const () as usize;
        new.sa_flags = libc::SA_SIGINFO | libc::SA_ONSTACK | libc::SA_RESTART;
        if FAULTS.contains(&number) {
            new.sa_flags |= libc::SA_NODEFER;
        }
        new.sa_mask = old.sa_mask;
        check(libc::sigaction(number, &new, ptr::null_mut()))
    }
}

/// Installs the handler for a signal that the C library keeps for itself, and so refuses to `sigaction`.
fn install_reserved(number: c_int, previous: &OnceLock<libc::sigaction>) -> io::Result<()> {
    /// An action as the kernel has it, on both architectures.
    #[derive(Clone, Copy, Default)]
    #[repr(C)]
    struct Action {
        handler: usize,
        flags: u64,
        restorer: usize,
        mask: u64,
    }
    let exchange = |number: c_int, new: Option<&Action>| {
        let (new, mut old) = (new.map_or(ptr::null(), ptr::from_ref), Action::default());
        // SAFETY: Both actions have the kernel's layout, with a mask of the stated size.
        check(unsafe { libc::syscall(libc::SYS_rt_sigaction, number, new, &raw mut old, size_of::<u64>()) } as c_int)
            .map(|()| old)
    };
    let old = exchange(number, None)?;
    // SAFETY: Zeros are a valid action.
    previous.get_or_init(|| libc::sigaction {
        sa_sigaction: old.handler,
        sa_flags: old.flags as c_int,
        ..unsafe { mem::zeroed() }
    });
    // The faults have the same handler, with the code that returns from it filled in by the C library.
    let of_fault = exchange(libc::SIGILL, None)?;
    let flags = of_fault.flags & !u64::from((libc::SA_NODEFER | libc::SA_RESETHAND).cast_unsigned())
        | (libc::SA_SIGINFO | libc::SA_ONSTACK | libc::SA_RESTART) as u64;
    exchange(number, Some(&Action { handler: handler as *const () as usize, flags, mask: 0, ..of_fault })).map(drop)
}

pub(super) fn check(status: c_int) -> io::Result<()> {
    if status == 0 { Ok(()) } else { Err(io::Error::last_os_error()) }
}

/// # Safety
/// Only the kernel may call this.
unsafe extern "C" fn handler(number: c_int, info: *mut libc::siginfo_t, context: *mut c_void) {
    // SAFETY: The kernel passes valid information and the thread's context.
    let (details, thread) = unsafe { (&*info, &mut *context.cast::<libc::ucontext_t>()) };
    let machine = &mut Machine(&mut thread.uc_mcontext, &mut thread.uc_sigmask);
    let offer = |signal, machine: &mut Machine<'_>| CLAIM.get().is_some_and(|claim| claim(signal, machine));
    // A positive code means that the kernel raised the signal; anyone can send one with another code.
    let is_fault = FAULTS.contains(&number) && details.si_code > 0;
    // SAFETY: A fault carries an address, and a timer's signal a value.
    unsafe {
        if is_fault && offer(Signal::Fault { kind: Fault(number), address: details.si_addr().addr() }, machine) {
            return;
        }
        if interrupts::acknowledge(number, details) {
            offer(Signal::Interrupt, machine);
            return;
        }
        if details.si_code == libc::SI_TIMER && details.si_value().sival_ptr == marker() {
            offer(Signal::Tick, machine);
            return;
        }
        pass_on(number, is_fault, info, context);
    }
}

/// Does what would have happened without our handler.
///
/// # Safety
/// The arguments must be those of a handler that is running.
unsafe fn pass_on(number: c_int, is_fault: bool, info: *mut libc::siginfo_t, context: *mut c_void) {
    let Some(previous) = PREVIOUS[number as usize].get() else { return };
    let ignored_by_default = [libc::SIGURG, libc::SIGWINCH, libc::SIGCHLD, libc::SIGCONT].contains(&number);
    // SAFETY: The previous action's flags say which kind of function it holds.
    unsafe {
        match previous.sa_sigaction {
            libc::SIG_IGN if !is_fault => {}
            libc::SIG_DFL if ignored_by_default => {}
            libc::SIG_DFL | libc::SIG_IGN => {
                libc::signal(number, libc::SIG_DFL);
                // A fault comes again by itself when its instruction is retried.
                if !is_fault {
                    libc::raise(number);
                }
            }
            function if previous.sa_flags & libc::SA_SIGINFO != 0 => {
                mem::transmute::<usize, extern "C" fn(c_int, *mut libc::siginfo_t, *mut c_void)>(function)(
                    number, info, context,
                );
            }
            function => mem::transmute::<usize, extern "C" fn(c_int)>(function)(number),
        }
    }
}

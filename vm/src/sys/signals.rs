//! Signal handlers that offer each signal to the VM and pass on what it does not claim.
#![allow(unsafe_code)]

use std::ffi::{c_int, c_void};
use std::sync::{Mutex, OnceLock, PoisonError};
use std::{io, mem, ptr};

use super::Reservation;
pub use super::interrupts::current_thread;
use super::interrupts::{self, DEFAULT_INTERRUPT};

pub(super) const FAULTS: [c_int; 4] = [libc::SIGSEGV, libc::SIGBUS, libc::SIGILL, libc::SIGFPE];
/// Enough for a stack walk or a crash report.
const STACK_SIZE: usize = 256 << 10;
const STACK_GUARD: usize = 64 << 10;

/// What a signal reports.
#[derive(Clone, Copy, Debug)]
pub enum Signal {
    /// The processor refused an instruction; `address` is what it tried to reach.
    Fault { number: i32, address: usize },
    /// The interrupt signal.
    Interrupt,
    /// A tick of the profiler's timer.
    Tick,
}

/// Deals with a signal and says whether it was the VM's. It runs on the alternate stack.
pub type Claim = fn(Signal, &mut Machine<'_>) -> bool;

static CLAIM: OnceLock<Claim> = OnceLock::new();
/// By signal number, the action that ours has replaced.
static PREVIOUS: [OnceLock<libc::sigaction>; 65] = [const { OnceLock::new() }; 65];

/// The registers of the thread that a signal has stopped.
pub struct Machine<'a>(pub &'a mut libc::mcontext_t, &'a mut libc::sigset_t);

impl Machine<'_> {
    /// Has the interrupt signal arrive once the handler that this signal has stopped returns.
    pub fn interrupt_after_handler(&mut self, number: Option<i32>) {
        // SAFETY: The mask is the one that the stopped handler will go on with, and it is valid.
        unsafe {
            libc::sigaddset(self.1, number.unwrap_or(DEFAULT_INTERRUPT));
            libc::pthread_sigmask(libc::SIG_BLOCK, self.1, ptr::null_mut());
        }
        interrupts::raise(number.unwrap_or(DEFAULT_INTERRUPT));
    }
}

#[cfg(target_arch = "x86_64")]
impl Machine<'_> {
    pub fn pc(&self) -> usize {
        self.0.gregs[libc::REG_RIP as usize] as usize
    }

    pub fn sp(&self) -> usize {
        self.0.gregs[libc::REG_RSP as usize] as usize
    }

    pub fn fp(&self) -> usize {
        self.0.gregs[libc::REG_RBP as usize] as usize
    }

    /// # Safety
    /// The thread must be in a function that has pushed nothing.
    pub unsafe fn return_address(&self) -> usize {
        // SAFETY: The caller's promise.
        unsafe { (self.sp() as *const usize).read() }
    }

    /// The integer registers by name.
    pub fn registers(&self) -> Vec<(String, u64)> {
        let names = "r8 r9 r10 r11 r12 r13 r14 r15 rdi rsi rbp rbx rdx rax rcx rsp rip flags".split(' ');
        names.map(str::to_owned).zip(self.0.gregs.map(i64::cast_unsigned)).collect()
    }

    /// Makes the thread go on at `pc`, in the frame `fp`.
    pub fn redirect(&mut self, pc: usize, sp: usize, fp: usize) {
        for (register, value) in [(libc::REG_RIP, pc), (libc::REG_RSP, sp), (libc::REG_RBP, fp)] {
            self.0.gregs[register as usize] = value as i64;
        }
    }
}

#[cfg(target_arch = "aarch64")]
impl Machine<'_> {
    pub fn pc(&self) -> usize {
        self.0.pc as usize
    }

    pub fn sp(&self) -> usize {
        self.0.sp as usize
    }

    pub fn fp(&self) -> usize {
        self.0.regs[29] as usize
    }

    /// # Safety
    /// The thread must be in a function that has called nothing.
    pub unsafe fn return_address(&self) -> usize {
        self.0.regs[30] as usize
    }

    /// The integer registers by name.
    pub fn registers(&self) -> Vec<(String, u64)> {
        let special = [("sp", self.0.sp), ("pc", self.0.pc), ("flags", self.0.pstate)];
        let numbered = (0..).map(|number| format!("x{number}")).zip(self.0.regs);
        numbered.chain(special.map(|(name, value)| (name.to_owned(), value))).collect()
    }

    /// Makes the thread go on at `pc`, in the frame `fp`.
    pub fn redirect(&mut self, pc: usize, sp: usize, fp: usize) {
        (self.0.pc, self.0.sp, self.0.regs[29]) = (pc as u64, sp as u64, fp as u64);
    }
}

/// Offers faults to `claim` from now on.
pub fn handle_faults(claim: Claim) -> io::Result<()> {
    CLAIM.get_or_init(|| claim);
    FAULTS.into_iter().try_for_each(install)
}

/// The usual name of a fault's signal.
pub fn fault_name(number: i32) -> &'static str {
    let mut names = FAULTS.into_iter().zip(["SIGSEGV", "SIGBUS", "SIGILL", "SIGFPE"]);
    names.find(|&(fault, _)| fault == number).map_or("a signal", |(_, name)| name)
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
    static INSTALLING: Mutex<()> = Mutex::new(());
    let previous = PREVIOUS.get(number as usize).ok_or(io::ErrorKind::InvalidInput)?;
    let _installing = INSTALLING.lock().unwrap_or_else(PoisonError::into_inner);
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

unsafe extern "C" fn handler(number: c_int, info: *mut libc::siginfo_t, context: *mut c_void) {
    // SAFETY: The kernel passes valid information and the thread's context.
    let (details, thread) = unsafe { (&*info, &mut *context.cast::<libc::ucontext_t>()) };
    let machine = &mut Machine(&mut thread.uc_mcontext, &mut thread.uc_sigmask);
    let offer = |signal, machine: &mut Machine<'_>| CLAIM.get().is_some_and(|claim| claim(signal, machine));
    // A positive code means that the kernel raised the signal; anyone can send one with another code.
    let is_fault = FAULTS.contains(&number) && details.si_code > 0;
    // SAFETY: A fault carries an address, and a timer's signal a value.
    unsafe {
        if is_fault && offer(Signal::Fault { number, address: details.si_addr().addr() }, machine) {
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

/// Gives the calling thread an alternate stack that is large enough, for as long as this exists.
pub struct SignalStack(Option<Reservation>);

impl SignalStack {
    pub fn install() -> io::Result<Self> {
        let current = current_stack();
        if current.ss_flags & libc::SS_DISABLE == 0 && current.ss_size >= STACK_SIZE {
            return Ok(Self(None));
        }
        let pages = Reservation::new(STACK_GUARD + STACK_SIZE)?;
        pages.commit(STACK_GUARD..STACK_GUARD + STACK_SIZE)?;
        let stack =
            libc::stack_t { ss_sp: pages.base().wrapping_add(STACK_GUARD).cast(), ss_flags: 0, ss_size: STACK_SIZE };
        // SAFETY: The pages stay mapped until `drop` has withdrawn them.
        check(unsafe { libc::sigaltstack(&stack, ptr::null_mut()) })?;
        Ok(Self(Some(pages)))
    }
}

impl Drop for SignalStack {
    fn drop(&mut self) {
        if self.0.as_ref().is_some_and(|pages| current_stack().ss_sp.addr() == pages.base().addr() + STACK_GUARD) {
            let none = libc::stack_t { ss_sp: ptr::null_mut(), ss_flags: libc::SS_DISABLE, ss_size: STACK_SIZE };
            // SAFETY: Disabling the stack refers to no memory.
            unsafe { libc::sigaltstack(&none, ptr::null_mut()) };
        }
    }
}

fn current_stack() -> libc::stack_t {
    let mut stack = libc::stack_t { ss_sp: ptr::null_mut(), ss_flags: libc::SS_DISABLE, ss_size: 0 };
    // SAFETY: The call only fills in `stack`.
    unsafe { libc::sigaltstack(ptr::null(), &mut stack) };
    stack
}

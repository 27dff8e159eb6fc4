//! The registers of a thread that a signal has stopped.
#![allow(unsafe_code)]

use std::ptr;

use super::interrupts::{self, DEFAULT_INTERRUPT};

pub struct Machine<'a>(pub(super) &'a mut libc::mcontext_t, pub(super) &'a mut libc::sigset_t);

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
    ///
    /// # Safety
    /// The code there must expect these registers, and no frame that is skipped may have a destructor to run.
    pub unsafe fn redirect(&mut self, pc: usize, sp: usize, fp: usize) {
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
    ///
    /// # Safety
    /// The code there must expect these registers, and no frame that is skipped may have a destructor to run.
    pub unsafe fn redirect(&mut self, pc: usize, sp: usize, fp: usize) {
        (self.0.pc, self.0.sp, self.0.regs[29]) = (pc as u64, sp as u64, fp as u64);
    }
}

//! Keeps a host and a guest that call each other from overflowing the thread's stack.

use std::cell::Cell;

use mimeo_runtime::Trap;
use mimeo_sys as sys;

/// What a nested call must leave of the thread's stack, for the interpreter and the next host function.
const RESERVE: usize = 128 << 10;
/// How much nested calls may use of a stack whose size is not known.
const ALLOWANCE: usize = 256 << 10;

thread_local! {
    /// The thread's latest entry into the interpreter that is still in progress, in any store.
    static INNERMOST: Cell<Option<Entry>> = const { Cell::new(None) };
}

#[derive(Clone, Copy)]
struct Entry {
    address: usize,
    /// How much of the same stack the entries around it have used.
    used: usize,
}

/// Marks the thread as inside the interpreter.
pub struct Nesting {
    outer: Option<Entry>,
}

/// What a thread knows of the entries on the stack that it is using. It goes with that stack to another thread.
#[derive(Default)]
pub struct Entries(Option<Entry>);

impl Entries {
    /// Makes these the current thread's, and takes that thread's in their place.
    #[inline(never)]
    pub fn exchange(&mut self) {
        self.0 = INNERMOST.replace(self.0);
    }
}

// Nothing here is inlined, as a caller that has moved to another thread might still use the last one's variable.
impl Nesting {
    #[inline(never)]
    pub fn enter() -> Result<Self, Trap> {
        let marker = 0u8;
        let (address, outer) = (std::ptr::from_ref(&marker).addr(), INNERMOST.get());
        // Compiled stores and embedders switch stacks, so an entry that is not just below the last is on another.
        let step = |outer: Entry| outer.address.checked_sub(address).filter(|&step| step <= ALLOWANCE);
        let used = outer.and_then(|outer| Some(outer.used + step(outer)?)).unwrap_or(0);
        if outer.is_some() {
            let own_stack = sys::thread_stack().filter(|stack| stack.contains(&address));
            if own_stack.map_or(used > ALLOWANCE, |stack| address - stack.start < RESERVE) {
                return Err(Trap::StackOverflow);
            }
        }
        INNERMOST.set(Some(Entry { address, used }));
        Ok(Self { outer })
    }
}

impl Drop for Nesting {
    #[inline(never)]
    fn drop(&mut self) {
        INNERMOST.set(self.outer);
    }
}

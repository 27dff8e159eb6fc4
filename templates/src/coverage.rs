//! Tells the opcode property which snippets a compiler has used. Only builds with debug assertions keep count.

use std::cell::RefCell;

use crate::{Form, Snippet};

thread_local! {
    static AWAITED: RefCell<Vec<&'static Form>> = const { RefCell::new(Vec::new()) };
}

/// Runs `work`, and removes from `forms` those that this thread has emitted meanwhile.
///
/// Without debug assertions nothing is known, and all are removed.
pub fn strike_emitted<R>(forms: &mut Vec<&'static Form>, work: impl FnOnce() -> R) -> R {
    AWAITED.set(std::mem::take(forms));
    let result = work();
    forms.extend(AWAITED.take().into_iter().filter(|_| cfg!(debug_assertions)));
    result
}

#[inline(always)]
pub(crate) fn note(snippet: &Snippet) {
    if cfg!(debug_assertions) {
        _ = AWAITED.try_with(|forms| forms.borrow_mut().retain(|form| !std::ptr::eq(&form.snippet, snippet)));
    }
}

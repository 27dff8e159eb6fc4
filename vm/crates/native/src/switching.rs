//! Moves generated frames between the stack and a continuation.
//!
//! Every instruction that switches calls one stub, which makes two frames. The first keeps all that a call preserves, so
//! the frames above it depend on nothing below but the link to it.
//!
//! ```text
//! | guest function in `resume`  |
//! | transfer frame: the prompt  |
//! +-----------------------------+ --.
//! | first guest function        |   |
//! | ...                         |   | the continuation
//! | guest function in `suspend` |   |
//! | transfer frame              |   |
//! | exit frame                  |   |
//! +-----------------------------+ --'
//! ```
//!
//! Either move ends with an exit frame on top of a transfer frame, and the stub returns through that one.
#![allow(unsafe_code)]

use std::ops::{Deref, DerefMut};
use std::sync::atomic::Ordering::Relaxed;

use mimeo_code::abi;
use mimeo_module::Span;
use mimeo_module::settings::Settings;
use mimeo_module::switching::Transfer;
use mimeo_runtime::context::{ContextPtr, VmStoreContext};
use mimeo_runtime::heap::Suspended;
use mimeo_runtime::switching::{Found, GuestStack, Next, Places, Values};
use mimeo_runtime::{Instance, RawVal, Store, Trap};

use super::dispatch::{Arguments, go_to};
use super::exit::{Exit, Outcome, leave_guest, overflow_cell};
use super::stubs::{EXIT_FRAME_SIZE, stubs};
use super::walk::{self, FrameRecord};

/// What the stub sets aside in the host's area.
#[repr(C)]
pub(super) struct TransferRoom {
    arguments: Arguments,
    /// The frame that the stub leaves from.
    pub exit_frame: usize,
}

/// What lies just below the record of a transfer frame. The stub's snippet spells out these positions.
#[repr(C, align(8))]
struct TransferFrame {
    depth_left: i64,
    /// What the store's field of that name is to say when the frame returns.
    handler: u64,
    handlers: Span,
    context: ContextPtr,
}

const _: () = assert!(size_of::<TransferFrame>() == 32);

impl TransferFrame {
    fn at(fp: usize) -> *mut Self {
        (fp - size_of::<Self>()) as *mut Self
    }
}

/// The frames of a store's innermost activation, which is suspended in the stub.
struct Frames<'a> {
    shared: &'a VmStoreContext,
    room: *mut TransferRoom,
    /// What `shared` and `room` say too, and the transfer frame under it, which returns next.
    exit_frame: usize,
    top: usize,
    /// The prompt that has been found, and the frame that it has called.
    prompt: usize,
    first: usize,
}

impl Frames<'_> {
    /// # Safety
    /// `fp` must be an exit frame on the transfer frame `top` of this activation, with nothing in use above it.
    #[inline(always)]
    unsafe fn set_exit_frame(&mut self, fp: usize, top: usize) {
        (self.exit_frame, self.top) = (fp, top);
        self.shared.exit_frame.store(fp, Relaxed);
        // SAFETY: The stub has set the room aside.
        unsafe { (*self.room).exit_frame = fp };
    }

    #[inline(always)]
    fn top(&self) -> *mut TransferFrame {
        TransferFrame::at(self.top)
    }
}

/// The values of a transfer, which stay where generated code has put them and will look for them.
struct Overflow<'a> {
    shared: &'a VmStoreContext,
    /// So many cells have been written. Nothing else uses them until the transfer ends, as no guest can run.
    len: usize,
}

impl Deref for Overflow<'_> {
    type Target = [RawVal];

    #[inline(always)]
    fn deref(&self) -> &[RawVal] {
        // SAFETY: The invariant of `len`.
        unsafe { std::slice::from_raw_parts(overflow_cell(self.shared, 0), self.len) }
    }
}

impl DerefMut for Overflow<'_> {
    #[inline(always)]
    fn deref_mut(&mut self) -> &mut [RawVal] {
        // SAFETY: The invariant of `len`.
        unsafe { std::slice::from_raw_parts_mut(overflow_cell(self.shared, 0), self.len) }
    }
}

impl Values for Overflow<'_> {
    #[inline(always)]
    fn push(&mut self, value: RawVal) {
        // SAFETY: `overflow_cell` checks that there is such a cell.
        unsafe { overflow_cell(self.shared, self.len as u32).write(value) };
        self.len += 1;
    }

    #[inline(always)]
    fn drop_last(&mut self) {
        self.len = self.len.saturating_sub(1);
    }
}

impl GuestStack for Frames<'_> {
    #[inline(always)]
    fn find_prompt(
        &mut self,
        store: &mut Store,
        handles: impl Fn(&Instance, Span) -> Option<u32>,
        references: &mut Places,
    ) -> Option<Found> {
        let (entry, transfer_return) = (self.shared.entry_frame.load(Relaxed), stubs().transfer_return);
        let start = self.exit_frame - EXIT_FRAME_SIZE;
        // SAFETY: The activation is suspended, and its chain of frames ends at `entry`. Each pinned register in a stub's
        // frame is that of a live instance.
        unsafe {
            let (mut first, mut context) = (self.top, (*self.top()).context);
            loop {
                let record @ FrameRecord { fp, pc } = Some(FrameRecord::read(first)).filter(|it| it.fp != entry)?;
                if pc == transfer_return {
                    let TransferFrame { handlers, context, .. } = *TransferFrame::at(fp);
                    if let Some(handler) = handles(&store.instances[(*context.header()).instance], handlers) {
                        (self.prompt, self.first) = (fp, first);
                        return Some(Found { handler, size: first + size_of::<FrameRecord>() - start });
                    }
                }
                if let Some(frame) = walk::guest_frame(record, &mut context) {
                    frame.references().for_each(|address| references.push((address - start) as u32));
                }
                first = fp;
            }
        }
    }

    #[inline(always)]
    fn capture(&mut self, store: &mut Store, into: Suspended) {
        let (target, start) = (store.heap.frames_mut(into), self.exit_frame - EXIT_FRAME_SIZE);
        // SAFETY: The continuation has the size of these frames. The record of the first stays where it is, and with
        // the prompt's pinned register below it, is an exit frame.
        unsafe {
            (start as *const u8).copy_to_nonoverlapping(target.as_mut_ptr(), target.len());
            self.set_exit_frame(self.first, self.prompt);
            ((self.first - size_of::<ContextPtr>()) as *mut ContextPtr).write((*self.top()).context);
        }
    }

    /// A transfer frame with handlers is one already.
    fn open_prompt(&mut self, _: &mut Store) {}

    #[inline(always)]
    fn restore(&mut self, store: &mut Store, from: Suspended) -> Result<(), Trap> {
        let (frames, first) = (store.heap.frames(from), self.exit_frame);
        let start = (first + size_of::<FrameRecord>()).checked_sub(frames.len());
        let start = start.filter(|&start| start >= self.shared.stack_limit.load(Relaxed)).ok_or(Trap::StackOverflow)?;
        let (exit_frame, link) = (start + EXIT_FRAME_SIZE, |fp: usize| fp as *mut usize);
        // Reading a link from the copy would have to wait for that.
        let old_link = |fp: usize| usize::from_ne_bytes(*frames[fp - start..].first_chunk().expect("it is a frame"));
        let (prompt, moved_by) = (self.top, self.top.wrapping_sub(old_link(first)));
        // SAFETY: The guest area is free from the exit frame on, as Rust runs elsewhere. The frames are those that
        // `capture` has taken in this store, and hold no address of the stack but their links.
        unsafe {
            (start as *mut u8).copy_from_nonoverlapping(frames.as_ptr(), frames.len());
            let mut fp = if moved_by == 0 { prompt } else { exit_frame };
            while fp != prompt {
                let next = old_link(fp).wrapping_add(moved_by);
                link(std::mem::replace(&mut fp, next)).write(next);
            }
            self.set_exit_frame(exit_frame, old_link(exit_frame).wrapping_add(moved_by));
        }
        Ok(())
    }

    fn depth(&mut self, _: &mut Store) -> usize {
        // SAFETY: The activation stays suspended, and each frame that returns to the stub is a transfer frame.
        unsafe {
            let callers = walk::callers(self.exit_frame, self.shared.entry_frame.load(Relaxed));
            let transfers = callers.filter(|record| record.pc == stubs().transfer_return);
            transfers
                .map(|it| (i64::from(Settings::DETERMINISTIC_DEPTH) - (*TransferFrame::at(it.fp)).depth_left) as usize)
                .sum()
        }
    }
}

/// Answers as a [`Dispatcher`](super::dispatch::Dispatcher) does.
///
/// # Safety
/// Only its stub may call this.
pub(super) unsafe extern "C" fn transfer(shared: &VmStoreContext, room: *mut TransferRoom) -> Outcome {
    let mut frames = Frames { shared, room, exit_frame: 0, top: 0, prompt: 0, first: 0 };
    // SAFETY: The stub has made both its frames, and has saved the three arguments.
    unsafe {
        let exit_frame = shared.exit_frame.load(Relaxed);
        frames.set_exit_frame(exit_frame, FrameRecord::read(exit_frame).fp);
        let arguments = &raw mut (*room).arguments;
        let transfer = Transfer::unpack([0, 1, 2].map(|index| (*arguments).ints[index].low));
        let (top, depth_left) = (frames.top(), shared.depth_left.load(Relaxed).into());
        top.write(TransferFrame { depth_left, handler: 0, handlers: transfer.handlers, context: (*top).context });

        leave_guest(shared, |mut exit: Exit<'_>| {
            let mut values = Overflow { shared, len: transfer.operands.into() };
            match exit.store.transfer(&mut frames, (exit.instance, exit.module), transfer, &mut values)? {
                Next::Continue => {}
                Next::Handle(handler) => (*frames.top()).handler = handler.into(),
                Next::Start(function) => {
                    // No value goes to a later cell than its own.
                    for (place, cell) in abi::params(&exit.store.func_type(function).signature().params).zip(0..) {
                        Arguments::cell(arguments, shared, place).write(exit.overflow(cell));
                    }
                    shared.depth_left.store(Settings::DETERMINISTIC_DEPTH, Relaxed);
                    exit.instance = (*(*frames.top()).context.header()).instance;
                    return go_to(exit, function, arguments);
                }
            }
            Ok(0)
        })
    }
}

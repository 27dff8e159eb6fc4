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

use std::sync::atomic::Ordering::Relaxed;

use mimeo_code::abi;
use mimeo_module::Span;
use mimeo_module::settings::Settings;
use mimeo_module::switching::Transfer;
use mimeo_runtime::context::{ContextPtr, VmStoreContext};
use mimeo_runtime::heap::Suspended;
use mimeo_runtime::switching::{Found, GuestStack, Next, Values};
use mimeo_runtime::{Instance, Store, Trap};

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
    /// The frame that the prompt which has been found has called.
    first: usize,
}

impl Frames<'_> {
    fn exit_frame(&self) -> usize {
        self.shared.exit_frame.load(Relaxed)
    }

    /// # Safety
    /// `fp` must be an exit frame on a transfer frame of this activation, with nothing in use above it.
    unsafe fn set_exit_frame(&self, fp: usize) {
        self.shared.exit_frame.store(fp, Relaxed);
        // SAFETY: The stub has set the room aside.
        unsafe { (*self.room).exit_frame = fp };
    }

    /// The transfer frame that returns next.
    fn top(&self) -> *mut TransferFrame {
        // SAFETY: The exit frame is live.
        TransferFrame::at(unsafe { FrameRecord::read(self.exit_frame()) }.fp)
    }

    /// Each transfer frame, innermost first, with the frame that it has called.
    fn transfers(&self) -> impl Iterator<Item = (usize, usize)> {
        let (mut callee, transfer_return) = (self.exit_frame(), stubs().transfer_return);
        // SAFETY: The activation stays suspended, and nothing moves its frames while `self` is borrowed.
        unsafe { walk::callers(callee, self.shared.entry_frame.load(Relaxed)) }.filter_map(
            move |FrameRecord { fp, pc }| {
                Some((fp, std::mem::replace(&mut callee, fp))).filter(|_| pc == transfer_return)
            },
        )
    }
}

impl GuestStack for Frames<'_> {
    #[inline]
    fn find_prompt(&mut self, store: &mut Store, handles: impl Fn(&Instance, Span) -> Option<u32>) -> Option<Found> {
        let (prompt, first, handler) = self.transfers().skip(1).find_map(|(fp, callee)| {
            // SAFETY: The frame is live, and its pinned register is that of a live instance.
            let (instance, handlers) =
                unsafe { ((*(*TransferFrame::at(fp)).context.header()).instance, (*TransferFrame::at(fp)).handlers) };
            Some((fp, callee, handles(&store.instances[instance], handlers)?))
        })?;
        self.first = first;
        let start = self.exit_frame() - EXIT_FRAME_SIZE;
        // SAFETY: Both frames belong to the suspended activation.
        let references = unsafe { walk::references((self.exit_frame(), prompt)) };
        let references = references.map(|address| (address - start) as u32).collect();
        Some(Found { handler, size: first + size_of::<FrameRecord>() - start, references })
    }

    #[inline]
    fn capture(&mut self, store: &mut Store, into: Suspended) {
        let (target, start) = (store.heap.frames_mut(into), self.exit_frame() - EXIT_FRAME_SIZE);
        // SAFETY: The continuation has the size of these frames. The record of the first stays where it is, and with
        // the prompt's pinned register below it, is an exit frame.
        unsafe {
            (start as *const u8).copy_to_nonoverlapping(target.as_mut_ptr(), target.len());
            self.set_exit_frame(self.first);
            ((self.first - size_of::<ContextPtr>()) as *mut ContextPtr).write((*self.top()).context);
        }
    }

    /// A transfer frame with handlers is one already.
    fn open_prompt(&mut self, _: &mut Store) {}

    #[inline]
    fn restore(&mut self, store: &mut Store, from: Suspended) -> Result<(), Trap> {
        let (frames, first) = (store.heap.frames(from), self.exit_frame());
        let start = (first + size_of::<FrameRecord>()).checked_sub(frames.len());
        let start = start.filter(|&start| start >= self.shared.stack_limit.load(Relaxed)).ok_or(Trap::StackOverflow)?;
        let link = |fp: usize| fp as *mut usize;
        // SAFETY: The guest area is free from the exit frame on, as Rust runs elsewhere. The frames are those that
        // `capture` has taken in this store, and hold no address of the stack but their links.
        unsafe {
            let prompt = *link(first);
            (start as *mut u8).copy_from_nonoverlapping(frames.as_ptr(), frames.len());
            let (moved_by, mut fp) = (prompt.wrapping_sub(*link(first)), start + EXIT_FRAME_SIZE);
            while fp != prompt {
                *link(fp) = (*link(fp)).wrapping_add(moved_by);
                fp = *link(fp);
            }
            self.set_exit_frame(start + EXIT_FRAME_SIZE);
        }
        Ok(())
    }

    fn depth(&mut self, _: &mut Store) -> usize {
        // SAFETY: Each frame is live.
        let left = |(fp, _)| unsafe { (*TransferFrame::at(fp)).depth_left };
        self.transfers().map(|frame| (i64::from(Settings::DETERMINISTIC_DEPTH) - left(frame)) as usize).sum()
    }
}

/// Answers as a [`Dispatcher`](super::dispatch::Dispatcher) does.
///
/// # Safety
/// Only its stub may call this.
pub(super) unsafe extern "C" fn transfer(shared: &VmStoreContext, room: *mut TransferRoom) -> Outcome {
    let mut frames = Frames { shared, room, first: 0 };
    // SAFETY: The stub has made both its frames, and has saved the three arguments.
    unsafe {
        frames.set_exit_frame(frames.exit_frame());
        let arguments = &raw mut (*room).arguments;
        let transfer = Transfer::unpack([0, 1, 2].map(|index| (*arguments).ints[index].low));
        let (top, depth_left) = (frames.top(), shared.depth_left.load(Relaxed).into());
        top.write(TransferFrame { depth_left, handler: 0, handlers: transfer.handlers, context: (*top).context });

        leave_guest(shared, |mut exit: Exit<'_>| {
            let mut values: Values = (0..transfer.operands.into()).map(|cell| exit.overflow(cell)).collect();
            match exit.store.transfer(&mut frames, (exit.instance, exit.module), transfer, &mut values)? {
                Next::Continue => {}
                Next::Handle(handler) => (*frames.top()).handler = handler.into(),
                Next::Start(function) => {
                    for (place, value) in abi::params(&exit.store.func_type(function).signature().params).zip(values) {
                        Arguments::cell(arguments, shared, place).write(value);
                    }
                    shared.depth_left.store(Settings::DETERMINISTIC_DEPTH, Relaxed);
                    exit.instance = (*(*frames.top()).context.header()).instance;
                    return go_to(exit, function, arguments);
                }
            }
            (0..).zip(&values).for_each(|(cell, &value)| overflow_cell(shared, cell).write(value));
            Ok(0)
        })
    }
}

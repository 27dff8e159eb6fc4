//! The part of the runtime that runs machine code, whichever compiler made it.
//!
//! A [`ModuleCode`] installs artifacts. `activation.rs` draws the stack, and says how a guest is entered, left and stopped.
#![cfg(native)]
#![allow(missing_docs, reason = "this crate is internal")]

mod activation;
mod code;
mod dispatch;
mod entry;
mod exit;
mod fault;
mod fiber;
mod hot;
mod probe;
mod runtime_calls;
mod shortcut;
mod stack;
mod stub_code;
mod stubs;
mod suspension;
mod switching;
mod thread;
mod thunks;
mod tools;
mod walk;

pub use self::activation::{check_interrupt, may_be_interrupted};
pub use self::code::{CodeAddress, CodePlace, Compiler, Directory, FunctionCode, ModuleCode, Watermark};
pub use self::dispatch::shared_code_of;
pub use self::entry::{Callee, call, prepare};
pub use self::fiber::FiberStack;
pub use self::probe::function_at;
pub use self::shortcut::{Detours, with_shortcut};
pub use self::suspension::{check_resumable, resume};
pub use self::tools::{register_stubs, sampler};
pub use self::walk::NativeFrames;

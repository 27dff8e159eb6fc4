//! The part of the runtime that runs machine code, whichever compiler made it.
//!
//! A compiler follows [`abi`], reads the runtime through [`context`](crate::runtime::context), calls it through
//! [`Stub`]s, describes its output in [`tables`], and installs it in a [`ModuleCode`].

pub mod abi;
mod activation;
mod code;
mod dispatch;
mod entry;
mod exit;
mod fault;
mod hot;
mod listing;
mod probe;
mod profile;
mod relocation;
mod runtime_calls;
mod shortcut;
mod stack;
mod stub_code;
mod stubs;
pub mod tables;
mod thread;
mod walk;

pub use self::activation::{check_interrupt, may_be_interrupted};
pub use self::code::{CodeAddress, CodeKind, Compiler, DataAddress, FunctionCode, ModuleCode};
pub use self::entry::{Callee, call, prepare};
pub use self::listing::{Listing, Mark, Symbol};
pub use self::probe::{Probe, function_at};
pub use self::profile::CallProfile;
pub use self::relocation::{Relocation, RelocationKind};
pub use self::runtime_calls::RuntimeCall;
pub use self::shortcut::with_shortcut;
pub use self::stubs::{Stub, stub_layout};
pub use self::walk::NativeFrames;

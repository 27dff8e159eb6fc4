//! The state of running programs, and the operations on it that every tier shares.
#![allow(missing_docs, reason = "this crate is internal")]

mod attention;
pub mod backtrace;
mod bulk;
mod const_expr;
pub mod context;
mod elements;
mod execution;
mod failure;
mod function;
mod global;
pub mod heap;
mod instance;
mod instantiate;
mod interrupt;
mod limits;
mod memory;
mod memory_template;
mod pages;
mod poll;
mod readiness;
mod routes;
mod shared_memory;
pub mod snapshot;
mod sparse;
mod store;
mod store_context;
pub mod suspension;
pub mod switching;
mod table;
mod trap;
mod value;
mod wait;
mod window;

pub use self::bulk::BYTES_PER_FUEL;
pub use self::execution::Execution;
pub use self::failure::{Backtrace, BacktraceFrame, Cause, Failure, MemoryFault};
pub use self::function::{Function, HostCallback, HostFunc, KnownTypes};
pub use self::global::Global;
pub use self::instance::{CallTables, Extern, Instance, InstanceCode};
pub use self::instantiate::PreparedModule;
pub use self::interrupt::Interrupter;
pub use self::limits::{LimitExceeded, ResourceLimiter};
pub use self::memory::{BoundsMode, Memory};
pub use self::memory_template::InitialData;
pub use self::pages::{LEADING_GUARD, LowAddress, TRAILING_GUARD};
pub use self::poll::{PollHandler, PollReason};
pub use self::shared_memory::SharedMemory;
pub use self::store::{Frames, Store};
pub use self::table::Table;
pub use self::trap::Trap;
pub use self::value::{RawVal, Ref};
pub use self::wait::WaitResult;
pub use self::window::Window;

mimeo_module::indices! {
    /// An instance in its store.
    InstanceId;
    /// A host function in its store.
    HostFuncId;
    /// A memory in its store.
    MemoryId;
    /// A table in its store.
    TableId;
    /// A global in its store.
    GlobalId;
    /// A tag in its store. Exceptions match by it.
    TagId;
    /// A chain of calls that has been put aside in its store.
    TaskId;
}

//! The state of running programs, and the operations on it that every tier shares.

mod bulk;
mod const_expr;
pub mod context;
mod elements;
mod failure;
mod function;
pub mod heap;
mod instance;
mod instantiate;
mod interrupt;
mod limits;
mod memory;
mod memory_template;
mod pages;
mod readiness;
mod sparse;
mod store;
mod table;
mod value;
mod wait;

#[cfg(native)]
pub use self::bulk::BYTES_PER_FUEL;
pub use self::failure::{Backtrace, Cause, Failure, Frame, Trap};
pub use self::function::{Function, HostCallback, HostFunc};
pub use self::instance::{Extern, Instance, InstanceCode};
pub use self::instantiate::Blueprint;
pub use self::interrupt::Interrupter;
pub use self::limits::{LimitExceeded, ResourceLimiter};
pub use self::memory::{BoundsMode, Memory};
pub use self::pages::{LEADING_GUARD, TRAILING_GUARD, low_address};
pub use self::store::{Frames, Global, Store};
pub use self::table::Table;
pub use self::value::{RawVal, Ref};

crate::module::indices! {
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
}

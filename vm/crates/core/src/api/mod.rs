//! The public API, in the shapes of Wasmtime's.
//!
//! This layer is where the host's values are checked. Below it, everything trusts that an id belongs to its store and
//! that a cell holds a value of the expected type.

#[cfg(feature = "async")]
mod asynchronous;
mod backtrace;
pub(crate) mod component_binary;
mod component_config;
#[cfg(feature = "async")]
pub(crate) mod concurrent;
mod config;
mod core_dump;
mod engine;
mod errors;
mod externs;
mod failure;
#[cfg(feature = "async")]
mod fiber;
mod func;
mod gc;
mod global;
mod hooks;
mod instance;
mod interrupt;
mod limits;
mod linker;
mod memory;
mod module;
pub(crate) mod overlap;
mod pool;
mod precompiled;
pub(crate) mod raw;
mod shared_memory;
mod snapshot;
mod source_map;
mod store;
mod suspension;
mod table;
#[cfg(feature = "wat")]
mod text;
mod types;
mod value;

pub use mimeo_module::InvalidModule;
pub use mimeo_module::settings::{OptLevel, OptimizerPlace, Tier, Validation};
pub use mimeo_module::statistics::Statistics;
pub use mimeo_runtime::backtrace::FrameSymbol;
pub use mimeo_runtime::suspension::Suspended;
pub use mimeo_runtime::{LimitExceeded, MemoryFault, ResourceLimiter, Trap, WaitResult};
pub use wasmparser::WasmFeatures;

#[cfg(feature = "async")]
pub use self::asynchronous::{CallHookHandler, ResourceLimiterAsync, WasmTyList};
pub use self::backtrace::{FrameInfo, WasmBacktrace};
pub use self::config::{
    Collector, Config, CpuFeatures, Inlining, ProfilingStrategy, RegallocAlgorithm, Strategy, WasmBacktraceDetails,
};
pub use self::core_dump::WasmCoreDump;
pub use self::engine::{Engine, EngineWeak};
pub use self::errors::{FromAnyhow, ToWasmtimeResult};
pub use self::externs::{Export, Extern, Tag};
pub use self::failure::ThrownException;
pub use self::func::{Caller, Func, IntoFunc, TypedFunc, ValRaw, WasmParams, WasmResults, WasmRet, WasmTy};
pub use self::gc::{
    AnyRef, ArrayRef, ArrayRefPre, EqRef, ExnRef, ExnRefPre, ExternRef, GcHeapOutOfMemory, GcRef, I31, OwnedRooted,
    RootScope, Rooted, StructRef, StructRefPre,
};
pub use self::global::Global;
pub use self::hooks::{CallHook, UpdateDeadline};
pub use self::instance::Instance;
pub use self::interrupt::{InterruptHandle, Interruption, SuspendHandle};
pub use self::limits::{StoreLimits, StoreLimitsBuilder};
pub use self::linker::{InstancePre, Linker, MissingImports, UnknownImportError};
pub use self::memory::{Memory, MemoryAccessError};
pub use self::module::{ExportType, ImportType, Module, ModuleExport, ResourcesRequired};
pub use self::pool::{Enabled, InstanceAllocationStrategy, PoolConcurrencyLimitError, PoolingAllocationConfig};
pub use self::precompiled::Precompiled;
pub use self::shared_memory::{SharedMemory, SharedMemoryId};
pub use self::snapshot::Snapshot;
pub use self::store::{AsContext, AsContextMut, Store, StoreContext, StoreContextMut};
pub use self::suspension::SuspendBeforeCall;
pub use self::table::Table;
pub use self::types::{
    ArrayType, ContType, ExnType, ExternType, FieldType, Finality, FuncType, GlobalType, HeapType, MemoryType,
    MemoryTypeBuilder, Mutability, RefType, StorageType, StructType, TableType, TagType, ValType,
};
pub use self::value::{ContRef, Ref, V128, Val};
pub use crate::cache::{Cache, CacheConfig, CacheEntry};
#[cfg(all(native, feature = "cranelift"))]
pub use crate::tiering::serve_optimizer;

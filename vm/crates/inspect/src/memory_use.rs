//! How much memory a store holds.

use mimeo_core::{AsContext, internals};

/// The bytes that a store holds, resident or not.
#[derive(Clone, Copy, Debug, Default)]
#[non_exhaustive]
pub struct MemoryUse {
    /// In linear memories.
    pub linear: u64,
    /// For managed objects. A collection takes as much again.
    pub heap: u64,
    /// In the machine code of its instances' modules, which other stores share.
    pub code: u64,
}

impl MemoryUse {
    /// What `store` holds now.
    pub fn of(store: impl AsContext) -> Self {
        let store = internals::store(store.as_context());
        let linear = store.memories.values().map(|memory| memory.byte_size() as u64).sum();
        let code = store.instances.values().map(|it| (it.code.code_range().start, it.code.code_size() as u64));
        let code = code.collect::<std::collections::HashMap<_, _>>().into_values().sum();
        Self { linear, heap: store.heap.capacity(), code }
    }
}

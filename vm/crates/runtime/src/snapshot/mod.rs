//! The state of a store's instances as WebAssembly sees it, with nothing of a tier, a process or the collector.
//!
//! These types are also the stored form, which `docs/snapshots.md` describes: a change to them needs a new version.
//! Everything is named by an instance, counted in order of creation, and by an index of that instance's module.

mod capture;
mod constants;
mod objects;
mod restore;

use std::sync::{Arc, OnceLock};

use anyhow::{Context, Result};
use bytes::Bytes;
use mimeo_module::{DataIndex, FuncIndex, Module, ModuleOffset, TableIndex, TagIndex, TypeIndex};
use serde::{Deserialize, Serialize};

use crate::InstanceId;
use crate::heap::ExternData;
use crate::memory_template::MemoryTemplate;

/// Turns the host's data for an external object into bytes.
pub type SaveObject<'a> = dyn FnMut(&(dyn std::any::Any + Send + Sync)) -> Result<Vec<u8>> + 'a;
/// Turns those back.
pub type LoadObject<'a> = dyn FnMut(&[u8]) -> Result<ExternData> + 'a;

/// Nothing in it is trusted.
pub struct Contents {
    pub state: State,
    /// What each [`Extent`] is a part of.
    pub data: Bytes,
    /// By instance and memory.
    templates: Vec<Vec<OnceLock<Arc<MemoryTemplate>>>>,
}

impl Contents {
    pub fn new(state: State, data: Bytes) -> Self {
        let templates = |instance: &InstanceState| instance.memories.iter().map(|_| OnceLock::new()).collect();
        Self { templates: state.instances.iter().map(templates).collect(), state, data }
    }

    pub fn has_same_objects(&self, other: &Self) -> bool {
        let (ours, theirs) = (&self.state.heap, &other.state.heap);
        (&ours.objects, &ours.references) == (&theirs.objects, &theirs.references)
            && self.slice(ours.numbers).ok() == other.slice(theirs.numbers).ok()
    }

    fn slice(&self, Extent { start, len }: Extent) -> Result<Bytes> {
        let end = start.checked_add(len).filter(|&end| end <= self.data.len() as u64);
        Ok(self.data.slice(start as usize..end.context("some bytes lie outside the snapshot")? as usize))
    }
}

#[derive(Clone, Serialize, Deserialize)]
pub struct State {
    pub instances: Vec<InstanceState>,
    pub heap: HeapState,
    pub call: Option<CallState>,
}

/// A memory, a table or a global is absent if it has appeared before, as it has if it is another instance's export.
#[derive(Clone, Serialize, Deserialize)]
pub struct InstanceState {
    pub memories: Vec<Option<MemoryState>>,
    /// One that [is constant](is_constant) is absent too.
    pub tables: Vec<Option<Vec<Reference>>>,
    pub globals: Vec<Option<Value>>,
    /// A segment that has been dropped is empty.
    pub elements: Vec<Vec<Reference>>,
    pub dropped_data: Vec<DataIndex>,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct MemoryState {
    pub pages: u64,
    /// In order, each with its address. All other bytes are zero.
    pub pieces: Vec<(u64, Extent)>,
}

#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct Extent {
    pub start: u64,
    pub len: u64,
}

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
pub enum Value {
    I32(u32),
    I64(u64),
    F32(u32),
    F64(u64),
    V128([u8; 16]),
    Ref(Reference),
}

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
pub enum Reference {
    Null,
    /// A host function goes by an instance that imports it.
    Func(InstanceId, FuncIndex),
    I31(u32),
    /// A position in [`HeapState::objects`].
    Object(u32),
}

/// The objects that can be reached. Their fields and elements follow each other in two lists, in the objects' order.
#[derive(Clone, Serialize, Deserialize)]
pub struct HeapState {
    pub objects: Vec<Object>,
    /// Little-endian, and without padding.
    pub numbers: Extent,
    pub references: Vec<Reference>,
}

#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub enum Object {
    Struct(InstanceId, TypeIndex),
    /// With its length.
    Array(InstanceId, TypeIndex, u32),
    Exception(InstanceId, TagIndex),
    /// What the host has made of its data.
    Extern(Box<[u8]>),
}

#[derive(Clone, Serialize, Deserialize)]
pub struct CallState {
    /// Innermost first.
    pub frames: Vec<Frame>,
    pub host_call: Option<HostCallState>,
}

/// See [`FrameShape`](mimeo_module::frame_shape::FrameShape).
#[derive(Clone, Serialize, Deserialize)]
pub struct Frame {
    pub instance: InstanceId,
    pub offset: ModuleOffset,
    /// In order, each with its index. They include the live ones.
    pub locals: Vec<(u32, Value)>,
    pub operands: Vec<Value>,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct HostCallState {
    pub callee: Reference,
    pub caller: InstanceId,
    pub arguments: Vec<Value>,
}

/// Whether a table holds the same functions in every instance of its module, as optimized code may assume.
pub(super) fn is_constant(module: &Module, table: TableIndex) -> bool {
    !module.tables[table].ty.element.heap.is_managed() && module.unwritten_tables().binary_search(&table).is_ok()
}

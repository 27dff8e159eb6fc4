//! Memories that the stores of several threads use at once.

use std::cell::UnsafeCell;
use std::collections::HashMap;
use std::fmt;
use std::sync::{Arc, Weak};
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use mimeo_runtime::{self as runtime, MemoryId, Trap, WaitResult};
use mimeo_sys::ForkSafeMutex;

use super::memory::OUT_OF_BOUNDS;
use super::store::Core;
use super::{AsContext, AsContextMut, Engine, Extern, Instance, Memory, MemoryAccessError, MemoryType};

/// A linear memory that any store of its engine can import, on any thread. It is cheap to clone, and never moves.
///
/// ```
/// # use mimeo::*;
/// let engine = Engine::default();
/// let text = r#"(import "" "" (memory 1 1 shared))
///     (start 0) (func (drop (i32.atomic.rmw.add (i32.const 0) (i32.const 1))))"#;
/// let (module, memory) = (Module::new(&engine, text)?, SharedMemory::new(&engine, MemoryType::shared(1, 1))?);
/// std::thread::scope(|threads| {
///     for _ in 0..4 {
///         threads.spawn(|| Instance::new(Store::new(&engine, ()), &module, &[memory.clone().into()]));
///     }
/// });
/// let mut count = [0];
/// memory.read(0, &mut count)?;
/// assert_eq!(count, [4]);
/// # Result::<()>::Ok(())
/// ```
#[derive(Clone)]
pub struct SharedMemory {
    memory: Arc<runtime::SharedMemory>,
    engine: Engine,
}

fn check_sharing(engine: &Engine, ty: MemoryType) -> Result<()> {
    ensure!(ty.is_shared(), "only a memory that is declared `shared` can be shared between threads");
    ensure!(!engine.executor().settings.deterministic, "threads cannot share a memory in deterministic mode");
    Ok(())
}

impl SharedMemory {
    /// Makes a memory full of zeros. No limiter is asked, as it belongs to no store.
    ///
    /// # Errors
    /// If the type is not valid or not `shared`, the engine is [deterministic](crate::Config::deterministic), or the
    /// system has no room.
    pub fn new(engine: &Engine, ty: MemoryType) -> Result<Self> {
        ty.check()?;
        check_sharing(engine, MemoryType(ty.0))?;
        Ok(Self { memory: runtime::SharedMemory::new(ty.0, &engine.executor().settings)?, engine: engine.clone() })
    }

    /// The type that it was made with.
    pub fn ty(&self) -> MemoryType {
        MemoryType(self.memory.ty)
    }

    /// Its size in pages.
    pub fn size(&self) -> u64 {
        self.memory.view().len >> self.page_size_log2()
    }

    /// The bytes in a page.
    pub fn page_size(&self) -> u64 {
        self.memory.ty.page_size()
    }

    /// The binary logarithm of that.
    pub fn page_size_log2(&self) -> u8 {
        self.memory.ty.page_size_log2
    }

    /// Its size in bytes.
    pub fn data_size(&self) -> usize {
        self.data().len()
    }

    /// The bytes that it has now. Other threads may change them at any time.
    pub fn data(&self) -> &[UnsafeCell<u8>] {
        self.memory.cells()
    }

    /// Fills `buffer` with the bytes at `offset`. The copy is not atomic.
    pub fn read(&self, offset: usize, buffer: &mut [u8]) -> Result<(), MemoryAccessError> {
        self.memory.window().range(offset as u64, buffer.len() as u64).map(|it| it.read(buffer)).or(Err(OUT_OF_BOUNDS))
    }

    /// Copies `buffer` to `offset`: all of it, or none. The copy is not atomic.
    pub fn write(&self, offset: usize, buffer: &[u8]) -> Result<(), MemoryAccessError> {
        self.memory.window().range(offset as u64, buffer.len() as u64).map(|it| it.write(buffer)).or(Err(OUT_OF_BOUNDS))
    }

    /// Adds `delta` pages, and gives the size that it had.
    ///
    /// # Errors
    /// If that would pass its maximum, or the system has no room.
    pub fn grow(&self, delta: u64) -> Result<u64> {
        self.memory.grow(delta).with_context(|| format!("failed to grow memory by {delta} pages"))
    }

    /// Does what `memory.atomic.notify` does: wakes up to `count` waiters, and says how many.
    pub fn atomic_notify(&self, address: u64, count: u32) -> Result<u32, Trap> {
        self.memory.notify(address, count)
    }

    /// Does what `memory.atomic.wait32` does: blocks, if the memory holds `expected`, until it is notified.
    pub fn atomic_wait32(&self, address: u64, expected: u32, timeout: Option<Duration>) -> Result<WaitResult, Trap> {
        self.memory.wait(address, 4, expected.into(), timeout)
    }

    /// The same for `memory.atomic.wait64`.
    pub fn atomic_wait64(&self, address: u64, expected: u64, timeout: Option<Duration>) -> Result<WaitResult, Trap> {
        self.memory.wait(address, 8, expected, timeout)
    }

    pub(super) fn add_to(&self, core: &mut Core) -> Result<MemoryId> {
        ensure!(
            Engine::same(&self.engine, core.engine()),
            "the shared memory and the store belong to different engines"
        );
        Ok(core.add_shared_memory(&self.memory))
    }
}

impl fmt::Debug for SharedMemory {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("SharedMemory").field("ty", &self.ty()).finish_non_exhaustive()
    }
}

impl Memory {
    /// Lets other threads use a memory that is declared `shared`. From then on [`Memory::data`] and its kin panic.
    ///
    /// # Errors
    /// If it is not declared so, or the engine is [deterministic](crate::Config::deterministic).
    pub fn share(&self, mut store: impl AsContextMut) -> Result<SharedMemory> {
        let core = store.as_context_mut().core();
        let id = core.open(self.0)?;
        check_sharing(core.engine(), MemoryType(core.memories[id].ty))?;
        Ok(SharedMemory { memory: core.share_memory(id), engine: core.engine().clone() })
    }

    /// The [`SharedMemory`] that this is, if other threads can use it already.
    pub fn as_shared(&self, store: impl AsContext) -> Option<SharedMemory> {
        let core = store.as_context().core();
        Some(SharedMemory {
            memory: core.memories[core.expect(self.0)].shared()?.clone(),
            engine: core.engine().clone(),
        })
    }
}

impl Instance {
    /// The export with this name, if it is a memory that can be [shared](Memory::share), as it then is.
    pub fn get_shared_memory(&self, mut store: impl AsContextMut, name: &str) -> Option<SharedMemory> {
        self.get_memory(&mut store, name)?.share(store).ok()
    }
}

/// Stands for a [`SharedMemory`] in an [`Extern`], which is `Copy` and so cannot own it.
///
/// The engine keeps the memory until the extern is first imported or defined. After that it is good for as long as
/// anything else keeps the memory.
#[derive(Clone, Copy, Debug)]
pub struct SharedMemoryId(u64);

/// An engine's shared memories that have been made into externs.
#[derive(Default)]
pub(super) struct SharedMemories(ForkSafeMutex<HashMap<u64, Named>>);

#[derive(Default)]
struct Named {
    memory: Weak<runtime::SharedMemory>,
    /// One for each extern that has not been used yet.
    kept: Vec<Arc<runtime::SharedMemory>>,
}

impl From<SharedMemory> for Extern {
    fn from(SharedMemory { memory, engine }: SharedMemory) -> Self {
        let (id, mut all) = (memory.id, engine.shared_memories().0.lock());
        if all.len() == all.capacity() {
            all.retain(|_, named| named.memory.strong_count() > 0);
        }
        let named = all.entry(id).or_default();
        named.memory = Arc::downgrade(&memory);
        named.kept.push(memory);
        Self::SharedMemory(SharedMemoryId(id))
    }
}

impl SharedMemoryId {
    /// The memory, which the caller keeps from now on.
    pub(super) fn take(self, engine: &Engine) -> Result<SharedMemory> {
        self.find(engine, |named| named.kept.pop().or_else(|| named.memory.upgrade()))
    }

    pub(super) fn current_type(self, engine: &Engine) -> Result<MemoryType> {
        let memory = self.find(engine, |named| named.memory.upgrade())?;
        let mut ty = memory.ty();
        ty.0.limits.minimum = memory.size();
        Ok(ty)
    }

    fn find(self, engine: &Engine, get: fn(&mut Named) -> Option<Arc<runtime::SharedMemory>>) -> Result<SharedMemory> {
        let memory = engine.shared_memories().0.lock().get_mut(&self.0).and_then(get);
        let memory = memory.context("the shared memory belongs to another engine, or has been dropped")?;
        Ok(SharedMemory { memory, engine: engine.clone() })
    }
}

//! A memory that several stores use at once, each on its own thread.
//!
//! It never moves. Generated code reads its length from the instance's context, as for any memory, so growth writes the
//! new length into the contexts of every store.
#![allow(unsafe_code)]

use std::cell::UnsafeCell;
use std::io;
use std::ptr::NonNull;
use std::sync::Arc;
use std::sync::atomic::Ordering::{Relaxed, SeqCst};
use std::sync::atomic::{AtomicU64, AtomicUsize};

use mimeo_module::settings::Settings;
use mimeo_module::{MemoryIndex, MemoryType};
use mimeo_sys::ForkSafeMutex;
use slab::Slab;

use super::context::{ContextLayout, View};
use super::memory::{Memory, maximum_bytes};
use super::memory_template::MemoryTemplate;
use super::pages::Pages;
use super::wait::Waiters;
use super::{InstanceId, MemoryId, Store, Window};

pub struct SharedMemory {
    pub ty: MemoryType,
    /// Tells memories apart, even after one has been dropped.
    pub id: u64,
    base: *mut u8,
    /// Written last when the memory grows, so whoever reads it finds every context up to date.
    len: AtomicUsize,
    pub(super) is_guarded: bool,
    growth: ForkSafeMutex<Growth>,
    pub(super) waiters: Waiters,
    /// Keeps the image that the pages may map.
    _template: Option<Arc<MemoryTemplate>>,
}

struct Growth {
    pages: Pages,
    /// Where contexts keep the length.
    lengths: Slab<NonNull<AtomicU64>>,
}

// SAFETY: The contents are reached only through windows and cells, and each length is written atomically under the lock.
unsafe impl Send for SharedMemory {}
// SAFETY: As above.
unsafe impl Sync for SharedMemory {}

impl SharedMemory {
    /// A memory that no store has yet.
    pub fn new(ty: MemoryType, settings: &Settings) -> anyhow::Result<Arc<Self>> {
        Ok(Memory::new(ty, None, settings)?.share().clone())
    }

    /// Takes over pages of which `len` bytes are in use. Unless they are guarded they may move one last time.
    pub(super) fn adopt(ty: MemoryType, mut pages: Pages, len: usize, template: Option<Arc<MemoryTemplate>>) -> Self {
        static MADE: AtomicU64 = AtomicU64::new(0);
        let is_guarded = pages.context_room.is_some();
        if !is_guarded {
            pages.make_final_room(maximum_bytes(ty));
        }
        let (id, base, waiters) = (MADE.fetch_add(1, Relaxed), pages.base(), Waiters::default());
        let growth = ForkSafeMutex::new(Growth { pages, lengths: Slab::new() });
        Self { ty, id, base, len: len.into(), is_guarded, growth, waiters, _template: template }
    }

    #[inline]
    pub fn view(&self) -> View {
        View { base: self.base, len: self.len.load(SeqCst) as u64 }
    }

    #[inline]
    pub fn window(&self) -> Window<'_> {
        // SAFETY: The memory never shrinks or moves, and hands out no slice of bytes.
        unsafe { Window::new(self.base, self.len.load(SeqCst)) }
    }

    pub fn cells(&self) -> &[UnsafeCell<u8>] {
        // SAFETY: As in `window`.
        unsafe { std::slice::from_raw_parts(self.base.cast(), self.len.load(SeqCst)) }
    }

    /// Adds pages, and gives the size that it had.
    pub fn grow(&self, delta: u64) -> io::Result<u64> {
        self.extend(&self.growth.lock(), delta)
    }

    /// Adds pages if it still has `len` bytes, and says whether it had.
    pub(super) fn grow_from(&self, len: usize, delta: u64) -> io::Result<bool> {
        let growth = self.growth.lock();
        if self.len.load(SeqCst) == len { self.extend(&growth, delta).map(|_| true) } else { Ok(false) }
    }

    fn extend(&self, growth: &Growth, delta: u64) -> io::Result<u64> {
        let len = self.len.load(SeqCst);
        let wanted =
            (len as u64).checked_add(self.ty.bytes_in(delta)).filter(|&wanted| wanted <= maximum_bytes(self.ty));
        let wanted =
            wanted.and_then(|wanted| usize::try_from(wanted).ok()).ok_or_else(super::memory::beyond_maximum)?;
        growth.pages.extend_in_use(len..wanted)?;
        for (_, length) in &growth.lengths {
            // SAFETY: A subscription withdraws its place before the context goes.
            unsafe { length.as_ref() }.store(wanted as u64, SeqCst);
        }
        self.len.store(wanted, SeqCst);
        Ok(len as u64 >> self.ty.page_size_log2)
    }
}

/// Keeps one context's copy of a shared memory's length up to date. It must be dropped before that context.
pub(super) struct Subscription {
    memory: Arc<SharedMemory>,
    key: usize,
}

impl Drop for Subscription {
    fn drop(&mut self) {
        self.memory.growth.lock().lengths.remove(self.key);
    }
}

impl Store {
    /// Lets other stores use a memory that is declared `shared`. From now on it gives no slice of its bytes.
    pub fn share_memory(&mut self, id: MemoryId) -> Arc<SharedMemory> {
        let was_shared = self.memories[id].shared().is_some();
        let shared = self.memories[id].share().clone();
        if !was_shared {
            self.memories[id].users.clone().into_iter().for_each(|(instance, index)| self.subscribe(instance, index));
        }
        shared
    }

    /// The store's id for a shared memory, which it keeps from now on.
    pub fn add_shared_memory(&mut self, shared: &Arc<SharedMemory>) -> MemoryId {
        let known = self.memories.iter().find(|(_, memory)| memory.shared().is_some_and(|it| Arc::ptr_eq(it, shared)));
        known.map(|(id, _)| id).unwrap_or_else(|| self.memories.push(Memory::around(shared.clone())))
    }

    /// Has an instance's view of one of its memories follow that memory's growth, if other stores can grow it.
    pub(super) fn subscribe(&mut self, instance: InstanceId, index: MemoryIndex) {
        let instance = &mut self.instances[instance];
        let Some(memory) = self.memories[instance.memories[index]].shared() else { return };
        let (offsets, mut growth) = (ContextLayout::memory(index), memory.growth.lock());
        instance.context.write(offsets.base, memory.view());
        let key = growth.lengths.insert(instance.context.address(offsets.len));
        self.subscriptions.push(Subscription { memory: memory.clone(), key });
    }
}

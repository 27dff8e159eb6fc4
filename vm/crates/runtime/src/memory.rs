//! Linear memories.
#![allow(unsafe_code)]

use std::io;
use std::sync::Arc;

use anyhow::{Context, anyhow, ensure};
use mimeo_module::settings::Settings;
use mimeo_module::{Limits, MemoryIndex, MemoryType, Module};
use mimeo_templates::Arch;

use super::context::{ContextLayout, View, VmStoreContext};
use super::limits::saturate;
use super::memory_template::MemoryTemplate;
use super::pages::{LowAddress, Pages, Placement};
use super::{InstanceId, MemoryId, SharedMemory, Store, Window};

/// How generated code keeps accesses to 32-bit memories in bounds. Those to 64-bit memories, and to
/// memories with pages of one byte, are always checked.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum BoundsMode {
    /// Every 32-bit memory reserves its whole range and never moves, so a stray access faults.
    Guarded,
    /// Every access is compared with the length, and any call may move a memory.
    Checked,
    /// As [`Self::Guarded`], and memory 0 starts at this address, which code may therefore take as a constant.
    Low(LowAddress),
}

impl BoundsMode {
    /// The mode that a module's first instance is likely to get on `arch`, if a low memory would start at `low`.
    pub fn expected(settings: &Settings, module: &Module, arch: Arch, low: LowAddress) -> Self {
        match Placement::new(settings, arch, low) {
            _ if !settings.guard_memories => Self::Checked,
            Placement::LowIfFree(address) if module.defines_guardable_memory_first() => Self::Low(address),
            _ => Self::Guarded,
        }
    }

    /// The mode for an instance of `module` with these memories. Only its own memory counts as low, so that a module
    /// has at most three modes.
    pub(super) fn of<'a>(module: &Module, mut memories: impl Iterator<Item = &'a Memory> + Clone) -> Self {
        if memories.clone().any(|memory| memory.ty.can_be_guarded() && !memory.is_guarded()) {
            Self::Checked
        } else {
            memories
                .next()
                .filter(|_| module.imported.memories == 0)
                .and_then(Memory::low_address)
                .map_or(Self::Guarded, Self::Low)
        }
    }

    #[inline]
    pub fn is_guarded(self) -> bool {
        self != Self::Checked
    }
}

pub struct Memory {
    pub ty: MemoryType,
    backing: Backing,
    /// The bytes that only this store can reach: all of them, or none once the memory is shared.
    private: View,
    /// Takes the pages back for another instance.
    template: Option<Arc<MemoryTemplate>>,
    /// What it had at first, which is more than its type says if it comes from a snapshot.
    first_len: usize,
    /// The contexts that hold a copy of the view.
    pub(super) users: Vec<(InstanceId, MemoryIndex)>,
}

/// A memory that is declared `shared` stays its store's own until something asks to share it.
enum Backing {
    Own(Pages),
    Shared(Arc<SharedMemory>),
    /// Only while the pages change hands.
    Taken,
}

const NO_BYTES: View = View { base: std::ptr::dangling_mut(), len: 0 };

// SAFETY: The view points into the pages, which the memory owns.
unsafe impl Send for Memory {}
// SAFETY: Its own pages change only through `&mut self`, or through guest code while the store is borrowed mutably.
unsafe impl Sync for Memory {}

impl Memory {
    /// With a template it is one of that module's, and as memory 0 it has room for the instance's context.
    pub(super) fn new(
        ty: MemoryType,
        template: Option<(&Arc<MemoryTemplate>, &Module)>,
        settings: &Settings,
    ) -> anyhow::Result<Self> {
        let (size, huge_pages) = (ty.limits.minimum, settings.huge_page_policy());
        let len = saturate(ty.bytes_in(size));
        let guarded = (ty.can_be_guarded() && settings.guard_memories).then(|| match template {
            Some((template, module)) => template.pages(module, len, settings),
            None => Pages::guarded(0, Placement::Anywhere, huge_pages)
                .and_then(|mut pages| pages.grow_to(len).ok().map(|()| pages)),
        });
        let (pages, template) = match guarded.flatten() {
            Some(pages) => (pages, template.map(|(template, _)| template.clone())),
            None => {
                let pages = Pages::movable(len, huge_pages);
                (pages.with_context(|| format!("cannot allocate a memory of {size} pages"))?, None)
            }
        };
        let private = View { base: pages.base(), len: len as u64 };
        Ok(Self { ty, backing: Backing::Own(pages), private, template, first_len: len, users: Vec::new() })
    }

    pub(super) fn around(shared: Arc<SharedMemory>) -> Self {
        Self {
            ty: shared.ty,
            backing: Backing::Shared(shared),
            private: NO_BYTES,
            template: None,
            first_len: 0,
            users: Vec::new(),
        }
    }

    /// The memory may move, so its users need the new view.
    pub(super) fn share(&mut self) -> &Arc<SharedMemory> {
        assert!(self.ty.shared);
        self.backing = match std::mem::replace(&mut self.backing, Backing::Taken) {
            Backing::Own(pages) => {
                let len = std::mem::replace(&mut self.private, NO_BYTES).len as usize;
                Backing::Shared(Arc::new(SharedMemory::adopt(self.ty, pages, len, self.template.take())))
            }
            shared => shared,
        };
        self.shared().expect("it has just been shared")
    }

    #[inline]
    pub fn shared(&self) -> Option<&Arc<SharedMemory>> {
        if let Backing::Shared(shared) = &self.backing { Some(shared) } else { None }
    }

    /// All its bytes, or none if it is [shared](Self::shared).
    #[inline]
    pub fn private_bytes(&self) -> &[u8] {
        // SAFETY: The view lies in the accessible part of the pages, and no other store has them.
        unsafe { std::slice::from_raw_parts(self.private.base, self.private.len as usize) }
    }

    #[inline]
    pub fn private_bytes_mut(&mut self) -> &mut [u8] {
        // SAFETY: As in `private_bytes`.
        unsafe { std::slice::from_raw_parts_mut(self.private.base, self.private.len as usize) }
    }

    /// All its bytes.
    #[inline]
    pub fn window(&mut self) -> Window<'_> {
        let View { base, len } = self.view();
        // SAFETY: The view lies in the accessible part of the pages, and no slice of them outlives a borrow of `self`.
        unsafe { Window::new(base, len as usize) }
    }

    /// The size in bytes.
    #[inline]
    pub fn byte_size(&self) -> usize {
        self.view().len as usize
    }

    /// The size in pages.
    #[inline]
    pub fn size(&self) -> u64 {
        self.view().len >> self.ty.page_size_log2
    }

    #[inline]
    pub fn current_type(&self) -> MemoryType {
        MemoryType { limits: Limits { minimum: self.size(), ..self.ty.limits }, ..self.ty }
    }

    #[inline]
    pub fn view(&self) -> View {
        self.shared().map_or(self.private, |shared| shared.view())
    }

    fn own_pages(&self) -> Option<&Pages> {
        if let Backing::Own(pages) = &self.backing { Some(pages) } else { None }
    }

    pub fn is_guarded(&self) -> bool {
        self.own_pages().is_some_and(|pages| pages.context_room.is_some())
            || self.shared().is_some_and(|it| it.is_guarded)
    }

    fn low_address(&self) -> Option<LowAddress> {
        let wanted = self.template.as_ref()?.low_address;
        (self.is_guarded() && self.private.base.addr() == wanted.get() as usize).then_some(wanted)
    }

    pub(super) fn context_room(&self) -> usize {
        self.own_pages().and_then(|pages| pages.context_room).unwrap_or(0)
    }

    pub(super) fn has_image(&self) -> bool {
        self.own_pages().is_some_and(|pages| pages.has_image)
    }

    /// Adds pages to its `len` bytes. Gives `false` and adds none if another thread has changed that length.
    fn grow(&mut self, len: usize, delta: u64, context: &VmStoreContext) -> io::Result<bool> {
        let (size, maximum) = (self.size(), maximum_bytes(self.ty));
        let pages = match &mut self.backing {
            Backing::Own(pages) => pages,
            Backing::Shared(shared) => return shared.grow_from(len, delta),
            Backing::Taken => unreachable!("a live memory has pages"),
        };
        let len = self.ty.bytes_in(size.saturating_add(delta));
        if len > maximum.min(isize::MAX as u64) {
            return Err(beyond_maximum());
        }
        match pages.context_room {
            Some(_) => pages.grow_to(len as usize),
            None => pages.make_room(len as usize, maximum, || context.check_interrupt().map_err(io::Error::other)),
        }?;
        self.private = View { base: pages.base(), len };
        Ok(true)
    }
}

impl Drop for Memory {
    fn drop(&mut self) {
        if let (Some(template), Backing::Own(pages)) =
            (&self.template, std::mem::replace(&mut self.backing, Backing::Taken))
        {
            template.recycle(pages, self.first_len);
        }
    }
}

pub(super) fn maximum_bytes(ty: MemoryType) -> u64 {
    ty.bytes_in(ty.limits.maximum.unwrap_or(ty.most_pages()))
}

pub(super) fn beyond_maximum() -> io::Error {
    io::Error::other("the memory's maximum size would be exceeded")
}

fn declared_maximum(ty: MemoryType) -> Option<usize> {
    ty.limits.maximum.map(|pages| saturate(ty.bytes_in(pages)))
}

impl Store {
    /// Adds a memory for the host.
    pub fn new_memory(&mut self, ty: MemoryType) -> anyhow::Result<MemoryId> {
        self.create_memory(ty, None)
    }

    /// Adds a memory, if the limiter agrees.
    pub(super) fn create_memory(
        &mut self,
        ty: MemoryType,
        template: Option<(&Arc<MemoryTemplate>, &Module)>,
    ) -> anyhow::Result<MemoryId> {
        let (size, len) = (ty.limits.minimum, saturate(ty.bytes_in(ty.limits.minimum)));
        ensure!(len as u64 <= maximum_bytes(ty), "a memory of {size} pages is larger than its maximum");
        let limit = self.settings.max_memory;
        ensure!(
            len as u64 <= limit,
            super::LimitExceeded(format!("a memory of {size} pages exceeds the engine's limit of {limit} bytes"))
        );
        if let Some(allowed) = self.ask_limiter(|limiter| limiter.memory_growing(0, len, declared_maximum(ty))) {
            ensure!(
                allowed?,
                super::LimitExceeded(format!("memory minimum size of {size} pages exceeds memory limits"))
            );
        }
        Ok(self.memories.push(Memory::new(ty, template, &self.settings)?))
    }

    /// `memory.grow`: gives the old size in pages, or nothing if the memory may not or cannot grow.
    pub fn grow_memory(&mut self, id: MemoryId, delta: u64) -> anyhow::Result<Option<u64>> {
        let ty = self.memories[id].ty;
        if delta == 0 {
            return Ok(Some(self.memories[id].size()));
        }
        // The limits have allowed one size, so they are asked again if another thread grows the memory first.
        let size = loop {
            let len = self.memories[id].byte_size();
            let size = len as u64 >> ty.page_size_log2;
            let wanted = ty.bytes_in(size.saturating_add(delta));
            if !self
                .ask_limiter(|limiter| limiter.memory_growing(len, saturate(wanted), declared_maximum(ty)))
                .unwrap_or(Ok(true))?
            {
                return Ok(None);
            }
            let grown = match wanted <= self.settings.max_memory {
                true => self.memories[id].grow(len, delta, &self.context),
                false => Err(io::Error::other("the engine's limit on memories would be exceeded")),
            };
            match grown {
                Ok(true) => break size,
                Ok(false) => self.context.check_interrupt()?,
                Err(error) => {
                    self.context.check_interrupt()?;
                    let told = self.ask_limiter(|limiter| limiter.memory_grow_failed(anyhow!(error)));
                    return told.unwrap_or(Ok(())).map(|()| None);
                }
            }
        };
        // A shared memory has told its users already.
        let memory = &self.memories[id];
        for &(instance, index) in memory.users.iter().filter(|_| memory.shared().is_none()) {
            self.instances[instance].context.write(ContextLayout::memory(index).base, memory.private);
        }
        Ok(Some(size))
    }
}

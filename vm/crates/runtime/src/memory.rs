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
use super::{InstanceId, MemoryId, Store, Trap};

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
    /// Absent only while the memory is being dropped.
    pages: Option<Pages>,
    view: View,
    /// Takes the pages back for another instance.
    template: Option<Arc<MemoryTemplate>>,
    /// The contexts that hold a copy of the view.
    pub(super) users: Vec<(InstanceId, MemoryIndex)>,
}

// SAFETY: The view points into the pages, which the memory owns.
unsafe impl Send for Memory {}
// SAFETY: The contents change only through `&mut self`, or through guest code while the store is borrowed mutably.
unsafe impl Sync for Memory {}

impl Memory {
    #[inline]
    pub fn bytes(&self) -> &[u8] {
        // SAFETY: The view lies in the accessible part of the pages.
        unsafe { std::slice::from_raw_parts(self.view.base, self.view.len as usize) }
    }

    #[inline]
    pub fn bytes_mut(&mut self) -> &mut [u8] {
        // SAFETY: As in `bytes`.
        unsafe { std::slice::from_raw_parts_mut(self.view.base, self.view.len as usize) }
    }

    /// The `len` bytes at `start`.
    #[inline]
    pub fn range_mut(&mut self, start: u64, len: u64) -> Result<&mut [u8], Trap> {
        let range = super::bulk::checked_range(start, len, self.bytes().len(), Trap::MemoryOutOfBounds)?;
        Ok(&mut self.bytes_mut()[range])
    }

    /// The size in pages.
    #[inline]
    pub fn size(&self) -> u64 {
        self.view.len >> self.ty.page_size_log2
    }

    #[inline]
    pub fn current_type(&self) -> MemoryType {
        MemoryType { limits: Limits { minimum: self.size(), ..self.ty.limits }, ..self.ty }
    }

    #[inline]
    pub fn view(&self) -> View {
        self.view
    }

    fn is_guarded(&self) -> bool {
        self.pages.as_ref().is_some_and(|pages| pages.context_room.is_some())
    }

    fn low_address(&self) -> Option<LowAddress> {
        let wanted = self.template.as_ref()?.low_address;
        (self.is_guarded() && self.view.base.addr() == wanted.get() as usize).then_some(wanted)
    }

    pub(super) fn context_room(&self) -> usize {
        self.pages.as_ref().and_then(|pages| pages.context_room).unwrap_or(0)
    }

    pub(super) fn has_image(&self) -> bool {
        self.pages.as_ref().is_some_and(|pages| pages.has_image)
    }

    fn grow_to(&mut self, len: usize, context: &VmStoreContext) -> io::Result<()> {
        let pages = self.pages.as_mut().expect("a live memory has pages");
        let outcome = match pages.context_room {
            Some(_) => pages.grow_to(len),
            None => {
                pages.make_room(len, maximum_bytes(self.ty), || context.check_interrupt().map_err(io::Error::other))
            }
        };
        outcome.map(|()| self.view = View { base: pages.base(), len: len as u64 })
    }
}

impl Drop for Memory {
    fn drop(&mut self) {
        if let (Some(template), Some(pages)) = (&self.template, self.pages.take()) {
            template.recycle(pages, self.ty.bytes_in(self.ty.limits.minimum) as usize);
        }
    }
}

fn maximum_bytes(ty: MemoryType) -> u64 {
    ty.bytes_in(ty.limits.maximum.unwrap_or(ty.most_pages()))
}

fn declared_maximum(ty: MemoryType) -> Option<usize> {
    ty.limits.maximum.map(|pages| saturate(ty.bytes_in(pages)))
}

impl Store {
    /// Adds a memory for the host.
    pub fn new_memory(&mut self, ty: MemoryType) -> anyhow::Result<MemoryId> {
        self.create_memory(ty, None)
    }

    /// Adds a memory. With a template it is that module's memory 0, and has room for the instance's context.
    pub(super) fn create_memory(
        &mut self,
        ty: MemoryType,
        template: Option<(&Arc<MemoryTemplate>, &Module)>,
    ) -> anyhow::Result<MemoryId> {
        let (size, len) = (ty.limits.minimum, saturate(ty.bytes_in(ty.limits.minimum)));
        ensure!(len as u64 <= maximum_bytes(ty), "a memory of {size} pages is larger than its maximum");
        if let Some(allowed) = self.ask_limiter(|limiter| limiter.memory_growing(0, len, declared_maximum(ty))) {
            ensure!(
                allowed?,
                super::LimitExceeded(format!("memory minimum size of {size} pages exceeds memory limits"))
            );
        }
        let huge_pages = self.settings.huge_page_policy();
        let guarded = (ty.can_be_guarded() && self.settings.guard_memories).then(|| match template {
            Some((template, module)) => template.pages(module, len, &self.settings),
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
        let view = View { base: pages.base(), len: len as u64 };
        Ok(self.memories.push(Memory { ty, pages: Some(pages), view, template, users: Vec::new() }))
    }

    /// `memory.grow`: gives the old size in pages, or nothing if the memory may not or cannot grow.
    pub fn grow_memory(&mut self, id: MemoryId, delta: u64) -> anyhow::Result<Option<u64>> {
        let (ty, size, len) = (self.memories[id].ty, self.memories[id].size(), self.memories[id].bytes().len());
        if delta == 0 {
            return Ok(Some(size));
        }
        let wanted = ty.bytes_in(size.saturating_add(delta));
        if !self
            .ask_limiter(|limiter| limiter.memory_growing(len, saturate(wanted), declared_maximum(ty)))
            .unwrap_or(Ok(true))?
        {
            return Ok(None);
        }
        let outcome = match wanted <= maximum_bytes(ty) && wanted <= isize::MAX as u64 {
            true => self.memories[id].grow_to(wanted as usize, &self.context),
            false => Err(io::Error::other("the memory's maximum size would be exceeded")),
        };
        if let Err(error) = outcome {
            self.context.check_interrupt()?;
            return self
                .ask_limiter(|limiter| limiter.memory_grow_failed(anyhow!(error)))
                .unwrap_or(Ok(()))
                .map(|()| None);
        }
        let memory = &self.memories[id];
        for &(instance, index) in &memory.users {
            self.instances[instance].context.write(ContextLayout::memory(index).base, memory.view);
        }
        Ok(Some(size))
    }
}

//! Makes a memory cheaply for the second and later instances of a module, or of a snapshot.
//!
//! The first instance copies the module's data, unless a file holds its image. Later ones map it copy-on-write, or take over the pages of an
//! instance that has been dropped.
#![allow(unsafe_code)]

use std::ops::Range;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Mutex, OnceLock};

use bytes::Bytes;
use mimeo_module::settings::Settings;
use mimeo_module::{ConstExpr, MemoryIndex, Module, PAGE_SIZE};
use mimeo_sys::{Image, Need};
use mimeo_templates::Arch;

use super::context::ContextLayout;
use super::memory::BoundsMode;
use super::pages::{LowAddress, Pages, Placement};

/// How many reservations a module keeps for instances to come.
const SPARE_RESERVATIONS: usize = 8;
/// Less data than this is copied faster than it is mapped.
const SMALLEST_IMAGE: usize = 16 << 10;

pub(super) struct MemoryTemplate {
    pub low_address: LowAddress,
    used: AtomicBool,
    /// The initial data with its offset, where it can be mapped.
    image: OnceLock<Option<(Image, usize)>>,
    spare: Mutex<Vec<Pages>>,
    /// Which of its module's memories it makes.
    index: MemoryIndex,
    /// What a snapshot has in place of the module's data, by address and in order.
    saved: Option<Vec<(usize, Bytes)>>,
}

impl MemoryTemplate {
    pub fn new(low_address: LowAddress, stored: Option<(Image, usize)>) -> Self {
        let (used, image) = (stored.is_some().into(), stored.map_or_else(OnceLock::new, |image| Some(image).into()));
        Self { low_address, used, image, spare: Mutex::default(), index: MemoryIndex(0), saved: None }
    }

    pub fn saved(low_address: LowAddress, index: MemoryIndex, pieces: Vec<(usize, Bytes)>) -> Self {
        Self { index, saved: Some(pieces), ..Self::new(low_address, None) }
    }

    pub fn saved_pieces(&self) -> &[(usize, Bytes)] {
        self.saved.as_deref().unwrap_or_default()
    }

    /// Guarded pages of `len` bytes with room for a context, unless address space is short.
    pub fn pages(&self, module: &Module, len: usize, settings: &Settings) -> Option<Pages> {
        let spare = self.spare.lock().ok().and_then(|mut spare| spare.pop());
        let mut pages = spare.or_else(|| {
            if self.index != MemoryIndex(0) {
                return Pages::guarded(0, Placement::Anywhere, settings.huge_page_policy());
            }
            let context_size = ContextLayout::new(module, BoundsMode::Guarded).size();
            let placement = Placement::new(settings, Arch::HOST, self.low_address);
            Pages::guarded(context_size, placement, settings.huge_page_policy())
        })?;
        pages.keep_resident = settings.keep_resident;
        pages.grow_to(len).ok()?;
        if !pages.has_image
            && self.used.swap(true, Relaxed)
            && Need::Optional.is_affordable()
            && let Some((image, offset)) = self.image.get_or_init(|| self.build_image(module))
        {
            // SAFETY: A memory keeps the template that has made it, and so the image.
            unsafe { pages.map_image(image, *offset) }.ok()?;
        }
        Some(pages)
    }

    /// Keeps pages for another instance, once they are as new and `len` bytes long.
    pub fn recycle(&self, mut pages: Pages, len: usize) {
        if Need::Optional.is_affordable()
            && pages.is_worth_reusing()
            && pages.reset(len, self.image.get().and_then(Option::as_ref)).is_ok()
            && let Ok(mut spare) = self.spare.lock()
            && spare.len() < SPARE_RESERVATIONS
        {
            spare.push(pages);
        }
    }

    fn build_image(&self, module: &Module) -> Option<(Image, usize)> {
        let data = match &self.saved {
            Some(pieces) => InitialData::around(pieces.iter().map(|(offset, bytes)| (*offset, &**bytes)).collect()),
            None => InitialData::of(module),
        };
        let data = data.filter(|data| data.size() >= SMALLEST_IMAGE)?;
        Some((Image::new(data.pages.len(), data.pieces.into_iter()).ok()?, data.pages.start))
    }
}

/// What memory 0 holds once a module has been instantiated.
pub struct InitialData<'a> {
    /// The part of the memory that is not all zeros, in whole pages of WebAssembly.
    pub pages: Range<usize>,
    /// To be written in order, each at its offset in that part.
    pub pieces: Vec<(usize, &'a [u8])>,
}

impl<'a> InitialData<'a> {
    /// Lays out the active data segments, if they all go to fixed places in memory 0 and nobody can see them arrive.
    pub fn of(module: &'a Module) -> Option<Self> {
        // Through an imported table, a function could outlive an instantiation that fails before the data is copied.
        if module.imported.tables > 0 || !module.defines_guardable_memory_first() {
            return None;
        }
        let (memory_len, mut pieces) = (module.memories[MemoryIndex(0)].limits.minimum * PAGE_SIZE, Vec::new());
        for segment in module.data.values() {
            match segment.target {
                None => {}
                Some((MemoryIndex(0), ConstExpr::Bits(offset)))
                    if offset + u64::from(segment.bytes.len) <= memory_len =>
                {
                    pieces.push((offset as usize, module.slice(segment.bytes).ok()?));
                }
                Some(_) => return None,
            }
        }
        Self::around(pieces)
    }

    fn around(mut pieces: Vec<(usize, &'a [u8])>) -> Option<Self> {
        let page = PAGE_SIZE as usize;
        let start = pieces.iter().map(|(offset, _)| offset / page * page).min()?;
        let end = pieces.iter().map(|(offset, bytes)| (offset + bytes.len()).next_multiple_of(page)).max()?;
        pieces.iter_mut().for_each(|(offset, _)| *offset -= start);
        Some(Self { pages: start..end, pieces })
    }

    /// The bytes of all pieces.
    pub fn size(&self) -> usize {
        self.pieces.iter().map(|(_, bytes)| bytes.len()).sum()
    }
}

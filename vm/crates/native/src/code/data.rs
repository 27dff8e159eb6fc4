//! The cells of a module's data, as Rust sees them. [`DataLayout`](mimeo_code::DataLayout) says where each lies.
#![allow(unsafe_code)]

use std::io;
use std::ops::Range;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicI32, AtomicU32, AtomicU64, AtomicUsize};

use mimeo_code::{CallProfile, HelperId, ModuleEnv, Stub};
use mimeo_module::{DefinedFuncIndex, ModuleOffset};
use mimeo_sys::CodeSpace;

use super::ModuleCode;
use crate::stubs::stubs;

/// The layout is that of the space, which is accessible up to the second call profile.
#[derive(Clone, Copy)]
pub(crate) struct Data<'a> {
    env: &'a ModuleEnv,
    space: &'a CodeSpace,
}

/// The accessible profiles of one function: one for each profiled call, then those that hold its counts.
#[derive(Clone, serde::Serialize, serde::Deserialize)]
pub(super) struct Profiles(Range<u32>);

/// The cells that take the room of one call profile.
pub(super) const CELLS_PER_PROFILE: usize = size_of::<CallProfile>() / size_of::<AtomicU32>();

impl ModuleCode {
    /// How often the [block](mimeo_code::coverage) that starts at `offset` has run, if this code counts those.
    pub fn block_count(&self, offset: ModuleOffset) -> Option<u64> {
        let body = self.module().bodies.get(self.module().function_at(offset))?;
        let is_counted = self.env.options.coverage && offset.0.wrapping_sub(body.start.0) < body.len;
        // SAFETY: Each byte of a body then has a cell.
        is_counted.then(|| unsafe { self.cells().at::<AtomicU64>(self.env.data.block_count(offset)) }.load(Relaxed))
    }

    #[inline]
    pub(crate) fn cells(&self) -> Data<'_> {
        Data { env: &self.env, space: &self.space }
    }
}

impl<'a> Data<'a> {
    /// The number of the profile that takes the updates of calls for which there is no room. Nothing reads it.
    const SPARE_PROFILE: u32 = 0;

    pub(super) fn initialize(env: &'a ModuleEnv, space: &'a CodeSpace) -> io::Result<()> {
        space.commit_data(env.data.profile(Self::SPARE_PROFILE + 1))?;
        for stub in Stub::all() {
            // SAFETY: The cell has just been made accessible.
            let cell: &AtomicUsize = unsafe { Self { env, space }.at(env.data.stub_cell(stub)) };
            cell.store(stubs().address(stub).0, Relaxed);
        }
        Ok(())
    }

    #[inline]
    pub fn slot(self, func: DefinedFuncIndex) -> &'a AtomicUsize {
        // SAFETY: Each function of the module has a slot.
        unsafe { self.at(self.env.data.slot(self.checked(func))) }
    }

    #[inline]
    pub fn type_tag(self, func: DefinedFuncIndex) -> &'a AtomicU32 {
        // SAFETY: Each function of the module has a tag.
        unsafe { self.at(self.env.data.type_tag(self.checked(func))) }
    }

    #[inline]
    pub fn counter(self, func: DefinedFuncIndex) -> &'a AtomicI32 {
        // SAFETY: Each function of the module has a counter.
        unsafe { self.at(self.env.data.counter(self.checked(func))) }
    }

    /// The cell of a helper, which this fills.
    pub fn helper_cell(self, helper: HelperId) -> &'a AtomicUsize {
        // SAFETY: Each opcode has a cell.
        let cell: &AtomicUsize = unsafe { self.at(self.env.data.helper_cell(helper)) };
        cell.store(helper.op().helper() as usize, Relaxed);
        cell
    }

    /// Takes `count` profiles after the `taken` ones, unless there is no room.
    pub(super) fn take_profiles(self, taken: &mut u32, count: usize) -> Option<Profiles> {
        let start = Self::SPARE_PROFILE + 1 + *taken;
        let end =
            start.checked_add(count.try_into().ok()?).filter(|&end| count > 0 && end <= self.env.data.most_profiles)?;
        self.space.commit_data(self.env.data.profile(end)).ok()?;
        *taken += end - start;
        Some(Profiles(start..end))
    }

    /// Makes the profiles accessible that an earlier process has taken.
    pub(super) fn retake_profiles(self, taken: u32) -> io::Result<()> {
        self.space.commit_data(self.env.data.profile(Self::SPARE_PROFILE + 1 + taken))
    }

    /// One of the profiles that this module's [`Self::take_profiles`] has given, or else the spare one.
    pub(super) fn profile(self, profiles: Option<&Profiles>, index: u32) -> &'a CallProfile {
        let number = profiles.and_then(|profiles| profiles.0.clone().nth(index as usize));
        // SAFETY: Those that have been taken are accessible, and so is the spare one.
        unsafe { self.at(self.env.data.profile(number.unwrap_or(Self::SPARE_PROFILE))) }
    }

    /// All the cells of profiles that this module's [`Self::take_profiles`] has given.
    pub(super) fn profile_cells(self, Profiles(numbers): &Profiles) -> &'a [AtomicU32] {
        let first = self.space.data().wrapping_add(self.env.data.profile(numbers.start));
        // SAFETY: They are accessible and adjacent, and a profile is made of nothing but such cells.
        unsafe { std::slice::from_raw_parts(first.cast(), numbers.len() * CELLS_PER_PROFILE) }
    }

    #[inline]
    fn checked(self, func: DefinedFuncIndex) -> DefinedFuncIndex {
        assert!(self.env.module.bodies.is_valid(func));
        func
    }

    /// # Safety
    /// The layout must have a `T`, which is made of atomics, at this position, and it must be accessible.
    #[inline]
    unsafe fn at<T: Sync>(self, position: usize) -> &'a T {
        // SAFETY: The caller's promise. The data is aligned, starts as zeros, and lives as long as the space.
        unsafe { &*self.space.data().add(position).cast() }
    }
}

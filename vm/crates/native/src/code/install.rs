//! Places an artifact in a module's code space. This is the one place where symbols get their addresses.
//!
//! A function is followed by the short pieces that its calls need, and that its compiler could not know of:
//! - A *thunk* for each callee whose slot is still empty. It names the callee and goes to the stub that compiles it, and
//!   the slot holds it until then. So no call has to name its callee, and none has to know what has been compiled.
//! - A *veneer* for each direct call whose callee has no optimized code within reach. It jumps through the slot.
#![allow(unsafe_code)]

use std::ptr;
use std::sync::atomic::Ordering::{Relaxed, Release};
use std::time::Instant;

use anyhow::{Context, Result};
use bytes::Bytes;
use mimeo_code::{Artifact, CodeKind, Relocation, Symbol};
use mimeo_module::DefinedFuncIndex;
use mimeo_templates::Code;
use once_cell::race::OnceBox;
use rustc_hash::FxHashMap;

use super::data::{CELLS_PER_PROFILE, Profiles};
use super::{CodeAddress, FunctionCode, ModuleCode};
use crate::thunks;

/// What each function has been given.
#[derive(Default)]
pub(super) struct Versions {
    /// The number, among the installed functions, of the code of this kind that calls have run.
    pub counting: FxHashMap<DefinedFuncIndex, usize>,
    pub profiling: FxHashMap<DefinedFuncIndex, usize>,
    pub optimized: FxHashMap<DefinedFuncIndex, CodeAddress>,
    /// The number of its resumption.
    resumptions: FxHashMap<DefinedFuncIndex, usize>,
    pub profiles_taken: u32,
    /// In order of address, where the code can be stored.
    pub thunks: Vec<(DefinedFuncIndex, CodeAddress)>,
}

impl ModuleCode {
    /// Relocates code and makes it executable. It becomes the function's best code unless that is as good already.
    ///
    /// # Safety
    /// One of Mimeo's compilers must have made the artifact, for this module's bytes and options.
    pub unsafe fn install(&self, artifact: Artifact) -> Result<CodeAddress> {
        let Artifact { func, kind, mut code, relocations, tables, .. } = artifact;
        debug_assert!(tables.traps.is_sorted_by_key(|site| site.at) && tables.calls.is_sorted_by_key(|site| site.at));
        let mut versions = self.versions.lock();
        let mut memory = self.space.code_memory();
        let (start, len) = (CodeAddress(memory.next_address()), code.len() as u32);
        let calls = tables.profiled_calls.len();
        let room = calls + tables.counted.len().div_ceil(CELLS_PER_PROFILE);
        let profiles = self.cells().take_profiles(&mut versions.profiles_taken, room);
        let veneers = Vec::new();
        let mut linker = Linker { code: self, versions: &versions, func, kind, start, profiles, calls, veneers };
        let thunks = linker.link(&mut code, &relocations)?;
        memory.append(&code).context("cannot install generated code")?;

        let (optimized_at, profiles) = ((!kind.is_baseline()).then(Instant::now), linker.profiles);
        let (tables, stored_tables) = (OnceBox::with_value(Box::new(tables)), Bytes::new());
        let function = FunctionCode { func, kind, start, len, tables, stored_tables, optimized_at, profiles };
        let is_best = self.add(&mut versions, function);
        if !thunks.is_empty() {
            thunks.iter().for_each(|&(callee, thunk)| self.cells().slot(callee).store(thunk.0, Release));
            order_for_generated_code();
        }
        if is_best {
            self.publish(func, start, order_for_generated_code);
        }
        if let Some(observer) = &self.observer {
            versions.thunks.extend(thunks);
            drop(memory);
            self.raise_watermark(&versions);
            drop(versions);
            observer();
        }
        Ok(start)
    }

    /// Makes a function known to the stack walk and to tools. Says whether calls should go to it from now on.
    pub(super) fn add(&self, versions: &mut Versions, function: FunctionCode) -> bool {
        let (func, kind, start, number) = (function.func, function.kind, function.start, self.installed.push(function));
        self.registration.add(self, self.installed.get(number));
        match kind {
            CodeKind::Counting if !self.is_compiled(func) => _ = versions.counting.insert(func, number),
            CodeKind::Profiling if !versions.profiling.contains_key(&func) => {
                versions.profiling.insert(func, number);
                return !versions.optimized.contains_key(&func);
            }
            CodeKind::Baseline if !versions.optimized.contains_key(&func) => {}
            CodeKind::Optimized => _ = versions.optimized.insert(func, start),
            CodeKind::Counting | CodeKind::Profiling | CodeKind::Baseline | CodeKind::LoopEntry(_) => return false,
            CodeKind::Resumption => {
                versions.resumptions.insert(func, number);
                return false;
            }
        }
        true
    }

    /// The code that takes up a function's suspended frames, if that has been installed.
    pub fn resumption(&self, func: DefinedFuncIndex) -> Option<&FunctionCode> {
        self.versions.lock().resumptions.get(&func).map(|&number| self.installed.get(number))
    }

    pub(super) fn publish(&self, func: DefinedFuncIndex, start: CodeAddress, barrier: fn()) {
        self.cells().slot(func).store(start.0, Release);
        if !self.is_compiled(func) {
            barrier();
            let tag = self.env.type_tag(self.module().func_type(self.module().func_index(func)));
            self.cells().type_tag(func).store(tag.0, Release);
        }
    }
}

/// Orders the stores before it and after it for generated code, whose plain loads AArch64 may reorder.
fn order_for_generated_code() {
    if cfg!(target_arch = "aarch64") {
        mimeo_sys::barrier_on_all_threads();
    }
}

struct Linker<'a> {
    code: &'a ModuleCode,
    versions: &'a Versions,
    func: DefinedFuncIndex,
    kind: CodeKind,
    start: CodeAddress,
    profiles: Option<Profiles>,
    /// How many of those belong to calls.
    calls: usize,
    /// In order of callee.
    veneers: Vec<(DefinedFuncIndex, CodeAddress)>,
}

impl Linker<'_> {
    /// Appends the thunks and the veneers, and fills in every field. Gives the thunks.
    fn link(
        &mut self,
        bytes: &mut Vec<u8>,
        relocations: &[Relocation],
    ) -> Result<Vec<(DefinedFuncIndex, CodeAddress)>> {
        let (mut empty_slots, mut far_callees) = (Vec::new(), Vec::new());
        for relocation in relocations {
            let callee = match relocation.symbol {
                Symbol::Slot(callee) => callee,
                Symbol::Code(callee) if self.direct_address(callee, bytes.len()).is_none() => {
                    *far_callees.push_mut(callee)
                }
                _ => continue,
            };
            let is_being_filled =
                callee == self.func && !matches!(self.kind, CodeKind::LoopEntry(_) | CodeKind::Resumption);
            if !is_being_filled && self.code.cells().slot(callee).load(Relaxed) == 0 {
                empty_slots.push(callee);
            }
        }

        bytes.resize(bytes.len().next_multiple_of(thunks::ALIGNMENT), 0);
        let (mut tail, mut in_tail, tail_start) = (Code::new(), Vec::new(), self.start.0 + bytes.len());
        let mut write = |mut callees: Vec<DefinedFuncIndex>, piece: thunks::Piece| {
            callees.sort_unstable();
            callees.dedup();
            let place = |callee| {
                let address = CodeAddress(tail_start + tail.offset() as usize);
                piece(&mut tail, &mut in_tail, callee);
                (callee, address)
            };
            callees.into_iter().map(place).collect()
        };
        let thunks = write(empty_slots, thunks::thunk);
        self.veneers = write(far_callees, thunks::veneer);
        in_tail.iter().try_for_each(|it| it.apply(tail.bytes_mut(), tail_start, self.address(it.symbol)))?;
        relocations.iter().try_for_each(|it| it.apply(bytes, self.start.0, self.address(it.symbol)))?;
        bytes.extend_from_slice(tail.bytes());
        Ok(thunks)
    }

    /// A callee's optimized code, if a call from anywhere in the first `len` bytes can reach it.
    fn direct_address(&self, callee: DefinedFuncIndex, len: usize) -> Option<CodeAddress> {
        let is_own = callee == self.func && self.kind == CodeKind::Optimized;
        let address = if is_own { self.start } else { *self.versions.optimized.get(&callee)? };
        (self.start.0 + len - address.0 < thunks::REACH_OF_A_CALL).then_some(address)
    }

    fn address(&self, symbol: Symbol) -> usize {
        let (cells, layout, data) = (self.code.cells(), &self.code.env.data, self.code.space.data().addr());
        match symbol {
            Symbol::StubCell(stub) => data + layout.stub_cell(stub),
            Symbol::HelperCell(helper) => cells.helper_cell(helper).as_ptr().addr(),
            Symbol::Slot(func) => cells.slot(func).as_ptr().addr(),
            Symbol::Slots => data + layout.slots,
            Symbol::TypeTags => data + layout.type_tags,
            Symbol::Counter(func) => cells.counter(func).as_ptr().addr(),
            Symbol::BlockCount(offset) => data + layout.block_count(offset),
            Symbol::CallProfile(index) => ptr::from_ref(cells.profile(self.profiles.as_ref(), index)).addr(),
            Symbol::Count(index) => {
                let (profile, cell) = (index as usize / CELLS_PER_PROFILE, index as usize % CELLS_PER_PROFILE);
                self.address(Symbol::CallProfile((self.calls + profile) as u32)) + cell * size_of::<u32>()
            }
            Symbol::Code(func) => match self.veneers.binary_search_by_key(&func, |&(callee, _)| callee) {
                Ok(index) => self.veneers[index].1.0,
                Err(_) => self.direct_address(func, 0).expect("a callee with no veneer is within reach").0,
            },
        }
    }
}

//! Finds the function at an address. It takes no lock, as every frame of a stack walk asks.
#![allow(unsafe_code)]

use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicPtr, AtomicUsize};
use std::time::Instant;

use bytes::Bytes;
use mimeo_code::CodeKind;
use mimeo_code::tables::{CallSite, CodeOffset, Position, SideTables};
use mimeo_module::{DefinedFuncIndex, Module, ModuleOffset};
use once_cell::race::OnceBox;

use super::data::Profiles;
use super::{CodeAddress, ModuleCode};

/// One installed version of a function.
pub struct FunctionCode {
    pub func: DefinedFuncIndex,
    pub kind: CodeKind,
    pub start: CodeAddress,
    pub len: u32,
    pub(super) tables: OnceBox<SideTables>,
    /// The side tables as they were stored, if they were. Few are ever needed.
    pub(super) stored_tables: Bytes,
    /// When it was installed, if this process has optimized it.
    pub optimized_at: Option<Instant>,
    /// Present if it keeps any, and there was room.
    pub(super) profiles: Option<Profiles>,
}

impl FunctionCode {
    #[inline]
    pub fn tables(&self) -> &SideTables {
        self.tables.get_or_init(|| postcard::from_bytes(&self.stored_tables).expect("the tables have been checked"))
    }

    pub fn offset_of(&self, address: usize) -> CodeOffset {
        CodeOffset((address - self.start.0) as u32)
    }

    /// The instruction at the recorded site nearest to `address`, then the call of each inlined frame above it.
    pub fn offsets_near(&self, module: &Module, address: usize) -> impl Iterator<Item = ModuleOffset> {
        let (at, start) = (self.offset_of(address), Position::at(module.bodies[self.func].start));
        let position = self.tables().call_at(at).map(|site| site.position).or_else(|| self.nearest_site(at));
        self.tables().offsets_of(position.unwrap_or(start))
    }

    /// Side tables know only the instructions that can trap or call.
    pub(crate) fn nearest_site(&self, at: CodeOffset) -> Option<Position> {
        let traps = self.tables().traps.iter().map(|site| (site.at, site.position));
        let sites = traps.chain(self.tables().calls.iter().map(|site| (site.at, site.position)));
        sites.min_by_key(|(site, _)| site.0.abs_diff(at.0)).map(|(_, position)| position)
    }
}

/// Every version of every function, in order of address. Each start is kept apart, so a search touches few cache lines.
#[derive(Default)]
pub(super) struct Installed(boxcar::Vec<(CodeAddress, Box<FunctionCode>)>);

impl Installed {
    /// Adds a function that lies after all the others, and gives its number. Only one thread at a time may do so.
    pub fn push(&self, function: FunctionCode) -> usize {
        self.0.push((function.start, Box::new(function)))
    }

    pub fn count(&self) -> usize {
        self.0.count()
    }

    #[inline]
    pub fn get(&self, number: usize) -> &FunctionCode {
        &self.0[number].1
    }
}

/// Calls that a walk has met, by a hash of their return address.
pub(super) type RecentCalls = OnceBox<[RecentCall; RECENT_CALLS]>;
const RECENT_CALLS: usize = 128;

/// It is only a guess, so threads may overwrite each other's, even in part.
#[derive(Default)]
pub(super) struct RecentCall {
    /// Null, or one of the module's installed functions.
    function: AtomicPtr<FunctionCode>,
    index: AtomicUsize,
}

impl ModuleCode {
    /// The function that holds the byte at `address`. For a return address, ask for the byte before it.
    pub fn function_at(&self, address: usize) -> Option<&FunctionCode> {
        let all = &self.installed.0;
        let (mut low, mut high) = (0, all.count());
        while low < high {
            let middle = low.midpoint(high);
            let is_before = all.get(middle).is_some_and(|(start, _)| start.0 <= address);
            (low, high) = if is_before { (middle + 1, high) } else { (low, middle) };
        }
        Some(self.installed.get(low.checked_sub(1)?)).filter(|code| address - code.start.0 < code.len as usize)
    }

    /// The call in this module's code that returns to `address`.
    #[inline(always)]
    pub(crate) fn call_before(&self, address: usize) -> (&FunctionCode, &CallSite) {
        let all = self.recent_calls.get_or_init(|| Box::new(std::array::from_fn(|_| RecentCall::default())));
        let recent = &all[(address ^ address >> RECENT_CALLS.ilog2()) % RECENT_CALLS];
        // SAFETY: An installed function never moves, and lives as long as `self`.
        if let Some(function) = unsafe { recent.function.load(Acquire).as_ref() }
            && let Some(site) = function.tables.get().and_then(|tables| tables.calls.get(recent.index.load(Relaxed)))
            && function.start.0 + site.at.0 as usize == address
        {
            return (function, site);
        }
        self.search_for_call(address, recent)
    }

    #[inline(never)]
    fn search_for_call(&self, address: usize, recent: &RecentCall) -> (&FunctionCode, &CallSite) {
        let function = self.function_at(address - 1).expect("a guest frame runs its instance's code");
        let index = function.tables().call_index(function.offset_of(address)).expect("every call has a site");
        recent.function.store(std::ptr::from_ref(function).cast_mut(), Release);
        recent.index.store(index, Relaxed);
        (function, &function.tables().calls[index])
    }

    /// Every version of every function, in order of address.
    pub fn installed(&self) -> impl Iterator<Item = &FunctionCode> {
        self.installed.0.iter().map(|(_, (_, function))| &**function)
    }

    /// The machine code of one of this module's functions.
    pub(crate) fn bytes_of(&self, function: &FunctionCode) -> &[u8] {
        assert!(self.function_at(function.start.0).is_some_and(|own| std::ptr::eq(own, function)));
        // SAFETY: Installed code is readable, never changes, and lives as long as `self`.
        unsafe { std::slice::from_raw_parts(function.start.0 as *const u8, function.len as usize) }
    }
}

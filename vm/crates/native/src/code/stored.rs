//! Hands out a storable code space piece by piece, and fills a new one from such pieces.
//!
//! Linked code refers to nothing but its own space, at distances that the module alone decides. So a stretch of it runs
//! in another process without a change, once the cells that it reads have been filled.
#![allow(unsafe_code)]

use std::fs::File;
use std::io;
use std::ops::Range;
use std::sync::atomic::Ordering::Relaxed;

use bytes::Bytes;
use mimeo_code::{CodeKind, HelperId};
use mimeo_module::DefinedFuncIndex;
use mimeo_templates::Op;
use once_cell::race::OnceBox;
use serde::{Deserialize, Serialize};

use super::data::Profiles;
use super::install::Versions;
use super::{CodeAddress, FunctionCode, ModuleCode};

/// How much a code space held at one moment.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Watermark {
    bytes: usize,
    functions: usize,
    thunks: usize,
}

impl Watermark {
    pub fn bytes(self) -> usize {
        self.bytes
    }

    /// How many versions of functions.
    pub fn functions(self) -> usize {
        self.functions
    }
}

/// What lies where in a stretch of code. Offsets count from the start of the space.
#[derive(Default, Serialize, Deserialize)]
pub struct Directory {
    functions: Vec<StoredFunction>,
    thunks: Vec<(DefinedFuncIndex, u32)>,
    profiles_taken: u32,
}

#[derive(Serialize, Deserialize)]
struct StoredFunction {
    func: DefinedFuncIndex,
    kind: CodeKind,
    offset: u32,
    len: u32,
    profiles: Option<Profiles>,
    /// The bytes of its side tables, which follow those of the function before it.
    tables: u32,
}

impl ModuleCode {
    pub fn watermark(&self) -> Watermark {
        *self.watermark.lock()
    }

    /// Follows each change to storable code.
    pub(super) fn raise_watermark(&self, versions: &Versions) -> Watermark {
        let bytes = self.space.code_memory().end() - self.code_range().start;
        let watermark = Watermark { bytes, functions: self.installed.count(), thunks: versions.thunks.len() };
        *self.watermark.lock() = watermark;
        watermark
    }

    /// Ends the stretch that began at `start` on a page boundary, and completes its directory but for the functions.
    pub fn seal(&self, start: Watermark, directory: &mut Directory) -> Watermark {
        let versions = self.versions.lock();
        self.space.code_memory().end_page();
        let in_use = versions.thunks[start.thunks..].iter().filter(|&&(callee, _)| !self.is_compiled(callee));
        directory.thunks.extend(in_use.map(|&(callee, thunk)| (callee, self.offset_of(thunk))));
        directory.profiles_taken = versions.profiles_taken;
        self.raise_watermark(&versions)
    }

    /// Gives the code between two watermarks, and adds its functions to a directory and their side tables to `tables`.
    pub fn store(
        &self,
        Range { start, end }: Range<Watermark>,
        directory: &mut Directory,
        tables: &mut Vec<u8>,
    ) -> &[u8] {
        assert!(self.observer.is_some() && start.bytes <= end.bytes && end.bytes <= self.watermark().bytes);
        // A loop entry serves only frames that began before their function was optimized.
        let functions = (start.functions..end.functions).map(|number| self.installed.get(number));
        for function in functions.filter(|function| !matches!(function.kind, CodeKind::LoopEntry(_))) {
            let (before, &FunctionCode { func, kind, start, len, ref profiles, .. }) = (tables.len(), function);
            if function.stored_tables.is_empty() {
                *tables =
                    postcard::to_extend(function.tables(), std::mem::take(tables)).expect("a vector takes anything");
            }
            tables.extend_from_slice(&function.stored_tables);
            let (offset, profiles, tables) = (self.offset_of(start), profiles.clone(), (tables.len() - before) as u32);
            directory.functions.push(StoredFunction { func, kind, offset, len, profiles, tables });
        }
        // SAFETY: Installed code is readable, never changes, and lives as long as `self`.
        unsafe {
            std::slice::from_raw_parts((self.code_range().start + start.bytes) as *const u8, end.bytes - start.bytes)
        }
    }

    /// Adds a stretch of stored code, which lies at `place` in a file if that is given.
    ///
    /// # Safety
    /// The stretch must be what the same build has stored for the same module and options, directly after the stretches
    /// that this holds. It must hold nothing else, and no other thread may be using it. The file must stay as it is.
    pub unsafe fn restore(
        &self,
        code: &[u8],
        place: Option<(&File, u64)>,
        directory: Directory,
        mut tables: Bytes,
    ) -> io::Result<Watermark> {
        assert!(self.observer.is_some());
        let (mut versions, cells) = (self.versions.lock(), self.cells());
        cells.retake_profiles(directory.profiles_taken)?;
        // SAFETY: The caller's promise.
        unsafe { self.space.code_memory().append_pages(code, place) }?;
        if self.installed.count() == 0 {
            Op::ALL.into_iter().for_each(|op| _ = cells.helper_cell(HelperId::of(op)));
        }
        versions.profiles_taken = directory.profiles_taken;
        versions.counting.reserve(directory.functions.len());
        let address = |offset: u32| CodeAddress(self.code_range().start + offset as usize);
        for (callee, offset) in directory.thunks {
            cells.slot(callee).store(address(offset).0, Relaxed);
            versions.thunks.push((callee, address(offset)));
        }
        for StoredFunction { func, kind, offset, len, profiles, tables: size } in directory.functions {
            let (start, stored_tables) = (address(offset), tables.split_to(size as usize));
            let function = FunctionCode {
                func,
                kind,
                start,
                len,
                tables: OnceBox::new(),
                stored_tables,
                optimized_at: None,
                profiles,
            };
            if self.add(&mut versions, function) {
                self.publish(func, start, || {});
            }
        }
        Ok(self.raise_watermark(&versions))
    }

    fn offset_of(&self, address: CodeAddress) -> u32 {
        (address.0 - self.code_range().start) as u32
    }
}

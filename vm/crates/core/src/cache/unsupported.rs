//! Where Mimeo generates no code, a cache holds nothing.

use std::fs::File;
use std::ops::Range;
use std::path::Path;

use mimeo_module::{InvalidModule, ModuleBytes, Recover};

use super::Cache;
use crate::executor::{Executor, Verdict};
use crate::program::Program;

pub enum Source {}

impl Source {
    pub fn is_still(&self, _: &File) -> bool {
        match *self {}
    }

    pub fn part(&self, _: Range<usize>) -> Self {
        match *self {}
    }
}

impl Cache {
    pub(crate) fn source(&self, _: &File, _: &Path) -> Option<Source> {
        None
    }

    pub(crate) fn find(&self, _: &Executor, source: &Source) -> Option<Program> {
        match *source {}
    }

    pub(crate) fn find_by_hash(&self, _: &Executor, _: u64, _: blake3::Hash, _: Recover) -> Option<Program> {
        None
    }

    pub(crate) fn load(
        &self,
        executor: &Executor,
        bytes: ModuleBytes,
        _: Option<Source>,
        verdict: Verdict,
    ) -> Result<Program, InvalidModule> {
        executor.load(bytes, verdict)
    }
}

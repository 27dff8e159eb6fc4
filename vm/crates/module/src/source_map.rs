//! The source lines of a module that has no DWARF.

use std::sync::LazyLock;

use crate::ModuleOffset;

/// A map that is made when it is first needed. It is empty if that fails.
pub type LazySourceMap = LazyLock<SourceMap, Box<dyn FnOnce() -> SourceMap + Send>>;

#[derive(Default)]
pub struct SourceMap {
    pub files: Vec<String>,
    /// In order of offset. Each applies up to the next.
    pub rows: Vec<(ModuleOffset, Option<SourcePlace>)>,
}

/// Lines and columns count from 1.
#[derive(Clone, Copy)]
pub struct SourcePlace {
    pub file: u32,
    pub line: u32,
    pub column: u32,
}

impl SourceMap {
    /// The place of the instruction at `offset`, in a function that begins at `start`.
    pub fn place(&self, start: ModuleOffset, offset: ModuleOffset) -> Option<(&str, SourcePlace)> {
        let before = &self.rows[..self.rows.partition_point(|&(at, _)| at <= offset)];
        let place = before.last().filter(|&&(at, _)| at >= start)?.1?;
        Some((self.files.get(place.file as usize)?, place))
    }
}

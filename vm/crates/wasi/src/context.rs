//! The state that one guest's WASI calls share.

use std::fmt;

use super::descriptor::Descriptors;
use super::hint::DirectoryNeed;
use super::host::{Clocks, ListingBudget, Random};

/// What a guest has been granted and what it has open. [`WasiCtxBuilder`](super::WasiCtxBuilder) makes one.
pub struct WasiP1Ctx {
    pub(super) arguments: StringList,
    pub(super) environment: StringList,
    pub(super) descriptors: Descriptors,
    pub(super) listings: ListingBudget,
    pub(super) clocks: Clocks,
    pub(super) random: Random,
    pub(super) deterministic: bool,
    pub(super) directory_need: DirectoryNeed,
}

impl WasiP1Ctx {
    /// Whether the guest seems to have failed to open a file because it was granted no directory.
    ///
    /// This is a guess from the guest's calls and error output, meant for a hint to a person.
    pub fn lacked_directory(&self) -> bool {
        self.directory_need == DirectoryNeed::Unmet
    }
}

impl fmt::Debug for WasiP1Ctx {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_struct("WasiP1Ctx").field("deterministic", &self.deterministic).finish_non_exhaustive()
    }
}

/// Arguments or environment variables, laid out as the guest receives them.
#[derive(Default)]
pub(super) struct StringList {
    /// The strings, each followed by a zero byte.
    pub bytes: Vec<u8>,
    pub starts: Vec<usize>,
}

impl StringList {
    pub fn push(&mut self, parts: &[&[u8]]) {
        self.starts.push(self.bytes.len());
        self.bytes.extend(parts.iter().copied().flatten());
        self.bytes.push(0);
    }
}

//! What a guest has been granted, whichever version of WASI it uses.

use std::fmt;
use std::sync::Arc;

use super::hint::DirectoryNeed;
use super::host::{Allowance, Clocks, Directory, ListingBudget, Object, Random};
use super::sockets::NetworkGrants;
use super::{FsPerms, WasiCtxBuilder};

/// What a component has been granted. What it has open is in the table beside this.
pub struct WasiCtx {
    pub(crate) arguments: Vec<Vec<u8>>,
    pub(crate) environment: Vec<(Vec<u8>, Vec<u8>)>,
    pub(crate) working_directory: Option<String>,
    pub(crate) preopens: Preopens,
    pub(crate) open_files: Allowance,
    pub(crate) network: NetworkGrants,
    /// Made at the first lookup of a name.
    pub(crate) lookups: Option<Allowance>,
    pub(crate) max_random_size: u64,
    pub(crate) listings: ListingBudget,
    pub(crate) clocks: Clocks,
    pub(crate) random: Random,
    pub(crate) deterministic: bool,
    pub(crate) directory_need: DirectoryNeed,
}

/// What a guest has open when it starts.
pub(crate) struct Preopens {
    pub stdin: Object,
    pub stdout: Object,
    pub stderr: Object,
    pub directories: Vec<Grant>,
}

pub(crate) struct Grant {
    pub directory: Arc<Directory>,
    /// The guest's name for it.
    pub name: Box<str>,
    pub perms: FsPerms,
}

impl Default for Preopens {
    fn default() -> Self {
        let sink = Object::writer(std::io::sink());
        Self { stdin: Object::reader(std::io::empty()), stdout: sink.clone(), stderr: sink, directories: Vec::new() }
    }
}

impl Default for WasiCtx {
    fn default() -> Self {
        Self::builder().build()
    }
}

impl WasiCtx {
    /// Starts with nothing granted.
    pub fn builder() -> WasiCtxBuilder {
        WasiCtxBuilder::new()
    }

    /// Whether the guest seems to have failed to open a file because it was granted no directory.
    ///
    /// This is a guess from the guest's calls and error output, meant for a hint to a person.
    pub fn lacked_directory(&self) -> bool {
        self.directory_need == DirectoryNeed::Unmet
    }
}

impl fmt::Debug for WasiCtx {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_struct("WasiCtx").field("deterministic", &self.deterministic).finish_non_exhaustive()
    }
}

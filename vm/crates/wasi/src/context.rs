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
    /// Stands in for `random` where a component asks for less.
    pub(crate) insecure_random: Option<Random>,
    pub(crate) insecure_seed: Option<u128>,
    pub(crate) tracer: Option<Tracer>,
    pub(crate) deterministic: bool,
    pub(crate) directory_need: DirectoryNeed,
    #[cfg(feature = "p3")]
    pub(crate) p3: crate::p3::State,
}

pub(crate) type Tracer = Arc<dyn Fn(&str) + Send + Sync>;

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

    pub(crate) fn trace(&self, line: impl FnOnce() -> String) {
        if let Some(tracer) = &self.tracer {
            tracer(&line());
        }
    }

    pub(crate) fn insecure_random(&mut self) -> &mut Random {
        self.insecure_random.as_mut().unwrap_or(&mut self.random)
    }

    pub(crate) fn insecure_seed(&mut self) -> crate::host::Result<(u64, u64)> {
        match self.insecure_seed {
            Some(seed) => Ok((seed as u64, (seed >> 64) as u64)),
            None => Ok((self.random.next_u64()?, self.random.next_u64()?)),
        }
    }

    /// What another thread of a module needs, but for its descriptors.
    pub(crate) fn for_thread(&mut self) -> Self {
        Self {
            arguments: self.arguments.clone(),
            environment: self.environment.clone(),
            open_files: self.open_files.clone(),
            listings: self.listings.clone(),
            clocks: self.clocks.clone(),
            random: self.random.for_thread(),
            tracer: self.tracer.clone(),
            deterministic: self.deterministic,
            directory_need: self.directory_need,
            ..Self::default()
        }
    }
}

impl fmt::Debug for WasiCtx {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_struct("WasiCtx").field("deterministic", &self.deterministic).finish_non_exhaustive()
    }
}

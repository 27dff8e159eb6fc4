//! The state that one guest's calls share.

use std::fmt;

use super::descriptor::{Descriptor, Descriptors};
use crate::context::{Preopens, WasiCtx};

/// What a guest has been granted and what it has open. [`WasiCtxBuilder`](crate::WasiCtxBuilder) makes one.
pub struct WasiP1Ctx {
    pub(super) granted: WasiCtx,
    pub(super) descriptors: Descriptors,
}

impl WasiP1Ctx {
    pub(crate) fn new(granted: WasiCtx, preopens: Preopens, max_open_files: usize) -> Self {
        let Preopens { stdin, stdout, stderr, directories } = preopens;
        let streams = [Descriptor::input(stdin), Descriptor::output(stdout), Descriptor::output(stderr)];
        let initial = streams.into_iter().chain(directories.into_iter().map(Descriptor::grant));
        Self { granted, descriptors: Descriptors::new(initial, max_open_files) }
    }

    /// Whether the guest seems to have failed to open a file because it was granted no directory.
    ///
    /// This is a guess from the guest's calls and error output, meant for a hint to a person.
    pub fn lacked_directory(&self) -> bool {
        self.granted.lacked_directory()
    }
}

impl fmt::Debug for WasiP1Ctx {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_struct("WasiP1Ctx").field("deterministic", &self.granted.deterministic).finish_non_exhaustive()
    }
}

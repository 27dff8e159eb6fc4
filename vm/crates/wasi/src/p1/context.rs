//! The state that one guest's calls share.

use std::fmt;
use std::time::Duration;

use super::descriptor::{Descriptor, Descriptors, Table};
use super::saved::BeforeInput;
use crate::context::{Preopens, WasiCtx};

/// What a guest has been granted and what it has open. [`WasiCtxBuilder`](crate::WasiCtxBuilder) makes one.
pub struct WasiP1Ctx {
    pub(super) granted: WasiCtx,
    pub(super) descriptors: Descriptors,
    /// How long `poll_oneoff` had waited when the guest was suspended in it.
    pub(super) waited: Duration,
    pub(super) before_input: Option<BeforeInput>,
    pub(super) before_effects: Option<Box<dyn FnOnce() + Send + Sync>>,
    /// Made when a component first uses this context.
    #[cfg(feature = "p2")]
    table: Option<crate::ResourceTable>,
}

impl WasiP1Ctx {
    /// The descriptors take over the streams and directories, so that closing one releases it.
    pub(crate) fn new(mut granted: WasiCtx) -> Self {
        let Preopens { stdin, stdout, stderr, directories } = std::mem::take(&mut granted.preopens);
        let streams = (0..).zip([stdin, stdout, stderr]).map(|(number, it)| Descriptor::standard_stream(number, it));
        let initial = streams.chain(directories.into_iter().map(Descriptor::grant));
        Self {
            granted,
            descriptors: Descriptors::Own(Table::new(initial)),
            waited: Duration::ZERO,
            before_input: None,
            before_effects: None,
            #[cfg(feature = "p2")]
            table: None,
        }
    }

    /// A context for another [thread](crate::threads) of this guest. The two have the same descriptors from now on.
    pub fn for_thread(&mut self) -> Self {
        self.allow_effects();
        Self {
            granted: self.granted.for_thread(),
            descriptors: self.descriptors.share(),
            waited: Duration::ZERO,
            before_input: None,
            before_effects: None,
            #[cfg(feature = "p2")]
            table: None,
        }
    }

    /// Has `consent` called before the guest's first call that anything outside could notice, but by a file's time of access.
    #[doc(hidden)]
    pub fn hold_effects(&mut self, consent: impl FnOnce() + Send + Sync + 'static) {
        self.before_effects = Some(Box::new(consent));
    }

    /// Calls that function now, unless it has been called.
    #[doc(hidden)]
    pub fn allow_effects(&mut self) {
        self.before_effects.take().into_iter().for_each(|consent| consent());
    }

    /// Whether the guest seems to have failed to open a file because it was granted no directory.
    ///
    /// This is a guess from the guest's calls and error output, meant for a hint to a person.
    pub fn lacked_directory(&self) -> bool {
        self.granted.lacked_directory()
    }
}

/// One context can serve whichever a file turns out to be, a module or a component.
#[cfg(feature = "p2")]
impl crate::WasiView for WasiP1Ctx {
    fn ctx(&mut self) -> crate::WasiCtxView<'_> {
        let table = self.table.get_or_insert_with(|| {
            self.granted.preopens = self.descriptors.edit(|table| table.preopens());
            crate::ResourceTable::new()
        });
        crate::WasiCtxView { ctx: &mut self.granted, table }
    }
}

impl fmt::Debug for WasiP1Ctx {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_struct("WasiP1Ctx").field("deterministic", &self.granted.deterministic).finish_non_exhaustive()
    }
}

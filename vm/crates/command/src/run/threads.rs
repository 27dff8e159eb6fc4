//! Lets a module start threads, each within the command line's limits.

use anyhow::{Result, ensure};
use mimeo_core::{Linker, Module, Store};
use mimeo_wasi::p1::WasiP1Ctx;
use mimeo_wasi::threads::Threads;

use crate::guest::{self, Guest};
use crate::options::Run;
use crate::watchdog::Deadline;

type Host = Guest<WasiP1Ctx>;

/// Defines what a threaded module imports, if this is one.
pub fn offer(
    linker: &mut Linker<Host>,
    store: &mut Store<Host>,
    options: &'static Run,
    module: &Module,
    deadline: Deadline,
) -> Result<Option<Threads>> {
    if !Threads::are_imported_by(module) {
        return Ok(None);
    }
    let threads = Threads::new(linker, store, module, options.max_threads.get(), move |mut parent| {
        ensure!(options.engine.fuel().is_none(), "the guest starts a thread, and --fuel counts for one; use --timeout");
        ensure!(options.preload.is_empty(), "the guest starts a thread, which cannot share the modules of --preload");
        let wasi = parent.data_mut().state.for_thread();
        guest::store(parent.engine(), &options.engine, deadline, wasi)
    });
    threads.map(Some)
}

//! Links a component with WASI 0.2, and calls it.

use anyhow::{Result, bail};
use mimeo::Store;
use mimeo::component::{Component, Linker};
use mimeo::wasi::p2;
use mimeo::wasi::p2::bindings::sync::CommandPre;

use super::wave::{self, Call};
use crate::grants::Interfaces;
use crate::guest::{self, Guest};
use crate::options::Run;
use crate::outcome::Status;
use crate::watchdog::Watchdog;

pub fn run(
    store: &mut Store<Guest<Interfaces>>,
    options: &Run,
    watchdog: &Watchdog<'_>,
    component: &Component,
) -> Result<Status> {
    let mut linker = Linker::new(store.engine());
    p2::add_to_linker_sync(&mut linker)?;
    if component.component_type().imports(store.engine()).any(|(name, _)| name.starts_with("wasi:http/")) {
        mimeo::http::p2::add_only_http_to_linker_sync(&mut linker)?;
    }
    if let Some(text) = &options.invoke {
        let call = Call::parse(component, text, options.arguments())?;
        let linked = guest::link(linker, component, &options.engine, &options.grants)?;
        let instance = watchdog.watch(|| linked.instantiate(&mut *store))?;
        return call.make(store, instance).map(|()| Status::SUCCESS);
    }
    if component.get_export_index(None, "wasi:cli/run@0.2.0").is_none() {
        bail!("there is no `wasi:cli/run@0.2` to run; {}", wave::advice(component));
    }
    let linked = CommandPre::new(guest::link(linker, component, &options.engine, &options.grants)?)?;
    let command = watchdog.watch(|| linked.instantiate(&mut *store))?;
    Ok(if command.wasi_cli_run().call_run(store)?.is_ok() { Status::SUCCESS } else { Status::FAILURE })
}

//! Links a component with the versions of WASI that it imports, and calls it.

use anyhow::{Context, Result, bail};
use mimeo_component::{Component, Func, Instance, InstancePre, Val};
use mimeo_core::Store;
use mimeo_wasi::{p2, p3};
use tokio::runtime::Builder;

use super::wave::{self, Call};
use crate::grants::Interfaces;
use crate::guest::{self, Guest};
use crate::imports::Imports;
use crate::options::Run;
use crate::outcome::Status;
use crate::output::print_line;
use crate::watchdog::Watchdog;

type Host = Guest<Interfaces>;

pub enum Entry {
    Export(Call),
    Command,
    AsyncCommand,
}

pub fn run(store: &mut Store<Host>, options: &Run, watchdog: &Watchdog<'_>, component: &Component) -> Result<Status> {
    let exports = |name: &str| component.get_export_index(None, name).is_some();
    let entry = match &options.invoke {
        Some(text) => Entry::Export(Call::parse(component, text, options.arguments())?),
        None if exports("wasi:cli/run@0.3.0") => Entry::AsyncCommand,
        None if exports("wasi:cli/run@0.2.0") => Entry::Command,
        None => bail!("there is no `wasi:cli/run@0.2` or `@0.3` to run; {}", wave::advice(component)),
    };
    let results = instantiate(store, options, watchdog, component, Some(&entry))?;
    Ok(if entry.conclude(&results)? { Status::SUCCESS } else { Status::FAILURE })
}

/// Makes an instance, and gives the results of calling `entry` in it.
pub fn instantiate(
    store: &mut Store<Host>,
    options: &Run,
    watchdog: &Watchdog<'_>,
    component: &Component,
    entry: Option<&Entry>,
) -> Result<Vec<Val>> {
    let imports = Imports::of(component);
    let linked =
        guest::link(imports.linker(store.engine(), imports.has_p3)?, component, &options.engine, &options.grants)?;
    if imports.has_p3 {
        call_async(store, watchdog, linked, entry, imports)
    } else {
        call(store, watchdog, linked, entry)
    }
}

/// With nothing of 0.3 to wait for, a guest needs no runtime, even if its function is `async`.
fn call(
    store: &mut Store<Host>,
    watchdog: &Watchdog<'_>,
    linked: InstancePre<Host>,
    entry: Option<&Entry>,
) -> Result<Vec<Val>> {
    let instance = watchdog.watch(|| linked.instantiate(&mut *store))?;
    let Some(entry) = entry else { return Ok(Vec::new()) };
    let (func, mut results) = entry.func(store, instance)?;
    func.call(store, entry.arguments(), &mut results)?;
    Ok(results)
}

fn call_async(
    store: &mut Store<Host>,
    watchdog: &Watchdog<'_>,
    linked: InstancePre<Host>,
    entry: Option<&Entry>,
    imports: Imports,
) -> Result<Vec<Val>> {
    // Requests go on while the guest computes. Nothing else needs a second thread.
    let mut runtime = if imports.has_http() { Builder::new_multi_thread() } else { Builder::new_current_thread() };
    let runtime =
        runtime.worker_threads(1).thread_name("vm-io").enable_all().build().context("cannot start the event loop")?;
    // The store outlives this call, with what it has registered.
    let runtime = Box::leak(Box::new(runtime));
    let instance = watchdog.watch(|| runtime.block_on(linked.instantiate_async(&mut *store)))?;
    let Some(entry) = entry else { return Ok(Vec::new()) };
    let (func, mut results) = entry.func(store, instance)?;
    runtime.block_on(func.call_async(store, entry.arguments(), &mut results))?;
    Ok(results)
}

impl Entry {
    /// The function, with room for its results.
    fn func(&self, store: &mut Store<Host>, instance: Instance) -> Result<(Func, Vec<Val>)> {
        let func = match self {
            Self::Export(call) => call.func(store, instance),
            Self::Command => {
                *p2::bindings::sync::Command::new(&mut *store, &instance)?.wasi_cli_run().func_run().func()
            }
            Self::AsyncCommand => *p3::bindings::Command::new(&mut *store, &instance)?.wasi_cli_run().func_run().func(),
        };
        Ok((func, vec![Val::Bool(false); func.ty(store).results().len()]))
    }

    fn arguments(&self) -> &[Val] {
        if let Self::Export(call) = self { &call.arguments } else { &[] }
    }

    /// Tells whether the guest has succeeded.
    fn conclude(&self, results: &[Val]) -> Result<bool> {
        match self {
            Self::Export(_) => print_line(results.first().map_or(Ok("()".to_owned()), Val::to_wave)?).map(|()| true),
            Self::Command | Self::AsyncCommand => Ok(matches!(results, [Val::Result(Ok(_))])),
        }
    }
}

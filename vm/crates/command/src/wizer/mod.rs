//! `vm wizer`: runs a program's initializer, and writes a program that starts in the state which that has left.

mod component;
mod module;

use std::io::{self, IsTerminal, Write};

use anyhow::{Context, Error, Result, anyhow, bail, ensure};
use mimeo_component::{Component, Val};
use mimeo_core::internals::decoded;
use mimeo_core::internals::saved::{self, InstanceId};
use mimeo_core::{ExternType, Module, Snapshot, Store};
use mimeo_wasi::{I32Exit, WasiCtxBuilder};

use crate::destination::Destination;
use crate::grants::{self, Interfaces};
use crate::guest::{self, Guest};
use crate::input::{self, Program};
use crate::options::{Rewriting, Run, Wizer};
use crate::outcome::Status;
use crate::outgoing::Outgoing;
use crate::recorder::Recorder;
use crate::run;
use crate::run::component::Entry;
use crate::run::wave::Call;
use crate::watchdog::{Deadline, Watchdog};

pub fn run(wizer: Wizer) -> Result<Status> {
    let (options, rewriting) = &wizer.into_parts();
    let output = rewriting.output.as_deref().map(Destination::new).transpose()?;
    ensure!(output.is_some() || !io::stdout().is_terminal(), "the result is binary; name a file for it with -o");
    let (deadline, recorder) = (Deadline::after(options.engine.timeout()), Recorder::start(&options.engine.reports)?);
    let engine = run::engine(options)?;
    let watchdog = Watchdog { deadline, engine: &engine, recorder: &recorder };
    let (mut wasi, (program, preloads)) =
        watchdog.watch(|| Ok((run::wasi(options)?, run::load(options, None, &engine)?)))?;
    if output.is_none() && options.engine.keys.wasi.inherit_stdout != Some(false) {
        wasi.stdout(io::stderr());
    }

    let job = Job { options, rewriting, watchdog };
    let rewritten = match &program {
        Program::Module(main) => job.module(wasi, main, &preloads),
        Program::Component(main) => job.component(wasi, main),
    };
    let (bytes, fuel_consumed) = rewritten.map_err(refuse_exit).with_context(|| input::name(options.module()))?;
    match output {
        Some(output) => output.fill(&bytes)?,
        None => {
            io::stdout().write_all(&bytes).and_then(|()| io::stdout().flush()).context("cannot write the result")?
        }
    }
    recorder.finish(&engine, fuel_consumed)?;
    Ok(Status::SUCCESS)
}

fn refuse_exit(error: Error) -> Error {
    let exit = |exit: &I32Exit| anyhow!("the initializer must return, and has exited with status {}", exit.0);
    error.downcast_ref().map(exit).unwrap_or(error)
}

struct Job<'a> {
    options: &'a Run,
    rewriting: &'a Rewriting,
    watchdog: Watchdog<'a>,
}

impl Job<'_> {
    /// Gives the new module, and the fuel that the initializer took.
    fn module(&self, mut wasi: WasiCtxBuilder, main: &Module, preloads: &[Module]) -> Result<(Vec<u8>, u64)> {
        let Self { options, rewriting, watchdog } = self;
        if let Some(import) = main.imports().find(|it| !matches!(it.ty(), ExternType::Func(_) | ExternType::Tag(_))) {
            let (module, name) = (import.module().escape_debug(), import.name().escape_debug());
            bail!("it imports {module}.{name} {}, whose state is not its own to keep", import.ty());
        }
        run::module::entry(options, main)?;
        let has_results = main.get_export(&rewriting.init_func).is_some_and(|ty| ty.unwrap_func().results().len() > 0);
        ensure!(!has_results, "the initializer `{}` must have no results", rewriting.init_func);

        let link = |store: &mut _, module: &Module| {
            let linker = run::module::link(store, options, module, preloads, run::module::initialize)?;
            run::module::instantiate(store, &linker, module)
        };
        let mut store = self.store(wasi.build_p1())?;
        let instance = watchdog.watch(|| link(&mut store, main))?;
        run::module::call(&mut store, options, main, instance)?;
        let (snapshot, id) = (Snapshot::take(&mut store)?, InstanceId(preloads.len() as u32));
        let bytes = module::rewrite(decoded(main).bytes()?, saved::contents(&snapshot), id, Some(rewriting))?;

        let mut trial = self.store(grants::builder(&options.grants, &options.engine)?.build_p1())?;
        link(&mut trial, &Module::from_binary(watchdog.engine, &bytes)?)?;
        compare(&snapshot, &Snapshot::take(&mut trial)?, preloads.len())?;
        Ok((bytes, guest::fuel_consumed(&store, &options.engine)))
    }

    fn component(&self, wasi: WasiCtxBuilder, main: &Component) -> Result<(Vec<u8>, u64)> {
        let Self { options, rewriting, watchdog } = self;
        ensure!(rewriting.rename_func.is_empty(), "this is a component, and --rename-func is for modules");
        ensure!(rewriting.keep_init_func != Some(false), "a component always keeps its initializer");
        let initializer = Entry::Export(Call::parse(main, &rewriting.init_func, &[])?);
        let instantiate = |mut wasi: WasiCtxBuilder, component: &Component, entry: Option<&Entry>| -> Result<_> {
            let interfaces = Interfaces::new(wasi.build(), Outgoing::granted(&options.grants, None));
            let mut store = self.store(interfaces.within(&options.grants))?;
            let results = run::component::instantiate(&mut store, options, watchdog, component, entry)?;
            Ok((store, results))
        };
        let (mut store, results) = instantiate(wasi, main, Some(&initializer))?;
        if let [failure @ Val::Result(Err(_))] = &results[..] {
            bail!("the initializer has given {}", failure.to_wave()?);
        }
        let snapshot = Snapshot::take_with(&mut store, |_| Ok(Vec::new()))?;
        let holds_handles = saved::components(&snapshot).is_some_and(mimeo_component::__internal::holds_handles);
        ensure!(!holds_handles, "the initializer has left a resource open, which a new instance cannot have");

        let modules = snapshot.modules(watchdog.engine)?;
        let binaries = modules.iter().map(|module| decoded(module).bytes()).collect::<Result<Vec<_>, _>>()?;
        let bytes = component::rewrite(main.binary(), &|binary| {
            let instances = (0..).zip(&binaries).filter(|&(_, &bytes)| bytes == binary);
            let mut results =
                instances.map(|(id, _)| module::rewrite(binary, saved::contents(&snapshot), InstanceId(id), None));
            let first = results.next().unwrap_or_else(|| Ok(binary.to_vec()))?;
            let is_shared =
                results.try_fold(true, |is_shared, other| other.map(|other| is_shared && other == first))?;
            ensure!(is_shared, "one of its modules has several instances, whose states differ");
            Ok(first)
        })?;

        let rewritten = Component::from_binary(watchdog.engine, &bytes)?;
        let (mut trial, _) = instantiate(WasiCtxBuilder::new(), &rewritten, None)?;
        compare(&snapshot, &Snapshot::take(&mut trial)?, 0)?;
        Ok((bytes, guest::fuel_consumed(&store, &options.engine)))
    }

    fn store<S: 'static>(&self, state: S) -> Result<Store<Guest<S>>> {
        guest::store(self.watchdog.engine, &self.options.engine, self.watchdog.deadline, state)
    }
}

/// Fails unless the references that were left to the program's own initializers have come out as they were saved.
fn compare(wanted: &Snapshot, found: &Snapshot, first_instance: usize) -> Result<()> {
    let (wanted, found) = (saved::contents(wanted), saved::contents(found));
    let complaint = |what| format!("the initializer has left {what}, which a module's constants cannot express");
    for (wanted, found) in wanted.state.instances.iter().zip(&found.state.instances).skip(first_instance) {
        ensure!(
            wanted.globals == found.globals,
            complaint("a global with a new object or another instance's function")
        );
        ensure!(wanted.tables == found.tables, complaint("a table with a new object or another instance's function"));
        ensure!(found.elements.starts_with(&wanted.elements), complaint("an element segment with a changed object"));
    }
    ensure!(wanted.has_same_objects(found), complaint("a new or changed object"));
    Ok(())
}

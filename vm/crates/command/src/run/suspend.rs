//! Runs a module so that it can be written to a file at any moment, and goes on from such a file.

use anyhow::{Context, Result, ensure};
use mimeo_core::internals::saved;
use mimeo_core::{Engine, Instance, Module, Snapshot, Store, Suspended, Val};
use mimeo_wasi::I32Exit;
use serde::{Deserialize, Serialize};

use super::module::{self, Host};
use super::trigger::{Trigger, note_refusal};
use super::{invoke, threads};
use crate::destination::Destination;
use crate::input::{self, Program};
use crate::options::Run;
use crate::outcome::Status;
use crate::watchdog::Watchdog;

/// The names of the snapshot's attachments.
const WASI: &str = "wasi";
const PLAN: &str = "vm";

/// The calls that a run makes to its main module, in order.
#[derive(Clone, Copy, PartialEq, PartialOrd, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
enum Stage {
    Start,
    Initialize,
    Entry,
}

/// What a run was doing, and what it has yet to do. It is stored as JSON.
#[derive(Serialize, Deserialize)]
struct Plan {
    stage: Stage,
    invoke: Option<String>,
    /// Those of the function that is invoked.
    arguments: Vec<String>,
    preloads: Vec<String>,
}

/// A program that `--suspend-to` has written.
pub struct Saved {
    snapshot: Snapshot,
    stage: Stage,
}

impl Saved {
    /// Reads the file that `options` name, and completes those from it.
    pub fn read(options: &mut Run, engine: &Engine) -> Result<Self> {
        let (path, title) = (options.module(), input::name(options.module()));
        ensure!(!input::is_stdin(path), "a snapshot cannot come from standard input, which is the guest's");
        let snapshot = saved::read(path, engine)?;
        let plan = snapshot.attachment(PLAN).filter(|_| snapshot.has_suspended_call());
        let plan = plan.with_context(|| format!("{title}: this snapshot was not written by --suspend-to"))?;
        let Plan { stage, invoke, arguments, preloads } =
            serde_json::from_slice(plan).with_context(|| format!("{title}: the snapshot is damaged"))?;
        options.repeat(invoke, arguments, preloads);
        Ok(Self { snapshot, stage })
    }

    /// The main module, and those that were preloaded.
    pub fn load(&self, options: &Run, engine: &Engine) -> Result<(Program, Vec<Module>)> {
        let title = input::name(options.module());
        let mut modules = self.snapshot.modules(engine).with_context(|| title.clone())?;
        let main = modules.pop().filter(|_| modules.len() == options.preload.len());
        let main =
            main.with_context(|| format!("{title}: the snapshot is damaged: it has other instances than it names"))?;
        Ok((Program::Module(main), modules))
    }
}

/// One process's part of a run.
pub struct Session<'a> {
    pub options: &'static Run,
    pub watchdog: &'a Watchdog<'a>,
    pub main: &'a Module,
    pub preloads: &'a [Module],
    /// That of `--suspend-to`.
    pub file: Option<&'a Destination<'a>>,
}

impl Session<'_> {
    /// What is preloaded is initialized first, and cannot be suspended meanwhile.
    pub fn start(&self, store: &mut Store<Host>, trigger: Trigger) -> Result<()> {
        let &Self { options, watchdog, main, preloads, .. } = self;
        let mut linker = watchdog.watch(|| module::link(store, options, main, preloads, module::initialize))?;
        let run = || {
            let threads = threads::offer(&mut linker, store, options, main, watchdog.deadline)?;
            trigger.arm(store, &options.suspending)?;
            let started = watchdog.watch(|| module::instantiate(store, &linker, main));
            let outcome = self.go_on(store, Stage::Start, started.map(|_| Vec::new()));
            threads.into_iter().fold(outcome, |outcome, threads| threads.finish(outcome))
        };
        run().with_context(|| input::name(options.module()))
    }

    pub fn resume(&self, store: &mut Store<Host>, saved: Saved, trigger: Option<Trigger>) -> Result<()> {
        let (&Self { options, watchdog, main, preloads, .. }, Saved { snapshot, stage }) = (self, saved);
        let wasi = snapshot.attachment(WASI).context("the snapshot is damaged: it lacks the state of WASI")?;
        let instantiate = |store: &mut Store<Host>| {
            let linker = module::link(store, options, main, preloads, |_, _| Ok(()))?;
            module::instantiate(store, &linker, main)
        };
        watchdog.watch(|| store.data_mut().state.restore(wasi).and_then(|()| snapshot.restore(store, instantiate)))?;
        drop(snapshot);
        trigger.map_or(Ok(()), |trigger| trigger.arm(store, &options.suspending))?;
        let outcome = store.resume();
        self.go_on(store, stage, outcome)
    }

    /// Sees a stage whose call has had this outcome to its end, and then the later ones.
    fn go_on(&self, store: &mut Store<Host>, stage: Stage, outcome: Result<Vec<Val>>) -> Result<()> {
        let mut results = self.complete(store, stage, outcome)?;
        let instance: Instance = store.instances().next_back().expect("the main module has been instantiated");
        if stage < Stage::Entry {
            let entry = module::entry(self.options, self.main)?;
            if stage < Stage::Initialize && self.options.invoke.as_deref() != Some("_initialize") {
                let outcome = module::initialize(store, instance).map(|()| Vec::new());
                self.complete(store, Stage::Initialize, outcome)?;
            }
            let outcome = entry.map_or(Ok(Vec::new()), |entry| entry.call(store, instance));
            results = self.complete(store, Stage::Entry, outcome)?;
        }
        invoke::print(store, &results)
    }

    fn complete(&self, store: &mut Store<Host>, stage: Stage, mut outcome: Result<Vec<Val>>) -> Result<Vec<Val>> {
        while outcome.as_ref().is_err_and(|error| error.is::<Suspended>()) {
            match self.save(store, stage) {
                Ok(()) => return Err(I32Exit(Status::SUSPENDED.0.into()).into()),
                Err(error) => note_refusal(error),
            }
            outcome = store.resume();
        }
        outcome
    }

    fn save(&self, store: &mut Store<Host>, stage: Stage) -> Result<()> {
        // The module may yet prove invalid, and must then leave no file.
        store.data_mut().state.allow_effects();
        let options = self.options;
        let arguments = options.arguments().iter().filter(|_| options.invoke.is_some());
        let plan = Plan {
            stage,
            invoke: options.invoke.clone(),
            arguments: arguments.map(|word| word.to_string_lossy().into_owned()).collect(),
            preloads: options.preload.iter().map(|preload| preload.name.clone()).collect(),
        };
        let wasi = store.data().state.save().context("cannot take a snapshot")?;
        let mut snapshot = Snapshot::take(store)?;
        snapshot.attach(WASI, wasi).attach(PLAN, serde_json::to_vec(&plan)?);
        self.file.expect("nothing else asks for a suspension").fill_with(|file| snapshot.write(file))
    }
}

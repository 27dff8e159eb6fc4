//! The commands `thread` and `wait`. A thread has a store of its own, and sees only the memories that it is given.

use std::fmt::Write;
use std::panic::resume_unwind;
use std::thread::{Builder, Scope, ScopedJoinHandle};

use anyhow::{Context, ensure};
use mimeo_core::{Extern, Instance, Module, Result, SharedMemory, Store};
use wast::WastThread;
use wast::token::Id;

use super::runner::Runner;
use super::{Report, Script};

/// As much as a process's first thread usually has, so that a command fares the same in any thread.
const STACK_SIZE: usize = 8 << 20;

/// The threads that one list of commands has started, and has not waited for.
pub(super) struct Threads<'scope, 'env> {
    scope: &'scope Scope<'scope, 'env>,
    running: Vec<(Id<'env>, ScopedJoinHandle<'scope, Report>)>,
}

impl<'scope, 'env> Threads<'scope, 'env> {
    pub fn new(scope: &'scope Scope<'scope, 'env>) -> Self {
        Self { scope, running: Vec::new() }
    }

    pub fn start<T>(
        &mut self,
        thread: WastThread<'env>,
        parent: &mut Runner<'_, T>,
        script: &'env Script<'env, T>,
    ) -> Result<()> {
        let WastThread { span, name, shared_module, directives } = thread;
        let new_store = script.new_store.context("this runner starts no threads; `run_with_threads` does")?;
        ensure!(self.position(name).is_none(), "a thread named ${} has not been waited for", name.name());
        let shared = shared_module.map(|module| parent.share(module).map(|memories| (module, memories))).transpose()?;
        let work = move || {
            let mut store = new_store()?;
            let mut runner = Runner::new(&mut store)?;
            if let Some((module, memories)) = shared {
                runner.receive(module, memories)?;
            }
            Result::<_>::Ok(script.run(&mut runner, directives))
        };
        let report =
            move || work().unwrap_or_else(|error| script.failure(span, format!("cannot set up the thread: {error:#}")));
        let handle = Builder::new().stack_size(STACK_SIZE).spawn_scoped(self.scope, report);
        self.running.push((name, handle.context("cannot start a thread")?));
        Ok(())
    }

    pub fn wait(&mut self, name: Id<'_>) -> Result<Report> {
        let position = self.position(name).with_context(|| format!("no thread is named ${}", name.name()))?;
        Ok(join(self.running.swap_remove(position).1))
    }

    pub fn wait_for_all(self) -> impl Iterator<Item = Report> {
        self.running.into_iter().map(|(_, handle)| join(handle))
    }

    fn position(&self, name: Id<'_>) -> Option<usize> {
        self.running.iter().position(|(running, _)| running.name() == name.name())
    }
}

fn join(handle: ScopedJoinHandle<'_, Report>) -> Report {
    handle.join().unwrap_or_else(|panic| resume_unwind(panic))
}

/// All of an instance that another thread can use: the shared memories that it exports, by name.
pub(super) struct SharedExports(Vec<(String, SharedMemory)>);

impl SharedExports {
    pub fn of<T>(store: &mut Store<T>, instance: Instance) -> Result<Self> {
        let memories = instance.exports(&mut *store).filter_map(|it| Some((it.name().to_owned(), it.into_memory()?)));
        let mut memories: Vec<_> = memories.collect();
        memories.retain(|(_, memory)| memory.ty(&*store).is_shared());
        let shared = memories.into_iter().map(|(name, memory)| Ok((name, memory.share(&mut *store)?)));
        shared.collect::<Result<_>>().map(Self)
    }

    /// Makes an instance that exports them under the same names.
    pub fn instantiate<T>(self, store: &mut Store<T>) -> Result<Instance> {
        let mut text = String::from("(module");
        for (name, memory) in &self.0 {
            let ty = memory.ty();
            let name = name.bytes().map(|byte| format!("\\{byte:02x}")).collect::<Vec<_>>().concat();
            let (address, maximum) = (if ty.is_64() { "i64" } else { "i32" }, ty.maximum().unwrap_or_default());
            let pages = if ty.page_size() == 1 { "(pagesize 1)" } else { "" };
            write!(text, r#"(memory (export "{name}") (import "" "") {address} 0 {maximum} shared {pages})"#)?;
        }
        let module = Module::new(store.engine(), text + ")")?;
        let imports: Vec<Extern> = self.0.into_iter().map(|(_, memory)| memory.into()).collect();
        Instance::new(store, &module, &imports)
    }
}

//! wasi-threads: a module starts threads, each a new instance of it in a new store, which share its imported memory.
//!
//! ```
//! use mimeo::wasi::threads::Threads;
//! use mimeo::wasi::{WasiCtxBuilder, p1};
//! use mimeo::{Engine, Linker, Module, Store};
//!
//! let engine = Engine::default();
//! let module = Module::new(&engine, r#"(module
//!     (import "env" "memory" (memory 1 1 shared))
//!     (import "wasi" "thread-spawn" (func $spawn (param i32) (result i32)))
//!     (func (export "wasi_thread_start") (param $id i32) (param $argument i32)
//!         (i32.atomic.store (i32.const 0) (local.get $argument))
//!         (drop (memory.atomic.notify (i32.const 0) (i32.const 1))))
//!     (func (export "run") (result i32)
//!         (drop (call $spawn (i32.const 7)))
//!         (drop (memory.atomic.wait32 (i32.const 0) (i32.const 0) (i64.const -1)))
//!         (i32.atomic.load (i32.const 0))))"#)?;
//!
//! let mut linker = Linker::<p1::WasiP1Ctx>::new(&engine);
//! p1::add_to_linker_sync(&mut linker, |wasi| wasi)?;
//! let mut store = Store::new(&engine, WasiCtxBuilder::new().build_p1());
//! let threads = Threads::new(&mut linker, &mut store, &module, 8, |mut parent| {
//!     let wasi = parent.data_mut().for_thread();
//!     Ok(Store::new(parent.engine(), wasi))
//! })?;
//! let instance = linker.instantiate(&mut store, &module)?;
//! let outcome = instance.get_typed_func::<(), i32>(&mut store, "run")?.call(&mut store, ());
//! assert_eq!(threads.finish(outcome)?, 7);
//! # Ok::<(), mimeo::Error>(())
//! ```

mod head_start;
mod roster;

use std::panic::{self, AssertUnwindSafe};
use std::sync::{Arc, OnceLock};
use std::{fmt, thread};

use anyhow::{Context, ensure};
use mimeo_core::{
    AsContextMut, Caller, ExternType, FuncType, ImportType, Linker, Memory, MemoryType, Module, Result, SharedMemory,
    Store, StoreContextMut, ValType,
};

use self::head_start::HeadStart;
use self::roster::Roster;

const SPAWN: (&str, &str) = ("wasi", "thread-spawn");
const START: &str = "wasi_thread_start";
/// Preview 1's `EAGAIN`, negated.
const NO_THREAD: i32 = -6;

/// The threads of one guest. An exit, a trap or a timeout in one of them ends all, and so does dropping this.
pub struct Threads(Arc<Roster>);

type NewStore<T> = dyn Fn(StoreContextMut<'_, T>) -> Result<Store<T>> + Send + Sync;

/// What it takes to start a thread.
struct Spawner<T: 'static> {
    roster: Arc<Roster>,
    module: Module,
    /// The embedder's own definitions.
    linker: Linker<T>,
    new_store: Box<NewStore<T>>,
    /// By the names of their imports. They are the first store's alone until it starts a thread.
    memories: Vec<(String, String, Memory)>,
    shared: OnceLock<Vec<SharedMemory>>,
}

impl Threads {
    /// Whether a module imports a shared memory or `wasi.thread-spawn`.
    pub fn are_imported_by(module: &Module) -> bool {
        module.imports().any(|import| is_spawn(&import) || shared_memory(&import).is_some())
    }

    /// Defines `wasi.thread-spawn`, and makes each shared memory that `module` imports and `linker` lacks.
    ///
    /// Call this when `linker` has all else, of which only a `shared` memory may belong to a store. At most `limit`
    /// threads run at once, the first included. `new_store` is given the store of a thread that starts another, and
    /// makes the new one's, with its timeout, fuel and limiter; if it fails, so does that call.
    ///
    /// # Errors
    /// If the module could not run as a thread, a memory cannot be made, or the linker has `wasi.thread-spawn` already
    /// and does not allow shadowing.
    pub fn new<T: Send + 'static>(
        linker: &mut Linker<T>,
        mut store: impl AsContextMut<Data = T>,
        module: &Module,
        limit: usize,
        new_store: impl Fn(StoreContextMut<'_, T>) -> Result<Store<T>> + Send + Sync + 'static,
    ) -> Result<Self> {
        if module.imports().any(|import| is_spawn(&import)) {
            check_shape(module)?;
        }
        let (embedders, mut memories) = (linker.clone(), Vec::new());
        for import in module.imports() {
            let Some(ty) = shared_memory(&import) else { continue };
            let memory = match linker.get_by_import(&mut store, &import) {
                Some(item) => item.into_memory(),
                None => {
                    let memory = Memory::new(&mut store, ty)?;
                    linker.define(&store, import.module(), import.name(), memory)?;
                    Some(memory)
                }
            };
            memories.extend(memory.map(|memory| (import.module().to_owned(), import.name().to_owned(), memory)));
        }
        let roster = Arc::new(Roster::new(limit));
        let spawner = Spawner {
            roster: Arc::clone(&roster),
            module: module.clone(),
            linker: embedders,
            new_store: Box::new(new_store),
            memories,
            shared: OnceLock::new(),
        };
        Arc::new(spawner).define(linker).map(|()| Self(roster))
    }

    /// Takes the outcome of the first thread's call, stops the other threads and waits for them.
    ///
    /// # Errors
    /// That of the thread that exited or failed first.
    pub fn finish<R>(self, outcome: Result<R>) -> Result<R> {
        match self.0.close() {
            None => outcome,
            Some(Ok(error)) => Err(error),
            Some(Err(panic)) => panic::resume_unwind(panic),
        }
    }
}

impl Drop for Threads {
    fn drop(&mut self) {
        self.0.close();
    }
}

impl fmt::Debug for Threads {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_struct("Threads").finish_non_exhaustive()
    }
}

fn is_spawn(import: &ImportType<'_>) -> bool {
    (import.module(), import.name()) == SPAWN
}

fn shared_memory(import: &ImportType<'_>) -> Option<MemoryType> {
    if let ExternType::Memory(ty) = import.ty() { Some(ty).filter(MemoryType::is_shared) } else { None }
}

fn check_shape(module: &Module) -> Result<()> {
    ensure!(
        module.imports().any(|import| shared_memory(&import).is_some()),
        "a module that starts threads must import a shared memory; link it with --import-memory and --shared-memory"
    );
    let start = FuncType::new(module.engine(), [ValType::I32, ValType::I32], []);
    ensure!(
        matches!(module.get_export(START), Some(ExternType::Func(ty)) if ty.matches(&start)),
        "a module that starts threads must export `{START}` as (func (param i32 i32))"
    );
    Ok(())
}

impl<T: Send + 'static> Spawner<T> {
    fn define(self: Arc<Self>, linker: &mut Linker<T>) -> Result<()> {
        linker.func_wrap(SPAWN.0, SPAWN.1, move |caller: Caller<'_, T>, argument: i32| self.spawn(caller, argument))?;
        Ok(())
    }

    fn spawn(self: &Arc<Self>, mut caller: Caller<'_, T>, argument: i32) -> Result<i32> {
        if self.shared.get().is_none() {
            let shared = self.memories.iter().map(|(.., memory)| memory.share(&mut caller)).collect::<Result<_>>()?;
            _ = self.shared.set(shared);
        }
        let store = (self.new_store)(caller.as_context_mut())?;
        let Some(member) = self.roster.admit(caller.interrupt_handle(), store.interrupt_handle()) else {
            return Ok(NO_THREAD);
        };
        let (id, spawner, head_start) = (member.id, Arc::clone(self), Arc::new(HeadStart::default()));
        let parents = Arc::clone(&head_start);
        let started = thread::Builder::new().name(format!("guest-{id}")).spawn(move || {
            match panic::catch_unwind(AssertUnwindSafe(|| spawner.run(store, id, argument, &parents))) {
                Ok(Ok(())) => {}
                Ok(Err(error)) => member.end_all(Ok(error)),
                Err(panic) => member.end_all(Err(panic)),
            }
        });
        let id = started.map_or(NO_THREAD, |_| id);
        head_start.begin();
        Ok(id)
    }

    fn run(self: Arc<Self>, mut store: Store<T>, id: i32, argument: i32, parents: &HeadStart) -> Result<()> {
        let mut linker = self.linker.clone();
        linker.allow_shadowing(true);
        for ((module, name, _), memory) in self.memories.iter().zip(self.shared.get().into_iter().flatten()) {
            linker.define(&store, module, name, memory.clone())?;
        }
        Arc::clone(&self).define(&mut linker)?;
        let instance = linker.instantiate(&mut store, &self.module);
        let start = instance.and_then(|instance| instance.get_typed_func::<_, ()>(&mut store, START));
        parents.wait_out();
        start.and_then(|start| start.call(&mut store, (id, argument))).with_context(|| format!("in thread {id}"))
    }
}

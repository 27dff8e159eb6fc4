//! Joins the runtime to whichever tier an engine uses. The public API is built on this.
#![allow(unsafe_code)]

use std::any::Any;
use std::sync::Arc;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;

use anyhow::Result;
#[cfg(native)]
use mimeo_code::CodegenOptions;
use mimeo_interpreter as interpreter;
use mimeo_module::settings::{Settings, Tier, Validation};
use mimeo_module::statistics::Counters;
use mimeo_module::{DefinedFuncIndex, InvalidModule, Module, ModuleBytes};
#[cfg(native)]
use mimeo_native as native;
use mimeo_runtime::suspension::HostCall;
use mimeo_runtime::{BoundsMode, Extern, Failure, Frames, Function, InstanceId, PreparedModule, RawVal, Store};
use mimeo_templates::Arch;

use crate::program::{Code, Program};
#[cfg(native)]
use crate::tiering::Tiering;

/// An engine: its settings, and the machinery that they select. A store is interpreted or compiled, never both.
pub struct Executor {
    pub settings: Arc<Settings>,
    pub counters: Arc<Counters>,
    /// Why [`Tier::Auto`] interprets on a platform that has compilers.
    pub fallback_reason: Option<String>,
    #[cfg(native)]
    pub tiering: Option<Tiering>,
}

/// When eager validation gives its verdict on a module's function bodies.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Verdict {
    AtLoad,
    /// Where another thread can take the work, that is left to the caller.
    MayFollow,
}

impl Executor {
    #[cfg(native)]
    pub fn new(settings: Settings) -> Result<Self> {
        if let Some(signal) = settings.interrupt_signal {
            anyhow::ensure!(
                mimeo_sys::interrupts::can_interrupt_with(signal),
                "signal {signal} cannot serve for timeouts"
            );
        }
        let (settings, counters) = (Arc::new(settings), Arc::default());
        let (mut tiering, mut fallback_reason) = (None, None);
        if settings.tier != Tier::Interpreter {
            match native::prepare(&settings) {
                Ok(()) => {
                    native::register_stubs(&settings)?;
                    tiering = Some(Tiering::new(&settings)?);
                }
                Err(error) if settings.tier == Tier::Auto => fallback_reason = Some(format!("{error:#}")),
                Err(error) => return Err(error),
            }
        }
        Ok(Self { settings, counters, fallback_reason, tiering })
    }

    #[cfg(not(native))]
    pub fn new(settings: Settings) -> Result<Self> {
        let interprets = matches!(settings.tier, Tier::Auto | Tier::Interpreter);
        anyhow::ensure!(interprets, "Mimeo generates code only for Linux on x86_64 and AArch64; use the interpreter");
        Ok(Self { settings: Arc::new(settings), counters: Arc::default(), fallback_reason: None })
    }

    /// Whether its stores run machine code.
    pub fn is_compiling(&self) -> bool {
        #[cfg(native)]
        return self.tiering.is_some();
        #[cfg(not(native))]
        false
    }

    /// Fails if its guests could not be stopped from another thread.
    pub fn check_interruptible(&self) -> Result<()> {
        #[cfg(native)]
        if self.is_compiling() {
            let refusal =
                "this process may not signal its own threads, so only the interpreter could be stopped in time";
            anyhow::Context::context(mimeo_sys::interrupts::check_allowed(), refusal)?;
        }
        Ok(())
    }

    /// Decodes and validates a module.
    pub fn load(&self, bytes: ModuleBytes, verdict: Verdict) -> Result<Program, InvalidModule> {
        let mut module = self.counters.load_time.measure(|| Module::decode(bytes))?;
        let is_left =
            verdict == Verdict::MayFollow && module.validating_threads() > 1 && self.settings.threads.most_beside() > 0;
        if self.settings.validation == Validation::Eager && !is_left {
            self.counters.validate_time.measure(|| module.validate(self.settings.threads))?;
        }
        Ok(self.adopt(PreparedModule::new(Arc::new(module))))
    }

    pub fn adopt(&self, prepared: PreparedModule) -> Program {
        self.counters.functions.add(prepared.module.bodies.len() as u64);
        Program::new(prepared)
    }

    pub fn new_store(&self, data: Box<dyn Any>) -> Store {
        Store::new(self.settings.clone(), self.new_frames(), data)
    }

    /// An empty chain of calls.
    pub fn new_frames(&self) -> Box<dyn Frames> {
        #[cfg(native)]
        if self.tiering.is_some() {
            return Box::new(native::NativeFrames);
        }
        Box::new(interpreter::Stack::new(&self.settings))
    }

    /// Instantiates a program of this engine in a store of this engine, and runs its start function.
    pub fn instantiate(
        &self,
        store: &mut Store,
        program: &Program,
        imports: &[Extern],
    ) -> Result<InstanceId, Box<Failure>> {
        let instantiate = || {
            store.instantiate(&program.prepared, imports, |bounds| self.code(program, bounds).map(Code::for_instance))
        };
        let instance = self.counters.instantiate_time.measure(instantiate)?;
        if let Some(start) = program.prepared.module.start.filter(|_| store.restoring.is_none()) {
            match store.function(store.instances[instance].func_ref(start)) {
                // It is the instance that calls an imported start function, so that can reach its exports.
                Function::Host(id) => {
                    store.suspension.is_starting = store.settings.suspendable;
                    store.call_host(id, Some(instance), &mut []).map_err(|cause| *cause)?;
                }
                // SAFETY: A start function has no parameters.
                function => unsafe { self.call(store, function, &mut []) }?,
            }
        }
        Ok(instance)
    }

    /// Calls a function. `cells` holds the arguments and receives the results, so it is as long as either list.
    ///
    /// # Safety
    /// The store must be this engine's, and each argument must be a valid value of its parameter's type in that store.
    #[inline]
    pub unsafe fn call(&self, store: &mut Store, function: Function, cells: &mut [RawVal]) -> Result<(), Box<Failure>> {
        match function {
            Function::Host(id) => store.call_host(id, None, cells).map_err(|cause| (*cause).into()),
            #[cfg(native)]
            Function::Guest { instance, func } if self.tiering.is_some() => {
                // SAFETY: The caller's promise.
                unsafe { native::call(store, instance, func, cells) }
            }
            Function::Guest { instance, func } => interpreter::call(store, instance, func, cells),
        }
    }

    /// Goes on with the store's suspended call. `cells` is as long as either list of its function, and gets the results.
    ///
    /// # Safety
    /// The store must be this engine's.
    pub unsafe fn resume(&self, store: &mut Store, cells: &mut [RawVal]) -> Result<(), Box<Failure>> {
        #[cfg(native)]
        if let (Some(tiering), Some(call)) = (&self.tiering, &store.suspension.call) {
            for frame in &call.frames {
                tiering
                    .prepare_resumption(&native::shared_code_of(&store.instances[frame.instance]), frame.shape.func)?;
                native::check_resumable(store, frame)?;
            }
        }
        store.make_ready();
        let call = store.suspension.call.take().expect("the store has a suspended call");
        if let (Some(HostCall { caller, arguments, .. }), []) = (&call.host_call, &call.frames[..]) {
            // A tail call has left no frame.
            let Function::Host(id) = call.function(store) else { unreachable!("the callee is the host's") };
            cells[..arguments.len()].copy_from_slice(arguments);
            return store.call_host(id, Some(*caller), cells).map_err(|cause| (*cause).into());
        }
        #[cfg(native)]
        if self.tiering.is_some() {
            store.suspension.resuming = Some(call);
            // SAFETY: A store holds only a call that it has suspended or has checked.
            let outcome = unsafe { native::resume(store, cells) };
            store.abandon_suspension();
            return outcome;
        }
        interpreter::resume(store, *call, cells)
    }

    /// Gives a function that prepares each function of a program as its first call would.
    pub fn precompiler(&self, program: &Program) -> Result<impl Fn(DefinedFuncIndex) -> Result<()> + Sync + use<>> {
        self.code(program, self.expected_bounds(&program.prepared)).map(|code| move |func| code.prepare(func))
    }

    /// Runs `compile` for every function, on as many threads as the engine may use. `progress` is called on this one.
    pub fn for_each_function(
        &self,
        module: &Module,
        progress: &dyn Fn(usize, usize),
        compile: impl Fn(DefinedFuncIndex) -> Result<()> + Sync,
    ) -> Result<()> {
        let total = module.bodies.len();
        // Small enough to share the work evenly, and large enough that threads seldom meet at the counters.
        let batch = (total / 1024).clamp(1, 64);
        let (next, done) = (AtomicUsize::new(0), AtomicUsize::new(0));
        let work = |report: &dyn Fn(usize, usize)| loop {
            let start = next.fetch_add(batch, Relaxed);
            if start >= total {
                return Ok(());
            }
            let end = total.min(start + batch);
            let outcome = (start..end).try_for_each(|index| compile(DefinedFuncIndex(index as u32)));
            outcome.inspect_err(|_| next.store(total, Relaxed))?;
            report(done.fetch_add(end - start, Relaxed) + end - start, total);
        };
        let threads = self.settings.threads;
        let outcomes = threads.run_with_own(total, "mimeo-compile", || work(&|_, _| {}), || work(progress));
        outcomes.into_iter().collect::<Result<()>>()?;
        progress(total, total);
        Ok(())
    }

    pub fn expected_bounds(&self, prepared: &PreparedModule) -> BoundsMode {
        BoundsMode::expected(&self.settings, &prepared.module, Arch::HOST, prepared.low_address())
    }

    /// The program's code for instances with these memories.
    pub fn code(&self, program: &Program, bounds: BoundsMode) -> Result<Code> {
        let mut variants = program.code.lock();
        if let Some(code) = variants.iter().find(|code| code.serves(bounds)) {
            return Ok(code.clone());
        }
        let (module, settings) = (program.prepared.module.clone(), self.settings.clone());
        #[cfg(native)]
        if let Some(tiering) = &self.tiering {
            let options = CodegenOptions::new(&settings, bounds);
            if settings.debug_jit && settings.tier != Tier::Optimized && module.custom_section(".debug_info").is_some()
            {
                let code = crate::tiering::compile_for_debugger(module, settings, self.counters.clone(), options)?;
                return Ok(variants.push_mut(Code::Native(code)).clone());
            }
            let make = |compiler, place| {
                native::ModuleCode::new(
                    module.clone(),
                    settings.clone(),
                    self.counters.clone(),
                    options,
                    compiler,
                    place,
                )
            };
            let code = match program.entry.as_ref().and_then(|entry| entry.code(options, tiering, make)) {
                Some(code) => code,
                None => make(tiering.compiler().0, native::CodePlace::Shared)?,
            };
            return Ok(variants.push_mut(Code::Native(code)).clone());
        }
        Ok(variants.push_mut(Code::Interpreted(Arc::new(interpreter::Code::new(module, settings)))).clone())
    }
}

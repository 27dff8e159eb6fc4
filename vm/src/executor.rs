//! Joins the runtime to whichever tier an engine uses. The public API is built on this.

use std::any::Any;
use std::sync::{Arc, Mutex, PoisonError};

use anyhow::Result;

use crate::counters::Counters;
use crate::interpreter;
use crate::module::{DefinedFuncIndex, InvalidModule, Module, ModuleBytes};
#[cfg(native)]
use crate::native;
use crate::runtime::{Blueprint, BoundsMode, Extern, Failure, Function, InstanceCode, InstanceId, RawVal, Store};
use crate::settings::{Settings, Tier, Validation};

/// An engine: its settings, and the machinery that they select. A store is interpreted or compiled, never both.
pub struct Executor {
    pub settings: Arc<Settings>,
    pub counters: Arc<Counters>,
    /// Why [`Tier::Auto`] interprets on a platform that has compilers.
    pub fallback_reason: Option<String>,
    #[cfg(native)]
    compiler: Option<Arc<dyn native::Compiler>>,
}

/// A module with the code that has been made for it so far.
pub struct Program {
    pub blueprint: Blueprint,
    /// By [`BoundsMode`].
    code: Mutex<[Option<Arc<InstanceCode>>; BoundsMode::COUNT]>,
}

impl Executor {
    #[cfg(native)]
    pub fn new(settings: Settings) -> Result<Self> {
        if let Some(signal) = settings.interrupt_signal {
            anyhow::ensure!(
                crate::sys::interrupts::can_interrupt_with(signal),
                "signal {signal} cannot serve for timeouts"
            );
        }
        let (settings, counters) = (Arc::new(settings), Arc::default());
        let (mut compiler, mut fallback_reason) = (None, None);
        if settings.tier != Tier::Interpreter {
            match native::prepare(&settings) {
                Ok(()) => {
                    crate::diagnostics::native::register_stubs(&settings)?;
                    compiler = Some(crate::tiering::compiler(&settings)?);
                }
                Err(error) if settings.tier == Tier::Auto => fallback_reason = Some(format!("{error:#}")),
                Err(error) => return Err(error),
            }
        }
        Ok(Self { settings, counters, fallback_reason, compiler })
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
        return self.compiler.is_some();
        #[cfg(not(native))]
        false
    }

    /// Fails if its guests could not be stopped from another thread.
    pub fn check_interruptible(&self) -> Result<()> {
        #[cfg(native)]
        if self.is_compiling() {
            let refusal =
                "this process may not signal its own threads, so only the interpreter could be stopped in time";
            anyhow::Context::context(crate::sys::interrupts::check_allowed(), refusal)?;
        }
        Ok(())
    }

    /// Decodes and validates a module.
    pub fn load(&self, bytes: ModuleBytes) -> Result<Program, InvalidModule> {
        let mut module = self.counters.load_time.measure(|| Module::decode(bytes))?;
        if self.settings.validation == Validation::Eager {
            self.counters.validate_time.measure(|| module.validate(self.settings.threads))?;
        }
        self.counters.functions.add(module.bodies.len() as u64);
        Ok(Program { blueprint: Blueprint::new(Arc::new(module)), code: Mutex::default() })
    }

    pub fn new_store(&self, data: Box<dyn Any>) -> Store {
        #[cfg(native)]
        if self.compiler.is_some() {
            return Store::new(self.settings.clone(), |context| Box::new(native::NativeFrames(context.clone())), data);
        }
        Store::new(self.settings.clone(), |_| Box::new(interpreter::Stack::new(&self.settings)), data)
    }

    /// Instantiates a program of this engine in a store of this engine, and runs its start function.
    pub fn instantiate(
        &self,
        store: &mut Store,
        program: &Program,
        imports: &[Extern],
    ) -> Result<InstanceId, Box<Failure>> {
        let instantiate = || store.instantiate(&program.blueprint, imports, |bounds| self.code(program, bounds));
        let instance = self.counters.instantiate_time.measure(instantiate)?;
        if let Some(start) = program.blueprint.module.start {
            match store.function(store.instances[instance].func_ref(start)) {
                // It is the instance that calls an imported start function, so that can reach its exports.
                Function::Host(id) => store.call_host(id, Some(instance), &mut []).map_err(|cause| *cause)?,
                function => self.call(store, function, &mut [])?,
            }
        }
        Ok(instance)
    }

    /// Calls a function in a store of this engine.
    ///
    /// `cells` holds arguments of the right types and receives the results, so it is as long as either list.
    #[inline]
    pub fn call(&self, store: &mut Store, function: Function, cells: &mut [RawVal]) -> Result<(), Box<Failure>> {
        match function {
            Function::Host(id) => store.call_host(id, None, cells).map_err(|cause| (*cause).into()),
            #[cfg(native)]
            Function::Guest { instance, func } if self.compiler.is_some() => native::call(store, instance, func, cells),
            Function::Guest { instance, func } => interpreter::call(store, instance, func, cells),
        }
    }

    /// Looks up a function of a store of this engine ahead of many calls, if it runs as native code.
    #[cfg(native)]
    pub fn native_callee(&self, store: &Store, function: Function) -> Option<native::Callee> {
        let Function::Guest { instance, func } = function else { return None };
        self.compiler.is_some().then(|| native::Callee::new(&store.instances[instance], func))
    }

    /// Gives a function that prepares each function of a program as its first call would.
    pub fn precompiler(&self, program: &Program) -> Result<Box<dyn Fn(DefinedFuncIndex) -> Result<()> + Send + Sync>> {
        let bounds = BoundsMode::expected(&self.settings, &program.blueprint.module, cfg!(target_arch = "x86_64"));
        let code = self.code(program, bounds)?;
        #[cfg(native)]
        if let Ok(code) = code.clone().downcast::<native::ModuleCode>() {
            return Ok(Box::new(
                move |func| if code.is_compiled(func) { Ok(()) } else { code.compiler.compile(&code, func) },
            ));
        }
        let code = code.downcast::<interpreter::Code>().expect("code that is not native is interpreted");
        Ok(Box::new(move |func| code.prepare(func)))
    }

    /// The program's code for instances with these memories.
    pub fn code(&self, program: &Program, bounds: BoundsMode) -> Result<Arc<InstanceCode>> {
        let module = || program.blueprint.module.clone();
        let mut variants = program.code.lock().unwrap_or_else(PoisonError::into_inner);
        #[cfg(native)]
        if let Some(compiler) = &self.compiler {
            let variant = &mut variants[bounds as usize];
            if let Some(code) = variant {
                return Ok(code.clone());
            }
            let (settings, counters) = (self.settings.clone(), self.counters.clone());
            let code = native::ModuleCode::new(module(), settings, counters, bounds, compiler.clone())?;
            return Ok(variant.insert(code).clone());
        }
        // The interpreter checks every access, so one translation serves every mode.
        let _ = bounds;
        Ok(variants[0].get_or_insert_with(|| Arc::new(interpreter::Code::new(module(), self.settings.clone()))).clone())
    }
}

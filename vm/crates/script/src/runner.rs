//! Carries out a script's commands, one at a time.

use std::collections::HashSet;

use anyhow::{Context, anyhow, bail, ensure};
use mimeo_core::{Engine, Error, Instance, InvalidModule, Linker, Module, Result, Store, ThrownException, Trap, Val};
use wast::core::WastRetCore;
use wast::token::Id;
use wast::{QuoteWat, WastArg, WastDirective, WastExecute, WastInvoke, WastRet, Wat};

use super::names::Names;
use super::threads::SharedExports;
use super::values::{self, Observed};
use super::{reversed, spectest};

/// How a command went, if it did not fail.
pub(super) enum Verdict {
    /// It was not an assertion.
    Done,
    Passed,
    Reversed(&'static str),
}

pub(super) struct Runner<'s, T: 'static> {
    store: &'s mut Store<T>,
    linker: Linker<T>,
    /// The names that `register` has given out.
    registered: HashSet<String>,
    modules: Names<Module>,
    instances: Names<Instance>,
    #[cfg(feature = "component")]
    components: super::components::Components<T>,
}

impl<'s, T: 'static> Runner<'s, T> {
    pub fn new(store: &'s mut Store<T>) -> Result<Self> {
        let mut linker = Linker::new(store.engine());
        linker.allow_shadowing(true);
        spectest::define(&mut linker, store)?;
        Ok(Self {
            #[cfg(feature = "component")]
            components: super::components::Components::new(store.engine()),
            store,
            linker,
            registered: HashSet::from(["spectest".to_owned()]),
            modules: Names::new("module"),
            instances: Names::new("instance"),
        })
    }

    pub fn run(&mut self, command: WastDirective<'_>) -> Result<Verdict> {
        #[cfg(feature = "component")]
        if self.components.claims(&command) {
            return self.components.run(self.store, command);
        }
        match command {
            WastDirective::Module(source) => {
                let name = source.name();
                let instance = self.define(source).and_then(|module| self.instantiate(&module));
                self.bind(name, instance)?;
            }
            WastDirective::ModuleDefinition(source) => {
                self.define(source).context("expected a valid module")?;
            }
            WastDirective::ModuleInstance { instance: name, module, .. } => {
                let instance = self.modules.get(module).and_then(|module| self.instantiate(&module));
                self.bind(name, instance)?;
            }
            WastDirective::Register { name, module, .. } => {
                self.linker.instance(&mut *self.store, name, self.instances.get(module)?)?;
                self.registered.insert(name.to_owned());
            }
            WastDirective::Invoke(call) => {
                self.invoke(&call).map_err(|error| mismatch("a call that returns", &Err(error), &[]))?;
            }
            WastDirective::AssertReturn { exec, results, .. } => return self.assert_return(exec, &results),
            WastDirective::AssertTrap { exec, message, .. } => return assert_trap(&self.execute(exec), message),
            WastDirective::AssertExhaustion { call, message, .. } => return assert_trap(&self.invoke(&call), message),
            WastDirective::AssertException { exec, .. } => return assert_exception(&self.execute(exec)),
            WastDirective::AssertUnlinkable { module, message, .. } => return self.assert_unlinkable(module, message),
            WastDirective::AssertInvalid { mut module, message, .. } => {
                let binary = encode(&mut module).context("expected an invalid module, got malformed text")?;
                return self.assert_refused(&binary, "an invalid", message);
            }
            WastDirective::AssertMalformed { mut module, message, .. } => {
                return module
                    .encode()
                    .map_or(Ok(Verdict::Passed), |binary| self.assert_refused(&binary, "a malformed", message));
            }
            WastDirective::AssertInvalidCustom { .. } | WastDirective::AssertMalformedCustom { .. } => {
                bail!("assertions about custom sections are not supported, as a fault in one never refuses a module")
            }
            WastDirective::AssertSuspension { exec, .. } => {
                return assert_trap(&self.execute(exec), Trap::UnhandledTag.reason());
            }
            WastDirective::Thread(_) | WastDirective::Wait { .. } => bail!("a runner has only one thread"),
        }
        Ok(Verdict::Done)
    }

    /// As in Wasmtime, later modules can import from an instance by its name, unless that has been registered.
    fn bind(&mut self, name: Option<Id<'_>>, instance: Result<Instance>) -> Result<()> {
        let instance = self.instances.bind(name, instance).context("expected a module that instantiates")?;
        match name.map(|id| id.name()).filter(|&name| !self.registered.contains(name)) {
            Some(name) => self.linker.instance(&mut *self.store, name, instance).map(drop),
            None => Ok(()),
        }
    }

    /// What another thread gets of the instance `name`.
    pub fn share(&mut self, name: Id<'_>) -> Result<SharedExports> {
        SharedExports::of(self.store, self.instances.get(Some(name))?)
    }

    /// Makes what another thread has shared the instance `name`.
    pub fn receive(&mut self, name: Id<'_>, exports: SharedExports) -> Result<()> {
        self.instances.bind(Some(name), exports.instantiate(self.store)).map(drop)
    }

    fn load(&self, mut source: QuoteWat<'_>) -> Result<Module> {
        Module::from_binary(self.store.engine(), &encode(&mut source)?)
    }

    fn define(&mut self, source: QuoteWat<'_>) -> Result<Module> {
        let name = source.name();
        let module = self.load(source);
        self.modules.bind(name, module)
    }

    fn instantiate(&mut self, module: &Module) -> Result<Instance> {
        self.linker.instantiate(&mut *self.store, module)
    }

    fn execute(&mut self, action: WastExecute<'_>) -> Result<Vec<Observed>> {
        match action {
            WastExecute::Invoke(call) => self.invoke(&call),
            WastExecute::Wat(source) => self.instantiate(&self.load(QuoteWat::Wat(source))?).map(|_| Vec::new()),
            WastExecute::Get { module, global: name, .. } => {
                let global = self.instances.get(module)?.get_global(&mut *self.store, name);
                let value = global.with_context(|| format!("no global is exported as {name:?}"))?.get(&mut *self.store);
                Ok(vec![Observed::new(self.store, &value)?])
            }
        }
    }

    fn invoke(&mut self, call: &WastInvoke<'_>) -> Result<Vec<Observed>> {
        let store = &mut *self.store;
        let func = self.instances.get(call.module)?.get_func(&mut *store, call.name);
        let func = func.with_context(|| format!("no function is exported as {:?}", call.name))?;
        let ty = func.ty(&*store);
        let (wanted, given) = (ty.params().len(), call.args.len());
        ensure!(wanted == given, "{:?} takes {wanted} arguments, not {given}", call.name);
        let arguments = call.args.iter().zip(ty.params()).map(|(argument, ty)| match argument {
            WastArg::Core(argument) => values::argument(store, argument, &ty),
            _ => bail!("component values are not supported"),
        });
        let arguments = arguments.collect::<Result<Vec<_>>>()?;
        let mut results = vec![Val::I32(0); ty.results().len()];
        func.call(&mut *store, &arguments, &mut results)?;
        results.iter().map(|result| Observed::new(store, result)).collect()
    }

    fn assert_return(&mut self, action: WastExecute<'_>, expected: &[WastRet<'_>]) -> Result<Verdict> {
        let patterns = expected.iter().map(|pattern| match pattern {
            WastRet::Core(pattern) => Ok(pattern),
            _ => bail!("component values are not supported"),
        });
        let patterns = patterns.collect::<Result<Vec<_>>>()?;
        let outcome = self.execute(action);
        match &outcome {
            Ok(results)
                if results.len() == patterns.len()
                    && results.iter().zip(&patterns).all(|(result, pattern)| result.matches(pattern)) =>
            {
                Ok(Verdict::Passed)
            }
            _ => Err(mismatch(&list(patterns.iter().copied().map(values::pattern_text)), &outcome, &patterns)),
        }
    }

    fn assert_unlinkable(&mut self, source: Wat<'_>, message: &str) -> Result<Verdict> {
        let expected = format!("a link error ({message:?})");
        let module = self.load(QuoteWat::Wat(source)).map_err(|error| mismatch(&expected, &Err(error), &[]))?;
        match self.instantiate(&module) {
            Ok(_) => bail!("expected {expected}, got an instance"),
            Err(error) if !error.is::<Trap>() && !error.is::<ThrownException>() => Ok(Verdict::Passed),
            Err(error) => Err(mismatch(&expected, &Err(error), &[])),
        }
    }

    /// The standard leaves the wording of a refusal open, so `message` is not compared.
    fn assert_refused(&self, binary: &[u8], kind: &str, message: &str) -> Result<Verdict> {
        let expected = format!("{kind} module ({message:?})");
        let mut engine = self.store.engine().clone();
        // The standard's rule, which stack switching lifts, is put to an engine without that proposal.
        if message == "non-empty tag result type" {
            engine = Engine::new(engine.config().clone().wasm_stack_switching(false))?;
        }
        match Module::validate(&engine, binary) {
            Ok(()) => reversed::reason(message, binary)
                .map(Verdict::Reversed)
                .with_context(|| format!("expected {expected}, got a valid one")),
            Err(error) if error.is::<InvalidModule>() => Ok(Verdict::Passed),
            Err(error) => Err(mismatch(&expected, &Err(error), &[])),
        }
    }
}

pub(super) fn encode(source: &mut QuoteWat<'_>) -> Result<Vec<u8>> {
    source.encode().map_err(|error| anyhow!(error.message()))
}

/// As in the reference interpreter, the script gives the start of the reason. That interpreter appends the index to
/// a reason about a table element, and a few assertions include it.
fn assert_trap(outcome: &Result<Vec<Observed>>, message: &str) -> Result<Verdict> {
    let words = message.trim_end_matches(|letter: char| letter.is_ascii_digit()).trim_end();
    let words = if words.ends_with(" element") { words } else { message };
    match outcome.as_ref().err().and_then(Error::downcast_ref::<Trap>) {
        Some(trap) if trap.reason().starts_with(words) => Ok(Verdict::Passed),
        _ => Err(mismatch(&format!("trap {message:?}"), outcome, &[])),
    }
}

fn assert_exception(outcome: &Result<Vec<Observed>>) -> Result<Verdict> {
    match outcome {
        Err(error) if error.is::<ThrownException>() => Ok(Verdict::Passed),
        _ => Err(mismatch("an exception", outcome, &[])),
    }
}

fn mismatch(expected: &str, outcome: &Result<Vec<Observed>>, patterns: &[&WastRetCore<'_>]) -> Error {
    let actual = match outcome {
        Ok(results) => list(results.iter().enumerate().map(|(at, result)| result.text(patterns.get(at).copied()))),
        Err(error) => match error.downcast_ref::<Trap>() {
            Some(trap) => format!("trap {:?}", trap.reason()),
            None => format!("an error: {}", error.root_cause()),
        },
    };
    anyhow!("expected {expected}, got {actual}")
}

fn list(values: impl Iterator<Item = String>) -> String {
    values.reduce(|list, value| format!("{list} {value}")).unwrap_or_else(|| "no result".to_owned())
}

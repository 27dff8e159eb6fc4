//! Carries out the commands of a script that are about components.

use anyhow::{Context, Error, Result, anyhow, bail};
use mimeo_component::types::ComponentItem;
use mimeo_component::{Component, Instance, Linker, Val};
use mimeo_core::{Engine, InvalidModule, Store, Trap};
use wast::component::WastVal;
use wast::core::{NanPattern, WastArgCore, WastRetCore};
use wast::token::Id;
use wast::{QuoteWat, WastArg, WastDirective, WastExecute, WastInvoke, WastRet, Wat};

use super::names::Names;
use super::runner::{Verdict, encode};

pub(super) struct Components<T: 'static> {
    linker: Linker<T>,
    definitions: Names<Component>,
    instances: Names<Instance>,
    /// Whether the last definition, and the last instance, was a component's.
    has_latest: [bool; 2],
}

const DEFINITION: usize = 0;
const INSTANCE: usize = 1;

fn is_component(source: &QuoteWat<'_>) -> bool {
    matches!(source, QuoteWat::Wat(Wat::Component(_)) | QuoteWat::QuoteComponent(..))
}

impl<T: 'static> Components<T> {
    pub fn new(engine: &Engine) -> Self {
        let mut linker = Linker::new(engine);
        linker.allow_shadowing(true);
        Self { linker, definitions: Names::new("component"), instances: Names::new("instance"), has_latest: [false; 2] }
    }

    /// Whether a command is about a component. It must be asked of each command in turn.
    pub fn claims(&mut self, command: &WastDirective<'_>) -> bool {
        let calls = |call: &WastInvoke<'_>| {
            call.module.map_or(self.has_latest[INSTANCE], |name| self.instances.get(Some(name)).is_ok())
        };
        match command {
            WastDirective::Module(source) => {
                self.has_latest = [is_component(source); 2];
                self.has_latest[INSTANCE]
            }
            WastDirective::ModuleDefinition(source) => {
                self.has_latest[DEFINITION] = is_component(source);
                self.has_latest[DEFINITION]
            }
            WastDirective::ModuleInstance { module, .. } => {
                self.has_latest[INSTANCE] =
                    module.map_or(self.has_latest[DEFINITION], |name| self.definitions.get(Some(name)).is_ok());
                self.has_latest[INSTANCE]
            }
            WastDirective::AssertInvalid { module, .. } | WastDirective::AssertMalformed { module, .. } => {
                is_component(module)
            }
            WastDirective::AssertUnlinkable { module, .. } => matches!(module, Wat::Component(_)),
            WastDirective::Invoke(call) => calls(call),
            WastDirective::AssertReturn { exec, .. } | WastDirective::AssertTrap { exec, .. } => match exec {
                WastExecute::Invoke(call) => calls(call),
                WastExecute::Wat(source) => matches!(source, Wat::Component(_)),
                WastExecute::Get { .. } => false,
            },
            _ => false,
        }
    }

    pub fn run(&mut self, store: &mut Store<T>, command: WastDirective<'_>) -> Result<Verdict> {
        match command {
            WastDirective::Module(source) => {
                let name = source.name();
                let component = self.definitions.bind(name, load(store, source));
                self.instantiate(store, name, component)?;
            }
            WastDirective::ModuleDefinition(source) => {
                self.definitions.bind(source.name(), load(store, source)).context("expected a valid component")?;
            }
            WastDirective::ModuleInstance { instance, module, .. } => {
                self.instantiate(store, instance, self.definitions.get(module))?
            }
            WastDirective::Invoke(call) => drop(self.invoke(store, &call).context("expected a call that returns")?),
            WastDirective::AssertReturn { exec, results, .. } => {
                let expected = results.iter().map(result).collect::<Result<Vec<_>>>()?;
                return match self.execute(store, exec) {
                    Ok(actual) if actual.iter().map(canonical).eq(expected.iter().map(canonical)) => {
                        Ok(Verdict::Passed)
                    }
                    outcome => Err(mismatch(&format!("{expected:?}"), outcome)),
                };
            }
            WastDirective::AssertTrap { exec, message, .. } => {
                return match self.execute(store, exec) {
                    Err(error) if is_trap(&error, message) => Ok(Verdict::Passed),
                    outcome => Err(mismatch(&format!("trap {message:?}"), outcome)),
                };
            }
            WastDirective::AssertUnlinkable { module, message, .. } => {
                let component = load(store, QuoteWat::Wat(module)).context("expected a valid component")?;
                return match self.linker.instantiate(store, &component) {
                    Err(error) if !error.is::<Trap>() => Ok(Verdict::Passed),
                    outcome => Err(mismatch(&format!("a link error ({message:?})"), outcome.map(|_| Vec::new()))),
                };
            }
            // The text of a component is resolved and checked in part before it has a binary form.
            WastDirective::AssertInvalid { mut module, message, .. }
            | WastDirective::AssertMalformed { mut module, message, .. } => {
                return match module.encode().map(|binary| Component::validate(store.engine(), &binary)) {
                    Ok(Ok(())) => bail!("expected a refusal ({message:?}), got a valid component"),
                    Ok(Err(error)) if !error.is::<InvalidModule>() => Err(error),
                    _ => Ok(Verdict::Passed),
                };
            }
            _ => unreachable!("it has claimed no other command"),
        }
        Ok(Verdict::Done)
    }

    /// The modules that a named instance exports can be imported from it by that name.
    fn instantiate(&mut self, store: &mut Store<T>, name: Option<Id<'_>>, component: Result<Component>) -> Result<()> {
        let instance = component.and_then(|component| {
            let instance = self.linker.instantiate(&mut *store, &component)?;
            for (export, item) in component.component_type().exports(component.engine()) {
                if let (Some(name), ComponentItem::Module(_), Some(module)) =
                    (name, item.ty, instance.get_module(&mut *store, export))
                {
                    self.linker.instance(name.name())?.module(export, &module)?;
                }
            }
            Ok(instance)
        });
        self.instances.bind(name, instance).map(drop).context("expected a component that instantiates")
    }

    fn execute(&mut self, store: &mut Store<T>, action: WastExecute<'_>) -> Result<Vec<Val>> {
        match action {
            WastExecute::Invoke(call) => self.invoke(store, &call),
            WastExecute::Wat(source) => load(store, QuoteWat::Wat(source))
                .and_then(|it| self.linker.instantiate(store, &it))
                .map(|_| Vec::new()),
            WastExecute::Get { .. } => bail!("a component exports no global"),
        }
    }

    fn invoke(&mut self, store: &mut Store<T>, call: &WastInvoke<'_>) -> Result<Vec<Val>> {
        let func = self.instances.get(call.module)?.get_func(&mut *store, call.name);
        let func = func.with_context(|| format!("no function is exported as {:?}", call.name))?;
        let mut results = vec![Val::Bool(false); func.ty(&*store).results().len()];
        func.call(store, &call.args.iter().map(argument).collect::<Result<Vec<_>>>()?, &mut results).map(|()| results)
    }
}

fn load<T>(store: &Store<T>, mut source: QuoteWat<'_>) -> Result<Component> {
    Component::from_binary(store.engine(), &encode(&mut source)?)
}

/// The scripts give a part of a message, and one of them in Wasmtime's words.
fn is_trap(error: &Error, message: &str) -> bool {
    let message = message.trim_start_matches("wasm trap: ");
    let message = if message == "wasm `unreachable` instruction executed" { "unreachable" } else { message };
    error.is::<Trap>() && causes(error).contains(message)
}

fn causes(error: &Error) -> String {
    let backtrace = error.downcast_ref::<mimeo_core::WasmBacktrace>().map(ToString::to_string);
    error
        .chain()
        .map(ToString::to_string)
        .filter(|text| Some(text) != backtrace.as_ref())
        .collect::<Vec<_>>()
        .join(": ")
}

fn mismatch(expected: &str, outcome: Result<Vec<Val>>) -> Error {
    anyhow!(
        "expected {expected}, got {}",
        outcome.map_or_else(|error| causes(&error), |results| format!("{results:?}"))
    )
}

/// Floats are written alike for modules and components.
fn argument(argument: &WastArg<'_>) -> Result<Val> {
    Ok(match argument {
        WastArg::Component(given) => value(given),
        WastArg::Core(WastArgCore::F32(number)) => value(&WastVal::F32(*number)),
        WastArg::Core(WastArgCore::F64(number)) => value(&WastVal::F64(*number)),
        _ => bail!("a component takes no core value"),
    })
}

fn result(result: &WastRet<'_>) -> Result<Val> {
    Ok(match result {
        WastRet::Component(wanted) => value(wanted),
        WastRet::Core(WastRetCore::F32(NanPattern::Value(number))) => value(&WastVal::F32(*number)),
        WastRet::Core(WastRetCore::F64(NanPattern::Value(number))) => value(&WastVal::F64(*number)),
        WastRet::Core(WastRetCore::F32(_)) => Val::Float32(f32::NAN),
        WastRet::Core(WastRetCore::F64(_)) => Val::Float64(f64::NAN),
        _ => bail!("a component gives no core value"),
    })
}

fn value(given: &WastVal<'_>) -> Val {
    let payload = |payload: &Option<Box<WastVal<'_>>>| payload.as_deref().map(value).map(Box::new);
    macro_rules! convert {
        ($($plain:ident)*) => {
            match given {
                $(WastVal::$plain(it) => Val::$plain(*it),)*
                WastVal::F32(number) => Val::Float32(f32::from_bits(number.bits)),
                WastVal::F64(number) => Val::Float64(f64::from_bits(number.bits)),
                WastVal::String(text) => Val::String(text.to_string()),
                WastVal::List(items) => Val::List(items.iter().map(value).collect()),
                WastVal::Tuple(items) => Val::Tuple(items.iter().map(value).collect()),
                WastVal::Map(entries) => Val::Map(entries.iter().map(|(key, item)| (value(key), value(item))).collect()),
                WastVal::Record(fields) => Val::Record(fields.iter().map(|(name, it)| (name.to_string(), value(it))).collect()),
                WastVal::Variant(name, it) => Val::Variant(name.to_string(), payload(it)),
                WastVal::Enum(name) => Val::Enum(name.to_string()),
                WastVal::Option(it) => Val::Option(payload(it)),
                WastVal::Result(it) => Val::Result(it.as_ref().map(payload).map_err(payload)),
                WastVal::Flags(names) => Val::Flags(names.iter().map(ToString::to_string).collect()),
            }
        };
    }
    convert!(Bool U8 S8 U16 S16 U32 S32 U64 S64 Char)
}

/// A script writes both kinds of list alike, and flags in any order.
fn canonical(value: &Val) -> Val {
    let payload = |payload: &Option<Box<Val>>| payload.as_deref().map(canonical).map(Box::new);
    match value {
        Val::List(items) | Val::FixedLengthList(items) => Val::List(items.iter().map(canonical).collect()),
        Val::Tuple(items) => Val::Tuple(items.iter().map(canonical).collect()),
        Val::Map(entries) => Val::Map(entries.iter().map(|(key, item)| (key.clone(), canonical(item))).collect()),
        Val::Record(fields) => Val::Record(fields.iter().map(|(name, it)| (name.clone(), canonical(it))).collect()),
        Val::Variant(name, it) => Val::Variant(name.clone(), payload(it)),
        Val::Option(it) => Val::Option(payload(it)),
        Val::Result(it) => Val::Result(it.as_ref().map(payload).map_err(payload)),
        Val::Flags(names) => Val::Flags(std::collections::BTreeSet::from_iter(names.clone()).into_iter().collect()),
        _ => value.clone(),
    }
}

//! Runs a case, and records all that can be seen of it.

use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};
use std::time::Duration;

use mimeo::{
    Engine, Error, Extern, Func, Instance, Linker, Module, Result, Store, StoreLimits, StoreLimitsBuilder,
    ThrownException, Trap, Val, WasmBacktrace,
};

use crate::case::{Contents, LIBRARY};
use crate::migration::Migration;
use crate::{Call, Case, Mode, Outcome, Step, Storage, Trace, Value, suspension};

/// No case takes nearly this long, unless a wrong translation has made it endless.
pub(crate) const PATIENCE: Duration = Duration::from_secs(30);

/// A store of a new engine.
pub(crate) fn new_store(case: &Case, mode: Mode) -> Store<StoreLimits> {
    let engine = Engine::new(&mode.config(case.rules)).expect("the machine can run every tier");
    let mut store = limited_store(&engine);
    if let Some(seed) = mode.suspension {
        suspension::arrange(&mut store, seed);
    }
    store
}

pub(crate) fn limited_store(engine: &Engine) -> Store<StoreLimits> {
    let mut store = Store::new(engine, StoreLimitsBuilder::new().memory_size(32 << 20).table_elements(10_000).build());
    store.limiter(|limits| limits);
    store
}

/// Runs a case on a new engine.
pub fn observe(case: &Case, mode: Mode) -> Trace {
    let _low_address = mode.claim_low_address();
    let mut store = new_store(case, mode);
    store.set_timeout(PATIENCE).expect("the timer can start");

    let mut migration = Migration::new(case, mode, &mut store);
    let (mut trace, mut instance, mut moves, mut collections_while_moving) = (Trace::default(), None, 0, 0);
    step(&mut trace, case, &mut store, |store| {
        instance = Some(instantiate(case, mode, store)?);
        Ok(Vec::new())
    });
    if let Some(mut instance) = instance {
        for call in &case.calls {
            step(&mut trace, case, &mut store, |store| match mode.suspension {
                None if let Some(migration) = &mut migration => {
                    invoke_with(store, instance, call, |store, func, arguments, results| {
                        let start =
                            |store: &mut Store<_>| func.call(store, arguments, results).map(|()| results.to_vec());
                        migration.call(store, &mut instance, start).map(|given| results.copy_from_slice(&given))
                    })
                }
                None => invoke(store, instance, call),
                Some(_) => invoke_with(store, instance, call, |store, func, arguments, results| {
                    let (earlier_moves, earlier_collections) = (moves, store.collections());
                    let outcome =
                        suspension::drive(std::pin::pin!(func.call_async(&mut *store, arguments, results)), &mut moves);
                    if moves > earlier_moves {
                        collections_while_moving += store.collections() - earlier_collections;
                    }
                    outcome
                }),
            });
        }
        let exports: Vec<_> = instance.exports(&mut store).map(|it| (it.name().to_owned(), it.into_extern())).collect();
        let is_low = |item: &Extern| matches!(item, Extern::Memory(memory) if memory.data_ptr(&store).addr() < 1 << 31);
        trace.has_low_memory = exports.iter().any(|(_, item)| is_low(item));
        trace.state =
            exports.into_iter().filter_map(|(name, item)| Some((name, contents(&mut store, item)?))).collect();
    }
    if let Some(migration) = migration {
        (moves, trace.inlined_snapshots) = (migration.moves, migration.inlined_snapshots);
    }
    let statistics = store.engine().statistics();
    // A function that the optimizer refuses stays in the baseline, where it would pass unnoticed.
    assert_eq!(statistics.failed_functions, 0, "the optimizer failed");
    let (loop_entries, functions_loaded) = (statistics.osr_entries, statistics.functions_loaded);
    let has_only_own_back_end = statistics.optimized_functions > 0 && statistics.cranelift_functions == 0;
    Trace { loop_entries, functions_loaded, has_only_own_back_end, moves, collections_while_moving, ..trace }
}

fn step<T>(
    trace: &mut Trace,
    case: &Case,
    store: &mut Store<T>,
    action: impl FnOnce(&mut Store<T>) -> Result<Vec<Value>>,
) {
    if let Some(fuel) = case.rules.fuel {
        store.set_fuel(fuel).expect("fuel is counted");
    }
    let result = action(store);
    let frames = result.as_ref().err().and_then(Error::downcast_ref).map_or(&[][..], WasmBacktrace::frames);
    trace.backtraces.push(frames.iter().map(|frame| (frame.func_index(), frame.module_offset())).collect());
    trace.steps.push(Step { outcome: result.map_or_else(outcome_of, Outcome::Returned), fuel: store.get_fuel().ok() });
}

fn outcome_of(error: Error) -> Outcome {
    match error.downcast_ref::<Trap>() {
        Some(&trap) => Outcome::Trapped(trap),
        None if error.is::<ThrownException>() => Outcome::Threw,
        None => Outcome::Failed(format!("{error:#}")),
    }
}

pub(crate) fn instantiate(case: &Case, mode: Mode, store: &mut Store<StoreLimits>) -> Result<Instance> {
    let modules = case.library.iter().chain([&case.module]).map(|source| load(store.engine(), mode, &source.binary));
    let modules = modules.collect::<Result<Vec<_>>>()?;
    link(store, &modules)
}

/// Instantiates a case's library, if it has one, and then its module.
pub(crate) fn link(store: &mut Store<StoreLimits>, modules: &[Module]) -> Result<Instance> {
    let (mut linker, (module, libraries)) =
        (Linker::new(store.engine()), modules.split_last().expect("it has a module"));
    linker.func_wrap("spectest", "print_i32", |_: i32| {})?;
    for library in libraries {
        let library = linker.instantiate(&mut *store, library)?;
        linker.instance(&mut *store, LIBRARY, library)?;
    }
    linker.instantiate(store, module)
}

#[allow(unsafe_code)]
fn load(engine: &Engine, mode: Mode, binary: &[u8]) -> Result<Module> {
    let Some(Storage::Precompiled(folder)) = mode.storage else { return Module::from_binary(engine, binary) };
    let name = BuildHasherDefault::<DefaultHasher>::new().hash_one((binary, engine.precompile_compatibility_hash()));
    let path = folder.join(name.to_string());
    if !path.exists() {
        std::fs::write(&path, engine.precompile_module(binary)?)?;
    }
    // SAFETY: Only the line above writes to that folder.
    unsafe { Module::deserialize_file(engine, path) }
}

pub(crate) fn invoke(store: &mut Store<StoreLimits>, instance: Instance, call: &Call) -> Result<Vec<Value>> {
    invoke_with(store, instance, call, |store, func, arguments, results| func.call(store, arguments, results))
}

fn invoke_with(
    store: &mut Store<StoreLimits>,
    instance: Instance,
    call: &Call,
    run: impl FnOnce(&mut Store<StoreLimits>, Func, &[Val], &mut [Val]) -> Result<()>,
) -> Result<Vec<Value>> {
    let func = instance.get_func(&mut *store, &call.name).expect("a case calls its own exports");
    let mut results = vec![Val::I32(0); func.ty(&*store).results().len()];
    run(store, func, &call.arguments.iter().map(argument).collect::<Vec<_>>(), &mut results)?;
    Ok(results.into_iter().map(|result| value(store, result)).collect())
}

fn contents(store: &mut Store<StoreLimits>, item: Extern) -> Option<Contents> {
    Some(match item {
        Extern::Memory(memory) => Contents::Memory(memory.ty(&*store), memory.data(&*store).to_vec()),
        Extern::Global(global) => {
            let current = global.get(&mut *store);
            Contents::Global(value(store, current))
        }
        Extern::Table(table) => {
            let elements: Vec<_> = (0..).map_while(|index| table.get(&mut *store, index)).collect();
            Contents::Table(elements.into_iter().map(|element| value(store, element.into())).collect())
        }
        _ => return None,
    })
}

fn argument(value: &Value) -> Val {
    match *value {
        Value::I32(bits) => Val::I32(bits.cast_signed()),
        Value::I64(bits) => Val::I64(bits.cast_signed()),
        Value::F32(bits) => Val::F32(bits),
        Value::F64(bits) => Val::F64(bits),
        Value::V128(bits) => Val::V128(bits.into()),
        Value::Null("func") => Val::FuncRef(None),
        Value::Null("extern") => Val::ExternRef(None),
        Value::Null("exn") => Val::ExnRef(None),
        Value::Null(_) => Val::AnyRef(None),
        Value::Reference(_) => unreachable!("only null references are passed"),
    }
}

fn value(store: &Store<StoreLimits>, value: Val) -> Value {
    let reference = |is_null: bool, top| if is_null { Value::Null(top) } else { Value::Reference(top) };
    match value {
        Val::I32(number) => Value::I32(number.cast_unsigned()),
        Val::I64(number) => Value::I64(number.cast_unsigned()),
        Val::F32(bits) => Value::F32(bits),
        Val::F64(bits) => Value::F64(bits),
        Val::V128(bits) => Value::V128(bits.as_u128()),
        Val::FuncRef(func) => reference(func.is_none(), "func"),
        Val::ExternRef(external) => reference(external.is_none(), "extern"),
        Val::ExnRef(exception) => reference(exception.is_none(), "exn"),
        Val::AnyRef(Some(any)) if any.is_i31(store).expect("it is rooted") => Value::Reference("i31"),
        Val::AnyRef(Some(any)) if any.is_struct(store).expect("it is rooted") => Value::Reference("struct"),
        Val::AnyRef(Some(any)) if any.is_array(store).expect("it is rooted") => Value::Reference("array"),
        Val::AnyRef(any) => reference(any.is_none(), "any"),
        _ => unreachable!("WebAssembly 3.0 has no other values"),
    }
}

//! Sequences of API calls, from the host and from inside host functions. Every tier must give the same log.

use arbitrary::{Arbitrary, Unstructured};
use mimeo::*;

use crate::{Mode, Rules};

const EXPORTS: [&str; 9] = ["load", "store", "grow", "throw", "indirect", "tail", "hold", "catch", "repeat"];

#[derive(Arbitrary, Clone, Copy, Debug)]
enum Action {
    Instantiate,
    /// Calls through the typed interface.
    Call {
        func: u8,
        argument: u16,
    },
    /// Calls through the untyped one, with too few, enough or too many values.
    CallLoosely {
        func: u8,
        arguments: u8,
        results: u8,
        is_wide: bool,
    },
    /// Makes the innermost host function return.
    Return(u16),
    /// Makes it fail.
    Fail,
    /// Makes it pass on the error or the exception of the call that it makes.
    Propagate {
        func: u8,
        argument: u16,
    },
    Panic,
    WriteMemory {
        at: u32,
        byte: u8,
    },
    GrowMemory(u8),
    SetElement {
        index: u8,
        func: Option<u8>,
    },
    GrowTable(u8),
    /// Puts a new external object in the global, and keeps a root to it or not.
    Hold {
        number: u32,
        keeps_root: bool,
    },
    SetGlobalWrongly,
    DropRoot,
    Collect,
    SetFuel(u8),
    Interrupt(bool),
}

/// A store's data.
struct World {
    /// The actions still to come, the next one last.
    actions: Vec<Action>,
    log: Vec<String>,
    module: Module,
    imports: Vec<Extern>,
    funcs: Vec<Func>,
    roots: Vec<(OwnedRooted<ExternRef>, u32)>,
}

/// What a host function panics with.
struct Planned;

/// Runs a sequence of actions in every mode.
pub fn api(input: &[u8]) {
    let mut input = Unstructured::new(input);
    let (variety, counts_fuel) = input.arbitrary().unwrap_or((0, false));
    let mut actions: Vec<Action> =
        (0..80).map_while(|_| if input.is_empty() { None } else { input.arbitrary().ok() }).collect();
    actions.reverse();
    actions.push(Action::Instantiate);
    let rules = Rules { deterministic: false, fuel: counts_fuel.then_some(10_000) };
    let run = |mode| run(mode, rules, &actions).unwrap_or_else(|error| panic!("{mode}: {error:#}"));
    let expected = run(Mode::of(Tier::Interpreter));
    for mode in Mode::all(variety) {
        let actual = run(mode);
        let agreed = expected.iter().zip(&actual).take_while(|(expected, actual)| expected == actual).count();
        let (before, expected, actual) = (&expected[..agreed], expected.get(agreed), actual.get(agreed));
        assert_eq!(expected, actual, "{mode}{rules} differs from the interpreter after {before:#?}");
    }
}

fn run(mode: Mode, rules: Rules, actions: &[Action]) -> Result<Vec<String>> {
    static BINARY: std::sync::LazyLock<Vec<u8>> =
        std::sync::LazyLock::new(|| wat::parse_str(include_str!("api.wat")).expect("the guest is well formed"));
    let _low_address = mode.claim_low_address();
    let engine = Engine::new(&mode.config(rules))?;
    let module = Module::from_binary(&engine, &BINARY)?;
    let world = World { actions: actions.to_vec(), log: vec![], module, imports: vec![], funcs: vec![], roots: vec![] };
    let mut store = Store::new(&engine, world);
    rules.fuel.map_or(Ok(()), |fuel| store.set_fuel(fuel))?;
    let callback = Func::wrap(&mut store, |mut caller: Caller<'_, World>, _: u32| perform(caller.as_context_mut()));
    let memory = Memory::new(&mut store, MemoryType::new(1, Some(4)))?;
    let table = Table::new(&mut store, TableType::new(RefType::FUNCREF, 4, Some(8)), Ref::Func(Some(callback)))?;
    let held = Global::new(&mut store, GlobalType::new(ValType::EXTERNREF, Mutability::Var), Val::ExternRef(None))?;
    store.data_mut().imports = vec![callback.into(), memory.into(), table.into(), held.into()];
    store.data_mut().funcs.push(callback);
    while !store.data().actions.is_empty() {
        // A planned panic must arrive here, and leave the store usable.
        let outcome = std::panic::catch_unwind(std::panic::AssertUnwindSafe(|| perform(store.as_context_mut())));
        let outcome = outcome
            .map_err(|panic| panic.downcast::<Planned>().map_or_else(|panic| std::panic::resume_unwind(panic), drop));
        store.data_mut().log.push(format!("{:?}", outcome.map(describe)));
    }
    Ok(store.into_data().log)
}

/// Performs actions until one ends the current host function.
fn perform(mut store: StoreContextMut<'_, World>) -> Result<u32> {
    while let Some(action) = store.data_mut().actions.pop() {
        let outcome = match action {
            Action::Return(value) => return Ok(value.into()),
            Action::Fail => bail!("a planned failure"),
            Action::Propagate { func, argument } => return call(&mut store, func, argument),
            // This runs no panic hook, which a fuzzer would take for a crash.
            Action::Panic => std::panic::resume_unwind(Box::new(Planned)),
            _ => describe(act(&mut store, action)),
        };
        let (held, fuel) = (held_number(&mut store), store.get_fuel().ok());
        store.data_mut().log.push(format!("{action:?}: {outcome}, holding {held:?}, with {fuel:?} fuel"));
    }
    Ok(0)
}

fn act(store: &mut StoreContextMut<'_, World>, action: Action) -> Result<u32> {
    let [_, Extern::Memory(memory), Extern::Table(table), Extern::Global(held)] = store.data().imports[..] else {
        unreachable!("these are the imports")
    };
    match action {
        Action::Instantiate => {
            let (module, imports) = (store.data().module.clone(), store.data().imports.clone());
            let instance = Instance::new(&mut *store, &module, &imports)?;
            let funcs = EXPORTS.map(|name| instance.get_func(&mut *store, name).expect("it is exported"));
            store.data_mut().funcs.extend(funcs);
        }
        Action::Call { func, argument } => return call(store, func, argument),
        Action::CallLoosely { func, arguments, results, is_wide } => {
            let arguments = vec![if is_wide { Val::I64(1) } else { Val::I32(1) }; usize::from(arguments % 3)];
            let mut results = vec![Val::F32(0); usize::from(results % 3)];
            pick(store, func).call(&mut *store, &arguments, &mut results)?;
            assert!(!is_wide && arguments.len() == 1 && results.len() == 1, "a call of the wrong type has run");
            return Ok(results[0].unwrap_i32().cast_unsigned());
        }
        Action::WriteMemory { at, byte } => memory.write(store, (at % 0x1_0100) as usize, &[byte; 4])?,
        Action::GrowMemory(pages) => return Ok(memory.grow(store, (pages % 3).into())? as u32),
        Action::SetElement { index, func } => {
            let element = Ref::Func(func.map(|func| pick(store, func)));
            table.set(store, (index % 9).into(), element)?;
        }
        Action::GrowTable(count) => return Ok(table.grow(store, (count % 4).into(), Ref::Func(None))? as u32),
        Action::Hold { number, keeps_root } => {
            let mut scope = RootScope::new(&mut *store);
            let object = ExternRef::new(&mut scope, number)?;
            held.set(&mut scope, Val::ExternRef(Some(object)))?;
            let root = keeps_root.then(|| object.to_owned_rooted(&mut scope)).transpose()?;
            drop(scope);
            store.data_mut().roots.extend(root.map(|root| (root, number)));
        }
        Action::SetGlobalWrongly => assert!(held.set(store, Val::I32(1)).is_err(), "a global has taken the wrong type"),
        Action::DropRoot => drop(store.data_mut().roots.pop()),
        Action::Collect => _ = store.gc(None),
        Action::SetFuel(fuel) => store.set_fuel(fuel.into())?,
        // Where a running guest notices an interrupt is open, so it is withdrawn before the host function returns.
        Action::Interrupt(calls) => {
            let handle = store.interrupt_handle();
            handle.interrupt();
            let outcome = if calls { call(store, 1, 0) } else { Ok(0) };
            handle.reset();
            return outcome;
        }
        Action::Return(_) | Action::Fail | Action::Propagate { .. } | Action::Panic => {
            unreachable!("`perform` has these")
        }
    }
    Ok(0)
}

fn pick(store: &StoreContextMut<'_, World>, func: u8) -> Func {
    store.data().funcs[usize::from(func) % store.data().funcs.len()]
}

fn call(store: &mut StoreContextMut<'_, World>, func: u8, argument: u16) -> Result<u32> {
    pick(store, func).typed::<u32, u32>(&*store)?.call(store, argument.into())
}

/// The number in the global's object. Checks on the way that every root still leads to its own.
fn held_number(store: &mut StoreContextMut<'_, World>) -> Option<u32> {
    let number =
        |data: Result<Option<&(dyn std::any::Any + Send + Sync)>>| data.expect("it is rooted")?.downcast_ref().copied();
    for (root, expected) in &store.data().roots {
        assert_eq!(number(root.data(&*store)), Some(*expected), "a root has lost its object");
    }
    let (held, mut scope) = (store.data().imports[3].into_global()?, RootScope::new(store));
    let Val::ExternRef(object) = held.get(&mut scope) else { unreachable!("that is its type") };
    number(object?.data(&scope))
}

/// An outcome, without the backtrace, whose offsets differ between tiers where the stack runs out.
fn describe(outcome: Result<u32>) -> String {
    outcome.map_or_else(|error| error.root_cause().to_string(), |value| value.to_string())
}

//! Forged snapshots: real ones with changes, and with the lengths and the checksum put right.

use std::sync::LazyLock;

use arbitrary::{Arbitrary, Unstructured};
use mimeo::{Engine, Func, Instance, Module, Result, Snapshot, Store, StoreLimits, Suspended, Tier};
use twox_hash::XxHash3_64;

use crate::observe::limited_store;
use crate::{Mode, Rules};

const HEADER: usize = 44;
const FUEL: u64 = 20_000;

struct Originals {
    /// The guest, for each tier.
    modules: Vec<Module>,
    /// One from each poll of its first rounds.
    files: Vec<Vec<u8>>,
}

/// Most numbers in an index are small, and a forgery that is nearly right gets furthest.
#[derive(Arbitrary)]
enum Change {
    Add(bool),
    Small(u8),
    Set(u8),
    Insert(u8),
    Remove,
    /// As many bytes from elsewhere.
    Copy(u16, u8),
    Largest,
}

impl Change {
    fn apply(&self, index: &mut Vec<u8>, at: usize) {
        match *self {
            Self::Add(is_up) => index[at] = index[at].wrapping_add(if is_up { 1 } else { u8::MAX }),
            Self::Small(byte) => index[at] = byte % 8,
            Self::Set(byte) => index[at] = byte,
            Self::Insert(byte) => index.insert(at, byte),
            Self::Remove => _ = index.remove(at),
            Self::Copy(from, len) => {
                let from = usize::from(from) % index.len();
                let len = usize::from(len % 16).min(index.len() - from.max(at));
                index.copy_within(from..from + len, at);
            }
            Self::Largest => _ = index.splice(at..=at, [0xff, 0xff, 0xff, 0xff, 0x0f]),
        }
    }
}

/// A forgery must give an error, or an ordinary guest: one with a sound heap, which ends in the same way on every tier.
pub fn snapshots(input: &[u8]) {
    static ORIGINALS: LazyLock<Originals> = LazyLock::new(|| originals().expect("the guest runs"));
    _ = Snapshot::from_bytes(input);
    let mut input = Unstructured::new(input);
    let file = input.choose(&ORIGINALS.files).unwrap_or(&ORIGINALS.files[0]);
    let Ok(snapshot) = Snapshot::from_bytes(forge(file, &mut input)) else { return };
    let endings: Vec<_> = ORIGINALS.modules.iter().map(|module| run(&snapshot, module)).collect();
    assert!(endings.iter().all(|ending| *ending == endings[0]), "the tiers disagree: {endings:#?}");
}

fn forge(file: &[u8], changes: &mut Unstructured<'_>) -> Vec<u8> {
    let field = |number: usize| u64::from_le_bytes(file[12..].as_chunks().0[number]) as usize;
    let (index, rest) = file[HEADER..].split_at(field(0));
    let mut index = index.to_vec();
    while !changes.is_empty()
        && !index.is_empty()
        && let Ok((at, change)) = changes.arbitrary::<(u16, Change)>()
    {
        let at = usize::from(at) % index.len();
        change.apply(&mut index, at);
    }
    let checksum = XxHash3_64::oneshot_with_seed(XxHash3_64::oneshot(&index), &rest[..field(1)]);
    [&file[..12], &(index.len() as u64).to_le_bytes(), &file[20..36], &checksum.to_le_bytes(), &index, rest].concat()
}

fn link(store: &mut Store<StoreLimits>, module: &Module) -> Result<Instance> {
    let pause = Func::wrap(&mut *store, |number: i32| number.wrapping_add(1));
    Instance::new(store, module, &[pause.into()])
}

fn run(snapshot: &Snapshot, module: &Module) -> String {
    let mut store = limited_store(module.engine());
    let restored = snapshot.restore(&mut store, |store| link(store, module));
    store.verify_heap().expect("the heap is sound");
    store.set_fuel(FUEL).expect("fuel is counted");
    let ending = restored.and_then(|_| store.resume());
    store.gc(None).and_then(|()| store.verify_heap()).expect("the heap is sound");
    ending.map_or_else(|error| error.root_cause().to_string(), |results| format!("{results:?}"))
}

fn originals() -> Result<Originals> {
    let load = |mode: Mode| {
        let mut config = mode.config(Rules { deterministic: true, fuel: Some(FUEL) });
        let engine = Engine::new(config.low_memory(false).suspendable(true))?;
        Module::new(&engine, include_str!("../../../vm/tests/api/suspension.wat"))
    };
    let modes = [Mode::of(Tier::Interpreter), Mode::of(Tier::Baseline).with_gc_stress(), Mode::of(Tier::Optimized)];
    let modules = modes.into_iter().map(load).collect::<Result<Vec<_>>>()?;

    let (mut store, mut files) = (limited_store(modules[0].engine()), Vec::new());
    let run = link(&mut store, &modules[0])?.get_typed_func::<i32, (i64, f64)>(&mut store, "run")?;
    store.set_fuel(FUEL)?;
    store.suspend_handle()?.suspend(drop);
    let mut outcome = run.call(&mut store, 3).map(drop);
    while outcome.as_ref().is_err_and(|error| error.is::<Suspended>()) {
        Snapshot::take(&mut store)?.write(files.push_mut(Vec::new()))?;
        store.suspend_handle()?.suspend(drop);
        outcome = store.resume().map(drop);
    }
    outcome.map(|()| Originals { modules, files })
}

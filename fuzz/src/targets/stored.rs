//! Damage to the cache's entries and to precompiled files.
#![allow(unsafe_code)]

use std::fs;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use arbitrary::{Arbitrary, Unstructured};
use mimeo::{Engine, Instance, Module, Result, Store, Tier};

use crate::{Mode, Rules, Storage};

const EXPORTS: [&str; 3] = ["sum", "indirect", "data"];

/// A file of the cache, by its path in there.
type File = (PathBuf, Vec<u8>);

/// What the damage is done to, and the results that it must not change.
struct Original {
    binary: Vec<u8>,
    files: Vec<File>,
    precompiled: Vec<u8>,
    results: Vec<i32>,
}

#[derive(Arbitrary)]
enum Damage {
    Flip {
        at: Place,
        bits: u8,
    },
    Fill {
        at: Place,
        len: u8,
        byte: u8,
    },
    Cut(Place),
    Extend(u8),
    /// The contents of another file of the entry.
    Replace(u8),
}

/// The parts that are read before any checksum lie at the ends of a file.
#[derive(Arbitrary)]
enum Place {
    Head(u8),
    Tail(u8),
    Anywhere(u32),
}

impl Damage {
    fn apply(&self, bytes: &mut Vec<u8>, others: &[File]) {
        let len = bytes.len();
        let find = |place: &Place| match *place {
            Place::Head(offset) => len.min(offset.into()),
            Place::Tail(offset) => len.saturating_sub(offset.into()),
            Place::Anywhere(offset) => offset as usize % (len + 1),
        };
        match self {
            Self::Flip { at, bits } => bytes[find(at)..].iter_mut().take(1).for_each(|byte| *byte ^= bits),
            Self::Fill { at, len, byte } => bytes[find(at)..].iter_mut().take((*len).into()).for_each(|it| *it = *byte),
            Self::Cut(at) => bytes.truncate(find(at)),
            Self::Extend(more) => bytes.resize(len + usize::from(*more), 0),
            Self::Replace(index) => bytes.clone_from(&others[usize::from(*index) % others.len()].1),
        }
    }
}

/// A damaged entry must give the right results. So must a damaged precompiled file, unless it gives an error.
pub fn stored(input: &[u8]) {
    static ORIGINAL: LazyLock<Original> = LazyLock::new(|| original().expect("the module runs"));
    let Original { binary, files, precompiled, results } = &*ORIGINAL;
    let (mut damaged, mut precompiled, mut input) = (files.clone(), precompiled.clone(), Unstructured::new(input));
    while !input.is_empty()
        && let Ok((index, damage)) = input.arbitrary::<(u8, Damage)>()
    {
        let file = damaged.get_mut(usize::from(index) % (files.len() + 1));
        damage.apply(file.map_or(&mut precompiled, |(_, bytes)| bytes), files);
    }

    let folder = tempfile::tempdir().expect("a folder can be made");
    for (path, bytes) in damaged.iter().map(|(path, bytes)| (folder.path().join(path), bytes)) {
        path.parent().map_or(Ok(()), fs::create_dir_all).and_then(|()| fs::write(&path, bytes)).expect("it has room");
    }
    // The second run reads what the first has made of the damage.
    for _ in 0..2 {
        let module = Module::new(&engine(Some(folder.path())), binary);
        assert_eq!(module.and_then(|module| run(&module, &EXPORTS)).expect("damage is only a miss"), *results);
    }

    // SAFETY: The bytes are Mimeo's, damage aside.
    let module = unsafe { Module::deserialize(&engine(None), precompiled) };
    if let Ok(actual) = module.and_then(|module| run(&module, &EXPORTS)) {
        assert_eq!(actual, *results);
    }
}

fn engine(cache: Option<&Path>) -> Engine {
    let mut config = Mode::tier_up_at(50).config(Rules::default());
    config.low_memory(false).cache(cache.map(Storage::cache));
    Engine::new(&config).expect("the machine can run every tier")
}

fn run(module: &Module, exports: &[&str]) -> Result<Vec<i32>> {
    let mut store = Store::new(module.engine(), ());
    let instance = Instance::new(&mut store, module, &[])?;
    exports.iter().map(|name| instance.get_typed_func::<i32, i32>(&mut store, name)?.call(&mut store, 300)).collect()
}

/// Each export is first called by a run of its own, which adds a segment. The data are enough for an image.
fn original() -> Result<Original> {
    let binary = wat::parse_str(include_str!("stored.wat").replace("DATA", &"0123456789abcdef".repeat(17 << 10)))?;
    let (folder, mut files) = (tempfile::tempdir()?, Vec::new());
    for name in EXPORTS {
        run(&Module::new(&engine(Some(folder.path())), &binary)?, &[name])?;
    }
    for entry in Storage::cache(folder.path()).entries()? {
        for file in entry.path.read_dir()? {
            let path = file?.path();
            files.push((path.strip_prefix(&folder)?.to_owned(), fs::read(&path)?));
        }
    }
    files.sort();
    assert!(files.len() >= 3, "a module, a segment and a profile");
    let interpreter = Engine::new(&Mode::of(Tier::Interpreter).config(Rules::default()))?;
    let results = run(&Module::new(&interpreter, &binary)?, &EXPORTS)?;
    Ok(Original { precompiled: engine(None).precompile_module(&binary)?, binary, files, results })
}

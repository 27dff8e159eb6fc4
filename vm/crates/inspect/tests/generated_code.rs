//! Snapshots of generated code, so that a change in its quality shows in review, and the check that it is the same in
//! every process.
#![cfg(native)]

use std::fmt::Write;
use std::path::{Path, PathBuf};

use mimeo_core::{Config, Engine, Instance, Module, Store, internals};
use mimeo_inspect::{Disassembler, Target};
use mimeo_rerun::Turn;

/// The features are named so that a listing is the same on every host.
const TARGETS: [(Target, &str, &str); 2] = [
    (Target::X86_64, "x86_64", "ssse3,sse4.1,sse4.2,popcnt,lzcnt,bmi1,bmi2,avx,avx2"),
    (Target::Aarch64, "aarch64", "lse"),
];

fn folder() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/code")
}

/// Each way of compiling each module, under the name of its snapshot.
fn variants(config: &mut Config) -> Vec<(String, Disassembler)> {
    let engine = Engine::new(config.tier_up_sync(true)).unwrap();
    let mut paths: Vec<_> = folder().read_dir().unwrap().map(|entry| entry.unwrap().path()).collect();
    paths.retain(|path| path.extension().is_some_and(|extension| extension == "wat"));
    paths.sort();
    let mut variants = Vec::new();
    for path in paths {
        let module = Module::from_file(&engine, &path).unwrap();
        let profile = module.get_export("train").map(|_| {
            let mut store = Store::new(&engine, ());
            _ = store.set_fuel(u64::MAX);
            let instance = Instance::new(&mut store, &module, &[]).unwrap();
            instance.get_typed_func::<(), ()>(&mut store, "train").unwrap().call(&mut store, ()).unwrap();
            internals::native_code(&module).unwrap()
        });
        for (target, arch, features) in TARGETS {
            let baseline = || Disassembler::new(&module, target, Some(features.parse().unwrap())).unwrap();
            let mut add =
                |tier, code| variants.push((format!("{}.{tier}.{arch}", path.file_stem().unwrap().display()), code));
            add("baseline", baseline());
            add("optimized", baseline().optimized());
            if let Some(profile) = &profile {
                add("counting", baseline().with_profile(profile.clone()));
                add("profiled", baseline().optimized().with_profile(profile.clone()));
            }
        }
    }
    variants
}

#[test]
fn generated_code_is_as_last_reviewed() {
    let mut settings = insta::Settings::clone_current();
    settings.set_snapshot_path(folder());
    settings.set_prepend_module_to_snapshot(false);
    settings.set_omit_expression(true);
    for (name, code) in variants(&mut Config::new()) {
        let listings: Vec<_> = code.functions().map(|index| code.function(index).unwrap()).collect();
        settings.bind(|| insta::assert_snapshot!(name, without_type_ids(&listings.join("\n"))));
    }
}

/// A signature names a type by its id in the process, which depends on what else has been loaded.
fn without_type_ids(listing: &str) -> String {
    let parts = listing.split('$').map(|part| {
        let (kind, rest) = part.split_at(part.find(|c: char| !c.is_ascii_alphabetic()).unwrap_or(0));
        format!("{kind}{}", rest.trim_start_matches(|c: char| c.is_ascii_digit()))
    });
    parts.collect::<Vec<_>>().join("$")
}

/// Every artifact of every variant, one to a line, under options that reach helpers, fuel and a low memory too.
fn artifacts() -> String {
    let mut text = String::new();
    for config in [&mut Config::new(), Config::new().templates(false).consume_fuel(true).low_memory(true)] {
        for (name, code) in variants(config) {
            code.functions().for_each(|index| writeln!(text, "{name} {:?}", code.artifact(index).unwrap()).unwrap());
        }
    }
    text
}

#[test]
fn two_processes_make_identical_artifacts() {
    mimeo_rerun::twice("two_processes_make_identical_artifacts", |folder, turn| {
        let file = folder.join("artifacts");
        if turn == Turn::Second {
            compare(&artifacts(), &std::fs::read_to_string(file)?);
            return Ok(());
        }
        // These take the type ids that the modules have in the other process.
        let types: String = (0..50).map(|fields| format!("(type (struct {}))", "(field i8)".repeat(fields))).collect();
        let _other = Module::new(&Engine::default(), types)?;
        Ok(std::fs::write(file, artifacts())?)
    })
    .unwrap();
}

fn compare(ours: &str, theirs: &str) {
    assert_eq!(ours.lines().count(), theirs.lines().count());
    ours.lines().zip(theirs.lines()).for_each(|(ours, theirs)| assert_eq!(ours, theirs));
    for symbol in ["StubCell", "HelperCell", "Slot(", "Slots", "TypeTags", "Counter", "CallProfile", "symbol: Code("] {
        assert!(ours.contains(symbol), "no module has a relocation for {symbol}");
    }
}

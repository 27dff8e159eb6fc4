//! Tests that run the modules under `programs/`: WASI commands, and loops that only a limit can end.

use std::fs;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Result, ensure};
use libtest_mimic::Trial;
use mimeo::wasi::{FsPerms, I32Exit, MemoryOutputPipe, WasiCtxBuilder, p1};
use mimeo::{Engine, Instance, Linker, Module, Store, Trap};

use crate::mode::Mode;

pub fn trials() -> Result<Vec<Trial>> {
    let mut trials = Vec::new();
    for mode in Mode::TIERS {
        for entry in fs::read_dir(program("wasi"))? {
            let entry = entry?;
            let name = format!("wasi/{}", entry.file_name().display());
            trials.push(mode.trial(&name, |config| config, move |engine| check_command(engine, &entry.path())));
        }
        trials.push(mode.trial(
            "endless/fuel",
            |config| config.consume_fuel(true),
            |engine| check_endless_loops(engine, Trap::OutOfFuel, |store| store.set_fuel(1_000_000)),
        ));
        trials.push(mode.trial(
            "endless/timeout",
            |config| config,
            |engine| check_endless_loops(engine, Trap::Interrupt, |store| store.set_timeout(Duration::from_millis(10))),
        ));
    }
    Ok(trials)
}

fn program(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("programs").join(name)
}

/// A command exits with 0 or with the number of the step that failed, except for the one that tests exiting.
fn check_command(engine: &Engine, path: &Path) -> Result<()> {
    let expected = if path.ends_with("exit.wat") { (Some(37), &b"ok"[..]) } else { (Some(0), &b""[..]) };
    let scratch = tempfile::tempdir()?;
    let granted = scratch.path().join("granted");
    fs::create_dir(&granted)?;
    let output = MemoryOutputPipe::new(1024);
    let mut grants = WasiCtxBuilder::new();
    grants.stdout(output.clone()).preopened_dir(&granted, ".", FsPerms::ReadWrite)?;

    let mut linker = Linker::new(engine);
    p1::add_to_linker_sync(&mut linker, |wasi| wasi)?;
    let mut store = Store::new(engine, grants.build_p1());
    let instance = linker.instantiate(&mut store, &Module::from_file(engine, path)?)?;
    let status = match instance.get_typed_func::<(), ()>(&mut store, "_start")?.call(&mut store, ()) {
        Ok(()) => None,
        Err(error) => Some(error.downcast::<I32Exit>()?.0),
    };
    let actual = (status, &output.contents()[..]);
    ensure!(actual == expected, "the status and output are {actual:?}, not {expected:?}");
    ensure!(fs::read_dir(&scratch)?.count() == 1, "something was made outside the granted directory");
    Ok(())
}

fn check_endless_loops(engine: &Engine, expected: Trap, limit: fn(&mut Store<()>) -> Result<()>) -> Result<()> {
    let module = Module::from_file(engine, program("fuel-endless.wat"))?;
    for export in module.exports() {
        let mut store = Store::new(engine, ());
        let instance = Instance::new(&mut store, &module, &[])?;
        let endless = instance.get_typed_func::<(), ()>(&mut store, export.name())?;
        limit(&mut store)?;
        let outcome = endless.call(&mut store, ());
        let trap = outcome.as_ref().err().and_then(|error| error.downcast_ref::<Trap>());
        ensure!(trap == Some(&expected), "`{}` ended with {outcome:?}", export.name());
    }
    Ok(())
}

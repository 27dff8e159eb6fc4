//! Precompiled modules, and the cache as a library has it.
#![allow(unsafe_code)]

use mimeo::{Engine, Instance, Module, Precompiled, Result, Store};

use crate::tiers::{assert_fails, on_every_tier};

const ANSWER: &str =
    r#"(memory 1) (data (i32.const 0) "\2a") (func (export "run") (result i32) (i32.load (i32.const 0)))"#;

fn run(module: &Module) -> Result<i32> {
    let mut store = Store::new(module.engine(), ());
    Instance::new(&mut store, module, &[])?.get_typed_func(&mut store, "run")?.call(&mut store, ())
}

fn deserialize(engine: &Engine, bytes: &[u8]) -> Result<Module> {
    // SAFETY: Each test gives what Mimeo has written, damage aside.
    unsafe { Module::deserialize(engine, bytes) }
}

#[test]
fn what_any_tier_precompiles_runs_on_every_tier() {
    on_every_tier(|writer| {
        let bytes = writer.precompile_module(ANSWER.as_bytes())?;
        assert_eq!(Engine::detect_precompiled(&bytes), Some(Precompiled::Module));
        assert_fails(Module::new(writer, &bytes), "Module::deserialize");
        on_every_tier(|reader| {
            let again = deserialize(reader, &bytes)?.serialize()?;
            assert_eq!((run(&deserialize(reader, &bytes)?)?, run(&deserialize(reader, &again)?)?), (42, 42));
            Ok(())
        });
        Ok(())
    });
    assert_eq!(Engine::detect_precompiled(b"\0asm\x01\0\0\0"), None);
}

/// The file was written by an early build, for x86_64. Never renew it.
#[test]
fn a_file_of_format_1_still_opens() {
    on_every_tier(|engine| {
        assert_eq!(run(&deserialize(engine, include_bytes!("format-1.cwasm"))?)?, 42);
        Ok(())
    });
}

#[test]
fn what_cannot_be_read_says_why() {
    let (engine, good) = (Engine::default(), include_bytes!("format-1.cwasm"));
    let changed = |at: usize| [&good[..at], &[good[at] + 1], &good[at + 1..]].concat();
    let module = good.windows(4).position(|bytes| bytes == b"\0asm").unwrap();
    assert_fails(deserialize(&engine, &changed(8)), "version 2");
    assert_fails(deserialize(&engine, &changed(20)), "the header is damaged");
    assert_fails(deserialize(&engine, &changed(module + 9)), "the module in it is damaged");
    assert_fails(deserialize(&engine, &good[..module + 9]), "cut short");
    assert_fails(deserialize(&engine, &wat::parse_str(ANSWER).unwrap()), "not a precompiled module");
}

#[cfg(native)]
mod cache {
    use mimeo::{Cache, CacheConfig, Config};

    use super::*;

    fn load(cache: &Cache, number: usize) -> Result<bool> {
        let (engine, before) = (Engine::new(Config::new().cache(Some(cache.clone())))?, cache.cache_hits());
        let text = format!(r#"{ANSWER} (data "{number:08}{}")"#, "x".repeat(100_000));
        assert_eq!(run(&Module::new(&engine, text)?)?, 42);
        // Longer than a tick of the file system's clock.
        std::thread::sleep(std::time::Duration::from_millis(12));
        Ok(cache.cache_hits() > before)
    }

    #[test]
    fn the_least_recently_used_entries_go_first() -> Result<()> {
        const LIMIT: u64 = 1 << 20;
        let folder = tempfile::tempdir()?;
        let mut config = CacheConfig::new();
        let cache = Cache::new(config.with_directory(folder.path()).with_files_total_size_soft_limit(LIMIT).clone())?;
        for number in 0..30 {
            assert!(!load(&cache, number)? && load(&cache, 0)?, "{number}");
            assert!(cache.entries()?.iter().map(|entry| entry.size).sum::<u64>() < LIMIT + LIMIT / 4);
        }
        assert_eq!((cache.cache_hits(), cache.cache_misses()), (30, 30));
        assert!(load(&cache, 29)? && !load(&cache, 1)?);
        Ok(())
    }

    #[test]
    fn wasmtimes_configuration_file_is_read() -> Result<()> {
        let file = tempfile::NamedTempFile::new()?;
        let read = |text: &str| std::fs::write(&file, text).map(|()| Cache::from_file(Some(file.path())));
        let cache = read(
            "\u{feff}[cache]\r\ndirectory = '/x'\r\nfiles-total-size-soft-limit = '3Gi'\r\ncleanup-interval = '1h'",
        )??;
        assert_eq!((cache.directory().to_str(), cache.files_total_size_soft_limit()), (Some("/x"), 3 << 30));
        assert_fails(read("[cache]\nfiles-total-size-soft-limit = 'big'")?, "`big` is not a size");
        Ok(())
    }
}

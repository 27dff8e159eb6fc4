//! A host that passes strings to a plugin and takes strings back.
//!
//! A string travels as an address and a length in the plugin's memory. The host asks the plugin to allocate the input,
//! and checks every range that the plugin names.

use mimeo::error::Context;
use mimeo::{
    Caller, Engine, Extern, Linker, Memory, Module, Result, Store, StoreLimits, StoreLimitsBuilder, TypedFunc,
};

/// Turns ASCII letters into capitals. A real plugin would be compiled from Rust or C, and read with `from_file`.
const PLUGIN: &str = r#"(module
    (import "host" "log" (func $log (param i32 i32)))
    (memory (export "memory") 1)
    (data (i32.const 0) "shouting")

    ;; One string is in use at a time, so each goes to the start of the second page.
    (func (export "allocate") (param $len i32) (result i32) (local $missing i32)
        (local.set $missing (i32.sub (i32.add (i32.shr_u (local.get $len) (i32.const 16)) (i32.const 2)) (memory.size)))
        (if (i32.gt_s (local.get $missing) (i32.const 0))
            (then (if (i32.lt_s (memory.grow (local.get $missing)) (i32.const 0)) (then unreachable))))
        (i32.const 0x10000))

    (func (export "transform") (param $start i32) (param $len i32) (result i32 i32) (local $at i32)
        (call $log (i32.const 0) (i32.const 8))
        (local.set $at (i32.add (local.get $start) (local.get $len)))
        (loop $next
            (if (i32.gt_u (local.get $at) (local.get $start)) (then
                (local.set $at (i32.sub (local.get $at) (i32.const 1)))
                (if (i32.lt_u (i32.sub (i32.load8_u (local.get $at)) (i32.const 97)) (i32.const 26))
                    (then (i32.store8 (local.get $at) (i32.sub (i32.load8_u (local.get $at)) (i32.const 32)))))
                (br $next))))
        (local.get $start) (local.get $len)))"#;

/// What host functions can reach.
struct Host {
    log: Vec<String>,
    limits: StoreLimits,
}

struct Plugin {
    store: Store<Host>,
    memory: Memory,
    allocate: TypedFunc<u32, u32>,
    transform: TypedFunc<(u32, u32), (u32, u32)>,
}

impl Plugin {
    fn load(engine: &Engine, source: &str) -> Result<Self> {
        let mut linker = Linker::new(engine);
        linker.func_wrap("host", "log", |mut caller: Caller<'_, Host>, start: u32, len: u32| {
            let memory = caller.get_export("memory").and_then(Extern::into_memory).context("no memory is exported")?;
            let (bytes, host) = memory.data_and_store_mut(&mut caller);
            host.log.push(string_at(bytes, start, len)?.to_owned());
            Ok(())
        })?;

        let limits = StoreLimitsBuilder::new().memory_size(1 << 20).build();
        let mut store = Store::new(engine, Host { log: Vec::new(), limits });
        store.limiter(|host| &mut host.limits);
        let instance = linker.instantiate(&mut store, &Module::new(engine, source)?)?;
        Ok(Self {
            memory: instance.get_memory(&mut store, "memory").context("no memory is exported")?,
            allocate: instance.get_typed_func(&mut store, "allocate")?,
            transform: instance.get_typed_func(&mut store, "transform")?,
            store,
        })
    }

    fn transform(&mut self, input: &str) -> Result<String> {
        let len = u32::try_from(input.len())?;
        let start = self.allocate.call(&mut self.store, len)?;
        self.memory.write(&mut self.store, start as usize, input.as_bytes())?;
        let (start, len) = self.transform.call(&mut self.store, (start, len))?;
        Ok(string_at(self.memory.data(&self.store), start, len)?.to_owned())
    }
}

fn string_at(memory: &[u8], start: u32, len: u32) -> Result<&str> {
    let bytes = memory.get(start as usize..).and_then(|rest| rest.get(..len as usize));
    Ok(str::from_utf8(bytes.context("the plugin names a string outside its memory")?)?)
}

fn main() -> Result<()> {
    let mut plugin = Plugin::load(&Engine::default(), PLUGIN)?;
    println!("{}", plugin.transform("hello, plugin")?);
    println!("the plugin logged {:?}", plugin.store.data().log);
    Ok(())
}

#[test]
fn strings_make_the_round_trip() -> Result<()> {
    let mut plugin = Plugin::load(&Engine::default(), PLUGIN)?;
    assert_eq!(plugin.transform("naïve `az{")?, "NAïVE `AZ{");
    assert_eq!(plugin.transform(&"x".repeat(100_000))?, "X".repeat(100_000));
    assert_eq!(plugin.store.data().log, ["shouting", "shouting"]);
    main()
}

#[test]
fn a_string_over_the_memory_limit_fails_and_the_plugin_goes_on() -> Result<()> {
    let mut plugin = Plugin::load(&Engine::default(), PLUGIN)?;
    assert!(plugin.transform(&"x".repeat(2 << 20)).unwrap_err().is::<mimeo::Trap>());
    assert_eq!(plugin.transform("")?, "");
    Ok(())
}

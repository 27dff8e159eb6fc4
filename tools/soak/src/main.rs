//! Loads, runs, traps, times out and drops guests on several threads, and fails if the process grows.

mod footprint;

use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use clap::Parser;
use mimeo::{Config, Engine, Instance, Module, Store, Tier, Trap};

use self::footprint::Footprint;

/// The run is measured after each of this many parts. The first warms the allocator up.
const PARTS: u32 = 10;

/// Checks that a long-lived host stays flat in memory, mappings and descriptors. Linux only.
#[derive(Parser)]
struct Options {
    /// Rounds of load, run, trap, time out and drop.
    #[arg(long, default_value_t = 100_000)]
    rounds: u32,
    /// Threads that share the rounds.
    #[arg(long, default_value_t = 4)]
    threads: u32,
}

/// Allows for the allocator's slack and for a module that the optimizer still holds.
const SLACK: Footprint = Footprint { resident_kib: 8 << 10, mappings: 40, descriptors: 4 };

fn main() -> Result<()> {
    let options = Options::parse();
    let engine = |tier| Engine::new(Config::new().tier(tier).max_wasm_stack(64 << 10));
    let engines = [engine(Tier::Auto)?, engine(Tier::Baseline)?, engine(Tier::Interpreter)?, engine(Tier::Optimized)?];
    let mut warm = None;
    println!("  rounds  resident  mappings  descriptors");
    for part in 1..=PARTS {
        let boundary = |part: u32| (u64::from(options.rounds) * u64::from(part) / u64::from(PARTS)) as u32;
        let (next, end) = (AtomicU32::new(boundary(part - 1)), boundary(part));
        let work = || {
            let mut numbers = std::iter::repeat_with(|| next.fetch_add(1, Relaxed)).take_while(|&number| number < end);
            numbers.try_for_each(|number| {
                round(&engines[number as usize % engines.len()], number).with_context(|| format!("in round {number}"))
            })
        };
        std::thread::scope(|scope| {
            let threads: Vec<_> = (0..options.threads).map(|_| scope.spawn(work)).collect();
            threads.into_iter().try_for_each(|thread| thread.join().expect("no round panics"))
        })?;
        let now = Footprint::of(std::process::id())?;
        println!("{end:8} {now}");
        ensure!(now.is_within(SLACK, *warm.get_or_insert(now)), "the process has grown");
    }
    Ok(())
}

fn round(engine: &Engine, number: u32) -> Result<()> {
    let module = Module::new(engine, guest(number))?;
    let mut store = Store::new(engine, ());
    let instance = Instance::new(&mut store, &module, &[])?;
    let call = |store: &mut Store<()>, name| instance.get_typed_func::<(), u32>(&mut *store, name)?.call(store, ());
    let expect_trap = |store: &mut Store<()>, name, expected| {
        let outcome = call(store, name);
        ensure!(
            outcome.as_ref().err().and_then(|error| error.downcast_ref()) == Some(&expected),
            "{name} gave {outcome:?}"
        );
        Ok(())
    };
    ensure!(call(&mut store, "run")? == number, "the guest gave a wrong result");
    expect_trap(&mut store, "stray", Trap::MemoryOutOfBounds)?;
    expect_trap(&mut store, "recurse", Trap::StackOverflow)?;
    store.set_timeout(Duration::from_micros(200))?;
    expect_trap(&mut store, "spin", Trap::Interrupt)
}

/// A module whose `run` gives `number`. Its struct type spells that number, so no two rounds share their types.
fn guest(number: u32) -> String {
    let fields: String =
        (0..24).map(|bit| if number >> bit & 1 == 1 { " (field i64)" } else { " (field i8)" }).collect();
    format!(
        r#"(module
          (type $unique (struct{fields}))
          (tag $answer (param i32 anyref))
          (memory 1)
          (table 100 funcref)
          (func (export "run") (result i32)
            (i32.store (i32.shl (memory.grow (i32.const 1)) (i32.const 16)) (i32.const {number}))
            (block $caught (result i32 anyref)
              (try_table (catch $answer $caught)
                (throw $answer (i32.load (i32.const 65536)) (struct.new_default $unique)))
              (unreachable))
            (drop))
          (func (export "stray") (result i32) (i32.load (i32.const -8)))
          (func $recurse (export "recurse") (result i32) (i32.eqz (call $recurse)))
          (func (export "spin") (result i32) (loop (br 0)) (unreachable)))"#
    )
}

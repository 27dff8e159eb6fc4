//! Stops guests at arbitrary instructions, and holds what they leave behind to two rules.
//!
//! Every reachable object has valid fields. And the writes that can be seen are exactly those before some point.
//! A timeout's signal picks the instruction, so a failure repeats often but not always.

pub mod threads;
mod writes;

use std::time::Duration;

use anyhow::{Context, Result, ensure};
use mimeo::{Engine, Instance, Module, Store, StoreLimits, Tier, Trap, Val};
use mimeo_templates::Features;

use self::writes::Writes;
use crate::case::Source;
use crate::observe::{instantiate, invoke, new_store};
use crate::programs::{Genome, Program};
use crate::{Case, Mode, Rules};

/// How often each guest is stopped in each mode.
const STOPS: u64 = 8;

fn modes() -> [Mode; 5] {
    let optimized = Mode::of(Tier::Optimized);
    [
        Mode::of(Tier::Interpreter),
        Mode::of(Tier::Baseline),
        optimized,
        optimized.with_checked_bounds(),
        Mode::tier_up_at(20),
    ]
}

fn delay(stop: u64) -> Duration {
    Duration::from_micros(30 + stop * 23)
}

/// Stops the sequence of writes that `choices` stand for. Gives how many of the stops came after its first write.
pub fn check_writes(choices: &[u8]) -> Result<u64> {
    let writes = Writes::new(choices);
    let source = Source::from_text(writes.module());
    let check =
        |mode| stop_writes(&writes, &source, mode).with_context(|| format!("{}\nin the mode {mode}", source.text()));
    // Without optional instructions Cranelift compiles every function, and only Cranelift would remove a store.
    let by_cranelift = modes().map(|mode| mode.with_features(Features::NONE));
    modes().into_iter().chain(by_cranelift).map(check).sum()
}

fn stop_writes(writes: &Writes, source: &Source, mode: Mode) -> Result<u64> {
    let _low_address = mode.claim_low_address();
    let engine = Engine::new(mode.config(Rules::default()).max_wasm_stack(48 << 10))?;
    let mut store = Store::new(&engine, ());
    let instance = Instance::new(&mut store, &Module::from_binary(&engine, &source.binary)?, &[])?;
    let reset = instance.get_typed_func::<(), ()>(&mut store, "reset")?;
    let run = instance.get_typed_func::<(u32, u32), ()>(&mut store, "run")?;
    let read = instance.get_func(&mut store, "read").context("the module exports it")?;
    reset.call(&mut store, ())?;
    run.call(&mut store, (0, 30))?;

    let mut landed = 0;
    for stop in 0..STOPS {
        reset.call(&mut store, ())?;
        store.set_timeout(if writes.recurses { Duration::MAX } else { delay(stop) })?;
        // Frames that are already on the stack move the instruction at which it overflows.
        if let Err(error) = run.call(&mut store, (stop as u32, writes.most_rounds())) {
            ensure!(matches!(error.downcast_ref(), Some(Trap::Interrupt | Trap::StackOverflow)), error);
        }
        store.clear_timeout();
        store.verify_heap()?;
        let mut values = vec![Val::I32(0); read.ty(&store).results().len()];
        read.call(&mut store, &[], &mut values)?;
        let seen: Vec<u32> = values.iter().map(|value| value.unwrap_i32().cast_unsigned()).collect();
        let last = seen.iter().copied().max().unwrap_or(0);
        let expected = writes.state_after(last);
        ensure!(seen == expected, "write {last} can be seen, so `read` should give {expected:?}, but gave {seen:?}");
        landed += u64::from(last > 0);
    }
    Ok(landed)
}

/// Stops a generated program that repeats its calls for ever, and goes on using its store. Gives the number of stops.
pub fn check_program(genome: &Genome) -> Result<u64> {
    let case = Program::new(genome).case;
    let arguments = |call: &crate::Call| call.arguments.iter().map(|value| format!(" {value}")).collect::<String>();
    let calls: String = (case.calls.iter())
        .map(|call| format!("(block (try_table (catch_all 0) (call ${}{}) (br 0)))", call.name, arguments(call)))
        .collect();
    let text = case.module.text();
    let text = format!(r#"{} (func (export "forever") (loop {calls} (br 0))))"#, &text[..text.len() - 1]);
    let case = Case { module: Source::from_text(text), rules: Rules::default(), ..case };
    let check = |mode| stop_program(&case, mode).with_context(|| format!("{}\nin the mode {mode}", case.module.text()));
    modes().into_iter().map(check).sum()
}

fn stop_program(case: &Case, mode: Mode) -> Result<u64> {
    let _low_address = mode.claim_low_address();
    let mut store = new_store(case, mode);
    let instance = instantiate(case, mode, &mut store)?;
    let forever = instance.get_typed_func::<(), ()>(&mut store, "forever")?;
    let mut landed = 0;
    for stop in 0..STOPS {
        use_store(case, &mut store, instance)?;
        store.set_timeout(delay(stop))?;
        let error = forever.call(&mut store, ()).err().context("an endless loop has ended")?;
        landed += u64::from(error.downcast::<Trap>()? == Trap::Interrupt);
        store.clear_timeout();
        store.verify_heap()?;
    }
    use_store(case, &mut store, instance).map(|()| landed)
}

/// Collects, and makes each call once. They may trap or throw, but not fail in any other way.
fn use_store(case: &Case, store: &mut Store<StoreLimits>, instance: Instance) -> Result<()> {
    store.gc(None)?;
    for call in &case.calls {
        if let Err(error) = invoke(store, instance, call) {
            ensure!(error.is::<Trap>() || error.is::<mimeo::ThrownException>(), error);
        }
    }
    store.verify_heap()
}

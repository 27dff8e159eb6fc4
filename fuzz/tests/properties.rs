//! The differential properties. `PROPTEST_CASES` scales them all, and `PROPTEST_RNG_SEED` gives other cases.

use std::cell::Cell;
use std::fmt::Display;
use std::path::Path;

use mimeo::Tier;
use mimeo_fuzz::programs::{Genome, Program};
use mimeo_fuzz::stops::threads::{self, Team};
use mimeo_fuzz::{Finding, Mode, Storage, Trace, hold_to, locals, observe, opcodes, stops, targets};
use mimeo_rerun::Turn;
use mimeo_templates::{Feature, Op, coverage};
use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed, TestError, TestRunner};

/// proptest's default number of cases, at which each property runs as many as it asks for.
const FULL_SCALE: u32 = 256;
const DEFAULT_SEED: u64 = 1;
/// A form that this many modules have not reached is taken to be out of reach.
const MOST_ROUNDS: u64 = 100;

/// Runs a property, and on a failure prints the seed and what the shrunken case gave.
fn check<S: Strategy, E: Display>(cases: u32, stream: u64, strategy: S, property: impl Fn(S::Value) -> Result<(), E>) {
    let defaults = Config::default();
    let seed = if let RngSeed::Fixed(seed) = defaults.rng_seed { seed } else { DEFAULT_SEED };
    let config = Config {
        cases: (u64::from(cases) * u64::from(defaults.cases)).div_ceil(FULL_SCALE.into()) as u32,
        rng_seed: RngSeed::Fixed(seed ^ stream << 32),
        max_shrink_iters: if defaults.max_shrink_iters == u32::MAX { 5000 } else { defaults.max_shrink_iters },
        failure_persistence: None,
        ..defaults
    };
    let outcome = TestRunner::new(config)
        .run(&strategy, |value| property(value).map_err(|it| TestCaseError::fail(it.to_string())));
    if let Err(TestError::Fail(reason, _) | TestError::Abort(reason)) = outcome {
        panic!("\n;; PROPTEST_RNG_SEED={seed}\n{reason}");
    }
}

fn check_opcodes(wanted: impl Fn(Op) -> bool) {
    let ops: Vec<Op> = Op::ALL.into_iter().filter(|&op| wanted(op)).collect();
    assert!(!ops.is_empty());
    let mut untested = Vec::new();
    for op in ops {
        let mut unused = opcodes::usable_forms(op);
        coverage::strike_emitted(&mut unused, || {
            check(1, op as u64, opcodes::probes(), |probes| opcodes::check(op, &probes));
        });
        // Operands are placed at random, so a rare form may take more modules.
        for round in 1..MOST_ROUNDS {
            if unused.is_empty() {
                break;
            }
            coverage::strike_emitted(&mut unused, || {
                check(1, round << 16 | op as u64, opcodes::probes(), |probes| opcodes::check_snippets(op, &probes));
            });
        }
        untested.extend(unused.iter().map(|form| format!("{}: {}", op.name(), form.text())));
    }
    assert!(untested.is_empty(), "no probe has reached these forms:\n{}", untested.join("\n"));
}

fn uses_vectors(op: Op) -> bool {
    op.info().params().iter().chain(&op.info().result).any(|shape| shape.is_vector())
}

/// Runs a fuzz target on random inputs of up to `length` bytes.
fn check_target(target: fn(&[u8]), cases: u32, length: usize) {
    check(cases, 0, proptest::collection::vec(any::<u8>(), 0..length), |input| {
        target(&input);
        Ok::<(), String>(())
    });
}

#[test]
fn scalar_opcodes_match_their_definitions() {
    check_opcodes(|op| op.info().access.is_none() && !uses_vectors(op));
}

#[test]
fn vector_opcodes_match_their_definitions() {
    check_opcodes(|op| op.info().access.is_none() && uses_vectors(op));
}

#[test]
fn memory_opcodes_match_their_definitions() {
    check_opcodes(|op| op.info().access.is_some());
}

#[test]
fn failed_loads_of_operands_keep_their_places() {
    for op in Op::ALL {
        opcodes::check_failed_loads(op).unwrap();
    }
}

#[test]
fn programs_agree_on_every_tier() {
    let [total, finished, entered, low] = [0; 4].map(Cell::new);
    check(1000, 0, Genome::strategy(), |genome| {
        Program::new(&genome).check().map(|summary| {
            total.update(|count| count + 1);
            finished.update(|count| count + u32::from(summary.ran_to_the_end));
            entered.update(|count| count + u32::from(summary.entered_a_loop));
            low.update(|count| count + u32::from(summary.had_low_memory));
        })
    });
    let [total, finished, entered, low] = [total, finished, entered, low].map(Cell::into_inner);
    println!(
        "{total} programs: {finished} ran to the end, {entered} entered optimized code at a loop, {low} had a low memory"
    );
    // Programs that trap at once, or never get hot, would agree without testing anything.
    assert!(total < 100 || (finished >= total / 2 && entered >= total / 4));
    assert!(total < 100 || low >= total / 4 || !cfg!(target_arch = "x86_64"));
}

#[test]
fn kernels_agree_with_the_interpreter() {
    let [total, finished, own] = [0; 3].map(Cell::new);
    check(300, 0, proptest::collection::vec(any::<u8>(), 0..900), |input| {
        Program::kernel(&input).check().map(|summary| {
            total.update(|count| count + 1);
            finished.update(|count| count + u32::from(summary.ran_to_the_end));
            own.update(|count| count + u32::from(summary.own_back_end_modes >= 2));
        })
    });
    let [total, finished, own] = [total, finished, own].map(Cell::into_inner);
    println!(
        "{total} kernels: {finished} ran to the end, {own} went through the own back end with and without a profile"
    );
    assert!(total < 100 || finished >= total * 3 / 4);
    assert!(total < 100 || own >= total * 3 / 4 || !(Feature::Avx2.is_detected() && Feature::Bmi2.is_detected()));
}

#[test]
fn suspended_programs_agree_on_every_tier() {
    let [total, moved] = [0; 2].map(Cell::new);
    check(60, 3, (Genome::strategy(), any::<u16>()), |(genome, seed)| {
        let Program { case, modes } = Program::new(&genome);
        let modes = modes.into_iter().map(|mode| mode.with_suspension(seed)).collect();
        Program { case, modes }.check().map(|summary| {
            total.update(|count| count + 1);
            moved.update(|count| count + u32::from(summary.moved));
        })
    });
    assert!(total.get() < 30 || moved.get() >= total.get() / 2, "{moved:?} of {total:?} programs were suspended");
}

#[test]
fn programs_that_move_between_tiers_give_the_results_and_fuel_of_an_unbroken_run() {
    let [total, moved] = [0; 2].map(Cell::new);
    check(60, 4, (Genome::strategy(), any::<u16>()), |(genome, seed)| {
        let Program { case, modes } = Program::new(&genome);
        // The baseline under stress, the optimizer, and early tier-up.
        let modes = [modes[2], modes[4], modes[5]].map(|mode: Mode| mode.with_migration(seed)).into();
        Program { case, modes }.check().map(|summary| {
            total.update(|count| count + 1);
            moved.update(|count| count + u32::from(summary.moved));
        })
    });
    assert!(total.get() < 30 || moved.get() >= total.get() / 2, "{moved:?} of {total:?} programs were moved");
}

/// Holds programs to the interpreter in the `modes` for a seed. One in four must have `reached` what is tested.
fn check_combination<const N: usize>(
    (cases, stream): (u32, u64),
    modes: impl Fn(u16) -> [Mode; N],
    reached: impl Fn(&Trace) -> bool,
) {
    let [total, hits] = [0; 2].map(Cell::new);
    check(cases, stream, (Genome::strategy(), any::<u16>()), |(genome, seed)| {
        let case = Program::new(&genome).case;
        let expected = observe(&case, Mode::of(Tier::Interpreter));
        let traces = modes(seed).into_iter().map(|mode| hold_to(&expected, &case, mode));
        traces.collect::<Result<Vec<_>, Finding>>().map(|traces| {
            total.update(|count| count + 1);
            hits.update(|count| count + u32::from(traces.iter().any(&reached)));
        })
    });
    println!("{} of {} programs reached the combination", hits.get(), total.get());
    assert!(total.get() < 30 || hits.get() >= total.get() / 4);
}

#[test]
fn async_programs_keep_their_objects_through_collections() {
    let modes = |seed: u16| {
        let tier_up = Mode::tier_up_at(1 + u32::from(seed % 64));
        [Mode::of(Tier::Interpreter), Mode::of(Tier::Baseline), Mode::of(Tier::Optimized), tier_up]
            .map(|mode| mode.with_gc_stress().with_suspension(seed))
    };
    check_combination((30, 5), modes, |trace| trace.collections_while_moving > 0);
}

#[test]
fn snapshots_of_inlined_frames_resume_on_every_tier() {
    let modes = |seed: u16| {
        [Mode::of(Tier::Optimized), Mode::tier_up_at(30 + u32::from(seed % 64))].map(|mode| mode.with_migration(seed))
    };
    check_combination((40, 6), modes, |trace| trace.inlined_snapshots > 0);
}

#[test]
fn forged_snapshots_give_errors_or_ordinary_guests() {
    check_target(targets::snapshots, 2000, 16);
}

/// Both processes have one seed, so the second finds each program that it makes. While it shrinks one, it does not.
fn check_stored(test: &str, storage: fn(&'static Path) -> Storage) {
    let turn = |folder: &Path, turn| {
        let (storage, [total, loaded, ran_dry]) = (storage(Box::leak(folder.into())), [0; 3].map(Cell::new));
        check(40, 2, (Genome::strategy(), prop_oneof![1..1500u64, Just(1 << 40)]), |(genome, fuel)| {
            let mut program = Program::new(&genome);
            // The baseline, the optimizer, and late tier-up.
            program.modes = [1, 4, 6].map(|index| program.modes[index].with_storage(storage)).into();
            // One folder has the module's code with fuel and without, and neither may be taken for the other.
            program.case.rules.fuel = None;
            let free = program.check()?;
            program.case.rules.fuel = Some(fuel);
            let metered = program.check()?;
            total.update(|count| count + 1);
            loaded.update(|count| count + u32::from(free.loaded_code && metered.loaded_code));
            let has_run_dry = free.ran_to_the_end && !metered.ran_to_the_end;
            ran_dry.update(|count| count + u32::from(metered.loaded_code && has_run_dry));
            Ok::<(), Finding>(())
        });
        if turn != Turn::First {
            let [total, loaded, ran_dry] = [total, loaded, ran_dry].map(Cell::into_inner);
            println!("{total} programs: {loaded} had stored code with fuel and without, {ran_dry} ran out of fuel");
            assert!(loaded >= total * 3 / 4 && (total < 20 || ran_dry >= total / 8));
        }
        Ok(())
    };
    mimeo_rerun::twice(test, turn).unwrap();
}

#[test]
fn programs_run_from_the_cache_of_another_process() {
    check_stored("programs_run_from_the_cache_of_another_process", Storage::Cache);
}

#[test]
fn programs_run_from_the_precompiled_files_of_another_process() {
    check_stored("programs_run_from_the_precompiled_files_of_another_process", Storage::Precompiled);
}

#[test]
fn damaged_entries_and_files_give_no_wrong_result() {
    check_target(targets::stored, 100, 60);
}

/// Runs a property that gives how often it has stopped a guest in mid-run, which must be often.
fn check_stops<S: Strategy>(cases: u32, strategy: S, property: impl Fn(S::Value) -> anyhow::Result<u64>) {
    let [total, stops] = [0; 2].map(Cell::new);
    check(cases, 0, strategy, |value| {
        total.update(|count| count + 1);
        property(value).map(|landed| stops.update(|count| count + landed)).map_err(|error| format!("{error:#}"))
    });
    println!("{} guests were stopped {} times", total.get(), stops.get());
    assert!(total.get() < 20 || stops.get() >= 4 * total.get());
}

#[test]
fn stopped_guests_leave_exactly_their_earlier_writes() {
    check_stops(60, proptest::collection::vec(any::<u8>(), 6..24), |choices| stops::check_writes(&choices));
}

#[test]
fn stopped_programs_leave_a_valid_heap_and_a_usable_store() {
    check_stops(40, Genome::strategy(), |genome| stops::check_program(&genome));
}

#[test]
fn timeouts_stop_racing_threads_and_lose_none_of_their_work() {
    let [total, raced, waiting, running] = [0; 4].map(Cell::new);
    check(24, 0, Team::strategy(), |team| {
        let runs = threads::check(&team).map_err(|error| format!("{error:#}"))?;
        for run in runs {
            total.update(|count| count + 1);
            raced.update(|count| count + u32::from(run.raced));
            waiting.update(|count| count + u32::from(run.stopped_a_waiter));
            running.update(|count| count + u32::from(run.stopped_a_runner));
        }
        Ok::<(), String>(())
    });
    let [total, raced, waiting, running] = [total, raced, waiting, running].map(Cell::into_inner);
    println!("{total} runs: {raced} raced, {waiting} stopped a waiting thread, {running} stopped a running one");
    assert!(total < 200 || [raced, waiting, running].iter().all(|&count| count >= total / 8));
}

#[test]
fn shared_locals_keep_their_values() {
    let [total, entered] = [0; 2].map(Cell::new);
    check(150, 0, proptest::collection::vec(any::<u8>(), 0..500), |input| {
        locals::check_function(&input).map(|entered_a_loop| {
            total.update(|count| count + 1);
            entered.update(|count| count + u32::from(entered_a_loop));
        })
    });
    assert!(total.get() < 100 || entered.get() >= total.get() / 4);
}

#[test]
fn unused_locals_change_no_program() {
    check(40, 1, Genome::strategy(), |genome| locals::check_padded(&Program::new(&genome)));
}

#[test]
fn smith_modules_agree_on_every_tier() {
    check_target(targets::smith, 100, 3000);
}

#[test]
fn damaged_modules_are_refused_or_compiled() {
    check_target(targets::bytes, 100, 2000);
}

#[test]
fn api_sequences_agree_on_every_tier() {
    check_target(targets::api, 40, 600);
}

#[test]
fn wasi_sequences_stay_inside_their_grants() {
    check_target(targets::wasi, 100, 1000);
}

#[test]
fn values_pass_through_components_unchanged() {
    let inputs = proptest::collection::vec(any::<u8>(), 0..400);
    check(150, 0, inputs, |input| {
        mimeo_fuzz::components::check_round_trip(&input).map_err(|error| format!("{error:#}"))
    });
}

#[test]
fn garbage_and_damaged_components_give_errors() {
    check_target(targets::components, 300, 600);
}

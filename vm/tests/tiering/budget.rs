//! Functions that would cost Cranelift, or the side tables of its code, too much.

use mimeo::{Config, OptLevel, Tier};

use crate::{Guest, synchronous};

/// Checks that `run`, with this body and an argument of 1, gives 7. Gives how many functions were over the budget.
fn refusals(level: OptLevel, definitions: &str, body: &[String]) -> [u64; 2] {
    let text = format!(r#"(module {definitions} (func (export "run") (param i32) (result i32) {}))"#, body.join(" "));
    [&mut synchronous(1), Config::new().tier(Tier::Optimized)].map(|config| {
        let mut guest = Guest::new(config.opt_level(level), &text);
        assert_eq!(guest.call("run", 1).unwrap(), 7);
        assert_eq!(guest.engine.statistics().failed_functions, 0);
        guest.engine.statistics().over_budget_functions
    })
}

fn stays_in_the_baseline(definitions: &str, body: &[String]) {
    assert_eq!(refusals(OptLevel::Full, definitions, body), [1, 1]);
}

/// Mimeo's own mid-end keeps few values live, so only Cranelift's makes such a function costly.
fn is_too_much_for_cranelift(definitions: &str, body: &[String]) {
    assert_eq!(refusals(OptLevel::Speed, definitions, body), [1, 1]);
    let mut probe = Guest::new(
        Config::new().tier(Tier::Optimized),
        r#"(module (func (export "run") (param i32) (result i32) (local.get 0)))"#,
    );
    probe.call("run", 1).unwrap();
    let has_only_cranelift = probe.engine.statistics().cranelift_functions;
    assert_eq!(refusals(OptLevel::Full, definitions, body), [has_only_cranelift; 2]);
}

const SEVEN: &str = "(return (i32.const 7))";
/// A function that cannot be inlined away, as it is called through a table that may change.
const OPAQUE: &str = r#"(func $nothing) (table (export "table") funcref (elem $nothing))"#;
const CALL: &str = "(call_indirect (i32.const 0))";

#[test]
fn many_waiting_operands() {
    stays_in_the_baseline("", &["(i32.div_u (local.get 0) (local.get 0))".repeat(20_000), SEVEN.into()]);
}

#[test]
fn deeply_nested_loops() {
    let ends = "(br_if 0 (i32.eqz (local.get 0))) end ".repeat(2000);
    stays_in_the_baseline("", &["loop ".repeat(2000), ends, SEVEN.into()]);
}

#[test]
fn a_long_chain_of_merges() {
    let (starts, ends) = ("local.get 0 if (result i32) ".repeat(7000), "else i32.const 0 end ".repeat(7000));
    stays_in_the_baseline("", &[starts, "i32.const 7".into(), ends]);
}

#[test]
fn many_labels_of_a_wide_type() {
    let wide = format!("(type $wide (func (result {})))", "i32 ".repeat(1000));
    stays_in_the_baseline(
        &wide,
        &["block (type $wide) ".repeat(2000), SEVEN.into(), "end ".repeat(2000), SEVEN.into()],
    );
}

#[test]
fn many_references_across_many_calls() {
    let reads = (1..=3000).map(|local| format!("(drop (local.get {local}))")).collect();
    let locals = format!("(local {})", "anyref ".repeat(3000));
    let writes = (1..=3000).map(|local| format!("(local.set {local} (ref.i31 (local.get 0)))")).collect();
    stays_in_the_baseline(OPAQUE, &[locals, writes, CALL.repeat(2000), reads, SEVEN.into()]);
}

#[test]
fn many_tags_around_many_calls() {
    let clauses: String = (0..2000).map(|tag| format!("(catch {tag} 0)")).collect();
    let guarded = format!("(block (try_table {clauses} {}))", CALL.repeat(1000));
    stays_in_the_baseline(&format!("{OPAQUE} {}", "(tag)".repeat(2000)), &[guarded, SEVEN.into()]);
}

/// The tests of a loop that does not end early, each of which needs `value` with another number for `N`.
fn tests_of(value: &str, count: usize) -> String {
    let test = |index: usize| {
        format!("(br_if $out (i32.eq {} (local.get 1)))", value.replace('N', &(4 * index + 5).to_string()))
    };
    (0..count).map(test).collect()
}

fn in_a_loop(tests: String) -> [String; 4] {
    let again = "(br_if 0 (i32.gt_s (local.tee 1 (i32.add (local.get 1) (i32.const 1))) (i32.const 5)))))";
    ["(local i32) (local.set 1 (i32.const -9)) (block $out (loop".into(), tests, again.into(), SEVEN.into()]
}

#[test]
fn many_values_that_hoisting_keeps_live() {
    is_too_much_for_cranelift("", &in_a_loop(tests_of("(i32.mul (local.get 0) (i32.const N))", 3000)));
}

#[test]
fn many_values_that_load_elimination_keeps_live() {
    is_too_much_for_cranelift("(memory 1)", &in_a_loop(tests_of("(i32.load offset=N (local.get 0))", 2200).repeat(2)));
    let globals = "(global (mut i32) (i32.const 0))".repeat(9000);
    is_too_much_for_cranelift(&globals, &in_a_loop(tests_of("(global.get N)", 2200).repeat(2)));
}

#[test]
fn many_values_that_are_live_at_once_in_straight_code() {
    let sum: String = (0..5000).map(|index| format!("(i32.store (i32.const 0) (global.get {index}))")).collect();
    let globals = format!("(memory 1) {}", "(global (mut i32) (i32.const 0))".repeat(5000));
    is_too_much_for_cranelift(&globals, &[sum.repeat(2), SEVEN.into()]);
}

/// Each is long enough to overflow the stack of a pass that follows it by recursion.
#[test]
fn long_chains_are_optimized() {
    let narrowed = "(i64.store (i32.const 0) (i64.extend_i32_u (i32.load (i32.const 0))))";
    let chains = [
        format!("(select (i32.const 7) (i32.const 8) (block (result i32) local.get 0 {}))", "i32.eqz ".repeat(20_000)),
        format!("(i64.store (i32.const 0) (i64.extend_i32_u (local.get 0))) {} {SEVEN}", narrowed.repeat(15_000)),
    ];
    for chain in chains {
        assert_eq!(refusals(OptLevel::Full, "(memory 1)", &[chain]), [0, 0]);
    }
}

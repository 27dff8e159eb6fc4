//! A call pays only for the locals that are live, on every tier.
#![cfg(feature = "wat")]

use mimeo::{Config, Engine, Instance, Module, Result, Statistics, Store, Tier, WasmBacktrace};

/// How deep each function has to recurse, with [`BYTES_PER_CALL`] of stack for each call.
const DEPTH: i32 = 1000;
const BYTES_PER_CALL: usize = 384;

/// Each tier that this build has, and tier-up at the first loop.
fn configs() -> Vec<Config> {
    let mut configs = vec![Config::new().tier(Tier::Interpreter).clone()];
    if cfg!(native) {
        configs.push(Config::new().tier(Tier::Baseline).clone());
    }
    if cfg!(all(native, feature = "cranelift")) {
        configs.push(Config::new().tier(Tier::Optimized).clone());
        configs.push(Config::new().tier_up_sync(true).tier_up_threshold(1).clone());
    }
    configs
}

fn run(config: &Config, text: &str, argument: i32) -> (Result<i32>, Statistics) {
    let engine = Engine::new(config).unwrap();
    let mut store = Store::new(&engine, ());
    let instance = Instance::new(&mut store, &Module::new(&engine, text).unwrap(), &[]).unwrap();
    let result = instance.get_typed_func::<i32, i32>(&mut store, "run").unwrap().call(&mut store, argument);
    (result, engine.statistics())
}

fn each(locals: std::ops::RangeInclusive<i32>, part: impl Fn(i32) -> String) -> String {
    locals.map(part).collect::<Vec<_>>().join("\n")
}

/// Checks that a function recurses in little stack, and is optimized. For an argument `n`, `code` gives `value(n)`.
fn recurses(locals: &str, code: &str, value: impl Fn(i32) -> i32) {
    let text = format!(
        r#"(module (type $box (struct (field i32))) (tag $tag) (func $throw (throw $tag))
          (func $run (export "run") (param i32) (result i32) (local {locals})
            (if (i32.eqz (local.get 0)) (then (return (i32.const 0))))
            (block $done (result i32) {code})
            (i32.add (call $run (i32.sub (local.get 0) (i32.const 1))))))"#
    );
    for mut config in configs() {
        let (result, statistics) = run(config.max_wasm_stack(DEPTH as usize * BYTES_PER_CALL), &text, DEPTH);
        assert_eq!(result.unwrap(), (1..=DEPTH).map(&value).sum::<i32>(), "{config:?}");
        assert_eq!((statistics.over_budget_functions, statistics.failed_functions), (0, 0));
    }
}

fn successor(local: i32) -> String {
    format!("(local.set {local} (i32.add (local.get {}) (i32.const 1)))", local - 1)
}

/// A `br_table` on the low bits of `index`, and its arms.
fn switch(arms: i32, index: &str, arm: impl Fn(i32) -> String) -> String {
    let (blocks, depths) = ("block ".repeat(arms as usize), each(0..=arms - 1, |depth| depth.to_string()));
    let arms = each(0..=arms - 1, |number| format!("end {}", arm(number)));
    format!("{blocks} (br_table {depths} (i32.and {index} (i32.const 255))) {arms}")
}

#[test]
fn a_local_for_each_value() {
    let chain = each(1..=49_999, |local| format!("(local.set {local} (local.get {}))", local - 1));
    recurses(&"i32 ".repeat(49_999), &format!("{chain} (local.get 49999)"), |n| n);
}

#[test]
fn locals_that_are_never_used_or_never_written() {
    let reads = each(1..=300, |local| format!("(ref.is_null (local.get {})) i32.add", 3 * local));
    recurses(&"i64 v128 anyref ".repeat(16_000), &format!("(local.get 0) {reads}"), |n| n + 300);
}

#[test]
fn locals_of_every_type() {
    let steps = each(0..=199, |step| {
        let [last, long, float, double, vector, boxed, next] = std::array::from_fn(|index| 6 * step + index as i32);
        format!(
            "(local.set {long} (i64.extend_i32_u (local.get {last})))
             (local.set {float} (f32.convert_i64_u (local.get {long})))
             (local.set {double} (f64.promote_f32 (local.get {float})))
             (local.set {vector} (i32x4.splat (i32.trunc_sat_f64_u (local.get {double}))))
             (local.set {boxed} (struct.new $box (i32x4.extract_lane 3 (local.get {vector}))))
             (local.set {next} (i32.add (struct.get $box 0 (local.get {boxed})) (i32.const 1)))"
        )
    });
    recurses(&"i64 f32 f64 v128 (ref $box) i32 ".repeat(200), &format!("{steps} (local.get 1200)"), |n| n + 200);
}

#[test]
fn locals_that_are_set_in_both_arms() {
    let merges = each(1..=300, |local| {
        format!(
            "(if (i32.and (local.get 0) (i32.const 1)) (then {}) (else (local.set {local} (i32.const 7))))",
            successor(local)
        )
    });
    recurses(&"i32 ".repeat(300), &format!("{merges} (local.get 300)"), |n| if n & 1 == 1 { n + 300 } else { 7 });
}

#[test]
fn locals_that_are_used_twice() {
    let chain = each(1..=1000, successor);
    let code = format!("{chain} (local.get 1000) {chain} (local.get 1000) i32.add");
    recurses(&"i32 ".repeat(1000), &code, |n| 2 * (n + 1000));
}

#[test]
fn locals_for_each_arm_that_start_as_zero() {
    let arms = switch(256, "(local.get 0)", |arm| {
        let count = format!("(local.tee {0} (i32.add (local.get {0}) (i32.const 1)))", arm + 1);
        format!("(loop (br_if 0 (i32.le_u {count} (i32.const {arm})))) (br $done (local.get {}))", arm + 1)
    });
    recurses(&"i32 ".repeat(256), &arms, |n| (n & 255) + 1);
}

#[test]
fn locals_that_handlers_read() {
    let handlers = each(1..=150, |step| {
        let (first, second) = (successor(2 * step - 1), successor(2 * step));
        let caught = "(block (try_table (catch_all 0) (call $throw)))";
        format!("{first} try {caught} (throw $tag) catch $tag {second} end")
    });
    recurses(&"i32 ".repeat(300), &format!("{handlers} (local.get 300)"), |n| n + 300);
}

/// Local 1 counts the steps and local 2 sums up. Each arm adds 20 through locals of its own.
fn dispatch_loop(steps: &str) -> String {
    let arms = switch(256, "(local.get 1)", |arm| {
        let first = 3 + 20 * arm;
        format!(
            "(local.set {first} (i32.add (local.get 2) (i32.const 1))) {} (local.set 2 (local.get {})) (br $next)",
            each(first + 1..=first + 19, successor),
            first + 19
        )
    });
    let count = "(local.tee 1 (i32.add (local.get 1) (i32.const 1)))";
    format!("(loop $again (block $next {arms}) (br_if $again (i32.lt_u {count} {steps}))) (local.get 2)")
}

#[test]
fn locals_for_each_arm_of_a_dispatch_loop() {
    recurses(&"i32 ".repeat(5122), &dispatch_loop("(i32.const 5)"), |_| 100);
}

#[test]
#[cfg(all(native, feature = "cranelift"))]
fn a_loop_among_many_locals_is_entered_and_its_callee_is_inlined() {
    let (locals, code) = ("i32 ".repeat(5122), dispatch_loop("(call $same (local.get 0))"));
    let text = format!(
        r#"(func $same (param i32) (result i32) (local {locals}) (i32.add (local.tee 5000 (local.get 0)) (local.get 99)))
           (func (export "run") (param i32) (result i32) (local {locals}) {code})"#
    );
    let (result, statistics) = run(Config::new().tier_up_sync(true).tier_up_threshold(1000), &text, 1000);
    assert_eq!((result.unwrap(), statistics.osr_entries), (20_000, 1));
    assert!(statistics.inlined_calls > 0);
}

#[test]
fn values_survive_where_the_analysis_gives_up() {
    // Each of the first locals is written in one iteration of three, and read in all, far from the write.
    let writes = each(2..=401, |local| {
        format!("(if (i32.eq (local.get 1) (i32.const {})) (then (local.set {local} (i32.const {local}))))", local % 3)
    });
    let distance = "(block (br_if 0 (local.get 1)))".repeat(400);
    let reads = each(2..=401, |local| format!("(local.set 0 (i32.add (local.get 0) (local.get {local})))"));
    let others = each(402..=500, |local| format!("(local.set {local} (i32.const -1))"));
    let text = format!(
        r#"(func (export "run") (param i32) (result i32) (local {}) {others}
             (loop {writes} {distance} {reads} {others}
               (br_if 0 (i32.lt_u (local.tee 1 (i32.add (local.get 1) (i32.const 1))) (i32.const 3))))
             (local.get 0))"#,
        "i32 ".repeat(500)
    );
    for config in configs() {
        assert_eq!(run(&config, &text, 0).0.unwrap(), (2..=401).map(|local| local * (3 - local % 3)).sum::<i32>());
    }
}

#[test]
fn a_backtrace_names_the_instruction() {
    let (locals, chain) = ("i32 ".repeat(2000), each(1..=2000, successor));
    let text = format!(r#"(func (export "run") (param i32) (result i32) (local {locals}) {chain} unreachable)"#);
    // Only the function's `end` follows it.
    let offset = wat::parse_str(&text).unwrap().len() - 2;
    for config in configs() {
        let error = run(&config, &text, 0).0.unwrap_err();
        assert_eq!(error.downcast_ref::<WasmBacktrace>().unwrap().frames()[0].module_offset(), Some(offset));
    }
}

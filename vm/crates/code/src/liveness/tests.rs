//! How many locals are left, and how many a call clears. That the code is right is for the other tests to show.

use super::*;

const COUNT: u32 = 500;

/// What becomes of a function with one parameter and this code, in which each `part` names local 1 to [`COUNT`] in turn.
///
/// Gives the number of new locals, that of the clearings, and that of the clearings at the entry.
fn rename(before: &str, part: impl Fn(u32) -> String, after: &str) -> (usize, usize, usize) {
    let (locals, parts) = ("i32 ".repeat(COUNT as usize), (1..=COUNT).map(part).collect::<Vec<_>>().join(" "));
    let text = format!("(func (param i32) (local {locals}) nop {before} {parts} {after}) (func $other) (tag)");
    let module = Module::decode(wat::parse_str(text).unwrap().into()).unwrap();
    let (func, body) = (DefinedFuncIndex(0), module.body(DefinedFuncIndex(0)).unwrap());
    let renaming = Renaming::of(&module, func, &body).unwrap();
    let entry = body.get_operators_reader().unwrap().original_position() as u32;
    let at_entry = renaming.clearings.iter().filter(|clearing| clearing.at.0 == entry).count();
    (renaming.types.len(), renaming.clearings.len(), at_entry)
}

/// One local for the indices of one byte, and one for those of two.
const ONE_OF_EACH_LENGTH: usize = 2;

fn set(local: u32) -> String {
    format!("(local.set {local} (local.get 0))")
}

fn get(local: u32) -> String {
    format!("(drop (local.get {local}))")
}

#[test]
fn unused_locals_vanish() {
    assert_eq!(rename("", |_| String::new(), ""), (0, 0, 0));
}

#[test]
fn locals_that_are_never_written_are_one_zero() {
    assert_eq!(rename("loop", get, "(br 0) end"), (ONE_OF_EACH_LENGTH, 2, 2));
}

#[test]
fn a_local_that_every_path_writes_is_shared_and_not_cleared_even_in_a_loop() {
    let parts: [fn(String, String) -> String; 6] = [
        |set, get| format!("{set} {get}"),
        |set, get| format!("(if (local.get 0) (then {set}) (else {set})) {get}"),
        |set, get| format!("(block (block (br_if 0 (local.get 0)) {set} (br 1)) {set}) {get}"),
        |set, get| format!("{set} (loop {get} {set} (br_if 0 (local.get 0)))"),
        |set, get| format!("(block (try_table (catch_all 0) {set} (call $other))) {get}"),
        |set, get| format!("try {set} (call $other) catch 0 {get} end"),
    ];
    for part in parts {
        let counts = rename("loop", |local| part(set(local), get(local)), "(br 0) end");
        assert_eq!(counts, (ONE_OF_EACH_LENGTH, 0, 0), "{}", part(set(1), get(1)));
    }
}

#[test]
fn a_write_that_nothing_reads_keeps_no_local_live() {
    let first_writes: String = (1..=COUNT).map(set).collect();
    assert_eq!(rename(&first_writes, |local| set(local) + &get(local), ""), (ONE_OF_EACH_LENGTH, 0, 0));
}

#[test]
fn a_first_value_is_given_in_the_arm_that_reads_it() {
    let depths: String = (0..COUNT).map(|depth| format!("{depth} ")).collect();
    let switch = format!("{} (br_table {depths} (local.get 0))", "block ".repeat(COUNT as usize));
    let arm = |local| format!("end (loop {} {} (br_if 0 (local.get 0))) return", get(local), set(local));
    assert_eq!(rename(&switch, arm, ""), (ONE_OF_EACH_LENGTH, COUNT as usize, 0));
}

#[test]
fn values_that_pass_between_iterations_share_nothing() {
    let count = COUNT as usize;
    assert_eq!(rename("loop", |local| get(local) + &set(local), "(br 0) end"), (count, count, count));
}

#[test]
fn searches_that_would_be_quadratic_give_up_and_spare_the_short_ones() {
    let half = COUNT / 2;
    let (writes, reads): (String, String) = (1..=half).map(|local| (set(local), get(local))).unzip();
    let before = format!("loop {writes} {} {reads}", "(if (local.get 0) (then))".repeat(1000));
    let short = |local| match local > half {
        true => format!("(if (local.get 0) (then {0}) (else {0})) {1}", set(local), get(local)),
        false => String::new(),
    };
    let (locals, cleared, _) = rename(&before, short, "(br 0) end");
    assert!(locals <= half as usize + 1 && (1..half as usize).contains(&cleared), "{locals} locals, {cleared} cleared");
}

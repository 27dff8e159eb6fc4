//! Generates scalar code of the kinds that the optimizer's own mid-end and back end treat specially.
//!
//! A kernel has more live values than there are registers, and loops long enough to get a profile. It has no vector, atomic or
//! wide opcode, any one of which would leave the whole function to Cranelift.

use std::sync::LazyLock;

use mimeo::Tier;
use mimeo_templates::{Op, Shape};

use super::Program;
use super::genome::Tape;
use crate::case::Source;
use crate::numbers::{Number, type_name};
use crate::{Call, Case, Mode, Rules, Value};

const SHAPES: [Shape; 4] = [Shape::I32, Shape::I64, Shape::F32, Shape::F64];
const DEEPEST_EXPRESSION: u32 = 4;
const DEEPEST_STATEMENT: u32 = 3;

/// `$far` is recursive, so it stays a call. `$near` is inlined, and has a frame as an unoptimized C function does.
const PRELUDE: &str = r#"
  (memory $low (export "low") 1)
  (memory $wide (export "wide") i64 1)
  (global $top (export "top") (mut i32) (i32.const 0x800))
  (tag $failure (param i32))
  (func $far (param i32 i64 f64 i32 i32 f32 i64 i32) (result i32)
    (i32.store offset=0x104 (i32.and (local.get 3) (i32.const 12)) (i32.xor (local.get 4) (local.get 7)))
    (if (i32.eqz (i32.and (local.get 0) (i32.const 7)))
      (then (return (call $far (i32.const 1) (local.get 6) (local.get 2) (local.get 7) (local.get 0) (local.get 5)
        (local.get 1) (local.get 3)))))
    (i32.add (i32.add (i32.wrap_i64 (i64.sub (local.get 1) (local.get 6))) (i32.mul (local.get 0) (local.get 3)))
      (i32.sub (i32.trunc_sat_f64_s (local.get 2)) (i32.trunc_sat_f32_u (local.get 5)))))
  (func $near (param i32 i32) (result i32) (local i32)
    (global.set $top (local.tee 2 (i32.sub (global.get $top) (i32.const 16))))
    (if (local.get 1) (then (i32.store offset=8 (local.get 2) (local.get 0)))
      (else (i32.store offset=8 (local.get 2) (i32.const 77))))
    (global.set $top (i32.add (local.get 2) (i32.const 16)))
    (i32.load offset=8 (local.get 2)))
  (func $may_throw (param i32) (result i32)
    (if (i32.eq (i32.and (local.get 0) (i32.const 7)) (i32.const 3)) (then (throw $failure (local.get 0))))
    (if (i32.eqz (i32.and (local.get 0) (i32.const 3))) (then (return (call $may_throw (i32.const 1)))))
    (i32.rotl (local.get 0) (i32.const 5)))"#;

/// By the type of their result, the opcodes on scalars that use no memory.
static OPERATORS: LazyLock<[Vec<Op>; 4]> = LazyLock::new(|| {
    let is_plain = |op: &Op| op.info().access.is_none() && op.info().params().iter().all(|it| !it.is_vector());
    SHAPES.map(|shape| Op::ALL.into_iter().filter(is_plain).filter(|op| op.info().result == Some(shape)).collect())
});

impl Program {
    /// The kernel that any bytes stand for. Its first two modes use the optimizer's own back end where the processor has one.
    pub fn kernel(bytes: &[u8]) -> Self {
        let mut tape = Tape(bytes);
        let rules = Rules { deterministic: tape.one_in(8), fuel: tape.one_in(8).then_some(1 << 40) };
        let mut modes = vec![Mode::of(Tier::Optimized), Mode::tier_up_at(400 + 16 * u32::from(tape.byte()))];
        modes.extend(&Mode::all(u32::from(tape.seed()) << 16 | u32::from(tape.seed()))[4..6]);
        let arguments = |seed| vec![Value::I32(seed), Value::I64(u64::from(seed).wrapping_mul(0x9e37_79b9_7f4a_7c15))];
        let calls =
            [1, 0xfedc_ba98, tape.seed().into()].map(|seed| Call { name: "run".into(), arguments: arguments(seed) });
        let locals = [(); 4].map(|()| tape.pick(&[2, 4, 9, 18]));
        let takes_risks = tape.one_in(6);
        let text = Kernel { tape, locals, takes_risks }.module();
        Self { case: Case { module: Source::from_text(text), calls: calls.into(), rules, ..Case::default() }, modes }
    }
}

struct Kernel<'a> {
    tape: Tape<'a>,
    /// How many there are of each type.
    locals: [usize; 4],
    takes_risks: bool,
}

fn local_name(shape: Shape, index: usize) -> String {
    format!("${}_{index}", type_name(shape))
}

fn repeated(counter: &str, count: usize, body: &str) -> String {
    let again = format!("(br_if 0 (local.tee {counter} (i32.sub (local.get {counter}) (i32.const 1))))");
    format!("(local.set {counter} (i32.const {count})) (loop {body} {again})")
}

/// The same value, but for a NaN, whose bits the specification leaves open.
fn without_nan(shape: Shape, value: &str) -> String {
    let ty = type_name(shape);
    match shape {
        Shape::I32 | Shape::I64 => value.to_owned(),
        _ => format!(
            "(select (local.tee $t{ty} {value}) ({ty}.const 7) ({ty}.eq (local.get $t{ty}) (local.get $t{ty})))"
        ),
    }
}

impl Kernel<'_> {
    fn module(mut self) -> String {
        let all = SHAPES.into_iter().zip(self.locals).flat_map(|(shape, count)| (0..count).map(move |it| (shape, it)));
        let (mut declared, mut start, mut end) = (String::new(), String::new(), String::new());
        for (place, (shape, index)) in (0..).zip(all) {
            let (ty, name) = (type_name(shape), local_name(shape, index));
            let mixed =
                format!("(i64.rotl (i64.mul (local.get $seed) (i64.const {})) (i64.const {place}))", 2 * place + 1);
            let first = match shape {
                Shape::I32 => format!("(i32.wrap_i64 {mixed})"),
                Shape::I64 => mixed,
                _ => format!("({ty}.convert_i32_s (i32.extend8_s (i32.wrap_i64 {mixed})))"),
            };
            declared += &format!(" (local {name} {ty})");
            start += &format!("\n    (local.set {name} {first})");
            let last = without_nan(shape, &format!("(local.get {name})"));
            end += &format!("\n    ({ty}.store (i32.const {}) {last})", 0x1000 + 8 * place);
        }
        let counters: String =
            (0..=DEEPEST_STATEMENT).map(|depth| format!(" (local $n{depth} i32) (local $s{depth} i32)")).collect();
        let mut body = String::new();
        while !self.tape.0.is_empty() {
            body += &format!("\n      {}", self.statement(DEEPEST_STATEMENT));
        }
        format!(
            r#"(module{PRELUDE}
  (func (export "run") (param $random i32) (param $seed i64){declared}{counters}
    (local $round i32) (local $p0 i32) (local $p1 i32) (local $sum i32) (local $left i32)
    (local $ti32 i32) (local $ti64 i64) (local $tf32 f32) (local $tf64 f64){start}
    (loop $rounds
      (local.set $random (i32.add (i32.mul (local.get $random) (i32.const 1103515245)) (i32.const 12345)))
      (local.set $p0 (i32.add (i32.and (i32.shr_u (local.get $random) (i32.const 9)) (i32.const 12)) (i32.const 0x100)))
      (local.set $p1 (i32.add (i32.shr_u (local.get $random) (i32.const 28)) (i32.const 0x100))){body}
      (br_if $rounds (i32.lt_u (local.tee $round (i32.add (local.get $round) (i32.const 1))) (i32.const 60))))
    (i32.store (i32.const 0xff0) (local.get $sum)){end}))"#
        )
    }

    fn shape(&mut self) -> Shape {
        self.tape.pick(&[Shape::I32, Shape::I32, Shape::I32, Shape::I64, Shape::I64, Shape::F64, Shape::F32])
    }

    fn integer_shape(&mut self) -> Shape {
        self.tape.pick(&[Shape::I32, Shape::I64])
    }

    fn local(&mut self, shape: Shape) -> String {
        local_name(shape, self.tape.below(self.locals[shape as usize]))
    }

    fn risks(&mut self) -> bool {
        self.takes_risks && self.tape.one_in(12)
    }

    fn statements(&mut self, depth: u32) -> String {
        (0..1 + self.tape.below(3)).map(|_| self.statement(depth)).collect::<Vec<_>>().join(" ")
    }

    fn statement(&mut self, depth: u32) -> String {
        let (choice, shape) = (self.tape.below(if depth == 0 { 10 } else { 18 }), self.shape());
        match choice {
            0..=3 => format!("(local.set {} {})", self.local(shape), self.value(shape, DEEPEST_EXPRESSION)),
            4 | 5 => {
                let (access, (place, address)) = (self.access(shape, "store"), self.address());
                format!("({access} {place} {address} {})", without_nan(shape, &self.value(shape, 2)))
            }
            6 => self.update_in_place(),
            7 => self.rotate_locals(shape),
            8 => self.store_and_load(shape),
            9 => self.near_miss(),
            10 | 16 => format!("(if {} (then {}))", self.condition(2), self.statements(depth - 1)),
            11 => {
                let (condition, then) = (self.condition(2), self.statements(depth - 1));
                format!("(if {condition} (then {then}) (else {}))", self.statements(depth - 1))
            }
            12 | 13 => {
                let (count, body) = (1 + self.tape.below(5), self.statements(depth - 1));
                repeated(&format!("$n{depth}"), count, &body)
            }
            14 => self.switch(depth - 1),
            15 => self.state_machine(depth),
            _ => {
                let (result, before, argument) =
                    (self.local(Shape::I32), self.statements(0), self.value(Shape::I32, 1));
                let body = format!("{before} (call $may_throw {argument}) {}", self.statements(depth - 1));
                format!("(local.set {result} (block (result i32) (try_table (result i32) (catch $failure 0) {body})))")
            }
        }
    }

    /// Gives each of several locals the value of another, as one edge of a loop then has to.
    fn rotate_locals(&mut self, shape: Shape) -> String {
        let mut locals: Vec<_> = (0..2 + self.tape.below(3)).map(|_| self.local(shape)).collect();
        let reads: String = locals.iter().map(|local| format!("(local.get {local}) ")).collect();
        locals.rotate_left(1);
        locals.iter().rev().fold(reads, |text, local| format!("{text} (local.set {local})"))
    }

    fn update_in_place(&mut self) -> String {
        let (shape, (place, address)) = (self.integer_shape(), self.address());
        let (ty, operation) = (type_name(shape), self.tape.pick(&["add", "sub", "and", "or", "xor"]));
        let mut operands = [format!("({ty}.load {place} (local.get $ti32))"), self.leaf(shape)];
        operands.rotate_left(self.tape.below(2));
        match place.starts_with("$low") {
            true => {
                format!("({ty}.store {place} (local.tee $ti32 {address}) ({ty}.{operation} {}))", operands.join(" "))
            }
            false => String::new(),
        }
    }

    /// A load of what has been stored, perhaps on one path only, with another store between the two.
    fn store_and_load(&mut self, shape: Shape) -> String {
        let (pointer, offset) = (self.tape.below(2), self.tape.below(3) * 4);
        let store = |this: &mut Self| {
            let value = without_nan(shape, &this.leaf(shape));
            format!("({} offset={offset} (local.get $p{pointer}) {value})", this.access(shape, "store"))
        };
        let first = store(self);
        let between = match self.tape.below(3) {
            0 => format!("(if {} (then {}))", self.condition(1), store(self)),
            _ => self.statement(0),
        };
        let (result, offset) = (self.local(shape), offset + self.tape.pick(&[0, 0, 0, 1, 2, 4]));
        format!(
            "{first} {between} (local.set {result} ({} offset={offset} (local.get $p{pointer})))",
            self.access(shape, "load")
        )
    }

    /// Code that looks as if something in it could be moved or shared, and that must stay as it is. It adds to a checksum.
    fn near_miss(&mut self) -> String {
        let add = |value: &str| format!("(local.set $sum (i32.add (i32.rotl (local.get $sum) (i32.const 3)) {value}))");
        let thrice = |body: String| repeated("$left", 3, &body);
        let [a, b] = [(); 2].map(|()| self.leaf(Shape::I32));
        let place = format!("offset={} (local.get $p{})", self.tape.below(3) * 4, self.tape.below(2));
        let (load, overwrite) = (format!("(i32.load {place})"), format!("(i32.store {place} (local.get $sum))"));
        match self.tape.below(4) {
            0 => format!("(i32.store {place} {a}) {}", thrice(format!("{} {overwrite}", add(&load)))),
            1 => format!("{load} {overwrite} (local.get $sum) i32.xor (local.set $sum)"),
            2 => {
                let division = format!("(i32.{} {a} (local.get $ti32))", self.tape.pick(&["div_u", "rem_u", "rem_s"]));
                let guarded = format!("(if (local.get $ti32) (then {}))", add(&division));
                format!("(local.set $ti32 (i32.shr_u (local.get $random) (i32.const 30))) {}", thrice(guarded))
            }
            _ => {
                let relations = ["eq", "ne", "lt_s", "lt_u", "gt_s", "gt_u", "le_s", "le_u", "ge_s", "ge_u"];
                let mut choose =
                    || format!("(select {a} {b} (i32.{} (local.get $random) {b}))", self.tape.pick(&relations));
                format!("{} {}", add(&choose()), add(&choose()))
            }
        }
    }

    fn switch(&mut self, depth: u32) -> String {
        let (arms, entries) = (1 + self.tape.below(6), self.tape.pick(&[1, 2, 4, 8, 9, 64, 70]));
        let (mut targets, mut arm) = (String::new(), 0);
        for _ in 0..=entries {
            arm = if entries < 10 || self.tape.one_in(6) { self.tape.below(arms) } else { arm };
            targets += &format!(" {arm}");
        }
        let index = match self.tape.below(3) {
            0 => format!(
                "(i32.and {} (i32.const {}))",
                self.value(Shape::I32, 1),
                self.tape.pick(&[1, 3, 7, 8, 63, 127])
            ),
            1 => format!("(i32.ctz (i32.shr_u (local.get $random) (i32.const {})))", 8 + self.tape.below(24)),
            _ => self.value(Shape::I32, 1),
        };
        (0..arms).fold(format!("(br_table{targets} {index})"), |inner, _| {
            format!("(block {inner}) {}", self.statement(depth))
        })
    }

    /// States that name the next one by a constant, as Go's do. The first state is known, or else any.
    fn state_machine(&mut self, depth: u32) -> String {
        let states = 2 + self.tape.below(3);
        let first = if self.tape.one_in(2) { "(i32.const 0)".to_owned() } else { self.condition(0) };
        let mut text = format!("(br_table {} (local.get $s{depth}))", ["0", "1", "2", "3"][..states].join(" "));
        for _ in 0..states {
            let count_down =
                format!("(i32.gt_s (local.tee $n{depth} (i32.sub (local.get $n{depth}) (i32.const 1))) (i32.const 0))");
            let goto = format!("(local.set $s{depth} (i32.const {})) (br $states{depth})", self.tape.below(states));
            let end = if self.tape.one_in(4) { String::new() } else { format!("(if {count_down} (then {goto}))") };
            text = format!("(block {text}) {} {end}", self.statement(depth - 1));
        }
        format!("(local.set $n{depth} (i32.const 5)) (local.set $s{depth} {first}) (loop $states{depth} {text})")
    }

    /// The name of a load or a store of any width.
    fn access(&mut self, shape: Shape, verb: &str) -> String {
        let widths = [&["", "", "8", "16"][..], &["", "", "8", "16", "32"], &[""], &[""]][shape as usize];
        let width = self.tape.pick(widths);
        let sign = if verb == "load" && !width.is_empty() { self.tape.pick(&["_s", "_u"]) } else { "" };
        format!("{}.{verb}{width}{sign}", type_name(shape))
    }

    /// A memory with an offset, and an address. They meet often, and some sums wrap around.
    fn address(&mut self) -> (String, String) {
        let pointer = format!("(local.get $p{})", self.tape.below(2));
        let byte = format!("(i32.and {} (i32.const {}))", self.leaf(Shape::I32), self.tape.pick(&[3, 15, 255]));
        let (offset, bias) = (self.tape.below(4) * 4, self.tape.pick(&[4, 1, 8, -4, -16]));
        let (offset, address) = match self.tape.below(10) {
            _ if self.risks() => (offset, format!("(i32.add {byte} (i32.const {}))", self.tape.pick(&[-2, 65_530]))),
            0..=2 => (offset, pointer),
            3 | 4 => (offset, format!("(i32.add {pointer} (i32.const {bias}))")),
            5 => (offset + 0x100, format!("(i32.sub {pointer} (i32.const 0x100))")),
            6 => (offset, format!("(i32.const {})", 0x110 + bias)),
            7 => (offset, format!("(i32.add (i32.shl {byte} (i32.const {})) (i32.const 0x100))", self.tape.below(5))),
            8 => (0x100, format!("(i32.add (i32.add {byte} (i32.const 32)) (i32.const {bias}))")),
            _ => {
                return (
                    format!("$wide offset={offset}"),
                    format!("(i64.add (i64.extend_i32_u {pointer}) (i64.const {bias}))"),
                );
            }
        };
        (format!("$low offset={offset}"), address)
    }

    /// One that is mostly false, mostly true or neither.
    fn condition(&mut self, depth: u32) -> String {
        match self.tape.below(if depth == 0 { 5 } else { 8 }) {
            0 => format!(
                "(i32.and (local.get $random) (i32.const {}))",
                self.tape.pick(&[0x10_0000, 0xf0_0000, 0x3f0_0000])
            ),
            1 => self.value(Shape::I32, depth),
            2..=4 => {
                let (shape, test) = (self.shape(), self.tape.pick(&["lt", "ge", "ne", "gt", "le", "eq"]));
                let has_sign = matches!(shape, Shape::I32 | Shape::I64) && !matches!(test, "eq" | "ne");
                let sign = if has_sign { self.tape.pick(&["_s", "_u"]) } else { "" };
                format!("({}.{test}{sign} {} {})", type_name(shape), self.value(shape, depth), self.value(shape, depth))
            }
            5 => (0..self.tape.pick(&[1, 1, 2, 5]))
                .fold(self.condition(depth - 1), |inner, _| format!("(i32.eqz {inner})")),
            6 => format!("(i32.and {} (i32.const 1))", self.condition(depth - 1)),
            _ => {
                let operation = self.tape.pick(&["and", "or", "xor"]);
                format!("(i32.{operation} {} {})", self.condition(depth - 1), self.condition(depth - 1))
            }
        }
    }

    fn leaf(&mut self, shape: Shape) -> String {
        match self.tape.one_in(4) {
            true => Number::from_seed(self.tape.seed()).value(shape).to_string(),
            false => format!("(local.get {})", self.local(shape)),
        }
    }

    fn value(&mut self, shape: Shape, depth: u32) -> String {
        let (ty, Some(depth)) = (type_name(shape), depth.checked_sub(1)) else { return self.leaf(shape) };
        match (self.tape.below(16), shape) {
            (0..=2, _) => self.leaf(shape),
            (3 | 4, _) => {
                let (access, (place, address)) = (self.access(shape, "load"), self.address());
                format!("({access} {place} {address})")
            }
            (5, _) => format!(
                "(select {} {} {})",
                self.value(shape, depth),
                self.value(shape, depth),
                self.condition(depth.min(1))
            ),
            (6, Shape::F32 | Shape::F64) => {
                let [left, right] = [(); 2].map(|()| self.leaf(shape));
                let (test, order) =
                    (self.tape.pick(&["lt", "gt", "le"]), self.tape.pick(&[[&left, &right], [&right, &left]]));
                format!("(select {} {} ({ty}.{test} {left} {right}))", order[0], order[1])
            }
            (6..=9, Shape::I32 | Shape::I64) => self.idiom(shape, depth),
            (10, Shape::I32) => self.condition(depth.min(2)),
            (11, Shape::I32) => match self.tape.one_in(2) {
                true => format!("(call $near {} {})", self.value(shape, depth), self.condition(0)),
                false => {
                    let shapes = [0, 1, 3, 0, 0, 2, 1, 0].map(|index| SHAPES[index]);
                    format!("(call $far {})", shapes.map(|shape| self.leaf(shape)).join(" "))
                }
            },
            _ => self.operator(shape, depth),
        }
    }

    fn operator(&mut self, shape: Shape, depth: u32) -> String {
        let op = self.tape.pick(&OPERATORS[shape as usize]);
        let (name, params) = (op.name(), op.info().params());
        let mut operands: Vec<_> = params.iter().map(|&shape| self.value(shape, depth)).collect();
        let (ty, last) = (type_name(params[params.len() - 1]), operands.last_mut().expect("it has an operand"));
        match (op.info().traps().next().is_some() && !self.risks(), params.len()) {
            (true, 2) => *last = format!("({ty}.or ({ty}.shr_u {last} ({ty}.const 1)) ({ty}.const 1))"),
            (true, _) => {
                *last = format!("({ty}.convert_i32_u (i32.shr_u (i32.trunc_sat_{ty}_u {last}) (i32.const 8)))")
            }
            _ if name.contains("reinterpret") || name.contains("copysign") => *last = without_nan(params[0], last),
            _ => {}
        }
        format!("({name} {})", operands.join(" "))
    }

    /// What the optimizer rewrites, or something close to that which it must not.
    fn idiom(&mut self, shape: Shape, depth: u32) -> String {
        let (ty, bits, operand) =
            (type_name(shape), if shape == Shape::I32 { 32 } else { 64 }, self.value(shape, depth));
        let constant = Number::from_seed(self.tape.seed()).value(shape);
        match self.tape.below(7) {
            0 | 1 => {
                let operation = self.tape.pick(&["div_u", "div_s", "rem_u", "rem_s"]);
                let may_trap =
                    [Value::I32(0), Value::I64(0), Value::I32(u32::MAX), Value::I64(u64::MAX)].contains(&constant);
                let divisor = if may_trap && !self.risks() { format!("({ty}.const 7)") } else { constant.to_string() };
                format!("({ty}.{operation} {operand} {divisor})")
            }
            2 => {
                let (left, right) = (bits - self.tape.pick(&[8, 16, 32, 7]), bits - self.tape.pick(&[8, 16, 32]));
                let right = if self.tape.one_in(4) { right } else { left };
                format!("({ty}.shr_s ({ty}.shl {operand} ({ty}.const {left})) ({ty}.const {right}))")
            }
            3 => {
                let (shift, other) = (self.tape.below(5), self.value(shape, depth));
                format!("({ty}.add ({ty}.add ({ty}.shl {operand} ({ty}.const {shift})) {other}) {constant})")
            }
            4 => format!("({ty}.mul {operand} ({ty}.const {}))", self.tape.pick(&[3, 5, 9, 8, 1, 0, -1, 10, 200])),
            5 => {
                let (mask, count) =
                    (self.tape.pick(&[1, 0xff, 0xffff, 0xffff_ffff_u32, 0xfe, 0x7f]), self.tape.below(bits));
                format!("({ty}.and ({ty}.shr_u {operand} ({ty}.const {count})) ({ty}.const {mask}))")
            }
            _ => {
                let wrong = self.tape.below(3 * bits / 8);
                let byte = |index: usize| {
                    let to = if index == wrong { 0 } else { bits - 8 - 8 * index };
                    let byte = format!(
                        "({ty}.and ({ty}.shr_u (local.get $t{ty}) ({ty}.const {})) ({ty}.const 255))",
                        8 * index
                    );
                    format!("({ty}.shl {byte} ({ty}.const {to}))")
                };
                let swapped = (1..bits / 8).fold(byte(0), |whole, index| format!("({ty}.or {whole} {})", byte(index)));
                format!("(block (result {ty}) (local.set $t{ty} {operand}) {swapped})")
            }
        }
    }
}

//! A small language of reads, writes and control flow, with its generator and its text.
//!
//! Every value that is read goes into a hash, which is the result. Conditions come from a pseudo-random sequence.

use std::fmt::Write;

use arbitrary::Unstructured;

/// More locals than any tier leaves unanalysed.
pub const DECLARED: u32 = 1100;
/// How many times a call may pass the header of a loop before it returns.
pub const ITERATIONS: u32 = 60;
/// The multiplier and the increment of the sequence of choices.
pub const SEQUENCE: (u32, u32) = (1_664_525, 1_013_904_223);
const DEEPEST: u32 = 6;

pub enum Statement {
    /// Gives a local a value that is made from the hash, and is not zero.
    Write(u32),
    /// Reads a local, and hashes the value once the statements have run.
    Read(u32, Vec<Statement>),
    Block(Vec<Statement>),
    Loop(Vec<Statement>),
    If(Vec<Statement>, Option<Vec<Statement>>),
    /// With the depth of the label that catches everything, counted from outside.
    TryTable(u32, Vec<Statement>),
    TryCatch(Vec<Statement>, Vec<Statement>),
    /// With the depth of its label, counted from outside.
    TryDelegate(u32, Vec<Statement>),
    Branch(u32),
    BranchIf(u32),
    BranchTable([u32; 4]),
    /// A call that throws one time in four.
    Call,
    Throw,
}

/// A function's statements.
pub fn generate(input: Unstructured<'_>) -> Vec<Statement> {
    let mut generator = Generator { input, newest: 0, first: 0 };
    // Indices of one byte and of two.
    generator.first = [1, 120, 500][generator.below(3) as usize];
    let mut body = Vec::new();
    while !generator.input.is_empty() {
        // A branch out of everything would leave most of the function unused.
        let part = vec![Statement::TryTable(0, generator.statements(2))];
        body.push(if generator.below(3) == 0 { Statement::Loop(part) } else { Statement::Block(part) });
    }
    body
}

struct Generator<'a> {
    input: Unstructured<'a>,
    first: u32,
    /// Locals are taken from near this one, which moves on, so that most have short lives.
    newest: u32,
}

impl Generator<'_> {
    fn below(&mut self, limit: u32) -> u32 {
        self.input.int_in_range(0..=limit - 1).unwrap_or(0)
    }

    fn local(&mut self) -> u32 {
        let reach = if self.below(8) == 0 { 24 } else { 3 };
        self.first + self.newest.saturating_sub(self.below(reach)) % 500
    }

    /// Code that lies inside this many labels.
    fn statements(&mut self, labels: u32) -> Vec<Statement> {
        (0..self.below(7)).map(|_| self.statement(labels)).collect()
    }

    fn statement(&mut self, labels: u32) -> Statement {
        let inside = labels + 1;
        match self.below(if labels < DEEPEST { 32 } else { 24 }) {
            0..=3 => {
                self.newest += 1;
                Statement::Write(self.first + self.newest % 500)
            }
            4..=7 => Statement::Write(self.local()),
            8..=15 => Statement::Read(self.local(), Vec::new()),
            16 => Statement::Read(self.local(), vec![self.statement(labels), self.statement(labels)]),
            17..=19 => Statement::BranchIf(self.below(labels)),
            20..=22 => Statement::Call,
            23 => match self.below(4) {
                0 => Statement::Branch(self.below(labels)),
                1 => Statement::Throw,
                _ => Statement::BranchTable([(); 4].map(|()| self.below(labels))),
            },
            24 => Statement::Block(self.statements(inside)),
            25 | 26 => Statement::Loop(self.statements(inside)),
            27 | 28 => Statement::If(self.statements(inside), (self.below(3) > 0).then(|| self.statements(inside))),
            29 => Statement::TryTable(self.below(labels), self.statements(inside)),
            30 => Statement::TryCatch(self.statements(inside), self.statements(inside)),
            // Never past the `try_table` around the part.
            _ => Statement::TryDelegate(self.below(labels - 1), self.statements(inside)),
        }
    }
}

/// A local's type, with the code that makes it of an `i32` and the code that gives that back.
fn type_of(local: u32) -> [&'static str; 3] {
    const TYPES: [[&str; 3]; 6] = [
        ["i32", "", ""],
        ["(ref null $box)", "struct.new $box", "call $unbox"],
        ["i64", "i64.extend_i32_u i64.const 32 i64.shl", "i64.const 32 i64.rotr i32.wrap_i64"],
        ["v128", "i32x4.splat", "i32x4.extract_lane 3"],
        ["f32", "f32.reinterpret_i32", "i32.reinterpret_f32"],
        ["f64", "f64.convert_i32_u", "i32.trunc_sat_f64_u"],
    ];
    TYPES[(local / 12) as usize % TYPES.len()]
}

/// A module whose export `run` takes the seed of the choices, and gives the hash.
pub fn module(body: &[Statement]) -> String {
    let locals: Vec<_> = (1..=DECLARED).map(|local| type_of(local)[0]).collect();
    let (locals, choice, mut code) = (locals.join(" "), choice(), String::new());
    write_all(&mut code, body);
    format!(
        r#"(module
  (type $box (struct (field i32)))
  (tag $tag)
  (global $hash (mut i32) (i32.const 0))
  (global $state (mut i32) (i32.const 0))
  (global $left (mut i32) (i32.const 0))
  (func $unbox (param (ref null $box)) (result i32)
    (block $null (return (struct.get $box 0 (br_on_null $null (local.get 0)))))
    (i32.const 0))
  (func $may_throw (if (i32.eqz {choice}) (then (throw $tag))))
  (func (export "run") (param i32) (result i32) (local {locals})
    (global.set $hash (i32.const 0))
    (global.set $state (local.get 0))
    (global.set $left (i32.const {ITERATIONS}))
{code}    (global.get $hash)))"#
    )
}

/// The next choice among four.
fn choice() -> String {
    let (multiplier, increment) = SEQUENCE;
    let next = format!("(i32.add (i32.mul (global.get $state) (i32.const {multiplier})) (i32.const {increment}))");
    format!("(global.set $state {next}) (i32.shr_u (global.get $state) (i32.const 30))")
}

fn write_all(text: &mut String, statements: &[Statement]) {
    statements.iter().for_each(|statement| write(text, statement));
}

fn write(text: &mut String, statement: &Statement) {
    const HASH: &str = "global.get $hash i32.const 31 i32.mul i32.add i32.const 1 i32.add global.set $hash";
    const COUNT: &str = "(global.set $left (i32.sub (global.get $left) (i32.const 1)))
    (if (i32.eqz (global.get $left)) (then (return (global.get $hash))))";
    let mut part = |opening: &str, inside: &[Statement]| {
        writeln!(text, "    {opening}").expect("a string takes any text");
        write_all(text, inside);
    };
    let mut construct = |opening: &str, inside: &[Statement], closing: &str| {
        part(opening, inside);
        part(closing, &[]);
    };
    match statement {
        Statement::Write(local) => {
            let (value, wrap) = ("global.get $hash i32.const 0xffff i32.and i32.const 1 i32.add", type_of(*local)[1]);
            let set = if local % 3 == 0 { format!("local.tee {local} drop") } else { format!("local.set {local}") };
            part(&format!("{value} {wrap} {set} i32.const {local} {HASH}"), &[]);
        }
        Statement::Read(local, meanwhile) => {
            construct(&format!("local.get {local}"), meanwhile, &format!("{} {HASH}", type_of(*local)[2]));
        }
        Statement::Block(inside) => construct("block", inside, "end"),
        Statement::Loop(inside) => construct(&format!("loop {COUNT}"), inside, &format!("{} br_if 0 end", choice())),
        Statement::If(then, otherwise) => {
            part(&format!("{} i32.const 2 i32.lt_u if", choice()), then);
            otherwise.iter().for_each(|otherwise| part("else", otherwise));
            part("end", &[]);
        }
        Statement::TryTable(depth, inside) => construct(&format!("try_table (catch_all {depth})"), inside, "end"),
        Statement::TryCatch(inside, handler) => {
            part("try", inside);
            part("catch $tag", handler);
            part("end", &[]);
        }
        Statement::TryDelegate(depth, inside) => construct("try", inside, &format!("delegate {depth}")),
        Statement::Branch(depth) => part(&format!("br {depth}"), &[]),
        Statement::BranchIf(depth) => part(&format!("{} i32.eqz br_if {depth}", choice()), &[]),
        Statement::BranchTable([a, b, c, d]) => part(&format!("{} br_table {a} {b} {c} {d}", choice()), &[]),
        Statement::Call => part("call $may_throw", &[]),
        Statement::Throw => part("throw $tag", &[]),
    }
}

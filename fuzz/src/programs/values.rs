//! Expressions over numbers, and what takes their results.

use std::sync::LazyLock;

use mimeo_templates::{Op, Shape};

use super::function::Writer;
use super::types::Ty;
use crate::numbers::{Number, lane_type};
use crate::opcodes::{immediate_from, instruction_text};

/// The opcodes that satisfy `wanted`, with those that use no vector apart, to be chosen more often.
pub struct Choices([Vec<Op>; 2]);

impl Choices {
    pub fn new(wanted: impl Fn(Op) -> bool) -> Self {
        let is_plain = |op: &Op| {
            let info = op.info();
            !info.params().iter().any(|shape| shape.is_vector()) && !info.access.is_some_and(|access| access.atomic)
        };
        let all: Vec<Op> = Op::ALL.into_iter().filter(|&op| wanted(op)).collect();
        Self([all.iter().copied().filter(is_plain).collect(), all])
    }
}

/// By number type, the opcodes that give it without using memory.
static OPERATORS: LazyLock<[Choices; 5]> =
    LazyLock::new(|| std::array::from_fn(|ty| Choices::new(|op| op.info().access.is_none() && gives(op, ty))));

/// Whether the opcode's result is the number type at this position in [`Ty`].
pub fn gives(op: Op, ty: usize) -> bool {
    op.info().result.is_some_and(|shape| Ty::from(shape) as usize == ty)
}

impl Writer<'_> {
    /// Pushes one value.
    pub fn value(&mut self, ty: Ty) {
        if self.wants_leaf() || !self.nested(|writer| writer.compound(ty)) {
            self.leaf(ty);
        }
    }

    pub fn values(&mut self, types: &[Ty]) {
        types.iter().for_each(|&ty| self.value(ty));
    }

    /// Pushes an `i32` that is often zero, and often comes straight from a comparison.
    pub fn condition(&mut self) {
        match self.tape.below(6) {
            0 => self.value(Ty::I32),
            1 => {
                self.value(Ty::I32);
                self.line("i32.const 1 i32.and");
            }
            2 => {
                self.condition();
                self.line("i32.eqz");
            }
            _ => {
                let ty = self.tape.pick(&[Ty::I32, Ty::I32, Ty::I64, Ty::F64, Ty::F32]);
                self.values(&[ty, ty]);
                let (test, sign) =
                    (self.tape.pick(&["lt", "ge", "ne", "gt", "le", "eq"]), self.tape.pick(&["_s", "_u"]));
                let is_signless = matches!(ty, Ty::F32 | Ty::F64) || matches!(test, "eq" | "ne");
                self.line(format!("{ty}.{test}{}", if is_signless { "" } else { sign }));
            }
        }
    }

    /// Pushes an index of at most `mask`, unless the program takes a risk.
    pub fn index(&mut self, ty: Ty, mask: u32) {
        if self.risks() {
            return self.value(ty);
        }
        if self.tape.one_in(3) {
            let index = u32::from(self.tape.byte()) & mask;
            return self.line(format!("{ty}.const {index}"));
        }
        self.value(ty);
        self.line(format!("{ty}.const {mask} {ty}.and"));
    }

    /// Pops values of these types into places where they will be seen.
    pub fn consume(&mut self, types: &[Ty]) {
        for &ty in types.iter().rev() {
            let line = match self.tape.below(8) {
                0 | 1 => format!("call $see_{}", ty.name()),
                2 => format!("global.set {}", self.global(ty)),
                _ => format!("local.set {}", self.local(ty)),
            };
            self.line(line);
        }
    }

    /// Keeps many values on the stack across a statement.
    pub fn crowd(&mut self) {
        let types = self.types(&[2, 3, 5, 9, 18]);
        for &ty in &types {
            if self.tape.one_in(3) { self.value(ty) } else { self.leaf(ty) }
        }
        self.statement();
        self.consume(&types);
    }

    pub fn choose(&mut self, choices: &Choices) -> Op {
        let widely = self.tape.one_in(4);
        let op = self.tape.pick(&choices.0[usize::from(widely)]);
        if op.name().contains("relaxed") && !self.traits.extensions { choices.0[0][0] } else { op }
    }

    /// Pushes the operands of an opcode apart from an address, and writes it.
    pub fn apply(&mut self, op: Op, memarg: &str) {
        let info = op.info();
        let is_guarded = info.access.is_none() && info.traps().next().is_some() && !self.risks();
        info.params().iter().for_each(|&shape| self.operand(shape));
        match (is_guarded, info.params()) {
            (true, &[_, divisor]) => self.line(format!("{0}.const 1 {0}.shr_u {0}.const 1 {0}.or", Ty::from(divisor))),
            (true, &[float]) => {
                self.line(format!("i32.trunc_sat_{0}_s i32.const 8 i32.shr_u {0}.convert_i32_s", Ty::from(float)))
            }
            _ => {}
        }
        let immediate = info.immediate.map_or(0, |_| immediate_from(op, Number::from_seed(self.tape.seed()).bits));
        self.line(instruction_text(op, memarg, immediate));
        if let Some(shape) = info.result.filter(|_| info.arithmetic_nan && !self.traits.deterministic) {
            self.canonicalize(shape);
        }
    }

    fn operand(&mut self, shape: Shape) {
        if self.tape.one_in(5) { self.constant(shape) } else { self.value(shape.into()) }
    }

    /// Replaces a NaN, whose bits the specification leaves open, so that results can be compared exactly.
    fn canonicalize(&mut self, shape: Shape) {
        let ty = Ty::from(shape);
        let local = self.scratch(format!("$nan_{ty}"), ty);
        let (lanes, select) = match (shape.is_vector(), lane_type(shape).0) {
            (true, 32) => ("f32x4", "v128.bitselect"),
            (true, _) => ("f64x2", "v128.bitselect"),
            (false, _) => (ty.name(), "select"),
        };
        let zero = Number::default().value(shape);
        self.line(format!("(local.tee {local}) {zero} ({lanes}.eq (local.get {local}) (local.get {local})) {select}"));
    }

    fn constant(&mut self, shape: Shape) {
        let value = Number::from_seed(self.tape.seed()).value(shape);
        self.line(value.to_string());
    }

    fn global(&mut self, ty: Ty) -> String {
        let is_foreign = ty == Ty::I64 && self.traits.imports && self.tape.one_in(2);
        if is_foreign { "$foreign_i64".to_owned() } else { format!("$global_{}", ty.name()) }
    }

    fn leaf(&mut self, ty: Ty) {
        let line = match (self.tape.below(8), ty.shape()) {
            (5 | 6, Some(shape)) => return self.constant(shape),
            (5, None) if self.risks() => format!("ref.null {}", ty.heap()),
            (7, _) => format!("global.get {}", self.global(ty)),
            _ => format!("local.get {}", self.local(ty)),
        };
        self.line(line);
    }

    /// Pushes the low half of a wide result, or both halves mixed.
    fn wide(&mut self) {
        let (name, operands) = self.tape.pick(&[("add128", 4), ("sub128", 4), ("mul_wide_s", 2), ("mul_wide_u", 2)]);
        (0..operands).for_each(|_| self.operand(Shape::I64));
        self.line(format!("i64.{name}"));
        if self.tape.one_in(2) { self.line("i64.sub") } else { self.consume(&[Ty::I64]) }
    }

    fn compound(&mut self, ty: Ty) {
        match self.tape.below(20) {
            // The value waits on the stack while its local, its global or its memory may be written.
            9 | 10 => {
                self.value(ty);
                self.statement();
            }
            11 | 12 => {
                self.value(ty);
                let local = self.local(ty);
                self.line(format!("local.tee {local}"));
            }
            13 => {
                self.values(&[ty, ty]);
                self.condition();
                self.line(format!("select (result {ty})"));
            }
            14 => self.construct(&[ty]),
            15 => self.call_for(ty),
            _ if ty.shape().is_none() => self.object(ty),
            16 | 17 => self.load(ty),
            8 | 19 if ty == Ty::I64 && self.traits.extensions => self.wide(),
            18 if self.traits.references => self.read_object(ty),
            _ => {
                let op = self.choose(&OPERATORS[ty as usize]);
                self.apply(op, "");
            }
        }
    }
}

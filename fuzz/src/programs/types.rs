//! The types that programs compute with.

use mimeo_templates::Shape;

use super::genome::Tape;

/// A value type. The references are nullable, but hold null only where a program takes a risk.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Ty {
    I32,
    I64,
    F32,
    F64,
    V128,
    /// A function of the type that all virtual calls have.
    Method,
    /// A struct with a field of each kind, or one of its subtypes.
    Node,
    /// Any of these, an `i31` or null.
    Any,
    Bytes,
    Longs,
    Nodes,
    Exception,
}

use Ty::*;

const NUMBERS: [Ty; 10] = [I32, I64, I32, F64, I32, I64, F32, I32, I64, V128];
const REFERENCES: [Ty; 8] = [Node, Method, Any, Bytes, Node, Longs, Nodes, Exception];

impl Ty {
    pub fn number(tape: &mut Tape<'_>) -> Self {
        tape.pick(&NUMBERS)
    }

    pub fn reference(tape: &mut Tape<'_>) -> Self {
        tape.pick(&REFERENCES)
    }

    /// A shape of a number type.
    pub fn shape(self) -> Option<Shape> {
        [Shape::I32, Shape::I64, Shape::F32, Shape::F64, Shape::I32x4].get(self as usize).copied()
    }

    /// The word for it in the names of locals, globals and functions.
    pub fn name(self) -> &'static str {
        ["i32", "i64", "f32", "f64", "v128", "method", "node", "any", "bytes", "longs", "nodes", "exn"][self as usize]
    }

    /// The operand of `ref.null`.
    pub fn heap(self) -> String {
        if matches!(self, Any | Exception) { self.name().to_owned() } else { format!("${}", self.name()) }
    }
}

impl From<Shape> for Ty {
    fn from(shape: Shape) -> Self {
        match shape {
            Shape::I32 => I32,
            Shape::I64 => I64,
            Shape::F32 => F32,
            Shape::F64 => F64,
            _ => V128,
        }
    }
}

impl std::fmt::Display for Ty {
    fn fmt(&self, out: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        if self.shape().is_some() { out.write_str(self.name()) } else { write!(out, "(ref null {})", self.heap()) }
    }
}

/// ` (param i32 i64)` and the like, or nothing for no types.
pub fn clause(keyword: &str, types: &[Ty]) -> String {
    match types {
        [] => String::new(),
        _ => format!(" ({keyword}{})", types.iter().map(|ty| format!(" {ty}")).collect::<String>()),
    }
}

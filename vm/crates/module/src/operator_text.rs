//! Describes an opcode: its text, and the proposal that it comes from.

use std::fmt::{Debug, Write};

use wasmparser::{
    BlockType, BrTable, Catch, FunctionBody, HeapType, Ieee32, Ieee64, MemArg, MemArgTarget, Operator, RefType,
    TryTable, V128, ValType,
};

use crate::{DefinedFuncIndex, Module, ModuleOffset};

/// What the text format follows with a dot, where wasmparser's names have an underscore.
const NAMESPACES: [&str; 24] = [
    "i32", "i64", "f32", "f64", "v128", "i8x16", "i16x8", "i32x4", "i64x2", "f32x4", "f64x2", "local", "global",
    "memory", "table", "ref", "struct", "array", "i31", "data", "elem", "any", "extern", "atomic",
];
/// How many entries of a list are shown.
const LISTED: usize = 16;

macro_rules! describe {
    ($(@$proposal:ident $op:ident $({ $($field:ident: $type:ty),* })? => $visit:ident $arity:tt)*) => {
        /// The proposal that brought the opcode, as wasmparser spells it.
        pub fn proposal(operator: &Operator<'_>) -> &'static str {
            match operator {
                $(Operator::$op { .. } => stringify!($proposal),)*
                _ => "mvp",
            }
        }

        /// The opcode and its immediates, much as the text format writes them.
        pub fn text(operator: &Operator<'_>) -> String {
            match operator {
                $(Operator::$op $({ $($field),* })? => spell(stringify!($visit), &[$($($field),*)?]),)*
                _ => format!("{operator:?}"),
            }
        }
    };
}
wasmparser::for_each_operator!(describe);

/// The opcodes of a function, each with its module offset.
pub fn all_of(module: &Module, func: DefinedFuncIndex) -> impl Iterator<Item = (Operator<'_>, u64)> {
    let operators =
        module.reader(module.bodies[func]).ok().and_then(|body| FunctionBody::new(body).get_operators_reader().ok());
    operators.into_iter().flat_map(|operators| operators.into_iter_with_offsets().map_while(Result::ok))
}

/// The text of the opcode at `offset`, if one starts there.
pub fn at(module: &Module, offset: ModuleOffset) -> Option<String> {
    let found = all_of(module, module.function_at(offset)).find(|&(_, start)| start == u64::from(offset.0));
    found.map(|(operator, _)| text(&operator))
}

#[inline(never)]
fn spell(visitor: &str, immediates: &[&dyn Immediate]) -> String {
    let mut text = String::new();
    let mut rest = visitor.trim_start_matches("visit_").trim_start_matches("typed_");
    while let Some((word, after)) = rest.split_once('_')
        && (NAMESPACES.contains(&word) && (text.is_empty() || word == "atomic") || word.starts_with("rmw"))
    {
        text.extend([word, "."]);
        rest = after;
    }
    text.push_str(rest);
    immediates.iter().for_each(|immediate| immediate.append_to(&mut text));
    text
}

trait Immediate: Debug {
    /// Appends the value with a space before it, or nothing if it goes without saying.
    fn append_to(&self, text: &mut String) {
        append(text, format_args!("{self:?}"));
    }
}

fn append(text: &mut String, word: impl std::fmt::Display) {
    let _ = write!(text, " {word}");
}

impl Immediate for u8 {}
impl Immediate for u32 {}
impl Immediate for i32 {}
impl Immediate for i64 {}
impl Immediate for [u8; 16] {}
impl Immediate for wasmparser::Ordering {}
impl Immediate for wasmparser::ResumeTable {}

impl Immediate for Ieee32 {
    fn append_to(&self, text: &mut String) {
        append(text, format_args!("{:?}", f32::from_bits(self.bits())));
    }
}

impl Immediate for Ieee64 {
    fn append_to(&self, text: &mut String) {
        append(text, format_args!("{:?}", f64::from_bits(self.bits())));
    }
}

impl Immediate for V128 {
    fn append_to(&self, text: &mut String) {
        append(text, format_args!("{:#034x}", self.i128()));
    }
}

impl Immediate for ValType {
    fn append_to(&self, text: &mut String) {
        append(text, format_args!("(result {self})"));
    }
}

impl Immediate for Vec<ValType> {
    fn append_to(&self, text: &mut String) {
        self.iter().for_each(|ty| ty.append_to(text));
    }
}

impl Immediate for RefType {
    fn append_to(&self, text: &mut String) {
        append(text, self);
    }
}

impl Immediate for HeapType {
    fn append_to(&self, text: &mut String) {
        match self {
            Self::Abstract { ty, .. } => append(text, format!("{ty:?}").to_lowercase()),
            Self::Concrete(index) | Self::Exact(index) => append(text, index.as_module_index().unwrap_or_default()),
        }
    }
}

impl Immediate for BlockType {
    fn append_to(&self, text: &mut String) {
        match self {
            Self::Empty => {}
            Self::Type(ty) => ty.append_to(text),
            Self::FuncType(index) => append(text, format_args!("(type {index})")),
        }
    }
}

impl Immediate for MemArg {
    fn append_to(&self, text: &mut String) {
        if let MemArgTarget::Memory(memory @ 1..) = self.target {
            append(text, memory);
        }
        if self.offset != 0 {
            append(text, format_args!("offset={}", self.offset));
        }
    }
}

impl Immediate for BrTable<'_> {
    fn append_to(&self, text: &mut String) {
        self.targets().flatten().take(LISTED).for_each(|depth| append(text, depth));
        if self.len() as usize > LISTED {
            append(text, "...");
        }
        append(text, self.default());
    }
}

impl Immediate for TryTable {
    fn append_to(&self, text: &mut String) {
        self.ty.append_to(text);
        for catch in self.catches.iter().take(LISTED) {
            match catch {
                Catch::One { tag, label } => append(text, format_args!("(catch {tag} {label})")),
                Catch::OneRef { tag, label } => append(text, format_args!("(catch_ref {tag} {label})")),
                Catch::All { label } => append(text, format_args!("(catch_all {label})")),
                Catch::AllRef { label } => append(text, format_args!("(catch_all_ref {label})")),
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn opcodes_are_spelled_as_in_the_text_format() {
        let memarg = MemArg { align: 0, max_align: 0, offset: 8, target: MemArgTarget::Memory(0), ordering: None };
        assert_eq!(text(&Operator::I32TruncSatF64S), "i32.trunc_sat_f64_s");
        assert_eq!(text(&Operator::BrIf { relative_depth: 2 }), "br_if 2");
        assert_eq!(text(&Operator::RefI31), "ref.i31");
        assert_eq!(text(&Operator::I64AtomicRmw8AddU { memarg }), "i64.atomic.rmw8.add_u offset=8");
    }
}

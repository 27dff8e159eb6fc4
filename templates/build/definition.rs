//! Blocks and named snippets as their files give them.

use std::cell::RefCell;

use crate::encoding::{Access, AccessKind, Arch, Condition, Feature, Features, Immediate, OpInfo, Shape, Span, Trap};
use crate::probe::Assemble;

/// An `op!` block.
pub struct OpSource {
    pub name: &'static str,
    /// The argument types of `eval`.
    pub params: &'static [&'static str],
    /// The result type of `eval`.
    pub result: &'static str,
    /// The words after the signature, each followed by its arguments.
    pub attributes: &'static [&'static str],
    pub forms: [Vec<FormSource>; 2],
}

/// One form of a block, with one address mode.
#[derive(Clone)]
pub struct FormSource {
    pub features: Features,
    pub condition: Option<Condition>,
    pub text: &'static str,
    pub assemble: Assemble,
}

/// An entry of `snippets!`.
pub struct NamedSource {
    pub arch: Arch,
    pub group: &'static str,
    pub name: &'static str,
    pub doc: &'static [&'static str],
    pub text: &'static str,
    pub assemble: Assemble,
}

/// Everything that has been defined.
#[derive(Default)]
pub struct Sources {
    pub ops: Vec<OpSource>,
    pub snippets: Vec<NamedSource>,
}

thread_local! {
    // Macro hygiene leaves a block no way to name a variable of the function around it.
    static REGISTERED: RefCell<Sources> = RefCell::default();
}

pub fn register_op(op: OpSource) {
    REGISTERED.with_borrow_mut(|sources| sources.ops.push(op));
}

pub fn register_snippet(snippet: NamedSource) {
    REGISTERED.with_borrow_mut(|sources| sources.snippets.push(snippet));
}

pub fn take_registered() -> Sources {
    REGISTERED.take()
}

/// A form as it is written: features, condition, text, and a function for each address mode.
type WrittenForm<'a> = (&'a [Feature], &'a [Condition], &'static str, &'a [Assemble]);

pub fn forms(written: &[WrittenForm]) -> Vec<FormSource> {
    let expand = |&(features, condition, text, modes): &WrittenForm| {
        let (features, condition) = (features.iter().copied().collect(), condition.first().copied());
        modes.iter().map(|&assemble| FormSource { features, condition, text, assemble }).collect::<Vec<_>>()
    };
    written.iter().flat_map(expand).collect()
}

/// The trap that a block or a label names.
pub fn trap_named(name: &str) -> Option<Trap> {
    Trap::ALL.into_iter().find(|trap| format!("{trap:?}") == name)
}

impl OpSource {
    /// Everything about the opcode but its name and forms.
    pub fn info(&self) -> Result<OpInfo, String> {
        let has = |attribute| self.attributes.contains(&attribute);
        let known = ["load", "store", "update", "atomic", "commutative", "arithmetic_nan", "traps"];
        if let Some(unknown) = self.attributes.iter().find(|word| !known.contains(word) && trap_named(word).is_none()) {
            return Err(format!("unknown attribute `{unknown}`"));
        }

        let mut params = self.params;
        let immediate = params.last().and_then(|name| immediate_named(name));
        params = &params[..params.len() - usize::from(immediate.is_some())];
        let first = *params.first().ok_or("it has no operand")?;
        let (access, result) = match (has("load"), has("store"), has("update")) {
            (false, false, false) => (None, Some(self.result)),
            (true, false, false) => (Some((AccessKind::Load, first)), Some(self.result)),
            (false, true, false) => (Some((AccessKind::Store, self.result)), None),
            (false, false, true) => (Some((AccessKind::Update, first)), params.last().copied()),
            _ => return Err("it has more than one kind of access".into()),
        };
        params = &params[usize::from(has("load") || has("update"))..];
        let access = match access {
            Some((kind, bytes)) => Some(Access { kind, width: width_of(bytes)?, atomic: has("atomic") }),
            None => None,
        };

        let mut shapes = [Shape::I32; 3];
        for (shape, name) in shapes.iter_mut().zip(params) {
            *shape = shape_named(name)?;
        }
        let traps = (self.attributes.iter().filter_map(|word| trap_named(word)))
            .chain(access.map(|_| Trap::MemoryOutOfBounds))
            .chain(access.filter(|access| access.atomic && access.width > 1).map(|_| Trap::UnalignedAtomic));
        Ok(OpInfo {
            result: result.map(shape_named).transpose()?,
            immediate,
            access,
            commutative: has("commutative"),
            arithmetic_nan: has("arithmetic_nan"),
            params: shapes,
            param_count: params.len() as u8,
            traps: traps.fold(0, |bits, trap| bits | 1 << trap as u8),
            name: Span::default(),
            forms: Default::default(),
        })
    }

    /// The name in the text format: `I32AtomicRmw8AddU` is `i32.atomic.rmw8.add_u`.
    pub fn text_name(&self) -> String {
        let one_word =
            [("ExtAdd", "Extadd"), ("ExtMul", "Extmul"), ("PM", "Pm"), ("AndNot", "Andnot"), ("Q15M", "Q15m")];
        let name = one_word.iter().fold(self.name.to_owned(), |name, (from, to)| name.replace(from, to));
        let mut text = String::new();
        for letter in name.chars() {
            if letter.is_ascii_uppercase() && !text.is_empty() {
                let word = text.rsplit(['.', '_']).next().unwrap_or_default();
                text.push(if word == text || word == "atomic" || word.starts_with("rmw") { '.' } else { '_' });
            }
            text.push(letter.to_ascii_lowercase());
        }
        text
    }
}

fn immediate_named(name: &str) -> Option<Immediate> {
    match name {
        "mask" => Some(Immediate::Mask),
        _ => name.strip_prefix("lane")?.parse().ok().map(Immediate::Lane),
    }
}

fn shape_named(name: &str) -> Result<Shape, String> {
    Ok(match name {
        "i32" | "u32" | "bool" => Shape::I32,
        "i64" | "u64" => Shape::I64,
        "f32" => Shape::F32,
        "f64" => Shape::F64,
        "v128" | "i8x16" | "u8x16" => Shape::I8x16,
        "i16x8" | "u16x8" => Shape::I16x8,
        "i32x4" | "u32x4" => Shape::I32x4,
        "i64x2" | "u64x2" => Shape::I64x2,
        "f32x4" => Shape::F32x4,
        "f64x2" => Shape::F64x2,
        _ => return Err(format!("`{name}` is not a value type")),
    })
}

/// The size in bytes of a type such as `u16`, `v128` or `i8x8`.
fn width_of(name: &str) -> Result<u8, String> {
    let bits: Result<u8, _> = name[1..].split('x').map(str::parse::<u8>).product();
    bits.map(|bits| bits / 8).map_err(|_| format!("`{name}` is not a type of memory"))
}

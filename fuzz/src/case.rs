//! What is run, and what is seen of it.

use std::fmt;

use mimeo::{MemoryType, Trap};

use crate::Rules;

/// The name under which a case's module imports from its library.
pub const LIBRARY: &str = "library";

/// A module and the calls to make to it.
#[derive(Clone, Default)]
pub struct Case {
    /// A module that is instantiated first, for the other to import from.
    pub library: Option<Source>,
    /// The module whose exports are called.
    pub module: Source,
    /// The calls, in order, all on one instance.
    pub calls: Vec<Call>,
    /// The settings that change what the calls do.
    pub rules: Rules,
    /// Whether it may run out of stack or heap. If not, such a trap is a difference like any other.
    pub may_exhaust: bool,
}

/// A module, with the text that it was written in if it had any.
#[derive(Clone, Default)]
pub struct Source {
    pub binary: Vec<u8>,
    text: Option<String>,
}

impl Source {
    pub fn from_binary(binary: Vec<u8>) -> Self {
        Self { binary, text: None }
    }

    pub fn from_text(text: String) -> Self {
        let binary = wat::parse_str(&text).unwrap_or_else(|error| panic!("generated malformed text: {error}\n{text}"));
        Self { binary, text: Some(text) }
    }

    pub fn text(&self) -> String {
        self.text.clone().unwrap_or_else(|| wasmprinter::print_bytes(&self.binary).expect("the module is well formed"))
    }
}

/// A call of an export.
#[derive(Clone, Debug)]
pub struct Call {
    /// The export.
    pub name: String,
    /// Numbers and null references.
    pub arguments: Vec<Value>,
}

/// A value, as far as it means the same in every store. It displays as a script writes it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[allow(missing_docs, reason = "the names are WebAssembly's")]
pub enum Value {
    I32(u32),
    I64(u64),
    F32(u32),
    F64(u64),
    V128(u128),
    /// With the top of its hierarchy.
    Null(&'static str),
    /// With its abstract type.
    Reference(&'static str),
}

impl fmt::Display for Value {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let sign = |negative: bool| if negative { "-" } else { "" };
        match *self {
            Self::I32(bits) => write!(out, "(i32.const {})", bits.cast_signed()),
            Self::I64(bits) => write!(out, "(i64.const {})", bits.cast_signed()),
            Self::F32(bits) => match f32::from_bits(bits) {
                nan if nan.is_nan() => write!(out, "(f32.const {}nan:{:#x})", sign(bits >> 31 != 0), bits << 9 >> 9),
                number => write!(out, "(f32.const {number:?})"),
            },
            Self::F64(bits) => match f64::from_bits(bits) {
                nan if nan.is_nan() => write!(out, "(f64.const {}nan:{:#x})", sign(bits >> 63 != 0), bits << 12 >> 12),
                number => write!(out, "(f64.const {number:?})"),
            },
            Self::V128(bits) => write!(out, "(v128.const i64x2 {:#x} {:#x})", bits as u64, bits >> 64),
            Self::Null(top) => write!(out, "(ref.null {top})"),
            Self::Reference(kind) => write!(out, "(ref.{kind})"),
        }
    }
}

/// How an instantiation or a call ended.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Outcome {
    /// With these results.
    Returned(Vec<Value>),
    /// With this trap.
    Trapped(Trap),
    /// With an uncaught exception.
    Threw,
    /// With any other error.
    Failed(String),
}

/// What is seen of an instantiation or a call.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Step {
    /// How it ended.
    pub outcome: Outcome,
    /// The fuel that was left, where fuel is counted.
    pub fuel: Option<u64>,
}

impl From<Outcome> for Step {
    fn from(outcome: Outcome) -> Self {
        Self { outcome, fuel: None }
    }
}

/// The contents of an export after the last call.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Contents {
    Memory(MemoryType, Vec<u8>),
    Global(Value),
    Table(Vec<Value>),
}

/// All that is seen of one run of a case.
#[derive(Clone, Debug, Default)]
pub struct Trace {
    /// The instantiation, then each call.
    pub steps: Vec<Step>,
    /// For each step, the function and the offset of every frame that it failed in.
    pub backtraces: Vec<Vec<(u32, Option<usize>)>>,
    /// The exported state, by name.
    pub state: Vec<(String, Contents)>,
    /// How often baseline code entered optimized code at a loop.
    pub loop_entries: u64,
    /// How many functions had code that was stored.
    pub functions_loaded: u64,
    /// How often a suspended call went on in another thread, or in another store.
    pub moves: u32,
    /// How often the collector ran during async calls that went on in another thread.
    pub collections_while_moving: u64,
    /// How many snapshots were taken of a call that had been suspended in an inlined function.
    pub inlined_snapshots: u32,
    /// Whether functions were optimized, and none of them by Cranelift's back end.
    pub has_only_own_back_end: bool,
    /// Whether an exported memory lay at the low address.
    pub has_low_memory: bool,
}

impl Trace {
    /// Whether every call returned.
    pub fn ran_to_the_end(&self) -> bool {
        self.steps.iter().all(|step| matches!(step.outcome, Outcome::Returned(_)))
    }
}

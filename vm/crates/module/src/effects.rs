//! What each instruction does beyond computing a value, for the analyses that read a body without translating it.
//!
//! The table is exhaustive: the build fails for an operator of [`FEATURES`] that has neither a row here nor a block in
//! `mimeo-templates`. The interpreter does not use it, since it is the oracle.

use mimeo_templates::Op;
use wasmparser::{Operator, WasmFeatures};

use crate::{FEATURES, TableIndex};

/// Where control goes from an instruction, if it does not trap.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Flow {
    /// To the next instruction.
    Next,
    /// Into a new construct.
    Opens,
    /// It ends one arm of a construct and begins another.
    NextArm,
    Closes,
    /// To a label, or perhaps to the next instruction.
    Branches,
    /// To a function or a continuation, which returns or throws. A `resume` may also go to the labels of its handlers.
    Calls,
    /// Out of the function, by a return, a tail call or a trap.
    Leaves,
    Throws,
}

impl Flow {
    /// How it changes the depth of nesting.
    #[inline]
    pub const fn nesting(self) -> i32 {
        match self {
            Self::Opens => 1,
            Self::Closes => -1,
            Self::Next | Self::NextArm | Self::Branches | Self::Calls | Self::Leaves | Self::Throws => 0,
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Effects {
    pub flow: Flow,
    /// Whether it may change a table's elements or size. [`written_table`] says which.
    pub writes_table: bool,
    /// Whether it takes fuel in proportion to a length, besides the one unit that every instruction takes.
    pub is_bulk: bool,
}

impl Effects {
    const NONE: Self = Self { flow: Flow::Next, writes_table: false, is_bulk: false };

    /// Those of the instruction with this first byte and, after a prefix, this number.
    pub const fn of_encoding(byte: u8, number: Option<u8>) -> Self {
        let mut index = 0;
        while index < ENCODINGS.len() {
            match (ENCODINGS[index], number) {
                ((&[first], effects), None) if first == byte => return effects,
                ((&[first, second], effects), Some(number)) if first == byte && second == number => return effects,
                _ => index += 1,
            }
        }
        Self::NONE
    }
}

impl From<Op> for Effects {
    fn from(_: Op) -> Self {
        Self::NONE
    }
}

/// The flow of the instruction that begins with each byte. Of those with a prefix, only `br_on_cast` and
/// `br_on_cast_fail` have another than this gives.
pub static FLOW_BY_BYTE: [Flow; 256] = {
    let (mut flows, mut byte) = ([Flow::Next; 256], 0);
    while byte < flows.len() {
        flows[byte] = Effects::of_encoding(byte as u8, None).flow;
        byte += 1;
    }
    flows
};

macro_rules! table {
    (
        $($name:ident $encoding:tt $flow:ident $([writes $table:ident])? $(+$bulk:ident)?;)*
        { $($plain:ident)* }
    ) => {
        /// The effects of each operator, under wasmparser's name for it.
        #[allow(non_upper_case_globals)]
        pub mod of {
            pub use mimeo_templates::Op::*;

            use super::{Effects, Flow};

            $(pub const $name: Effects = Effects {
                flow: Flow::$flow,
                writes_table: !stringify!($($table)?).is_empty(),
                is_bulk: !stringify!($($bulk)?).is_empty(),
            };)*
            $(pub const $plain: Effects = Effects::NONE;)*
        }

        const ENCODINGS: &[(&[u8], Effects)] = &[$((&$encoding, of::$name)),*];

        /// The table whose elements or size an operator may change.
        pub fn written_table(operator: &Operator<'_>) -> Option<TableIndex> {
            match *operator {
                $($(Operator::$name { $table, .. } => Some(TableIndex($table)),)?)*
                _ => None,
            }
        }
    };
}

table! {
    Block              [0x02]     Opens;
    Loop               [0x03]     Opens;
    If                 [0x04]     Opens;
    Try                [0x06]     Opens;
    TryTable           [0x1f]     Opens;
    Else               [0x05]     NextArm;
    Catch              [0x07]     NextArm;
    CatchAll           [0x19]     NextArm;
    End                [0x0b]     Closes;
    Delegate           [0x18]     Closes;

    Br                 [0x0c]     Branches;
    BrIf               [0x0d]     Branches;
    BrTable            [0x0e]     Branches;
    BrOnNull           [0xd5]     Branches;
    BrOnNonNull        [0xd6]     Branches;
    BrOnCast           [0xfb, 24] Branches;
    BrOnCastFail       [0xfb, 25] Branches;

    Call               [0x10]     Calls;
    CallIndirect       [0x11]     Calls;
    CallRef            [0x14]     Calls;
    Suspend            [0xe2]     Calls;
    Resume             [0xe3]     Calls;
    ResumeThrow        [0xe4]     Calls;
    ResumeThrowRef     [0xe5]     Calls;
    Switch             [0xe6]     Calls;
    Unreachable        [0x00]     Leaves;
    Return             [0x0f]     Leaves;
    ReturnCall         [0x12]     Leaves;
    ReturnCallIndirect [0x13]     Leaves;
    ReturnCallRef      [0x15]     Leaves;
    Throw              [0x08]     Throws;
    Rethrow            [0x09]     Throws;
    ThrowRef           [0x0a]     Throws;

    TableSet           [0x26]     Next [writes table];
    TableInit          [0xfc, 12] Next [writes table] +bulk;
    TableCopy          [0xfc, 14] Next [writes dst_table] +bulk;
    TableGrow          [0xfc, 15] Next [writes table] +bulk;
    TableFill          [0xfc, 17] Next [writes table] +bulk;

    MemoryInit         [0xfc, 8]  Next +bulk;
    MemoryCopy         [0xfc, 10] Next +bulk;
    MemoryFill         [0xfc, 11] Next +bulk;
    ArrayNew           [0xfb, 6]  Next +bulk;
    ArrayNewDefault    [0xfb, 7]  Next +bulk;
    ArrayNewData       [0xfb, 9]  Next +bulk;
    ArrayNewElem       [0xfb, 10] Next +bulk;
    ArrayFill          [0xfb, 16] Next +bulk;
    ArrayCopy          [0xfb, 17] Next +bulk;
    ArrayInitData      [0xfb, 18] Next +bulk;
    ArrayInitElem      [0xfb, 19] Next +bulk;

    // These have no effects.
    {
        Nop Drop Select TypedSelect TypedSelectMulti LocalGet LocalSet LocalTee GlobalGet GlobalSet
        I32Const I64Const F32Const F64Const V128Const
        MemorySize MemoryGrow DataDrop MemoryAtomicNotify MemoryAtomicWait32 MemoryAtomicWait64 AtomicFence
        TableGet TableSize ElemDrop I64Add128 I64Sub128 I64MulWideS I64MulWideU ContNew ContBind
        RefNull RefIsNull RefFunc RefEq RefAsNonNull RefTestNonNull RefTestNullable RefCastNonNull RefCastNullable
        AnyConvertExtern ExternConvertAny RefI31 I31GetS I31GetU
        StructNew StructNewDefault StructGet StructGetS StructGetU StructSet
        ArrayNewFixed ArrayGet ArrayGetS ArrayGetU ArraySet ArrayLen
    }
}

/// The row of an operator. One of a proposal that Mimeo lacks needs none until [`FEATURES`] gains the proposal.
macro_rules! row {
    (acquire_release_atomics $name:ident) => { row!(lacks ACQUIRE_RELEASE_ATOMICS) };
    (custom_descriptors $name:ident) => { row!(lacks CUSTOM_DESCRIPTORS) };
    (memory_control $name:ident) => { row!(lacks MEMORY_CONTROL) };
    (shared_everything_threads $name:ident) => { row!(lacks SHARED_EVERYTHING_THREADS) };
    (lacks $feature:ident) => {{
        const { assert!(!FEATURES.contains(WasmFeatures::$feature)) };
        Effects::NONE
    }};
    ($proposal:ident $name:ident) => { Effects::from(of::$name) };
}

macro_rules! look_up {
    ($(@$proposal:ident $name:ident $({ $($field:tt)* })? => $visit:ident $arity:tt)*) => {
        /// The effects of a valid operator.
        #[allow(clippy::useless_conversion, reason = "a row is either an `Op` or its `Effects`")]
        pub fn effects(operator: &Operator<'_>) -> Effects {
            match operator {
                $(Operator::$name { .. } => row!($proposal $name),)*
                _ => unreachable!("wasmparser lists every operator"),
            }
        }
    };
}
wasmparser::for_each_operator!(look_up);

/// Tells whether the bytes of a body hold anything like an instruction that writes a table, which spares decoding most.
pub struct TableWriters {
    /// Each first byte, with the least and the greatest of the low seven bits of the number that follows it.
    patterns: Vec<(u8, u8, u8)>,
}

impl TableWriters {
    pub fn new(tables: usize) -> Self {
        let (last_table, mut patterns) = (tables.saturating_sub(1).min(0x7f) as u8, Vec::<(u8, u8, u8)>::new());
        for (encoding, _) in ENCODINGS.iter().filter(|(_, effects)| effects.writes_table) {
            // After a prefix comes the instruction's number, and after any other byte the table.
            let (least, greatest) = encoding.get(1).map_or((0, last_table), |&number| (number, number));
            match patterns.last_mut().filter(|pattern| pattern.0 == encoding[0]) {
                Some((_, low, high)) => (*low, *high) = (least.min(*low), greatest.max(*high)),
                None => patterns.push((encoding[0], least, greatest)),
            }
        }
        Self { patterns }
    }

    /// Whether the instruction with which `code` begins may be one.
    #[inline]
    pub fn may_begin(&self, code: &[u8]) -> bool {
        let &[byte, next, ..] = code else { return false };
        self.patterns.iter().any(|&(first, low, high)| byte == first && (low..=high).contains(&(next & 0x7f)))
    }

    pub fn may_be_in(&self, body: &[u8]) -> bool {
        self.patterns.iter().any(|&(first, low, high)| {
            // Without early exits the loop is vectorized.
            body.iter().zip(body.iter().skip(1)).fold(false, |found, (&byte, &next)| {
                found | (byte == first) & ((next & 0x7f).wrapping_sub(low) <= high - low)
            })
        })
    }
}

#[cfg(test)]
mod tests {
    use wasmparser::{BinaryReader, OperatorsReader};

    use super::*;

    /// Every instruction that wasmparser decodes from a first byte and a small number, with zeros for its immediates.
    fn instructions() -> impl Iterator<Item = (u8, Option<u8>, Vec<u8>)> {
        let prefixed = [0xfb, 0xfc, 0xfd, 0xfe].into_iter().flat_map(|byte| (0..0x80).map(move |n| (byte, Some(n))));
        (0..0xfb).map(|byte| (byte, None)).chain(prefixed).map(|(byte, number)| {
            // An arm or an end needs its construct.
            let opening = if byte == 0x05 { 0x04 } else { 0x06 };
            (byte, number, [&[opening, 0x40, byte][..], number.as_slice(), &[0; 20]].concat())
        })
    }

    #[test]
    fn each_encoding_has_the_effects_of_the_operator_that_it_decodes_to() {
        let mut with_effects = 0;
        for (byte, number, bytes) in instructions() {
            let mut reader = OperatorsReader::new(BinaryReader::new_features(&bytes, 0, FEATURES));
            let Ok(operator) = reader.read().and_then(|_| reader.read()) else { continue };
            let found = effects(&operator);
            assert_eq!(Effects::of_encoding(byte, number), found, "{operator:?}");
            assert_eq!(written_table(&operator).is_some(), found.writes_table, "{operator:?}");
            assert!(TableWriters::new(1).may_be_in(&bytes) || !found.writes_table, "{operator:?}");
            with_effects += usize::from(found != Effects::NONE);
        }
        assert_eq!(with_effects, ENCODINGS.len());
    }
}

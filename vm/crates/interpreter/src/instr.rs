//! The interpreter's instruction set.

use mimeo_templates::Op;

/// One instruction. What its fields mean depends on its [`Action`], but a result or a jump's target is always `a`.
#[derive(Clone, Copy, Debug)]
pub struct Instr {
    pub action: Action,
    /// The table of an indirect call; validation allows a hundred.
    pub table: u16,
    pub a: u32,
    pub b: u32,
    pub c: u32,
}

impl Instr {
    pub fn new(action: Action, a: u32, b: u32, c: u32) -> Self {
        Self { action, table: 0, a, b, c }
    }
}

/// Calls a macro with the opcodes that are frequent enough to have actions of their own. Any other opcode of
/// `mimeo-templates` runs as [`Action::General`], so this list decides only speed.
///
/// With `[x]` for the slot that field `x` names, and `c` sign-extended where it is an operand:
///
/// | Group | First action | Second action |
/// |---|---|---|
/// | `unary` | `[a] = op([b])` | |
/// | `binary` | `[a] = op([b], [c])` | `[a] = op([b], c)` |
/// | `compare` | As `binary`, then both again as jumps to `a`. `not` names the jumps with the other outcome | |
/// | `load` | `[a] = memory[[b] + c]` | |
/// | `store` | `memory[[b] + a] = [c]` | `memory[[b] + a] = c` |
macro_rules! with_frequent_ops {
    ($callback:ident $(, $($argument:tt)*)?) => {
        $callback! {
            $($($argument)*)?
            unary {
                I32Clz I32Ctz I32Popcnt I64Clz I64Ctz I64Popcnt I32WrapI64 I64ExtendI32S I64ExtendI32U
                I32Extend8S I32Extend16S I64Extend8S I64Extend16S I64Extend32S
                F32Abs F32Neg F32Sqrt F64Abs F64Neg F64Sqrt F32DemoteF64 F64PromoteF32
                F32ConvertI32S F64ConvertI32S F64ConvertI32U F64ConvertI64S I32TruncSatF32S I32TruncSatF64S
                I32ReinterpretF32 I64ReinterpretF64 F32ReinterpretI32 F64ReinterpretI64
            }
            binary {
                I32Add I32AddConst, I32Sub I32SubConst, I32Mul I32MulConst, I32And I32AndConst,
                I32Or I32OrConst, I32Xor I32XorConst, I32Shl I32ShlConst, I32ShrS I32ShrSConst,
                I32ShrU I32ShrUConst, I32Rotl I32RotlConst, I32Rotr I32RotrConst, I32DivS I32DivSConst,
                I32DivU I32DivUConst, I32RemS I32RemSConst, I32RemU I32RemUConst,
                I64Add I64AddConst, I64Sub I64SubConst, I64Mul I64MulConst, I64And I64AndConst,
                I64Or I64OrConst, I64Xor I64XorConst, I64Shl I64ShlConst, I64ShrS I64ShrSConst,
                I64ShrU I64ShrUConst, I64Rotl I64RotlConst, I64Rotr I64RotrConst, I64DivS I64DivSConst,
                I64DivU I64DivUConst, I64RemS I64RemSConst, I64RemU I64RemUConst,
                F32Add F32AddConst, F32Sub F32SubConst, F32Mul F32MulConst, F32Div F32DivConst,
                F32Eq F32EqConst, F32Ne F32NeConst, F32Lt F32LtConst, F32Gt F32GtConst,
                F32Le F32LeConst, F32Ge F32GeConst,
                F64Add, F64Sub, F64Mul, F64Div, F64Eq, F64Ne, F64Lt, F64Gt, F64Le, F64Ge,
            }
            compare {
                I32Eq I32EqConst JumpI32Eq JumpI32EqConst not JumpI32Ne JumpI32NeConst,
                I32Ne I32NeConst JumpI32Ne JumpI32NeConst not JumpI32Eq JumpI32EqConst,
                I32LtS I32LtSConst JumpI32LtS JumpI32LtSConst not JumpI32GeS JumpI32GeSConst,
                I32LtU I32LtUConst JumpI32LtU JumpI32LtUConst not JumpI32GeU JumpI32GeUConst,
                I32GtS I32GtSConst JumpI32GtS JumpI32GtSConst not JumpI32LeS JumpI32LeSConst,
                I32GtU I32GtUConst JumpI32GtU JumpI32GtUConst not JumpI32LeU JumpI32LeUConst,
                I32LeS I32LeSConst JumpI32LeS JumpI32LeSConst not JumpI32GtS JumpI32GtSConst,
                I32LeU I32LeUConst JumpI32LeU JumpI32LeUConst not JumpI32GtU JumpI32GtUConst,
                I32GeS I32GeSConst JumpI32GeS JumpI32GeSConst not JumpI32LtS JumpI32LtSConst,
                I32GeU I32GeUConst JumpI32GeU JumpI32GeUConst not JumpI32LtU JumpI32LtUConst,
                I64Eq I64EqConst JumpI64Eq JumpI64EqConst not JumpI64Ne JumpI64NeConst,
                I64Ne I64NeConst JumpI64Ne JumpI64NeConst not JumpI64Eq JumpI64EqConst,
                I64LtS I64LtSConst JumpI64LtS JumpI64LtSConst not JumpI64GeS JumpI64GeSConst,
                I64LtU I64LtUConst JumpI64LtU JumpI64LtUConst not JumpI64GeU JumpI64GeUConst,
                I64GtS I64GtSConst JumpI64GtS JumpI64GtSConst not JumpI64LeS JumpI64LeSConst,
                I64GtU I64GtUConst JumpI64GtU JumpI64GtUConst not JumpI64LeU JumpI64LeUConst,
                I64LeS I64LeSConst JumpI64LeS JumpI64LeSConst not JumpI64GtS JumpI64GtSConst,
                I64LeU I64LeUConst JumpI64LeU JumpI64LeUConst not JumpI64GtU JumpI64GtUConst,
                I64GeS I64GeSConst JumpI64GeS JumpI64GeSConst not JumpI64LtS JumpI64LtSConst,
                I64GeU I64GeUConst JumpI64GeU JumpI64GeUConst not JumpI64LtU JumpI64LtUConst,
            }
            load {
                I32Load I32Load8S I32Load8U I32Load16S I32Load16U F32Load F64Load
                I64Load I64Load8S I64Load8U I64Load16S I64Load16U I64Load32S I64Load32U
            }
            store {
                I32Store I32StoreConst, I32Store8 I32Store8Const, I32Store16 I32Store16Const,
                I64Store I64StoreConst, I64Store8 I64Store8Const, I64Store16 I64Store16Const,
                I64Store32 I64Store32Const, F32Store F32StoreConst, F64Store F64StoreConst,
            }
        }
    };
}
pub(super) use with_frequent_ops;

/// The actions of a frequent opcode.
#[derive(Clone, Copy)]
pub struct Forms {
    pub plain: Action,
    /// The one whose last operand is a constant.
    pub constant: Option<Action>,
}

macro_rules! define_actions {
    (
        unary { $($unary:ident)* }
        binary { $($binary:ident $($binary_const:ident)?,)* }
        compare { $($test:ident $test_const:ident $jump:ident $jump_const:ident not $not:ident $not_const:ident,)* }
        load { $($load:ident)* }
        store { $($store:ident $store_const:ident,)* }
    ) => {
        /// What an instruction does. `[x]` is the slot that field `x` names.
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        #[repr(u16)]
        pub enum Action {
            /// `[a] = [b]`.
            Copy,
            /// Copies `c` words from `[b]` to `[a]`.
            CopyWords,
            /// `[a] = c << 32 | b`.
            Const,
            /// `[a] = if [condition] { [b] } else { [c] }`, where `condition` is the `a` of the next instruction.
            Select,
            /// Holds an operand of the instruction before it, which skips it.
            Operand,
            /// `[a]` = global `b`, which is 32 bits wide.
            GlobalGet32,
            /// `[a]` = global `b`, which is 64 bits wide.
            GlobalGet64,
            /// Global `b` = `[a]`.
            GlobalSet,
            /// `[a]` = the result of the function's general instruction `b`.
            General,
            /// As [`Self::General`], for an access to a memory other than the first.
            GeneralElsewhere,
            /// These two are the same for shared access `b`.
            Shared,
            SharedElsewhere,
            /// Runs the function's operation `b` on the operands from `[a]` on, and leaves any result there.
            Operation,
            /// Continues at instruction `a`.
            Jump,
            /// Jumps to `a` if `[b]` has any of the bits of `c`.
            JumpAnyBits,
            /// Jumps to `a` if `[b]` has none of the bits of `c`.
            JumpNoBits,
            /// Takes jump `min([a], b)` of those that follow.
            JumpTable,
            /// Raises trap `b` if `[a]` is zero.
            TrapIfZero,
            /// Calls defined function `b`. The arguments begin at `[a]`, and so will the results.
            Call,
            /// Calls the function that `[b]` refers to.
            CallRef,
            /// Calls imported function `b`.
            CallImport,
            /// Calls element `[b]` of `table`, which must have type id `c`.
            CallIndirect,
            /// As [`Self::CallRef`], in place of this frame.
            TailCallRef,
            /// Calls function `b`, defined or imported, in place of this frame.
            TailCall,
            /// As [`Self::CallIndirect`], in place of this frame.
            TailCallIndirect,
            /// Returns `b` words from `[a]` on.
            Return,
            /// Throws the exception `[a]`.
            Throw,
            /// Carries out transfer `b` on the words from `[a]` on.
            Transfer,
            /// Follows a `resume`, whose continuation has returned.
            ClosePrompt,
            /// These four replace the words from `[a]` on by the two halves of their result.
            AddWide,
            SubtractWide,
            MultiplyWideSigned,
            MultiplyWideUnsigned,
            /// Counts `a` units of fuel.
            CountFuel,
            /// Counts `a` units, and stores the count.
            StoreFuel,
            /// Leaves the loop if the stored count is negative, or the host has requested a poll.
            Poll,
            $($unary,)*
            $($binary, $($binary_const,)?)*
            $($test, $test_const, $jump, $jump_const,)*
            $($load,)*
            $($store, $store_const,)*
        }

        impl Forms {
            /// The actions of `op`, if it has its own.
            pub fn of(op: Op) -> Option<Self> {
                let (plain, constant) = match op {
                    $(Op::$unary => (Action::$unary, None),)*
                    $(Op::$binary => (Action::$binary, None $(.or(Some(Action::$binary_const)))?),)*
                    $(Op::$test => (Action::$test, Some(Action::$test_const)),)*
                    $(Op::$load => (Action::$load, None),)*
                    $(Op::$store => (Action::$store, Some(Action::$store_const)),)*
                    _ => return None,
                };
                Some(Self { plain, constant })
            }
        }

        impl Action {
            /// The jump that is taken when this action would have given a result other than zero.
            pub fn as_jump(self) -> Option<Self> {
                match self {
                    $(Self::$test => Some(Self::$jump), Self::$test_const => Some(Self::$jump_const),)*
                    Self::I32AndConst => Some(Self::JumpAnyBits),
                    _ => None,
                }
            }

            /// The conditional jump that is taken exactly when this one is not.
            pub fn opposite(self) -> Option<Self> {
                match self {
                    $(Self::$jump => Some(Self::$not), Self::$jump_const => Some(Self::$not_const),)*
                    Self::JumpAnyBits => Some(Self::JumpNoBits),
                    Self::JumpNoBits => Some(Self::JumpAnyBits),
                    _ => None,
                }
            }
        }
    };
}
with_frequent_ops!(define_actions);

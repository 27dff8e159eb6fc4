//! Machine instructions over virtual registers.
//!
//! What reads the flags holds the [`Test`] that sets them, so anything may come between two instructions. Only emitting
//! leaves out a test that the instruction before has made.

use cranelift_codegen::ir::SourceLoc;
use cranelift_entity::PrimaryMap;
use mimeo_code::RegSet;
use mimeo_module::indices;
use mimeo_runtime::Trap;
use mimeo_templates::{Class, Form, Reg};
use smallvec::SmallVec;

use super::encoding::{Alu, Field, Flags, Immediate, Opcode, Size};
use super::registers::VOLATILE;
use crate::translate::{ScopeId, SymbolId};

indices! {
    /// A virtual register.
    VReg;
    /// A block. Each but the first has an earlier predecessor, and each loop lies in one piece.
    BlockId;
}

/// How much of its register a value needs.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Kind {
    /// If it has zeros in the upper half, it keeps them wherever it is moved.
    Int32,
    Int64,
    Float,
    Vector,
}

impl Kind {
    pub fn class(self) -> Class {
        if self <= Self::Int64 { Class::Int } else { Class::Float }
    }

    pub fn size(self) -> Size {
        match self {
            Self::Int32 => Size::Dword,
            Self::Int64 | Self::Float => Size::Qword,
            Self::Vector => Size::Vector,
        }
    }
}

#[derive(Default)]
pub struct Function {
    pub blocks: PrimaryMap<BlockId, Block>,
    pub kinds: PrimaryMap<VReg, Kind>,
    /// The constants that instructions read.
    pub pool: Vec<u8>,
    /// The bytes just below the frame pointer that hold references during calls.
    pub reference_area: u32,
}

impl Function {
    /// A table with one entry for each virtual register.
    pub fn for_each_vreg<T: Clone>(&self, first: T) -> PrimaryMap<VReg, T> {
        vec![first; self.kinds.len()].into()
    }

    pub fn for_each_block<T: Clone>(&self, first: T) -> PrimaryMap<BlockId, T> {
        vec![first; self.blocks.len()].into()
    }

    pub fn has_loops(&self) -> bool {
        self.blocks.values().any(|block| block.header.is_some())
    }
}

/// If it has several successors, it is their only predecessor.
#[derive(Default)]
pub struct Block {
    pub insts: Vec<Inst>,
    pub successors: SmallVec<[Edge; 2]>,
    pub predecessors: SmallVec<[BlockId; 2]>,
    /// How often it runs for each call of the function.
    pub frequency: f32,
    pub is_cold: bool,
    /// The header of the innermost loop around it. A header is in its own loop.
    pub header: Option<BlockId>,
}

impl Block {
    pub fn terminator(&self) -> &Inst {
        self.insts.last().expect("a block has a terminator")
    }
}

#[derive(Clone, Copy)]
pub struct Edge {
    pub to: BlockId,
    pub probability: f32,
}

pub struct Inst {
    pub op: Op,
    pub operands: Operands,
    pub position: SourceLoc,
}

pub type Operands = SmallVec<[Operand; 4]>;

impl Inst {
    pub fn uses(&self) -> impl Iterator<Item = &Operand> {
        self.operands.iter().filter(|operand| !operand.role.is_def())
    }

    pub fn defs(&self) -> impl Iterator<Item = &Operand> {
        self.operands.iter().filter(|operand| operand.role.is_def())
    }

    /// The registers that keep no value through it. They include each that an operand must be in.
    pub fn clobbers(&self) -> RegSet {
        if self.op.is_call() {
            return VOLATILE;
        }
        let fixed = self.operands.iter().filter_map(|operand| match operand.role {
            Role::UseIn(reg) | Role::DefIn(reg) => Some(reg),
            _ => None,
        });
        fixed.collect()
    }
}

#[derive(Clone, Copy, Debug)]
pub struct Operand {
    pub vreg: VReg,
    pub role: Role,
    /// The register that it gets. Without one, it is in its slot.
    pub reg: Option<Reg>,
    /// The register in which a later instruction wants it.
    pub hint: Option<Reg>,
    /// How soon and how surely it is read after this instruction; 0 if never.
    pub urgency: f32,
}

impl Operand {
    pub fn new(vreg: VReg, role: Role) -> Self {
        Self { vreg, role, reg: None, hint: None, urgency: 0.0 }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Role {
    Use,
    /// In a register or in its slot.
    UseAnywhere,
    UseIn(Reg),
    /// Written after the last read, so it may share the register of any input.
    Def,
    /// It may share the register of this input only.
    DefOver(Arg),
    /// It shares no register.
    DefApart,
    DefIn(Reg),
}

impl Role {
    pub fn is_def(self) -> bool {
        !matches!(self, Self::Use | Self::UseAnywhere | Self::UseIn(_))
    }
}

/// One of an instruction's operands.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Arg(pub u8);

pub enum Op {
    Plain(Plain),
    /// Overwrites an operand, which starts as a copy of `source`.
    InPlace {
        plain: Plain,
        result: Arg,
        source: Arg,
        size: Size,
    },
    /// Becomes a `lea`, or changes the order of its operands, where that spares a copy.
    Binary {
        operation: Binary,
        size: Size,
        result: Arg,
        left: Arg,
        right: Source,
    },
    /// Copies the first operand to the second. If it `narrows`, it clears the upper half even within one register.
    Copy {
        narrows: bool,
    },
    /// Sets the only operand. A float can only be set to zero.
    Constant(u64),
    /// Copies the first operand to the second with its bytes reversed.
    SwapBytes(Size),
    /// Sets the last operand to 1 or 0.
    Set(Test),
    /// Sets the last operand to the first if the test holds, and otherwise to the second.
    Select(Test, Size),
    /// An opcode's own [snippet](mimeo_templates), with its operands.
    Snippet(&'static Form, Box<[SnippetOperand]>),
    TrapIf(Test, Trap),
    /// Ends a block if it has a [scope](Call::scope). The first successor is then for a return, the second for an exception.
    Call(Box<Call>),
    /// Defines the values that are in fixed registers already.
    Receive,
    /// Defines a block's parameters, until coalescing.
    Parameters,

    /// Until coalescing, its operands are the arguments.
    Jump,
    /// Goes to the first successor if the test holds.
    Branch(Test),
    Switch(Box<Switch>),
    Return,
    TailCall(Target),
    Trap(Trap),
}

impl Op {
    /// Whether it is a call that destroys registers.
    pub fn is_call(&self) -> bool {
        matches!(self, Self::Call(call) if !call.keeps_registers)
    }
}

/// One instruction, as it is encoded.
#[derive(Clone, Copy)]
pub struct Plain {
    pub opcode: Opcode,
    pub field: Field<Arg>,
    /// The register in a VEX prefix.
    pub third: Option<Arg>,
    pub rm: Rm,
    pub immediate: Immediate,
}

impl Plain {
    pub fn new(opcode: Opcode, reg: Arg, rm: impl Into<Rm>) -> Self {
        Self { opcode, field: Field::Register(reg), third: None, rm: rm.into(), immediate: Immediate::NONE }
    }

    pub fn with_digit(opcode: Opcode, digit: u8, rm: impl Into<Rm>, immediate: Immediate) -> Self {
        Self { opcode, field: Field::Digit(digit), third: None, rm: rm.into(), immediate }
    }
}

/// An operand, or a place in memory.
#[derive(Clone, Copy)]
pub enum Rm {
    Operand(Arg),
    Memory(Address),
    /// At this offset of the [pool](Function::pool).
    Constant(u32),
}

impl From<Arg> for Rm {
    fn from(arg: Arg) -> Self {
        Self::Operand(arg)
    }
}

impl From<Address> for Rm {
    fn from(address: Address) -> Self {
        Self::Memory(address)
    }
}

#[derive(Clone, Copy)]
pub struct Address {
    pub base: Option<Base>,
    /// With the count by which it is shifted.
    pub index: Option<(Arg, u8)>,
    pub displacement: i32,
    /// What a fault means, and where it is reported.
    pub fault: Option<(Trap, SourceLoc)>,
}

#[derive(Clone, Copy)]
pub enum Base {
    Operand(Arg),
    /// The pinned register or the frame pointer.
    Fixed(Reg),
}

#[derive(Clone, Copy)]
pub enum Source {
    Rm(Rm),
    Immediate(i32),
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Binary {
    Alu(Alu),
    /// Never by an immediate.
    Multiply,
}

impl Binary {
    pub fn is_commutative(self) -> bool {
        self != Self::Alu(Alu::Sub)
    }
}

/// An instruction that only sets the flags, and what is asked of them.
#[derive(Clone, Copy)]
pub struct Test {
    pub plain: Plain,
    pub flags: Flags,
}

impl Test {
    pub fn negated(self) -> Self {
        Self { flags: self.flags.negated(), ..self }
    }
}

#[derive(Clone, Copy)]
pub struct SnippetOperand {
    /// Its index among the snippet's registers.
    pub slot: u8,
    pub register: Arg,
    /// What has to be copied there first.
    pub first_value: Option<Rm>,
}

#[derive(Clone, Copy)]
pub enum Target {
    Code(SymbolId),
    /// What the symbol's cell holds.
    Cell(SymbolId),
    /// What [`CALL_TARGET`](super::registers::CALL_TARGET) holds.
    Register,
}

pub struct Call {
    pub target: Target,
    pub keeps_registers: bool,
    /// The innermost `try` around it.
    pub scope: Option<ScopeId>,
    /// How far below the frame pointer each live reference lies.
    pub live_refs: Vec<u32>,
}

/// Its operands are the index and two temporaries.
pub struct Switch {
    pub table: Vec<BlockId>,
    /// Absent if the index cannot be out of range.
    pub default: Option<BlockId>,
}

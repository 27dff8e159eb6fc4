//! Side tables: what the runtime needs to know about each address in a function's code.
//!
//! Lists that many sites share are chains of links with common tails, so the tables stay linear in size.

use cranelift_entity::PrimaryMap;
use cranelift_entity::packed_option::PackedOption;
use mimeo_module::{ModuleOffset, TagIndex, ValType, indices};
use mimeo_runtime::Trap;
use serde::{Deserialize, Serialize};

indices! {
    /// A byte position in one function's code.
    CodeOffset;
    /// A link in a chain of exception handlers.
    HandlerId;
    /// A link in a chain of live references.
    LiveRefId;
    /// A link in a chain of operands at a loop header.
    OperandId;
    /// The instruction that code came from: a module offset, or one inside an inlined call.
    Position;
}

impl Position {
    const INLINED: u32 = 1 << 31;

    /// An instruction of the function itself.
    #[inline]
    pub fn at(offset: ModuleOffset) -> Self {
        Self(offset.0)
    }

    /// The entry of [`SideTables::inlined`] with this index.
    #[inline]
    pub fn inlined(index: usize) -> Self {
        Self(Self::INLINED | index as u32)
    }
}

/// A displacement from a frame pointer.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct FrameOffset(pub i32);

/// An instruction that may fault, and what its fault means.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct TrapSite {
    pub at: CodeOffset,
    pub position: Position,
    pub trap: Trap,
}

/// A call to a function or a stub. Calls to helpers need none.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct CallSite {
    /// The return address.
    pub at: CodeOffset,
    pub position: Position,
    pub handlers: PackedOption<HandlerId>,
    pub live_refs: PackedOption<LiveRefId>,
}

/// One catch clause. The first in a chain that matches is entered with the exception in the payload register, the
/// frame's stack and frame pointers and the pinned register restored, and every other register undefined.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Handler {
    /// Absent to catch everything.
    pub tag: PackedOption<TagIndex>,
    pub target: CodeOffset,
    pub next: PackedOption<HandlerId>,
}

/// Four bytes of the frame that hold a managed reference. A chain names each place at most once.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct LiveRef {
    pub slot: FrameOffset,
    pub next: PackedOption<LiveRefId>,
}

/// An instruction of a function that has been inlined.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct InlinedPosition {
    pub offset: ModuleOffset,
    /// The call whose frame lies above it; absent if a tail call has replaced the outermost frame.
    pub caller: PackedOption<Position>,
}

/// Where baseline code keeps a value while it calls [`Stub::Hot`](super::Stub::Hot).
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Location {
    /// An integer register, by its hardware number.
    Int(u8),
    /// A float register, by its hardware number.
    Float(u8),
    Frame(FrameOffset),
    Constant(u64),
}

/// One operand at a loop header.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Operand {
    pub location: Location,
    pub below: PackedOption<OperandId>,
}

/// A call to [`Stub::Hot`](super::Stub::Hot) from a loop header, where optimized code may take over.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct LoopExit {
    /// The return address.
    pub at: CodeOffset,
    /// The `loop` opcode.
    pub header: ModuleOffset,
    /// The top of the operand stack.
    pub operands: PackedOption<OperandId>,
    /// Locals, by index, that are elsewhere here than [`Replacement::locals`] says.
    pub moved_locals: Box<[(u32, Location)]>,
}

/// How to read a baseline frame and take it down, for on-stack replacement.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Replacement {
    pub locals: Vec<Location>,
    /// The preserved registers that the function has saved, each with the place of its 8 bytes.
    pub saved: Vec<(Location, FrameOffset)>,
    /// In order of address, and so of header.
    pub exits: Vec<LoopExit>,
    pub operands: PrimaryMap<OperandId, Operand>,
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct LocalSlot {
    pub index: u32,
    pub slot: FrameOffset,
    pub size: u8,
}

/// Where suspendable baseline code has its values when it hands over its frame, or takes one up.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct FrameSlots {
    /// Those that the code names, in order.
    pub locals: Vec<LocalSlot>,
    /// By position on the stack: the slots for scalars, then those for vectors.
    pub operands: [Vec<Option<FrameOffset>>; 2],
    /// In a resumption, where it goes on from each poll and call, in order.
    pub landings: Vec<(ModuleOffset, CodeOffset)>,
}

impl FrameSlots {
    pub fn local(&self, index: u32) -> Option<FrameOffset> {
        self.locals.binary_search_by_key(&index, |local| local.index).ok().map(|found| self.locals[found].slot)
    }

    /// The slot of an operand at a poll or a call that the code has.
    pub fn operand(&self, position: usize, ty: ValType) -> FrameOffset {
        self.operands[usize::from(ty == ValType::V128)][position].expect("the operand has been spilled")
    }

    pub fn landing(&self, offset: ModuleOffset) -> Option<CodeOffset> {
        self.landings.binary_search_by_key(&offset, |&(offset, _)| offset).ok().map(|found| self.landings[found].1)
    }
}

/// The side tables of one function.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct SideTables {
    /// In order of address.
    pub traps: Vec<TrapSite>,
    /// In order of address.
    pub calls: Vec<CallSite>,
    /// The ends of branches that may close a loop, in order of address. They place code that has no other site.
    pub branches: Vec<(CodeOffset, Position)>,
    pub handlers: PrimaryMap<HandlerId, Handler>,
    pub live_refs: PrimaryMap<LiveRefId, LiveRef>,
    pub inlined: Vec<InlinedPosition>,
    /// The frame pointer minus the stack pointer, in the function's body.
    pub frame_size: u32,
    /// The indirect calls that keep a [`CallProfile`](super::CallProfile), in order.
    pub profiled_calls: Vec<ModuleOffset>,
    /// The places that keep one of the function's [`Counts`](super::Counts), in order.
    pub counted: Vec<ModuleOffset>,
    pub replacement: Option<Box<Replacement>>,
    pub frame_slots: Option<Box<FrameSlots>>,
}

impl SideTables {
    #[inline]
    pub fn trap_at(&self, at: CodeOffset) -> Option<&TrapSite> {
        self.traps.binary_search_by_key(&at, |site| site.at).ok().map(|index| &self.traps[index])
    }

    #[inline]
    pub fn call_at(&self, at: CodeOffset) -> Option<&CallSite> {
        self.call_index(at).map(|index| &self.calls[index])
    }

    #[inline]
    pub fn call_index(&self, at: CodeOffset) -> Option<usize> {
        self.calls.binary_search_by_key(&at, |site| site.at).ok()
    }

    /// The instruction that code which was stopped at `at` has been working towards: that of the next site.
    pub fn position_ahead(&self, at: CodeOffset) -> Option<Position> {
        let trap = self.traps[self.traps.partition_point(|site| site.at < at)..].first();
        let call = self.calls[self.calls.partition_point(|site| site.at <= at)..].first();
        let branch = self.branches[self.branches.partition_point(|&(end, _)| end <= at)..].first().copied();
        let sites = [branch, call.map(|site| (site.at, site.position)), trap.map(|site| (site.at, site.position))];
        sites.into_iter().flatten().min_by_key(|&(at, _)| at).map(|(_, position)| position)
    }

    /// The clauses that guard a call, innermost first.
    #[inline]
    pub fn handlers_of(&self, site: &CallSite) -> impl Iterator<Item = &Handler> {
        let link = |id: PackedOption<HandlerId>| id.map(|id| &self.handlers[id]);
        std::iter::successors(link(site.handlers), move |handler| link(handler.next))
    }

    /// The places that hold managed references during a call.
    #[inline]
    pub fn live_refs_of(&self, site: &CallSite) -> impl Iterator<Item = FrameOffset> + use<'_> {
        let link = |id: PackedOption<LiveRefId>| id.map(|id| &self.live_refs[id]);
        std::iter::successors(link(site.live_refs), move |live| link(live.next)).map(|live| live.slot)
    }

    /// The instruction at `position`, then the call of each inlined frame above it.
    pub fn offsets_of(&self, position: Position) -> impl Iterator<Item = ModuleOffset> {
        let link = |position: Position| match position.0.checked_sub(Position::INLINED) {
            Some(index) => self.inlined[index as usize],
            None => InlinedPosition { offset: ModuleOffset(position.0), caller: None.into() },
        };
        std::iter::successors(Some(link(position)), move |inlined| inlined.caller.map(link))
            .map(|inlined| inlined.offset)
    }
}

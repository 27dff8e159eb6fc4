//! What the compiler needs from an architecture, beyond the snippets of the opcodes.

use mimeo_code::tables::FrameOffset;
use mimeo_code::{RegSet, Symbol};
use mimeo_templates::{Arch, Code, Condition, Reg};

use super::assembler::{Assembler, Label, Link};
use super::value::{Slot, Ty};

/// The registers that a function saves for its caller.
#[derive(Clone, Copy, Debug, Default)]
pub struct Saved {
    /// Those that hold its locals.
    pub registers: RegSet,
    /// Whether it has a handler, and so must save every register that the convention preserves.
    pub everything: bool,
}

/// Whether a call returns here.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Transfer {
    Call,
    /// The frame is gone already, and the callee returns to this function's caller.
    TailCall,
}

/// One architecture's registers and instructions. A backend runs on any host.
///
/// Unless it says otherwise, a method keeps the flags and changes no register but its result. It accepts any offset or
/// constant, and may use registers that are in none of the lists below to encode one.
///
/// An `I32` or a `Managed` has zeros in the upper half of its register.
pub trait Backend: 'static {
    const ARCH: Arch;

    /// The pinned register.
    const CONTEXT: Reg;
    /// The base of every [`Slot`].
    const FRAME: Reg;
    /// A register for the compiler's own short sequences. It takes no argument or result.
    const SCRATCH: Reg;
    /// The same, of the other class.
    const FLOAT_SCRATCH: Reg;
    /// Where a 32-bit constant goes that an arithmetic form cannot encode. It may be the backend's own register.
    const SPARE: Reg;
    /// What an indexed address takes to have no index, if anything.
    const NO_INDEX: Option<Reg>;

    /// The registers for operands: as many as a form may ask for, among them all that a form may ask for by name.
    /// They include the result registers, [`Self::EXCEPTION`] and [`Self::CALL_TEMPORARIES`].
    const TEMPORARIES: RegSet;
    /// The integer registers for locals that a call preserves.
    const PRESERVED: &[Reg];
    /// The other integer registers for locals. The last holds the fuel, if that is counted.
    const VOLATILE: &[Reg];
    /// The registers for float and vector locals. A call is taken to preserve none of them.
    const FLOAT_LOCALS: &[Reg];

    /// Float arguments and results start at float register 0.
    const INT_PARAMS: [Reg; 6];
    const INT_RESULTS: [Reg; 2];
    /// Where a handler finds the exception, which is also where a helper returns its status.
    const EXCEPTION: Reg;
    /// Two registers that take no argument.
    const CALL_TEMPORARIES: [Reg; 2];
    /// The temporaries that take the low and the high half of a wide product.
    const WIDE_PRODUCT: [Reg; 2];

    /// How many bytes of the frame count as used before the first slot.
    fn first_slot(saved: Saved) -> u32;
    /// The slot of `size` bytes that follows `used` bytes of the frame. Both are multiples of its alignment.
    fn slot(used: u32, size: u32) -> Slot;
    /// Where a slot is in a frame of `frame_size` bytes.
    fn frame_offset(slot: Slot, frame_size: u32) -> FrameOffset;
    /// Where the prologue puts each register that it saves.
    fn save_area(saved: Saved) -> impl Iterator<Item = (Reg, FrameOffset)>;
    /// Builds a frame that holds `used` bytes, and returns the distance from the stack pointer to the frame pointer.
    /// It may change the flags and [`Self::SCRATCH`], and must not use labels.
    fn enter_frame(asm: &mut Assembler, saved: Saved, used: u32) -> u32;
    /// Restores the saved registers and pops the frame, whose size is not known yet.
    fn leave_frame(asm: &mut Assembler, saved: Saved);
    fn ret(asm: &mut Assembler);

    /// Copies within a class. It is asked to copy an `I32` onto itself only to clear the upper half.
    fn copy(asm: &mut Assembler, ty: Ty, to: Reg, from: Reg);
    /// Sets an integer register.
    fn constant(asm: &mut Assembler, to: Reg, bits: u64);
    /// Clears an integer register, and may change the flags.
    fn zero(asm: &mut Assembler, to: Reg);
    /// Sets the part of a float register that a value of type `ty` takes. The prologue asks only for zero.
    fn float_constant(asm: &mut Assembler, ty: Ty, to: Reg, bits: u128);
    /// Adds to a 64-bit register.
    fn add_constant(asm: &mut Assembler, to: Reg, amount: i32);
    fn load(asm: &mut Assembler, ty: Ty, to: Reg, base: Reg, offset: i32);
    fn store(asm: &mut Assembler, ty: Ty, from: Reg, base: Reg, offset: i32);
    /// Stores four bytes, or eight with the sign extended.
    fn store_constant(asm: &mut Assembler, ty: Ty, bits: i32, base: Reg, offset: i32);
    /// Loads an `I32` or an `I64` from an array of them.
    fn load_element(asm: &mut Assembler, ty: Ty, to: Reg, base: Reg, index: Reg);
    fn data_address(asm: &mut Assembler, to: Reg, address: Symbol);
    fn load_pointer(asm: &mut Assembler, to: Reg, cell: Symbol);
    fn fence(asm: &mut Assembler);

    /// Adds to an integer of 128 bits, whose low half comes first. These three may change the flags.
    fn add_wide(asm: &mut Assembler, to: [Reg; 2], by: [Reg; 2]);
    fn subtract_wide(asm: &mut Assembler, from: [Reg; 2], by: [Reg; 2]);
    /// Multiplies the first of [`Self::WIDE_PRODUCT`] by [`Self::SCRATCH`].
    fn multiply_wide(asm: &mut Assembler, is_signed: bool);

    /// Sets the flags to [`Condition::Equal`] if an `I32` has none of the bits of `mask`.
    fn test_bits(asm: &mut Assembler, value: Reg, mask: u32);
    /// Makes `to` 1 or 0.
    fn set_if(asm: &mut Assembler, condition: Condition, to: Reg);
    /// Copies a whole integer register if the flags meet the condition.
    fn copy_if(asm: &mut Assembler, condition: Condition, to: Reg, from: Reg);

    fn jump(asm: &mut Assembler, target: Label);
    fn jump_if(asm: &mut Assembler, condition: Condition, target: Label);
    /// Jumps if an `I32` is zero, or else if it is not. It may change the flags.
    fn jump_if_zero(asm: &mut Assembler, value: Reg, is_zero: bool, target: Label);
    /// Jumps to `targets[index]`, which is in bounds. It may change the flags, `temporary` and [`Self::SCRATCH`].
    /// `temporary` may be `index`.
    fn jump_table(asm: &mut Assembler, index: Reg, temporary: Reg, targets: &[Label]);
    /// Fills in a link. If the distance does not fit it returns false, and the function is compiled again with a
    /// longer [`Assembler::reach`].
    fn resolve(code: &mut Code, link: Link, target: u32) -> bool;
    /// One instruction that faults.
    fn trap(asm: &mut Assembler);

    /// Goes to the address in `cell`, and may change [`Self::SCRATCH`] on the way. The call is the last instruction.
    fn call_through(asm: &mut Assembler, transfer: Transfer, cell: Symbol);
    /// Goes to the address in `target`.
    fn call(asm: &mut Assembler, transfer: Transfer, target: Reg);
    /// Calls the C function in `cell` with the address of `arguments`, or jumps to `overflow` if the stack pointer is below
    /// [`Self::SCRATCH`].
    fn call_helper(asm: &mut Assembler, cell: Symbol, arguments: Slot, overflow: Label);

    /// Subtracts 1 to 127 from an `i32`, and jumps if that is then negative. It may change the flags and
    /// [`Self::SCRATCH`].
    fn count_down(asm: &mut Assembler, counter: Symbol, weight: u8, expired: Label);
    /// Adds 1 to a `u32`. It may change the flags and [`Self::SCRATCH`].
    fn count_up(asm: &mut Assembler, count: Symbol);
    /// Updates a [`CallProfile`](mimeo_code::CallProfile). It may change the flags, `temporary` and
    /// [`Self::SCRATCH`].
    fn record_target(asm: &mut Assembler, profile: Symbol, target: Reg, temporary: Reg);
}

//! The machine's registers, and their roles in [the calling convention](mimeo_code::abi).

use mimeo_code::RegSet;
use mimeo_templates::{Class, Reg};

pub const RAX: Reg = Reg::int(0);
pub const RCX: Reg = Reg::int(1);
pub const RDX: Reg = Reg::int(2);
pub const RSP: Reg = Reg::int(4);
pub const RBP: Reg = Reg::int(5);
pub const PINNED: Reg = Reg::int(15);
/// Holds no value, so that it can break a cycle of moves.
pub const FLOAT_SCRATCH: Reg = Reg::float(15);

pub const INT_PARAMS: [Reg; 6] = [Reg::int(7), Reg::int(6), RDX, RCX, Reg::int(8), Reg::int(9)];
pub const INT_RESULTS: [Reg; 2] = [RAX, RCX];
pub const EXCEPTION: Reg = RAX;
/// Carries no argument.
pub const CALL_TARGET: Reg = RAX;

pub const PRESERVED: RegSet = RegSet::of(&[Reg::int(3), Reg::int(12), Reg::int(13), Reg::int(14)]);
const INTS: RegSet = RegSet(0xffff).without(RegSet::of(&[RSP, RBP, PINNED]));
const FLOATS: RegSet = RegSet(0xffff << 32).without(RegSet::of(&[FLOAT_SCRATCH]));
/// What a call destroys.
pub const VOLATILE: RegSet = INTS.union(FLOATS).without(PRESERVED);

/// The registers that may hold values of a class.
pub fn allocatable(class: Class) -> RegSet {
    match class {
        Class::Int => INTS,
        Class::Float => FLOATS,
    }
}

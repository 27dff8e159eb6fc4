//! Describes generated frames to native unwinders.
//!
//! Every generated function keeps a frame record at its frame pointer, so one rule describes them all, and a module
//! needs a single description however many functions it comes to have. The rule is wrong only for the few
//! instructions before a record is made and after it is gone, where no call can be in progress.

use std::ops::Range;

use gimli::write::{
    Address, CallFrameInstruction, CommonInformationEntry, EhFrame, EndianVec, FrameDescriptionEntry, FrameTable,
};
use gimli::{Encoding, Format, LittleEndian, Register};

#[cfg(target_arch = "x86_64")]
mod registers {
    use gimli::{Register, X86_64};

    pub const FRAME_POINTER: Register = X86_64::RBP;
    pub const RETURN_ADDRESS: Register = X86_64::RA;
    pub const SAVED_BY_ENTRY: &[Register] = &[X86_64::RBX, X86_64::R12, X86_64::R13, X86_64::R14, X86_64::R15];
}

#[cfg(target_arch = "aarch64")]
mod registers {
    use gimli::{AArch64 as A, Register};

    pub const FRAME_POINTER: Register = A::X29;
    pub const RETURN_ADDRESS: Register = A::X30;
    pub const SAVED_BY_ENTRY: &[Register] =
        &[A::X20, A::X19, A::X22, A::X21, A::X24, A::X23, A::X26, A::X25, A::X28, A::X27];
}

/// Which frames a stretch of code makes.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum FrameKind {
    Generated,
    /// The trampoline's. It saves the host's registers, so no frame inside it has to say where it keeps them.
    Entry,
}

/// An `.eh_frame` section, without its terminator, that holds one description for all of `code`.
pub(super) fn eh_frame(code: Range<usize>, frames: FrameKind) -> Vec<u8> {
    let encoding = Encoding { address_size: 8, format: Format::Dwarf32, version: 1 };
    let mut common = CommonInformationEntry::new(encoding, 1, -8, registers::RETURN_ADDRESS);
    common.add_instruction(CallFrameInstruction::Cfa(registers::FRAME_POINTER, 16));
    let saved: &[Register] = if frames == FrameKind::Entry { registers::SAVED_BY_ENTRY } else { &[] };
    let downwards = [registers::RETURN_ADDRESS, registers::FRAME_POINTER].into_iter().chain(saved.iter().copied());
    for (word, register) in (1..).zip(downwards) {
        common.add_instruction(CallFrameInstruction::Offset(register, -8 * word));
    }

    let mut table = FrameTable::default();
    let common = table.add_cie(common);
    table.add_fde(common, FrameDescriptionEntry::new(Address::Constant(code.start as u64), code.len() as u32));
    let mut section = EhFrame(EndianVec::new(LittleEndian));
    table.write_eh_frame(&mut section).expect("the table uses only absolute addresses and fixed rules");
    section.0.into_vec()
}

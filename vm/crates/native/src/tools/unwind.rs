//! Describes generated frames to native unwinders.
//!
//! Every generated function keeps a frame record at its frame pointer, so one rule describes them all, and a module
//! needs a single description however many functions it comes to have. The rule is wrong only for the few
//! instructions before a record is made and after it is gone, where no call can be in progress. A debugger stops
//! there too, so it gets a description of each function.

use std::ops::Range;

use gimli::write::{
    Address, CallFrameInstruction, CommonInformationEntry, EhFrame, EndianVec, FrameDescriptionEntry, FrameTable,
};
use gimli::{Encoding, Format, LittleEndian, Register};

use super::elf::Symbol;

#[cfg(target_arch = "x86_64")]
pub(super) mod registers {
    use gimli::{Register, X86_64};

    pub const FRAME_POINTER: Register = X86_64::RBP;
    pub const RETURN_ADDRESS: Register = X86_64::RA;
    pub const STACK_POINTER: Register = X86_64::RSP;
    pub const PINNED: Register = X86_64::R15;
    /// The bytes that a call pushes.
    pub const PUSHED_BY_CALL: i32 = 8;
    /// The offsets in a function at which its frame record has been pushed, and then pointed to.
    pub const PROLOGUE: [u32; 2] = [1, 4];
    pub const RETURN_SIZE: u32 = 1;
    pub const SAVED_BY_ENTRY: &[Register] = &[X86_64::RBX, X86_64::R12, X86_64::R13, X86_64::R14, X86_64::R15];
}

#[cfg(target_arch = "aarch64")]
pub(super) mod registers {
    use gimli::{AArch64 as A, Register};

    pub const FRAME_POINTER: Register = A::X29;
    pub const RETURN_ADDRESS: Register = A::X30;
    pub const STACK_POINTER: Register = A::SP;
    pub const PINNED: Register = A::X21;
    pub const PUSHED_BY_CALL: i32 = 0;
    pub const PROLOGUE: [u32; 2] = [4, 8];
    pub const RETURN_SIZE: u32 = 4;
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
    write(frames, [FrameDescriptionEntry::new(Address::Constant(code.start as u64), code.len() as u32)])
}

/// The same for symbols of one kind, which is right at their first instructions and their returns too.
pub(super) fn eh_frame_for_stepping(symbols: &[Symbol]) -> Vec<u8> {
    use CallFrameInstruction::{Cfa, Offset, Restore, SameValue};
    use registers::{FRAME_POINTER, PROLOGUE, PUSHED_BY_CALL, RETURN_ADDRESS, RETURN_SIZE, STACK_POINTER};

    let return_address = if PUSHED_BY_CALL > 0 { Offset(RETURN_ADDRESS, -8) } else { SameValue(RETURN_ADDRESS) };
    let without_record = [Cfa(STACK_POINTER, PUSHED_BY_CALL), SameValue(FRAME_POINTER), return_address];
    let with_record = |base| [Cfa(base, 16), Restore(FRAME_POINTER), Restore(RETURN_ADDRESS)];
    let describe = |Symbol { code, returns, .. }: &Symbol| {
        let mut entry = FrameDescriptionEntry::new(Address::Constant(code.start as u64), code.len() as u32);
        let mut from = |offset, rules: [_; 3]| rules.into_iter().for_each(|rule| entry.add_instruction(offset, rule));
        from(0, without_record.clone());
        from(PROLOGUE[0], with_record(STACK_POINTER));
        from(PROLOGUE[1], with_record(FRAME_POINTER));
        for &offset in returns {
            from(offset, without_record.clone());
            from(offset + RETURN_SIZE, with_record(FRAME_POINTER));
        }
        entry
    };
    write(symbols[0].frames, symbols.iter().map(describe))
}

fn write(frames: FrameKind, descriptions: impl IntoIterator<Item = FrameDescriptionEntry>) -> Vec<u8> {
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
    descriptions.into_iter().for_each(|description| table.add_fde(common, description));
    let mut section = EhFrame(EndianVec::new(LittleEndian));
    table.write_eh_frame(&mut section).expect("the table uses only absolute addresses and fixed rules");
    section.0.into_vec()
}

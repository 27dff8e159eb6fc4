//! Makes the smallest ELF object from which gdb learns a function's name and frame.

use std::ops::Range;

use super::unwind::{FrameKind, eh_frame};

const HEADER_SIZE: u16 = 64;
const SECTION_HEADER_SIZE: u16 = 64;
const SYMBOL_SIZE: u64 = 24;
const MACHINE: u16 = if cfg!(target_arch = "x86_64") { EM_X86_64 } else { EM_AARCH64 };

const ET_DYN: u16 = 3;
const EM_X86_64: u16 = 62;
const EM_AARCH64: u16 = 183;
const SHT_PROGBITS: u32 = 1;
const SHT_SYMTAB: u32 = 2;
const SHT_STRTAB: u32 = 3;
const SHT_NOBITS: u32 = 8;
const SHF_ALLOC: u64 = 2;
const SHF_EXECINSTR: u64 = 4;
const GLOBAL_FUNCTION: u8 = 0x12;

/// The sections, in order. One string table serves for their names and the symbol's.
const NAMES: [&str; 5] = ["", ".text", ".eh_frame", ".symtab", ".strtab"];
const TEXT: u16 = 1;
const STRINGS: u16 = 4;

/// Lays out fields one after another, little-endian.
macro_rules! record {
    ($($field:expr),*) => { [$(&$field.to_le_bytes()[..]),*].concat() };
}

#[derive(Default)]
struct Section {
    kind: u32,
    flags: u64,
    /// Where the code is. The object does not hold it: gdb reads it from the process.
    code: Range<usize>,
    contents: Vec<u8>,
}

pub(super) fn object(name: &str, code: Range<usize>, frames: FrameKind) -> Box<[u8]> {
    let strings = format!("{}\0{name}\0", NAMES.join("\0"));
    let string_at = |index: usize| NAMES[..index].iter().map(|name| name.len() as u32 + 1).sum::<u32>();
    let symbol = record![string_at(NAMES.len()), GLOBAL_FUNCTION, 0u8, TEXT, code.start as u64, code.len() as u64];
    let section = |kind, flags, contents| Section { kind, flags, contents, code: 0..0 };
    let sections = [
        Section::default(),
        Section { kind: SHT_NOBITS, flags: SHF_ALLOC | SHF_EXECINSTR, code: code.clone(), contents: Vec::new() },
        section(SHT_PROGBITS, 0, eh_frame(code, frames)),
        section(SHT_SYMTAB, 0, [vec![0; SYMBOL_SIZE as usize], symbol].concat()),
        section(SHT_STRTAB, 0, strings.into_bytes()),
    ];

    // The magic number, then: 64 bits, little-endian, version 1.
    let mut object = b"\x7fELF\x02\x01\x01\0\0\0\0\0\0\0\0\0".to_vec();
    let (version, entry, no_segments, flags) = (1u32, 0u64, 0u64, 0u32);
    object.extend(record![ET_DYN, MACHINE, version, entry, no_segments, u64::from(HEADER_SIZE), flags]);
    object.extend(record![HEADER_SIZE, 0u16, 0u16, SECTION_HEADER_SIZE, NAMES.len() as u16, STRINGS]);
    let mut offset = u64::from(HEADER_SIZE + SECTION_HEADER_SIZE * NAMES.len() as u16);
    for (index, Section { kind, flags, code, contents }) in sections.iter().enumerate() {
        let (place, size) = (if index == 0 { 0 } else { offset }, (code.len() + contents.len()) as u64);
        let (link, first_global, entry_size) =
            if *kind == SHT_SYMTAB { (u32::from(STRINGS), 1u32, SYMBOL_SIZE) } else { (0, 0, 0) };
        object.extend(record![string_at(index), kind, flags, code.start as u64, place, size]);
        object.extend(record![link, first_global, 0u64, entry_size]);
        offset += contents.len() as u64;
    }
    object.extend(sections.iter().flat_map(|section| &section.contents));
    object.into()
}

//! Makes the smallest ELF object from which gdb learns about functions.

use std::ops::Range;

use super::unwind::{FrameKind, eh_frame_for_stepping};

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

/// The numbers of two sections. One string table serves for the names of sections and of symbols.
const TEXT: u16 = 1;
const STRINGS: u16 = 2;

/// Lays out fields one after another, little-endian.
macro_rules! record {
    ($($field:expr),*) => { [$(&$field.to_le_bytes()[..]),*].concat() };
}

/// A function or a stub.
pub(super) struct Symbol {
    pub name: String,
    pub code: Range<usize>,
    pub frames: FrameKind,
    /// The offsets of its return instructions, as far as they are known.
    pub returns: Vec<u32>,
}

#[derive(Default)]
struct Section {
    name: u32,
    kind: u32,
    flags: u64,
    /// Where the code is. The object does not hold it: gdb reads it from the process.
    code: Range<usize>,
    contents: Vec<u8>,
}

/// Takes at least one symbol, in order of address, and any sections of DWARF.
pub(super) fn object(symbols: &[Symbol], dwarf: Vec<(&'static str, Vec<u8>)>) -> Box<[u8]> {
    let mut strings = vec![0];
    let mut intern = |name: &str| {
        let start = strings.len() as u32;
        strings.extend(name.bytes().chain([0]));
        start
    };
    let mut table = vec![0; SYMBOL_SIZE as usize];
    for Symbol { name, code, .. } in symbols {
        table.extend(record![intern(name), GLOBAL_FUNCTION, 0u8, TEXT, code.start as u64, code.len() as u64]);
    }
    let mut section = |name, kind, contents| Section { name: intern(name), kind, contents, ..Section::default() };
    let code = symbols[0].code.start..symbols[symbols.len() - 1].code.end;
    let mut sections = vec![
        Section::default(),
        Section { flags: SHF_ALLOC | SHF_EXECINSTR, code, ..section(".text", SHT_NOBITS, Vec::new()) },
        section(".strtab", SHT_STRTAB, Vec::new()),
        section(".symtab", SHT_SYMTAB, table),
        section(".eh_frame", SHT_PROGBITS, eh_frame_for_stepping(symbols)),
    ];
    sections.extend(dwarf.into_iter().map(|(name, contents)| section(name, SHT_PROGBITS, contents)));
    sections[usize::from(STRINGS)].contents = strings;

    // The magic number, then: 64 bits, little-endian, version 1.
    let mut object = b"\x7fELF\x02\x01\x01\0\0\0\0\0\0\0\0\0".to_vec();
    let (version, entry, no_segments, flags) = (1u32, 0u64, 0u64, 0u32);
    object.extend(record![ET_DYN, MACHINE, version, entry, no_segments, u64::from(HEADER_SIZE), flags]);
    object.extend(record![HEADER_SIZE, 0u16, 0u16, SECTION_HEADER_SIZE, sections.len() as u16, STRINGS]);
    let mut offset = u64::from(HEADER_SIZE + SECTION_HEADER_SIZE * sections.len() as u16);
    for (index, Section { name, kind, flags, code, contents }) in sections.iter().enumerate() {
        let (place, size) = (if index == 0 { 0 } else { offset }, (code.len() + contents.len()) as u64);
        let (link, first_global, entry_size) =
            if *kind == SHT_SYMTAB { (u32::from(STRINGS), 1u32, SYMBOL_SIZE) } else { (0, 0, 0) };
        object.extend(record![name, kind, flags, code.start as u64, place, size]);
        object.extend(record![link, first_global, 0u64, entry_size]);
        offset += contents.len() as u64;
    }
    object.extend(sections.iter().flat_map(|section| &section.contents));
    object.into()
}

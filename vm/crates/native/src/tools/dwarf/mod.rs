//! Turns a module's DWARF, which is about WebAssembly, into DWARF about its debuggable machine code.
//!
//! That code is in the order of its instructions and keeps each local in one place, so addresses and locations carry
//! over simply. Whatever is damaged, or needs more than that, is left out.

mod entries;
mod lines;
mod locations;
mod types;

use std::ops::Range;

use gimli::write::{self, EndianVec, Sections};
use gimli::{Encoding, Format, LittleEndian, UnitRef};
use mimeo_code::tables::CodeOffset;
use mimeo_code::{Mark, ModuleEnv};
use mimeo_module::ModuleOffset;
use mimeo_runtime::backtrace::{DwarfBytes, read_dwarf};

use crate::FunctionCode;

const ENCODING: Encoding = Encoding { address_size: 8, format: Format::Dwarf32, version: 4 };

/// Entries that lie deeper are taken for damage, as writing them recurses.
const MOST_DEPTH: isize = 128;

type Entry<'a> = gimli::DebuggingInformationEntry<DwarfBytes<'a>>;

/// A function, with the instruction that each part of its code came from.
pub(super) struct Listing<'a> {
    pub function: &'a FunctionCode,
    pub marks: Vec<(CodeOffset, Mark)>,
}

impl Listing<'_> {
    pub fn code(&self) -> Range<usize> {
        self.function.start.0..self.function.start.0 + self.function.len as usize
    }

    /// In order of both offsets.
    fn instructions(&self) -> impl Iterator<Item = (CodeOffset, ModuleOffset)> {
        self.marks.iter().filter_map(|&(at, mark)| match mark {
            Mark::Opcode(position) | Mark::Template(position) | Mark::Helper(position) => {
                Some((at, ModuleOffset(position.0)))
            }
            Mark::Section(_) | Mark::Data => None,
        })
    }
}

/// The translation of one compilation unit.
struct Translator<'a> {
    env: &'a ModuleEnv,
    listings: &'a [Listing<'a>],
    /// What the module's DWARF counts addresses from.
    code_start: ModuleOffset,
    input: UnitRef<'a, DwarfBytes<'a>>,
    output: write::Unit,
    types: types::Types,
}

impl<'a> Translator<'a> {
    /// The function that holds an address of the module's DWARF, and that address as an offset in the module.
    fn find(&self, address: u64) -> Option<(&'a Listing<'a>, ModuleOffset)> {
        let offset = ModuleOffset(self.code_start.0.checked_add(address.try_into().ok()?)?);
        let func = self.env.module.function_at(offset);
        let listing =
            &self.listings[self.listings.binary_search_by_key(&func, |listing| listing.function.func).ok()?];
        let body = self.env.module.bodies[func];
        (offset.0.wrapping_sub(body.start.0) < body.len).then_some((listing, offset))
    }

    fn string(&self, entry: &Entry<'a>, name: gimli::DwAt) -> Option<Vec<u8>> {
        Some(self.input.attr_string(entry.attr_value(name)?).ok()?.to_vec())
    }

    fn referent(&self, entry: &Entry<'a>, name: gimli::DwAt) -> Option<Entry<'a>> {
        let gimli::AttributeValue::UnitRef(offset) = entry.attr_value(name)? else { return None };
        self.input.entry(offset).ok()
    }
}

/// Gives each section with its name. The listings are in the module's order.
pub(super) fn translate(env: &ModuleEnv, listings: &[Listing<'_>]) -> Option<Vec<(&'static str, Vec<u8>)>> {
    let (input, code_start) = read_dwarf(&env.module)?;
    let (mut output, mut headers) = (write::Dwarf::new(), input.units());
    while let Ok(Some(header)) = headers.next() {
        let Ok(unit) = input.unit(header) else { continue };
        let (input, empty) = (unit.unit_ref(&input), write::Unit::new(ENCODING, write::LineProgram::none()));
        let mut translator = Translator { env, listings, code_start, input, output: empty, types: Default::default() };
        if translator.translate_lines().and_then(|()| translator.translate_entries()).is_some() {
            output.units.add(translator.output);
        }
    }
    let (mut sections, mut named) = (Sections::new(EndianVec::new(LittleEndian)), Vec::new());
    output.write(&mut sections).ok()?;
    let take = |id: gimli::SectionId, section: &mut EndianVec<_>| {
        named.extend(Some((id.name(), section.take())).filter(|(_, contents)| !contents.is_empty()));
        Ok::<_, ()>(())
    };
    sections.for_each_mut(take).ok().map(|()| named)
}

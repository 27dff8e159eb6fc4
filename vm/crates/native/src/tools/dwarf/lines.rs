//! The line table, and the ranges of code that a unit covers.

use std::collections::{BTreeMap, HashMap};

use gimli::write::{Address, AttributeValue, FileId, LineProgram, LineString, Range, RangeList};
use gimli::{DW_AT_low_pc, DW_AT_ranges, LineEncoding, LineProgramHeader, LineRow};
use mimeo_code::tables::CodeOffset;
use mimeo_module::ModuleOffset;
use mimeo_runtime::backtrace::DwarfBytes;

use super::{ENCODING, Listing, Translator};

/// The rows of one function.
type Rows = Vec<(ModuleOffset, LineRow)>;

impl<'a> Translator<'a> {
    /// Gives nothing for a unit that has no code in the module.
    pub(super) fn translate_lines(&mut self) -> Option<()> {
        let (mut reader, mut functions) = (self.input.line_program.clone()?.rows(), BTreeMap::<_, (_, Rows)>::new());
        // The linker moves a function that it has dropped to an address that no code has.
        let mut is_live = None;
        while let Ok(Some((_, &row))) = reader.next_row() {
            let found = self.find(row.address());
            if row.end_sequence() {
                is_live = None;
            } else if let (true, Some((listing, offset))) = (*is_live.get_or_insert(found.is_some()), found) {
                functions.entry(listing.function.func).or_insert((listing, Rows::new())).1.push((offset, row));
            }
        }

        let text = |text: Option<DwarfBytes<'_>>| text.and_then(line_string).unwrap_or(LineString::String(b".".into()));
        let (directory, name) = (text(self.input.comp_dir), text(self.input.name));
        self.output.line_program = LineProgram::new(ENCODING, LineEncoding::default(), directory, None, name, None);
        let (mut files, mut ranges) = (HashMap::new(), Vec::new());
        for (listing, mut rows) in functions.into_values() {
            rows.sort_by_key(|&(offset, _)| offset);
            let (begin, length) = (Address::Constant(listing.code().start as u64), listing.code().len() as u64);
            self.output.line_program.begin_sequence(Some(begin));
            for (at, row) in place_rows(listing, &rows) {
                let file = *files.entry(row.file_index()).or_insert_with(|| self.add_file(reader.header(), &row));
                let (Some(file), Some(line)) = (file, row.line().filter(|line| line.get() <= u32::MAX.into())) else {
                    continue;
                };
                let new = self.output.line_program.row();
                (new.address_offset, new.file, new.line) = (at.0.into(), file, line.get());
                (new.is_statement, new.prologue_end) = (row.is_stmt(), row.prologue_end());
                self.output.line_program.generate_row();
            }
            self.output.line_program.end_sequence(length);
            ranges.push(Range::StartLength { begin, length });
        }
        let ranges = (!ranges.is_empty()).then(|| self.output.ranges.add(RangeList(ranges)))?;
        let root = self.output.get_mut(self.output.root());
        root.set(DW_AT_low_pc, AttributeValue::Address(Address::Constant(0)));
        root.set(DW_AT_ranges, AttributeValue::RangeListRef(ranges));
        Some(())
    }

    fn add_file(&mut self, header: &LineProgramHeader<DwarfBytes<'a>>, row: &LineRow) -> Option<FileId> {
        let (file, program) = (row.file(header)?, &mut self.output.line_program);
        let text = |value| line_string(self.input.attr_string(value).ok()?);
        let directory = file.directory(header).and_then(text).map(|directory| program.add_directory(directory));
        Some(program.add_file(text(file.path_name())?, directory.unwrap_or(program.default_directory()), None))
    }
}

fn line_string(text: DwarfBytes<'_>) -> Option<LineString> {
    (!text.is_empty()).then(|| LineString::String(text.to_vec()))
}

/// Where in a function's code each row begins. The paths that trap or call after the body repeat their rows.
fn place_rows(listing: &Listing<'_>, rows: &Rows) -> impl Iterator<Item = (CodeOffset, LineRow)> {
    let tables = listing.function.tables();
    let traps = tables.traps.iter().map(|site| (site.at, ModuleOffset(site.position.0)));
    let calls = tables.calls.iter().map(|site| (CodeOffset(site.at.0 - 1), ModuleOffset(site.position.0)));
    let end = listing.instructions().last().map_or(CodeOffset(0), |(at, _)| at);
    let mut places: Vec<_> = listing.instructions().chain(traps.chain(calls).filter(|&(at, _)| at > end)).collect();
    places.sort_by_key(|&(at, _)| at);
    let row_of = |offset| rows.partition_point(|&(start, _)| start <= offset).saturating_sub(1);
    let mut placed: Vec<_> =
        [(CodeOffset(0), 0)].into_iter().chain(places.iter().map(|&(at, offset)| (at, row_of(offset)))).collect();
    placed.dedup_by_key(|&mut (_, index)| index);
    placed.into_iter().map(|(at, index)| (at, rows[index].1))
}

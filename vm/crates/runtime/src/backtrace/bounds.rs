//! Bounds the memory and the stack that it takes to read a module's DWARF, which may be hostile.
//!
//! Any number of entries can refer to one long list or string, and `addr2line` keeps a copy for each. It also recurses
//! for each level of inlining.

use std::borrow::Cow;
use std::cell::Cell;
use std::rc::Rc;

use gimli::{Dwarf, Error, LittleEndian, Reader, ReaderOffsetId, Result};

use super::DwarfBytes;

/// How often each byte may be read, on average. What compilers write needs a few times.
const READS_PER_BYTE: usize = 16;
const LEAST_ALLOWANCE: usize = 4 << 20;
/// Entries that lie deeper are taken for damage.
const MOST_DEPTH: isize = 256;

/// The bytes that may still be read or copied. Its clones share them.
#[derive(Clone, Debug)]
pub(super) struct Allowance(Rc<Cell<usize>>);

impl Allowance {
    pub fn new() -> Self {
        Self(Rc::new(Cell::new(LEAST_ALLOWANCE)))
    }

    /// Adds a section's share, and has its readers spend from the whole.
    pub fn meter<'a>(&self, bytes: DwarfBytes<'a>) -> Metered<'a> {
        self.0.set(self.0.get().saturating_add(bytes.len().saturating_mul(READS_PER_BYTE)));
        Metered { bytes, allowance: self.clone() }
    }

    /// Once it has failed, it has nothing left.
    #[inline]
    pub fn spend(&self, bytes: usize) -> Result<()> {
        let left = self.0.get().checked_sub(bytes);
        self.0.set(left.unwrap_or(0));
        left.map(drop).ok_or(Error::TooManyIterations)
    }
}

#[derive(Clone, Debug)]
pub(super) struct Metered<'a> {
    bytes: DwarfBytes<'a>,
    allowance: Allowance,
}

impl Reader for Metered<'_> {
    type Endian = LittleEndian;
    type Offset = usize;

    fn endian(&self) -> LittleEndian {
        LittleEndian
    }

    fn len(&self) -> usize {
        Reader::len(&self.bytes)
    }

    fn empty(&mut self) {
        Reader::empty(&mut self.bytes);
    }

    fn truncate(&mut self, len: usize) -> Result<()> {
        Reader::truncate(&mut self.bytes, len)
    }

    fn offset_from(&self, base: &Self) -> usize {
        Reader::offset_from(&self.bytes, &base.bytes)
    }

    fn offset_id(&self) -> ReaderOffsetId {
        Reader::offset_id(&self.bytes)
    }

    fn lookup_offset_id(&self, id: ReaderOffsetId) -> Option<usize> {
        Reader::lookup_offset_id(&self.bytes, id)
    }

    fn find(&self, byte: u8) -> Result<usize> {
        self.allowance.spend(1)?;
        let found = Reader::find(&self.bytes, byte);
        self.allowance.spend(*found.as_ref().unwrap_or(&self.len())).and(found)
    }

    fn skip(&mut self, len: usize) -> Result<()> {
        Reader::skip(&mut self.bytes, len)
    }

    fn split(&mut self, len: usize) -> Result<Self> {
        Ok(Self { bytes: Reader::split(&mut self.bytes, len)?, allowance: self.allowance.clone() })
    }

    fn to_slice(&self) -> Result<Cow<'_, [u8]>> {
        self.allowance.spend(self.len())?;
        Reader::to_slice(&self.bytes)
    }

    fn to_string(&self) -> Result<Cow<'_, str>> {
        self.allowance.spend(self.len())?;
        Reader::to_string(&self.bytes)
    }

    fn to_string_lossy(&self) -> Result<Cow<'_, str>> {
        self.allowance.spend(self.len())?;
        Reader::to_string_lossy(&self.bytes)
    }

    #[inline]
    fn read_slice(&mut self, buffer: &mut [u8]) -> Result<()> {
        self.allowance.spend(buffer.len())?;
        Reader::read_slice(&mut self.bytes, buffer)
    }
}

/// Whether no entry lies too deep.
pub(super) fn is_shallow(dwarf: &Dwarf<Metered<'_>>) -> Result<bool> {
    let mut units = dwarf.units();
    while let Some(unit) = units.next()? {
        let abbreviations = unit.abbreviations(&dwarf.debug_abbrev)?;
        // Stray null entries take the depth below zero.
        let (mut entries, mut least) = (unit.entries_raw(&abbreviations, None)?, 0);
        while !entries.is_empty() {
            if let Some(abbreviation) = entries.read_abbreviation()? {
                entries.skip_attributes(abbreviation.attributes())?;
            }
            least = entries.next_depth().min(least);
            if entries.next_depth() - least > MOST_DEPTH {
                return Ok(false);
            }
        }
    }
    Ok(true)
}

//! Fills in the addresses that depend on where a function is placed.

use anyhow::{Context, Result};

use super::tables::CodeOffset;

/// A field of an instruction that refers to `target`.
#[derive(Clone, Copy, Debug)]
pub struct Relocation {
    /// The field on x86_64, the instruction on AArch64.
    pub at: CodeOffset,
    pub kind: RelocationKind,
    pub target: usize,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum RelocationKind {
    /// Four bytes that hold the distance from the end of the instruction, which has this many bytes after them.
    Relative32 { trailing: u8 },
    /// The page distance of an `adrp`.
    Page21,
    /// The offset within its page of the eight bytes that an `ldr` reads.
    PageOffset12,
    /// The distance of a `b` or `bl`.
    Branch26,
}

impl Relocation {
    /// Patches `code`, which will lie at `start`.
    pub fn apply(&self, code: &mut [u8], start: usize) -> Result<()> {
        let (field, here) = (&mut code[self.at.0 as usize..], start + self.at.0 as usize);
        let fit = |distance: usize, shift: u32, bits: u32| {
            let value = distance.cast_signed() >> shift;
            let fits = matches!(value >> (bits - 1), 0 | -1);
            fits.then_some(value as u32 & u32::MAX >> (32 - bits)).context("a branch target is out of range")
        };
        let instruction = u32::from_le_bytes(field[..4].try_into()?);
        let patched = match self.kind {
            RelocationKind::Relative32 { trailing } => {
                fit(self.target.wrapping_sub(here + 4 + usize::from(trailing)), 0, 32)?
            }
            RelocationKind::Page21 => {
                let pages = fit((self.target & !0xfff).wrapping_sub(here & !0xfff), 12, 21)?;
                instruction & !(3 << 29 | 0x7ffff << 5) | (pages & 3) << 29 | (pages >> 2) << 5
            }
            RelocationKind::PageOffset12 => instruction & !(0xfff << 10) | (self.target as u32 & 0xfff) >> 3 << 10,
            RelocationKind::Branch26 => instruction & !0x3ff_ffff | fit(self.target.wrapping_sub(here), 2, 26)?,
        };
        field[..4].copy_from_slice(&patched.to_le_bytes());
        Ok(())
    }
}

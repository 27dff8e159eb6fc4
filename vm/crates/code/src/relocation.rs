//! The fields of a function's code that depend on where it is placed.

use anyhow::{Context, Result};
use mimeo_module::{DefinedFuncIndex, ModuleOffset};
use mimeo_templates::Op;
use serde::{Deserialize, Serialize};

use crate::Stub;
use crate::tables::CodeOffset;

/// Something outside a function's code. All but the last lie in the module's [data](crate::DataLayout).
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Symbol {
    /// The cell that holds a stub's address.
    StubCell(Stub),
    /// The cell that holds the address of an opcode's helper.
    HelperCell(HelperId),
    /// The cell through which a function is called, whether or not it has been compiled.
    Slot(DefinedFuncIndex),
    /// The array of all slots.
    Slots,
    /// The array of all type tags.
    TypeTags,
    /// The countdown that a function's baseline code decrements.
    Counter(DefinedFuncIndex),
    /// How often the [block](crate::coverage) that starts here has run.
    BlockCount(ModuleOffset),
    /// The [`CallProfile`](crate::CallProfile) of this entry of the function's `profiled_calls`.
    CallProfile(u32),
    /// The count of this entry of the function's `counted`.
    Count(u32),
    /// A function's optimized code, or else code that goes through its slot.
    Code(DefinedFuncIndex),
}

/// An opcode, in a form that can be serialized.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct HelperId(u16);

impl HelperId {
    pub fn of(op: Op) -> Self {
        Self(op as u16)
    }

    pub fn op(self) -> Op {
        Op::ALL[usize::from(self.0)]
    }
}

/// A field of an instruction that refers to `symbol`.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Relocation {
    /// The field on x86_64, the instruction on AArch64.
    pub at: CodeOffset,
    pub kind: RelocationKind,
    pub symbol: Symbol,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum RelocationKind {
    /// Four bytes that hold the distance from the end of the instruction, which has this many bytes after them.
    Relative32 { trailing: u8 },
    /// The page distance of an `adrp`.
    Page21,
    /// The offset within its page, in units of `1 << scale` bytes, that an `add`, an `ldr` or a `str` takes.
    PageOffset12 { scale: u8 },
    /// The distance of a `b` or `bl`.
    Branch26,
}

impl Relocation {
    /// Patches `code`, which will lie at `start`, for a symbol that lies at `target`.
    #[inline]
    pub fn apply(&self, code: &mut [u8], start: usize, target: usize) -> Result<()> {
        let (field, here) = (&mut code[self.at.0 as usize..], start + self.at.0 as usize);
        let fit = |distance: usize, shift: u32, bits: u32| {
            let value = distance.cast_signed() >> shift;
            let fits = matches!(value >> (bits - 1), 0 | -1);
            fits.then_some(value as u32 & u32::MAX >> (32 - bits)).context("a branch target is out of range")
        };
        let instruction = u32::from_le_bytes(field[..4].try_into()?);
        let patched = match self.kind {
            RelocationKind::Relative32 { trailing } => {
                fit(target.wrapping_sub(here + 4 + usize::from(trailing)), 0, 32)?
            }
            RelocationKind::Page21 => {
                let pages = fit((target & !0xfff).wrapping_sub(here & !0xfff), 12, 21)?;
                instruction & !(3 << 29 | 0x7ffff << 5) | (pages & 3) << 29 | (pages >> 2) << 5
            }
            RelocationKind::PageOffset12 { scale } => {
                instruction & !(0xfff << 10) | (target as u32 & 0xfff) >> scale << 10
            }
            RelocationKind::Branch26 => instruction & !0x3ff_ffff | fit(target.wrapping_sub(here), 2, 26)?,
        };
        field[..4].copy_from_slice(&patched.to_le_bytes());
        Ok(())
    }
}

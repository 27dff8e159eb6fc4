//! Strings, in the three encodings. The calls of `realloc` are those that the canonical ABI prescribes.

use std::borrow::Cow;
use std::ops::Range;

use anyhow::{Result, ensure};
use mimeo_core::Trap;

use super::{Cx, LONGEST, Lift, Lower, Place, detailed, too_long};
use crate::plan::Encoding;
use crate::state::violation;
use crate::ty::Ty;

/// Marks the length of a string in UTF-16, where Latin-1 is the alternative.
const UTF16_TAG: usize = 1 << 31;

/// The encoding that one string has.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Form {
    Utf8,
    Utf16,
    Latin1,
    /// UTF-16 from a guest that would have used Latin-1 if it could.
    TaggedUtf16,
}

/// A string in a guest's memory, whose bounds have been checked.
#[derive(Clone)]
pub struct Located {
    pub form: Form,
    pub range: Range<usize>,
}

impl Located {
    pub fn code_units(&self) -> usize {
        if matches!(self.form, Form::Utf8 | Form::Latin1) { self.range.len() } else { self.range.len() / 2 }
    }

    #[inline]
    pub fn decode<'a>(&self, memory: &'a [u8]) -> Result<Cow<'a, str>> {
        let bytes = &memory[self.range.clone()];
        match self.form {
            Form::Utf8 => str::from_utf8(bytes).map(Cow::Borrowed).map_err(violation),
            Form::Latin1 => Ok(bytes.iter().copied().map(char::from).collect()),
            Form::Utf16 | Form::TaggedUtf16 => {
                let units = bytes.as_chunks().0.iter().map(|&unit| u16::from_le_bytes(unit));
                char::decode_utf16(units)
                    .collect::<Result<_, _>>()
                    .map_err(|error| violation(format_args!("invalid utf-16: {error}")))
            }
        }
    }
}

impl Cx<'_> {
    #[inline]
    pub(super) fn locate_string(&self, place: Place) -> Result<Located> {
        let (address, len) = self.read_pair(place);
        let (len, tag) = (u64::from(len), UTF16_TAG as u64);
        let (form, size, align) = match self.options.encoding {
            Encoding::Utf8 => (Form::Utf8, len, 1),
            Encoding::Utf16 => (Form::Utf16, 2 * len, 2),
            Encoding::Latin1OrUtf16 if len < tag => (Form::Latin1, len, 2),
            Encoding::Latin1OrUtf16 => (Form::TaggedUtf16, 2 * (len - tag), 2),
        };
        let outside = || detailed(Trap::StringOutOfBounds, "string pointer/length out of bounds of memory");
        let range = self.range(address, size, align, outside)?;
        ensure!(range.len() <= LONGEST, too_long("string"));
        Ok(Located { form, range })
    }

    #[inline]
    pub(super) fn lift_string(&mut self, place: Place) -> Result<(String, Located)> {
        let located = self.locate_string(place)?;
        self.charge(located.range.len(), if located.form == Form::Utf8 { 1 } else { 2 })?;
        Ok((located.decode(self.memory())?.into_owned(), located))
    }

    /// `form` and `units` describe the string as it was, which decides the first guess at its size.
    #[inline]
    pub(super) fn lower_string(&mut self, text: &str, form: Form, units: usize, place: Place) -> Result<()> {
        ensure!(units < UTF16_TAG, violation("a string is too long for a 32-bit memory"));
        let (address, len) = match self.options.encoding {
            Encoding::Utf8 if text.len() == units => (self.fill(None, 1, units, text.as_bytes())?.start, units),
            _ => self.transcode(text, form, units)?,
        };
        self.write_pair(place, address, len);
        Ok(())
    }

    fn transcode(&mut self, text: &str, form: Form, units: usize) -> Result<(usize, usize)> {
        let utf16 = || text.encode_utf16().flat_map(u16::to_le_bytes).collect::<Vec<_>>();
        let prefix = |most: char| {
            text.chars().take_while(|&letter| letter <= most).map(|letter| letter as u8).collect::<Vec<_>>()
        };
        Ok(match self.options.encoding {
            Encoding::Utf8 => {
                let guess = self.fill(None, 1, units, &prefix('\x7f'))?;
                let most = if form == Form::Latin1 { 2 * units } else { 3 * units };
                (self.fill_and_trim(Some(guess), 1, most, text.as_bytes())?, text.len())
            }
            Encoding::Utf16 => {
                let encoded = utf16();
                (self.fill_and_trim(None, 2, 2 * units, &encoded)?, encoded.len() / 2)
            }
            Encoding::Latin1OrUtf16 => {
                let latin1 = prefix('\u{ff}');
                match (form, latin1.len() == text.chars().count()) {
                    (Form::TaggedUtf16, true) => {
                        let guess = self.fill(None, 2, 2 * units, &latin1)?;
                        (self.reallocate(guess, 1, units)?, units)
                    }
                    (Form::TaggedUtf16, false) => (self.fill(None, 2, 2 * units, &utf16())?.start, units | UTF16_TAG),
                    (_, true) => (self.fill_and_trim(None, 2, units, &latin1)?, latin1.len()),
                    (_, false) => {
                        let (guess, encoded) = (self.fill(None, 2, units, &latin1)?, utf16());
                        (self.fill_and_trim(Some(guess), 2, 2 * units, &encoded)?, (encoded.len() / 2) | UTF16_TAG)
                    }
                }
            }
        })
    }

    /// Allocates `size` bytes, in place of `old` if that is given, and puts `bytes` at their start.
    #[inline]
    fn fill(&mut self, old: Option<Range<usize>>, align: usize, size: usize, bytes: &[u8]) -> Result<Range<usize>> {
        let address = self.reallocate(old.unwrap_or(0..0), align, size)?;
        self.memory_mut()[address..][..bytes.len()].copy_from_slice(bytes);
        Ok(address..address + size)
    }

    /// The same, and then gives back what is left over.
    fn fill_and_trim(&mut self, old: Option<Range<usize>>, align: usize, size: usize, bytes: &[u8]) -> Result<usize> {
        let range = self.fill(old, align, size, bytes)?;
        if bytes.len() < size { self.reallocate(range, align, bytes.len()) } else { Ok(range.start) }
    }
}

impl Lower for str {
    #[inline]
    fn lower(&self, cx: &mut Cx<'_>, _: &Ty, place: Place) -> Result<()> {
        cx.lower_string(self, Form::Utf8, self.len(), place)
    }
}

impl Lower for String {
    #[inline]
    fn lower(&self, cx: &mut Cx<'_>, ty: &Ty, place: Place) -> Result<()> {
        self.as_str().lower(cx, ty, place)
    }
}

impl Lift for String {
    #[inline]
    fn lift(cx: &mut Cx<'_>, _: &Ty, place: Place) -> Result<Self> {
        cx.lift_string(place).map(|(text, _)| text)
    }
}

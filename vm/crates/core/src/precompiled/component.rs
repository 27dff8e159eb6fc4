//! A precompiled component: its bytes under a header that every release reads, and each of its modules precompiled.
//!
//! `docs/cache.md` gives the header.

use std::io::Cursor;

use anyhow::{Context, Result, ensure};
use bytes::{Buf, Bytes};
use mimeo_sys::files;
use twox_hash::XxHash3_64;

use crate::stored::container::{self, Extent};

pub const MAGIC: &[u8; 8] = b"\0mimeoc\n";
const VERSION: u64 = 1;
const HEADER_SIZE: u64 = 40;

pub fn write(component: &[u8], modules: impl ExactSizeIterator<Item = Result<Vec<u8>>>) -> Result<Vec<u8>> {
    let (count, mut output) = (modules.len() as u64, Cursor::new(Vec::new()));
    let mut words = vec![VERSION, component.len() as u64, XxHash3_64::oneshot(component), count];
    output.set_position(HEADER_SIZE + 16 * count);
    container::append(&mut output, component)?;
    for module in modules {
        container::align(&mut output)?;
        let Extent { start, len } = container::append(&mut output, &module?)?;
        words.extend([start, len]);
    }
    output.set_position(0);
    container::append(&mut output, MAGIC)?;
    container::append(&mut output, &words.into_iter().flat_map(u64::to_le_bytes).collect::<Vec<_>>())?;
    Ok(output.into_inner())
}

/// Gives the component's bytes, and where each of its modules is said to lie.
pub fn read(file: &Bytes) -> Result<(Bytes, Vec<Extent>)> {
    let mut fields = file.strip_prefix(MAGIC).context("this is not a precompiled component of Mimeo's")?;
    let mut word = || fields.try_get_u64_le().ok().context("the header is cut short");
    let (version, len, checksum, count) = (word()?, word()?, word()?, word()?);
    ensure!(version == VERSION, "the format has version {version}, and this release reads only up to {VERSION}");
    let modules = (0..count).map(|_| Ok(Extent { start: word()?, len: word()? })).collect::<Result<Vec<_>>>()?;
    let component = Extent { start: HEADER_SIZE + 16 * count, len }.of(file);
    let component = component.with_context(|| format!("the component is cut short, at offset {:#x}", file.len()))?;
    files::prefault(&component);
    ensure!(XxHash3_64::oneshot(&component) == checksum, "the component in it is damaged");
    Ok((component, modules))
}

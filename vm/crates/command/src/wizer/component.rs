//! Replaces the core modules of a component, and leaves all else as it is.

use anyhow::Result;
use wasm_encoder::Encode;
use wasmparser::BinaryReader;

const PREAMBLE: usize = 8;
/// The numbers of the sections.
const MODULE: u8 = 1;
const COMPONENT: u8 = 4;

/// `replace` gives the new bytes for each module of a valid component, at any depth.
pub fn rewrite(binary: &[u8], replace: &impl Fn(&[u8]) -> Result<Vec<u8>>) -> Result<Vec<u8>> {
    let (mut output, mut reader) = (binary[..PREAMBLE].to_vec(), BinaryReader::new(&binary[PREAMBLE..], 0));
    while !reader.eof() {
        let (id, len) = (reader.read_u8()?, reader.read_var_u32()?);
        let section = reader.read_bytes(len as usize)?;
        output.push(id);
        match id {
            MODULE => replace(section)?[..].encode(&mut output),
            COMPONENT => rewrite(section, replace)?[..].encode(&mut output),
            _ => section.encode(&mut output),
        }
    }
    Ok(output)
}

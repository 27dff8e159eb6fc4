//! Reads the source map that lies beside a module.

use std::fs::File;
use std::io::Read;
use std::path::Path;

use mimeo_module::source_map::{LazySourceMap, SourceMap, SourcePlace};
use mimeo_module::{MAX_MODULE_SIZE, Module, ModuleOffset};
use wasmparser::BinaryReader;

/// Each path gets a copy of the root, which could make a small map fill the host's memory.
const MOST_BYTES_OF_ROOTS: usize = 64 << 20;

#[derive(serde::Deserialize)]
#[serde(rename_all = "camelCase")]
struct Document {
    source_root: Option<String>,
    sources: Vec<Option<String>>,
    mappings: String,
}

/// Gives a module that has come from `path` the map that it names, if it names one.
///
/// A module is not trusted with the host's files, so only the last part of the name counts, and it must end in `.map`.
pub(super) fn attach(module: &Module, path: &Path) {
    let Ok(url) = BinaryReader::new(module.custom_bytes("sourceMappingURL"), 0).read_string() else { return };
    if let Some(name) = url.rsplit(['/', '\\']).next().filter(|name| name.ends_with(".map")) {
        let path = std::path::absolute(path.with_file_name(name));
        _ = module
            .source_map
            .set(LazySourceMap::new(Box::new(|| path.ok().and_then(|path| read(&path)).unwrap_or_default())));
    }
}

fn read(path: &Path) -> Option<SourceMap> {
    let (file, mut text) = (path.is_file().then(|| File::open(path).ok())??, String::new());
    file.take(MAX_MODULE_SIZE as u64).read_to_string(&mut text).ok()?;
    let Document { source_root, sources, mappings } =
        serde_json_wasm::from_str(text.trim_start_matches('\u{feff}')).ok()?;
    let root = Path::new(source_root.as_deref().unwrap_or_default());
    if root.as_os_str().len().saturating_mul(sources.len()) > MOST_BYTES_OF_ROOTS {
        return None;
    }
    let files = sources.into_iter().map(|file| root.join(file.unwrap_or_default()).display().to_string()).collect();

    // A module is one line, whose columns are its offsets. Each field of a segment is added to the last of its kind.
    let (mut rows, mut fields) = (Vec::new(), [0u32; 4]);
    for segment in mappings.split(';').next()?.split(',').filter(|segment| !segment.is_empty()) {
        let steps = numbers(segment)?;
        fields.iter_mut().zip(&steps).for_each(|(field, &step)| *field = field.wrapping_add_signed(step));
        let [offset, file, line, column] = fields;
        let place = SourcePlace { file, line: line.saturating_add(1), column: column.saturating_add(1) };
        rows.push((ModuleOffset(offset), (steps.len() >= 4).then_some(place)));
    }
    rows.sort_by_key(|&(offset, _)| offset);
    Some(SourceMap { files, rows })
}

/// Decodes base 64 digits that each hold five bits of a number, the lowest first, and whether more follow.
fn numbers(segment: &str) -> Option<smallvec::SmallVec<[i32; 5]>> {
    const DIGITS: &[u8] = b"ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";
    let (mut numbers, mut bits, mut shift) = (smallvec::SmallVec::new(), 0u32, 0);
    for letter in segment.bytes() {
        let digit = DIGITS.iter().position(|&digit| digit == letter)? as u32;
        bits |= (digit & 31).checked_shl(shift)?;
        shift += 5;
        if digit < 32 {
            // The lowest bit is the sign.
            let size = (bits >> 1) as i32;
            numbers.push(if bits & 1 == 0 { size } else { -size });
            (bits, shift) = (0, 0);
        }
    }
    Some(numbers)
}

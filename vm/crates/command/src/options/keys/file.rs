//! `--config`: keys in a TOML file.

use std::fs::File;
use std::io::{self, Read};
use std::ops::Range;
use std::path::Path;

use toml::Spanned;
use toml::de::{DeTable, DeValue};

use super::Setting;
use super::table::GROUPS;

const MOST_BYTES: u64 = 1 << 20;

pub(super) fn read(path: &Path) -> Result<Vec<Setting>, String> {
    let text = File::open(path).and_then(|file| io::read_to_string(file.take(MOST_BYTES + 1)));
    let text = text.map_err(|error| format!("cannot read it: {error}"))?;
    if text.len() as u64 > MOST_BYTES {
        return Err("it is larger than 1 MiB".to_owned());
    }
    let text = text.strip_prefix('\u{feff}').unwrap_or(&text);
    let at = |span: Range<usize>, cause: &str| {
        format!("line {}: {cause}", text[..text.floor_char_boundary(span.start)].matches('\n').count() + 1)
    };
    let sections = DeTable::parse(text).map_err(|error| at(error.span().unwrap_or_default(), error.message()))?;
    let mut settings = Vec::new();
    for (name, section) in sections.get_ref() {
        let group = GROUPS.iter().find(|group| group.long == name.get_ref());
        let (Some(group), DeValue::Table(section)) = (group, section.get_ref()) else {
            let names: Vec<_> = GROUPS.iter().map(|group| format!("[{}]", group.long)).collect();
            return Err(at(name.span(), &format!("expected one of the sections {}", names.join(", "))));
        };
        for (key, value) in section {
            let values =
                if let DeValue::Array(items) = value.get_ref() { &items[..] } else { std::slice::from_ref(value) };
            for value in values {
                let setting = group.setting(key.get_ref(), Some(&spelling(value, text)));
                settings.push(setting.map_err(|cause| at(key.span(), &cause))?);
            }
        }
    }
    Ok(settings)
}

/// A value as the command line would have it.
fn spelling(value: &Spanned<DeValue<'_>>, source: &str) -> String {
    match value.get_ref() {
        DeValue::String(text) => text.to_string(),
        // Wasmtime writes a duration as `{ secs = 1, nanos = 0 }`.
        DeValue::Table(parts) => {
            let part = |(unit, count): (&Spanned<_>, _)| format!("{}{} ", spelling(count, source), unit.get_ref());
            parts.iter().map(part).collect::<String>().trim_end().to_owned()
        }
        _ => source.get(value.span()).unwrap_or_default().to_owned(),
    }
}

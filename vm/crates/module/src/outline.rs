//! Where the parts of a valid module lie, so that it can be loaded again without a look at most of its bytes.
//!
//! The form is private to one build of Mimeo.

use cranelift_entity::PrimaryMap;
use serde::{Deserialize, Serialize};
use wasmparser::{Payload, SectionLimited};

use crate::{DataIndex, DataSegment, FuncIndex, InvalidModule, Module, ModuleBytes, ModuleOffset, Span, TableIndex};

/// It is followed by the span of each body, as two words.
#[derive(Serialize, Deserialize)]
struct Outline {
    sections: Vec<(u8, Span)>,
    custom_sections: Vec<(Box<str>, Span)>,
    start: Option<FuncIndex>,
    data: PrimaryMap<DataIndex, DataSegment>,
    unwritten_tables: Vec<TableIndex>,
}

impl Module {
    /// The outline of a module whose bodies have all been validated.
    pub fn outline(&self) -> Option<Vec<u8>> {
        let outline = self.is_validated().then(|| Outline {
            sections: self.sections.clone(),
            custom_sections: self.custom_sections.clone(),
            start: self.start,
            data: self.data.clone(),
            unwritten_tables: self.unwritten_tables().to_vec(),
        })?;
        let mut bytes = postcard::to_allocvec(&outline).ok()?;
        bytes.extend(
            self.bodies.values().flat_map(|body| (u64::from(body.len) << 32 | u64::from(body.start.0)).to_le_bytes()),
        );
        Some(bytes)
    }

    /// Loads a module without validating it. The compilers trust the result, so `outline` must be that of these bytes.
    pub fn from_outline(bytes: ModuleBytes, outline: &[u8]) -> Result<Self, InvalidModule> {
        let (Outline { sections, custom_sections, start, data, unwritten_tables }, bodies) =
            postcard::take_from_bytes(outline).map_err(|_| InvalidModule::new(0, "the stored outline is damaged"))?;
        let mut module = Self { custom_sections, start, data, ..Self::default() };
        for &(id, span) in &sections {
            // The outline has the start function, the code and the data.
            if let Some(section) = parse_section(&bytes, id, span)? {
                module.decode_section(section)?;
            }
        }
        let span = |&word| u64::from_le_bytes(word);
        let bodies = bodies
            .as_chunks()
            .0
            .iter()
            .map(span)
            .map(|it| Span { start: ModuleOffset(it as u32), len: (it >> 32) as u32 });
        _ = module.unwritten_tables.set(Box::new(unwritten_tables));
        Ok(Self { bytes, sections, bodies: bodies.collect(), ..module })
    }
}

/// A section that declares something, unless it is about the start function, code or data.
pub(crate) fn parse_section(bytes: &ModuleBytes, id: u8, span: Span) -> Result<Option<Payload<'_>>, InvalidModule> {
    let reader = || bytes.around(span.range()).map(|all| span.reader(all));
    Ok(Some(match id {
        1 => Payload::TypeSection(SectionLimited::new(reader()?)?),
        2 => Payload::ImportSection(SectionLimited::new(reader()?)?),
        3 => Payload::FunctionSection(SectionLimited::new(reader()?)?),
        4 => Payload::TableSection(SectionLimited::new(reader()?)?),
        5 => Payload::MemorySection(SectionLimited::new(reader()?)?),
        6 => Payload::GlobalSection(SectionLimited::new(reader()?)?),
        7 => Payload::ExportSection(SectionLimited::new(reader()?)?),
        9 => Payload::ElementSection(SectionLimited::new(reader()?)?),
        13 => Payload::TagSection(SectionLimited::new(reader()?)?),
        _ => return Ok(None),
    }))
}

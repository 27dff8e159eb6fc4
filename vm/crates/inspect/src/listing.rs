//! Lays out a function's machine code under the opcodes that it came from.

use std::collections::HashMap;
use std::fmt::{self, Display, Formatter};
use std::ops::Range;

use mimeo_code::instructions::Instruction;
use mimeo_code::tables::Position;
use mimeo_code::{Artifact, Mark, ModuleEnv, Symbol};
use mimeo_module::demangle::function_name;
use mimeo_module::{DefinedFuncIndex, Module, ModuleOffset, operator_text};

use super::embedded::{Piece, Separator};

pub struct Listing<'a> {
    pub env: &'a ModuleEnv,
    pub artifact: &'a Artifact,
}

impl Display for Listing<'_> {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let (module, artifact) = (&*self.env.module, self.artifact);
        let index = module.func_index(artifact.func);
        let (name, signature) = (function_name(module, index), module.func_signature(index));
        writeln!(f, "(func {name}{signature})")?;
        writeln!(
            f,
            ";; index {}, {} {}, {} bytes",
            index.0,
            self.env.options.arch.name(),
            artifact.kind.name(),
            artifact.code.len()
        )?;

        let (notes, mut opcodes) = (self.notes(), Opcodes { module, by_function: HashMap::new() });
        let starts = artifact.marks.iter().map(|&(at, mark)| (at.0 as usize, Some(mark)));
        let mut starts: Vec<_> = [(0, None)].into_iter().chain(starts).collect();
        starts.dedup_by_key(|&mut (_, mark)| mark);
        starts.push((artifact.code.len(), None));
        let mut separator = Separator::new(self.env.options.arch, artifact);
        for pair in starts.windows(2) {
            let ((start, mark), (end, _)) = (pair[0], pair[1]);
            match mark {
                Some(Mark::Opcode(position)) => self.write_opcode(f, &mut opcodes, position, "")?,
                Some(Mark::Template(position)) => self.write_opcode(f, &mut opcodes, position, "template")?,
                Some(Mark::Helper(position)) => self.write_opcode(f, &mut opcodes, position, "helper")?,
                Some(Mark::Section(title)) if start < end => writeln!(f, "{title}:")?,
                Some(Mark::Data) => {
                    self.write_data(f, start..end, &notes)?;
                    continue;
                }
                Some(Mark::Section(_)) | None => {}
            }
            for piece in separator.pieces(start..end) {
                match piece {
                    Piece::Instruction(Instruction { address, length, text, .. }) => {
                        write_line(f, address as usize..address as usize + length, &text, &notes)?;
                    }
                    Piece::Data(range) => self.write_data(f, range, &notes)?,
                }
            }
        }
        Ok(())
    }
}

/// Remarks on code offsets, in their order.
type Notes = Vec<(usize, String)>;

impl Listing<'_> {
    fn notes(&self) -> Notes {
        let targets = self.artifact.relocations.iter().map(|it| (it.at.0 as usize, self.symbol_name(it.symbol)));
        let traps =
            self.artifact.tables.traps.iter().map(|it| (it.at.0 as usize, format!("trap: {}", it.trap.reason())));
        let mut notes: Notes = targets.chain(traps).collect();
        notes.sort_by_key(|&(at, _)| at);
        notes
    }

    fn symbol_name(&self, symbol: Symbol) -> String {
        let name = |func| function_name(&self.env.module, self.env.module.func_index(func));
        match symbol {
            Symbol::StubCell(stub) => stub.name(),
            Symbol::HelperCell(helper) => format!("helper of {}", helper.op().name()),
            Symbol::Slot(func) => format!("slot of {}", name(func)),
            Symbol::Slots => "slots".to_owned(),
            Symbol::TypeTags => "type tags".to_owned(),
            Symbol::Counter(func) => format!("counter of {}", name(func)),
            Symbol::BlockCount(offset) => format!("count of the block at {:#x}", offset.0),
            Symbol::CallProfile(index) => format!("call profile {index}"),
            Symbol::Count(index) => format!("count {index}"),
            Symbol::Code(func) => name(func),
        }
    }

    fn write_opcode(
        &self,
        f: &mut Formatter<'_>,
        opcodes: &mut Opcodes<'_>,
        position: Position,
        how: &str,
    ) -> fmt::Result {
        let Some(offset) = self.artifact.tables.offsets_of(position).next() else { return Ok(()) };
        let module = &self.env.module;
        let owner = module.function_at(offset);
        let note = if Position::at(offset) == position {
            how.to_owned()
        } else {
            format!("inlined from {}", function_name(module, module.func_index(owner)))
        };
        write_with_note(f, &format!("@{:#x} {}", offset.0, opcodes.text(owner, offset)), &note)
    }

    fn write_data(&self, f: &mut Formatter<'_>, range: Range<usize>, notes: &Notes) -> fmt::Result {
        const ROW: usize = 16;
        range.clone().step_by(ROW).try_for_each(|start| {
            let row = start..range.end.min(start + ROW);
            let bytes: String = self.artifact.code[row.clone()].iter().map(|byte| format!(" {byte:02x}")).collect();
            write_line(f, row, &format!(".data{bytes}"), notes)
        })
    }
}

fn write_line(f: &mut Formatter<'_>, range: Range<usize>, text: &str, notes: &Notes) -> fmt::Result {
    let inside =
        notes[notes.partition_point(|&(at, _)| at < range.start)..].iter().take_while(|(at, _)| *at < range.end);
    let note = inside.map(|(_, note)| note.as_str()).collect::<Vec<_>>().join(", ");
    write_with_note(f, &format!("{:>8x}  {text}", range.start), &note)
}

fn write_with_note(f: &mut Formatter<'_>, text: &str, note: &str) -> fmt::Result {
    if note.is_empty() { writeln!(f, "{text}") } else { writeln!(f, "{text:<51} ;; {note}") }
}

/// The text of each opcode, read one function at a time.
struct Opcodes<'a> {
    module: &'a Module,
    by_function: HashMap<DefinedFuncIndex, HashMap<u64, String>>,
}

impl Opcodes<'_> {
    fn text(&mut self, func: DefinedFuncIndex, offset: ModuleOffset) -> &str {
        let texts = self.by_function.entry(func).or_insert_with(|| {
            operator_text::all_of(self.module, func)
                .map(|(operator, start)| (start, operator_text::text(&operator)))
                .collect()
        });
        texts.get(&offset.0.into()).map_or("(entry)", String::as_str)
    }
}

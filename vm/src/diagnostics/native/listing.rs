//! Lays out a function's machine code under the opcodes that it came from.

use std::collections::HashMap;
use std::fmt::{self, Display, Formatter};
use std::ops::Range;
use std::sync::Arc;

use anyhow::Result;
use mimeo_templates::{Arch, Features};

use super::embedded::{Piece, Separator};
use super::registration::stub_name;
use crate::diagnostics::instructions::Instruction;
use crate::diagnostics::symbol::function_name;
use crate::diagnostics::{Target, opcode};
use crate::module::{DefinedFuncIndex, Module, ModuleOffset};
use crate::native::tables::Position;
use crate::native::{Listing, Mark, ModuleCode, Stub, Symbol};
use crate::runtime::BoundsMode;
use crate::settings::Settings;

/// Makes listings in a code space of its own, where nothing has run, so that they do not depend on any run.
pub struct Compiler {
    code: Arc<ModuleCode>,
    arch: Arch,
}

impl Compiler {
    pub fn new(module: &crate::Module, target: Target, features: Option<Features>) -> Result<Self> {
        let mut settings = Settings::clone(&module.engine().executor().settings);
        let default = if target == Target::HOST { settings.cpu_features } else { Features::ALL };
        settings.cpu_features = features.unwrap_or(default);
        settings.for_listing = true;
        let bounds = BoundsMode::expected(&settings, module.decoded(), target == Target::X86_64);
        let settings = Arc::new(settings);
        let policy = crate::tiering::compiler(&settings)?;
        let code = ModuleCode::new(module.decoded().clone(), settings, Arc::default(), bounds, policy)?;
        Ok(Self { code, arch: if target == Target::X86_64 { Arch::X86_64 } else { Arch::Aarch64 } })
    }

    pub fn disassemble(&self, func: DefinedFuncIndex) -> Result<String> {
        let Self { code, arch } = self;
        let (tier, listing) = match code.settings.tier {
            #[cfg(feature = "cranelift")]
            crate::Tier::Optimized => ("optimized", crate::tiering::optimized_listing(code, func, *arch)?),
            _ => ("baseline", crate::baseline::listing(code, func, *arch)?),
        };
        Ok(Disassembly { code, func, arch: *arch, tier, listing }.to_string())
    }
}

/// Nothing in the text depends on where code or data lie in this process, so equal code gives equal text.
struct Disassembly<'a> {
    code: &'a ModuleCode,
    func: DefinedFuncIndex,
    arch: Arch,
    tier: &'a str,
    listing: Listing,
}

impl Display for Disassembly<'_> {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let (module, listing) = (&*self.code.module, &self.listing);
        let index = module.func_index(self.func);
        let (name, signature) = (function_name(module, index), module.func_signature(index));
        writeln!(f, "(func {name}{signature})")?;
        writeln!(f, ";; index {}, {} {}, {} bytes", index.0, self.arch.name(), self.tier, listing.code.len())?;

        let (notes, mut opcodes) = (self.notes(), Opcodes { module, by_function: HashMap::new() });
        let starts = listing.marks.iter().map(|&(at, mark)| (at.0 as usize, Some(mark)));
        let mut starts: Vec<_> = [(0, None)].into_iter().chain(starts).collect();
        starts.dedup_by_key(|&mut (_, mark)| mark);
        starts.push((listing.code.len(), None));
        let mut separator = Separator::new(self.arch, listing);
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

impl Disassembly<'_> {
    fn notes(&self) -> Notes {
        let targets = self.listing.relocations.iter().map(|it| (it.at.0 as usize, self.target_name(it.target)));
        let traps =
            self.listing.tables.traps.iter().map(|it| (it.at.0 as usize, format!("trap: {}", it.trap.reason())));
        let mut notes: Notes = targets.chain(traps).collect();
        notes.sort_by_key(|&(at, _)| at);
        notes
    }

    fn target_name(&self, address: usize) -> String {
        let name = |func| function_name(&self.code.module, self.code.module.func_index(func));
        match self.code.symbol_at(address) {
            Some(Symbol::StubCell(stub)) => stub_name(stub),
            Some(Symbol::Slot(func)) if func.0 == 0 => format!("slots, from that of {}", name(func)),
            Some(Symbol::Slot(func)) => format!("slot of {}", name(func)),
            Some(Symbol::TypeIds) => "type ids".to_owned(),
            Some(Symbol::Counter(func)) => format!("counter of {}", name(func)),
            Some(Symbol::CallProfile) => "call profile".to_owned(),
            Some(Symbol::Code(func)) => name(func),
            None => Stub::all().find(|stub| stub.address().0 == address).map_or("host address".to_owned(), stub_name),
        }
    }

    fn write_opcode(
        &self,
        f: &mut Formatter<'_>,
        opcodes: &mut Opcodes<'_>,
        position: Position,
        how: &str,
    ) -> fmt::Result {
        let Some(offset) = self.listing.tables.offsets_of(position).next() else { return Ok(()) };
        let module = &self.code.module;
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
            let bytes: String = self.listing.code[row.clone()].iter().map(|byte| format!(" {byte:02x}")).collect();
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
            opcode::all_of(self.module, func).map(|(operator, start)| (start, opcode::text(&operator))).collect()
        });
        texts.get(&offset.0.into()).map_or("(entry)", String::as_str)
    }
}

//! A back end's output, reduced to what linking needs.

use std::collections::HashSet;

use anyhow::{Context, Result, bail};
use cranelift_codegen::binemit::Reloc;
use cranelift_codegen::ir::ExternalName;
use cranelift_codegen::{CompiledCode, FinalizedMachExceptionHandler, FinalizedMachReloc, FinalizedRelocTarget};
use mimeo_code::RelocationKind;
use mimeo_code::tables::{CodeOffset, Position};
use mimeo_runtime::Trap;
use serde::{Deserialize, Serialize};

use super::fault_positions::MergedLoads;
use super::phases::PhaseTimes;
use crate::translate::{ScopeId, SymbolId};
use crate::trap_codes;

#[derive(Serialize, Deserialize)]
pub struct Object {
    pub code: Vec<u8>,
    pub frame_size: u32,
    pub references: Vec<Reference>,
    pub traps: Vec<(CodeOffset, Option<Position>, Trap)>,
    pub calls: Vec<Call>,
    /// Where each stretch of code with one position begins, if the job asked.
    pub marks: Vec<(CodeOffset, Position)>,
    /// The end of each branch that closes a loop.
    pub branches: Vec<(CodeOffset, Position)>,
    /// Where the code ends and its tables and constants begin, if they lie apart.
    pub data: Option<CodeOffset>,
    pub is_cranelifts: bool,
    pub times: PhaseTimes,
}

/// A field of the code that names a symbol.
#[derive(Serialize, Deserialize)]
pub struct Reference {
    pub at: CodeOffset,
    pub kind: RelocationKind,
    pub symbol: SymbolId,
}

#[derive(Serialize, Deserialize)]
pub struct Call {
    pub return_address: CodeOffset,
    pub position: Option<Position>,
    /// The innermost `try` around the call, and the code that takes its exceptions.
    pub landing: Option<(ScopeId, CodeOffset)>,
    /// Offsets from the stack pointer.
    pub live_refs: Vec<u32>,
}

impl Object {
    pub(super) fn new(
        code: &CompiledCode,
        merged_loads: &MergedLoads,
        back_edges: &HashSet<u32>,
        wants_marks: bool,
    ) -> Result<Self> {
        let buffer = &code.buffer;
        let ranges = buffer.get_srclocs_sorted();
        let position_at = |offset: u32, of_fault: bool| {
            let range = ranges.get(ranges.partition_point(|range| range.end <= offset))?;
            merged_loads.position(range.loc, of_fault).filter(|_| range.start <= offset)
        };

        let mut traps = Vec::with_capacity(buffer.traps().len());
        for trap in buffer.traps() {
            let cause = trap_codes::decode(trap.code).context("unknown trap code")?;
            traps.push((CodeOffset(trap.offset), position_at(trap.offset, trap_codes::is_fault(trap.code)), cause));
        }

        let mut stack_maps = buffer.user_stack_maps().iter().peekable();
        let calls = buffer.call_sites().map(|site| {
            let stack_map = stack_maps.next_if(|(return_address, ..)| *return_address == site.ret_addr);
            let landing = site.exception_handlers.iter().find_map(|handler| match *handler {
                FinalizedMachExceptionHandler::Tag(tag, target) => Some((ScopeId(tag.as_u32()), CodeOffset(target))),
                _ => None,
            });
            let live_refs = stack_map.into_iter().flat_map(|(.., map)| map.entries()).map(|(_, slot)| slot).collect();
            Call {
                return_address: CodeOffset(site.ret_addr),
                position: position_at(site.ret_addr - 1, false),
                landing,
                live_refs,
            }
        });
        let calls = calls.collect();
        anyhow::ensure!(stack_maps.next().is_none(), "a stack map belongs to no call");

        let marks = ranges.iter().filter(|_| wants_marks);
        let marks = marks.filter_map(|range| Some((CodeOffset(range.start), merged_loads.position(range.loc, false)?)));
        let branches = ranges.iter().filter(|range| back_edges.contains(&range.loc.bits()));
        let branches =
            branches.filter_map(|range| Some((CodeOffset(range.end), merged_loads.position(range.loc, false)?)));
        Ok(Self {
            code: buffer.data().to_vec(),
            frame_size: buffer.frame_layout().context("no frame layout")?.frame_to_fp_offset,
            references: buffer.relocs().iter().map(Reference::new).collect::<Result<_>>()?,
            traps,
            calls,
            marks: marks.collect(),
            branches: branches.collect(),
            data: None,
            is_cranelifts: true,
            times: PhaseTimes::default(),
        })
    }
}

impl Reference {
    fn new(reloc: &FinalizedMachReloc) -> Result<Self> {
        let FinalizedRelocTarget::ExternalName(ExternalName::User(name)) = reloc.target else {
            bail!("the code refers to {}", reloc.target.display(None))
        };
        let kind = match (reloc.kind, reloc.addend) {
            (Reloc::X86CallPCRel4 | Reloc::X86GOTPCRel4, -4) => RelocationKind::Relative32 { trailing: 0 },
            (Reloc::Arm64Call, 0) => RelocationKind::Branch26,
            (Reloc::Aarch64AdrGotPage21, 0) => RelocationKind::Page21,
            (Reloc::Aarch64Ld64GotLo12Nc, 0) => RelocationKind::PageOffset12 { scale: 3 },
            (kind, addend) => bail!("unexpected relocation {kind:?} with addend {addend}"),
        };
        Ok(Self { at: CodeOffset(reloc.offset), kind, symbol: SymbolId(name.as_u32()) })
    }
}

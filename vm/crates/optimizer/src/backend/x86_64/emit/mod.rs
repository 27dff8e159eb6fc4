//! Writes the code of an allocated function, and notes what the runtime has to know about it.
//!
//! The code is followed by the traps that it branches to, its jump tables and its constants.

mod assembler;
mod control;
mod instructions;
mod layout;

use cranelift_codegen::ir::SourceLoc;
use cranelift_entity::PrimaryMap;
use mimeo_code::RelocationKind;
use mimeo_code::tables::CodeOffset;
use mimeo_runtime::Trap;
use mimeo_templates::{Code, Reg};

use self::assembler::{Assembler, Label, Spot};
use self::layout::Layout;
use super::allocate::{Allocation, Step};
use super::encoding::Size;
use super::ir::{BlockId, Call, Function, Op};
use crate::backend::object::{self, Object, Reference};
use crate::backend::position_of;
use crate::translate::SymbolId;

const UD2: [u8; 2] = [0x0f, 0x0b];

struct Emitter<'a> {
    function: &'a Function,
    allocation: &'a Allocation,
    layout: &'a Layout,
    asm: Assembler,
    /// For a snippet, on its way.
    snippet: Code,

    blocks: PrimaryMap<BlockId, Label>,
    pool: Label,
    /// By the block that ends in its switch, which may be written more than once.
    tables: PrimaryMap<BlockId, Option<Label>>,
    /// The traps that have been branched to.
    trap_exits: Vec<(Label, Trap, SourceLoc)>,
    /// The register by whose value the last instruction has set the zero flag.
    tested: Option<(Reg, Size)>,

    traps: Vec<(Spot, Trap, SourceLoc)>,
    /// The return address of each call, and its handler.
    calls: Vec<(Spot, &'a Call, SourceLoc, Option<Label>)>,
    references: Vec<(Spot, SymbolId)>,
    back_edges: Vec<(Spot, SourceLoc)>,
    marks: Option<Vec<(Spot, SourceLoc)>>,
}

pub fn emit(function: &Function, allocation: &Allocation, wants_marks: bool) -> Object {
    let (layout, mut asm) = (&Layout::new(function, allocation), Assembler::default());
    let labels: PrimaryMap<BlockId, Label> = function.blocks.keys().map(|_| asm.label()).collect();
    let mut emitter = Emitter {
        function,
        allocation,
        layout,
        blocks: layout.targets.values().map(|&target| labels[target]).collect(),
        pool: asm.label(),
        asm,
        snippet: Code::new(),
        tables: function.for_each_block(None),
        trap_exits: Vec::new(),
        tested: None,
        traps: Vec::new(),
        calls: Vec::new(),
        references: Vec::new(),
        back_edges: Vec::new(),
        marks: wants_marks.then(Vec::new),
    };
    emitter.prologue();
    for (place, &id) in layout.order.iter().enumerate() {
        emitter.start_block(id, place.checked_sub(1).map(|before| layout.order[before]));
        emitter.block(id, layout.order.get(place + 1).copied());
    }
    emitter.trap_exits();
    let end = emitter.asm.here();
    emitter.data();
    emitter.finish(end)
}

impl<'a> Emitter<'a> {
    /// Writes a block, which `next` will follow.
    fn block(&mut self, id: BlockId, next: Option<BlockId>) {
        let (insts, steps) = (&self.function.blocks[id].insts, &self.allocation.steps[id]);
        for &step in steps {
            match step {
                Step::Inst(index) => {
                    let inst = &insts[index as usize];
                    self.mark(inst.position);
                    if index as usize + 1 < insts.len() {
                        self.instruction(inst)
                    } else {
                        self.terminator(id, inst, next)
                    }
                }
                _ => self.transfer(step),
            }
        }
    }

    fn bind(&mut self, label: Label) {
        self.asm.bind(label);
        self.tested = None;
    }

    fn mark(&mut self, position: SourceLoc) {
        if let Some(marks) = self.marks.as_mut().filter(|marks| marks.last().is_none_or(|last| last.1 != position)) {
            marks.push((self.asm.here(), position));
        }
    }

    fn trap(&mut self, trap: Trap, position: SourceLoc) {
        self.traps.push((self.asm.here(), trap, position));
        self.asm.bytes.extend(UD2);
    }

    fn trap_exits(&mut self) {
        for (label, trap, position) in std::mem::take(&mut self.trap_exits) {
            self.bind(label);
            self.mark(position);
            self.trap(trap, position);
        }
    }

    fn data(&mut self) {
        for (id, block) in &self.function.blocks {
            let (Some(label), Op::Switch(switch)) = (self.tables[id], &block.terminator().op) else { continue };
            self.asm.align(4);
            self.asm.bind(label);
            for &target in &switch.table {
                self.asm.refer(self.asm.here(), self.asm.spot(label), self.blocks[target], 0);
                self.asm.bytes.extend([0; 4]);
            }
        }
        if !self.function.pool.is_empty() {
            self.asm.align(Size::Vector as u32);
            self.asm.bind(self.pool);
            self.asm.bytes.extend_from_slice(&self.function.pool);
        }
    }

    fn finish(mut self, end_of_code: Spot) -> Object {
        let ((code, offsets), frame_size) = (self.asm.finish(), self.allocation.frame.size);
        let at = |spot| CodeOffset(offsets.of(spot));
        let placed = |list: Vec<(Spot, SourceLoc)>| {
            list.into_iter().filter_map(|(spot, location)| Some((at(spot), position_of(location)?))).collect::<Vec<_>>()
        };
        let calls = self.calls.iter().map(|&(spot, call, location, handler)| object::Call {
            return_address: at(spot),
            position: position_of(location),
            landing: call.scope.zip(handler.map(|handler| at(self.asm.spot(handler)))),
            live_refs: call.live_refs.iter().map(|depth| frame_size - depth).collect(),
        });
        let kind = RelocationKind::Relative32 { trailing: 0 };
        let mut marks = placed(self.marks.unwrap_or_default());
        // Of several marks at one place, only the last has code.
        marks.dedup_by(|later, earlier| {
            later.0 == earlier.0 && {
                std::mem::swap(later, earlier);
                true
            }
        });
        Object {
            data: Some(at(end_of_code)).filter(|end| (end.0 as usize) < code.len()),
            is_cranelifts: false,
            code,
            frame_size,
            references: self
                .references
                .iter()
                .map(|&(spot, symbol)| Reference { at: at(spot), kind, symbol })
                .collect(),
            traps: self.traps.iter().map(|&(spot, trap, location)| (at(spot), position_of(location), trap)).collect(),
            calls: calls.collect(),
            marks,
            branches: placed(self.back_edges),
            times: Default::default(),
        }
    }
}

//! The counts that code keeps as it runs: fuel, the depth of calls, and its own hotness.

use cranelift_entity::packed_option::PackedOption;
use mimeo_code::tables::{CodeOffset, FrameOffset, LiveRefId, Location, LoopExit, Operand, OperandId, Replacement};
use mimeo_code::{CodegenOptions, Stub, Symbol, coverage};
use mimeo_module::ModuleOffset;
use mimeo_runtime::Trap;
use mimeo_runtime::context::{ContextOffset, StoreOffset};
use mimeo_templates::{Class, Op, Reg};

use super::assembler::Label;
use super::backend::{Backend, Transfer};
use super::counter_weight;
use super::function::{Counting, Function};
use super::scan::{COUNTED_LOCALS, Loop};
use super::sites::SlowPath;
use super::value::{Place, Slot, Ty, Value};

/// A loop with more operands than this under it is no place to enter optimized code, which keeps the tables linear.
const MOST_WAITING_OPERANDS: usize = 64;

pub struct Metering {
    /// The register that holds the remaining fuel, if that is counted.
    pub fuel: Option<Reg>,
    /// How many instructions have not been taken from that register yet.
    pub unpaid: u32,
    pub deterministic: bool,
    counting: Counting,
    /// For coverage, whether the next instruction starts a block.
    starts_block: bool,
    /// In deterministic mode, where a function with handlers keeps its depth.
    depth_slot: Option<Slot>,
}

impl Metering {
    pub fn new<B: Backend>(options: &CodegenOptions, counting: Counting) -> Self {
        Self {
            fuel: B::VOLATILE.last().copied().filter(|_| options.fuel),
            unpaid: 0,
            deterministic: options.deterministic,
            counting,
            starts_block: true,
            depth_slot: None,
        }
    }

    /// Whether branches are counted, and indirect calls record their targets.
    #[inline(always)]
    pub fn profiles(&self) -> bool {
        self.counting == Counting::Everything
    }
}

/// The call that reports a counter that has run out.
pub struct HotPath {
    resume: Label,
    /// The operands at a loop header where optimized code may take over.
    exit: Option<PackedOption<OperandId>>,
}

/// The call that lets the host act at a poll.
pub struct PollPath {
    resume: Label,
    live_refs: PackedOption<LiveRefId>,
}

impl<B: Backend> Function<'_, B> {
    pub fn meter_entry(&mut self) {
        if self.metering.deterministic {
            let depth = B::CALL_TEMPORARIES[1];
            self.change_depth(-1);
            let too_deep = self.compare_with(Op::I32LtS, depth, 0);
            self.trap_if(too_deep, Trap::StackOverflow);
            if self.survey.has_handlers {
                let slot = *self.metering.depth_slot.insert(self.frame.local_slot::<B>(Ty::I32));
                B::store(&mut self.asm, Ty::I32, depth, B::FRAME, slot.0);
            }
        }
        if let Some(fuel) = self.metering.fuel {
            // Calls that leave the stored count alone must not lose the running one.
            let slot = self.frame.local_slot::<B>(Ty::I64);
            self.locals.save_at_calls(Value::local_in_register(Ty::I64, slot, fuel));
            self.load_fuel();
        }
        if self.is_resumption() {
            self.take_up_frame();
        }
        self.poll();
        if self.metering.counting != Counting::Nothing {
            self.count(self.module.bodies[self.func].len, None);
            self.count_passage();
        }
    }

    #[inline]
    pub fn meter_loop(&mut self, found: Loop) {
        self.store_fuel();
        if self.metering.counting != Counting::Nothing {
            let body_size = self.module.bodies[self.func].len as usize;
            // Optimized code knows more of a reference than its type, and a snapshot may hold any of that type.
            let is_restored_reference = |value: &Value| self.is_resumption() && value.ty() == Ty::Managed;
            let can_leave = self.control.catch_depth == 0
                && self.stack.height() <= MOST_WAITING_OPERANDS
                && !self.stack.values.iter().any(is_restored_reference)
                && self.locals.count() as usize <= body_size.max(COUNTED_LOCALS);
            let exit = can_leave.then(|| self.waiting_operands());
            self.count(found.size, exit);
            self.count_passage();
        }
        self.poll();
    }

    #[inline]
    pub fn meter_exit(&mut self) {
        self.store_fuel();
        if self.metering.deterministic {
            // The register that the count passes through may hold a result.
            self.settle_all();
            self.give_back_depth();
        }
    }

    /// Restores what the frames that an exception has left were counting.
    pub fn meter_landing(&mut self) {
        self.load_fuel();
        if let Some(slot) = self.metering.depth_slot {
            self.load_store_context(B::SCRATCH);
            self.write(Value::spilled(Ty::I32, slot), B::SCRATCH, StoreOffset::DEPTH_LEFT.0);
        }
    }

    pub fn give_back_depth(&mut self) {
        if self.metering.deterministic {
            self.change_depth(1);
        }
    }

    /// Leaves the new depth in the second call temporary.
    fn change_depth(&mut self, by: i32) {
        let depth = B::CALL_TEMPORARIES[1];
        self.load_store_context(B::SCRATCH);
        B::load(&mut self.asm, Ty::I32, depth, B::SCRATCH, StoreOffset::DEPTH_LEFT.0);
        self.compute(Op::I32Add, depth, depth, by);
        B::store(&mut self.asm, Ty::I32, depth, B::SCRATCH, StoreOffset::DEPTH_LEFT.0);
    }

    /// Brings the fuel register up to date, as every path to a label must. Keeps the flags.
    #[inline(always)]
    pub fn pay_fuel(&mut self) {
        if let Some(fuel) = self.metering.fuel
            && self.metering.unpaid > 0
        {
            B::add_constant(&mut self.asm, fuel, -(std::mem::take(&mut self.metering.unpaid) as i32));
        }
    }

    #[inline(always)]
    pub fn store_fuel(&mut self) {
        if let Some(fuel) = self.metering.fuel {
            self.pay_fuel();
            self.load_store_context(B::SCRATCH);
            B::store(&mut self.asm, Ty::I64, fuel, B::SCRATCH, StoreOffset::FUEL.0);
        }
    }

    #[inline(always)]
    pub fn load_fuel(&mut self) {
        if let Some(fuel) = self.metering.fuel {
            self.load_store_context(fuel);
            B::load(&mut self.asm, Ty::I64, fuel, fuel, StoreOffset::FUEL.0);
        }
    }

    #[inline(always)]
    fn poll(&mut self) {
        if self.metering.fuel.is_some() || self.env.options.epoch_polls || self.env.options.suspendable {
            self.emit_poll();
        }
    }

    /// The fuel has been stored, and every operand is settled.
    #[inline(never)]
    fn emit_poll(&mut self) {
        let (is_due, resume) = (self.asm.label(), self.asm.label());
        if let Some(fuel) = self.metering.fuel {
            let has_run_out = self.compare_with(Op::I64LtS, fuel, 0);
            B::jump_if(&mut self.asm, has_run_out, is_due);
        }
        if self.env.options.suspendable {
            B::load(&mut self.asm, Ty::I32, B::SCRATCH, B::CONTEXT, ContextOffset::ATTENTION.0);
        } else if self.env.options.epoch_polls {
            self.load_store_context(B::SCRATCH);
            B::load(&mut self.asm, Ty::I32, B::SCRATCH, B::SCRATCH, StoreOffset::POLL_REQUESTED.0);
        }
        if self.env.options.suspendable || self.env.options.epoch_polls {
            let is_requested = self.compare_with(Op::I32Ne, B::SCRATCH, 0);
            B::jump_if(&mut self.asm, is_requested, is_due);
        }
        self.asm.bind(resume);
        let live_refs = self.live_operands();
        self.defer(is_due, SlowPath::Poll(PollPath { resume, live_refs }));
        self.land_after_poll(resume);
    }

    pub fn emit_poll_call(&mut self, PollPath { resume, live_refs }: PollPath) {
        B::call_through(&mut self.asm, Transfer::Call, Symbol::StubCell(Stub::Poll));
        self.note_call_with(None.into(), live_refs);
        self.unwind_if_asked();
        self.load_fuel();
        B::jump(&mut self.asm, resume);
    }

    fn count(&mut self, bytes: u32, exit: Option<PackedOption<OperandId>>) {
        let (expired, resume) = (self.asm.label(), self.asm.label());
        B::count_down(&mut self.asm, Symbol::Counter(self.func), counter_weight(bytes), expired);
        self.asm.bind(resume);
        self.defer(expired, SlowPath::Hot(HotPath { resume, exit }));
    }

    /// Counts that control has got past the current instruction. It may change the flags.
    #[inline(always)]
    pub fn count_passage(&mut self) {
        if self.metering.profiles() {
            self.count_at(ModuleOffset(self.position.0));
        }
    }

    #[cold]
    pub fn count_at(&mut self, place: ModuleOffset) {
        B::count_up(&mut self.asm, Symbol::Count(self.sites.counted.len() as u32));
        self.sites.counted.push(place);
    }

    /// Counts the instruction that comes next, if it starts a block. Threads that race here may lose a count.
    pub fn count_block(&mut self) {
        let opcode = self.reader.peek();
        let is_separator = coverage::is_separator(opcode);
        if self.metering.starts_block && !is_separator {
            let count = self.allocate(Ty::I64);
            B::data_address(&mut self.asm, B::SCRATCH, Symbol::BlockCount(ModuleOffset(self.position.0)));
            B::load(&mut self.asm, Ty::I64, count.reg(), B::SCRATCH, 0);
            B::add_constant(&mut self.asm, count.reg(), 1);
            B::store(&mut self.asm, Ty::I64, count.reg(), B::SCRATCH, 0);
            self.release(count);
        }
        self.metering.starts_block = is_separator || coverage::ends_block(opcode, self.reader.peek_second());
    }

    /// The chain of all operands, which are settled.
    fn waiting_operands(&mut self) -> PackedOption<OperandId> {
        self.stack.values.iter().fold(None.into(), |below, value| {
            let location = match value.place() {
                Place::Constant if value.ty().size() == 4 => Location::Constant((value.bits() as u32).into()),
                Place::Constant => Location::Constant(i64::from(value.bits()) as u64),
                _ => Location::Frame(FrameOffset(value.slot().0)),
            };
            self.sites.loop_operands.push(Operand { location, below }).into()
        })
    }

    pub fn emit_hot_call(&mut self, HotPath { resume, exit }: HotPath) {
        B::call_through(&mut self.asm, Transfer::Call, Symbol::StubCell(Stub::Hot));
        self.note_call_with(None.into(), None.into());
        if let Some(operands) = exit {
            let (at, header) = (CodeOffset(self.asm.offset()), ModuleOffset(self.position.0));
            self.sites.loop_exits.push(LoopExit { at, header, operands, moved_locals: Box::default() });
        }
        B::jump(&mut self.asm, resume);
    }

    /// How the runtime reads this function's frame at a loop header, if it may be asked to.
    pub fn replacement(&mut self, shift: u32, frame_size: u32) -> Option<Box<Replacement>> {
        if self.sites.loop_exits.is_empty() && !self.env.options.debuggable {
            return None;
        }
        let in_frame = |slot| Location::Frame(B::frame_offset(slot, frame_size));
        let in_register = |reg: Reg| match reg.class() {
            Class::Int => Location::Int(reg.number()),
            Class::Float => Location::Float(reg.number()),
        };
        let locals = (0..self.locals.count()).map(|index| match self.locals.place(index) {
            Some(local) if self.keeps_in_slot(local) => in_frame(local.slot()),
            Some(local) => in_register(local.reg()),
            None => Location::Constant(0),
        });
        let operands = self.sites.loop_operands.values().map(|&operand| match operand.location {
            Location::Frame(FrameOffset(slot)) => Operand { location: in_frame(Slot(slot)), ..operand },
            _ => operand,
        });
        let exits =
            self.sites.loop_exits.iter().map(|exit| LoopExit { at: CodeOffset(exit.at.0 + shift), ..exit.clone() });
        Some(Box::new(Replacement {
            locals: locals.collect(),
            saved: B::save_area(self.locals.saved).map(|(reg, offset)| (in_register(reg), offset)).collect(),
            exits: exits.collect(),
            operands: operands.collect(),
        }))
    }
}

//! What the runtime is told about places in the code, and the rare paths that are emitted after the body.

use cranelift_entity::PrimaryMap;
use cranelift_entity::packed_option::PackedOption;
use mimeo_code::Mark;
use mimeo_code::tables::*;
use mimeo_module::ModuleOffset;
use mimeo_runtime::Trap;
use mimeo_templates::Condition;

use super::assembler::Label;
use super::backend::Backend;
use super::function::Function;
use super::heap::Allocation;
use super::metering::{HotPath, PollPath};
use super::value::{Place, Slot, Ty};

/// The target of a link that holds a place in a chain of handlers, and catches nothing.
pub const PLACEHOLDER: CodeOffset = CodeOffset(u32::MAX);

pub enum SlowPath {
    Trap(Trap),
    Resolve(super::call::Resolution),
    Allocate(Allocation),
    Hot(HotPath),
    Poll(PollPath),
    Landing(Box<super::suspension::Landing>),
}

/// The side tables so far. Offsets count from the end of the prologue, and frame offsets are still [`Slot`]s.
#[derive(Default)]
pub struct Sites {
    pub traps: Vec<TrapSite>,
    pub calls: Vec<CallSite>,
    /// The starts of the branches to loops.
    branches: Vec<(CodeOffset, Position)>,
    pub handlers: PrimaryMap<HandlerId, Handler>,
    /// The handlers that guard the current instruction.
    pub current_handlers: PackedOption<HandlerId>,
    /// The references on the operand stack. Those in locals are added to every chain at the end.
    live_refs: PrimaryMap<LiveRefId, LiveRef>,
    /// For each position under the stack's window, the chain of references up to it.
    buried_refs: Vec<PackedOption<LiveRefId>>,
    pub profiled_calls: Vec<ModuleOffset>,
    pub counted: Vec<ModuleOffset>,
    pub loop_exits: Vec<LoopExit>,
    pub loop_operands: PrimaryMap<OperandId, Operand>,
    slow_paths: Vec<(Label, Position, SlowPath)>,
}

impl Sites {
    /// A branch takes at most a test and a jump, and has ended by the next site.
    fn branch_ends(&self) -> impl Iterator<Item = (CodeOffset, Position)> {
        const LONGEST: u32 = 12;
        self.branches.iter().map(|&(start, position)| {
            let trap = self.traps[self.traps.partition_point(|site| site.at <= start)..].first().map(|site| site.at);
            let call = self.calls[self.calls.partition_point(|site| site.at <= start)..].first().map(|site| site.at);
            (trap.into_iter().chain(call).fold(CodeOffset(start.0 + LONGEST), Ord::min), position)
        })
    }

    pub fn reset(&mut self) {
        self.traps.clear();
        self.calls.clear();
        self.branches.clear();
        self.handlers.clear();
        self.current_handlers = None.into();
        self.live_refs.clear();
        self.profiled_calls.clear();
        self.counted.clear();
        self.loop_exits.clear();
        self.loop_operands.clear();
        self.slow_paths.clear();
    }
}

impl<B: Backend> Function<'_, B> {
    /// Makes a fault of the next instruction a trap.
    #[inline(always)]
    pub fn note_trap(&mut self, trap: Trap) {
        self.sites.traps.push(TrapSite { at: CodeOffset(self.asm.offset()), position: self.position, trap });
    }

    /// Records the branch to a loop that is about to be emitted.
    #[inline(always)]
    pub fn note_back_edge(&mut self) {
        self.sites.branches.push((CodeOffset(self.asm.offset()), self.position));
    }

    /// A label at which the current instruction traps.
    pub fn trap_label(&mut self, trap: Trap) -> Label {
        let label = self.asm.label();
        self.defer(label, SlowPath::Trap(trap));
        label
    }

    pub fn trap_if(&mut self, condition: Condition, trap: Trap) {
        let label = self.trap_label(trap);
        B::jump_if(&mut self.asm, condition, label);
    }

    pub fn defer(&mut self, label: Label, path: SlowPath) {
        self.sites.slow_paths.push((label, self.position, path));
    }

    pub fn emit_slow_paths(&mut self) {
        let mut paths = std::mem::take(&mut self.sites.slow_paths);
        if !paths.is_empty() {
            self.asm.mark(Mark::Section("traps and slow paths"));
        }
        for (label, position, path) in paths.drain(..) {
            self.asm.bind(label);
            self.position = position;
            match path {
                SlowPath::Trap(trap) => {
                    self.note_trap(trap);
                    B::trap(&mut self.asm);
                }
                SlowPath::Resolve(resolution) => self.emit_resolve(resolution),
                SlowPath::Allocate(allocation) => self.emit_allocation_call(allocation),
                SlowPath::Hot(path) => self.emit_hot_call(path),
                SlowPath::Poll(path) => self.emit_poll_call(path),
                SlowPath::Landing(landing) => self.emit_landing(*landing),
            }
        }
        self.sites.slow_paths = paths;
        self.emit_unwinding();
    }

    /// Records the call that has just been emitted.
    #[inline(always)]
    pub fn note_call(&mut self) {
        let (handlers, live_refs) = (self.sites.current_handlers, self.live_operands());
        self.note_call_with(handlers, live_refs);
    }

    #[inline(always)]
    pub fn note_call_with(&mut self, handlers: PackedOption<HandlerId>, live_refs: PackedOption<LiveRefId>) {
        self.sites.calls.push(CallSite {
            at: CodeOffset(self.asm.offset()),
            position: self.position,
            handlers,
            live_refs,
        });
    }

    /// The chain of references on the stack, none of which is in a register.
    #[inline(always)]
    pub fn live_operands(&mut self) -> PackedOption<LiveRefId> {
        let window = self.stack.window();
        window.clone().fold(self.buried_refs(window.start), |chain, position| self.extend_chain(chain, position))
    }

    /// Notes a value that has sunk under the stack's window.
    pub fn note_buried(&mut self, position: usize) {
        let chain = self.extend_chain(self.buried_refs(position), position);
        if self.stack.values[position].ty() == Ty::Managed {
            self.room = self.room.saturating_sub(size_of::<LiveRef>() as u32);
        }
        self.sites.buried_refs.truncate(position);
        self.sites.buried_refs.push(chain);
    }

    /// The chain of references under `position`.
    #[inline(always)]
    fn buried_refs(&self, position: usize) -> PackedOption<LiveRefId> {
        position.checked_sub(1).map_or(None.into(), |below| self.sites.buried_refs[below])
    }

    #[inline(always)]
    fn extend_chain(&mut self, next: PackedOption<LiveRefId>, position: usize) -> PackedOption<LiveRefId> {
        let value = self.stack.values[position];
        if value.ty() != Ty::Managed || !value.is(Place::Spilled) {
            return next;
        }
        self.sites.live_refs.push(LiveRef { slot: FrameOffset(value.slot().0), next }).into()
    }

    /// The finished tables, for a body that follows a prologue of `shift` bytes.
    pub fn side_tables(&mut self, shift: u32, frame_size: u32) -> SideTables {
        let shifted = |at: CodeOffset| CodeOffset(at.0 + shift);
        let mut tables = SideTables {
            traps: self.sites.traps.iter().map(|&site| TrapSite { at: shifted(site.at), ..site }).collect(),
            calls: self.sites.calls.iter().map(|&site| CallSite { at: shifted(site.at), ..site }).collect(),
            branches: self.sites.branch_ends().map(|(end, position)| (shifted(end), position)).collect(),
            frame_size,
            profiled_calls: self.sites.profiled_calls.clone(),
            counted: self.sites.counted.clone(),
            replacement: self.replacement(shift, frame_size),
            frame_slots: self.frame_slots(shift, frame_size),
            ..SideTables::default()
        };
        if !self.sites.handlers.is_empty() {
            self.finish_handlers(&mut tables, shift);
        }
        if !self.sites.live_refs.is_empty() || !self.frame.managed_locals.is_empty() {
            self.finish_live_refs(&mut tables);
        }
        tables
    }

    /// Takes the placeholders out of the chains.
    fn finish_handlers(&self, tables: &mut SideTables, shift: u32) {
        let handlers = &self.sites.handlers;
        // A placeholder is followed by a real handler or by an earlier link, which has been resolved by then.
        let mut resolved = PrimaryMap::<HandlerId, PackedOption<HandlerId>>::with_capacity(handlers.len());
        for (id, handler) in handlers {
            let skipped =
                handler.next.expand().and_then(|next| resolved.get(next).map_or(Some(next), |link| link.expand()));
            resolved.push(if handler.target == PLACEHOLDER { skipped.into() } else { id.into() });
        }
        let resolve = |link: PackedOption<HandlerId>| link.expand().map_or(link, |id| resolved[id]);
        let finished = |handler: &Handler| Handler {
            tag: handler.tag,
            target: CodeOffset(handler.target.0.saturating_add(shift)),
            next: resolve(handler.next),
        };
        tables.handlers = handlers.values().map(finished).collect();
        tables.calls.iter_mut().for_each(|site| site.handlers = resolve(site.handlers));
    }

    /// Ends every chain with the locals.
    fn finish_live_refs(&self, tables: &mut SideTables) {
        let (mut links, frame_size) = (self.sites.live_refs.clone(), tables.frame_size);
        let operands = links.len();
        let locals = self.frame.managed_locals.iter().fold(None.into(), |next, &slot| {
            PackedOption::from(links.push(LiveRef { slot: B::frame_offset(slot, frame_size), next }))
        });
        let or_locals = |link: PackedOption<LiveRefId>| if link.is_none() { locals } else { link };
        for link in links.values_mut().take(operands) {
            *link = LiveRef { slot: B::frame_offset(Slot(link.slot.0), frame_size), next: or_locals(link.next) };
        }
        tables.calls.iter_mut().for_each(|site| site.live_refs = or_locals(site.live_refs));
        tables.live_refs = links;
    }
}

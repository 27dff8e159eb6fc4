//! The guest frames of an interpreted store.

use std::any::Any;
use std::sync::Arc;

use cranelift_entity::SecondaryMap;
use mimeo_module::DefinedFuncIndex;
use mimeo_module::settings::Settings;
use mimeo_runtime::suspension::{Obstacle, Survey};
use mimeo_runtime::{self as runtime, Frames, Instance, InstanceId, Ref, Store, Trap};

use super::Code;
use super::function::{Function, Pc};
use super::slots::Slots;

/// A call in progress.
#[derive(Clone, Copy)]
pub(super) struct Frame {
    pub instance: InstanceId,
    pub func: DefinedFuncIndex,
    /// Its next instruction. The running frame's is brought up to date whenever it stops.
    pub pc: Pc,
    /// Where its words begin: at its arguments, among the operands of its caller.
    pub base: usize,
}

/// The frames of every activation in a store, the innermost last.
#[derive(Default)]
pub(super) struct CallStack {
    pub frames: Vec<Frame>,
    pub words: Vec<u64>,
    /// The positions of the frames that are in a `resume`, in order.
    pub prompts: Vec<usize>,
    /// How many bytes the frames and their words may take together.
    max_bytes: usize,
    max_frames: usize,
}

impl CallStack {
    #[inline(always)]
    pub fn top(&self) -> Frame {
        *self.frames.last().expect("a guest is running")
    }

    #[inline(always)]
    pub fn slots(&mut self, base: usize) -> Slots<'_> {
        Slots(&mut self.words[base..])
    }

    /// Makes sure of room for one more frame, whose words end at `end`.
    #[inline(always)]
    pub fn reserve(&mut self, end: usize) -> Result<(), Trap> {
        let depth = self.frames.len() + 1;
        if depth > self.max_frames && depth - self.continuation_at(depth) > self.max_frames {
            return Err(Trap::StackOverflow);
        }
        self.make_room(end, depth)
    }

    /// Makes sure of room for `depth` frames, whose words end at `end`.
    #[inline(always)]
    pub fn make_room(&mut self, end: usize, depth: usize) -> Result<(), Trap> {
        if end * size_of::<u64>() + depth * size_of::<Frame>() > self.max_bytes {
            return Err(Trap::StackOverflow);
        }
        if end > self.words.len() || depth > self.frames.capacity() { self.grow(end, depth) } else { Ok(()) }
    }

    /// The position of the first frame of the continuation that a frame at `position` belongs to.
    #[cold]
    pub fn continuation_at(&self, position: usize) -> usize {
        self.prompts[..self.prompts.partition_point(|&prompt| prompt < position)].last().map_or(0, |prompt| prompt + 1)
    }

    /// Keeps only the first `depth` frames.
    #[inline]
    pub fn truncate(&mut self, depth: usize) {
        self.frames.truncate(depth);
        self.close_prompts(depth);
    }

    /// Forgets the prompts from this position on.
    #[inline]
    pub fn close_prompts(&mut self, position: usize) {
        while self.prompts.pop_if(|prompt| *prompt >= position).is_some() {}
    }

    /// Pushes a frame whose arguments are in place.
    #[inline(always)]
    pub fn enter(&mut self, frame: Frame, function: &Function) -> Result<(), Trap> {
        self.reserve(frame.base + function.frame_words as usize)?;
        self.words[frame.base + function.param_words as usize..][..function.zeroed_words as usize].fill(0);
        self.frames.push(frame);
        Ok(())
    }

    #[cold]
    fn grow(&mut self, end: usize, depth: usize) -> Result<(), Trap> {
        let missing = end.saturating_sub(self.words.len());
        self.words
            .try_reserve(missing)
            .and(self.frames.try_reserve(depth - self.frames.len()))
            .map_err(|_| Trap::StackOverflow)?;
        self.words.resize(self.words.len() + missing, 0);
        Ok(())
    }
}

/// All that the interpreter keeps in a store.
pub struct Stack {
    pub(super) calls: CallStack,
    /// The code of each instance that has been entered. The collector shows the stack nothing else of the store.
    pub(super) code: SecondaryMap<InstanceId, Option<Arc<Code>>>,
    /// Fuel that has been used since the count was stored.
    pub(super) unstored_fuel: u64,
    /// How many calls from the host are in progress.
    pub(super) activations: usize,
}

impl Stack {
    pub fn new(settings: &Settings) -> Self {
        let (max_bytes, max_frames) = match settings.deterministic {
            true => (settings.stack_size(), Settings::DETERMINISTIC_DEPTH as usize),
            false => (settings.max_stack, usize::MAX),
        };
        let calls = CallStack { max_bytes, max_frames, ..CallStack::default() };
        Self { calls, code: SecondaryMap::new(), unstored_fuel: 0, activations: 0 }
    }

    /// The stack behind an interpreted store's `frames`.
    #[inline]
    pub(super) fn of(frames: &mut Box<dyn Frames>) -> &mut Self {
        (&mut **frames as &mut dyn Any).downcast_mut().expect("the store is interpreted")
    }

    /// The stack of a store, once it knows the code of `instance`.
    pub(super) fn knowing(store: &mut Store, instance: InstanceId) -> &mut Self {
        let stack = Self::of(&mut store.frames);
        stack.learn(&store.instances[instance], instance);
        stack
    }

    #[inline]
    pub(super) fn learn(&mut self, instance: &Instance, id: InstanceId) {
        let find = || Arc::<dyn Any + Send + Sync>::downcast(instance.code.clone()).expect("the store is interpreted");
        self.code[id].get_or_insert_with(find);
    }

    /// The first word above every frame.
    pub(super) fn free_word(&self) -> usize {
        self.calls.frames.last().map_or(0, |frame| frame.base + frame.function(&self.code).frame_words as usize)
    }

    /// The frames, innermost first.
    pub(super) fn backtrace(&self) -> impl Iterator<Item = runtime::BacktraceFrame> {
        let describe = |frame: &Frame| {
            let module = frame.code(&self.code).module.clone();
            let offset = frame.function(&self.code).offset_before(frame.pc);
            runtime::BacktraceFrame { func: module.func_index(frame.func), module, offset }
        };
        self.calls.frames.iter().rev().map(describe)
    }
}

impl Frame {
    pub fn new(instance: InstanceId, func: DefinedFuncIndex, base: usize) -> Self {
        Self { instance, func, pc: Pc(0), base }
    }

    #[inline]
    pub fn code<'a>(&self, known: &'a SecondaryMap<InstanceId, Option<Arc<Code>>>) -> &'a Code {
        known[self.instance].as_deref().expect("an instance is known before it is entered")
    }

    #[inline]
    pub fn function<'a>(&self, known: &'a SecondaryMap<InstanceId, Option<Arc<Code>>>) -> &'a Function {
        self.code(known).running(self.func)
    }
}

impl Frames for Stack {
    fn visit_roots(&mut self, _: &runtime::Execution, visit: &mut dyn FnMut(&mut Ref)) -> usize {
        for frame in &self.calls.frames {
            let mut slots = Slots(&mut self.calls.words[frame.base..]);
            for slot in frame.function(&self.code).roots_at(frame.pc) {
                let mut reference = slots.reference(slot);
                visit(&mut reference);
                slots.set_word(slot, reference.0.into());
            }
        }
        self.calls.frames.len()
    }

    fn capture(&self, store: &Store) -> runtime::Backtrace {
        runtime::Backtrace::collect(&store.context, self.backtrace())
    }

    fn is_running(&self, _: &runtime::Execution) -> bool {
        self.activations > 0
    }

    fn survey(&self, _: &runtime::Execution) -> Result<Survey, Obstacle> {
        self.survey_frames()
    }
}

//! Moves interpreted frames between the stack and a continuation.
//!
//! There they are a row of words: how many frames there are, three words for each, and then all their slots.

use mimeo_module::switching::Transfer;
use mimeo_module::{DefinedFuncIndex, Span, ValType};
use mimeo_runtime::heap::Suspended;
use mimeo_runtime::switching::{CopiedValues, Found, GuestStack, Next, Places};
use mimeo_runtime::{Cause, Function, Instance, InstanceId, RawVal, Store, Trap};

use super::Code;
use super::function::{Label, Pc};
use super::slots::{Slot, words_of};
use super::stack::{CallStack, Frame, Stack};

const WORD: usize = size_of::<u64>();
const WORDS_PER_FRAME: usize = 3;

/// An instruction that switches.
pub struct TransferSite {
    pub transfer: Transfer,
    pub operands: Vec<ValType>,
    pub results: Vec<ValType>,
    /// Those that lead to a label: the number of each, the code that takes its values, and their types.
    pub handlers: Vec<(u32, Label, Vec<ValType>)>,
}

impl Frame {
    /// The instruction at which it waits, which must switch, and the word at which that has its values.
    fn site(self, code: &Code) -> (&TransferSite, usize) {
        let function = code.running(self.func);
        let instr = function.instrs[self.pc.0 as usize - 1];
        (&function.transfers[instr.b as usize], self.base + instr.a as usize)
    }
}

/// Carries out the top frame's instruction. Gives the function that is to be called next, with its first word, if any is.
pub fn run(store: &mut Store, floor: usize) -> Result<Option<(Function, usize)>, Cause> {
    let Stack { calls, code, .. } = Stack::of(&mut store.frames);
    let (frame, mut next) = (calls.top(), Slot(0));
    let ((site, start), module) = (frame.site(frame.code(code)), frame.code(code).module.clone());
    let mut values: CopiedValues = site.operands.iter().map(|&ty| calls.slots(start).take(&mut next, ty)).collect();
    let transfer = site.transfer;
    let next = store.transfer(&mut Frames { floor, prompt: 0 }, (frame.instance, &module), transfer, &mut values)?;

    let params = if let Next::Start(function) = next { Some(store.func_type(function).clone()) } else { None };
    let Stack { calls, code, .. } = Stack::of(&mut store.frames);
    let (frame, depth) = (calls.top(), calls.frames.len());
    let (site, start) = frame.site(frame.code(code));
    match next {
        Next::Continue => put(calls, start, &site.results, &values),
        Next::Handle(number) => {
            let (_, label, types) = site.handlers.iter().find(|handler| handler.0 == number).expect("it has a label");
            put(calls, start, types, &values);
            calls.frames[depth - 1].pc = frame.function(code).labels[*label];
            calls.prompts.pop();
        }
        Next::Start(function) => {
            let params = &params.as_ref().expect("a function is to start").signature().params;
            calls.make_room(start + words_of(params) as usize, depth)?;
            put(calls, start, params, &values);
            return Ok(Some((function, start)));
        }
    }
    Ok(None)
}

fn put(calls: &mut CallStack, start: usize, types: &[ValType], values: &[RawVal]) {
    let (mut slots, mut next) = (calls.slots(start), Slot(0));
    types.iter().zip(values).for_each(|(&ty, &value)| slots.put(&mut next, ty, value));
}

struct Frames {
    /// How many frames belong to the activations around this one.
    floor: usize,
    /// The position of the prompt that has been found.
    prompt: usize,
}

impl GuestStack for Frames {
    fn find_prompt(
        &mut self,
        store: &mut Store,
        handles: impl Fn(&Instance, Span) -> Option<u32>,
        references: &mut Places,
    ) -> Option<Found> {
        let stack = Stack::of(&mut store.frames);
        let mut prompts = stack.calls.prompts.iter().rev().take_while(|&&prompt| prompt >= self.floor);
        let handler;
        (self.prompt, handler) = prompts.find_map(|&prompt| {
            let frame = stack.calls.frames[prompt];
            let (site, _) = frame.site(frame.code(&stack.code));
            Some((prompt, handles(&store.instances[frame.instance], site.transfer.handlers)?))
        })?;
        let frames = &stack.calls.frames[self.prompt + 1..];
        let position = |word: usize| (1 + frames.len() * WORDS_PER_FRAME + word - frames[0].base) * WORD;
        references.extend(frames.iter().flat_map(|frame| {
            frame.function(&stack.code).roots_at(frame.pc).map(|slot| position(frame.base + slot.index()) as u32)
        }));
        Some(Found { handler, size: position(stack.free_word()) })
    }

    fn capture(&mut self, store: &mut Store, into: Suspended) {
        let calls = &mut Stack::of(&mut store.frames).calls;
        let (frames, pair) =
            (&calls.frames[self.prompt + 1..], |low: u32, high: u32| u64::from(low) | u64::from(high) << 32);
        let described = frames.iter().zip(self.prompt + 1..).flat_map(|(frame, position)| {
            let is_prompt = calls.prompts.binary_search(&position).is_ok();
            [
                pair(frame.instance.0, frame.func.0),
                pair(frame.pc.0, is_prompt.into()),
                (frame.base - frames[0].base) as u64,
            ]
        });
        let words =
            [frames.len() as u64].into_iter().chain(described).chain(calls.words[frames[0].base..].iter().copied());
        let target = store.heap.frames_mut(into).as_chunks_mut().0;
        target.iter_mut().zip(words).for_each(|(target, word)| *target = word.to_le_bytes());
        calls.truncate(self.prompt + 1);
    }

    fn open_prompt(&mut self, store: &mut Store) {
        let calls = &mut Stack::of(&mut store.frames).calls;
        calls.prompts.push(calls.frames.len() - 1);
    }

    fn restore(&mut self, store: &mut Store, from: Suspended) -> Result<(), Trap> {
        let words = store.heap.frames(from).as_chunks().0;
        let count = u64::from_le_bytes(words[0]) as usize;
        let (described, slots) = words[1..].split_at(count * WORDS_PER_FRAME);
        let frames = described.as_chunks::<WORDS_PER_FRAME>().0.iter().map(|words| words.map(u64::from_le_bytes));
        // Another task may have made the continuation, so this one need not know its instances yet.
        for [names, ..] in frames.clone() {
            Stack::of(&mut store.frames).learn(&store.instances[InstanceId(names as u32)], InstanceId(names as u32));
        }

        let Stack { calls, code, .. } = Stack::of(&mut store.frames);
        let (_, start) = calls.top().site(calls.top().code(code));
        // An outer frame may reach further than the innermost one.
        let end = frames.clone().map(|[names, _, base]| {
            let frame = Frame::new(InstanceId(names as u32), DefinedFuncIndex((names >> 32) as u32), 0);
            start + base as usize + frame.function(code).frame_words as usize
        });
        calls.make_room(end.max().unwrap_or(start), calls.frames.len() + count)?;
        calls.words[start..].iter_mut().zip(slots).for_each(|(word, bytes)| *word = u64::from_le_bytes(*bytes));
        for [names, place, base] in frames {
            if place >> 32 != 0 {
                calls.prompts.push(calls.frames.len());
            }
            let (instance, func) = (InstanceId(names as u32), DefinedFuncIndex((names >> 32) as u32));
            calls.frames.push(Frame { instance, func, pc: Pc(place as u32), base: start + base as usize });
        }
        Ok(())
    }

    fn depth(&mut self, store: &mut Store) -> usize {
        let calls = &Stack::of(&mut store.frames).calls;
        calls.frames.len() - calls.continuation_at(self.floor)
    }
}

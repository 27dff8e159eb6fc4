//! The outermost loop: runs one call from the host, with the whole store at hand.

use mimeo_module::{DefinedFuncIndex, FuncIndex, TypeId};
use mimeo_runtime::suspension::SuspendedCall;
use mimeo_runtime::{Backtrace, Cause, Failure, Function, HostFuncId, InstanceId, RawVal, Ref, Store, Trap};
use smallvec::{SmallVec, smallvec};

use super::instr::{Action, Instr};
use super::reentry::Nesting;
use super::slots::{Slot, Slots, words_of};
use super::stack::{CallStack, Frame, Stack};
use super::{calls, operation, suspension, switching};

/// Calls a guest function. `cells` holds the arguments and receives the results.
pub fn call(
    store: &mut Store,
    instance: InstanceId,
    func: DefinedFuncIndex,
    cells: &mut [RawVal],
) -> Result<(), Box<Failure>> {
    activate(store, |activation| activation.call(instance, func, cells))
}

/// Goes on with a suspended call that has a frame. `cells` receives its results.
pub fn resume(store: &mut Store, call: SuspendedCall, cells: &mut [RawVal]) -> Result<(), Box<Failure>> {
    activate(store, |activation| activation.resume(call, cells))
}

#[inline]
fn activate(
    store: &mut Store,
    work: impl FnOnce(&mut Activation<'_>) -> Result<(), Cause>,
) -> Result<(), Box<Failure>> {
    store.make_ready();
    let stack = Stack::of(&mut store.frames);
    stack.activations += 1;
    let mut activation = Activation { floor: stack.calls.frames.len(), store };
    work(&mut activation).map_err(|cause| {
        if let Cause::Trap(Trap::MemoryOutOfBounds) = cause {
            super::fault::note(activation.store);
        }
        suspension::save_frames(activation.store);
        let Store { frames, context, .. } = &mut *activation.store;
        Box::new(Failure { cause, backtrace: Backtrace::collect(context, Stack::of(frames).backtrace()) })
    })
}

/// One call from the host. However it ends, by a panic too, it takes its frames with it.
struct Activation<'a> {
    store: &'a mut Store,
    /// How many frames belong to the activations around it.
    floor: usize,
}

impl Drop for Activation<'_> {
    fn drop(&mut self) {
        let stack = Stack::of(&mut self.store.frames);
        stack.calls.truncate(self.floor);
        stack.activations -= 1;
        // A trap reports the count as it was last stored.
        stack.unstored_fuel = 0;
    }
}

impl Activation<'_> {
    fn call(&mut self, instance: InstanceId, func: DefinedFuncIndex, cells: &mut [RawVal]) -> Result<(), Cause> {
        let _nesting = Nesting::enter()?;
        let base = self.stack().free_word();
        let callee = Function::Guest { instance, func };
        let params = words_of(&self.store.func_type(callee).signature().params);
        self.calls().reserve(base + params as usize)?;

        let (mut slots, module) =
            (Stack::of(&mut self.store.frames).calls.slots(base), &self.store.instances[instance].module);
        let mut next = Slot(0);
        for (&ty, &cell) in module.func_signature(module.func_index(func)).params.iter().zip(&*cells) {
            slots.put(&mut next, ty, cell);
        }
        self.enter(Frame::new(instance, func, base))?;
        self.finish(Frame::new(instance, func, base), cells)
    }

    fn resume(
        &mut self,
        SuspendedCall { frames, host_call }: SuspendedCall,
        cells: &mut [RawVal],
    ) -> Result<(), Cause> {
        let _nesting = Nesting::enter()?;
        let first = frames.last().expect("the call has a frame");
        let outermost = Frame::new(first.instance, first.shape.func, self.stack().free_word());
        let restore = |base, frame| suspension::restore_frame(self.store, frame, base);
        let base = frames.iter().rev().try_fold(outermost.base, restore)?;
        if let Some(call) = host_call {
            let (params, depth) = (&call.ty.signature().params, self.calls().frames.len());
            self.calls().make_room(base + words_of(params) as usize, depth)?;
            let (mut slots, mut next) = (self.calls().slots(base), Slot(0));
            params.iter().zip(call.arguments).for_each(|(&ty, value)| slots.put(&mut next, ty, value));
            match self.invoke(self.store.function(call.callee), call.caller, base) {
                Err(Cause::Exception(exception)) => self.catch(exception)?,
                outcome => outcome?,
            }
        }
        self.finish(outermost, cells)
    }

    /// Runs until the outermost frame has returned, and takes its results.
    #[inline]
    fn finish(&mut self, Frame { instance, func, base, .. }: Frame, cells: &mut [RawVal]) -> Result<(), Cause> {
        self.run()?;
        let (slots, module) =
            (Stack::of(&mut self.store.frames).calls.slots(base), &self.store.instances[instance].module);
        let mut next = Slot(0);
        for (&ty, cell) in module.func_signature(module.func_index(func)).results.iter().zip(cells) {
            *cell = slots.take(&mut next, ty);
        }
        Ok(())
    }

    fn run(&mut self) -> Result<(), Cause> {
        while self.calls().frames.len() > self.floor {
            if let Some(instr) = calls::run(self.store, self.floor)? {
                match self.step(&instr) {
                    Err(Cause::Exception(exception)) => self.catch(exception)?,
                    outcome => outcome?,
                }
            }
        }
        Ok(())
    }

    /// Runs an instruction that the inner loops have left.
    fn step(&mut self, instr: &Instr) -> Result<(), Cause> {
        let frame = self.calls().top();
        match instr.action {
            Action::Operation => operation::run(self.store, frame, instr),
            Action::Transfer => match switching::run(self.store, self.floor)? {
                Some((function, base)) => {
                    let caller = self.calls().top().instance;
                    self.invoke(function, caller, base)
                }
                None => Ok(self.store.context.check_interrupt()?),
            },
            Action::ClosePrompt => {
                self.calls().prompts.pop();
                Ok(())
            }
            Action::Poll => self.let_host_run(Store::poll),
            Action::GeneralElsewhere => {
                let Stack { calls, code, .. } = Stack::of(&mut self.store.frames);
                let general = &frame.function(code).generals[instr.b as usize];
                let memory = &mut self.store.memories[self.store.instances[frame.instance].memories[general.memory]];
                Ok((general.run.0)(general, Slot(instr.a), calls.slots(frame.base), memory.private_bytes_mut())?)
            }
            Action::SharedElsewhere => {
                let Stack { calls, code, .. } = Stack::of(&mut self.store.frames);
                let access = &frame.function(code).shared_accesses[instr.b as usize];
                let memory = &mut self.store.memories[self.store.instances[frame.instance].memories[access.memory]];
                Ok((access.run.0)(access, Slot(instr.a), calls.slots(frame.base), memory)?)
            }
            Action::Throw => match self.calls().slots(frame.base).reference(Slot(instr.a)) {
                Ref::NULL => Err(Trap::NullException.into()),
                exception => Err(Cause::Exception(exception)),
            },
            Action::CallImport | Action::CallRef | Action::CallIndirect => {
                let callee = self.callee(frame, instr)?;
                self.invoke(callee, frame.instance, frame.base + instr.a as usize)
            }
            Action::TailCall | Action::TailCallRef | Action::TailCallIndirect => {
                let callee = self.callee(frame, instr)?;
                let words = words_of(&self.store.func_type(callee).signature().params);
                let calls = self.calls();
                calls.slots(frame.base).copy(Slot(0), Slot(instr.a), words);
                calls.frames.pop();
                self.invoke(callee, frame.instance, frame.base)
            }
            action => unreachable!("the inner loops run {action:?}"),
        }
    }

    fn callee(&mut self, frame: Frame, call: &Instr) -> Result<Function, Trap> {
        let (slots, instance) =
            (Stack::of(&mut self.store.frames).calls.slots(frame.base), &self.store.instances[frame.instance]);
        match call.action {
            Action::CallRef | Action::TailCallRef => match slots.reference(Slot(call.b)) {
                Ref::NULL => Err(Trap::NullFunction),
                reference => Ok(self.store.function(reference)),
            },
            Action::CallIndirect | Action::TailCallIndirect => {
                let element = calls::element(instance, &self.store.tables, call, &slots)?;
                self.store.indirect_target(element, TypeId(call.c))
            }
            _ => Ok(self.store.function(instance.func_ref(FuncIndex(call.b)))),
        }
    }

    /// Calls a function whose arguments begin at word `base`, where its results will be.
    fn invoke(&mut self, callee: Function, caller: InstanceId, base: usize) -> Result<(), Cause> {
        match callee {
            Function::Guest { instance, func } => self.enter(Frame::new(instance, func, base)),
            Function::Host(id) => self.call_host(id, caller, base),
        }
    }

    fn enter(&mut self, frame: Frame) -> Result<(), Cause> {
        let Stack { calls, code, .. } = Stack::knowing(self.store, frame.instance);
        calls.enter(frame, frame.code(code).function(frame.func)?)?;
        Ok(self.store.context.check_interrupt()?)
    }

    fn call_host(&mut self, id: HostFuncId, caller: InstanceId, base: usize) -> Result<(), Cause> {
        let (slots, func) = (Stack::of(&mut self.store.frames).calls.slots(base), &self.store.host_funcs[id]);
        let (mut cells, mut next): (SmallVec<[RawVal; 10]>, _) = (smallvec![RawVal::ZERO; func.cells], Slot(0));
        for (&ty, cell) in func.ty.signature().params.iter().zip(&mut cells) {
            *cell = slots.take(&mut next, ty);
        }
        self.let_host_run(|store| store.call_host(id, Some(caller), &mut cells)).map_err(|cause| *cause)?;
        let (mut slots, mut next) = (Stack::of(&mut self.store.frames).calls.slots(base), Slot(0));
        for (&ty, &cell) in self.store.host_funcs[id].ty.signature().results.iter().zip(&cells) {
            slots.put(&mut next, ty, cell);
        }
        Ok(self.store.context.check_interrupt()?)
    }

    /// Discards the frames that the host leaves behind if it forgets the future of a nested call.
    #[inline]
    fn let_host_run<R>(&mut self, work: impl FnOnce(&mut Store) -> R) -> R {
        let depth = self.calls().frames.len();
        let result = work(self.store);
        self.calls().truncate(depth);
        result
    }

    /// Resumes at the first handler of this activation that takes `exception`. With none, every frame stays.
    fn catch(&mut self, exception: Ref) -> Result<(), Cause> {
        let Store { frames, instances, heap, tags, context, .. } = &mut *self.store;
        let (Stack { calls, code, .. }, tag) = (Stack::of(frames), heap.exception_tag(exception));
        let found = calls.frames.iter().enumerate().skip(self.floor).rev().find_map(|(depth, frame)| {
            let (function, tags) = (frame.function(code), &instances[frame.instance].tags);
            let handler =
                function.handlers_at(frame.pc).find(|handler| handler.tag.is_none_or(|index| tags[index] == tag))?;
            Some((depth, handler, function.labels[handler.target]))
        });
        let (depth, handler, pc) = found.ok_or(Cause::Exception(exception))?;
        calls.frames.truncate(depth + 1);
        calls.close_prompts(depth);
        calls.frames[depth].pc = pc;

        let (mut slots, mut next) = (Slots(&mut calls.words[calls.frames[depth].base..]), handler.payload);
        if handler.tag.is_some() {
            for field in &tags[tag].layout().fields {
                slots.put(&mut next, field.storage.unpacked(), heap.get(exception, field.offset, field.storage));
            }
        }
        if let Some(slot) = handler.exception {
            slots.set_word(slot, exception.0.into());
        }
        // A handler may lead back to a loop's header, with no jump on the way.
        Ok(context.check_interrupt()?)
    }

    fn stack(&mut self) -> &mut Stack {
        Stack::of(&mut self.store.frames)
    }

    fn calls(&mut self) -> &mut CallStack {
        &mut self.stack().calls
    }
}

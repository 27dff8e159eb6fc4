//! Stack switching, by copying: a suspension moves frames into the managed heap, and a resumption moves them back.
//!
//! So a guest has one stack whatever it does, and all that walks or guards that stack works as before. A frame that is
//! in a `resume` is a *prompt*: it marks where the frames of a continuation begin, and has the handlers.

use std::ops::DerefMut;

use mimeo_module::settings::Settings;
use mimeo_module::switching::{Transfer, TransferKind};
use mimeo_module::{DefinedType, Module, Span, TagIndex, ValType};
use smallvec::SmallVec;
use wasmparser::Handle;

use super::heap::{Room, Suspended};
use super::{Cause, Function, Instance, InstanceId, RawVal, Ref, Store, TagId, Trap};

/// The operands of an instruction, and afterwards what it hands on.
pub trait Values: DerefMut<Target = [RawVal]> {
    fn push(&mut self, value: RawVal);

    fn drop_last(&mut self);
}

/// Values that have been copied out of their frame.
pub type CopiedValues = SmallVec<[RawVal; 6]>;

impl Values for CopiedValues {
    fn push(&mut self, value: RawVal) {
        self.push(value);
    }

    fn drop_last(&mut self) {
        self.pop();
    }
}

/// Where some frames have managed references, in bytes from their start.
pub type Places = SmallVec<[u32; 16]>;

/// The frames of the innermost call from the host, whose top one is in a [`Transfer`].
pub trait GuestStack {
    /// Finds the innermost prompt for whose instance and table `handles` gives a number, and measures what lies above it.
    fn find_prompt(
        &mut self,
        store: &mut Store,
        handles: impl Fn(&Instance, Span) -> Option<u32>,
        references: &mut Places,
    ) -> Option<Found>;

    /// Moves the frames above that prompt to a continuation that has been made for them.
    fn capture(&mut self, store: &mut Store, into: Suspended);

    /// Makes the top frame a prompt.
    fn open_prompt(&mut self, store: &mut Store);

    /// Puts a continuation's frames on the prompt that is on top.
    fn restore(&mut self, store: &mut Store, from: Suspended) -> Result<(), Trap>;

    /// In deterministic mode, how many calls are in progress, counted from the last prompt outside these frames.
    fn depth(&mut self, store: &mut Store) -> usize;
}

pub struct Found {
    /// The position of the handler in its table, counted from 1.
    pub handler: u32,
    /// The bytes that the frames take in a continuation.
    pub size: usize,
}

/// What the top frame does with the values.
pub enum Next {
    /// It is a prompt, and calls this.
    Start(Function),
    /// It had been suspended, and takes them for its results.
    Continue,
    /// It is a prompt, and branches to the label of this [handler](Found::handler).
    Handle(u32),
}

impl Store {
    /// `cont.new`, for a function with so many parameters.
    pub fn cont_new(&mut self, function: Ref, params: u32) -> Result<Ref, Cause> {
        if function.is_null() {
            return Err(Trap::NullFunction.into());
        }
        let room = Room::new(params, 0, &[])?;
        let handle = self.allocate(room.size())?;
        self.heap.make_continuation(handle, function, &room);
        Ok(handle)
    }

    /// `cont.bind`. The values have these types, and are followed by the continuation.
    pub fn cont_bind(&mut self, values: &mut [RawVal], types: &[ValType]) -> Result<Ref, Cause> {
        self.heap.suspended(last(values))?;
        let handle = self.keeping(values, types, Self::new_handle)?;
        let mut state = self.heap.consume(last(values))?;
        types.iter().zip(values).for_each(|(&ty, value)| self.heap.bind(&mut state, ty, *value));
        self.heap.hand_over(state, handle);
        Ok(handle)
    }

    /// Carries out an instruction of this instance and module. An exception is thrown from what is then the top frame.
    #[inline(always)]
    pub fn transfer(
        &mut self,
        stack: &mut impl GuestStack,
        (instance, module): (InstanceId, &Module),
        transfer: Transfer,
        values: &mut impl Values,
    ) -> Result<Next, Cause> {
        let tag = |store: &Self| store.instances[instance].tags[transfer.tag];
        let mut exception = None;
        match transfer.kind {
            TransferKind::Resume => {}
            TransferKind::ResumeThrow => {
                self.heap.suspended(last(values))?;
                exception = Some(self.exception_of(tag(self), module.tag_type(transfer.tag), values)?);
            }
            TransferKind::ResumeThrowRef => {
                exception = Some(Some(values[0].reference()).filter(|it| !it.is_null()).ok_or(Trap::NullException)?);
            }
            TransferKind::Suspend => {
                let types = || &module.tag_type(transfer.tag).signature().params[..];
                let (handler, continuation) = self.suspend(stack, tag(self), transfer, values, types)?;
                values.push(continuation.into());
                return Ok(Next::Handle(handler));
            }
            TransferKind::Switch => {
                self.heap.suspended(last(values))?;
                let passed = values.len() - 1;
                let types = || &module.types[transfer.signature].signature().params[..passed];
                let (_, continuation) = self.suspend(stack, tag(self), transfer, values, types)?;
                values.push(continuation.into());
                values.swap(passed, passed + 1);
            }
        }

        let state = self.heap.consume(last(values))?;
        values.drop_last();
        if transfer.kind.resumes() {
            stack.open_prompt(self);
        }
        let function = state.first_function();
        if function.is_none() {
            self.heap.refresh_references(state);
            stack.restore(self, state)?;
        }
        // Each continuation counts its own calls, since its frames may keep that count while they move.
        if self.settings.deterministic && stack.depth(self) > Settings::DETERMINISTIC_DEPTH as usize {
            return Err(Trap::StackOverflow.into());
        }
        if let Some(exception) = exception {
            return Err(Cause::Exception(exception));
        }
        if state.bound() > 0 {
            self.heap.bound_values(state).for_each(|value| values.push(value));
            values.rotate_right(state.bound() as usize);
        }
        Ok(function.map_or(Next::Continue, |function| Next::Start(self.function(function))))
    }

    /// An exception of the values before the continuation.
    fn exception_of(&mut self, tag: TagId, ty: &DefinedType, values: &mut [RawVal]) -> Result<Ref, Cause> {
        let object = self.keeping(values, &ty.signature().params, |store| store.new_exception(tag))?;
        for (field, &value) in ty.layout().fields.iter().zip(&*values) {
            self.heap.set(object, field.offset, field.storage, value);
        }
        Ok(object)
    }

    /// Makes a continuation of the frames above the handler for `tag`. Gives the number of that handler too.
    #[inline(always)]
    fn suspend<'m>(
        &mut self,
        stack: &mut impl GuestStack,
        tag: TagId,
        transfer: Transfer,
        values: &mut [RawVal],
        types: impl FnOnce() -> &'m [ValType],
    ) -> Result<(u32, Ref), Cause> {
        let handles = |instance: &Instance, table| {
            let takes = |handler| match (handler, transfer.kind) {
                (Handle::OnLabel { tag: index, .. }, TransferKind::Suspend)
                | (Handle::OnSwitch { tag: index }, TransferKind::Switch) => instance.tags[TagIndex(index)] == tag,
                _ => false,
            };
            instance.module.handlers(table).position(takes).map(|position| position as u32 + 1)
        };
        let mut references = Places::new();
        let Found { handler, size } = stack.find_prompt(self, handles, &mut references).ok_or(Trap::UnhandledTag)?;
        let room = Room::new(transfer.results.into(), size, &references)?;
        let continuation = match self.allocate_without_collecting(room.size()) {
            Some(object) => object,
            None => self.keeping(values, types(), |store| store.allocate(room.size()))?,
        };
        let state = self.heap.make_continuation(continuation, Ref::NULL, &room);
        stack.capture(self, state);
        self.heap.expose_references(state);
        Ok((handler, continuation))
    }

    /// Allocates while values of these types, and any continuation after them, are kept up to date.
    #[inline(never)]
    fn keeping<R>(&mut self, values: &mut [RawVal], types: &[ValType], allocate: impl FnOnce(&mut Self) -> R) -> R {
        let is_managed = |index: &usize| types.get(*index).is_none_or(|ty| ty.is_managed());
        let managed = (0..values.len()).filter(is_managed);
        self.heap.roots.scoped.extend(managed.clone().map(|index| values[index].reference()));
        let result = allocate(self);
        managed.rev().for_each(|index| values[index] = self.heap.roots.scoped.pop().unwrap_or_default().into());
        result
    }
}

/// The continuation that an instruction takes.
#[inline]
fn last(values: &[RawVal]) -> Ref {
    values[values.len() - 1].reference()
}

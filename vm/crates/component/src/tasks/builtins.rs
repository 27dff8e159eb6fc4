//! The built-in functions for tasks, threads, streams and futures.

use std::sync::Arc;

use anyhow::{Context, Result, ensure};
use mimeo_core::internals::{AnyStore, RawFunc, RawVal};
use mimeo_core::{AsContextMut, Table, Trap, ValType};

use super::threads::{self, Until};
use super::waitables::{Event, wait_in_set};
use super::{channels, export, subtasks};
use crate::abi::{Cx, Ledger, Options, Place};
use crate::call::call_core;
use crate::plan::TaskBuiltin as Builtin;
use crate::state::{state, violation};
use crate::ty::Kind;

impl Builtin {
    fn may_block(&self, is_async: bool) -> bool {
        match self {
            Self::SetWait { .. } => true,
            Self::SubtaskCancel | Self::ChannelCopy(..) | Self::ChannelCancel(..) => !is_async,
            _ => false,
        }
    }
}

pub fn call(store: &mut AnyStore<'_>, builtin: &Builtin, options: &Arc<Options>, cells: &mut [RawVal]) -> Result<()> {
    let (all, instance) = (state(store), options.instance);
    let [first, second, third] = [0, 1, 2].map(|index| cells.get(index).map_or(0, |cell: &RawVal| cell.u32()));
    if builtin.may_block(options.is_async) {
        all.check_may_block(instance)?;
    }
    let result = match *builtin {
        Builtin::TaskReturn(ref results) => return export::task_return(store, results, options, cells),
        Builtin::TaskCancel => return all.confirm_cancellation(),
        Builtin::SubtaskCancel => subtasks::cancel(store, instance, first, options.is_async)?,
        Builtin::SubtaskDrop => return all.drop_subtask(instance, first),

        Builtin::SetNew => all.new_set(instance)?,
        Builtin::SetDrop => return all.drop_set(instance, first),
        Builtin::Join => return all.join(instance, first, second),
        Builtin::SetWait { is_cancellable } | Builtin::SetPoll { is_cancellable } => {
            let set = all.set(instance, first)?;
            let event = match all.poll_set(set, is_cancellable) {
                None if matches!(builtin, Builtin::SetWait { .. }) => {
                    wait_in_set(store, set, Until::EventIn(set), is_cancellable)?
                }
                event => event.unwrap_or(Event::none(false)),
            };
            let ledger = &mut Ledger::new(store);
            let mut cx = Cx { store: store.as_context_mut(), options, cells: &mut [], ledger };
            let place = Place::Memory(cx.range(second, 8, 4, || Trap::MemoryOutOfBounds.into())?.start);
            cx.write_pair(place, event.handle as usize, event.payload as usize);
            event.code as u32
        }

        Builtin::ChannelNew(ref ty) => return all.new_channel(options, ty).map(|handles| cells[0] = handles.into()),
        Builtin::ChannelCopy(ref ty, end) => {
            let len = if let Kind::Future(_) = ty.kind { 1 } else { third };
            channels::copy(store, options, ty, end, [first, second, len])?
        }
        Builtin::ChannelCancel(ref ty, end) => channels::cancel(store, options, ty, end, first)?,
        Builtin::ChannelDrop(ref ty, end) => return channels::drop_end(store, options, ty, end, first),

        Builtin::ThreadIndex => all.current_thread().map(|thread| all.thread_index(thread))?,
        Builtin::ThreadResumeLater => {
            return all.thread_at(instance, first, true).map(|thread| all.resume_later(thread));
        }
        Builtin::ThreadSwitch(switch) => threads::switch(store, instance, switch, first)?.into(),
    };
    cells[0] = result.into();
    Ok(())
}

/// The built-in `thread.new-indirect`.
pub fn new_thread(store: &mut AnyStore<'_>, table: Table, cells: &mut [RawVal]) -> Result<()> {
    let element = table.get(&mut *store, cells[0].u32().into()).context(Trap::TableOutOfBounds)?;
    let func = *element
        .as_func()
        .flatten()
        .ok_or_else(|| violation("the start function index points to an uninitialized function"))?;
    let ty = func.ty(&*store);
    ensure!(
        ty.params().eq([ValType::I32]) && ty.results().len() == 0,
        violation("start function does not match expected type")
    );
    let (start, argument) = (RawFunc::new(&*store, func).context("it takes a number")?, cells[1].u32());

    // The task must outlast its call for as long as the new thread does, and is kept by its threads.
    state(store).current_thread()?;
    let task = state(store).current.task;
    let thread =
        threads::spawn(store, task, true, move |mut store| call_core(&mut store, &start, &mut [argument.into()]))?;
    cells[0] = state(store).thread_index(thread).into();
    Ok(())
}

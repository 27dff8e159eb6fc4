//! Makes the core functions that a component's `canon` definitions stand for.
#![allow(unsafe_code)]

use std::sync::Arc;

use anyhow::{Result, bail};
use mimeo_core::internals::{self, AnyStore, RawVal};
use mimeo_core::{AsContextMut, Func, FuncType, Trap};

use crate::call::Incoming;
use crate::imports::Definition;
use crate::plan::{self, Builtin, FuncRef};
use crate::root::Resolver;
use crate::state::{state, violation};
use crate::tasks::threads::Source;
use crate::tasks::{self, Callee, call_subtask};

/// The state of a subtask that has returned.
const RETURNED: u32 = 2;

pub fn define(resolver: &mut Resolver<'_>, builtin: &Builtin, options: &plan::Options, ty: &FuncType) -> Func {
    let options = resolver.options(options);
    let (instance, is_async) = (options.instance, options.is_async);
    // A `realloc` or a `post-return` may call only those that are `confined`.
    macro_rules! func {
        (confined |$store:ident, $cells:pat_param| $body:expr) => {{
            let func =
                move |#[allow(unused_mut)] mut $store: AnyStore<'_>, $cells: &mut [RawVal]| -> Result<()> { $body };
            // SAFETY: Every cell of this crate is made from a `u32` or a `u64`, as its type says.
            unsafe { internals::new_func(resolver.store.as_context_mut(), ty, func) }
        }};
        (|$store:ident, $cells:pat_param| $body:expr) => {
            func!(confined | $store, $cells | state(&mut $store).check_may_leave(instance).and_then(|()| $body))
        };
    }
    match builtin.clone() {
        Builtin::Lower(FuncRef::Host(index), ty) => match resolver.linked.imports[index].clone() {
            Some(Definition::Func(func)) => {
                func!(|store, cells| func
                    .call(store, &Incoming { ty: &ty, is_async }, &options, cells)
                    .map(|()| returned(is_async, cells)))
            }
            Some(Definition::ConcurrentFunc(func)) => {
                let callee = Callee::Host(func);
                func!(|store, cells| call_subtask(store, &callee, &ty, &options, cells))
            }
            _ => unreachable!("the linker has checked each import"),
        },
        Builtin::Lower(FuncRef::Lifted(index), ty) => {
            let callee = resolver.lifted(index);
            let (all, other) = (state(&mut resolver.store), callee.options.instance);
            if all.lineage(instance).any(|it| it == other) || all.lineage(other).any(|it| it == instance) {
                return func!(|store, _| bail!(Trap::CannotEnterComponent));
            }
            if ty.is_async {
                let callee = Callee::Guest(callee);
                return func!(|store, cells| call_subtask(store, &callee, &ty, &options, cells));
            }
            func!(|store, cells| {
                callee
                    .call_from_guest(store, &Incoming { ty: &ty, is_async }, &options, cells)
                    .map(|()| returned(is_async, cells))
            })
        }
        Builtin::ResourceNew(index) => {
            let ty = index.of(&options.resources);
            func!(|store, cells| state(&mut store)
                .give(instance, ty, cells[0].u32(), None)
                .map(|index| cells[0] = index.into()))
        }
        Builtin::ResourceRep(index) => {
            let ty = index.of(&options.resources);
            func!(
                confined | store,
                cells | {
                    state(&mut store).instances[instance]
                        .handles
                        .resource(cells[0].u32(), ty)
                        .map(|it| cells[0] = it.rep.into())
                }
            )
        }
        Builtin::ResourceDrop(index) => {
            let (ty, destructor) = (index.of(&options.resources), resolver.destructor(index));
            func!(|store, cells| {
                let handle = state(&mut store).take(instance, ty, cells[0].u32())?;
                if handle.borrower.is_none() { destructor.run(store, Some(instance), handle.rep) } else { Ok(()) }
            })
        }
        Builtin::ContextGet(slot) => func!(
            confined | store,
            cells | {
                cells[0] = state(&mut store).current.context[slot].into();
                Ok(())
            }
        ),
        Builtin::ContextSet(slot) => func!(
            confined | store,
            cells | {
                state(&mut store).current.context[slot] = cells[0].u32().into();
                Ok(())
            }
        ),
        Builtin::Backpressure(step) => func!(
            confined | store,
            _ | {
                let all = state(&mut store);
                let count = &mut all.instances[instance].backpressure;
                *count = count.checked_add_signed(step).ok_or_else(|| violation("backpressure counter overflow"))?;
                all.wake(Source::Instance(instance));
                Ok(())
            }
        ),
        Builtin::ThreadNew(table) => {
            let table = resolver.item(&table).into_table().expect("it is valid");
            func!(|store, cells| tasks::builtins::new_thread(&mut store, table, cells))
        }
        Builtin::Task(builtin) => {
            let options = Arc::new(options);
            func!(|store, cells| tasks::builtins::call(&mut store, &builtin, &options, cells))
        }
    }
}

#[inline]
fn returned(is_async: bool, cells: &mut [RawVal]) {
    if is_async {
        cells[0] = RETURNED.into();
    }
}

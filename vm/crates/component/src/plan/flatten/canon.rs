//! The `canon` definitions: lifted functions, and the core functions that the runtime supplies.

use cranelift_entity::EntityRef;
use wasmparser::component_types::{ComponentAnyTypeId, ComponentValType};
use wasmparser::{CanonicalFunction as Canon, CanonicalOption, ComponentExternalKind as Sort, ExternalKind};

use super::{Flattener, Scope, Value};
use crate::plan::TaskBuiltin as Task;
use crate::plan::core_types::func_type;
use crate::plan::{Builtin, BuiltinIndex, CoreItem, Encoding, End, FuncRef, Lift, Options, Step, Successor, Switch};
use crate::ty::{ResourceIndex, Ty};

impl<'a> Flattener<'a> {
    pub(super) fn canon(&mut self, scope: &mut Scope<'a>, canon: &Canon) -> Result<(), String> {
        let (types, options) = (scope.types, options(scope, canon));
        let builtin = match *canon {
            Canon::Lift { core_func_index, .. } => {
                let id = types.component_function_at(scope.funcs.len() as u32);
                let (ty, callee) =
                    (self.converter(scope).func(id), scope.core_item(ExternalKind::Func, core_func_index));
                scope.funcs.push(Value::Func(FuncRef::Lifted(self.plan.lifts.push(Lift { callee, ty, options }))));
                return Ok(());
            }
            Canon::Lower { func_index, .. } => match self.value(scope, Sort::Func, func_index) {
                Value::Func(func) => {
                    Builtin::Lower(func, self.converter(scope).func(types.component_function_at(func_index)))
                }
                _ => unreachable!("each index space holds one sort"),
            },
            Canon::ResourceNew { resource } => Builtin::ResourceNew(self.resource(scope, resource)),
            Canon::ResourceRep { resource } => Builtin::ResourceRep(self.resource(scope, resource)),
            Canon::ResourceDrop { resource } => Builtin::ResourceDrop(self.resource(scope, resource)),

            Canon::ContextGet { slot, .. } => Builtin::ContextGet(slot as usize),
            Canon::ContextSet { slot, .. } => Builtin::ContextSet(slot as usize),
            Canon::BackpressureInc => Builtin::Backpressure(1),
            Canon::BackpressureDec => Builtin::Backpressure(-1),
            Canon::ThreadNewIndirect { table_index, .. } => {
                Builtin::ThreadNew(scope.core_item(ExternalKind::Table, table_index))
            }
            _ => Builtin::Task(self.task_builtin(scope, canon)?),
        };
        let funcs = scope.core(ExternalKind::Func);
        let ty = func_type(self.engine, types, types.as_ref().core_function_at(funcs.len() as u32));
        funcs.push(CoreItem::Builtin(BuiltinIndex::new(self.builtins)));
        self.plan.steps.push(Step::Builtin { builtin, options, ty: ty.expect("a built-in takes and gives numbers") });
        self.builtins += 1;
        self.work += size_of::<Step>();
        Ok(())
    }

    fn task_builtin(&mut self, scope: &mut Scope<'a>, canon: &Canon) -> Result<Task, String> {
        let switch = |yields, to, is_cancellable| Task::ThreadSwitch(Switch { yields, to, is_cancellable });
        Ok(match *canon {
            Canon::TaskReturn { result, .. } => Task::TaskReturn(Ty::tuple(result.map(|ty| match ty {
                wasmparser::ComponentValType::Primitive(it) => {
                    self.converter(scope).value(ComponentValType::Primitive(it))
                }
                wasmparser::ComponentValType::Type(index) => self.ty(scope, index),
            }))),
            Canon::TaskCancel => Task::TaskCancel,
            Canon::SubtaskCancel { .. } => Task::SubtaskCancel,
            Canon::SubtaskDrop => Task::SubtaskDrop,

            Canon::WaitableSetNew => Task::SetNew,
            Canon::WaitableSetWait { cancellable, .. } => Task::SetWait { is_cancellable: cancellable },
            Canon::WaitableSetPoll { cancellable, .. } => Task::SetPoll { is_cancellable: cancellable },
            Canon::WaitableSetDrop => Task::SetDrop,
            Canon::WaitableJoin => Task::Join,

            Canon::StreamNew { ty } | Canon::FutureNew { ty } => Task::ChannelNew(self.ty(scope, ty)),
            Canon::StreamRead { ty, .. } | Canon::FutureRead { ty, .. } => {
                Task::ChannelCopy(self.ty(scope, ty), End::Readable)
            }
            Canon::StreamWrite { ty, .. } | Canon::FutureWrite { ty, .. } => {
                Task::ChannelCopy(self.ty(scope, ty), End::Writable)
            }
            Canon::StreamCancelRead { ty, .. } | Canon::FutureCancelRead { ty, .. } => {
                Task::ChannelCancel(self.ty(scope, ty), End::Readable)
            }
            Canon::StreamCancelWrite { ty, .. } | Canon::FutureCancelWrite { ty, .. } => {
                Task::ChannelCancel(self.ty(scope, ty), End::Writable)
            }
            Canon::StreamDropReadable { ty } | Canon::FutureDropReadable { ty } => {
                Task::ChannelDrop(self.ty(scope, ty), End::Readable)
            }
            Canon::StreamDropWritable { ty } | Canon::FutureDropWritable { ty } => {
                Task::ChannelDrop(self.ty(scope, ty), End::Writable)
            }

            Canon::ThreadIndex => Task::ThreadIndex,
            Canon::ThreadResumeLater => Task::ThreadResumeLater,
            Canon::ThreadSuspend { cancellable } => switch(false, Successor::Any, cancellable),
            Canon::ThreadYield { cancellable } => switch(true, Successor::Any, cancellable),
            Canon::ThreadSuspendThenResume { cancellable } => switch(false, Successor::Suspended, cancellable),
            Canon::ThreadYieldThenResume { cancellable } => switch(true, Successor::Suspended, cancellable),
            Canon::ThreadSuspendThenPromote { cancellable } => switch(false, Successor::IfReady, cancellable),
            Canon::ThreadYieldThenPromote { cancellable } => switch(true, Successor::IfReady, cancellable),

            _ => return Err(format!("the built-in {canon:?} is not supported")),
        })
    }

    fn resource(&mut self, scope: &mut Scope<'a>, index: u32) -> ResourceIndex {
        let ComponentAnyTypeId::Resource(id) = scope.types.component_any_type_at(index) else {
            unreachable!("it is valid")
        };
        self.converter(scope).resource(id.resource())
    }

    fn ty(&mut self, scope: &mut Scope<'a>, index: u32) -> Ty {
        let id = scope.types.component_defined_type_at(index);
        self.converter(scope).defined(id)
    }
}

/// Some built-ins have an option as an immediate of their own.
fn options(scope: &mut Scope<'_>, canon: &Canon) -> Options {
    let listed = match canon {
        Canon::Lift { options, .. }
        | Canon::Lower { options, .. }
        | Canon::TaskReturn { options, .. }
        | Canon::StreamRead { options, .. }
        | Canon::StreamWrite { options, .. }
        | Canon::FutureRead { options, .. }
        | Canon::FutureWrite { options, .. } => &options[..],
        Canon::WaitableSetWait { memory, .. } | Canon::WaitableSetPoll { memory, .. } => {
            &[CanonicalOption::Memory(*memory)]
        }
        Canon::SubtaskCancel { async_: true }
        | Canon::StreamCancelRead { async_: true, .. }
        | Canon::StreamCancelWrite { async_: true, .. }
        | Canon::FutureCancelRead { async_: true, .. }
        | Canon::FutureCancelWrite { async_: true, .. } => &[CanonicalOption::Async],
        _ => &[],
    };
    let (instance, encoding) = (scope.instance, Encoding::Utf8);
    let mut options =
        Options { instance, encoding, is_async: false, memory: None, realloc: None, post_return: None, callback: None };
    for option in listed {
        match *option {
            CanonicalOption::UTF8 | CanonicalOption::CoreType(_) | CanonicalOption::Gc => {}
            CanonicalOption::UTF16 => options.encoding = Encoding::Utf16,
            CanonicalOption::CompactUTF16 => options.encoding = Encoding::Latin1OrUtf16,
            CanonicalOption::Async => options.is_async = true,
            CanonicalOption::Memory(index) => options.memory = Some(scope.core_item(ExternalKind::Memory, index)),
            CanonicalOption::Realloc(index) => options.realloc = Some(scope.core_item(ExternalKind::Func, index)),
            CanonicalOption::PostReturn(index) => {
                options.post_return = Some(scope.core_item(ExternalKind::Func, index))
            }
            CanonicalOption::Callback(index) => options.callback = Some(scope.core_item(ExternalKind::Func, index)),
        }
    }
    options
}

//! What the runtime does for each [`RuntimeCall`], and at a poll.
#![allow(unsafe_code)]

use mimeo_code::RuntimeCall;
use mimeo_module::{DataIndex, ElemIndex, MemoryIndex, TableIndex, TypeIndex};
use mimeo_runtime::context::VmStoreContext;
use mimeo_runtime::{Cause, Ref, Trap};
use smallvec::SmallVec;

use super::exit::{Exit, Handler, Outcome, leave_guest};

macro_rules! handlers {
    ($($name:ident($($param:ident),*) |$exit:ident| $body:expr;)*) => {
        pub(super) fn handler(call: RuntimeCall) -> Handler {
            match call {
                $(RuntimeCall::$name => {
                    const { assert!(RuntimeCall::$name.param_count() == <[&str]>::len(&[$(stringify!($param)),*])) };
                    unsafe extern "C" fn run(a: u64, b: u64, c: u64, d: u64, e: u64, shared: &VmStoreContext) -> Outcome {
                        let [$($param,)* ..] = [a, b, c, d, e];
                        let work = |$exit: Exit<'_>| Ok(Returned::bits($body));
                        // SAFETY: Only a stub calls a handler.
                        unsafe { leave_guest(shared, work) }
                    }
                    run
                })*
            }
        }
    };
}

handlers! {
    MemorySize(memory) |exit| {
        exit.store.memories[exit.store.instances[exit.instance].memories[MemoryIndex(memory as u32)]].size()
    };
    MemoryGrow(delta, memory) |exit| {
        let id = exit.store.instances[exit.instance].memories[MemoryIndex(memory as u32)];
        exit.store.grow_memory(id, delta)?
    };
    MemoryFill(to, byte, len, memory) |exit| {
        exit.store.memory_fill(exit.instance, MemoryIndex(memory as u32), to, byte as u8, len)?
    };
    MemoryCopy(to, from, len, target, source) |exit| {
        exit.store.memory_copy(exit.instance, (MemoryIndex(target as u32), to), (MemoryIndex(source as u32), from), len)?
    };
    MemoryInit(to, from, len, segment, memory) |exit| {
        let source = (DataIndex(segment as u32), from as u32);
        exit.store.memory_init(exit.instance, (MemoryIndex(memory as u32), to), source, len as u32)?
    };
    DataDrop(segment) |exit| exit.store.instances[exit.instance].drop_data(DataIndex(segment as u32));

    TableGrow(fill, delta, table) |exit| {
        exit.store.table_grow(exit.instance, TableIndex(table as u32), Ref(fill as u32), delta)?
    };
    TableFill(to, value, len, table) |exit| {
        exit.store.table_fill(exit.instance, TableIndex(table as u32), to, Ref(value as u32), len)?
    };
    TableCopy(to, from, len, target, source) |exit| {
        exit.store.table_copy(exit.instance, (TableIndex(target as u32), to), (TableIndex(source as u32), from), len)?
    };
    TableInit(to, from, len, segment, table) |exit| {
        let source = (ElemIndex(segment as u32), from as u32);
        exit.store.table_init(exit.instance, (TableIndex(table as u32), to), source, len as u32)?
    };
    ElemDrop(segment) |exit| exit.store.instances[exit.instance].drop_elements(ElemIndex(segment as u32));

    Allocate(size) |exit| exit.store.allocate(size)?;
    ArrayNew(len, ty) |exit| {
        exit.store.array_new(&exit.module.types[TypeIndex(ty as u32)], len as u32, exit.overflow(0))?
    };
    ArrayNewData(from, len, ty, segment) |exit| {
        let source = (DataIndex(segment as u32), from as u32);
        exit.store.array_new_data(exit.instance, &exit.module.types[TypeIndex(ty as u32)], source, len as u32)?
    };
    ArrayNewElem(from, len, ty, segment) |exit| {
        let source = (ElemIndex(segment as u32), from as u32);
        exit.store.array_new_elem(exit.instance, &exit.module.types[TypeIndex(ty as u32)], source, len as u32)?
    };
    ArrayFill(array, to, len) |exit| {
        exit.store.array_fill((Ref(array as u32), to as u32), exit.overflow(0), len as u32)?
    };
    ArrayCopy(target, to, source, from, len) |exit| {
        exit.store.array_copy((Ref(target as u32), to as u32), (Ref(source as u32), from as u32), len as u32)?
    };
    ArrayInitData(array, to, from, len, segment) |exit| {
        let source = (DataIndex(segment as u32), from as u32);
        exit.store.array_init_data(exit.instance, (Ref(array as u32), to as u32), source, len as u32)?
    };
    ArrayInitElem(array, to, from, len, segment) |exit| {
        let source = (ElemIndex(segment as u32), from as u32);
        exit.store.array_init_elem(exit.instance, (Ref(array as u32), to as u32), source, len as u32)?
    };
    IsInstanceOf(reference, ty) |exit| {
        let reference = Ref(reference as u32);
        u32::from(!reference.is_null() && exit.store.is_instance_of(reference, &exit.module.types[TypeIndex(ty as u32)]))
    };

    Throw(exception) |_exit| {
        let exception = Ref(exception as u32);
        Err::<(), Cause>(if exception.is_null() { Trap::NullException.into() } else { Cause::Exception(exception) })?
    };

    ContNew(function, params) |exit| exit.store.cont_new(Ref(function as u32), params as u32)?;
    ContBind(signature, count) |exit| {
        let mut values: SmallVec<[_; 6]> = (0..=count as u32).map(|cell| exit.overflow(cell)).collect();
        let types = &exit.module.types[TypeIndex(signature as u32)].signature().params[..count as usize];
        exit.store.cont_bind(&mut values, types)?
    };

    AtomicWait32(address, expected, timeout, memory, offset) |exit| {
        let place = (MemoryIndex(memory as u32), address, offset);
        exit.store.atomic_wait(exit.instance, place, ((expected as u32).into(), 4), timeout.cast_signed())?
    };
    AtomicWait64(address, expected, timeout, memory, offset) |exit| {
        let place = (MemoryIndex(memory as u32), address, offset);
        exit.store.atomic_wait(exit.instance, place, (expected, 8), timeout.cast_signed())?
    };
    AtomicNotify(address, count, memory, offset) |exit| {
        exit.store.atomic_notify(exit.instance, (MemoryIndex(memory as u32), address, offset), count as u32)?
    };

    SaveFrame() |exit| super::suspension::save_frame(exit)?;
    RestoreFrame() |exit| super::suspension::restore_frame(exit);
}

/// # Safety
/// Only [`Stub::Poll`](mimeo_code::Stub::Poll) may call this.
pub(super) unsafe extern "C" fn poll(shared: &VmStoreContext) -> Outcome {
    // SAFETY: The caller's promise.
    unsafe { leave_guest(shared, |exit| Ok(exit.store.poll().map(|()| 0)?)) }
}

/// A result as generated code receives it.
trait Returned {
    fn bits(self) -> u64;
}

impl Returned for () {
    fn bits(self) -> u64 {
        0
    }
}

impl Returned for u32 {
    fn bits(self) -> u64 {
        self.into()
    }
}

impl Returned for u64 {
    fn bits(self) -> u64 {
        self
    }
}

impl Returned for Ref {
    fn bits(self) -> u64 {
        self.0.into()
    }
}

impl Returned for Option<u64> {
    fn bits(self) -> u64 {
        self.unwrap_or(u64::MAX)
    }
}

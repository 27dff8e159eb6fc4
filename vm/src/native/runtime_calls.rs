//! The operations that generated code leaves to the runtime.

use super::exit::{Exit, Handler, Outcome, leave_guest};
use crate::module::{DataIndex, ElemIndex, MemoryIndex, TableIndex, TypeIndex};
use crate::runtime::context::StoreContext;
use crate::runtime::{Cause, Ref, Trap};

macro_rules! runtime_calls {
    ($($(#[$doc:meta])* $name:ident($($param:ident),*) $([$bulk:ident])? |$exit:ident| $body:expr;)*) => {
        /// An operation that is called through [`Stub::Runtime`](super::Stub::Runtime), like a guest function.
        ///
        /// The arguments are the instruction's operands and then its immediates, each zero-extended to an `i64`, and
        /// the result is an `i64`. The call unwinds if it fails, so it needs a call site and nothing is tested after it.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
        pub enum RuntimeCall {
            $($(#[$doc])* $name,)*
        }

        impl RuntimeCall {
            pub const ALL: &[Self] = &[$(Self::$name),*];

            pub fn param_count(self) -> usize {
                match self {
                    $(Self::$name => [$(stringify!($param)),*].len(),)*
                }
            }

            /// Whether it is a bulk operation. Fuel is stored before such a call and reloaded after it; the call tests it.
            pub fn charges_fuel(self) -> bool {
                match self {
                    $(Self::$name => stringify!($($bulk)?) == "bulk",)*
                }
            }

            pub(super) fn handler(self) -> Handler {
                match self {
                    $(Self::$name => {
                        extern "C" fn handler(a: u64, b: u64, c: u64, d: u64, e: u64, shared: &StoreContext) -> Outcome {
                            let [$($param,)* ..] = [a, b, c, d, e];
                            leave_guest(shared, |$exit: Exit<'_>| Ok(Returned::bits($body)))
                        }
                        handler
                    })*
                }
            }
        }
    };
}

runtime_calls! {
    /// Gives the old size in pages, or -1.
    MemoryGrow(delta, memory) |exit| {
        let id = exit.store.instances[exit.instance].memories[MemoryIndex(memory as u32)];
        exit.store.grow_memory(id, delta)?
    };
    MemoryFill(to, byte, len, memory) [bulk] |exit| {
        exit.store.memory_fill(exit.instance, MemoryIndex(memory as u32), to, byte as u8, len)?
    };
    MemoryCopy(to, from, len, target, source) [bulk] |exit| {
        exit.store.memory_copy(exit.instance, (MemoryIndex(target as u32), to), (MemoryIndex(source as u32), from), len)?
    };
    MemoryInit(to, from, len, segment, memory) [bulk] |exit| {
        let source = (DataIndex(segment as u32), from as u32);
        exit.store.memory_init(exit.instance, (MemoryIndex(memory as u32), to), source, len as u32)?
    };
    DataDrop(segment) |exit| exit.store.instances[exit.instance].drop_data(DataIndex(segment as u32));

    /// Gives the old size, or -1.
    TableGrow(fill, delta, table) [bulk] |exit| {
        exit.store.table_grow(exit.instance, TableIndex(table as u32), Ref(fill as u32), delta)?
    };
    TableFill(to, value, len, table) [bulk] |exit| {
        exit.store.table_fill(exit.instance, TableIndex(table as u32), to, Ref(value as u32), len)?
    };
    TableCopy(to, from, len, target, source) [bulk] |exit| {
        exit.store.table_copy(exit.instance, (TableIndex(target as u32), to), (TableIndex(source as u32), from), len)?
    };
    TableInit(to, from, len, segment, table) [bulk] |exit| {
        let source = (ElemIndex(segment as u32), from as u32);
        exit.store.table_init(exit.instance, (TableIndex(table as u32), to), source, len as u32)?
    };
    ElemDrop(segment) |exit| exit.store.instances[exit.instance].drop_elements(ElemIndex(segment as u32));

    /// The slow path of inline allocation: gives `size` bytes with nothing written, not even a header.
    Allocate(size) |exit| exit.store.allocate(size)?;
    /// The value of the elements is in the first overflow cell.
    ArrayNew(len, ty) [bulk] |exit| {
        exit.store.array_new(&exit.module.types[TypeIndex(ty as u32)], len as u32, exit.overflow(0))?
    };
    ArrayNewData(from, len, ty, segment) [bulk] |exit| {
        let source = (DataIndex(segment as u32), from as u32);
        exit.store.array_new_data(exit.instance, &exit.module.types[TypeIndex(ty as u32)], source, len as u32)?
    };
    ArrayNewElem(from, len, ty, segment) [bulk] |exit| {
        let source = (ElemIndex(segment as u32), from as u32);
        exit.store.array_new_elem(exit.instance, &exit.module.types[TypeIndex(ty as u32)], source, len as u32)?
    };
    /// The value is in the first overflow cell.
    ArrayFill(array, to, len) [bulk] |exit| {
        exit.store.array_fill((Ref(array as u32), to as u32), exit.overflow(0), len as u32)?
    };
    ArrayCopy(target, to, source, from, len) [bulk] |exit| {
        exit.store.array_copy((Ref(target as u32), to as u32), (Ref(source as u32), from as u32), len as u32)?
    };
    ArrayInitData(array, to, from, len, segment) [bulk] |exit| {
        let source = (DataIndex(segment as u32), from as u32);
        exit.store.array_init_data(exit.instance, (Ref(array as u32), to as u32), source, len as u32)?
    };
    ArrayInitElem(array, to, from, len, segment) [bulk] |exit| {
        let source = (ElemIndex(segment as u32), from as u32);
        exit.store.array_init_elem(exit.instance, (Ref(array as u32), to as u32), source, len as u32)?
    };
    /// Gives 1 if a reference is of a defined type, and 0 if it is not or is null. For function and deep types.
    IsInstanceOf(reference, ty) |exit| {
        let reference = Ref(reference as u32);
        u32::from(!reference.is_null() && exit.store.is_instance_of(reference, &exit.module.types[TypeIndex(ty as u32)]))
    };

    /// Throws an exception object, and never returns. Fuel is stored before it and reloaded by the handler.
    Throw(exception) |_exit| {
        let exception = Ref(exception as u32);
        Err::<(), Cause>(if exception.is_null() { Trap::NullException.into() } else { Cause::Exception(exception) })?
    };

    AtomicWait32(address, expected, timeout, memory, offset) |exit| {
        let place = (MemoryIndex(memory as u32), address, offset);
        exit.store.atomic_wait(exit.instance, place, &(expected as u32).to_le_bytes(), timeout.cast_signed())?
    };
    AtomicWait64(address, expected, timeout, memory, offset) |exit| {
        let place = (MemoryIndex(memory as u32), address, offset);
        exit.store.atomic_wait(exit.instance, place, &expected.to_le_bytes(), timeout.cast_signed())?
    };
    AtomicNotify(address, _count, memory, offset) |exit| {
        exit.store.atomic_notify(exit.instance, (MemoryIndex(memory as u32), address, offset))?
    };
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

//! The instructions that are calls into the runtime.

use std::sync::atomic::{Ordering, fence};

use mimeo_module::object_layout::Field;
use mimeo_module::*;
use mimeo_runtime::{Cause, InstanceId, RawVal, Ref, Store, Trap};

use super::instr::Instr;
use super::slots::{Slot, Slots};
use super::stack::{Frame, Stack};

/// The most words of operands that an operation reads before it runs: those of `array.copy` and `array.fill`.
const MOST_WORDS: usize = 5;

/// How a packed field becomes an `i32`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Extension {
    Zero,
    Sign,
}

/// An instruction with its immediates. Its operands lie side by side, and its result takes their place.
#[derive(Clone, Copy, Debug)]
pub enum Operation {
    VectorGlobalGet(GlobalIndex),
    VectorGlobalSet(GlobalIndex),
    MemorySize(MemoryIndex),
    MemoryGrow(MemoryIndex),
    MemoryFill(MemoryIndex),
    MemoryCopy { target: MemoryIndex, source: MemoryIndex },
    MemoryInit(MemoryIndex, DataIndex),
    DataDrop(DataIndex),
    AtomicWait { memory: MemoryIndex, offset: u64, width: u8 },
    AtomicNotify { memory: MemoryIndex, offset: u64 },
    AtomicFence,
    TableGet(TableIndex),
    TableSet(TableIndex),
    TableSize(TableIndex),
    TableGrow(TableIndex),
    TableFill(TableIndex),
    TableCopy { target: TableIndex, source: TableIndex },
    TableInit(TableIndex, ElemIndex),
    ElemDrop(ElemIndex),
    RefFunc(FuncIndex),
    RefTest(RefType),
    RefI31,
    I31Get(Extension),
    NewException(TagIndex),
    ContNew { params: u32 },
    ContBind { from: TypeIndex, to: TypeIndex },
    StructNew(TypeIndex),
    StructNewDefault(TypeIndex),
    StructGet(Field, Extension),
    StructSet(Field),
    ArrayNew(TypeIndex),
    ArrayNewDefault(TypeIndex),
    ArrayNewFixed(TypeIndex, u32),
    ArrayNewData(TypeIndex, DataIndex),
    ArrayNewElem(TypeIndex, ElemIndex),
    ArrayGet(StorageType, Extension),
    ArraySet(StorageType),
    ArrayLen,
    ArrayFill(StorageType),
    ArrayCopy,
    ArrayInitData(DataIndex),
    ArrayInitElem(ElemIndex),
}

impl Operation {
    /// Whether it is a bulk operation, which tests the stored fuel and charges for its size.
    pub fn charges_fuel(self) -> bool {
        use Operation::*;
        matches!(self, MemoryFill(_) | MemoryCopy { .. } | MemoryInit(..))
            || matches!(self, TableGrow(_) | TableFill(_) | TableCopy { .. } | TableInit(..))
            || matches!(self, ArrayNew(_) | ArrayNewDefault(_) | ArrayNewData(..) | ArrayNewElem(..))
            || matches!(self, ArrayFill(_) | ArrayCopy | ArrayInitData(_) | ArrayInitElem(_))
    }

    /// Whether it allocates, so that objects may move.
    pub fn collects(self) -> bool {
        use Operation::*;
        matches!(self, NewException(_) | ContNew { .. } | ContBind { .. } | StructNew(_) | StructNewDefault(_))
            || matches!(
                self,
                ArrayNew(_) | ArrayNewDefault(_) | ArrayNewFixed(..) | ArrayNewData(..) | ArrayNewElem(..)
            )
    }
}

/// Runs an [`Action::Operation`](super::instr::Action::Operation) of the top frame.
pub fn run(store: &mut Store, frame: Frame, instr: &Instr) -> Result<(), Cause> {
    let Stack { calls, code, .. } = Stack::of(&mut store.frames);
    let (operation, start) = (frame.function(code).operations[instr.b as usize], frame.base + instr.a as usize);
    let words = std::array::from_fn(|index| calls.words.get(start + index).copied().unwrap_or(0));
    let mut operands = Operands { store, instance: frame.instance, start, words };
    if let Some((ty, value)) = operands.apply(operation)? {
        operands.slots().put(&mut Slot(0), ty, value);
    }
    Ok(())
}

struct Operands<'a> {
    store: &'a mut Store,
    instance: InstanceId,
    /// Where they begin among the stack's words.
    start: usize,
    /// A copy of the first words, in which a reference goes stale at an allocation.
    words: [u64; MOST_WORDS],
}

/// A result, with a type of its width.
type Pushed = Option<(ValType, RawVal)>;

impl Operands<'_> {
    #[expect(clippy::unit_arg, reason = "`nothing` gives an arm without a result the shape of the others")]
    fn apply(&mut self, operation: Operation) -> Result<Pushed, Cause> {
        let (store, id) = (&mut *self.store, self.instance);
        let instance = &store.instances[id];
        let [a, b, c, d, e] = self.words;
        let reference = |word: u64| Ref(word as u32);
        // A value of one word leaves the high half unspecified.
        let value = |low, high| RawVal { low, high };
        Ok(match operation {
            Operation::VectorGlobalGet(global) => {
                Some((ValType::V128, store.globals[instance.globals[global]].cell.get()))
            }
            Operation::VectorGlobalSet(global) => {
                nothing(store.globals[instance.globals[global]].cell.set(value(a, b)))
            }

            Operation::MemorySize(memory) => word(store.memories[instance.memories[memory]].size()),
            Operation::MemoryGrow(memory) => {
                let is_64 = instance.module.memories[memory].is_64;
                old_size(store.grow_memory(instance.memories[memory], a)?, is_64)
            }
            Operation::MemoryFill(memory) => nothing(store.memory_fill(id, memory, a, b as u8, c)?),
            Operation::MemoryCopy { target, source } => nothing(store.memory_copy(id, (target, a), (source, b), c)?),
            Operation::MemoryInit(memory, segment) => {
                nothing(store.memory_init(id, (memory, a), (segment, b as u32), c as u32)?)
            }
            Operation::DataDrop(segment) => nothing(store.instances[id].drop_data(segment)),
            Operation::AtomicWait { memory, offset, width } => {
                word(store.atomic_wait(id, (memory, a, offset), (b, width), c.cast_signed())?)
            }
            Operation::AtomicNotify { memory, offset } => {
                word(store.atomic_notify(id, (memory, a, offset), b as u32)?)
            }
            Operation::AtomicFence => nothing(fence(Ordering::SeqCst)),

            Operation::TableGet(table) => word(store.tables[instance.tables[table]].range_mut(a, 1)?[0]),
            Operation::TableSet(table) => {
                nothing(store.tables[instance.tables[table]].range_mut(a, 1)?.fill(reference(b)))
            }
            Operation::TableSize(table) => word(store.tables[instance.tables[table]].elements().len() as u64),
            Operation::TableGrow(table) => {
                let is_64 = instance.module.tables[table].ty.is_64;
                old_size(store.table_grow(id, table, reference(a), b)?, is_64)
            }
            Operation::TableFill(table) => nothing(store.table_fill(id, table, a, reference(b), c)?),
            Operation::TableCopy { target, source } => nothing(store.table_copy(id, (target, a), (source, b), c)?),
            Operation::TableInit(table, segment) => {
                nothing(store.table_init(id, (table, a), (segment, b as u32), c as u32)?)
            }
            Operation::ElemDrop(segment) => nothing(store.instances[id].drop_elements(segment)),

            Operation::RefFunc(func) => word(instance.func_ref(func)),
            Operation::RefTest(ty) => word(u32::from(store.ref_matches(reference(a), ty))),
            Operation::RefI31 => word(Ref::i31(a as u32)),
            Operation::I31Get(extension) => match (non_null(a, Trap::NullI31)?.0, extension) {
                (bits, Extension::Zero) => word(bits >> 1),
                (bits, Extension::Sign) => word((bits.cast_signed() >> 1).cast_unsigned()),
            },

            Operation::NewException(tag) => {
                let (tag, ty) = (instance.tags[tag], instance.module.tag_type(tag).clone());
                let exception = store.new_exception(tag)?;
                self.fill_fields(exception, &ty)
            }
            Operation::ContNew { params } => word(store.cont_new(reference(a), params)?),
            Operation::ContBind { from, to } => {
                let module = instance.module.clone();
                let (types, slots, mut next) = (module.bound_types(from, to), self.slots(), Slot(0));
                let mut values: Vec<_> =
                    types.iter().chain([&switching::CONTREF]).map(|&ty| slots.take(&mut next, ty)).collect();
                word(self.store.cont_bind(&mut values, types)?)
            }
            Operation::StructNew(ty) => {
                let ty = instance.module.types[ty].clone();
                let object = store.new_object(&ty)?;
                self.fill_fields(object, &ty)
            }
            Operation::StructNewDefault(ty) => {
                let ty = instance.module.types[ty].clone();
                let object = store.new_object(&ty)?;
                ty.layout()
                    .fields
                    .iter()
                    .for_each(|field| store.heap.set(object, field.offset, field.storage, RawVal::ZERO));
                word(object)
            }
            Operation::StructGet(Field { offset, storage, .. }, extension) => {
                unpack(store.heap.get(non_null(a, Trap::NullStruct)?, offset, storage), storage, extension)
            }
            Operation::StructSet(Field { offset, storage, .. }) => {
                nothing(store.heap.set(non_null(a, Trap::NullStruct)?, offset, storage, value(b, c)))
            }

            Operation::ArrayNew(ty) => {
                let ty = instance.module.types[ty].clone();
                let len = if ty.element().storage.unpacked() == ValType::V128 { c } else { b };
                word(store.array_new(&ty, len as u32, value(a, b))?)
            }
            Operation::ArrayNewDefault(ty) => {
                word(store.array_new(&instance.module.types[ty].clone(), a as u32, RawVal::ZERO)?)
            }
            Operation::ArrayNewFixed(ty, len) => {
                let ty = instance.module.types[ty].clone();
                let array = store.new_array(&ty, len)?;
                self.fill_elements(array, ty.element().storage, len)?
            }
            Operation::ArrayNewData(ty, segment) => {
                word(store.array_new_data(id, &instance.module.types[ty].clone(), (segment, a as u32), b as u32)?)
            }
            Operation::ArrayNewElem(ty, segment) => {
                word(store.array_new_elem(id, &instance.module.types[ty].clone(), (segment, a as u32), b as u32)?)
            }
            Operation::ArrayGet(storage, extension) => {
                unpack(store.heap.array_get(reference(a), storage, b as u32)?, storage, extension)
            }
            Operation::ArraySet(storage) => {
                nothing(store.heap.array_set(reference(a), storage, b as u32, value(c, d))?)
            }
            Operation::ArrayLen => word(store.heap.array_len(reference(a))?),
            Operation::ArrayFill(storage) => {
                let len = if storage.unpacked() == ValType::V128 { e } else { d };
                nothing(store.array_fill((reference(a), b as u32), value(c, d), len as u32)?)
            }
            Operation::ArrayCopy => {
                nothing(store.array_copy((reference(a), b as u32), (reference(c), d as u32), e as u32)?)
            }
            Operation::ArrayInitData(segment) => {
                nothing(store.array_init_data(id, (reference(a), b as u32), (segment, c as u32), d as u32)?)
            }
            Operation::ArrayInitElem(segment) => {
                nothing(store.array_init_elem(id, (reference(a), b as u32), (segment, c as u32), d as u32)?)
            }
        })
    }

    fn slots(&mut self) -> Slots<'_> {
        Stack::of(&mut self.store.frames).calls.slots(self.start)
    }

    /// Writes the operands to a new object. They are read from the frame, where the collector has kept them right.
    fn fill_fields(&mut self, object: Ref, ty: &DefinedType) -> Pushed {
        let (slots, mut next) = (Stack::of(&mut self.store.frames).calls.slots(self.start), Slot(0));
        for field in &ty.layout().fields {
            self.store.heap.set(object, field.offset, field.storage, slots.take(&mut next, field.storage.unpacked()));
        }
        word(object)
    }

    /// As [`Self::fill_fields`], for an array.
    fn fill_elements(&mut self, array: Ref, storage: StorageType, len: u32) -> Result<Pushed, Trap> {
        let (slots, mut next) = (Stack::of(&mut self.store.frames).calls.slots(self.start), Slot(0));
        for index in 0..len {
            self.store.heap.array_set(array, storage, index, slots.take(&mut next, storage.unpacked()))?;
        }
        Ok(word(array))
    }
}

fn nothing((): ()) -> Pushed {
    None
}

/// A result that is already zero-extended to a word.
fn word(value: impl Into<RawVal>) -> Pushed {
    Some((ValType::I64, value.into()))
}

/// The result of growing a memory or a table.
fn old_size(size: Option<u64>, is_64: bool) -> Pushed {
    Some((if is_64 { ValType::I64 } else { ValType::I32 }, size.unwrap_or(u64::MAX).into()))
}

fn unpack(value: RawVal, storage: StorageType, extension: Extension) -> Pushed {
    let value = match (storage, extension) {
        (StorageType::I8, Extension::Sign) => i32::from(value.u32() as i8).cast_unsigned().into(),
        (StorageType::I16, Extension::Sign) => i32::from(value.u32() as i16).cast_unsigned().into(),
        _ => value,
    };
    Some((storage.unpacked(), value))
}

fn non_null(word: u64, trap: Trap) -> Result<Ref, Trap> {
    if word == 0 { Err(trap) } else { Ok(Ref(word as u32)) }
}

//! Describes a store in which no guest is running.

use std::collections::HashMap;

use anyhow::{Context, Result, bail, ensure};
use cranelift_entity::EntitySet;
use mimeo_module::object_layout::{ARRAY_ELEMENTS_OFFSET, ObjectKind};
use mimeo_module::{FuncIndex, HeapType, RefType, StorageType, TagIndex, TypeId, TypeIndex, ValType};

use super::*;
use crate::suspension::{FrameState, HostCall, SuspendedCall};
use crate::{Function, GlobalId, Instance, Memory, MemoryId, RawVal, Ref, Store, TableId, TagId, sparse};

impl Store {
    pub fn capture(&mut self, save_object: &mut SaveObject<'_>) -> Result<Contents> {
        self.check_is_idle()?;
        self.heap.finish_collection();
        let mut capture = Capture::new(self);
        let instance = |(id, instance): (InstanceId, _)| {
            capture.instance(instance).with_context(|| format!("in instance {}", id.0))
        };
        let instances = self.instances.iter().map(instance).collect::<Result<_>>()?;
        let call = self.suspension.call.as_ref().map(|call| capture.call(call)).transpose();
        let call = call.context("in the suspended call")?;
        let heap = capture.heap(save_object)?;
        Ok(Contents::new(State { instances, heap, call }, capture.data.into()))
    }

    pub(super) fn check_is_idle(&self) -> Result<()> {
        ensure!(!self.frames.is_running(&self.context.execution()), "a guest is running in the store");
        Ok(())
    }
}

struct Capture<'a> {
    store: &'a Store,
    data: Vec<u8>,
    memories: EntitySet<MemoryId>,
    tables: EntitySet<TableId>,
    globals: EntitySet<GlobalId>,
    imported_functions: HashMap<Ref, (InstanceId, FuncIndex)>,
    /// The objects that have been found, and the position of each.
    objects: Vec<Ref>,
    positions: HashMap<Ref, u32>,
}

impl<'a> Capture<'a> {
    fn new(store: &'a Store) -> Self {
        let imported_functions = store.instances.iter().rev().flat_map(|(id, instance)| {
            instance.imported_functions.iter().map(move |(index, &function)| (function, (id, index)))
        });
        let (data, memories, tables, globals, objects, positions) = Default::default();
        let imported_functions = imported_functions.collect();
        Self { store, data, memories, tables, globals, imported_functions, objects, positions }
    }

    fn instance(&mut self, instance: &Instance) -> Result<InstanceState> {
        let (store, module) = (self.store, &instance.module);
        ensure!(instance.is_complete(), "its instantiation has failed");
        let mut state = InstanceState {
            memories: Vec::new(),
            tables: Vec::new(),
            globals: Vec::new(),
            elements: Vec::new(),
            dropped_data: module.data.keys().filter(|&index| instance.dropped_data.contains(index)).collect(),
        };
        for (index, &id) in &instance.memories {
            let saved = self.memories.insert(id).then(|| self.memory(&store.memories[id])).transpose();
            state.memories.push(saved.with_context(|| format!("in memory {}", index.0))?);
        }
        for (index, &id) in &instance.tables {
            let (table, is_wanted) = (&store.tables[id], self.tables.insert(id) && !is_constant(module, index));
            let saved = is_wanted.then(|| self.references(table.elements(), table.ty.element)).transpose();
            state.tables.push(saved.with_context(|| format!("in table {}", index.0))?);
        }
        for (index, &id) in &instance.globals {
            let global = &store.globals[id];
            let saved = self.globals.insert(id).then(|| self.value(global.cell.get(), global.ty.content)).transpose();
            state.globals.push(saved.with_context(|| format!("in global {}", index.0))?);
        }
        for (index, items) in &instance.elements {
            let saved = self.references(items, module.elements[index].ty);
            state.elements.push(saved.with_context(|| format!("in element segment {}", index.0))?);
        }
        Ok(state)
    }

    fn memory(&mut self, memory: &Memory) -> Result<MemoryState> {
        ensure!(memory.shared().is_none(), "a memory that is shared between threads cannot be saved");
        let mut pieces = Vec::<(u64, Extent)>::new();
        for (address, bytes) in sparse::pieces(memory.private_bytes()) {
            let (address, len) = (address as u64, bytes.len() as u64);
            match pieces.last_mut() {
                Some((start, last)) if *start + last.len == address => last.len += len,
                _ => pieces.push((address, Extent { start: self.data.len() as u64, len })),
            }
            self.append(bytes)?;
        }
        Ok(MemoryState { pages: memory.size(), pieces })
    }

    fn append(&mut self, bytes: &[u8]) -> Result<()> {
        self.data.try_reserve(bytes.len()).context("there is no memory for a copy")?;
        self.data.extend_from_slice(bytes);
        Ok(())
    }

    fn call(&mut self, SuspendedCall { frames, host_call }: &SuspendedCall) -> Result<CallState> {
        let frames = frames.iter().map(|frame| self.frame(frame)).collect::<Result<_>>()?;
        Ok(CallState { frames, host_call: host_call.as_ref().map(|call| self.host_call(call)).transpose()? })
    }

    fn frame(&mut self, &FrameState { instance, ref shape, ref values }: &FrameState) -> Result<Frame> {
        let mut locals = self.values(values, shape.types())?;
        let operands = locals.split_off(shape.locals.len());
        let locals = shape.locals.iter().map(|&(index, _)| index).zip(locals).collect();
        Ok(Frame { instance, offset: shape.offset, locals, operands })
    }

    fn host_call(&mut self, call: &HostCall) -> Result<HostCallState> {
        let arguments = self.values(&call.arguments, call.ty.signature().params.iter().copied())?;
        Ok(HostCallState { callee: self.function(call.callee)?, caller: call.caller, arguments })
    }

    fn values(&mut self, values: &[RawVal], types: impl Iterator<Item = ValType>) -> Result<Vec<Value>> {
        values.iter().zip(types).map(|(&value, ty)| self.value(value, ty)).collect()
    }

    fn value(&mut self, value: RawVal, ty: ValType) -> Result<Value> {
        Ok(match ty {
            ValType::I32 => Value::I32(value.u32()),
            ValType::I64 => Value::I64(value.u64()),
            ValType::F32 => Value::F32(value.u32()),
            ValType::F64 => Value::F64(value.u64()),
            ValType::V128 => Value::V128(value.u128().to_le_bytes()),
            ValType::Ref(ty) => Value::Ref(self.reference(value.reference(), ty)?),
        })
    }

    fn references(&mut self, references: &[Ref], ty: RefType) -> Result<Vec<Reference>> {
        references.iter().map(|&reference| self.reference(reference, ty)).collect()
    }

    fn reference(&mut self, reference: Ref, ty: RefType) -> Result<Reference> {
        Ok(match ty.heap.top() {
            _ if reference.is_null() => Reference::Null,
            HeapType::Func => self.function(reference)?,
            HeapType::Cont => bail!("a continuation cannot be saved"),
            _ if reference.is_i31() => Reference::I31(reference.0 >> 1),
            _ => Reference::Object(*self.positions.entry(reference).or_insert_with(|| {
                self.objects.push(reference);
                self.objects.len() as u32 - 1
            })),
        })
    }

    fn function(&self, reference: Ref) -> Result<Reference> {
        let (instance, index) = match self.store.function(reference) {
            Function::Guest { instance, func } => (instance, self.store.instances[instance].module.func_index(func)),
            Function::Host(_) => *(self.imported_functions.get(&reference))
                .context("a host function that no instance imports cannot be saved")?,
        };
        Ok(Reference::Func(instance, index))
    }

    /// Describes the objects that have been found, and all that those lead to.
    fn heap(&mut self, save_object: &mut SaveObject<'_>) -> Result<HeapState> {
        let (heap, start) = (&self.store.heap, self.data.len() as u64);
        let names = if self.objects.is_empty() { Names::default() } else { Names::of(self.store) };
        let (mut objects, mut references) = (Vec::new(), Vec::new());
        while let Some(&object) = self.objects.get(objects.len()) {
            objects.push(names.describe(self.store, object, save_object)?);
            if let Some(bytes) = heap.number_array(object) {
                self.append(heap.bytes(object.0 + ARRAY_ELEMENTS_OFFSET, bytes))?;
                continue;
            }
            for field in heap.fields(object) {
                match field.storage {
                    StorageType::Val(ValType::Ref(ty)) => {
                        references.push(self.reference(Ref(heap.word(object, field.offset)), ty)?);
                    }
                    number => self.append(heap.bytes(object.0 + field.offset, number.size()))?,
                }
            }
        }
        Ok(HeapState { objects, numbers: Extent { start, len: self.data.len() as u64 - start }, references })
    }
}

/// What the first instance that knows a type or a tag calls it.
#[derive(Default)]
struct Names {
    types: HashMap<TypeId, (InstanceId, TypeIndex)>,
    tags: HashMap<TagId, (InstanceId, TagIndex)>,
}

impl Names {
    fn of(store: &Store) -> Self {
        let mut names = Self::default();
        for (id, instance) in store.instances.iter().rev() {
            names.types.extend(instance.module.types.iter().map(|(index, ty)| (ty.id, (id, index))));
            names.tags.extend(instance.tags.iter().map(|(index, &tag)| (tag, (id, index))));
        }
        names
    }

    fn describe(&self, store: &Store, object: Ref, save_object: &mut SaveObject<'_>) -> Result<Object> {
        let (heap, header) = (&store.heap, store.heap.header(object));
        let ty = || self.types.get(&header.type_id()).context("an object of a type that no module has cannot be saved");
        Ok(match header.kind() {
            ObjectKind::Struct => ty().map(|&(instance, ty)| Object::Struct(instance, ty))?,
            ObjectKind::Array => {
                let &(instance, ty) = ty()?;
                Object::Array(instance, ty, heap.array_len(object)?)
            }
            ObjectKind::Exception => {
                let name = self.tags.get(&heap.exception_tag(object));
                let &(instance, tag) = name.context("an exception with a tag that no instance has cannot be saved")?;
                Object::Exception(instance, tag)
            }
            ObjectKind::Extern => {
                Object::Extern(save_object(heap.extern_data(object).expect("it is external"))?.into())
            }
        })
    }
}

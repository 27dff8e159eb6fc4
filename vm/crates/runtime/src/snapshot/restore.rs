//! Gives a store the state in a snapshot, checking all of it against the instances that the store really has.
//!
//! The embedder makes the instances again, in the same order. While [`Store::restoring`] is set, each gets its memories
//! from the snapshot and its tables at their saved sizes. The rest follows once all exist. The store is sound at every
//! step, so a failure leaves an ordinary store with the wrong contents.

use std::sync::{Arc, Mutex, PoisonError};

use anyhow::{Context, Result, bail, ensure};
use bytes::Bytes;
use cranelift_entity::EntitySet;
use mimeo_module::{ElemIndex, GlobalIndex, Limits, MemoryIndex, MemoryType, TableType, ValType};
use mimeo_sys::{HUGE_PAGE, Threads};

use super::constants::Constants;
use super::objects::Objects;
use super::*;
use crate::suspension::{FrameState, HostCall, SuspendedCall};
use crate::{Function, GlobalId, MemoryId, PreparedModule, RawVal, Store, TableId, sparse};

const DIFFERENT: &str = "it is not linked as it was when the snapshot was taken";

impl Contents {
    /// Fails unless it has an instance with this number, whose module has as many of everything.
    pub(crate) fn check_instance(&self, id: InstanceId, module: &Module) -> Result<()> {
        let saved = self.state.instances.get(id.0 as usize).context("the snapshot has no more instances")?;
        let counts = [saved.memories.len(), saved.tables.len(), saved.globals.len(), saved.elements.len()];
        let wanted = [module.memories.len(), module.tables.len(), module.globals.len(), module.elements.len()];
        ensure!(counts == wanted, "the state of instance {} does not fit its module", id.0);
        Ok(())
    }

    /// The type with which to create a table that a checked instance defines.
    pub(crate) fn table_type(&self, id: InstanceId, module: &Module, index: TableIndex) -> Result<TableType> {
        let ty = module.tables[index].ty;
        match (&self.state.instances[id.0 as usize].tables[index.0 as usize], is_constant(module, index)) {
            (None, true) => Ok(ty),
            (Some(elements), false) => Ok(TableType { limits: at_least(ty.limits, elements.len() as u64)?, ..ty }),
            _ => bail!("the state of table {} does not fit its module", index.0),
        }
    }

    /// The parts of a memory that are not zero.
    fn pieces(&self, saved: &MemoryState, ty: MemoryType) -> Result<Vec<(usize, Bytes)>> {
        let (mut free, len) = (0, ty.bytes_in(saved.pages));
        let piece = |&(address, extent): &(u64, Extent)| {
            let end = address.checked_add(extent.len).filter(|&end| free <= address && end <= len);
            free = end.context("the contents of a memory overlap, or lie outside it")?;
            Ok((usize::try_from(address)?, self.slice(extent)?))
        };
        saved.pieces.iter().map(piece).collect()
    }
}

fn at_least(limits: Limits, size: u64) -> Result<Limits> {
    ensure!(size >= limits.minimum, "a memory or a table is smaller than its minimum");
    Ok(Limits { minimum: size, ..limits })
}

/// What has got its state so far.
#[derive(Default)]
struct Restored {
    memories: EntitySet<MemoryId>,
    tables: EntitySet<TableId>,
    globals: EntitySet<GlobalId>,
    constants: Constants,
}

impl Store {
    pub fn begin_restoring(&mut self, contents: &Arc<Contents>) -> Result<()> {
        self.check_is_idle()?;
        ensure!(self.instances.is_empty(), "the store has instances already");
        self.restoring = Some(contents.clone());
        Ok(())
    }

    /// Creates a memory that the next instance defines, which has been checked.
    pub(crate) fn create_saved_memory(
        &mut self,
        contents: &Contents,
        prepared: &PreparedModule,
        index: MemoryIndex,
    ) -> Result<MemoryId> {
        let (instance, position, ty) = (self.instances.len(), index.0 as usize, prepared.module.memories[index]);
        let saved = contents.state.instances[instance].memories[position].as_ref().context(DIFFERENT)?;
        let ty = MemoryType { limits: at_least(ty.limits, saved.pages)?, ..ty };
        let place = &contents.templates[instance][position];
        let template = match place.get() {
            Some(template) => template,
            None => {
                let made = MemoryTemplate::saved(prepared.low_address(), index, contents.pieces(saved, ty)?);
                place.get_or_init(|| Arc::new(made))
            }
        };
        let id = self.create_memory(ty, Some((template, &prepared.module)))?;
        self.memories[id].ty = prepared.module.memories[index];
        if !self.memories[id].has_image() {
            write(self.memories[id].private_bytes_mut(), template.saved_pieces(), self.settings.threads);
        }
        Ok(id)
    }

    /// Gives the instances, which have all been made, the rest of their state.
    pub fn finish_restoring(&mut self, contents: &Contents, load_object: &mut LoadObject<'_>) -> Result<()> {
        let (made, wanted) = (self.instances.len(), contents.state.instances.len());
        ensure!(made == wanted, "the snapshot has {wanted} instances, and the store has {made}");
        ensure!(self.instances.values().all(|it| it.is_complete()), "an instantiation has failed");
        ensure!(self.tasks.is_empty(), "a guest has been called before its state was restored");
        self.heap.finish_collection();
        let objects = self.restore_objects(contents, load_object)?;
        let mut restored = Restored::default();
        for (id, saved) in self.instances.keys().zip(&contents.state.instances) {
            let outcome = self.restore_instance(id, saved, contents, &objects, &mut restored);
            outcome.with_context(|| format!("in instance {}", id.0))?;
        }
        let call = contents.state.call.as_ref().map(|call| self.restore_call(call, &objects)).transpose();
        self.suspension.call = call.context("in the suspended call")?.map(Box::new);
        Ok(())
    }

    fn restore_instance(
        &mut self,
        id: InstanceId,
        saved: &InstanceState,
        contents: &Contents,
        objects: &Objects,
        restored: &mut Restored,
    ) -> Result<()> {
        let module = self.instances[id].module.clone();
        for (index, saved) in module.memories.keys().zip(&saved.memories) {
            let memory = self.instances[id].memories[index];
            ensure!(restored.memories.insert(memory) == saved.is_some(), DIFFERENT);
            if let Some(saved) = saved.as_ref().filter(|_| index.0 < module.imported.memories) {
                self.overwrite_memory(memory, saved, contents).with_context(|| format!("in memory {}", index.0))?;
            }
        }
        for (index, saved) in module.tables.keys().zip(&saved.tables) {
            let table = self.instances[id].tables[index];
            ensure!((restored.tables.insert(table) && !is_constant(&module, index)) == saved.is_some(), DIFFERENT);
            if let Some(saved) = saved {
                self.overwrite_table(table, saved, objects).with_context(|| format!("in table {}", index.0))?;
            }
        }
        for (index, saved) in (0..).map(GlobalIndex).zip(&saved.globals) {
            let global = self.instances[id].globals[index];
            ensure!(restored.globals.insert(global) == saved.is_some(), DIFFERENT);
            if let Some(saved) = *saved {
                let outcome = self.overwrite_global(global, saved, objects, &mut restored.constants);
                outcome.with_context(|| format!("in global {}", index.0))?;
            }
        }
        for (index, saved) in (0..).map(ElemIndex).zip(&saved.elements) {
            let items = saved.iter().map(|&item| objects.reference(self, item, module.elements[index].ty));
            let items = items.collect::<Result<_>>().with_context(|| format!("in element segment {}", index.0))?;
            self.instances[id].elements[index] = items;
        }
        for &index in &saved.dropped_data {
            ensure!(module.data.is_valid(index), "there is no data segment {}", index.0);
            self.instances[id].drop_data(index);
        }
        Ok(())
    }

    /// Fills a memory that the host has made.
    fn overwrite_memory(&mut self, id: MemoryId, saved: &MemoryState, contents: &Contents) -> Result<()> {
        ensure!(self.memories[id].shared().is_none(), "a memory that is shared between threads cannot be restored");
        let missing = saved.pages.checked_sub(self.memories[id].size()).context("it is larger than it was")?;
        self.grow_memory(id, missing)?.with_context(|| format!("it cannot grow to {} pages", saved.pages))?;
        let pieces = contents.pieces(saved, self.memories[id].ty)?;
        sparse::clear(self.memories[id].private_bytes_mut());
        write(self.memories[id].private_bytes_mut(), &pieces, self.settings.threads);
        Ok(())
    }

    fn overwrite_table(&mut self, id: TableId, saved: &[Reference], objects: &Objects) -> Result<()> {
        let ty = self.tables[id].ty.element;
        let elements = saved.iter().map(|&it| objects.reference(self, it, ty)).collect::<Result<Vec<_>>>()?;
        let missing =
            elements.len().checked_sub(self.tables[id].elements().len()).context("it is larger than it was")?;
        let grown = self.grow_table(id, missing as u64, elements.last().copied().unwrap_or_default())?;
        grown.with_context(|| format!("it cannot grow to {} elements", elements.len()))?;
        self.tables[id].elements_mut().copy_from_slice(&elements);
        Ok(())
    }

    fn overwrite_global(&mut self, id: GlobalId, saved: Value, objects: &Objects, known: &mut Constants) -> Result<()> {
        let (ty, made) = (self.globals[id].ty, self.globals[id].cell.get());
        let value = objects.value(self, saved, ty.content)?;
        ensure!(
            ty.mutable || known.agree(&self.heap, ty.content, made, value),
            "it is immutable, and had another value"
        );
        self.globals[id].cell.set(value);
        Ok(())
    }

    fn restore_call(&self, CallState { frames, host_call }: &CallState, objects: &Objects) -> Result<SuspendedCall> {
        ensure!(!frames.is_empty() || host_call.is_some(), "it is empty");
        let mut instances = frames.iter().map(|frame| frame.instance).chain(host_call.iter().map(|call| call.caller));
        ensure!(instances.all(|id| self.instances.is_valid(id)), "it names an instance that does not exist");
        let values = frames.iter().map(|frame| frame.locals.len() + frame.operands.len()).sum();
        let shapes = self.frame_shapes(frames.iter().map(|frame| (frame.instance, frame.offset)), values)?;

        let host_call = host_call.as_ref().map(|call| self.restore_host_call(call, objects)).transpose()?;
        let mut callee = host_call.as_ref().map(|call| &*call.ty.signature().results);
        let mut states = Vec::with_capacity(frames.len());
        for (depth, frame) in frames.iter().enumerate() {
            let (module, shape) = (&self.instances[frame.instance].module, &shapes[&frame.instance][&frame.offset]);
            // After a tail call the callee is not the function that was called, so only its results have to fit.
            let fits = match (callee, shape.awaits.map(|ty| &module.types[ty].signature().results)) {
                (Some(given), Some(wanted)) => {
                    given.len() == wanted.len() && given.iter().zip(wanted).all(|(a, &b)| a.is_subtype_of(b))
                }
                (given, wanted) => given.is_none() && wanted.is_none(),
            };
            ensure!(fits, "frame {depth} is not waiting for the call above it");
            callee = Some(&module.func_signature(module.func_index(shape.func)).results);

            let local = |&(index, ty): &(u32, ValType)| {
                let found = frame.locals.binary_search_by_key(&index, |&(index, _)| index).ok();
                objects.value(self, frame.locals[found.with_context(|| format!("local {index} is missing"))?].1, ty)
            };
            let values = shape.locals.iter().map(local).collect::<Result<Vec<_>>>().and_then(|locals| {
                Ok([locals, self.restore_values(&frame.operands, &shape.operands, objects)?].concat())
            });
            let values = values.with_context(|| format!("in frame {depth}"))?;
            states.push(FrameState { instance: frame.instance, shape: shape.clone(), values });
        }
        Ok(SuspendedCall { frames: states, host_call })
    }

    fn restore_host_call(&self, call: &HostCallState, objects: &Objects) -> Result<HostCall> {
        let any_function = mimeo_module::RefType { nullable: false, heap: mimeo_module::HeapType::Func };
        let callee = objects.reference(self, call.callee, any_function)?;
        let function @ Function::Host(_) = self.function(callee) else { bail!("its callee is no host function") };
        let ty = self.func_type(function).clone();
        let arguments = self.restore_values(&call.arguments, &ty.signature().params, objects)?;
        Ok(HostCall { callee, ty, caller: call.caller, arguments })
    }

    fn restore_values(&self, values: &[Value], types: &[ValType], objects: &Objects) -> Result<Vec<RawVal>> {
        ensure!(values.len() == types.len(), "there are {} values, and {} are needed", values.len(), types.len());
        values.iter().zip(types).map(|(&value, &ty)| objects.value(self, value, ty)).collect()
    }
}

/// Copies pieces that are in order. Clearing and filling new pages is all processor time, so threads share it.
fn write(memory: &mut [u8], pieces: &[(usize, Bytes)], threads: Threads) {
    const MOST_THREADS: usize = 4;
    let wanted = (pieces.iter().map(|(_, bytes)| bytes.len()).sum::<usize>() / (2 * HUGE_PAGE)).min(MOST_THREADS);
    if wanted < 2 {
        return write_block(memory, 0, pieces);
    }
    let blocks = Mutex::new(memory.chunks_mut(HUGE_PAGE).zip((0..).step_by(HUGE_PAGE)));
    let next = || blocks.lock().unwrap_or_else(PoisonError::into_inner).next();
    let work = || std::iter::from_fn(next).for_each(|(block, start)| write_block(block, start, pieces));
    threads.run(wanted, "mimeo-restore", work);
}

/// Copies what the pieces have of the part of a memory that begins at `start`.
fn write_block(block: &mut [u8], start: usize, pieces: &[(usize, Bytes)]) {
    let (end, first) = (start + block.len(), pieces.partition_point(|(address, bytes)| address + bytes.len() <= start));
    for &(address, ref bytes) in pieces[first..].iter().take_while(|&&(address, _)| address < end) {
        let (from, to) = (address.max(start), end.min(address + bytes.len()));
        block[from - start..to - start].copy_from_slice(&bytes[from - address..to - address]);
    }
}

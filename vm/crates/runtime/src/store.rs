//! The owner of everything that a group of instances can reach.

use std::any::Any;
use std::sync::Arc;

use cranelift_entity::PrimaryMap;
use mimeo_module::settings::Settings;
use mimeo_module::{ExternType, GlobalType, TypeHandle};
use smallvec::SmallVec;

use super::context::VmStoreContext;
use super::global::GlobalCell;
use super::heap::Heap;
use super::suspension::{Obstacle, Survey, Suspension};
use super::*;

/// The guest frames of one chain of calls, kept by whichever tier runs it.
pub trait Frames: Any + Send + Sync {
    /// Shows the collector every managed reference in a live frame, each exactly once. Gives the number of frames.
    fn visit_roots(&mut self, execution: &Execution, visit: &mut dyn FnMut(&mut Ref)) -> usize;

    /// The guest frames of `store`, whose running chain this is, as a host function sees them.
    fn capture(&self, store: &Store) -> Backtrace;

    /// Whether a call from the host is in progress.
    fn is_running(&self, execution: &Execution) -> bool;

    /// Where each frame is, while the innermost is at a poll or in a call to a host function.
    fn survey(&self, execution: &Execution) -> Result<Survey, Obstacle>;
}

/// Finds the limiter in the embedder's data, and calls a function with it.
type FindLimiter = Box<dyn FnMut(&mut dyn Any, &mut dyn FnMut(&mut dyn ResourceLimiter)) + Send + Sync>;

/// Instances and all that they use. Nothing is removed from a store until it is dropped.
pub struct Store {
    pub settings: Arc<Settings>,
    pub context: Arc<VmStoreContext>,
    /// Declared before the instances and memories, in which their contexts lie.
    pub(super) subscriptions: Vec<super::shared_memory::Subscription>,
    /// Likewise.
    pub(super) attending: Option<super::attention::Attending>,
    pub instances: PrimaryMap<InstanceId, Instance>,
    pub host_funcs: PrimaryMap<HostFuncId, Arc<HostFunc>>,
    pub memories: PrimaryMap<MemoryId, Memory>,
    pub tables: PrimaryMap<TableId, Table>,
    pub globals: PrimaryMap<GlobalId, Global>,
    pub tags: PrimaryMap<TagId, TypeHandle>,
    pub heap: Heap,
    pub frames: Box<dyn Frames>,
    pub(super) tasks: super::execution::Tasks,
    pub suspension: Suspension,
    /// The snapshot from which new instances get their state.
    pub restoring: Option<Arc<super::snapshot::Contents>>,
    pub on_poll: PollHandler,
    /// Explains the trap that is on its way to the host.
    pub fault: Option<MemoryFault>,
    /// Whether an error carries a backtrace already.
    pub is_traced: fn(&anyhow::Error) -> bool,
    /// How much fuel a guest gets between two polls at which the host acts. It is positive.
    pub fuel_interval: i64,
    /// The embedder's data. Nothing replaces it, so it keeps the type that it was given with.
    data: Box<dyn Any>,
    pub limiter: Option<FindLimiter>,
    pub(super) routes: super::routes::Routes,
    /// One instance for each module's code, with the address of that, in order.
    pub(super) by_code_address: SmallVec<[(usize, InstanceId); 2]>,
    pub(super) fork_watch: Option<super::readiness::ForkWatch>,
    /// How many elements all the tables hold.
    pub(super) table_elements: u64,
    /// How many memories and tables modules have defined. A limiter does not count the host's.
    pub(super) defined_memories: usize,
    pub(super) defined_tables: usize,
    /// Types that host-made tables and globals mention.
    mentioned_types: Vec<TypeHandle>,
}

impl Store {
    pub fn new(settings: Arc<Settings>, frames: Box<dyn Frames>, data: Box<dyn Any>) -> Self {
        let context = VmStoreContext::new();
        Self {
            heap: Heap::new(context.clone()),
            frames,
            tasks: Default::default(),
            suspension: Suspension::default(),
            restoring: None,
            attending: None,
            on_poll: |_, _| Ok(()),
            fault: None,
            is_traced: |_| false,
            fuel_interval: i64::MAX,
            settings,
            context,
            subscriptions: Vec::new(),
            instances: PrimaryMap::new(),
            host_funcs: PrimaryMap::new(),
            memories: PrimaryMap::new(),
            tables: PrimaryMap::new(),
            globals: PrimaryMap::new(),
            tags: PrimaryMap::new(),
            data,
            limiter: None,
            routes: Default::default(),
            by_code_address: SmallVec::new(),
            fork_watch: None,
            table_elements: 0,
            defined_memories: 0,
            defined_tables: 0,
            mentioned_types: Vec::new(),
        }
    }

    /// The address of the embedder's data.
    #[inline]
    pub fn data(&self) -> *const u8 {
        std::ptr::from_ref(&*self.data).cast()
    }

    /// The same, to write through, together with the memories.
    #[inline]
    pub fn data_and_memories(&mut self) -> (*mut u8, &mut PrimaryMap<MemoryId, Memory>) {
        (std::ptr::from_mut(&mut *self.data).cast(), &mut self.memories)
    }

    #[inline]
    pub fn into_data(self) -> Box<dyn Any> {
        self.data
    }

    /// An instance whose module's code has this address.
    pub fn instance_with_code_at(&self, address: usize) -> Option<&Instance> {
        let before = &self.by_code_address[..self.by_code_address.partition_point(|&(start, _)| start <= address)];
        Some(&self.instances[before.last()?.1]).filter(|instance| instance.code.code_range().contains(&address))
    }

    /// Adds a global for the host.
    pub fn new_global(&mut self, ty: GlobalType, value: RawVal) -> GlobalId {
        self.keep_type(ty.content.type_id());
        let mut cell = GlobalCell::new();
        cell.set(value);
        self.globals.push(Global { ty, cell })
    }

    /// Adds a tag, which is distinct from every other.
    pub fn new_tag(&mut self, ty: TypeHandle) -> TagId {
        self.heap.register_type(&ty);
        self.tags.push(ty)
    }

    /// The type that something has now: a memory's or a table's minimum is its current size.
    pub fn extern_type(&self, item: Extern) -> ExternType {
        match item {
            Extern::Func(func) => ExternType::Func(self.func_type(self.function(func)).clone()),
            Extern::Table(id) => ExternType::Table(self.tables[id].current_type()),
            Extern::Memory(id) => ExternType::Memory(self.memories[id].current_type()),
            Extern::Global(id) => ExternType::Global(self.globals[id].ty),
            Extern::Tag(id) => ExternType::Tag(self.tags[id].clone()),
        }
    }

    /// Asks the limiter, if there is one.
    pub(super) fn ask_limiter<R>(&mut self, question: impl FnOnce(&mut dyn ResourceLimiter) -> R) -> Option<R> {
        let (mut question, mut answer) = (Some(question), None);
        self.limiter.as_mut()?(&mut *self.data, &mut |limiter| answer = question.take().map(|ask| ask(limiter)));
        answer
    }

    pub(super) fn keep_type(&mut self, id: Option<mimeo_module::TypeId>) {
        self.mentioned_types.extend(id.and_then(TypeHandle::find));
    }
}

//! A module's machine code, with the data that it reaches relative to the program counter.
//!
//! ```text
//! stub cells | slots | type ids | counters | call profiles ...      code ...
//! ```
//!
//! All of it is one [`CodeSpace`], shared by the module's instances and threads. Untouched pages cost nothing, so a
//! function needs no set-up until something calls it.
#![allow(unsafe_code)]

use std::any::Any;
use std::collections::HashMap;
use std::ops::Range;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicI32, AtomicU32, AtomicUsize};
use std::sync::{Arc, Mutex, MutexGuard, OnceLock, PoisonError, RwLock};
use std::time::Instant;

use anyhow::{Context, Result};

use super::stubs::{Stub, stubs};
use super::tables::{CodeOffset, SideTables};
use super::{CallProfile, Relocation, Symbol};
use crate::counters::Counters;
use crate::diagnostics::native::Registration;
use crate::module::{Composite, DefinedFuncIndex, Module, ModuleOffset};
use crate::runtime::BoundsMode;
use crate::runtime::context::ContextLayout;
use crate::settings::Settings;
use crate::sys::{self, CodeSpace};

/// The address of an instruction.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct CodeAddress(pub usize);

/// An address in a [`ModuleCode`]'s data, within 2 GiB of all its code.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct DataAddress(pub usize);

/// Supplies code on demand. Both methods run on the guest's thread, and may neither collect nor run guest code.
pub trait Compiler: Send + Sync {
    /// Installs code for a function that is being called and has none.
    fn compile(&self, code: &Arc<ModuleCode>, func: DefinedFuncIndex) -> Result<()>;

    /// Reacts to a counter that has run out, at the function's entry or at a loop's header, and winds it up again.
    ///
    /// For a loop it may give code of [`CodeKind::LoopEntry`], which then replaces the running frame.
    fn on_hot(
        &self,
        code: &Arc<ModuleCode>,
        func: DefinedFuncIndex,
        header: Option<ModuleOffset>,
    ) -> Option<CodeAddress>;
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum CodeKind {
    Baseline,
    Optimized,
    /// Optimized code that starts at the header of the loop whose opcode is at this offset.
    ///
    /// Its one argument points to 16-byte cells: every local, then the operand stack from the bottom. It reads them
    /// all before any call. Fuel has been stored but not tested, and the call's depth has been counted.
    LoopEntry(ModuleOffset),
}

/// One installed version of a function.
#[derive(Debug)]
pub struct FunctionCode {
    pub func: DefinedFuncIndex,
    pub kind: CodeKind,
    pub start: CodeAddress,
    pub len: u32,
    pub tables: SideTables,
    /// When it was installed, unless it is baseline code.
    pub optimized_at: Option<Instant>,
}

impl FunctionCode {
    pub fn offset_of(&self, address: usize) -> CodeOffset {
        CodeOffset((address - self.start.0) as u32)
    }
}

/// The code of one module for one bounds mode.
pub struct ModuleCode {
    pub module: Arc<Module>,
    pub settings: Arc<Settings>,
    pub counters: Arc<Counters>,
    pub bounds: BoundsMode,
    pub layout: ContextLayout,
    pub compiler: Arc<dyn Compiler>,
    /// Whatever the compiler keeps for this module.
    pub compiler_state: OnceLock<Box<dyn Any + Send + Sync>>,
    /// Declared before `space`, so that it is withdrawn before the addresses can be reused.
    registration: Registration,
    space: CodeSpace,
    regions: Regions,
    writer: Mutex<Writer>,
    installed: RwLock<Installed>,
}

/// Every version of every function, in order of address.
#[derive(Default)]
struct Installed {
    /// Kept apart, so that a search touches few cache lines.
    starts: Vec<CodeAddress>,
    functions: Vec<Arc<FunctionCode>>,
}

impl Installed {
    fn push(&mut self, code: Arc<FunctionCode>) {
        self.starts.push(code.start);
        self.functions.push(code);
    }
}

/// Positions in the data.
struct Regions {
    slots: usize,
    type_ids: usize,
    counters: usize,
    profiles: usize,
    end: usize,
}

struct Writer {
    /// The position of the first profile that is unused.
    next_profile: usize,
    baseline: HashMap<DefinedFuncIndex, Arc<FunctionCode>>,
    optimized: HashMap<DefinedFuncIndex, CodeAddress>,
}

/// The room that a module's code may need.
fn most_code(module: &Module) -> usize {
    /// Real code grows about fourfold, and may be compiled several times.
    const GROWTH: usize = 256;
    const GROWTH_UNDER_A_LIMIT: usize = 12;
    /// A call or a branch of two bytes moves every value of its type, however many those are.
    const GROWTH_PER_VALUE: usize = 32;
    /// Without a file for code, each version of a function may take a page.
    const PER_FUNCTION: usize = 8 << 10;
    if sys::address_space_is_limited() {
        return module.code_size() * GROWTH_UNDER_A_LIMIT + module.bodies.len() * 64;
    }
    let values = module.types.values().map(|ty| match &ty.composite {
        Composite::Func(signature) => signature.params.len() + signature.results.len(),
        Composite::Struct(_) | Composite::Array(_) => 0,
    });
    let growth = GROWTH.max(values.max().unwrap_or(0) * GROWTH_PER_VALUE);
    module.code_size() * growth + module.bodies.len() * PER_FUNCTION
}

impl ModuleCode {
    pub fn new(
        module: Arc<Module>,
        settings: Arc<Settings>,
        counters: Arc<Counters>,
        bounds: BoundsMode,
        compiler: Arc<dyn Compiler>,
    ) -> Result<Arc<Self>> {
        let (functions, wasm_bytes) = (module.bodies.len(), module.code_size());
        let slots = Stub::COUNT * size_of::<usize>();
        let type_ids = slots + functions * size_of::<usize>();
        // Counters are written all the time, so they share no cache line with what calls read.
        let counters_start = (type_ids + functions * size_of::<u32>()).next_multiple_of(128);
        let profiles = (counters_start + functions * size_of::<i32>()).next_multiple_of(size_of::<CallProfile>());
        let end = profiles + (wasm_bytes.min(64 << 20) * 4).next_multiple_of(size_of::<CallProfile>());

        let space = CodeSpace::new(end, most_code(&module), settings.perf_map)
            .context("cannot reserve room for the module's code")?;
        space.commit_data(profiles).context("cannot allocate the module's function slots")?;
        let writer = Writer { next_profile: profiles, baseline: HashMap::new(), optimized: HashMap::new() };
        let code = Self {
            layout: ContextLayout::new(&module, bounds),
            module,
            settings,
            counters,
            bounds,
            compiler,
            compiler_state: OnceLock::new(),
            registration: Registration::new(space.code()),
            space,
            regions: Regions { slots, type_ids, counters: counters_start, profiles, end },
            writer: Mutex::new(writer),
            installed: RwLock::default(),
        };
        for (index, address) in stubs().addresses().enumerate() {
            code.data::<AtomicUsize>(0, index).store(address.0, Relaxed);
        }
        Ok(Arc::new(code))
    }

    /// A cell that holds [`Stub::address`].
    #[inline]
    pub fn stub_cell(&self, stub: Stub) -> DataAddress {
        self.address(stub.index() * size_of::<usize>())
    }

    /// The cell that holds a function's best code, for a direct call.
    ///
    /// Unless [`ModuleCode::is_compiled`], the caller must first write the defined index to the context's `callee`.
    #[inline]
    pub fn slot(&self, func: DefinedFuncIndex) -> DataAddress {
        let slot = self.slot_cell(func);
        if slot.load(Relaxed) == 0 {
            _ = slot.compare_exchange(0, Stub::Compile.address().0, Relaxed, Relaxed);
        }
        DataAddress(slot.as_ptr().addr())
    }

    /// The array of all slots, by defined index. A slot may be used this way only if its type id is not 0.
    pub fn slots(&self) -> DataAddress {
        self.address(self.regions.slots)
    }

    /// The array of `u32` type ids, by defined index. An entry is 0 until the function is compiled.
    pub fn type_ids(&self) -> DataAddress {
        self.address(self.regions.type_ids)
    }

    /// Whether the function's slot holds code, as it then always will. A function that is not has never run.
    #[inline]
    pub fn is_compiled(&self, func: DefinedFuncIndex) -> bool {
        self.type_id_cell(func).load(Acquire) != 0
    }

    /// What the function's slot holds now.
    #[inline]
    pub fn best_code(&self, func: DefinedFuncIndex) -> Option<CodeAddress> {
        self.is_compiled(func).then(|| CodeAddress(self.slot_cell(func).load(Acquire)))
    }

    /// The countdown that baseline code decrements. It starts at 0, so wind it up before the code is installed.
    pub fn counter(&self, func: DefinedFuncIndex) -> &AtomicI32 {
        self.data(self.regions.counters, self.checked(func))
    }

    /// A new, empty profile, unless there is no room.
    pub fn new_profile(&self) -> Option<DataAddress> {
        let _no_fork = sys::fork::postpone();
        let next = &mut self.writer().next_profile;
        let (start, end) = (*next, *next + size_of::<CallProfile>());
        (end <= self.regions.end).then_some(())?;
        self.space.commit_data(end).ok()?;
        *next = end;
        Some(self.address(start))
    }

    /// The profile at an address from [`ModuleCode::new_profile`].
    pub fn profile(&self, address: DataAddress) -> &CallProfile {
        let position = address.0 - self.space.data().addr();
        assert!((self.regions.profiles..self.regions.end).contains(&position));
        self.data(position, 0)
    }

    /// The baseline code that the function's calls have run.
    pub fn baseline_code(&self, func: DefinedFuncIndex) -> Option<Arc<FunctionCode>> {
        let _no_fork = sys::fork::postpone();
        self.writer().baseline.get(&func).cloned()
    }

    /// The function's optimized code, which may be called directly.
    pub fn optimized_code(&self, func: DefinedFuncIndex) -> Option<CodeAddress> {
        let _no_fork = sys::fork::postpone();
        self.writer().optimized.get(&func).copied()
    }

    /// Relocates code and makes it executable. It becomes the function's best code unless that is as good already.
    pub fn install(
        &self,
        func: DefinedFuncIndex,
        kind: CodeKind,
        bytes: &mut [u8],
        relocations: &[Relocation],
        tables: SideTables,
    ) -> Result<Arc<FunctionCode>> {
        debug_assert!(tables.traps.is_sorted_by_key(|site| site.at) && tables.calls.is_sorted_by_key(|site| site.at));
        let _no_fork = sys::fork::postpone();
        let mut writer = self.writer();
        let mut memory = self.space.code_memory();
        let start = CodeAddress(memory.next_address());
        relocations.iter().try_for_each(|relocation| relocation.apply(bytes, start.0))?;
        memory.append(bytes).context("cannot install generated code")?;
        let optimized_at = (kind != CodeKind::Baseline).then(Instant::now);
        let code = Arc::new(FunctionCode { func, kind, start, len: bytes.len() as u32, tables, optimized_at });
        self.registration.add(self, &code);
        self.installed.write().unwrap_or_else(PoisonError::into_inner).push(code.clone());
        match kind {
            CodeKind::Baseline if !self.is_compiled(func) => _ = writer.baseline.insert(func, code.clone()),
            CodeKind::Optimized => _ = writer.optimized.insert(func, start),
            CodeKind::Baseline | CodeKind::LoopEntry(_) => return Ok(code),
        }
        self.publish(func, start);
        Ok(code)
    }

    fn publish(&self, func: DefinedFuncIndex, start: CodeAddress) {
        self.slot_cell(func).store(start.0, Release);
        if !self.is_compiled(func) {
            // Generated code reads the type id and then the slot with plain loads, which AArch64 may reorder.
            if cfg!(target_arch = "aarch64") {
                sys::barrier_on_all_threads();
            }
            self.type_id_cell(func).store(self.module.func_type(self.module.func_index(func)).id.0, Release);
        }
    }

    /// The addresses that this module's code has or may come to have.
    pub fn code_range(&self) -> Range<usize> {
        self.space.code()
    }

    /// The function that holds the byte at `address`. For a return address, ask for the byte before it.
    pub fn function_at(&self, address: usize) -> Option<Arc<FunctionCode>> {
        let installed = self.installed.read().unwrap_or_else(PoisonError::into_inner);
        let code = &installed.functions[installed.starts.partition_point(|start| start.0 <= address).checked_sub(1)?];
        (address - code.start.0 < code.len as usize).then(|| code.clone())
    }

    /// Every version of every function, in order of address.
    pub fn installed(&self) -> Vec<Arc<FunctionCode>> {
        let _no_fork = sys::fork::postpone();
        self.installed.read().unwrap_or_else(PoisonError::into_inner).functions.clone()
    }

    /// What the target of a relocation is, if it lies in this module's data or code.
    pub fn symbol_at(&self, address: usize) -> Option<Symbol> {
        let Regions { slots, type_ids, counters, profiles, end } = self.regions;
        let position = address.checked_sub(self.space.data().addr())?;
        let func = |array: usize, size: usize| DefinedFuncIndex(((position - array) / size) as u32);
        match position {
            _ if position < slots => Stub::all().nth(position / size_of::<usize>()).map(Symbol::StubCell),
            _ if position < type_ids => Some(Symbol::Slot(func(slots, size_of::<usize>()))),
            _ if position < counters => Some(Symbol::TypeIds),
            _ if position < profiles => Some(Symbol::Counter(func(counters, size_of::<i32>()))),
            _ if position < end => Some(Symbol::CallProfile),
            _ => self.function_at(address).map(|function| Symbol::Code(function.func)),
        }
    }

    /// The machine code of one of this module's functions.
    pub fn bytes_of(&self, function: &FunctionCode) -> &[u8] {
        assert!(self.function_at(function.start.0).is_some_and(|own| own.len == function.len));
        // SAFETY: Installed code is readable, never changes, and lives as long as `self`.
        unsafe { std::slice::from_raw_parts(function.start.0 as *const u8, function.len as usize) }
    }

    fn writer(&self) -> MutexGuard<'_, Writer> {
        self.writer.lock().unwrap_or_else(PoisonError::into_inner)
    }

    #[inline]
    pub(super) fn slot_cell(&self, func: DefinedFuncIndex) -> &AtomicUsize {
        self.data(self.regions.slots, self.checked(func))
    }

    #[inline]
    fn type_id_cell(&self, func: DefinedFuncIndex) -> &AtomicU32 {
        self.data(self.regions.type_ids, self.checked(func))
    }

    #[inline]
    fn checked(&self, func: DefinedFuncIndex) -> usize {
        assert!(self.module.bodies.is_valid(func));
        func.0 as usize
    }

    #[inline]
    fn address(&self, position: usize) -> DataAddress {
        DataAddress(self.space.data().addr() + position)
    }

    /// An element of the array of atomics at `position`, which callers keep within the committed data.
    #[inline]
    fn data<T: Sync>(&self, position: usize, index: usize) -> &T {
        // SAFETY: The data is aligned, starts as zeros, is only accessed atomically, and lives as long as `self`.
        unsafe { &*self.space.data().add(position).cast::<T>().add(index) }
    }
}

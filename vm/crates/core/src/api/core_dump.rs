//! The state of a store at a failure, in the format of WebAssembly's tool conventions.

use std::collections::HashMap;
use std::fmt::{self, Debug, Display, Formatter};

use mimeo_module::{HeapType, ValType};
use mimeo_runtime::{GlobalId, RawVal};
use wasm_encoder::{self as encoder, AbstractHeapType, ConstExpr};

use super::store::Core;
use super::{AsContextMut, FrameInfo, Global, Instance, Memory, Module, StoreContext, WasmBacktrace};

/// Decoders take 100,000 data segments, which all memories share.
const MOST_SEGMENTS: usize = 50_000;
const SMALLEST_SEGMENT: usize = 4 << 10;

/// What a store held when a call failed. With [`Config::coredump_on_trap`](crate::Config::coredump_on_trap), get it with
/// `error.downcast_ref::<WasmCoreDump>()`.
///
/// It holds handles and no copies, so read or serialize it before the store runs again.
pub struct WasmCoreDump {
    modules: Vec<Module>,
    /// Each with the place of its module in `modules`.
    instances: (Vec<Instance>, Vec<u32>),
    memories: Vec<Memory>,
    globals: Vec<Global>,
    backtrace: WasmBacktrace,
}

impl WasmCoreDump {
    pub(super) fn new(core: &Core, backtrace: WasmBacktrace) -> Self {
        let (mut modules, mut places) = (Vec::new(), HashMap::new());
        let instances = core.instances.keys().filter_map(|id| {
            let module = core.state().modules[id].as_ref()?;
            let place = places.entry(std::sync::Arc::as_ptr(module.decoded())).or_insert_with(|| {
                modules.push(module.clone());
                modules.len() as u32 - 1
            });
            Some((Instance(core.handle(id)), *place))
        });
        Self {
            instances: instances.unzip(),
            modules,
            memories: core.memories.keys().map(|id| Memory(core.handle(id))).collect(),
            globals: core.globals.keys().map(|id| Global(core.handle(id))).collect(),
            backtrace,
        }
    }

    /// The guest functions that were running, the innermost first.
    pub fn frames(&self) -> &[FrameInfo] {
        self.backtrace.frames()
    }

    /// The modules of the store's instances.
    pub fn modules(&self) -> &[Module] {
        &self.modules
    }

    /// The store's instances.
    pub fn instances(&self) -> &[Instance] {
        &self.instances.0
    }

    /// The store's globals, exported or not.
    pub fn globals(&self) -> &[Global] {
        &self.globals
    }

    /// The store's memories, exported or not.
    pub fn memories(&self) -> &[Memory] {
        &self.memories
    }

    /// The file that a debugger reads, for a program called `name`.
    ///
    /// References are written as null, and frames have no locals. A frame names the first instance of its module.
    ///
    /// # Panics
    /// If `store` is another store.
    pub fn serialize(&self, mut store: impl AsContextMut, name: &str) -> Vec<u8> {
        let store = StoreContext::from(store.as_context_mut());
        let (mut file, core) = (encoder::Module::new(), store.core());
        let (memories, data) = self.encode_memories(store);
        let mut globals = encoder::GlobalSection::new();
        for global in &self.globals {
            encode_global(core, core.expect(global.0), &mut globals);
        }

        let mut modules = encoder::CoreDumpModulesSection::new();
        for (index, module) in self.modules.iter().enumerate() {
            modules.module(module.name().map_or_else(|| format!("<module {index}>"), str::to_owned));
        }
        let mut instances = encoder::CoreDumpInstancesSection::new();
        for (instance, &module) in self.instances.0.iter().zip(&self.instances.1) {
            let instance = &core.instances[core.expect(instance.0)];
            instances.instance(
                module,
                instance.memories.values().map(|id| id.0),
                instance.globals.values().map(|id| id.0),
            );
        }
        let mut stack = encoder::CoreDumpStackSection::new("main");
        for frame in self.frames() {
            let mut owners = self.instances.1.iter().map(|&module| &self.modules[module as usize]);
            let instance = owners.position(|module| Module::same(module, frame.module())).unwrap_or_default();
            stack.frame(instance as u32, frame.func_index(), frame.func_offset().unwrap_or_default() as u32, [], []);
        }
        file.section(&encoder::CoreDumpSection::new(name)).section(&memories).section(&globals).section(&data);
        file.section(&modules).section(&instances).section(&stack);
        file.finish()
    }

    /// Leaves out the parts that hold only zeros.
    fn encode_memories<T>(&self, store: StoreContext<'_, T>) -> (encoder::MemorySection, encoder::DataSection) {
        let (mut types, mut data) = (encoder::MemorySection::new(), encoder::DataSection::new());
        let total: usize = self.memories.iter().map(|memory| memory.data_size(store)).sum();
        let zeros = vec![0; (total / MOST_SEGMENTS).max(SMALLEST_SEGMENT).next_power_of_two()];
        let mut buffer = zeros.clone();
        for (index, memory) in (0..).zip(&self.memories) {
            let (ty, len) = (memory.ty(store), memory.data_size(store));
            types.memory(encoder::MemoryType {
                minimum: (len >> ty.page_size_log2()) as u64,
                maximum: ty.maximum(),
                memory64: ty.is_64(),
                shared: ty.is_shared(),
                page_size_log2: Some(ty.page_size_log2().into()).filter(|&log| log != 16),
            });
            for start in (0..len).step_by(zeros.len()) {
                let piece = &mut buffer[..zeros.len().min(len - start)];
                memory.read(store, start, piece).expect("a memory never shrinks");
                if *piece != zeros[..piece.len()] {
                    let offset = if ty.is_64() {
                        ConstExpr::i64_const(start as i64)
                    } else {
                        ConstExpr::i32_const(start as i32)
                    };
                    let used = piece.iter().rposition(|&byte| byte != 0).map_or(0, |last| last + 1);
                    data.active(index, &offset, piece[..used].iter().copied());
                }
            }
        }
        (types, data)
    }
}

fn encode_global(core: &Core, id: GlobalId, section: &mut encoder::GlobalSection) {
    let global = &core.globals[id];
    let value: RawVal = global.cell.get();
    let (val_type, init) = match global.ty.content {
        ValType::I32 => (encoder::ValType::I32, ConstExpr::i32_const(value.u32() as i32)),
        ValType::I64 => (encoder::ValType::I64, ConstExpr::i64_const(value.u64() as i64)),
        ValType::F32 => (encoder::ValType::F32, ConstExpr::f32_const(encoder::Ieee32::new(value.u32()))),
        ValType::F64 => (encoder::ValType::F64, ConstExpr::f64_const(encoder::Ieee64::new(value.u64()))),
        ValType::V128 => (encoder::ValType::V128, ConstExpr::v128_const(value.u128() as i128)),
        ValType::Ref(ty) => {
            let ty = match ty.heap.top() {
                HeapType::Func => AbstractHeapType::Func,
                HeapType::Extern => AbstractHeapType::Extern,
                HeapType::Exn => AbstractHeapType::Exn,
                HeapType::Cont => AbstractHeapType::Cont,
                _ => AbstractHeapType::Any,
            };
            let heap_type = encoder::HeapType::Abstract { shared: false, ty };
            (encoder::ValType::Ref(encoder::RefType { nullable: true, heap_type }), ConstExpr::ref_null(heap_type))
        }
    };
    section.global(encoder::GlobalType { val_type, mutable: global.ty.mutable, shared: false }, &init);
}

impl Display for WasmCoreDump {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let (instances, memories, globals) = (self.instances().len(), self.memories.len(), self.globals.len());
        write!(f, "wasm core dump (instances: {instances}, memories: {memories}, globals: {globals})")
    }
}

impl Debug for WasmCoreDump {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        Display::fmt(self, f)
    }
}

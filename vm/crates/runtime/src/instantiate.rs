//! Makes an instance of a module.

use std::sync::Arc;

use anyhow::{anyhow, ensure};
use cranelift_entity::PrimaryMap;
use mimeo_module::*;

use super::context::{Context, ContextHeader, ContextLayout, GlobalPlace};
use super::function::FIRST_HOST_REF;
use super::memory_template::MemoryTemplate;
use super::snapshot::is_constant;
use super::*;

/// A module, with what makes its later instances cheap.
pub struct PreparedModule {
    pub module: Arc<Module>,
    /// Serves memory 0, when the module defines it.
    template: Arc<MemoryTemplate>,
    /// A module may have tens of thousands of active ones.
    passive_segments: Vec<Span>,
}

impl PreparedModule {
    pub fn new(module: Arc<Module>) -> Self {
        Self::stored(module, LowAddress::random(), None)
    }

    /// A module with what an earlier process has chosen and made: the image of its [`InitialData`], and that one's offset.
    pub fn stored(module: Arc<Module>, low_address: LowAddress, image: Option<(mimeo_sys::Image, usize)>) -> Self {
        let passive_segments = module.data.values().filter(|it| it.target.is_none()).map(|it| it.bytes).collect();
        Self { module, template: Arc::new(MemoryTemplate::new(low_address, image)), passive_segments }
    }

    /// Where the memory of an instance goes if it may lie low.
    pub fn low_address(&self) -> LowAddress {
        self.template.low_address
    }
}

impl Store {
    /// Instantiates a module, short of running its start function. `code` gives its code for a bounds mode.
    ///
    /// After a failure the instance may remain in the store, as the tables that it has written can refer to it.
    pub fn instantiate(
        &mut self,
        prepared: &PreparedModule,
        imports: &[Extern],
        code: impl FnOnce(BoundsMode) -> anyhow::Result<Arc<dyn InstanceCode>>,
    ) -> Result<InstanceId, Cause> {
        let module = &prepared.module;
        self.heap.finish_collection();
        self.check_imports(module, imports)?;
        self.check_counts(module)?;
        if let Some(snapshot) = &self.restoring {
            snapshot.check_instance(self.instances.next_key(), module)?;
        }
        // No instruction could report that a stored segment is damaged.
        for &segment in &prepared.passive_segments {
            module.slice(segment).map_err(anyhow::Error::new)?;
        }
        if module.allocates {
            self.reserve_heap()?;
            module.types.values().for_each(|ty| self.heap.register_type(ty));
        }
        let (id, has_image) = self.allocate_instance(prepared, imports, code)?;
        self.initialize_globals(id, module)?;
        self.initialize_tables(id, module)?;
        self.initialize_elements(id, module)?;
        if !has_image && self.restoring.is_none() {
            self.initialize_data(id, module)?;
        }
        self.instances[id].data_initialized = true;
        Ok(id)
    }

    fn check_imports(&self, module: &Module, imports: &[Extern]) -> anyhow::Result<()> {
        let (wanted, given) = (module.imports.len(), imports.len());
        ensure!(wanted == given, "expected {wanted} imports, found {given}");
        for (import, &item) in module.imports.iter().zip(imports) {
            if let (Entity::Func(index), Extern::Func(func)) = (import.entity, item)
                && self.func_type(self.function(func)).is_subtype_of(module.func_type(index))
            {
                continue;
            }
            module.check_import(import, &self.extern_type(item))?;
        }
        Ok(())
    }

    fn check_counts(&mut self, module: &Module) -> anyhow::Result<()> {
        let instances = self.instances.len() + 1;
        let memories = self.defined_memories + module.memories.len() - module.imported.memories as usize;
        let tables = self.defined_tables + module.tables.len() - module.imported.tables as usize;
        let limits = self.ask_limiter(|limiter| {
            [
                ("instances", instances, limiter.instances()),
                ("memories", memories, limiter.memories()),
                ("tables", tables, limiter.tables()),
            ]
        });
        for (what, count, limit) in limits.into_iter().flatten() {
            ensure!(
                count <= limit,
                super::LimitExceeded(format!(
                    "resource limit exceeded: the store would hold {count} {what}, and may hold {limit}"
                ))
            );
        }
        Ok(())
    }

    /// Adds the instance with its memories. Also says whether memory 0 already holds the module's data.
    fn allocate_instance(
        &mut self,
        prepared: &PreparedModule,
        imports: &[Extern],
        code: impl FnOnce(BoundsMode) -> anyhow::Result<Arc<dyn InstanceCode>>,
    ) -> anyhow::Result<(InstanceId, bool)> {
        let module = &prepared.module;
        let func_base = self.next_func_base();
        ensure!(module.bodies.len() < (FIRST_HOST_REF - func_base) as usize, "the store holds too many functions");

        let mut imported_functions = PrimaryMap::with_capacity(module.imported.functions as usize);
        let mut globals = PrimaryMap::with_capacity(module.globals.len());
        let (mut memories, mut tables, mut tags) = (PrimaryMap::new(), PrimaryMap::new(), PrimaryMap::new());
        for &item in imports {
            match item {
                Extern::Func(func) => _ = imported_functions.push(func),
                Extern::Table(id) => _ = tables.push(id),
                Extern::Memory(id) => _ = memories.push(id),
                Extern::Global(id) => _ = globals.push(id),
                Extern::Tag(id) => _ = tags.push(id),
            }
        }
        for &ty in module.tags.values().skip(tags.len()) {
            tags.push(self.new_tag(module.types[ty].clone()));
        }
        let mut has_image = false;
        for (index, &ty) in module.memories.iter().skip(memories.len()) {
            let template = (index == MemoryIndex(0)).then_some((&prepared.template, &**module));
            let id = match self.restoring.clone() {
                Some(snapshot) => self.create_saved_memory(&snapshot, prepared, index)?,
                None => self.create_memory(ty, template)?,
            };
            self.defined_memories += 1;
            has_image |= self.memories[id].has_image();
            memories.push(id);
        }

        let bounds = BoundsMode::of(module, memories.values().map(|&id| &self.memories[id]));
        let (code, layout) = (code(bounds)?, ContextLayout::new(module, bounds));
        let id = self.instances.next_key();
        let import_routes: Vec<_> = imported_functions.values().map(|&func| self.import_route(func)).collect();
        let CallTables { data, type_tags, type_ids, .. } = code.call_tables();
        let header = ContextHeader {
            callee: 0,
            expected_type: 0,
            tail_call: 0,
            func_base,
            instance: id,
            attention: 0.into(),
            store: Arc::as_ptr(&self.context),
            heap_base: self.heap.base(),
            code: Arc::as_ptr(&code),
            code_data: data,
            type_tags,
            type_ids,
            imports: import_routes.as_ptr(),
            host_callee: std::ptr::null(),
        };
        let host_memory = layout.pins_memory.then(|| &self.memories[memories[MemoryIndex(0)]]);
        let mut context = Context::new(&layout, host_memory, header);
        imported_functions.iter().for_each(|(index, &func)| context.write(layout.imported_function(index), func));
        tags.iter().for_each(|(index, &tag)| context.write(layout.tag(index), tag));
        for (index, ty) in module.types.iter().take_while(|_| module.allocates) {
            context.write(layout.object_header(index), object_layout::Header::of(ty));
        }
        for (index, &memory) in &memories {
            self.memories[memory].users.push((id, index));
            context.write(ContextLayout::memory(index).base, self.memories[memory].view());
        }
        let start = code.code_range().start;
        if let Err(place) = self.by_code_address.binary_search_by_key(&start, |&(start, _)| start) {
            self.by_code_address.insert(place, (start, id));
        }
        self.instances.push(Instance {
            module: module.clone(),
            code,
            layout,
            context,
            func_base,
            imported_functions,
            _import_routes: import_routes,
            memories,
            tables,
            globals,
            tags,
            elements: module.elements.values().map(|_| Vec::new()).collect(),
            dropped_data: Default::default(),
            data_initialized: false,
        });
        module.memories.keys().for_each(|index| self.subscribe(id, index));
        if self.settings.suspendable {
            self.attend(id);
        }
        Ok((id, has_image))
    }

    fn initialize_globals(&mut self, id: InstanceId, module: &Module) -> Result<(), Cause> {
        for (index, global) in &module.globals {
            let value = global.init.map(|init| self.evaluate(id, init)).transpose()?;
            let instance = &mut self.instances[id];
            match instance.layout.global(index) {
                GlobalPlace::Indirect(offset) => {
                    instance.context.write(offset, self.globals[instance.globals[index]].cell.address());
                }
                GlobalPlace::Inline(offset) => {
                    let mut cell = instance.context.cell(offset);
                    cell.set(value.unwrap_or_default());
                    instance.globals.push(self.globals.push(super::Global { ty: global.ty, cell }));
                }
            }
        }
        Ok(())
    }

    fn initialize_tables(&mut self, id: InstanceId, module: &Module) -> Result<(), Cause> {
        for (index, table) in &module.tables {
            if let Some(init) = table.init {
                let value = self.evaluate(id, init)?.reference();
                if table.ty.limits.minimum > 1 << 20 {
                    self.context.check_interrupt()?;
                }
                let ty = self.restoring.as_ref().map_or(Ok(table.ty), |it| it.table_type(id, module, index))?;
                let created = self.new_table(ty, value)?;
                self.tables[created].ty = table.ty;
                self.defined_tables += 1;
                self.instances[id].tables.push(created);
            }
            let instance = &mut self.instances[id];
            let table = &mut self.tables[instance.tables[index]];
            table.users.push((id, index));
            instance.context.write(instance.layout.table(index).base, table.view());
        }
        Ok(())
    }

    fn initialize_elements(&mut self, id: InstanceId, module: &Module) -> Result<(), Cause> {
        // A snapshot has all but the constant tables.
        let is_restoring = self.restoring.is_some();
        let is_needed = |(_, segment): &(_, &ElementSegment)| {
            !is_restoring || matches!(segment.mode, ElementMode::Active { table, .. } if is_constant(module, table))
        };
        // Every expression is evaluated before any segment is copied, as a function that leaks out may use a later one.
        for (index, segment) in module.elements.iter().filter(is_needed) {
            match (&segment.items, segment.mode) {
                (_, ElementMode::Declared) | (ElementItems::Functions(_), ElementMode::Active { .. }) => {}
                (ElementItems::Functions(functions), ElementMode::Passive) => self.instances[id].keep(index, functions),
                (ElementItems::Expressions(expressions), _) => {
                    for &expression in expressions {
                        let item = self.evaluate(id, expression)?.reference();
                        self.instances[id].elements[index].push(item);
                    }
                }
            }
        }
        for (index, segment) in module.elements.iter().filter(is_needed) {
            if let Err(cause) = self.copy_segment(id, module, index, segment) {
                // The lists of functions that have not gone straight to their tables are not dropped.
                for (index, segment) in module.elements.iter().skip(index.0 as usize) {
                    if let (ElementItems::Functions(functions), ElementMode::Active { .. }) =
                        (&segment.items, segment.mode)
                    {
                        self.instances[id].keep(index, functions);
                    }
                }
                return Err(cause);
            }
        }
        Ok(())
    }

    fn copy_segment(
        &mut self,
        id: InstanceId,
        module: &Module,
        index: ElemIndex,
        segment: &ElementSegment,
    ) -> Result<(), Cause> {
        let ElementMode::Active { table, offset } = segment.mode else { return Ok(()) };
        let offset = self.evaluate_offset(id, offset, module.tables[table].ty.is_64)?;
        let instance = &mut self.instances[id];
        let table = &mut self.tables[instance.tables[table]];
        match (&segment.items, &instance.elements[index]) {
            (ElementItems::Functions(functions), _) => {
                instance.write_func_refs(functions, table.range_mut(offset, functions.len() as u64)?);
            }
            (ElementItems::Expressions(_), items) => {
                table.range_mut(offset, items.len() as u64)?.copy_from_slice(items)
            }
        }
        instance.drop_elements(index);
        Ok(())
    }

    fn initialize_data(&mut self, id: InstanceId, module: &Module) -> Result<(), Cause> {
        for (index, segment) in &module.data {
            let Some((memory, offset)) = segment.target else { continue };
            let offset = self.evaluate_offset(id, offset, module.memories[memory].is_64)?;
            let (instance, bytes) = (&mut self.instances[id], module.slice(segment.bytes).map_err(anyhow::Error::new)?);
            match self.memories[instance.memories[memory]].window().range(offset, bytes.len() as u64) {
                Ok(target) => target.write(bytes),
                Err(trap) => {
                    let copied = module.data.iter().take(index.0 as usize).filter(|(_, data)| data.target.is_some());
                    copied.for_each(|(index, _)| instance.drop_data(index));
                    let place =
                        format!("data segment {} (at offset {:#x}) does not fit", index.0, segment.bytes.start.0);
                    return Err(anyhow!(trap).context(place).into());
                }
            }
        }
        Ok(())
    }

    fn evaluate_offset(&mut self, id: InstanceId, offset: ConstExpr, is_64: bool) -> Result<u64, Cause> {
        let value = self.evaluate(id, offset)?;
        Ok(if is_64 { value.u64() } else { value.u32().into() })
    }
}

impl Instance {
    /// Makes a list of functions the items of a segment.
    fn keep(&mut self, segment: ElemIndex, functions: &[FuncIndex]) {
        let mut items = vec![Ref::NULL; functions.len()];
        self.write_func_refs(functions, &mut items);
        self.elements[segment] = items;
    }

    fn write_func_refs(&self, functions: &[FuncIndex], items: &mut [Ref]) {
        // Tables list thousands of functions and hardly any imports, so the common case gets one pass without branches.
        let (imports, mut differences) = (self.module.imported.functions, 0);
        for (item, func) in items.iter_mut().zip(functions) {
            let defined = func.0.wrapping_sub(imports);
            differences |= defined;
            *item = Ref(self.func_base.wrapping_add(defined));
        }
        // Only an import gives a negative difference.
        if differences.cast_signed() < 0 {
            items.iter_mut().zip(functions).for_each(|(item, &func)| *item = self.func_ref(func));
        }
    }
}

//! Decodes a module's sections, validating all but the function bodies.

use wasmparser::{
    self as wp, Chunk, CodeSectionReader, DataKind, ElementKind, ExternalKind, Operator, Parser, Payload, TableInit,
    TypeRef, Validator,
};

use super::*;

type Result<T> = std::result::Result<T, InvalidModule>;

impl Module {
    /// Decodes the binary form. Function bodies are checked by [`Module::validate`], or else one at a time on use.
    pub fn decode(owned: ModuleBytes) -> Result<Self> {
        let bytes = owned.all()?;
        check_preamble(bytes)?;
        let mut module = Self::default();
        let mut validator = Validator::new_with_features(FEATURES);
        let mut parser = Parser::new(0);
        parser.set_features(FEATURES);
        let mut offset = 0;
        loop {
            let Chunk::Parsed { consumed, payload } = parser.parse(&bytes[offset..], true)? else {
                unreachable!("the parser has been told that no more bytes will come")
            };
            offset += consumed;
            validator.payload(&payload)?;
            module
                .sections
                .extend(payload.as_section().filter(|&(id, _)| id != 0).map(|(id, range)| (id, Span::new(range))));
            match payload {
                Payload::CodeSectionStart { unchecked_range: range, size, .. } => {
                    let Some(section) = bytes.get(range.start as usize..range.end as usize) else {
                        return Err(InvalidModule::new(
                            bytes.len() as u64,
                            "unexpected end-of-file in the code section",
                        ));
                    };
                    let section = CodeSectionReader::new(BinaryReader::new_features(section, range.start, FEATURES))?;
                    module.decode_code(section, &mut validator)?;
                    parser.skip_section();
                    offset += size as usize;
                }
                Payload::End(_) => break,
                payload => module.decode_section(payload)?,
            }
        }
        module.bytes = owned;
        Ok(module)
    }

    /// Notes where each body lies, which is all the set-up that a function gets until it is called.
    fn decode_code(&mut self, section: CodeSectionReader<'_>, validator: &mut Validator) -> Result<()> {
        self.bodies.reserve(self.functions.len());
        for body in section {
            let body = body?;
            if self.checks.is_none() {
                let resources = validator.code_section_entry(&body)?.resources;
                self.checks = Some(validate::Checks::new(resources, self.functions.len(), self.tables.len()));
            }
            self.bodies.push(Span::new(body.range()));
        }
        Ok(())
    }

    pub(crate) fn decode_section(&mut self, payload: Payload<'_>) -> Result<()> {
        match payload {
            Payload::TypeSection(section) => each(section, |group| {
                self.define_group(group);
                Ok(())
            }),
            Payload::ImportSection(section) => each(section.into_imports(), |import| {
                let entity = self.declare_import(import.ty);
                self.imports.push(Import { module: import.module.into(), name: import.name.into(), entity });
                Ok(())
            }),
            Payload::FunctionSection(section) => {
                self.functions.reserve(section.count() as usize);
                push_all(&mut self.functions, section, |ty| Ok(TypeIndex(ty)))
            }
            Payload::TableSection(section) => each(section, |table| {
                let init = match table.init {
                    TableInit::RefNull => ConstExpr::Bits(0),
                    TableInit::Expr(expr) => const_expr(&expr)?,
                };
                self.tables.push(Table { ty: self.table_type(table.ty), init: Some(init) });
                Ok(())
            }),
            Payload::MemorySection(section) => push_all(&mut self.memories, section, |ty| Ok(ty.into())),
            Payload::TagSection(section) => {
                self.allocates = true;
                push_all(&mut self.tags, section, |tag| Ok(TypeIndex(tag.func_type_idx)))
            }
            Payload::GlobalSection(section) => each(section, |global| {
                self.globals
                    .push(Global { ty: self.global_type(global.ty), init: Some(const_expr(&global.init_expr)?) });
                Ok(())
            }),
            Payload::ExportSection(section) => each(section, |export| {
                self.exports.push(Export { name: export.name.into(), entity: entity(export.kind, export.index) });
                Ok(())
            }),
            Payload::StartSection { func, .. } => {
                self.start = Some(FuncIndex(func));
                Ok(())
            }
            Payload::ElementSection(section) => each(section, |segment| {
                self.elements.push(self.element_segment(segment)?);
                Ok(())
            }),
            Payload::DataSection(section) => {
                self.data.reserve(section.count() as usize);
                push_all(&mut self.data, section, data_segment)
            }
            Payload::CustomSection(section) => {
                let start = section.data_offset();
                self.custom_sections
                    .push((section.name().into(), Span::new(start..start + section.data().len() as u64)));
                Ok(())
            }
            _ => Ok(()),
        }
    }

    fn declare_import(&mut self, ty: TypeRef) -> Entity {
        match ty {
            TypeRef::Func(ty) | TypeRef::FuncExact(ty) => {
                self.imported.functions += 1;
                Entity::Func(self.functions.push(TypeIndex(ty)))
            }
            TypeRef::Table(ty) => {
                self.imported.tables += 1;
                Entity::Table(self.tables.push(Table { ty: self.table_type(ty), init: None }))
            }
            TypeRef::Memory(ty) => {
                self.imported.memories += 1;
                Entity::Memory(self.memories.push(ty.into()))
            }
            TypeRef::Global(ty) => {
                self.imported.globals += 1;
                Entity::Global(self.globals.push(Global { ty: self.global_type(ty), init: None }))
            }
            TypeRef::Tag(ty) => {
                self.imported.tags += 1;
                self.allocates = true;
                Entity::Tag(self.tags.push(TypeIndex(ty.func_type_idx)))
            }
        }
    }

    fn element_segment(&self, segment: wp::Element<'_>) -> Result<ElementSegment> {
        let mode = match segment.kind {
            ElementKind::Passive => ElementMode::Passive,
            ElementKind::Declared => ElementMode::Declared,
            ElementKind::Active { table_index, offset_expr } => {
                ElementMode::Active { table: TableIndex(table_index.unwrap_or(0)), offset: const_expr(&offset_expr)? }
            }
        };
        let (ty, items) = match segment.items {
            wp::ElementItems::Functions(indices) => {
                let indices = indices.into_iter().map(|index| Ok(FuncIndex(index?))).collect::<Result<_>>()?;
                (RefType { nullable: false, heap: HeapType::Func }, ElementItems::Functions(indices))
            }
            wp::ElementItems::Expressions(ty, exprs) => {
                let exprs = exprs.into_iter().map(|expr| const_expr(&expr?)).collect::<Result<_>>()?;
                (self.ref_type(ty), ElementItems::Expressions(exprs))
            }
        };
        Ok(ElementSegment { ty, mode, items })
    }
}

/// Gives the mistakes that people make most a plainer message than the parser's.
fn check_preamble(bytes: &[u8]) -> Result<()> {
    match bytes {
        [] => Err(InvalidModule::new(0, "unexpected end: the module is empty")),
        _ if bytes.len() > MAX_MODULE_SIZE => {
            Err(InvalidModule::new(MAX_MODULE_SIZE as u64, "the module is larger than the limit of 1 GiB"))
        }
        [0, b'a', b's', b'm', _, _, 1, 0, ..] => Err(InvalidModule::new(
            4,
            "unknown binary version: this is a WebAssembly component, and a core module is expected here",
        )),
        _ if !b"\0asm".starts_with(&bytes[..bytes.len().min(4)]) => {
            Err(InvalidModule::new(0, "magic header not detected: this is not a WebAssembly module"))
        }
        _ => Ok(()),
    }
}

fn each<T>(items: impl IntoIterator<Item = wp::Result<T>>, mut visit: impl FnMut(T) -> Result<()>) -> Result<()> {
    items.into_iter().try_for_each(|item| visit(item?))
}

fn push_all<K: cranelift_entity::EntityRef, T, V>(
    map: &mut PrimaryMap<K, V>,
    items: impl IntoIterator<Item = wp::Result<T>>,
    convert: impl Fn(T) -> Result<V>,
) -> Result<()> {
    each(items, |item| convert(item).map(|value| _ = map.push(value)))
}

fn entity(kind: ExternalKind, index: u32) -> Entity {
    match kind {
        ExternalKind::Func | ExternalKind::FuncExact => Entity::Func(FuncIndex(index)),
        ExternalKind::Table => Entity::Table(TableIndex(index)),
        ExternalKind::Memory => Entity::Memory(MemoryIndex(index)),
        ExternalKind::Global => Entity::Global(GlobalIndex(index)),
        ExternalKind::Tag => Entity::Tag(TagIndex(index)),
    }
}

fn data_segment(segment: wp::Data<'_>) -> Result<DataSegment> {
    let target = match segment.kind {
        DataKind::Passive => None,
        DataKind::Active { memory_index, offset_expr } => Some((MemoryIndex(memory_index), const_expr(&offset_expr)?)),
    };
    let end = segment.range.end;
    Ok(DataSegment { target, bytes: Span::new(end - segment.data.len() as u64..end) })
}

fn const_expr(expr: &wp::ConstExpr<'_>) -> Result<ConstExpr> {
    let code = ConstExpr::Code(Span::new(expr.get_binary_reader().range()));
    let mut operators = expr.get_operators_reader();
    let decoded = match operators.read()? {
        Operator::I32Const { value } => ConstExpr::Bits(value.cast_unsigned().into()),
        Operator::I64Const { value } => ConstExpr::Bits(value.cast_unsigned()),
        Operator::F32Const { value } => ConstExpr::Bits(value.bits().into()),
        Operator::F64Const { value } => ConstExpr::Bits(value.bits()),
        Operator::RefNull { .. } => ConstExpr::Bits(0),
        Operator::RefFunc { function_index } => ConstExpr::Func(FuncIndex(function_index)),
        _ => return Ok(code),
    };
    Ok(if operators.is_end_then_eof() { decoded } else { code })
}

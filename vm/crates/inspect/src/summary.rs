//! Summarizes a module for a person: the features that it needs, its sizes, its imports and its exports.

use std::collections::BTreeSet;
use std::fmt::{self, Display, Formatter};

use mimeo_module::demangle::{function_name, printable};
use mimeo_module::{Module, operator_text};
use wasmparser::{BlockType, CompositeInnerType, Operator, OperatorsReader, Parser, Payload, ValType};

/// How many of the largest functions are named.
const LARGEST: usize = 5;

/// The features that a module needs, its imports and exports, and the sizes of its sections and largest functions.
pub fn summary(module: &mimeo_core::Module) -> String {
    Summary(mimeo_core::internals::decoded(module)).to_string()
}

struct Summary<'a>(&'a Module);

impl Display for Summary<'_> {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let module = self.0;
        if let Some(name) = module.name() {
            writeln!(f, "name:      {}", printable(name))?;
        }
        writeln!(f, "size:      {} bytes", module.size())?;
        writeln!(f, "functions: {} defined, {} imported", module.bodies.len(), module.imported.functions)?;
        let features = Vec::from_iter(features(module).unwrap_or_default()).join(", ");
        writeln!(f, "features:  {}", if features.is_empty() { "none beyond WebAssembly 1.0" } else { &features })?;
        if let Some(start) = module.start {
            writeln!(f, "start:     {}", function_name(module, start))?;
        }

        let imports = module.imports.iter().map(|import| {
            format!("{}.{} {}", printable(&import.module), printable(&import.name), module.entity_type(import.entity))
        });
        write_list(f, "imports", imports)?;
        let exports = module.exports.iter();
        write_list(
            f,
            "exports",
            exports.map(|it| format!("{} {}", printable(&it.name), module.entity_type(it.entity))),
        )?;
        let memories = module.memories.keys().map(|index| module.entity_type(mimeo_module::Entity::Memory(index)));
        write_list(f, "memories, in pages of 64 KiB", memories)?;
        write_list(f, "sections, in bytes", sections(module))?;

        let mut bodies: Vec<_> = module.bodies.iter().collect();
        bodies.sort_by_key(|(_, body)| std::cmp::Reverse(body.len));
        let largest = bodies.iter().take(LARGEST);
        let largest = largest
            .map(|&(func, body)| format!("{:>10}  {}", body.len, function_name(module, module.func_index(func))));
        write_list(f, "largest functions, in bytes", largest)
    }
}

fn write_list(f: &mut Formatter<'_>, title: &str, items: impl Iterator<Item = impl Display>) -> fmt::Result {
    let mut items = items.peekable();
    writeln!(f, "\n{title}:{}", if items.peek().is_none() { " none" } else { "" })?;
    items.try_for_each(|item| writeln!(f, "  {item}"))
}

fn sections(module: &Module) -> impl Iterator<Item = String> {
    const NAMES: [&str; 14] = [
        "custom",
        "type",
        "import",
        "function",
        "table",
        "memory",
        "global",
        "export",
        "start",
        "element",
        "code",
        "data",
        "data count",
        "tag",
    ];
    Parser::new(0).parse_all(module.bytes().unwrap_or_default()).map_while(Result::ok).filter_map(|payload| {
        let (id, range) = payload.as_section()?;
        let detail = if let Payload::CustomSection(it) = &payload {
            format!(" {}", printable(it.name()))
        } else {
            String::new()
        };
        Some(format!("{:>10}  {}{detail}", range.end - range.start, NAMES.get(usize::from(id))?))
    })
}

/// The proposals that the module relies on, by the names that Wasmtime's `-W` uses.
fn features(module: &Module) -> wasmparser::Result<BTreeSet<String>> {
    let mut used = Features::default();
    used.note_if("multi_memory", module.memories.len() > 1);
    used.note_if("reference_types", module.tables.len() > 1);
    used.note_if("exceptions", !module.tags.is_empty());
    used.note_if("threads", module.memories.values().any(|memory| memory.shared));
    used.note_if("custom_page_sizes", module.memories.values().any(|memory| memory.page_size() == 1));
    used.note_if("memory64", module.memories.values().any(|memory| memory.is_64));
    used.note_if("memory64", module.tables.values().any(|table| table.ty.is_64));
    for payload in Parser::new(0).parse_all(module.bytes().unwrap_or_default()) {
        used.note_section(payload?)?;
    }
    used.0.remove("mvp");
    Ok(used.0.into_iter().map(|name| name.replace('_', "-")).collect())
}

#[derive(Default)]
struct Features(BTreeSet<&'static str>);

impl Features {
    fn note_if(&mut self, feature: &'static str, used: bool) {
        self.0.extend(used.then_some(feature));
    }

    fn note_section(&mut self, payload: Payload<'_>) -> wasmparser::Result<()> {
        match payload {
            Payload::TypeSection(groups) => {
                for group in groups {
                    group?.types().for_each(|ty| self.note_definition(&ty.composite_type.inner));
                }
            }
            Payload::GlobalSection(globals) => {
                for global in globals {
                    let global = global?;
                    self.note_type(global.ty.content_type);
                    self.note_constant(global.init_expr.get_operators_reader())?;
                }
            }
            Payload::DataSection(segments) => {
                for segment in segments {
                    match segment?.kind {
                        wasmparser::DataKind::Passive => self.note_if("bulk_memory", true),
                        wasmparser::DataKind::Active { offset_expr, .. } => {
                            self.note_constant(offset_expr.get_operators_reader())?;
                        }
                    }
                }
            }
            Payload::CodeSectionEntry(body) => {
                for local in body.get_locals_reader()? {
                    self.note_type(local?.1);
                }
                for operator in body.get_operators_reader()? {
                    self.note_operator(&operator?);
                }
            }
            _ => {}
        }
        Ok(())
    }

    fn note_definition(&mut self, ty: &CompositeInnerType) {
        let CompositeInnerType::Func(func) = ty else { return self.note_if("gc", true) };
        self.note_if("multi_value", func.results().len() > 1);
        func.params().iter().chain(func.results()).for_each(|&ty| self.note_type(ty));
    }

    fn note_type(&mut self, ty: ValType) {
        self.0.insert(match ty {
            ValType::I32 | ValType::I64 | ValType::F32 | ValType::F64 => return,
            ValType::V128 => "simd",
            ValType::FUNCREF | ValType::EXTERNREF => "reference_types",
            ValType::EXNREF => "exceptions",
            ValType::Ref(ty) if ty.is_concrete_type_ref() || !ty.is_nullable() => "function_references",
            ValType::Ref(_) => "gc",
        });
    }

    fn note_constant(&mut self, expression: OperatorsReader<'_>) -> wasmparser::Result<()> {
        use Operator::{I32Add, I32Mul, I32Sub, I64Add, I64Mul, I64Sub};
        expression.into_iter().try_for_each(|operator| {
            let operator = operator?;
            self.note_if("extended_const", matches!(operator, I32Add | I32Sub | I32Mul | I64Add | I64Sub | I64Mul));
            self.note_operator(&operator);
            Ok(())
        })
    }

    fn note_operator(&mut self, operator: &Operator<'_>) {
        if let Operator::Block { blockty } | Operator::Loop { blockty } | Operator::If { blockty } = operator {
            self.note_if("multi_value", matches!(blockty, BlockType::FuncType(_)));
        }
        self.0.insert(operator_text::proposal(operator));
    }
}

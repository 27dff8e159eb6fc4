//! What every instance of a module is certain to hold: immutable globals, and tables that nothing can write.

use std::collections::HashMap;

use cranelift_entity::packed_option::PackedOption;
use cranelift_entity::{PrimaryMap, SecondaryMap};
use mimeo_code::ModuleEnv;
use mimeo_module::{
    ConstExpr, ElementItems, ElementMode, FuncIndex, GlobalIndex, Module, Span, TableIndex, TypeIndex, indices,
};
use wasmparser::{Operator, OperatorsReader};

use crate::plan::BranchHints;

/// Larger tables are not worth a copy.
const LARGEST_TABLE: u64 = 1 << 22;

indices! {
    /// A struct that a constant expression makes.
    ConstantStructId;
}

/// A value that is the same, or has the same immutable parts, in every instance.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Constant {
    /// A number, or null.
    Bits(u64),
    Func(FuncIndex),
    Struct(ConstantStructId),
}

pub struct ConstantStruct {
    pub ty: TypeIndex,
    /// Absent where a field is mutable or its value is not known.
    pub fields: Box<[Option<Constant>]>,
}

/// A table of functions that keeps its first contents for ever.
pub struct ConstantTable {
    pub elements: Vec<PackedOption<FuncIndex>>,
    /// The index of each function, unless it has several.
    places: HashMap<FuncIndex, Option<u32>>,
}

impl ConstantTable {
    fn new(elements: Vec<PackedOption<FuncIndex>>) -> Self {
        let mut places = HashMap::with_capacity(elements.len());
        for (index, func) in (0..).zip(&elements).filter_map(|(index, func)| Some((index, func.expand()?))) {
            places.entry(func).and_modify(|place| *place = None).or_insert(Some(index));
        }
        Self { elements, places }
    }

    /// The one index at which the table holds `func`.
    pub fn only_place_of(&self, func: FuncIndex) -> Option<u32> {
        *self.places.get(&func)?
    }
}

pub struct Constants {
    pub globals: SecondaryMap<GlobalIndex, Option<Constant>>,
    pub structs: PrimaryMap<ConstantStructId, ConstantStruct>,
    pub tables: HashMap<TableIndex, ConstantTable>,
    pub hints: BranchHints,
}

impl Constants {
    /// Finds what every optimization of this module's functions may rely on. It may read all of the module's code.
    pub fn of(ModuleEnv { module, options, .. }: &ModuleEnv) -> Self {
        let mut constants = Self {
            globals: SecondaryMap::new(),
            structs: PrimaryMap::new(),
            tables: HashMap::new(),
            hints: BranchHints::of(module),
        };
        if options.devirtualize {
            for (index, global) in module.globals.iter().filter(|(_, global)| !global.ty.mutable) {
                constants.globals[index] = global.init.and_then(|init| constants.evaluate(module, init));
            }
            constants.find_tables(module);
        }
        constants
    }

    fn evaluate(&mut self, module: &Module, expression: ConstExpr) -> Option<Constant> {
        match expression {
            ConstExpr::Bits(bits) => Some(Constant::Bits(bits)),
            ConstExpr::Func(func) => Some(Constant::Func(func)),
            ConstExpr::Code(span) => self.evaluate_code(module, span),
        }
    }

    fn evaluate_code(&mut self, module: &Module, span: Span) -> Option<Constant> {
        let mut stack: Vec<Option<Constant>> = Vec::new();
        for operator in OperatorsReader::new(module.reader(span).ok()?) {
            let value = match operator.ok()? {
                Operator::End => break,
                Operator::I32Const { value } => Some(Constant::Bits(value.cast_unsigned().into())),
                Operator::I64Const { value } => Some(Constant::Bits(value.cast_unsigned())),
                Operator::F32Const { value } => Some(Constant::Bits(value.bits().into())),
                Operator::F64Const { value } => Some(Constant::Bits(value.bits())),
                Operator::RefNull { .. } => Some(Constant::Bits(0)),
                Operator::RefFunc { function_index } => Some(Constant::Func(FuncIndex(function_index))),
                Operator::GlobalGet { global_index } => self.globals[GlobalIndex(global_index)],
                Operator::StructNew { struct_type_index } => {
                    let ty = TypeIndex(struct_type_index);
                    let layout = &module.types[ty].layout().fields;
                    let values = stack.drain(stack.len() - layout.len()..);
                    let fields = values.zip(layout).map(|(value, field)| value.filter(|_| !field.mutable)).collect();
                    Some(Constant::Struct(self.structs.push(ConstantStruct { ty, fields })))
                }
                Operator::V128Const { .. } | Operator::StructNewDefault { .. } => None,
                Operator::ArrayNewFixed { array_size, .. } => {
                    stack.truncate(stack.len() - array_size as usize);
                    None
                }
                _ => return None,
            };
            stack.push(value);
        }
        stack.pop()?
    }

    fn find_tables(&mut self, module: &Module) {
        let mut tables = HashMap::new();
        for &index in module.unwritten_tables() {
            let table = &module.tables[index];
            let is_candidate = !table.ty.element.heap.is_managed() && table.ty.limits.minimum <= LARGEST_TABLE;
            // One copy is of bounded size, but a module may declare many tables.
            if let Some(init) = table.init.filter(|_| is_candidate && tables.len() < 8).and_then(element) {
                tables.insert(index, vec![init; table.ty.limits.minimum as usize]);
            }
        }
        self.apply_segments(module, &mut tables);
        self.tables = tables.into_iter().map(|(index, elements)| (index, ConstantTable::new(elements))).collect();
    }

    /// Copies the active segments, and gives up each table whose contents are then in doubt.
    fn apply_segments(&mut self, module: &Module, tables: &mut HashMap<TableIndex, Vec<PackedOption<FuncIndex>>>) {
        // An instance whose instantiation failed half way can still be reached through an imported table.
        let mut is_certain = true;
        for segment in module.elements.values() {
            let items: Option<Vec<_>> = match &segment.items {
                ElementItems::Functions(functions) => Some(functions.iter().map(|&func| func.into()).collect()),
                ElementItems::Expressions(expressions) => expressions.iter().copied().map(element).collect(),
            };
            is_certain &= items.is_some();
            let ElementMode::Active { table, offset } = segment.mode else { continue };
            let items = items.unwrap_or_default();
            let start = match self.evaluate(module, offset) {
                Some(Constant::Bits(start)) => start,
                _ => u64::MAX,
            };
            let end = start.checked_add(items.len() as u64);
            is_certain &= start != u64::MAX && end.is_some_and(|end| end <= module.tables[table].ty.limits.minimum);
            if !is_certain {
                tables.remove(&table);
            } else if let Some(elements) = tables.get_mut(&table) {
                elements[start as usize..][..items.len()].copy_from_slice(&items);
            }
        }
    }
}

/// The function, or null, that an expression plainly is.
fn element(expression: ConstExpr) -> Option<PackedOption<FuncIndex>> {
    match expression {
        ConstExpr::Bits(_) => Some(None.into()),
        ConstExpr::Func(func) => Some(func.into()),
        ConstExpr::Code(_) => None,
    }
}

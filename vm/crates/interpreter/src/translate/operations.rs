//! The opcodes that become calls into the runtime.

use mimeo_module::*;
use mimeo_runtime::Trap;
use wasmparser::{MemArg, Operator};

use super::{Translator, memory_of};
use crate::instr::{Action, Instr};
use crate::operation::Extension::{Sign, Zero};
use crate::operation::Operation::{self, *};
use crate::slots::{Kind, Slot};

const SCALAR: Option<Kind> = Some(Kind::Scalar);
const MANAGED: Option<Kind> = Some(Kind::Managed);

impl Translator<'_> {
    pub(super) fn runtime_operator(&mut self, operator: &Operator<'_>) {
        let (hty, nullable) = match *operator {
            Operator::RefCastNonNull { hty } => (hty, false),
            Operator::RefCastNullable { hty } => (hty, true),
            _ => {
                let (operation, operands, result) = describe(self.module, operator);
                return self.operation(operation, operands, result);
            }
        };
        let success = self.test_top(RefType { nullable, heap: self.module.heap_type(hty) });
        self.trap_if_zero(success, Trap::CastFailure);
    }

    /// Emits an operation that pops `operands` values.
    pub(super) fn operation(&mut self, operation: Operation, operands: usize, result: Option<Kind>) {
        let first = self.settle_top(operands);
        if operation.charges_fuel() {
            self.store_fuel();
        }
        let instr = Instr::new(Action::Operation, first.0, self.function.operations.len() as u32, 0);
        self.function.operations.push(operation);
        // The operands are still on the stack, and so among the roots.
        if operation.collects() {
            self.emit_site(instr)
        } else {
            self.emit(instr)
        }
        self.truncate(self.operands.len() - operands);
        if let Some(kind) = result {
            self.push_home(kind);
        }
    }

    /// Tests the type of the top operand, which stays. Gives the slot above it, where the answer is.
    pub(super) fn test_top(&mut self, ty: RefType) -> Slot {
        let (reference, copy) = (self.top(), self.push_home(Kind::Scalar));
        self.copy_operand(copy, reference);
        self.operation(RefTest(ty), 1, None);
        copy
    }
}

/// An opcode's operation, the number of its operands and the kind of its result.
fn describe(module: &Module, operator: &Operator<'_>) -> (Operation, usize, Option<Kind>) {
    let fields = |ty: u32| &module.types[TypeIndex(ty)].layout().fields;
    let element = |ty: u32| module.types[TypeIndex(ty)].element().storage;
    let struct_get = |ty, index: u32, extension| {
        let field = fields(ty)[index as usize];
        (StructGet(field, extension), 1, Some(field.storage.unpacked().into()))
    };
    let array_get = |ty, extension| (ArrayGet(element(ty), extension), 2, Some(element(ty).unpacked().into()));
    let test = |hty, nullable| (RefTest(RefType { nullable, heap: module.heap_type(hty) }), 1, SCALAR);
    let wait =
        |memarg: MemArg, width| (AtomicWait { memory: memory_of(memarg), offset: memarg.offset, width }, 3, SCALAR);
    match *operator {
        Operator::MemorySize { mem } => (MemorySize(MemoryIndex(mem)), 0, SCALAR),
        Operator::MemoryGrow { mem } => (MemoryGrow(MemoryIndex(mem)), 1, SCALAR),
        Operator::MemoryFill { mem } => (MemoryFill(MemoryIndex(mem)), 3, None),
        Operator::MemoryCopy { dst_mem, src_mem } => {
            (MemoryCopy { target: MemoryIndex(dst_mem), source: MemoryIndex(src_mem) }, 3, None)
        }
        Operator::MemoryInit { data_index, mem } => (MemoryInit(MemoryIndex(mem), DataIndex(data_index)), 3, None),
        Operator::DataDrop { data_index } => (DataDrop(DataIndex(data_index)), 0, None),
        Operator::MemoryAtomicWait32 { memarg } => wait(memarg, 4),
        Operator::MemoryAtomicWait64 { memarg } => wait(memarg, 8),
        Operator::MemoryAtomicNotify { memarg } => {
            (AtomicNotify { memory: memory_of(memarg), offset: memarg.offset }, 2, SCALAR)
        }

        Operator::TableGet { table } => {
            let table = TableIndex(table);
            (TableGet(table), 1, Some(ValType::Ref(module.tables[table].ty.element).into()))
        }
        Operator::TableSet { table } => (TableSet(TableIndex(table)), 2, None),
        Operator::TableSize { table } => (TableSize(TableIndex(table)), 0, SCALAR),
        Operator::TableGrow { table } => (TableGrow(TableIndex(table)), 2, SCALAR),
        Operator::TableFill { table } => (TableFill(TableIndex(table)), 3, None),
        Operator::TableCopy { dst_table, src_table } => {
            (TableCopy { target: TableIndex(dst_table), source: TableIndex(src_table) }, 3, None)
        }
        Operator::TableInit { elem_index, table } => (TableInit(TableIndex(table), ElemIndex(elem_index)), 3, None),
        Operator::ElemDrop { elem_index } => (ElemDrop(ElemIndex(elem_index)), 0, None),

        Operator::RefFunc { function_index } => (RefFunc(FuncIndex(function_index)), 0, SCALAR),
        Operator::RefTestNonNull { hty } => test(hty, false),
        Operator::RefTestNullable { hty } => test(hty, true),
        Operator::RefI31 => (RefI31, 1, MANAGED),
        Operator::I31GetS => (I31Get(Sign), 1, SCALAR),
        Operator::I31GetU => (I31Get(Zero), 1, SCALAR),

        Operator::StructNew { struct_type_index: ty } => (StructNew(TypeIndex(ty)), fields(ty).len(), MANAGED),
        Operator::StructNewDefault { struct_type_index: ty } => (StructNewDefault(TypeIndex(ty)), 0, MANAGED),
        Operator::StructGet { struct_type_index: ty, field_index } => struct_get(ty, field_index, Zero),
        Operator::StructGetU { struct_type_index: ty, field_index } => struct_get(ty, field_index, Zero),
        Operator::StructGetS { struct_type_index: ty, field_index } => struct_get(ty, field_index, Sign),
        Operator::StructSet { struct_type_index: ty, field_index } => {
            (StructSet(fields(ty)[field_index as usize]), 2, None)
        }

        Operator::ArrayNew { array_type_index: ty } => (ArrayNew(TypeIndex(ty)), 2, MANAGED),
        Operator::ArrayNewDefault { array_type_index: ty } => (ArrayNewDefault(TypeIndex(ty)), 1, MANAGED),
        Operator::ArrayNewFixed { array_type_index: ty, array_size: len } => {
            (ArrayNewFixed(TypeIndex(ty), len), len as usize, MANAGED)
        }
        Operator::ArrayNewData { array_type_index: ty, array_data_index: data } => {
            (ArrayNewData(TypeIndex(ty), DataIndex(data)), 2, MANAGED)
        }
        Operator::ArrayNewElem { array_type_index: ty, array_elem_index: elem } => {
            (ArrayNewElem(TypeIndex(ty), ElemIndex(elem)), 2, MANAGED)
        }
        Operator::ArrayGet { array_type_index: ty } | Operator::ArrayGetU { array_type_index: ty } => {
            array_get(ty, Zero)
        }
        Operator::ArrayGetS { array_type_index: ty } => array_get(ty, Sign),
        Operator::ArraySet { array_type_index: ty } => (ArraySet(element(ty)), 3, None),
        Operator::ArrayLen => (ArrayLen, 1, SCALAR),
        Operator::ArrayFill { array_type_index: ty } => (ArrayFill(element(ty)), 4, None),
        Operator::ArrayCopy { .. } => (ArrayCopy, 5, None),
        Operator::ArrayInitData { array_data_index: data, .. } => (ArrayInitData(DataIndex(data)), 4, None),
        Operator::ArrayInitElem { array_elem_index: elem, .. } => (ArrayInitElem(ElemIndex(elem)), 4, None),
        _ => unreachable!("validation refuses {operator:?}"),
    }
}

//! The instructions on an instance's tables, globals and functions.

use mimeo_code::RuntimeCall;
use mimeo_module::{ConstExpr, FuncIndex, GlobalIndex, TableIndex, ValType};
use mimeo_runtime::Trap;
use mimeo_runtime::context::{ContextOffset, GlobalPlace};
use mimeo_templates::{Op, Reg};
use wasmparser::Operator;

use super::access::Address;
use super::backend::Backend;
use super::function::Function;
use super::value::{Ty, Value};

impl<B: Backend> Function<'_, B> {
    #[inline(never)]
    pub fn global_get(&mut self, index: GlobalIndex) {
        let global = &self.module.globals[index];
        let ty = Ty::from(global.ty.content);
        match global.init {
            Some(ConstExpr::Bits(bits)) if !global.ty.mutable && ty.size() == 4 => {
                self.push(Value::constant(ty, bits as i32))
            }
            Some(ConstExpr::Bits(bits)) if !global.ty.mutable && ty.size() == 8 => self.push_constant(ty, bits),
            _ => {
                let value = self.result(ty);
                let (base, offset) = self.global_address(index);
                B::load(&mut self.asm, ty, value.reg(), base, offset);
                self.push(value);
            }
        }
    }

    #[inline(never)]
    pub fn global_set(&mut self, index: GlobalIndex) {
        let (value, (base, offset)) = (self.pop(), self.global_address(index));
        self.write(value, base, offset);
        self.release(value);
    }

    #[inline(always)]
    fn global_address(&mut self, index: GlobalIndex) -> (Reg, i32) {
        match self.env.layout.global(index) {
            GlobalPlace::Inline(cell) => (B::CONTEXT, cell.0),
            GlobalPlace::Indirect(cell) => {
                B::load(&mut self.asm, Ty::I64, B::SCRATCH, B::CONTEXT, cell.0);
                (B::SCRATCH, 0)
            }
        }
    }

    pub fn ref_func(&mut self, func: FuncIndex) {
        let reference = self.result(Ty::I32);
        let reg = reference.reg();
        if let Some(defined) = self.module.defined(func) {
            B::load(&mut self.asm, Ty::I32, reg, B::CONTEXT, ContextOffset::FUNC_BASE.0);
            self.compute(Op::I32Add, reg, reg, defined.0 as i32);
        } else {
            B::load(&mut self.asm, Ty::I32, reg, B::CONTEXT, self.env.layout.imported_function(func).0);
        }
        self.push(reference);
    }

    /// Traps unless `index` is within the table, and leaves the table's base in the scratch register.
    pub fn check_table_index(&mut self, table: TableIndex, index: Reg, trap: Trap) {
        let (view, limits) = (self.env.layout.table(table), self.module.tables[table].ty.limits);
        let outside = match i32::try_from(limits.minimum) {
            Ok(size) if limits.maximum == Some(limits.minimum) => self.compare_with(Op::I64GeU, index, size),
            _ => {
                B::load(&mut self.asm, Ty::I64, B::SCRATCH, B::CONTEXT, view.len.0);
                self.compare_with(Op::I64GeU, index, B::SCRATCH)
            }
        };
        self.trap_if(outside, trap);
        B::load(&mut self.asm, Ty::I64, B::SCRATCH, B::CONTEXT, view.base.0);
    }

    /// Compiles `operator` if it is about a table.
    pub fn table_operator(&mut self, operator: &Operator) -> bool {
        let module = self.module;
        let index_type = |table| Ty::index(module.tables[TableIndex(table)].ty.is_64);
        match *operator {
            Operator::TableGet { table } => self.table_get(TableIndex(table)),
            Operator::TableSet { table } => self.table_set(TableIndex(table)),
            Operator::TableSize { table } => {
                let size = self.result(index_type(table));
                B::load(&mut self.asm, Ty::I64, size.reg(), B::CONTEXT, self.env.layout.table(TableIndex(table)).len.0);
                self.push(size);
            }
            Operator::TableGrow { table } => {
                self.call_runtime(RuntimeCall::TableGrow, &[table], Some(index_type(table)))
            }
            Operator::TableFill { table } => self.call_runtime(RuntimeCall::TableFill, &[table], None),
            Operator::TableCopy { dst_table, src_table } => {
                self.call_runtime(RuntimeCall::TableCopy, &[dst_table, src_table], None);
            }
            Operator::TableInit { elem_index, table } => {
                self.call_runtime(RuntimeCall::TableInit, &[elem_index, table], None)
            }
            Operator::ElemDrop { elem_index } => self.call_runtime(RuntimeCall::ElemDrop, &[elem_index], None),
            _ => return false,
        }
        true
    }

    fn table_get(&mut self, table: TableIndex) {
        let index = self.pop_to_register();
        self.check_table_index(table, index.reg(), Trap::TableOutOfBounds);
        self.release(index);
        let element = self.result(ValType::Ref(self.module.tables[table].ty.element).into());
        B::load_element(&mut self.asm, Ty::I32, element.reg(), B::SCRATCH, index.reg());
        self.push(element);
    }

    fn table_set(&mut self, table: TableIndex) {
        let (plan, element, index) = (self.plans.of(Op::I32Store), self.pop(), self.pop());
        let (element, index) = (self.storable(plan, element), self.in_temporary(index));
        self.check_table_index(table, index.reg(), Trap::TableOutOfBounds);
        self.compute(Op::I64Shl, index.reg(), index.reg(), 2);
        self.emit_store(plan, element, Address::indexed(B::SCRATCH, index, 0), None);
    }
}

//! The tables, globals and function references of the instance.

use cranelift_codegen::ir::condcodes::IntCC;
use cranelift_codegen::ir::types::{I32, I64};
use cranelift_codegen::ir::{InstBuilder, Value};
use mimeo_code::RuntimeCall;
use mimeo_module::{FuncIndex, GlobalIndex, RefType, TableIndex, ValType};
use mimeo_runtime::context::GlobalPlace;
use mimeo_runtime::{Ref, Trap};

use super::Translator;
use super::context::Region;
use super::values::ir_type;
use crate::constants::Constant;

impl Translator<'_, '_> {
    pub(super) fn ref_func(&mut self, func: FuncIndex) -> Value {
        let reference = match self.module.defined(func) {
            Some(defined) => {
                let base = self.func_base();
                self.ins().iadd_imm_u(base, i64::from(defined.0))
            }
            None => self.context_field(I32, self.env.layout.imported_function(func)),
        };
        if self.env.options.devirtualize {
            self.facts.set_constant(reference, Constant::Func(func));
        }
        self.typed(reference, ValType::Ref(RefType { nullable: false, heap: self.module.func_type(func).heap_type() }))
    }

    /// The value of a place that never changes. `load` reads it if it is not known, or is an object that may move.
    pub(super) fn constant_or(
        &mut self,
        known: Option<Constant>,
        ty: ValType,
        load: impl FnOnce(&mut Self) -> Value,
    ) -> Value {
        let value = match known {
            Some(Constant::Bits(bits)) => self.bits(ty, bits),
            Some(Constant::Func(func)) => self.ref_func(func),
            Some(Constant::Struct(id)) => {
                let object = load(self);
                self.facts.set_constant(object, Constant::Struct(id));
                let heap = self.module.types[self.constants.structs[id].ty].heap_type();
                return self.typed(object, ValType::Ref(RefType { nullable: false, heap }));
            }
            None => return load(self),
        };
        self.metadata.statistics.loads_forwarded += 1;
        self.typed(value, ty)
    }

    fn global_address(&mut self, global: GlobalIndex) -> (Value, i32) {
        match self.env.layout.global(global) {
            GlobalPlace::Inline(cell) => (self.pinned, cell.0),
            GlobalPlace::Indirect(cell) => (self.context_field(I64, cell), 0),
        }
    }

    pub(super) fn global_get(&mut self, global: GlobalIndex) -> Value {
        let ty = self.module.globals[global].ty;
        self.constant_or(self.constants.globals[global], ty.content, |this| {
            let is_forwarded = !ty.mutable && matches!(ty.content, ValType::Ref(_)) && this.env.options.devirtualize;
            if is_forwarded {
                return this.immutable_global(global);
            }
            let (pointer, offset) = this.global_address(global);
            let value = this.load(ir_type(ty.content), Region::Global, pointer, offset);
            this.typed(value, ty.content)
        })
    }

    /// An immutable reference, which is read once for all the places that one read dominates, and before any loop.
    fn immutable_global(&mut self, global: GlobalIndex) -> Value {
        let ty = self.module.globals[global].ty.content;
        // Among the facts, the globals pass for the fields of the context.
        let key = (self.pinned, global.0, ty);
        let value = self.frozen_value(key, |this| {
            let outermost = (this.facts.loop_depth() > 0).then_some(0);
            this.before_loop(outermost, key, ty, |this| {
                let (pointer, offset) = this.global_address(global);
                this.load(I32, Region::Global, pointer, offset)
            })
        });
        self.typed(value, ty)
    }

    pub(super) fn global_set(&mut self, global: GlobalIndex) {
        let value = self.pop();
        let (pointer, offset) = self.global_address(global);
        self.store(Region::Global, value, pointer, offset);
    }

    fn table_len(&mut self, table: TableIndex) -> Value {
        let limits = self.module.tables[table].ty.limits;
        match limits.maximum == Some(limits.minimum) || self.constants.tables.contains_key(&table) {
            true => self.i64(limits.minimum),
            false => self.context_field(I64, self.env.layout.table(table).len),
        }
    }

    fn table_element_address(&mut self, table: TableIndex, index: Value, trap: Trap) -> Value {
        let (index, len) = (self.widen(index), self.table_len(table));
        let is_outside = self.ins().icmp(IntCC::UnsignedGreaterThanOrEqual, index, len);
        self.trap_if(is_outside, trap);
        let base = self.context_field(I64, self.env.layout.table(table).base);
        self.element_address(base, index, size_of::<Ref>() as u32)
    }

    /// The function that a table is proven to hold at `index`.
    pub(super) fn constant_element(&self, table: TableIndex, index: Value) -> Option<FuncIndex> {
        let index = usize::try_from(self.as_constant(index)?).ok()?;
        self.constants.tables.get(&table)?.elements.get(index)?.expand()
    }

    pub(super) fn read_table(&mut self, table: TableIndex, index: Value, trap: Trap) -> Value {
        let ty = ValType::Ref(self.module.tables[table].ty.element);
        self.constant_or(self.constant_element(table, index).map(Constant::Func), ty, |this| {
            let address = this.table_element_address(table, index, trap);
            let element = this.load(I32, Region::Table, address, 0);
            this.typed(element, ty)
        })
    }

    pub(super) fn table_set(&mut self, table: TableIndex) {
        let [index, value] = self.pop_array();
        let address = self.table_element_address(table, index, Trap::TableOutOfBounds);
        self.store(Region::Table, value, address, 0);
    }

    pub(super) fn table_size(&mut self, table: TableIndex) -> Value {
        let len = self.table_len(table);
        self.narrow_unless(self.module.tables[table].ty.is_64, len)
    }

    pub(super) fn table_grow(&mut self, table: TableIndex) -> Value {
        let before = self.runtime_instruction(RuntimeCall::TableGrow, &[table.0]);
        self.narrow_unless(self.module.tables[table].ty.is_64, before)
    }
}

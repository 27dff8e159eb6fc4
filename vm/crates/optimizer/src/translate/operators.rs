//! Sends each operator to the code that translates it.

use anyhow::anyhow;
use cranelift_codegen::ir::InstBuilder;
use cranelift_codegen::ir::Opcode;
use cranelift_codegen::ir::condcodes::IntCC;
use mimeo_code::RuntimeCall;
use mimeo_module::{FuncIndex, GlobalIndex, HeapType, MemoryIndex, RefType, TableIndex, TagIndex, TypeIndex, ValType};
use mimeo_runtime::Trap;
use mimeo_templates::Instruction;
use wasmparser::Operator;

use super::Translator;
use super::control::Kind;
use crate::Refusal;

impl Translator<'_, '_> {
    /// Translates an operator that control can reach, or one that ends an arm.
    pub(super) fn operator(&mut self, operator: &Operator<'_>) -> Result<(), Refusal> {
        use Operator::*;
        match *operator {
            Nop => {}
            Unreachable => self.trap(Trap::UnreachableCodeReached),
            Block { blockty } => self.open_block(Kind::Block, blockty),
            Loop { blockty } => self.open_loop(blockty, None),
            If { blockty } => self.open_if(blockty),
            Else => self.else_(),
            End => self.end()?,
            Br { relative_depth } => self.br(relative_depth),
            BrIf { relative_depth } => {
                let condition = self.pop();
                self.branch_when(condition, true, self.construct_at(relative_depth));
            }
            BrTable { ref targets } => self.br_table(targets)?,
            BrOnNull { relative_depth } => {
                let reference = self.pop();
                self.branch_when(reference, false, self.construct_at(relative_depth));
                self.facts.set_non_null(reference);
                self.push(reference);
            }
            BrOnNonNull { relative_depth } => {
                self.branch_when(self.peek(), true, self.construct_at(relative_depth));
                self.pop();
            }
            BrOnCast { relative_depth, from_ref_type: from, to_ref_type: to } => {
                self.branch_on_cast(relative_depth, self.module.ref_type(from), self.module.ref_type(to), true);
            }
            BrOnCastFail { relative_depth, from_ref_type: from, to_ref_type: to } => {
                self.branch_on_cast(relative_depth, self.module.ref_type(from), self.module.ref_type(to), false);
            }
            Return => self.return_(),

            Call { function_index } => self.call(FuncIndex(function_index), false)?,
            ReturnCall { function_index } => self.call(FuncIndex(function_index), true)?,
            CallIndirect { type_index, table_index } => {
                self.call_indirect(TypeIndex(type_index), TableIndex(table_index), false)?
            }
            ReturnCallIndirect { type_index, table_index } => {
                self.call_indirect(TypeIndex(type_index), TableIndex(table_index), true)?
            }
            CallRef { type_index } => self.call_ref(TypeIndex(type_index), false)?,
            ReturnCallRef { type_index } => self.call_ref(TypeIndex(type_index), true)?,

            TryTable { ref try_table } => self.open_try_table(try_table),
            Try { blockty } => self.open_try(blockty),
            Catch { tag_index } => self.catch(Some(TagIndex(tag_index))),
            CatchAll => self.catch(None),
            Delegate { relative_depth } => self.end_try(Some(relative_depth)),
            Throw { tag_index } => self.throw(TagIndex(tag_index)),
            Rethrow { relative_depth } => self.rethrow(relative_depth),
            ThrowRef => {
                let exception = self.pop();
                self.throw_ref(exception);
            }

            Drop => _ = self.pop(),
            LocalSet { local_index } => {
                let value = self.pop();
                self.local_set(local_index, value);
            }
            LocalTee { local_index } => self.local_set(local_index, self.peek()),
            GlobalSet { global_index } => self.global_set(GlobalIndex(global_index)),

            MemorySize { mem } => self.memory_size(MemoryIndex(mem)),
            MemoryGrow { mem } => self.memory_grow(MemoryIndex(mem)),
            MemoryFill { mem } => self.memory_fill(MemoryIndex(mem)),
            MemoryCopy { dst_mem, src_mem } => self.memory_copy(MemoryIndex(dst_mem), MemoryIndex(src_mem)),
            MemoryInit { data_index, mem } => _ = self.runtime_instruction(RuntimeCall::MemoryInit, &[data_index, mem]),
            DataDrop { data_index } => _ = self.runtime_instruction(RuntimeCall::DataDrop, &[data_index]),
            MemoryAtomicWait32 { memarg } => self.synchronize(RuntimeCall::AtomicWait32, memarg),
            MemoryAtomicWait64 { memarg } => self.synchronize(RuntimeCall::AtomicWait64, memarg),
            MemoryAtomicNotify { memarg } => self.synchronize(RuntimeCall::AtomicNotify, memarg),
            AtomicFence { .. } => _ = self.ins().fence(),

            ContNew { cont_type_index } => self.cont_new(TypeIndex(cont_type_index)),
            ContBind { argument_index, result_index } => {
                self.cont_bind(TypeIndex(argument_index), TypeIndex(result_index))
            }
            Resume { .. } | ResumeThrow { .. } | ResumeThrowRef { .. } | Suspend { .. } | Switch { .. } => {
                self.transfer(operator)?
            }

            I64Add128 => self.combine_pairs(Opcode::Iadd),
            I64Sub128 => self.combine_pairs(Opcode::Isub),
            I64MulWideS => self.multiply_wide(true),
            I64MulWideU => self.multiply_wide(false),

            TableSet { table } => self.table_set(TableIndex(table)),
            TableFill { table } => _ = self.runtime_instruction(RuntimeCall::TableFill, &[table]),
            TableCopy { dst_table, src_table } => {
                _ = self.runtime_instruction(RuntimeCall::TableCopy, &[dst_table, src_table])
            }
            TableInit { elem_index, table } => {
                _ = self.runtime_instruction(RuntimeCall::TableInit, &[elem_index, table])
            }
            ElemDrop { elem_index } => _ = self.runtime_instruction(RuntimeCall::ElemDrop, &[elem_index]),

            StructSet { struct_type_index, field_index } => self.struct_set(TypeIndex(struct_type_index), field_index),
            ArraySet { array_type_index } => self.array_set(TypeIndex(array_type_index)),
            ArrayFill { array_type_index } => self.array_fill(TypeIndex(array_type_index)),
            ArrayCopy { array_type_index_dst, .. } => self.array_copy(TypeIndex(array_type_index_dst)),
            ArrayInitData { array_data_index, .. } => {
                _ = self.runtime_instruction(RuntimeCall::ArrayInitData, &[array_data_index])
            }
            ArrayInitElem { array_elem_index, .. } => {
                _ = self.runtime_instruction(RuntimeCall::ArrayInitElem, &[array_elem_index])
            }

            RefAsNonNull => self.check_non_null(self.peek(), Trap::NullReference),
            RefIsNull => {
                let reference = self.pop();
                let is_null = self.ins().icmp_imm_u(IntCC::Equal, reference, 0);
                self.push_flag(is_null);
            }
            RefEq => {
                let [left, right] = self.pop_array();
                let is_same = self.ins().icmp(IntCC::Equal, left, right);
                self.push_flag(is_same);
            }
            RefTestNonNull { hty } => self.ref_test(self.reference_type(hty, false)),
            RefTestNullable { hty } => self.ref_test(self.reference_type(hty, true)),
            RefCastNonNull { hty } => self.ref_cast(self.reference_type(hty, false)),
            RefCastNullable { hty } => self.ref_cast(self.reference_type(hty, true)),
            // Both hierarchies have the same representation.
            AnyConvertExtern | ExternConvertAny => {}

            _ => match Instruction::from_operator(operator) {
                Some(instruction) => self.ordinary(instruction),
                None => self.value_operator(operator)?,
            },
        }
        Ok(())
    }

    /// Translates an operator that pushes one value, and has no block.
    fn value_operator(&mut self, operator: &Operator<'_>) -> Result<(), Refusal> {
        use Operator::*;
        let value = match *operator {
            LocalGet { local_index } => self.local_get(local_index),
            GlobalGet { global_index } => self.global_get(GlobalIndex(global_index)),
            I32Const { value } => self.i32(value.cast_unsigned()),
            I64Const { value } => self.i64(value.cast_unsigned()),
            F32Const { value } => self.bits(ValType::F32, value.bits().into()),
            F64Const { value } => self.bits(ValType::F64, value.bits()),
            V128Const { value } => self.vector(u128::from_le_bytes(*value.bytes())),
            Select | TypedSelect { .. } => {
                let [first, second, condition] = self.pop_array();
                let chosen = self.ins().select(condition, first, second);
                match *operator {
                    TypedSelect { ty } => self.typed(chosen, self.module.val_type(ty)),
                    _ => chosen,
                }
            }

            TableSize { table } => self.table_size(TableIndex(table)),
            TableGrow { table } => self.table_grow(TableIndex(table)),
            TableGet { table } => {
                let index = self.pop();
                self.read_table(TableIndex(table), index, Trap::TableOutOfBounds)
            }

            RefNull { .. } => self.i32(0),
            RefFunc { function_index } => self.ref_func(FuncIndex(function_index)),
            RefI31 => {
                let value = self.pop();
                let shifted = self.ins().ishl_imm_u(value, 1);
                let reference = self.ins().bor_imm_u(shifted, 1);
                self.refine(reference, RefType { nullable: false, heap: HeapType::I31 });
                reference
            }
            I31GetS | I31GetU => {
                let reference = self.pop();
                self.check_non_null(reference, Trap::NullI31);
                match operator {
                    I31GetS => self.ins().sshr_imm_u(reference, 1),
                    _ => self.ins().ushr_imm_u(reference, 1),
                }
            }

            StructNew { struct_type_index: ty } => self.struct_new(TypeIndex(ty), true),
            StructNewDefault { struct_type_index: ty } => self.struct_new(TypeIndex(ty), false),
            StructGet { struct_type_index: ty, field_index } | StructGetU { struct_type_index: ty, field_index } => {
                self.struct_get(TypeIndex(ty), field_index, false)
            }
            StructGetS { struct_type_index: ty, field_index } => self.struct_get(TypeIndex(ty), field_index, true),

            ArrayNew { array_type_index: ty } => self.array_new(TypeIndex(ty), true),
            ArrayNewDefault { array_type_index: ty } => self.array_new(TypeIndex(ty), false),
            ArrayNewFixed { array_type_index: ty, array_size } => {
                let elements = self.pop_many(array_size as usize);
                self.array_of(TypeIndex(ty), &elements)
            }
            ArrayNewData { array_type_index: ty, array_data_index } => {
                self.array_from_runtime(RuntimeCall::ArrayNewData, &[ty, array_data_index])
            }
            ArrayNewElem { array_type_index: ty, array_elem_index } => {
                self.array_from_runtime(RuntimeCall::ArrayNewElem, &[ty, array_elem_index])
            }
            ArrayGet { array_type_index: ty } | ArrayGetU { array_type_index: ty } => {
                self.array_get(TypeIndex(ty), false)
            }
            ArrayGetS { array_type_index: ty } => self.array_get(TypeIndex(ty), true),
            ArrayLen => {
                let array = self.pop();
                self.array_len(array)
            }
            _ => return Err(anyhow!("no translation for {operator:?}").into()),
        };
        self.push(value);
        Ok(())
    }

    fn reference_type(&self, heap: wasmparser::HeapType, nullable: bool) -> RefType {
        RefType { nullable, heap: self.module.heap_type(heap) }
    }
}

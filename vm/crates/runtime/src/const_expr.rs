//! Evaluates constant expressions.

use mimeo_module::{ConstExpr, FuncIndex, GlobalIndex, Module, TypeIndex, ValType};
use wasmparser::{Operator, OperatorsReader};

use super::{Cause, InstanceId, RawVal, Ref, Store};

/// An operand. A managed reference waits among the heap's scoped roots, as later operands may allocate.
#[derive(Clone, Copy)]
enum Operand {
    Plain(RawVal),
    Rooted(usize),
}

impl Store {
    /// The value of an expression in an instance's module. A reference in it is not yet a root.
    #[inline]
    pub(super) fn evaluate(&mut self, instance: InstanceId, expression: ConstExpr) -> Result<RawVal, Cause> {
        match expression {
            ConstExpr::Bits(bits) => Ok(bits.into()),
            ConstExpr::Func(func) => Ok(self.instances[instance].func_ref(func).into()),
            ConstExpr::Code(span) => {
                let module = self.instances[instance].module.clone();
                let scope = self.heap.roots.scoped.len();
                let evaluator = Evaluator { store: self, module: &module, instance, stack: Vec::new() };
                let result = evaluator.run(OperatorsReader::new(module.reader(span).map_err(anyhow::Error::new)?));
                self.heap.roots.scoped.truncate(scope);
                result
            }
        }
    }
}

struct Evaluator<'a> {
    store: &'a mut Store,
    module: &'a Module,
    instance: InstanceId,
    stack: Vec<Operand>,
}

impl Evaluator<'_> {
    fn run(mut self, operators: OperatorsReader<'_>) -> Result<RawVal, Cause> {
        for operator in operators {
            let operand = match operator.map_err(anyhow::Error::from)? {
                Operator::End => break,
                Operator::AnyConvertExtern | Operator::ExternConvertAny => continue,
                operator => self.step(operator)?,
            };
            self.stack.push(operand);
        }
        Ok(self.pop())
    }

    fn step(&mut self, operator: Operator<'_>) -> Result<Operand, Cause> {
        let plain: RawVal = match operator {
            Operator::I32Const { value } => value.cast_unsigned().into(),
            Operator::I64Const { value } => value.cast_unsigned().into(),
            Operator::F32Const { value } => value.bits().into(),
            Operator::F64Const { value } => value.bits().into(),
            Operator::V128Const { value } => u128::from_le_bytes(*value.bytes()).into(),
            // The low half of a 64-bit sum, difference or product is the 32-bit one.
            Operator::I32Add | Operator::I64Add => self.binary(u64::wrapping_add),
            Operator::I32Sub | Operator::I64Sub => self.binary(u64::wrapping_sub),
            Operator::I32Mul | Operator::I64Mul => self.binary(u64::wrapping_mul),
            Operator::RefNull { .. } => Ref::NULL.into(),
            Operator::RefI31 => Ref::i31(self.pop().u32()).into(),
            Operator::RefFunc { function_index } => {
                self.store.instances[self.instance].func_ref(FuncIndex(function_index)).into()
            }
            Operator::GlobalGet { global_index } => {
                let global =
                    &self.store.globals[self.store.instances[self.instance].globals[GlobalIndex(global_index)]];
                return Ok(self.hold(global.cell.get(), global.ty.content));
            }
            operator => {
                let object = self.allocate(operator)?;
                return Ok(self.root(object));
            }
        };
        Ok(Operand::Plain(plain))
    }

    fn allocate(&mut self, operator: Operator<'_>) -> Result<Ref, Cause> {
        let ty = |index| &self.module.types[TypeIndex(index)];
        match operator {
            Operator::StructNew { struct_type_index } | Operator::StructNewDefault { struct_type_index } => {
                let ty = ty(struct_type_index);
                let object = self.store.new_object(ty)?;
                for field in ty.layout().fields.iter().rev() {
                    let value = if matches!(operator, Operator::StructNew { .. }) { self.pop() } else { RawVal::ZERO };
                    self.store.heap.set(object, field.offset, field.storage, value);
                }
                Ok(object)
            }
            Operator::ArrayNew { array_type_index } | Operator::ArrayNewDefault { array_type_index } => {
                let length = self.pop().u32();
                let value = if matches!(operator, Operator::ArrayNew { .. }) { self.pop() } else { RawVal::ZERO };
                self.store.new_filled_array(ty(array_type_index), length, value)
            }
            Operator::ArrayNewFixed { array_type_index, array_size } => {
                let ty = ty(array_type_index);
                let array = self.store.new_array(ty, array_size)?;
                for index in (0..array_size).rev() {
                    let value = self.pop();
                    self.store.heap.array_set(array, ty.element().storage, index, value)?;
                }
                Ok(array)
            }
            _ => unreachable!("validation admits no {operator:?} in a constant expression"),
        }
    }

    fn binary(&mut self, operation: fn(u64, u64) -> u64) -> RawVal {
        let right = self.pop().u64();
        operation(self.pop().u64(), right).into()
    }

    fn hold(&mut self, value: RawVal, ty: ValType) -> Operand {
        if ty.is_managed() { self.root(value.reference()) } else { Operand::Plain(value) }
    }

    fn root(&mut self, reference: Ref) -> Operand {
        self.store.heap.roots.scoped.push(reference);
        Operand::Rooted(self.store.heap.roots.scoped.len() - 1)
    }

    fn pop(&mut self) -> RawVal {
        match self.stack.pop().expect("the expression is valid") {
            Operand::Plain(value) => value,
            Operand::Rooted(index) => self.store.heap.roots.scoped[index].into(),
        }
    }
}

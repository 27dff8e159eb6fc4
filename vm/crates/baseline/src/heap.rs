//! Structs, arrays and `i31`. An access through null faults, so that it needs no test.

use cranelift_entity::packed_option::PackedOption;
use mimeo_code::tables::LiveRefId;
use mimeo_code::{RuntimeCall, Stub, Symbol};
use mimeo_module::object_layout::{ARRAY_ELEMENTS_OFFSET, ARRAY_LENGTH_OFFSET, CARD_BITS, Field, Header, array_size};
use mimeo_module::{DefinedType, StorageType, TypeIndex, ValType};
use mimeo_runtime::Trap;
use mimeo_runtime::context::{ContextOffset, StoreOffset};
use mimeo_templates::{Op, Reg};
use wasmparser::Operator;

use super::access::{Address, plain_access};
use super::assembler::Label;
use super::backend::{Backend, Transfer};
use super::function::Function;
use super::sites::SlowPath;
use super::value::{Place, Ty, Value};

/// A larger struct is cleared by a loop.
const LARGEST_UNROLLED: i32 = 64;

/// The call that allocates when the inline attempt finds no room.
pub struct Allocation {
    size: u32,
    object: Reg,
    live_refs: PackedOption<LiveRefId>,
    resume: Label,
}

/// The opcodes that load a field with zeros above it, load it with its sign, and store it.
fn field_access(storage: StorageType) -> [Op; 3] {
    match storage {
        StorageType::I8 => [Op::I32Load8U, Op::I32Load8S, Op::I32Store8],
        StorageType::I16 => [Op::I32Load16U, Op::I32Load16S, Op::I32Store16],
        StorageType::Val(ty) => {
            let (load, store) = plain_access(ty.into());
            [load, load, store]
        }
    }
}

impl<B: Backend> Function<'_, B> {
    /// Compiles `operator` if it makes or accesses an object or an `i31`.
    pub fn heap_operator(&mut self, operator: &Operator) -> bool {
        let module = self.module;
        let ty = |index| -> &DefinedType { &module.types[TypeIndex(index)] };
        let field = |index, field: u32| ty(index).layout().fields[field as usize];
        let element = |index| ty(index).element().storage;
        let made = Some(Ty::Managed);
        match *operator {
            Operator::StructNew { struct_type_index } => self.struct_new(ty(struct_type_index)),
            Operator::StructNewDefault { struct_type_index } => self.struct_new_default(ty(struct_type_index)),
            Operator::StructGet { struct_type_index, field_index }
            | Operator::StructGetU { struct_type_index, field_index } => {
                self.struct_get(field(struct_type_index, field_index), false);
            }
            Operator::StructGetS { struct_type_index, field_index } => {
                self.struct_get(field(struct_type_index, field_index), true)
            }
            Operator::StructSet { struct_type_index, field_index } => {
                self.struct_set(field(struct_type_index, field_index))
            }

            Operator::ArrayNew { array_type_index } => {
                self.pass_element();
                self.call_runtime(RuntimeCall::ArrayNew, &[array_type_index], made);
            }
            Operator::ArrayNewDefault { array_type_index } => {
                B::float_constant(&mut self.asm, Ty::V128, B::FLOAT_SCRATCH, 0);
                self.write_overflow(Value::temporary(Ty::V128, B::FLOAT_SCRATCH), 0);
                self.call_runtime(RuntimeCall::ArrayNew, &[array_type_index], made);
            }
            Operator::ArrayNewFixed { array_type_index, array_size } => {
                self.array_new_fixed(ty(array_type_index), array_size)
            }
            Operator::ArrayNewData { array_type_index, array_data_index } => {
                self.call_runtime(RuntimeCall::ArrayNewData, &[array_type_index, array_data_index], made);
            }
            Operator::ArrayNewElem { array_type_index, array_elem_index } => {
                self.call_runtime(RuntimeCall::ArrayNewElem, &[array_type_index, array_elem_index], made);
            }
            Operator::ArrayGet { array_type_index } | Operator::ArrayGetU { array_type_index } => {
                self.array_get(element(array_type_index), false);
            }
            Operator::ArrayGetS { array_type_index } => self.array_get(element(array_type_index), true),
            Operator::ArraySet { array_type_index } => self.array_set(element(array_type_index)),
            Operator::ArrayLen => {
                let length =
                    Field { offset: ARRAY_LENGTH_OFFSET, storage: StorageType::Val(ValType::I32), mutable: false };
                self.get_field(length, false, Trap::NullArray);
            }
            Operator::ArrayFill { .. } => {
                self.pass_element();
                self.call_runtime(RuntimeCall::ArrayFill, &[], None);
            }
            Operator::ArrayCopy { .. } => self.call_runtime(RuntimeCall::ArrayCopy, &[], None),
            Operator::ArrayInitData { array_data_index, .. } => {
                self.call_runtime(RuntimeCall::ArrayInitData, &[array_data_index], None)
            }
            Operator::ArrayInitElem { array_elem_index, .. } => {
                self.call_runtime(RuntimeCall::ArrayInitElem, &[array_elem_index], None)
            }

            Operator::RefI31 => {
                let value = self.pop();
                let value = self.in_temporary(value);
                self.compute(Op::I32Shl, value.reg(), value.reg(), 1);
                self.compute(Op::I32Or, value.reg(), value.reg(), 1);
                self.push(value.retyped(Ty::Managed));
            }
            Operator::I31GetS => self.i31_get(Op::I32ShrS),
            Operator::I31GetU => self.i31_get(Op::I32ShrU),
            _ => return false,
        }
        true
    }

    fn i31_get(&mut self, shift: Op) {
        let reference = self.pop_to_register();
        let null = self.trap_label(Trap::NullI31);
        B::jump_if_zero(&mut self.asm, reference.reg(), true, null);
        self.release(reference);
        let value = self.result(Ty::I32);
        self.compute(shift, value.reg(), reference.reg(), 1);
        self.push(value);
    }

    /// Moves the value under the length to the overflow area, where the runtime takes an element of any type.
    fn pass_element(&mut self) {
        let (len, element) = (self.pop_to_register(), self.pop());
        self.write_overflow(element, 0);
        self.release(element);
        self.push(len);
    }

    /// The address of a part of `object`, which is in a register.
    pub fn heap_address(&mut self, object: Value, offset: u32) -> Address {
        B::load(&mut self.asm, Ty::I64, B::SCRATCH, B::CONTEXT, ContextOffset::HEAP_BASE.0);
        Address::indexed(B::SCRATCH, object, offset as i32)
    }

    /// Loads into the register of `result`, and pushes that.
    pub fn load_field(
        &mut self,
        storage: StorageType,
        signed: bool,
        result: Value,
        address: Address,
        trap: Option<Trap>,
    ) {
        self.emit_load(self.plans.of(field_access(storage)[usize::from(signed)]), result.reg(), address, trap);
        self.push(result);
    }

    fn struct_get(&mut self, field: Field, signed: bool) {
        self.get_field(field, signed, Trap::NullStruct);
    }

    fn get_field(&mut self, field: Field, signed: bool, if_null: Trap) {
        let object = self.pop_to_register();
        self.release(object);
        let result = self.result(field.storage.unpacked().into());
        let address = self.heap_address(object, field.offset).borrowed();
        self.load_field(field.storage, signed, result, address, Some(if_null));
    }

    fn struct_set(&mut self, field: Field) {
        let (plan, value, object) = (self.plans.of(field_access(field.storage)[2]), self.pop(), self.pop());
        let (value, object) = (self.storable(plan, value), self.in_register(object));
        self.barrier(field.storage, value, object);
        let address = self.heap_address(object, field.offset);
        self.emit_store(plan, value, address, Some(Trap::NullStruct));
    }

    /// Marks the card at the heap offset in `place`, if `value` is a reference that may be to a young object.
    fn barrier(&mut self, storage: StorageType, value: Value, place: Value) {
        if !storage.unpacked().is_managed() || value.is(Place::Constant) {
            return;
        }
        let (plan, card) = (self.plans.of(Op::I32Store8), self.allocate(Ty::I32));
        let mark = self.storable(plan, Value::constant(Ty::I32, 1));
        self.compute(Op::I32ShrU, card.reg(), place.reg(), CARD_BITS as i32);
        self.load_store_context(B::SCRATCH);
        B::load(&mut self.asm, Ty::I64, B::SCRATCH, B::SCRATCH, StoreOffset::CARDS.0);
        self.emit_store(plan, mark, Address::indexed(B::SCRATCH, card, 0), None);
    }

    /// Pops an index and an array, and checks them. Gives the heap offset [`ARRAY_ELEMENTS_OFFSET`] below the element.
    fn element_offset(&mut self, element: StorageType) -> Value {
        let (index, array) = (self.pop(), self.pop());
        let (index, array) = (self.in_temporary(index), self.in_register(array));
        let length = self.heap_address(array, ARRAY_LENGTH_OFFSET).borrowed();
        self.emit_load(self.plans.of(Op::I32Load), B::SCRATCH, length, Some(Trap::NullArray));
        let outside = self.compare_with(Op::I32GeU, index.reg(), B::SCRATCH);
        self.trap_if(outside, Trap::ArrayOutOfBounds);
        if element.size() > 1 {
            self.compute(Op::I64Shl, index.reg(), index.reg(), element.size().ilog2() as i32);
        }
        self.compute(Op::I64Add, index.reg(), index.reg(), array.reg());
        self.release(array);
        index
    }

    fn array_get(&mut self, element: StorageType, signed: bool) {
        let offset = self.element_offset(element);
        let address = self.heap_address(offset, ARRAY_ELEMENTS_OFFSET);
        self.stack.free = self.stack.free.union(address.owned);
        let result = self.result(element.unpacked().into());
        self.load_field(element, signed, result, address.borrowed(), None);
    }

    fn array_set(&mut self, element: StorageType) {
        let (plan, value) = (self.plans.of(field_access(element)[2]), self.pop());
        let value = self.storable(plan, value);
        let offset = self.element_offset(element);
        self.barrier(element, value, offset);
        let address = self.heap_address(offset, ARRAY_ELEMENTS_OFFSET);
        self.emit_store(plan, value, address, None);
    }

    fn struct_new(&mut self, ty: &DefinedType) {
        let (object, pointer) = self.new_object(ty);
        self.fill_fields(&ty.layout().fields, pointer);
        self.push(object);
    }

    fn struct_new_default(&mut self, ty: &DefinedType) {
        let (object, pointer) = self.new_object(ty);
        let (size, header) = (ty.layout().size as i32, size_of::<Header>() as i32);
        B::store_constant(&mut self.asm, Ty::I32, 0, pointer.reg(), header);
        if size <= LARGEST_UNROLLED {
            (8..size).step_by(8).for_each(|offset| B::store_constant(&mut self.asm, Ty::I64, 0, pointer.reg(), offset));
        } else {
            let again = self.asm.label();
            self.compute(Op::I64Add, B::SCRATCH, pointer.reg(), size - 8);
            self.asm.bind(again);
            B::store_constant(&mut self.asm, Ty::I64, 0, B::SCRATCH, 0);
            B::add_constant(&mut self.asm, B::SCRATCH, -8);
            let has_more = self.compare_with(Op::I64Ne, B::SCRATCH, pointer.reg());
            B::jump_if(&mut self.asm, has_more, again);
        }
        self.release(pointer);
        self.push(object);
    }

    fn array_new_fixed(&mut self, ty: &DefinedType, length: u32) {
        let storage = ty.element().storage;
        let (array, pointer) = self.allocate_object(ty, array_size(storage, length) as u32);
        B::store_constant(&mut self.asm, Ty::I32, length as i32, pointer.reg(), ARRAY_LENGTH_OFFSET as i32);
        for index in (0..length).rev() {
            self.pop_into(storage, pointer, ARRAY_ELEMENTS_OFFSET + index * storage.size());
        }
        self.release(pointer);
        self.push(array);
    }

    /// Pops a value for each field of the object at `pointer`, and frees that register.
    pub fn fill_fields(&mut self, fields: &[Field], pointer: Value) {
        fields.iter().rev().for_each(|field| self.pop_into(field.storage, pointer, field.offset));
        self.release(pointer);
    }

    fn pop_into(&mut self, storage: StorageType, pointer: Value, offset: u32) {
        let (plan, value) = (self.plans.of(field_access(storage)[2]), self.pop());
        let value = self.storable(plan, value);
        self.emit_store(plan, value, Address::at(pointer.reg(), offset as i32), None);
    }

    /// Allocates a struct or an exception.
    pub fn new_object(&mut self, ty: &DefinedType) -> (Value, Value) {
        self.allocate_object(ty, ty.layout().size)
    }

    /// Returns the reference and the address of a new object that has only its header.
    fn allocate_object(&mut self, ty: &DefinedType, size: u32) -> (Value, Value) {
        // The slow path is a call.
        self.vacate_registers();
        self.locals.may.stale = self.locals.may.stale.union(self.locals.volatile);
        let [object, end, limit] = [Ty::Managed, Ty::I64, Ty::I32].map(|ty| self.allocate(ty));
        let (no_room, resume) = (self.asm.label(), self.asm.label());
        self.load_store_context(B::SCRATCH);
        B::load(&mut self.asm, Ty::I32, object.reg(), B::SCRATCH, StoreOffset::HEAP_NEXT.0);
        B::load(&mut self.asm, Ty::I32, limit.reg(), B::SCRATCH, StoreOffset::HEAP_LIMIT.0);
        self.compute(Op::I64Add, end.reg(), object.reg(), size as i32);
        let is_full = self.compare_with(Op::I64GtU, end.reg(), limit.reg());
        B::jump_if(&mut self.asm, is_full, no_room);
        B::store(&mut self.asm, Ty::I32, end.reg(), B::SCRATCH, StoreOffset::HEAP_NEXT.0);
        self.asm.bind(resume);
        let live_refs = self.live_operands();
        self.defer(no_room, SlowPath::Allocate(Allocation { size, object: object.reg(), live_refs, resume }));

        let (pointer, header) = (end, limit);
        B::load(&mut self.asm, Ty::I64, pointer.reg(), B::CONTEXT, ContextOffset::HEAP_BASE.0);
        self.compute(Op::I64Add, pointer.reg(), pointer.reg(), object.reg());
        B::load(&mut self.asm, Ty::I32, header.reg(), B::CONTEXT, self.env.object_header(ty).0);
        B::store(&mut self.asm, Ty::I32, header.reg(), pointer.reg(), 0);
        self.release(header);
        (object, pointer)
    }

    pub fn emit_allocation_call(&mut self, Allocation { size, object, live_refs, resume }: Allocation) {
        self.save_registers();
        B::constant(&mut self.asm, B::INT_PARAMS[0], size.into());
        B::call_through(&mut self.asm, Transfer::Call, Symbol::StubCell(Stub::Runtime(RuntimeCall::Allocate)));
        self.note_call_with(None.into(), live_refs);
        B::copy(&mut self.asm, Ty::Managed, object, B::INT_RESULTS[0]);
        self.reload(self.locals.saved_at_calls);
        B::jump(&mut self.asm, resume);
    }
}

//! Allocation in the managed heap, and the fields of structs and exceptions.

use cranelift_codegen::ir::condcodes::IntCC;
use cranelift_codegen::ir::types::{I8, I16, I32, I64};
use cranelift_codegen::ir::{Inst, InstBuilder, MemFlagsData, Type, Value};
use mimeo_code::RuntimeCall;
use mimeo_module::object_layout::{CARD_BITS, Field};
use mimeo_module::{DefinedType, RefType, StorageType, TypeIndex, ValType};
use mimeo_runtime::context::StoreOffset;
use mimeo_runtime::{Ref, Trap};

use super::Translator;
use super::context::Region;
use super::control::Label;
use super::facts::FieldKey;
use super::values::{Values, ir_type};
use crate::constants::Constant;
use crate::trap_codes;

fn region_of(field: Field) -> Region {
    if field.mutable { Region::Field } else { Region::FrozenObject }
}

fn key_of(object: Value, field: Field) -> FieldKey {
    (object, field.offset, field.storage.unpacked())
}

impl Translator<'_, '_> {
    /// An object of `size` bytes, a 64-bit value, with only its header written.
    pub(super) fn allocate(&mut self, ty: &DefinedType, size: Value) -> Value {
        let (mut done, slow, height) = (Label::new(&[ValType::I32]), self.new_block(), self.stack.len());
        let next = self.store_field(I32, Region::Allocator, StoreOffset::HEAP_NEXT);
        let limit = self.store_field(I32, Region::Runtime, StoreOffset::HEAP_LIMIT);
        let (start, limit) = (self.widen(next), self.widen(limit));
        let end = self.ins().iadd(start, size);
        let fits = self.ins().icmp(IntCC::UnsignedLessThanOrEqual, end, limit);
        self.continue_if(fits, slow);
        let end = self.ins().ireduce(I32, end);
        self.set_store_field(Region::Allocator, StoreOffset::HEAP_NEXT, end);
        self.push(next);
        self.fall_to(&mut done);

        self.continue_in(slow, true);
        let room = self.call_runtime(RuntimeCall::Allocate, &[size], &[]);
        let room = self.ins().ireduce(I32, room);
        self.push(room);
        self.fall_to(&mut done);

        self.arrive_at(done, height);
        let object = self.pop();
        self.manage(object);
        let (address, header) = (self.object_address(object), self.object_header(ty));
        self.store(Region::FrozenObject, header, address, 0);
        object
    }

    /// A struct or an exception with these fields.
    pub(super) fn new_object(&mut self, ty: &DefinedType, values: &[Value]) -> Value {
        let size = self.i64(ty.layout().size.into());
        let object = self.allocate(ty, size);
        let address = self.object_address(object);
        for (&field, &value) in ty.layout().fields.iter().zip(values) {
            self.write_storage(field.storage, self.regions.flags(region_of(field)), value, address, field.offset);
        }
        object
    }

    /// Notes the type of an object that has just been made.
    pub(super) fn fresh(&mut self, object: Value, ty: &DefinedType) -> Value {
        self.typed(object, ValType::Ref(RefType { nullable: false, heap: ty.heap_type() }))
    }

    pub(super) fn struct_new(&mut self, ty: TypeIndex, has_operands: bool) -> Value {
        let ty = &self.module.types[ty];
        let fields = &ty.layout().fields;
        let values: Values = match has_operands {
            true => self.pop_many(fields.len()),
            false => fields.iter().map(|field| self.zero(field.storage.unpacked())).collect(),
        };
        let object = self.new_object(ty, &values);
        for (&field, value) in fields.iter().zip(values) {
            if self.is_forwarded(field) {
                self.facts.set_field(key_of(object, field), value);
            }
        }
        self.fresh(object, ty)
    }

    fn is_forwarded(&self, field: Field) -> bool {
        !field.mutable && matches!(field.storage, StorageType::Val(_)) && self.env.options.devirtualize
    }

    pub(super) fn struct_get(&mut self, ty: TypeIndex, index: u32, is_signed: bool) -> Value {
        let ty = &self.module.types[ty];
        let (field, object) = (ty.layout().fields[index as usize], self.pop());
        if !self.is_forwarded(field) {
            let value = self.read_field(object, field, Some(Trap::NullStruct));
            return if is_signed { self.extend_sign(field.storage, value) } else { value };
        }
        let known = match self.facts.constant(object) {
            // Behind a cast that will fail, the object may be of any other type.
            Some(Constant::Struct(id)) if self.module.types[self.constants.structs[id].ty].is_subtype_of(ty) => {
                self.constants.structs[id].fields[index as usize]
            }
            _ => None,
        };
        let unpacked = field.storage.unpacked();
        let value = self.constant_or(known, unpacked, |this| {
            this.frozen_value(key_of(object, field), |this| this.read_frozen_field(object, ty, field))
        });
        self.typed(value, unpacked)
    }

    /// The value of an immutable field, from an earlier load or store if there is one.
    pub(super) fn frozen_value(&mut self, key: FieldKey, load: impl FnOnce(&mut Self) -> Value) -> Value {
        if let Some(value) = self.facts.field(key) {
            self.metadata.statistics.loads_forwarded += 1;
            return value;
        }
        let value = load(self);
        self.facts.set_field(key, value);
        value
    }

    /// Reads an immutable field. A reference, such as a vtable or a method, is read before the loops that allow it.
    fn read_frozen_field(&mut self, object: Value, ty: &DefinedType, field: Field) -> Value {
        let unpacked = field.storage.unpacked();
        let hoistable = self.facts.loops.iter().enumerate().find_map(|(depth, entered)| {
            let before = entered.invariants.get(&object)?;
            (self.is_subtype(before.heap, ty.heap_type())).then_some((depth, before.nullable))
        });
        let (Some((depth, nullable)), ValType::Ref(content)) = (hoistable, unpacked) else {
            return self.read_field(object, field, Some(Trap::NullStruct));
        };
        self.check_non_null(object, Trap::NullStruct);
        // The loop may never get here, so the early load must not fault: for null it reads the context, and gives null.
        let early_type = ValType::Ref(RefType { nullable: nullable || content.nullable, ..content });
        self.before_loop(Some(depth), key_of(object, field), early_type, |this| {
            let address = this.object_address(object);
            if !nullable {
                return this.load(I32, Region::FrozenObject, address, field.offset as i32);
            }
            let (address, harmless) = (this.ins().iadd_imm_u(address, i64::from(field.offset)), this.store_context());
            let address = this.ins().select(object, address, harmless);
            let loaded = this.load(I32, Region::FrozenObject, address, 0);
            this.ins().select(object, loaded, object)
        })
    }

    /// Gives the reference that `load` computes with straight code, which is moved before the loop at `depth`.
    pub(super) fn before_loop(
        &mut self,
        depth: Option<usize>,
        key: FieldKey,
        ty: ValType,
        load: impl FnOnce(&mut Self) -> Value,
    ) -> Value {
        let (Some(depth), ValType::Ref(reference)) = (depth, ty) else { return load(self) };
        self.metadata.statistics.loads_forwarded += 1;
        if let Some(&value) = self.facts.loops[depth].hoisted.get(&key) {
            return value;
        }
        let first = self.builder.func.dfg.num_insts();
        let value = load(self);
        let (function, entered) = (&mut *self.builder.func, &mut self.facts.loops[depth]);
        for inst in (first..function.dfg.num_insts()).map(|index| Inst::from_u32(index as u32)) {
            function.layout.remove_inst(inst);
            function.layout.insert_inst(inst, entered.preheader);
        }
        entered.hoisted.insert(key, value);
        entered.invariants.insert(value, reference);
        if ty.is_managed() {
            self.manage(value);
        }
        value
    }

    pub(super) fn struct_set(&mut self, ty: TypeIndex, index: u32) {
        let field = self.module.types[ty].layout().fields[index as usize];
        let [object, value] = self.pop_array();
        if self.needs_barrier(field.storage, value) {
            self.mark_card(object, None);
        }
        let (flags, address) =
            (self.object_flags(object, Region::Field, Some(Trap::NullStruct)), self.object_address(object));
        self.write_storage(field.storage, flags, value, address, field.offset);
    }

    /// Whether `value` may be a reference to a young object.
    pub(super) fn needs_barrier(&self, storage: StorageType, value: Value) -> bool {
        storage.unpacked().is_managed() && self.as_constant(value).is_none()
    }

    /// The barrier for a struct, or for the element of an array of references with this index.
    pub(super) fn mark_card(&mut self, object: Value, index: Option<Value>) {
        let offset = self.widen(object);
        let offset = index.map_or(offset, |index| self.element_address(offset, index, size_of::<Ref>() as u32));
        let card = self.ins().ushr_imm_u(offset, i64::from(CARD_BITS));
        let cards = self.store_field(I64, Region::Runtime, StoreOffset::CARDS);
        let (address, mark) = (self.ins().iadd(cards, card), self.ins().iconst(I8, 1));
        self.store(Region::Allocator, mark, address, 0);
    }

    /// The flags of an access to an object. Any field of null faults, which is the check for null if one is needed.
    pub(super) fn object_flags(&mut self, object: Value, region: Region, if_null: Option<Trap>) -> MemFlagsData {
        let trap = if_null.filter(|_| !self.facts.is_non_null(object));
        self.facts.set_non_null(object);
        self.regions.flags(region).with_trap_code(trap.map(trap_codes::encode_fault))
    }

    pub(super) fn check_non_null(&mut self, reference: Value, trap: Trap) {
        if !self.facts.is_non_null(reference) {
            self.trap_unless(reference, trap);
            self.facts.set_non_null(reference);
        }
    }

    pub(super) fn read_field(&mut self, object: Value, field: Field, if_null: Option<Trap>) -> Value {
        let (flags, address) = (self.object_flags(object, region_of(field), if_null), self.object_address(object));
        self.read_storage(field.storage, flags, address, field.offset)
    }

    /// Reads a field or an element. A packed one is extended with zeros.
    pub(super) fn read_storage(
        &mut self,
        storage: StorageType,
        flags: MemFlagsData,
        pointer: Value,
        offset: u32,
    ) -> Value {
        let value = self.ins().load(stored_type(storage), flags, pointer, offset as i32);
        match storage {
            StorageType::I8 | StorageType::I16 => self.ins().uextend(I32, value),
            StorageType::Val(ty) => self.typed(value, ty),
        }
    }

    pub(super) fn extend_sign(&mut self, storage: StorageType, value: Value) -> Value {
        let packed = self.ins().ireduce(stored_type(storage), value);
        self.ins().sextend(I32, packed)
    }

    pub(super) fn write_storage(
        &mut self,
        storage: StorageType,
        flags: MemFlagsData,
        value: Value,
        pointer: Value,
        offset: u32,
    ) {
        let value = match storage {
            StorageType::I8 | StorageType::I16 => self.ins().ireduce(stored_type(storage), value),
            StorageType::Val(_) => value,
        };
        self.ins().store(flags, value, pointer, offset as i32);
    }
}

pub fn stored_type(storage: StorageType) -> Type {
    match storage {
        StorageType::I8 => I8,
        StorageType::I16 => I16,
        StorageType::Val(ty) => ir_type(ty),
    }
}

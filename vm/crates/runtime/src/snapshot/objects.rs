//! Makes a snapshot's objects again, and turns its values into those of the store, checking each against its type.

use anyhow::{Context, Result, anyhow, bail, ensure};
use bytes::{Buf, Bytes};
use mimeo_module::object_layout::*;
use mimeo_module::{Composite, HeapType, RefType, StorageType, TypeHandle, ValType};

use super::{Contents, LoadObject, Object, Reference, Value};
use crate::{Cause, InstanceId, RawVal, Ref, Store, TagId, sparse};

/// Where each of a snapshot's objects is. None is a root yet, so they go stale at the next allocation.
pub(super) struct Objects(Vec<Ref>);

/// The beginning of an object.
struct Head {
    header: Header,
    /// An array's length, or an exception's tag.
    second_word: u32,
    size: u64,
}

impl Store {
    pub(super) fn restore_objects(&mut self, contents: &Contents, load: &mut LoadObject<'_>) -> Result<Objects> {
        let saved = &contents.state.heap;
        if saved.objects.is_empty() {
            return Ok(Objects(Vec::new()));
        }
        let (mut total, mut external) = (0_u64, Vec::new());
        for (position, object) in saved.objects.iter().enumerate() {
            total = total.saturating_add(self.head(object).with_context(|| format!("in object {position}"))?.size);
            if let Object::Extern(bytes) = object {
                external.push(load(bytes)?);
            }
        }
        // No header or padding is larger than these allow for, so a small file cannot ask for a large heap.
        let items = (saved.objects.len() + saved.references.len()) as u64;
        let mut numbers = contents.slice(saved.numbers)?;
        ensure!(total <= 16 * items + 8 * numbers.len() as u64, "the objects lack some of their contents");

        let mut next = self.allocate(total).map_err(|cause| match cause {
            Cause::Trap(trap) => anyhow!(trap),
            Cause::Error(error) => error,
            Cause::Exception(_) => unreachable!("an allocation throws nothing"),
        })?;
        let (mut objects, mut external) = (Objects(Vec::with_capacity(saved.objects.len())), external.into_iter());
        for object in &saved.objects {
            let Head { header, second_word, size } = self.head(object)?;
            self.heap.set_word(next, 0, header.0);
            self.heap.set_word(next, ARRAY_LENGTH_OFFSET, second_word);
            if header == Header::EXTERN {
                self.heap.make_extern(next, external.next().expect("each has been loaded"));
            }
            objects.0.push(next);
            next.0 += size as u32;
        }

        let mut references = saved.references.iter().copied();
        for (position, &object) in objects.0.iter().enumerate() {
            let filled = self.fill_object(&objects, object, &mut numbers, &mut references);
            filled.with_context(|| format!("in object {position}"))?;
        }
        ensure!(numbers.is_empty() && references.next().is_none(), "some contents belong to no object");
        Ok(objects)
    }

    fn head(&self, object: &Object) -> Result<Head> {
        let instance =
            |id: InstanceId| self.instances.get(id).with_context(|| format!("there is no instance {}", id.0));
        let ty = |id, index| instance(id)?.module.types.get(index).context("its module has no such type");
        let fixed =
            |ty: &TypeHandle, second_word| Head { header: Header::of(ty), second_word, size: ty.layout().size.into() };
        Ok(match *object {
            Object::Struct(id, index) => {
                let ty = ty(id, index)?;
                ensure!(matches!(ty.composite, Composite::Struct(_)), "its type is not that of a struct");
                fixed(ty, 0)
            }
            Object::Array(id, index, length) => {
                let ty = ty(id, index)?;
                let Composite::Array(element) = ty.composite else { bail!("its type is not that of an array") };
                Head { header: Header::of(ty), second_word: length, size: array_size(element.storage, length) }
            }
            Object::Exception(id, index) => {
                let tag: TagId = *instance(id)?.tags.get(index).context("its module has no such tag")?;
                fixed(&self.tags[tag], tag.0)
            }
            Object::Extern(_) => Head { header: Header::EXTERN, second_word: 0, size: OBJECT_ALIGNMENT.into() },
        })
    }

    fn fill_object(
        &mut self,
        objects: &Objects,
        object: Ref,
        numbers: &mut Bytes,
        references: &mut impl Iterator<Item = Reference>,
    ) -> Result<()> {
        const LACKING: &str = "it lacks some of its contents";
        let mut copy = |store: &mut Self, offset: u32, len: u32| -> Result<()> {
            sparse::copy(store.heap.bytes_mut(object.0 + offset, len), numbers.get(..len as usize).context(LACKING)?);
            numbers.advance(len as usize);
            Ok(())
        };
        if let Some(bytes) = self.heap.number_array(object) {
            return copy(self, ARRAY_ELEMENTS_OFFSET, bytes);
        }
        for field in self.heap.fields(object) {
            match field.storage {
                StorageType::Val(ValType::Ref(ty)) => {
                    let reference = objects.reference(self, references.next().context(LACKING)?, ty)?;
                    self.heap.set_word(object, field.offset, reference.0);
                }
                number => copy(self, field.offset, number.size())?,
            }
        }
        Ok(())
    }
}

impl Objects {
    pub fn value(&self, store: &Store, value: Value, ty: ValType) -> Result<RawVal> {
        Ok(match (value, ty) {
            (Value::I32(bits), ValType::I32) | (Value::F32(bits), ValType::F32) => bits.into(),
            (Value::I64(bits), ValType::I64) | (Value::F64(bits), ValType::F64) => bits.into(),
            (Value::V128(bytes), ValType::V128) => u128::from_le_bytes(bytes).into(),
            (Value::Ref(reference), ValType::Ref(ty)) => self.reference(store, reference, ty)?.into(),
            _ => bail!("a value is not of type {ty}"),
        })
    }

    #[inline]
    pub fn reference(&self, store: &Store, reference: Reference, ty: RefType) -> Result<Ref> {
        let found = match (reference, ty.heap.top()) {
            (Reference::Null, _) => Some(Ref::NULL),
            (Reference::Func(instance, index), HeapType::Func) => {
                let instance = store.instances.get(instance).filter(|it| it.module.functions.is_valid(index));
                instance.map(|instance| instance.func_ref(index))
            }
            (Reference::I31(value), HeapType::Any | HeapType::Extern) => Some(Ref::i31(value)),
            (Reference::Object(position), top @ (HeapType::Any | HeapType::Extern | HeapType::Exn)) => {
                let is_exception = |object| store.heap.header(object).kind() == ObjectKind::Exception;
                self.0.get(position as usize).copied().filter(|&object| is_exception(object) == (top == HeapType::Exn))
            }
            _ => None,
        };
        found.filter(|&found| store.ref_matches(found, ty)).ok_or_else(|| misfit(ty))
    }
}

#[cold]
fn misfit(ty: RefType) -> anyhow::Error {
    anyhow!("a reference is not of type {ty}")
}

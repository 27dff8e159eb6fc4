//! Checks that a snapshot changes nothing immutable, as optimized code relies on what a module's constants are.

use std::collections::HashMap;

use mimeo_module::object_layout::ObjectKind;
use mimeo_module::{StorageType, ValType};

use crate::heap::Heap;
use crate::{RawVal, Ref};

/// Pairs the objects that instantiation has made with those that are to replace them.
#[derive(Default)]
pub(super) struct Constants(HashMap<Ref, Ref>);

impl Constants {
    /// Whether two values of a type are the same in all that no instruction could have changed.
    pub fn agree(&mut self, heap: &Heap, ty: ValType, made: RawVal, saved: RawVal) -> bool {
        let mut objects = Vec::new();
        let mut agree = self.may_agree(StorageType::Val(ty), made, saved, &mut objects);
        while agree && let Some((made, saved)) = objects.pop() {
            let header = heap.header(made);
            agree = header == heap.header(saved)
                && (header.kind() != ObjectKind::Array || heap.array_len(made) == heap.array_len(saved))
                && heap.fields(made).filter(|field| !field.mutable).all(|field| {
                    let [made, saved] = [made, saved].map(|object| heap.get(object, field.offset, field.storage));
                    self.may_agree(field.storage, made, saved, &mut objects)
                });
        }
        agree
    }

    /// Leaves a new pair of objects for later.
    fn may_agree(&mut self, storage: StorageType, made: RawVal, saved: RawVal, objects: &mut Vec<(Ref, Ref)>) -> bool {
        let pair = (made.reference(), saved.reference());
        if !(storage.unpacked().is_managed() && pair.0.is_object() && pair.1.is_object()) {
            return (made.u128() ^ saved.u128()) << (u128::BITS - 8 * storage.size()) == 0;
        }
        *self.0.entry(pair.0).or_insert_with(|| objects.push_mut(pair).1) == pair.1
    }
}

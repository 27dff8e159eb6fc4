//! Keeps the shapes that were surveyed last, since one snapshot is restored many times, and by many processes.
//!
//! The stored form is private to one build of Mimeo.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use crate::frame_shape::{FrameShape, FrameShapes};
use crate::{DefinedFuncIndex, Module, ModuleOffset, RefType, TypeIndex, ValType};

#[derive(Default)]
pub(crate) struct RecentShapes {
    shapes: FrameShapes,
    /// Whether they have been surveyed since the stored form was last taken.
    are_new: bool,
}

#[derive(Serialize, Deserialize)]
struct StoredShape {
    func: DefinedFuncIndex,
    offset: ModuleOffset,
    awaits: Option<TypeIndex>,
    locals: Vec<(u32, StoredType)>,
    operands: Vec<StoredType>,
}

/// Type ids differ between processes, so a defined type goes by its index.
#[derive(Serialize, Deserialize)]
enum StoredType {
    Plain(ValType),
    Defined { nullable: bool, index: TypeIndex },
}

impl Module {
    pub(crate) fn remember_shapes(&self, shapes: &FrameShapes) {
        *self.recent_shapes.lock() = RecentShapes { shapes: shapes.clone(), are_new: true };
    }

    pub(crate) fn remembered_shapes(&self, offsets: &[ModuleOffset]) -> Option<FrameShapes> {
        let recent = self.recent_shapes.lock();
        offsets.iter().map(|offset| Some((*offset, recent.shapes.get(offset)?.clone()))).collect()
    }

    /// The stored form of the last shapes, unless it has been taken before.
    pub fn take_new_shapes(&self) -> Option<Vec<u8>> {
        let mut recent = self.recent_shapes.lock();
        std::mem::take(&mut recent.are_new).then_some(())?;
        let ty = |ty: ValType| match (ty, ty.type_id()) {
            (ValType::Ref(RefType { nullable, .. }), Some(id)) => {
                StoredType::Defined { nullable, index: self.first_indices[&id] }
            }
            _ => StoredType::Plain(ty),
        };
        let stored = recent.shapes.values().map(|shape| StoredShape {
            func: shape.func,
            offset: shape.offset,
            awaits: shape.awaits,
            locals: shape.locals.iter().map(|&(index, local)| (index, ty(local))).collect(),
            operands: shape.operands.iter().copied().map(ty).collect(),
        });
        postcard::to_allocvec(&stored.collect::<Vec<_>>()).ok()
    }

    /// Spares a survey. Frames are checked against the result, so `stored` must have been taken from the same bytes.
    pub fn recall_shapes(&self, stored: &[u8]) {
        let Ok(stored) = postcard::from_bytes::<Vec<StoredShape>>(stored) else { return };
        let ty = |ty| match ty {
            StoredType::Plain(ty) => ty,
            StoredType::Defined { nullable, index } => {
                ValType::Ref(RefType { nullable, heap: self.types[index].heap_type() })
            }
        };
        let shapes = stored.into_iter().map(|StoredShape { func, offset, awaits, locals, operands }| {
            let locals = locals.into_iter().map(|(index, local)| (index, ty(local))).collect();
            let operands = operands.into_iter().map(ty).collect();
            (offset, Arc::new(FrameShape { func, offset, awaits, locals, operands }))
        });
        *self.recent_shapes.lock() = RecentShapes { shapes: shapes.collect(), are_new: false };
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn recalled_shapes_have_the_type_ids_of_their_new_process() {
        let decode = |text| Module::decode(wat::parse_str(text).unwrap().into()).unwrap();
        let text = "(type $t (struct (field i8 i16 f64 i8)))
            (func (param (ref $t) i64 anyref) (drop (local.get 0)) (drop (local.get 1)) (drop (local.get 2)))";
        let first = decode(text);
        let offset = first.bodies[DefinedFuncIndex(0)].start;
        first.frame_shapes(vec![offset], 3).unwrap();
        let stored = first.take_new_shapes().unwrap();
        assert!(first.take_new_shapes().is_none());
        drop(first);

        let _takes_the_ids = decode("(type (array (mut v128))) (type (struct (field v128 i8)))");
        let second = decode(text);
        second.recall_shapes(&stored);
        let recalled = second.frame_shapes(vec![offset], 3).unwrap();
        assert!(second.take_new_shapes().is_none(), "they have been surveyed again");
        assert_eq!(recalled[&offset].locals, decode(text).frame_shapes(vec![offset], 3).unwrap()[&offset].locals);
        assert!(second.frame_shapes(vec![offset], 2).is_err());
    }
}

//! Gives equal recursion groups, in whichever module they are written, the same type ids.

use std::collections::HashMap;
use std::ops::Deref;
use std::sync::{Arc, LazyLock, OnceLock, Weak};

use mimeo_sys::{ForkSafeGuard, ForkSafeMutex};

use super::object_layout::FieldLayout;
use super::{Composite, FieldType, HeapType, Signature, TypeId};

/// One type of a recursion group as it is written. It names its own group's types by [`SubType::sibling`].
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct SubType {
    pub is_final: bool,
    pub supertype: Option<TypeId>,
    pub composite: Composite,
}

impl SubType {
    const SIBLING: u32 = 1 << 31;

    /// Stands for the type at `position` in the group that is being written.
    #[inline]
    pub fn sibling(position: u32) -> TypeId {
        TypeId(Self::SIBLING | position)
    }
}

/// A function, struct, array or continuation type.
#[derive(Debug)]
pub struct DefinedType {
    pub id: TypeId,
    pub is_final: bool,
    /// The chain of supertypes from its root, ending with this type.
    pub supertypes: Box<[TypeId]>,
    pub composite: Composite,
    layout: OnceLock<FieldLayout>,
}

impl DefinedType {
    /// How many supertypes lie above it.
    #[inline]
    pub fn depth(&self) -> usize {
        self.supertypes.len() - 1
    }

    /// Whether this type is `other` or declared below it. Takes constant time.
    #[inline]
    pub fn is_subtype_of(&self, other: &Self) -> bool {
        self.supertypes.get(other.depth()) == Some(&other.id)
    }

    /// This type as the target of a reference.
    #[inline]
    pub fn heap_type(&self) -> HeapType {
        match self.composite {
            Composite::Func(_) => HeapType::ConcreteFunc(self.id),
            Composite::Struct(_) => HeapType::ConcreteStruct(self.id),
            Composite::Array(_) => HeapType::ConcreteArray(self.id),
            Composite::Cont(_) => HeapType::ConcreteCont(self.id),
        }
    }

    /// The signature of what validation has shown to be a function type.
    #[inline]
    pub fn signature(&self) -> &Signature {
        let Composite::Func(signature) = &self.composite else { unreachable!("not a function type") };
        signature
    }

    /// The element of what validation has shown to be an array type.
    #[inline]
    pub fn element(&self) -> FieldType {
        let Composite::Array(element) = self.composite else { unreachable!("not an array type") };
        element
    }

    /// Where a struct keeps its fields, or where an exception whose tag has this type keeps its payload.
    #[inline]
    pub fn layout(&self) -> &FieldLayout {
        self.layout.get_or_init(|| FieldLayout::of(&self.composite))
    }
}

/// Keeps a defined type, and every type that it mentions, registered.
#[derive(Clone)]
pub struct TypeHandle {
    group: Arc<Group>,
    position: u32,
}

impl TypeHandle {
    /// Registers a recursion group. The caller holds a handle to every outside type that it mentions.
    pub fn register(types: Vec<SubType>) -> impl Iterator<Item = Self> {
        let group = registry().intern(types.into());
        (0..group.types.len() as u32).map(move |position| Self { group: group.clone(), position })
    }

    /// The final function type with this signature, alone in its group.
    pub fn of_signature(signature: Signature) -> Self {
        let ty = SubType { is_final: true, supertype: None, composite: Composite::Func(signature) };
        Self { group: registry().intern(Arc::new([ty])), position: 0 }
    }

    /// The type with this id, while a handle to it exists.
    pub fn find(id: TypeId) -> Option<Self> {
        registry().find(id)
    }
}

impl Deref for TypeHandle {
    type Target = DefinedType;

    #[inline]
    fn deref(&self) -> &DefinedType {
        &self.group.types[self.position as usize]
    }
}

impl std::fmt::Debug for TypeHandle {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        (**self).fmt(f)
    }
}

struct Group {
    written: Arc<[SubType]>,
    types: Box<[DefinedType]>,
    mentioned: Vec<Arc<Group>>,
}

impl Drop for Group {
    fn drop(&mut self) {
        registry().forget(self);
        // A chain of groups can be a million long, too long for recursive drops.
        let mut pending = std::mem::take(&mut self.mentioned);
        while let Some(group) = pending.pop() {
            if let Some(mut group) = Arc::into_inner(group) {
                pending.append(&mut group.mentioned);
            }
        }
    }
}

#[derive(Default)]
struct Registry {
    groups: HashMap<Arc<[SubType]>, Weak<Group>>,
    /// Entry `n` describes id `n + 1`.
    by_id: Vec<(Weak<Group>, u32)>,
    free_ids: Vec<TypeId>,
}

fn registry() -> ForkSafeGuard<'static, Registry> {
    static REGISTRY: LazyLock<ForkSafeMutex<Registry>> = LazyLock::new(ForkSafeMutex::default);
    REGISTRY.lock()
}

impl Registry {
    fn find(&self, id: TypeId) -> Option<TypeHandle> {
        let (group, position) = self.by_id.get(id.0.checked_sub(1)? as usize)?;
        Some(TypeHandle { group: group.upgrade()?, position: *position })
    }

    fn intern(&mut self, written: Arc<[SubType]>) -> Arc<Group> {
        if let Some(group) = self.groups.get(&written).and_then(Weak::upgrade) {
            return group;
        }
        let ids: Vec<TypeId> = written.iter().map(|_| self.fresh_id()).collect();
        let mut mentioned = Vec::new();
        let mut types: Vec<DefinedType> = Vec::with_capacity(ids.len());
        for (ty, &id) in written.iter().zip(&ids) {
            let mut supertypes = match ty.supertype {
                None => Vec::new(),
                Some(TypeId(id)) if id >= SubType::SIBLING => {
                    types[(id - SubType::SIBLING) as usize].supertypes.to_vec()
                }
                Some(id) => {
                    let parent = self.find(id).expect("the caller keeps mentioned types alive");
                    mentioned.push(parent.group.clone());
                    parent.supertypes.to_vec()
                }
            };
            supertypes.push(id);
            let mut composite = ty.composite.clone();
            composite.map_ids(|id| match id.0.checked_sub(SubType::SIBLING) {
                Some(position) => ids[position as usize],
                None => {
                    mentioned.extend(self.find(id).map(|ty| ty.group));
                    id
                }
            });
            let (is_final, supertypes) = (ty.is_final, supertypes.into());
            types.push(DefinedType { id, is_final, supertypes, composite, layout: OnceLock::new() });
        }
        let group = Arc::new(Group { written: written.clone(), types: types.into(), mentioned });
        for (position, id) in (0..).zip(ids) {
            self.by_id[id.0 as usize - 1] = (Arc::downgrade(&group), position);
        }
        self.groups.insert(written, Arc::downgrade(&group));
        group
    }

    fn fresh_id(&mut self) -> TypeId {
        self.free_ids.pop().unwrap_or_else(|| {
            self.by_id.push((Weak::new(), 0));
            TypeId(self.by_id.len() as u32)
        })
    }

    fn forget(&mut self, group: &Group) {
        // Another thread may have registered an equal group since the last handle to this one went.
        if self.groups.get(&group.written).is_some_and(|entry| entry.strong_count() == 0) {
            self.groups.remove(&group.written);
        }
        for ty in &group.types {
            self.by_id[ty.id.0 as usize - 1].0 = Weak::new();
            self.free_ids.push(ty.id);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{RefType, StorageType, ValType};

    fn array_of(id: TypeId) -> SubType {
        let storage = StorageType::Val(ValType::Ref(RefType { nullable: true, heap: HeapType::ConcreteArray(id) }));
        SubType { is_final: true, supertype: None, composite: Composite::Array(FieldType { storage, mutable: true }) }
    }

    fn register(ty: SubType) -> TypeHandle {
        TypeHandle::register(vec![ty]).next().unwrap()
    }

    #[test]
    fn a_recursive_type_differs_from_its_unrolling() {
        let recursive = register(array_of(SubType::sibling(0)));
        assert_eq!(register(array_of(SubType::sibling(0))).id, recursive.id);
        assert_ne!(register(array_of(recursive.id)).id, recursive.id);
    }

    #[test]
    fn dropping_a_long_chain_frees_all_of_it_without_deep_recursion() {
        let root = SubType { is_final: false, ..array_of(SubType::sibling(0)) };
        let mut ty = register(root);
        let first = Arc::downgrade(&ty.group);
        for _ in 0..100_000 {
            ty = register(array_of(ty.id));
        }
        assert!(first.upgrade().is_some());
        drop(ty);
        assert!(first.upgrade().is_none());
    }
}

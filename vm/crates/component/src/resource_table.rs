//! A place for the values that the host's resources stand for.

use std::any::Any;
use std::collections::{BTreeMap, BTreeSet};
use std::fmt;

use crate::Resource;
use crate::handles::MOST_HANDLES;

/// Why a [`ResourceTable`] has refused.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum ResourceTableError {
    /// It holds as many values as it may.
    #[error("resource table has no free keys")]
    Full,
    /// It holds no such value.
    #[error("resource not present")]
    NotPresent,
    /// The value is of another type.
    #[error("resource is of another type")]
    WrongType,
    /// The value cannot be deleted before its children.
    #[error("resource has children")]
    HasChildren,
}

type Result<T> = std::result::Result<T, ResourceTableError>;

/// Maps each [`Resource<T>`] to its `T`. A value may be the child of another, which then cannot be deleted before it.
pub struct ResourceTable {
    entries: Vec<Option<Entry>>,
    free: Vec<u32>,
    max_capacity: usize,
}

struct Entry {
    value: Box<dyn Any + Send>,
    parent: Option<u32>,
    children: BTreeSet<u32>,
}

impl ResourceTable {
    /// Makes an empty table.
    pub fn new() -> Self {
        Self::with_capacity(0)
    }

    /// Makes an empty table with room for so many values.
    pub fn with_capacity(capacity: usize) -> Self {
        Self { entries: Vec::with_capacity(capacity), free: Vec::new(), max_capacity: MOST_HANDLES }
    }

    /// Whether it holds nothing.
    pub fn is_empty(&self) -> bool {
        self.entries.len() == self.free.len()
    }

    /// See [`ResourceTable::set_max_capacity`].
    pub fn max_capacity(&self) -> usize {
        self.max_capacity
    }

    /// Sets how many values it may hold. The default is a million.
    pub fn set_max_capacity(&mut self, max: usize) {
        self.max_capacity = max;
    }

    /// Adds a value, and gives the resource that owns it.
    pub fn push<T: Send + 'static>(&mut self, entry: T) -> Result<Resource<T>> {
        self.insert(Box::new(entry)).map(Resource::new_own)
    }

    fn insert(&mut self, value: Box<dyn Any + Send>) -> Result<u32> {
        if self.entries.len() - self.free.len() >= self.max_capacity.min(u32::MAX as usize) {
            return Err(ResourceTableError::Full);
        }
        let key = self.free.pop().unwrap_or_else(|| {
            self.entries.push(None);
            self.entries.len() as u32 - 1
        });
        self.entries[key as usize] = Some(Entry { value, parent: None, children: BTreeSet::new() });
        Ok(key)
    }

    /// Like [`ResourceTable::push`], for a child of `parent`.
    pub fn push_child<T: Send + 'static, U: 'static>(&mut self, entry: T, parent: &Resource<U>) -> Result<Resource<T>> {
        self.entry(parent.rep())?;
        let child = self.push(entry)?;
        self.adopt(child.rep(), parent.rep()).map(|()| child)
    }

    /// Makes one value the child of another, and no longer that of its former parent.
    pub fn add_child<T: 'static, U: 'static>(&mut self, child: Resource<T>, parent: Resource<U>) -> Result<()> {
        self.entry(parent.rep())?;
        self.disown(child.rep())?;
        self.adopt(child.rep(), parent.rep())
    }

    /// Undoes [`ResourceTable::add_child`].
    pub fn remove_child<T: 'static, U: 'static>(&mut self, child: Resource<T>, parent: Resource<U>) -> Result<()> {
        if self.entry(child.rep())?.parent == Some(parent.rep()) {
            self.disown(child.rep())
        } else {
            Err(ResourceTableError::NotPresent)
        }
    }

    fn adopt(&mut self, child: u32, parent: u32) -> Result<()> {
        self.entry_mut(child)?.parent = Some(parent);
        self.entry_mut(parent).map(|entry| _ = entry.children.insert(child))
    }

    fn disown(&mut self, child: u32) -> Result<()> {
        let parent = self.entry_mut(child)?.parent.take();
        parent.map_or(Ok(()), |parent| self.entry_mut(parent).map(|entry| _ = entry.children.remove(&child)))
    }

    #[inline]
    fn entry(&self, key: u32) -> Result<&Entry> {
        self.entries.get(key as usize).and_then(Option::as_ref).ok_or(ResourceTableError::NotPresent)
    }

    #[inline]
    fn entry_mut(&mut self, key: u32) -> Result<&mut Entry> {
        self.entries.get_mut(key as usize).and_then(Option::as_mut).ok_or(ResourceTableError::NotPresent)
    }

    /// The value of a resource.
    #[inline]
    pub fn get<T: Any>(&self, key: &Resource<T>) -> Result<&T> {
        self.entry(key.rep())?.value.downcast_ref().ok_or(ResourceTableError::WrongType)
    }

    /// The value of a resource.
    #[inline]
    pub fn get_mut<T: Any>(&mut self, key: &Resource<T>) -> Result<&mut T> {
        self.get_any_mut(key.rep())?.downcast_mut().ok_or(ResourceTableError::WrongType)
    }

    /// The value with this representation, whatever its type.
    #[inline]
    pub fn get_any_mut(&mut self, key: u32) -> Result<&mut dyn Any> {
        Ok(&mut *self.entry_mut(key)?.value)
    }

    /// Removes the value of a resource. After an error it is still there.
    pub fn delete<T: Any>(&mut self, resource: Resource<T>) -> Result<T> {
        self.get(&resource)?;
        self.remove(resource.rep())?.downcast().map(|value| *value).map_err(|_| ResourceTableError::WrongType)
    }

    fn remove(&mut self, key: u32) -> Result<Box<dyn Any + Send>> {
        if !self.entry(key)?.children.is_empty() {
            return Err(ResourceTableError::HasChildren);
        }
        self.disown(key)?;
        self.free.push(key);
        self.entries[key as usize].take().map(|entry| entry.value).ok_or(ResourceTableError::NotPresent)
    }

    /// The values of several representations at once, each with what the map has for it.
    pub fn iter_entries<T>(&mut self, map: BTreeMap<u32, T>) -> impl Iterator<Item = (Result<&mut dyn Any>, T)> {
        let (mut entries, mut next) = (self.entries.iter_mut(), 0);
        map.into_iter().map(move |(key, extra)| {
            let entry = entries.nth(key as usize - next).and_then(Option::as_mut);
            next = key as usize + 1;
            (entry.map(|entry| &mut *entry.value as &mut dyn Any).ok_or(ResourceTableError::NotPresent), extra)
        })
    }

    /// The values of a resource's children.
    pub fn iter_children<T: 'static>(
        &self,
        parent: &Resource<T>,
    ) -> Result<impl Iterator<Item = &(dyn Any + Send)> + use<'_, T>> {
        Ok(self.entry(parent.rep())?.children.iter().filter_map(|&key| Some(&*self.entry(key).ok()?.value)))
    }

    /// All its values.
    pub fn iter_mut(&mut self) -> impl Iterator<Item = &mut (dyn Any + Send)> {
        self.entries.iter_mut().flatten().map(|entry| &mut *entry.value)
    }
}

impl Default for ResourceTable {
    fn default() -> Self {
        Self::new()
    }
}

impl fmt::Debug for ResourceTable {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("ResourceTable").field("len", &(self.entries.len() - self.free.len())).finish()
    }
}

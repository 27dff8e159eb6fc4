//! The tables whose indices a guest holds.

/// Indices count from 1, and the one that was freed last is used first.
pub struct Table<T> {
    slots: Vec<Option<T>>,
    free: Vec<u32>,
}

impl<T> Default for Table<T> {
    fn default() -> Self {
        Self { slots: Vec::new(), free: Vec::new() }
    }
}

impl<T> Table<T> {
    /// Its slots, and the indices that are free.
    pub fn parts(&self) -> (&[Option<T>], &[u32]) {
        (&self.slots, &self.free)
    }

    /// A table with these parts, if they agree.
    pub fn from_parts(slots: Vec<Option<T>>, free: Vec<u32>) -> Option<Self> {
        let mut listed = free.clone();
        listed.sort_unstable();
        let agree = (1..).zip(&slots).filter(|(_, slot)| slot.is_none()).map(|(index, _)| index).eq(listed);
        agree.then_some(Self { slots, free })
    }

    pub fn len(&self) -> usize {
        self.slots.len() - self.free.len()
    }

    /// Whether the next item makes it grow.
    #[inline]
    pub fn is_full(&self) -> bool {
        self.free.is_empty()
    }

    #[inline]
    pub fn add(&mut self, item: T) -> u32 {
        let Some(index) = self.free.pop() else {
            self.slots.push(Some(item));
            return self.slots.len() as u32;
        };
        self.slots[index as usize - 1] = Some(item);
        index
    }

    #[inline]
    pub fn get(&mut self, index: u32) -> Option<&mut T> {
        self.slots.get_mut(index.wrapping_sub(1) as usize)?.as_mut()
    }

    /// The item must exist.
    #[inline]
    pub fn remove(&mut self, index: u32) {
        self.slots[index as usize - 1] = None;
        self.free.push(index);
    }

    pub fn values(&self) -> impl Iterator<Item = &T> {
        self.slots.iter().flatten()
    }
}

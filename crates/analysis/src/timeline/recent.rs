//! A map that keeps only the newest of ids that count upwards.

/// The ids share a ring of slots, so a new id replaces the one that is a whole ring older.
#[derive(Clone)]
pub struct Recent<V> {
    slots: Vec<Option<(u64, V)>>,
}

impl<V> Recent<V> {
    /// The most ids that are remembered.
    pub const MAX: u64 = 1 << 18;

    /// Has room for the ids up to `highest`, or for [`Self::MAX`] of them.
    pub fn new(highest: u64) -> Self {
        let capacity = (highest.min(Self::MAX - 1) + 1).next_power_of_two();
        Self { slots: (0..capacity).map(|_| None).collect() }
    }

    #[inline]
    fn slot(&self, id: u64) -> usize {
        // An id may hold its process in its upper half. All processes count from 1, so each gets an
        // offset in the ring, or they would keep replacing each other's ids.
        (id.wrapping_add((id >> 32).wrapping_mul(40503))) as usize & (self.slots.len() - 1)
    }

    #[inline]
    pub fn insert(&mut self, id: u64, value: V) {
        let slot = self.slot(id);
        self.slots[slot] = Some((id, value));
    }

    pub fn get(&self, id: u64) -> Option<&V> {
        self.slots[self.slot(id)].as_ref().filter(|entry| entry.0 == id).map(|entry| &entry.1)
    }

    #[inline]
    pub fn remove(&mut self, id: u64) -> Option<V> {
        let slot = self.slot(id);
        self.slots[slot].take_if(|entry| entry.0 == id).map(|entry| entry.1)
    }

    /// Whether `id` was evicted, as opposed to not inserted yet.
    pub fn forgot(&self, id: u64) -> bool {
        self.slots[self.slot(id)].as_ref().is_some_and(|entry| entry.0 > id)
    }

    pub fn iter(&self) -> impl Iterator<Item = &(u64, V)> {
        self.slots.iter().flatten()
    }
}

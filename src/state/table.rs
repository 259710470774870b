//! A map from handles to objects that takes no lock.
//!
//! Each bucket is a tree, and further bits of a handle's hash choose its path from the root. A handle's
//! entry may be anywhere on that path, whose length grows with the logarithm of the number of objects.
//!
//! Entries are never freed, only reused for another handle whose path they are on. So a program that
//! races with its own release can get a wrong answer here, but never a dangling one. The entry of a
//! released object stays until it is reused, which is how a use after release is recognised.

use super::atomic_ref::AtomicRef;
use super::memory::MemObject;
use super::pending::LayerReference;
use super::{Kernel, Position, Queue};
use clprof_spool::record::ObjectKey;
use std::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicU8, AtomicU64, AtomicUsize};

const BUCKET_BITS: u32 = 15;
/// Each step down a tree takes this many bits of the hash.
const STEP_BITS: u32 = 2;

/// `Object::counts` has the program's references in its low half, and the holds in its high half.
const REFERENCE: u64 = 1;
const HOLD: u64 = 1 << 32;
/// Set in `Object::counts` while a thread fills the entry for a new object.
const BEING_FILLED: u64 = 1 << 63;

/// How many references the program has to an object, and how many holds there are on it. An object
/// is held by those that were made from it, and an event by a callback that is still to run.
#[derive(Clone, Copy)]
pub struct Counts(u64);

impl Counts {
    pub fn references(self) -> u32 {
        self.0 as u32
    }

    pub fn is_held(self) -> bool {
        self.0 >= HOLD
    }

    pub fn is_alive(self) -> bool {
        self.0 != 0
    }
}

/// An entry of the table. Of its public fields, each type of object uses only those that name it.
#[derive(Default)]
pub struct Object {
    handle: AtomicUsize,
    counts: AtomicU64,
    key: AtomicU64,
    context: AtomicU64,
    flags: AtomicU8,
    children: [AtomicRef<Object>; 1 << STEP_BITS],
    /// The object that this one was made from, and holds.
    pub parent: AtomicRef<Object>,
    /// The state of a queue, or of the queue that an event's command was enqueued on.
    pub queue: AtomicRef<Queue>,
    /// For the event of a command, its [`Position::follows_below`].
    pub follows_below: AtomicU64,
    /// The state of a kernel.
    pub kernel: AtomicRef<Kernel>,
    /// The state of a buffer, image or pipe.
    pub memory: MemObject,
    /// Whether the layer has a reference of its own to an event.
    pub layer_reference: LayerReference,
}

impl Object {
    /// The object's creation was not seen, so its references are not counted.
    pub const FOREIGN: u8 = 1;
    /// The program got the handle from a query or a callback, and may use it while the object lives.
    pub const LENT: u8 = 2;
    pub const USER_EVENT: u8 = 4;

    pub fn handle(&self) -> usize {
        self.handle.load(Relaxed)
    }

    #[inline]
    pub fn key(&self) -> ObjectKey {
        ObjectKey(self.key.load(Relaxed))
    }

    /// The place of an event's command in its queue.
    #[inline]
    pub fn position(&self) -> Position {
        Position { id: self.key().id(), follows_below: self.follows_below.load(Relaxed) }
    }

    pub fn context(&self) -> ObjectKey {
        ObjectKey(self.context.load(Relaxed))
    }

    #[inline]
    pub fn counts(&self) -> Counts {
        Counts(self.counts.load(Acquire))
    }

    #[inline]
    pub fn is(&self, flag: u8) -> bool {
        self.flags.load(Relaxed) & flag != 0
    }

    pub fn mark(&self, flag: u8) {
        self.flags.fetch_or(flag, Relaxed);
    }

    /// Applies `change` unless it refuses, and gives the counts that follow.
    #[inline]
    fn count(&self, change: impl Fn(Counts) -> Option<u64>) -> Option<Counts> {
        let change = |counts| change(Counts(counts)).filter(|_| counts & BEING_FILLED == 0);
        self.counts.fetch_update(AcqRel, Acquire, change).ok().and_then(change).map(Counts)
    }

    pub(super) fn add_reference(&self) -> Option<Counts> {
        self.count(|counts| counts.is_alive().then_some(counts.0 + REFERENCE))
    }

    pub(super) fn drop_reference(&self) -> Option<Counts> {
        self.count(|counts| (counts.references() > 0).then(|| counts.0 - REFERENCE))
    }

    pub(super) fn drop_all_references(&self) -> Option<Counts> {
        self.count(|counts| {
            (counts.references() > 0).then(|| counts.0 - u64::from(counts.references()))
        })
    }

    /// Keeps the object alive until `Objects::drop_hold`, and says whether it still was.
    pub fn add_hold(&self) -> bool {
        self.count(|counts| counts.is_alive().then_some(counts.0 + HOLD)).is_some()
    }

    pub(super) fn drop_hold(&self) -> Option<Counts> {
        self.count(|counts| counts.0.checked_sub(HOLD))
    }

    /// Makes the entry unreachable by its handle, which the driver has given to another object. Says
    /// whether the program still had references, because only then can no other thread reuse the entry.
    pub(super) fn detach(&self, handle: usize) -> bool {
        let had_references = self.counts().references() > 0;
        self.handle.compare_exchange(handle, 0, AcqRel, Relaxed).is_ok() && had_references
    }

    fn claim(&self) -> bool {
        self.counts.load(Relaxed) == 0
            && self.counts.compare_exchange(0, BEING_FILLED, AcqRel, Relaxed).is_ok()
    }

    #[inline]
    fn has(&self, handle: usize) -> bool {
        self.counts.load(Acquire) & BEING_FILLED == 0 && self.handle.load(Acquire) == handle
    }
}

pub struct Table(Box<[AtomicRef<Object>; 1 << BUCKET_BITS]>);

impl Table {
    pub fn new() -> Self {
        // SAFETY: all zeros is a null `AtomicRef`. Zeroed pages cost nothing until they are used.
        Self(unsafe { Box::new_zeroed().assume_init() })
    }

    /// The links on a handle's path. The last one is empty.
    #[inline]
    fn path(&self, handle: usize) -> impl Iterator<Item = &AtomicRef<Object>> {
        let mut hash = (handle as u64).wrapping_mul(0x9E37_79B9_7F4A_7C15);
        let mut next_bits = move |bits: u32| {
            hash = hash.rotate_left(bits);
            (hash % (1 << bits)) as usize
        };
        let (bucket, mut last) = (&self.0[next_bits(BUCKET_BITS)], None::<&AtomicRef<Object>>);
        std::iter::from_fn(move || {
            last = Some(match last {
                None => bucket,
                Some(link) => &link.get()?.children[next_bits(STEP_BITS)],
            });
            last
        })
    }

    #[inline]
    fn entries(&self, handle: usize) -> impl Iterator<Item = &'static Object> {
        self.path(handle).map_while(AtomicRef::get)
    }

    /// The object that has, or last had, this handle.
    #[inline]
    pub fn find(&self, handle: usize) -> Option<&'static Object> {
        if handle == 0 { None } else { self.entries(handle).find(|object| object.has(handle)) }
    }

    /// Adds an object with one reference. An earlier entry for the handle must have been detached.
    pub fn insert(
        &self,
        handle: usize,
        key: ObjectKey,
        context: ObjectKey,
        flags: u8,
    ) -> &'static Object {
        let object =
            self.entries(handle).find(|object| object.claim()).unwrap_or_else(|| self.grow(handle));
        object.handle.store(handle, Relaxed);
        object.key.store(key.0, Relaxed);
        object.context.store(context.0, Relaxed);
        object.flags.store(flags, Relaxed);
        object.layer_reference.reset();
        object.parent.set(None);
        object.queue.set(None);
        object.kernel.set(None);
        object.counts.store(REFERENCE, Release);
        object
    }

    #[cold]
    fn grow(&self, handle: usize) -> &'static Object {
        let object =
            Box::leak(Box::new(Object { counts: BEING_FILLED.into(), ..Object::default() }));
        // A link that another thread fills first leads on to more links, so one of them stays free.
        self.path(handle).find(|link| link.replace_if(None, object));
        object
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn threads_that_share_a_bucket_find_only_their_own_objects() {
        let table = &Table::new();
        let bucket = |handle| table.path(handle).next().unwrap();
        let handles: Vec<_> =
            (1..).filter(|&h| std::ptr::eq(bucket(h), bucket(1))).take(4).collect();
        std::thread::scope(|scope| {
            for &handle in &handles {
                scope.spawn(move || {
                    for round in 0..100_000 {
                        let key = ObjectKey((handle as u64) << 20 | round);
                        assert!(!table.find(handle).is_some_and(|old| old.detach(handle)));
                        table.insert(handle, key, key, 0);
                        let found = table.find(handle).unwrap();
                        assert_eq!(found.key(), key);
                        assert!(!found.drop_reference().unwrap().is_alive());
                    }
                });
            }
        });
        assert!(table.entries(1).count() <= 16);
    }

    #[test]
    fn paths_stay_short_among_many_objects() {
        let (table, handles) = (Table::new(), (1..=1 << 19).map(|index| index * 48));
        handles
            .clone()
            .for_each(|it| _ = table.insert(it, ObjectKey(it as u64), ObjectKey::NONE, 0));
        for handle in handles {
            assert_eq!(table.find(handle).unwrap().key(), ObjectKey(handle as u64));
            assert!(table.entries(handle).count() <= 6);
        }
    }
}

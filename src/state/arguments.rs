//! The current arguments of a kernel.
//!
//! OpenCL lets only one thread at a time set a kernel's arguments, so plain loads and stores of atomics
//! are enough. Setting one takes no lock and allocates nothing, except for values of over 24 bytes and
//! for the first use of each further block of 16 arguments.

use super::{Location, lock};
use clprof_spool::record::ObjectKey;
use rustc_hash::FxHashMap;
use std::sync::atomic::{AtomicU32, AtomicU64, Ordering::Relaxed};
use std::sync::{Mutex, OnceLock};

const SLOTS_PER_BLOCK: usize = 16;
const INLINE_WORDS: usize = 3;
/// No real kernel has more arguments. The bound keeps a driver that accepts any index from making the
/// layer allocate without limit.
const MOST_ARGUMENTS: u32 = 1 << 14;

/// The value of one argument. The object of a handle may have been released since the value was set:
/// it is still alive if `Objects::live` finds the same key under the handle.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Argument {
    /// A scalar, vector or struct. A null `cl_mem`, or one whose creation was not seen, is also given so.
    Value(Vec<u8>),
    /// The program passed no value, which asks for local memory, or else stands for a null buffer.
    Local { bytes: usize },
    /// A buffer, image, pipe, sampler or device queue.
    Object { handle: usize, key: ObjectKey },
    /// An SVM or USM pointer, with its allocation unless it is null or points to ordinary memory.
    Pointer { address: usize, allocation: Option<Location> },
}

/// The values of [`Slot::kind`].
const UNSET: u32 = 0;
const VALUE: u32 = 1;
const LOCAL: u32 = 2;
const OBJECT: u32 = 3;
const POINTER: u32 = 4;

#[derive(Default)]
struct Slot {
    kind: AtomicU32,
    /// The size of a `VALUE`.
    size: AtomicU32,
    /// The bytes of a short `VALUE`, the size of a `LOCAL`, or else a handle or address followed by
    /// an object's key and an offset into the object.
    words: [AtomicU64; INLINE_WORDS],
}

#[derive(Default)]
struct Block {
    slots: [Slot; SLOTS_PER_BLOCK],
    next: OnceLock<Box<Block>>,
}

#[derive(Default)]
pub struct Arguments {
    /// One more than the highest index that has been set.
    count: AtomicU32,
    first: Block,
    /// The values that do not fit in a slot, by index.
    long_values: Mutex<FxHashMap<u32, Vec<u8>>>,
}

impl Arguments {
    #[inline]
    pub fn set_value(&self, index: u32, bytes: &[u8]) {
        // The two usual sizes have arms of their own, which spares them a call of `memcpy`.
        let first_word = match *bytes {
            [a, b, c, d] => u64::from_ne_bytes([a, b, c, d, 0, 0, 0, 0]),
            [a, b, c, d, e, f, g, h] => u64::from_ne_bytes([a, b, c, d, e, f, g, h]),
            _ => return self.set_other_value(index, bytes),
        };
        self.set(index, VALUE, bytes.len(), [first_word]);
    }

    fn set_other_value(&self, index: u32, bytes: &[u8]) {
        let mut words = [[0; 8]; INLINE_WORDS];
        match words.as_flattened_mut().get_mut(..bytes.len()) {
            Some(place) => place.copy_from_slice(bytes),
            None => bytes.clone_into(lock(&self.long_values).entry(index).or_default()),
        }
        self.set(index, VALUE, bytes.len(), words.map(u64::from_ne_bytes));
    }

    #[inline]
    pub fn set_local(&self, index: u32, bytes: usize) {
        self.set(index, LOCAL, 0, [bytes as u64]);
    }

    #[inline]
    pub fn set_object(&self, index: u32, handle: usize, key: ObjectKey) {
        self.set(index, OBJECT, 0, [handle as u64, key.0, 0]);
    }

    #[inline]
    pub fn set_pointer(&self, index: u32, address: usize, allocation: Option<Location>) {
        let Location { object, offset } =
            allocation.unwrap_or(Location { object: ObjectKey::NONE, offset: 0 });
        self.set(index, POINTER, 0, [address as u64, object.0, offset]);
    }

    #[inline(always)]
    fn set<const N: usize>(&self, index: u32, kind: u32, size: usize, words: [u64; N]) {
        let Some(slot) =
            self.first.slots.get(index as usize).or_else(|| self.slot_in_any_block(index))
        else {
            return;
        };
        slot.kind.store(kind, Relaxed);
        slot.size.store(size as u32, Relaxed);
        slot.words.iter().zip(words).for_each(|(to, word)| to.store(word, Relaxed));
        if index >= self.count.load(Relaxed) {
            self.count.store(index + 1, Relaxed);
        }
    }

    #[inline(never)]
    fn slot_in_any_block(&self, index: u32) -> Option<&Slot> {
        let index = Some(index).filter(|&index| index < MOST_ARGUMENTS)? as usize;
        let mut block = &self.first;
        for _ in 0..index / SLOTS_PER_BLOCK {
            block = block.next.get_or_init(Box::default);
        }
        Some(&block.slots[index % SLOTS_PER_BLOCK])
    }

    #[inline(always)]
    fn for_each_slot(&self, mut visit: impl FnMut(u32, &Slot)) {
        let (count, mut index, mut block) = (self.count.load(Relaxed), 0, &self.first);
        loop {
            for slot in &block.slots {
                if index >= count {
                    return;
                }
                visit(index, slot);
                index += 1;
            }
            let Some(next) = block.next.get() else { return };
            block = next;
        }
    }

    /// Visits the index and location of each argument that is a memory object or points into one.
    #[inline]
    pub fn for_each_memory(&self, mut visit: impl FnMut(u32, Location)) {
        self.for_each_slot(|index, slot| {
            if matches!(slot.kind.load(Relaxed), OBJECT | POINTER)
                && let Some(object) = ObjectKey(slot.words[1].load(Relaxed)).some()
                && object.kind().is_memory()
            {
                visit(index, Location { object, offset: slot.words[2].load(Relaxed) });
            }
        });
    }

    /// The argument at this index, if it has been set.
    pub fn get(&self, index: u32) -> Option<Argument> {
        let slot = (index < self.count.load(Relaxed)).then(|| self.slot_in_any_block(index))??;
        self.read(index, slot)
    }

    /// Every argument up to the last that has been set, with `None` for those that have not.
    pub fn all(&self) -> Vec<Option<Argument>> {
        let mut all = Vec::new();
        self.for_each_slot(|index, slot| all.push(self.read(index, slot)));
        all
    }

    fn read(&self, index: u32, slot: &Slot) -> Option<Argument> {
        let words = slot.words.each_ref().map(|word| word.load(Relaxed));
        let (first, key, offset) = (words[0] as usize, ObjectKey(words[1]), words[2]);
        Some(match slot.kind.load(Relaxed) {
            VALUE => {
                let inline = words.map(u64::to_ne_bytes);
                Argument::Value(
                    match inline.as_flattened().get(..slot.size.load(Relaxed) as usize) {
                        Some(bytes) => bytes.to_vec(),
                        None => lock(&self.long_values).get(&index)?.clone(),
                    },
                )
            }
            LOCAL => Argument::Local { bytes: first },
            OBJECT => Argument::Object { handle: first, key },
            POINTER => Argument::Pointer {
                address: first,
                allocation: key.some().map(|object| Location { object, offset }),
            },
            _ => return None,
        })
    }

    /// Sets each argument that `source` has.
    pub fn copy_from(&self, source: &Self) {
        for (index, argument) in (0..).zip(source.all()) {
            match argument {
                None => {}
                Some(Argument::Value(bytes)) => self.set_value(index, &bytes),
                Some(Argument::Local { bytes }) => self.set_local(index, bytes),
                Some(Argument::Object { handle, key }) => self.set_object(index, handle, key),
                Some(Argument::Pointer { address, allocation }) => {
                    self.set_pointer(index, address, allocation);
                }
            }
        }
    }

    pub(super) fn clear(&self) {
        self.for_each_slot(|_, slot| slot.kind.store(UNSET, Relaxed));
        self.count.store(0, Relaxed);
        lock(&self.long_values).clear();
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use clprof_format::schema::ObjectType;

    #[test]
    fn values_of_every_size_come_back_at_any_index() {
        let (arguments, copy) = (Arguments::default(), Arguments::default());
        let value = |size: u32| (1..=size as u8).collect::<Vec<_>>();
        (1..70).for_each(|size| arguments.set_value(size, &value(size)));
        copy.copy_from(&arguments);
        let expected = (0..70).map(|size| (size > 0).then(|| Argument::Value(value(size))));
        assert_eq!(copy.all(), expected.collect::<Vec<_>>());
        copy.clear();
        copy.set_local(1, 256);
        assert_eq!(copy.all(), [None, Some(Argument::Local { bytes: 256 })]);
    }

    #[test]
    fn only_arguments_that_are_memory_now_are_visited() {
        let arguments = Arguments::default();
        let [buffer, svm, sampler] = [ObjectType::Buffer, ObjectType::Svm, ObjectType::Sampler]
            .map(|kind| ObjectKey::new(kind, 7));
        let interior = Location { object: svm, offset: 64 };
        arguments.set_object(0, 0x1000, buffer);
        arguments.set_object(1, 0x2000, sampler);
        arguments.set_object(2, 0x1000, buffer);
        arguments.set_value(2, &[0; 8]);
        arguments.set_pointer(3, 0x5000, None);
        arguments.set_pointer(20, 0x3040, Some(interior));
        let mut visited = Vec::new();
        arguments.for_each_memory(|index, location| visited.push((index, location)));
        assert_eq!(visited, [(0, Location { object: buffer, offset: 0 }), (20, interior)]);
    }
}

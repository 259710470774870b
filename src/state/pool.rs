//! Storage for the state of objects that threads use without a lock.

use super::lock;
use std::collections::VecDeque;
use std::sync::Mutex;

/// Values that are reused but never freed. A program that uses an object while another of its threads
/// releases it may thus see another object's state, but never freed memory. The pool grows only to the
/// largest number of values that were in use at once.
pub struct Pool<T: 'static>(Mutex<VecDeque<&'static T>>);

impl<T> Default for Pool<T> {
    fn default() -> Self {
        Self(Mutex::default())
    }
}

impl<T: Default> Pool<T> {
    /// A value that was given back and passes `is_reusable`, or else a new one. The caller resets it.
    pub fn take(&self, is_reusable: impl Fn(&T) -> bool) -> &'static T {
        /// Trying only a few keeps the cost constant when many values are not reusable yet.
        const TRIES: usize = 2;
        let mut unused = lock(&self.0);
        for _ in 0..TRIES {
            match unused.pop_front() {
                Some(value) if is_reusable(value) => return value,
                value => unused.extend(value),
            }
        }
        Box::leak(Box::default())
    }

    pub fn give_back(&self, value: &'static T) {
        lock(&self.0).push_back(value);
    }
}

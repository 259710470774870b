//! A reference that threads can swap without a lock.

use std::marker::PhantomData;
use std::ptr;
use std::sync::atomic::{AtomicPtr, Ordering};

/// An `Option<&'static T>` in an atomic. What it points to is never freed, so a reader that races
/// with a writer gets an old value and never a dangling one.
#[derive(Debug)]
pub struct AtomicRef<T: 'static>(AtomicPtr<T>, PhantomData<&'static T>);

impl<T> AtomicRef<T> {
    pub const fn none() -> Self {
        Self(AtomicPtr::new(ptr::null_mut()), PhantomData)
    }

    #[inline]
    pub fn get(&self) -> Option<&'static T> {
        // SAFETY: only null and `&'static T` are ever stored.
        unsafe { self.0.load(Ordering::Acquire).as_ref() }
    }

    #[inline]
    pub fn set(&self, value: Option<&'static T>) {
        self.0.store(pointer(value), Ordering::Release);
    }

    /// Stores `new` if the value is still `old`, and says whether it did.
    pub fn replace_if(&self, old: Option<&'static T>, new: &'static T) -> bool {
        let (old, new) = (pointer(old), pointer(Some(new)));
        self.0.compare_exchange(old, new, Ordering::AcqRel, Ordering::Acquire).is_ok()
    }
}

impl<T> Default for AtomicRef<T> {
    fn default() -> Self {
        Self::none()
    }
}

fn pointer<T>(value: Option<&T>) -> *mut T {
    value.map_or(ptr::null_mut(), |value| ptr::from_ref(value).cast_mut())
}

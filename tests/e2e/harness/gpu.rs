//! Shares the GPU between tests. One that reads its counters or compares its times needs it alone.

use super::Driver;
use parking_lot::RwLock;
use std::any::Any;
use std::cell::RefCell;

static GPU: RwLock<()> = RwLock::new(());

thread_local! {
    /// The guard of the test that this thread is running.
    static GUARD: RefCell<Option<Box<dyn Any>>> = const { RefCell::new(None) };
}

/// Waits until no other test uses the GPU, and keeps them off it. Call it before anything else.
pub fn need_idle_gpu() {
    GUARD.set(Some(Box::new(GPU.write())));
    Driver::Gpu.vendors();
}

pub(super) fn share() {
    GUARD.with_borrow_mut(|guard| _ = guard.get_or_insert_with(|| Box::new(GPU.read_recursive())));
}

pub(super) fn release() {
    GUARD.take();
}

//! The functions behind the layer, which its wrappers forward to.
//!
//! A function can have several implementations in one process, so the table has several rows. The
//! first rows each hold the dispatch table of one loader. A function that the program looks up by name
//! takes one row for each driver that implements it.

use clprof_api::Function;
use std::ffi::c_void;
use std::sync::atomic::Ordering::{Relaxed, SeqCst};
use std::sync::atomic::{AtomicPtr, AtomicUsize};

pub const ROWS: usize = 8;

/// The address of a function of any type.
pub type Pointer = *const c_void;

static TABLE: [[AtomicPtr<c_void>; Function::COUNT]; ROWS] =
    [const { [const { AtomicPtr::new(std::ptr::null_mut()) }; Function::COUNT] }; ROWS];
/// The row that the layer's own calls use, or `ROWS` while no loader may be called.
static OWN_ROW: AtomicUsize = AtomicUsize::new(ROWS);

/// The function in this row, or null.
#[inline(always)]
pub fn get(row: usize, function: Function) -> Pointer {
    TABLE[row][function.index()].load(Relaxed)
}

/// The function that the layer's own calls go to, or null.
#[inline]
pub fn for_own_call(function: Function) -> Pointer {
    let row = OWN_ROW.load(Relaxed);
    if row < ROWS { get(row, function) } else { std::ptr::null() }
}

/// Fills a row with a loader's dispatch table. The layer's own calls use the first loader that comes.
///
/// # Safety
/// Each entry of `dispatch` must be null or the function of its slot.
pub unsafe fn set_dispatch_table(row: usize, dispatch: &[Pointer]) {
    for (slot, &function) in TABLE[row].iter().zip(dispatch) {
        slot.store(function.cast_mut(), Relaxed);
    }
    let _ = OWN_ROW.compare_exchange(ROWS, row, Relaxed, Relaxed);
}

/// Puts `implementation` in this row unless another is there, and says whether the row now has it.
///
/// # Safety
/// `implementation` must have the signature of `function`.
pub unsafe fn try_set(row: usize, function: Function, implementation: Pointer) -> bool {
    let (free, wanted) = (std::ptr::null_mut(), implementation.cast_mut());
    let found = TABLE[row][function.index()].compare_exchange(free, wanted, SeqCst, SeqCst);
    found.is_ok() || found == Err(wanted)
}

/// Makes the layer's own calls fail until the next [`set_dispatch_table`].
pub fn stop_own_calls() {
    OWN_ROW.store(ROWS, Relaxed);
}

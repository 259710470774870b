//! The tables of wrappers that loaders and programs get.
//!
//! Each wrapper exists once for each row of [`next`], and forwards to the function in that row.

use super::*;
use crate::driver::next::{Pointer, ROWS};
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

/// How many loaders in one process can have the layer at once. They take the first rows.
const LOADERS: usize = 3;

static LOADERS_SEEN: AtomicUsize = AtomicUsize::new(0);

macro_rules! dispatch_table {
    ($($name:ident $parameters:tt -> $result:ty $(= $made:expr)?;)*) => {
        // The compiler checks each row's signature and place against the real dispatch table.
        const _: cl_icd_dispatch = cl_icd_dispatch { $($name: $name::SIGNATURE,)* };
        $(const _: () = assert!(
            std::mem::offset_of!(cl_icd_dispatch, $name) == size_of::<Pointer>() * $name::FUNCTION.index()
        );)*

        fn dispatch_wrappers<const ROW: usize>() -> [Pointer; Function::SLOTS] {
            [$($name::entry::<ROW> as Pointer),*]
        }
    };
}
clprof_api::dispatch_functions!(dispatch_table);

macro_rules! extension_table {
    ($($name:ident $parameters:tt -> $result:ty $(= $made:expr)?;)*) => {
        fn extension_wrappers<const ROW: usize>() -> [Pointer; Function::COUNT - Function::SLOTS] {
            [$($name::entry::<ROW> as Pointer),*]
        }
    };
}
clprof_api::extension_functions!(extension_table);

/// The wrapper that forwards to `function` in this row.
fn wrapper(row: usize, function: Function) -> Pointer {
    fn in_row<const ROW: usize>(function: Function) -> Pointer {
        match function.index().checked_sub(Function::SLOTS) {
            None => dispatch_wrappers::<ROW>()[function.index()],
            Some(index) => extension_wrappers::<ROW>()[index],
        }
    }
    const BY_ROW: [fn(Function) -> Pointer; ROWS] = [
        in_row::<0>,
        in_row::<1>,
        in_row::<2>,
        in_row::<3>,
        in_row::<4>,
        in_row::<5>,
        in_row::<6>,
        in_row::<7>,
    ];
    BY_ROW[row](function)
}

/// Takes a loader's dispatch table, and gives the one to put in front of it.
///
/// # Safety
/// Each entry of `target` must be null or the function of its slot.
pub unsafe fn install(target: &[Pointer]) -> &'static [Pointer] {
    let target = &target[..target.len().min(Function::SLOTS)];
    let slots = || Function::all().zip(target.iter().copied());
    if slots().take(1).any(|(first, to)| (0..LOADERS).any(|row| wrapper(row, first) == to)) {
        // The layer is in this chain already.
        return target.to_vec().leak();
    }
    let row =
        (0..LOADERS).find(|&row| slots().all(|(function, to)| next::get(row, function) == to));
    let row = row.unwrap_or_else(|| LOADERS_SEEN.fetch_add(1, Relaxed) % LOADERS);
    // SAFETY: the caller guarantees that each entry of `target` is null or the function of its
    // slot.
    unsafe { next::set_dispatch_table(row, target) };
    // The background thread calls the loader at any time, and most loaders give no notice of unloading.
    clprof_os::process::pin_library(next::get(row, clGetEventInfo::FUNCTION).addr());
    let in_front =
        |(function, to): (_, Pointer)| if to.is_null() { to } else { wrapper(row, function) };
    slots().map(in_front).collect::<Vec<_>>().leak()
}

/// The wrapper for a function that the program has looked up, unless too many drivers have one.
///
/// # Safety
/// `implementation` must have the signature of `function`.
pub unsafe fn wrap(function: Function, implementation: Pointer) -> Option<Pointer> {
    let first = if function.index() < Function::SLOTS { LOADERS } else { 0 };
    // SAFETY: the caller guarantees that `implementation` has the signature of `function`.
    let row = (first..ROWS).find(|&row| unsafe { next::try_set(row, function, implementation) })?;
    Some(wrapper(row, function))
}

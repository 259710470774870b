//! Which function each wrapper forwards to.
//!
//! A wrapper exists several times, once for each row. For a dispatch slot a row is a loader, as a
//! process can have more than one; for an extension function it is a platform's version of it.

use super::*;
use std::sync::atomic::{AtomicPtr, AtomicUsize, Ordering};

const LOADERS: usize = 3;
const ROWS: usize = 8;

type Pointer = *const c_void;

static NEXT: [[AtomicPtr<c_void>; Function::COUNT]; ROWS] =
    [const { [const { AtomicPtr::new(std::ptr::null_mut()) }; Function::COUNT] }; ROWS];
/// How many loaders have come, and the row that the layer's own calls take.
static LOADERS_SEEN: AtomicUsize = AtomicUsize::new(0);
static OWN_ROW: AtomicUsize = AtomicUsize::new(0);

#[inline(always)]
pub(super) fn next(row: usize, function: Function) -> Pointer {
    NEXT[row][function.index()].load(Ordering::Relaxed)
}

/// The function behind the layer, for its own calls; null if there is none.
#[inline]
pub(super) fn target(function: Function) -> Pointer {
    NEXT.get(OWN_ROW.load(Ordering::Relaxed))
        .map_or(std::ptr::null(), |row| row[function.index()].load(Ordering::Relaxed).cast_const())
}

macro_rules! dispatch_table {
    ($($name:ident $parameters:tt -> $result:ty $(= $made:expr)?;)*) => {
        // The real type checks each row's signature and place.
        const _: cl_icd_dispatch = cl_icd_dispatch { $($name: $name::SIGNATURE,)* };
        $(const _: () = assert!(
            std::mem::offset_of!(cl_icd_dispatch, $name) == size_of::<Pointer>() * $name::FUNCTION.index()
        );)*

        fn wrappers<const N: usize>() -> [Pointer; Function::SLOTS] {
            [$($name::entry::<N> as Pointer),*]
        }
    };
}
clprof_api::dispatch_functions!(dispatch_table);

macro_rules! extension_table {
    ($($name:ident $parameters:tt -> $result:ty $(= $made:expr)?;)*) => {
        fn extension_wrappers<const N: usize>() -> [Pointer; Function::COUNT - Function::SLOTS] {
            [$($name::entry::<N> as Pointer),*]
        }
    };
}
clprof_api::extension_functions!(extension_table);

/// Takes a loader's table, and gives the one to put in front of it.
pub fn install(target: &[Pointer]) -> &'static [Pointer] {
    let target = &target[..target.len().min(Function::SLOTS)];
    let tables: [_; LOADERS] = [wrappers::<0>(), wrappers::<1>(), wrappers::<2>()];
    if tables.iter().any(|ours| ours.first() == target.first()) {
        // The layer is in this chain already.
        return target.to_vec().leak();
    }
    let has_target = |&row: &usize| Function::all().zip(target).all(|(f, &to)| next(row, f) == to);
    let row = (0..LOADERS).find(has_target);
    let row = row.unwrap_or_else(|| LOADERS_SEEN.fetch_add(1, Ordering::Relaxed) % LOADERS);
    for (slot, &function) in NEXT[row].iter().zip(target) {
        slot.store(function.cast_mut(), Ordering::Relaxed);
    }
    if OWN_ROW.load(Ordering::Relaxed) == ROWS {
        OWN_ROW.store(row, Ordering::Relaxed);
    }
    // The collector calls it whenever it likes, and most loaders unload without a word.
    clprof_os::process::pin_library(next(row, clGetEventInfo::FUNCTION).addr());
    let in_front = |(&next, ours): (&Pointer, Pointer)| if next.is_null() { next } else { ours };
    target.iter().zip(tables[row]).map(in_front).collect::<Vec<_>>().leak()
}

/// Makes the layer's own calls fail until the next [`install`].
pub fn uninstall() {
    OWN_ROW.store(ROWS, Ordering::Relaxed);
}

/// The wrapper for a driver's extension function, unless too many drivers have one.
pub fn wrap_extension(function: Function, real: Pointer) -> Option<Pointer> {
    const TABLES: [fn() -> [Pointer; Function::COUNT - Function::SLOTS]; ROWS] = [
        extension_wrappers::<0>,
        extension_wrappers::<1>,
        extension_wrappers::<2>,
        extension_wrappers::<3>,
        extension_wrappers::<4>,
        extension_wrappers::<5>,
        extension_wrappers::<6>,
        extension_wrappers::<7>,
    ];
    let index = function.index().checked_sub(Function::SLOTS)?;
    let takes = |row: &[AtomicPtr<c_void>; Function::COUNT]| {
        let (free, order) = (std::ptr::null_mut(), Ordering::SeqCst);
        let found = row[function.index()].compare_exchange(free, real.cast_mut(), order, order);
        found.is_ok() || found == Err(real.cast_mut())
    };
    NEXT.iter().position(takes).map(|row| TABLES[row]()[index])
}

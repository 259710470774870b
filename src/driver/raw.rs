//! Reads and writes the memory that a program's arguments point to.

use opencl_sys::{CL_INVALID_VALUE, CL_SUCCESS, cl_int};
use std::ffi::{CStr, c_char, c_void};

/// The most pairs that are read from a property list, in case its terminator is missing.
const LONGEST_PROPERTY_LIST: usize = 256;

/// Borrows a C array as a slice, which is empty if `items` is null.
///
/// # Safety
/// `items` must be null, or point to `length` items that stay as they are for `'a`.
pub unsafe fn list<'a, T>(items: *const T, length: impl TryInto<usize>) -> &'a [T] {
    match length.try_into() {
        // SAFETY: `items` is not null, so the caller guarantees that it points to `length` items.
        Ok(length) if !items.is_null() => unsafe { std::slice::from_raw_parts(items, length) },
        _ => &[],
    }
}

/// The items one by one. Unlike [`list`], it suits a list whose length may be wrong, because an item is
/// read only when it is taken.
///
/// # Safety
/// `items` must be null, or point to as many items as are taken.
#[inline]
pub unsafe fn items<T: Copy>(items: *const T, length: u32) -> impl Iterator<Item = T> {
    let length = if items.is_null() { 0 } else { length as usize };
    // SAFETY: `index` is that of an item that is being taken, which the caller guarantees to be
    // readable.
    (0..length).map(move |index| unsafe { items.add(index).read_unaligned() })
}

/// Reads the value that `value` points to, unless it is null.
///
/// # Safety
/// `value` must be null or readable.
pub unsafe fn read<T: Copy>(value: *const T) -> Option<T> {
    // SAFETY: `value` is not null, so the caller guarantees that it is readable.
    (!value.is_null()).then(|| unsafe { value.read_unaligned() })
}

/// The string without its terminator, which is empty if `text` is null.
///
/// # Safety
/// `text` must be null, or a terminated string that stays as it is for `'a`.
pub unsafe fn text<'a>(text: *const c_char) -> &'a [u8] {
    // SAFETY: `text` is read only if it is not null, and the caller then guarantees a C string.
    if text.is_null() { &[] } else { unsafe { CStr::from_ptr(text) }.to_bytes() }
}

/// The pairs of a property list, without the zero that ends it.
///
/// # Safety
/// `list` must be null, or pairs ended by a zero.
pub unsafe fn properties(list: *const u64) -> Vec<[u64; 2]> {
    // SAFETY: the caller guarantees that the list is readable up to its zero, and the loop below
    // stops there.
    let mut words = unsafe { items(list, 2 * LONGEST_PROPERTY_LIST as u32) };
    std::iter::from_fn(|| Some([words.next().filter(|&name| name != 0)?, words.next()?])).collect()
}

/// Returns `answer` to the program in the way that the `clGet...Info` functions do.
///
/// # Safety
/// `value` must be null or have room for `size` bytes, and `size_out` null or writable.
pub unsafe fn answer(
    answer: &[u8],
    size: usize,
    value: *mut c_void,
    size_out: *mut usize,
) -> cl_int {
    if !value.is_null() {
        if size < answer.len() {
            return CL_INVALID_VALUE;
        }
        // SAFETY: the caller guarantees room for `size` bytes at `value`, and `answer` is no longer
        // than that.
        unsafe { value.cast::<u8>().copy_from_nonoverlapping(answer.as_ptr(), answer.len()) };
    }
    if !size_out.is_null() {
        // SAFETY: `size_out` is not null, so the caller guarantees that it is writable.
        unsafe { size_out.write_unaligned(answer.len()) };
    }
    CL_SUCCESS
}

/// Changes an answer that the driver has given, if the program asked for the value.
///
/// # Safety
/// `value` must be null, or readable and writable.
pub unsafe fn amend<T: Copy>(value: *mut T, change: impl FnOnce(T) -> T) {
    // SAFETY: `value` is written only if it is not null, and the caller then guarantees that it is
    // readable and writable.
    unsafe {
        if let Some(answer) = read(value) {
            value.write_unaligned(change(answer));
        }
    }
}

//! The unwinder that C++ exceptions use. It knows every kind of frame, but is ten times slower.

use libc::{c_int, c_void};

type Visitor<'a> = &'a mut dyn FnMut(usize, usize) -> bool;

/// Gives `visit` an address inside each call that led here and that frame's stack pointer, innermost
/// first, for as long as it returns true.
pub fn walk(mut visit: Visitor) {
    type Callback = extern "C" fn(*mut c_void, *mut c_void) -> c_int;
    unsafe extern "C" {
        fn _Unwind_Backtrace(callback: Callback, argument: *mut c_void) -> c_int;
        fn _Unwind_GetIPInfo(context: *mut c_void, is_exact: *mut c_int) -> usize;
        fn _Unwind_GetCFA(context: *mut c_void) -> usize;
    }
    const GO_ON: c_int = 0;
    const STOP: c_int = 5;

    extern "C" fn callback(context: *mut c_void, visit: *mut c_void) -> c_int {
        let mut is_exact = 0;
        // SAFETY: the unwinder passes its own context, and the visitor that it was given below.
        let (address, stack_pointer, visit) = unsafe {
            let address = _Unwind_GetIPInfo(context, &mut is_exact);
            (address, _Unwind_GetCFA(context), &mut *visit.cast::<Visitor>())
        };
        // A return address is just past its call, but a frame that a signal interrupted has none.
        let goes_on = address != 0 && visit(address - usize::from(is_exact == 0), stack_pointer);
        if goes_on { GO_ON } else { STOP }
    }

    // SAFETY: `visit` outlives the walk.
    unsafe { _Unwind_Backtrace(callback, (&raw mut visit).cast()) };
}

//! Hides clprof's work from the sanitizers of a program that was built with one.
//!
//! A sanitizer intercepts the layer's `malloc` and `memcpy`, but does not see its locks. It would
//! report memory that the layer keeps until exit as a leak, and memory that the layer's threads
//! share as a race, and either report changes the program's exit status.

use std::ffi::{CStr, c_char, c_int, c_void};
use std::sync::OnceLock;

/// ThreadSanitizer's annotations take a file and a line. LeakSanitizer's functions take nothing.
type Annotate = unsafe extern "C" fn(*const c_char, c_int);
type Switch = unsafe extern "C" fn();

/// For each sanitizer in the program, the functions that disable and enable its checks on the
/// calling thread, in that order.
#[derive(Debug)]
struct Sanitizers {
    leaks: Option<[Switch; 2]>,
    races: Option<[Annotate; 2]>,
}

/// The program's sanitizers. This stays unset if it has none.
static FOUND: OnceLock<Sanitizers> = OnceLock::new();

/// Looks for the sanitizers. One search is enough, because they cannot be loaded after a program
/// has started.
pub fn find() {
    let pair = |[off, on]: [&CStr; 2]| Some([crate::symbol(off)?, crate::symbol(on)?]);
    let leaks = pair([c"__lsan_disable", c"__lsan_enable"]);
    let races = pair([c"AnnotateIgnoreWritesBegin", c"AnnotateIgnoreWritesEnd"])
        .filter(|_| pair([c"__tsan_acquire", c"__tsan_release"]).is_some());
    if leaks.is_some() || races.is_some() {
        // SAFETY: the sanitizers' headers give these functions these types.
        FOUND.get_or_init(|| unsafe {
            Sanitizers {
                leaks: leaks.map(|it| std::mem::transmute::<[*mut c_void; 2], [Switch; 2]>(it)),
                races: races.map(|it| std::mem::transmute::<[*mut c_void; 2], [Annotate; 2]>(it)),
            }
        });
    }
}

/// While it lives, the sanitizers ignore what this thread allocates, reads and writes.
#[derive(Debug)]
pub struct Unwatched(Option<&'static Sanitizers>);

impl Unwatched {
    /// Disables the checks until the result is dropped, which must happen on the same thread. Calls
    /// may nest.
    #[inline(always)]
    pub fn begin() -> Self {
        Self(FOUND.get().inspect(|sanitizers| sanitizers.switch(Checks::Off)))
    }
}

impl Drop for Unwatched {
    #[inline(always)]
    fn drop(&mut self) {
        self.0.inspect(|sanitizers| sanitizers.switch(Checks::On));
    }
}

/// An index into the pairs of functions in [`Sanitizers`].
#[derive(Clone, Copy)]
enum Checks {
    Off,
    On,
}

impl Sanitizers {
    #[cold]
    #[inline(never)]
    fn switch(&self, checks: Checks) {
        // SAFETY: these functions only change a counter of the calling thread, and `Unwatched`
        // balances every call that disables with one that enables.
        unsafe {
            self.leaks.inspect(|switches| switches[checks as usize]());
            self.races.inspect(|annotations| annotations[checks as usize](c"clprof".as_ptr(), 0));
        }
    }
}

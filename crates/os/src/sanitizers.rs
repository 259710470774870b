//! Keeps our work out of the verdict of a program that was built with a sanitizer.
//!
//! A sanitizer sees our `malloc` and `memcpy`, but not our locks. It would take what we keep for
//! life for a leak, and what our threads share for a race, and change the program's exit status.

use std::ffi::{CStr, c_char, c_int, c_void};
use std::sync::OnceLock;

/// The annotations take a file and a line. LeakSanitizer's switches take nothing.
type Annotate = unsafe extern "C" fn(*const c_char, c_int);
type Switch = unsafe extern "C" fn();

/// For each sanitizer, how to make it look away from this thread, and back.
#[derive(Debug)]
struct Sanitizers {
    leaks: Option<[Switch; 2]>,
    races: Option<[Annotate; 2]>,
}

/// Unset in a program without any.
static FOUND: OnceLock<Sanitizers> = OnceLock::new();

/// Looks for the sanitizers. They are there from a program's start, or never.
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
    /// It must be dropped on the same thread. It may nest.
    #[inline(always)]
    pub fn begin() -> Self {
        Self(FOUND.get().inspect(|sanitizers| sanitizers.turn(0)))
    }
}

impl Drop for Unwatched {
    #[inline(always)]
    fn drop(&mut self) {
        self.0.inspect(|sanitizers| sanitizers.turn(1));
    }
}

impl Sanitizers {
    #[cold]
    #[inline(never)]
    fn turn(&self, way: usize) {
        // SAFETY: they only change a counter of this thread, and `Unwatched` calls them in pairs.
        unsafe {
            self.leaks.inspect(|switches| switches[way]());
            self.races.inspect(|annotations| annotations[way](c"clprof".as_ptr(), 0));
        }
    }
}

//! Starts clprof's own threads, and inspects and protects those of the traced program.

use crate::signal::Set;
use std::io;
use std::sync::OnceLock;

/// Starts a thread that receives none of the program's signals and does not inherit its
/// floating-point traps.
pub fn spawn(name: &str, work: impl FnOnce() + Send + 'static) -> io::Result<()> {
    let mask = Set::of(1..=libc::SIGRTMAX()).mask(libc::SIG_BLOCK);
    let spawned = std::thread::Builder::new().name(name.to_owned()).spawn(|| {
        reset_floating_point();
        let _unwatched = crate::sanitizers::Unwatched::begin();
        let _ = std::panic::catch_unwind(std::panic::AssertUnwindSafe(work));
        crate::last_thread::thread_ends();
    });
    mask.mask(libc::SIG_SETMASK);
    spawned.map(|_| count_as_ours())
}

fn reset_floating_point() {
    unsafe extern "C" {
        fn fesetenv(environment: *const libc::c_void) -> libc::c_int;
    }
    #[cfg(not(target_os = "android"))]
    let default = std::ptr::without_provenance(usize::MAX);
    #[cfg(target_os = "android")]
    let default = {
        #[link(name = "m")]
        unsafe extern "C" {
            static __fe_dfl_env: u8;
        }
        (&raw const __fe_dfl_env).cast()
    };
    // SAFETY: `default` is this C library's `FE_DFL_ENV`, which asks for the default environment.
    // That is the one that Rust code assumes.
    unsafe { fesetenv(default) };
}

/// Keeps a thread that a library has just started for us from keeping the process alive. The thread
/// must never end.
pub fn count_as_ours() {
    crate::last_thread::thread_began();
}

/// Gives this thread an empty table of descriptors of its own, where the kernel can. A file that it
/// opens then never takes a number that the program counts on getting, and cannot be closed by it.
pub fn use_own_descriptors() {
    // Android kills an app that makes a system call which its C library does not know.
    if cfg!(target_os = "android") {
        return;
    }
    const UNSHARE: libc::c_uint = 1 << 1;
    let (first, last): (libc::c_uint, libc::c_uint) = (0, libc::c_uint::MAX);
    // SAFETY: the table is copied before anything is closed, so no other thread loses a descriptor.
    unsafe { libc::syscall(libc::SYS_close_range, first, last, UNSHARE) };
}

/// The kernel's id of this thread.
pub fn id() -> u32 {
    // SAFETY: `gettid` takes no arguments and cannot fail.
    unsafe { libc::syscall(libc::SYS_gettid) as u32 }
}

/// The name of this thread.
pub fn name() -> String {
    let mut name = [0u8; 17];
    // SAFETY: `PR_GET_NAME` writes at most 16 bytes, and `name` has 17.
    unsafe { libc::prctl(libc::PR_GET_NAME, name.as_mut_ptr()) };
    let length = name.iter().position(|&byte| byte == 0).unwrap_or(0);
    String::from_utf8_lossy(&name[..length]).into_owned()
}

/// While this value lives, a `pthread_cancel` of this thread is deferred. Create one wherever
/// clprof may sleep or use a file on a thread of the program: those are cancellation points, and a
/// cancellation that unwinds through Rust code aborts the process. Ordinary calls go without,
/// because it costs two atomic updates.
#[derive(Debug)]
pub struct Uncancellable(libc::c_int);

#[cfg(not(target_os = "android"))]
unsafe extern "C" {
    fn pthread_setcancelstate(state: libc::c_int, before: *mut libc::c_int) -> libc::c_int;
}

/// bionic cannot cancel a thread, so there is nothing to defer.
#[cfg(target_os = "android")]
unsafe fn pthread_setcancelstate(_: libc::c_int, _: *mut libc::c_int) -> libc::c_int {
    0
}

impl Uncancellable {
    /// Defers cancellation until the result is dropped, which must happen on the same thread. Calls
    /// may nest.
    pub fn begin() -> Self {
        const DISABLE: libc::c_int = 1;
        let mut before = 0;
        // SAFETY: `pthread_setcancelstate` writes one integer to `before`.
        unsafe { pthread_setcancelstate(DISABLE, &mut before) };
        Self(before)
    }
}

impl Drop for Uncancellable {
    fn drop(&mut self) {
        // SAFETY: `self.0` is a state that `pthread_setcancelstate` returned, and the call writes
        // one integer to a temporary.
        unsafe { pthread_setcancelstate(self.0, &mut 0) };
    }
}

/// A function that runs when a thread ends. Unlike the destructor of a thread-local, it can be
/// registered again while the thread is already ending.
#[derive(Debug)]
pub struct AtThreadExit {
    key: OnceLock<Option<libc::pthread_key_t>>,
    handler: extern "C" fn(*mut libc::c_void),
}

impl AtThreadExit {
    /// Wraps `handler`. A thread runs it only after calling [`arm`](Self::arm).
    pub const fn new(handler: extern "C" fn(*mut libc::c_void)) -> Self {
        Self { key: OnceLock::new(), handler }
    }

    /// Makes the calling thread run the handler when it ends.
    pub fn arm(&self) {
        let key = self.key.get_or_init(|| {
            let mut key = 0;
            // SAFETY: `pthread_key_create` writes one key to `key`, and the handler is a safe
            // function.
            (unsafe { libc::pthread_key_create(&mut key, Some(self.handler)) } == 0).then_some(key)
        });
        if let Some(key) = *key {
            // SAFETY: `key` comes from `pthread_key_create`. The value is never dereferenced, and
            // only has to differ from null for the handler to run.
            unsafe { libc::pthread_setspecific(key, std::ptr::dangling()) };
        }
    }
}

#[cfg(test)]
mod tests {
    use std::hint::black_box;

    #[test]
    fn our_threads_do_not_inherit_floating_point_traps() {
        unsafe extern "C" {
            safe fn feenableexcept(exceptions: libc::c_int) -> libc::c_int;
        }
        let (send, receive) = std::sync::mpsc::channel();
        std::thread::spawn(|| {
            feenableexcept(-1);
            super::spawn("divides", move || send.send(black_box(1.0_f64) / 0.0).unwrap()).unwrap();
        });
        assert!(receive.recv().unwrap().is_infinite());
    }
}

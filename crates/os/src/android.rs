//! What Android does differently: its C library, bionic, and its log.

use libc::{FILE, c_char, c_int, c_void};
use std::ffi::CString;

/// The priority of a message in logcat, as `android/log.h` numbers it.
#[derive(Clone, Copy)]
pub(crate) enum Priority {
    Info = 4,
    Warning = 5,
}

/// Writes a message to logcat under the tag `clprof`. An app's standard error leads nowhere.
pub(crate) fn log(priority: Priority, message: &str) {
    #[link(name = "log")]
    unsafe extern "C" {
        fn __android_log_write(priority: c_int, tag: *const c_char, text: *const c_char) -> c_int;
    }
    let text = CString::new(message.replace('\0', " ")).unwrap_or_default();
    // SAFETY: the tag and the text are C strings that outlive the call.
    unsafe { __android_log_write(priority as c_int, c"clprof".as_ptr(), text.as_ptr()) };
}

/// Runs `handler` at exit, after every exit handler of the program, whenever that was registered.
///
/// bionic runs no destructor of a loaded library at exit. The only thing that follows the exit
/// handlers is the flush of the C streams. So an exit handler leaves a byte in a stream of our own,
/// whose write function is `handler`. The stream is not made earlier, because the program may flush
/// all streams at any time.
pub fn after_exit_handlers(handler: extern "C" fn(*mut c_void)) {
    type Write = extern "C" fn(*mut c_void, *const c_char, c_int) -> c_int;
    type Unused = Option<extern "C" fn()>;
    unsafe extern "C" {
        fn funopen(
            cookie: *mut c_void,
            read: Unused,
            write: Write,
            seek: Unused,
            close: Unused,
        ) -> *mut FILE;
    }
    static HANDLER: std::sync::OnceLock<extern "C" fn(*mut c_void)> = std::sync::OnceLock::new();

    extern "C" fn run(_: *mut c_void, _: *const c_char, length: c_int) -> c_int {
        HANDLER.get().inspect(|handler| handler(std::ptr::null_mut()));
        length
    }

    extern "C" fn leave_byte(_: *mut c_void) {
        // SAFETY: `run` has the type of a write function and ignores the cookie, and the stream is
        // used only if it was made.
        let is_left = unsafe {
            let stream = funopen(std::ptr::null_mut(), None, run, None, None);
            !stream.is_null() && libc::fputc(0, stream) != libc::EOF
        };
        if !is_left {
            run(std::ptr::null_mut(), std::ptr::null(), 0);
        }
    }

    if HANDLER.set(handler).is_ok() {
        crate::process::at_exit(leave_byte);
    }
}

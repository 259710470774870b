//! Call stacks, and the modules that their addresses lie in.

use libc::{c_int, c_void};
use std::ffi::CStr;
use std::ops::Range;

/// Fills `frames` with an address inside each call that led here, innermost first, and gives their
/// number. It follows the unwind tables, so it needs no frame pointers.
pub fn capture(frames: &mut [usize]) -> usize {
    type Visit = extern "C" fn(*mut c_void, *mut c_void) -> c_int;
    unsafe extern "C" {
        fn _Unwind_Backtrace(visit: Visit, argument: *mut c_void) -> c_int;
        fn _Unwind_GetIP(context: *mut c_void) -> usize;
    }
    const GO_ON: c_int = 0;
    const STOP: c_int = 5;

    extern "C" fn visit(context: *mut c_void, free: *mut c_void) -> c_int {
        // SAFETY: the unwinder passes its own context, and the iterator that it was given below.
        let (address, free) =
            unsafe { (_Unwind_GetIP(context), &mut *free.cast::<std::slice::IterMut<usize>>()) };
        let Some(address) = address.checked_sub(1) else { return STOP };
        free.next().map_or(STOP, |frame| {
            *frame = address;
            GO_ON
        })
    }

    let room = frames.len();
    let mut free = frames.iter_mut();
    // SAFETY: `free` outlives the walk.
    unsafe { _Unwind_Backtrace(visit, (&raw mut free).cast()) };
    room - free.len()
}

/// An executable or library in this process.
#[derive(Clone, Debug)]
pub struct Module {
    /// Its file.
    pub path: String,
    /// What its addresses are shifted by.
    pub bias: usize,
    /// The addresses that it covers.
    pub addresses: Range<usize>,
    /// Its GNU build id, in hexadecimal.
    pub build_id: Option<String>,
}

/// The modules that are loaded now.
pub fn modules() -> Vec<Module> {
    extern "C" fn visit(info: *mut libc::dl_phdr_info, _: usize, list: *mut c_void) -> c_int {
        // SAFETY: the dynamic linker passes a loaded module, and the list that it was given below.
        unsafe { (*list.cast::<Vec<Module>>()).push(describe(&*info)) };
        0
    }
    let mut modules: Vec<Module> = Vec::new();
    // SAFETY: `modules` outlives the walk.
    unsafe { libc::dl_iterate_phdr(Some(visit), (&raw mut modules).cast()) };
    for module in modules.iter_mut().filter(|module| !module.path.starts_with('/')) {
        let path = if module.path.is_empty() { "/proc/self/exe" } else { &module.path };
        if let Ok(path) = std::fs::canonicalize(path) {
            module.path = path.to_string_lossy().into_owned();
        }
    }
    modules
}

/// # Safety
/// `info` must describe a module that stays loaded during the call.
unsafe fn describe(info: &libc::dl_phdr_info) -> Module {
    // SAFETY: the dynamic linker gives a terminated name and that many headers.
    let (name, headers) = unsafe {
        let headers = std::slice::from_raw_parts(info.dlpi_phdr, info.dlpi_phnum.into());
        (CStr::from_ptr(info.dlpi_name), headers)
    };
    let bias = info.dlpi_addr as usize;
    let segments = |kind| {
        headers.iter().filter(move |header| header.p_type == kind).map(move |header| {
            let start = bias.wrapping_add(header.p_vaddr as usize);
            start..start + header.p_memsz as usize
        })
    };
    let addresses = segments(libc::PT_LOAD).reduce(|a, b| a.start.min(b.start)..a.end.max(b.end));
    let build_id = segments(libc::PT_NOTE)
        .filter(|notes| {
            segments(libc::PT_LOAD).any(|s| s.start <= notes.start && notes.end <= s.end)
        })
        // SAFETY: the notes lie in a loaded segment.
        .find_map(|at| build_id(unsafe { std::slice::from_raw_parts(at.start as _, at.len()) }));
    let path = name.to_string_lossy().into_owned();
    Module { path, bias, addresses: addresses.unwrap_or_default(), build_id }
}

fn build_id(mut notes: &[u8]) -> Option<String> {
    const BUILD_ID: usize = 3;
    loop {
        let word =
            |n: usize| Some(u32::from_ne_bytes(*notes.get(4 * n..)?.first_chunk()?) as usize);
        let (name_length, length, kind) = (word(0)?, word(1)?, word(2)?);
        let start = 12 + name_length.next_multiple_of(4);
        if kind == BUILD_ID && notes.get(12..start)? == b"GNU\0" {
            return Some(
                notes.get(start..start + length)?.iter().map(|b| format!("{b:02x}")).collect(),
            );
        }
        notes = notes.get(start + length.next_multiple_of(4)..)?;
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn the_innermost_frame_is_in_this_executable() {
        let mut frames = [0; 3];
        assert_eq!(super::capture(&mut frames), 3);
        let module = super::modules().into_iter().find(|m| m.addresses.contains(&frames[0]));
        assert_eq!(module.unwrap().path, std::env::current_exe().unwrap().to_str().unwrap());
    }
}

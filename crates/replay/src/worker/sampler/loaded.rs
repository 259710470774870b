//! Finds the machine code in this process: shared libraries, and what a JIT has told debuggers of.

use libc::{c_int, c_void};
use memmap2::Mmap;
use object::{Object, ObjectSymbol};
use std::ffi::{CStr, OsStr};
use std::os::unix::ffi::OsStrExt;
use std::path::Path;
use std::ptr::with_exposed_provenance;

/// The list of GDB's JIT interface.
const JIT_DESCRIPTOR: &str = "__jit_debug_descriptor";

/// A shared library.
pub struct Library {
    /// What is added to the addresses in its file.
    pub bias: u64,
    pub file: Mmap,
}

#[repr(C)]
struct JitDescriptor {
    version: u32,
    action: u32,
    relevant: *const JitEntry,
    first: *const JitEntry,
}

#[repr(C)]
struct JitEntry {
    next: *const JitEntry,
    previous: *const JitEntry,
    object: *const u8,
    bytes: u64,
}

/// The libraries whose files can be read.
pub fn libraries() -> Vec<Library> {
    unsafe extern "C" fn visit(info: *mut libc::dl_phdr_info, _: usize, all: *mut c_void) -> c_int {
        // SAFETY: the linker describes one library, whose name is a C string, and `all` is the list
        // below.
        let (info, name, all) = unsafe {
            (&*info, CStr::from_ptr((*info).dlpi_name), &mut *all.cast::<Vec<Library>>())
        };
        let file = crate::file::map(Path::new(OsStr::from_bytes(name.to_bytes())));
        all.extend(file.map(|file| Library { bias: info.dlpi_addr, file }));
        0
    }
    let mut all = Vec::new();
    // SAFETY: `visit` takes the pointer for a list of libraries.
    unsafe { libc::dl_iterate_phdr(Some(visit), (&raw mut all).cast()) };
    all
}

/// A copy of each object file that a library's JIT has registered, as Intel's runtime does. The
/// headers of its sections hold their addresses in memory. No program may be building meanwhile.
pub fn jit_objects(library: &Library) -> Vec<Vec<u8>> {
    let Ok(file) = object::File::parse(&*library.file) else { return Vec::new() };
    // Intel's runtime does not export the list, but has it in its table of symbols.
    let mut symbols = file.symbols().chain(file.dynamic_symbols());
    let is_list = |it: &object::Symbol| {
        it.size() == size_of::<JitDescriptor>() as u64
            && it.is_definition()
            && it.name() == Ok(JIT_DESCRIPTOR)
    };
    let Some(symbol) = symbols.find(is_list) else { return Vec::new() };
    let descriptor =
        with_exposed_provenance::<JitDescriptor>((library.bias + symbol.address()) as usize);
    let mut objects = Vec::new();
    // SAFETY: the symbol has this layout in every JIT, each entry points to a whole object, and the
    // list changes only while a program is built or released.
    unsafe {
        let mut entry =
            if (*descriptor).version == 1 { (*descriptor).first } else { std::ptr::null() };
        while let Some(JitEntry { next, object, bytes, .. }) = entry.as_ref() {
            objects.push(std::slice::from_raw_parts(*object, *bytes as usize).to_vec());
            entry = *next;
        }
    }
    objects
}

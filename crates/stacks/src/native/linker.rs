//! What the dynamic linker knows: which module holds an address, and where its symbols are.

use crate::memory::Memory;
use libc::{c_int, c_void};
use std::ffi::{CStr, CString};

/// A module as the dynamic linker has it mapped at this moment.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Mapping {
    pub start: usize,
    pub end: usize,
    /// What its addresses are shifted by.
    pub bias: usize,
    /// The address of its terminated file name, which is empty for the executable.
    pub name: usize,
}

/// A module's program headers.
#[derive(Clone, Copy)]
pub struct Headers {
    pub address: usize,
    pub count: usize,
}

/// glibc's `struct dl_find_object` on 64-bit processors.
#[repr(C)]
#[derive(Default)]
struct FoundObject {
    flags: u64,
    start: usize,
    end: usize,
    link_map: usize,
    rest: [u64; 8],
}

type FindObject = unsafe extern "C" fn(usize, *mut FoundObject) -> c_int;

/// Finds the module of an address.
#[derive(Clone, Copy)]
pub struct Linker {
    /// `_dl_find_object`, of glibc 2.35 and later. Unlike `dl_iterate_phdr` it takes no lock, so it
    /// is fast, and a fork on another thread cannot leave the child with that lock held.
    find_object: Option<FindObject>,
}

impl Linker {
    pub fn new() -> Self {
        let address = Library::GLOBAL.symbol(c"_dl_find_object").filter(|_| usize::BITS == 64);
        // SAFETY: glibc declares the function with this type.
        let function = |address| unsafe { std::mem::transmute::<usize, FindObject>(address) };
        Self { find_object: address.map(function) }
    }

    /// The linker as it is with an older glibc.
    #[cfg(test)]
    pub fn without_find_object() -> Self {
        Self { find_object: None }
    }

    #[inline]
    pub fn mapping_of(self, address: usize, memory: &impl Memory) -> Option<Mapping> {
        let Some(find_object) = self.find_object else { return Some(search(address)?.0) };
        let mut found = FoundObject::default();
        // SAFETY: `_dl_find_object` does not dereference the address, and `found` has the layout
        // that it fills in.
        if unsafe { find_object(address, &mut found) } != 0 {
            return None;
        }
        // A `link_map` begins with the bias and the name.
        let bias = memory.word(found.link_map)?;
        let name = memory.word(found.link_map + size_of::<usize>())?;
        Some(Mapping { start: found.start, end: found.end, bias, name })
    }
}

/// Finds the module of an address under the linker's lock.
pub fn search(address: usize) -> Option<(Mapping, Headers)> {
    struct Search {
        address: usize,
        found: Option<(Mapping, Headers)>,
    }

    extern "C" fn visit(info: *mut libc::dl_phdr_info, _: usize, search: *mut c_void) -> c_int {
        // SAFETY: the linker passes a valid struct. Android's lists modules that have no headers.
        if unsafe { (*info).dlpi_phdr }.is_null() {
            return 0;
        }
        // SAFETY: the linker passes a loaded module with that many headers, and our own `Search`.
        let (info, headers, search) = unsafe {
            let headers = std::slice::from_raw_parts((*info).dlpi_phdr, (*info).dlpi_phnum.into());
            (&*info, headers, &mut *search.cast::<Search>())
        };
        let bias = info.dlpi_addr as usize;
        let loaded = headers.iter().filter(|header| header.p_type == libc::PT_LOAD).map(|header| {
            let start = bias.wrapping_add(header.p_vaddr as usize);
            start..start.wrapping_add(header.p_memsz as usize)
        });
        let all = loaded.reduce(|a, b| a.start.min(b.start)..a.end.max(b.end)).unwrap_or_default();
        let name = info.dlpi_name.expose_provenance();
        let mapping = Mapping { start: all.start, end: all.end, bias, name };
        let headers =
            Headers { address: headers.as_ptr().expose_provenance(), count: headers.len() };
        search.found = all.contains(&search.address).then_some((mapping, headers));
        search.found.is_some().into()
    }

    let mut search = Search { address, found: None };
    // SAFETY: `search` outlives the walk.
    unsafe { libc::dl_iterate_phdr(Some(visit), (&raw mut search).cast()) };
    search.found
}

/// A scope to look symbols up in.
#[derive(Clone, Copy)]
pub struct Library(*mut c_void);

impl Library {
    /// The executable, and every library whose symbols are global.
    pub const GLOBAL: Self = Self(libc::RTLD_DEFAULT);

    /// A library that is already loaded, which from now on stays so.
    pub fn pinned(path: &str) -> Option<Self> {
        let path = CString::new(path).ok()?;
        let flags = libc::RTLD_LAZY | libc::RTLD_NOLOAD | libc::RTLD_NODELETE;
        // SAFETY: the name is terminated, and with `RTLD_NOLOAD` no code runs.
        without_error(unsafe { libc::dlopen(path.as_ptr(), flags) }).map(Self)
    }

    pub fn symbol(self, name: &CStr) -> Option<usize> {
        // SAFETY: the name is terminated, and the handle is never closed.
        without_error(unsafe { libc::dlsym(self.0, name.as_ptr()) })
            .map(|at| at.expose_provenance())
    }
}

/// Turns the linker's null into none, and clears the error so that the program never sees it.
fn without_error(result: *mut c_void) -> Option<*mut c_void> {
    if result.is_null() {
        // SAFETY: `dlerror` takes no arguments, and its result is not used.
        unsafe { libc::dlerror() };
    }
    (!result.is_null()).then_some(result)
}

/// Android's linker does not give the size of a symbol.
#[cfg(target_os = "android")]
pub fn function_size(_address: usize) -> Option<usize> {
    None
}

/// The size of the exported function that begins at `address`.
#[cfg(not(target_os = "android"))]
pub fn function_size(address: usize) -> Option<usize> {
    const WANT_SYMBOL: c_int = 1;
    let mut info = std::mem::MaybeUninit::<libc::Dl_info>::uninit();
    let mut symbol: *mut c_void = std::ptr::null_mut();
    // SAFETY: `dladdr1` only compares the address, and leaves null or an entry of a symbol table.
    unsafe {
        libc::dladdr1(address as *const c_void, info.as_mut_ptr(), &mut symbol, WANT_SYMBOL);
        symbol.cast::<libc::Elf64_Sym>().as_ref().map(|symbol| symbol.st_size as usize)
    }
}

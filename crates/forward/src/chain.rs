//! The chain of layers in front of one loader. The layers are loaded on the program's first OpenCL
//! call, as a loader with layers would do.

use crate::stubs::{self, NAMES, Slot};
use core::ffi::{CStr, c_char, c_void};
use core::mem::{transmute, zeroed};
use core::ptr::{null, null_mut};
use core::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use core::sync::atomic::{AtomicBool, AtomicI32, AtomicUsize};
use opencl_sys::cl_layer::*;
use opencl_sys::{CL_SUCCESS, cl_platform_id};

const SLOTS: usize = NAMES.len();
const MAX_LAYERS: usize = 16;
const LOOK_UP: usize = Slot::clGetExtensionFunctionAddress as usize;
const LOOK_UP_FOR_PLATFORM: usize = Slot::clGetExtensionFunctionAddressForPlatform as usize;

type LookUp = unsafe extern "C" fn(*const c_char) -> *mut c_void;
type LookUpForPlatform = unsafe extern "C" fn(cl_platform_id, *const c_char) -> *mut c_void;
type Table = [AtomicUsize; SLOTS];

/// One chain for each loader without layers. A process can have at most this many of them recorded.
pub static CHAINS: [Chain; 3] = [const { Chain::new() }; 3];

/// The dispatch tables that lead from the stubs through the layers to one loader.
pub struct Chain {
    /// A hash of the loader's path, so that a loader that is closed and opened again gets the same
    /// chain.
    owner: AtomicUsize,
    /// Whether the library is a real loader, and not a driver or wrapper under the same name.
    loads_drivers: AtomicBool,
    once: AtomicI32,
    /// The thread that is loading the layers.
    starter: AtomicUsize,
    /// The loader's own functions.
    real: Table,
    /// The table that each layer calls, starting with the layer next to the loader. The tables
    /// never move, because layers may keep pointers to them.
    targets: [Table; MAX_LAYERS + 1],
    /// The functions that the stubs call. They are zero until the layers are loaded.
    entries: Table,
}

/// The function that the stub of `slot` calls.
#[inline]
pub fn entry<const CHAIN: usize>(slot: usize) -> usize {
    match CHAINS[CHAIN].entries[slot].load(Acquire) {
        0 => first_entry::<CHAIN>(slot),
        entry => entry,
    }
}

#[cold]
fn first_entry<const CHAIN: usize>(slot: usize) -> usize {
    let chain = &CHAINS[CHAIN];
    // A driver or layer may call OpenCL while it is being loaded. Such a call goes straight to the
    // loader, because `pthread_once` would deadlock.
    if chain.starter.load(Relaxed) == this_thread() {
        return chain.real[slot].load(Relaxed);
    }
    // SAFETY: `once` was initialised to `PTHREAD_ONCE_INIT`, and only `pthread_once` uses it.
    unsafe { libc::pthread_once(chain.once.as_ptr(), start::<CHAIN>) };
    chain.entries[slot].load(Acquire)
}

extern "C" fn start<const CHAIN: usize>() {
    let chain = &CHAINS[CHAIN];
    chain.starter.store(this_thread(), Relaxed);
    chain.keep_loader_and_find_extensions();
    let bottom = &chain.targets[0];
    copy(&chain.real, bottom);
    bottom[LOOK_UP].store(look_up::<CHAIN> as *const () as usize, Relaxed);
    if chain.real(LOOK_UP_FOR_PLATFORM).is_some() {
        let function = look_up_for_platform::<CHAIN> as *const ();
        bottom[LOOK_UP_FOR_PLATFORM].store(function as usize, Relaxed);
    }
    copy(&chain.targets[chain.load_layers()], &chain.entries);
}

impl Chain {
    const fn new() -> Self {
        // SAFETY: every field is an atomic integer or flag, and PTHREAD_ONCE_INIT is zero.
        unsafe { zeroed() }
    }

    /// Reserves this chain for the library at `path`. Returns `false` if another library has it.
    pub fn claim(&self, path: &CStr, loads_drivers: bool) -> bool {
        let mix = |hash: usize, &byte| hash.wrapping_mul(1_000_003) ^ usize::from(byte);
        let owner = path.to_bytes().iter().fold(0, mix) << 1 | 1;
        let free = [0, owner].contains(&self.owner.load(Relaxed));
        if free {
            self.owner.store(owner, Relaxed);
            self.loads_drivers.store(loads_drivers, Relaxed);
        }
        free
    }

    /// The loader's own function, if it has one.
    pub fn real(&self, slot: usize) -> Option<usize> {
        Some(self.real[slot].load(Relaxed)).filter(|&address| address != 0)
    }

    /// Stores the address of the loader's own function for `slot`.
    pub fn set_real(&self, slot: usize, address: usize) {
        self.real[slot].store(address, Relaxed);
    }

    /// Pins the loader, because layers call it until the process ends, even after a `dlclose`. Then
    /// looks up a function, which makes the loader load its drivers: they must register their exit
    /// handlers before the layers do. Last, finds the extension functions that the loader has but
    /// does not export.
    fn keep_loader_and_find_extensions(&self) {
        let loader = self.loader();
        // SAFETY: `dli_fname` is the C string that `dladdr` gave for the loader, and with
        // `RTLD_NOLOAD` no code runs.
        unsafe {
            libc::dlopen(
                loader.dli_fname,
                libc::RTLD_LAZY | libc::RTLD_NOLOAD | libc::RTLD_NODELETE,
            )
        };
        self.real_look_up(c"clprofMark".as_ptr());
        if self.loads_drivers.load(Relaxed) {
            for (slot, name) in NAMES.iter().enumerate() {
                let extension = [b"KHR", b"EXT"].iter().any(|end| name.to_bytes().ends_with(*end));
                if extension && self.real(slot).is_none() {
                    let found = self.real_look_up(name.as_ptr());
                    if describe(found).dli_fbase == loader.dli_fbase {
                        self.set_real(slot, found as usize);
                    }
                }
            }
        }
    }

    /// Loads the layers in `OPENCL_LAYERS` and returns their number. The last is closest to the
    /// program.
    fn load_layers(&self) -> usize {
        // SAFETY: `secure_getenv` is given a C string, and returns null or a C string.
        let list = unsafe {
            let list = crate::secure_getenv(c"OPENCL_LAYERS".as_ptr());
            if list.is_null() { c"" } else { CStr::from_ptr(list) }
        };
        let (mut loaded, mut count) = ([null_mut(); MAX_LAYERS], 0);
        let mut buffer = [0; libc::PATH_MAX as usize];
        for path in list.to_bytes().split(|&byte| byte == b':').take(MAX_LAYERS) {
            if path.is_empty() || path.len() >= buffer.len() {
                continue;
            }
            buffer[..path.len()].copy_from_slice(path);
            buffer[path.len()] = 0;
            let Ok(path) = CStr::from_bytes_until_nul(&buffer) else { continue };
            // SAFETY: `path` is a C string. Loading runs the library's constructors, which the user
            // asked for by naming it as a layer.
            let open = |flags| unsafe { libc::dlopen(path.as_ptr(), libc::RTLD_NOW | flags) };
            // If this library is a wrapper and the first layer is loaded already, a real loader
            // behind the wrapper has loaded the layers. Loading them again would record each call
            // twice.
            if count == 0 && !self.loads_drivers.load(Relaxed) && !open(libc::RTLD_NOLOAD).is_null()
            {
                break;
            }
            let layer = open(0);
            if layer.is_null() {
                // SAFETY: `dlopen` has just failed on this thread, so `dlerror` returns a C string.
                crate::warn(c"OPENCL_LAYERS", unsafe { CStr::from_ptr(libc::dlerror()) });
            } else if !loaded.contains(&layer) {
                match initialise(layer, &self.targets[count], &self.targets[count + 1]) {
                    Some(()) => (loaded[count], count) = (layer, count + 1),
                    None => crate::warn(path, c"not an OpenCL layer, or it failed to start"),
                }
            }
        }
        count
    }

    fn loader(&self) -> libc::Dl_info {
        describe(self.real[LOOK_UP].load(Relaxed) as *mut c_void)
    }

    fn real_look_up(&self, name: *const c_char) -> *mut c_void {
        // SAFETY: a library gets a chain only if it exports `clGetExtensionFunctionAddress`, which
        // has the type `LookUp`.
        unsafe { transmute::<usize, LookUp>(self.real[LOOK_UP].load(Relaxed))(name) }
    }
}

/// Initialises a layer that calls the table `below`, and fills `above` with the table that calls
/// the layer.
fn initialise(layer: *mut c_void, below: &Table, above: &Table) -> Option<()> {
    // SAFETY: the extension `cl_loader_layers` gives these symbols these types, and a dispatch
    // table is an array of function addresses.
    unsafe {
        let symbol = |name: &CStr| libc::dlsym(layer, name.as_ptr());
        let info = transmute::<*mut c_void, clGetLayerInfo_t>(symbol(c"clGetLayerInfo"))?;
        let mut version: cl_layer_api_version = 0;
        info(CL_LAYER_API_VERSION, size_of_val(&version), (&raw mut version).cast(), null_mut());
        if version != CL_LAYER_API_VERSION_100 {
            return None;
        }
        let (target, mut count, mut table) = (below.as_ptr().cast(), 0, null());
        let status = match transmute::<*mut c_void, clInitLayer_t>(symbol(c"clInitLayer")) {
            Some(init) => init(SLOTS as u32, target, &mut count, &mut table),
            None => {
                let init = symbol(c"clInitLayerWithProperties");
                let init = transmute::<*mut c_void, clInitLayerWithProperties_t>(init)?;
                init(SLOTS as u32, target, &mut count, &mut table, null())
            }
        };
        if status != CL_SUCCESS || table.is_null() {
            return None;
        }
        copy(below, above);
        let functions = core::slice::from_raw_parts(table.cast::<usize>(), count as usize);
        for (slot, &function) in above.iter().zip(functions).filter(|pair| *pair.1 != 0) {
            slot.store(function, Relaxed);
        }
    }
    Some(())
}

unsafe extern "C" fn look_up<const CHAIN: usize>(name: *const c_char) -> *mut c_void {
    // SAFETY: the program passes a C string as `name`, as `clGetExtensionFunctionAddress` requires.
    unsafe { through_layers(CHAIN, name, CHAINS[CHAIN].real_look_up(name)) }
}

unsafe extern "C" fn look_up_for_platform<const CHAIN: usize>(
    platform: cl_platform_id,
    name: *const c_char,
) -> *mut c_void {
    let real = CHAINS[CHAIN].real[LOOK_UP_FOR_PLATFORM].load(Relaxed);
    // SAFETY: `start` installs this function only if `real` is the loader's function of this type,
    // and the program's arguments are passed on unchanged.
    unsafe {
        through_layers(CHAIN, name, transmute::<usize, LookUpForPlatform>(real)(platform, name))
    }
}

/// Replaces a function that the loader `found` in itself with the matching stub. A loader returns
/// its own entry points for the extensions in its dispatch table. In a loader with layers those
/// lead through the layers, and layers rely on that.
///
/// # Safety
/// `name` must be a C string unless `found` is null.
unsafe fn through_layers(index: usize, name: *const c_char, found: *mut c_void) -> *mut c_void {
    let chain = &CHAINS[index];
    if found.is_null() || describe(found).dli_fbase != chain.loader().dli_fbase {
        return found;
    }
    // SAFETY: `found` is not null, so the caller guarantees that `name` is a C string.
    let slot = stubs::slot(unsafe { CStr::from_ptr(name) });
    slot.filter(|&slot| chain.real(slot).is_some())
        .map_or(found, |slot| stubs::table(index)[slot] as *mut c_void)
}

/// Describes the library that holds `address`. Every field is null if there is none.
fn describe(address: *mut c_void) -> libc::Dl_info {
    // SAFETY: all zeros is a valid `Dl_info`, and `dladdr` does not dereference the address.
    unsafe {
        let mut info = zeroed();
        libc::dladdr(address, &mut info);
        info
    }
}

fn copy(from: &Table, to: &Table) {
    from.iter().zip(to).for_each(|(from, to)| to.store(from.load(Relaxed), Release));
}

fn this_thread() -> usize {
    // SAFETY: pthread_self has no preconditions.
    unsafe { libc::pthread_self() as usize }
}

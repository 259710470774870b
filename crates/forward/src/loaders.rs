//! Finds the loaders that lack layers, and redirects their callers to the stubs.

use crate::chain::{CHAINS, Chain};
use crate::image::{self, Image};
use crate::stubs::{self, Table};
use core::sync::atomic::{AtomicUsize, Ordering};

/// Checks the libraries that were loaded since the last call, and redirects any loader among them.
// If this were inlined, it would become an alias of `__gmon_start__`, and a program's own
// definition of that symbol would hide both.
#[inline(never)]
pub extern "C" fn attach_new() {
    static SEEN: AtomicUsize = AtomicUsize::new(0);
    let mut first = true;
    // The outer iteration runs once, and only serves to hold the dynamic linker's lock.
    image::each(|program| {
        if !core::mem::take(&mut first) {
            return;
        }
        let seen = SEEN.swap(program.loads(), Ordering::Relaxed);
        if seen == 0 {
            crate::stderr::remember();
        }
        let new = program.loads().wrapping_sub(seen);
        if new == 0 {
            return;
        }
        let (mut left, mut opencl) = (0, 0);
        image::each(|image| {
            left += 1;
            opencl += usize::from(is_opencl(image));
        });
        image::each(|image| {
            if left <= new && is_opencl(image) {
                redirect_if_needed(image, opencl == 1);
            }
            left -= 1;
        });
    });
}

/// Wheels rename the loader that they bundle to `libOpenCL-HASH.so.1`.
fn is_opencl(image: &Image) -> bool {
    let file = image.path().to_bytes().rsplit(|&byte| byte == b'/').next();
    let soname = image.soname().map(|name| name.to_bytes());
    [file, soname].into_iter().flatten().any(|name| name.starts_with(b"libOpenCL"))
}

fn redirect_if_needed(image: &Image, is_only_one: bool) {
    let defines = |name| image.functions().any(|it| it.name == name && image.holds(it.address));
    let complete = defines(c"clGetPlatformIDs") && defines(c"clGetExtensionFunctionAddress");
    if !complete || image.mentions("OPENCL_LAYERS") {
        return;
    }
    // A library that loads no drivers is itself a driver or a wrapper. If the process has another
    // OpenCL library, the calls are left to be recorded there.
    let loads_drivers = image.mentions("OpenCL/vendors") || image.mentions("OCL_ICD_VENDORS");
    if !loads_drivers && !is_only_one {
        return;
    }
    match CHAINS.iter().position(|chain| chain.claim(image.path(), loads_drivers)) {
        None => crate::warn(image.path(), c"not recorded: too many loaders in one process"),
        Some(index) if redirect(image, &CHAINS[index], &stubs::table(index)) => {}
        Some(_) => crate::warn(image.path(), c"not fully recorded: its symbols cannot be changed"),
    }
}

/// Points the loader's symbols, and the references that are already bound to them, at the stubs.
/// Returns whether every change succeeded. References that are bound elsewhere stay as they are, so
/// a library that interposes on the loader keeps working.
fn redirect(loader: &Image, chain: &Chain, stubs: &Table) -> bool {
    let functions = || loader.functions().filter_map(|it| Some((stubs::slot(it.name)?, it)));
    functions().for_each(|(slot, function)| chain.set_real(slot, function.address));
    let mut done = true;
    // The loader's calls to itself are not the program's. They are bound now, so that lazy binding
    // cannot lead them to a stub later.
    for reference in loader.call_references().filter(|it| loader.holds(loader.bound(it))) {
        if let Some(real) = stubs::slot(reference.name).and_then(|slot| chain.real(slot)) {
            done &= loader.bind(&reference, real);
        }
    }
    for (slot, function) in functions() {
        done &= loader.redefine(&function, stubs[slot]);
    }
    image::each(|image| {
        if image.path() == loader.path() {
            return;
        }
        for reference in image.data_references().chain(image.call_references()) {
            if let Some(slot) = stubs::slot(reference.name)
                && chain.real(slot) == Some(image.bound(&reference))
            {
                done &= image.bind(&reference, stubs[slot]);
            }
        }
    });
    done
}

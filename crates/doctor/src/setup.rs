//! The checks that need no driver to run: the program, our libraries, the loader and `.icd` files.

use crate::checklist::Checklist;
use crate::probe::{self, Task};
use clprof_launch::attach::libraries::{FORWARDER, LAYER};
use clprof_launch::attach::program::{Program, has_layers, mentions};
use clprof_launch::attach::{self, drivers, manifest};
use std::path::{Path, PathBuf};

/// Checks the program's file, and returns the loader that the program is linked to.
pub fn program(list: &mut Checklist, program: &Program) -> Option<PathBuf> {
    list.section("Program");
    let (name, loader) = (program.path().display(), program.linked_loader());
    match (program.obstacle(), &loader) {
        (Some(obstacle), _) => list.problem(format_args!("{name} {}", obstacle.what), obstacle.fix),
        (None, Some(_)) => list.ok(format_args!("{name} is linked to the loader below")),
        (None, None) => list.note(format_args!(
            "{name} is not linked to OpenCL. 'clprof run' attaches to whichever loader it or its \
             children open; the one below is the system's"
        )),
    }
    loader
}

/// Checks clprof's own libraries and options, and returns whether a program can be recorded.
pub fn libraries(list: &mut Checklist) -> bool {
    list.section(concat!("clprof ", env!("CARGO_PKG_VERSION")));
    let ready = attach::forwarding().and(FORWARDER.path()).and(LAYER.path());
    match &ready {
        Ok(layer) => list.ok(format_args!("layer: {}", layer.display())),
        Err(why) => list.problem("the layer is not ready", format_args!("{why:#}")),
    }
    let settings = clprof_options::Settings::load(None, std::env::vars_os(), []);
    for mistake in settings.errors.iter().chain(&settings.unknown) {
        list.problem(mistake, "correct or unset it; 'clprof run --help' lists the options");
    }
    if manifest::is_installed() {
        list.note(format_args!(
            "the layer is installed in {}, so every OpenCL program leaves a trace",
            manifest::folder().display()
        ));
    }
    // Reading one of the slow sources takes a system call, twice for each recorded call.
    match clprof_os::clock::source().as_str() {
        "" => {}
        slow @ ("hpet" | "acpi_pm" | "jiffies" | "xen") => list.note(format_args!(
            "host clock: {slow}, which is slow to read and adds to the cost of each call"
        )),
        source => list.ok(format_args!("host clock: {source}")),
    }
    ready.is_ok()
}

/// Checks the program's loader, or else the system's, and returns its path.
pub fn loader(list: &mut Checklist, linked: Option<PathBuf>) -> Option<PathBuf> {
    list.section("Loader");
    let Some(loader) = linked.or_else(|| clprof_client::loader::system_path().ok()) else {
        list.problem(
            "there is no libOpenCL.so.1 on the library path",
            "install the package ocl-icd-libopencl1 (ocl-icd on Fedora and Arch). A program that \
             brings its own loader can be recorded without it",
        );
        return None;
    };
    let path = loader.display();
    if has_layers(&loader) {
        list.ok(format_args!("{path} supports layers"));
    } else if attach::forwarding().unwrap_or(true) {
        list.note(format_args!(
            "{path} has no layer support and ignores OPENCL_LAYERS. 'clprof run' records through it \
             all the same; to use the bare layer, also set LD_PRELOAD=$(clprof layer path --forwarder)"
        ));
    } else {
        list.problem(format_args!("{path} has no layer support"), "unset CLPROF_FORWARD");
    }
    if manifest::is_installed()
        && let Err(why) = manifest::check_loader(&loader)
    {
        list.note(why);
    }
    Some(loader)
}

/// Checks that each registered driver loads, and that each installed one is registered.
pub fn drivers(list: &mut Checklist, loader: Option<&Path>) {
    list.section("Drivers");
    let registered = drivers::registered();
    for drivers::Driver { origin, library } in &registered {
        if origin == drivers::LIST_VARIABLE && loader.is_some_and(|it| !mentions(it, origin)) {
            list.note(format_args!("{library} is named in {origin}, which this loader ignores"));
            continue;
        }
        match probe::run::<()>(&Task::Load { library: library.clone() }) {
            Ok(()) => list.ok(format_args!("{library}, from {origin}")),
            Err(why) => list.problem(
                format_args!("{origin} names a driver that does not load: {why:#}"),
                format_args!("install that driver, or remove {origin}"),
            ),
        }
    }
    let (folder, unregistered) = (drivers::folder(), drivers::unregistered());
    for drivers::Unregistered { library, icd_file } in &unregistered {
        let (library, folder) = (library.display(), folder.display());
        list.problem(
            format_args!("the GPU driver {library} has no .icd file, so programs cannot see it"),
            format_args!(
                "mkdir -p {folder} && echo {library} > {}/{icd_file}; without root, put that file in \
                 any folder and set OCL_ICD_VENDORS=FOLDER/",
                folder.to_string().trim_end_matches('/')
            ),
        );
    }
    if registered.is_empty() && unregistered.is_empty() {
        list.problem(
            format_args!("no driver is registered in {}", folder.display()),
            "install your GPU vendor's OpenCL driver, or pocl-opencl-icd for the CPU. In a \
             container on NVIDIA, NVIDIA_DRIVER_CAPABILITIES must include compute",
        );
    }
}

//! Tells the program's own code from that of the libraries that it uses.

use super::short_name;
use crate::schema::Frame;
use regex_lite::Regex;

/// Where libraries are installed. A path that begins with one of these is not the program's.
const SYSTEM_FOLDERS: [&str; 9] = [
    "/lib/",
    "/lib64/",
    "/usr/lib",
    "/usr/include/",
    "/usr/local/lib",
    "/usr/local/include/",
    "/opt/rocm",
    "/opt/intel/",
    "/nix/store/",
];

/// Nor is a path that has one of these in it.
const PACKAGE_FOLDERS: [&str; 15] = [
    "/site-packages/",
    "/dist-packages/",
    "/lib/python3",
    "/lib64/python3",
    "/include/c++/",
    "/rustc/",
    "/lib/rustlib/",
    "/.cargo/registry/",
    "/.cargo/git/",
    "/vcpkg_installed/",
    "/opt/conda/",
    "/anaconda3/",
    "/miniconda3/",
    "/miniforge3/",
    "/opt/spack/",
];

/// The files of OpenCL's bindings, wherever a copy of them is kept.
const BINDING_FILES: [&str; 7] =
    ["/CL/", "/opencl.hpp", "/cl2.hpp", "/cl.hpp", "/pyopencl/", "/pytools/", "/clprof.h"];

/// The namespaces of libraries that are compiled into programs. They tell even where there are no
/// file names.
const NAMESPACES: [&str; 12] = [
    "cl::",
    "viennacl::",
    "boost::",
    "vex::",
    "clblast::",
    "cv::",
    "std::",
    "core::",
    "ocl::",
    "ocl_core::",
    "opencl3::",
    "cl3::",
];

/// The names that Python gives to what a user types. Other names in angle brackets are of generated
/// or frozen code.
const TYPED_INPUT: [&str; 3] = ["<stdin", "<python-input", "<ipython-input"];

impl Frame {
    /// Whether it is of the program's own code: as [`own`](Self::own) says, or else by its names.
    pub fn is_own(&self) -> bool {
        self.own.unwrap_or_else(|| !self.is_binding() && !self.is_of_library())
    }

    /// Whether it is of code that only passes calls on: a binding, an interpreter or generated code.
    pub(super) fn is_binding(&self) -> bool {
        let file = self.file.as_deref().unwrap_or_default();
        let is_in_binding = |path: &str| BINDING_FILES.iter().any(|part| path.contains(part));
        let is_generated =
            file.starts_with('<') && !TYPED_INPUT.iter().any(|name| file.starts_with(name));
        let is_interpreter = ["python", "libpython", "libffi", "_ctypes."]
            .iter()
            .any(|name| self.module_name().starts_with(name));
        is_in_binding(file)
            || is_in_binding(&self.module)
            || if self.is_python() { is_generated && file != "<string>" } else { is_interpreter }
    }

    fn is_of_library(&self) -> bool {
        let file = self.file.as_deref().unwrap_or_default();
        let is_installed = |path: &str| {
            SYSTEM_FOLDERS.iter().any(|folder| path.starts_with(folder))
                || PACKAGE_FOLDERS.iter().any(|folder| path.contains(folder))
        };
        // `python -c` and `exec` both call their code `<string>`, so it is a site only for want of a better.
        self.module.is_empty()
            || self.module.starts_with("linux-vdso")
            || file == "<string>"
            || is_installed(file)
            || is_installed(&self.module)
            || self.function.as_deref().is_some_and(is_in_library_namespace)
    }
}

fn is_in_library_namespace(function: &str) -> bool {
    let name = short_name(function);
    // A Rust method's name begins with `<Type as`.
    let name = name.strip_prefix('<').unwrap_or(&name);
    NAMESPACES.iter().any(|namespace| name.starts_with(namespace))
}

/// What `--own-code` and `--library-code` say. Each is matched against a frame's file, module and
/// function.
#[derive(Clone, Debug, Default)]
pub struct CodeFilter {
    /// If set, what matches is the program's own code, and nothing else is.
    pub own: Option<Regex>,
    /// What matches is not, even if `own` matches too.
    pub library: Option<Regex>,
}

impl CodeFilter {
    /// Sets [`Frame::own`], if the filter has something to say of the frame.
    pub fn apply(&self, frame: &mut Frame) {
        let names = [frame.file.as_deref(), Some(&frame.module), frame.function.as_deref()];
        let matches = |regex: &Regex| names.iter().flatten().any(|name| regex.is_match(name));
        frame.own = match self.library.as_ref().is_some_and(matches) {
            true => Some(false),
            false => self.own.as_ref().map(matches).or(frame.own),
        };
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::stack::{site, tests::frames};

    #[test]
    fn the_filter_overrides_what_the_names_say() {
        let site = |own: Option<&str>, library: Option<&str>| {
            let regex = |text: &str| Regex::new(text).unwrap();
            let filter = CodeFilter { own: own.map(regex), library: library.map(regex) };
            let mut frames =
                frames(&["fft /usr/lib/libfft.so", "check /app /util.c", "main /app /a.c"]);
            frames.iter_mut().for_each(|frame| filter.apply(frame));
            site(&frames).unwrap()
        };
        assert_eq!(site(None, None), 1);
        assert_eq!(site(Some("libfft"), None), 0);
        assert_eq!(site(None, Some("util")), 2);
        assert_eq!(site(Some("^/app$"), Some("^check$")), 2);
    }

    #[test]
    fn a_return_type_is_no_namespace() {
        for (function, is_library) in [
            ("void viennacl::copy<float>(float&)", true),
            ("std::vector<float> solve<float>(cl::Buffer)", false),
            ("cl::Buffer operator+<int>(A, B)", false),
            ("viennacl::scalar<float>::operator float() const", true),
            ("<ocl::Buffer<T> as Clone>::clone", true),
            ("mycl::launch(cl::Kernel)", false),
        ] {
            assert_eq!(is_in_library_namespace(function), is_library, "{function}");
        }
    }
}

//! The names of C++ and SYCL kernels, which drivers know only in their mangled form.

use cpp_demangle::{DemangleOptions, Symbol};
use std::borrow::Cow;

/// A C++ or SYCL kernel's name as it was written; any other name as it is.
pub fn demangle(name: &str) -> Cow<'_, str> {
    demangle_with(name, DemangleOptions::new())
}

/// As [`demangle`], without the result type and the parameters, for places with little room.
pub fn short_kernel_name(name: &str) -> Cow<'_, str> {
    demangle_with(name, DemangleOptions::new().no_return_type().no_params())
}

fn demangle_with(name: &str, options: DemangleOptions) -> Cow<'_, str> {
    let demangle = || Symbol::new(name).ok()?.demangle_with_options(&options).ok();
    match name.starts_with("_Z").then(demangle).flatten() {
        // SYCL names a kernel after the type of its function object.
        Some(text) => text.trim_start_matches("typeinfo name for ").to_owned().into(),
        None => name.into(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_mangled_names_change() {
        assert_eq!(demangle("_Z4axpyIfEvPT_"), "void axpy<float>(float*)");
        assert_eq!(short_kernel_name("_Z4axpyIfEvPT_"), "axpy<float>");
        assert_eq!(demangle("_ZTSN3app7StencilILi3EEE"), "app::Stencil<3>");
        assert_eq!(["i", "_Zebra", "saxpy"].map(demangle), ["i", "_Zebra", "saxpy"]);
    }
}

//! The names of kernels, calls and ranges.

use cpp_demangle::Symbol;
use rustc_hash::FxHashMap;
use std::borrow::Cow;

/// Names past this many share one row, so that memory stays bounded.
const MOST_NAMES: usize = 16_384;
const OTHERS: &str = "(others)";

/// A C++ or SYCL kernel's name as it was written; any other name as it is.
pub fn demangle(name: &str) -> Cow<'_, str> {
    let demangled = name.starts_with("_Z").then(|| Symbol::new(name).ok()?.demangle().ok());
    match demangled.flatten() {
        // SYCL names a kernel after the type of its function object.
        Some(text) => text.trim_start_matches("typeinfo name for ").to_owned().into(),
        None => name.into(),
    }
}

/// Gives names small numbers, counting from 0.
#[derive(Debug, Default)]
pub struct Names {
    ids: FxHashMap<String, usize>,
    names: Vec<String>,
}

impl Names {
    pub fn id(&mut self, name: &str) -> usize {
        if let Some(&id) = self.ids.get(name) {
            return id;
        }
        if self.names.len() >= MOST_NAMES && name != OTHERS {
            return self.id(OTHERS);
        }
        self.ids.insert(name.to_owned(), self.names.len());
        self.names.push(name.to_owned());
        self.names.len() - 1
    }

    pub fn name(&self, id: usize) -> &str {
        &self.names[id]
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_mangled_names_change() {
        assert_eq!(demangle("_Z4axpyIfEvPT_"), "void axpy<float>(float*)");
        assert_eq!(demangle("_ZTSN3app7StencilILi3EEE"), "app::Stencil<3>");
        assert_eq!(["i", "_Zebra", "saxpy"].map(demangle), ["i", "_Zebra", "saxpy"]);
    }

    #[test]
    fn names_past_the_limit_share_an_id() {
        let mut names = Names::default();
        let last = (0..2 * MOST_NAMES).map(|n| names.id(&n.to_string())).max().unwrap();
        assert_eq!((names.id("7"), last, names.name(last)), (7, MOST_NAMES, OTHERS));
    }
}

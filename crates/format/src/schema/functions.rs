//! Finds a function by the name that a trace gives it.

use clprof_api::Function;
use rustc_hash::FxHashMap;
use std::sync::LazyLock;

/// The function that programs call by this name.
pub(crate) fn function_named(name: &str) -> Option<Function> {
    static BY_NAME: LazyLock<FxHashMap<&str, Function>> = LazyLock::new(|| {
        let mut functions = FxHashMap::default();
        // A function with two signatures has two rows, of which the first is the current one.
        Function::all()
            .for_each(|function| _ = functions.entry(function.name()).or_insert(function));
        functions
    });
    BY_NAME.get(name).copied()
}

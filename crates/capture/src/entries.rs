//! The names of a capture's entries. They are made from places in the manifest's lists, so a reader
//! only ever looks up names of its own making, and none that a file chose.

use crate::Form;

/// What the manifest's `format` key holds.
pub(crate) const FORMAT: &str = "clprof-capture";

/// The first entry.
pub(crate) const MANIFEST: &str = "manifest.json";

/// The entry of a program, unless it is a link, which has no bytes of its own.
pub(crate) fn program(index: usize, form: Form) -> Option<String> {
    let extension = match form {
        Form::Source => "cl",
        Form::Il => "il",
        Form::Binary => "bin",
        Form::Link => return None,
    };
    Some(format!("program-{index}.{extension}"))
}

pub(crate) fn header(index: usize) -> String {
    format!("header-{index}.h")
}

pub(crate) fn before(memory: usize) -> String {
    format!("memory-{memory}-before.npy")
}

pub(crate) fn after(memory: usize) -> String {
    format!("memory-{memory}-after.npy")
}

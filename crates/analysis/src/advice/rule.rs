//! A rule's name and its fix, in the terms of the program's language.

use crate::processes::Process;
use clprof_format::read::{AnyFact, Event, Kind};
use clprof_format::schema::Argument;

pub struct Rule {
    pub name: &'static str,
    /// What to do, in a few words that follow "First,".
    pub action: &'static str,
    /// The fix for a program that calls OpenCL itself.
    pub native: &'static str,
    pub pyopencl: &'static str,
    /// The fix for a Python program whose calls some other library makes.
    pub python: &'static str,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Language {
    Native,
    PyOpenCl,
    Python,
}

impl Rule {
    pub fn fix(&self, language: Language) -> &'static str {
        match language {
            Language::Native => self.native,
            Language::PyOpenCl => self.pyopencl,
            Language::Python => self.python,
        }
    }
}

impl Language {
    /// A script that is run by its own name still has the interpreter as its first word.
    pub fn of(process: &Process, uses_pyopencl: bool) -> Self {
        let program = process.command_line.first().and_then(|path| path.rsplit('/').next());
        let is_python = [Some(&*process.name), program]
            .into_iter()
            .flatten()
            .any(|name| name.starts_with("python") || name.ends_with(".py"));
        match (uses_pyopencl, is_python) {
            (true, _) => Self::PyOpenCl,
            (false, true) => Self::Python,
            (false, false) => Self::Native,
        }
    }
}

/// PyOpenCL adds the folder of its own headers to the options of every build.
#[inline]
pub fn is_sign_of_pyopencl(event: &Event) -> bool {
    const HEADERS: &str = "pyopencl/cl";
    match event.kind {
        Kind::Program { .. } => event
            .arguments
            .get(Argument::Options)
            .is_some_and(|options| options.text().contains(HEADERS)),
        Kind::Fact(AnyFact::Variant(variant)) => variant.options.contains(HEADERS),
        _ => false,
    }
}

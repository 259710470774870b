//! Gets the layer into a program, whichever OpenCL loader it uses.

mod cache;
pub mod drivers;
pub mod libraries;
pub mod manifest;
pub mod program;

use anyhow::{Context, Result};
use libraries::{FORWARDER, LAYER};
use program::Program;
use std::env;
use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::path::Path;
use std::process::Command;
use tempfile::TempDir;

/// What a program was started with. Keep it until the program has ended.
pub struct Attachment {
    program: OsString,
    forwarding: bool,
    _system_layers: Option<TempDir>,
}

/// Sets the environment of `command` so that its whole process tree loads the layer.
pub fn prepare(command: &mut Command) -> Result<Attachment> {
    // Ours comes first: older loaders cut the variable short, and children inherit only that much.
    let layer = LAYER.path()?;
    let theirs = inherited("OPENCL_LAYERS", b":", LAYER.file);
    command.env("OPENCL_LAYERS", join([layer.into()].into_iter().chain(theirs)));

    let forwarding = forwarding()?;
    if forwarding {
        let theirs = inherited("LD_PRELOAD", b": ", FORWARDER.file);
        command.env("LD_PRELOAD", join(theirs.into_iter().chain([FORWARDER.path()?.into()])));
    }

    let system_layers = manifest::hide_ours(command).context("cannot hide the installed layer")?;
    Ok(Attachment {
        program: command.get_program().into(),
        forwarding,
        _system_layers: system_layers,
    })
}

impl Attachment {
    /// Why no process loaded the layer, and what to do about it.
    pub fn why_nothing_was_recorded(&self) -> String {
        let name = clprof_text::printable(&self.program.to_string_lossy());
        let program = Program::find(&self.program).ok();
        let loader = program.as_ref().and_then(Program::linked_loader);
        if let Some(obstacle) = program.as_ref().and_then(Program::obstacle) {
            format!("{name} {}; {}", obstacle.what, obstacle.fix)
        } else if drivers::registered().is_empty() {
            format!("{name} used no OpenCL driver, and none is registered; see 'clprof doctor'")
        } else if !self.forwarding && loader.as_deref().is_none_or(|it| !program::has_layers(it)) {
            format!(
                "{name} made no OpenCL call, or its loader has no layer support; \
                 unset CLPROF_FORWARD to record through any loader"
            )
        } else if loader.is_some() {
            format!("{name} is linked to OpenCL but ended without calling it")
        } else {
            format!(
                "{name} made no OpenCL call, or made them in a process that did not inherit its \
                 environment (sudo, ssh, a container, a daemon); put 'clprof run' directly before \
                 the program that uses OpenCL"
            )
        }
    }
}

/// Whether the forwarding library is wanted.
pub fn forwarding() -> Result<bool> {
    variable("CLPROF_FORWARD").map_or(Ok(true), |value| {
        clprof_options::switch(&value)
            .map_err(|why| anyhow::anyhow!("bad value {value:?} for CLPROF_FORWARD: {why}"))
    })
}

/// An empty variable counts as unset.
fn variable(name: &str) -> Option<OsString> {
    env::var_os(name).filter(|value| !value.is_empty())
}

/// The libraries in a variable, less any copy of `ours`: a second would record every call again.
fn inherited(name: &str, separators: &[u8], ours: &str) -> Vec<OsString> {
    let list = variable(name).unwrap_or_default();
    let entries = list.as_bytes().split(|byte| separators.contains(byte)).map(OsStr::from_bytes);
    entries.filter(|it| !it.is_empty() && !Path::new(it).ends_with(ours)).map(Into::into).collect()
}

fn join(entries: impl Iterator<Item = OsString>) -> OsString {
    OsString::from_vec(entries.map(OsString::into_vec).collect::<Vec<_>>().join(&b':'))
}

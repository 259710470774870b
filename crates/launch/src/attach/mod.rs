//! Gets the layer into a program, whichever OpenCL loader it uses.

mod cache;
pub mod drivers;
pub mod libraries;
pub mod manifest;
pub mod program;

use anyhow::{Context, Result};
use libraries::{FORWARDER, LAYER};
use program::{Obstacle, Program};
use std::env;
use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::path::Path;
use std::process::Command;
use tempfile::TempDir;

/// The setup with which a program was started. Keep it until the program has ended, because it may
/// own a temporary folder that the program's loader reads.
pub struct Attachment {
    program: OsString,
    forwarding: bool,
    _system_layers: Option<TempDir>,
}

/// Sets the environment of `command` so that its whole process tree loads the layer.
pub fn prepare(command: &mut Command) -> Result<Attachment> {
    // Our layer comes first, because older loaders cut the variable at its first colon, in place, and
    // the program's children then inherit only the first entry.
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
    /// If a property of the program's file keeps the layer from loading, says which and what to do.
    pub fn obstacle(&self) -> Option<String> {
        let Obstacle { what, fix } = Program::find(&self.program).ok()?.obstacle()?;
        Some(format!("{} {what}; {fix}", self.name()))
    }

    fn name(&self) -> String {
        clprof_text::printable(&self.program.to_string_lossy())
    }

    /// Explains why no process loaded the layer although there is no [`obstacle`](Self::obstacle),
    /// and what to do about it.
    pub fn why_nothing_was_recorded(&self) -> String {
        let name = self.name();
        let loader = Program::find(&self.program).ok().and_then(|it| it.linked_loader());
        if drivers::registered().is_empty() {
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

/// Whether to preload the forwarding library. `CLPROF_FORWARD` can turn it off.
pub fn forwarding() -> Result<bool> {
    variable("CLPROF_FORWARD").map_or(Ok(true), |value| {
        clprof_options::switch(&value)
            .map_err(|why| anyhow::anyhow!("bad value {value:?} for CLPROF_FORWARD: {why}"))
    })
}

/// The value of an environment variable. An empty one counts as unset.
fn variable(name: &str) -> Option<OsString> {
    env::var_os(name).filter(|value| !value.is_empty())
}

/// The libraries that a variable lists, without any copy of the library `ours`, because a second copy
/// would record every call again.
fn inherited(name: &str, separators: &[u8], ours: &str) -> Vec<OsString> {
    let list = variable(name).unwrap_or_default();
    let entries = list.as_bytes().split(|byte| separators.contains(byte)).map(OsStr::from_bytes);
    entries.filter(|it| !it.is_empty() && !Path::new(it).ends_with(ours)).map(Into::into).collect()
}

fn join(entries: impl Iterator<Item = OsString>) -> OsString {
    OsString::from_vec(entries.map(OsString::into_vec).collect::<Vec<_>>().join(&b':'))
}

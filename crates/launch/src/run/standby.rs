//! `clprof run --standby`. Nothing is recorded, so `clprof` becomes the program and nothing supervises it.

use super::{report_failed_start, settings};
use crate::attach;
use anyhow::{Context, Result, bail};
use clprof_options::{Settings, Spec};
use clprof_spool::FOLDER_VARIABLE;
use clprof_terminal as terminal;
use std::ffi::OsString;
use std::os::unix::process::CommandExt;
use std::process::{Command, ExitCode};

/// Replaces this process with the program that `words` name, on standby. It returns only if that
/// fails. `flags` are the options that were given as flags.
pub fn start_on_standby(
    settings: &Settings,
    flags: &[&Spec],
    words: &[OsString],
) -> Result<ExitCode> {
    if let Some(spec) = flags.iter().find(|spec| spec.is_only_for_attacher()) {
        bail!("a program on standby writes no trace; give --{} to 'clprof attach'", spec.name());
    }
    let (program, arguments) = words.split_first().context("no program was given")?;
    let mut command = Command::new(program);
    command.args(arguments).env_remove(FOLDER_VARIABLE);
    clprof_os::child::pass_on_inherited(&mut command);
    settings::pass_on(settings, &mut command)?;
    let attachment = attach::prepare(&mut command)?;
    settings::check(&settings.options)?;
    if let Some(obstacle) = attachment.obstacle() {
        terminal::warn(format_args!("nobody will be able to attach: {obstacle}"));
    } else if !settings.options.quiet {
        let pid = std::process::id();
        terminal::say(format_args!(
            "on standby; record with 'clprof attach {pid}', or watch with 'clprof top {pid}'"
        ));
    }
    let status = report_failed_start(program, &command.exec());
    Ok(ExitCode::from(status.code().unwrap_or(126) as u8))
}

//! An attachment whose trace goes to a live view, and not to a file.

use super::{LONGEST_SLEEP, Parting, Target};
use crate::run::{Watcher, check_settings};
use anyhow::{Result, bail};
use clprof_options::Options;
use clprof_os::held_signals::HeldSignals;
use clprof_os::signal;
use clprof_terminal as terminal;
use libc::{SIGHUP, SIGINT, SIGQUIT, SIGTERM};
use std::time::{Duration, Instant};

/// Shows the process until the view ends, a signal comes, `--duration` is over or the process ends.
pub fn attach_watched(pid: u32, options: &Options, watcher: &mut dyn Watcher) -> Result<()> {
    check_settings(options)?;
    let target = Target::find(pid)?;
    // No thread has started yet, so every later one inherits the blocked signals.
    let hang_up = Some(SIGHUP).filter(|&number| !signal::is_ignored(number));
    let signals = HeldSignals::hold_here([SIGINT, SIGQUIT, SIGTERM].into_iter().chain(hang_up));
    let parting = target.attach(options, watcher.start()?).map(|attached| {
        let began = Instant::now();
        while !attached.wait(Duration::ZERO)
            && !watcher.has_ended()
            && options.duration.is_none_or(|duration| began.elapsed() < duration)
            && signals.next(LONGEST_SLEEP).is_none()
        {}
        attached.detach()
    });
    watcher.finish();
    match parting? {
        Parting::Dropped => bail!("clprof was stopped, so {target} went back on standby"),
        _ if options.quiet => {}
        Parting::Detached => terminal::say(format_args!("detached; {target} runs on")),
        Parting::ProcessEnded => terminal::say(format_args!("{target} has ended")),
    }
    Ok(())
}

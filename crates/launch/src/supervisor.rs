//! Stands in for the program while it runs: passes signals on, and waits for its whole tree.

use super::recorder::Recorder;
use clprof_options::Options;
use clprof_os::child::{HeldSignals, Reaped, reap};
use clprof_os::signal;
use clprof_terminal as terminal;
use libc::{SIGALRM, SIGCHLD, SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGUSR1, SIGUSR2};
use std::process::ExitStatus;
use std::time::{Duration, Instant};

/// How long descendants get after the program: to make their first call, or to obey a signal.
const GRACE: Duration = Duration::from_secs(1);

/// The signals to hold.
pub fn signals(options: &Options) -> impl Iterator<Item = i32> {
    [SIGCHLD, SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGUSR1, SIGUSR2, SIGALRM]
        .into_iter()
        .chain(options.toggle_signal)
}

/// Returns how the program ended, once no process is being recorded any more.
pub fn supervise(
    program: u32,
    signals: &HeldSignals,
    recorder: &Recorder,
    options: &Options,
) -> ExitStatus {
    let mut ended: Option<(ExitStatus, Instant)> = None;
    let (mut is_interrupted, mut has_said) = (false, false);
    loop {
        let has_children = loop {
            match reap() {
                Reaped::Child(pid, status) => {
                    recorder.note_exit(pid, status);
                    ended = ended.or((pid == program).then(|| (status, Instant::now())));
                }
                other => break matches!(other, Reaped::NoneYet),
            }
        };
        if let Some((status, at)) = ended {
            let is_late = at.elapsed() > GRACE;
            if !has_children || is_late && (is_interrupted || recorder.running().is_empty()) {
                return status;
            }
            if is_late && !options.quiet && !std::mem::replace(&mut has_said, true) {
                terminal::say(
                    "the program has ended, but processes that it started still use OpenCL; Ctrl-C stops waiting",
                );
            }
        }
        let pause = Duration::from_millis(if ended.is_some() { 20 } else { 1000 });
        let Some(signal) = signals.next(pause).filter(|signal| signal.number != SIGCHLD) else {
            continue;
        };
        // These are meant for the layer, and would kill a shell or a launcher on the way.
        let is_for_layer = Some(signal.number) == options.toggle_signal
            || signal.number == SIGUSR1 && options.takes_stacks();
        is_interrupted |=
            !is_for_layer && [SIGHUP, SIGINT, SIGQUIT, SIGTERM].contains(&signal.number);
        // A terminal's Ctrl-C and Ctrl-\ have reached the whole group already.
        if !(signal.from_kernel && [SIGINT, SIGQUIT].contains(&signal.number)) {
            let targets =
                if is_for_layer || ended.is_some() { recorder.running() } else { vec![program] };
            targets.into_iter().for_each(|pid| signal::send(pid, signal.number));
        }
    }
}

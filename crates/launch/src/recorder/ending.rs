//! Works out how a recorded process ended.

use super::Member;
use clprof_format::schema::{End, Ending};
use clprof_os::procfs::Stat;
use clprof_writer::Progress;
use parking_lot::Mutex;
use std::collections::VecDeque;
use std::os::unix::process::ExitStatusExt;
use std::process::ExitStatus;
use std::sync::atomic::Ordering::SeqCst;
use std::time::{Duration, Instant};

/// How long Linux may take to finish a process after freeing its memory. Closing a GPU device is
/// slow.
const LONGEST_TEARDOWN: Duration = Duration::from_secs(5);

/// The last states of the children that `clprof` has reaped most recently.
#[derive(Default)]
pub struct EndedChildren(VecDeque<Stat>);

impl EndedChildren {
    /// How many entries are kept. A writer looks its process up almost at once, so older entries
    /// belong to children that never used OpenCL.
    const MOST: usize = 4096;

    pub fn add(&mut self, child: Stat) {
        self.0.truncate(Self::MOST);
        self.0.push_front(child);
    }

    fn find(&self, instance: &str) -> Option<Stat> {
        self.0.iter().find(|child| child.instance() == instance).cloned()
    }
}

/// The `End` fact of a process whose records have all been read.
pub(super) fn of(
    member: &Member,
    progress: Progress,
    ended_children: &Mutex<EndedChildren>,
) -> End {
    let end = |ending, complete| End { ending, signal: None, status: None, complete };
    if progress.alive {
        return if progress.exited { end(Ending::Exit, true) } else { end(Ending::Running, false) };
    }
    let status = exit_status(member, ended_children);
    let exit = End { status: status.and_then(|status| status.code()), ..end(Ending::Exit, true) };
    match status.map(|status| status.signal()) {
        _ if progress.exited => exit,
        Some(Some(signal)) => End { signal: Some(signal), ..end(Ending::Signal, false) },
        // The process called `_exit`, which is the normal end of Go programs and of Python's
        // workers.
        Some(None) => exit,
        None => end(Ending::Vanished, !progress.busy),
    }
}

/// The status with which the recorded program ended. Returns `None` if it called `exec`, or if
/// another process reaped it and Linux is too old to report the status through a pidfd.
fn exit_status(member: &Member, ended_children: &Mutex<EndedChildren>) -> Option<ExitStatus> {
    let (identity, started) = (&member.identity, Instant::now());
    while started.elapsed() < LONGEST_TEARDOWN && !member.has_joined_again.load(SeqCst) {
        // A child is added to `ended_children` before it is reaped, so it is always found either
        // there or in `/proc`.
        let stat = identity.stat().or_else(|| ended_children.lock().find(&identity.instance));
        let Some(stat) = stat else { return identity.exit_status() };
        let is_killed = stat.exit_status.is_some_and(|status| status.signal().is_some());
        if !stat.is_exiting
            || stat.name != identity.name && stat.exit_status.is_some() && !is_killed
        {
            return None;
        }
        if stat.exit_status.is_some() {
            return stat.exit_status;
        }
        std::thread::sleep(Duration::from_millis(2));
    }
    None
}

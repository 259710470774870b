//! Supervises the program while it runs: passes signals on to it, and waits for its whole process
//! tree.

mod witness;

use crate::recorder::Recorder;
use anyhow::Result;
use clprof_options::Options;
use clprof_os::child::{Children, Unreaped, find_ended};
use clprof_os::held_signals::{HeldSignals, Signal};
use clprof_os::procfs::{self, Stat};
use clprof_terminal as terminal;
use libc::{SIGALRM, SIGCHLD, SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGUSR1, SIGUSR2};
use std::process::{Child, ExitStatus};
use std::time::{Duration, Instant};
use witness::Witness;

/// How long descendants get, after the program has ended, to make their first OpenCL call or to
/// react to a signal.
pub const GRACE: Duration = Duration::from_secs(1);
/// How long to wait for a signal to reach the whole process group, because a service manager
/// signals the processes of a job one by one.
const SIGNAL_SPREAD: Duration = Duration::from_millis(20);
/// The signals with which a user asks a program to end.
const TERMINATING: [i32; 4] = [SIGHUP, SIGINT, SIGQUIT, SIGTERM];

/// The signals that must be blocked so that the supervisor can receive them.
pub fn signals(options: &Options) -> impl Iterator<Item = i32> {
    [SIGCHLD, SIGUSR1, SIGUSR2, SIGALRM].into_iter().chain(TERMINATING).chain(options.toggle_signal)
}

/// How the program ended.
#[derive(Clone, Copy)]
pub struct ProgramEnd {
    pub status: ExitStatus,
    /// The user that it was running as, if that was not the user of `clprof`.
    pub other_user: Option<u32>,
    /// Whether processes that it started were still running when the supervisor gave up on them.
    pub left_processes: bool,
}

enum Program {
    Running(Unreaped),
    Ended { end: ProgramEnd, at: Instant },
}

/// Watches one program and its descendants.
pub struct Supervisor<'a> {
    program: Program,
    signals: &'a HeldSignals,
    options: &'a Options,
    witness: Option<Witness>,
    /// The last signal that asked the run to end.
    interruption: Option<i32>,
}

impl<'a> Supervisor<'a> {
    pub fn new(program: Child, signals: &'a HeldSignals, options: &'a Options) -> Self {
        let program = Program::Running(Unreaped::new(program));
        Self { program, signals, options, witness: Witness::start(), interruption: None }
    }

    /// Returns once the program has ended and none of its descendants is being recorded.
    pub fn wait_for_tree(&mut self, recorder: &Recorder) -> Result<ProgramEnd> {
        let mut must_explain_wait = !self.options.quiet;
        loop {
            self.reap(recorder)?;
            let mut pause = Duration::from_secs(1);
            if let Program::Ended { end, at } = self.program {
                let is_late = at.elapsed() > GRACE;
                if !end.left_processes
                    || is_late && (self.interruption.is_some() || !recorder.is_in_use())
                {
                    return Ok(end);
                }
                if is_late && std::mem::take(&mut must_explain_wait) {
                    terminal::say(
                        "the program has ended, but processes that it started still use OpenCL; \
                         Ctrl-C stops waiting",
                    );
                }
                pause = Duration::from_millis(20);
            }
            match self.signals.next(pause) {
                Some(Signal { number: SIGCHLD, .. }) => {}
                Some(signal) => self.forward(signal, recorder),
                None => self.witness.iter_mut().for_each(Witness::forget),
            }
        }
    }

    /// Waits for the writers, and returns how many processes they wrote.
    ///
    /// If the trace `may_block`, like a pipe that nobody reads, the writers might never finish. The
    /// wait is then given up soon after a terminating signal, which is returned as the error.
    pub fn wait_for_trace(mut self, recorder: &Recorder, may_block: bool) -> Result<usize, i32> {
        self.witness = None;
        let mut deadline = None;
        loop {
            if let Some(processes) = recorder.wait(Duration::from_millis(20)) {
                return Ok(processes);
            }
            let signal = self.signals.next(Duration::ZERO).map(|signal| signal.number);
            self.interruption = signal.filter(|it| TERMINATING.contains(it)).or(self.interruption);
            if let Some(signal) = self.interruption.filter(|_| may_block)
                && Instant::now() > *deadline.get_or_insert_with(|| Instant::now() + GRACE)
            {
                return Err(signal);
            }
        }
    }

    /// Reaps every child that has ended.
    fn reap(&mut self, recorder: &Recorder) -> Result<()> {
        let mut has_reaped = false;
        let has_children = loop {
            let child = match find_ended() {
                Children::Ended(child) => child,
                other => break matches!(other, Children::Running),
            };
            // Dropping the witness reaps it.
            if self.witness.take_if(|witness| witness.pid() == child.pid()).is_some() {
                continue;
            }
            has_reaped = true;
            Stat::of(child.pid()).into_iter().for_each(|stat| recorder.note_ended_child(stat));
            if matches!(&self.program, Program::Running(program) if program.pid() == child.pid()) {
                let own_user = clprof_os::process::user();
                let other_user = procfs::user(child.pid()).filter(|&user| user != own_user);
                let end = ProgramEnd { status: child.reap()?, other_user, left_processes: true };
                self.program = Program::Ended { end, at: Instant::now() };
            } else {
                child.reap()?;
            }
            // The witness is a child too, and would hide that the last of the others has ended.
            if matches!(self.program, Program::Ended { .. }) {
                self.witness = None;
            }
        };
        if let Program::Ended { end, .. } = &mut self.program
            && has_reaped
        {
            end.left_processes = has_children;
        }
        if has_reaped && has_children && self.witness.is_none() {
            self.witness = Witness::start();
        }
        Ok(())
    }

    /// Sends `signal` to the processes that it is meant for, unless they got it themselves.
    fn forward(&mut self, signal: Signal, recorder: &Recorder) {
        let number = signal.number;
        // These signals control the layer. They go straight to the recorded processes, because they
        // would kill a shell or launcher in between.
        let is_for_layer = Some(number) == self.options.toggle_signal
            || number == SIGUSR1 && self.options.finds_leaks();
        if !is_for_layer && TERMINATING.contains(&number) {
            self.interruption = Some(number);
        }
        let reached_group = self.has_reached_group(signal).then(|| group_of(std::process::id()));
        let has_missed = |group: Option<u32>| reached_group.is_none_or(|reached| reached != group);
        let program = match &self.program {
            Program::Running(program) => Some(program),
            Program::Ended { .. } => None,
        };
        if let Some(program) = program.filter(|_| !is_for_layer) {
            if has_missed(group_of(program.pid())) {
                program.signal(number);
            }
            return;
        }
        for process in recorder.running() {
            let Some(stat) = process.stat().filter(|stat| has_missed(Some(stat.group))) else {
                continue;
            };
            match (process.handle(), program) {
                (Some(handle), _) => handle.signal(number),
                (None, Some(program)) if program.pid() == stat.pid => program.signal(number),
                (None, _) => {}
            }
        }
    }

    /// Whether `signal` was sent to the whole process group of `clprof`.
    fn has_reached_group(&mut self, signal: Signal) -> bool {
        // Without a witness, only a terminal's Ctrl-C and Ctrl-\ are known to reach the whole
        // group.
        let Some(witness) = &mut self.witness else {
            return signal.from_kernel && [SIGINT, SIGQUIT].contains(&signal.number);
        };
        std::thread::sleep(SIGNAL_SPREAD);
        let has_reached = witness.take(signal.number);
        if has_reached {
            // `timeout` signals its child and then the group, so a second copy may be pending.
            self.signals.discard(signal.number);
        }
        has_reached
    }
}

fn group_of(pid: u32) -> Option<u32> {
    Stat::of(pid).map(|stat| stat.group)
}

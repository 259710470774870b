//! `--standby`: the layer follows the program's objects, but records only while somebody is attached.
//!
//! The spool's keeper takes the place of the writer's thread. It opens no file, so the program's
//! descriptors are left alone however often attachers come and go.

use super::Session;
use super::choice::Choice;
use super::output::{Output, describe_process};
use super::session::CURRENT;
use clprof_format::schema::Process;
use clprof_options::Options;
use clprof_os::clock::{self, Ticks};
use clprof_spool::{FOLDER_VARIABLE, Recorder};
use std::collections::HashMap;
use std::ffi::OsString;
use std::io;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

/// Python's `clprof.enable()` sets `CLPROF_ENABLED`, which puts its process and that one's children on
/// standby. It cannot set `CLPROF_STANDBY`, because a `clprof run` among the children would obey that.
pub(super) fn implied_variable() -> Option<(OsString, OsString)> {
    let is_set = |name| std::env::var_os(name).is_some();
    (is_set("CLPROF_ENABLED") && !is_set(FOLDER_VARIABLE))
        .then(|| ("CLPROF_STANDBY".into(), "1".into()))
}

/// Opens the spool of a process on standby, and starts its keeper.
#[inline(never)]
pub(super) fn open(options: &Options, ticks: Ticks) -> io::Result<Output> {
    let (spool, keeper) = clprof_spool::standby(ticks)?;
    let (keeper, options_at_start) = (Box::new(keeper), Box::new(options.clone()));
    let process = Box::new(describe_process(options));
    clprof_os::thread::spawn("clprof-standby", move || {
        // The session exists once the call that is beginning it has got that far.
        let Some(session) = CURRENT.get().and_then(|session| *session.wait()) else { return };
        keeper.run(Attachments {
            session,
            options_at_start: *options_at_start,
            process: *process,
            on_standby: session.observers.choice(),
            choices: HashMap::new(),
        });
    })?;
    let options = Box::new(options.fixed_on_standby());
    Ok(Output { spool, options, writer: None, notices: Vec::new() })
}

/// Turns recording on and off for one attacher after another.
struct Attachments {
    session: &'static Session,
    /// They hold for each attachment, unless its attacher chooses otherwise.
    options_at_start: Options,
    process: Process,
    on_standby: &'static Choice,
    /// The choices so far, by their options. They cannot be freed, so they are used again.
    choices: HashMap<Vec<String>, &'static Choice>,
}

impl Recorder for Attachments {
    fn prepare(&mut self, options: &[String]) -> Result<Vec<u8>, String> {
        let options = self.options_at_start.with_attachers(&Options::from_recorded(options)?);
        let mut process = Process {
            realtime_offset_ns: clock::realtime_offset_ns(),
            options: options.recorded(),
            ..self.process.clone()
        };
        if options.hide_command_line {
            process.command_line.clear();
        }
        let mut key = options.recorded();
        // The attacher times the attachment, so it needs no choice of its own for each duration.
        key.retain(|option| !option.starts_with("duration="));
        let choice = self.choices.entry(key);
        self.session.choose(choice.or_insert_with(|| self.on_standby.for_attachment(options)));
        self.session.observers.iter().for_each(|observer| observer.attached(self.session));
        serde_json::to_vec(&process).map_err(|error| error.to_string())
    }

    fn start(&mut self) -> bool {
        let Session { kernels, collector, window, .. } = self.session;
        kernels.restart_counting();
        self.session.report_filtered_calls();
        let was_busy = collector.may_be_busy();
        window.attach();
        collector.wake();
        // A thread may have enqueued a command between the first look and the opening.
        was_busy || collector.may_be_busy()
    }

    fn stop(&mut self, make_room: &mut dyn FnMut()) {
        self.session.window.begin_to_detach();
        self.session.collector.catch_up_for_attacher(make_room);
    }

    fn stand_by(&mut self) {
        self.session.window.stand_by();
        self.session.choose(self.on_standby);
    }
}

/// On standby, whether a queue has got commands since the program last waited for all of them. They
/// have no events, so this is all that an attacher can learn of whether the device is busy.
#[derive(Default)]
pub struct UnrecordedWork(AtomicU64);

impl UnrecordedWork {
    const NONE: u64 = 0;
    const ENQUEUED: u64 = 1;
    /// A wait has begun that covers every command so far.
    const AWAITED: u64 = 2;
    /// Added to the id of the latest command's event, if the program has that and the queue is in order.
    const ENDS_WITH: u64 = 3;

    #[inline]
    pub fn add(&self) {
        self.0.store(Self::ENQUEUED, Relaxed);
    }

    #[inline]
    pub fn wait_begins(&self) {
        if self.may_be_running() {
            self.0.store(Self::AWAITED, Relaxed);
        }
    }

    #[inline]
    pub fn wait_succeeded(&self) {
        self.change(Self::AWAITED, Self::NONE);
    }

    /// The program has got this event for the latest command of an in-order queue.
    #[inline]
    pub fn ends_with(&self, event: u64) {
        self.change(Self::ENQUEUED, Self::ENDS_WITH + event);
    }

    #[inline]
    pub fn event_succeeded(&self, event: u64) {
        self.change(Self::ENDS_WITH + event, Self::NONE);
    }

    /// A locked instruction is not worth its cost here: a command that another thread adds between
    /// the load and the store is only missed until the next one.
    #[inline]
    fn change(&self, from: u64, to: u64) {
        if self.0.load(Relaxed) == from {
            self.0.store(to, Relaxed);
        }
    }

    pub(super) fn reset(&self) {
        self.0.store(Self::NONE, Relaxed);
    }

    #[inline]
    pub(super) fn may_be_running(&self) -> bool {
        self.0.load(Relaxed) != Self::NONE
    }
}

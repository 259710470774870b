//! Where a process's records go: to `clprof run` if it is watching, or else to a writer of its own or,
//! on standby, to a keeper.

use super::atomic_ref::AtomicRef;
use super::{Session, lock, standby};
use clprof_format::schema::{End, Ending, FORMAT, Process};
use clprof_options::{Backend, Options, OutputName, Settings};
use clprof_os::clock::{self, Ticks};
use clprof_os::file::say;
use clprof_os::process;
use clprof_spool::{FOLDER_VARIABLE, Producer};
use clprof_text::printable;
use clprof_writer::sink::{FileSink, Sink, system};
use clprof_writer::{Message, Outcome, Writer};
use std::ffi::{CStr, CString};
use std::io;
use std::os::unix::ffi::OsStringExt;
use std::path::Path;
use std::sync::{Arc, Mutex, mpsc};
use std::time::Duration;

/// The longest that exit waits for a writer whose disk does not answer.
const LONGEST_EXIT: Duration = Duration::from_secs(30);

/// The file of the latest writer that this process, or an ancestor, has started.
static OWN_FILE: AtomicRef<CString> = AtomicRef::none();

/// The absolute path of the trace, if this process writes one by itself.
pub fn own_trace_file() -> Option<&'static CStr> {
    OWN_FILE.get().map(CString::as_c_str)
}

/// A writer thread in this process.
pub struct OwnWriter(Mutex<mpsc::Receiver<Outcome>>);

impl OwnWriter {
    /// Waits until the trace is whole, and says what the user should know of it.
    pub fn finish(&self) {
        let Ok(outcome) = lock(&self.0).recv_timeout(LONGEST_EXIT) else {
            return say("the trace could not be finished");
        };
        outcome.notices.iter().for_each(|notice| say(&printable(notice)));
        if outcome.lost_records > 0 {
            say(&format!("{} records were lost; the trace marks where", outcome.lost_records));
        }
        outcome
            .objects
            .inspect(|objects| say(&clprof_listing::at_exit(std::process::id(), objects)));
    }
}

pub(super) fn describe_process(options: &Options) -> Process {
    let command_line = process::command_line();
    let name = command_line.first().and_then(|path| Path::new(path).file_name()?.to_str());
    Process {
        format: FORMAT,
        version: env!("CARGO_PKG_VERSION").to_owned(),
        pid: std::process::id(),
        name: name.unwrap_or("program").to_owned(),
        host: process::host(),
        boot_id: process::boot_id(),
        instance: process::instance(),
        rank: process::mpi_rank(),
        command_line: if options.hide_command_line { Vec::new() } else { command_line },
        realtime_offset_ns: clock::realtime_offset_ns(),
        options: options.recorded(),
    }
}

/// An open spool, and the options that both of its ends work from.
pub struct Output {
    pub spool: Producer,
    /// They are large, and the first call may come from a thread with a small stack.
    pub options: Box<Options>,
    /// The writer, unless `clprof run` has it.
    pub writer: Option<OwnWriter>,
    /// What the trace should say of options that the run has overruled.
    pub notices: Vec<String>,
}

/// Opens the spool, and starts a writer unless `clprof run` has one. If nothing can be recorded, it
/// prints the reason and gives `None`.
pub fn open(settings: &Settings, ancestor: Option<&'static Session>) -> Option<Output> {
    let ticks = Ticks::best();
    if let Some(folder) = std::env::var_os(FOLDER_VARIABLE) {
        match join_run(folder.as_ref(), ticks, copy_of(&settings.options)) {
            Ok(output) => return Some(output),
            // The `clprof run` that started this process is dead, and nobody has asked for a trace.
            Err(error) if error.kind() == io::ErrorKind::ConnectionAborted => return None,
            Err(_) => {}
        }
    }
    if ancestor.is_none() {
        settings.unknown.iter().for_each(|warning| say(warning));
    }
    if settings.options.standby {
        let opened = standby::open(&settings.options, ticks);
        let failed = |error: &io::Error| {
            say(&format!("cannot go on standby, so nobody can attach to the program: {error}"));
        };
        return opened.inspect_err(failed).ok();
    }
    open_alone(settings, ancestor, ticks)
}

/// Copies the options to the heap. This function and the next are never inlined, so that their
/// large locals are not on the stack during [`join_run`]: the first call may come from a thread that
/// has little stack.
#[inline(never)]
fn copy_of(options: &Options) -> Box<Options> {
    Box::new(options.clone())
}

/// Opens a trace of this process's own, and starts its writer.
#[inline(never)]
fn open_alone(
    settings: &Settings,
    ancestor: Option<&'static Session>,
    ticks: Ticks,
) -> Option<Output> {
    let options = copy_of(&settings.options);
    let process = describe_process(&options);
    let sink = match open_sink(&options, &process, ancestor) {
        Ok(sink) => sink,
        Err(why) => {
            say(&format!("{why}; the program runs on without a trace"));
            // Dumps and the table of leaks need no trace.
            let has_other_work = options.dump_programs.is_some() || options.finds_leaks();
            let nowhere = FileSink::open("/dev/null".as_ref(), &Options::default(), &[]);
            Arc::new(nowhere.ok().filter(|_| has_other_work)?)
        }
    };
    let started = start_writer(ticks, sink, options, process);
    started.inspect_err(|error| say(&format!("cannot start recording: {error}"))).ok()
}

fn join_run(folder: &Path, ticks: Ticks, mut options: Box<Options>) -> io::Result<Output> {
    let mut notices = Vec::new();
    let spool = Producer::join(folder, ticks, |of_run| {
        notices = options.follow_run(&Options::from_recorded(of_run).map_err(io::Error::other)?);
        // Whatever the run was told, it has no keeper that could end a standby.
        options.standby = false;
        Ok(serde_json::to_vec(&describe_process(&options))?)
    })?;
    Ok(Output { spool, options, writer: None, notices })
}

fn open_sink(
    options: &Options,
    process: &Process,
    ancestor: Option<&'static Session>,
) -> Result<Arc<dyn Sink>, String> {
    if options.backend == Backend::System {
        return system::open(options, || {
            if let Some(session) = Session::existing() {
                session.window.follow_schedule(&session.options);
                session.collector.wake();
            }
        });
    }
    let Process { name: program, pid, host, rank, .. } = process;
    let path = options.output.expand(&OutputName { program, pid: *pid, host, rank: *rank });
    // A trace that this process wrote before `exec`, or that an ancestor wrote before it exited,
    // belongs to this run and must not be overwritten.
    let ancestors = ancestor.into_iter().flat_map(|it| std::iter::once(it).chain(it.ancestors()));
    let mut spared: Vec<_> = ancestors.map(|session| session.instance.clone()).collect();
    spared.push(process.instance.clone());
    let sink = FileSink::open(&path, options, &spared).map_err(|error| error.to_string())?;
    let absolute = std::path::absolute(sink.path()).ok().filter(|_| sink.is_file());
    let absolute = absolute.and_then(|path| CString::new(path.into_os_string().into_vec()).ok());
    OWN_FILE.set(absolute.map(|path| &*Box::leak(Box::new(path))));
    if !options.quiet {
        clprof_os::file::mention(&printable(&format!(
            "writing the trace to {}",
            sink.path().display()
        )));
    }
    Ok(Arc::new(sink))
}

fn start_writer(
    ticks: Ticks,
    sink: Arc<dyn Sink>,
    options: Box<Options>,
    process: Process,
) -> io::Result<Output> {
    let (spool, consumer) = clprof_spool::private(ticks)?;
    let writer = Box::new(Writer::new(consumer, sink, Options::clone(&options), process));
    let (finished, outcome) = mpsc::channel();
    clprof_os::thread::spawn("clprof-write", move || {
        let end = End { ending: Ending::Exit, signal: None, status: None, complete: true };
        let outcome = writer.run(None, |consumer| consumer.control().has_exited(), |_| end, show);
        let _ = finished.send(outcome);
    })?;
    Ok(Output { spool, options, writer: Some(OwnWriter(Mutex::new(outcome))), notices: Vec::new() })
}

fn show(message: Message) {
    match message {
        Message::Warning(warning) => say(&printable(&warning)),
        Message::LiveObjects(objects) => {
            say(&clprof_listing::while_running(std::process::id(), &objects));
        }
    }
}

//! Analyses a trace while it is being written, so that the summary need not read all of it again.
//!
//! The analysis uses only cores that nothing else wants. What it has not got to when the program ends,
//! it reads then. It reads the file, just as a report does, so the result is the same either way.

use clprof_analysis::{Analyser, Query, Report};
use clprof_format::read::Stream;
use clprof_os::signal::without_write_signals;
use clprof_os::{limits, procfs};
use clprof_terminal::{self as terminal, ProgressBar};
use clprof_writer::sink::FileSink;
use crossbeam_channel::{Receiver, RecvTimeoutError, Sender};
use std::fs::File;
use std::io::{self, Read};
use std::os::unix::fs::MetadataExt;
use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Acquire};
use std::thread::{self, JoinHandle};
use std::time::Duration;

/// How long the analysis sleeps when it has read everything, or when no core is free.
const PAUSE: Duration = Duration::from_millis(20);

/// A thread that analyses a growing trace.
pub struct Follower {
    /// Tells the thread that the trace is finished. Dropping it tells the thread to give up.
    finished: Sender<()>,
    thread: JoinHandle<Option<Report>>,
}

impl Follower {
    /// Starts to follow the file of `sink`, unless the analysis could take memory that the recording
    /// needs.
    pub(super) fn start(sink: &FileSink, query: Query) -> Option<Self> {
        if limits::is_address_space_limited() {
            return None;
        }
        let (path, written) = (sink.path().to_owned(), sink.length());
        let (file, (finished, until)) = (File::open(&path).ok()?, crossbeam_channel::bounded(1));
        // A long analysis writes a temporary file, and a limit on its size must not end the run.
        let work = move || without_write_signals(|| follow(&file, &path, written, until, &query));
        let thread = thread::Builder::new().name("analysis".into()).spawn(work).ok()?;
        Some(Self { finished, thread })
    }

    /// The report on the finished trace. There is none if anything went wrong, or if the file that
    /// was followed is no longer the trace. A second pass then finds the report, or the error.
    pub(super) fn report(self) -> Option<Report> {
        self.finished.send(()).ok()?;
        self.thread.join().ok()?
    }
}

fn follow(
    file: &File,
    path: &Path,
    written: Arc<AtomicU64>,
    until: Receiver<()>,
    query: &Query,
) -> Option<Report> {
    let cores = thread::available_parallelism().map_or(1, usize::from);
    let mut source = Growing { file, written, until, cores, position: 0, progress: None };
    let mut analyser = Analyser::new(query);
    let tail = Stream::new(&mut source).ok()?.read_available(|event| analyser.add(event)).ok()?;
    // Only a finished trace has a bar, which must be gone before the summary is printed.
    source.progress.take()?;
    let (followed, now) = (file.metadata().ok()?, path.metadata().ok()?);
    let is_same =
        (followed.dev(), followed.ino(), source.position) == (now.dev(), now.ino(), now.len());
    is_same.then(|| analyser.snapshot(&[path.to_owned()], &[tail]).ok())?
}

/// A file whose reader waits for more until it is finished.
struct Growing<'a> {
    file: &'a File,
    /// Past this length, the file may hold an earlier trace, or a chunk that is about to be taken back.
    written: Arc<AtomicU64>,
    until: Receiver<()>,
    cores: usize,
    position: u64,
    /// Set once the trace is finished.
    progress: Option<ProgressBar>,
}

impl Growing<'_> {
    /// How many bytes may be read now.
    fn allowance(&self) -> u64 {
        let unread = self.written.load(Acquire).saturating_sub(self.position);
        let has_core = || procfs::runnable_threads().is_some_and(|threads| threads <= self.cores);
        if unread > 0 && has_core() { unread } else { 0 }
    }

    /// Waits until something may be read, and returns how much.
    fn wait(&mut self) -> io::Result<u64> {
        while self.progress.is_none() {
            let allowance = self.allowance();
            match self.until.recv_timeout(if allowance == 0 { PAUSE } else { Duration::ZERO }) {
                Ok(()) => {
                    let rest = self.file.metadata()?.len().saturating_sub(self.position);
                    self.progress = Some(terminal::progress(rest));
                }
                Err(RecvTimeoutError::Timeout) if allowance == 0 => {}
                Err(RecvTimeoutError::Timeout) => return Ok(allowance),
                Err(RecvTimeoutError::Disconnected) => return Err(io::ErrorKind::BrokenPipe.into()),
            }
        }
        Ok(u64::MAX)
    }
}

impl Read for Growing<'_> {
    fn read(&mut self, into: &mut [u8]) -> io::Result<usize> {
        let allowance = self.wait()?;
        let length = self.file.take(allowance).read(into)?;
        self.position += length as u64;
        self.progress.as_ref().inspect(|progress| progress.inc(length as u64));
        Ok(length)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use clprof_options::Options;
    use clprof_writer::sink::{Keep, Sink};

    /// Writes a stored trace in pieces over an earlier file, and follows it.
    fn followed(path: &Path) -> Follower {
        std::fs::write(path, "an earlier trace").unwrap();
        let sink = FileSink::open(path, &Options::default(), &[]).unwrap();
        let follower = Follower::start(&sink, Query::default()).unwrap();
        let stored =
            Path::new(env!("CARGO_MANIFEST_DIR")).join("../../tests/traces/format-2/plain.pftrace");
        std::fs::read(stored)
            .unwrap()
            .chunks(1000)
            .for_each(|piece| sink.write(piece, Keep::Always));
        follower
    }

    #[test]
    fn the_report_equals_that_of_a_second_pass() {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("trace");
        let report = followed(&path).report().unwrap();
        assert!(!report.kernels.is_empty());
        let again = clprof_analysis::analyse(&[path], &Query::default()).unwrap();
        assert_eq!(serde_json::to_value(report).unwrap(), serde_json::to_value(again).unwrap());
    }

    #[test]
    fn a_file_that_was_replaced_gets_no_report() {
        let folder = tempfile::tempdir().unwrap();
        let [path, copy] = ["trace", "copy"].map(|name| folder.path().join(name));
        let follower = followed(&path);
        std::fs::copy(&path, &copy).unwrap();
        std::fs::rename(&copy, &path).unwrap();
        assert!(follower.report().is_none());
    }

    #[test]
    fn only_what_the_sink_has_written_is_read_and_only_on_a_free_core() {
        let file = &tempfile::tempfile().unwrap();
        std::os::unix::fs::FileExt::write_all_at(file, b"new and old", 0).unwrap();
        let (written, (finished, until)) = (Arc::new(3.into()), crossbeam_channel::bounded(1));
        let mut source = Growing { file, written, until, cores: 0, position: 0, progress: None };
        assert_eq!(source.allowance(), 0);
        source.cores = usize::MAX;
        assert_eq!(source.read(&mut [0; 20]).unwrap(), 3);
        finished.send(()).unwrap();
        assert_eq!(source.read(&mut [0; 20]).unwrap(), 8);
    }
}

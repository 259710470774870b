//! Carries the chunks of the trace from the writers to the analysis, and makes the snapshots.
//!
//! A writer that waited would in the end hold up the program. So if the analysis falls behind, the events
//! that wait for it are skipped, and the window is shortened to the time after them.

use crate::Preferences;
use clprof_analysis::Query;
use clprof_analysis::live::{Live, Snapshot};
use clprof_format::read::{Error, Stream, Tail};
use clprof_terminal as terminal;
use clprof_text::printable;
use clprof_writer::sink::Keep;
use crossbeam_channel::Sender;
use parking_lot::{Condvar, Mutex};
use std::cell::RefCell;
use std::collections::VecDeque;
use std::io::{self, Read};
use std::sync::Arc;
use std::time::{Duration, Instant};

/// How many bytes of events may wait for the analysis.
const MOST_WAITING_BYTES: usize = 24 << 20;

/// How long events may wait, so that the view shows the present. A few may wait longer, because they take
/// no time to catch up with.
const LONGEST_LAG: Duration = Duration::from_secs(2);
const FEW_BYTES: usize = 256 << 10;

/// After a snapshot, the next one waits for at least this many times as long as it took to make. Most of
/// the time is then left for reading events.
const REST_AFTER_SNAPSHOT: u32 = 3;

/// Small chunks are read together up to about this size, because each reading has a fixed cost.
const BATCH_BYTES: usize = 128 << 10;

/// The reader forgets its tracks after this many batches. Each chunk of events describes its own.
const BATCHES_PER_CLEANING: u64 = 32;

#[derive(Default)]
pub struct Feed {
    queue: Mutex<Queue>,
    changed: Condvar,
}

#[derive(Default)]
struct Queue {
    chunks: VecDeque<Chunk>,
    /// The size of the chunks that may be skipped.
    skippable_bytes: usize,
    /// The time of the latest event that was skipped.
    skipped_until_ns: u64,
    is_closed: bool,
}

struct Chunk {
    bytes: Arc<[u8]>,
    keep: Keep,
    arrived: Instant,
}

enum Next {
    Chunks { bytes: Vec<u8>, skipped_until_ns: u64 },
    Timeout,
    End,
}

/// Whether later chunks can be understood without this one.
fn is_skippable(keep: Keep) -> bool {
    matches!(keep, Keep::Newest { .. } | Keep::Snapshot { .. })
}

impl Queue {
    fn take_batch(&mut self) -> Vec<u8> {
        let mut bytes = Vec::new();
        while bytes.len() < BATCH_BYTES
            && let Some(chunk) = self.chunks.pop_front()
        {
            self.skippable_bytes -= if is_skippable(chunk.keep) { chunk.bytes.len() } else { 0 };
            bytes.extend_from_slice(&chunk.bytes);
        }
        bytes
    }

    fn skip_if_behind(&mut self, now: Instant) {
        let is_late = |oldest: &Chunk| now - oldest.arrived > LONGEST_LAG;
        let allowed =
            if self.chunks.front().is_some_and(is_late) { FEW_BYTES } else { MOST_WAITING_BYTES };
        if self.skippable_bytes > allowed {
            self.chunks.retain(|chunk| {
                if let Keep::Newest { until_ns, .. } = chunk.keep {
                    self.skipped_until_ns = self.skipped_until_ns.max(until_ns);
                }
                !is_skippable(chunk.keep)
            });
            self.skippable_bytes = 0;
        }
    }
}

impl Feed {
    pub fn push(&self, chunk: &Arc<[u8]>, keep: Keep) {
        let queue = &mut *self.queue.lock();
        if queue.is_closed {
            return;
        }
        queue.skip_if_behind(Instant::now());
        queue.skippable_bytes += if is_skippable(keep) { chunk.len() } else { 0 };
        queue.chunks.push_back(Chunk { bytes: chunk.clone(), keep, arrived: Instant::now() });
        self.changed.notify_one();
    }

    /// Takes no further chunks. The analysis ends after those that wait.
    pub fn close(&self) {
        self.queue.lock().is_closed = true;
        self.changed.notify_one();
    }

    fn next(&self, deadline: Option<Instant>) -> Next {
        let mut queue = self.queue.lock();
        loop {
            queue.skip_if_behind(Instant::now());
            if !queue.chunks.is_empty() {
                let bytes = queue.take_batch();
                return Next::Chunks { bytes, skipped_until_ns: queue.skipped_until_ns };
            }
            match deadline {
                _ if queue.is_closed => return Next::End,
                None => self.changed.wait(&mut queue),
                Some(deadline) if self.changed.wait_until(&mut queue, deadline).timed_out() => {
                    return Next::Timeout;
                }
                Some(_) => {}
            }
        }
    }

    /// Sends a snapshot after each interval, until the feed is closed.
    pub fn analyse(&self, preferences: Preferences, to: &Sender<Snapshot>) {
        /// Keeps chunks from piling up once nothing takes them, even after a panic.
        struct CloseOnDrop<'a>(&'a Feed);

        impl Drop for CloseOnDrop<'_> {
            fn drop(&mut self) {
                self.0.close();
            }
        }

        let _close = CloseOnDrop(self);
        let query = Query::default();
        let mut live = Live::new(&query, preferences.window.as_nanos() as u64);
        let unread = RefCell::default();
        let mut decoder = Decoder { unread: &unread, stream: None, batches: 0 };
        let (mut due, mut sent_at_ns) = (Instant::now() + preferences.interval, None);
        let mut send = |snapshot: Snapshot| {
            // Time stands still while no process is being recorded, and the figures would repeat.
            let is_first = sent_at_ns.is_none();
            let is_new = sent_at_ns.replace(snapshot.elapsed_ns) != Some(snapshot.elapsed_ns);
            // A detach is not the end of the process, and says nothing new about it.
            let has_ended = snapshot.processes.iter().any(|process| process.has_ended);
            if is_first || is_new && (snapshot.is_recording || has_ended) {
                let _ = to.try_send(snapshot);
            }
        };
        loop {
            // A snapshot that is overdue lacks figures, which only a further chunk can bring.
            match self.next(Some(due).filter(|&due| due > Instant::now() || live.has_figures())) {
                Next::Chunks { bytes, skipped_until_ns } => {
                    live.skip_until(skipped_until_ns);
                    if let Err(error) = decoder.add(bytes, &mut live) {
                        return terminal::say(format_args!("the view has stopped: {error}"));
                    }
                }
                Next::Timeout => {}
                Next::End => break,
            }
            live.take_notices().iter().for_each(|notice| terminal::warn(printable(notice)));
            let now = Instant::now();
            if now >= due && live.has_figures() {
                send(live.snapshot());
                let rest = (now.elapsed() * REST_AFTER_SNAPSHOT).max(preferences.interval / 2);
                due = (due + preferences.interval).max(Instant::now() + rest);
            }
        }
        if live.has_figures() {
            send(live.snapshot());
        }
    }
}

/// Turns chunks into events.
struct Decoder<'a> {
    unread: &'a RefCell<VecDeque<u8>>,
    /// It is made with the first chunk, as a trace cannot be empty.
    stream: Option<Stream<'a>>,
    batches: u64,
}

struct Unread<'a>(&'a RefCell<VecDeque<u8>>);

impl Read for Unread<'_> {
    fn read(&mut self, into: &mut [u8]) -> io::Result<usize> {
        self.0.borrow_mut().read(into)
    }
}

impl Decoder<'_> {
    /// Takes some whole chunks.
    fn add(&mut self, bytes: Vec<u8>, live: &mut Live) -> Result<(), Error> {
        self.unread.replace(bytes.into());
        let stream = match &mut self.stream {
            Some(stream) => stream,
            none => none.insert(Stream::new(Unread(self.unread))?),
        };
        self.batches += 1;
        if self.batches.is_multiple_of(BATCHES_PER_CLEANING) {
            stream.forget_tracks();
        }
        match stream.read_available(|event| live.add(event))? {
            Tail::Whole => Ok(()),
            _ => Err(io::Error::other("the recording is damaged").into()),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_full_queue_skips_events_keeps_definitions_and_says_how_far() {
        let (feed, chunk) = (Feed::default(), Arc::from(vec![0; MOST_WAITING_BYTES / 2 + 1]));
        feed.push(&chunk, Keep::Definition { tag: 1, id: 7 });
        feed.push(&chunk, Keep::Newest { tag: 1, until_ns: 10 });
        feed.push(&chunk, Keep::Newest { tag: 1, until_ns: 20 });
        feed.push(&chunk, Keep::Newest { tag: 1, until_ns: 30 });
        let queue = feed.queue.lock();
        let left: Vec<_> = queue.chunks.iter().map(|chunk| chunk.keep).collect();
        let is_right =
            matches!(left[..], [Keep::Definition { id: 7, .. }, Keep::Newest { until_ns: 30, .. }]);
        assert!(is_right && queue.skipped_until_ns == 20, "{left:?}");
    }

    #[test]
    fn old_events_are_skipped_unless_they_are_few() {
        for (bytes, left) in [(FEW_BYTES, 1), (FEW_BYTES + 1, 0)] {
            let feed = Feed::default();
            feed.push(&Arc::from(vec![0; bytes]), Keep::Newest { tag: 1, until_ns: 10 });
            let mut queue = feed.queue.lock();
            let arrived = queue.chunks[0].arrived;
            queue.skip_if_behind(arrived + LONGEST_LAG);
            assert_eq!(queue.chunks.len(), 1);
            queue.skip_if_behind(arrived + 2 * LONGEST_LAG);
            assert_eq!(queue.chunks.len(), left);
        }
    }
}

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
use std::time::Instant;

/// How many bytes of events may wait for the analysis.
const MOST_WAITING_BYTES: usize = 24 << 20;

/// The reader forgets its tracks after this many chunks. Each chunk of events describes its own.
const CHUNKS_PER_CLEANING: u64 = 1024;

#[derive(Default)]
pub struct Feed {
    queue: Mutex<Queue>,
    changed: Condvar,
}

#[derive(Default)]
struct Queue {
    chunks: VecDeque<(Arc<[u8]>, Keep)>,
    /// The size of the chunks that may be skipped.
    skippable_bytes: usize,
    /// The time of the latest event that was skipped.
    skipped_until_ns: u64,
    is_closed: bool,
}

enum Next {
    Chunk { bytes: Arc<[u8]>, keep: Keep, skipped_until_ns: u64 },
    Timeout,
    End,
}

/// Whether later chunks can be understood without this one.
fn is_skippable(keep: Keep) -> bool {
    matches!(keep, Keep::Newest { .. } | Keep::Snapshot { .. })
}

impl Feed {
    pub fn push(&self, chunk: &Arc<[u8]>, keep: Keep) {
        let queue = &mut *self.queue.lock();
        if queue.is_closed {
            return;
        }
        if queue.skippable_bytes > MOST_WAITING_BYTES {
            queue.chunks.retain(|&(_, keep)| {
                if let Keep::Newest { until_ns, .. } = keep {
                    queue.skipped_until_ns = queue.skipped_until_ns.max(until_ns);
                }
                !is_skippable(keep)
            });
            queue.skippable_bytes = 0;
        }
        queue.skippable_bytes += if is_skippable(keep) { chunk.len() } else { 0 };
        queue.chunks.push_back((chunk.clone(), keep));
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
            if let Some((bytes, keep)) = queue.chunks.pop_front() {
                queue.skippable_bytes -= if is_skippable(keep) { bytes.len() } else { 0 };
                return Next::Chunk { bytes, keep, skipped_until_ns: queue.skipped_until_ns };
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
        let mut decoder = Decoder { unread: &unread, stream: None, chunks: 0 };
        let (mut due, mut has_sent) = (Instant::now() + preferences.interval, false);
        loop {
            // A snapshot that is overdue lacks figures, which only a further chunk can bring.
            match self.next(Some(due).filter(|&due| due > Instant::now() || live.has_figures())) {
                Next::Chunk { bytes, keep, skipped_until_ns } => {
                    live.skip_until(skipped_until_ns);
                    if let Err(error) = decoder.add(&bytes, keep, &mut live) {
                        return terminal::say(format_args!("the view has stopped: {error}"));
                    }
                }
                Next::Timeout => {}
                Next::End => break,
            }
            live.take_notices().iter().for_each(|notice| terminal::warn(printable(notice)));
            let now = Instant::now();
            if now >= due && live.has_figures() {
                has_sent |= to.try_send(live.snapshot()).is_ok();
                due += preferences.interval;
                if due < now + preferences.interval / 2 {
                    due = now + preferences.interval;
                }
            }
        }
        // A detach is not the end of the process, and says nothing new about it.
        let is_news = |last: &Snapshot| !has_sent || last.processes.iter().any(|it| it.has_ended);
        if let Some(last) = live.has_figures().then(|| live.snapshot()).filter(is_news) {
            let _ = to.try_send(last);
        }
    }
}

/// Turns chunks into events.
struct Decoder<'a> {
    unread: &'a RefCell<VecDeque<u8>>,
    /// It is made with the first chunk, as a trace cannot be empty.
    stream: Option<Stream<'a>>,
    chunks: u64,
}

struct Unread<'a>(&'a RefCell<VecDeque<u8>>);

impl Read for Unread<'_> {
    fn read(&mut self, into: &mut [u8]) -> io::Result<usize> {
        self.0.borrow_mut().read(into)
    }
}

impl Decoder<'_> {
    fn add(&mut self, chunk: &[u8], keep: Keep, live: &mut Live) -> Result<(), Error> {
        self.unread.borrow_mut().extend(chunk);
        let stream = match &mut self.stream {
            Some(stream) => stream,
            none => none.insert(Stream::new(Unread(self.unread))?),
        };
        if is_skippable(keep) {
            self.chunks += 1;
            if self.chunks.is_multiple_of(CHUNKS_PER_CLEANING) {
                stream.forget_tracks();
            }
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
        feed.push(&chunk, Keep::Newest { tag: 1, until_ns: 10 });
        feed.push(&chunk, Keep::Definition { tag: 1, id: 7 });
        feed.push(&chunk, Keep::Newest { tag: 1, until_ns: 20 });
        feed.push(&chunk, Keep::Newest { tag: 1, until_ns: 30 });
        feed.close();
        let left = std::iter::from_fn(|| match feed.next(None) {
            Next::Chunk { keep, skipped_until_ns, .. } => Some((keep, skipped_until_ns)),
            _ => None,
        });
        let left: Vec<_> = left.collect();
        assert!(
            matches!(
                left[..],
                [(Keep::Definition { id: 7, .. }, 20), (Keep::Newest { until_ns: 30, .. }, 20)]
            ),
            "{left:?}"
        );
    }
}

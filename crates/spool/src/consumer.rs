//! The writer's side of the spool.

use crate::attachment::{Follower, report_position};
use crate::lease::{Field, Lease};
use crate::ring::{CurrentCall, FrameHeader, Ring};
use crate::segments::{RingMemory, Segments};
use crate::{Control, RING_WORDS, Word, folder};
use clprof_os::memory::Shared;
use clprof_os::segment::SegmentId;
use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::fs::File;
use std::path::PathBuf;
use std::sync::atomic::Ordering::{self, Acquire, Relaxed};
use std::sync::{Arc, mpsc};
use std::time::Duration;

/// Space is released in steps of this many words, so that a waiting thread can continue soon.
const RELEASE_STEP: u64 = 4096;
/// A record that is this many ticks ahead of the clock means that the clock was reset.
const FAR_AHEAD: u64 = 1 << 30;

/// Where new rings come from.
#[derive(Debug)]
pub(crate) enum RingStorage {
    /// A channel from the threads of this process.
    Private(mpsc::Receiver<RingMemory>),
    /// Files whose names begin with `stem`. The process keeps `lock` locked for as long as it
    /// lives.
    Folder { stem: PathBuf, lock: Arc<File> },
    /// The segments of a process on standby. In another process, `sign` tells whether it lives.
    Segments { mapped: Segments, sign: Option<SegmentId> },
}

/// A record as it was pushed.
#[derive(Debug)]
pub struct Frame<'a> {
    /// The ring's number, from 0.
    pub ring: usize,
    /// The record's kind.
    pub kind: u8,
    /// The record's time, in ticks.
    pub time: u64,
    /// The record's content.
    pub words: &'a [u64],
}

/// Reads the rings of a process.
#[derive(Debug)]
pub struct Consumer {
    control: Control,
    storage: RingStorage,
    readers: Vec<Reader>,
    /// Set in an attacher.
    follower: Option<Follower>,
}

#[derive(Debug)]
struct Reader {
    memory: RingMemory,
    position: u64,
    end: u64,
    record: Vec<u64>,
    release: Release,
}

/// How the space of the records that have been read is freed.
#[derive(Debug)]
enum Release {
    /// At once.
    InRing,
    /// By [`Consumer::release`], as a keeper does.
    Later,
    /// By the keeper, which an attacher tells how far it has read.
    ThroughKeeper(Arc<Lease>),
}

impl Consumer {
    pub(crate) fn new(control: Control, storage: RingStorage) -> Self {
        Self { control, storage, readers: Vec::new(), follower: None }
    }

    /// An attacher's consumer. It maps the rings at once, because they go with the process.
    pub(crate) fn following(control: Control, storage: RingStorage, follower: Follower) -> Self {
        let mut consumer = Self::new(control, storage);
        consumer.follower = Some(follower);
        consumer.find_new_rings();
        consumer
    }

    /// When the records of this consumer begin: with the process's, or at the attachment.
    pub fn began_ns(&self) -> u64 {
        match &self.follower {
            Some(follower) => follower.lease.field(Field::BeganNs).load(Acquire),
            None => self.control.began_ns(),
        }
    }

    /// For an attacher: when the process stopped recording for it, in ticks, if it has.
    pub fn detached_at(&self) -> Option<u64> {
        self.follower.as_ref()?.ended()
    }

    /// For an attacher: whether the process has gone on without it, because it had stopped reading.
    pub fn is_dropped(&self) -> bool {
        self.follower.as_ref().is_some_and(Follower::is_dropped)
    }

    /// What the process shares with its writer.
    pub fn control(&self) -> &Control {
        &self.control
    }

    /// Sleeps until a ring fills or somebody calls [`Control::wake`], for `timeout` at most.
    pub fn wait(&self, timeout: Duration) {
        self.control.0.notifier().wait(timeout);
    }

    /// Passes the records made until now to `take`, so that a cause comes before its effect.
    ///
    /// The clock is read before the rings are, and records with a later time are left for the next
    /// call. If a record is delivered, every record that another thread pushed before it is
    /// therefore visible too, and is delivered first.
    pub fn drain(&mut self, mut take: impl FnMut(Frame)) {
        let now = self.control.ticks().now();
        self.find_new_rings();
        if let Some(follower) = &mut self.follower {
            follower.replay(&mut take);
        }
        if self.is_dropped() {
            return;
        }
        let mut take = |frame: Frame| match &mut self.follower {
            None => take(frame),
            Some(follower) => follower.deliver(frame, &mut take),
        };
        let mut next_times = BinaryHeap::new();
        for (index, reader) in self.readers.iter_mut().enumerate() {
            reader.end = Ring::new(reader.memory.words()).readable();
            if reader.position < reader.end {
                next_times.push(Reverse((0_u64, index)));
            }
        }
        let mut unvisited = next_times.len();
        while let Some(Reverse((time_of_next, index))) = next_times.pop() {
            let restarted = time_of_next.saturating_sub(now) > FAR_AHEAD;
            if time_of_next > now && !restarted {
                continue;
            }
            // The rings are merged by time. The first visit to a ring stops at its first frame that
            // needs ordering, to learn that frame's time. Only after every ring has been visited is
            // one read on, up to the earliest time among the others.
            let others = next_times.peek().map_or(now, |next| next.0.0.min(now));
            let until = (unvisited == 0).then_some(if restarted { time_of_next } else { others });
            unvisited = unvisited.saturating_sub(1);
            if let Some(time) = self.readers[index].read(index, until, &mut take) {
                next_times.push(Reverse((time.max(1), index)));
            }
        }
    }

    fn find_new_rings(&mut self) {
        while (self.readers.len() as u64) < self.control.word(Word::Rings).load(Acquire) {
            let ring = self.readers.len();
            let memory = match &mut self.storage {
                RingStorage::Private(rings) => rings.try_recv().ok(),
                RingStorage::Folder { stem, .. } => {
                    let path = folder::ring_path(stem, ring as u64);
                    let memory = Shared::open(&path, RING_WORDS).ok();
                    memory.inspect(|_| drop(std::fs::remove_file(path))).map(RingMemory::whole)
                }
                RingStorage::Segments { mapped, .. } => mapped.open_ring(&self.control, ring).ok(),
            };
            let Some(memory) = memory else { return };
            let release = match (&self.follower, &self.storage) {
                (Some(follower), _) => Release::ThroughKeeper(follower.lease.clone()),
                (None, RingStorage::Segments { .. }) => Release::Later,
                (None, _) => Release::InRing,
            };
            let start = self.follower.as_mut().map(|follower| follower.start_of(ring));
            let (position, record) = start.unwrap_or_default();
            self.readers.push(Reader { memory, position, end: position, record, release });
        }
    }

    /// For a keeper: frees the space that has been read, up to the `limit` of each ring.
    pub(crate) fn release(&self, limit: impl Fn(usize) -> u64) {
        for (ring, reader) in self.readers.iter().enumerate() {
            Ring::new(reader.memory.words()).release(reader.position.min(limit(ring)));
        }
    }

    /// For a keeper: how far each ring has been read, and the frames of its latest record so far.
    pub(crate) fn progress(&self) -> impl Iterator<Item = (u64, &[u64])> {
        self.readers.iter().map(|reader| (reader.position, &reader.record[..]))
    }

    /// For a keeper: whether some thread has to wait for room, or soon will.
    pub(crate) fn is_nearly_full(&self) -> bool {
        let mut rings = self.readers.iter().map(|reader| Ring::new(reader.memory.words()));
        rings.any(|ring| ring.limit().saturating_sub(ring.readable()) < ring.capacity() / 8)
    }

    /// How many records were dropped since the last call.
    pub fn take_lost(&self) -> u64 {
        self.control.word(Word::Lost).swap(0, Relaxed)
    }

    /// How many rings could not be opened. Each holds at least one record.
    pub fn unread_rings(&mut self) -> u64 {
        let rings = self.control.word(Word::Rings).load(Acquire);
        // A ring that has appeared since the last drain after a detach has nothing for this attacher.
        if self.detached_at().is_some() {
            self.find_new_rings();
        }
        rings.saturating_sub(self.readers.len() as u64)
    }

    /// Whether [`Control::ask_for_list`] was called since the last call of this function.
    pub fn take_list_request(&self) -> bool {
        self.control.word(Word::ListWanted).swap(0, Relaxed) != 0
    }

    /// Whether a thread waits in [`Control::flush_now`].
    pub fn is_flush_wanted(&self) -> bool {
        let asked = self.control.word(Word::FlushesAsked).load(Acquire);
        self.control.word(Word::FlushesSeen).store(asked, Relaxed);
        asked != self.control.word(Word::FlushesDone).load(Relaxed)
    }

    /// Releases the threads that waited when [`is_flush_wanted`](Self::is_flush_wanted) was last asked.
    pub fn confirm_flush(&self) {
        let seen = self.control.word(Word::FlushesSeen).load(Relaxed);
        self.control.word(Word::FlushesDone).store(seen, Ordering::Release);
    }

    /// The call that each thread is in now, with the number of the thread's ring. One that began
    /// before an attachment is given as beginning with it.
    pub fn current_calls(&self) -> impl Iterator<Item = (usize, CurrentCall)> {
        let calls = self.readers.iter().map(|reader| CurrentCall::read(reader.memory.words()));
        let as_seen = |(ring, shown)| match &self.follower {
            Some(follower) => (ring, follower.current_call(ring, shown)),
            None => (ring, shown),
        };
        calls.enumerate().map(as_seen).filter(|(_, current)| current.call != 0)
    }

    /// Whether the process can still add records.
    pub fn producer_is_alive(&self) -> bool {
        self.liveness().is_alive()
    }

    /// A way to ask that while the consumer is busy draining.
    pub fn liveness(&self) -> Liveness {
        Liveness(match &self.storage {
            RingStorage::Private(_) => None,
            RingStorage::Folder { lock, .. } => Some(Proof::Lock(lock.clone())),
            RingStorage::Segments { sign, .. } => sign.map(Proof::Sign),
        })
    }
}

/// Tells whether the process of a spool is alive. Within that process it needs no proof.
#[derive(Clone, Debug)]
pub struct Liveness(Option<Proof>);

/// What a process holds for as long as it lives.
#[derive(Clone, Debug)]
enum Proof {
    Lock(Arc<File>),
    Sign(SegmentId),
}

impl Liveness {
    /// Whether the process can still add records.
    pub fn is_alive(&self) -> bool {
        self.0.as_ref().is_none_or(|proof| match proof {
            Proof::Lock(lock) => lock.try_lock().is_err(),
            Proof::Sign(sign) => sign.status().is_ok(),
        })
    }
}

impl Drop for Consumer {
    fn drop(&mut self) {
        if self.follower.is_none() {
            self.control.word(Word::Closed).store(1, Relaxed);
        }
    }
}

impl Reader {
    /// Delivers records until a frame that needs ordering is later than `until`, and returns that
    /// frame's time. Without `until`, it stops at the first frame that needs ordering.
    fn read(
        &mut self,
        ring: usize,
        until: Option<u64>,
        take: &mut impl FnMut(Frame),
    ) -> Option<u64> {
        let words = Ring::new(self.memory.words());
        let mut released = self.position;
        let mut stopped_at = None;
        while self.position < self.end {
            let FrameHeader { length, kind, flags } =
                FrameHeader::unpack(words.read(self.position));
            let time = words.read(self.position + 1);
            if flags & FrameHeader::INDEPENDENT == 0 && until.is_none_or(|until| time > until) {
                stopped_at = Some(time);
                break;
            }
            let start = self.position + FrameHeader::WORDS;
            // A stray write in the program can corrupt the rings, so the length is not trusted.
            self.position = (start + u64::from(length)).min(self.end).min(start + words.capacity());
            if flags & FrameHeader::CONTINUED == 0 {
                self.record.clear();
            }
            words.read_into(start..self.position, &mut self.record);
            if flags & FrameHeader::CONTINUES == 0 {
                take(Frame { ring, kind, time, words: &self.record });
                if flags & FrameHeader::CONTINUED != 0 {
                    self.record = Vec::new();
                }
            }
            if self.position.saturating_sub(released) >= RELEASE_STEP {
                released = self.position;
                self.release.up_to(&words, ring, released);
            }
        }
        self.release.up_to(&words, ring, self.position);
        stopped_at
    }
}

impl Release {
    #[inline]
    fn up_to(&self, words: &Ring, ring: usize, position: u64) {
        match self {
            Self::InRing => words.release(position),
            Self::Later => {}
            Self::ThroughKeeper(lease) => report_position(lease, ring, position),
        }
    }
}

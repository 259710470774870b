//! The spool carries records from the traced program's threads to the trace writer.
//!
//! Each thread has a ring buffer of its own. When the layer is used without `clprof run`, the rings
//! are private memory. Under `clprof run` they are mapped files in a private [`Folder`], so that
//! what a thread has recorded survives a crash of the process. On standby they are shared memory too:
//! a [`Keeper`] empties them and remembers what still matters, and an [`Attachment`] reads along.

#![forbid(unsafe_code)]

mod attachment;
mod consumer;
mod digest;
mod folder;
mod keeper;
mod lease;
mod producer;
pub mod record;
mod ring;
mod segments;
mod sign;

pub use attachment::{AttachError, Attachment, Joined};
pub use consumer::{Consumer, Frame, Liveness};
pub use folder::{Admitted, FOLDER_VARIABLE, Folder, Waiting};
pub use keeper::{Keeper, Recorder, standby};
pub use producer::{Producer, RingWriter};
pub use ring::CurrentCall;
pub use sign::Sign;

use clprof_os::clock::Ticks;
use clprof_os::memory::Shared;
use clprof_os::thread::Uncancellable;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, mpsc};
use std::time::{Duration, Instant};

/// Records are not a stored format, so a layer whose hash differs from the reader's is refused.
const LAYOUT_HASH: &str = env!("LAYOUT_HASH");

/// The size of one ring in 64-bit words: a header and 1 MiB of records.
const RING_WORDS: usize = ring::HEADER + (1 << 17);

/// Creates a spool whose writer runs in the traced process itself.
pub fn private(ticks: Ticks) -> std::io::Result<(Producer, Consumer)> {
    let control = Control::new(Shared::private(Control::WORDS)?, ticks);
    let (sender, receiver) = mpsc::channel();
    let producer = Producer::new(control.clone(), producer::RingStorage::Private(sender));
    Ok((producer, Consumer::new(control, consumer::RingStorage::Private(receiver))))
}

/// The flags and counters that a process shares with its writer, besides the rings.
#[derive(Clone, Debug)]
pub struct Control(Arc<Shared>);

/// The index of each shared word of [`Control`].
#[derive(Clone, Copy)]
enum Word {
    /// How many rings there are.
    Rings,
    /// How many records were dropped since the writer last looked.
    Lost,
    /// 1 if the records' times are processor cycles, and 0 if they are nanoseconds.
    Cycles,
    /// 1 once the consumer is gone, so that nothing will be read any more.
    Closed,
    /// 1 while the process has asked for a list of its live objects.
    ListWanted,
    /// 1 once the process has run its exit handlers.
    Exited,
    /// How many times the process has asked to have its records in the file at once.
    FlushesAsked,
    /// How many of those requests the writer has seen, and how many it has served.
    FlushesSeen,
    FlushesDone,
    /// When the process began to record, in nanoseconds.
    Began,
    /// 1 if a ring has been half full since the writer last looked.
    Crowded,
    /// On standby, the id of the present attacher's lease plus one, or 0.
    Lease,
    /// On standby, the ids of the segments that hold the rings. They take the last words.
    Segments,
}

impl Control {
    const WORDS: usize = Word::Segments as usize + segments::MOST_SEGMENTS;

    fn new(memory: Shared, ticks: Ticks) -> Self {
        let control = Self(Arc::new(memory));
        control.word(Word::Cycles).store((ticks == Ticks::Cycles).into(), Ordering::Relaxed);
        control.word(Word::Began).store(clprof_os::clock::now_ns(), Ordering::Relaxed);
        control
    }

    fn word(&self, word: Word) -> &AtomicU64 {
        &self.0.words()[word as usize]
    }

    /// The clock of the records.
    pub fn ticks(&self) -> Ticks {
        let cycles = self.word(Word::Cycles).load(Ordering::Relaxed) != 0;
        if cycles { Ticks::Cycles } else { Ticks::Nanoseconds }
    }

    /// When the process began to record. The writer needs this because, in another process, it may
    /// start much later.
    pub fn began_ns(&self) -> u64 {
        self.word(Word::Began).load(Ordering::Relaxed)
    }

    /// Wakes the writer.
    pub fn wake(&self) {
        self.0.notifier().notify();
    }

    /// Whether a ring has been half full since this was last asked, so that the writer should not dawdle.
    pub fn take_crowded(&self) -> bool {
        self.word(Word::Crowded).swap(0, Ordering::Relaxed) != 0
    }

    /// Counts a record that had to be dropped.
    pub fn count_lost(&self) {
        self.word(Word::Lost).fetch_add(1, Ordering::Relaxed);
    }

    /// Tells the writer that the process has run its exit handlers.
    pub fn announce_exit(&self) {
        self.word(Word::Exited).store(1, Ordering::Release);
        self.wake();
    }

    /// Whether [`announce_exit`](Self::announce_exit) was called.
    pub fn has_exited(&self) -> bool {
        self.word(Word::Exited).load(Ordering::Acquire) != 0
    }

    /// Asks the writer to put everything recorded so far in the file, and waits about 20 ms at
    /// most.
    pub fn flush_now(&self) {
        self.flush_within(Duration::from_millis(20));
    }

    /// Asks the writer to put everything recorded so far in the file, and says whether it did so
    /// within `timeout`.
    pub fn flush_within(&self, timeout: Duration) -> bool {
        let _uncancellable = Uncancellable::begin();
        let request = self.word(Word::FlushesAsked).fetch_add(1, Ordering::AcqRel) + 1;
        self.wake();
        let since = Instant::now();
        while self.word(Word::FlushesDone).load(Ordering::Acquire) < request {
            if since.elapsed() > timeout || self.word(Word::Closed).load(Ordering::Relaxed) != 0 {
                return false;
            }
            std::thread::sleep(Duration::from_micros(100));
        }
        true
    }

    /// Asks the writer to print the live objects. A signal handler may call it.
    pub fn ask_for_list(&self) {
        self.word(Word::ListWanted).store(1, Ordering::Relaxed);
        self.wake();
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn many_threads_lose_nothing_and_long_records_stay_whole() {
        const THREADS: u64 = 8;
        const RECORDS: u64 = 100_000;
        let length = |n: u64| if n % 20_000 == 7 { 300_000 } else { n as usize % 5 };
        let (producer, mut consumer) = private(Ticks::Nanoseconds).unwrap();
        let mut next = [0; THREADS as usize];
        std::thread::scope(|scope| {
            for _ in 0..THREADS {
                let ring = producer.ring().unwrap();
                scope.spawn(move || {
                    for n in 0..RECORDS {
                        assert!(ring.push(1, Ticks::Nanoseconds.now(), &[n], &vec![n; length(n)]));
                    }
                });
            }
            while next != [RECORDS; THREADS as usize] {
                consumer.wait(Duration::from_millis(5));
                consumer.drain(|frame| {
                    let n = next[frame.ring];
                    assert_eq!(frame.words, vec![n; 1 + length(n)]);
                    next[frame.ring] += 1;
                });
            }
        });
        assert_eq!(consumer.take_lost(), 0);
    }

    #[test]
    fn rings_are_merged_by_time() {
        let (producer, mut consumer) = private(Ticks::Nanoseconds).unwrap();
        let rings = [producer.ring().unwrap(), producer.ring().unwrap()];
        for (time, ring) in [1, 0, 0, 1, 0].into_iter().enumerate() {
            rings[ring].push(1, 1 + time as u64, &[], &[]);
        }
        let mut times = Vec::new();
        consumer.drain(|frame| times.push(frame.time));
        assert_eq!(times, [1, 2, 3, 4, 5]);
    }

    #[test]
    fn without_a_reader_records_are_dropped_and_counted() {
        let (producer, mut consumer) = private(Ticks::Nanoseconds).unwrap();
        let ring = producer.ring().unwrap();
        let kept = (0..100_000).filter(|_| ring.push(1, 0, &[1, 2], &[])).count() as u64;
        let mut read = 0;
        consumer.drain(|_| read += 1);
        assert_eq!((read, consumer.take_lost()), (kept, 100_000 - kept));
        assert!(kept < 100_000 && ring.push(1, 0, &[], &[]));
    }

    #[test]
    fn a_folder_hands_over_a_process_and_its_rings() {
        let parent = tempfile::tempdir().unwrap();
        let folder = Folder::create(parent.path(), &["m".into(), "e".into()]).unwrap();
        let producer = Producer::join(parent.path(), Ticks::Nanoseconds, |options| {
            Ok(options.concat().into())
        })
        .unwrap();
        producer.ring().unwrap().push(3, 0, &[42], &[]);
        let mut admitted = folder.waiting()[0].admit().unwrap();
        let mut seen = Vec::new();
        admitted.consumer.drain(|frame| seen.push((frame.kind, frame.words.to_vec())));
        assert_eq!((seen, &admitted.description[..]), (vec![(3, vec![42])], &b"me"[..]));
        assert!(admitted.consumer.producer_is_alive() && folder.waiting().is_empty());
        assert!(!Folder::is_abandoned(parent.path()));
    }

    #[test]
    fn nobody_joins_a_launcher_that_was_killed() {
        let parent = tempfile::tempdir().unwrap();
        std::fs::write(parent.path().join("launcher"), "").unwrap();
        let error = Producer::join(parent.path(), Ticks::Nanoseconds, |options| {
            Ok(options.concat().into())
        })
        .unwrap_err();
        assert_eq!(error.kind(), std::io::ErrorKind::ConnectionAborted);
    }
}

//! The program's side of the spool.

use crate::ring::{self, CurrentCall, FrameHeader, Ring};
use crate::segments::{RingMemory, Segments};
use crate::{Control, Folder, RING_WORDS, Word, folder};
use clprof_os::memory::Shared;
use clprof_os::thread::Uncancellable;
use std::io;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed, Ordering::Release};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError, mpsc};
use std::time::Duration;

/// Longer records are cut into frames of this many words.
const LONGEST_FRAME: usize = 4096;
/// How long a thread with a full ring waits for a writer that makes no progress, before it drops
/// the record.
const STALL_TIMEOUT: Duration = Duration::from_secs(2);
/// The longest sleep while waiting for room. The sleeps grow to this, so that many waiting threads
/// do not take the processor from the writer.
const LONGEST_PAUSE: Duration = Duration::from_millis(2);

/// Every ring of a process.
#[derive(Clone, Debug, Default)]
struct Rings(Arc<Mutex<Vec<&'static [AtomicU64]>>>);

impl Rings {
    fn lock(&self) -> MutexGuard<'_, Vec<&'static [AtomicU64]>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// A number that changes whenever the writer reads from any ring.
    fn progress(&self) -> u64 {
        self.lock().iter().map(|words| Ring::new(words).limit()).fold(0, u64::wrapping_add)
    }
}

/// Where new rings are created, and how the consumer learns of them.
#[derive(Debug)]
pub(crate) enum RingStorage {
    /// In private memory, which is sent to the consumer over this channel.
    Private(mpsc::Sender<RingMemory>),
    /// In files whose names begin with this path.
    Folder(PathBuf),
    /// In segments whose ids are in the control words.
    Segments(Segments),
}

/// Makes the rings of a process.
#[derive(Debug)]
pub struct Producer {
    control: Control,
    storage: Mutex<RingStorage>,
    rings: Rings,
}

impl Producer {
    pub(crate) fn new(control: Control, storage: RingStorage) -> Self {
        Self { control, storage: Mutex::new(storage), rings: Rings::default() }
    }

    /// What the process shares with its writer.
    pub fn control(&self) -> &Control {
        &self.control
    }

    /// A new ring, which lasts as long as the process.
    pub fn ring(&self) -> io::Result<RingWriter> {
        let mut storage = self.storage.lock().unwrap_or_else(PoisonError::into_inner);
        let rings = self.control.word(Word::Rings);
        let folder = match &*storage {
            RingStorage::Private(_) | RingStorage::Segments(_) => None,
            RingStorage::Folder(stem) => stem.parent().map(Path::to_owned),
        };
        let memory = match &mut *storage {
            RingStorage::Private(_) => RingMemory::whole(Shared::private(RING_WORDS)?),
            // The consumer removes a ring's file. Without a consumer the file would stay, so none
            // is made.
            RingStorage::Folder(_) if is_unread(&self.control, folder.as_deref()) => {
                RingMemory::whole(Shared::private(RING_WORDS)?)
            }
            RingStorage::Folder(stem) => {
                let path = folder::ring_path(stem, rings.load(Relaxed));
                RingMemory::whole(Shared::create(&path, RING_WORDS)?)
            }
            RingStorage::Segments(segments) => {
                segments.create_ring(&self.control, rings.load(Relaxed) as usize)?
            }
        };
        if let RingStorage::Private(consumer) = &*storage {
            let _ = consumer.send(memory.clone());
        }
        rings.fetch_add(1, Release);
        if let RingStorage::Segments(_) = &*storage {
            // A segment goes with the process, so an attacher must map a new one before any crash.
            self.control.wake();
        }
        let words = Box::leak(Box::new(memory)).words();
        self.rings.lock().push(words);
        Ok(RingWriter {
            words,
            rings: self.rings.clone(),
            next_check: AtomicU64::new(0),
            stalled: AtomicBool::new(false),
            control: self.control.clone(),
            folder,
        })
    }
}

/// Whether the writer is gone for good: it has finished, or the launcher of `folder` was killed.
fn is_unread(control: &Control, folder: Option<&Path>) -> bool {
    let closed = control.word(Word::Closed);
    closed.load(Relaxed) != 0 || folder.is_some_and(Folder::is_abandoned)
}

/// The writing end of a ring, for one thread at a time.
#[derive(Debug)]
pub struct RingWriter {
    words: &'static [AtomicU64],
    /// Up to this position there is room, and no need to wake the writer.
    next_check: AtomicU64,
    /// Set when a wait for room has timed out. Later records are then dropped without waiting,
    /// until there is room again.
    stalled: AtomicBool,
    rings: Rings,
    control: Control,
    /// The launcher's folder, if the writer is in another process.
    folder: Option<PathBuf>,
}

impl RingWriter {
    /// Adds a record that consists of the words of `first` and `rest`. Returns `false` if it was
    /// dropped for lack of room.
    ///
    /// The writer receives it after every record, from any ring, that was pushed before `time`.
    #[inline(always)]
    pub fn push(&self, kind: u8, time: u64, first: &[u64], rest: &[u64]) -> bool {
        if first.len() + rest.len() > LONGEST_FRAME {
            return self.push_joined(kind, time, [first, rest]);
        }
        self.push_frame(kind, 0, time, first, rest) || self.count_lost()
    }

    /// As [`push`](Self::push), but a record that finds no room is not counted as lost, because the
    /// caller will try again.
    #[inline]
    pub fn try_push(&self, kind: u8, time: u64, words: &[u64]) -> bool {
        if words.len() > LONGEST_FRAME {
            return self.push_long(kind, time, words);
        }
        self.push_frame(kind, 0, time, words, &[])
    }

    /// Counts a dropped record. It returns `false` so that it can end a `||` chain.
    #[cold]
    fn count_lost(&self) -> bool {
        self.control.count_lost();
        false
    }

    /// Adds a short record whose order among other rings does not matter.
    #[inline(always)]
    pub fn push_independent(&self, kind: u8, time: u64, words: &[u64]) -> bool {
        self.push_frame(kind, FrameHeader::INDEPENDENT, time, words, &[]) || self.count_lost()
    }

    /// Publishes the call that the thread is in, so that the writer can name it after a hang or a
    /// crash. Returns the previous value, which the caller restores when the call returns.
    #[inline]
    pub fn set_current_call(&self, CurrentCall { call, start }: CurrentCall) -> CurrentCall {
        let before = CurrentCall::read(self.words);
        self.words[ring::CURRENT_CALL_START].store(start, Relaxed);
        self.words[ring::CURRENT_CALL].store(call, Relaxed);
        before
    }

    #[inline(always)]
    fn push_frame(&self, kind: u8, flags: u8, time: u64, first: &[u64], rest: &[u64]) -> bool {
        let ring = Ring::new(&self.words[..RING_WORDS]);
        let length = (first.len() + rest.len()) as u32;
        let end = ring.written() + FrameHeader::WORDS + u64::from(length);
        if end > self.next_check.load(Relaxed) && !self.make_room(end) {
            return false;
        }
        ring.write([&[FrameHeader { length, kind, flags }.pack(), time], first, rest]);
        true
    }

    #[cold]
    fn push_joined(&self, kind: u8, time: u64, parts: [&[u64]; 2]) -> bool {
        self.push_long(kind, time, &parts.concat()) || self.count_lost()
    }

    #[cold]
    fn push_long(&self, kind: u8, time: u64, words: &[u64]) -> bool {
        let last = (words.len() - 1) / LONGEST_FRAME;
        words.chunks(LONGEST_FRAME).enumerate().all(|(index, part)| {
            let continued = if index > 0 { FrameHeader::CONTINUED } else { 0 };
            let continues = if index < last { FrameHeader::CONTINUES } else { 0 };
            self.push_frame(kind, continued | continues, time, part, &[])
        })
    }

    /// Checks that the ring has room up to position `end`. It wakes the writer once the ring is a
    /// quarter full, and waits if the ring is full. It runs only a few times per lap of the ring.
    #[cold]
    fn make_room(&self, end: u64) -> bool {
        let ring = Ring::new(self.words);
        let quarter = ring.capacity() / 4;
        if ring.limit() < end + 3 * quarter {
            self.control.wake();
        }
        if ring.limit() < end + 2 * quarter {
            self.control.word(Word::Crowded).store(1, Relaxed);
        }
        if ring.limit() < end && !self.wait_for_room(end) {
            self.stalled.store(true, Relaxed);
            return false;
        }
        self.stalled.store(false, Relaxed);
        self.next_check.store(ring.limit().min(end + quarter / 2), Relaxed);
        true
    }

    /// Waits until there is room up to `end`, for as long as the writer makes progress in any ring.
    /// The writer takes records in time order, so it may spend a long time on other rings first.
    fn wait_for_room(&self, end: u64) -> bool {
        if self.stalled.load(Relaxed) {
            return false;
        }
        let _uncancellable = Uncancellable::begin();
        // The timeout adds up the sleeps instead of reading a clock, so that time in which a
        // debugger or Ctrl-Z stopped both sides does not count.
        let (mut waited, mut progress) = (Duration::ZERO, self.rings.progress());
        let mut pause = Duration::from_micros(50);
        while Ring::new(self.words).limit() < end {
            // Checking that the launcher is alive takes system calls, so only a long wait does it.
            if is_unread(&self.control, self.folder.as_deref().filter(|_| pause == LONGEST_PAUSE)) {
                return false;
            }
            if waited > STALL_TIMEOUT {
                let before = std::mem::replace(&mut progress, self.rings.progress());
                if progress == before {
                    return false;
                }
                waited = Duration::ZERO;
            }
            self.control.word(Word::Crowded).store(1, Relaxed);
            std::thread::sleep(pause);
            waited += pause;
            pause = LONGEST_PAUSE.min(pause * 3 / 2);
        }
        true
    }
}

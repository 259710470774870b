//! The memory through which one attacher and the keeper of a process talk.
//!
//! The attacher creates a lease for each attachment, and only the keeper maps it besides. So the
//! number of its mappings tells the keeper when the attacher has died, and an attacher that was
//! dropped can disturb no later one.

use crate::digest::KeptRecord;
use crate::segments::MOST_RINGS;
use clprof_os::memory::Shared;
use clprof_os::segment::SegmentId;
use clprof_os::sync::Notifier;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use std::io;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::{Relaxed, SeqCst};

/// How far an attachment has come.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Phase {
    /// The attacher waits for an answer.
    Asked,
    /// The keeper has answered with a [`Handover`], and the process records.
    Recording,
    /// The attacher has asked the process to stop recording.
    Detaching,
    /// The process has stopped, and the attacher reads the last records.
    Detached,
    /// The keeper has answered with a reason, or could not answer at all.
    Refused,
    /// The keeper no longer keeps records for the attacher, which had stopped reading them.
    Dropped,
    /// The attacher needs nothing more.
    Left,
}

/// The index of each word of a lease.
#[derive(Clone, Copy)]
pub(crate) enum Field {
    Phase,
    /// The attacher's pid, for the message that a second attacher gets.
    Attacher,
    /// The ids of the messages: the attacher's options, and the keeper's answer plus one.
    Request,
    Answer,
    /// When recording began, by both clocks.
    BeganTicks,
    BeganNs,
    /// When recording ended, in ticks, or 0 until then.
    EndedTicks,
    /// 1 if commands from before may still have been running then.
    Busy,
    /// It changes whenever the attacher gets on with reading.
    Progress,
    /// From here on, the position up to which the attacher has read each ring.
    Positions,
}

/// What an attacher needs in order to go on reading where the keeper has got to.
#[derive(Serialize, Deserialize)]
pub(crate) struct Handover {
    /// The process's description of itself.
    pub description: Vec<u8>,
    /// The records that stand for everything before.
    pub records: Vec<KeptRecord>,
    /// For each ring, the first frames of a long record whose other frames are still to come.
    pub partial_records: Vec<Vec<u64>>,
}

/// The keeper's answer, or its reason for refusing.
pub(crate) type Answer = Result<Handover, String>;

#[derive(Debug)]
pub(crate) struct Lease {
    pub id: SegmentId,
    memory: Shared,
}

impl Lease {
    const WORDS: usize = Field::Positions as usize + MOST_RINGS;

    pub fn create() -> io::Result<Self> {
        let (id, memory) = SegmentId::create(Self::WORDS)?;
        memory.keep_from_children()?;
        Ok(Self { id, memory })
    }

    pub fn open(id: SegmentId) -> io::Result<Self> {
        let memory = id.open(Self::WORDS)?;
        memory.keep_from_children()?;
        Ok(Self { id, memory })
    }

    #[inline]
    pub fn field(&self, field: Field) -> &AtomicU64 {
        &self.memory.words()[field as usize]
    }

    pub fn position(&self, ring: usize) -> &AtomicU64 {
        &self.memory.words()[Field::Positions as usize + ring]
    }

    #[inline]
    pub fn phase(&self) -> Phase {
        use Phase::*;
        let all = [Asked, Recording, Detaching, Detached, Refused, Dropped];
        all.get(self.field(Field::Phase).load(SeqCst) as usize).copied().unwrap_or(Left)
    }

    pub fn set_phase(&self, phase: Phase) {
        self.field(Field::Phase).store(phase as u64, SeqCst);
    }

    /// Moves on to the phase `to`, unless the other side has left the phase `from` already.
    pub fn advance(&self, from: Phase, to: Phase) {
        let _ = self.field(Field::Phase).compare_exchange(from as u64, to as u64, SeqCst, SeqCst);
    }

    /// What the keeper sleeps on during the attachment.
    pub fn keeper(&self) -> &Notifier {
        self.memory.notifier()
    }
}

/// Puts a value in a segment of its own, which lasts as long as the returned mapping.
pub(crate) fn send(message: &impl Serialize) -> io::Result<(SegmentId, Shared)> {
    let words = crate::record::to_words(message);
    let (id, memory) = SegmentId::create(words.len())?;
    memory.keep_from_children()?;
    memory.words().iter().zip(words).for_each(|(to, word)| to.store(word, Relaxed));
    Ok((id, memory))
}

/// The value that [`send`] has put in a segment.
pub(crate) fn receive<T: DeserializeOwned>(id: SegmentId) -> io::Result<T> {
    let words: Vec<_> = id.open(0)?.words().iter().map(|word| word.load(Relaxed)).collect();
    postcard::from_bytes(bytemuck::cast_slice(&words)).map_err(io::Error::other)
}

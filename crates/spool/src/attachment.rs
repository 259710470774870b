//! The attacher's side of the spool of a process on standby.

use crate::digest::KeptRecord;
use crate::lease::{self, Answer, Field, Lease, Phase};
use crate::record::{Call, Command, Note, Record};
use crate::segments::Segments;
use crate::{Consumer, Control, CurrentCall, Frame, Sign, Word, consumer};
use clprof_api::Function;
use clprof_os::segment::SegmentId;
use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release, SeqCst};
use std::time::{Duration, Instant};
use std::{fmt, io};

/// How long a process may take to answer.
const LONGEST_ANSWER: Duration = Duration::from_secs(10);
/// The keeper is woken to free space each time that this many more words have been read.
const WAKE_STEP: u64 = 1 << 14;

/// Why an attachment did not begin.
#[derive(Debug)]
pub enum AttachError {
    /// The process's layer has another record layout.
    OtherBuild,
    /// The attacher with this pid is recording the process.
    Taken(u32),
    /// The process ended or called `exec`.
    Ended,
    /// The process did not answer in time.
    NoAnswer,
    /// The process refused, for this reason.
    Refused(String),
    /// Shared memory could not be made or mapped.
    Memory(io::Error),
}

impl fmt::Display for AttachError {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::OtherBuild => write!(
                f,
                "its layer is from another build of clprof; attach with the clprof that started it"
            ),
            Self::Taken(pid) => {
                write!(f, "it is already being recorded by process {pid}; only one can at a time")
            }
            Self::Ended => write!(f, "it has ended"),
            Self::NoAnswer => write!(f, "it does not answer; is it stopped?"),
            Self::Refused(why) => write!(f, "{why}"),
            Self::Memory(error) => write!(f, "cannot share memory with it: {error}"),
        }
    }
}

impl std::error::Error for AttachError {}

impl From<io::Error> for AttachError {
    fn from(error: io::Error) -> Self {
        Self::Memory(error)
    }
}

/// A process that records for this one.
#[derive(Debug)]
pub struct Joined {
    /// The process's rings. The attachment ends when it is dropped.
    pub consumer: Consumer,
    /// The process's description of itself.
    pub description: Vec<u8>,
    /// The means to end the attachment from another thread.
    pub attachment: Attachment,
}

/// A handle on an attachment.
#[derive(Clone, Debug)]
pub struct Attachment {
    lease: Arc<Lease>,
    control: Control,
}

impl Attachment {
    /// Asks the process of `sign` to record with these options, and waits until it does.
    pub fn begin(sign: Sign, options: &[String]) -> Result<Joined, AttachError> {
        Self::try_begin(sign, options)
            .map_err(|error| if sign.id.status().is_ok() { error } else { AttachError::Ended })
    }

    fn try_begin(sign: Sign, options: &[String]) -> Result<Joined, AttachError> {
        if !sign.is_of_this_build() {
            return Err(AttachError::OtherBuild);
        }
        let control = Control(Arc::new(sign.control.open(Control::WORDS)?));
        let attachment = Self { lease: Arc::new(Lease::create()?), control: control.clone() };
        let lease = &attachment.lease;
        let (request, _message) = lease::send(&options)?;
        lease.field(Field::Request).store(request.0.into(), SeqCst);
        lease.field(Field::Attacher).store(std::process::id().into(), SeqCst);
        attachment.wait_for_answer(sign)?;
        let no_room = || AttachError::Refused("it could not get shared memory to answer in".into());
        let answer = lease.field(Field::Answer).load(SeqCst).checked_sub(1).ok_or_else(no_room)?;
        let mut handover =
            lease::receive::<Answer>(SegmentId(answer as u32))?.map_err(AttachError::Refused)?;
        let began = lease.field(Field::BeganTicks).load(SeqCst);
        let standby_ns =
            lease.field(Field::BeganNs).load(SeqCst).saturating_sub(control.began_ns());
        let is_busy = lease.field(Field::Busy).load(SeqCst) != 0;
        let words = Note::Attached { standby_ns, is_busy }.to_words();
        handover.records.push(KeptRecord { ring: 0, kind: Note::KIND, words });
        let follower = Follower {
            lease: lease.clone(),
            earlier_records: handover.records,
            partial_records: handover.partial_records,
            began,
            latest: began,
            late_calls: BTreeMap::new(),
        };
        let mapped = Segments::default();
        let storage = consumer::RingStorage::Segments { mapped, sign: Some(sign.id) };
        let consumer = Consumer::following(control, storage, follower);
        Ok(Joined { consumer, description: handover.description, attachment })
    }

    /// Takes the process's one place for a lease, and waits for the keeper to read it.
    fn wait_for_answer(&self, sign: Sign) -> Result<(), AttachError> {
        let (place, own) = (self.control.word(Word::Lease), u64::from(self.lease.id.0) + 1);
        let (since, mut pause) = (Instant::now(), Duration::from_micros(100));
        while self.lease.phase() == Phase::Asked {
            match place.compare_exchange(0, own, SeqCst, SeqCst) {
                Err(other) if other != own => {
                    if let Some(pid) = live_attacher(SegmentId((other - 1) as u32)) {
                        return Err(AttachError::Taken(pid));
                    }
                }
                _ => self.control.wake(),
            }
            if sign.id.status().is_err() || since.elapsed() > LONGEST_ANSWER {
                return Err(AttachError::NoAnswer);
            }
            std::thread::sleep(pause);
            pause = Duration::from_millis(10).min(pause * 3 / 2);
        }
        Ok(())
    }

    /// Asks the process to stop recording, and to record the commands that have ended.
    pub fn ask_to_detach(&self) {
        self.lease.advance(Phase::Recording, Phase::Detaching);
        self.lease.keeper().notify();
    }

    /// Ends the attachment without the process's answer to [`ask_to_detach`](Self::ask_to_detach).
    pub fn stop_waiting(&self) {
        self.lease.advance(Phase::Detaching, Phase::Detached);
        self.control.wake();
    }

    /// Whether the process has made its last record for this attacher.
    pub fn is_over(&self) -> bool {
        !matches!(self.lease.phase(), Phase::Recording | Phase::Detaching)
    }
}

/// The pid of the attacher that records through this lease, unless it has died or is about to leave.
fn live_attacher(id: SegmentId) -> Option<u32> {
    let is_alive = id.status().ok()?.mappings > 1;
    let lease =
        Lease::open(id).ok().filter(|lease| is_alive && lease.phase() == Phase::Recording)?;
    Some(lease.field(Field::Attacher).load(SeqCst) as u32)
}

/// What makes a [`Consumer`] an attacher's: it starts in mid-stream, and the keeper owns the rings.
#[derive(Debug)]
pub(crate) struct Follower {
    pub lease: Arc<Lease>,
    earlier_records: Vec<KeptRecord>,
    partial_records: Vec<Vec<u64>>,
    /// When the attachment began, and the time of the latest record, in ticks.
    began: u64,
    latest: u64,
    /// For each ring, the call that was in progress when the attachment ended, and has returned since.
    late_calls: BTreeMap<usize, CurrentCall>,
}

impl Follower {
    pub fn is_dropped(&self) -> bool {
        self.lease.phase() == Phase::Dropped
    }

    /// When the attachment ended, in ticks, if it has.
    pub fn ended(&self) -> Option<u64> {
        let ended = self.lease.field(Field::EndedTicks).load(SeqCst);
        if self.is_dropped() { Some(self.latest) } else { (ended != 0).then_some(ended) }
    }

    /// The call to show for a ring whose header has `shown`.
    pub fn current_call(&self, ring: usize, shown: CurrentCall) -> CurrentCall {
        let call = self.late_calls.get(&ring).copied().unwrap_or(shown);
        match self.is_dropped() {
            true => CurrentCall::default(),
            false => CurrentCall { start: call.start.max(self.began), ..call },
        }
    }

    /// Where reading begins in a ring, and the part of a record that lies before that.
    pub fn start_of(&mut self, ring: usize) -> (u64, Vec<u64>) {
        let partial_record = self.partial_records.get_mut(ring).map(std::mem::take);
        (self.lease.position(ring).load(SeqCst), partial_record.unwrap_or_default())
    }

    /// Delivers the records that stand for the time before the attachment, unless that is done.
    #[cold]
    pub fn replay(&mut self, take: &mut dyn FnMut(Frame)) {
        for KeptRecord { ring, kind, words } in std::mem::take(&mut self.earlier_records) {
            take(Frame { ring, kind, time: self.began, words: &words });
            self.lease.field(Field::Progress).fetch_add(1, Relaxed);
        }
    }

    /// Passes a record that has just been read on to `take`, as far as it lies within the attachment.
    pub fn deliver(&mut self, frame: Frame, take: &mut dyn FnMut(Frame)) {
        std::sync::atomic::fence(Acquire);
        if self.is_dropped() {
            return;
        }
        if self.ended().is_some_and(|ended| frame.time > ended) {
            return self.note_late_call(&frame);
        }
        let frame = Frame { time: frame.time.max(self.began), ..frame };
        self.latest = self.latest.max(frame.time);
        match (frame.kind, Call::split(frame.words), Command::split(frame.words)) {
            // The call was in progress at the attach. Without it, its thread would seem to have been
            // outside OpenCL.
            (Call::KIND, Some((&call, _)), _) if call.start < self.began => {
                take(Frame { words: Call { start: self.began, ..call }.words(), ..frame });
            }
            // A blocking call of an earlier attachment has only now returned.
            (Command::KIND, _, Some((command, _))) if command.call_start < self.began => {}
            _ => take(frame),
        }
    }

    #[cold]
    fn note_late_call(&mut self, frame: &Frame) {
        if frame.kind == Call::KIND
            && let Some((&Call { start, function, stack, .. }, _)) = Call::split(frame.words)
            && let Some(function) = Function::from_index(function.into())
        {
            let call = CurrentCall { call: Call::shown(function, stack), start };
            self.late_calls.insert(frame.ring, call);
        }
    }
}

/// Tells the keeper that a ring has been read up to `position`.
pub(crate) fn report_position(lease: &Lease, ring: usize, position: u64) {
    let before = lease.position(ring).swap(position, Release);
    lease.field(Field::Progress).fetch_add(1, Relaxed);
    if before / WAKE_STEP != position / WAKE_STEP {
        lease.keeper().notify();
    }
}

impl Drop for Follower {
    fn drop(&mut self) {
        self.lease.set_phase(Phase::Left);
        self.lease.keeper().notify();
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Recorder;
    use clprof_os::clock::Ticks;
    use std::sync::atomic::AtomicBool;

    struct Willing;

    impl Recorder for Willing {
        fn prepare(&mut self, options: &[String]) -> Result<Vec<u8>, String> {
            if options.is_empty() { Ok(Vec::new()) } else { Err(options.concat()) }
        }
        fn start(&mut self) -> bool {
            false
        }
        fn stop(&mut self, _: &mut dyn FnMut()) {}
        fn stand_by(&mut self) {}
    }

    /// Most of the stream is in records of many frames, so most attachments begin inside one.
    #[test]
    fn each_attacher_gets_an_unbroken_stretch_of_whole_records() {
        const KIND: u8 = 200;
        let length = |n: u64| if n.is_multiple_of(3) { 200_000 } else { 1 };
        let (producer, keeper) = crate::standby(Ticks::Nanoseconds).unwrap();
        let segments = clprof_os::procfs::segments(std::process::id()).unwrap();
        let sign = segments.into_iter().find_map(Sign::read).unwrap();
        let (ring, is_done) = (producer.ring().unwrap(), Arc::new(AtomicBool::new(false)));
        let is_stopping = is_done.clone();
        let writing = std::thread::spawn(move || {
            for n in (0..).take_while(|_| !is_stopping.load(Relaxed)) {
                assert!(ring.push(KIND, Ticks::Nanoseconds.now(), &[], &vec![n; length(n)]));
            }
        });
        std::thread::spawn(move || keeper.run(Willing));
        for _ in 0..5 {
            let refusal = Attachment::begin(sign, &["no".into()]).unwrap_err();
            assert_eq!(refusal.to_string(), "no");
            let Joined { mut consumer, .. } = Attachment::begin(sign, &[]).unwrap();
            assert!(matches!(Attachment::begin(sign, &[]), Err(AttachError::Taken(_))));
            let mut seen = Vec::new();
            while seen.len() < 7 {
                consumer.wait(Duration::from_millis(5));
                consumer.drain(|frame| {
                    if frame.kind == KIND {
                        let n = frame.words[0];
                        assert!(frame.words == vec![n; length(n)]);
                        seen.push(n);
                    }
                });
                assert!(!consumer.is_dropped());
            }
            assert!(seen.windows(2).all(|pair| pair[1] == pair[0] + 1), "{seen:?}");
        }
        is_done.store(true, Relaxed);
        writing.join().unwrap();
    }
}

//! The thread that empties the rings of a process on standby, and lets attachers in.
//!
//! It reads every record, attached or not, so its [`Digest`] is right however an attacher ends. An
//! attacher reads the same rings from its own process, and space is freed once both have passed it.

use crate::digest::Digest;
use crate::lease::{self, Answer, Field, Handover, Lease, Phase};
use crate::segments::Segments;
use crate::{Consumer, Control, Producer, Word, consumer, producer, sign};
use clprof_os::clock::Ticks;
use clprof_os::memory::Shared;
use clprof_os::segment::SegmentId;
use std::io;
use std::sync::atomic::Ordering::{Acquire, Relaxed, SeqCst};
use std::time::{Duration, Instant};

/// The longest sleep while nobody is attached. A filling ring or an attacher ends it sooner.
const IDLE_SLEEP: Duration = Duration::from_secs(1);
/// The longest sleep during an attachment, which bounds how long a dead attacher holds a thread up.
const ATTACHED_SLEEP: Duration = Duration::from_millis(20);
/// How long an attacher may leave a ring nearly full without reading anything. It is less than the
/// time after which a thread starts to drop records, so the digest misses nothing.
const LONGEST_STALL: Duration = Duration::from_millis(1500);

/// What the keeper asks of the layer.
pub trait Recorder {
    /// Takes an attacher's options, and returns the process's description, or why it refuses.
    fn prepare(&mut self, options: &[String]) -> Result<Vec<u8>, String>;
    /// Starts to record, and returns whether earlier commands may still be running.
    fn start(&mut self) -> bool;
    /// Stops recording, and records the commands that have ended. While it waits for that, it keeps
    /// calling `make_room`.
    fn stop(&mut self, make_room: &mut dyn FnMut());
    /// Goes back on standby.
    fn stand_by(&mut self);
}

/// The reading side of the spool of a process on standby.
#[derive(Debug)]
pub struct Keeper {
    consumer: Consumer,
    digest: Digest,
    _sign: Shared,
}

/// Creates the spool of a process on standby.
pub fn standby(ticks: Ticks) -> io::Result<(Producer, Keeper)> {
    let (control_id, memory) = SegmentId::create(Control::WORDS)?;
    let control = Control::new(memory, ticks);
    let storage = consumer::RingStorage::Segments { mapped: Segments::default(), sign: None };
    let consumer = Consumer::new(control.clone(), storage);
    let keeper = Keeper { consumer, digest: Digest::default(), _sign: sign::put_up(control_id)? };
    Ok((Producer::new(control, producer::RingStorage::Segments(Segments::default())), keeper))
}

impl Keeper {
    /// Keeps the digest, and serves one attacher after another.
    pub fn run(mut self, mut recorder: impl Recorder) -> ! {
        loop {
            self.consumer.wait(IDLE_SLEEP);
            self.serve(&mut recorder);
        }
    }

    /// Empties the rings, and if an attacher is waiting, serves it to its end.
    fn serve(&mut self, recorder: &mut impl Recorder) {
        let control = self.consumer.control().clone();
        let is_flush_wanted = self.consumer.is_flush_wanted();
        self.read(None);
        self.digest.add_lost(self.consumer.take_lost());
        if is_flush_wanted {
            self.consumer.confirm_flush();
        }
        let Some(id) = control.word(Word::Lease).load(SeqCst).checked_sub(1) else { return };
        if let Ok(lease) = Lease::open(SegmentId(id as u32)) {
            self.attend(&lease, recorder);
            recorder.stand_by();
            self.read(None);
        }
        control.word(Word::Lease).store(0, SeqCst);
    }

    /// Reads the new records, and frees the space that the attacher does not need any more.
    fn read(&mut self, lease: Option<&Lease>) {
        self.consumer.drain(|frame| self.digest.add(&frame));
        self.consumer.release(|ring| lease.map_or(u64::MAX, |it| it.position(ring).load(Acquire)));
    }

    fn attend(&mut self, lease: &Lease, recorder: &mut impl Recorder) {
        let answer = self.answer(lease, recorder);
        let Ok((id, _message)) = lease::send(&answer) else {
            return lease.set_phase(Phase::Refused);
        };
        let phase = if answer.is_ok() { Phase::Recording } else { Phase::Refused };
        drop(answer);
        lease.field(Field::Answer).store(u64::from(id.0) + 1, SeqCst);
        if phase == Phase::Recording {
            let began = self.consumer.control().ticks().pair();
            lease.field(Field::BeganTicks).store(began.ticks, SeqCst);
            lease.field(Field::BeganNs).store(began.ns, SeqCst);
            self.consumer.take_list_request();
            lease.field(Field::Busy).store(recorder.start().into(), SeqCst);
        }
        lease.advance(Phase::Asked, phase);
        self.follow(lease, recorder);
    }

    fn answer(&mut self, lease: &Lease, recorder: &mut impl Recorder) -> Answer {
        let request = SegmentId(lease.field(Field::Request).load(SeqCst) as u32);
        let options: Vec<String> = lease::receive(request).map_err(|error| error.to_string())?;
        let description = recorder.prepare(&options)?;
        self.read(None);
        let mut partial_records = Vec::new();
        for (ring, (position, partial_record)) in self.consumer.progress().enumerate() {
            lease.position(ring).store(position, SeqCst);
            partial_records.push(partial_record.to_vec());
        }
        Ok(Handover { description, records: self.digest.records(), partial_records })
    }

    /// Keeps records for the attacher until it leaves, dies or stalls.
    fn follow(&mut self, lease: &Lease, recorder: &mut impl Recorder) {
        let (mut stall, is_accepted) = (Stall::default(), lease.phase() != Phase::Refused);
        while lease.phase() != Phase::Left && lease.id.status().is_ok_and(|it| it.mappings > 1) {
            if lease.phase() == Phase::Detaching {
                recorder.stop(&mut || self.read(Some(lease)));
                let ended = self.consumer.control().ticks().now();
                lease.field(Field::EndedTicks).store(ended, SeqCst);
                lease.advance(Phase::Detaching, Phase::Detached);
                self.consumer.control().wake();
            }
            self.read(Some(lease).filter(|_| is_accepted));
            let progress = lease.field(Field::Progress).load(Relaxed);
            if stall.duration(progress, self.consumer.is_nearly_full()) > LONGEST_STALL {
                // This comes before any more space is freed, so the attacher can tell that what it
                // has just read may have been overwritten.
                return lease.set_phase(Phase::Dropped);
            }
            lease.keeper().wait(ATTACHED_SLEEP);
        }
    }
}

/// Measures how long an attacher has been holding the program up.
#[derive(Default)]
struct Stall {
    progress: u64,
    last_look: Option<Instant>,
    so_far: Duration,
}

impl Stall {
    fn duration(&mut self, progress: u64, is_nearly_full: bool) -> Duration {
        let since = self.last_look.replace(Instant::now()).map_or(Duration::ZERO, |t| t.elapsed());
        if std::mem::replace(&mut self.progress, progress) != progress || !is_nearly_full {
            self.so_far = Duration::ZERO;
        } else {
            // Time in which this process was stopped too is not the attacher's fault.
            self.so_far += since.min(10 * ATTACHED_SLEEP);
        }
        self.so_far
    }
}

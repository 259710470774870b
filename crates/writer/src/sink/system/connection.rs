//! The one thread that talks to `traced`. Perfetto orders packets only within a thread, and a
//! reader needs a process's names before its events.

use super::IDLE;
use crate::packets::fact_of_sink;
use crate::sink::Keep;
use clprof_format::perfetto::packet;
use clprof_format::read::{Fields, Wire};
use clprof_format::schema::End;
use clprof_format::wire::Message as _;
use clprof_options::{Names, Options};
use clprof_os::clock;
use perfetto_sdk::data_source::{
    DataSource, DataSourceArgsBuilder, DataSourceBufferExhaustedPolicy, DataSourceError, StopGuard,
    TraceContext,
};
use perfetto_sdk::producer::{Backends, Producer, ProducerInitArgsBuilder};
use std::collections::BTreeMap;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::mpsc::{Receiver, Sender};
use std::time::{Duration, Instant};

/// The name under which programs that use Perfetto's SDK send their events.
const DATA_SOURCE: &str = "track_event";
const SHARED_MEMORY_KIB: u32 = 8 << 10;
/// `traced` waits five seconds for a source to stop.
const LONGEST_STOP: Duration = Duration::from_secs(4);
const TICK: Duration = Duration::from_millis(10);

/// A message to the connection's thread. Where a message has a sender, the thread acknowledges it
/// by dropping that sender.
pub enum Message {
    /// Acknowledged once a recording is running.
    Await(Sender<()>),
    /// Packets for the running recordings. Lasting ones are also kept for later recordings.
    Chunk { packets: Vec<u8>, keep: Keep, done: Sender<()> },
    /// Later recordings will not need these definitions.
    Retire(Vec<u64>),
    /// The process is ending. Acknowledged once `traced` has all of its packets.
    Leave(Sender<()>),
    /// The recording with this index has started.
    Start(u32),
    /// The recording with this index is stopping. `traced` waits until the guard is dropped.
    Stop(u32, StopGuard),
}

#[derive(Default)]
struct Recording {
    introduced: bool,
    stopping: Option<Stopping>,
}

/// A recording that `traced` has asked to stop.
struct Stopping {
    /// Until this time the writer may still send the packets that it holds.
    until: Instant,
    /// Keeps `traced` waiting until it is dropped.
    _guard: StopGuard,
}

pub struct Connection {
    source: &'static DataSource<'static>,
    tag: u32,
    clkp: bool,
    linger: Duration,
    on_change: fn(),
    /// What a new recording must be told: the process and its devices, and then by their ids the
    /// names and sources of live objects.
    lasting: Vec<u8>,
    definitions: BTreeMap<u64, Vec<u8>>,
    recordings: BTreeMap<u32, Recording>,
    waiting: Option<Sender<()>>,
}

impl Connection {
    /// Offers the data source to `traced`.
    pub fn open(
        inbox: &Sender<Message>,
        tag: u32,
        options: &Options,
        on_change: fn(),
    ) -> Result<Self, DataSourceError> {
        // This starts the SDK's thread, which inherits our blocked signals.
        let backend = ProducerInitArgsBuilder::new().backends(Backends::SYSTEM);
        Producer::init(backend.shmem_size_hint_kb(SHARED_MEMORY_KIB).build());
        clprof_os::thread::count_as_ours();
        let (starts, stops) = (inbox.clone(), inbox.clone());
        let callbacks = DataSourceArgsBuilder::new()
            .buffer_exhausted_policy(DataSourceBufferExhaustedPolicy::StallAndDrop)
            .will_notify_on_stop(true)
            .on_start(move |index, _| drop(starts.send(Message::Start(index))))
            .on_stop(move |index, stop| drop(stops.send(Message::Stop(index, stop.postpone()))));
        let source = Box::leak(Box::new(DataSource::new()));
        source.register(DATA_SOURCE, callbacks.build())?;
        Ok(Self {
            source,
            tag,
            clkp: options.names == Names::Clkp,
            linger: options.flush_interval.saturating_mul(3).min(LONGEST_STOP),
            on_change,
            lasting: Vec::new(),
            definitions: BTreeMap::new(),
            recordings: BTreeMap::new(),
            waiting: None,
        })
    }

    pub fn run(mut self, inbox: Receiver<Message>) {
        loop {
            let settled = self.recordings.values().all(|it| it.introduced && it.stopping.is_none());
            match inbox.recv_timeout(if settled { Duration::MAX } else { TICK }).ok() {
                Some(Message::Await(done)) => self.waiting = Some(done),
                Some(Message::Chunk { packets, keep, done: _done }) => {
                    self.send(&packets);
                    match keep {
                        Keep::Header { .. } | Keep::Always => self.lasting.extend(packets),
                        Keep::Definition { id, .. } => {
                            self.definitions.entry(id).or_default().extend(packets)
                        }
                        Keep::Newest { .. } | Keep::Snapshot { .. } => {}
                    }
                }
                Some(Message::Retire(ids)) => {
                    ids.iter().for_each(|id| drop(self.definitions.remove(id)))
                }
                Some(Message::Leave(done)) => {
                    return self.source.trace(|context| {
                        let mut done = Some(done.clone());
                        context.flush(move || drop(done.take()));
                    });
                }
                Some(Message::Start(index)) => {
                    drop(self.recordings.insert(index, Recording::default()))
                }
                Some(Message::Stop(index, guard)) => {
                    let until = Instant::now() + self.linger;
                    self.recordings.entry(index).or_default().stopping =
                        Some(Stopping { until, _guard: guard });
                }
                None => {}
            }
            self.send(&[]);
            self.finish_stopping();
            let idle = self.recordings.values().all(|recording| recording.stopping.is_some());
            if IDLE.swap(idle, SeqCst) != idle {
                (self.on_change)();
            }
            self.waiting.take_if(|_| !idle);
        }
    }

    /// Sends packets to every recording. A new recording first gets the lasting packets that it
    /// missed.
    fn send(&mut self, packets: &[u8]) {
        self.source.trace(|context| {
            let Some(recording) = self.recordings.get_mut(&context.instance_index()) else {
                return;
            };
            if !std::mem::replace(&mut recording.introduced, true) {
                // The missed packets get the current time, because their own would extend the
                // recording back to the start of the process.
                let mut now = Vec::new();
                now.number(packet::TIMESTAMP, clock::now_ns());
                for missed in std::iter::once(&self.lasting).chain(self.definitions.values()) {
                    append(context, missed, &now);
                }
            }
            append(context, packets, &[]);
        });
    }

    /// Ends the recordings whose time is up, with the fact that the process was still running.
    fn finish_stopping(&mut self) {
        self.recordings.retain(|&index, recording| {
            let due = recording.stopping.as_ref().is_some_and(|stop| stop.until <= Instant::now());
            self.source.trace(|context| {
                if due && context.instance_index() == index {
                    let end =
                        fact_of_sink(self.tag, None, self.clkp, clock::now_ns(), &End::default());
                    append(context, &end, &[]);
                    context.flush(|| {});
                }
            });
            !due
        });
    }
}

/// Writes each packet with `overrides` appended. In protobuf the last copy of a field wins, so
/// those fields replace the packet's own.
fn append(context: &mut TraceContext<'_>, packets: &[u8], overrides: &[u8]) {
    for field in Fields::new(packets).map_while(Result::ok) {
        if let Wire::Bytes(fields) = field.value {
            context.add_packet(|packet| {
                packet.msg.append_bytes(fields);
                packet.msg.append_bytes(overrides);
            });
        }
    }
}

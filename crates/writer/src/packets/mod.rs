//! Perfetto packets of one process, gathered into chunks for the sink.

mod clkp;
mod command;
mod definition;
mod event;
mod strings;
mod template;
mod track;

pub use command::{CommandEvent, CommandTemplates};
pub use definition::Definition;
pub use event::Event;
pub use strings::Text;
pub use template::{Span, Template, Templates};
pub use track::{Lane, Track, TrackKind};

use crate::chunks::{Keep, Layout, Sink};
use clprof_format::perfetto::{self as field, clock, event as event_field, packet};
use clprof_format::schema::{Category, Fact, Process, TAG_SHIFT};
use clprof_format::wire::{Message, Open};
use clprof_options::{Names, Options};
use std::cell::RefCell;
use std::rc::Rc;
use std::sync::Arc;
use strings::Strings;
use template::Scratch;
use track::Stream;

/// The low bits of the uuid of the track of facts. The high bits are the process's tag.
const META: u64 = 2;

/// The indices of the two streams.
const EVENTS: usize = 0;
const LASTING: usize = 1;

/// Where an event goes.
pub enum On<'a> {
    /// A track with a sequence of its own, for frequent events.
    Lane(&'a mut Lane),
    /// Any track.
    Track(&'a Track),
    /// Any track, in the part of the trace that is never trimmed.
    Lasting(&'a Track),
}

/// Encodes the tracks and events of one process, and passes them to the sink in chunks.
pub struct Packets {
    sink: Arc<dyn Sink>,
    layout: Layout,
    pub names: Names,
    tag: u32,
    pid: u32,
    next_uuid: u64,
    next_flow: u64,
    strings: Strings,
    /// What follows the kernel's name in the slices of a variant, by its id.
    remarks: rustc_hash::FxHashMap<u64, Rc<str>>,
    fresh: Vec<u8>,
    scratch: Box<Scratch>,
    /// The stream of ordinary events, and the stream of lasting ones, which are never trimmed. The
    /// second is used only if the sink trims.
    streams: [Stream; 2],
    latest_ns: u64,
    /// The timestamps that the latest group of simultaneous facts was spread over.
    latest_facts: Span,
    last_definition: u64,
    /// The size of the definitions written since the last chunk. They count towards the next one,
    /// because no definition is retired before that has gone out.
    defined_bytes: usize,
    /// The definitions that have been dropped since the last chunk.
    retired: Rc<RefCell<Vec<u64>>>,
    /// The process's own track, and the one for facts about it.
    pub process: Rc<Track>,
    pub meta: Rc<Track>,
}

impl Packets {
    pub fn new(sink: Arc<dyn Sink>, options: &Options, process: &Process, tag: u32) -> Self {
        let layout = sink.layout();
        let sequence = (!layout.one_sequence).then(|| sink.new_sequence());
        let base = u64::from(tag) << TAG_SHIFT;
        let rank = process.rank.map(|rank| format!(" (rank {rank})")).unwrap_or_default();
        let name = &format!("{}{rank}", process.name);
        let own = Track::new(base | 1, None, TrackKind::Process { pid: process.pid, name });
        let meta =
            Track::new(base | META, Some(&own), TrackKind::Slices { name: "clprof", rank: None });
        Self {
            sink,
            layout,
            names: options.names,
            tag,
            pid: process.pid,
            next_uuid: base | META,
            // Flows of commands use the commands' ids, which stay below this value.
            next_flow: base | 1 << (TAG_SHIFT - 1),
            strings: Strings::new(),
            remarks: Default::default(),
            fresh: Vec::new(),
            scratch: Box::default(),
            streams: [EVENTS, LASTING].map(|index| Stream {
                bytes: Vec::new(),
                index,
                generation: 1,
                sequence,
                epochs: 0,
                free_sequences: Rc::default(),
            }),
            latest_ns: 0,
            latest_facts: Span { start: 0, end: 0 },
            last_definition: 0,
            defined_bytes: 0,
            retired: Rc::default(),
            process: own,
            meta,
        }
    }

    /// Writes the first event of the process.
    pub fn introduce(mut self, ns: u64, process: &Process) {
        self.lasting_fact(ns, process);
        let stream = &self.streams[usize::from(self.layout.sorts_chunks)];
        self.sink.write(&stream.bytes, Keep::Header { tag: self.tag });
    }

    pub fn track(&mut self, parent: &Rc<Track>, kind: TrackKind) -> Rc<Track> {
        self.next_uuid += 1;
        Track::new(self.next_uuid, Some(parent), kind)
    }

    /// A track directly under the process.
    pub fn top_track(&mut self, name: &str, rank: Option<u64>) -> Rc<Track> {
        self.track(&self.process.clone(), TrackKind::Slices { name, rank })
    }

    pub fn thread_track(&mut self, tid: u32, name: &str) -> Rc<Track> {
        self.track(&self.process.clone(), TrackKind::Thread { pid: self.pid, tid, name })
    }

    /// Interns a string that is likely to be used again.
    pub fn intern<'t>(&mut self, text: &'t str) -> Text<'t> {
        self.strings.intern(text)
    }

    /// The id of the flow from a call to its command.
    #[inline]
    pub fn flow_of(&self, command: u64) -> u64 {
        u64::from(self.tag) << TAG_SHIFT | command
    }

    /// Begins a slice. [`end`](Self::end) must follow.
    pub fn begin<'a>(
        &'a mut self,
        on: On<'a>,
        ns: u64,
        category: Category,
        name: Text,
    ) -> Event<'a> {
        let is_clkp = clkp::is_clkp(self.names, category, name);
        let mut event = self.event(on, ns, Some(event_field::BEGIN));
        event.label(category, name, is_clkp);
        event
    }

    pub fn end(&mut self, on: On, ns: u64) {
        self.event(on, ns, Some(event_field::END));
    }

    pub fn instant<'a>(
        &'a mut self,
        on: On<'a>,
        ns: u64,
        category: Category,
        name: Text,
    ) -> Event<'a> {
        let is_clkp = clkp::is_clkp(self.names, category, name);
        let mut event = self.event(on, ns, Some(event_field::INSTANT));
        event.label(category, name, is_clkp);
        event
    }

    pub fn count(&mut self, on: On, ns: u64, value: u64) {
        self.event(on, ns, Some(event_field::COUNTER))
            .out
            .number(event_field::COUNTER_VALUE, value);
    }

    pub fn measure(&mut self, on: On, ns: u64, value: f64) {
        let event = self.event(on, ns, Some(event_field::COUNTER));
        event.out.fixed(event_field::DOUBLE_COUNTER_VALUE, value.to_bits());
    }

    fn fact_on<F: Fact>(&mut self, on: On, ns: u64, fact: &F) {
        // Perfetto stacks instants of one time on top of each other, so each gets a nanosecond of its own.
        let is_taken = (self.latest_facts.start..=self.latest_facts.end).contains(&ns);
        self.latest_facts = match is_taken {
            true => Span { end: self.latest_facts.end + 1, ..self.latest_facts },
            false => Span { start: ns, end: ns },
        };
        let ns = self.latest_facts.end;
        let fields = serde_json::to_value(fact).unwrap_or_default();
        self.instant(on, ns, F::CATEGORY, F::NAME.into()).fields(&fields);
    }

    /// Writes a fact about the process that `--max-size` may trim.
    pub fn fact(&mut self, ns: u64, fact: &impl Fact) {
        self.fact_on(On::Track(&self.meta.clone()), ns, fact);
    }

    /// Writes a fact about the process that is never trimmed.
    pub fn lasting_fact(&mut self, ns: u64, fact: &impl Fact) {
        self.fact_on(On::Lasting(&self.meta.clone()), ns, fact);
    }

    /// A new id for a flow that does not start at a command's call.
    pub fn new_flow(&mut self) -> u64 {
        self.next_flow += 1;
        self.next_flow
    }

    /// Starts a flow inside a slice that is already written, from `ns` on `track`.
    pub fn flow_from(&mut self, track: &Track, ns: u64) -> u64 {
        let flow = self.new_flow();
        self.begin(On::Track(track), ns, Category::Meta, "event".into()).flow(flow);
        self.end(On::Track(track), ns);
        flow
    }

    fn event<'a>(&'a mut self, on: On<'a>, ns: u64, kind: Option<u64>) -> Event<'a> {
        self.latest_ns = self.latest_ns.max(ns);
        let lasting = matches!(on, On::Lasting(_)) && self.layout.sorts_chunks;
        let stream = &mut self.streams[usize::from(lasting)];
        let mut epoch = None;
        let (open, interned) = match on {
            On::Lane(lane) if !self.layout.one_sequence => {
                if lane.generation != stream.generation {
                    lane.restart(stream, &*self.sink, ns);
                }
                epoch = Some(lane.epoch);
                (open_on_lane(&mut stream.bytes, lane, ns), Some(&mut lane.interned))
            }
            On::Lane(lane) => (open_on_track(stream, &lane.track, ns), None),
            On::Track(track) | On::Lasting(track) => (open_on_track(stream, track, ns), None),
        };
        if let Some(kind) = kind {
            stream.bytes.number(event_field::TYPE, kind);
        }
        let (out, strings, fresh) = (&mut stream.bytes, &mut self.strings, &mut self.fresh);
        Event { out, strings, interned, fresh, epoch, open }
    }

    /// Passes a chunk to the sink once enough has been encoded. Call it only between slices, so
    /// that trimming cannot separate a begin from its end.
    #[inline]
    pub fn flush_if_full(&mut self) {
        if self.streams[EVENTS].bytes.len() + self.defined_bytes >= self.layout.chunk_bytes {
            self.flush();
        }
    }

    pub fn has_unflushed_events(&self) -> bool {
        !self.streams[EVENTS].bytes.is_empty()
    }

    pub fn is_watched(&self) -> bool {
        self.sink.is_watched()
    }

    /// Passes everything that has been encoded to the sink.
    pub fn flush(&mut self) {
        self.flush_as(Keep::Newest { tag: self.tag, until_ns: self.latest_ns });
    }

    /// Passes the ordinary events to the sink as a snapshot, which replaces the previous one.
    pub fn flush_snapshot(&mut self) {
        self.flush_as(Keep::Snapshot { tag: self.tag, is_last: false });
    }

    /// Hands over the facts that stay, so that they precede whatever is written next.
    pub fn flush_lasting(&mut self) {
        let of_process = Keep::Definition { tag: self.tag, id: Keep::OF_PROCESS };
        self.flush_stream(LASTING, if self.is_watched() { of_process } else { Keep::Always });
    }

    /// Passes everything to the sink as the last snapshot. Sending it as one chunk ensures that the
    /// file never has the end of the process beside older statistics.
    pub fn flush_last_snapshot(&mut self) {
        let [events, lasting] = &mut self.streams;
        events.bytes.append(&mut lasting.bytes);
        self.flush_as(Keep::Snapshot { tag: self.tag, is_last: true });
    }

    fn flush_as(&mut self, keep: Keep) {
        self.flush_lasting();
        self.flush_stream(EVENTS, keep);
        self.streams[EVENTS].generation += u64::from(self.layout.sorts_chunks);
        self.defined_bytes = 0;
        let retired = self.retired.take();
        if !retired.is_empty() {
            self.sink.retire(self.tag, &retired);
        }
    }

    fn flush_stream(&mut self, stream: usize, keep: Keep) {
        let bytes = &mut self.streams[stream].bytes;
        if !bytes.is_empty() {
            self.sink.write(bytes, keep);
            bytes.clear();
            bytes.shrink_to(2 * self.layout.chunk_bytes);
        }
    }
}

#[inline(always)]
fn open_on_lane(out: &mut Vec<u8>, lane: &mut Lane, ns: u64) -> [Open; 2] {
    let packet = out.open(field::PACKET);
    if let Some(delta) = ns.checked_sub(lane.last_ns) {
        out.number(packet::TIMESTAMP, delta);
        lane.last_ns = ns;
    } else {
        out.number(packet::TIMESTAMP, ns);
        out.number(packet::CLOCK_ID, clock::BOOTTIME);
    }
    out.number(packet::SEQUENCE_ID, lane.sequence.into());
    [packet, out.open(packet::TRACK_EVENT)]
}

fn open_on_track(stream: &mut Stream, track: &Track, ns: u64) -> [Open; 2] {
    track.describe(stream);
    open_bare(&mut stream.bytes, stream.sequence, track.uuid, ns)
}

fn open_bare(out: &mut Vec<u8>, sequence: Option<u32>, uuid: u64, ns: u64) -> [Open; 2] {
    let packet = out.open(field::PACKET);
    out.number(packet::TIMESTAMP, ns);
    if let Some(sequence) = sequence {
        out.number(packet::SEQUENCE_ID, sequence.into());
    }
    let event = out.open(packet::TRACK_EVENT);
    out.number(event_field::TRACK_UUID, uuid);
    [packet, event]
}

/// A fact about the process `tag`, for a sink to add to what that process has written.
pub fn fact_of_sink<F: Fact>(
    tag: u32,
    sequence: Option<u32>,
    clkp: bool,
    ns: u64,
    fact: &F,
) -> Vec<u8> {
    let (mut bytes, strings, fresh) = (Vec::new(), &mut Strings::new(), &mut Vec::new());
    let open = open_bare(&mut bytes, sequence, u64::from(tag) << TAG_SHIFT | META, ns);
    bytes.number(event_field::TYPE, event_field::INSTANT);
    let mut event = Event { out: &mut bytes, strings, interned: None, fresh, epoch: None, open };
    event.label(F::CATEGORY, F::NAME.into(), clkp);
    event.fields(&serde_json::to_value(fact).unwrap_or_default());
    drop(event);
    bytes
}

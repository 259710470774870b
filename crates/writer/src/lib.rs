//! The writer drains a process's spool, encodes its records as Perfetto packets and passes them to
//! a sink. It runs inside `clprof run`, or inside the traced program if the layer is used on its
//! own.

#![forbid(unsafe_code)]

mod chunks;
mod encode;
mod host_clock;
mod packets;
pub mod sink;

pub use encode::Symbols;
pub use packets::fact_of_sink;

use clprof_format::schema::{Census, End, Frame, Leak, Process};
use clprof_options::{Completion, Options};
use clprof_spool::Consumer;
use encode::{Encoder, Observation, Stacks};
use host_clock::HostClock;
use packets::Packets;
use sink::Sink;
use std::sync::Arc;
use std::time::{Duration, Instant};

/// The longest sleep, which bounds how late the end of a process is noticed.
const LONGEST_SLEEP: Duration = Duration::from_millis(100);

/// Writes the trace of one process.
pub struct Writer {
    consumer: Consumer,
    sink: Arc<dyn Sink>,
    options: Options,
    process: Process,
    tag: u32,
    began_ns: u64,
}

/// What there is to tell the user once a process has been written.
#[derive(Debug, Default)]
pub struct Outcome {
    /// How many records were dropped.
    pub lost_records: u64,
    /// The notices that are in the trace.
    pub notices: Vec<String>,
    /// With `--leaks`, the objects that were never released.
    pub objects: Option<LiveObjects>,
}

/// The objects that a program holds.
#[derive(Debug)]
pub struct LiveObjects {
    /// The objects' counts and memory.
    pub census: Census,
    /// The objects by type and stack, largest first.
    pub groups: Vec<Leak>,
    /// The frames of each of the first [`STACKS`](Self::STACKS) groups.
    pub stacks: Vec<Vec<Frame>>,
}

impl LiveObjects {
    /// Looking up symbols is slow, so only this many groups come with their frames.
    pub const STACKS: usize = 10;
}

/// What the user should be shown at once. The writer prints nothing itself.
#[derive(Debug)]
pub enum Message {
    /// Something went wrong with the trace.
    Warning(String),
    /// The user has asked for the live objects.
    LiveObjects(LiveObjects),
}

/// What is known of a process each time its spool has been drained.
#[derive(Clone, Copy, Debug)]
pub struct Progress {
    /// Whether the process has run its exit handlers.
    pub exited: bool,
    /// Whether the process is still running.
    pub alive: bool,
    /// Whether a call or a command has begun and not ended.
    pub busy: bool,
    /// Whether a process on standby has stopped recording for this writer, which fell behind.
    pub dropped: bool,
}

impl Writer {
    /// Creates a writer, and writes the process's header at once, so that the trace loads however
    /// soon the process dies.
    pub fn new(
        consumer: Consumer,
        sink: Arc<dyn Sink>,
        options: Options,
        process: Process,
    ) -> Self {
        let (tag, began_ns) = (sink.new_tag(), consumer.began_ns());
        Packets::new(sink.clone(), &options, &process, tag).introduce(began_ns, &process);
        Self { consumer, sink, options, process, tag, began_ns }
    }

    /// Writes records until `is_over` returns true, and drains the spool once more. `ending` then
    /// supplies the fact about how the process ended.
    pub fn run(
        mut self,
        symbols: Option<Arc<dyn Symbols>>,
        is_over: impl Fn(&Consumer) -> bool,
        ending: impl FnOnce(Progress) -> End,
        show: impl Fn(Message),
    ) -> Outcome {
        let show_warnings =
            || self.sink.take_warnings().into_iter().map(Message::Warning).for_each(&show);
        let packets = Packets::new(self.sink.clone(), &self.options, &self.process, self.tag);
        let clock = HostClock::new(self.consumer.control().ticks());
        let stacks = Stacks::new(&self.options, &self.consumer, symbols);
        let mut encoder = Encoder::new(packets, clock, &self.options, self.began_ns, stacks);
        encoder.start_telemetry(&self.process);
        // Flush at half the interval, because the layer may need the other half to notice that a
        // command has ended.
        let pace = self.options.flush_interval / 2;
        let eager = self.options.completion == Completion::Callback;
        let mut next_flush = Instant::now() + pace;
        loop {
            let (over, urgent) = (is_over(&self.consumer), self.consumer.is_flush_wanted());
            if over {
                encoder.end_at(self.consumer.detached_at());
                encoder.process_ended();
            }
            encoder.calibrate();
            // The calls are read before the records, so one that returns meanwhile is in either.
            let calls = self.consumer.current_calls().collect();
            let seen = Observation { at_ns: encoder.now_ns(), calls };
            self.consumer.drain(|frame| encoder.add(&frame));
            encoder.end_at(self.consumer.detached_at());
            if self.consumer.is_dropped() {
                break;
            }
            encoder.add_lost(self.consumer.take_lost());
            if self.consumer.take_list_request() {
                show(Message::LiveObjects(encoder.live_objects()));
            }
            if over {
                break;
            }
            let now = Instant::now();
            if urgent {
                encoder.make_summary_due();
            }
            if eager || urgent || now >= next_flush {
                encoder.flush(&seen);
                next_flush = now + pace;
            }
            if urgent {
                self.consumer.confirm_flush();
            }
            show_warnings();
            self.consumer.wait((next_flush - now).min(LONGEST_SLEEP));
        }
        let dropped = self.consumer.is_dropped();
        if dropped {
            encoder.add_dropped();
        } else {
            encoder.add_lost(self.consumer.unread_rings());
        }
        let busy = encoder.add_unfinished(self.consumer.current_calls());
        let (exited, alive) =
            (self.consumer.control().has_exited(), self.consumer.producer_is_alive());
        let outcome = encoder.finish(|| ending(Progress { exited, alive, busy, dropped }));
        self.sink.retire_process(self.tag);
        show_warnings();
        outcome
    }
}

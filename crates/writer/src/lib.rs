//! The writer: drains a process's spool, encodes its records as Perfetto packets and hands them to a
//! sink. It runs inside the program with the bare layer, and inside `clprof run` otherwise.

#![forbid(unsafe_code)]

mod encode;
mod packets;
pub mod sink;
mod timeline;

pub use encode::Symbolize;

use clprof_format::schema::{End, Process};
use clprof_options::{Completion, Options};
use clprof_spool::Consumer;
use encode::Encoder;
use packets::Packets;
use sink::Sink;
use std::sync::Arc;
use std::time::{Duration, Instant};
use timeline::Timeline;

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

/// What the user may want to hear once a process has been written.
#[derive(Debug, Default)]
pub struct Outcome {
    /// How many records were dropped.
    pub lost_records: u64,
    /// The notices that are in the trace.
    pub notices: Vec<String>,
    /// With `--leaks`, the table of objects that were never released.
    pub objects: Option<String>,
}

/// What is known of a process each time its spool has been drained.
#[derive(Clone, Copy, Debug)]
pub struct Progress {
    /// It has run its exit handlers.
    pub exited: bool,
    /// It is still running.
    pub alive: bool,
    /// A call or a command has begun and not ended.
    pub busy: bool,
}

impl Writer {
    /// States the process in the trace at once, so that the file loads however soon it dies.
    pub fn new(
        consumer: Consumer,
        sink: Arc<dyn Sink>,
        options: Options,
        process: Process,
    ) -> Self {
        let (tag, began_ns) = (sink.new_tag(), consumer.control().began_ns());
        Packets::new(sink.clone(), &options, &process, tag).introduce(began_ns, &process);
        Self { consumer, sink, options, process, tag, began_ns }
    }

    /// Writes until `is_over` says so, then drains once more and ends the process as `ending` says.
    pub fn run(
        mut self,
        symbolize: Option<Symbolize>,
        is_over: impl Fn(&Consumer) -> bool,
        ending: impl FnOnce(Progress) -> End,
    ) -> Outcome {
        let packets = Packets::new(self.sink, &self.options, &self.process, self.tag);
        let timeline = Timeline::new(self.consumer.control().ticks());
        let mut encoder = Encoder::new(packets, timeline, &self.options, self.began_ns, symbolize);
        // The collector may use up the other half of the interval.
        let pace = self.options.flush_interval / 2;
        let eager = self.options.completion == Completion::Callback;
        let mut next_flush = Instant::now() + pace;
        loop {
            let (over, urgent) = (is_over(&self.consumer), self.consumer.is_flush_wanted());
            encoder.calibrate();
            self.consumer.drain(|frame| encoder.add(&frame));
            encoder.add_lost(self.consumer.take_lost());
            if self.consumer.take_list_request() {
                clprof_os::file::say(&encoder.live_objects(self.process.pid));
            }
            if over {
                break;
            }
            let now = Instant::now();
            if eager || urgent || now >= next_flush {
                encoder.flush();
                next_flush = now + pace;
            }
            if urgent {
                self.consumer.confirm_flush();
            }
            self.consumer.wait((next_flush - now).min(LONGEST_SLEEP));
        }
        encoder.add_lost(self.consumer.unread_rings());
        let busy = encoder.add_unfinished(self.consumer.current_calls());
        let (exited, alive) =
            (self.consumer.control().has_exited(), self.consumer.producer_is_alive());
        let end = ending(Progress { exited, alive, busy });
        encoder.finish(&end, self.process.pid)
    }
}

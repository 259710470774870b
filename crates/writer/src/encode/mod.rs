//! Records in, events out. Each submodule keeps the state of one subject.

mod calls;
mod commands;
mod counters;
mod device_clock;
mod filters;
mod kernels;
mod lanes;
mod ledger;
mod programs;
mod ranges;
mod summary;

pub use ledger::Symbolize;

use crate::Outcome;
use crate::packets::{Packets, Span};
use crate::timeline::Timeline;
use calls::Threads;
use clprof_api::constants::error_name;
use clprof_format::schema::{End, Ending, Fact, Lost, Notice, ObjectType, Recording, UserEvent};
use clprof_options::Options;
use clprof_spool::Frame;
use clprof_spool::record::{Call, Changed, Command, Created, Done, Note, Record, Waited};
use commands::Commands;
use counters::Counters;
use filters::Filters;
use ledger::Ledger;
use ranges::Ranges;
use std::panic::{AssertUnwindSafe, catch_unwind};
use summary::Summaries;

/// With `--summary-only`, facts past this many are left out, so that space stays constant.
const MOST_FACTS_IN_SUMMARY: u32 = 2000;

/// Where events go: into the trace, or only into its statistics.
struct Output {
    packets: Packets,
    summaries: Option<Summaries>,
    facts: u32,
    /// Since when nothing is being recorded.
    paused_at: Option<u64>,
}

impl Output {
    /// Whether single calls, commands and allocations are written.
    #[inline]
    fn is_detailed(&self) -> bool {
        self.summaries.is_none()
    }

    /// Writes a fact that later events rely on.
    fn lasting_fact(&mut self, ns: u64, fact: &impl Fact) {
        self.facts = self.facts.saturating_add(1);
        if self.is_detailed() || self.facts <= MOST_FACTS_IN_SUMMARY {
            self.packets.lasting_fact(ns, fact);
        }
    }
}

/// Encodes the records of one process.
pub struct Encoder {
    out: Output,
    timeline: Timeline,
    threads: Threads,
    commands: Commands,
    counters: Counters,
    ranges: Ranges,
    ledger: Ledger,
    filters: Filters,
    outcome: Outcome,
    lists_leaks: bool,
}

impl Encoder {
    pub fn new(
        mut packets: Packets,
        timeline: Timeline,
        options: &Options,
        began_ns: u64,
        symbolize: Option<Symbolize>,
    ) -> Self {
        Self {
            ledger: Ledger::new(&mut packets, options, began_ns, symbolize),
            out: Output {
                packets,
                summaries: options.summary_only.then(Summaries::default),
                facts: 0,
                paused_at: None,
            },
            timeline,
            threads: Threads::default(),
            commands: Commands::default(),
            counters: Counters::default(),
            ranges: Ranges::default(),
            filters: Filters::new(options),
            outcome: Outcome::default(),
            lists_leaks: options.takes_stacks(),
        }
    }

    pub fn calibrate(&mut self) {
        self.timeline.calibrate();
    }

    #[inline]
    pub fn add(&mut self, frame: &Frame) {
        if self.try_add(frame).is_none() {
            self.add_lost(1);
        }
        self.out.packets.flush_if_full();
    }

    #[inline]
    fn try_add(&mut self, frame: &Frame) -> Option<()> {
        let ns = self.timeline.ns(frame.time);
        if frame.kind != Call::KIND {
            // A record that cannot be encoded must not take the rest of the trace with it.
            return catch_unwind(AssertUnwindSafe(|| self.add_other(frame, ns))).ok()?;
        }
        let (call, _) = Call::split(frame.words)?;
        self.filters.saw_call(call.function as usize);
        self.threads.get(frame.ring)?.add_call(
            &mut self.out,
            call,
            self.timeline.ns(call.start),
            ns,
        )
    }

    #[inline(never)]
    fn add_other(&mut self, frame: &Frame, ns: u64) -> Option<()> {
        let out = &mut self.out;
        match frame.kind {
            Command::KIND => {
                let (command, lists) = Command::split(frame.words)?;
                let thread = self.threads.get(frame.ring)?;
                thread.attach_command(command);
                self.filters.saw_command(command);
                let ranges = self.ranges.around(thread);
                let call = Span { start: self.timeline.ns(command.call_start), end: ns };
                self.commands.enqueue(out, command, lists, call, ranges)?;
            }
            Waited::KIND => {
                let (waited, events) = Waited::split(frame.words)?;
                self.threads.get(frame.ring)?.attach_wait(waited, events);
            }
            Done::KIND => {
                let (done, _) = Done::split(frame.words)?;
                self.commands.complete(out, done, self.timeline.ns(done.seen));
            }
            Created::KIND => {
                let (created, _) = Created::split(frame.words)?;
                if created.flags & Created::USER_EVENT != 0 {
                    self.commands.add_user_event(created.key.id());
                }
                self.ledger.create(out, ns, created);
            }
            Changed::KIND => {
                let (changed, _) = Changed::split(frame.words)?;
                if changed.change == Changed::FREED {
                    self.commands.forget(changed.key);
                }
                self.ledger.change(out, ns, changed);
            }
            Note::KIND => self.add_note(frame.ring, ns, Note::from_words(frame.words)?)?,
            _ => return None,
        }
        Some(())
    }

    fn add_note(&mut self, ring: usize, ns: u64, note: Note) -> Option<()> {
        let out = &mut self.out;
        match note {
            Note::Thread { tid, name } => {
                if let Some(mut previous) = self.threads.start(out, ring, tid, &name) {
                    ranges::close_all(out, &mut previous, ns);
                }
            }
            Note::CallDetails { call_start, details } => {
                self.threads.get(ring)?.attach_details(call_start, details);
            }
            Note::Device(device) => self.commands.add_device(out, ns, &device),
            Note::Queue(queue) => self.commands.add_queue(out, ns, queue)?,
            Note::KernelName { index, name } => self.commands.kernels.add_name(index, name),
            Note::Variant(variant) => out.lasting_fact(ns, &variant),
            Note::ProgramInputs(inputs) => out.lasting_fact(ns, &inputs),
            Note::KernelResources(resources) => out.lasting_fact(ns, &resources),
            Note::KernelArgument { kernel, index, value } => {
                self.commands.kernels.set_argument(kernel, index, value);
            }
            Note::KernelCloned { from, to } => self.commands.kernels.clone_arguments(from, to),
            Note::AsyncBuild(build) => {
                if out.is_detailed() {
                    out.packets.fact(ns, &build);
                } else if build.error.is_some() {
                    out.lasting_fact(ns, &build);
                }
            }
            Note::BufferCloned { from, to } => self.commands.kernels.clone_buffer(from, to),
            Note::BufferedLaunch { buffer, name } => {
                self.commands.kernels.add_to_buffer(buffer, name)
            }
            Note::Program { program, content, bytes, dump } => {
                let program = programs::Program { id: program, content, bytes, dump };
                let thread = self.threads.get(ring)?;
                if let Err(message) = program.add(out, thread, ns, self.filters.options()) {
                    self.notice(ns, message);
                }
            }
            Note::UserEvent { event, status } => {
                self.commands.set_user_event(event);
                if out.is_detailed() {
                    let error = (status < 0).then(|| error_name(status));
                    out.packets.fact(ns, &UserEvent { event, error });
                }
            }
            Note::Mark(name) => ranges::mark(out, self.threads.get(ring)?, ns, &name),
            Note::RangeBegin { range, name, nested } => {
                let thread = self.threads.get(ring).filter(|_| nested);
                self.ranges.begin(thread, range, name, ns);
            }
            Note::RangeEnd(range) => {
                if !self.ranges.end(out, self.threads.get(ring)?, range, ns) {
                    self.notice(ns, "the program ended a range that was not open".to_owned());
                }
            }
            Note::Name(name) => {
                if name.r#type == ObjectType::Queue {
                    self.commands.name_queue(out, ns, name.id, &name.name);
                }
                self.ledger.name(out, ns, name);
            }
            Note::Misuse(misuse) => self.ledger.misuse(out, ns, &misuse),
            Note::FailedAlloc { function, status, bytes } => {
                self.ledger.failed_alloc(out, ns, function, status, bytes);
            }
            Note::Stack(stack) => self.ledger.add_stack(out, ns, stack),
            Note::CounterSetup(setup) => out.packets.lasting_fact(ns, &setup),
            Note::DispatchCounters { time, fact } => {
                let end = self.commands.device_time(fact.device, time).map_or(ns, |(_, end)| end);
                if let Some(message) = self.counters.add_dispatch(out, end, &fact) {
                    self.notice(ns, message);
                }
            }
            Note::CounterValues { device, time, values } => {
                if let Some((track, time)) = self.commands.device_time(device, time) {
                    self.counters.add_values(out, (device, track), time, values);
                }
            }
            Note::Recording(on) => {
                self.counters.paused_since = (!on).then_some(ns);
                out.lasting_fact(ns, &Recording { on });
                out.paused_at = (!on).then_some(ns);
                self.filters.saw_recording(on);
                self.ledger.set_recording(out, ns, on);
            }
            Note::PassedOver(function) => self.filters.saw_call(function.index()),
            Note::Notice(message) => self.notice(ns, message),
        }
        Some(())
    }

    fn notice(&mut self, ns: u64, message: String) {
        const MOST: usize = 50;
        if self.outcome.notices.len() < MOST && !self.outcome.notices.contains(&message) {
            self.out.packets.lasting_fact(ns, &Notice { message: message.clone() });
            self.outcome.notices.push(message);
        }
    }

    pub fn add_lost(&mut self, records: u64) {
        if records > 0 {
            self.outcome.lost_records += records;
            self.out.packets.lasting_fact(self.timeline.now_ns(), &Lost { records });
        }
    }

    /// The table of live objects, for a terminal.
    pub fn live_objects(&mut self, pid: u32) -> String {
        self.ledger.table(&format!("live objects of process {pid}"))
    }

    /// Brings the trace up to date.
    pub fn flush(&mut self) {
        let now = self.timeline.now_ns();
        match &mut self.out.summaries {
            None => {
                self.ledger.state(&mut self.out.packets, now, false);
                self.out.packets.flush();
            }
            Some(summaries) => {
                if summaries.is_due(now) {
                    self.flush_summaries(now);
                }
            }
        }
    }

    fn flush_summaries(&mut self, now: u64) {
        let Output { packets, summaries: Some(summaries), .. } = &mut self.out else { return };
        summaries.write(packets, now);
        self.ledger.state(packets, now, true);
        packets.flush_snapshot();
    }

    /// Writes the calls and commands that have not ended, and says whether there were any.
    pub fn add_unfinished(&mut self, calls: impl Iterator<Item = (usize, (u64, u64))>) -> bool {
        let now = self.timeline.now_ns();
        let mut any = self.commands.abandon(&mut self.out);
        for (ring, (call, start)) in calls {
            if let Some(thread) = self.threads.get(ring) {
                any |= thread.add_unfinished_call(
                    &mut self.out,
                    call,
                    start,
                    self.timeline.ns(start),
                    now,
                );
            }
        }
        any
    }

    pub fn finish(mut self, end: &End, pid: u32) -> Outcome {
        let now = self.timeline.now_ns();
        self.ranges.finish(&mut self.out, &mut self.threads, now);
        for message in self.filters.complaints(self.commands.kernels.names()) {
            self.notice(now, message);
        }
        self.flush_summaries(now);
        self.ledger.finish(&mut self.out.packets, now, end.ending == Ending::Exit);
        if self.lists_leaks {
            self.outcome.objects =
                Some(self.ledger.table(&format!("objects of process {pid} at exit")));
        }
        self.out.packets.flush();
        self.out.packets.lasting_fact(now, end);
        self.out.packets.flush();
        self.outcome
    }
}

//! Encodes a process's records as trace events. Each submodule keeps the state of one subject.

mod calls;
mod clkp;
mod commands;
mod counters;
mod device_clock;
mod kernels;
mod lanes;
mod ledger;
mod namesakes;
mod output;
mod programs;
mod ranges;
mod spirv;
mod stacks;
mod status;
mod summary;
mod telemetry;

pub use stacks::{Stacks, Symbols};
pub use status::Observation;

use crate::host_clock::HostClock;
use crate::packets::{Packets, Span};
use crate::{LiveObjects, Outcome};
use calls::Threads;
use clprof_api::constants::error_name;
use clprof_format::schema::{End, Ending, Lost, ObjectType, Process, ProgramInputs, UserEvent};
use clprof_options::{Domain, Options, Seen};
use clprof_spool::record::{
    Call, Changed, Command, CommandType, Created, Done, Note, ObjectKey, ProgramContent, Record,
    Sample, Waited,
};
use clprof_spool::{CurrentCall, Frame};
use commands::Commands;
use counters::Counters;
use ledger::Ledger;
use namesakes::Namesakes;
use output::Output;
use ranges::Ranges;
use stacks::Samples;
use std::panic::{AssertUnwindSafe, catch_unwind};
use telemetry::Telemetry;

/// Encodes the records of one process.
pub struct Encoder {
    out: Output,
    clock: HostClock,
    threads: Threads,
    commands: Commands,
    counters: Counters,
    ranges: Ranges,
    namesakes: Namesakes,
    ledger: Ledger,
    samples: Samples,
    schedule: status::Schedule,
    telemetry: Telemetry,
    options: Options,
    /// The calls and commands that occurred, so that a filter which matched none of them can be
    /// reported.
    seen: Seen,
    lost_records: u64,
    /// When the records stop, if that is before the writer does.
    cut_ns: Option<u64>,
}

impl Encoder {
    pub fn new(
        mut packets: Packets,
        clock: HostClock,
        options: &Options,
        began_ns: u64,
        stacks: Stacks,
    ) -> Self {
        Self {
            ledger: Ledger::new(&mut packets, options, began_ns),
            samples: Samples::default(),
            schedule: status::Schedule::new(began_ns, packets.is_watched()),
            telemetry: Telemetry::default(),
            out: Output::new(packets, options, stacks),
            clock,
            threads: Threads::default(),
            commands: Commands::default(),
            counters: Counters::default(),
            ranges: Ranges::default(),
            namesakes: Namesakes::default(),
            options: options.clone(),
            seen: Seen::default(),
            lost_records: 0,
            cut_ns: None,
        }
    }

    /// The present time, but no later than the end of the process.
    pub fn now_ns(&self) -> u64 {
        self.cut_ns.or(self.out.stacks.ended_ns()).unwrap_or_else(|| self.clock.now_ns())
    }

    /// Ends the trace at the time of a detach, in ticks, however long writing goes on after that.
    pub fn end_at(&mut self, detached: Option<u64>) {
        self.cut_ns = detached.map(|ticks| self.clock.ns(ticks));
    }

    /// Says that the process has dropped its attacher.
    pub fn add_dropped(&mut self) {
        let ns = self.now_ns();
        let why =
            "the attacher was stopped or could not write, so the process went back on standby";
        self.out.notice(ns, why.to_owned());
    }

    /// With `--telemetry`, starts to sample the devices that `process` will use.
    pub fn start_telemetry(&mut self, process: &Process) {
        if self.options.telemetry {
            let now = self.now_ns();
            self.telemetry.start(&mut self.out, now, process);
        }
    }

    pub fn calibrate(&mut self) {
        self.clock.calibrate();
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
        let ns = self.clock.ns(frame.time);
        if frame.kind != Call::KIND {
            // A record that cannot be encoded must not take the rest of the trace with it.
            return catch_unwind(AssertUnwindSafe(|| self.add_other(frame, ns))).ok()?;
        }
        let (call, _) = Call::split(frame.words)?;
        self.seen.call(call.function.into());
        self.threads.get(frame.ring)?.add_call(&mut self.out, call, self.clock.ns(call.start), ns)
    }

    #[inline(never)]
    fn add_other(&mut self, frame: &Frame, ns: u64) -> Option<()> {
        let out = &mut self.out;
        match frame.kind {
            Command::KIND => {
                let (command, lists) = Command::split(frame.words)?;
                let thread = self.threads.get(frame.ring)?;
                thread.attach_command(command);
                if clkp::is_wanted(out) && command.kind() == CommandType::Kernel {
                    let name = self.commands.kernels.name(command.name);
                    thread.clkp_arguments = Some(clkp::CallArguments::of_launch(command, name));
                }
                self.seen.command(command.kind() == CommandType::Kernel);
                let ranges = self.ranges.around(thread);
                let call = Span { start: self.clock.ns(command.call_start), end: ns };
                self.commands.enqueue(out, command, lists, call, ranges)?;
            }
            Waited::KIND => {
                let (waited, events) = Waited::split(frame.words)?;
                self.threads.get(frame.ring)?.attach_wait(waited, events);
            }
            Done::KIND => {
                let (done, _) = Done::split(frame.words)?;
                self.commands.complete(out, done, self.clock.ns(done.seen));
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
                    out.forget(changed.key);
                    if changed.key.kind() == ObjectType::Program {
                        self.namesakes.forget_program(changed.key.id());
                    }
                }
                self.ledger.change(out, ns, changed);
            }
            Sample::KIND if !out.is_detailed() => {}
            Sample::KIND => {
                let (sample, _) = Sample::split(frame.words)?;
                self.samples.add(&mut out.packets, &mut out.stacks, sample);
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
            Note::Device(device) => {
                self.telemetry.add_device(&device, &self.commands.add_device(out, ns, &device));
            }
            Note::Queue(queue) => self.commands.add_queue(out, ns, queue)?,
            Note::KernelName { index, name } => self.commands.kernels.add_name(index, name),
            Note::Variant(variant) => {
                if let Some(remark) =
                    out.is_detailed().then(|| self.namesakes.remark(&variant)).flatten()
                {
                    out.packets.add_remark(variant.variant, remark);
                }
                if out.summaries.as_mut().is_none_or(|summaries| summaries.add_variant(&variant)) {
                    out.fact_about(variant.program.map(program_key), ns, &variant);
                }
            }
            Note::ProgramInputs(inputs) => add_inputs(out, ns, &inputs),
            Note::KernelResources(resources) => {
                let program = resources.program;
                out.fact_about(program.map(|program| program_key(program.0)), ns, &resources);
            }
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
            Note::ChildKernels { command } => self.commands.add_children(out, command),
            Note::BufferCloned { from, to } => self.commands.kernels.clone_buffer(from, to),
            Note::BufferedLaunch { buffer, name } => {
                self.commands.kernels.add_to_buffer(buffer, name)
            }
            Note::Program { program, content, bytes, dump } => {
                let thread = self.threads.get(ring)?;
                if clkp::is_wanted(out) {
                    thread.clkp_arguments = clkp::CallArguments::of_program(program, content);
                    dump.as_ref().inspect(|path| clkp::program_dumped(out, thread, ns, path));
                }
                if matches!(content, ProgramContent::Source)
                    && self.options.records(Domain::Programs)
                {
                    self.namesakes.add_source(program, &bytes);
                }
                let program = programs::Program { id: program, content, bytes, dump };
                if let Err(message) = program.add(out, thread, ns, &self.options) {
                    self.out.notice(ns, message);
                }
            }
            Note::UserEvent { event, status } => {
                self.commands.set_user_event(event, ns);
                if out.is_detailed() {
                    let error = (status < 0).then(|| error_name(status));
                    out.packets.fact(ns, &UserEvent { event, error });
                }
            }
            Note::ClkpQueue { queue, properties } => {
                if clkp::is_wanted(out) {
                    let queue = &mut self.commands.queue(queue)?.borrow_mut();
                    clkp::queue_created(out, self.threads.get(ring)?, queue, ns, properties);
                }
            }
            Note::Mark(name) => ranges::mark(out, self.threads.get(ring)?, ns, &name),
            // A process on standby follows its ranges whatever its attacher has chosen.
            Note::RangeBegin { .. } | Note::RangeEnd(_) if !self.options.records(Domain::User) => {}
            Note::RangeBegin { range, name, nested } => {
                let thread = self.threads.get(ring).filter(|_| nested);
                self.ranges.begin(out, thread, range, name, ns);
            }
            Note::RangeEnd(range) => {
                if !self.ranges.end(out, self.threads.get(ring)?, range, ns) {
                    self.out.notice(ns, "the program ended a range that was not open".to_owned());
                }
            }
            Note::Name(name) => {
                if name.r#type == ObjectType::Queue {
                    self.commands.name_queue(out, ns, name.id, &name.name);
                }
                if name.r#type == ObjectType::Program {
                    self.namesakes.name_program(name.id, &name.name);
                }
                self.ledger.name(out, ns, name);
            }
            Note::Misuse(misuse) => self.ledger.misuse(out, ns, &misuse),
            Note::FailedAlloc { function, status, bytes } => {
                self.ledger.failed_alloc(out, ns, function, status, bytes);
            }
            Note::Stack { stack, locations, new_locations } => {
                out.stacks.define(stack, &locations, new_locations)?
            }
            Note::CounterSetup(setup) => out.packets.lasting_fact(ns, &setup),
            Note::DispatchCounters { time, fact } => {
                let end =
                    self.commands.device_time(out, fact.device, time).map_or(ns, |(_, end)| end);
                if let Some(message) = self.counters.add_dispatch(out, end, &fact) {
                    self.out.notice(ns, message);
                }
            }
            Note::CounterValues { device, time, values } => {
                if let Some((track, time)) = self.commands.device_time(out, device, time) {
                    self.counters.add_values(out, device, track, time, values);
                }
            }
            Note::Recording(on) => {
                self.counters.paused_since = (!on).then_some(ns);
                out.set_recording(ns, on);
                self.seen.recording(on);
                self.ledger.set_recording(out, ns, on);
            }
            Note::Attached { standby_ns, is_busy } => {
                self.seen.recording(out.paused_at.is_none());
                self.ledger.attached(out, ns, standby_ns, is_busy);
            }
            Note::PassedOver(function) => self.seen.call(function.index()),
            Note::Notice(message) => self.out.notice(ns, message),
        }
        Some(())
    }

    pub fn add_lost(&mut self, records: u64) {
        if records > 0 {
            self.lost_records += records;
            let now = self.now_ns();
            self.out.packets.lasting_fact(now, &Lost { records });
        }
    }

    /// The objects that the program holds now.
    pub fn live_objects(&mut self) -> LiveObjects {
        self.ledger.live_objects(&mut self.out.stacks)
    }

    /// With `--summary-only`, has the next flush write the statistics however recent the last are.
    pub fn make_summary_due(&mut self) {
        self.out.summaries.iter_mut().for_each(|summaries| summaries.make_due());
    }

    /// Brings the trace up to date.
    pub fn flush(&mut self, seen: &Observation) {
        self.commands.write_ended(&mut self.out);
        let now = self.now_ns();
        let is_status_due = self.is_status_due(seen);
        let out = &mut self.out;
        self.telemetry.catch_up(out, now);
        match &out.summaries {
            None => {
                out.stacks.catch_up(&mut out.packets, now);
                self.ledger.state(out, now, false);
                if is_status_due && self.schedule.is_watched {
                    // A watcher may skip events, so each of its snapshots states the memory too.
                    out.packets.flush();
                    self.ledger.state(out, now, true);
                    self.write_status(seen);
                    return self.out.packets.flush_snapshot();
                }
                if is_status_due {
                    self.write_status(seen);
                }
                self.out.packets.flush();
            }
            Some(summaries) if summaries.is_due(now) => {
                out.write_summaries(now);
                self.telemetry.write_totals(out);
                self.ledger.state(out, now, true);
                self.write_status(seen);
                self.out.packets.flush_snapshot();
            }
            Some(_) => {}
        }
    }

    /// Says that the last records are about to come.
    pub fn process_ended(&mut self) {
        self.out.stacks.process_ended();
        let now = self.now_ns();
        self.out.stacks.catch_up(&mut self.out.packets, now);
    }

    /// Writes the calls and commands that have not ended, and says whether there were any.
    pub fn add_unfinished(&mut self, calls: impl Iterator<Item = (usize, CurrentCall)>) -> bool {
        let now = self.now_ns();
        let mut any = self.commands.abandon(&mut self.out);
        for (ring, CurrentCall { call, start }) in calls {
            if let Some(thread) = self.threads.get(ring) {
                any |= thread.add_unfinished_call(
                    &mut self.out,
                    call,
                    start,
                    self.clock.ns(start),
                    now,
                );
            }
        }
        any
    }

    pub fn finish(mut self, ending: impl FnOnce() -> End) -> Outcome {
        // Finding out how the process ended may take a while, which is no part of its run.
        let now = self.now_ns();
        self.telemetry.finish(&mut self.out, now);
        let end = &ending();
        self.ranges.finish(&mut self.out, &mut self.threads, now);
        for message in self.options.unmatched_filters(&self.seen, self.commands.kernels.names()) {
            self.out.notice(now, message);
        }
        if self.options.host_samples && self.options.summary_only {
            self.out.notice(
                now,
                "--summary-only keeps no timeline, so --host-samples takes no samples".into(),
            );
        }
        self.ledger.show_counts(&mut self.out.packets);
        if self.out.is_detailed() {
            self.out.packets.flush();
        } else {
            // A reader must meet each variant before the rows that name it.
            self.out.packets.flush_lasting();
            self.out.write_summaries(now);
            self.telemetry.write_totals(&mut self.out);
        }
        self.ledger.finish(&mut self.out, now, end.ending == Ending::Exit);
        self.out.packets.lasting_fact(now, end);
        if self.out.is_detailed() {
            self.out.packets.flush()
        } else {
            self.out.packets.flush_last_snapshot()
        }
        Outcome {
            lost_records: self.lost_records,
            notices: self.out.notices,
            objects: self
                .options
                .finds_leaks()
                .then(|| self.ledger.live_objects(&mut self.out.stacks)),
        }
    }
}

fn program_key(id: u64) -> ObjectKey {
    ObjectKey::new(ObjectType::Program, id)
}

/// Writes a linked program's inputs, and keeps their sources in a trimmed trace for as long as the
/// program's own, although inputs are often released straight after the link.
fn add_inputs(out: &mut Output, ns: u64, fact: &ProgramInputs) {
    out.fact_about(Some(program_key(fact.program)), ns, fact);
    if let Some(program) = out.definition_of(program_key(fact.program)) {
        // Only older programs are kept, which rules out a cycle of references.
        let older = fact.inputs.iter().filter(|&&input| input < fact.program);
        program
            .needs
            .borrow_mut()
            .extend(older.filter_map(|&input| out.definition_of(program_key(input))));
    }
}

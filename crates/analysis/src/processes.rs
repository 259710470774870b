//! Each process: what it was, how it was recorded and how it ended.

use crate::running::OVERDUE_NS;
use crate::statistics::Total;
use crate::tables::Row;
use crate::{Analysis, Context, Report, grow};
use clprof_api::Domain;
use clprof_format::read::{AnyFact, Event, Kind};
use clprof_format::schema::{self, CounterSetup, Device, Ending};
use serde::Serialize;
use std::collections::{BTreeMap, BTreeSet};
use std::io;
use std::ops::Deref;

/// A traced process.
#[derive(Clone, Debug, Default, Serialize)]
pub struct Process {
    /// A label that distinguishes the process from the others, such as `rank 3` or `app 4711`.
    pub label: String,
    pub name: String,
    pub pid: u32,
    pub host: String,
    pub rank: Option<u32>,
    pub command_line: Vec<String>,
    /// The recording options that were set.
    pub options: BTreeMap<String, String>,
    pub devices: Vec<Device>,
    /// When its first event began, in the trace's time.
    pub start_ns: u64,
    /// From then to its last event.
    pub duration_ns: u64,
    /// How the process ended, or `None` if its trace has no end.
    pub ending: Option<Ending>,
    /// Whether it was running, and writing to its trace, when that was read.
    pub running: bool,
    pub signal: Option<i32>,
    pub status: Option<i32>,
    pub complete: bool,
    pub lost_records: u64,
    /// If the trace is of an attachment, how long the process had been using OpenCL before it.
    pub attached_after_ns: Option<u64>,
    /// How long recording was off.
    pub paused_ns: u64,
    /// How much of the beginning `--max-size` removed.
    pub trimmed_ns: Option<u64>,
    pub kernel_ns: u64,
    pub transfer_ns: u64,
    pub call_ns: u64,
    /// Whether `kernel_ns` or `transfer_ns` is an estimate.
    pub estimated: bool,
    pub peak_bytes: u64,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub counter_setups: Vec<CounterSetup>,
    #[serde(skip)]
    pub notices: Vec<String>,
    #[serde(skip)]
    pub summarised: bool,
    /// Whether `clprof top` saved the trace. The process has no end then, unless it had ended.
    #[serde(skip)]
    pub was_watched: bool,
    /// By when its next status is due, in the trace's time.
    #[serde(skip)]
    status_due_ns: u64,
    #[serde(skip)]
    realtime_offset_ns: i64,
    /// Commands that a call enqueued, less those that the trace holds.
    #[serde(skip)]
    pub missing_commands: i64,
    /// The time of its `process` fact, which may follow its first calls.
    #[serde(skip)]
    pub stated_ns: u64,
    /// The version of the format that it was recorded in.
    #[serde(skip)]
    pub format: u32,
    /// The parts of the trace that `--domains` left out.
    #[serde(skip)]
    omitted_domains: Vec<Domain>,
    /// The devices that got a command.
    #[serde(skip)]
    used_devices: BTreeSet<u64>,
    /// The device of the latest command, which is in `used_devices` already.
    #[serde(skip)]
    latest_device: Option<u64>,
    #[serde(skip)]
    paused_since: Option<u64>,
}

impl Process {
    fn new(fact: &schema::Process, start_ns: u64) -> Self {
        let options =
            fact.options.iter().map(|option| option.split_once('=').unwrap_or((option, "")));
        let domains = options.clone().find(|(name, _)| *name == "domains").map(|(_, list)| list);
        Self {
            omitted_domains: omitted_domains(domains.unwrap_or_default()),
            name: fact.name.clone(),
            format: fact.format,
            pid: fact.pid,
            host: fact.host.clone(),
            rank: fact.rank,
            command_line: fact.command_line.clone(),
            options: options.map(|(name, value)| (name.to_owned(), value.to_owned())).collect(),
            start_ns,
            stated_ns: start_ns,
            status_due_ns: start_ns,
            realtime_offset_ns: fact.realtime_offset_ns,
            ..Self::default()
        }
    }

    /// Whether it ran its exit handlers, so that what it still held was leaked.
    pub fn exited(&self) -> bool {
        self.ending == Some(Ending::Exit)
    }

    /// Whether its trace begins at an attachment, and not with its first call.
    pub fn was_attached_to(&self) -> bool {
        self.attached_after_ns.is_some()
    }

    /// Whether its trace ends with a detach, after which it ran on.
    pub fn was_detached_from(&self) -> bool {
        self.was_attached_to() && self.complete && self.ending == Some(Ending::Running)
    }

    /// When its last event ended, in the trace's time.
    #[inline]
    pub fn end_ns(&self) -> u64 {
        self.start_ns.saturating_add(self.duration_ns)
    }

    /// How long after its start a time of the trace is.
    #[inline]
    pub fn since_start(&self, ns: u64) -> u64 {
        ns.saturating_sub(self.start_ns)
    }

    /// Whether a recording option was given a value.
    pub fn has_option(&self, name: &str) -> bool {
        self.options.get(name).is_some_and(|value| !value.is_empty())
    }

    /// Whether `--domains` left this part of the trace in.
    pub fn records(&self, domain: Domain) -> bool {
        !self.omitted_domains.contains(&domain)
    }

    /// Whether no option left a call out.
    pub fn records_all_calls(&self) -> bool {
        self.records(Domain::Api) && !self.has_option("calls") && !self.has_option("exclude-calls")
    }

    /// Whether no option left a launch or a transfer out.
    pub fn records_all_commands(&self) -> bool {
        let filters = ["kernels", "exclude-kernels", "dispatches"];
        self.records(Domain::Kernels)
            && self.records(Domain::Transfers)
            && !filters.iter().any(|name| self.has_option(name))
    }

    /// Whether the trace holds each command and allocation of the process, from its start to its end.
    pub fn is_whole(&self) -> bool {
        let gaps = self.lost_records > 0 || self.paused_ns > 0 || self.trimmed_ns.is_some();
        self.complete
            && !self.was_attached_to()
            && self.records_all_commands()
            && self.records(Domain::Memory)
            && !self.summarised
            && !gaps
    }

    #[inline]
    pub fn device(&self, id: u64) -> Option<&Device> {
        self.devices.iter().find(|device| device.device == id)
    }

    fn add_fact(&mut self, fact: &AnyFact, at_ns: u64) {
        match fact {
            AnyFact::End(end) => {
                (self.ending, self.signal) = (Some(end.ending), end.signal);
                (self.status, self.complete) = (end.status, end.complete);
            }
            AnyFact::Status(status) => {
                self.was_watched = status.next_within_ns.is_none();
                self.status_due_ns = at_ns.saturating_add(status.next_within_ns.unwrap_or(0));
            }
            AnyFact::Attached(attached) => self.attached_after_ns = Some(attached.standby_ns),
            AnyFact::Lost(lost) => grow(&mut self.lost_records, lost.records),
            AnyFact::Trimmed(_) => self.trimmed_ns = Some(self.since_start(at_ns)),
            AnyFact::Recording(recording) if recording.on => self.resume(at_ns),
            AnyFact::Recording(_) => self.paused_since = self.paused_since.or(Some(at_ns)),
            AnyFact::Notice(notice) => self.notices.push(notice.message.clone()),
            AnyFact::Summary(summary) => {
                self.summarised = true;
                self.used_devices.extend(summary.device);
            }
            AnyFact::Device(device) => {
                self.devices.retain(|known| known.device != device.device);
                self.devices.push(device.clone());
            }
            AnyFact::CounterSetup(setup) => {
                self.counter_setups.retain(|known| known.device != setup.device);
                self.counter_setups.push(setup.clone());
            }
            _ => {}
        }
    }

    fn resume(&mut self, at_ns: u64) {
        if let Some(since) = self.paused_since.take() {
            grow(&mut self.paused_ns, at_ns.saturating_sub(since));
        }
    }
}

/// The domains that a value of `--domains`, as the user typed it, does not name.
fn omitted_domains(list: &str) -> Vec<Domain> {
    let words = list.split(|c: char| c == ',' || c.is_whitespace());
    let names = |name: &str| words.clone().any(|word| word.eq_ignore_ascii_case(name));
    let is_all = list.is_empty() || names("all");
    Domain::ALL.iter().copied().filter(|domain| !is_all && !names(domain.name())).collect()
}

/// The processes so far, indexed by [`Event::process`]. They have no labels or totals yet.
#[derive(Default)]
pub struct Processes(Vec<Process>);

impl Deref for Processes {
    type Target = [Process];

    #[inline]
    fn deref(&self) -> &[Process] {
        &self.0
    }
}

impl Processes {
    #[inline]
    pub fn add(&mut self, event: &Event) {
        if let Kind::Fact(AnyFact::Process(fact)) = event.kind {
            self.0.push(Process::new(fact, event.start_ns));
        }
        let process = &mut self.0[event.process];
        let end_ns = process.end_ns().max(event.end_ns());
        process.start_ns = process.start_ns.min(event.start_ns);
        process.duration_ns = process.since_start(end_ns);
        match &event.kind {
            Kind::Call(call) => process.missing_commands += i64::from(call.command.is_some()),
            Kind::Command(command) => {
                process.missing_commands -= 1;
                if process.latest_device.replace(command.device) != Some(command.device) {
                    process.used_devices.insert(command.device);
                }
            }
            Kind::Fact(fact) => process.add_fact(fact, event.start_ns),
            _ => {}
        }
    }

    /// Notes that a writer had the file of the processes from `first` on open at this Unix time. A
    /// forked child keeps its parent's file open, so a process must also have written when it was due.
    pub(crate) fn note_being_written(&mut self, first: usize, unix_ns: u64) {
        for process in &mut self.0[first..] {
            let due_ns = process.status_due_ns.max(process.end_ns()).saturating_add(OVERDUE_NS);
            process.running = process.ending.is_none()
                && unix_ns <= due_ns.saturating_add_signed(process.realtime_offset_ns);
        }
    }

    /// Whether commands ran on more than one device. The devices of different processes are taken to
    /// be one if they have the same id and name, as those of MPI ranks do.
    pub fn used_several_devices(&self) -> bool {
        let mut used = self.iter().flat_map(|process| {
            process
                .used_devices
                .iter()
                .map(|&id| (id, process.device(id).map(|device| &device.name)))
        });
        used.next().is_some_and(|first| used.any(|other| other != first))
    }

    /// Each process, with a label that tells it from the others.
    pub fn labelled(&self) -> Vec<Process> {
        let mut processes = self.0.clone();
        let many_hosts = self.0.iter().any(|process| process.host != self.0[0].host);
        let mut ranks = BTreeMap::<Option<u32>, usize>::new();
        self.0.iter().for_each(|process| *ranks.entry(process.rank).or_default() += 1);
        let mut labels = BTreeMap::<String, usize>::new();
        for process in &mut processes {
            process.resume(process.end_ns());
            process.label = match process.rank {
                Some(rank) if ranks[&process.rank] == 1 => format!("rank {rank}"),
                Some(rank) => format!("rank {rank} pid {}", process.pid),
                None if many_hosts => format!("{} {}@{}", process.name, process.pid, process.host),
                None => format!("{} {}", process.name, process.pid),
            };
            // The same pid recurs after an exec, and in the traces of other runs.
            let uses = labels.entry(process.label.clone()).or_default();
            *uses += 1;
            if *uses > 1 {
                process.label += &format!(" ({uses})");
            }
        }
        processes
    }
}

/// Gives each process its share of the tables, and its peak of memory.
#[derive(Default)]
pub struct ProcessTotals;

impl Analysis for ProcessTotals {
    type Output = Vec<Process>;

    fn add(&mut self, _: &Event, _: &Context) {}

    fn snapshot(&self, context: &Context, earlier: &Report) -> io::Result<Vec<Process>> {
        let mut processes = context.processes.labelled();
        let mut add = |rows: &[Row], field: fn(&mut Process) -> &mut u64| {
            for (&index, &Total { ns, estimated, .. }) in
                rows.iter().flat_map(|row| &row.by_process)
            {
                grow(field(&mut processes[index]), ns);
                processes[index].estimated |= estimated;
            }
        };
        add(&earlier.kernels, |process| &mut process.kernel_ns);
        add(&earlier.transfers, |process| &mut process.transfer_ns);
        add(&earlier.calls, |process| &mut process.call_ns);
        for (&index, &bytes) in &earlier.objects.peak_by_process {
            processes[index].peak_bytes = bytes;
        }
        Ok(processes)
    }
}

//! Each process: what it was, how it was recorded and how it ended.

use super::grow;
use clprof_format::read::{AnyFact, Event, Kind};
use clprof_format::schema::{self, Category, CounterSetup, Device, Ending};
use serde::Serialize;
use std::collections::BTreeMap;

/// A traced process.
#[derive(Debug, Default, Serialize)]
pub struct Process {
    /// What tells it from the others, such as `rank 3` or `app 4711`.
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
    /// None if its trace has no end.
    pub ending: Option<Ending>,
    pub signal: Option<i32>,
    pub complete: bool,
    pub lost_records: u64,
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
    /// Commands that a call enqueued, less those that the trace holds.
    #[serde(skip)]
    pub missing_commands: i64,
    /// The time of its `process` fact, which may follow its first calls.
    #[serde(skip)]
    pub stated_ns: u64,
    #[serde(skip)]
    paused_since: Option<u64>,
}

impl Process {
    fn new(fact: &schema::Process, start_ns: u64) -> Self {
        let options =
            fact.options.iter().map(|option| option.split_once('=').unwrap_or((option, "")));
        Self {
            name: fact.name.clone(),
            pid: fact.pid,
            host: fact.host.clone(),
            rank: fact.rank,
            command_line: fact.command_line.clone(),
            options: options.map(|(name, value)| (name.to_owned(), value.to_owned())).collect(),
            start_ns,
            stated_ns: start_ns,
            ..Self::default()
        }
    }

    /// Whether it ran its exit handlers, so that what it still held was leaked.
    pub fn exited(&self) -> bool {
        self.ending == Some(Ending::Exit)
    }

    /// When its last event ended, in the trace's time.
    pub fn end_ns(&self) -> u64 {
        self.start_ns.saturating_add(self.duration_ns)
    }

    /// How long after its start a time of the trace is.
    pub fn since_start(&self, ns: u64) -> u64 {
        ns.saturating_sub(self.start_ns)
    }

    pub(super) fn add_time(&mut self, category: Category, ns: u64, estimated: bool) {
        let total = match category {
            Category::Kernel => &mut self.kernel_ns,
            Category::Transfer => &mut self.transfer_ns,
            _ => &mut self.call_ns,
        };
        grow(total, ns);
        self.estimated |= estimated;
    }

    fn add_fact(&mut self, fact: &AnyFact, at_ns: u64) {
        match fact {
            AnyFact::End(end) => {
                (self.ending, self.signal) = (Some(end.ending), end.signal);
                self.complete = end.complete;
            }
            AnyFact::Lost(lost) => grow(&mut self.lost_records, lost.records),
            AnyFact::Trimmed(_) => self.trimmed_ns = Some(self.since_start(at_ns)),
            AnyFact::Recording(recording) if recording.on => self.resume(at_ns),
            AnyFact::Recording(_) => self.paused_since = self.paused_since.or(Some(at_ns)),
            AnyFact::Notice(notice) => self.notices.push(notice.message.clone()),
            AnyFact::Summary(_) => self.summarised = true,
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

#[derive(Default)]
pub struct Collector(Vec<Process>);

impl Collector {
    pub fn add(&mut self, event: &Event) {
        if let Kind::Fact(AnyFact::Process(fact)) = event.kind {
            self.0.push(Process::new(fact, event.start_ns));
        }
        let process = &mut self.0[event.process];
        let end_ns = process.end_ns().max(event.end_ns());
        process.start_ns = process.start_ns.min(event.start_ns);
        process.duration_ns = process.since_start(end_ns);
        match event.kind {
            Kind::Call(call) => process.missing_commands += i64::from(call.command.is_some()),
            Kind::Command(_) => process.missing_commands -= 1,
            Kind::Fact(fact) => process.add_fact(fact, event.start_ns),
            _ => {}
        }
    }

    pub fn finish(mut self) -> Vec<Process> {
        let many_hosts = self.0.iter().any(|process| process.host != self.0[0].host);
        let mut ranks = BTreeMap::<Option<u32>, usize>::new();
        self.0.iter().for_each(|process| *ranks.entry(process.rank).or_default() += 1);
        let mut labels = BTreeMap::<String, usize>::new();
        for process in &mut self.0 {
            process.resume(process.end_ns());
            process.label = match process.rank {
                Some(rank) if ranks[&process.rank] == 1 => format!("rank {rank}"),
                Some(rank) => format!("rank {rank} pid {}", process.pid),
                None if many_hosts => format!("{} {}@{}", process.name, process.pid, process.host),
                None => format!("{} {}", process.name, process.pid),
            };
            // A pid comes again after an exec, and in the traces of other runs.
            let uses = labels.entry(process.label.clone()).or_default();
            *uses += 1;
            if *uses > 1 {
                process.label += &format!(" ({uses})");
            }
        }
        self.0
    }
}

//! The figures of the last few seconds of a running program, for `clprof top`.
//!
//! A report keeps something of the whole run. [`Live`] keeps only the calls and commands of its window,
//! so its memory stays flat however long it is fed.

mod devices;
mod records;
mod rows;
mod snapshot;

pub use snapshot::*;

use crate::{Context, Query, sum};
use clprof_format::read::{AnyFact, Event, Kind};
use clprof_format::schema::Ending;
use records::ProcessRecords;
use std::cmp::Reverse;
use std::collections::{BTreeMap, VecDeque};
use std::ops::Range;

/// With more calls and commands than this in the window, it is shortened.
const MOST_RECORDS: usize = 1 << 20;

/// A window that has been shortened to less than this is too short for rates.
const SHORTEST_WINDOW_NS: u64 = 20_000_000;

/// The window ends before the commands in flight began, but at most this long before the present.
const LONGEST_LAG_NS: u64 = 500_000_000;

/// The memory's history has samples this far apart, and reaches this far back.
const MEMORY_STEP_NS: u64 = 900_000_000;
const MEMORY_HISTORY_NS: u64 = 60_500_000_000;

/// Takes the events of a recording as they come, and gives a [`Snapshot`] at any time.
pub struct Live<'a> {
    context: Context<'a>,
    window_ns: u64,
    /// The processes that are running or have just ended, by [`Event::process`].
    processes: BTreeMap<usize, ProcessRecords>,
    /// Everything that ended from this time on is known.
    complete_from_ns: u64,
    latest_ns: u64,
    /// How many more events may come before the records are counted again.
    room: usize,
    memory: VecDeque<MemorySample>,
    notices: Vec<String>,
}

impl<'a> Live<'a> {
    pub fn new(query: &'a Query, window_ns: u64) -> Self {
        Self {
            context: Context::new(query),
            window_ns,
            processes: BTreeMap::new(),
            complete_from_ns: 0,
            latest_ns: 0,
            room: MOST_RECORDS,
            memory: VecDeque::new(),
            notices: Vec::new(),
        }
    }

    pub fn add(&mut self, event: &Event) {
        self.context.add(event);
        match event.kind {
            Kind::Fact(AnyFact::Process(_)) => {
                self.processes.insert(event.process, ProcessRecords::new(event.start_ns));
            }
            Kind::Fact(AnyFact::Notice(notice)) => self.notices.push(notice.message.clone()),
            _ => {}
        }
        if let Some(records) = self.processes.get_mut(&event.process) {
            records.add(event, &self.context);
        }
        self.latest_ns = self.latest_ns.max(event.end_ns());
        self.room -= 1;
        if self.room == 0 {
            self.make_room();
        }
    }

    /// Notes that events which ended before `ns` were skipped, so that no window may reach back further.
    pub fn skip_until(&mut self, ns: u64) {
        self.complete_from_ns = self.complete_from_ns.max(ns);
    }

    /// The notices for the user that have come since the last call.
    pub fn take_notices(&mut self) -> Vec<String> {
        std::mem::take(&mut self.notices)
    }

    /// Forgets the oldest records, a quarter of their time at once, until a quarter of the room is free.
    fn make_room(&mut self) {
        let mut cutoff_ns = self.latest_ns.saturating_sub(self.window_ns + 2 * LONGEST_LAG_NS);
        loop {
            self.forget_before(cutoff_ns);
            let count: usize = self.processes.values().map(ProcessRecords::len).sum();
            if count <= MOST_RECORDS / 4 * 3 {
                self.room = MOST_RECORDS - count;
                return;
            }
            cutoff_ns = self.complete_from_ns;
            cutoff_ns += self.latest_ns.saturating_sub(cutoff_ns) / 4 + 1;
        }
    }

    fn forget_before(&mut self, ns: u64) {
        self.skip_until(ns);
        self.processes.retain(|_, records| records.ended_ns.is_none_or(|ended_ns| ended_ns >= ns));
        self.processes.values_mut().for_each(|records| records.forget_before(ns));
    }

    /// The time of the latest status or end.
    fn now_ns(&self) -> u64 {
        self.processes.values().map(|records| records.status_ns).max().unwrap_or(0)
    }

    /// The time of the first call that was recorded.
    fn start_ns(&self) -> u64 {
        self.context.processes.first().map_or(0, |process| process.start_ns)
    }

    /// The time that a snapshot would cover now.
    fn window(&self) -> Range<u64> {
        let (now, earliest) = (self.now_ns(), self.complete_from_ns.max(self.start_ns()));
        let running = self.processes.values().filter(|records| records.ended_ns.is_none());
        let settled = running.map(|records| {
            let free = records.status.in_flight.iter().filter(|it| it.user_events.is_empty());
            records.status_ns.saturating_sub(free.map(|it| it.at_front_ns).max().unwrap_or(0))
        });
        let end = settled.min().unwrap_or(now).max(now.saturating_sub(LONGEST_LAG_NS));
        let end = if end > earliest { end } else { now };
        end.saturating_sub(self.window_ns).max(earliest)..end
    }

    /// Whether a snapshot would have figures. After events were skipped it has none for a moment.
    pub fn has_figures(&self) -> bool {
        let window = self.window();
        length(&window) >= if window.start > self.start_ns() { SHORTEST_WINDOW_NS } else { 1 }
    }

    pub fn snapshot(&mut self) -> Snapshot {
        let (window, now) = (self.window(), self.now_ns());
        let is_shortened = window.start > self.start_ns() && length(&window) < self.window_ns;
        self.forget_before(now.saturating_sub(self.window_ns + LONGEST_LAG_NS));
        for records in self.processes.values_mut() {
            records.calls.sort_by_key(|call| call.span.start);
            let devices = records.devices.values_mut();
            devices.for_each(|device| device.commands.sort_by_key(|command| command.span.start));
        }
        let memory = self.memory(now);
        let context = &self.context;
        let devices = self.processes.values().flat_map(|records| records.devices.values());
        let commands = devices.flat_map(|device| &device.commands);
        let failures = self.processes.values().flat_map(|records| &records.failures_ns);
        let mut snapshot = Snapshot {
            elapsed_ns: now.saturating_sub(self.start_ns()),
            window_ns: length(&window),
            is_shortened,
            is_recording: self.processes.values().any(|records| records.ended_ns.is_none()),
            kernels: rows::kernels(commands.clone(), &window, context),
            transfers: rows::transfers(commands, &window),
            memory,
            failed_commands: failures.filter(|ns| window.contains(ns)).count() as u64,
            lost_records: sum(context.processes.iter().map(|process| process.lost_records)),
            ..Snapshot::default()
        };
        let mut processes: Vec<_> = self.processes.iter().collect();
        processes.sort_by_key(|(_, records)| records.ended_ns.is_some());
        for (&index, records) in processes {
            let process = &context.processes[index];
            snapshot.processes.push(LiveProcess {
                name: process.name.clone(),
                pid: process.pid,
                has_ended: process.ending.is_some_and(|ending| ending != Ending::Running),
                is_paused: records.recording_since.is_none(),
            });
            snapshot.devices.extend(devices::split(process, records, &window));
            snapshot.held_up_launches += rows::held_up_launches(records, &window);
            snapshot.threads.extend(rows::threads(index, records, &window, context));
            snapshot.queues.extend(rows::queues(process.pid, records));
        }
        snapshot.queues.sort_by_key(|queue| Reverse(queue.at_front_ns));
        snapshot.threads.sort_by_key(|thread| match thread.call {
            Some(_) => (0, u64::MAX - thread.duration_ns),
            None => (1, thread.duration_ns),
        });
        snapshot
    }

    fn memory(&mut self, now: u64) -> LiveMemory {
        let running = self.processes.values().filter(|records| records.ended_ns.is_none());
        let censuses = running.map(|records| &records.census);
        let present =
            MemorySample { at_ns: now, bytes: sum(censuses.clone().map(|it| it.live_bytes)) };
        self.memory.retain(|sample| sample.at_ns + MEMORY_HISTORY_NS >= now);
        let history = self.memory.iter().copied().filter(|sample| sample.at_ns < now);
        let history = history.chain([present]).collect();
        if now > 0 && self.memory.back().is_none_or(|last| last.at_ns + MEMORY_STEP_NS <= now) {
            self.memory.push_back(present);
        }
        let lone = self.processes.get(&0).filter(|_| self.context.processes.len() == 1);
        LiveMemory {
            live_bytes: present.bytes,
            peak_bytes: lone.map(|records| records.census.peak_bytes),
            host_pointer_bytes: sum(censuses.map(|census| census.host_pointer_bytes)),
            history,
        }
    }
}

/// The part of `span` that lies in `window`.
fn clip(span: &Range<u64>, window: &Range<u64>) -> Range<u64> {
    span.start.max(window.start)..span.end.min(window.end)
}

fn length(span: &Range<u64>) -> u64 {
    span.end.saturating_sub(span.start)
}

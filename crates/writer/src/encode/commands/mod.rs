//! Matches each command with the record of its end, and writes it as a slice or an instant.

mod ends;
mod faults;
mod in_flight;
mod pending;
mod pool;
mod queue;
mod repeat;

pub use queue::Queue;

use super::kernels::Kernels;
use super::ranges::{self, Range};
use super::{Output, clkp};
use crate::packets::{Span, Track};
use clprof_api::constants::error_name;
use clprof_format::schema::{self, Category, ObjectType, State};
use clprof_spool::record::{Command, CommandType, ObjectKey};
use ends::Ended;
use pending::{FlowSource, Gate, MemoryLists, Outcome, PendingCommand, Wait};
use pool::{Entry, Pool};
use queue::Device;
use repeat::Placed;
use rustc_hash::FxHashMap;
use std::cell::RefCell;
use std::collections::BTreeSet;
use std::rc::Rc;

/// This many of the commands that never ended are kept even under `--max-size` and
/// `--summary-only`.
const MOST_LASTING_UNFINISHED: usize = 100;

/// A command takes over at most this many user events from those that it waits for, so that a long
/// chain of commands costs no more than its length.
const MOST_INHERITED_GATES: usize = 8;

/// Why a command has no slice.
enum NoSlice<'a> {
    Untimed,
    Failed(i32),
    Invalid(&'a str),
    Unfinished { lasting: bool },
}

#[derive(Default)]
pub struct Commands {
    pub kernels: Kernels,
    devices: FxHashMap<u64, Rc<Device>>,
    queues: FxHashMap<u64, Rc<RefCell<Queue>>>,
    pending: FxHashMap<u64, Entry>,
    pool: Pool,
    /// The commands whose events the program still has.
    flow_sources: FxHashMap<u64, Rc<RefCell<FlowSource>>>,
    /// For each user event that is not set yet, the place for the time at which it will be.
    unset_user_events: FxHashMap<u64, Gate>,
    /// The last command that ended, or all of its batch so far.
    ended: Vec<Ended>,
}

impl Commands {
    /// Describes a device, and gives its track.
    pub fn add_device(&mut self, out: &mut Output, ns: u64, device: &schema::Device) -> Rc<Track> {
        let name = format!("Device {}: {}", device.device, device.name);
        let track = out.packets.top_track(&name, Some(device.device));
        self.devices
            .insert(device.device, Rc::new(Device::new(device.name.clone(), track.clone())));
        out.lasting_fact(ns, device);
        track
    }

    pub fn add_queue(&mut self, out: &mut Output, ns: u64, fact: schema::Queue) -> Option<()> {
        let key = ObjectKey::new(ObjectType::Queue, fact.queue);
        out.fact_about(Some(key), ns, &fact);
        let device = self.devices.get(&fact.device)?.clone();
        self.queues.insert(
            fact.queue,
            Rc::new(RefCell::new(Queue::new(fact, device, out.definition_of(key)))),
        );
        Some(())
    }

    /// Names a queue. Perfetto cannot rename a track, so the queue's later commands go on new
    /// tracks.
    pub fn name_queue(&mut self, out: &mut Output, ns: u64, id: u64, name: &str) {
        self.write_ended(out);
        if let Some(mut queue) = self.queues.get(&id).map(|queue| queue.borrow_mut())
            && queue.fact.name.as_deref() != Some(name)
        {
            let fact = schema::Queue { name: Some(name.to_owned()), ..queue.fact.clone() };
            let key = ObjectKey::new(ObjectType::Queue, id);
            out.fact_about(Some(key), ns, &fact);
            *queue = Queue::new(fact, queue.device.clone(), out.definition_of(key));
        }
    }

    pub fn queue(&self, id: u64) -> Option<&RefCell<Queue>> {
        self.queues.get(&id).map(|queue| &**queue)
    }

    /// Returns a device's track, and converts a recent time by the device's clock to trace time.
    pub fn device_time(
        &mut self,
        out: &mut Output,
        device: u64,
        time: i64,
    ) -> Option<(&Rc<Track>, u64)> {
        self.write_ended(out);
        let device = self.devices.get(&device)?;
        Some((&device.track, device.clock.borrow().trace_time(time)?))
    }

    pub fn add_user_event(&mut self, id: u64) {
        self.unset_user_events.insert(id, Rc::default());
    }

    pub fn set_user_event(&mut self, id: u64, ns: u64) {
        self.unset_user_events.remove(&id).inspect(|set_at| set_at.set(ns));
    }

    pub fn forget(&mut self, key: ObjectKey) {
        match key.kind() {
            ObjectType::Event => drop(self.flow_sources.remove(&key.id())),
            ObjectType::Queue => drop(self.queues.remove(&key.id())),
            _ => self.kernels.forget(key),
        }
    }

    /// Notes a command that was enqueued. `lists` are the words that follow its record.
    pub fn enqueue(
        &mut self,
        out: &mut Output,
        command: &Command,
        lists: &[u64],
        call: Span,
        ranges: Vec<Rc<Range>>,
    ) -> Option<()> {
        let (memory, wait_list) = command.split_lists(lists)?;
        let queue = self.queues.get(&command.queue)?.clone();
        let mut entry = self.pool.make(|| PendingCommand {
            command: *command,
            call,
            variant: match &out.summaries {
                Some(summaries) => summaries.counted_as(command.variant),
                None => Some(command.variant),
            },
            queue,
            snapshot: self.kernels.snapshot(command),
            memory: MemoryLists::new(memory),
            ranges,
            _program: out.definition_of(super::program_key(command.program)),
            as_source: None,
            waits_for: Vec::new(),
            user_events: Vec::new(),
            gates: Vec::new(),
            has_children: false,
        });
        for &id in wait_list {
            if id & Command::USER_EVENT == 0 {
                let source = self.flow_sources.get(&id).cloned();
                let flow = source.as_ref().and_then(|source| match &mut *source.borrow_mut() {
                    FlowSource::Pending { flows, gates } if command.is(Command::TIMED) => {
                        let unset = gates.iter().filter(|gate| gate.get() == 0);
                        let room = MOST_INHERITED_GATES.saturating_sub(entry.gates.len());
                        entry.gates.extend(unset.take(room).cloned());
                        flows.push(out.packets.new_flow());
                        flows.last().copied()
                    }
                    _ => None,
                });
                entry.waits_for.push(Wait { id, source, flow });
            } else {
                let id = id & !Command::USER_EVENT;
                entry.user_events.push(id);
                entry.gates.extend(self.unset_user_events.get(&id).cloned());
            }
        }
        if !command.is(Command::TIMED) {
            self.write_instant(out, entry, NoSlice::Untimed);
            return Some(());
        }
        if command.is(Command::SHARED) {
            let pending = FlowSource::Pending { flows: Vec::new(), gates: entry.gates.clone() };
            let source = Rc::new(RefCell::new(pending));
            self.flow_sources.insert(command.id, entry.as_source.insert(source).clone());
        }
        self.pending.insert(command.id, entry);
        Some(())
    }

    /// Writes every pending command as unfinished, and says whether there were any.
    pub fn abandon(&mut self, out: &mut Output) -> bool {
        const MOST_USER_EVENTS: usize = 16;
        self.write_ended(out);
        let mut commands: Vec<_> = std::mem::take(&mut self.pending).into_values().collect();
        commands.sort_unstable_by_key(|entry| entry.command.id);
        let any = !commands.is_empty();
        // The unset user events behind each shared command, and behind each in-order queue.
        let mut of_command = FxHashMap::<u64, BTreeSet<u64>>::default();
        let mut of_queue = FxHashMap::<u64, BTreeSet<u64>>::default();
        for (index, mut entry) in commands.into_iter().enumerate() {
            let Command { id, queue, .. } = entry.command;
            let own = entry.user_events.iter().filter(|id| self.unset_user_events.contains_key(id));
            let earlier = entry.waits_for.iter().filter_map(|wait| of_command.get(&wait.id));
            let earlier = earlier.chain(of_queue.get(&queue)).flatten();
            let behind: BTreeSet<_> = own.chain(earlier).copied().take(MOST_USER_EVENTS).collect();
            entry.user_events = behind.iter().copied().collect();
            if !entry.queue.borrow().fact.out_of_order
                || entry.command.kind() == CommandType::Barrier
            {
                of_queue.insert(queue, behind.clone());
            }
            if entry.as_source.is_some() {
                of_command.insert(id, behind);
            }
            let lasting = index < MOST_LASTING_UNFINISHED;
            self.write_instant(out, entry, NoSlice::Unfinished { lasting });
            out.packets.flush_if_full();
        }
        any
    }

    /// `done` is when the command was known to have ended.
    fn write_slice(
        &mut self,
        out: &mut Output,
        entry: Entry,
        span: Span,
        outcome: Outcome,
        done: u64,
    ) {
        let label = out.site(entry.call.start, entry.command.stack, false);
        let outcome = Outcome { site: label.as_ref().map(|label| &*label.text), ..outcome };
        let (pending, category) = (&*entry, entry.command.kind().category());
        if out.is_detailed() {
            let queue = &mut *pending.queue.borrow_mut();
            let mut arriving = Vec::new();
            for wait in &pending.waits_for {
                arriving.extend(wait.flow_to(out, span.start));
            }
            let lane = queue.slices.take(&mut out.packets, span.start, span.end);
            let before = pending.as_source.as_ref().map(|source| {
                source.replace(FlowSource::Written {
                    track: lane.track.clone(),
                    start: span.start,
                    end: queue.last_end,
                    device: queue.device.clone(),
                    own_flow: Some(out.packets.flow_of(pending.command.id)),
                })
            });
            let event = Placed {
                entry: pending,
                kernels: &self.kernels,
                device: queue.fact.device,
                outcome,
                category,
                start: span.start,
                end: Some(span.end),
                arriving_flows: &arriving,
                leaving_flows: match &before {
                    Some(FlowSource::Pending { flows, .. }) => flows,
                    _ => &[],
                },
            };
            queue.templates.write(&mut out.packets, lane, &event);
            if pending.command.kind() == CommandType::Kernel {
                let start = pending.call.end;
                clkp::launch_ended(out, queue, Span { start, end: done.max(start) });
            }
        } else {
            self.summarise(out, pending, category, outcome, Some(span.end - span.start));
        }
        self.retire(out, entry, Some(span));
    }

    fn write_instant(&mut self, out: &mut Output, entry: Entry, why: NoSlice) {
        let when_timed = entry.command.kind().category();
        let never_timed = when_timed == Category::Sync && !entry.command.is(Command::TIMED);
        let (mut error, mut reason) = (None, None);
        let (state, category) = match why {
            NoSlice::Untimed if never_timed => (State::Untimed, when_timed),
            NoSlice::Untimed => (State::Untimed, Category::Untimed),
            NoSlice::Failed(status) => {
                error = Some(error_name(status));
                (State::Failed, Category::Failed)
            }
            NoSlice::Invalid(why) => {
                reason = Some(why);
                (State::Invalid, Category::Invalid)
            }
            NoSlice::Unfinished { .. } => (State::Unfinished, Category::Unfinished),
        };
        entry.as_source.as_ref().map(|source| source.replace(FlowSource::Absent));
        let is_lasting = matches!(why, NoSlice::Unfinished { lasting: true });
        let label = out.site(entry.call.start, entry.command.stack, is_lasting);
        let site = label.as_ref().map(|label| &*label.text);
        let outcome =
            Outcome { state, error: error.as_deref(), reason, site, ..Outcome::default() };
        if out.is_detailed() || is_lasting {
            let queue = &mut *entry.queue.borrow_mut();
            // Instants never overlap, whatever their order.
            let lane = queue.instants.take(&mut out.packets, 0, 0);
            let event = Placed {
                entry: &entry,
                kernels: &self.kernels,
                device: queue.fact.device,
                outcome,
                category,
                start: entry.call.end,
                end: None,
                arriving_flows: &[],
                leaving_flows: &[],
            };
            match is_lasting {
                true => event.in_full(|event| out.packets.lasting_command(lane, event)),
                false => queue.templates.write(&mut out.packets, lane, &event),
            }
        } else {
            let row = if state == State::Untimed { when_timed } else { category };
            self.summarise(out, &entry, row, outcome, None);
        }
        self.retire(out, entry, None);
    }

    /// With `--summary-only`, counts a command in the row of `category`.
    #[inline(never)]
    fn summarise(
        &self,
        out: &mut Output,
        entry: &PendingCommand,
        category: Category,
        outcome: Outcome,
        duration_ns: Option<u64>,
    ) {
        let (name, device) =
            (self.kernels.name(entry.command.name), entry.queue.borrow().fact.device);
        entry.with_fields(name, device, outcome, |command| {
            out.summarise(category, command, entry.command.stack, duration_ns)
        });
    }

    /// Adds a command that has been written to its ranges, and drops it.
    #[inline(always)]
    fn retire(&mut self, out: &mut Output, mut entry: Entry, span: Option<Span>) {
        if !entry.ranges.is_empty() {
            ranges::add_command(out, std::mem::take(&mut entry.ranges), &entry.queue, span);
        }
        self.pool.give_back(entry);
    }
}

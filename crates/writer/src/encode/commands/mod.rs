//! Joins each command to its end, and writes it.

mod ends;
mod faults;
mod flight;
mod queue;

pub use queue::Queue;

use super::kernels::Kernels;
use super::ranges::{self, Range};
use super::{Output, clkp};
use crate::packets::{CommandEvent, Span, Track};
use clprof_api::constants::error_name;
use clprof_format::schema::{self, Category, ObjectType, State};
use clprof_spool::record::{Command, CommandType, ObjectKey};
use ends::Ended;
use flight::{FlowSource, InFlight, MemoryLists, Outcome, Wait};
use queue::Device;
use rustc_hash::FxHashMap;
use std::cell::{Cell, RefCell};
use std::collections::BTreeSet;
use std::rc::Rc;

/// Of the commands that never ended, this many outlast `--max-size` and `--summary-only`.
const MOST_LASTING_UNFINISHED: usize = 100;

/// Why a command has no slice.
enum Timeless<'a> {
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
    in_flight: FxHashMap<u64, Box<InFlight>>,
    /// The commands whose events the program still has.
    flow_sources: FxHashMap<u64, Rc<RefCell<FlowSource>>>,
    /// For each user event that is not set yet, the place for the time at which it will be.
    unset_user_events: FxHashMap<u64, Rc<Cell<u64>>>,
    /// The last command that ended, or all of its batch so far.
    ended: Vec<Ended>,
}

impl Commands {
    pub fn add_device(&mut self, out: &mut Output, ns: u64, device: &schema::Device) {
        let name = format!("Device {}: {}", device.device, device.name);
        let track = out.packets.top_track(&name, Some(device.device));
        self.devices.insert(device.device, Rc::new(Device::new(device.name.clone(), track)));
        out.lasting_fact(ns, device);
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

    /// Perfetto cannot rename a track, so later commands go on new ones.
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

    /// A device's track, and the trace time of a recent time by its clock.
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

    /// `lists` are the words that follow the record.
    pub fn enqueue(
        &mut self,
        out: &mut Output,
        command: &Command,
        lists: &[u64],
        call: Span,
        ranges: Vec<Rc<Range>>,
    ) -> Option<()> {
        let (memory, wait_list) = command.split_lists(lists)?;
        let mut flight = Box::new(InFlight {
            command: *command,
            call,
            variant: match &out.summaries {
                Some(summaries) => summaries.counted_as(command.variant),
                None => Some(command.variant),
            },
            queue: self.queues.get(&command.queue)?.clone(),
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
                    FlowSource::Pending(flows) if command.is(Command::TIMED) => {
                        flows.push(out.packets.new_flow());
                        flows.last().copied()
                    }
                    _ => None,
                });
                flight.waits_for.push(Wait { id, source, flow });
            } else {
                let id = id & !Command::USER_EVENT;
                flight.user_events.push(id);
                flight.gates.extend(self.unset_user_events.get(&id).cloned());
            }
        }
        if !command.is(Command::TIMED) {
            self.write_instant(out, flight, Timeless::Untimed);
            return Some(());
        }
        if command.is(Command::SHARED) {
            let source = Rc::new(RefCell::new(FlowSource::Pending(Vec::new())));
            self.flow_sources.insert(command.id, flight.as_source.insert(source).clone());
        }
        self.in_flight.insert(command.id, flight);
        Some(())
    }

    /// Writes every command in flight as unfinished, and says whether there were any.
    pub fn abandon(&mut self, out: &mut Output) -> bool {
        const MOST_USER_EVENTS: usize = 16;
        self.write_ended(out);
        let mut flights: Vec<_> = std::mem::take(&mut self.in_flight).into_values().collect();
        flights.sort_unstable_by_key(|flight| flight.command.id);
        let any = !flights.is_empty();
        // The unset user events behind each shared command, and behind each in-order queue.
        let mut of_command = FxHashMap::<u64, BTreeSet<u64>>::default();
        let mut of_queue = FxHashMap::<u64, BTreeSet<u64>>::default();
        for (index, mut flight) in flights.into_iter().enumerate() {
            let Command { id, queue, .. } = flight.command;
            let own =
                flight.user_events.iter().filter(|id| self.unset_user_events.contains_key(id));
            let earlier = flight.waits_for.iter().filter_map(|wait| of_command.get(&wait.id));
            let earlier = earlier.chain(of_queue.get(&queue)).flatten();
            let behind: BTreeSet<_> = own.chain(earlier).copied().take(MOST_USER_EVENTS).collect();
            flight.user_events = behind.iter().copied().collect();
            if !flight.queue.borrow().fact.out_of_order
                || flight.command.kind() == CommandType::Barrier
            {
                of_queue.insert(queue, behind.clone());
            }
            if flight.as_source.is_some() {
                of_command.insert(id, behind);
            }
            let lasting = index < MOST_LASTING_UNFINISHED;
            self.write_instant(out, flight, Timeless::Unfinished { lasting });
            out.packets.flush_if_full();
        }
        any
    }

    /// `done` is when the command was known to have ended.
    fn write_slice(
        &mut self,
        out: &mut Output,
        flight: Box<InFlight>,
        span: Span,
        outcome: Outcome,
        done: u64,
    ) {
        let device = flight.queue.borrow().fact.device;
        let label = out.site(flight.call.start, flight.command.stack, false);
        let outcome = Outcome { site: label.as_ref().map(|label| &*label.text), ..outcome };
        flight.with_fields(&self.kernels, device, outcome, |command| {
            let category = command.r#type.category();
            if !out.is_detailed() {
                return out.summarise(
                    category,
                    command,
                    flight.command.stack,
                    Some(span.end - span.start),
                );
            }
            let queue = &mut *flight.queue.borrow_mut();
            let arriving: Vec<_> =
                flight.waits_for.iter().filter_map(|wait| wait.flow_to(out, span.start)).collect();
            let lane = queue.slices.take(&mut out.packets, span.start, span.end);
            let before = flight.as_source.as_ref().map(|source| {
                source.replace(FlowSource::Written {
                    track: lane.track.clone(),
                    start: span.start,
                    end: queue.last_end,
                    device: queue.device.clone(),
                    own_flow: Some(out.packets.flow_of(command.id)),
                })
            });
            let event = CommandEvent {
                command,
                category,
                start: span.start,
                end: Some(span.end),
                kernel_arguments: flight.snapshot.arguments(),
                arriving_flows: &arriving,
                leaving_flows: match &before {
                    Some(FlowSource::Pending(flows)) => flows,
                    _ => &[],
                },
            };
            out.packets.command(&mut queue.templates, lane, &event);
            if command.r#type == CommandType::Kernel {
                let start = flight.call.end;
                clkp::launch_ended(out, queue, Span { start, end: done.max(start) });
            }
        });
        ranges::add_command(out, flight.ranges, &flight.queue, Some(span));
    }

    fn write_instant(&mut self, out: &mut Output, flight: Box<InFlight>, why: Timeless) {
        let when_timed = flight.command.kind().category();
        let never_timed = when_timed == Category::Sync && !flight.command.is(Command::TIMED);
        let (mut error, mut reason) = (None, None);
        let (state, category) = match why {
            Timeless::Untimed if never_timed => (State::Untimed, when_timed),
            Timeless::Untimed => (State::Untimed, Category::Untimed),
            Timeless::Failed(status) => {
                error = Some(error_name(status));
                (State::Failed, Category::Failed)
            }
            Timeless::Invalid(why) => {
                reason = Some(why);
                (State::Invalid, Category::Invalid)
            }
            Timeless::Unfinished { .. } => (State::Unfinished, Category::Unfinished),
        };
        flight.as_source.as_ref().map(|source| source.replace(FlowSource::Absent));
        let is_lasting = matches!(why, Timeless::Unfinished { lasting: true });
        let label = out.site(flight.call.start, flight.command.stack, is_lasting);
        let site = label.as_ref().map(|label| &*label.text);
        let outcome =
            Outcome { state, error: error.as_deref(), reason, site, ..Outcome::default() };
        let device = flight.queue.borrow().fact.device;
        flight.with_fields(&self.kernels, device, outcome, |command| {
            if !out.is_detailed() && !is_lasting {
                let row = if state == State::Untimed { when_timed } else { category };
                return out.summarise(row, command, flight.command.stack, None);
            }
            let queue = &mut *flight.queue.borrow_mut();
            // Instants never overlap, whatever their order.
            let lane = queue.instants.take(&mut out.packets, 0, 0);
            let event = CommandEvent {
                command,
                category,
                start: flight.call.end,
                end: None,
                kernel_arguments: flight.snapshot.arguments(),
                arriving_flows: &[],
                leaving_flows: &[],
            };
            match is_lasting {
                true => out.packets.lasting_command(lane, &event),
                false => out.packets.command(&mut queue.templates, lane, &event),
            }
        });
        ranges::add_command(out, flight.ranges, &flight.queue, None);
    }
}

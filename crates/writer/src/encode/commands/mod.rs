//! Joins each command to its end, and writes it.

mod flight;
mod queue;

pub use queue::Queue;

use super::Output;
use super::device_clock::{Seen, Stamps};
use super::kernels::Kernels;
use super::ranges::{self, Range};
use crate::packets::{Event, On, Text, Track};
use clprof_api::constants::error_name;
use clprof_format::schema::{self, Argument, Category, ObjectType};
use clprof_options::{Names, Options};
use clprof_spool::record::{Command, CommandType, Done, ObjectKey};
use flight::{InFlight, Link, Wait, place};
use queue::Device;
use rustc_hash::{FxHashMap, FxHashSet};
use std::cell::RefCell;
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

pub struct Commands {
    pub kernels: Kernels,
    clkp: bool,
    devices: FxHashMap<u64, Rc<Device>>,
    queues: FxHashMap<u64, Rc<RefCell<Queue>>>,
    in_flight: FxHashMap<u64, Box<InFlight>>,
    /// The commands whose events the program still has.
    links: FxHashMap<u64, Rc<RefCell<Link>>>,
    unset_user_events: FxHashSet<u64>,
}

impl Commands {
    pub fn new(options: &Options) -> Self {
        Self {
            kernels: Kernels::default(),
            clkp: options.names == Names::Clkp,
            devices: FxHashMap::default(),
            queues: FxHashMap::default(),
            in_flight: FxHashMap::default(),
            links: FxHashMap::default(),
            unset_user_events: FxHashSet::default(),
        }
    }

    pub fn add_device(&mut self, out: &mut Output, ns: u64, device: &schema::Device) {
        let name = format!("Device {}: {}", device.device, device.name);
        let track = out.packets.top_track(&name, Some(device.device));
        self.devices.insert(device.device, Rc::new(Device { track, clock: RefCell::default() }));
        out.lasting_fact(ns, device);
    }

    pub fn add_queue(&mut self, out: &mut Output, ns: u64, fact: schema::Queue) -> Option<()> {
        out.lasting_fact(ns, &fact);
        let device = self.devices.get(&fact.device)?.clone();
        self.queues.insert(fact.queue, Rc::new(RefCell::new(Queue::new(fact, device))));
        Some(())
    }

    /// Perfetto cannot rename a track, so later commands go on new ones.
    pub fn name_queue(&mut self, out: &mut Output, ns: u64, id: u64, name: &str) {
        if let Some(mut queue) = self.queues.get(&id).map(|queue| queue.borrow_mut())
            && queue.fact.name.as_deref() != Some(name)
        {
            let fact = schema::Queue { name: Some(name.to_owned()), ..queue.fact.clone() };
            out.lasting_fact(ns, &fact);
            *queue = Queue::new(fact, queue.device.clone());
        }
    }

    /// A device's track, and the trace time of a recent time by its clock.
    pub fn device_time(&self, device: u64, time: i64) -> Option<(&Rc<Track>, u64)> {
        let device = self.devices.get(&device)?;
        Some((&device.track, device.clock.borrow().trace_time(time)?))
    }

    pub fn add_user_event(&mut self, id: u64) {
        self.unset_user_events.insert(id);
    }

    pub fn set_user_event(&mut self, id: u64) {
        self.unset_user_events.remove(&id);
    }

    pub fn forget(&mut self, key: ObjectKey) {
        match key.kind() {
            ObjectType::Event => drop(self.links.remove(&key.id())),
            ObjectType::Queue => drop(self.queues.remove(&key.id())),
            _ => self.kernels.forget(key),
        }
    }

    pub fn enqueue(
        &mut self,
        out: &mut Output,
        command: &Command,
        waits: &[u64],
        call: (u64, u64),
        ranges: Vec<Rc<Range>>,
    ) -> Option<()> {
        let mut flight = Box::new(InFlight {
            command: *command,
            call,
            queue: self.queues.get(&command.queue)?.clone(),
            captured: self.kernels.capture(command),
            ranges,
            link: None,
            waits_for: Vec::new(),
            user_events: Vec::new(),
        });
        for &id in waits {
            if id & Command::USER_EVENT == 0 {
                let link = self.links.get(&id).cloned();
                let arrow = link.as_ref().and_then(|link| match &mut *link.borrow_mut() {
                    Link::Waiting(arrows) if command.is(Command::TIMED) => {
                        arrows.push(out.packets.new_arrow());
                        arrows.last().copied()
                    }
                    _ => None,
                });
                flight.waits_for.push(Wait { id, link, arrow });
            } else {
                flight.user_events.push(id & !Command::USER_EVENT);
            }
        }
        if !command.is(Command::TIMED) {
            self.write_instant(out, flight, Timeless::Untimed);
            return Some(());
        }
        if command.is(Command::SHARED) {
            let link = Rc::new(RefCell::new(Link::Waiting(Vec::new())));
            self.links.insert(command.id, flight.link.insert(link).clone());
        }
        self.in_flight.insert(command.id, flight);
        Some(())
    }

    pub fn settle(&mut self, out: &mut Output, done: &Done, seen_ns: u64) {
        // If it is missing, its record was dropped and counted.
        let Some(flight) = self.in_flight.remove(&done.id) else { return };
        let seen = Seen { call_start: flight.call.0, call_end: flight.call.1, done: seen_ns };
        let moves_nothing = flight.command.kind().category() == Category::Sync;
        let timeless = match Stamps::check(done.stamps, seen) {
            _ if done.status < 0 => Timeless::Failed(done.status),
            _ if done.stamps_error != 0 => Timeless::Untimed,
            Ok(stamps) => return self.write_slice(out, flight, stamps, seen),
            Err(_) if moves_nothing => Timeless::Untimed,
            Err(reason) => Timeless::Invalid(reason),
        };
        self.write_instant(out, flight, timeless);
    }

    /// Writes every command in flight as unfinished, and says whether there were any.
    pub fn abandon(&mut self, out: &mut Output) -> bool {
        const MOST_USER_EVENTS: usize = 16;
        let mut flights: Vec<_> = std::mem::take(&mut self.in_flight).into_values().collect();
        flights.sort_unstable_by_key(|flight| flight.command.id);
        let any = !flights.is_empty();
        // The unset user events behind each shared command, and behind each in-order queue.
        let mut of_command = FxHashMap::<u64, BTreeSet<u64>>::default();
        let mut of_queue = FxHashMap::<u64, BTreeSet<u64>>::default();
        for (index, mut flight) in flights.into_iter().enumerate() {
            let Command { id, queue, .. } = flight.command;
            let own = flight.user_events.iter().filter(|id| self.unset_user_events.contains(id));
            let earlier = flight.waits_for.iter().filter_map(|wait| of_command.get(&wait.id));
            let earlier = earlier.chain(of_queue.get(&queue)).flatten();
            let behind: BTreeSet<_> = own.chain(earlier).copied().take(MOST_USER_EVENTS).collect();
            flight.user_events = behind.iter().copied().collect();
            if !flight.queue.borrow().fact.out_of_order
                || flight.command.kind() == CommandType::Barrier
            {
                of_queue.insert(queue, behind.clone());
            }
            if flight.link.is_some() {
                of_command.insert(id, behind);
            }
            let lasting = index < MOST_LASTING_UNFINISHED;
            self.write_instant(out, flight, Timeless::Unfinished { lasting });
            out.packets.flush_if_full();
        }
        any
    }

    fn write_slice(&mut self, out: &mut Output, flight: Box<InFlight>, stamps: Stamps, seen: Seen) {
        let command = &flight.command;
        let category = command.kind().category();
        let (start, end) = place(&flight, stamps, seen);
        if let Some(summaries) = &mut out.summaries {
            summaries.add_command(&self.kernels, category, command, Some(stamps.duration()));
        } else {
            let queue = &mut *flight.queue.borrow_mut();
            let arriving: Vec<_> =
                flight.waits_for.iter().filter_map(|wait| wait.arrow_to(out, start)).collect();
            let lane = queue.slices.take(&mut out.packets, start, end);
            let likeness = flight.likeness(category);
            let particulars = flight.particulars(out, Some(stamps.start - stamps.queued));
            let repeat = |like| {
                out.packets.repeat((&queue.templates, like), lane, (start, Some(end)), particulars)
            };
            if !likeness.as_ref().is_some_and(repeat) {
                let clkp_name = self.clkp_name(command);
                let name = self.name(command, clkp_name.as_deref());
                let mut event = out.packets.begin(On::Lane(lane), start, category, name);
                self.describe(&mut event, &flight);
                likeness.inspect(|&like| queue.templates.learn(like, &event));
                event.particulars(particulars);
                arriving.into_iter().for_each(|arrow| event.end_flow(arrow));
                if let Some(Link::Waiting(leaving)) =
                    flight.link.as_ref().map(|link| link.borrow()).as_deref()
                {
                    leaving.iter().for_each(|&arrow| event.flow(arrow));
                }
                drop(event);
                out.packets.end(On::Lane(lane), end);
            }
            if let Some(link) = &flight.link {
                let (track, device) = (lane.track.clone(), queue.device.clone());
                let (span, own_flow) = ((start, end), particulars.flow);
                link.replace(Link::Placed {
                    track,
                    span,
                    own_flow,
                    device,
                    device_end: stamps.end,
                });
            }
        }
        ranges::settle(out, flight.ranges, &flight.queue, Some((start, end)));
    }

    fn write_instant(&mut self, out: &mut Output, flight: Box<InFlight>, why: Timeless) {
        let command = &flight.command;
        let own = command.kind().category();
        let never_timed = own == Category::Sync && !command.is(Command::TIMED);
        let category = match why {
            Timeless::Untimed if never_timed => own,
            Timeless::Untimed => Category::Untimed,
            Timeless::Failed(_) => Category::Failed,
            Timeless::Invalid(_) => Category::Invalid,
            Timeless::Unfinished { .. } => Category::Unfinished,
        };
        if let Some(link) = &flight.link {
            link.replace(Link::Absent);
        }
        let lasting = matches!(why, Timeless::Unfinished { lasting: true });
        if let Some(summaries) = out.summaries.as_mut().filter(|_| !lasting) {
            let row = if category == Category::Untimed { own } else { category };
            summaries.add_command(&self.kernels, row, command, None);
        } else {
            let ns = flight.call.1;
            let queue = &mut *flight.queue.borrow_mut();
            // Instants never overlap, whatever their order.
            let lane = queue.instants.take(&mut out.packets, 0, 0);
            let likeness = flight.likeness(category).filter(|_| matches!(why, Timeless::Untimed));
            let particulars = flight.particulars(out, None);
            let repeat =
                |like| out.packets.repeat((&queue.templates, like), lane, (ns, None), particulars);
            if !likeness.as_ref().is_some_and(repeat) {
                let on = if lasting { On::Lasting(&lane.track) } else { On::Lane(lane) };
                let clkp_name = self.clkp_name(command);
                let mut event =
                    out.packets.instant(on, ns, category, self.name(command, clkp_name.as_deref()));
                self.describe(&mut event, &flight);
                let kind = event.intern(own.name().trim_start_matches("opencl."));
                event.text(Argument::Type, kind);
                match why {
                    Timeless::Failed(status) => {
                        event.text(Argument::Error, error_name(status).as_str())
                    }
                    Timeless::Invalid(reason) => event.text(Argument::Reason, reason),
                    Timeless::Untimed | Timeless::Unfinished { .. } => {}
                }
                likeness.inspect(|&like| queue.templates.learn(like, &event));
                event.particulars(particulars);
            }
        }
        ranges::settle(out, flight.ranges, &flight.queue, None);
    }

    fn clkp_name(&self, command: &Command) -> Option<String> {
        (self.clkp && command.kind() == CommandType::Kernel)
            .then(|| self.kernels.clkp_name(command))
    }

    fn name<'a>(&'a self, command: &Command, clkp_name: Option<&'a str>) -> Text<'a> {
        match (clkp_name, command.kind()) {
            (Some(name), _) => name.into(),
            (_, CommandType::Kernel) => self.kernels.text(command.name),
            (_, kind) => kind.into(),
        }
    }

    fn describe(&mut self, event: &mut Event, flight: &InFlight) {
        let command = &flight.command;
        self.kernels.describe(event, command, &flight.captured);
        if command.kind().category() == Category::Transfer {
            event.number(Argument::Bytes, command.bytes);
            event.flag(Argument::Blocking, command.is(Command::BLOCKING));
            if let Some(direction) = command.direction() {
                let direction = event.intern(direction.name());
                event.text(Argument::Direction, direction);
            }
        }
        list(event, Argument::WaitsFor, flight.waits_for.iter().map(|wait| wait.id));
        list(event, Argument::UserEvents, flight.user_events.iter().copied());
    }
}

fn list(event: &mut Event, key: Argument, ids: impl ExactSizeIterator<Item = u64>) {
    if ids.len() > 0 {
        event.text(key, ids.map(|id| id.to_string()).collect::<Vec<_>>().join(" ").as_str());
    }
}

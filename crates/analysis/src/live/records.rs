//! The recent calls and commands of one process.

use crate::Context;
use crate::generations::Generations;
use crate::names::demangle;
use crate::timeline::{Cause, LEAST_COMPILE_NS, Role, compiles_late, moves_all_its_bytes};
use crate::variants::VariantId;
use clprof_format::read::{AnyFact, Call, Class, Command, Event, Kind, State};
use clprof_format::schema::{Census, Direction, Status};
use rustc_hash::{FxBuildHasher, FxHashMap};
use std::collections::{BTreeMap, VecDeque};
use std::hash::BuildHasher;
use std::ops::Range;
use std::rc::Rc;

/// How many kinds of launch, out-of-order queues and queues with a backlog are remembered.
const MOST_REMEMBERED: usize = 1 << 14;
/// How many untimed commands or barriers are remembered of one queue.
const LONGEST_BACKLOG: usize = 1 << 14;
/// How far back the call of a failed command is sought.
const MOST_CALLS_SEARCHED: usize = 256;

pub struct HostCall {
    pub span: Range<u64>,
    pub thread: u32,
    /// The cause of idle time while a thread is in it.
    pub cause: Cause,
}

/// A command that has ended. One without times has the empty span of its enqueuing.
pub struct Ran {
    pub span: Range<u64>,
    pub queued_ns: u64,
    pub id: u64,
    pub queue: u64,
    pub work: Work,
    pub is_timed: bool,
    /// Whether it was the first of its kind on a driver that compiles at a launch.
    pub may_compile: bool,
    pub waits: Option<Box<Waits>>,
}

pub enum Work {
    Kernel { kernel: Kernel, weight: u32 },
    Transfer { direction: Option<Direction>, bytes: u64 },
    Marker,
}

/// What launches share a row by.
#[derive(Clone, PartialEq, Eq, Hash)]
pub enum Kernel {
    Variant(VariantId),
    Name(Rc<String>),
}

/// A command's own wait list, with those of the barriers just before it.
#[derive(Default)]
pub struct Waits {
    pub commands: Vec<u64>,
    pub user_events: Vec<u64>,
}

#[derive(Default)]
pub struct DeviceRecords {
    pub name: String,
    pub compiles_late: bool,
    pub commands: Vec<Ran>,
    /// When commands without times may have run, apart from those in a [`Backlog`].
    pub untimed: Vec<Range<u64>>,
    /// When commands that were not recorded may have run, and since when they still may.
    pub unrecorded: Vec<Range<u64>>,
    pub unrecorded_since: Option<u64>,
}

/// The commands without times of one queue, which are not yet known to have ended.
#[derive(Default)]
pub struct Backlog {
    pub device: u64,
    pub untimed: VecDeque<Untimed>,
    /// The barriers that have wait lists, by id.
    barriers: VecDeque<(u64, Box<Waits>)>,
}

pub struct Untimed {
    id: u64,
    pub enqueued_ns: u64,
}

#[derive(Default)]
pub struct ProcessRecords {
    pub calls: Vec<HostCall>,
    pub devices: BTreeMap<u64, DeviceRecords>,
    pub backlogs: FxHashMap<u64, Backlog>,
    /// When each user event was set, by its id.
    pub user_events: FxHashMap<u64, u64>,
    /// When commands failed, and when records were last lost.
    pub failures_ns: Vec<u64>,
    pub lost_ns: Option<u64>,
    pub status: Status,
    pub status_ns: u64,
    pub ended_ns: Option<u64>,
    pub census: Census,
    /// Since when every command is recorded, unless recording is paused.
    pub recording_since: Option<u64>,
    /// Whether commands of a pause, or from before an attach, may be running.
    may_have_unrecorded: bool,
    /// The queue of the latest command, if that had no times.
    latest_untimed_queue: Option<u64>,
    out_of_order_queues: Generations<u64, (), MOST_REMEMBERED>,
    launch_kinds: Generations<u64, (), MOST_REMEMBERED>,
}

/// The cause of idle time while a thread is in a call.
pub fn cause_of_call(function: &str, duration_ns: u64) -> Cause {
    match Role::of(function) {
        Role::Build => Cause::Building,
        Role::QueryProgram if duration_ns >= LEAST_COMPILE_NS => Cause::Compiling,
        _ => Cause::InCall,
    }
}

impl ProcessRecords {
    pub fn new(start_ns: u64) -> Self {
        Self { status_ns: start_ns, recording_since: Some(start_ns), ..Self::default() }
    }

    pub fn len(&self) -> usize {
        let commands = self.devices.values().map(|it| it.commands.len() + it.untimed.len());
        self.calls.len() + self.user_events.len() + self.failures_ns.len() + commands.sum::<usize>()
    }

    /// Forgets what ended before `ns`.
    pub fn forget_before(&mut self, ns: u64) {
        self.calls.retain(|call| call.span.end >= ns);
        self.user_events.retain(|_, set_ns| *set_ns >= ns);
        self.failures_ns.retain(|&at_ns| at_ns >= ns);
        for device in self.devices.values_mut() {
            device.commands.retain(|command| command.span.end >= ns);
            device.untimed.retain(|span| span.end >= ns);
            device.unrecorded.retain(|span| span.end >= ns);
        }
        // A queue may be released with a backlog, which then never ends.
        let is_crowded = self.backlogs.len() > MOST_REMEMBERED;
        self.backlogs.retain(|_, backlog| match backlog.untimed.back() {
            Some(last) => !is_crowded || last.enqueued_ns >= ns,
            None => !is_crowded && !backlog.barriers.is_empty(),
        });
    }

    pub fn add(&mut self, event: &Event, context: &Context) {
        match &event.kind {
            Kind::Call(call) => self.add_call(event, call),
            Kind::Command(command) => self.add_command(event, command, context),
            Kind::Fact(fact) => self.add_fact(event.start_ns, fact),
            _ => {}
        }
    }

    fn add_call(&mut self, event: &Event, call: &Call) {
        let (span, cause) =
            (event.start_ns..event.end_ns(), cause_of_call(event.name, event.duration_ns));
        if !self.backlogs.is_empty()
            && let Some(queue) = call.queue
            && Role::of(event.name) == Role::Finish
        {
            self.end_untimed(queue, span.end, |untimed| untimed.enqueued_ns <= span.start);
        }
        // A command without times is written just before its call, during which it may have run.
        if let Some(queue) = self.latest_untimed_queue.take()
            && let Some(last) = self.backlogs.get_mut(&queue).and_then(|it| it.untimed.back_mut())
            && call.command == Some(last.id)
        {
            last.enqueued_ns = span.start;
        }
        self.calls.push(HostCall { span, thread: call.thread as u32, cause });
    }

    /// Notes that the first commands of a queue's backlog had ended by `ns`.
    fn end_untimed(&mut self, queue: u64, ns: u64, has_ended: impl Fn(&Untimed) -> bool) {
        let Some(Backlog { device, untimed, .. }) = self.backlogs.get_mut(&queue) else { return };
        let count = untimed.iter().take_while(|command| has_ended(command)).count();
        if let Some(first) = untimed.drain(..count).next() {
            self.devices.entry(*device).or_default().untimed.push(first.enqueued_ns..ns);
        }
    }

    fn add_command(&mut self, event: &Event, command: &Command, context: &Context) {
        let Command { id, queue, class, state, .. } = *command;
        let is_timed = state == State::Timed;
        let mut waits = Waits::of(command);
        if is_timed {
            self.follow_backlog(event, command, &mut waits);
        } else if class == Class::Sync {
            if let Some(waits) = waits {
                let barriers = &mut self.backlog(command).barriers;
                barriers.extend((barriers.len() < LONGEST_BACKLOG).then_some((id, waits)));
            }
            return;
        } else {
            // A command that failed is written after its call, at the time of that call's end.
            let searched = if state == State::Untimed { 0 } else { MOST_CALLS_SEARCHED };
            let mut calls = self.calls.iter().rev().take(searched).map(|call| &call.span);
            let enqueued_ns =
                calls.find(|span| span.end == event.start_ns).map_or(event.start_ns, |it| it.start);
            self.latest_untimed_queue = Some(queue);
            let untimed = &mut self.backlog(command).untimed;
            // The last entry of a full backlog stands for all the later commands.
            untimed.truncate(LONGEST_BACKLOG - 1);
            untimed.push_back(Untimed { id, enqueued_ns });
            if state != State::Untimed {
                return self
                    .failures_ns
                    .extend((state != State::Unfinished).then_some(event.start_ns));
            }
        }
        let device = self.devices.entry(command.device).or_default();
        let queued_ns = event.start_ns.saturating_sub(command.wait_ns.unwrap_or(0));
        // Whatever was enqueued unrecorded is taken to have ended once a recorded command starts.
        if is_timed && self.recording_since.is_some_and(|since| queued_ns >= since) {
            device.unrecorded.extend(device.unrecorded_since.take().map(|ns| ns..event.start_ns));
        }
        let mut may_compile = false;
        if is_timed && class == Class::Kernel && device.compiles_late {
            let Command { program, device, global, local, offset, .. } = *command;
            let kind = (program, event.name, device, global, local, offset.is_some());
            let kind = FxBuildHasher.hash_one(kind);
            may_compile = self.launch_kinds.get(&kind).is_none();
            if may_compile {
                self.launch_kinds.insert(kind, ());
            }
        }
        // A marker does no work, so it is treated as waiting until its end.
        let start_ns = if class == Class::Sync { event.end_ns() } else { event.start_ns };
        let (span, work) = (start_ns..event.end_ns(), Work::of(event, command, context));
        device.commands.push(Ran {
            span,
            queued_ns,
            id,
            queue,
            work,
            is_timed,
            may_compile,
            waits,
        });
    }

    fn backlog(&mut self, command: &Command) -> &mut Backlog {
        let new = || Backlog { device: command.device, ..Backlog::default() };
        self.backlogs.entry(command.queue).or_insert_with(new)
    }

    /// A timed command has waited for the barriers before it, and in order for all other commands.
    fn follow_backlog(&mut self, event: &Event, command: &Command, waits: &mut Option<Box<Waits>>) {
        let Some(Backlog { barriers, .. }) = self.backlogs.get_mut(&command.queue) else { return };
        let passed = barriers.iter().take_while(|(id, _)| *id < command.id).count();
        for (_, of_barrier) in barriers.drain(..passed) {
            let waits = waits.get_or_insert_default();
            waits.commands.extend(of_barrier.commands);
            waits.user_events.extend(of_barrier.user_events);
        }
        if self.out_of_order_queues.get(&command.queue).is_none() {
            self.end_untimed(command.queue, event.start_ns, |untimed| untimed.id < command.id);
        }
    }

    fn add_fact(&mut self, ns: u64, fact: &AnyFact) {
        match fact {
            AnyFact::Status(status) => (self.status, self.status_ns) = (status.clone(), ns),
            AnyFact::End(_) => {
                (self.status, self.status_ns, self.ended_ns) = (Status::default(), ns, Some(ns));
            }
            AnyFact::Census(census) => self.census = census.clone(),
            AnyFact::Lost(_) => self.lost_ns = Some(ns),
            AnyFact::UserEvent(set) => drop(self.user_events.insert(set.event, ns)),
            AnyFact::Queue(queue) if queue.out_of_order => {
                self.out_of_order_queues.insert(queue.queue, ());
            }
            AnyFact::Device(fact) => {
                let device = self.devices.entry(fact.device).or_default();
                (device.name, device.compiles_late) = (fact.name.clone(), compiles_late(fact));
                device.unrecorded_since = self.may_have_unrecorded.then_some(0);
            }
            AnyFact::AsyncBuild(build) => {
                let span = ns.saturating_sub(build.duration_ns)..ns;
                self.calls.push(HostCall { span, thread: 0, cause: Cause::Building });
            }
            AnyFact::Recording(recording) if recording.on => {
                self.recording_since.get_or_insert(ns);
            }
            AnyFact::Recording(_) => {
                self.recording_since = None;
                self.note_unrecorded(ns);
            }
            AnyFact::Attached(attached) if attached.busy => self.note_unrecorded(0),
            _ => {}
        }
    }

    fn note_unrecorded(&mut self, since_ns: u64) {
        self.may_have_unrecorded = true;
        for device in self.devices.values_mut() {
            device.unrecorded_since.get_or_insert(since_ns);
        }
    }
}

impl Work {
    fn of(event: &Event, command: &Command, context: &Context) -> Self {
        match command.class {
            Class::Kernel => Self::Kernel {
                kernel: match context.variants.current() {
                    Some(variant) => Kernel::Variant(variant),
                    None => Kernel::Name(demangle(event.name).into_owned().into()),
                },
                weight: command.weight as u32,
            },
            Class::Transfer => Self::Transfer {
                direction: command.direction.filter(|_| moves_all_its_bytes(command.r#type)),
                bytes: command.bytes.unwrap_or(0),
            },
            Class::Sync => Self::Marker,
        }
    }
}

impl Waits {
    fn of(command: &Command) -> Option<Box<Self>> {
        let (commands, user_events) = (command.waits_for, command.user_events);
        (!commands.is_empty() || !user_events.is_empty()).then(|| {
            let (commands, user_events) = (commands.iter().collect(), user_events.iter().collect());
            Box::new(Self { commands, user_events })
        })
    }
}

//! Where each device's time went.
//!
//! Events come in any order, so [`TimelineAnalysis`] only logs them. When all are in, a sweep goes through
//! each process in time order and gives every moment of every device to one account.

mod device;
mod host;
mod log;
mod pace;
mod path;
mod recent;
mod split;
mod store;
mod sweep;
#[cfg(test)]
mod tests;

pub use split::*;

use crate::names::Names;
use crate::processes::Process;
use crate::{Analysis, Context, Report};
use clprof_format::read::{AnyFact, Call, Class, Command, Event, Kind, State};
use clprof_format::schema::{CommandType, Direction, TAG_SHIFT};
use log::{HostCall, ProcessLog, Ran, Step, Waits, Work};
use recent::Recent;
use rustc_hash::FxHashMap;
use std::io;
use store::Store;

/// Up to this size, a transfer's round trip costs far more than its bytes.
pub const SMALL_TRANSFER_BYTES: u64 = 16 << 10;

/// Up to this duration, a kernel takes about as long as launching it.
pub const SHORT_KERNEL_NS: u64 = 20_000;

/// How many records are sorted at once, and how many packed bytes stay in memory.
const BATCH_RECORDS: usize = 1 << 16;
const STORE_BYTES: usize = 48 << 20;

/// How many commands wait for their call, which may not be in the trace at all.
const MOST_EARLY: usize = 64;

/// Takes every event, and then gives the [`Timeline`].
#[derive(Clone)]
pub struct TimelineAnalysis {
    processes: Vec<ProcessLog>,
    names: Names,
    /// By the id of a name.
    roles: Vec<Role>,
    /// By process and thread.
    activities: FxHashMap<(usize, u64), LastActivity>,
    /// Calls whose command has not come yet, by process and command.
    enqueues: Recent<Enqueue>,
    /// Commands that came before their call, as a blocking one does.
    early: Vec<Unjoined>,
    store: Store,
    unpacked: usize,
}

#[derive(Clone, Copy, PartialEq)]
enum Role {
    Build,
    Launch,
    Finish,
    Wait,
    /// It enqueues a command that may bring data to the host.
    Read,
    /// It asks how long a command took, which the host can only do after a wait.
    Profile,
    Other,
}

/// What a thread last did to its queues.
#[derive(Clone, Copy, Default, PartialEq)]
enum LastActivity {
    #[default]
    Other,
    OneLaunch,
    MoreLaunches,
    WaitedForOne,
    /// It asked for data, so it has a reason for its next wait.
    Reading,
}

#[derive(Clone, Copy)]
struct Enqueue {
    start_ns: u64,
    duration_ns: u64,
    after_wait: bool,
}

/// A command, before what its call tells has been added.
#[derive(Clone)]
struct Unjoined {
    key: u64,
    time: u64,
    step: Step,
}

impl Default for TimelineAnalysis {
    fn default() -> Self {
        Self {
            processes: Vec::new(),
            names: Names::default(),
            roles: Vec::new(),
            activities: FxHashMap::default(),
            enqueues: Recent::new(1 << 15),
            early: Vec::new(),
            store: Store::new(STORE_BYTES),
            unpacked: 0,
        }
    }
}

impl Analysis for TimelineAnalysis {
    type Output = Timeline;

    fn add(&mut self, event: &Event, context: &Context) {
        match &event.kind {
            Kind::Fact(AnyFact::Process(_)) => {
                return self.begin(event, &context.processes[event.process]);
            }
            Kind::Call(call) => self.call(event, call),
            Kind::Command(command) => self.command(event, command),
            Kind::Fact(fact) => self.fact(event, fact),
            _ => return,
        }
        self.unpacked += 1;
        if self.unpacked == BATCH_RECORDS {
            self.pack();
        }
    }

    /// The copy is cheap, because it shares the records that have been packed.
    fn snapshot(&self, _: &Context, _: &Report) -> io::Result<Timeline> {
        self.clone().finish()
    }
}

impl TimelineAnalysis {
    fn begin(&mut self, event: &Event, process: &Process) {
        let mut log = ProcessLog::default();
        (log.pid, log.start_ns, log.end_ns) = (process.pid, event.start_ns, event.start_ns);
        (log.has_calls, log.incomplete) =
            (process.records_all_calls(), !process.records_all_commands());
        if log.incomplete {
            log.missing_from(0, "commands were filtered out");
        }
        self.processes.push(log);
    }

    fn call(&mut self, event: &Event, call: &Call) {
        let function = self.name(event.name);
        let role = self.roles[function as usize];
        let Event { start_ns, duration_ns, .. } = *event;
        let log = &mut self.processes[event.process];
        (log.start_ns, log.end_ns) = (log.start_ns.min(start_ns), log.end_ns.max(event.end_ns()));
        log.calls.push(start_ns, HostCall { function, duration_ns, builds: role == Role::Build });
        let waits = matches!(role, Role::Finish | Role::Wait);
        let matters = waits || role == Role::Profile || call.command.is_some();
        if call.error.is_some() || call.unfinished || !matters {
            return;
        }
        if role == Role::Finish {
            log.steps.push(event.end_ns(), Step::Finished { duration_ns });
        }
        let activity = self.activities.entry((event.process, call.thread)).or_default();
        let after_wait = *activity == LastActivity::WaitedForOne;
        *activity = match (*activity, role) {
            (LastActivity::Reading, _) | (_, Role::Read) if !waits => LastActivity::Reading,
            (LastActivity::OneLaunch | LastActivity::MoreLaunches, Role::Launch) => {
                LastActivity::MoreLaunches
            }
            (_, Role::Launch) => LastActivity::OneLaunch,
            (LastActivity::OneLaunch | LastActivity::WaitedForOne, _) if waits => {
                LastActivity::WaitedForOne
            }
            _ => LastActivity::Other,
        };
        let Some(key) = call.command.map(|id| key(event, id)) else { return };
        let call = Enqueue { start_ns, duration_ns, after_wait };
        match self.early.iter().rposition(|command| command.key == key) {
            Some(place) => self.early.remove(place).log(Some(call), &mut self.processes),
            None => self.enqueues.insert(key, call),
        }
    }

    fn command(&mut self, event: &Event, command: &Command) {
        let (key, (time, step)) = (key(event, command.id), self.step(event, command));
        let command = Unjoined { key, time, step };
        if let Some(call) = self.enqueues.remove(key) {
            return command.log(Some(call), &mut self.processes);
        }
        if self.early.len() == MOST_EARLY {
            self.log_early();
        }
        self.early.push(command);
    }

    fn log_early(&mut self) {
        self.early.drain(..).for_each(|command| command.log(None, &mut self.processes));
    }

    fn step(&mut self, event: &Event, command: &Command) -> (u64, Step) {
        let Command { id, class, state, .. } = *command;
        let name = self.name(event.name);
        let log = &mut self.processes[event.process];
        let queue = log.queue(command.queue);
        let known = &mut log.queues[queue as usize];
        (known.device, known.used) = (command.device, true);
        log.highest_id = log.highest_id.max(id);
        log.last_command_ns = log.last_command_ns.max(event.end_ns());
        log.end_ns = log.end_ns.max(event.end_ns());
        log.start_ns = log.start_ns.min(event.start_ns);
        let waits = Waits::of(command);
        if state != State::Timed {
            log.incomplete |= state == State::Untimed && class != Class::Sync;
            let step = match (state, class) {
                (State::Unfinished, _) if !command.user_events.is_empty() => Step::Stuck { queue },
                (_, Class::Sync) => Step::Gate { id, queue, waits },
                _ => Step::Untimed { id, queue },
            };
            return (event.start_ns, step);
        }
        if let Some((direction, bytes)) = command.direction.zip(command.bytes)
            // Mapping often moves nothing, and would make any rate absurd.
            && !event.name.contains("map")
        {
            let device = log.devices.entry(command.device).or_default();
            device.transferred(direction, bytes, event.duration_ns);
        }
        // A marker is no work: it stands at its end, having waited until then.
        let start_ns = if class == Class::Sync { event.end_ns() } else { event.start_ns };
        let wait_ns = command.wait_ns.unwrap_or(0).saturating_add(start_ns - event.start_ns);
        let (work, duration_ns) = (work(command), event.end_ns() - start_ns);
        let ran = Ran { id, queue, name, work, duration_ns, wait_ns, waits };
        (start_ns, Step::Ran(ran))
    }

    fn fact(&mut self, event: &Event, fact: &AnyFact) {
        let (log, now) = (&mut self.processes[event.process], event.start_ns);
        match fact {
            AnyFact::End(_) => (log.ended, log.end_ns) = (true, log.end_ns.max(now)),
            AnyFact::Lost(_) => {
                // Nothing says which records they were, or when their commands ran.
                log.missing_from(0, "records were lost");
                log.incomplete = true;
            }
            AnyFact::Trimmed(_) => log.trimmed_until = Some(now),
            AnyFact::Recording(recording) => {
                log.steps.push(now, Step::Recording { on: recording.on });
            }
            AnyFact::Device(device) => {
                log.devices.entry(device.device).or_default().name.clone_from(&device.name);
            }
            AnyFact::Queue(queue) => {
                let place = log.queue(queue.queue);
                log.queues[place as usize].out_of_order = queue.out_of_order;
            }
            AnyFact::UserEvent(set) => {
                log.highest_user_event = log.highest_user_event.max(set.event);
                log.steps.push(now, Step::UserEventSet { id: set.event });
            }
            _ => {}
        }
    }

    fn name(&mut self, name: &str) -> u32 {
        let id = self.names.id(name);
        if id == self.roles.len() {
            self.roles.push(match name {
                "clBuildProgram" | "clCompileProgram" | "clLinkProgram" => Role::Build,
                "clEnqueueNDRangeKernel" | "clEnqueueTask" => Role::Launch,
                "clFinish" => Role::Finish,
                "clWaitForEvents" => Role::Wait,
                "clGetEventProfilingInfo" => Role::Profile,
                "clEnqueueSVMMap" | "clEnqueueSVMMemcpy" | "clEnqueueMemcpyINTEL" => Role::Read,
                _ if name.starts_with("clEnqueueRead") || name.starts_with("clEnqueueMap") => {
                    Role::Read
                }
                _ => Role::Other,
            });
        }
        id as u32
    }

    fn pack(&mut self) {
        self.unpacked = 0;
        for log in &mut self.processes {
            log.calls.pack(&mut self.store);
            log.steps.pack(&mut self.store);
        }
    }

    /// Fails only if a temporary file cannot be read back.
    fn finish(mut self) -> io::Result<Timeline> {
        const CUT: &str = "the trace is cut";
        self.log_early();
        self.pack();
        // A cut trace has calls whose commands were never written.
        for (key, call) in self.enqueues.iter() {
            let log = &mut self.processes[(key >> TAG_SHIFT) as usize];
            if !log.ended {
                log.missing_from(call.start_ns, CUT);
            }
        }
        let mut timeline = Timeline::default();
        for (process, mut log) in self.processes.into_iter().enumerate() {
            if !log.ended {
                log.missing_from(log.last_command_ns, CUT);
            }
            sweep::sweep(process, &log, &self.store, &self.names, &mut timeline)?;
        }
        Ok(timeline)
    }
}

impl Unjoined {
    fn log(mut self, call: Option<Enqueue>, processes: &mut [ProcessLog]) {
        match (&mut self.step, call) {
            (_, None) => {}
            (Step::Ran(ran), Some(call)) => match ran.work {
                Work::Kernel { weight } if call.after_wait => {
                    ran.work = Work::KernelAfterWait { weight, call_ns: call.duration_ns };
                }
                Work::SmallBlockingTransfer { to_host, .. } => {
                    let call = Some((self.time.saturating_sub(call.start_ns), call.duration_ns));
                    ran.work = Work::SmallBlockingTransfer { call, to_host };
                }
                _ => {}
            },
            (_, Some(call)) => self.time = call.start_ns,
        }
        processes[(self.key >> TAG_SHIFT) as usize].steps.push(self.time, self.step);
    }
}

fn key(event: &Event, command: u64) -> u64 {
    (event.process as u64) << TAG_SHIFT | command
}

fn work(command: &Command) -> Work {
    let small = command.bytes.is_some_and(|bytes| bytes <= SMALL_TRANSFER_BYTES);
    match command.class {
        Class::Kernel => Work::Kernel { weight: command.weight },
        Class::Transfer if small && command.blocking => Work::SmallBlockingTransfer {
            call: None,
            to_host: command.direction == Some(Direction::DeviceToHost),
        },
        Class::Transfer => Work::Transfer,
        Class::Sync if command.r#type == CommandType::Barrier => Work::Barrier,
        Class::Sync => Work::Marker,
    }
}

/// A command's name as the report shows it.
fn shown(names: &Names, id: u32) -> String {
    crate::names::demangle(names.name(id as usize)).into_owned()
}
